"""Turning values into a schema's numbers, one by one or a column at a time. Both ways give the same numbers."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.cells import NAN, Misfit, as_number, fits, kind_of, misfit, plain
from hornbeam.data.frames import Coded, Column, Frame, Scaled, Text, arrow_column
from hornbeam.data.levels import UNSEEN, Levels
from hornbeam.data.names import listing
from hornbeam.data.parsing import marked_numbers, parse
from hornbeam.data.schema import ColumnType, Schema
from hornbeam.warning import warn

Encoder = Callable[[Any], float]

_FEW_ROWS = 16  # up to here, a Python call per cell costs less than the library calls per column
_PLAIN_NUMBERS = frozenset([float, int, bool, np.float64, np.float32, np.int64, np.int32, np.int16, np.int8])
_ROWS_PER_LOOK_UP = 32  # that are counted in the time of finding one level
_FEWEST_UNSEEN = 3  # rows, for a warning


class UnseenLevelsWarning(UserWarning):
    """Far more rows have levels that the model does not know than its training rows would lead one to expect."""


def levels_of(type_: ColumnType) -> Levels:
    """Return the look-up of a column's levels, which is built once."""
    notes = vars(type_)
    if "lookup" not in notes:
        notes["lookup"] = Levels(type_)
    lookup: Levels = notes["lookup"]
    return lookup


def encoder(type_: ColumnType) -> Encoder:
    """Return the function that turns one value into its number in a column of this type. It raises `Misfit`."""
    if type_.is_unread:
        return lambda _: NAN
    if type_.has_levels:
        return levels_of(type_).find
    marks = marked_numbers(type_) if type_.spelling.missing else ()

    def encode(value: Any) -> float:
        value = plain(value, type_.spelling.encoding)
        if isinstance(value, str):
            value = parse(value, type_)
        elif value is not None and not fits(
            kind_of(value), isinstance(value, datetime) and bool(value.tzinfo), type_
        ):
            raise misfit(value, type_)
        return NAN if value is None or (number := as_number(value)) in marks else number

    def encode_number(value: Any) -> float:
        return float(value) if type(value) in _PLAIN_NUMBERS else encode(value)

    return encode_number if type_.kind in ("number", "boolean") and not marks else encode


def encode_rows(rows: Sequence[Sequence[Any]], schema: Schema) -> Floats:
    """Return the numbers of rows whose values are in the schema's order."""
    if (encoders := vars(schema).get("encoders")) is None:
        encoders = vars(schema)["encoders"] = tuple(map(encoder, schema.all_types))
    try:
        numbers = [[encode(cell) for encode, cell in zip(encoders, row, strict=True)] for row in rows]
    except Misfit:
        for index, row in enumerate(rows):
            for feature, cell in enumerate(row):
                try:
                    encoders[feature](cell)
                except Misfit as error:
                    raise error.in_row(index).naming(schema.mention(feature)) from None
        raise
    for feature in schema.types if len(rows) >= _FEWEST_UNSEEN else ():
        unseen = [row[feature] for row, line in zip(rows, numbers, strict=True) if line[feature] is UNSEEN]
        _warn_of_unseen(Counter(unseen), len(rows), schema, feature)
    return np.array(numbers)


def encode_columns(frame: Frame, positions: list[int] | None, schema: Schema) -> Array:
    """Return the numbers of these columns of a frame, or of all, in a fitted schema's coding."""
    n_rows = frame.shape[0]
    # Python's values cannot stand for every cell, such as a date past 9999. A true misfit is refused again below.
    with suppress(ValueError, OverflowError):
        if n_rows <= _FEW_ROWS and (rows := frame.rows(positions)) is not None:
            return encode_rows(rows, schema)
    values = np.empty((n_rows, schema.n_features), np.float32, order="F")
    for feature, position in enumerate(positions or range(schema.n_features)):
        if (type_ := schema.type_of(feature)).is_unread:
            values[:, feature] = np.nan
            continue
        unseen: Counter[Any] = Counter()
        try:
            values = with_column(values, feature, encode_column(frame.column(position), type_, unseen))
        except Misfit as error:
            raise error.naming(schema.mention(feature)) from None
        _warn_of_unseen(unseen, n_rows, schema, feature)
    return values


