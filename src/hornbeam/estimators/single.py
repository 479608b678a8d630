"""What every estimator that is one tree offers, however it was learnt."""

from typing import Any

from scipy import sparse

from hornbeam.arrays import Longs
from hornbeam.estimators.base import Estimator
from hornbeam.estimators.tree_view import TreeView
from hornbeam.model.additive import Additive


class SingleTree(Estimator):
    """An estimator whose model is, with most settings, one tree."""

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
