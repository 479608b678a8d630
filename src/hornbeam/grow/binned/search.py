"""Finding the best cuts of a split's two children, in a shard's columns."""

import math

from hornbeam.arrays import Longs
from hornbeam.grow.binned import state as s
from hornbeam.grow.binned.bundles import unbundle
from hornbeam.grow.binned.cuts import Scoring, best_cut, ratio_of, score_without_cut
from hornbeam.grow.binned.histograms import accumulate, gather_shards, order_levels, reorder
from hornbeam.grow.binned.state import Boosting
from hornbeam.grow.binned.words import GRADIENT, HESSIAN, LARGEST_HESSIAN, hessian_in
from hornbeam.jit import helper
from hornbeam.jit.chance import below, scramble, uniform
from hornbeam.jit.lanes import FLOATS, larger, load, store

_PRIOR_ROWS = 10  # of no gradient, that each level is taken to have when it is ordered
_NOISE = 4.0  # a bound on what rounding the words can make a cut gain, in its variances


@helper
def scoring_of(boosting: Boosting, node: int) -> Scoring:
    limits, scale, nodes = boosting.limits, boosting.scale, boosting.nodes
    unit = float(1 << boosting.layout.count_bits)  # of a word's Hessian
    return Scoring(
        boosting.layout,
        nodes.word[node],
        limits.l2 * scale[HESSIAN] * unit,
        limits.min_leaf,
        larger(limits.min_hessian * scale[HESSIAN], 1.0) * unit,
        limits.min_leaf * (scale[LARGEST_HESSIAN] * scale[HESSIAN] + 2) * unit,
        nodes.low[node],
        nodes.high[node],
        len(limits.direction) > 0,
    )


@helper
def score_to_beat(boosting: Boosting, node: int) -> float:
    """Return the score of a node as it is, plus the most that a cut can gain by the rounding of words alone."""
    scoring = scoring_of(boosting, node)
    ratio = ratio_of(scoring, scoring.total) * (1 << boosting.layout.count_bits)
    rows_per_hessian = boosting.nodes.links[s.N_ROWS, node] / hessian_in(boosting.layout, scoring.total)
    return float(score_without_cut(scoring) + _NOISE * (1 + ratio * ratio) * rows_per_hessian)


@helper
def gain_in_loss(boosting: Boosting, node: int, score: float) -> float:
    """Return what a cut of this score lowers the weighted squared error of the steps by."""
    unit = boosting.scale[HESSIAN] * (1 << boosting.layout.count_bits) / boosting.scale[GRADIENT]
    return float((score - score_without_cut(scoring_of(boosting, node))) * unit / boosting.scale[GRADIENT])


@helper
def search_columns(boosting: Boosting, shard: int) -> None:
    """Take the smaller child's bins from the shards, subtract them from the parent's, and search both."""
    bundles, shards = boosting.bundles, boosting.shards
    first, last = shards.first_bundle[shard], shards.first_bundle[shard + 1]
    for bundle in range(first, last):
        _take_bundle(boosting, shard, bundle)
    columns = bundles.column[bundles.first_member[first] : bundles.first_member[last]]
    for side in range(1 + (boosting.job[s.LARGE] != s.UNSET)):
        _search_node(boosting, shard, side, columns)


@helper
def _take_bundle(boosting: Boosting, shard: int, bundle: int) -> None:
    bundles, job = boosting.bundles, boosting.job
    filled = gather_shards(boosting.shards.filled, bundle, bundles.n_codes[bundle])
    first, stop = bundles.first_member[bundle], bundles.first_member[bundle + 1]
    for member in range(first, stop):
        column, bins = bundles.column[member], filled
        if stop > first + 1:
            bins = boosting.shards.unbundled[shard]
            unbundle(bundles, member, filled, boosting.nodes.word[job[s.SMALL]], bins)
        if boosting.table.order_row[column] >= 0:
            _put_in_order(boosting, shard, column, bins)
        sums = _sums_of(boosting, job[s.SMALL], column)
        accumulate(bins, sums)
        if job[s.LARGE] != s.UNSET:
            rest = _sums_of(boosting, job[s.LARGE], column)
            for b in range(0, len(sums), FLOATS):
                store(rest, b, load(rest, b) - load(sums, b))
    for b in range(0, bundles.n_codes[bundle] if stop > first + 1 else 0, FLOATS):
        store(filled, b, 0)


