"""Growing the trees of a forest from one encoding of the table, on any thread or worker."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.arrays import Bytes
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.greedy.builder import TreeBuilder
from hornbeam.grow.greedy.encoding import EncodedTable
from hornbeam.grow.pruning import prune
from hornbeam.learn.class_weights import weigh_classes
from hornbeam.learn.draws import Origin
from hornbeam.learn.growth import Growth, steps_per_tree
from hornbeam.model.tree import Tree


class ForestGrower:
    """Grows the tree of any origin that draws as `first` does. The first tree to grow encodes the table."""

    def __init__(
        self, growth: Growth, data: TrainingSet, first: Origin, balances: bool, n_threads: int = 1
    ) -> None:
        """`data` has the class weights in its weights, unless the grower `balances` the classes of each draw."""
        self.growth, self.data, self.n_threads = growth, data, n_threads
        self._first, self._balances = first, balances
        self.n_features = data.table.schema.n_features
        self.recipe = growth.recipe(data, True, None if first.features is None else len(first.features))
        self.steps_per_tree = steps_per_tree(data, self.recipe)
        self._weights = first.sampling.undrawn_weights(data.weights)  # those that set the draws count only once
        self._lock = threading.Lock()
        self._encoded: list[EncodedTable] = []  # empty until it is needed, and shared by `with_growth`
        self._builder: TreeBuilder | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return ForestGrower, (self.growth, self.data, self._first, self._balances)

    def with_growth(self, **changes: Any) -> "ForestGrower":
        """Return a grower with other limits and the same encoding."""
        growth = replace(self.growth, **changes)
        other = ForestGrower(growth, self.data, self._first, self._balances, self.n_threads)
        other._encoded = self._encoded
        return other

    def __call__(self, origin: Origin, stop: Bytes) -> Tree:
        allowed, reweigh = origin.allowed(self.n_features), origin.factors()
        if self._balances:
            draws, weights = origin.draws(), self._weights
            drawn = np.bincount(draws, None if weights is None else weights[draws], self.data.table.n_rows)
            reweigh = weigh_classes("balanced", self.data.targets, drawn.astype(np.float64))
        return prune(
            self._built().grow(origin.draws(), origin.seed, stop, allowed, reweigh), self.growth.ccp_alpha
        )

    def _built(self) -> TreeBuilder:
        with self._lock:
            if not self._encoded:
                self._encoded.append(EncodedTable(self.data.table, self.growth.random_splits, self.n_threads))
            if self._builder is None:
                objective = self.growth.objective(self.data.targets, self._weights)
                self._builder = TreeBuilder(self._encoded[0], objective, self._weights, self.recipe)
            return self._builder
