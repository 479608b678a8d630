"""Scoring one column's test at a node.

The node's rows are first reduced to *bins*: a rank, a class and a weight, in order of rank. They come from
a histogram where ranks and classes are few, else from sorting. Classes are numbered afresh in each node, so no
cost depends on those that are absent.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints
from hornbeam.grow.entries import POSITION, RANK_SHIFT, Sorter, new_sorter, sort_entries
from hornbeam.grow.quinlan.cases import Cases, Hurdles, reaches, x_log_x
from hornbeam.jit import helper
from hornbeam.jit.lanes import where

TIE = 1e-6  # gains and gain ratios that differ by less are equal
_HISTOGRAM = 1 << 17
_BINS_PER_ROW = 6


class NodeRows(NamedTuple):
    rows: Ints  # of the table
    weights: Floats  # the part of each that gets here
    labels: Ints  # positions in `totals`
    totals: Floats  # the weight of each class that is present
    weight: float  # of them all
    node: int  # its number
    depth: int  # zero at the root


class ClassBins(NamedTuple):
    rank: Ints  # per bin
    label: Ints  # per bin, its class as numbered in the node
    weight: Floats  # per bin, of the rows with that rank and class


class Known(NamedTuple):
    """The bins whose value is not missing."""

    bins: ClassBins
    weight: float  # of them all
    terms: float  # the sum of x log x over their classes


class Score(NamedTuple):
    """A test's gain in bits per row, and its split information. A numeric test cuts between two ranks."""

    gain: float
    information: float
    below: int  # the rank below the cut
    above: int  # and above it


NO_TEST = -math.inf  # as a gain
NO_SCORE = Score(NO_TEST, 0.0, 0, 0)


class ScoreWorkspace(NamedTuple):
    bins: ClassBins
    histogram: Floats  # zero between uses
    sorter: Sorter
    sides: Floats  # (classes, 4): each one's weight on both sides of a cut, and x log x of those


_LEFT, _RIGHT, _LEFT_TERM, _RIGHT_TERM = range(4)


def new_score_workspace(n_rows: int, n_classes: int) -> ScoreWorkspace:
    bins = ClassBins(np.empty(n_rows + 1, np.int32), np.empty(n_rows + 1, np.int32), np.empty(n_rows + 1))
    histogram = np.zeros(min(_HISTOGRAM, _BINS_PER_ROW * (n_rows + 8)))
    return ScoreWorkspace(bins, histogram, new_sorter(n_rows), np.empty((n_classes, 4)))


@helper
def known_bins(scoring: ScoreWorkspace, cases: Cases, sample: NodeRows, feature: int) -> Known:
    """Return a column's bins, and put them all on the right side."""
    ranks, unknown, bins, sides = cases.ranks[feature], cases.n_ranks[feature], scoring.bins, scoring.sides
    if (unknown + 1) * len(sample.totals) <= min(len(scoring.histogram), _BINS_PER_ROW * (len(sample.rows) + 8)):
        count = _count_bins(scoring, sample, ranks, unknown + 1)
    else:
        count = _sort_bins(scoring, sample, ranks)
    for c in range(len(sample.totals)):
        sides[c, _LEFT], sides[c, _RIGHT], sides[c, _LEFT_TERM] = 0.0, sample.totals[c], 0.0
    weight, terms = sample.weight, 0.0
    while count > 0 and bins.rank[count - 1] == unknown:
        count -= 1
        sides[bins.label[count], _RIGHT] -= bins.weight[count]
        weight -= bins.weight[count]
    if count > 0 and bins.rank[0] == bins.rank[count - 1]:
        count = 0  # a constant column offers no test
    for c in range(len(sample.totals) if count else 0):
        sides[c, _RIGHT_TERM] = x_log_x(cases.x_log_x, sides[c, _RIGHT])
        terms += sides[c, _RIGHT_TERM]
    return Known(ClassBins(bins.rank[:count], bins.label[:count], bins.weight[:count]), weight, terms)


@helper
def _count_bins(scoring: ScoreWorkspace, sample: NodeRows, ranks: Ints, n_ranks: int) -> int:
    histogram, bins, width = scoring.histogram, scoring.bins, len(sample.totals)
    for i in range(len(sample.rows)):
        histogram[ranks[sample.rows[i]] * width + sample.labels[i]] += sample.weights[i]
    count = rank = c = 0
    for place in range(n_ranks * width):
        weight, histogram[place] = histogram[place], 0.0
        bins.rank[count], bins.label[count], bins.weight[count] = rank, c, weight
        count += weight > 0
        wraps = c + 1 == width
        rank, c = rank + wraps, (c + 1) * (1 - wraps)
    return count


