"""The nodes on the way to each row's leaves, as a sparse matrix."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from hornbeam.arrays import Array, Ints, Longs
from hornbeam.jit import short_loop_kernel
from hornbeam.model.routing import roots_of
from hornbeam.model.tree import Tree


class Ancestry:
    """The parent and the path length of every node of some trees, laid end to end."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._parents, depths = np.concatenate([tree.lineage() for tree in trees], axis=1, dtype=np.int32)
        self._lengths = depths + 1
        self._roots = roots_of(trees)

    def paths_to(self, leaves: Longs) -> sparse.csr_matrix:
        """Return a (rows, nodes) matrix with ones on the paths to a (rows, trees) matrix of leaves."""
        count, n_nodes = int(self._lengths.take(leaves + self._roots).sum()), len(self._parents)
        index = np.int32 if max(count, n_nodes) < 2**31 else np.int64
        nodes, starts = np.empty(count, index), np.empty(len(leaves) + 1, index)
        _climb(self._parents, self._lengths, self._roots, leaves, nodes, starts)
        return sparse.csr_matrix((np.ones(count, np.int64), nodes, starts), (len(leaves), n_nodes))


@short_loop_kernel
def _climb(parent: Ints, length: Ints, roots: Longs, leaves: Longs, nodes: Array, starts: Array) -> None:
    starts[0] = end = 0
    for row in range(len(leaves)):
        for tree in range(len(roots)):
            root = roots[tree]
            node, start = root + leaves[row, tree], end
            end += length[node]
            for place in range(end - 1, start - 1, -1):
                nodes[place] = node
                node = root + parent[node]
        starts[row + 1] = end
