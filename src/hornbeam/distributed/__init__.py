"""Fitting forests and predicting on a Dask cluster."""

try:
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ModuleNotFoundError(
        "hornbeam.distributed needs Dask: pip install 'dask[dataframe,distributed]'"
    ) from error

from hornbeam.distributed.fitting import fit, read_parts
from hornbeam.distributed.prediction import (
    predict,
    predict_proba,
    predict_quantiles,
    predict_survival,
    score_samples,
)

__all__ = [
    "fit",
    "predict",
    "predict_proba",
    "predict_quantiles",
    "predict_survival",
    "read_parts",
    "score_samples",
]
