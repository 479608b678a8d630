"""What bagging is for both tasks. Our own greedy trees grow as a forest's do, and all else is fitted whole."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from hornbeam.arrays import Array, Longs
from hornbeam.data.table import Table, read_training_table
from hornbeam.estimators.bagging_members import (
    ProportionalSampling,
    is_ours,
    is_plain_tree,
    learner_of,
    seeded,
    split_member,
)
from hornbeam.estimators.bagging_routing import is_requested, routed, router
from hornbeam.estimators.base import Classifier, Estimator, Regressor
from hornbeam.estimators.ensemble import Ensemble, ScoredEnsemble
from hornbeam.estimators.foreign import ForeignBagging, ForeignCommittee, raw_table
from hornbeam.estimators.growth import Greedy
from hornbeam.estimators.parameters import FLAG, NONE, Allowed, estimator, fraction, inherited, parameter, whole
from hornbeam.learn.bagging import BaggingLearner
from hornbeam.learn.ensemble import EnsembleLearner
from hornbeam.learn.fit import Fit
from hornbeam.learn.forest import ForestLearner
from hornbeam.model.committee import members_of
from hornbeam.model.model import Model
from hornbeam.store.hooks import Hooks, Record

_ESTIMATOR = Allowed(
    "an estimator with fit and predict",
    lambda value: hasattr(value, "fit") and hasattr(value, "predict") and not isinstance(value, type),
)


@estimator
class _Wrapper:
    """As the last base class, it puts `estimator` first among the positional parameters."""

    estimator: Any = parameter(
        None, "What to fit many times. None is a decision tree.", _ESTIMATOR, NONE, kw_only=False
    )


@estimator
class Bagging(ScoredEnsemble, _Wrapper):
    """The mean of copies of an estimator."""

    n_estimators: int = inherited(Ensemble, "n_estimators", 10)
    max_features: float = parameter(
        1.0, "How many columns each member draws: a count or a share.", whole(1), fraction()
    )
    bootstrap_features: bool = parameter(False, "Whether columns are drawn with replacement.", FLAG)
    random_state: Any = inherited(Greedy, "random_state", None)

    _usual_member: ClassVar[Any]
    _pickle_hooks = Hooks(
        split=split_member,
        records={
            "foreign_committee": Record(ForeignCommittee),
            "proportional_sampling": Record(ProportionalSampling),
        },
    )

    @property
    def _template(self) -> Any:
        return self._usual_member() if self.estimator is None else self.estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **fit_params: Any) -> Self:
        """Fit the members. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            The features, in any form that `estimator` takes.
        y : array of shape (n_rows,), or (n_rows, n_outputs) in regression
            The targets.
        sample_weight : array of shape (n_rows,), default=None
            How many rows each row counts for. Zero leaves it out.
        groups : array of shape (n_rows,), default=None
            A label for each row, such as its customer. Rows with one label are drawn together.
        **fit_params
            Metadata for the members, if scikit-learn's metadata routing is enabled.
        """
        data = self._read_training_set(X, y, sample_weight, groups)
        if groups is not None and is_requested(self._template, "groups"):
            fit_params["groups"] = groups
        return self._adopt(self._learner(routed(self, "fit", fit_params).get("fit", {})).fit(data))

    def _learner(self, fit_params: Mapping[str, Any] | None = None) -> EnsembleLearner:
        template, settings = self._template, self._ensemble_settings()
        settings |= {"max_columns": self.max_features, "bootstrap_columns": bool(self.bootstrap_features)}
        if is_plain_tree(template):
            tree = template._learner()
            return ForestLearner(growth=tree.growth, **settings | {"class_weight": tree.class_weight})
        if is_ours(template):
            template = clone(template)
            return BaggingLearner(template=template, member_learner=partial(learner_of, template), **settings)
        return ForeignBagging(template=template, fit_params=fit_params or {}, **settings)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if is_ours(template := self._template):
            template._check_parameters()
            if not isinstance(template, Classifier if isinstance(self, Classifier) else Regressor):
                raise ValueError(
                    f"{type(self).__name__} cannot bag a {type(template).__name__}, which is for another task."
                )

    def _read_training_table(self, X: Any) -> Table:
        template, listed, name = self._template, self.categorical_features, type(self).__name__
        if kept := self._kept:
            was_ours = not isinstance(kept.model, ForeignCommittee)
            if is_ours(template) != was_ours or is_plain_tree(template) != (was_ours and not kept.members):
                raise ValueError("A warm start cannot change the kind of estimator. Set warm_start=False.")
            return super()._read_training_table(X) if was_ours else self._read(X, kept.model)
        if is_ours(template):
            return read_training_table(X, template.categorical_features if isinstance(listed, str) else listed)
        if not isinstance(listed, str):
            raise ValueError(
                f"categorical_features is for hornbeam's estimators, not a {type(template).__name__}."
            )
        return raw_table(X, None, name)

    def _check_shapes(self, table: Table, n_outputs: int) -> None:
        super()._check_shapes(table, n_outputs)
        if is_ours(self._template):
            self._template._check_shapes(table, n_outputs)

    def _read(self, X: Any, model: Model) -> Table:
        is_foreign = isinstance(model, ForeignCommittee)
        return raw_table(X, model.schema, type(self).__name__) if is_foreign else super()._read(X, model)

    def _asked(self, X: Any, method: str, params: dict[str, Any]) -> tuple[Model, Table]:
        """Return the model, with the metadata for its members, and X as it takes it."""
        model, metadata = self.model_, routed(self, method, params)
        if metadata and isinstance(model, ForeignCommittee):
            model = replace(model, metadata=metadata)
        return model, self._read(X, model)

    def get_metadata_routing(self) -> Any:
        """Return scikit-learn's description of the metadata that is passed on to the members."""
        return router(self, self._template)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self._template, "__sklearn_tags__"):
            theirs = get_tags(self._template)
            for name in ("sparse", "allow_nan", "categorical", "string"):
                setattr(tags.input_tags, name, getattr(theirs.input_tags, name))
            tags.target_tags.multi_output &= theirs.target_tags.multi_output
        return tags

    @property
    def estimator_(self) -> Any:
        """An unfitted copy of the estimator that is bagged."""
        self.model_  # noqa: B018  raises if not fitted
        return clone(self._template)

    @property
    def estimators_(self) -> tuple[Any, ...]:
        """The fitted members. Member i takes the columns ``estimators_features_[i]``."""
        fit = self._fit
        if isinstance(fit.model, ForeignCommittee):
            return fit.model.members
        if "_members" not in vars(self):
            self._members = self._members_of(fit)
        return self._members

    def _members_of(self, fit: Fit) -> tuple[Any, ...]:
        models, members = members_of(fit.model, [origin.features for origin in fit.origins]), []
        if fit.members:
            for (template, findings), origin, model in zip(fit.members, fit.origins, models, strict=True):
                members.append(_fitted(seeded(template, origin.seed), findings.with_model(model), model.classes))
            return tuple(members)
        template = self.estimator_ if is_plain_tree(self._template) else self._usual_member()
        positions = fit.model.classes and (np.arange(fit.model.n_slots),)  # as in scikit-learn
        for origin, model in zip(fit.origins, models, strict=True):
            own = fit.for_member(replace(model, classes=positions), origin.features)
            members.append(_fitted(copy.copy(template), own, model.classes))
            members[-1].random_state = origin.seed
        return tuple(members)

    @property
    def estimators_features_(self) -> list[Longs]:
        """The columns that each member drew, in ascending order."""
        every = np.arange(self.n_features_in_)
        return [every if origin.features is None else origin.features.copy() for origin in self._fit.origins]


def _fitted(member: Estimator, fit: Fit, classes: tuple[Array, ...] | None) -> Estimator:
    """Give a member its fit, with its own decision rule. Its parameters name the ensemble's `classes`."""
    decision = member._decision(classes) if isinstance(member, Classifier) else None
    return member._adopt(replace(fit, model=fit.model.with_ending(fit.model.link, decision)))
