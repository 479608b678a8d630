"""One tree as one SQL expression."""

from collections.abc import Sequence

import numpy as np

from hornbeam.arrays import Array
from hornbeam.data.schema import Schema
from hornbeam.export.thresholds import as_thresholds, has_levels, is_two_way
from hornbeam.model.tree import Tree

_MAX_LISTED_DEPTH = 200  # every row takes as many steps as the deepest leaf needs


def as_list(values: Array) -> str:
    """Return a DuckDB list. Cast from text it is one constant, and not one expression for each item."""
    items = ",".join(map(repr, values.tolist())).replace("nan", "NULL")
    return f"('[{items}]'::{'DOUBLE' if values.dtype.kind == 'f' else 'INTEGER'}[])"


def walk_through_lists(tree: Tree, schema: Schema) -> tuple[str, str] | None:
    """Return DuckDB's list of a row's values, and its leaf, counted from one, in terms of that list as ``{row}``.

    DuckDB sets aside some kilobytes per thread for each WHEN, which a large forest cannot afford. This form
    takes a few bytes per node. The result is None for a tree that it does not suit.
    """
    depth = int(tree.depths().max())
    if depth > _MAX_LISTED_DEPTH or not is_two_way(tree):
        return None
    plain = [f for f in np.unique(tree.feature[~tree.is_leaf]).tolist() if not has_levels(schema, f)]
    column, threshold, tables = as_thresholds(tree, schema, plain)
    values = [f"x{feature}" for feature in plain]
    values += [f"{as_list(way[1:])}[x{feature} + 1]" for feature, ways in tables.items() for way in ways.T]
    # A leaf is its own first child, and no value is above its threshold.
    first = as_list(np.where(tree.is_leaf, np.arange(tree.n_nodes), tree.child) + 1)
    value = f"{{row}}[{as_list(np.where(tree.is_leaf, 0, column) + 1)}[n]]"
    above = f"({value} > {as_list(np.where(tree.is_leaf, np.inf, threshold))}[n])::INTEGER"
    step = f"{first}[n] + coalesce({above}, {as_list(tree.missing)}[n])"
    return f"[{', '.join(values)}]::DOUBLE[]", f"list_reduce(range({depth}), lambda n, i: {step}, 1)"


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
