"""Finding the training rows that meet a rule, without looking at most of them.

Rows are put in the order of the tree's leaves, so that neighbours are alike, and cut into *blocks* of 64. Each
block has a bounding box and a sketch of its levels. A test is put to 64 boxes, or to a block's 64 rows, in a few
vector steps, and the answers are the bits of a word.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.grow.quinlan.cases import Cases
from hornbeam.jit import helper, kernel
from hornbeam.jit.lanes import BYTES, bits, count_bits, load, lowest_bit
from hornbeam.model.lookup import place_of

BLOCK = 64
UNBOUNDED = 2**31 - 1
_LANES = BYTES // 4
_SKETCH_BITS = 31


class RowIndex(NamedTuple):
    """The rows in blocks. A missing value, and the padding after the last row, have the rank -1."""

    ranks: Ints  # (features, padded rows)
    lowest: Ints  # (features, padded blocks): each block's lowest rank
    highest: Ints  # and its highest
    sketch: Ints  # like those; for a category, the union of `sketch_of` its levels
    label: Ints  # per padded row, its class
    weight: Floats  # per padded row
    n_rows: int  # without the padding
    is_unweighted: bool  # whether weighing rows comes to counting them


class RuleTests(NamedTuple):
    """Each asks that ``low < rank <= high``, and that the rank is in its segment of `level`, if it has one."""

    feature: Longs
    low: Longs
    high: Longs
    level_start: Longs  # (tests + 1)
    level: Longs
    sketch: Longs  # of its segment


class Drafts(NamedTuple):
    """Rules in the making. Each has the first `length` tests of its segment."""

    start: Longs  # per rule, of its segment
    length: Longs
    test: Longs  # all rules' segments, of positions in `RuleTests`
    label: Longs  # per rule, its class
    home: Longs  # (rules, 2): where the rows of the leaf that each came from start and end in the index

    def take(self, rules: Longs) -> "Drafts":
        return Drafts(self.start[rules], self.length[rules], self.test, self.label[rules], self.home[rules])


class Covers(NamedTuple):
    """Per rule, a segment of the blocks in which it covers rows, and those rows as bits."""

    start: Longs  # of each rule's segment of `block`
    end: Longs  # likewise
    block: Ints  # all rules' segments
    rows: Longs  # per item of `block`, a bit for each covered row

    def take(self, rules: Longs) -> "Covers":
        return Covers(self.start[rules], self.end[rules], self.block, self.rows)


def sketch_of(levels: Ints | Longs) -> Ints:
    """Return a bit for each level. Sets of levels whose bits do not meet have no level in common."""
    return np.left_shift(1, levels % _SKETCH_BITS, dtype=np.int32)


def new_index(cases: Cases, weights: Floats, order: Longs) -> RowIndex:
    """Index the rows in `order`."""
    n, n_blocks = len(order), -(-len(order) // BLOCK)
    ranks = np.full((len(cases.ranks), n_blocks * BLOCK), -1, np.int32)
    for column, source, unknown in zip(ranks, cases.ranks, cases.n_ranks, strict=True):
        column[:n] = source[order]
        column[column == unknown] = -1
    label, weight = np.full(n_blocks * BLOCK, -1, np.int32), np.zeros(n_blocks * BLOCK)
    label[:n], weight[:n] = cases.label[order], weights[order]
    lowest, highest, sketch = np.full((3, len(ranks), n_blocks + BLOCK), -1, np.int32)
    blocks = ranks.reshape(len(ranks), n_blocks, BLOCK)
    lowest[:, :n_blocks] = blocks.view(np.uint32).min(axis=2).clip(max=UNBOUNDED)  # unsigned, -1 is the largest
    highest[:, :n_blocks] = blocks.max(axis=2)
    for feature in np.flatnonzero(cases.is_category).tolist():
        sketch[feature, :n_blocks] = np.bitwise_or.reduce(sketch_of(blocks[feature]), axis=1)
    return RowIndex(ranks, lowest, highest, sketch, label, weight, n, bool((weight[:n] == 1).all()))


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
def _equal(values: Ints, value: int) -> int:
    """Return which of 64 values are the given one."""
    word = 0
    for i in range(0, BLOCK, _LANES):
        word |= bits(load(values, i) == value) << i
    return word


@helper
def _sharing(sketches: Ints, sketch: int) -> int:
    """Return which of 64 sketches share a bit with the given one."""
    word = 0
    for i in range(0, BLOCK, _LANES):
        word |= bits(load(sketches, i) & sketch > 0) << i
    return word


@helper
def _find_blocks(index: RowIndex, tests: RuleTests, rule: Longs, found: Longs) -> int:
    """List the blocks whose box passes all of a rule's tests. Return how many there are."""
    n_blocks, count = len(index.label) // BLOCK, 0
    for first in range(0, n_blocks, BLOCK):
        near = first_bits(n_blocks - first)
        for k in range(len(rule)):
            test, feature = rule[k], tests.feature[rule[k]]
            lowest, highest = index.lowest[feature][first:], index.highest[feature][first:]
            near &= _overlapping(lowest, highest, tests.low[test], tests.high[test])
            if tests.sketch[test]:
                near &= _sharing(index.sketch[feature][first:], tests.sketch[test])
            if near == 0:
                break
        while near != 0:
            found[count] = first + lowest_bit(near)
            near ^= 1 << lowest_bit(near)
            count += 1
    return count


