"""What random forests and extra trees share."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from hornbeam.arrays import Floats, Longs
from hornbeam.estimators.base import Classifier, Regressor, present
from hornbeam.estimators.ensemble import ClassifierEnsemble, RegressorEnsemble, ScoredEnsemble
from hornbeam.estimators.growth import Greedy, class_weight, number_criterion, or_oob
from hornbeam.estimators.parameters import FLAG, ParameterError, estimator, parameter
from hornbeam.estimators.tree_base import CV_RULES, GreedyTree
from hornbeam.learn.column_facts import ColumnFacts
from hornbeam.learn.fit import Fit, Membership
from hornbeam.learn.forest import ForestLearner
from hornbeam.learn.tuning import Setting
from hornbeam.model.additive import Additive
from hornbeam.model.distributions import Distributions, read_levels
from hornbeam.model.model import squeeze_outputs
from hornbeam.model.recoding import joined_schema

_TUNING = "max_features='oob' or min_samples_leaf='oob'"


@estimator
class Forest(ScoredEnsemble, Greedy):
    """The mean of greedy trees that share one encoding of the table."""

    min_samples_leaf: Any = or_oob("min_samples_leaf", 1)

    _member: ClassVar[type[GreedyTree]]

    def _check_parameters(self) -> None:
        if isinstance(self.ccp_alpha, str) and self.ccp_alpha in CV_RULES:
            raise ParameterError(
                f"ccp_alpha={self.ccp_alpha!r} is for single trees. To size a forest, set min_samples_leaf='oob'."
            )
        super()._check_parameters()

    def _learner(self) -> ForestLearner:
        self._refuse_samples_without_bootstrap()
        growth = self._growth(self._member.splitter == "random", **dict.fromkeys(self._searched, 1))
        return ForestLearner(growth=growth, searched=self._searched, **self._ensemble_settings())

    @property
    def _searched(self) -> tuple[str, ...]:
        return tuple(name for name in Setting._fields if getattr(self, name) == "oob")

    @property
    def _fit(self) -> Fit:
        members = self.__dict__.get("_members")
        if members and members[0] != members[1]:  # the list from `estimators_` was edited
            self.estimators_ = members[0]
        return super()._fit

    @property
    def model_(self) -> Additive:
        """The fitted model, as plain arrays."""
        return self._fit.model  # type: ignore[return-value]

    @property
    def max_features_(self) -> int:
        """In a forest that tuned itself, the number of features that each node tried."""
        return present(self._fit.max_features, "max_features_", _TUNING)

    @property
    def min_samples_leaf_(self) -> int:
        """In a forest that tuned itself, the fewest distinct rows in a leaf."""
        return present(self._fit.min_samples_leaf, "min_samples_leaf_", _TUNING)

    @property
    def estimator(self) -> GreedyTree:
        """An unfitted tree of the forest's kind, with default settings."""
        kind: Any = self._member
        tree: GreedyTree = kind()
        return tree

    @property
    def estimator_(self) -> GreedyTree:
        """An unfitted tree with the forest's settings."""
        settings = {field.name: getattr(self, field.name) for field in fields(Greedy)}
        settings |= {name: getattr(self, f"{name}_", "oob") for name in self._searched}
        return self._member(**settings)

    @property
    def estimators_(self) -> list[GreedyTree]:
        """The trees, as fitted estimators whose classes are positions in `classes_`.

        Removing trees from this list, or adding those of a forest with the same columns and classes, changes
        the forest. Its intervals were calibrated for the old trees, so `predict_interval` then needs a new fit.
        They have neither the forest's calibration nor its threshold or costs, which it keeps.
        """
        fit, model = self._fit, self.model_
        if "_members" not in vars(self):
            classes = model.classes and tuple(np.arange(len(labels), dtype=np.float64) for labels in model.classes)
            unfitted = self.estimator_
            members = [copy.copy(unfitted) for _ in model.trees]
            for member, tree, origin in zip(members, model.trees, fit.origins, strict=True):
                member.random_state, own = origin.seed, Additive(model.schema, classes, (tree,))
                member._adopt(replace(fit.for_member(own), membership=Membership(origin, model.classes)))
            self._members = (members, members.copy())
        return self._members[0]

    @estimators_.setter
    def estimators_(self, members: Sequence[GreedyTree]) -> None:
        fit, members = super()._fit, members if isinstance(members, list) else list(members)
        labels, schema, origins = [part.tolist() for part in fit.model.classes or ()], fit.model.schema, []
        for member in members:
            own = member._fit.membership if isinstance(member, GreedyTree) and "_fitted" in vars(member) else None
            joined = joined_schema(schema, member.model_.schema) if own else None
            if not own or joined is None or [part.tolist() for part in own.classes or ()] != labels:
                raise ValueError("estimators_ takes only trees of forests with the same columns and classes.")
            schema = joined
            origins.append(own.origin)
        if not members:
            raise ValueError("estimators_ needs at least one tree.")
        trees = tuple(member._tree_model.with_schema(schema).trees[0] for member in members)
        if not all(tree.steps for tree in trees):
            trees = tuple(replace(tree, steps=None) if tree.steps else tree for tree in trees)
        model = replace(fit.model, schema=schema, trees=trees).without_unused_levels()  # type: ignore[call-arg]
        draws = [
            Counter((own.seed, own.sampling, own.turn) for own in listed) for listed in (origins, fit.origins)
        ]
        is_same = draws[0] == draws[1] and model.has_quantiles == fit.model.has_quantiles  # type: ignore[attr-defined]
        intervals = fit.intervals if is_same else None
        columns = ColumnFacts.joined(member._fit.columns for member in members)
        fit = replace(fit, model=model, origins=tuple(origins), intervals=intervals, columns=columns)
        fit = replace(fit, is_weighted=any(member._fit.is_weighted for member in members))
        self.__dict__ = vars(self) | {"_fitted": fit, "_members": (members, members.copy())}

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
class ForestClassifier(Classifier, ClassifierEnsemble, Forest):
    """A forest that averages class shares."""

    max_features: float | str | None = or_oob("max_features", "sqrt")
    class_weight: Any = class_weight("balanced_subsample")


