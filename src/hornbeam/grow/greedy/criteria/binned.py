"""What the histogram search asks of a criterion, beyond `Criterion`.

A histogram's *bin* holds some of a node's rows. A *statistic* is one of the sums that a criterion needs of each
bin, such as a class's weight. Each statistic has an array of its own, with an item per bin.
"""

from typing import Any, NamedTuple, Protocol

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.greedy.criteria.interface import Criterion, Side, Totals
from hornbeam.jit import dispatched
from hornbeam.jit.lanes import FLOATS

MOST_BINS = 259 * FLOATS  # per statistic: eight features with a bin for every code, or about that
CHUNK = 512  # rows that are binned together; their codes stay in the cache while all features read them


class Chunk(NamedTuple):
    """Up to CHUNK of a node's rows, by position."""

    start: int  # the first one's position
    size: int  # rows


class Filling(NamedTuple):
    """Where rows are added to their bins."""

    statistics: Longs  # flat; integers add faster than floats
    stride: int  # from one statistic to the next
    parts: Longs  # two numbers per row of a chunk, as `prepare_rows` leaves them


class Binned(Criterion, Protocol):
    """The methods behind the functions below, which kernels call instead. The other functions have defaults."""

    def count_statistics(self, totals: Totals, bounded: bool) -> int: ...
    def prepare_rows(self, totals: Totals, chunk: Chunk, filling: Filling) -> None: ...
    def load_row(self, totals: Totals, filling: Filling, chunk: Chunk, i: int) -> Any: ...
    def add_to_bin(self, bin: int, row: Any) -> None: ...
    def list_rows(self, totals: Totals, size: int, statistics: Floats) -> None: ...
    def side_at(self, totals: Totals, sums: Floats, bin: int) -> Side: ...
    def edge_ceilings(self, totals: Totals, sums: Floats, bin: int) -> tuple[Any, Any]: ...
    def bins_may_beat(self, totals: Totals, sums: Floats, bin: int, floor: float) -> int: ...


@dispatched
def count_statistics(criterion: Binned, totals: Totals, bounded: bool) -> int:
    """Return how many statistics `add_to_bin` adds to. They must be `bounded` for `bins_may_beat`."""
    return criterion.count_statistics(totals, bounded)


@dispatched
def prepare_rows(criterion: Binned, totals: Totals, chunk: Chunk, filling: Filling) -> None:
    """Do for a chunk of rows whatever speeds `load_row`."""
    criterion.prepare_rows(totals, chunk, filling)


@dispatched
def load_row(criterion: Binned, totals: Totals, filling: Filling, chunk: Chunk, i: int) -> Any:
    """Return the `i`-th row of the prepared chunk, in whichever form `add_to_bin` takes it."""
    return criterion.load_row(totals, filling, chunk, i)


@dispatched
def add_to_bin(criterion: Binned, bin: int, row: Any) -> None:
    """Add a row to a bin."""
    criterion.add_to_bin(bin, row)


@dispatched
def counts_rows(criterion: Binned) -> bool:
    """Return whether `add_to_bin` also counts the rows of each bin."""
    return False


@dispatched
def collect(criterion: Binned, statistics: Longs, n_bins: int, bounded: bool, row_counts: Longs) -> None:
    """Bring to the statistics whatever `add_to_bin` has kept elsewhere. `row_counts` is empty if not wanted."""


@dispatched
def list_rows(criterion: Binned, totals: Totals, size: int, statistics: Floats) -> None:
    """Write what each row adds to each statistic, at the row's position."""
    criterion.list_rows(totals, size, statistics)


@dispatched
def side_at(criterion: Binned, totals: Totals, sums: Floats, bin: int) -> Side:
    """Start over, with a bin and those before it on the left. `sums` holds the statistics' running sums."""
    return criterion.side_at(totals, sums, bin)


@dispatched
def edge_ceilings(criterion: Binned, totals: Totals, sums: Floats, bin: int) -> tuple[Any, Any]:
    """Return lanes with the left weight of the cuts after `bin` and the next ones, and at least their gain."""
    return criterion.edge_ceilings(totals, sums, bin)


@dispatched
def bins_may_beat(criterion: Binned, totals: Totals, sums: Floats, bin: int, floor: float) -> int:
    """Return a bit for `bin` and each next one, clear only if no cut through it gains more than `floor`."""
    return criterion.bins_may_beat(totals, sums, bin, floor)
