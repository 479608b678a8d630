"""The class shares of inner nodes. A tree stores only its leaves', and these kernels pool them by weight."""

from typing import NamedTuple

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.jit import helper, short_loop_kernel


class Children(NamedTuple):
    """The fields of a `Tree` that say how its nodes nest."""

    child: Ints  # the first one
    n_branches: Ints  # zero at a leaf
    weight: Floats  # of the node's training rows


class ClassLists(NamedTuple):
    """Lists of classes: first the leaves' shares, and then the class weights of some inner nodes."""

    first: Longs  # per node, where its list starts
    size: Longs  # per node; zero for an inner node that has not been pooled
    slot: Ints  # the class of each entry
    amount: Floats  # its share or weight
    place: Longs  # per slot, where it was last written; -1 at the start
    stack: Longs  # long enough for every node


@short_loop_kernel
def pool_densely(tree: Children, parent: Longs, start: Ints, slot: Ints, share: Floats, out: Floats) -> None:
    """From the leaves up. An inner node's row holds weights of classes until it has passed them to its parent."""
    for node in range(len(parent) - 1, -1, -1):
        for k in range(start[node], start[node + 1]):
            out[node, slot[k]] += share[k]
            if node:
                out[parent[node], slot[k]] += share[k] * tree.weight[node]
        for k in range(out.shape[1] if tree.n_branches[node] else 0):
            if node:
                out[parent[node], k] += out[node, k]
            out[node, k] /= tree.weight[node]


@short_loop_kernel
def pool_sparsely(tree: Children, nodes: Longs, lists: ClassLists, used: int) -> None:
    """List the class weights of some ascending inner nodes, from the last, so that those above can use them."""
    end = used
    for i in range(len(nodes) - 1, -1, -1):
        first, n_stacked = end, 1
        lists.stack[0] = nodes[i]
        while n_stacked:
            n_stacked -= 1
            node = lists.stack[n_stacked]
            end = _add_list(lists, node, 1.0 if tree.n_branches[node] else tree.weight[node], first, end)
            for branch in range(0 if lists.size[node] else tree.n_branches[node]):
                lists.stack[n_stacked] = tree.child[node] + branch
                n_stacked += 1
        lists.first[nodes[i]], lists.size[nodes[i]] = first, end - first


@helper
def _add_list(lists: ClassLists, node: int, factor: float, first: int, end: int) -> int:
    """Add a node's list to the one that is being written from `first` to `end`, and return where it then ends."""
    for k in range(lists.first[node], lists.first[node] + lists.size[node]):
        slot = lists.slot[k]
        if lists.place[slot] < first:
            lists.place[slot], lists.slot[end], lists.amount[end] = end, slot, 0.0
            end += 1
        lists.amount[lists.place[slot]] += lists.amount[k] * factor
    return end
