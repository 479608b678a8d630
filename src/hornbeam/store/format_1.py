"""Bringing the contents of a file or pickle of format 1 up to date. New fields of records take their defaults."""

from typing import Any

import numpy as np

from hornbeam.estimators.intervals import IntervalCalibration


def upgraded(fitted: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's fitted attributes as they are kept today. Intervals keep every bit."""
    if "_interval_floors" not in fitted:
        return fitted
    fitted = dict(fitted)
    floors, multiples = fitted.pop("_interval_floors"), fitted.pop("_interval_multiples")
    zeros, ones = np.zeros(len(floors)), np.ones(len(floors))
    upper = np.vstack([zeros, multiples[np.isfinite(multiples).all(axis=1)]])
    bounds = np.array([fitted.pop("_interval_least", -np.inf) * ones, np.inf * ones])
    scales = np.array([[floors, ones, zeros]] * 2)
    return fitted | {"_intervals": IntervalCalibration(bounds, scales, np.array([-upper, upper]), 0.0)}
