"""The tasks that pass over a shard's rows.

No list of a node's rows is kept. Each row has the number of its leaf, mostly in one byte, and a split looks
through all of them, 64 at a time. That is quicker than moving rows about, and it routes held-out rows too.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Ints, Longs
from hornbeam.grow.binned import state as s
from hornbeam.grow.binned.gradients import differentiate, weights_at
from hornbeam.grow.binned.histograms import CHUNK, fill
from hornbeam.grow.binned.state import Boosting
from hornbeam.grow.binned.table import MISSING_BIN
from hornbeam.grow.binned.words import write_words
from hornbeam.jit import helper
from hornbeam.jit.chance import below, scramble
from hornbeam.jit.float_lanes import load_floats, store_floats
from hornbeam.jit.lanes import (
    FLOATS,
    INTS,
    add_to,
    bits,
    compress,
    count_bits,
    count_true,
    has_compress,
    lane_count,
    lanes_of_bits,
    larger,
    largest,
    load,
    lowest_bit,
    positions,
    smaller,
    spread,
    store,
    total,
    where,
)

COPIES = 4  # of a lone slot's sums, so that the rows of one leaf do not wait for each other
_LAST_BIT = -(1 << 63)


@helper
def differentiate_span(boosting: Boosting, span: int, spare: Floats) -> None:
    """Draw a span's rows for the round, work out their gradients, and note the sizes of those to be searched."""
    rows, derivatives = boosting.rows, boosting.derivatives
    start, stop = rows.span_start[span], smaller(rows.span_start[span + 1], (rows.n_training + 63) & -64)
    for row in range(start, stop, 64):
        training = where(rows.n_training - row < 64, (1 << (rows.n_training - row & 63)) - 1, -1)
        rows.drawn[row >> 6] = training & _draw(boosting, row)
        for i in range(row, row + 64, FLOATS):
            weights = where(lanes_of_bits(spare, training >> i - row), weights_at(derivatives, i), 0.0)
            differentiate(derivatives, i, weights, spare)
            if len(boosting.sketch):
                _sketch(boosting, i)
    for line in range(len(boosting.sketch), len(derivatives.gradients)):
        sizes = hessians = top = spread(spare, 0.0)
        for i in range(start, stop, FLOATS):
            gradient, hessian = (
                load_floats(derivatives.gradients[line], i),
                load_floats(derivatives.hessians[line], i),
            )
            sizes, hessians, top = (
                sizes + larger(gradient, 0.0 - gradient),
                hessians + hessian,
                larger(top, hessian),
            )
        own = rows.sizes[span][3 * line :]
        own[0], own[1], own[2] = total(sizes), total(hessians), largest(top)


@helper
def _draw(boosting: Boosting, row: int) -> int:
    """Return bits for 64 rows, each set with the chance `row_share`. One row of the table is always drawn."""
    share, seed, drawn = boosting.limits.row_share, boosting.job[s.SEED], 0
    if share == 256:
        return -1
    for digit in range(8):  # a binary digit of one halves the chance of a clear bit, and zero that of a set one
        even = scramble(seed, -1 - row - digit)
        even ^= even << 1
        drawn = where(share >> digit & 1 > 0, drawn | even, drawn & even)
    sure = below(seed, 0, boosting.rows.n_training)
    return drawn | (sure & -64 == row) << (sure & 63)


@helper
def _sketch(boosting: Boosting, row: int) -> None:
    """Project eight rows' gradients on one direction (Iosipoi and Vakhrushev, 2022), into the last line."""
    gradients, hessians, sketch = boosting.derivatives.gradients, boosting.derivatives.hessians, boosting.sketch
    gradient = hessian = spread(sketch, 0.0)
    for slot in range(len(sketch)):
        gradient = gradient + load_floats(gradients[slot], row) * sketch[slot]
        hessian = hessian + load_floats(hessians[slot], row) * (sketch[slot] * sketch[slot])
    store_floats(gradients[len(sketch)], row, gradient)
    store_floats(hessians[len(sketch)], row, hessian)


