"""A hash by which training rows are recognised later, without keeping them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xxhash
from scipy import sparse

from hornbeam.arrays import Array
from hornbeam.data.targets import Targets, TrainingSet

_BLOCK_CELLS = 1 << 16


def digest(data: TrainingSet) -> int:
    """Hash the features and targets, in their rows' order. Memory layout, sparsity and weights do not count."""
    places, numbers = xxhash.xxh3_64(), xxhash.xxh3_64()
    for matrix in (data.table.values, data.targets.values):
        for at, values in _entries(matrix):
            places.update(at.astype("<i8").data)
            numbers.update(np.where(np.isnan(values), np.nan, values).astype("<f8").data)  # NaN has many forms
    return xxhash.xxh3_64_intdigest(places.digest() + numbers.digest())


def digest_of_targets(targets: Targets) -> int:
    """Hash the targets alone, which is quick enough for every fit."""
    return xxhash.xxh3_64_intdigest(np.add(targets.values, 0, order="C").data)  # adding turns -0.0 into 0.0


def _entries(matrix: Any) -> Iterator[tuple[Array, Array]]:
    """Yield the positions, counted row by row, and the values of the cells that are not zero."""
    if sparse.issparse(matrix):
        rows, columns, values = sparse.find(sparse.csr_array(matrix))
        yield rows.astype(np.int64) * matrix.shape[1] + columns, values
        return
    matrix = np.asarray(matrix)
    size = max(1, _BLOCK_CELLS // matrix.shape[1])
    for start in range(0, len(matrix), size):
        cells = matrix[start : start + size].ravel()
        if cells.dtype.kind not in "fiub":  # a table as it was given, for another library's estimator
            cells = np.array([xxhash.xxh32_intdigest(ascii(cell).encode()) for cell in cells.tolist()])
        at = np.flatnonzero(cells != 0)
        yield start * matrix.shape[1] + at, cells[at]
