"""A tree as DuckDB's lists.

DuckDB sets aside some kilobytes per thread for each WHEN, which a large forest cannot afford. A list takes a few
bytes per item.
"""

from itertools import pairwise

import numpy as np

from hornbeam.arrays import Array
from hornbeam.export.levels import listed_levels
from hornbeam.export.thresholds import as_thresholds, features_of, splits_by_order
from hornbeam.model.tree import Tree

_MAX_DEPTH = 200  # every row takes as many steps as the deepest leaf needs


def as_list(values: Array) -> str:
    """Return a list, with NULL for NaN. Cast from text it is one constant, and not an expression for each item."""
    return f"('[{','.join(_items(values))}]'::{_type(values)}[])"


def as_lists(values: Array, start: Array) -> str:
    """Return a list of lists, given in CSR layout."""
    items = _items(values)
    lists = ",".join(f"[{','.join(items[first:end])}]" for first, end in pairwise(start.tolist()))
    return f"('[{lists}]'::{_type(values)}[][])"


def _items(values: Array) -> list[str]:
    return [repr(value) if value == value else "NULL" for value in values.tolist()]


def _type(values: Array) -> str:
    return "DOUBLE" if values.dtype.kind == "f" else "INTEGER"


def walk_through_lists(tree: Tree, stored: dict[int, str]) -> tuple[str, str] | None:
    """Return the list of a row's values, and its leaf, counted from one, in terms of that list as ``{row}``.

    `stored` names the columns that already hold a row's place, from one, in some features' orders. The result is
    None for a tree that is too deep.
    """
    if (depth := int(tree.depths().max())) > _MAX_DEPTH:
        return None
    plain = features_of(tree, ~splits_by_order(tree))
    column, threshold, tables = as_thresholds(tree, plain)
    values = [f"x{feature}" for feature in plain]
    for feature, [places] in tables:
        if feature in stored:
            values.append(f"{stored[feature]} - 1")
        else:
            values.append(f"{as_list(np.where(places < 0, np.nan, places))}[x{feature} + 1]")
    value = f"{{row}}[{as_list(column + 1)}[n]]"
    # A leaf is its own first child, and no value is above its threshold.
    first = as_list(np.where(tree.is_leaf, np.arange(tree.n_nodes), tree.child) + 1)
    ways = [f"({value} > {as_list(np.where(tree.is_leaf, np.inf, threshold))}[n])::INTEGER"]
    if len((listed := listed_levels(tree)).node):
        start = np.searchsorted(listed.node, np.arange(tree.n_nodes + 1))
        found = f"list_position({as_lists(listed.level, start)}[n], {value}::INTEGER)"
        ways.append(f"{as_list(listed.branch)}[{as_list(start * (np.diff(start, append=0) > 0))}[n] + {found}]")
    step = f"{first}[n] + coalesce({', '.join(ways)}, {as_list(tree.missing)}[n])"
    return f"[{', '.join(values)}]::DOUBLE[]", f"list_reduce(range({depth}), lambda n, i: {step}, 1)"
