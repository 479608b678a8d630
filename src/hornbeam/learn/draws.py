"""Which rows each member of an ensemble draws.

Rows are drawn in proportion to their weights. Drawing evenly and multiplying would not do, because a pure leaf
predicts the same whatever its weight. A heavy row would then be in every member and never out of bag, so the rows
take turns: each sits out one member in ten.

Where rows come in groups, whole groups are drawn in the same way, each by the mean weight of its rows.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Array, Bools, Bytes, Floats, Ints, Longs
from hornbeam.jit import kernel
from hornbeam.jit.chance import below, uniform

N_TURNS = 10
_SEED_OFFSET = 0x5DEECE66D  # keeps a tree's rows unrelated to the features that its root draws
_GOLDEN = 0x9E3779B1  # 2**32 over the golden ratio, whose multiples have no period

Seed: TypeAlias = int | np.random.RandomState | None  # None is NumPy's global state


class UnknownRowsError(ValueError, AttributeError):
    """An AttributeError too, so that ``hasattr(forest, "estimators_samples_")`` is False."""


def draw_seeds(source: Seed, count: int) -> list[int]:
    """Return seeds for `count` trees. Asking for more does not change the first ones."""
    state = source if isinstance(source, np.random.RandomState | None) else np.random.RandomState(source)
    return list(map(int, (state or np.random).randint(2**31 - 1, size=count)))


@dataclass(frozen=True, eq=False)
class RowSampling:
    """Draws among the rows that are not `absent`. Without `n_draws`, every member gets them all."""

    n_rows: int
    absent: Longs  # the rows of weight zero
    n_draws: int | None = None
    replace: bool = True
    chances: Array | None = None  # per row, its weight over the largest, as float32; None if the draws are even
    target_digest: int | None = None  # by which the targets of these rows are recognised, if it is known
    is_known: bool = True  # not in a forest that was converted, or grown on shares of a table
    groups: Ints | None = None  # per row, if whole groups are drawn
    of_groups: "RowSampling | None" = None  # how those are drawn, as if each were a row

    @classmethod
    def of(cls, n_rows: int, weights: Floats | None) -> "RowSampling":
        return cls(n_rows, np.empty(0, np.int64) if weights is None else np.flatnonzero(weights == 0))

    def drawing(
        self, n_draws: int, with_replacement: bool, weights: Floats | None, groups: Ints | None = None
    ) -> "RowSampling":
        """Return the sampling that draws this many rows by weight, or whole groups of about as many."""
        if groups is not None:
            means = _group_means(groups, np.ones(self.n_rows) if weights is None else weights)
            whole = RowSampling.of(len(means), means)
            count = max(1, round(n_draws / self.n_present * whole.n_present))
            count = count if with_replacement else min(count, whole.n_present - 1)
            of_groups = whole.drawing(max(count, 1), with_replacement, means)
            return replace(self, n_draws=n_draws, replace=with_replacement, groups=groups, of_groups=of_groups)
        chances = None
        if weights is not None:
            # Rounding to float32 lets weights in other units give the same draws.
            chances = np.maximum(weights / weights.max(), np.finfo(np.float32).tiny).astype(np.float32)
            is_even = (chances[weights > 0] == 1).all()
            chances = None if is_even else chances * (weights > 0)
        return replace(self, n_draws=n_draws, replace=with_replacement, chances=chances)

    @property
    def n_present(self) -> int:
        return self.n_rows - len(self.absent)

    @property
    def n_drawn(self) -> int:
        return self.n_draws or self.n_present

    def has_groups(self, groups: Ints | None) -> bool:
        """Return whether these are the groups that are drawn. None stands for single rows."""
        if groups is None or self.groups is None:
            return groups is self.groups
        return np.array_equal(groups, self.groups)

    @cached_property
    def turns(self) -> Bytes:
        """The turn that each row sits out. Rows are dealt by weight, so that the turns weigh about the same."""
        assert self.chances is not None
        place, turns = np.arange(self.n_rows), np.empty(self.n_rows, np.uint8)
        first = (place // N_TURNS * _GOLDEN % 2**32 * N_TURNS) >> 32  # so that a period in the rows does not show
        turns[np.argsort(-self.chances, kind="stable")] = (first + place) % N_TURNS
        return turns

    def draws(self, seed: int, turn: int = 0) -> Longs:
        """Return the rows drawn for the member with this seed and turn, with their repeats."""
        if not self.is_known:
            raise UnknownRowsError(
                "Which rows each tree saw is not known, because this forest was converted from scikit-learn or "
                "grown on shares of a Dask table. Measure it on held-out rows, or fit it again locally."
            )
        if self.of_groups is not None:
            times = np.bincount(self.of_groups.draws(seed, turn), minlength=self.of_groups.n_rows)[self.groups]
            times[self.absent] = 0
            return np.arange(self.n_rows).repeat(times)
        if self.n_draws is None:
            drawn = np.arange(self.n_present)
        elif self.chances is not None:
            return self._weighted_draws(seed, turn) if self.replace else np.flatnonzero(self._subset(seed, turn))
        elif self.replace:
            drawn = np.empty(self.n_draws, np.int64)
            _draw(seed + _SEED_OFFSET, self.n_present, drawn)
        else:
            drawn = np.random.default_rng(seed).choice(self.n_present, self.n_draws, replace=False)
        return np.delete(np.arange(self.n_rows), self.absent)[drawn] if len(self.absent) else drawn

    def undrawn_weights(self, weights: Floats | None) -> Floats | None:
        """Return what all members must multiply their draws by. Weights that set the draws are left out."""
        if weights is None or self.n_draws is None:
            return weights
        if self.groups is not None:
            means = _group_means(self.groups, weights)[self.groups]
            shares = np.divide(weights / weights.max(), means, out=np.zeros(self.n_rows), where=weights > 0)
            if not np.allclose(shares[weights > 0], 1, rtol=1e-9):
                return shares
        return (weights > 0).astype(np.float64) if len(self.absent) else None

    def factors(self, seed: int, turn: int) -> Floats | None:
        """Return what one member must multiply its draws by, where a row cannot be drawn twice."""
        if self.of_groups is not None:
            by_group = self.of_groups.factors(seed, turn)
            return None if by_group is None else by_group[self.groups]
        return None if self.replace or self.chances is None else self._subset(seed, turn)

    def _chances_at(self, turn: int) -> Floats:
        assert self.chances is not None
        return np.where(self.turns == turn, 0.0, self.chances.astype(np.float64))

    def _weighted_draws(self, seed: int, turn: int) -> Longs:
        drawn, guide = np.empty(self.n_draws or 0, np.int64), np.empty(self.n_rows, np.int32)
        _draw_by_chance(seed + _SEED_OFFSET, self._chances_at(turn).cumsum(), guide, drawn)
        return drawn

    def _subset(self, seed: int, turn: int) -> Floats:
        """Return each row's weight in a priority sample (Duffield, Lund and Thorup, 2007), at a mean of one.

        A row too light to be sure of a place weighs as much as the bar that it passed. Others keep their weight.
        """
        assert self.chances is not None
        chances, luck = self._chances_at(turn), 1 - np.random.default_rng(seed).random(self.n_rows)
        priorities = np.where(chances > 0, chances / luck, -luck)
        priorities[self.absent] = -np.inf
        rows, (runner_up, *_) = np.split(np.argsort(-priorities, kind="stable"), [self.n_draws or 0])
        weights = np.zeros(self.n_rows)
        weights[rows] = np.maximum(self.chances[rows], priorities[runner_up])
        return weights / weights[rows].mean()


class Origin(NamedTuple):
    """What a member of an ensemble was given. Its rows can be drawn again from it."""

    seed: int
    sampling: RowSampling
    turn: int = 0  # which rows sit out, if they are drawn by weight
    features: Longs | None = None  # the columns that it drew, in ascending order; None for all
    table_digest: int | None = None  # of its training set, if a warm start may have to recognise that

    def draws(self) -> Longs:
        return self.sampling.draws(self.seed, self.turn)

    def factors(self) -> Floats | None:
        return self.sampling.factors(self.seed, self.turn)

    def allowed(self, n_features: int) -> Bools | None:
        """Return the mask of the columns that the member drew, or None for all."""
        return None if self.features is None else np.bincount(self.features, minlength=n_features) > 0

    def drawn_among(self, rows: Longs) -> Longs:
        """Return the positions of those of some rows that the member drew."""
        is_drawn = np.zeros(self.sampling.n_rows, bool)
        is_drawn[self.draws()] = True
        return np.flatnonzero(is_drawn[rows])

    def left_out(self) -> Longs:
        """Return the rows of positive weight that the member did not draw."""
        unseen = np.ones(self.sampling.n_rows, bool)
        unseen[self.draws()] = unseen[self.sampling.absent] = False
        return np.flatnonzero(unseen)


def unknown_origins(seeds: Iterable[int], n_rows: int) -> tuple[Origin, ...]:
    """Return the origins of trees that have a table of `n_rows` behind them, and no record of their draws."""
    unknown = RowSampling(n_rows, np.empty(0, np.int64), is_known=False)
    return tuple(Origin(seed, unknown) for seed in seeds)


def _group_means(groups: Ints, weights: Floats) -> Floats:
    """Return each group's mean weight over its rows of positive weight, as a share of the largest weight."""
    means: Floats = np.bincount(groups, weights / weights.max()) / np.bincount(groups, weights > 0).clip(1)
    return means


def count_in_effect(weights: Floats) -> int:
    """Return the number of rows, of which one that is lighter than the mean counts only in part."""
    present = weights[weights > 0] / weights.max()
    return max(1, round(float((present / present.mean()).clip(max=1).sum())))


@kernel
def _draw(seed: int, limit: int, out: Longs) -> None:
    for i in range(len(out)):
        out[i] = below(seed, i, limit)


@kernel
def _draw_by_chance(seed: int, ends: Floats, guide: Ints, out: Longs) -> None:
    """Indexed search (Chen and Asau, 1974) in running totals. The guide has each equal part's first row."""
    size, row = len(ends), 0
    total = ends[size - 1]
    for part in range(size):
        while ends[row] <= part / size * total:
            row += 1
        guide[part] = row
    for i in range(len(out)):
        share = uniform(seed, i)
        row = guide[int(share * size)]
        while ends[row] <= share * total:
            row += 1
        out[i] = row
