"""Working out each column's type, and turning columns into numbers."""

import math
import warnings
from datetime import UTC, datetime
from typing import Any

import numpy as np

from hornbeam.arrays import Array
from hornbeam.data import spelling
from hornbeam.data.cells import Misfit, family_of, fits, kind_of, level_of, misfit, plain
from hornbeam.data.frames import Coded, Column, Frame, Scaled
from hornbeam.data.precision import refuse_merged_in_column
from hornbeam.data.records import encode_rows
from hornbeam.data.schema import NUMBER, ColumnType, Schema

_FEW_ROWS = 16  # up to here, a Python call per cell costs less than the library calls per column
_MANY_CODES = 20
_AS_CATEGORY = "If the column holds categories, give it a categorical type or list it in categorical_features."


def learn_columns(frame: Frame, bare: Schema, declared: set[int], setting: Any) -> tuple[Array, Schema]:
    """Return a frame's numbers and schema. `setting` is `categorical_features`, which lists `declared`."""
    values, types = np.empty(frame.shape, np.float32, order="F"), {}
    for feature in range(bare.n_features):
        mention = bare.mention(feature)
        try:
            column = given = frame.column(feature)
            if feature in declared:
                column = _coded(column)
                type_ = _category(column)
            elif isinstance(column, Scaled):
                type_ = ColumnType(column.kind, time_zone=column.time_zone)
            else:
                type_ = _coded_type(column, mention, frame.is_typed, setting)
            refuse_merged_in_column(given, type_, mention)
            values = _with_column(values, feature, _encode(column, type_))
        except Misfit as error:
            raise error.naming(mention) from None
        if type_ != NUMBER:
            types[feature] = type_
    return values, Schema(bare.n_features, bare.names, types)


def encode_columns(frame: Frame, positions: list[int] | None, schema: Schema) -> Array:
    """Return the numbers of these columns of a frame, or of all, in a fitted schema's coding."""
    if frame.shape[0] <= _FEW_ROWS:
        return encode_rows((frame.rows_with_levels if schema.level_counts else frame.rows)(positions), schema)
    values = np.empty((frame.shape[0], schema.n_features), np.float32, order="F")
    for feature, position in enumerate(positions or range(schema.n_features)):
        if (type_ := schema.type_of(feature)).has_levels and not type_.levels:
            values[:, feature] = np.nan
            continue
        try:
            values = _with_column(values, feature, _encode(frame.column(position), type_))
        except Misfit as error:
            raise error.naming(schema.mention(feature)) from None
    return values


def _with_column(values: Array, feature: int, column: Array) -> Array:
    """Store the next column of a matrix that stays float32 for as long as that loses nothing."""
    if values.dtype == np.float32 and not np.can_cast(column.dtype, np.float32):
        narrow, values = values, np.empty(values.shape, order="F")
        values[:, :feature] = narrow[:, :feature]
    values[:, feature] = column
    return values


def _coded_type(column: Coded, mention: str, is_typed: bool, setting: Any) -> ColumnType:
    """Return the type of a column of Python values that `categorical_features` does not list."""
    if column.kind == "ordered":
        return _ordered(column)
    if column.kind == "category" and isinstance(setting, str):
        return _category(column)
    counts = column.counts()
    cells = {k: cell for k in np.flatnonzero(counts).tolist() if (cell := plain(column.distinct[k])) is not None}
    if not cells:
        return _category(column)
    if column.kind is None:
        _refuse_objects(column, cells, mention)
    if not any(isinstance(cell, str) or kind_of(cell) is None for cell in cells.values()):
        return _scaled_type(column, cells)
    if column.kind is None and (type_ := _spelt_type(column, cells, counts, mention, is_typed)):
        return type_
    if setting is None:
        raise _at(column, next(iter(cells)), "but categorical_features is None. Set it to 'from_dtype'.")
    return _category(column)


def _spelt_type(
    column: Coded, cells: dict[int, Any], counts: Array, mention: str, is_typed: bool
) -> ColumnType | None:
    """Return the type of a column of text that spells numbers or dates; None if it holds categories."""
    texts = list(map(str, cells.values()))
    if spelling.are_plain_numbers(texts):
        all_text = all(isinstance(cell, str) for cell in cells.values())
        if not (is_typed and all_text and spelling.are_whole(texts)):
            return NUMBER
        if len(texts) > _MANY_CODES:
            message = f"{mention} holds whole numbers as text, which are read as {len(texts):,} categories."
            warnings.warn(f"{message} Convert it to a numeric or a categorical type.", stacklevel=7)
    elif dates := spelling.iso_dates(texts):
        return _scaled_type(column, dict(zip(cells, dates, strict=True)))
    elif stray := spelling.find_stray(texts, counts[list(cells)]):
        problem = (
            "among numbers. Replace it with a number, or with NaN for a missing value."
            if stray.is_word
            else "a number stored as text. Convert the column, as pandas.read_csv(decimal=',') does for commas."
        )
        raise _at(column, list(cells)[stray.position], f"{problem} {_AS_CATEGORY}")
    return None


