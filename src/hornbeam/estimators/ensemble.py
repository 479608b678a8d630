"""What forests and bagging share: seeds, row sampling, warm starts and progress."""

import dataclasses
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hornbeam.arrays import Bytes, Floats, Ints, Longs
from hornbeam.data.digest import digest, digest_of_targets
from hornbeam.data.identifiers import without_identifiers
from hornbeam.data.table import Table, read_further_table
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.base import Estimator
from hornbeam.estimators.growth import draw_seeds, new_builder, steps_per_tree
from hornbeam.estimators.parameters import (
    CALLABLE,
    FLAG,
    JOBS,
    NONE,
    count_from,
    estimator,
    fraction,
    parameter,
    whole,
)
from hornbeam.grow.draws import N_TURNS, RowSampling, count_in_effect
from hornbeam.grow.greedy.builder import Recipe, TreeBuilder
from hornbeam.model.additive import Additive
from hornbeam.model.model import Model
from hornbeam.model.predictor import Predictor
from hornbeam.model.tree import Tree
from hornbeam.threads import run_all, stop_flag

T = TypeVar("T")
U = TypeVar("U")

_TREES_CHECKED = 8


class Origin(NamedTuple):
    """What a member's rows can be drawn again from."""

    seed: int
    sampling: RowSampling
    turn: int = 0  # which rows sit out, if they are drawn by weight

    def draws(self) -> Longs:
        return self.sampling.draws(self.seed, self.turn)

    def factors(self) -> Floats | None:
        return self.sampling.factors(self.seed, self.turn)

    def left_out(self) -> Longs:
        """Return the rows of positive weight that the member did not draw."""
        unseen = np.ones(self.sampling.n_rows, bool)
        unseen[self.draws()] = unseen[self.sampling.absent] = False
        return np.flatnonzero(unseen)


def fill_leaves(tree: Tree, table: Table, rows: Longs) -> bool:
    """Return whether these rows of a table fill each of a tree's leaves as its training rows did."""
    leaves = Predictor([tree], table.schema.n_features).leaves(table)[rows, 0]
    return np.array_equal(np.bincount(leaves, minlength=tree.n_nodes), tree.n_rows * tree.is_leaf)


