"""What every estimator that is one tree offers, however it was learnt."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from hornbeam.arrays import Longs
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.base import Estimator
from hornbeam.estimators.class_weights import weigh_classes
from hornbeam.estimators.tree_view import TreeView
from hornbeam.model.additive import Additive
from hornbeam.model.model import Model
from hornbeam.model.row_counts import with_class_counts
from hornbeam.model.votes import Vote


class SingleTree(Estimator):
    """An estimator whose model is, with most settings, one tree."""

    def _finish(self, data: TrainingSet, fitted: dict[str, Any]) -> dict[str, Any]:
        fitted = super()._finish(data, fitted)
        return fitted | {"_model": self._with_row_counts(fitted["_model"], data)}

    def _fit_to_draws(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """Fit as an ensemble's member, whose weights are draws. Like a forest's trees, it counts no classes."""
        data = self._read_training_set(X, y, sample_weight)
        return self._adopt(super()._finish(data, self._learn(data)))

    def _with_row_counts(self, model: Model, data: TrainingSet) -> Model:
        """Record the rows of each class wherever the model's own figures are weights. Rows of none are absent."""
        if len(model.classes or ()) != 1:
            return model  # these are read by their numbers of rows alone, which every tree has
        weights = data.weights
        if (setting := getattr(self, "class_weight", None)) is not None:
            weights = weigh_classes(setting, data.targets, weights) * (1.0 if weights is None else weights)
        is_plain = weights is None or (setting is None and bool(((weights == 0) | (weights == 1)).all()))
        # Boosting weighs the rows for every trial but the first, and drops some.
        if is_plain and not isinstance(model, Vote):
            return model
        data = data if weights is None or weights.all() else data.take(np.flatnonzero(weights))
        table, labels = data.table.coded_like(model.schema), data.targets.values[:, 0]
        if not isinstance(model, Vote):
            return with_class_counts(model, table, labels, self._n_jobs)
        counted = (with_class_counts(member, table, labels) for member in model.members[is_plain:])
        return replace(model, members=(*model.members[:is_plain], *counted))

    @property
    def _tree_model(self) -> Additive:
        model = self.model_
        if not isinstance(model, Additive) or len(model.trees) > 1:
            raise AttributeError(f"With these settings, {type(self).__name__} is not a single tree.")
        return model

    @property
    def tree_(self) -> TreeView:
        """The tree's nodes, as read-only arrays laid out as in scikit-learn."""
        # Users index ``tree_.value[node]`` in loops, so the view has to last as long as the model.
        notes = vars(self._tree_model)
        if "view" not in notes:
            notes["view"] = TreeView(self._tree_model)
        view: TreeView = notes["view"]
        return view

    def get_depth(self) -> int:
        """Return the most splits between the root and a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves that hold training rows."""
        return self._tree_model.trees[0].n_leaves

    def apply(self, X: Any, check_input: bool = True) -> Longs:
        """Return the node number of each row's leaf. Input is always checked."""
        model = self._tree_model
        return model.predictor.leaves(self._read(X, model), self._n_jobs)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> sparse.csr_matrix:
        """Return a sparse (rows, nodes) matrix with ones where a row passes a node. Input is always checked."""
        model = self._tree_model
        return model.paths(self._read(X, model), self._n_jobs)
