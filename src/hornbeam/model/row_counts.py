"""Counting a weighted classifier's training rows by class, so that it can be read in rows as well as weights."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from hornbeam.arrays import Array
from hornbeam.data.table import Table
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import ClassShares
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.winners import spans
from hornbeam.threads import run_all, thread_count


def with_class_counts(model: Model, table: Table, labels: Array, n_jobs: int | None = 1) -> Model:
    """Return one tree or a rule set with the `class_counts` of some rows, whose `labels` are class positions."""
    if isinstance(model, RuleSet):
        return replace(model, class_counts=model.count_classes(table, labels))
    assert isinstance(model, Additive)
    [tree], predictor = model.trees, model.predictor
    shape = tree.n_nodes, model.n_slots

    def count(rows: slice) -> sparse.csr_array:
        counts, first = sparse.csr_array(shape), rows.start
        for reached in predictor.reached(table.take(rows), names_classes=False):
            sizes = np.diff(reached.start)
            own, first = labels[first : first + len(sizes)].repeat(sizes), first + len(sizes)
            counts += sparse.csr_array((reached.share, (reached.leaf, own)), shape)
        return counts

    # Parts of rows add up to other last bits in another order, so threads must not move the cuts between them.
    runs = spans(table.n_rows, 1, 1 if tree.shares_rows else min(thread_count(n_jobs), table.n_rows))
    counts = sum(run_all(count, runs, n_jobs, table.n_rows), sparse.csr_array(shape))
    return replace(model, trees=(replace(tree, class_counts=ClassShares.from_matrix(counts)),))
