"""Each row's most probable class, without a table of rows by classes."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats, Ints, Longs
from hornbeam.data.table import Table
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.model.sinks import Reached, SumShares

NUMBERS_AT_ONCE = 1 << 19  # rows times classes, or rows times trees


class Winners(NamedTuple):
    """Two (rows, outputs) matrices: the position of the first most probable class, and its probability."""

    position: Longs
    share: Floats

    @classmethod
    def among(cls, by_output: list[Floats]) -> "Winners":
        positions = [shares.argmax(axis=1) for shares in by_output]
        tops = [shares[np.arange(len(own)), own] for shares, own in zip(by_output, positions, strict=True)]
        return cls(np.column_stack(positions), np.column_stack(tops))

    @classmethod
    def joined(cls, parts: Iterator["Winners"]) -> "Winners":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def spans(n_rows: int, width: int, threads: int = 1) -> list[slice]:
    """Cut rows into equal runs, as many for each thread, that are small even at `width` numbers a row."""
    size = math.ceil(n_rows / (threads * math.ceil(n_rows * width / (threads * NUMBERS_AT_ONCE))))
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def finite_part(table: Table, rows: Array | slice) -> Table:
    """Return some of a table's rows. An infinite value is refused by its row in the whole table."""
    part = table.take(rows)
    if np.isinf(part.values.data if part.is_sparse else part.values).any():
        raise table.infinity_error()
    return part


def once_per_kind(
    table: Table, kinds: Array, width: int, decide: Callable[[Table], Sequence[Array]]
) -> list[Array]:
    """Decide for one row of each kind, a few rows at a time, and give the others of its kind the same answers."""
    _, examples, kind = np.unique(kinds, return_index=True, return_inverse=True)
    answers = [decide(finite_part(table, examples[span])) for span in spans(len(examples), width)]
    return [np.concatenate(parts)[kind] for parts in zip(*answers, strict=True)]


def winners_in_leaves(reached: Reached, leaves: SumShares, n_classes: list[int], n_trees: int) -> Winners:
    """Return the winners by the mean of the leaves that each row has reached, rounded as the dense mean is."""
    n_slots, shape = sum(n_classes), (len(reached.start) - 1, len(n_classes))
    output = np.repeat(np.arange(len(n_classes), dtype=np.int32), n_classes)
    totals = _RowTotals(np.zeros(n_slots), np.empty(n_slots + 1, np.int32), output)
    first_slots = np.cumsum([0, *n_classes[:-1]])
    winners = Winners(np.tile(first_slots, (shape[0], 1)), np.zeros(shape))
    _find_winners(reached, leaves, totals, float(n_trees), winners)
    return Winners(winners.position - first_slots, winners.share)


class _RowTotals(NamedTuple):
    """One row's sums. They are all zero between rows."""

    total: Floats  # for each slot
    positive: Ints  # the slots whose total is not zero
    output: Ints  # of each slot


@short_loop_kernel
def _find_winners(
    reached: Reached, leaves: SumShares, totals: _RowTotals, n_trees: float, winners: Winners
) -> None:
    for row in range(len(reached.start) - 1):
        count = 0
        for i in range(reached.start[row], reached.start[row + 1]):
            leaf = reached.leaf[i]
            if leaf < 0:
                count = _add(totals, count, ~leaf, reached.share[i])
            else:
                for k in range(leaves.start[leaf], leaves.start[leaf + 1]):
                    count = _add(totals, count, leaves.slot[k], reached.share[i] * leaves.share[k])
        position, top = winners.position[row], winners.share[row]
        for k in range(count):
            slot = totals.positive[k]
            mean, output = totals.total[slot] / n_trees, totals.output[slot]  # dividing can make two sums tie
            if mean > top[output] or (mean == top[output] and slot < position[output]):
                position[output], top[output] = slot, mean
            totals.total[slot] = 0.0


@helper
def _add(totals: _RowTotals, count: int, slot: int, amount: float) -> int:
    """Add to a slot's total, and return the new number of positive ones."""
    is_new = (totals.total[slot] == 0) & (amount > 0)
    totals.positive[count] = slot
    totals.total[slot] += amount
    return count + int(is_new)
