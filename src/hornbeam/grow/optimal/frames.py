"""Frames: the state of the search at one node. There is one for each remaining depth, in place of recursion."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Ints, Longs
from hornbeam.grow.optimal.problem import Problem
from hornbeam.grow.optimal.sequences import OrderCache, Sequences, arranged, make_cache
from hornbeam.grow.optimal.spans import (
    COLUMNS,
    CUT,
    Span,
    choose_cuts,
    is_empty,
    narrowed,
    read_point,
    read_span,
    share_span,
    write_span,
)
from hornbeam.grow.optimal.stumps import make_sums
from hornbeam.jit import helper
from hornbeam.jit.lanes import BYTES

# A frame's costs: the one to beat; a floor known beforehand; the least floor of the trees tried; and, for the
# split being tried, the sum of its children's costs so far and by how much they may exceed what is needed.
BEST, KNOWN, FLOOR, DRAFT, SLACK = range(5)
# Its counts: rows; spans on its stack; and children of the split being tried that are done.
SIZE, SPANS, STAGE = range(3)

# A tree is its splits in preorder, each as `split_of` packs it. Every subtree takes the room of a full one.
# The last level is left out, as one pass finds it again.
NO_SPLIT, NO_TREE = -1, -2
CUT_BITS = 32

_MOST_HALVINGS = 34


class SolverWorkspace(NamedTuple):
    """One thread's workspace. The first seven tables have a row for each remaining depth."""

    orders: Ints  # the stored ones, from depth two on
    costs: Floats  # see BEST
    counts: Longs  # see SIZE
    trees: Longs  # the best so far
    drafts: Longs  # the tree being tried
    stacks: Floats  # the stacks lie one after another
    trials: Floats  # a depth's own, and from row `len(costs)` on those of the batch's lanes
    marks: Array  # per row of the table: the sides that it takes
    sums: Floats  # see `make_sums`
    losses: Array  # the batch's results: for each ordering, then the least of them, then as leaves
    sizes: Array  # the rows on each side of the batch's lanes
    scratch: Ints  # one order
    sequences: Sequences
    cache: OrderCache
    n_stored: int  # orders that each depth keeps
    n_orderings: int  # stored, or made from those when needed
    stop: Bytes  # the flag that ends the search


class SearchFrame(NamedTuple):
    """One depth's part of a workspace."""

    orders: Ints
    costs: Floats
    counts: Longs
    tree: Longs
    stack: Floats
    sequences: Sequences
    cache: OrderCache


def make_workspace(
    problem: Problem, sequences: Sequences, depth: int, dtype: np.dtype, stop: Bytes
) -> SolverWorkspace:
    """Return a workspace whose batched stumps sum in `dtype`."""
    n_stored, n_orderings = int(sequences.stored[-1]) + 1, len(sequences.stored)
    n_rows, lanes = len(problem.label), BYTES // dtype.itemsize
    return SolverWorkspace(
        orders=np.empty((depth - 1, n_stored * n_rows + 1), np.int32),
        costs=np.zeros((depth + 1, 5)),
        counts=np.zeros((depth + 1, 3), np.int64),
        trees=np.zeros((depth + 1, tree_size(depth)), np.int64),
        drafts=np.zeros((depth + 1, tree_size(depth)), np.int64),
        # A stack is sorted by halvings, and holds at most two spans per lane for each number of them.
        stacks=np.empty(((depth + 1) * (n_orderings + 2 * lanes * _MOST_HALVINGS), COLUMNS)),
        trials=np.zeros((depth + 1 + lanes, COLUMNS)),
        marks=np.empty(n_rows, np.uint32),
        sums=make_sums(problem),
        losses=np.zeros((n_orderings + 2, 2 * lanes), dtype),
        sizes=np.zeros(2 * lanes, dtype),
        scratch=np.empty(n_rows + 1, np.int32),
        sequences=sequences,
        cache=make_cache(sequences, n_rows, True),
        n_stored=n_stored,
        n_orderings=n_orderings,
        stop=stop,
    )


@helper
def tree_size(depth: int) -> int:
    return (1 << (depth - 1)) - 1


@helper
def split_of(trial: Floats) -> int:
    """Return a trial's ordering and cut as one number."""
    return read_span(trial).ordering << CUT_BITS | int(trial[CUT])


@helper
def frame_at(work: SolverWorkspace, depth: int) -> SearchFrame:
    height = len(work.stacks) // len(work.costs)
    orders = work.orders[depth - 2][: work.n_stored * work.counts[depth, SIZE]]
    stack = work.stacks[depth * height : (depth + 1) * height]
    return SearchFrame(
        orders, work.costs[depth], work.counts[depth], work.trees[depth], stack, work.sequences, work.cache
    )


@helper
def order_of(frame: SearchFrame, ordering: int) -> Ints:
    """Return an ordering's order. It lasts until the next call."""
    size, stored = frame.counts[SIZE], frame.sequences.stored[ordering]
    return arranged(frame.sequences, frame.cache, frame.orders[stored * size : (stored + 1) * size], ordering)


@helper
def any_order(frame: SearchFrame) -> Ints:
    return frame.orders[: frame.counts[SIZE]]


@helper
def offer(problem: Problem, frame: SearchFrame, cost: float, split: int) -> bool:
    """Make a tree the frame's best if it is cheaper, and return whether it is."""
    if cost >= frame.costs[BEST] - problem.tolerance:
        return False
    frame.costs[BEST], frame.tree[0] = cost, split
    return True


@helper
def take_trials(problem: Problem, frame: SearchFrame, trials: Floats) -> int:
    """Fill `trials` with cuts from the spans on top of the stack, and return how many there are."""
    count, limit = 0, frame.costs[BEST] - problem.tolerance
    while count < len(trials) and frame.counts[SPANS] > 0 and frame.costs[KNOWN] < limit:
        share = max(1, (len(trials) - count) // frame.counts[SPANS])
        frame.counts[SPANS] -= 1
        row = frame.stack[frame.counts[SPANS]]
        span = read_span(row)
        order = order_of(frame, span.ordering)
        span = narrowed(span, order, problem.max_loss, limit)
        if not is_empty(span):
            count += choose_cuts(span, order, int(row[CUT]), trials[count : count + share])
    return count


@helper
def return_trials(problem: Problem, frame: SearchFrame, trials: Floats) -> None:
    """Put the pieces between finished trials back on the stack, if anything is left of them."""
    limit = frame.costs[BEST] - problem.tolerance
    for lane in range(len(trials) - 1, -1, -1):
        span, point = read_span(trials[lane]), read_point(trials[lane])
        frame.costs[FLOOR] = min(frame.costs[FLOOR], point.left + point.right)
        is_first = lane == 0 or not share_span(trials[lane - 1], trials[lane])
        is_last = lane + 1 == len(trials) or not share_span(trials[lane], trials[lane + 1])
        low, high = point, span.high if is_last else read_point(trials[lane + 1])
        for _ in range((1 + is_first) * (span.halvings > 0)):
            piece = Span(span.ordering, low, high, span.halvings - 1)
            piece = narrowed(piece, order_of(frame, span.ordering), problem.max_loss, limit)
            if not is_empty(piece):
                write_span(frame.stack[frame.counts[SPANS]], piece, 0)
                frame.counts[SPANS] += 1
            low, high = span.low, point