@helper
def _search_node(boosting: Boosting, shard: int, side: int, columns: Longs) -> None:
    shards, node = boosting.shards, boosting.job[s.SMALL + side]
    found, seed = shards.found[shard][s.CUTS + side * s.CUT_SIZE :], scramble(boosting.job[s.SEED], 2 * node + 1)
    scoring, best, found[0] = scoring_of(boosting, node), score_to_beat(boosting, node), s.UNSET
    is_random, gains = uniform(seed, -1) < boosting.limits.random_cuts, shards.floats[shard]
    for k in range(len(columns)):
        column = columns[k]
        if boosting.tried[side, column]:
            direction = boosting.limits.direction[column] if scoring.is_bounded else 0
            sums, own_seed = _sums_of(boosting, node, column), scramble(seed, column) if is_random else -1
            cut = best_cut(scoring, sums, boosting.table.n_bins[column], direction, best, own_seed, gains)
            if cut.last_bin >= 0:
                best, found[0], found[1], found[2], found[3] = cut.score, column, cut.last_bin, cut.way, cut.left
    shards.scores[shard, side] = best


@helper
def _sums_of(boosting: Boosting, node: int, column: int) -> Longs:
    sums: Longs = boosting.pool[boosting.nodes.histogram[node]]
    return sums[boosting.table.start[column] : boosting.table.start[column + 1]]


@helper
def _put_in_order(boosting: Boosting, shard: int, column: int, bins: Longs) -> None:
    """Move a category's bins to their places in the tree's order, which the root's bins decide."""
    places = boosting.places[boosting.table.order_row[column]][: boosting.table.n_bins[column]]
    if boosting.job[s.LARGE] == s.UNSET:
        mean = hessian_in(boosting.layout, boosting.nodes.word[0]) / boosting.nodes.links[s.N_ROWS, 0]
        order_levels(boosting.layout, bins, _PRIOR_ROWS * mean, boosting.shards.floats[shard], places)
    reorder(bins, places, boosting.shards.spare[2 * shard])


@helper
def choose_columns(boosting: Boosting, side: int, node: int, may_split: bool) -> None:
    """Mark the columns that a node tries: a random share of those that its constraints allow."""
    tried, allowed, count = boosting.tried[side], boosting.shards.spare[0], 0
    for column in range(len(tried)):
        tried[column] = 0
    if not may_split:
        return
    is_constrained = len(boosting.limits.set_start) > 0
    if is_constrained:
        _mark_interacting(boosting, node)
    for k in range(boosting.job[s.N_COLUMNS]):
        allowed[count] = boosting.columns[k]
        count += not is_constrained or boosting.marks[boosting.table.feature[boosting.columns[k]]] > 1
    seed, wanted = scramble(boosting.job[s.SEED], 2 * node + 2), math.ceil(boosting.limits.column_share * count)
    for k in range(wanted):
        pick = k + below(seed, k, count - k) if wanted < count else k
        tried[allowed[pick]], allowed[pick] = 1, allowed[k]


@helper
def _mark_interacting(boosting: Boosting, node: int) -> None:
    """Set the bit 1 in the marks of the features above a node, and 2 in those of the sets that hold them all."""
    marks, nodes, limits, n_above = boosting.marks, boosting.nodes, boosting.limits, 0
    for feature in range(len(marks)):
        marks[feature] = 0
    while node:
        node = nodes.parent[node]
        n_above += marks[nodes.links[s.FEATURE, node]] == 0
        marks[nodes.links[s.FEATURE, node]] = 1
    for k in range(len(limits.set_start) - 1):
        members, n_held = limits.set_feature[limits.set_start[k] : limits.set_start[k + 1]], 0
        for i in range(len(members)):
            n_held += marks[members[i]] & 1
        for i in range(len(members) if n_held == n_above else 0):
            marks[members[i]] |= 2
