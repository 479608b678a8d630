"""Scoring a survival forest's curves."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.survival_metrics import BrierScore
from hornbeam.model.additive import Additive
from hornbeam.model.distributions import Distributions

_BLOCK_ROWS = 1 << 16


class CurveScorer(NamedTuple):
    """Gives the rows of a table their parts of its integrated Brier score."""

    model: Additive
    brier: BrierScore
    n_jobs: int | None
    in_bag: Bytes | None  # as in `Distributions`, if rows are scored out of bag

    @classmethod
    def of(cls, model: Additive, data: TrainingSet, n_jobs: int | None, in_bag: Bytes | None) -> "CurveScorer":
        return cls(model, BrierScore.of(data.targets.values, data.weights), n_jobs, in_bag)

    def curves(self, part: Table, rows: Longs, times: Floats) -> Floats:
        """Return the survival curves of some of the table's rows, whose features are in `part`."""
        bits = self.in_bag
        if bits is not None:
            bits = np.packbits(bits[:, rows >> 3] >> (rows & 7).astype(np.uint8) & 1, axis=1, bitorder="little")
        return Distributions(self.model, part, self.n_jobs, bits).survival(times)

    def losses(self, part: Table, rows: Longs) -> Floats:
        """Return the loss of each of the rows, as for `curves`. It is NaN where no tree has a say."""
        losses = np.empty(len(rows))
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            curves = self.curves(part.take(block), rows[block], self.brier.times)
            losses[block] = self.brier.losses(curves, rows[block])
        return losses