def were_fitted_on(model: Model, origins: Sequence[Origin], data: TrainingSet) -> bool:
    """Return whether these can be the rows that the first members drew from, in the same order.

    No copy of the rows is needed: a tree's own draws must fill its leaves exactly as they did in its fit.
    """
    table, targets = data.table.coded_like(model.schema), digest_of_targets(data.targets)
    samplings = {origin.sampling for origin in origins}
    if any(own.n_rows != table.n_rows or own.target_digest not in (None, targets) for own in samplings):
        return False
    trees = model.trees if isinstance(model, Additive) else ()
    for origin, tree in list(zip(origins, trees, strict=False))[:: 1 + len(origins) // _TREES_CHECKED]:
        if not fill_leaves(tree, table, np.unique(origin.draws())):
            return False
    return True


@estimator
class Ensemble(Estimator):
    """The mean of estimators that each see their own draw of the rows. Its fit sets `_origins`."""

    n_estimators: int = parameter(100, "The number of members.", whole(1), kw_only=False)
    bootstrap: bool = parameter(
        True, "Whether each member draws its rows with replacement, in proportion to their weights.", FLAG
    )
    max_samples: float | None = parameter(
        None,
        "How many rows each member draws: a count, a share of the rows of positive weight, or None for as many "
        "as there are.",
        whole(1),
        fraction("()", math.inf),
        NONE,
    )
    oob_score: Any = parameter(
        False,
        "Whether to score each row with the members that did not draw it. That sets `oob_score_` (accuracy, R2, "
        "or a given ``metric(y_true, y_pred)``) and `oob_decision_function_` or `oob_prediction_`.",
        FLAG,
        CALLABLE,
    )
    n_jobs: int | None = parameter(
        None,
        "Threads for fitting and predicting. -1 is every core, and None as many as OMP_NUM_THREADS allows.",
        JOBS,
        NONE,
    )
    verbose: int = parameter(0, "Whether to show a progress bar while fitting.", whole(0), FLAG)
    warm_start: bool = parameter(False, "Whether `fit` keeps the fitted members and only adds more.", FLAG)

    @property
    def _continues(self) -> bool:
        return bool(self.warm_start) and self.__sklearn_is_fitted__()

    @property
    def _is_complete(self) -> bool:
        """Whether a fit would only warn and keep the model, so that y need not match it."""
        return False

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        if self.warm_start and isinstance(getattr(self, "class_weight", None), str):
            warnings.warn(
                f"With warm_start, class_weight={self.class_weight!r} balances the rows of each fit on their "
                "own. If the fits see different rows, pass a dict from scikit-learn's compute_class_weight.",
                stacklevel=4,
            )
        if not self._continues:
            return without_identifiers(super()._read_training_set(X, y, sample_weight))
        # New members have to speak of the same columns, levels and classes as the old ones.
        table = read_further_table(X, self.model_.schema, type(self).__name__)
        data = super()._read_training_set(table, y, sample_weight)
        if self._is_complete:
            return data
        targets = data.targets.coded_like(self.model_.classes, self.model_.n_outputs)
        return without_identifiers(data._replace(targets=targets), self.model_.schema)

    def _new_origins(self, data: TrainingSet, n_kept: int) -> list[Origin]:
        """Return the seed and sampling of each member to add."""
        if self.n_estimators < n_kept:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to len(estimators_)={n_kept} when "
                "warm_start==True."
            )
        if self.n_estimators == n_kept:
            warnings.warn(
                "Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=4
            )
        sampling, seeds = self._sampling(data), draw_seeds(self.random_state, self.n_estimators)
        return [Origin(seeds[k], sampling, k % N_TURNS) for k in range(n_kept, self.n_estimators)]

    def _sampling(self, data: TrainingSet) -> RowSampling:
        sampling = RowSampling.of(data.table.n_rows, data.weights)
        n_draws = count_from(self.max_samples or 1.0, sampling.n_present, math.floor)
        if data.weights is not None and not self.bootstrap and n_draws < sampling.n_present:
            # A share of all the rows would be filled up with light ones, which then count as much as any.
            n_draws = count_from(self.max_samples or 1.0, count_in_effect(data.weights), math.floor)
        if not self.bootstrap and n_draws > sampling.n_present:
            raise ValueError(f"max_samples asks for {n_draws} rows without replacement, of {sampling.n_present}.")
        if self.bootstrap or n_draws < sampling.n_present:
            sampling = sampling.drawing(n_draws, bool(self.bootstrap), data.weights)
        elif self.oob_score:
            raise ValueError("Out of bag estimation only available if bootstrap=True: no row is left out.")
        return dataclasses.replace(sampling, target_digest=digest_of_targets(data.targets))

    def _rows_seen(self, data: TrainingSet, origins: Sequence[Origin]) -> dict[str, Any]:
        """Refuse `oob_score` on other rows than the kept members saw. Return what lets the next fit do so.

        That is the digest of each member's table, by seed. It shows a change that no split would.
        """
        if not self.warm_start:
            return {}
        current, n_kept = digest(data), len(self._origins) if self._continues else 0
        known, kept = dict(vars(self).get("_digests", {})), origins[:n_kept]
        if (self.oob_score and kept) and (
            any(known.get(origin.seed, current) != current for origin in kept)
            or not were_fitted_on(self.model_, kept, data)
        ):
            raise ValueError(
                "oob_score needs the rows that the earlier members were fitted on, in the same order, and X or y "
                "has others. Pass those rows, or set oob_score=False or warm_start=False."
            )
        return {"_digests": known | {origin.seed: current for origin in origins[n_kept:]}}

    def _with_progress(self, members: Iterable[T], count: int) -> Iterator[T]:
        if not self.verbose:
            return iter(members)
        from tqdm.auto import tqdm

        bar: Iterator[T] = iter(tqdm(members, type(self).__name__, count, unit="tree"))
        return bar

    @property
    def estimators_samples_(self) -> list[Ints]:
        """The rows that each member drew, with their repeats."""
        self.model_  # noqa: B018  raises if not fitted
        return [origin.draws().astype(np.int32) for origin in self._origins]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True  # else ``if model:`` would ask an unfitted ensemble for its length

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        members: Iterable[Any] = self.estimators_
        return iter(members)


def grow_trees(
    grow_one: Callable[[T, Bytes], U], items: Sequence[T], builder: TreeBuilder, n_jobs: int | None
) -> Iterator[U]:
    """Yield ``grow_one(item, stop)`` in order, from threads that stop when the caller is interrupted."""
    with stop_flag() as stop:
        yield from run_all(lambda item: grow_one(item, stop), items, n_jobs, steps_per_tree(builder) * len(items))


def builder_for(
    data: TrainingSet, origin: Origin, criterion: str, recipe: Recipe, n_jobs: int | None = 1
) -> TreeBuilder:
    """Return the builder for trees that draw as this origin does. Weights that set the draws count only once."""
    return new_builder(
        data._replace(weights=origin.sampling.undrawn_weights(data.weights)), criterion, recipe, n_jobs
    )
