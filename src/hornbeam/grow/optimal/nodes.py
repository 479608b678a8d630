"""Trees as the solver holds them between searches."""

from typing import NamedTuple

from hornbeam.arrays import Ints, Longs
from hornbeam.grow.optimal.frames import CUT_BITS, NO_SPLIT, tree_size
from hornbeam.grow.optimal.orders import divide
from hornbeam.grow.optimal.problem import Problem
from hornbeam.grow.optimal.sequences import Sequences, order_in
from hornbeam.grow.optimal.stumps import best_stumps, leaf_cost


class Subtree(NamedTuple):
    """A subtree, with the stored orders of its rows. A leaf has no children."""

    orders: Ints
    cost: float  # its loss, and the price of its leaves
    ordering: int = 0  # that the root's split cuts
    cut: int = 0  # the number of rows that go left
    children: tuple["Subtree", ...] = ()


def leaf(problem: Problem, orders: Ints) -> Subtree:
    return Subtree(orders, leaf_cost(problem, orders))


def branch(orders: Ints, ordering: int, cut: int, children: list[Subtree]) -> Subtree:
    return Subtree(orders, children[0].cost + children[1].cost, ordering, cut, tuple(children))


def unpack(problem: Problem, sequences: Sequences, orders: Ints, splits: Longs, depth: int) -> Subtree:
    """Return the tree that the search wrote as `splits`, with the best last level added."""
    if depth == 1:
        return _best_stump(problem, sequences, orders)
    if splits[0] == NO_SPLIT:
        return leaf(problem, orders)
    ordering, cut = divmod(int(splits[0]), 1 << CUT_BITS)
    parts = divide(orders, order_in(sequences, orders, ordering), cut, len(problem.label))
    below = splits[1:], splits[1 + tree_size(depth - 1) :]
    children = [unpack(problem, sequences, part, own, depth - 1) for part, own in zip(parts, below, strict=True)]
    return branch(orders, ordering, cut, children)


def _best_stump(problem: Problem, sequences: Sequences, orders: Ints) -> Subtree:
    unsplit = leaf(problem, orders)
    losses, cuts = best_stumps(problem, sequences, orders, by_impurity=False)
    ordering = int((losses <= losses.min() + problem.tolerance).argmax())
    if losses[ordering] + 2 * problem.leaf_price >= unsplit.cost - problem.tolerance:
        return unsplit
    parts = divide(orders, order_in(sequences, orders, ordering), int(cuts[ordering]), len(problem.label))
    return branch(orders, ordering, int(cuts[ordering]), [leaf(problem, part) for part in parts])