def _scaled_type(column: Coded, cells: dict[int, Any]) -> ColumnType:
    first = next(iter(cells.values()))
    zone = first.tzinfo if isinstance(first, datetime) else None
    kinds = {kind_of(cell) for cell in {type(cell): cell for cell in cells.values()}.values()}
    kind = kind_of(first) or "number"
    if len(kinds) > 1:
        kind = "number" if kind == "boolean" else "datetime" if kind == "date" else kind
    type_ = ColumnType(kind, time_zone=None if zone is None else getattr(zone, "key", "UTC"))
    if len(kinds) > 1 or kind == "datetime":
        for k, cell in cells.items():
            if not fits(kind_of(cell), isinstance(cell, datetime) and cell.tzinfo is not None, type_):
                raise _at(column, k, f"but also {first}. Convert the column to one type.")
    return type_


def _refuse_objects(column: Coded, cells: dict[int, Any], mention: str) -> None:
    for k in {type(cell): k for k, cell in reversed(cells.items())}.values():
        if kind_of(cells[k]) is None:
            problem = (
                f"of type {type(cells[k]).__name__}, but each argument must be a string, a number, a date or "
                f"a time. {_AS_CATEGORY}"
            )
            raise TypeError(*_at(column, k, problem).naming(mention).args)


def with_levels_of(column: Column, emptied: ColumnType) -> ColumnType:
    """Return the type of a column whose levels were dropped, with those that it has now."""
    if emptied.kind == "category":
        found = _category(_coded(column))
    else:
        found = _ordered(column) if isinstance(column, Coded) and column.kind == "ordered" else emptied
    return found if found.levels else emptied


def _ordered(column: Coded) -> ColumnType:
    levels = dict.fromkeys(map(level_of, column.distinct))
    return ColumnType("ordered", tuple(level for level in levels if level is not None))


def _category(column: Coded) -> ColumnType:
    present = np.flatnonzero(column.counts()).tolist()
    levels = {level_of(column.distinct[k]) for k in present} - {None, math.inf, -math.inf}
    # A column with no values can never be split. It accepts anything later, and needs no search over levels.
    return ColumnType("category" if levels else "ordered", tuple(sorted(levels, key=lambda v: (family_of(v), v))))


def _coded(column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    distinct, codes = np.unique(column.values, return_inverse=True)
    return Coded(codes, [_cell(column, value) for value in distinct])


def _cell(column: Scaled, value: Any) -> Any:
    """Return one of a column's values as the frame itself would give it."""
    value = plain(value)
    if value is None:
        return None
    if column.kind == "time":
        return (datetime.min + value).time()
    if column.time_zone:
        return value.replace(tzinfo=UTC)
    return bool(value) if column.kind == "boolean" else value


def _encode(column: Column, type_: ColumnType) -> Array:
    has_levels = type_.kind in ("category", "ordered")
    if isinstance(column, Scaled) and not has_levels:
        return _encode_scaled(column, type_)
    column = _coded(column)
    numbers = np.full(len(column.distinct) + 1, np.nan, np.float32 if 0 < len(type_.levels) < 2**24 else float)
    encode = type_.encode
    for k, value in enumerate(column.distinct):
        try:
            numbers[k] = encode(value)
        except Misfit as error:
            if (column.codes == k).any():
                raise _at(column, k, error.problem) from None
    return numbers.take(column.codes)


def _encode_scaled(column: Scaled, type_: ColumnType) -> Array:
    values = column.values
    if not fits(column.kind, column.time_zone is not None, type_):
        present = np.flatnonzero(~np.isnan(values))
        if len(present):
            error = misfit(_cell(column, values[present[0]]), type_)
            error.row = int(present[0])
            raise error
    if values.dtype.kind not in "mM":
        return values
    return np.where(np.isnat(values), np.nan, values.astype(f"{values.dtype.kind}8[us]").view(np.int64))


def _at(column: Coded, position: int, problem: str) -> Misfit:
    return Misfit(plain(column.distinct[position]), problem, int(np.argmax(column.codes == position)))
