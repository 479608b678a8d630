"""Bagging. Our own greedy trees grow as a forest's do; any other estimator is cloned and fitted."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from hornbeam.arrays import Array, Bytes, Floats, Longs
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table, read_training_table
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.bagging_jobs import in_parallel
from hornbeam.estimators.bagging_members import (
    Bag,
    as_member,
    fit_member,
    is_ours,
    is_plain_tree,
    raw_table,
    takes_weights,
)
from hornbeam.estimators.bagging_model import Committee
from hornbeam.estimators.bagging_routing import routed, router
from hornbeam.estimators.base import Classifier, Regressor, labels_of, squeeze_outputs, warn_of_column_vector
from hornbeam.estimators.ensemble import Ensemble, Origin, builder_for, grow_trees
from hornbeam.estimators.growth import Greedy
from hornbeam.estimators.out_of_bag import InBag, out_of_bag_attributes
from hornbeam.estimators.parameters import (
    FLAG,
    NONE,
    Allowed,
    check_parameters,
    count_from,
    estimator,
    fraction,
    inherited,
    parameter,
    whole,
)
from hornbeam.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from hornbeam.grow.pruning import prune
from hornbeam.model.additive import Additive
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree

_ESTIMATOR = Allowed(
    "an estimator with fit and predict",
    lambda value: hasattr(value, "fit") and hasattr(value, "predict") and not isinstance(value, type),
)


def _reads_tables(model: Model) -> bool:
    return not isinstance(model, Committee) or is_ours(model.members[0])


@estimator
class _Wrapper:
    """As the last base class, it puts `estimator` first among the positional parameters."""

    estimator: Any = parameter(
        None, "What to fit many times. None is a decision tree.", _ESTIMATOR, NONE, kw_only=False
    )


@estimator
class Bagging(Ensemble, _Wrapper):
    """The mean of copies of an estimator. Its fit sets `_features`, with one item per member as in `Bag`."""

    n_estimators: int = inherited(Ensemble, "n_estimators", 10)
    max_features: float = parameter(
        1.0, "How many columns each member draws: a count or a share.", whole(1), fraction()
    )
    bootstrap_features: bool = parameter(False, "Whether columns are drawn with replacement.", FLAG)
    random_state: Any = inherited(Greedy, "random_state", None)

    _usual_member: ClassVar[Any]

    @property
    def _template(self) -> Any:
        return self._usual_member() if self.estimator is None else self.estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the members. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            The features, in any form that `estimator` takes.
        y : array of shape (n_rows,), or (n_rows, n_outputs) in regression
            The targets.
        sample_weight : array of shape (n_rows,), default=None
            How many rows each row counts for. Zero leaves it out.
        **fit_params
            Metadata for the members, if scikit-learn's metadata routing is enabled.
        """
        data = self._read_training_set(X, y, sample_weight)
        return self._adopt(self._finish(data, self._learn(data, routed(self, "fit", fit_params).get("fit", {}))))

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        check_parameters(self)
        template, listed = self._template, self.categorical_features
        is_usual = isinstance(listed, str)
        if is_ours(template) and isinstance(template, Classifier) != isinstance(self, Classifier):
            raise ValueError(
                f"{type(self).__name__} cannot bag a {type(template).__name__}, which is for the other task."
            )
        if self._continues:
            has_trees = isinstance(self.model_, Additive)
            if is_plain_tree(template) != has_trees or is_ours(template) != _reads_tables(self.model_):
                raise ValueError("A warm start cannot change the kind of estimator. Set warm_start=False.")
            # `Ensemble` reads the tables of our own members, in the fitted coding.
            table = X if _reads_tables(self.model_) else self._read(X, self.model_)
        elif is_ours(template):
            check_parameters(template)
            table = read_training_table(X, template.categorical_features if is_usual else listed)
        elif is_usual:
            table = raw_table(X, None, type(self).__name__)
        else:
            raise ValueError(
                f"categorical_features is for hornbeam's estimators, not a {type(template).__name__}."
            )
        data = super()._read_training_set(table, y, sample_weight)
        if self._takes_several_outputs:
            warn_of_column_vector(y, data.targets.n_outputs)
        return data

    def _learn(self, data: TrainingSet, fit_params: Mapping[str, Any] | None = None) -> dict[str, Any]:
        template, schema, targets = self._template, data.table.schema, data.targets
        bags = list(map(Bag, self._origins, self._features)) if self._continues else []
        model: Additive | Committee
        if is_plain_tree(template):
            weighted = self._weighted(data)
            added = self._new_bags(self._new_origins(weighted, len(bags)), schema.n_features)
            grown = self._with_progress(self._grow(weighted, added) if added else (), len(added))
            model = Additive(schema, targets.classes, (*self._kept("trees", schema), *grown))
        else:
            added = self._new_bags(self._new_origins(data, len(bags)), schema.n_features)
            self._check_weights(data, added)
            tasks = ((template, data, bag, fit_params or {}) for bag in added)
            fitting = self._with_progress(in_parallel(fit_member, tasks, template, self.n_jobs), len(added))
            members, features = (
                (*self._kept("members", schema), *fitting),
                tuple(bag.features for bag in bags + added),
            )
            model = Committee(schema, targets.classes, members, features, targets.n_scores)
        origins, features = zip(*bags, *added, strict=True)
        fitted = {"_model": model, "_origins": origins, "_features": features, "_members": None}
        fitted |= self._rows_seen(data, origins)
        return fitted | (self._out_of_bag(model, data, origins) if self.oob_score else {})

    def _kept(self, name: str, schema: Schema) -> tuple[Any, ...]:
        return getattr(self.model_.with_schema(schema), name) if self._continues else ()

    def _new_bags(self, origins: Sequence[Origin], n_features: int) -> list[Bag]:
        count = self._feature_count(n_features)
        return [Bag.drawn(origin, n_features, count, bool(self.bootstrap_features)) for origin in origins]

    def _feature_count(self, n_features: int) -> int:
        count = count_from(self.max_features, n_features, math.floor)
        if count > n_features:
            raise ValueError(f"max_features must be <= n_features, which is {n_features}. Got {count}.")
        return count

    def _weighted(self, data: TrainingSet) -> TrainingSet:
        template: Greedy = self._template
        return template._weighted(data) if is_plain_tree(template) else data

    def _check_weights(self, data: TrainingSet, bags: Sequence[Bag]) -> None:
        if (
            bags
            and bags[0].origin.sampling.n_draws is None
            and data.is_weighted
            and not takes_weights(self._template)
        ):
            raise ValueError(
                f"{type(self._template).__name__} takes no sample_weight, so rows have to be drawn in proportion "
                "to it. Set bootstrap=True."
            )

    def _finish(self, data: TrainingSet, fitted: dict[str, Any]) -> dict[str, Any]:
        model = fitted["_model"]
        if isinstance(model, Committee) and is_ours(model.members[0]):
            fitted = fitted | {"_model": model.with_levels_of_members()}
        return super()._finish(data, fitted)

    def _grow(self, data: TrainingSet, bags: Sequence[Bag]) -> Iterator[Tree]:
        template, n_features = self._template, data.table.schema.n_features
        recipe = template._recipe(data, template.splitter == "random", self._feature_count(n_features))
        builder = builder_for(
            data, bags[0].origin, template.criterion, dataclasses.replace(recipe, in_ensemble=True), self.n_jobs
        )

        def grow_one(bag: Bag, stop: Bytes) -> Tree:
            allowed = None if bag.features is None else np.bincount(bag.features, minlength=n_features) > 0
            tree = builder.grow(bag.origin.draws(), bag.origin.seed, stop, allowed, bag.origin.factors())
            return prune(tree, template.ccp_alpha)

        return grow_trees(grow_one, bags, builder, self.n_jobs)

    def _out_of_bag(
        self, model: Additive | Committee, data: TrainingSet, origins: Sequence[Origin]
    ) -> dict[str, Any]:
        samples = map(Origin.draws, origins)
        if isinstance(model, Committee):
            scores = model.out_of_bag_scores(data.table, samples)
        else:
            scores = InBag.of(samples, data.table.n_rows).scores(model, data.table, self.n_jobs)
        return out_of_bag_attributes(model, data, scores, self.oob_score)

    def _read(self, X: Any, model: Model) -> Table:
        return super()._read(X, model) if _reads_tables(model) else raw_table(X, model.schema, type(self).__name__)

    def _scores(self, X: Any, method: str, params: dict[str, Any]) -> Floats:
        model, metadata = self.model_, routed(self, method, params)
        if isinstance(model, Committee):
            return model.scores(self._read(X, model), self.n_jobs, metadata)
        return model.scores(self._read(X, model), self.n_jobs)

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
        model = self.model_
        if isinstance(model, Committee):
            return model.members
        if vars(self)["_members"] is None and isinstance(model, Additive):
            template = self.estimator_ if is_plain_tree(self._template) else self._usual_member()
            bags = zip(model.trees, map(Bag, self._origins, self._features), strict=True)
            self._members = tuple(as_member(template, model, tree, bag, self._weighting) for tree, bag in bags)
        return self._members

    @property
    def estimators_features_(self) -> list[Longs]:
        """The columns that each member drew, in ascending order."""
        every = np.arange(self.n_features_in_)
        return [every if features is None else features.copy() for features in self._features]


