"""Permutation importance on the rows that each tree of an ensemble did not draw."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet, read_weights
from hornbeam.inspect.explaining.permutation import N_PARTS, deal_parts, importance_table, shuffled_importance
from hornbeam.inspect.reading.arguments import read_targets
from hornbeam.inspect.reading.models import averages_predictions, is_survival, model_that
from hornbeam.jit import dispatched, helper, read_flag, short_loop_kernel
from hornbeam.learn.draws import Origin
from hornbeam.learn.held_out import Loss, relative_weights
from hornbeam.learn.out_of_bag import InBag
from hornbeam.learn.training_rows import were_fitted_on
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import SparseLines
from hornbeam.model.lookup import position_of
from hornbeam.model.routing import FlatTree, branch_for
from hornbeam.model.rows import rows_of
from hornbeam.model.tree import EVERY_BRANCH
from hornbeam.threads import run_all, stop_flag

if TYPE_CHECKING:
    import pandas as pd

_NONE = -1


def oob_importance(
    forest: Any, X: Any, y: Any, sample_weight: Any = None, random_state: int = 0
) -> "pd.DataFrame":
    """Return how much the trees' out-of-bag loss rises when each feature is shuffled.

    Unlike `feature_importances_`, this does not favour features with many values.

    Parameters
    ----------
    forest : fitted estimator
        A forest, or bagged trees, whose members each left out some rows.
    X, y, sample_weight
        As they were given to `fit`, with the rows in the same order.
    random_state : int, default=0
        The seed of the shuffles.

    Returns
    -------
    DataFrame
        Indexed by feature, in the order of the columns. `importance` is the rise in a tree's mean squared error,
        or for classes in its Brier score, summed over them and before any calibration. For survival it is the rise
        in the forest's integrated Brier score. `std_error` is its standard error between rows, or between groups
        if the fit had them.
    """
    model = model_that(averages_predictions, forest, "oob_importance")
    table = forest._read(X, model)
    targets = read_targets(model, y, table.n_rows)
    _check_rows(forest, model, TrainingSet(table, targets))
    weights = relative_weights(read_weights(sample_weight, table.n_rows), table.n_rows)
    if not any(weights[origin.left_out()].any() for origin in forest._fit.origins):
        raise ValueError("oob_importance needs rows that are out of bag, and none is. Fit with bootstrap=True.")
    if is_survival(model):  # one tree's curve is too rough to score
        in_bag = InBag.of(map(Origin.draws, forest._fit.origins), table.n_rows)
        data = TrainingSet(table, targets, weights * (in_bag.left_out > 0), forest._fit.origins[0].sampling.groups)
        return shuffled_importance(model, data, forest._n_jobs, random_state, in_bag=in_bag.bits)
    loss = Loss.of(targets, weights)
    return importance_table(model, loss, *_rises_by_part(forest, model, table, (loss, weights), random_state))


def _check_rows(forest: Any, model: Additive, data: TrainingSet) -> None:
    origins, table = forest._fit.origins, data.table
    if not origins:
        raise TypeError(
            f"oob_importance needs the rows that each tree left out, and this {type(forest).__name__} has none. "
            "Use hb.permutation_importance on held-out rows."
        )
    for origin in origins:
        if origin.sampling.n_rows != table.n_rows:
            raise ValueError(
                f"oob_importance needs the {origin.sampling.n_rows} rows that the model was fitted on, in the "
                f"same order, and X has {table.n_rows}."
            )
    table.refuse_infinity()
    if not were_fitted_on(model, origins, data):
        raise ValueError(
            "oob_importance needs the rows that the model was fitted on, in the same order, and X or y has "
            "others. For other rows, use hb.permutation_importance."
        )


class _DenseCells(NamedTuple):
    matrix: Any

    def cell(self, row: int, feature: int) -> float:
        return float(self.matrix.flat[row * self.matrix.row_step + feature * self.matrix.column_step])


class _SparseCells(NamedTuple):
    row_start: Longs
    feature: Longs
    value: Floats

    def cell(self, row: int, feature: int) -> float:
        at = position_of(self.feature, self.row_start[row], self.row_start[row + 1], feature)
        return 0.0 if at < 0 else float(self.value[at])


@dispatched
def cell(cells: _DenseCells | _SparseCells, row: int, feature: int) -> float:
    return cells.cell(row, feature)


class _Data(NamedTuple):
    cells: _DenseCells | _SparseCells
    loss: Loss
    is_classes: bool
    weights: Floats
    part_of: Longs  # by row


class _ShuffleWorkspace(NamedTuple):
    waiting: Longs
    shares: Floats
    errors: Floats  # by slot
    tested: Longs  # the distinct features on the row's own way down
    tested_for: Longs  # by feature: the last row that met it


def _rises_by_part(
    forest: Any, model: Additive, table: Table, scoring: tuple[Loss, Floats], seed: int
) -> tuple[Floats, Floats]:
    """Return the weighted rises in loss, summed by part and feature, and the parts' summed weights."""
    n_rows, n_features = table.values.shape
    (loss, weights), rows = scoring, rows_of(table)
    cells = _SparseCells(*rows) if table.is_sparse else _DenseCells(rows[0])
    part_of = deal_parts(n_rows, forest._fit.origins[0].sampling.groups, np.random.default_rng(seed))
    data = _Data(cells, loss, model.classes is not None, weights, part_of)

    def one_tree(index: int) -> tuple[Floats, Floats]:
        tree, unseen = model.trees[index], forest._fit.origins[index].left_out()
        unseen = unseen[weights[unseen] > 0]
        donors = np.random.default_rng([seed, index]).permutation(unseen)
        leaves, rises = tree.leaf_lines(), np.zeros((N_PARTS, n_features))
        room = _ShuffleWorkspace(
            np.empty(tree.n_nodes, np.int64),
            np.empty(tree.n_nodes),
            np.empty(leaves.width),
            *np.full((2, n_features), _NONE),
        )
        _add_rises(FlatTree.of(tree), leaves, data, room, unseen, donors, rises, stop)
        return rises, np.bincount(data.part_of[unseen], weights[unseen], N_PARTS).astype(np.float64)

    rises, totals = np.zeros((N_PARTS, n_features)), np.zeros(N_PARTS)
    with stop_flag() as stop:
        n_trees = len(model.trees)
        for own_rises, own_totals in run_all(one_tree, range(n_trees), forest._n_jobs, 10 * n_rows * n_trees):
            rises += own_rises
            totals += own_totals
    return rises, totals


