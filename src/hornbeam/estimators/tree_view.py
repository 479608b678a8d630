"""`tree_`: a fitted tree in the shape that scikit-learn gives it."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.data.table import Table, encode_table
from hornbeam.model.additive import Additive
from hornbeam.model.linear import ModelTree
from hornbeam.model.model import as_shares

_NO_CHILD, _UNDEFINED = -1, -2


def _read_only(array: Array) -> Array:
    """Predictions do not come from these arrays, so writing to them has to fail rather than do nothing."""
    view = array.view()
    view.flags.writeable = False
    return view


class TreeView:
    """Read-only arrays with one item per node. Node 0 is the root, and children come after their parent.

    A split on a category has the threshold NaN; ``model_.trees[0].level_branches`` tells where its levels go.
    """

    def __init__(self, model: Additive) -> None:
        self._model, self._tree = model, model.trees[0]
        self.node_count = self.capacity = self._tree.n_nodes
        self.n_features, self.n_outputs = model.schema.n_features, model.n_outputs
        n_classes = [len(labels) for labels in model.classes or ()] or [1] * self.n_outputs
        self.n_classes, self.max_n_classes = np.array(n_classes), max(n_classes)
        self.impurity = _read_only(self._tree.impurity)
        self.weighted_n_node_samples = _read_only(self._tree.weight)

    @cached_property
    def children_left(self) -> Longs:
        return self._children(0)

    @cached_property
    def children_right(self) -> Longs:
        return self._children(1)

    def _children(self, branch: int) -> Longs:
        if self._tree.level_splits is not None and self._tree.n_branches.max() > 2:
            raise AttributeError("This tree has nodes with more than two children. See model_.trees[0].children.")
        return self._at_splits(np.add(self._tree.child, branch, dtype=np.int64), _NO_CHILD)

    def _at_splits(self, values: Array, at_leaves: float) -> Array:
        """Overwrite the leaves' items in a new array. A mask would mispredict a branch at every other node."""
        values[self._leaves] = at_leaves
        values.flags.writeable = False
        return values

    @cached_property
    def _leaves(self) -> Longs:
        return self._tree.is_leaf.nonzero()[0]

    @cached_property
    def feature(self) -> Longs:
        return self._at_splits(self._tree.feature.astype(np.int64), _UNDEFINED)

    @cached_property
    def threshold(self) -> Floats:
        thresholds = self._tree.threshold.astype(np.float64)
        if categories := self._model.schema.level_counts:
            thresholds[np.isin(self._tree.feature, list(categories))] = np.nan
        return self._at_splits(thresholds, _UNDEFINED)

    @cached_property
    def missing_go_to_left(self) -> Array:
        return _read_only(((self._tree.missing == 0) & ~self._tree.is_leaf).astype(np.uint8))

    @cached_property
    def n_node_samples(self) -> Longs:
        return _read_only(self._tree.n_rows.astype(np.int64))

    @cached_property
    def value(self) -> Floats:
        """A (nodes, outputs, classes) array of class shares; in regression the last axis has length one."""
        return _read_only(self._laid_out(self._tree.node_values()))

    def _values_at(self, leaves: Longs) -> Floats:
        if self._tree.n_nodes <= len(leaves) or self._model.classes is None:
            return self._tree.node_values()[leaves]
        start, slot, share, n_slots = self._tree.lines_at(leaves)
        values = np.zeros((len(leaves), n_slots))
        values[np.arange(len(leaves)).repeat(np.diff(start)), slot] = share
        return values

    def _laid_out(self, values: Floats) -> Floats:
        if self._model.classes is None:
            return values[:, :, None]
        if self.n_outputs == 1:
            return values[:, None, :]
        padded = np.zeros((len(values), self.n_outputs, self.max_n_classes))
        for output, shares in enumerate(self._model.by_output(values)):
            padded[:, output, : shares.shape[1]] = shares
        return padded

    @cached_property
    def max_depth(self) -> int:
        return int(self._tree.depths().max())

    @property
    def n_leaves(self) -> int:
        return self._tree.n_leaves

    def apply(self, X: Any) -> Longs:
        return self._model.predictor.leaves(self._read(X))[:, 0]

    def predict(self, X: Any) -> Floats:
        if isinstance(self._model, ModelTree):
            return self._model.raw_scores(self._read(X))
        values = self._laid_out(self._values_at(self.apply(X)))
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> sparse.csr_matrix:
        return self._model.paths(self._read(X))

    def compute_node_depths(self) -> Longs:
        """Return each node's depth, counting the root as 1."""
        return self._tree.depths() + 1

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        decreases = self._tree.impurity_decreases(self.n_features)
        return as_shares(decreases) if normalize else decreases

    def _read(self, X: Any) -> Table:
        return encode_table(X, self._model.schema, "the tree")