@estimator
class ForestRegressor(Regressor, RegressorEnsemble, Forest):
    """A forest that averages numbers."""

    criterion: str = number_criterion()
    max_features: float | str | None = or_oob("max_features", 1.0)
    quantiles: bool = parameter(
        False,
        "Whether leaves keep the targets of their rows, for `predict_quantiles`. The model then holds the "
        "training targets, and so does its file.",
        FLAG,
    )

    def _learner(self) -> ForestLearner:
        learner, has_quantiles = super()._learner(), bool(self.quantiles)
        if has_quantiles and self.monotonic_cst is not None:
            raise ValueError("quantiles=True cannot be used with monotonic_cst, which holds only for the mean.")
        if learner.kept and self.model_.has_quantiles != has_quantiles:
            raise ValueError(
                f"A warm start cannot change quantiles, and the fitted trees have quantiles={not has_quantiles}."
            )
        # A warm start may be on other rows, which only oob_score promises that it is not.
        can_calibrate = has_quantiles and learner.bootstrap and not learner.kept
        growth = replace(learner.growth, has_quantiles=has_quantiles)
        return replace(learner, growth=growth, calibrates_intervals=learner.scores_out_of_bag or can_calibrate)

    def predict_quantiles(self, X: Any, levels: Any = (0.05, 0.5, 0.95)) -> Floats:
        """Return quantiles of each row's target. It needs ``quantiles=True``.

        They are those of the training targets that share the row's leaves, so they never cross.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            The features.
        levels : number or sequence of numbers, default=(0.05, 0.5, 0.95)
            Each between 0 and 1, and in any order.

        Returns
        -------
        array of shape (n_rows, n_levels), or (n_rows,) for one number
        """
        model, asked = self.model_, read_levels(levels)
        if not model.has_quantiles:
            raise ValueError("predict_quantiles needs the targets in each leaf. Fit with quantiles=True.")
        quantiles = Distributions(model, self._read(X, model), self.n_jobs).quantiles(asked.ravel())
        return quantiles if asked.ndim else quantiles[:, 0]

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Return intervals that hold the targets of about `level` of new rows.

        It needs ``oob_score=True``, or ``quantiles=True``, with which the ends are quantiles of the row's own
        distribution. Each end is calibrated by itself on the out-of-bag rows, so half of the misses fall on it.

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
        fit = self._fit
        if fit.intervals is None or not isinstance(model := fit.model, Additive):
            raise ValueError(
                "predict_interval is calibrated on out-of-bag rows, for the trees of one fit. Fit the forest with "
                "bootstrap=True and oob_score=True, and again after changing estimators_ (warm_start=True keeps "
                "the trees)."
            )
        return squeeze_outputs(fit.intervals.intervals(model, self._read(X, model), level, self.n_jobs))