@helper
def _sort_bins(scoring: ScoreWorkspace, sample: NodeRows, ranks: Ints) -> int:
    bins, count = scoring.bins, len(sample.rows)
    for i in range(count):
        scoring.sorter.entries[i] = ranks[sample.rows[i]] << RANK_SHIFT | i
    entries = sort_entries(scoring.sorter, count)
    for j in range(count):
        i = entries[j] & POSITION
        bins.rank[j], bins.label[j] = entries[j] >> RANK_SHIFT, sample.labels[i]
        bins.weight[j] = sample.weights[i]
    return count


@helper
def split_information(table: Floats, whole: float, known: float, terms: float) -> float:
    """Return the entropy of a test's outcomes, missing included. `terms` sums x log x over the branches."""
    return (x_log_x(table, whole) - terms - x_log_x(table, whole - known)) / whole


@helper
def score_cuts(table: Floats, sides: Floats, known: Known, whole: float, least: float, hurdles: Hurdles) -> Score:
    """Score the cut of highest gain that leaves enough on each side, less the cost of naming it.

    `whole` is the node's weight, and `least` the weight that each side must hold.
    """
    rank, label, weight = known.bins
    before, terms = x_log_x(table, known.weight) - known.terms, known.terms
    left = best = best_left = 0.0
    n_cuts, place, first, last = 0, -1, 0, 0
    for j in range(len(rank) - 1):
        side = sides[label[j]]
        side[_LEFT] += weight[j]
        side[_RIGHT] -= weight[j]
        left += weight[j]
        left_term, right_term = x_log_x(table, side[_LEFT]), x_log_x(table, side[_RIGHT])
        terms += left_term - side[_LEFT_TERM] + (right_term - side[_RIGHT_TERM])
        side[_LEFT_TERM], side[_RIGHT_TERM] = left_term, right_term
        if (rank[j] < rank[j + 1]) & reaches(left, least) & reaches(known.weight - left, least):
            n_cuts, first, last = n_cuts + 1, first if n_cuts else j, j
            saved = before + terms - x_log_x(table, left) - x_log_x(table, known.weight - left)
            if saved > best + TIE * whole:
                best, best_left, place = saved, left, j
    if place < 0:
        return NO_SCORE
    choices = float(n_cuts)
    if hurdles.fewer_cuts:
        # A cut in a wide gap is named by a rough position.
        gaps = (rank[len(rank) - 1] - rank[0]) / (rank[place + 1] - rank[place])
        choices = min(gaps, float(n_cuts - _cuts_within_a_class(known.bins, first, last)))
    gain = (best - hurdles.threshold * math.log2(choices)) / whole
    if gain <= TIE:
        return NO_SCORE
    branches = x_log_x(table, best_left) + x_log_x(table, known.weight - best_left)
    return Score(gain, split_information(table, whole, known.weight, branches), rank[place], rank[place + 1])


@helper
def _cuts_within_a_class(bins: ClassBins, first: int, last: int) -> int:
    """Count the cuts after bin `first`, up to `last`, between ranks that hold one and the same class.

    Moving such a cut to an end of its run of one class loses no gain, so none needs a name.
    """
    rank, label, _ = bins
    count = run = before = start = 0  # where the run of one class, the previous rank and this one start
    for j in range(1, len(rank)):
        ends = rank[j - 1] < rank[j]
        count += ends & (run <= before) & (first < start - 1) & (start - 1 <= last)
        before, start = where(ends, start, before), where(ends, j, start)
        run = where(label[j - 1] != label[j], j, run)
    return count + ((run <= before) & (first < start - 1) & (start - 1 <= last))


@helper
def score_levels(table: Floats, sides: Floats, known: Known, whole: float, least: float) -> Score:
    """Score the test that gives each level a branch. Two branches must hold `least`."""
    rank, label, weight = known.bins
    terms = branches = size = 0.0
    n_large = first = 0
    for j in range(len(rank)):
        sides[label[j], _LEFT] += weight[j]
        size += weight[j]
        if j + 1 == len(rank) or rank[j] < rank[j + 1]:
            for i in range(first, j + 1):
                terms += x_log_x(table, sides[label[i], _LEFT])
                sides[label[i], _LEFT] = 0.0
            branches += x_log_x(table, size)
            n_large += reaches(size, least)
            first, size = j + 1, 0.0
    if n_large < 2:
        return NO_SCORE
    gain = (x_log_x(table, known.weight) - known.terms - branches + terms) / whole
    return Score(gain, split_information(table, whole, known.weight, branches), 0, 0)