@helper
def list_and_fill(boosting: Boosting, shard: int) -> None:
    """Put a shard's rows at the root, or move those of the smaller child. Add them to the shard's histogram."""
    rows, shards, job, bundles = boosting.rows, boosting.shards, boosting.job, boosting.bundles
    row, stop = rows.span_start[shards.first_span[shard]], rows.span_start[shards.first_span[shard + 1]]
    listed, spare, n_listed, listed_sum = shards.rows[shard], shards.spare[2 * shard :], 0, 0
    while row < stop:
        if job[s.STAGE] == s.FILL_ROOT:
            row, count = _list_root(boosting, row, stop, listed)
        else:
            row, count = _list_moved(boosting, row, stop, spare, listed)
        n_listed += count
        if job[s.SEARCHES]:
            own, width = listed[:count], len(bundles.n_codes)
            listed_sum += fill(bundles.by_row, width, own, rows.words, spare, shards.filled[shard])
    shards.found[shard, s.N_LISTED], shards.found[shard, s.LISTED_SUM] = n_listed, listed_sum


@helper
def _list_root(boosting: Boosting, row: int, stop: int, listed: Ints) -> tuple[int, int]:
    """Go on from `row` until a chunk is full. Return the next row, and the number listed."""
    rows, line, count = boosting.rows, boosting.job[s.LINE], 0
    gradients, hessians = boosting.derivatives.gradients[line], boosting.derivatives.hessians[line]
    while row < stop and count < CHUNK:
        for i in range(row, row + 64, lane_count(rows.leaf_of)):
            store(rows.leaf_of, i, 0)
        drawn = rows.drawn[row >> 6]
        if drawn:
            write_words(boosting.layout, boosting.scale, gradients, hessians, row, rows.words)
        count = _list_bits(drawn, row, listed, count)
        row += 64
    return row, count


@helper
def _list_moved(boosting: Boosting, row: int, stop: int, spare: Longs, listed: Ints) -> tuple[int, int]:
    """As `_list_root`, for the rows that a split moves to its smaller child.

    Most runs of 64 have none. So a first loop without branches notes the runs that do, and a second lists them.
    """
    nodes, leaf_of, parent, small = (
        boosting.nodes,
        boosting.rows.leaf_of,
        boosting.job[s.PARENT],
        boosting.job[s.SMALL],
    )
    leaf, new_leaf, cut = nodes.leaf[parent], nodes.leaf[small], cut_at(boosting, parent)
    flip, starts, masks = where(small == nodes.links[s.CHILD, parent], -1, 0), spare[0], spare[1]
    n_runs = n_moved = count = 0
    while row < stop and n_moved < CHUNK:
        members = rows_at(leaf_of, row, leaf)
        moved = members & (going_right(cut, row, members) ^ flip)
        starts[n_runs], masks[n_runs] = row, moved
        n_runs, n_moved, row = n_runs + (moved != 0), n_moved + count_bits(moved), row + 64
    for k in range(n_runs):
        start, moved = starts[k], masks[k]
        for i in range(0, 64, lane_count(leaf_of)):
            store(
                leaf_of, start + i, where(lanes_of_bits(leaf_of, moved >> i), new_leaf, load(leaf_of, start + i))
            )
        count = _list_bits(moved & boosting.rows.drawn[start >> 6], start, listed, count)
    return row, count


class RowCut(NamedTuple):
    """A node's cut, as it is applied to rows."""

    codes: Bytes  # of its column
    last_bin: int
    missing_left: int  # all bits set if so, and else none
    places: Ints  # the tree's order of the bins; empty if they keep their own


@helper
def cut_at(boosting: Boosting, node: int) -> RowCut:
    nodes, table = boosting.nodes, boosting.table
    column = nodes.column[node]
    places = boosting.places[larger(table.order_row[column], 0)][: (table.order_row[column] >= 0) * 256]
    return RowCut(
        table.by_column[column], nodes.last_bin[node], where(nodes.links[s.MISSING, node] == 0, -1, 0), places
    )


@helper
def rows_at(leaf_of: Array, row: int, leaf: int) -> int:
    """Return a bit for each of 64 rows, set if it is at the leaf."""
    members = 0
    for i in range(0, 64, lane_count(leaf_of)):
        members |= bits(load(leaf_of, row + i) == leaf) << i
    return members


@helper
def going_right(cut: RowCut, row: int, members: int) -> int:
    """Return a bit for each of 64 rows. Those of `members` are set if the row takes the second branch."""
    if not len(cut.places):
        codes = load(cut.codes, row)
        return bits(codes > cut.last_bin) & ~(bits(codes == MISSING_BIN) & cut.missing_left)
    right = 0
    while members:
        i = lowest_bit(members)
        place = cut.places[cut.codes[row + i]]
        right |= where(place < 0, cut.missing_left == 0, place > cut.last_bin) << i
        members &= members - 1  # clears the lowest bit
    return right


