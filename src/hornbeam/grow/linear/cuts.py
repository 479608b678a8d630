"""Finding the split after which a formula on each side lowers a node's errors most.

Each side regresses the node's errors on a constant, the node's five best columns, and the column that is cut. With
the errors, that makes eight numbers to a row, which fill one set of lanes. The sums of their products are kept for
`N_BINS` bins of ranks. The best column is then searched again near its best cut, until each bin is one rank.
"""

from typing import NamedTuple

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.linear.state import N_BINS, NO_RANK, Design, Limits, Nodes, Workspace
from hornbeam.grow.linear.terms import ROUNDING, search_cost
from hornbeam.jit import helper, read_flag
from hornbeam.jit.lanes import FLOATS, load, store

_OWN, _ERROR = FLOATS - 2, FLOATS - 1  # the last two lanes
# The matrices after the bins': the ranks below and above the bins, the missing values, and room for sums.
_BELOW, _ABOVE, _MISSING, _ALL, _LEFT, _SIDE = range(N_BINS, N_BINS + 6)
_SIZE = FLOATS * FLOATS
_RIDGE = 1e-9  # of a column's squares over the node, so that one that is constant on a side explains nothing
_SPLIT_COST = 20.0  # variances of the node's errors, which is about what the best cut gains on pure noise


class _Cut(NamedTuple):
    gain: float
    feature: int
    rank: int  # the highest that goes left
    missing: int  # the branch for missing values, or -1 if the node has none
    step: int  # the number of ranks in a bin