@estimator
class BaggingClassifier(Classifier, Bagging):
    """Copies of a classifier, each fitted on a random draw of rows and columns. Their probabilities are averaged.

    Members without `predict_proba` vote.

    {parameters}
    """

    _usual_member = DecisionTreeClassifier
    _takes_several_outputs = False

    def predict(self, X: Any, **params: Any) -> Array:
        """Return each row's most probable class. `params` is metadata for the members."""
        model, metadata = self.model_, routed(self, "predict", params)
        if isinstance(model, Committee):
            return labels_of(model, model.choices(self._read(X, model), self.n_jobs, metadata))
        return super().predict(X)

    def predict_proba(self, X: Any, **params: Any) -> Floats:
        """Return the members' mean class probabilities, in the order of `classes_`."""
        return self._scores(X, "predict_proba", params)

    def predict_log_proba(self, X: Any, **params: Any) -> Floats:
        """Return the logarithms of `predict_proba`."""
        model = self.model_
        if isinstance(model, Committee) and hasattr(model.members[0], "predict_log_proba"):
            return model.log_scores(self._read(X, model), self.n_jobs, routed(self, "predict_log_proba", params))
        with np.errstate(divide="ignore"):
            return np.log(self._scores(X, "predict_log_proba", params))

    @available_if(lambda self: hasattr(self._template, "decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Floats:
        """Return the mean of the members' decision functions."""
        model = self.model_
        if not isinstance(model, Committee):
            raise ValueError("The fitted members are trees, which have no decision function. Fit again.")
        return model.decisions(self._read(X, model), self.n_jobs, routed(self, "decision_function", params))


@estimator
class BaggingRegressor(Regressor, Bagging):
    """Copies of a regressor, each fitted on a random draw of rows and columns. Their predictions are averaged.

    {parameters}
    """

    _usual_member = DecisionTreeRegressor

    def predict(self, X: Any, **params: Any) -> Floats:
        """Return the members' mean prediction. `params` is metadata for them."""
        return squeeze_outputs(self._scores(X, "predict", params))
