"""Exact path-dependent SHAP values of trees.

A feature that is withheld sends a row down every branch, each by its share of the training weight. Take a leaf
of value v, and for each distinct feature j on its path let s_j be the part of the row that passes all of j's
tests (0 or 1, unless a missing value is shared out), and w_j the part that passes when j is withheld. The
leaf's Shapley value for feature i is

    v (s_i - w_i) times the integral over t in [0, 1] of the product, over j other than i, of t s_j + (1 - t) w_j.

With d distinct features the integrand is a polynomial of degree d - 1, so Gauss-Legendre quadrature with
d / 2 points is exact. All its terms are positive: nothing cancels, however deep the tree.
"""

import copy
import functools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Longs
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.estimators.base import one_or_list
from hornbeam.inspect.reading.arguments import check_output, dense
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.inspect.reading.models import class_labels, is_additive, model_that
from hornbeam.inspect.wording.words import Words
from hornbeam.jit import helper, read_flag, short_loop_kernel
from hornbeam.jit.lanes import FLOATS, load, spread, store, where
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import SparseLines
from hornbeam.model.links import Logistic
from hornbeam.model.model import squeeze_outputs
from hornbeam.model.routing import FlatTree, JoinedOrders, branch_for
from hornbeam.model.tree import EVERY_BRANCH, Tree
from hornbeam.threads import run_all, stop_flag, thread_count

_POINTS_PER_PASS = 16  # so that memory grows with the depth, not with its square
_LEAST_SHARE = 1e-250  # stands in for a branch without training rows, whose factor could be zero
_SPAN_ROWS, _SPAN_CELLS = 256, 1 << 20


@dataclass(frozen=True, eq=False)
class ShapValues:
    """Each feature's contribution to each prediction: ``values.sum(axis=1) + base_values`` is the prediction.

    If the model has a link, they sum to its raw scores, before the link, and the last axis has one item for each
    of those. It is dropped if there is only one.

    Attributes
    ----------
    values : array of shape (n_rows, n_features), or (n_rows, n_features, n_classes or n_outputs)
        A classifier's are contributions to `predict_proba`; with several outputs, a list with an array for each.
    base_values : array of shape (n_rows,), or (n_rows, n_classes or n_outputs)
        The prediction with every feature withheld, repeated for each row; a list where `values` is one.
    feature_names : list of str
        The features, in the order in which the model was fitted.
    """

    values: Any
    base_values: Any
    feature_names: list[str]
    _estimator: Any = field(default=None, repr=False)
    _table: Table | None = field(default=None, repr=False)  # the rows that are explained

    def to_shap(self, focus: Any = None, output: int = 0) -> Any:
        """Return a `shap.Explanation`, which shap's plots take. It names levels and dates as X did.

        It is of one class if there are two, or if `focus` names one. For more, pick one as shap does, by
        ``[:, :, k]``. `output` picks one of a classifier's outputs. For a booster of two classes, it is in
        log-odds of the focus.
        """
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap requires shap. Install it with: pip install shap") from error
        assert self._table is not None
        model, values, base_values = self._estimator.model_, self.values, self.base_values
        check_output(model, output)
        if isinstance(values, list):
            values, base_values = values[output], base_values[output]
        position = focus_of(self._estimator, focus)
        if position is not None and values.ndim == 3:
            values, base_values = values[:, :, position], base_values[:, position]
        elif position is not None and isinstance(link := model.link, Logistic):
            values, base_values = values * link.factor_for(position), base_values * link.factor_for(position)
        names = class_labels(model)[output] if model.classes and values.ndim == 3 else None
        cells = dense(self._table.values)
        return shap.Explanation(
            values,
            base_values,
            data=cells,
            display_data=_as_given(cells, model.schema),
            feature_names=self.feature_names,
            output_names=names,
        )


def _as_given(cells: Floats, schema: Schema) -> Array | None:
    """Return the cells with all but plain numbers in words, or None if there are only those."""
    if not (others := [feature for feature, column in schema.types.items() if column.kind != "number"]):
        return None
    words, shown = Words(schema, "brief"), cells.astype(object)
    for feature in others:
        distinct, codes = np.unique(cells[:, feature], return_inverse=True)
        texts = [words.value(feature, number) for number in distinct]
        shown[:, feature] = "not used" if schema.type_of(feature).is_unread else np.array(texts, object)[codes]
    return shown


def shap_values(model: Any, X: Any) -> ShapValues:
    """Return exact SHAP values, with withheld features averaged over the branches of each tree.

    They are of the raw scores, before any link. For a tree or a forest, those are the predictions. For a
    booster, they are its `decision_function`; or its predictions, or under a log link their logarithms.

    Parameters
    ----------
    model : fitted estimator
        One tree, a forest, a booster or bagged trees. Its `n_jobs` sets the threads, which change no result.
    X : data frame, array or sparse matrix of shape (n_rows, n_features)
        The rows to explain.

    Returns
    -------
    ShapValues
        With `values`, `base_values` and `feature_names`. Its `to_shap()` gives a `shap.Explanation`.
    """
    trees = model_that(is_additive, model := copy.copy(model), "shap_values")
    values, base = contributions(trees, table := model._read(X, trees), model._n_jobs)
    names = list(map(trees.schema.name_of, range(trees.schema.n_features)))
    bases = np.tile(base, (len(values), 1))
    if trees.classes is None or len(base) != trees.n_slots:
        return ShapValues(
            values[:, :, 0] if len(base) == 1 else values, squeeze_outputs(bases), names, model, table
        )
    parts = np.split(values, np.cumsum(list(map(len, trees.classes)))[:-1], axis=2)
    return ShapValues(one_or_list(parts), one_or_list(trees.by_output(bases)), names, model, table)


