"""Forests whose trees' rows cannot be drawn again: converted ones, and those grown on shares of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.arrays import Longs
from hornbeam.estimators.ensemble import Origin
from hornbeam.grow.draws import RowSampling
from hornbeam.model.additive import Additive


class UnknownRowsError(ValueError, AttributeError):
    """An AttributeError too, so that ``hasattr(forest, "estimators_samples_")`` is False."""


@dataclass(frozen=True, eq=False)
class UnknownRows(RowSampling):
    """Stands for a draw of rows that was not recorded."""

    def draws(self, seed: int, turn: int = 0) -> Longs:
        raise UnknownRowsError(
            "Which rows each tree saw is not known, because this forest was converted from scikit-learn or grown "
            "on shares of a Dask table. Measure it on held-out rows, or fit it again locally."
        )


def forest_attributes(model: Additive, seeds: Sequence[int], n_rows: int) -> dict[str, Any]:
    """Return the fitted attributes of a forest that has a table of `n_rows` behind it, and no record of draws."""
    unknown = UnknownRows(n_rows, np.empty(0, np.int64))
    return {"_model": model, "_origins": tuple(Origin(seed, unknown) for seed in seeds), "_members": None}
