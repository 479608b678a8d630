"""An isolation forest of a table that is larger than any worker.

Its trees draw few rows. Only those come to the client, where the trees grow, so the forest is that of a local fit.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import numpy as np

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.data.identifiers import Tally, tally_levels, teaching_schema
from hornbeam.data.schema import Schema
from hornbeam.data.table import MAX_ROWS, Table, encode_table
from hornbeam.data.targets import Targets, TrainingSet, read_weights
from hornbeam.distributed.survey import in_partition
from hornbeam.grow.isolation.builder import IsolationBuilder
from hornbeam.learn.column_facts import ColumnFacts
from hornbeam.learn.draws import draw_seeds
from hornbeam.learn.fit import Fit
from hornbeam.learn.isolation import OUTLIER, IsolationLearner, drawn_features, drawn_rows
from hornbeam.model.additive import Additive
from hornbeam.threads import stop_flag


class _Counts(NamedTuple):
    """What the draws need to know of a partition."""

    n_rows: int
    weights: Floats | None
    tallies: dict[int, Tally]
    facts: ColumnFacts | None  # None without rows


def learn_from_draws(
    learner: IsolationLearner, parts: Sequence[Any], schema: Schema, most_rows: float, client: Any
) -> Fit:
    """Fit to delayed partitions, of which at most `most_rows` may come to the client."""
    if learner.kept:
        raise ValueError("A warm start needs a table that fits on a worker. Set warm_start=False.")
    counts: list[_Counts] = _on_each(client, _count, schema, parts)
    starts, filled = np.cumsum([0, *(own.n_rows for own in counts)]), [own for own in counts if own.n_rows]
    data = _without_values(int(starts[-1]), schema, filled)
    origins = learner.origins(data, draw_seeds(learner.seed, learner.n_members), range(learner.n_members))
    if (n_drawn := origins[0].sampling.n_drawn) * len(origins) > most_rows:
        raise ValueError(
            f"{len(origins):,} draws of {n_drawn:,} rows take more memory than a worker has. Lower max_samples."
        )
    drawn = drawn_rows(origins)
    rows, taught = np.unique(drawn), teaching_schema(schema, _total_tallies(filled))
    values = _fetched(client, parts, schema, starts, rows, data.weights)
    builder, seeds = IsolationBuilder(Table(values, schema).coded_like(taught)), [own.seed for own in origins]
    with stop_flag() as stop:
        trees = builder.grow(seeds, rows.searchsorted(drawn), drawn_features(origins, taught), stop)
    fit = learner.fit_of_trees(trees, taught, n_drawn, partial(_scored, client, parts, schema))
    facts = ColumnFacts.joined([own.facts for own in filled])
    model = fit.model.without_unused_levels()
    return replace(fit, model=model, origins=tuple(origins), is_weighted=data.is_weighted, columns=facts)


def _on_each(client: Any, work: Any, shared: Any, parts: Sequence[Any], *others: Sequence[Any]) -> list[Any]:
    """Return ``work(shared, number, part, ...)`` of each partition."""
    sent = dask.delayed(shared, traverse=False)
    tasks = [dask.delayed(work)(sent, k, *own) for k, own in enumerate(zip(parts, *others, strict=True))]
    return list(client.compute(tasks, sync=True))


def _read(schema: Schema, number: int, part: Sequence[Any]) -> TrainingSet:
    X, _, weights, _ = part
    with in_partition(number):
        table = (
            encode_table(X, schema, "the forest") if len(X) else Table(np.empty((0, schema.n_features)), schema)
        )
        table.refuse_infinity()
        if weights is not None:  # those of one partition may all be zero
            weights = np.zeros(len(X)) if (weights == 0).all(skipna=False) else read_weights(weights, len(X))
    return TrainingSet(table, Targets(np.zeros((len(X), 1))), weights)


def _count(schema: Schema, number: int, part: Sequence[Any]) -> _Counts:
    data = _read(schema, number, part)
    facts = ColumnFacts.of(data.table, schema) if data.table.n_rows else None
    return _Counts(data.table.n_rows, data.weights, tally_levels(data), facts)


def _without_values(n_rows: int, schema: Schema, counts: list[_Counts]) -> TrainingSet:
    """Return a training set with the table's size and weights, which is all that the draws look at."""
    if n_rows > MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows, and the limit is {MAX_ROWS:,}. Fit on a sample of it.")
    nothing, weights = np.empty((n_rows, 0)), [own.weights for own in counts if own.weights is not None]
    joined = read_weights(np.concatenate(weights), n_rows) if weights else None
    return TrainingSet(Table(nothing, schema), Targets(nothing), joined)


def _total_tallies(counts: list[_Counts]) -> dict[int, Tally]:
    """Without a target, the pairs of rows that share a level count only by whether there are any."""
    totals = {
        feature: np.sum([own.tallies[feature].rows for own in counts], axis=0) for feature in counts[0].tallies
    }
    return {feature: Tally(rows, float((rows > 1).sum())) for feature, rows in totals.items()}


def _fetched(
    client: Any, parts: Sequence[Any], schema: Schema, starts: Longs, rows: Longs, weights: Floats | None
) -> Array:
    """Return the values of some rows, which are in ascending order. Partitions without any are not read."""
    own = [
        rows[low:high] - start
        for (low, high), start in zip(pairwise(rows.searchsorted(starts)), starts, strict=False)
    ]
    needed = [part if len(wanted) else None for part, wanted in zip(parts, own, strict=True)]
    pieces = [piece for piece in _on_each(client, _take, schema, needed, own) if piece is not None]
    if weights is not None and not np.array_equal(np.concatenate([own for _, own in pieces]), weights[rows]):
        raise ValueError(
            "The table's rows came in another order when they were read again, as after a merge or another "
            "shuffle, so they cannot be drawn by weight. Persist the table, or write it to Parquet first."
        )
    return np.concatenate([values for values, _ in pieces])


def _take(
    schema: Schema, number: int, part: Sequence[Any] | None, rows: Longs
) -> tuple[Array, Floats | None] | None:
    if part is None:
        return None
    data = _read(schema, number, part).take(rows)
    return data.table.values, data.weights


def _scored(client: Any, parts: Sequence[Any], schema: Schema, model: Additive) -> tuple[Floats, Floats | None]:
    pieces = [piece for piece in _on_each(client, _score, (schema, model), parts) if piece is not None]
    scores, weights = zip(*pieces, strict=True)
    return np.concatenate(scores), None if weights[0] is None else np.concatenate(weights)


def _score(
    given: tuple[Schema, Additive], number: int, part: Sequence[Any]
) -> tuple[Floats, Floats | None] | None:
    schema, model = given
    table, _, weights, _ = _read(schema, number, part)
    return (model.scores(table.coded_like(model.schema))[:, OUTLIER], weights) if table.n_rows else None
