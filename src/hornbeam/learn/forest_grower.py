"""Growing the trees of a forest from one encoding of the table, on any thread or worker."""

import threading
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.arrays import Bytes, Longs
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
        if self._order is not None and reweigh is not None:
            reweigh = reweigh[self._order]
        tree = self._built().grow(self._draws(origin), origin.seed, stop, allowed, reweigh)
        return prune(tree, self.growth.ccp_alpha)

    def _draws(self, origin: Origin) -> Longs:
        return origin.draws() if self._order is None else self._place[origin.draws()]

    @cached_property
    def _order(self) -> Longs | None:
        return self.growth.objective.row_order(self.data.targets)

    @cached_property
    def _place(self) -> Longs:
        """Each row's position in `_order`."""
        return np.argsort(np.asarray(self._order))

    def _built(self) -> TreeBuilder:
        with self._lock:
            if self._builder is None:
                data = self.data._replace(weights=self._weights)
                if self._order is not None:
                    data.table.refuse_infinity()  # while rows have the numbers that the user knows
                    data = data.take(self._order)
                if not self._encoded:
                    self._encoded.append(EncodedTable(data.table, self.growth.random_splits, self.n_threads))
                objective = self.growth.objective(data.targets, data.weights)
                self._builder = TreeBuilder(self._encoded[0], objective, data.weights, self.recipe)
            return self._builder
