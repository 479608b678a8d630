"""Orders: a node's rows sorted by an ordering. A node stores a matrix of them, and `sequences` makes the others.

An entry is twice a row's number, plus one if its value differs from that of the entry before it. So
``entry >> 1`` is the row, and ``entry & 1`` says that a cut is possible just before it, the first entry aside.
"""

import numpy as np

from hornbeam.arrays import Array, Ints
from hornbeam.jit import helper, kernel


def sort_rows(ranks: Ints) -> Ints:
    """Return the orders of all rows, given each ordering's ranks."""
    orders = np.empty(ranks.shape, np.int32)
    _counting_sort(ranks, np.empty(int(ranks.max()) + 2, np.int32), orders)
    return orders


def divide(orders: Ints, order: Ints, cut: int, n_rows: int) -> tuple[Ints, Ints]:
    """Return the stored orders on both sides of a cut of `order`. `n_rows` is the size of the whole table."""
    n_stored, size = orders.shape
    left, right = (np.empty(n_stored * count + 1, np.int32) for count in (cut, size - cut))
    _divide(orders.reshape(-1), order, cut, np.empty(n_rows, np.uint32), (left, right))
    return left[:-1].reshape(n_stored, -1), right[:-1].reshape(n_stored, -1)


@helper
def mark_side(order: Ints, cut: int, side: int, marks: Array) -> None:
    """Mark the rows on one side of a cut with 1, and the others with 0. Side 0 is the left."""
    for i in range(len(order)):
        marks[order[i] >> 1] = (i < cut) ^ side


@helper
def copy_marked(orders: Ints, marks: Array, out: Ints) -> None:
    """Copy the marked rows' entries from flattened orders to `out`, which has room for one more."""
    count, is_new = 0, 0
    for i in range(len(orders)):
        entry = orders[i]
        kept = marks[entry >> 1]
        out[count] = entry | is_new
        is_new = (is_new | entry) & (kept ^ 1)  # a dropped entry passes its low bit to the next kept one
        count += kept


@kernel
def _divide(orders: Ints, order: Ints, cut: int, marks: Array, children: tuple[Ints, Ints]) -> None:
    for side in range(2):
        mark_side(order, cut, side, marks)
        copy_marked(orders, marks, children[side])


@kernel
def _counting_sort(ranks: Ints, start: Ints, orders: Ints) -> None:
    for ordering in range(len(ranks)):
        rank, order = ranks[ordering], orders[ordering]
        for r in range(len(start)):
            start[r] = 0
        for row in range(len(rank)):
            start[rank[row] + 1] += 1
        for r in range(1, len(start)):
            start[r] += start[r - 1]
        for row in range(len(rank)):
            order[start[rank[row]]] = 2 * row
            start[rank[row]] += 1
        order[0] += 1
        for i in range(1, len(order)):
            order[i] += rank[order[i] >> 1] != rank[order[i - 1] >> 1]
