"""The nodes that wait: a stack of those to visit, and a heap of splits for best-first growth."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints
from hornbeam.jit import helper


class Frontier(NamedTuple):
    stack: Ints  # nodes, the next to visit last
    heap: Ints  # nodes, the greatest priority first
    priority: Floats  # per node


def new_frontier(n_nodes: int, best_first: bool) -> Frontier:
    queued = n_nodes if best_first else 0
    return Frontier(np.empty(n_nodes, np.int32), np.empty(queued, np.int32), np.empty(queued))


@helper
def push(frontier: Frontier, size: int, node: int) -> None:
    """Add a node, whose priority is set, to a heap of `size` nodes."""
    _, heap, priority = frontier
    while size and priority[heap[(size - 1) >> 1]] < priority[node]:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = node


@helper
def pop(frontier: Frontier, size: int) -> int:
    """Remove and return the first of a heap of `size` nodes."""
    _, heap, priority = frontier
    first, last, at, below = heap[0], heap[size - 1], 0, 1
    while below < size - 1:
        below += below + 1 < size - 1 and priority[heap[below + 1]] > priority[heap[below]]
        if priority[heap[below]] <= priority[last]:
            break
        heap[at] = heap[below]
        at, below = below, 2 * below + 1
    heap[at] = last
    return int(first)
