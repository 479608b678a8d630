"""A table larger than any worker: its rows are dealt at random into shares, and each tree grows on one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
import pandas as pd
from scipy import sparse

from hornbeam.arrays import Longs
from hornbeam.data.identifiers import Tally, tally_levels, teaching_schema
from hornbeam.data.schema import Schema
from hornbeam.data.table import MAX_ROWS, Table, encode_table
from hornbeam.data.targets import TrainingSet, read_groups, read_weights
from hornbeam.distributed.cluster import collect
from hornbeam.distributed.survey import Layout, in_partition
from hornbeam.distributed.whole import ScoredRows, Tasks
from hornbeam.learn.draws import Origin, draw_seeds, unknown_origins
from hornbeam.learn.fit import Fit
from hornbeam.learn.forest import ForestLearner, fit_of_trees
from hornbeam.learn.plans import TargetFacts, finalized
from hornbeam.learn.tuning import Setting
from hornbeam.model.additive import Additive
from hornbeam.model.tree import Tree

_TREES_PER_TASK = 4  # they share one encoding of the rows, and wait in memory together
_SCORED_ROWS = 100_000
_FEW_GROUPS = (
    "A share has fewer than two groups, so none can be held out. Raise share_rows, or use smaller groups."
)


@dataclass(frozen=True)
class Deal:
    """Tree k grows on share ``k % n_shares``. Shares that no tree would get are not made."""

    layout: Layout
    n_rows: int
    n_shares: int
    n_trees: int
    seed: int

    @property
    def n_used(self) -> int:
        return min(self.n_shares, self.n_trees)

    def trees_of(self, share: int) -> range:
        return range(share, self.n_trees, self.n_shares)

    def origins(self, learner: ForestLearner, share: TrainingSet) -> list[Origin]:
        """Return the origin that each of the forest's trees would have on this share."""
        places = (k // self.n_shares for k in range(self.n_trees))
        return learner.origins(share, draw_seeds(self.seed, self.n_trees), places)


def plan(learner: ForestLearner, layout: Layout, n_rows: int, share_rows: int) -> Deal:
    if learner.kept:
        raise ValueError("A warm start needs a table that fits on a worker. Set warm_start=False.")
    if not learner.bootstrap:
        learner.refuse_full_draws()
    learner.decision(layout.classes)  # refuses a wrong label before the work
    [seed] = draw_seeds(learner.seed, 1)
    return Deal(layout, n_rows, math.ceil(n_rows / min(share_rows, MAX_ROWS)), learner.n_members, seed)


def learn_shares(
    learner: ForestLearner, parts: Sequence[Any], deal: Deal, client: Any
) -> tuple[Fit, ScoredRows | None]:
    """Fit a forest to delayed partitions: each of them X, y, and the weights and groups or None."""
    # A metric stays behind, since it may not be picklable.
    remote = replace(learner, n_jobs=1, metric=None)
    given, sent = (dask.delayed(value, traverse=False) for value in (deal, remote))
    hands = [dask.delayed(_deal)(given, number, part) for number, part in enumerate(parts)]
    schema = dask.delayed(_teaching_schema)(given, *(hand[-1] for hand in hands))
    shares = [dask.delayed(_join)(given, schema, *(hand[k] for hand in hands)) for k in range(deal.n_used)]
    facts = dask.delayed(_facts)(sent, shares[0])
    setting = dask.delayed(_tuned)(sent, given, shares[0])
    probe = dask.delayed(_probe)(sent, given, shares[0]) if learner.needs_out_of_bag else dask.delayed(tuple)()
    batches = [
        deal.trees_of(k)[start : start + _TREES_PER_TASK]
        for k in range(deal.n_used)
        for start in range(0, len(deal.trees_of(k)), _TREES_PER_TASK)
    ]
    waited = setting if learner.searched else None
    tasks = [
        dask.delayed(_grow)(sent, waited, given, shares[own[0] % deal.n_shares], list(own)) for own in batches
    ]
    chosen, probed, known, taught, *futures = client.compute([setting, probe, facts, schema, *tasks])
    trees = learner.collect(collect(client, futures, batches), deal.n_trees)
    fit = fit_of_trees(Additive(taught.result(), deal.layout.classes, tuple(trees)), chosen.result())
    origins = unknown_origins(draw_seeds(deal.seed, deal.n_trees), min(deal.n_rows, MAX_ROWS))
    is_weighted, of_targets = known.result()
    fit = replace(fit, origins=origins, is_weighted=is_weighted)
    scored = None
    if learner.needs_out_of_bag:
        sample, drawn = probed.result()
        scored = ScoredRows.of(fit := learner.scored(fit, sample, drawn), sample)
    # The predictions for a sample of the rows would match no table, so the fit does not keep them.
    return finalized(learner.decided(fit.without_row_scores()), of_targets), scored


def _deal(deal: Deal, number: int, part: Sequence[Any]) -> list[Any]:
    """Read a partition. Return a piece of it for each share, and then its `tally_levels`.

    The pieces differ by at most one row, unless there are groups: a hash of its label gives each one's share.
    """
    X, y, weights, groups = part
    if not len(X) or (weights is not None and (weights == 0).all(skipna=False)):
        return [*[None] * deal.n_used, {}]
    schema, classes, n_outputs, read_targets = deal.layout
    with in_partition(number):
        table = encode_table(X, schema, "the forest")
        table.refuse_infinity()
        targets = read_targets(y, len(X)).coded_like(classes, n_outputs)
        data = TrainingSet(
            table, targets, read_weights(weights, len(X)), None if groups is None else _hashes(groups)
        )
    chance = np.random.default_rng([deal.seed, number])
    rows = chance.permutation(len(X) if data.weights is None else np.flatnonzero(data.weights))
    firsts = chance.permutation(deal.n_shares)[: deal.n_used]
    # The levels would travel with every piece, so they are left off until `_join`.
    bare = data._replace(table=table._replace(schema=None))  # type: ignore[arg-type]
    hands = [rows[first :: deal.n_shares] for first in firsts]
    if data.groups is not None:
        hands = [rows[data.groups[rows] % deal.n_shares == share] for share in range(deal.n_used)]
    pieces = [bare.take(np.sort(hand)) for hand in hands]
    tallies = tally_levels(data).items()  # of whose levels a partition may have few
    return [*pieces, {feature: (sparse.csr_array(rows[None]), *rest) for feature, (rows, *rest) in tallies}]


def _hashes(groups: Any) -> Any:
    if np.ndim(groups) != 1 or groups.isna().any():
        raise ValueError("groups must be one column, with a label in every row.")
    # A label's text must not depend on its partition: whole numbers may be floats in one, and pandas leaves the
    # time off a column of midnights.
    codes, labels = pd.factorize(groups)
    return pd.util.hash_array(np.array([str(label).removesuffix(".0") for label in labels], object))[codes]


def _teaching_schema(deal: Deal, *by_partition: dict[int, Any]) -> Schema:
    """Return the schema without identifiers, judged by the rows of all partitions."""
    filled, totals = [tallies for tallies in by_partition if tallies], {}
    for feature in filled[0] if filled else ():
        rows, n_pairs, agreement = zip(*(tallies[feature] for tallies in filled), strict=True)
        totals[feature] = Tally(sparse.vstack(rows).sum(axis=0), sum(n_pairs), sum(agreement))
    return teaching_schema(deal.layout.schema, totals)


def _join(deal: Deal, schema: Schema, *pieces: TrainingSet | None) -> TrainingSet:
    filled = [piece for piece in pieces if piece is not None and piece.table.n_rows]
    if not filled:
        if any(piece is not None and piece.groups is not None for piece in pieces):
            raise ValueError(_FEW_GROUPS)
        raise ValueError(
            "A share has no row of positive weight. Drop the rows of weight zero, or raise share_rows."
        )
    tables, targets, weights, groups = zip(*filled, strict=True)
    return TrainingSet(
        Table(np.concatenate([table.values for table in tables]), deal.layout.schema).coded_like(schema),
        targets[0]._replace(values=np.concatenate([part.values for part in targets])),
        None if weights[0] is None else np.concatenate(weights),
        None if groups[0] is None else _share_groups(np.concatenate(groups)),
    )


def _share_groups(hashes: Any) -> Any:
    if not np.ptp(hashes):
        raise ValueError(_FEW_GROUPS)
    return read_groups(hashes, len(hashes))


def _facts(learner: ForestLearner, share: TrainingSet) -> tuple[bool, TargetFacts]:
    return learner.is_weighted(share), TargetFacts.of(share)


def _tuned(learner: ForestLearner, deal: Deal, share: TrainingSet) -> Setting | None:
    weighted = learner.weighted(share)
    first = deal.origins(learner, weighted)[0]
    return learner.tuned(learner.grower(weighted, first), first)


def _grow(
    learner: ForestLearner, setting: Setting | None, deal: Deal, share: TrainingSet, trees: list[int]
) -> list[Tree]:
    weighted = learner.weighted(share)
    origins = deal.origins(learner, weighted)
    return Tasks(origins, learner.settled(learner.grower(weighted, origins[0]), setting), 0).run(trees)


def _probe(learner: ForestLearner, deal: Deal, share: TrainingSet) -> tuple[TrainingSet, list[Longs]]:
    """Return some rows of the first share, and which of them each tree draws."""
    n_rows, origins = share.table.n_rows, deal.origins(learner, learner.weighted(share))
    rows = np.random.default_rng(deal.seed).choice(n_rows, min(n_rows, _SCORED_ROWS), replace=False)
    drawn = [np.empty(0, np.int64)] * deal.n_trees
    for k in deal.trees_of(0):
        drawn[k] = origins[k].drawn_among(rows)
    return share.take(rows), drawn
