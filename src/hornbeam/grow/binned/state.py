"""All that the threads share while a tree grows."""

from typing import NamedTuple

from hornbeam.arrays import Array, Bytes, Floats, Ints, Longs
from hornbeam.grow.binned.bundles import Bundles
from hornbeam.grow.binned.gradients import Derivatives
from hornbeam.grow.binned.table import BinnedTable
from hornbeam.grow.binned.words import WordLayout
from hornbeam.grow.greedy.frontier import Frontier

# The stages of a tree. Each is a job with a task for each shard.
DIFFERENTIATE, FILL_ROOT, SEARCH, SPLIT, ADD_UP, UPDATE, DONE = range(7)

# The items of `Boosting.job`.
STAGE = 0
SEED = 1  # of the tree
LINE = 2  # of the gradients that are searched
SLOT = 3  # the first that the tree predicts
N_COLUMNS = 4  # that the tree may use
N_NODES = 5  # so far
N_QUEUED = 6  # the splits in the heap
N_FREE = 7  # the histograms that no node holds
PARENT = 8  # the node that is being split
SMALL, LARGE = 9, 10  # its children with fewer and with more rows; at the root, that and UNSET
SEARCHES = 11  # whether those children are searched
JOB_SIZE = 12

UNSET = -1


class BinnedLimits(NamedTuple):
    """How a tree grows. Hessians are in the loss's own units."""

    max_leaves: int
    is_best_first: bool  # if not, the leaves are not limited, and small nodes go first to keep few histograms
    max_depth: int
    min_leaf: int  # rows
    min_hessian: float  # of a leaf
    l2: float  # added to a leaf's Hessian
    max_step: float  # of a leaf, before the learning rate
    learning_rate: float
    column_share: float  # that each node tries
    row_share: int  # that each round's splits are chosen on, in 256ths; leaves take their values from all rows
    random_cuts: float  # the chance that a node tries one random cut of each column
    direction: Longs  # per column, for monotonic trees; else empty
    set_start: Longs  # the sets of features that may interact, in CSR layout; empty if all may
    set_feature: Longs


class BinnedNodes(NamedTuple):
    """The tree as it grows. Every array has an item for each node."""

    parent: Longs
    depth: Longs
    word: Longs  # the sum of its rows'
    leaf: Longs  # the number that its rows have in `leaf_of`, while it is a leaf
    histogram: Longs  # its line in the pool, while it may split
    low: Floats  # see `Scoring`
    high: Floats
    gain: Floats  # of its best cut, in the loss's units
    column: Longs  # of that cut
    last_bin: Longs
    way: Longs  # see `ColumnCut`
    left: Longs
    links: Ints  # the lines `feature`, `child`, `missing` and `n_rows` of a `Tree`
    amounts: Floats  # and `threshold`, `weight` and `impurity`
    values: Floats  # (nodes, slots of the tree)


FEATURE, CHILD, MISSING, N_ROWS = range(4)
THRESHOLD, WEIGHT, IMPURITY = range(3)


class Shards(NamedTuple):
    """A line for each thread's part of the work: a run of spans of rows, and a run of bundles."""

    first_span: Longs  # (shards + 1)
    first_bundle: Longs  # (shards + 1)
    status: Longs  # of its task: idle, posted or taken
    filled: Longs  # a histogram with a `STRIDE` for each bundle. It is clear between splits.
    unbundled: Longs  # one column's bins; clear likewise
    rows: Ints  # of a chunk
    spare: Longs  # two lines for each shard, each with room for a chunk or for all columns
    floats: Floats  # for gains, for a softmax, or for a span's sums by leaf
    found: Longs  # what a task reports: see below
    scores: Floats  # of the best cut of either child


# The items of `Shards.found`: the rows that were listed, and the sum of their words; then for either child, the
# column, last bin, way for missing values and left word of the best cut.
N_LISTED, LISTED_SUM, CUTS = range(3)
CUT_SIZE = 4


class BinnedRows(NamedTuple):
    """The rows' state. *Spans* of them are fixed, so sums of floats do not depend on the number of threads."""

    n_training: int  # the rest are held out, and only have their raw scores kept up to date
    span_start: Longs  # (spans + 1), in multiples of 64
    drawn: Longs  # a bit for each row that this round's trees grow on
    words: Longs
    leaf_of: Array  # each row's leaf
    sizes: Floats  # (spans, 3 for each line of gradients): the sums of sizes that `set_scale` takes
    sums: Floats  # (spans, leaves times sums): each slot's gradient and Hessian, then the weight and a spare


class Boosting(NamedTuple):
    """A run's table, scores and workspace."""

    table: BinnedTable
    bundles: Bundles
    derivatives: Derivatives  # with a further line of gradients, if they are sketched
    rows: BinnedRows
    limits: BinnedLimits
    layout: WordLayout
    nodes: BinnedNodes
    shards: Shards
    frontier: Frontier
    job: Longs  # see above
    scale: Floats  # of the words
    sketch: Floats  # the direction in which a tree for all slots is searched; or empty
    pool: Longs  # histograms as running sums, a line for each
    free: Longs  # a stack of the pool's lines
    columns: Longs  # those that the tree may use come first
    tried: Bytes  # (2, columns): whether either child tries each
    marks: Bytes  # per feature, for interaction constraints
    places: Ints  # (reordered columns, 256): the tree's orders
    steps: Floats  # (slots of the tree, leaves): each leaf's value before the learning rate
