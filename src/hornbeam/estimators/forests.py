"""Random forests and extra trees."""

import copy
import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from hornbeam.arrays import Bytes, Floats, Longs
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.base import Classifier, Regressor, squeeze_outputs, warn_of_column_vector
from hornbeam.estimators.class_weights import weigh_classes
from hornbeam.estimators.cross_validation import CV_RULES
from hornbeam.estimators.ensemble import Ensemble, Origin, builder_for, grow_trees
from hornbeam.estimators.growth import Greedy, class_weight, number_criterion, or_oob
from hornbeam.estimators.intervals import calibrate
from hornbeam.estimators.out_of_bag import InBag, out_of_bag_attributes
from hornbeam.estimators.parameters import ParameterError, estimator, inherited
from hornbeam.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    GreedyTree,
)
from hornbeam.estimators.tuning import SelfTuning
from hornbeam.grow.greedy.builder import Recipe, TreeBuilder
from hornbeam.grow.pruning import prune
from hornbeam.model.additive import Additive
from hornbeam.model.recoding import joined_schema
from hornbeam.model.tree import Tree

Grow = Callable[["Forest", TrainingSet, Sequence[Origin]], Iterator[tuple[int, Tree]]]


@estimator
class Forest(SelfTuning):
    """The mean of greedy trees that share one encoding of the table."""

    _member: ClassVar[type[GreedyTree]]
    _no_counts = "Sum of y is not strictly positive"  # as scikit-learn's forests say it

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        if isinstance(self.ccp_alpha, str) and self.ccp_alpha in CV_RULES:
            raise ParameterError(
                f"ccp_alpha={self.ccp_alpha!r} is for single trees. To size a forest, set min_samples_leaf='oob'."
            )
        data = super()._read_training_set(X, y, sample_weight)
        warn_of_column_vector(y, data.targets.n_outputs)
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError(
                "max_samples cannot be set if bootstrap=False. Set bootstrap=True or max_samples=None."
            )
        return data

    @property
    def _is_complete(self) -> bool:
        return self._continues and self.n_estimators == len(self.model_.trees) and not self.oob_score

    def _learn(self, data: TrainingSet, grow: Grow | None = None) -> dict[str, Any]:
        """`grow` stands in for `_grow`, to grow the trees elsewhere."""
        kept = self.model_.with_schema(data.table.schema).trees if self._continues else ()
        origins = self._origins if self._continues else ()
        weighted = self._weighted(data)
        added = self._new_origins(weighted, len(kept))
        if self._is_complete:
            return self._fitted_attributes()
        chosen = self._choose(weighted, (*origins, *added)[0])
        growing = (grow or Forest._grow)(self._settled(chosen), weighted, added) if added else ()
        grown = dict(self._with_progress(growing, len(added)))
        trees, origins = (*kept, *(grown[k] for k in range(len(added)))), (*origins, *added)
        model = Additive(data.table.schema, data.targets.classes, trees)
        fitted = {"_model": model, "_origins": origins, "_members": None} | self._rows_seen(data, origins) | chosen
        return fitted | (self._out_of_bag(model, data, map(Origin.draws, origins)) if self.oob_score else {})

    def _tree_recipe(self, data: TrainingSet) -> Recipe:
        return dataclasses.replace(self._recipe(data, self._member.splitter == "random"), in_ensemble=True)

    def _grow(self, data: TrainingSet, origins: Sequence[Origin]) -> Iterator[tuple[int, Tree]]:
        """Yield a tree for each origin, with its position. Each depends on nothing but its origin and the data."""
        builder = builder_for(data, origins[0], self.criterion, self._tree_recipe(data), self.n_jobs)
        return enumerate(grow_trees(partial(self._grow_one, builder, data), origins, builder, self.n_jobs))

    def _grow_one(self, builder: TreeBuilder, data: TrainingSet, origin: Origin, stop: Bytes) -> Tree:
        reweigh = None
        if isinstance(getattr(self, "class_weight", None), str) and self.class_weight != "balanced":
            draws, weights = origin.draws(), origin.sampling.undrawn_weights(data.weights)
            drawn = np.bincount(draws, None if weights is None else weights[draws], builder.encoded.n_rows)
            reweigh = weigh_classes("balanced", data.targets, drawn.astype(np.float64))
        return prune(builder.grow(origin.draws(), origin.seed, stop, reweigh=reweigh), self.ccp_alpha)

    def _out_of_bag(self, model: Additive, data: TrainingSet, samples: Iterable[Longs]) -> dict[str, Any]:
        """Return the fitted attributes that `oob_score` asks for, given the rows that each tree drew."""
        in_bag = InBag.of(samples, data.table.n_rows)
        scores = in_bag.scores(model, data.table, self.n_jobs)
        fitted = out_of_bag_attributes(model, data, scores, self.oob_score)
        if model.classes is None:
            fitted["_intervals"] = calibrate(model, data, scores, in_bag.bits, self.n_jobs)
        return fitted

    @property
    def model_(self) -> Additive:
        """The fitted model, as plain arrays."""
        members = self.__dict__.get("_members")
        if members and members[0] != members[1]:  # the list from `estimators_` was edited
            self.estimators_ = members[0]
        model: Additive = super().model_  # type: ignore[assignment]
        return model

    @property
    def estimator(self) -> GreedyTree:
        """An unfitted tree of the forest's kind, with default settings."""
        kind: Any = self._member
        tree: GreedyTree = kind()
        return tree

    @property
    def estimator_(self) -> GreedyTree:
        """An unfitted tree with the forest's settings."""
        settled = self._settled(vars(self))
        return self._member(**{field.name: getattr(settled, field.name) for field in dataclasses.fields(Greedy)})

    @property
    def estimators_(self) -> list[GreedyTree]:
        """The trees, as fitted estimators whose classes are positions in `classes_`.

        Removing trees from this list, or adding those of a forest with the same columns and classes, changes
        the forest. Its intervals were calibrated for the old trees, so `predict_interval` then needs a new fit.
        """
        model = self.model_
        if vars(self)["_members"] is None:
            classes = model.classes and tuple(np.arange(len(labels), dtype=np.float64) for labels in model.classes)
            unfitted = self.estimator_
            members = [copy.copy(unfitted) for _ in model.trees]
            for member, tree, origin in zip(members, model.trees, self._origins, strict=True):
                member.random_state = origin.seed
                own = Additive(model.schema, classes, (tree,))
                member._adopt({"_model": own, "_origin": origin, "_labels": model.classes} | self._weighting)
            self._members = (members, members.copy())
        listed: list[GreedyTree] = vars(self)["_members"][0]
        return listed

    @estimators_.setter
    def estimators_(self, members: Sequence[GreedyTree]) -> None:
        model, members = vars(self)["_model"], members if isinstance(members, list) else list(members)
        labels, schema = [part.tolist() for part in model.classes or ()], model.schema
        for member in members:
            is_member = isinstance(member, GreedyTree) and "_origin" in vars(member)
            joined = joined_schema(schema, member.model_.schema) if is_member else None
            if joined is None or [part.tolist() for part in member._labels or ()] != labels:
                raise ValueError("estimators_ takes only trees of forests with the same columns and classes.")
            schema = joined
        if not members:
            raise ValueError("estimators_ needs at least one tree.")
        trees = tuple(member._tree_model.with_schema(schema).trees[0] for member in members)
        origins = tuple(member._origin for member in members)
        state = vars(self) | {
            "_model": Additive(schema, model.classes, trees).without_unused_levels(),
            "_origins": origins,
            "_members": (members, members.copy()),
        }
        if Counter(origins) != Counter(self._origins):
            state.pop("_intervals", None)
        self.__dict__ = state

    def apply(self, X: Any) -> Longs:
        """Return a (rows, trees) matrix with the node number of each row's leaf in each tree."""
        model = self.model_
        return model.predictor.leaves(self._read(X, model), self.n_jobs)

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, Longs]:
        """Return a sparse matrix with ones where a row passes a node, and where each tree's columns start."""
        model = self.model_
        starts = np.cumsum([0, *(tree.n_nodes for tree in model.trees)])
        return model.paths(self._read(X, model), self.n_jobs), starts


