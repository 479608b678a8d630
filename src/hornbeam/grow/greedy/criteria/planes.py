"""What the histogram search asks of a criterion, beyond `Criterion`.

A *cell* is one bucket of a histogram. Each sum that a criterion needs of the cells is kept in its own *plane*.
"""

from typing import Any, NamedTuple, Protocol

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.greedy.criteria.interface import Criterion, Side, Totals
from hornbeam.jit import dispatched
from hornbeam.jit.lanes import FLOATS

MOST_CELLS = 259 * FLOATS  # in a plane: eight features with a cell for every code, or about that
CHUNK = 512  # rows that are deposited together; their codes stay in the cache while all features read them


class Filling(NamedTuple):
    """Where rows are deposited."""

    planes: Longs  # flat; integers add faster than floats
    stride: int  # from one plane to the next
    parts: Longs  # room for two numbers per row of a chunk


class Planar(Criterion, Protocol):
    """The methods behind the functions below, which kernels call instead."""

    def count_planes(self, totals: Totals, bounded: bool) -> int: ...
    def prepare_rows(self, totals: Totals, span: tuple[int, int], filling: Filling) -> None: ...
    def load_row(self, totals: Totals, filling: Filling, place: tuple[int, int]) -> Any: ...
    def deposit(self, cell: int, row: Any) -> None: ...
    def collect(self, planes: Longs, n_cells: int, bounded: bool) -> None: ...
    def list_rows(self, totals: Totals, size: int, planes: Floats) -> None: ...
    def side_at(self, totals: Totals, sums: Floats, cell: int) -> Side: ...
    def edge_ceilings(self, totals: Totals, sums: Floats, cell: int) -> tuple[Any, Any]: ...
    def cells_may_beat(self, totals: Totals, sums: Floats, cell: int, floor: float) -> int: ...


@dispatched
def count_planes(criterion: Planar, totals: Totals, bounded: bool) -> int:
    """Return how many planes rows are deposited in. They must be `bounded` if `cells_may_beat` is to be asked."""
    return criterion.count_planes(totals, bounded)


@dispatched
def prepare_rows(criterion: Planar, totals: Totals, span: tuple[int, int], filling: Filling) -> None:
    """Do for a chunk of rows, given by its start and size, whatever speeds `load_row`."""
    criterion.prepare_rows(totals, span, filling)


@dispatched
def load_row(criterion: Planar, totals: Totals, filling: Filling, place: tuple[int, int]) -> Any:
    """Return a row as `deposit` takes it, given the start of the prepared chunk and its place in that."""
    return criterion.load_row(totals, filling, place)


@dispatched
def deposit(criterion: Planar, cell: int, row: Any) -> None:
    """Add a row to a cell."""
    criterion.deposit(cell, row)


@dispatched
def collect(criterion: Planar, planes: Longs, n_cells: int, bounded: bool) -> None:
    """Bring to the planes whatever `deposit` has kept elsewhere."""
    criterion.collect(planes, n_cells, bounded)


@dispatched
def list_rows(criterion: Planar, totals: Totals, size: int, planes: Floats) -> None:
    """Write what each row adds to each plane, at the row's position."""
    criterion.list_rows(totals, size, planes)


@dispatched
def side_at(criterion: Planar, totals: Totals, sums: Floats, cell: int) -> Side:
    """Start over, with a cell and those before it on the left. `sums` holds the planes' running sums."""
    return criterion.side_at(totals, sums, cell)


@dispatched
def edge_ceilings(criterion: Planar, totals: Totals, sums: Floats, cell: int) -> tuple[Any, Any]:
    """Return lanes with the left weight of the cuts after `cell` and the next ones, and at least their gain."""
    return criterion.edge_ceilings(totals, sums, cell)


@dispatched
def cells_may_beat(criterion: Planar, totals: Totals, sums: Floats, cell: int, floor: float) -> int:
    """Return a bit for `cell` and each next one, clear only if no cut through it gains more than `floor`."""
    return criterion.cells_may_beat(totals, sums, cell, floor)
