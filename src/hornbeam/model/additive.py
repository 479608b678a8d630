"""The model of one tree or many, whoever learnt them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from hornbeam.arrays import Floats, Longs
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.model.model import Model, as_shares
from hornbeam.model.paths import Ancestry
from hornbeam.model.predictor import Predictor
from hornbeam.model.quantiles import Quantiles
from hornbeam.model.recoding import level_moves, recoded
from hornbeam.model.steps import JoinedSteps
from hornbeam.model.tree import Tree
from hornbeam.model.winners import Winners


@dataclass(frozen=True, eq=False)
class Additive(Model):
    """Its raw scores are ``bias + (sum of the row's leaves) / divisor``, summed over the trees in order."""

    trees: tuple[Tree, ...]
    is_mean: bool = True  # whether the divisor is the number of trees, or one
    bias: Floats | None = None  # a number for each raw score

    @property
    def description(self) -> str:  # type: ignore[override]
        return "one tree" if self.is_one_tree else f"a {'mean' if self.is_mean else 'sum'} of trees"

    @property
    def divisor(self) -> int:
        return len(self.trees) if self.is_mean else 1

    @property
    def is_plain_mean(self) -> bool:
        """Whether the scores are the mean of the leaves, so that each tree predicts in the model's own terms."""
        return self.divisor == len(self.trees) and self.bias is None and self.link is None

    @property
    def is_one_tree(self) -> bool:
        """Whether a row's scores are those of its leaf."""
        return len(self.trees) == 1 and self.is_plain_mean

    @property
    def n_outputs(self) -> int:
        return len(self.classes) if self.classes else self.trees[0].values.width

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.trees, self.schema.n_features)

    @property
    def has_quantiles(self) -> bool:
        return all(tree.steps and not tree.steps.is_hazard for tree in self.trees)

    @property
    def is_survival(self) -> bool:
        """Whether the scores are risks, and the leaves have hazards."""
        return all(tree.steps and tree.steps.is_hazard for tree in self.trees)

    @cached_property
    def steps(self) -> JoinedSteps:
        return JoinedSteps.of([tree.steps for tree in self.trees if tree.steps])

    @cached_property
    def quantiles(self) -> Quantiles:
        return Quantiles([tree.steps for tree in self.trees if tree.steps])

    def raw_scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        sums = self.predictor.sums(table, n_jobs, divisor=self.divisor)
        return sums if self.bias is None else sums + self.bias

    def staged_raw_scores(self, table: Table, step: int, n_jobs: int | None = 1) -> Iterator[Floats]:
        """Yield the raw scores of the first `step` trees, then of twice as many, and so on."""
        sums = np.zeros((table.n_rows, self.trees[0].values.width))
        for start in range(0, len(self.trees), step):
            sums += Predictor(self.trees[start : start + step], self.schema.n_features).sums(table, n_jobs)
            yield sums / self.divisor + (0.0 if self.bias is None else self.bias)

    def winners(self, table: Table, n_jobs: int | None = 1) -> Winners:
        if not self.is_plain_mean or (len(self.trees) == 1 and self.predictor.sums_densely):
            return super().winners(table, n_jobs)  # for one tree, once for each leaf
        return self.predictor.winners(table, n_jobs, [len(labels) for labels in self.classes or ()])

    def kinds(self, table: Table) -> Longs:
        return self.predictor.lone_leaves(table) if len(self.trees) == 1 else super().kinds(table)

    def importances(self) -> Floats:
        decreases = (tree.impurity_decreases(self.schema.n_features) for tree in self.trees)
        # Members of a mean each have the same say. The later trees of a sum only mend the earlier ones.
        return as_shares(
            sum(map(as_shares, decreases) if self.is_mean else decreases, np.zeros(self.schema.n_features))
        )

    def tested_features(self) -> set[int]:
        counts = sum(np.bincount(tree.feature + 1, minlength=self.schema.n_features + 1) for tree in self.trees)
        return set(np.flatnonzero(np.asarray(counts)[1:]).tolist())

    def with_schema(self, schema: Schema) -> Self:
        """Trees can also take more levels in the columns that they test. Those count as missing, as before."""
        if schema == self.schema:
            return self
        return replace(self, schema=schema, trees=recoded(self.trees, schema, level_moves(self.schema, schema)))

    def paths(self, table: Table, n_jobs: int | None = 1) -> sparse.csr_matrix:
        """Return a (rows, nodes of all trees) matrix with ones where a row passes a node."""
        return self._ancestry.paths_to(self.predictor.leaves(table, n_jobs))

    @cached_property
    def _ancestry(self) -> Ancestry:
        return Ancestry(self.trees)
