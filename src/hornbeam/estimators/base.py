"""What all estimators share: the steps of a fit, and prediction from the fitted model."""

import copy
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from hornbeam.arrays import Array, Bools, Floats
from hornbeam.data.table import Table, encode_table, read_training_table
from hornbeam.data.targets import (
    TargetReader,
    TrainingSet,
    class_positions,
    read_groups,
    read_labels,
    read_numbers,
    read_weights,
)
from hornbeam.estimators.parameters import (
    MAPPING,
    NONE,
    SEQUENCE,
    Allowed,
    check_parameters,
    estimator,
    one_of,
    parameter,
)
from hornbeam.learn.decisions import Costs, Thresholds, decision_rule
from hornbeam.learn.fit import Fit
from hornbeam.learn.metrics import mean
from hornbeam.learn.plans import Learner
from hornbeam.model.decisions import Decision
from hornbeam.model.model import Model
from hornbeam.store.hooks import Hooks
from hornbeam.warning import warn

T = TypeVar("T")
_FROM_FIT = ("_fitted", "_members")  # the `Fit`, and an ensemble's members once they have been asked for


def present(value: T | None, name: str, needs: str) -> T:
    """Return a fitted attribute that only some fits have. `hasattr` is False for the others."""
    if value is None:
        raise AttributeError(f"{name} is set by a fit with {needs}.")
    return value


