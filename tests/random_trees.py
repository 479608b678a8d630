"""Seeded trees with every kind of node, made without a learner."""

import numpy as np

from hornbeam.model.leaves import Numbers
from hornbeam.model.tree import LevelSplits, Tree

N_FEATURES, N_LEVELS = 5, 5
LISTED, ORDERED = 3, 4  # the features that split by lists of levels and by an order; the others are numbers


def random_tree(rng, n_splits, n_outputs=1):
    """A regression tree with multiway nodes, unlisted levels, empty leaves and shared-out missing values."""
    nodes = [{"weight": 100.0, "impurity": 1.0}]
    for _ in range(n_splits):
        node = nodes[rng.choice([k for k, n in enumerate(nodes) if "feature" not in n and n["weight"]])]
        feature = int(rng.integers(N_FEATURES))
        n_branches = int(rng.integers(2, 5)) if feature == LISTED else 2
        threshold = {LISTED: np.nan, ORDERED: rng.integers(3) + 0.5}.get(feature, rng.normal())
        node |= {"feature": feature, "threshold": threshold, "child": len(nodes)}
        node["missing"] = rng.integers(-1, n_branches)
        if feature == LISTED:
            node["levels"] = np.sort(rng.choice(N_LEVELS, 4, replace=False))
            node["branches"] = rng.permutation(np.arange(4) % n_branches)
        shares = rng.random(n_branches) * (np.arange(n_branches) < 3)
        nodes += [
            {"weight": node["weight"] * share, "impurity": node["impurity"] * rng.random()}
            for share in shares / shares.sum()
        ]

    def field(name, default, dtype=np.int32):
        return np.array([node.get(name, default) for node in nodes], dtype)

    levels, branches = (
        np.array([v for n in nodes for v in n.get(name, [])], np.int32) for name in ("levels", "branches")
    )
    starts = np.cumsum([0, *(len(node.get("levels", [])) for node in nodes)], dtype=np.int32)
    return Tree(
        field("feature", -1),
        field("threshold", np.nan, float),
        field("child", 0),
        field("missing", 0),
        np.ceil(field("weight", 0, float)).astype(np.int32),
        field("weight", 0, float),
        field("impurity", 0, float),
        Numbers(rng.normal(size=(len(nodes), n_outputs))),
        LevelSplits(starts, levels, branches) if len(levels) else None,
        {ORDERED: (rng.permutation(N_LEVELS) - 1).astype(np.int32)},
    )


def random_rows(rng, n_rows):
    X = np.column_stack([rng.normal(size=(n_rows, LISTED)), rng.integers(N_LEVELS, size=(n_rows, 2))])
    X[rng.random(X.shape) < 0.2] = np.nan
    return X
