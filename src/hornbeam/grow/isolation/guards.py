"""Guards: tests above a tree's random splits that isolate what none of its rows has.

Random splits fall between the drawn rows' values. Alone, they would send a gap in a full column, a level that was
not drawn, or a number far outside the range along with those rows, and would never test a constant column. One
branch of a guard is a leaf without training rows. The other takes them all, and adds nothing to their paths.
"""

import math
from typing import NamedTuple

from hornbeam.arrays import Floats, Ints
from hornbeam.grow.isolation.columns import Extent
from hornbeam.grow.isolation.nodes import IsolationNodes, add_leaf, set_test, usual_length
from hornbeam.jit import helper

GUARDED_COLUMNS = 3  # draws for each tree. More would slow prediction, and drown the other signs of oddness.
MOST_GUARD_NODES = 4 * GUARDED_COLUMNS  # a column of numbers takes two guards
_ROWS_PER_LONE_LEVEL = 16  # with fewer, a level that was not drawn is nothing strange
_LEAST_MARGIN = 2.0**-20  # around a constant, relative to it, so that rounding to float32 does not make it another


class Chain(NamedTuple):
    """How far one tree's guards have got. Nodes are numbered through all the trees."""

    root: int
    open: int  # the leaf that has all the rows
    end: int  # the first node that is not in use


@helper
def guard_numbers(nodes: IsolationNodes, chain: Chain, feature: int, extent: Extent, n_levels: int) -> Chain:
    """Isolate a gap if the rows have none, and any value that is farther from their range than that is wide."""
    lowest, highest, is_full = extent.lowest, extent.highest, extent.n_missing == 0
    if lowest > highest:
        return chain
    margin = highest - lowest
    if n_levels:
        margin += 0.5
    elif margin == 0:
        margin = _LEAST_MARGIN * max(abs(lowest), 1.0)
    low, high = lowest - margin, highest + margin
    if low > (0 if n_levels else -math.inf):
        chain = _add_guard(nodes, chain, feature, (low, 0), is_full, 1.0)
    high = math.inf if n_levels and high > n_levels - 1 else high
    return _add_guard(nodes, chain, feature, (high, 1), is_full, 1.0) if is_full or high < math.inf else chain


@helper
def guard_levels(
    nodes: IsolationNodes, chain: Chain, feature: int, extent: Extent, order: Ints, n_lone: int
) -> Chain:
    """Isolate the levels that the rows lack, and a gap if they have none.

    `n_lone` rows have a level to themselves, and as many new rows would have a level that these lack (Good, 1953).
    So a row that is caught has that much company, and its path is longer by the splits that they would need.
    """
    has_others, n_rows = False, nodes.n_rows[chain.root]
    for level in range(len(order)):
        has_others |= order[level] > extent.highest
    is_full = extent.n_missing == 0
    if extent.highest < 0 or n_lone * _ROWS_PER_LONE_LEVEL > n_rows or not (has_others or is_full):
        return chain
    threshold = extent.highest + 0.5 if has_others else math.inf
    return _add_guard(nodes, chain, feature, (threshold, 1), is_full, 1 + usual_length(n_lone + 1))


@helper
def count_lone(places: Floats, counts: Ints) -> int:
    """Return how many of some rows' places occur once."""
    n_lone = 0
    for place in range(len(places)):
        counts[place] = 0
    for i in range(len(places)):
        if not math.isnan(places[i]):
            counts[int(places[i])] += 1
    for place in range(len(places)):
        n_lone += counts[place] == 1
    return n_lone


@helper
def _add_guard(
    nodes: IsolationNodes, chain: Chain, feature: int, cut: tuple[float, int], takes_gaps: bool, length: float
) -> Chain:
    """`cut` is a threshold, and the branch that ends at once with a path of this `length`."""
    (threshold, caught), left = cut, chain.end
    set_test(nodes, chain.open, feature, threshold, caught if takes_gaps else 1 - caught, left - chain.root)
    add_leaf(nodes, left + caught, 0, 0, length)
    add_leaf(nodes, left + 1 - caught, 0, nodes.n_rows[chain.root], 0.0)
    return Chain(chain.root, left + 1 - caught, left + 2)