@estimator
class Estimator(BaseEstimator):
    """A learner in scikit-learn's form. Subclasses declare parameters, and turn them into a `Learner`."""

    categorical_features: Any = parameter(
        "from_dtype",
        "The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the "
        "string and categorical columns.",
        one_of("from_dtype"),
        SEQUENCE,
        NONE,
    )

    _takes_several_outputs: ClassVar[bool] = True
    _takes_sparse: ClassVar[bool] = True
    _warns_of_column: ClassVar[bool] = False  # of y as one column, though it takes several
    _pickle_hooks: ClassVar[Hooks] = Hooks()

    # Routed groups are for the splitters, unless `set_fit_request` asks for them here too.
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": False}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn from a table. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            The features. NaN is a missing value.
        y : array of shape (n_rows,) or (n_rows, n_outputs)
            The targets.
        sample_weight : array of shape (n_rows,), default=None
            How many rows each row counts for. Zero leaves it out.
        groups : array of shape (n_rows,), default=None
            A label for each row, such as its customer. Rows with one label are drawn, folded and held out
            together, so that scores and choices hold for new groups.
        """
        data = self._read_training_set(X, y, sample_weight, groups)
        return self._adopt(self._learner().fit(data))

    def _learner(self) -> Learner:
        """Return what the parameters, which have been checked one by one, ask for."""
        raise NotImplementedError

    def _learner_settings(self) -> dict[str, Any]:
        """Return the fields of `Learner` that follow from the estimator's task."""
        return {}

    def _check_parameters(self) -> None:
        check_parameters(self)

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> TrainingSet:
        self._check_parameters()
        table = self._read_training_table(X)
        targets = self._target_reader()(y, table.n_rows)
        self._check_shapes(table, targets.n_outputs)
        wants_vector = self._warns_of_column or not self._takes_several_outputs
        if wants_vector and targets.values.shape[1] == 1 and np.asarray(y).ndim == 2:
            message = "A column-vector y was passed when a 1d array was expected. It is read as y.ravel()."
            warn(message, DataConversionWarning)
        weights = read_weights(sample_weight, table.n_rows)
        return TrainingSet(table, targets, weights, read_groups(groups, table.n_rows, weights))

    def _target_reader(self) -> TargetReader:
        return read_labels if isinstance(self, ClassifierMixin) else read_numbers

    def _read_training_table(self, X: Any) -> Table:
        return read_training_table(X, self.categorical_features)

    def _check_shapes(self, table: Table, n_outputs: int) -> None:
        if table.is_sparse and not self._takes_sparse:
            raise TypeError(f"{type(self).__name__} does not take sparse input. Pass X.toarray().")
        if n_outputs > 1 and not self._takes_several_outputs:
            raise ValueError(f"{type(self).__name__} takes one output, and y has {n_outputs} columns.")

    def _adopt(self, fit: Fit) -> Self:
        """Replace all fitted state in one step."""
        self.__dict__ = self._settings() | {"_fitted": fit}
        return self

    def _settings(self) -> dict[str, Any]:
        """Return the parameters, and every other attribute that did not come from a fit."""
        return {name: value for name, value in vars(self).items() if name not in _FROM_FIT}

    @property
    def _fit(self) -> Fit:
        """All that the last fit found. Read it once, since a fit in another thread may replace it."""
        if "_fitted" not in self.__dict__:
            check_is_fitted(self)
        fit: Fit = self.__dict__["_fitted"]
        return fit

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy the fitted attributes as they are, unless a subclass has its own idea of its state."""
        cls = type(self)
        twin = memo[id(self)] = object.__new__(cls)
        if (cls.__getstate__, cls.__setstate__) != (Estimator.__getstate__, Estimator.__setstate__):
            twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
            return twin
        twin.__dict__.update(copy.deepcopy(self._settings(), memo))
        return twin._adopt(copy.deepcopy(self._fit, memo)) if self.__sklearn_is_fitted__() else twin

    def __getstate__(self) -> dict[str, Any]:
        """Leave the settings to pickle, and hand it the fit in the model file's format."""
        if not self.__sklearn_is_fitted__():
            return self._settings()
        from hornbeam.store.files import to_bytes  # most programs never need the store

        foreign: list[Any] = []
        return self._settings() | {"_packed": (to_bytes(self._fit, self._pickle_hooks, foreign), foreign)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_packed" in state:
            from hornbeam.store.files import unpickle_fit

            data, foreign = self.__dict__.pop("_packed")
            self._adopt(unpickle_fit(data, foreign, self._pickle_hooks, state))

    def _read(self, X: Any, model: Model) -> Table:
        """Read X for the model that will predict it, since a fit in another thread may replace `model_`."""
        return encode_table(X, model.schema, type(self).__name__)

    @property
    def _n_jobs(self) -> int | None:
        return getattr(self, "n_jobs", None)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # `categorical` and `string` stay off, as on scikit-learn's own trees that take categories: its checks
        # read them as "takes only integer codes" and "takes any object at all".
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = self._takes_sparse
        tags.target_tags.multi_output = self._takes_several_outputs
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = self._takes_several_outputs
        return tags

    @property
    def model_(self) -> Model:
        """The fitted model, as plain arrays."""
        return self._fit.model

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the training table."""
        return self.model_.schema.n_features

    @property
    def feature_names_in_(self) -> Array:
        """The names of the training table's columns, if they were all strings."""
        if self.model_.schema.names is None:
            raise AttributeError("feature_names_in_ is not set, because the training table had no column names.")
        return np.array(self.model_.schema.names, dtype=object)

    @property
    def is_categorical_(self) -> Bools | None:
        """Which columns split by sets of levels, or None if none does."""
        schema = self.model_.schema
        return np.isin(np.arange(schema.n_features), list(schema.level_counts)) if schema.level_counts else None

    @property
    def n_outputs_(self) -> int:
        """The number of columns in y."""
        return self.model_.n_outputs

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the drop in impurity. It favours features with many values."""
        return self.model_.importances()


@estimator
class Classifier(ClassifierMixin, Estimator):
    """An estimator whose model gives class probabilities."""

    threshold: Thresholds | None = parameter(
        None,
        "With two classes, {class: probability}: predict that class from this probability up. `set_params` "
        "changes it on a fitted model.",
        Allowed("a dict such as {'fraud': 0.1}", MAPPING.test),
        NONE,
    )
    costs: Costs | None = parameter(
        None,
        "The cost of each kind of error, as {(true, predicted): cost}; others cost 1. `predict` then gives the "
        "class of least expected cost. `set_params` changes it on a fitted model.",
        MAPPING,
        NONE,
    )

    def set_params(self, **params: Any) -> Self:
        """Set parameters. On a fitted model, `threshold` and `costs` take effect at once."""
        if not (self.__sklearn_is_fitted__() and params.keys() & {"threshold", "costs"}):
            super().set_params(**params)
            return self
        fit, changed = self._fit, copy.copy(self)
        check_parameters(BaseEstimator.set_params(changed, **params))
        model = fit.model.with_ending(fit.model.link, changed._decision(fit.model.classes))
        self.__dict__ = vars(changed) | {"_fitted": replace(fit, model=model)}
        return self

    def _learner_settings(self) -> dict[str, Any]:
        class_weight = getattr(self, "class_weight", None)
        return {"class_weight": class_weight, "threshold": self.threshold, "costs": self.costs}

    def _decision(self, classes: tuple[Array, ...] | None) -> Decision | None:
        settings = self._learner_settings()
        return decision_rule(settings["threshold"], settings["costs"], classes)

    @property
    def classes_(self) -> Any:
        """The sorted class labels; with several outputs, a list of them."""
        return one_or_list(list(self.model_.classes or ()))

    @property
    def n_classes_(self) -> Any:
        """The number of classes; with several outputs, a list of them."""
        return one_or_list([len(labels) for labels in self.model_.classes or ()])

    def predict(self, X: Any) -> Array:
        """Return each row's most probable class, or that which `threshold` or `costs` calls for.

        With several outputs, there is a column for each.
        """
        model = self.model_
        return model.predict(self._read(X, model), self._n_jobs)

    def predict_proba(self, X: Any) -> Any:
        """Return class probabilities, in the order of `classes_`; with several outputs, a list of them."""
        model = self.model_
        return one_or_list(model.by_output(model.scores(self._read(X, model), self._n_jobs)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows that are predicted rightly, in every output if there are several."""
        model = self.model_
        if all(classes.dtype.kind in "biufU" or type(classes[0]) is str for classes in model.classes or ()):
            return float(super().score(X, y, sample_weight))
        table = self._read(X, model)  # scikit-learn's metrics take no other labels, such as bytes or dates
        truth, is_right = read_labels(y, table.n_rows), np.ones(table.n_rows, bool)
        outputs = zip(model.classes or (), truth.classes or (), truth.values.T, strict=True)
        for (known, own, codes), chosen in zip(outputs, model.choices(table, self._n_jobs), strict=True):
            is_right &= class_positions(known, own)[codes] == chosen
        return mean(is_right, read_weights(sample_weight, table.n_rows))

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(part) for part in shares] if isinstance(shares, list) else np.log(shares)


class Regressor(RegressorMixin, Estimator):
    """An estimator whose model gives numbers."""

    def predict(self, X: Any) -> Floats:
        """Return each row's predicted number; with several outputs, a column for each."""
        model = self.model_
        return model.predict(self._read(X, model), self._n_jobs)


def one_or_list(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else parts
