"""Trees of CASE expressions."""

import math
from collections.abc import Sequence

import numpy as np

from hornbeam.model.tree import Tree

_FEW_KEYS = 16
_FAN_OUT = 8


def as_search(subject: str, keys: Sequence[str], results: Sequence[str], otherwise: str) -> str:
    """Return the CASE that gives the result of the key that `subject` equals. The keys ascend."""
    if len(keys) <= _FEW_KEYS:
        whens = "".join(f" WHEN {key} THEN {result}" for key, result in zip(keys, results, strict=True))
        return f"CASE {subject}{whens} ELSE {otherwise} END"
    size = max(_FEW_KEYS, math.ceil(len(keys) / _FAN_OUT))
    starts = range(0, len(keys), size)
    *parts, last = (as_search(subject, keys[k : k + size], results[k : k + size], otherwise) for k in starts)
    whens = "".join(f" WHEN {subject} < {keys[k]} THEN {part}" for k, part in zip(starts[1:], parts, strict=True))
    return f"CASE{whens} ELSE {last} END"


def as_cases(tree: Tree, tests: Sequence[str], results: Sequence[str]) -> str:
    """Return the CASE that gives each leaf's result. `tests` has the condition that leads to each node.

    The most deeply nested branch of a split continues its parent's list of WHENs instead of opening a CASE of its
    own. So a tree of any depth nests no deeper than the logarithm of its leaves, which every parser takes.
    """
    first, count = tree.child.tolist(), tree.n_branches.tolist()
    # For each node: its WHENs from last to first, its ELSE, and its depth of nesting.
    whens: list[list[str]] = [[] for _ in first]
    otherwise, depth = list(results), [0] * len(first)

    def closed(node: int) -> str:
        listed, whens[node] = whens[node], []
        return f"CASE{''.join(reversed(listed))} ELSE {otherwise[node]} END" if listed else otherwise[node]

    for node in reversed(np.flatnonzero(count).tolist()):
        children = range(first[node], first[node] + count[node])
        last = max(reversed(children), key=depth.__getitem__)
        whens[node], otherwise[node], depth[node] = whens[last], otherwise[last], depth[last]
        for child in reversed(children):
            if child != last and (depth[last] or otherwise[child] != otherwise[last]):
                whens[node].append(f" WHEN {tests[child]} THEN {closed(child)}")
                depth[node] = max(depth[node], depth[child] + 1)
    return closed(0)
