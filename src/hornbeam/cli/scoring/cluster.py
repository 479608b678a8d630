"""Scoring a forest that the command has fitted on a Dask cluster."""

from typing import Any

import dask
import numpy as np
import pandas as pd

from hornbeam import distributed
from hornbeam.arrays import Array
from hornbeam.cli.options import Roles
from hornbeam.cli.scoring.copies import FEW_COPIES, are_copied, row_hashes
from hornbeam.cli.scoring.held_out import N_FOLDS, unfitted_twin
from hornbeam.cli.scoring.scores import Scores
from hornbeam.data.schema import Schema
from hornbeam.data.table import encode_table
from hornbeam.learn.metrics import best_constant, r2_of_squares

_SAMPLED_VALUES = 2_000_000


def baseline_of(table: Any, roles: Roles, classifies: bool, client: Any) -> tuple[Any, Scores]:
    """Return the best constant prediction, and its score on the whole table."""
    targets, weights = table[roles.target], _weights(table, roles)
    if not classifies:
        return _mean(targets, weights, client), {"r2": 0.0}
    pairs = targets.to_frame("label").assign(weight=weights)
    totals = client.compute(pairs.groupby("label", observed=True)["weight"].sum(), sync=True).sort_index()
    shares = best_constant(np.arange(len(totals)), totals.to_numpy(), len(totals))
    return totals.index.tolist()[shares.argmax()], {"accuracy": float(shares.max())}


def count_misleading_copies(model: Any, table: Any, n_rows: int, client: Any) -> int:
    """Return about how many rows copy another, if they are enough to inflate an out-of-bag score, or else 0.

    A large table is sampled by its rows' hashes, which takes all the copies of a row or none.
    """
    schema = model.model_.schema
    sampled = min(1.0, _SAMPLED_VALUES / (n_rows * schema.n_features))
    given = dask.delayed(schema, traverse=False)
    samples = [dask.delayed(_sample)(part, given, sampled) for part in table.to_delayed()]
    values, hashes, counts = map(np.concatenate, zip(*client.compute(samples, sync=True), strict=True))
    _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    if not len(firsts):
        return 0
    sizes = np.bincount(kinds, counts).astype(np.int64)
    copied = sizes[are_copied(values[firsts], sizes, list(schema.level_counts), sampled)]
    return round((copied - 1).sum() / sampled) if copied.sum() > FEW_COPIES * sizes.sum() else 0


def held_out_score(model: Any, table: Any, roles: Roles, client: Any) -> float:
    """Return the accuracy or R2 on a fifth of the distinct rows, of a like forest that is fitted on the others."""
    schema = dask.delayed(model.model_.schema, traverse=False)
    is_held = table.map_partitions(_is_held, schema, meta=(None, bool))
    twin = distributed.fit(unfitted_twin(model), table[~is_held], roles.target, client, sample_weight=roles.weight)
    held = table[is_held]
    truth, predicted, weights = held[roles.target], distributed.predict(twin, held), _weights(held, roles)
    if hasattr(model, "classes_"):
        return _mean(predicted == truth, weights, client)
    variance = _mean((truth - _mean(truth, weights, client)) ** 2, weights, client)
    return r2_of_squares(_mean((truth - predicted) ** 2, weights, client), variance)


def _weights(table: Any, roles: Roles) -> Any:
    return (table[roles.target].notnull() if roles.weight is None else table[roles.weight]).astype(np.float64)


def _mean(values: Any, weights: Any, client: Any) -> float:
    """Return `metrics.mean` of a column that stays on the cluster."""
    amount, total = client.compute([(values.astype(np.float64) * weights).sum(), weights.sum()], sync=True)
    return float(amount / total)


def _values(part: Any, schema: Schema) -> Array:
    """Return the rows as the forest sees them, which is without identifiers."""
    return encode_table(part, schema, "the forest").values if len(part) else np.empty((0, schema.n_features))


def _sample(part: Any, schema: Schema, sampled: float) -> tuple[Array, Array, Array]:
    """Return the distinct rows that are in the sample, their hashes, and how often each occurs."""
    values = _values(part, schema)
    hashes, firsts, counts = np.unique(row_hashes(values), return_index=True, return_counts=True)
    is_taken = hashes / 2.0**64 <= sampled
    return values[firsts[is_taken]], hashes[is_taken], counts[is_taken]


def _is_held(part: Any, schema: Schema) -> Any:
    return pd.Series(row_hashes(_values(part, schema)) % N_FOLDS == 0, part.index)
