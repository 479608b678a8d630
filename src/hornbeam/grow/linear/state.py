"""What the kernels of a model tree read and write. All numbers are in the units of the `Design`."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Ints, Longs, aligned_zeros
from hornbeam.jit.lanes import FLOATS

NO_RANK = -1  # of a missing value
N_BINS = 16  # of present values, in one pass of the search for a cut


class Design(NamedTuple):
    """A training set as the kernels take it. Each column is scaled by a power of two, so sums cannot overflow."""

    numbers: Floats  # (columns, rows), what formulas multiply; NaN is missing
    ranks: Ints  # (columns, rows), what splits compare
    target: Floats
    weight: Floats  # how many rows of evidence each row is
    has_repeats: bool  # whether the weights are numbers of rows for `Limits.min_rows` too
    n_fitted: Floats  # per column, the scores of levels that were fitted to these targets, beyond two


class Limits(NamedTuple):
    max_leaves: int
    max_depth: int
    max_terms: int
    min_rows: int  # in a leaf
    smoothing: float  # a factor on how far a formula leans on its parent's; zero gives plain least squares


class Reach(NamedTuple):
    """How far formulas go past the training rows."""

    extrapolation: float  # a share of the range that a column, or the target, has in the node
    lowest: float  # prediction in any node
    highest: float


class Terms(NamedTuple):
    """The terms of each node's formula, ``slope * (number - centre)``. Each field is a (nodes, terms) matrix."""

    feature: Longs  # -1 past the last
    slope: Floats
    centre: Floats  # the mean of the node's numbers
    low: Floats  # the least of them
    high: Floats  # the greatest
    gain: Floats  # by how much the term lowers the node's loss, after those before it


class Nodes(NamedTuple):
    """A tree that grows best first. Its split number k makes the nodes 2k + 1 and 2k + 2."""

    start: Longs  # of the node's segment of the rows
    stop: Longs
    depth: Longs
    child: Longs  # 0 at a leaf
    feature: Longs  # of the node's best split, even if it stays a leaf
    lower: Longs  # the highest rank on the left
    upper: Longs  # the lowest on the right, or NO_RANK if only missing values go there
    missing: Longs  # the branch for missing values
    gain: Floats  # of that split
    weight: Floats
    loss: Floats  # the weighted sum of the squared errors of the node's formula
    intercept: Floats
    lowest: Floats  # of the node's targets
    highest: Floats
    terms: Terms

    @classmethod
    def blank(cls, limits: Limits) -> "Nodes":
        size = 2 * limits.max_leaves - 1
        shape = size, limits.max_terms
        terms = Terms(np.full(shape, -1), *np.zeros((5, *shape)))
        return cls._make([*np.zeros((8, size), np.int64), *np.zeros((6, size)), terms])


class Columns(NamedTuple):
    """What the selection of one node's terms knows of each column."""

    centre: Floats
    low: Floats
    high: Floats
    square: Floats  # the sum of its squares
    support: Floats  # the share of those that would be left without the row that lies farthest out
    free: Floats  # the part of that which the chosen columns do not explain
    product: Floats  # of that part with the target
    factor: Floats  # (terms, columns): its share in each chosen column's own part, as in a Cholesky factor


class Workspace(NamedTuple):
    """Vectors over one node's rows are times the roots of their weights, and padded with zeros to whole lanes."""

    rows: Longs  # in which each node has a segment
    spare: Longs  # for a split's right side; before that, the ranks of the column that is searched
    fitted: Floats  # for each row of the design, the prediction of its node
    root: Floats  # of each weight
    block: Floats  # (columns, rows), centred, with zero for a missing value
    residual: Floats  # the centred target, and in the end the errors
    columns: Columns
    chosen: Longs  # the columns that explain the node's targets best, in order; -1 past the last
    leading: Longs  # the first fit's `chosen`, which the search for a cut takes
    solution: Floats  # for each of those, first its own part's product with the target, and then its slope
    lines: Floats  # (rows, lanes): what the search for a cut regresses, with the residual last
    moments: Floats  # (matrices, lanes * lanes): sums of products of `lines`, for each bin and for the sides
    counts: Longs  # of rows, for each of those
    stop: Bytes  # the flag that asks for an end

    @classmethod
    def blank(cls, design: Design, rows: Longs, limits: Limits, stop: Bytes) -> "Workspace":
        (n_columns, n_all), padded = design.numbers.shape, len(rows) + -len(rows) % FLOATS
        n_chosen, n_matrices = max(limits.max_terms, FLOATS), N_BINS + 8
        vectors = aligned_zeros((n_columns + 2, padded), np.float64)
        return cls(
            rows.copy(),
            np.empty_like(rows),
            np.zeros(n_all),
            vectors[0],
            vectors[2:],
            vectors[1],
            Columns._make([*np.zeros((7, n_columns)), np.zeros((n_chosen, n_columns))]),
            np.empty(n_chosen, np.int64),
            np.empty(n_chosen, np.int64),
            np.empty(n_chosen),
            aligned_zeros((padded, FLOATS), np.float64),
            aligned_zeros((n_matrices, FLOATS * FLOATS), np.float64),
            np.zeros(n_matrices, np.int64),
            stop,
        )