@helper
def _list_bits(word: int, row: int, listed: Ints, count: int) -> int:
    """List the rows of a word's set bits from `count` on, and return the new count.

    Several are written at a time, wanted or not, since a branch for each would often be mispredicted.
    """
    if has_compress():
        for i in range(0, 64, INTS):
            is_set = lanes_of_bits(listed, word >> i)
            store(listed, count, compress(positions(listed) + (row + i), is_set))
            count += count_true(is_set)
        return count
    end = count + count_bits(word)
    while True:
        word = _list_lowest(_list_lowest(word, row, listed, count), row, listed, count + 1)
        word = _list_lowest(_list_lowest(word, row, listed, count + 2), row, listed, count + 3)
        count += 4
        if count >= end:
            return int(end)


@helper
def _list_lowest(word: int, row: int, listed: Ints, at: int) -> int:
    listed[at] = row + lowest_bit(word | _LAST_BIT)
    return word & word - 1


@helper
def add_up_span(boosting: Boosting, span: int, spare: Floats) -> None:
    """Sum the gradients and Hessians of a span's rows by leaf, in full precision; and any weights."""
    rows, derivatives, width = boosting.rows, boosting.derivatives, len(boosting.steps)
    start, stop = rows.span_start[span], smaller(rows.span_start[span + 1], (rows.n_training + 63) & -64)
    step, first, leaf_of = 2 * width + 2, boosting.job[s.SLOT], rows.leaf_of
    sums = rows.sums[span][: (boosting.job[s.N_NODES] + 1) // 2 * step]
    for k in range(len(sums)):
        sums[k] = 0.0
    if width == 1:
        _add_one_slot(
            derivatives.gradients[first][start:],
            derivatives.hessians[first][start:],
            leaf_of[start : larger(start, stop)],
            spare,
            sums,
        )
    else:
        for i in range(start, stop):
            own = sums[leaf_of[i] * step :]
            for slot in range(width):
                add_to(own, 2 * slot, _pair(derivatives.gradients[slot, i], derivatives.hessians[slot, i]))
    for i in range(start, stop if len(derivatives.weights) else start):
        sums[leaf_of[i] * step + 2 * width] += derivatives.weights[i] * (rows.drawn[i >> 6] >> (i & 63) & 1)


@helper
def _add_one_slot(gradients: Array, hessians: Array, leaf_of: Array, spare: Floats, sums: Floats) -> None:
    for k in range(len(sums) // 4):
        store(spare, k * FLOATS, 0.0)
    for i in range(0, len(leaf_of), COPIES):
        add_to(spare, leaf_of[i] * FLOATS, _pair(gradients[i], hessians[i]))
        add_to(spare, leaf_of[i + 1] * FLOATS + 2, _pair(gradients[i + 1], hessians[i + 1]))
        add_to(spare, leaf_of[i + 2] * FLOATS + 4, _pair(gradients[i + 2], hessians[i + 2]))
        add_to(spare, leaf_of[i + 3] * FLOATS + 6, _pair(gradients[i + 3], hessians[i + 3]))
    for leaf in range(len(sums) // 4):
        for k in range(FLOATS):
            sums[4 * leaf + (k & 1)] += spare[leaf * FLOATS + k]


@helper
def _pair(one: Any, other: Any) -> tuple[float, float]:
    return np.float64(one), np.float64(other)


@helper
def update_span(boosting: Boosting, span: int) -> None:
    """Add the tree to the raw scores of a span's rows."""
    start, stop = boosting.rows.span_start[span], boosting.rows.span_start[span + 1]
    leaf_of = boosting.rows.leaf_of[start:stop]
    for k in range(len(boosting.steps)):
        raw, steps = boosting.derivatives.raw[boosting.job[s.SLOT] + k][start:], boosting.steps[k]
        for i in range(0, len(leaf_of), 4):
            a, b, c, d = steps[leaf_of[i]], steps[leaf_of[i + 1]], steps[leaf_of[i + 2]], steps[leaf_of[i + 3]]
            add_to(raw, i, (a, b, c, d))
