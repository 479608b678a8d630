"""The class shares of inner nodes. A tree stores only its leaves', and these kernels pool them by weight."""

from typing import NamedTuple

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.jit import borrow, helper, short_loop_kernel


class Pool(NamedTuple):
    """Lists of classes: first the leaves' shares, and then room for the class weights of some inner nodes."""

    first: Longs  # per node, where its list starts
    size: Longs  # per node; zero for an inner node that has not been pooled
    slot: Ints
    amount: Floats
    place: Longs  # per slot, where it was last written; -1 at the start
    waiting: Longs  # room for every node


@short_loop_kernel
def pool_densely(
    parents: Longs, counts: Ints, weights: Floats, listed: tuple[Ints, Ints, Floats], result: Floats
) -> None:
    """From the leaves up. An inner node's row holds weights of classes until it has passed them to its parent."""
    parent, n_branches, weight, (start, slot, share), out = borrow((parents, counts, weights, listed, result))
    for node in range(len(parent) - 1, -1, -1):
        for k in range(start[node], start[node + 1]):
            out[node, slot[k]] += share[k]
            if node:
                out[parent[node], slot[k]] += share[k] * weight[node]
        for k in range(out.shape[1] if n_branches[node] else 0):
            if node:
                out[parent[node], k] += out[node, k]
            out[node, k] /= weight[node]


@short_loop_kernel
def pool_sparsely(tree: tuple[Ints, Ints, Floats], inner: Longs, room: Pool, used: int) -> None:
    """List the class weights of some ascending inner nodes, from the last, so that those above can use them."""
    (child, n_branches, weight), nodes, pool = borrow((tree, inner, room))
    end = used
    for i in range(len(nodes) - 1, -1, -1):
        first, n_waiting = end, 1
        pool.waiting[0] = nodes[i]
        while n_waiting:
            n_waiting -= 1
            node = pool.waiting[n_waiting]
            end = _add_list(pool, node, 1.0 if n_branches[node] else weight[node], (first, end))
            for branch in range(0 if pool.size[node] else n_branches[node]):
                pool.waiting[n_waiting] = child[node] + branch
                n_waiting += 1
        pool.first[nodes[i]], pool.size[nodes[i]] = first, end - first


@helper
def _add_list(pool: Pool, node: int, factor: float, span: tuple[int, int]) -> int:
    """Add a node's list to the one that is being written in `span`, and return where that then ends."""
    first, end = span
    for k in range(pool.first[node], pool.first[node] + pool.size[node]):
        slot = pool.slot[k]
        if pool.place[slot] < first:
            pool.place[slot], pool.slot[end], pool.amount[end] = end, slot, 0.0
            end += 1
        pool.amount[pool.place[slot]] += pool.amount[k] * factor
    return end
