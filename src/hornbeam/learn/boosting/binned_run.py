"""Boosting with trees that split between bins."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, combinations
from numbers import Integral
from typing import Any

import numpy as np

from hornbeam.arrays import Bytes, Floats, Longs
from hornbeam.data.schema import Schema
from hornbeam.grow.binned.builder import BinnedBuilder
from hornbeam.grow.binned.state import BinnedLimits
from hornbeam.grow.binned.table import MOST_BINS, binned, find_edges
from hornbeam.learn.boosting.columns import Binning, columns_of
from hornbeam.learn.boosting.rounds import Run, Start
from hornbeam.learn.growth import directions
from hornbeam.model.tree import Tree

_BLOCK = 64  # rounds whose random choices are made together
_ROUND_STEP = 1 << 20  # from one round's seed to the next, which leaves one for each class


@dataclass(frozen=True, kw_only=True, eq=False)
class BinnedGrowth:
    """How the trees grow. See `BinnedLimits`."""

    learning_rate: float
    max_leaves: int | None
    max_depth: int | None = None
    min_leaf: int
    min_hessian: float = 1e-3
    l2: float
    max_step: float = math.inf
    column_share: float = 1.0
    row_share: float = 1.0
    random_cuts: float = 0.0
    shares_trees: bool = False  # whether one tree serves all classes
    binning: Binning = Binning(MOST_BINS, MOST_BINS)  # noqa: RUF009  a tuple
    monotonic_cst: Any = None  # see `Growth`
    interaction_cst: Any = None  # sets of features, "pairwise" or "no_interactions"

    def edges(self, start: Start) -> list[Floats]:
        return find_edges(start.division.data.table.values, self.binning.max_bins, start.seed, start.n_threads)

    def run(self, start: Start, edges: list[Floats] | None = None) -> "BinnedRun":
        return BinnedRun(start, self, edges or self.edges(start))


class BinnedRun(Run):
    def __init__(self, start: Start, growth: BinnedGrowth, edges: list[Floats]) -> None:
        data, n_slots = start.division.data, start.raw.shape[1]
        self._is_sketched = growth.shares_trees and n_slots > 1
        by_feature = columns_of(start.division, edges, growth.binning, start.seed)
        columns = list(chain.from_iterable(by_feature))
        table = binned(data.table.values, start.division.order, columns, start.n_threads)
        super().__init__(start, np.float32, self._is_sketched)
        self._n_choices = np.array(list(map(len, by_feature)))
        self._first_choice = self._n_choices.cumsum() - self._n_choices
        self._has_choices = len(columns) > len(by_feature)
        self._drawn_block: tuple[int, Floats, Longs] | None = None
        direction = directions(growth.monotonic_cst, data).astype(np.int64)
        limits = _limits(growth, start, direction[table.feature] if direction.any() else direction[:0])
        n_training = start.division.n_training
        self._builder = BinnedBuilder(table, columns, self.derivatives, n_training, limits, start.n_threads)

    @contextmanager
    def working(self, stop: Bytes) -> Iterator[None]:
        with self._builder.working(stop):
            yield

    def grow(self, number: int, stop: Bytes) -> list[Tree]:
        seed, builder, n_slots = (self.seed << 31) + number * _ROUND_STEP, self._builder, len(self.raw)
        if self._is_sketched:
            builder.sketch[:] = self._block(number)[0][number % _BLOCK]
        if self.loss.solves_leaves:
            self.set_parameter()
        trees = []
        for slot in range(1 if self._is_sketched else n_slots):
            if self._has_choices:
                builder.use_columns(self._block(number)[1][(number + slot) % _BLOCK])
            trees.append(builder.grow(slot, seed + slot, self.solve if self.loss.solves_leaves else None))
        return trees

    def _block(self, number: int) -> tuple[Floats, Longs]:
        """Return a direction to sketch in and a column of each feature, for each round of a block."""
        if self._drawn_block is None or self._drawn_block[0] != number // _BLOCK:
            rng = np.random.default_rng([self.seed, number // _BLOCK])
            columns = self._first_choice + rng.integers(self._n_choices, size=(_BLOCK, len(self._n_choices)))
            sketches = rng.standard_normal((_BLOCK, len(self.raw)))
            if self._is_sketched:  # the gradients of a softmax add up to zero
                sketches -= sketches.mean(axis=1, keepdims=True)
                sketches /= np.linalg.norm(sketches, axis=1, keepdims=True)
            self._drawn_block = number // _BLOCK, sketches, columns
        return self._drawn_block[1:]


def _limits(growth: BinnedGrowth, start: Start, direction: Longs) -> BinnedLimits:
    n_rows = start.division.n_training
    min_leaf, max_depth = int(min(growth.min_leaf, n_rows)), int(min(growth.max_depth or n_rows, n_rows))
    possible = max(1, min(n_rows // min_leaf, 2 ** min(max_depth, 40)))
    sets = _interacting(growth.interaction_cst, start.division.data.table.schema)
    return BinnedLimits(
        max_leaves=int(min(growth.max_leaves or possible, possible)),
        is_best_first=int(growth.max_leaves or possible) < possible,
        max_depth=max_depth,
        min_leaf=min_leaf,
        min_hessian=float(growth.min_hessian),
        l2=float(growth.l2),
        max_step=float(growth.max_step),
        learning_rate=float(growth.learning_rate),
        column_share=float(growth.column_share),
        row_share=max(1, round(256 * growth.row_share)),
        random_cuts=float(growth.random_cuts),
        direction=direction,
        set_start=np.cumsum([0, *map(len, sets)])[: len(sets) and None],
        set_feature=np.fromiter(chain.from_iterable(sets), np.int64),
    )


def _interacting(setting: Any, schema: Schema) -> Sequence[Sequence[int]]:
    """Return the sets of features that one path may test together. Features that none names make one more."""
    every = range(schema.n_features)
    if setting is None:
        return []
    if isinstance(setting, str):
        return list(combinations(every, min(len(every), 2 if setting == "pairwise" else 1)))
    if not all(isinstance(own, Iterable) and not isinstance(own, str) for own in setting):
        raise ValueError(f"Interaction constraints must be a sequence of tuples or lists, got: {setting!r}.")
    position = {name: feature for feature, name in enumerate(schema.names or ())}
    sets: list[Any] = [
        [position.get(item, item) if isinstance(item, str) else item for item in own] for own in setting
    ]
    for item in chain.from_iterable(sets):
        if not isinstance(item, Integral) or item not in every:
            raise ValueError(
                "Interaction constraints must consist of integer indices in [0, n_features - 1] = "
                f"[0, {len(every) - 1}], specifying the position of features, or of their names. "
                f"It holds {item!r}."
            )
    return [sorted(set(own)) for own in (*sets, set(every).difference(*sets))]
