"""Which level orders a query looks a row's place up in. The splits by any other list their levels."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hornbeam.export.thresholds import features_of, splits_by_order
from hornbeam.model.tree import Tree

MASK_BITS = 63  # a test of so many levels is one number
_FEW_SPLITS = 3  # lists of levels for so many are about as long as the order that they come from
_MOST_SHARED = 500  # each is a column of every later step, and databases allow under two thousand


class Orders:
    """The orders of some trees. Each method returns features of one of those trees."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        uses = Counter((f, id(order)) for tree in trees for f, order in tree.level_orders.items())
        self._shared = {key for key, n_trees in uses.most_common(_MOST_SHARED) if n_trees > 1}

    def shared(self, tree: Tree) -> list[int]:
        """Return those whose order other trees have too, so that one look-up serves them all."""
        shared = {f for f, order in tree.level_orders.items() if (f, id(order)) in self._shared}
        return [f for f in features_of(tree, splits_by_order(tree)) if f in shared] if shared else []

    def long(self, tree: Tree) -> list[int]:
        """Return those whose splits in this tree alone would take long lists of levels."""
        features, counts = np.unique(tree.feature[splits_by_order(tree)], return_counts=True)
        return [f for f in features[counts > _FEW_SPLITS].tolist() if len(tree.level_orders[f]) > MASK_BITS]