@estimator
class ForestClassifier(Classifier, Forest):
    """A forest that averages class shares."""

    max_features: float | str | None = or_oob("max_features", "sqrt")
    class_weight: Any = class_weight("balanced_subsample")


@estimator
class ForestRegressor(Regressor, Forest):
    """A forest that averages numbers."""

    criterion: str = number_criterion()
    max_features: float | str | None = or_oob("max_features", 1.0)

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Return intervals that hold the targets of about `level` of new rows. It needs ``oob_score=True``.

        Each end is calibrated by itself on the out-of-bag errors, so half of the misses fall on either side.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            The features.
        level : float, default=0.9
            The share of rows to cover.

        Returns
        -------
        array of shape (n_rows, 2), or (n_rows, n_outputs, 2)
            The lower and upper ends, within the range of the training targets.
        """
        self.model_  # noqa: B018  notices that the list of trees was edited
        fitted = vars(self)  # one fit's, whatever another thread does
        if "_intervals" not in fitted:
            raise ValueError(
                "predict_interval is calibrated on out-of-bag rows, for the trees of one fit. Fit the forest with "
                "oob_score=True, and again after changing estimators_ (warm_start=True keeps the trees)."
            )
        model, calibration = fitted["_model"], fitted["_intervals"]
        return squeeze_outputs(calibration.intervals(model, self._read(X, model), level, self.n_jobs))


@estimator
class RandomForestClassifier(ForestClassifier):
    """A random forest for classes: exact trees on bootstrap samples, whose nodes try a few random features.

    {parameters}
    """

    _member = DecisionTreeClassifier


@estimator
class RandomForestRegressor(ForestRegressor):
    """A random forest for numbers: exact trees on bootstrap samples.

    {parameters}
    """

    _member = DecisionTreeRegressor


@estimator
class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised trees for classes: each node tries one random threshold per feature.

    {parameters}
    """

    _member = ExtraTreeClassifier
    bootstrap: bool = inherited(Ensemble, "bootstrap", False)


@estimator
class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised trees for numbers: each node tries one random threshold per feature.

    {parameters}
    """

    _member = ExtraTreeRegressor
    bootstrap: bool = inherited(Ensemble, "bootstrap", False)
