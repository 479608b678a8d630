"""Running the grower over a tree: on one thread, or on several that share its subtrees."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from typing import NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Bytes, Ints
from hornbeam.grow.greedy.grower import NEXT_NODE, START, Grower, GrowingNodes, Limits
from hornbeam.grow.greedy.search.levels import ROWS_PER_CALL, LevelSearch
from hornbeam.jit import kernel
from hornbeam.threads import Pool

_SMALLEST_SHARED = 2048  # rows; a smaller subtree is grown in about the time that handing it out takes
_SUBTREES_PER_THREAD = 8

Grow: TypeAlias = Callable[[Grower, int, int, int, Bytes], bool]  # the kernel `grower.grow`


class Grown(NamedTuple):
    nodes: GrowingNodes
    n_nodes: int  # that are in use
    levels: Ints | None  # the lines of a LevelLog


def is_worth_sharing(n_rows: int, limits: Limits, n_threads: int) -> bool:
    """Return whether several threads can help. Best-first growth has one order of work."""
    return n_threads > 1 and n_rows >= 4 * _SMALLEST_SHARED and not limits.max_leaves


def grow_alone(grow: Grow, grower: Grower, stop: Bytes) -> Grown:
    """Grow the tree whose root is open."""
    levels = _run(grow, grower, 0, 1, stop)
    return Grown(grower.nodes, int(grower.workspace.progress[NEXT_NODE]), levels)


def grow_together(
    grow: Grow, own_grower: Callable[[], Grower], nodes: GrowingNodes, n_threads: int, stop: Bytes
) -> Grown:
    """Grow the same tree as `grow_alone`. Each thread's grower shares the sample and `nodes`.

    Large nodes are split one by one, and small ones grown into whole subtrees. A subtree of the rows from s on
    numbers its nodes from 2 s + 1, and the children of a large node take the pair below their boundary's.
    """
    large = max(_SMALLEST_SHARED, int(nodes.n_rows[0]) // (_SUBTREES_PER_THREAD * n_threads))

    def visit(node: int) -> tuple[list[int], Ints | None]:
        grower, start = own_grower(), int(nodes.tasks[node, START])
        if nodes.n_rows[node] <= large:
            return [], _run(grow, grower, node, 2 * start + 1, stop)
        first = 2 * start + 1
        if grow(grower, node, first, 1, stop) or stop[0]:
            return [], _drain(grower)
        return _move_children(nodes, node, first), _drain(grower)

    logs = []
    with Pool(n_threads) as pool:
        running = {pool.submit(visit, 0)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for children, levels in (future.result() for future in done):
                running.update(pool.submit(visit, child) for child in children)
                logs += [] if levels is None else [levels]
    if stop[0]:
        raise InterruptedError("The fit was stopped.")
    return _renumber(nodes, np.concatenate(logs) if logs else None)


def _run(grow: Grow, grower: Grower, root: int, first_child: int, stop: Bytes) -> Ints | None:
    """Grow a whole subtree, and return the levels that it lists."""
    logs, is_complete = [], False
    while not is_complete:
        is_complete, root = grow(grower, root, first_child, ROWS_PER_CALL, stop), -1
        if stop[0]:
            raise InterruptedError("The fit was stopped.")
        logs += [] if (levels := _drain(grower)) is None else [levels]
    return np.concatenate(logs) if logs else None


def _drain(grower: Grower) -> Ints | None:
    return grower.search.log.drain() if isinstance(grower.search, LevelSearch) else None


def _move_children(nodes: GrowingNodes, node: int, first: int) -> list[int]:
    """Move a node's open children out of the numbers that their own subtrees will use."""
    new = 2 * int(nodes.tasks[first + 1, START]) - 1
    for array in (nodes.n_rows, nodes.tasks, nodes.bounds):
        array[new : new + 2] = array[first : first + 2]
    nodes.child[node] = new
    return [new, new + 1]


def _renumber(nodes: GrowingNodes, levels: Ints | None) -> Grown:
    order, stack, new_number = np.empty((3, len(nodes.child)), np.int32)
    order = order[: _order_of_growth(nodes.child, order, stack, new_number)]
    moved = {name: getattr(nodes, name) for name in GrowingNodes._fields[: GrowingNodes._fields.index("slots")]}
    nodes = nodes._replace(**{name: array.take(order, axis=0) for name, array in moved.items() if len(array)})
    new_number.take(nodes.child, out=nodes.child)
    if levels is not None:
        levels[:, 0] = new_number[levels[:, 0]]
    return Grown(nodes, len(order), levels)


@kernel
def _order_of_growth(child: Ints, order: Ints, stack: Ints, new_number: Ints) -> int:
    """List the nodes as one thread would have numbered them, and each one's new number. Return how many."""
    order[0] = stack[0] = new_number[0] = 0
    count = n_waiting = 1
    while n_waiting:
        n_waiting -= 1
        first = child[stack[n_waiting]]
        if first:
            for branch in range(2):
                order[count + branch] = stack[n_waiting + 1 - branch] = first + branch
                new_number[first + branch] = count + branch
            count, n_waiting = count + 2, n_waiting + 2
    return count
