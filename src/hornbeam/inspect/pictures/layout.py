"""Which nodes of a tree are shown, and where they go from left to right."""

import heapq
from collections.abc import Collection, Mapping

from hornbeam.model.tree import Tree

Outline = dict[int, list[int]]  # the shown nodes, parents first, each with its shown children


def outline(
    tree: Tree, max_leaves: int | None, max_depth: int | None = None, path: Collection[int] = ()
) -> Outline:
    """Open the splits on `path`, and then those whose subtrees gain the most, while the ends stay few enough."""
    gains, depths = tree.sum_over_subtrees(tree.cost_drops()), tree.depths()
    shown: Outline = {0: []}
    waiting, n_ends = [(False, 0.0, 0)], 1
    while waiting:
        optional, _, node = heapq.heappop(waiting)
        children = tree.children(node)
        too_wide = optional and max_leaves is not None and n_ends + len(children) - 1 > max_leaves
        if not children or too_wide or (max_depth is not None and depths[node] >= max_depth):
            continue
        shown[node], n_ends = list(children), n_ends + len(children) - 1
        for child in children:
            shown[child] = []
            heapq.heappush(waiting, (child not in path, -float(gains[child]), child))
    return shown


def place(shown: Outline, widths: Mapping[int, float], gap: float) -> tuple[dict[int, float], float]:
    """Return each node's centre, and the width of the whole.

    Each subtree has a strip of its own, which holds its nodes at their `widths`, so nothing can overlap however
    far down the leaves are drawn.
    """
    span: dict[int, float] = {}
    centre: dict[int, float] = {}  # within the node's own strip
    offset = {0: 0.0}  # of the strip, within its parent's
    for node, children in reversed(shown.items()):
        end = -gap
        for child in children:
            offset[child], end = end + gap, end + gap + span[child]
        ends = [offset[child] + centre[child] for child in children] or [0.0]
        middle, half = (ends[0] + ends[-1]) / 2, widths[node] / 2
        shift = max(half - middle, 0.0)
        for child in children:
            offset[child] += shift
        centre[node], span[node] = middle + shift, max(end, middle + half) + shift
    for node, children in shown.items():
        for child in children:
            offset[child] += offset[node]
    return {node: offset[node] + centre[node] for node in shown}, span[0]
