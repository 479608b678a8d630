"""Finding the training rows that meet a rule, without looking at most of them.

Rows are put in the order of the tree's leaves, so that neighbours are alike, and cut into *blocks* of 64. Each
block has a bounding box. A test is put to 64 boxes, or to a block's 64 rows, in a few vector steps, and the
answers are the bits of a word.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.grow.quinlan.cases import Cases
from hornbeam.jit import borrow, helper, kernel
from hornbeam.jit.lanes import BYTES, bits, load, lowest_bit
from hornbeam.model.rules import place_of

BLOCK = 64
UNBOUNDED = 2**31 - 1
_LANES = BYTES // 4


class Index(NamedTuple):
    """The rows in blocks. A missing value, and the padding after the last row, have the rank -1."""

    ranks: Ints  # (features, padded rows)
    lowest: Ints  # (features, padded blocks)
    highest: Ints
    label: Ints
    weight: Floats
    n_rows: int
    is_unweighted: bool


class Tests(NamedTuple):
    """Each asks that ``low < rank <= high``, and that the rank is in its stretch of `level`, if it has one."""

    feature: Longs
    low: Longs
    high: Longs
    level_start: Longs
    level: Longs


class Drafts(NamedTuple):
    """Rules in the making. Each has the first `length` tests of its stretch."""

    start: Longs
    length: Longs
    test: Longs
    label: Longs

    def take(self, rules: Longs) -> "Drafts":
        return Drafts(self.start[rules], self.length[rules], self.test, self.label[rules])


class Covers(NamedTuple):
    """Per rule, a stretch of the blocks in which it covers rows, and those rows as bits."""

    start: Longs
    end: Longs
    block: Ints
    rows: Longs

    def take(self, rules: Longs) -> "Covers":
        return Covers(self.start[rules], self.end[rules], self.block, self.rows)


def new_index(cases: Cases, weights: Floats, order: Longs) -> Index:
    """Index the rows in `order`."""
    n, n_blocks = len(order), -(-len(order) // BLOCK)
    ranks = np.full((len(cases.ranks), n_blocks * BLOCK), -1, np.int32)
    for column, source, unknown in zip(ranks, cases.ranks, cases.n_ranks, strict=True):
        column[:n] = source[order]
        column[column == unknown] = -1
    label, weight = np.full(n_blocks * BLOCK, -1, np.int32), np.zeros(n_blocks * BLOCK)
    label[:n], weight[:n] = cases.label[order], weights[order]
    lowest, highest = np.full((2, len(ranks), n_blocks + BLOCK), -1, np.int32)
    blocks = ranks.reshape(len(ranks), n_blocks, BLOCK)
    lowest[:, :n_blocks] = blocks.view(np.uint32).min(axis=2).clip(max=UNBOUNDED)  # unsigned, -1 is the largest
    highest[:, :n_blocks] = blocks.max(axis=2)
    return Index(ranks, lowest, highest, label, weight, n, bool((weight[:n] == 1).all()))


@helper
def tests_of(drafts: Drafts, rule: int) -> Longs:
    return drafts.test[drafts.start[rule] : drafts.start[rule] + drafts.length[rule]]


@helper
def _overlapping(lowest: Ints, highest: Ints, low: int, high: int) -> int:
    """Return which of 64 ranges have a rank in (low, high]."""
    word = 0
    for i in range(0, BLOCK, _LANES):
        word |= (bits(load(highest, i) > low) & ~bits(load(lowest, i) > high)) << i
    return word


@helper
def _find_blocks(index: Index, tests: Tests, rule: Longs, found: Longs) -> int:
    """List the blocks whose box passes all of a rule's tests. Return how many there are."""
    n_blocks, count = len(index.label) // BLOCK, 0
    for first in range(0, n_blocks, BLOCK):
        near = first_bits(n_blocks - first)
        for k in range(len(rule)):
            test, feature = rule[k], tests.feature[rule[k]]
            lowest, highest = index.lowest[feature][first:], index.highest[feature][first:]
            near &= _overlapping(lowest, highest, tests.low[test], tests.high[test])
            if near == 0:
                break
        while near != 0:
            found[count] = first + lowest_bit(near)
            near ^= 1 << lowest_bit(near)
            count += 1
    return count


@helper
def passing(index: Index, tests: Tests, test: int, block: int, rows: int) -> int:
    """Return those of a block's `rows` that pass a test."""
    ranks = index.ranks[tests.feature[test]][block * BLOCK :]
    rows &= _overlapping(ranks, ranks, tests.low[test], tests.high[test])
    first, count = tests.level_start[test], tests.level_start[test + 1] - tests.level_start[test]
    waiting = rows if count else 0
    while waiting != 0:
        i = lowest_bit(waiting)
        waiting ^= 1 << i
        rows ^= int(tests.level[place_of(tests.level, first, count, ranks[i])] != ranks[i]) << i
    return rows


@helper
def of_class(index: Index, block: int, label: int) -> int:
    labels = index.label[block * BLOCK :]
    return _overlapping(labels, labels, label - 1, label)


@helper
def weigh(index: Index, block: int, rows: int) -> float:
    """Return the weight of some of a block's rows."""
    if index.is_unweighted:
        return float(_count_bits(rows & 0xFFFFFFFF) + _count_bits((rows >> 32) & 0xFFFFFFFF))
    weight = 0.0
    while rows != 0:
        weight += index.weight[block * BLOCK + lowest_bit(rows)]
        rows ^= 1 << lowest_bit(rows)
    return weight


@helper
def _count_bits(word: int) -> int:
    word -= (word >> 1) & 0x55555555
    word = (word & 0x33333333) + ((word >> 2) & 0x33333333)
    return (((word + (word >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF


def find_covers(index: Index, tests: Tests, drafts: Drafts) -> Covers:
    """Return the rows that each rule covers."""
    n_blocks = len(index.label) // BLOCK
    room = 32 * len(drafts.label) + n_blocks
    while True:
        start, end = np.empty((2, len(drafts.label)), np.int64)
        covers = Covers(start, end, np.empty(room, np.int32), np.empty(room, np.int64))
        if _fill_covers((index, tests, drafts), covers, np.empty(n_blocks, np.int64)):
            return covers
        room *= 4


@kernel
def _fill_covers(given: tuple[Index, Tests, Drafts], result: Covers, room: Longs) -> bool:
    (index, tests, drafts), covers, found = borrow((given, result, room))
    count = 0
    for rule in range(len(drafts.label)):
        own, covers.start[rule] = tests_of(drafts, rule), count
        n_found = _find_blocks(index, tests, own, found)
        if count + n_found > len(covers.block):
            return False
        for j in range(n_found):
            rows, k = -1, 0
            while rows != 0 and k < len(own):
                rows, k = passing(index, tests, own[k], found[j], rows), k + 1
            covers.block[count], covers.rows[count] = found[j], rows
            count += rows != 0
        covers.end[rule] = count
    return True


@helper
def list_rows(covers: Covers, rule: int, room: Ints) -> Ints:
    """Return the rows that a rule covers, in order, as the start of `room`."""
    count = 0
    for j in range(covers.start[rule], covers.end[rule]):
        first, rows = covers.block[j] * BLOCK, covers.rows[j]
        while rows != 0:
            room[count] = first + lowest_bit(rows)
            rows ^= 1 << lowest_bit(rows)
            count += 1
    return room[:count]


@helper
def first_bits(count: int) -> int:
    """Return a word with its lowest `count` bits set, or all 64."""
    return -1 if count >= BLOCK else ~(-1 << count)