@helper
def passing(index: RowIndex, tests: RuleTests, test: int, block: int, rows: int) -> int:
    """Return those of a block's `rows` that pass a test."""
    ranks = index.ranks[tests.feature[test]][block * BLOCK :]
    rows &= _overlapping(ranks, ranks, tests.low[test], tests.high[test])
    first, count = tests.level_start[test], tests.level_start[test + 1] - tests.level_start[test]
    if count == 0:
        return rows
    if count < count_bits(rows):  # then it is quicker to go through the levels than through the rows
        listed = 0
        for k in range(first, first + count):
            listed |= _equal(ranks, tests.level[k])
        return rows & listed
    waiting = rows
    while waiting != 0:
        i = lowest_bit(waiting)
        waiting ^= 1 << i
        rows ^= int(tests.level[place_of(tests.level, first, count, ranks[i])] != ranks[i]) << i  # if unlisted
    return rows


@helper
def of_class(index: RowIndex, block: int, label: int) -> int:
    return _equal(index.label[block * BLOCK :], label)


@helper
def weigh(index: RowIndex, block: int, rows: int) -> float:
    """Return the weight of some of a block's rows."""
    if index.is_unweighted:
        return float(count_bits(rows))
    weight = 0.0
    while rows != 0:
        weight += index.weight[block * BLOCK + lowest_bit(rows)]
        rows ^= 1 << lowest_bit(rows)
    return weight


def find_covers(index: RowIndex, tests: RuleTests, drafts: Drafts, enough: int | None) -> Covers:
    """Return the rows that each rule covers.

    A rule gets none if each row of its class in its leaf is already covered by `enough` rules of that class.
    """
    n_blocks, done = len(index.label) // BLOCK, 0
    start, end = np.zeros((2, len(drafts.label)), np.int64)
    covers = Covers(start, end, np.empty(0, np.int32), np.empty(0, np.int64))
    found, times = np.empty(n_blocks, np.int64), np.zeros(index.n_rows if enough else 0, np.int32)
    while done < len(start):
        more = len(covers.block) + 32 * len(start) + n_blocks
        covers = Covers(start, end, np.pad(covers.block, (0, more)), np.pad(covers.rows, (0, more)))
        done = _fill_covers(index, tests, drafts, done, enough or 0, covers, times, found)
    return covers


@kernel
def _fill_covers(
    index: RowIndex,
    tests: RuleTests,
    drafts: Drafts,
    done: int,
    enough: int,
    covers: Covers,
    times: Ints,
    found: Longs,
) -> int:
    """Go on after `done` rules until the covers are full. Return how many rules are done then."""
    count = covers.end[done - 1] if done else 0
    for rule in range(done, len(drafts.label)):
        own, label, covers.start[rule] = tests_of(drafts, rule), drafts.label[rule], count
        is_wanted = enough == 0 or _least_covered(index, times, drafts.home[rule], label) < enough
        n_found = _find_blocks(index, tests, own, found) if is_wanted else 0
        if count + n_found > len(covers.block):
            return rule
        for j in range(n_found):
            rows, k = -1, 0
            while rows != 0 and k < len(own):
                rows, k = passing(index, tests, own[k], found[j], rows), k + 1
            covers.block[count], covers.rows[count] = found[j], rows
            count += rows != 0
            right = rows & of_class(index, found[j], label) if enough and rows else 0
            while right != 0:
                times[found[j] * BLOCK + lowest_bit(right)] += 1
                right ^= 1 << lowest_bit(right)
        covers.end[rule] = count
    return len(drafts.label)


@helper
def _least_covered(index: RowIndex, times: Ints, span: Longs, label: int) -> int:
    """Return the fewest times that a row of a class is covered, in a span of the index. Zero if it has none."""
    least = UNBOUNDED
    for row in range(span[0], span[1]):
        if index.label[row] == label:
            least = min(least, times[row])
    return 0 if least == UNBOUNDED else least


@helper
def list_rows(covers: Covers, rule: int, out: Ints) -> Ints:
    """Return the rows that a rule covers, in order, as the start of `out`."""
    count = 0
    for j in range(covers.start[rule], covers.end[rule]):
        first, rows = covers.block[j] * BLOCK, covers.rows[j]
        while rows != 0:
            out[count] = first + lowest_bit(rows)
            rows ^= 1 << lowest_bit(rows)
            count += 1
    return out[:count]


@helper
def first_bits(count: int) -> int:
    """Return a word with its lowest `count` bits set, or all 64."""
    return -1 if count >= BLOCK else ~(-1 << count)