def with_column(values: Array, feature: int, column: Array) -> Array:
    """Store the next column of a matrix that stays float32 for as long as that loses nothing."""
    if values.dtype == np.float32 and not np.can_cast(column.dtype, np.float32):
        narrow, values = values, np.empty(values.shape, order="F")
        values[:, :feature] = narrow[:, :feature]
    values[:, feature] = column
    return values


def encode_column(column: Column, type_: ColumnType, unseen: Counter[Any] | None = None) -> Array:
    """Return a column's numbers, or raise `Misfit`. `unseen` counts the rows of each level that is unseen."""
    if type_.is_unread:
        return np.full(len(column[0]), np.nan, np.float32)
    if type_.has_levels or isinstance(column, Coded):
        return _encode_distinct(column.coded(), type_, unseen)
    values = _encode_scaled(_typed(column, type_), type_)
    if type_.spelling.missing and (marks := marked_numbers(type_)):
        return np.where(np.isin(values, list(marks)), np.nan, values)
    return values


def _typed(column: Scaled | Text, type_: ColumnType) -> Scaled:
    """Return a column in which text has been read as a type without levels."""
    if isinstance(column, Scaled):
        return column
    from hornbeam.data.text import read_text

    values = arrow_column(read_text(column.cells, type_))
    return (
        values if isinstance(values, Scaled) else Scaled(_encode_distinct(values.coded(), type_, None), "number")
    )


def _encode_distinct(column: Coded, type_: ColumnType, unseen: Counter[Any] | None) -> Array:
    if not type_.has_levels and column.kind is None and (text := column.as_text()) is not None:
        return encode_column(text, type_)
    numbers = np.full(len(column.distinct) + 1, np.nan, np.float32 if 0 < len(type_.levels) < 2**24 else float)
    encode, lacking = encoder(type_), []
    # A part of a frame keeps the categories of the whole, and a level that the model lacks is slow to look for.
    is_short = len(column.codes) < _ROWS_PER_LOOK_UP * len(column.distinct)
    for k in column.counts().nonzero()[0].tolist() if is_short else range(len(column.distinct)):
        try:
            numbers[k] = number = encode(column.distinct[k])
        except Misfit as error:
            if (column.codes == k).any():
                raise column.misfit(k, error.problem) from None
        else:
            if number is UNSEEN:
                lacking.append(k)
    if lacking and unseen is not None:
        counts = column.counts()
        unseen.update({column.distinct[k]: int(counts[k]) for k in lacking if counts[k]})
    return numbers.take(column.codes)


def _encode_scaled(column: Scaled, type_: ColumnType) -> Array:
    values = column.values
    if not fits(column.kind, column.time_zone is not None, type_):
        present = np.flatnonzero(~np.isnan(values))
        if len(present):
            raise misfit(column.cell(values[present[0]]), type_, int(present[0]))
    if values.dtype.kind not in "mM":
        return values
    return np.where(np.isnat(values), np.nan, values.astype(f"{values.dtype.kind}8[us]").view(np.int64))


def _warn_of_unseen(unseen: Counter[Any], n_rows: int, schema: Schema, feature: int) -> None:
    if (count := unseen.total()) < _FEWEST_UNSEEN:
        return
    expected = schema.type_of(feature).unseen_share
    by_chance = 4 * math.sqrt(expected * (1 - expected) / n_rows)
    if count / n_rows > min(2 * expected, (1 + expected) / 2) + 0.05 + by_chance:
        commonest = listing([str(value)[:40] for value, _ in unseen.most_common()], 3)
        warn(
            f"{schema.mention(feature)} has levels that the model has not seen in {count:,} of {n_rows:,} rows, "
            f"and its training rows suggest {expected:.0%}. They are treated as missing: {commonest}.",
            UnseenLevelsWarning,
        )