class _Plan(NamedTuple):
    """A tree with its mean score, and the room and quadrature points that it needs."""

    tree: FlatTree
    leaves: SparseLines
    base: Floats
    depth: int
    n_points: int


class _Path(NamedTuple):
    """The state of a walk, with a line for each level from the root to the current node.

    A level's feature is the one tested on the way into it. Lanes hold one row each.
    """

    node: Longs
    earlier: Longs  # the last level above with the same feature, or 0
    withheld: Floats  # w
    passing: Floats  # s, in lanes
    taken: Floats  # the branch that each row takes out of the node, in lanes
    product: Floats  # of all features' factors and the quadrature weight, in lanes for each point
    inverse: Floats  # of this feature's factor, in lanes for each point
    latest: Longs  # by feature: its deepest level, or 0
    distinct: Longs  # the features on the path, each once

    @classmethod
    def new(cls, depth: int, n_features: int) -> "_Path":
        node, earlier, distinct = np.zeros((3, depth + 1), np.int64)
        passing, taken = np.ones((2, depth + 1, FLOATS))
        product, inverse = np.ones((2, depth + 1, _POINTS_PER_PASS * FLOATS))
        latest = np.zeros(n_features, np.int64)
        return cls(node, earlier, np.ones(depth + 1), passing, taken, product, inverse, latest, distinct)


class _Rows(NamedTuple):
    """Rows in groups of `FLOATS`, a line for each group."""

    cells: Floats  # features x lanes
    sums: Floats  # features x slots x lanes


