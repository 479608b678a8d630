"""Levels that teach nothing, because too few rows have them.

A new row of a column of identifiers has an unseen level, which is read as missing. A level that one training row
has is what an unseen level looks like in training. Reading it as missing too keeps it out of the model, shows the
trees what unseen levels do, and makes a held-out row fare as a new one would.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from hornbeam.arrays import Bools, Floats, Longs
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet

_FEWEST_LONE_LEVELS = 10  # fewer cannot sway a model of a real table, and a toy table needs them
_LEAST_LONE_SHARE = 0.02  # of the rows: below it, lone levels are a tail that costs accuracy to drop
_NEARLY_ALL = 0.8  # of the levels
_ROWS_OF_A_COMMON_LEVEL = 10


def count_levels(table: Table, weights: Floats | None) -> dict[int, Longs]:
    """Return, for each category, how many rows of positive weight have each level."""
    counts = {}
    for feature, n_levels in table.schema.level_counts.items():
        column = table.values[:, feature] if weights is None else table.values[weights > 0, feature]
        counts[feature] = np.bincount(column[np.isfinite(column)].astype(np.intp), minlength=n_levels)
    return counts


def identifier_columns(table: Table, weights: Floats | None) -> list[int]:
    """Return the categories that have levels, of which none teaches anything."""
    counts = count_levels(table, weights)
    return [feature for feature, rows in counts.items() if len(rows) and not _teaching(rows).any()]


def teaching_schema(schema: Schema, counts: Mapping[int, Longs]) -> Schema:
    """Return the schema with only the levels that can teach something, in the columns that `counts` has."""
    changed = {}
    for feature, rows in counts.items():
        column, teaches = schema.types[feature], _teaching(rows)
        share = float(rows[~teaches | (rows == 1)].sum() / max(rows.sum(), 1))
        if not teaches.all() or column.unseen_share > share:
            changed[feature] = replace(column.keeping(tuple(compress(column.levels, teaches))), unseen_share=share)
    return replace(schema, types=schema.types | changed) if changed else schema


def without_identifiers(data: TrainingSet, fitted: Schema | None = None) -> TrainingSet:
    """Return the training set with the levels that teach nothing as missing. A `fitted` schema keeps its own."""
    counts = count_levels(data.table, data.weights)
    free = {feature: rows for feature, rows in counts.items() if not (fitted and fitted.type_of(feature).levels)}
    return data._replace(table=data.table.coded_like(teaching_schema(data.table.schema, free)))


def _teaching(rows: Longs) -> Bools:
    """Mark the levels to keep, given each one's number of rows."""
    n_lone = np.count_nonzero(rows == 1)
    if n_lone >= max(_FEWEST_LONE_LEVELS, _NEARLY_ALL * np.count_nonzero(rows)):
        # Among identifiers, a customer who came back is one too, but a placeholder such as "guest" is not.
        return rows >= _ROWS_OF_A_COMMON_LEVEL
    return rows > int(n_lone >= max(_FEWEST_LONE_LEVELS, _LEAST_LONE_SHARE * rows.sum()))
