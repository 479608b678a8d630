"""Which rows a booster holds out in order to know when to stop."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet

_AS_THEY_ARE = np.empty(0, np.int64)


class Division(NamedTuple):
    """Rows in an order in which those to train on come first. The table itself is not copied."""

    data: TrainingSet
    n_training: int
    order: Longs = _AS_THEY_ARE  # empty if it is the table's own

    @classmethod
    def whole(cls, data: TrainingSet) -> "Division":
        return cls(data, data.table.n_rows)

    @classmethod
    def given(cls, training: TrainingSet, validation: TrainingSet) -> "Division":
        parts = training, validation
        table = Table(np.concatenate([part.table.values for part in parts]), training.table.schema)
        targets = training.targets._replace(values=np.concatenate([part.targets.values for part in parts]))
        weights = np.concatenate(
            [np.ones(own.table.n_rows) if own.weights is None else own.weights for own in parts]
        )
        is_even = training.weights is None and validation.weights is None
        groups = training.groups  # the validation rows make one more
        groups = (
            None
            if groups is None
            else np.pad(groups, (0, validation.table.n_rows), constant_values=groups.max() + 1)
        )
        return cls(TrainingSet(table, targets, None if is_even else weights, groups), training.table.n_rows)

    @classmethod
    def holding(cls, data: TrainingSet, is_held: Bools) -> "Division":
        """Hold some rows out; but never all of a class, since a model is not judged on what it cannot know."""
        if data.targets.classes:
            labels = data.targets.values[:, 0]
            needed = np.bincount(labels[~is_held], minlength=data.targets.n_scores)[labels] == 0
            is_held = is_held & ~(needed if data.groups is None else np.isin(data.groups, data.groups[needed]))
        return cls(data, int(np.count_nonzero(~is_held)), is_held.argsort(kind="stable"))

    @property
    def n_rows(self) -> int:
        return self.data.table.n_rows

    def arranged(self, by_row: Array) -> Array:
        return by_row[self.order] if len(self.order) else by_row

    @property
    def truth(self) -> Array:
        return self.arranged(self.data.targets.values[:, 0])

    @property
    def weights(self) -> Floats | None:
        return None if self.data.weights is None else self.arranged(self.data.weights)

    def part(self, rows: slice) -> TrainingSet:
        return self.data.take(self.arranged(np.arange(self.n_rows))[rows])


def held_out_share(data: TrainingSet, share: float, seed: int) -> Bools:
    """Return a mask of about this share of the rows, spread evenly over the targets, with groups kept whole."""
    y, rng = data.targets.values[:, 0], np.random.default_rng(seed)
    if data.groups is not None:
        sizes = np.bincount(data.groups)
        y = np.bincount(data.groups, y / sizes[data.groups])
    shuffled = rng.permutation(len(y) if data.groups is None else np.flatnonzero(sizes))
    count = min(max(round(share * len(shuffled)), 1), len(shuffled) - 1)
    in_order, is_held = shuffled[y[shuffled].argsort(kind="stable")], np.zeros(len(y), bool)
    is_held[in_order[((np.arange(count) + rng.random()) * len(shuffled) / max(count, 1)).astype(np.intp)]] = True
    return is_held if data.groups is None else is_held[data.groups]