@short_loop_kernel
def _add_rises(
    tree: FlatTree,
    leaves: SparseLines,
    data: _Data,
    room: _ShuffleWorkspace,
    rows: Longs,
    donors: Longs,
    rises: Floats,
    stop: Bytes,
) -> None:
    """Only the features that a row is tested on can change its leaf, so only those are swapped for a donor's."""
    for i in range(len(rows)):
        if read_flag(stop):
            return
        row = rows[i]
        own_loss, n_tested = _loss_with(tree, leaves, data, room, row, _NONE, 0.0)
        for k in range(n_tested):
            feature = room.tested[k]
            donated = cell(data.cells, donors[(i + feature) % len(donors)], feature)
            if donated != cell(data.cells, row, feature):
                loss, _ = _loss_with(tree, leaves, data, room, row, feature, donated)
                rises[data.part_of[row], feature] += data.weights[row] * (loss - own_loss)


@helper
def _loss_with(
    tree: FlatTree,
    leaves: SparseLines,
    data: _Data,
    room: _ShuffleWorkspace,
    row: int,
    swapped: int,
    donated: float,
) -> tuple[float, int]:
    """Return a row's loss with one feature's value swapped. With none swapped, also list the tested features."""
    start, slot, value, errors = leaves.start, leaves.slot, leaves.value, room.errors
    _start_errors(data, row, errors)
    room.waiting[0], room.shares[0] = 0, 1.0
    count, n_tested = 1, 0
    while count:
        count -= 1
        node, share = room.waiting[count], room.shares[count]
        while node != _NONE and tree.feature[node] >= 0:
            feature, first = tree.feature[node], tree.child[node]
            if swapped == _NONE and room.tested_for[feature] != row:
                room.tested_for[feature], room.tested[n_tested] = row, feature
                n_tested += 1
            branch = branch_for(tree, node, donated if feature == swapped else cell(data.cells, row, feature))
            if branch == EVERY_BRANCH:
                for child in range(first, first + tree.n_branches[node]):
                    room.waiting[count], room.shares[count] = child, share * tree.share[child]
                    count += 1
            node = _NONE if branch == EVERY_BRANCH else first + branch
        if node != _NONE:
            for entry in range(start[node], start[node + 1]):
                errors[slot[entry]] += share * value[entry] / data.loss.unit
    total = 0.0
    for k in range(len(errors)):
        total += errors[k] * errors[k]
    return total, n_tested


@helper
def _start_errors(data: _Data, row: int, errors: Floats) -> None:
    """Set the errors to those of predicting zero in every slot."""
    truth = data.loss.truth[row]
    for k in range(len(errors)):
        errors[k] = 0.0 if data.is_classes else -truth[k]
    if data.is_classes:
        for output in range(len(truth)):
            errors[int(truth[output])] = -1.0