@helper
def find_split(design: Design, limits: Limits, work: Workspace, nodes: Nodes, node: int) -> None:
    """Note a node's best split and its gain, right after `fit_formula`."""
    rows, n_features = work.rows[nodes.start[node] : nodes.stop[node]], len(work.block)
    _fill_lane(work, 0, work.root, len(rows))
    _fill_lane(work, _ERROR, work.residual, len(rows))
    for lane in range(1, _OWN):
        _fill_with_column(work, lane, work.leading[lane - 1], len(rows))
    noise = nodes.loss[node] / nodes.weight[0]  # the variance of an error, times the node's share of the rows
    best, turn = _Cut(0.0, -1, 0, 0, 1), 0
    while (turn < n_features or best.step > 1) and not read_flag(work.stop):
        feature = turn if turn < n_features else best.feature
        low, high = _gather_ranks(design, rows, work, feature)
        if low <= high:
            step = (high - low) // N_BINS + 1
            if turn >= n_features:  # the two bins beside the best cut are divided, so that it stays an edge
                step = -(-best.step // (N_BINS // 2))
                low = best.rank + 1 - N_BINS // 2 * step
            _fill_bins(work, len(rows), feature, low, step)
            cut = _best_cut(design, work, limits, _Cut(0.0, feature, low - 1, -1, step))
            gain = cut.gain - noise * design.n_fitted[feature]
            if turn >= n_features or gain > best.gain * (1 + _RIDGE):
                best = _Cut(gain, feature, cut.rank, cut.missing, step)
        turn += 1
    cost = (_SPLIT_COST + search_cost(design)) * nodes.loss[node] / nodes.weight[node]
    is_real = best.gain > ROUNDING * nodes.loss[0] + ROUNDING**2 * nodes.weight[0]
    nodes.gain[node] = best.gain - cost if is_real else 0.0
    nodes.feature[node], nodes.lower[node], nodes.missing[node] = best.feature, best.rank, best.missing


@helper
def _fill_lane(work: Workspace, lane: int, vector: Floats, size: int) -> None:
    for i in range(size):
        work.lines[i, lane] = vector[i]


@helper
def _fill_with_column(work: Workspace, lane: int, feature: int, size: int) -> None:
    """A feature of -1 gives zeros."""
    for i in range(size):
        work.lines[i, lane] = work.block[feature, i] if feature >= 0 else 0.0


@helper
def _gather_ranks(design: Design, rows: Longs, work: Workspace, feature: int) -> tuple[int, int]:
    """Copy the rows' ranks, and return the least and the greatest. They cross if no split is possible."""
    ranks, low, high, lowest = design.ranks[feature], 2**31, NO_RANK, 2**31
    for i in range(len(rows)):
        rank = work.spare[i] = ranks[rows[i]]
        # Without its sign bit, NO_RANK is above every rank.
        low, high, lowest = min(low, rank & 0x7FFFFFFF), max(high, rank), min(lowest, rank)
    return low, high if lowest < high else NO_RANK


@helper
def _fill_bins(work: Workspace, size: int, feature: int, low: int, step: int) -> None:
    own = feature  # or the sixth best column, if this one is among the five
    for k in range(_OWN - 1):
        own = work.leading[_OWN - 1] if work.leading[k] == feature else own
    _fill_with_column(work, _OWN, own, size)
    for matrix in range(_SIDE):
        work.counts[matrix] = 0
        for at in range(0, _SIZE, FLOATS):
            store(work.moments[matrix], at, 0.0)
    scale = 1 / step
    for i in range(size):
        rank = work.spare[i]
        place = int((rank - low + 0.5) * scale)
        matrix = _MISSING if rank == NO_RANK else _BELOW if rank < low else place if place < N_BINS else _ABOVE
        line, sums = work.lines[i], work.moments[matrix]
        work.counts[matrix] += 1
        lanes = load(line, 0)
        for lane in range(FLOATS):
            store(sums, lane * FLOATS, load(sums, lane * FLOATS) + line[lane] * lanes)


@helper
def _add(work: Workspace, target: int, source: int) -> None:
    work.counts[target] += work.counts[source]
    for at in range(0, _SIZE, FLOATS):
        store(work.moments[target], at, load(work.moments[target], at) + load(work.moments[source], at))


@helper
def _n_rows(design: Design, work: Workspace, matrix: int) -> int:
    return int(work.moments[matrix, 0] + 0.5) if design.has_repeats else int(work.counts[matrix])


@helper
def _best_cut(design: Design, work: Workspace, limits: Limits, start: _Cut) -> _Cut:
    """Return the best cut after any bin. `start` is the cut before the first."""
    counts, best = work.counts, start
    for matrix in range(_ALL):
        _add(work, _ALL, matrix)
    _add(work, _LEFT, _BELOW)
    whole = _explained(work, 1.0, 0.0, 0.0)
    for last in range(N_BINS):
        if counts[last] == 0:
            continue
        _add(work, _LEFT, last)
        for with_missing in range(1 + (counts[_MISSING] > 0)):
            n_left = _n_rows(design, work, _LEFT) + with_missing * _n_rows(design, work, _MISSING)
            if min(n_left, _n_rows(design, work, _ALL) - n_left) >= limits.min_rows:
                gain = _explained(work, 0.0, 1.0, with_missing) - whole
                gain += _explained(work, 1.0, -1.0, -with_missing)
                if gain > best.gain * (1 + _RIDGE):
                    missing = 1 - with_missing if counts[_MISSING] else -1
                    best = _Cut(gain, start.feature, start.rank + (last + 1) * start.step, missing, start.step)
    return best


@helper
def _explained(work: Workspace, of_all: float, of_left: float, of_missing: float) -> float:
    """Return by how much least squares lowers the errors of the rows that three matrices add up to."""
    every, left, missing, side = (
        work.moments[_ALL],
        work.moments[_LEFT],
        work.moments[_MISSING],
        work.moments[_SIDE],
    )
    for at in range(0, _SIZE, FLOATS):
        store(side, at, of_all * load(every, at) + of_left * load(left, at) + of_missing * load(missing, at))
    explained = 0.0
    for pivot in range(_ERROR):  # Gaussian elimination
        at = pivot * FLOATS
        inverse = 1 / (side[at + pivot] + _RIDGE * every[at + pivot] + 1e-300)
        explained += side[at + _ERROR] ** 2 * inverse
        lanes = load(side, at)
        for lane in range(pivot + 1, _ERROR):
            store(side, lane * FLOATS, load(side, lane * FLOATS) - side[at + lane] * inverse * lanes)
    return explained
