"""A tree's rows, kept so that those of each node lie together."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.grow.entries import POSITION, RANK_SHIFT
from hornbeam.jit import helper, low_halves
from hornbeam.jit.lanes import (
    FLOATS,
    compress,
    count_from,
    count_true,
    larger,
    largest,
    load,
    smaller,
    smallest,
    spread,
    store,
    store_where,
    where,
)

_LABEL_SHIFT, _LABEL_BITS = 32, 5
_COUNT_SHIFT = _LABEL_SHIFT + _LABEL_BITS
_NONE_ABOVE = (1 << 63) - 1

FEW_CLASSES = 1 << _LABEL_BITS
MOST_COUNTED = 1 << (63 - _COUNT_SHIFT)


class Sample(NamedTuple):
    """The first `size` items are rows. What is known of a row moves with it, so that nodes read that in lanes.

    A word holds the row's number, its class if there are few, and how often it was drawn. Often that is all.
    """

    word: Longs
    weight: Floats  # its own times its draws; only if `has_weights`
    target: Floats  # only if `has_targets`
    has_weights: bool  # else a row weighs as much as it was drawn
    has_targets: bool  # as a tree of one numeric output has
    size: int


class Partition(NamedTuple):
    """Each neighbour of the cut has its rank in the high half, and its row of the table in the low one."""

    n_left: int  # rows
    lower: int  # with the highest rank up to the cut
    upper: int  # with the lowest rank above it
    top: int  # the highest rank of all


class _Move(NamedTuple):
    """The rows in one set of lanes, and how many before them went each way."""

    start: int  # the first lane's position
    n_left: int  # rows before it that went left
    n_right: int  # and right
    valid: Any  # the lanes that hold rows
    left: Any  # those that go left
    right: Any  # and right


def new_sample(capacity: int) -> Sample:
    size = capacity + FLOATS
    return Sample(np.zeros(size, np.int64), np.zeros(size), np.zeros(size), False, False, 0)


@helper
def part_of(sample: Sample, start: int, size: int) -> Sample:
    word, weight, target, has_weights, has_targets, _ = sample
    return Sample(word[start:], weight[start:], target[start:], has_weights, has_targets, size)


@helper
def word_for(row: int, label: int, count: int) -> int:
    return row | label << _LABEL_SHIFT | count << _COUNT_SHIFT


@helper
def weight_at(sample: Sample, position: int) -> float:
    return float(sample.weight[position] if sample.has_weights else sample.word[position] >> _COUNT_SHIFT)


@helper
def rows_in(sample: Sample) -> Longs:
    return low_halves(sample.word[: sample.size])


@helper
def load_labels(sample: Sample, start: int) -> Any:
    return load(sample.word, start) >> _LABEL_SHIFT & FEW_CLASSES - 1


@helper
def load_counts(sample: Sample, start: int) -> Any:
    return load(sample.word, start) >> _COUNT_SHIFT


@helper
def sides_of(ranks: Any, valid: Any, last: int, missing_rank: int) -> tuple[Any, Any]:
    """Return which valid lanes go left, as those with a rank up to `last` or of `missing_rank` do, and right."""
    left = (ranks <= last) | (ranks == missing_rank)
    return valid & left, valid & (ranks > last) & (ranks != missing_rank)


@helper
def partition(sample: Sample, spare: Sample, by_position: Longs, last: int, missing_rank: int) -> Partition:
    """Given the rows' ranks, put first those that go left, in order. Nothing past the rows is written."""
    n_left = n_right = 0
    lower, upper, top = spread(by_position, 0), spread(by_position, _NONE_ABOVE), spread(by_position, 0)
    for start in range(0, sample.size, FLOATS):
        valid, ranks = count_from(start) < sample.size, load(by_position, start)
        ranked_rows = ranks << RANK_SHIFT | load(sample.word, start) & POSITION
        lower = where(valid & (ranks <= last), larger(lower, ranked_rows), lower)
        upper = where(valid & (ranks > last), smaller(upper, ranked_rows), upper)
        top = where(valid, larger(top, ranks), top)
        left, right = sides_of(ranks, valid, last, missing_rank)
        move = _Move(start, n_left, n_right, valid, left, right)
        _move(sample.word, spare.word, move)
        if sample.has_weights:
            _move(sample.weight, spare.weight, move)
        if sample.has_targets:
            _move(sample.target, spare.target, move)
        n_left, n_right = n_left + count_true(left), n_right + count_true(right)
    for start in range(0, n_right, FLOATS):
        valid = count_from(start) < n_right
        store_where(sample.word, n_left + start, load(spare.word, start), valid)
        if sample.has_weights:
            store_where(sample.weight, n_left + start, load(spare.weight, start), valid)
        if sample.has_targets:
            store_where(sample.target, n_left + start, load(spare.target, start), valid)
    return Partition(n_left, largest(lower), smallest(upper), largest(top))


@helper
def _move(items: Array, spare: Array, move: _Move) -> None:
    lanes = load(items, move.start)
    store_where(items, move.n_left, compress(lanes, move.left), move.valid)
    store(spare, move.n_right, compress(lanes, move.right))
