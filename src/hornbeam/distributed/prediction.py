"""Lazy prediction, partition by partition."""

import uuid
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from hornbeam.data.follow_up import read_times
from hornbeam.data.names import match_names
from hornbeam.estimators.base import Estimator
from hornbeam.export.spelling import numbered, output_suffixes
from hornbeam.learn.fit import Fit
from hornbeam.model.distributions import read_levels


class _Parcel:
    """An estimator without what prediction does not need, such as its out-of-bag predictions."""

    def __init__(self, estimator: Estimator, *arguments: Any) -> None:
        """`arguments` follow the rows in each call."""
        self._arguments = arguments
        self._kind, self._model = type(estimator), estimator.model_
        self._settings = estimator.get_params(deep=False)
        self._settings.pop("oob_score", None)

    def __call__(self, rows: Any, method: str, empty: Any) -> Any:
        if not len(rows):
            return empty.set_axis(rows.index)
        estimator = self._kind(**self._settings)._adopt(Fit(self._model))
        estimator.n_jobs = 1  # Dask runs a task on each core
        result = getattr(estimator, method)(rows, *self._arguments)
        if isinstance(empty, pd.Series):
            return pd.Series(result, rows.index, empty.dtype, empty.name)
        columns = np.hstack(result) if isinstance(result, list) else result
        return pd.DataFrame(columns, rows.index, empty.columns).astype(empty.dtypes)


def predict(model: Any, X: Any) -> Any:
    """Return a fitted estimator's predictions for a Dask DataFrame or array, without computing them yet.

    The result has the partitions and index of X. It is a Series named ``prediction``; with several outputs, a
    DataFrame of ``prediction_0``, ``prediction_1`` and so on.
    """
    rows, classes = _checked(model, X), model.model_.classes
    kinds = [pd.Series(labels).dtype for labels in classes or [np.zeros(1)] * model.n_outputs_]
    if len(kinds) == 1:
        return _mapped(model, rows, "predict", pd.Series(dtype=kinds[0], name="prediction"))
    empty = pd.DataFrame({f"prediction_{output}": pd.Series(dtype=kind) for output, kind in enumerate(kinds)})
    return _mapped(model, rows, "predict", empty)


def predict_proba(model: Any, X: Any) -> Any:
    """Return a fitted classifier's probabilities for a Dask DataFrame or array, without computing them yet.

    The columns are ``probability_<class>``; with several outputs, ``probability_<output>_<class>``.
    """
    rows = _checked(model, X)
    if not is_classifier(model):
        raise TypeError(f"{type(model).__name__} predicts numbers, which have no probabilities.")
    classes = model.model_.classes
    outputs = zip(output_suffixes(len(classes)), classes, strict=True)
    names = [f"probability{suffix}_{label}" for suffix, labels in outputs for label in labels]
    return _mapped(model, rows, "predict_proba", pd.DataFrame(columns=names, dtype=float))


def score_samples(model: Any, X: Any) -> Any:
    """Return an isolation forest's `score_samples` for a Dask DataFrame or array, without computing them yet.

    The result is a Series named ``score``, with the partitions and index of X.
    """
    rows = _checked(model, X)
    if not hasattr(model, "score_samples"):
        raise TypeError(f"{type(model).__name__} has no anomaly scores. Only an IsolationForest has.")
    return _mapped(model, rows, "score_samples", pd.Series(dtype=float, name="score"))


def predict_quantiles(model: Any, X: Any, levels: Any) -> Any:
    """Return a quantile forest's `predict_quantiles` for a Dask DataFrame or array, without computing them yet.

    The columns are ``quantile_<level>``.
    """
    rows, levels = _checked(model, X), read_levels(levels).ravel()
    if not (hasattr(model, "predict_quantiles") and model.model_.has_quantiles):
        raise TypeError(
            f"This {type(model).__name__} has no quantiles. Fit a regression forest with quantiles=True."
        )
    empty = pd.DataFrame(columns=numbered("quantile", levels), dtype=float)
    return _mapped(model, rows, "predict_quantiles", empty, levels)


def predict_survival(model: Any, X: Any, times: Any) -> Any:
    """Return a survival forest's `predict_survival` for a Dask DataFrame or array, without computing them yet.

    The columns are ``survival_<time>``.
    """
    rows, times = _checked(model, X), read_times(times).ravel()
    if not hasattr(model, "predict_survival"):
        raise TypeError(f"{type(model).__name__} has no survival curves. Only a SurvivalForest has.")
    empty = pd.DataFrame(columns=numbered("survival", times), dtype=float)
    return _mapped(model, rows, "predict_survival", empty, times)


def _checked(model: Any, X: Any) -> Any:
    """Return the model's columns of X. Missing ones are reported now, and the others are never read."""
    if not isinstance(model, Estimator):
        raise TypeError(f"A fitted hornbeam estimator is needed, not {type(model).__name__}. See from_sklearn.")
    if not dask.is_dask_collection(X):
        raise TypeError(f"X must be a Dask DataFrame or array. For a {type(X).__name__}, call model.predict.")
    rows, names = dd.from_dask_array(X) if isinstance(X, da.Array) else X, model.model_.schema.names
    if names is None or not all(isinstance(name, str) for name in rows.columns):
        return rows
    match_names(tuple(rows.columns), names, type(model).__name__)
    return rows[list(names)]


def _mapped(model: Estimator, rows: Any, method: str, empty: Any, *arguments: Any) -> Any:
    parcel = dask.delayed(_Parcel(model, *arguments), name=f"model-{uuid.uuid4().hex}", traverse=False)
    empty = empty.set_axis(rows._meta.index)
    return rows.map_partitions(_apply, parcel, method=method, empty=empty, meta=empty)


def _apply(rows: Any, parcel: _Parcel, method: str, empty: Any) -> Any:
    return parcel(rows, method, empty)