def contributions(
    model: Additive, table: Table, n_jobs: int | None, slot: int | None = None
) -> tuple[Floats, Floats]:
    """Return SHAP values of the raw scores as a (rows, features, slots) array, and the slots' base values.

    With a `slot`, the result has that one alone.
    """
    n_rows, n_features = table.values.shape
    n_nodes, orders = sum(tree.n_nodes for tree in model.trees), JoinedOrders(model.trees)
    with stop_flag() as stop:
        plans = list(
            run_all(lambda tree: _plan(tree, orders, n_features, stop, slot), model.trees, n_jobs, n_nodes)
        )
        base = np.sum([plan.base for plan in plans], axis=0) / model.divisor
        if model.bias is not None:
            base += model.bias if slot is None else model.bias[slot]
        values = np.empty((n_rows, n_features, len(base)))
        size = min(_SPAN_ROWS, _SPAN_CELLS // (n_features * len(base)), n_rows // thread_count(n_jobs))
        size = max(1, size // FLOATS) * FLOATS

        def fill(start: int) -> None:
            cells = dense(table.values[start : start + size])
            if np.isinf(cells).any():
                raise table.infinity_error()
            values[start : start + size] = _block_contributions(plans, model.divisor, cells, stop)

        list(run_all(fill, range(0, n_rows, size), n_jobs, n_rows * n_nodes))
    return values, base


def _plan(tree: Tree, orders: JoinedOrders, n_features: int, stop: Bytes, only: int | None) -> _Plan:
    flat, leaves, depth = FlatTree.of(tree, orders=orders), tree.leaf_lines(), int(tree.depths().max())
    if only is not None:
        leaves = _one_slot(leaves, only)
    reach = np.exp(tree.sum_along_paths(np.log(flat.share.clip(_LEAST_SHARE))))
    start, slot, value, n_slots = leaves
    base = np.bincount(slot, np.repeat(reach, np.diff(start)) * value, n_slots).astype(np.float64)
    n_distinct = _most_distinct_features(flat, _Path.new(depth, n_features), stop)
    return _Plan(flat, leaves, base, depth, (n_distinct + 1) // 2)


def _one_slot(leaf: SparseLines, slot: int) -> SparseLines:
    kept = leaf.slot == slot
    start = np.append(0, kept.cumsum())[leaf.start].astype(np.int32)
    return SparseLines(start, np.zeros(start[-1], np.int32), leaf.value[kept], 1)


def _block_contributions(plans: list[_Plan], divisor: int, cells: Floats, stop: Bytes) -> Floats:
    n_rows, n_features = cells.shape
    n_groups, n_slots = math.ceil(n_rows / FLOATS), len(plans[0].base)
    padded = cells[np.arange(n_groups * FLOATS).clip(max=n_rows - 1)].reshape(n_groups, FLOATS, n_features)
    in_lanes = np.array(padded.transpose(0, 2, 1), np.float64, order="C").reshape(n_groups, -1)
    rows = _Rows(in_lanes, np.zeros((n_groups, n_features * n_slots * FLOATS)))
    path = _Path.new(max(plan.depth for plan in plans), n_features)
    for plan in plans:
        for points, weights in _quadrature(plan.n_points):
            path.product[0, : len(points) * FLOATS] = np.repeat(weights / divisor, FLOATS)
            _add_contributions(plan.tree, plan.leaves, path, points, rows, stop)
    sums = rows.sums.reshape(n_groups, n_features, n_slots, FLOATS)
    return sums.transpose(0, 3, 1, 2).reshape(-1, n_features, n_slots)[:n_rows]


@functools.cache
def _quadrature(n_points: int) -> list[tuple[Floats, Floats]]:
    """Return the Gauss-Legendre points and weights on [0, 1], in passes."""
    from scipy.special import roots_sh_legendre

    points, weights = roots_sh_legendre(max(n_points, 1))
    passes = [slice(start, start + _POINTS_PER_PASS) for start in range(0, n_points, _POINTS_PER_PASS)]
    return [(points[part], weights[part]) for part in passes]


@short_loop_kernel
def _most_distinct_features(tree: FlatTree, path: _Path, stop: Bytes) -> int:
    level, n_distinct = _advance(tree, path, 0, 0)
    most = 0
    while level and not read_flag(stop):
        most = max(most, n_distinct)
        level, n_distinct = _advance(tree, path, level, n_distinct)
    return most


@short_loop_kernel
def _add_contributions(
    tree: FlatTree, leaves: SparseLines, path: _Path, points: Floats, rows: _Rows, stop: Bytes
) -> None:
    """Add the part of a tree's SHAP values that comes from some of the quadrature points."""
    for group in range(len(rows.cells)):
        level = n_distinct = 0
        while True:
            if read_flag(stop):
                return
            node = path.node[level]
            if tree.feature[node] >= 0:
                for lane in range(FLOATS):
                    value = rows.cells[group, tree.feature[node] * FLOATS + lane]
                    path.taken[level, lane] = branch_for(tree, node, value)
            else:
                _credit(leaves, path, (level, n_distinct, len(points)), rows.sums[group])
            level, n_distinct = _advance(tree, path, level, n_distinct)
            if level == 0:
                break
            _extend(tree, path, level, points)


@helper
def _advance(tree: FlatTree, path: _Path, level: int, n_distinct: int) -> tuple[int, int]:
    """Step to the next node, depth first. Return its level, or 0 at the end, and its path's distinct features."""
    node = path.node[level]
    if tree.feature[node] >= 0:
        feature, level = tree.feature[node], level + 1
        path.node[level], path.earlier[level] = tree.child[node], path.latest[feature]
        path.latest[feature] = level
        if path.earlier[level] == 0:
            path.distinct[n_distinct] = feature
            n_distinct += 1
        return level, n_distinct
    while level:
        parent = path.node[level - 1]
        if path.node[level] + 1 < tree.child[parent] + tree.n_branches[parent]:
            path.node[level] += 1
            break
        path.latest[tree.feature[parent]] = path.earlier[level]
        n_distinct -= path.earlier[level] == 0
        level -= 1
    return level, n_distinct


@helper
def _extend(tree: FlatTree, path: _Path, level: int, points: Floats) -> None:
    """Swap the factor of the feature that was just tested for its new one."""
    node, earlier, taken = path.node[level], path.earlier[level], load(path.taken[level - 1], 0)
    share, branch = tree.share[node], node - tree.child[path.node[level - 1]]
    followed = where(taken != branch, spread(points, 0.0), 1.0)
    passing = load(path.passing[earlier], 0) * where(taken != EVERY_BRANCH, followed, share)
    withheld = path.withheld[level] = max(path.withheld[earlier] * share, _LEAST_SHARE)
    store(path.passing[level], 0, passing)
    for k in range(len(points)):
        factor = passing * points[k] + withheld * (1 - points[k])
        others = load(path.product[level - 1], k * FLOATS) * load(path.inverse[earlier], k * FLOATS)
        store(path.product[level], k * FLOATS, others * factor)
        store(path.inverse[level], k * FLOATS, 1.0 / factor)


@helper
def _credit(leaves: SparseLines, path: _Path, sizes: tuple[int, int, int], sums: Floats) -> None:
    """Add a leaf's Shapley values to the features on its path."""
    level, n_distinct, n_points = sizes
    start, slot, value, n_slots = leaves
    node, product = path.node[level], path.product[level]
    for place in range(n_distinct):
        feature = path.distinct[place]
        own, integral = path.latest[feature], spread(sums, 0.0)
        for k in range(n_points):
            integral += load(product, k * FLOATS) * load(path.inverse[own], k * FLOATS)
        integral = integral * (load(path.passing[own], 0) - path.withheld[own])
        for entry in range(start[node], start[node + 1]):
            at = (feature * n_slots + slot[entry]) * FLOATS
            store(sums, at, load(sums, at) + integral * value[entry])
