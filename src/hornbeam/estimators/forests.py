"""Random forests and extra trees."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from hornbeam.arrays import Bytes, Floats, Longs
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.base import Classifier, Regressor, squeeze_outputs, warn_of_column_vector
from hornbeam.estimators.class_weights import weigh_classes
from hornbeam.estimators.cross_validation import CV_RULES
from hornbeam.estimators.ensemble import Ensemble, Origin, grow_trees
from hornbeam.estimators.growth import Greedy, class_weight, number_criterion, or_oob
from hornbeam.estimators.intervals import calibrate, intervals
from hornbeam.estimators.out_of_bag import in_bag_bits, out_of_bag_attributes, out_of_bag_scores
from hornbeam.estimators.parameters import ParameterError, estimator, inherited
from hornbeam.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    GreedyTree,
)
from hornbeam.estimators.tuning import SelfTuning
from hornbeam.grow.nursery import Nursery, Recipe
from hornbeam.grow.pruning import prune
from hornbeam.model.model import TreeModel
from hornbeam.model.tree import Tree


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

    def _learn(self, data: TrainingSet) -> dict[str, Any]:
        kept, origins = (self.model_.trees, self._origins) if self._continues else ((), ())
        weighted = self._weighted(data)
        added = self._new_origins(weighted, len(kept))
        if self._is_complete:
            return self._fitted_attributes()
        chosen = self._choose(weighted, (*origins, *added)[0])
        trees = (*kept, *self._with_progress(self._settled(chosen)._grow(weighted, added), len(added)))
        return self._assemble(data, trees, (*origins, *added)) | chosen

    def _tree_recipe(self, data: TrainingSet) -> Recipe:
        return dataclasses.replace(self._recipe(data, self._member.splitter == "random"), in_ensemble=True)

    def _grow(self, data: TrainingSet, origins: Sequence[Origin]) -> Iterator[Tree]:
        """Yield a tree for each origin. Each depends on nothing but its origin and the data."""
        nursery = Nursery(data, self._tree_recipe(data), self.n_jobs)
        return grow_trees(partial(self._grow_one, nursery, data), origins, nursery, self.n_jobs)

    def _grow_one(self, nursery: Nursery, data: TrainingSet, origin: Origin, stop: Bytes) -> Tree:
        reweigh = None
        if isinstance(getattr(self, "class_weight", None), str) and self.class_weight != "balanced":
            draws = origin.draws()
            drawn = np.bincount(draws, None if data.weights is None else data.weights[draws], nursery.n_rows)
            reweigh = weigh_classes("balanced", data.targets, drawn.astype(np.float64))
        return prune(nursery.grow(origin.draws(), origin.seed, stop, reweigh=reweigh), self.ccp_alpha)

    def _assemble(self, data: TrainingSet, trees: tuple[Tree, ...], origins: tuple[Origin, ...]) -> dict[str, Any]:
        """Return the fitted attributes of a forest of these trees."""
        model = TreeModel(data.table.schema, data.targets.classes, trees)
        fitted = {"_model": model, "_origins": origins, "_members": None} | self._rows_seen(data, origins)
        if self.oob_score:
            scores = out_of_bag_scores(model, data.table, map(Origin.draws, origins), self.n_jobs)
            fitted |= out_of_bag_attributes(model, data, scores, self.oob_score)
            if model.classes is None:
                in_bag, _ = in_bag_bits(map(Origin.draws, origins), data.table.n_rows)
                fitted |= calibrate(model, data, scores, in_bag, self.n_jobs)
                fitted["_interval_least"] = 0.0 if self.criterion == "poisson" else -np.inf
        return fitted

    @property
    def model_(self) -> TreeModel:
        """The fitted model, as plain arrays."""
        members = self.__dict__.get("_members")
        if members and members[0] != members[1]:  # the list from `estimators_` was edited
            self.estimators_ = members[0]
        model: TreeModel = super().model_  # type: ignore[assignment]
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
        the forest.
        """
        model = self.model_
        if vars(self)["_members"] is None:
            classes = model.classes and tuple(np.arange(len(labels), dtype=np.float64) for labels in model.classes)
            unfitted = self.estimator_
            weighted = {"_had_weights": True} if self._is_weighted else {}
            members = [copy.copy(unfitted) for _ in model.trees]
            for member, tree, origin in zip(members, model.trees, self._origins, strict=True):
                member.random_state = origin.seed
                own = TreeModel(model.schema, classes, (tree,))
                member._adopt({"_model": own, "_origin": origin, "_labels": model.classes} | weighted)
            self._members = (members, members.copy())
        listed: list[GreedyTree] = vars(self)["_members"][0]
        return listed

    @estimators_.setter
    def estimators_(self, members: Sequence[GreedyTree]) -> None:
        model, members = super().model_, members if isinstance(members, list) else list(members)
        labels = [part.tolist() for part in model.classes or ()]
        for member in members:
            is_member = (
                isinstance(member, GreedyTree)
                and "_origin" in vars(member)
                and member.model_.schema == model.schema
            )
            if not is_member or [part.tolist() for part in member._labels or ()] != labels:
                raise ValueError(
                    "estimators_ takes only trees of forests with the same columns, levels and classes."
                )
        if not members:
            raise ValueError("estimators_ needs at least one tree.")
        trees = tuple(member._tree_model.trees[0] for member in members)
        self._model = TreeModel(model.schema, model.classes, trees)
        self._origins = tuple(member._origin for member in members)
        self._members = (members, members.copy())

    def apply(self, X: Any) -> Longs:
        """Return a (rows, trees) matrix with the node number of each row's leaf in each tree."""
        return self.model_.predictor.leaves(self._read(X), self.n_jobs)

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, Longs]:
        """Return a sparse matrix with ones where a row passes a node, and where each tree's columns start."""
        starts = np.cumsum([0, *(tree.n_nodes for tree in self.model_.trees)])
        return self.model_.paths(self._read(X), self.n_jobs), starts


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

        They are calibrated on the out-of-bag errors, and are wider where the trees disagree more.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            The features.
        level : float, default=0.9
            The share of rows to cover.

        Returns
        -------
        array of shape (n_rows, 2), or (n_rows, n_outputs, 2)
            The lower and upper ends. With the Poisson criterion, neither is negative.
        """
        ends = intervals(self.model_, self._read(X), level, vars(self), self.n_jobs)
        return squeeze_outputs(ends.clip(vars(self).get("_interval_least", -np.inf)))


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
