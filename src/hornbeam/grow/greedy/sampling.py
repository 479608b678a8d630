"""From the rows that a tree drew, and their weights, to the sample that it grows on."""

import math
from dataclasses import dataclass

import numpy as np

from hornbeam.arrays import Bytes, Floats, Longs
from hornbeam.grow.greedy.criteria.interface import GRID
from hornbeam.grow.greedy.sample import Sample, word_for
from hornbeam.jit import kernel
from hornbeam.jit.lanes import FLOATS, compress, count_from, count_true, load, store

_LARGEST_EXPONENT = 400


@dataclass(frozen=True, eq=False)
class RowWeights:
    """Weights divided by `unit`, so that they are small whole numbers if they can be, and cannot overflow."""

    values: Floats  # empty if all are one
    unit: float
    largest_whole: float  # infinity if some are not whole

    @classmethod
    def of(cls, weights: Floats | None, given_unit: float = 1.0) -> "RowWeights":
        if weights is None:
            return cls(np.empty(0), given_unit, 1.0)
        largest, smallest = float(weights.max()), float(weights[weights > 0].min())
        for unit in (smallest, 1.0):
            if unit <= smallest and largest < GRID * unit and not (weights / unit % 1).any():
                return cls(weights / unit, unit * given_unit, largest / unit)
        unit = math.ldexp(1.0, max(math.frexp(largest)[1] - _LARGEST_EXPONENT, -1022))
        values = np.where(weights > 0, np.maximum(weights / unit, 2.0**-_LARGEST_EXPONENT), 0.0)
        return cls(values, unit * given_unit, math.inf)

    def times(self, factors: Floats) -> "RowWeights":
        return self.of(self.values * factors if len(self.values) else factors, self.unit)

    def stay_whole(self, count: int) -> bool:
        """Return whether any sum of `count` weights is a whole number on the grid."""
        return count * self.largest_whole < GRID


@kernel
def fill_sample(
    sample: Sample, draws: Longs, weights: Floats, targets: Floats, labels: Bytes, counts: Longs
) -> int:
    """List each drawn row once, and return how many. The rows' weights, targets or classes may be empty.

    `counts` has a zero for each row of the table, and one set of lanes more.
    """
    for i in range(len(draws)):
        counts[draws[i]] += 1
    size = 0
    for start in range(0, len(counts) - FLOATS, FLOATS):
        is_drawn = load(counts, start) > 0
        store(sample.word, size, compress(count_from(start), is_drawn))
        size += count_true(is_drawn)
    for i in range(size):
        row = sample.word[i]
        sample.word[i] = word_for(row, labels[row] if len(labels) else 0, counts[row])
        if sample.has_weights:
            sample.weight[i] = counts[row] * weights[row] if len(weights) else counts[row]
        if sample.has_targets:
            sample.target[i] = targets[row]
    return size
