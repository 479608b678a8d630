"""Levels that teach nothing, because too few rows have them.

A new row of a column of identifiers has an unseen level, which is read as missing. A level that one training row
has is what an unseen level looks like in training. Reading it as missing too keeps it out of the model, shows the
trees what unseen levels do, and makes a held-out row fare as a new one would.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Longs
from hornbeam.data.schema import ColumnType, Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets, TrainingSet

_COMMON = 10  # rows; a level with fewer is rare, and one with a single row is lone
_FEW_LEVELS = 10  # fewer lone levels cannot sway a model of a real table, and a toy table needs them
_MANY_LEVELS = 50
_NEARLY_ALL = 0.8  # of the levels
_LEAST_LONE_SHARE = 0.02  # of the rows: below it, lone levels are a tail that costs accuracy to drop
_BEYOND_CHANCE = 3  # standard errors


class Tally(NamedTuple):
    """What some rows show of a column's levels. The tallies of a table's parts add up, field by field."""

    rows: Longs  # per level, of positive weight
    n_pairs: float = 0.0  # of rows that share a rare level
    agreement: float = 0.0  # over those pairs, the sum of the products of their standardised targets


def tally_levels(data: TrainingSet) -> dict[int, Tally]:
    """Return the tally of each column that has levels."""
    tallies = {}
    for feature, column in data.table.schema.types.items():
        if column.levels:
            rows, codes = _coded_rows(data.table, data.weights, feature)
            counts = np.bincount(codes, minlength=len(column.levels))
            tallies[feature] = Tally(counts)
            if np.count_nonzero(counts < _COMMON) >= _FEW_LEVELS and (is_rare := counts[codes] < _COMMON).any():
                tallies[feature] = Tally(counts, *_agreement(codes[is_rare], data.targets, rows[is_rare]))
    return tallies


def identifier_columns(table: Table, weights: Floats | None) -> list[int]:
    """Return the columns that are sure to lose all their levels, whatever the targets."""
    listed = {feature: column for feature, column in table.schema.types.items() if column.levels}
    counts = {feature: np.bincount(_coded_rows(table, weights, feature)[1]) for feature in listed}
    return [f for f, rows in counts.items() if _are_identifiers(listed[f], rows) and rows.max() < _COMMON]


def teaching_schema(schema: Schema, tallies: Mapping[int, Tally], fitted: Schema | None = None) -> Schema:
    """Return the schema with only the levels that can teach something, and those that a `fitted` schema has."""
    changed = {}
    for feature, tally in tallies.items():
        column, teaches = schema.types[feature], _teaching(schema.types[feature], tally)
        if fitted and (known := set(fitted.type_of(feature).levels)):
            teaches = np.array([level in known for level in column.levels]) | teaches
        share = float(tally.rows[~teaches | (tally.rows == 1)].sum() / max(tally.rows.sum(), 1))
        if not teaches.all() or column.unseen_share > share:
            changed[feature] = replace(column.keeping(tuple(compress(column.levels, teaches))), unseen_share=share)
    return replace(schema, types=schema.types | changed) if changed else schema


def without_identifiers(data: TrainingSet, fitted: Schema | None = None) -> TrainingSet:
    """Return the training set with the levels that teach nothing as missing. A `fitted` schema keeps its own."""
    table = data.table.coded_like(teaching_schema(data.table.schema, tally_levels(data), fitted))
    # Weighted rows that only their levels tell apart are summaries, such as each zone's rate and exposure.
    is_summary = data.weights is not None and all(column.is_unread for column in table.schema.all_types)
    return data if is_summary else data._replace(table=table)


def _teaching(column: ColumnType, tally: Tally) -> Bools:
    """Mark the levels to keep."""
    rows, n_pairs, agreement = tally
    if _are_identifiers(column, rows):  # a customer who came back is one too, but "guest" is not
        return rows >= _COMMON
    if column.kind == "ordered":
        return np.ones(len(rows), bool)
    rare = rows[(rows > 0) & (rows < _COMMON)]
    are_mostly_rare = len(rare) >= _MANY_LEVELS and 2 * rare.sum() >= rows.sum()
    if are_mostly_rare and agreement < _BEYOND_CHANCE * math.sqrt(n_pairs):
        return rows >= _COMMON
    # As many new rows will have a lone level as training rows share their level with just one other, and as many
    # will have an unseen level as training rows have a lone one (Good, 1953).
    n_lone, n_returning = np.count_nonzero(rows == 1), 2 * np.count_nonzero(rows == 2)
    are_many = n_lone >= max(_FEW_LEVELS, _LEAST_LONE_SHARE * rows.sum())
    return rows > int(are_many and 2 * n_returning * agreement <= n_lone * n_pairs)


def _are_identifiers(column: ColumnType, rows: Longs) -> bool:
    """A short list in an order of its own, such as months, teaches even with one row to a level."""
    least = _MANY_LEVELS if column.kind == "ordered" else _FEW_LEVELS
    return bool(np.count_nonzero(rows == 1) >= max(least, _NEARLY_ALL * np.count_nonzero(rows)))


def _coded_rows(table: Table, weights: Floats | None, feature: int) -> tuple[Longs, Longs]:
    """Return the rows of positive weight that have a level, and those levels."""
    column = table.values[:, feature]
    rows = np.flatnonzero(np.isfinite(column) if weights is None else np.isfinite(column) & (weights > 0))
    return rows, column[rows].astype(np.intp)


def _agreement(codes: Longs, targets: Targets, rows: Longs) -> tuple[float, float]:
    """Return a `Tally`'s last two fields. Their ratio is the correlation within levels, of the best output."""
    sizes = np.bincount(codes)
    products = _class_products if targets.classes else _rank_products
    return float(sizes @ (sizes - 1) / 2), max(products(codes, column) for column in targets.values[rows].T)


def _rank_products(codes: Longs, numbers: Array) -> float:
    """Ranks keep an outlier from deciding."""
    _, kinds, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[kinds]
    scores = (ranks - ranks.mean()) / (ranks.std() or 1.0)
    return float((np.bincount(codes, scores) ** 2).sum() - scores @ scores) / 2


def _class_products(codes: Longs, labels: Array) -> float:
    """Two rows' product is [same class] - share of one's class - share of the other's + sum of squared shares."""
    sizes, shares = np.bincount(codes), np.bincount(labels) / len(labels)
    _, alike = np.unique(codes * len(shares) + labels, return_counts=True)
    by_chance = shares @ shares
    total = alike @ (alike - 1) / 2 - (sizes[codes] - 1) @ shares[labels] + by_chance * (sizes @ (sizes - 1)) / 2
    return float(total / (1 - by_chance)) if by_chance < 1 else 0.0
