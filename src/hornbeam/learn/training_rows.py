"""Recognising a model's training rows, of which it keeps no copy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Longs
from hornbeam.data.digest import digest, digest_of_targets
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.draws import Origin
from hornbeam.model.additive import Additive
from hornbeam.model.model import Model
from hornbeam.model.predictor import Predictor
from hornbeam.model.tree import EVERY_BRANCH, Tree

_TREES_CHECKED = 8
_HASHED_ROWS = 256


class Fingerprint(NamedTuple):
    """What a booster notes of its training table, whose rows do not fill its leaves in known numbers."""

    n_rows: int
    digest: int  # of evenly spaced rows, as the model reads them

    @classmethod
    def of(cls, data: TrainingSet, model: Model) -> "Fingerprint":
        n_rows = data.table.n_rows
        sample = data.take(np.arange(0, n_rows, -(-n_rows // _HASHED_ROWS)))
        return cls(n_rows, digest(sample._replace(table=sample.table.coded_like(model.schema))))


def fill_leaves(tree: Tree, table: Table, rows: Longs) -> bool:
    """Return whether these rows of a table fill each of a tree's leaves as its training rows did."""
    leaves = Predictor([tree], table.schema.n_features).leaves(table)[rows, 0]
    return np.array_equal(np.bincount(leaves, minlength=tree.n_nodes), tree.n_rows * tree.is_leaf)


def were_fitted_on(model: Model, origins: Sequence[Origin], data: TrainingSet) -> bool:
    """Return whether these can be the rows that the first members drew from, in the same order.

    No copy of the rows is needed: a tree's own draws must fill its leaves exactly as they did in its fit.
    A tree that shares rows among branches has no such counts, and only the targets are checked.
    """
    table, targets = data.table.coded_like(model.schema), digest_of_targets(data.targets)
    samplings = {origin.sampling for origin in origins}
    if any(own.n_rows != table.n_rows or own.target_digest not in (None, targets) for own in samplings):
        return False
    trees = model.trees if isinstance(model, Additive) else ()
    for origin, tree in list(zip(origins, trees, strict=False))[:: 1 + len(origins) // _TREES_CHECKED]:
        rows = np.unique(origin.draws())
        if tree.missing.min() != EVERY_BRANCH and not fill_leaves(tree, table, rows):
            return False
    return True
