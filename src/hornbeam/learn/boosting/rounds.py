"""A run of boosting: the raw scores of some rows, and the trees that each round adds to them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Bytes, Floats, aligned_zeros
from hornbeam.grow.binned.gradients import Derivatives, write_losses
from hornbeam.grow.binned.table import padded
from hornbeam.jit.lanes import FLOATS
from hornbeam.learn.boosting.holding_out import Division
from hornbeam.learn.boosting.losses import BoostingLoss
from hornbeam.model.links import Exponential
from hornbeam.model.tree import Tree

_ROWS_AT_ONCE = 1 << 16
_FAR_BEYOND = 1e6  # times the largest target


class Start(NamedTuple):
    """What a run starts from."""

    division: Division
    loss: BoostingLoss
    raw: Floats  # (rows, slots) in the division's order, or one line for all rows
    seed: int
    n_threads: int


class Run(ABC):
    """Subclasses grow the trees. Their rows are in the division's order."""

    def __init__(self, start: Start, precision: type[np.floating], n_spare_lines: int = 0) -> None:
        self.division, self.loss, self.seed = start.division, start.loss, start.seed
        n_rows, n_slots, weights = self.division.n_rows, start.raw.shape[1], self.division.weights
        self.derivatives = Derivatives(
            self.loss.kind,
            np.zeros(1),
            _padded(self.division.truth),
            np.empty(0) if weights is None else _padded(weights),
            aligned_zeros((n_slots, padded(n_rows)), np.float64),
            *(aligned_zeros((n_slots + n_spare_lines, padded(n_rows)), precision) for _ in range(2)),
        )
        self.raw = self.derivatives.raw[:, :n_rows]
        self.raw[:] = start.raw.T
        self._first_extremes = np.array([start.raw.min(), start.raw.max()])
        self.training = slice(0, self.division.n_training)
        self.validation = slice(self.division.n_training, n_rows)
        self.set_parameter()

    @abstractmethod
    def grow(self, number: int, stop: Bytes) -> list[Tree]:
        """Grow a round's trees, and add them to the raw scores. Its `number` sets whatever is random."""

    @contextmanager
    def working(self, stop: Bytes) -> Iterator[None]:
        """Hold what `grow` needs, such as threads, for the length of a block."""
        yield

    def drawn(self, number: int) -> Bools | None:
        """Return the training rows that a round draws, if it notes the loss of the others."""
        return None

    def weights(self, rows: slice) -> Floats | None:
        return self.derivatives.weights[rows] if len(self.derivatives.weights) else None

    def set_parameter(self) -> None:
        truth, raw = self.derivatives.truth[self.training], self.raw[0, self.training]
        self.derivatives.parameter[0] = self.loss.parameter(truth, raw, self.weights(self.training))

    def solve(self, leaves: Array, steps: Floats) -> None:
        """Write the best step of each leaf, given those of the training rows."""
        residuals = self.derivatives.truth[self.training] - self.raw[0, self.training]
        self.loss.solve(leaves, residuals, self.weights(self.training), self.derivatives.parameter[0], steps)

    def refuse_divergence(self) -> None:
        """Raise an error if the raw scores have overflowed, or predict numbers far beyond any target."""
        size, link, largest = _size(self.raw), self.loss.link, _size(self.derivatives.truth)
        if link is None:
            is_sound = size <= _FAR_BEYOND * max(largest, _size(self._first_extremes))
        elif isinstance(link, Exponential):
            is_sound = float(self.raw.max()) <= math.log(_FAR_BEYOND) + max(
                math.log(largest), self._first_extremes.item(1)
            )
        else:
            is_sound = True
        if not (is_sound and math.isfinite(size)):
            raise self.divergence()

    def divergence(self) -> ValueError:
        return ValueError("Boosting has diverged. Lower learning_rate, or raise min_samples_leaf.")

    def mean_loss(self, rows: slice, marked: Bools | None = None) -> float:
        """Return the weighted mean loss of a run of rows, or of those among them that are `marked`."""
        weights, total, first = self.weights(rows), 0.0, rows.start - rows.start % FLOATS
        if marked is not None:
            weights = marked.astype(np.float64) if weights is None else weights * marked
        losses = np.empty(min(padded(rows.stop - first), _ROWS_AT_ONCE))
        for start in range(first, rows.stop, _ROWS_AT_ONCE):
            stop, skipped = min(start + _ROWS_AT_ONCE, rows.stop), max(rows.start - start, 0)
            write_losses(self.derivatives, start, stop, losses)
            own = losses[skipped : stop - start]
            if weights is not None:
                own *= weights[start + skipped - rows.start : stop - rows.start]
            total += float(own.sum())
        weight = rows.stop - rows.start if weights is None else float(weights.sum())
        return self.loss.factor * total / weight if weight else 0.0


def _size(numbers: Array) -> float:
    return float(np.maximum(numbers.max(), -numbers.min()))


def _padded(by_row: Array) -> Floats:
    longer = aligned_zeros((padded(len(by_row)),), np.float64)
    longer[: len(by_row)] = by_row
    return longer
