"""Working out each column's type from the training table."""

import calendar
import math
import re
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from hornbeam.arrays import Array
from hornbeam.data.cells import CURRENCY, GAP_WORDS, Misfit, fits, in_order, kind_of, level_of, plain
from hornbeam.data.encoding import encode_column, levels_of, with_column
from hornbeam.data.frames import Coded, Column, Frame, Scaled, Text
from hornbeam.data.levels import UNSEEN, aliases_of
from hornbeam.data.precision import refuse_merged_in_column
from hornbeam.data.schema import NUMBER, PLAIN, ColumnType, Kind, Schema, Spelling
from hornbeam.warning import warn

_MANY_CODES = 20
_GLANCE = 20  # distinct texts
_MONTH = "|".join([*calendar.month_abbr[1:], *calendar.month_name[1:]])
_MEASURED = re.compile(
    rf"\s*([-+(\u2212]?\s*(({CURRENCY})\s*)?[-(\u2212]?[.,]?\d|({CURRENCY})\s*-|(?i:{_MONTH})[ -]\d)"
)
_AS_CATEGORY = "If the column holds categories, give it a categorical type or list it in categorical_features."


def learn_columns(frame: Frame, bare: Schema, declared: set[int], setting: Any) -> tuple[Array, Schema]:
    """Return a frame's numbers and schema. `setting` is `categorical_features`, which lists `declared`."""
    values, types = np.empty(frame.shape, np.float32, order="F"), {}
    for feature in range(bare.n_features):
        mention = bare.mention(feature)
        try:
            column = frame.column(feature)
            given = column = column.coded() if isinstance(column, Text) else column
            if feature in declared:
                column = column.coded()
                type_ = _category(column)
            else:
                type_ = _column_type(column, mention, frame.is_typed, setting)
            refuse_merged_in_column(given, type_, mention)
            values = with_column(values, feature, encode_column(column, type_))
        except Misfit as error:
            raise error.naming(mention) from None
        if type_ != NUMBER:
            types[feature] = type_
    return values, replace(bare, types=types)


def relearnt(column: Column, fitted: ColumnType, mention: str) -> ColumnType:
    """Return the type in which to go on fitting: with a category's new levels, or anew if the column is unread."""
    if fitted.kind == "category":
        found = _category(column.coded())
        new = [level for level in found.levels if not fitted.levels or levels_of(fitted).find(level) is UNSEEN]
        both = replace(fitted, aliases=tuple(dict(fitted.aliases + found.aliases).items()))
        return both.keeping(in_order([*fitted.levels, *new])) if new else fitted
    if not fitted.is_unread:
        return fitted
    type_ = _column_type(column.coded() if isinstance(column, Text) else column, mention, True, "from_dtype")
    return fitted if type_.is_unread else replace(type_, spelling=fitted.spelling) if type_.levels else type_


def _column_type(column: Scaled | Coded, mention: str, is_typed: bool, setting: Any) -> ColumnType:
    """Return the type of a column that `categorical_features` does not list."""
    if isinstance(column, Scaled):
        is_empty = (
            column.values.dtype.kind in "fmM" and np.isnan(column.values[0]) and np.isnan(column.values).all()
        )
        return ColumnType(column.kind, time_zone=column.time_zone, was_empty=bool(is_empty))
    if column.kind == "ordered":
        found = list(map(level_of, column.distinct))
        levels = tuple(level for level in dict.fromkeys(found) if level is not None)
        return ColumnType("ordered", levels, aliases=aliases_of(column.distinct, found))
    if column.kind == "category" and isinstance(setting, str):
        return _category(column)
    present = np.flatnonzero(column.counts()).tolist()
    cells = {k: cell for k in present if (cell := plain(column.distinct[k])) is not None}
    if not cells:
        return _category(column)
    if column.kind is None:
        _refuse_objects(column, cells, mention)
    if not any(isinstance(cell, str) or kind_of(cell) is None for cell in cells.values()):
        return _scaled_type(column, cells)
    if column.kind is None and (type_ := _spelt_type(column, cells, mention, is_typed)):
        return type_
    if setting is None:
        raise column.misfit(next(iter(cells)), "but categorical_features is None. Set it to 'from_dtype'.")
    return _category(column)


def _spelt_type(column: Coded, cells: dict[int, Any], mention: str, is_typed: bool) -> ColumnType | None:
    """Return the type of a column that has text and spells measurements; None if it holds categories."""
    glance = [text for text in map(str, list(cells.values())[:_GLANCE]) if text.strip().lower() not in GAP_WORDS]
    if 2 * sum(bool(_MEASURED.match(text)) for text in glance) <= len(glance):
        return None  # most columns of text end here, without a call to Arrow
    import pyarrow as pa

    from hornbeam.data import spelling, text

    def in_rows(texts: dict[int, str]) -> Any:
        distinct = pa.array([*map(texts.get, range(len(column.distinct))), None], pa.string())
        return text.cleaned(distinct, PLAIN).take(np.where(column.codes < 0, len(distinct) - 1, column.codes))

    everything = in_rows({k: str(cell) for k, cell in cells.items()})
    kind, texts = (
        spelling.spelt_kind(everything, PLAIN),
        {k: c for k, c in cells.items() if isinstance(c, str)},
    )
    if kind is None or (is_typed and len(texts) == len(cells) and _are_codes(list(texts.values()), kind, mention)):
        return None
    spelt = everything if len(texts) == len(cells) else in_rows(texts)
    try:
        types = spelling.readings(spelt, kind, PLAIN)
        # In Python a point is a decimal one, unless the column shows otherwise.
        is_python = kind == "number" and not text.matching(spelt, ",").true_count
        type_ = spelling.settled(spelt, types, [Spelling(decimal="point")] * is_python)
    except Misfit as error:
        if isinstance(error, spelling.Ambiguous):
            error.problem += f" Convert the column, or read its file with hb.read_table({error.option}=...)."
        if kind == "number" or len(texts) < len(cells):
            raise Misfit(error.value, f"{error.problem} {_AS_CATEGORY}", error.row) from None
        warn(f"{error.naming(mention)} Until then it is read as categories, not as dates.")
        return None
    if kind == "datetime" and len(texts) < len(cells):
        zone = _scaled_type(column, {k: cell for k, cell in cells.items() if k not in texts}).time_zone
        return replace(type_, kind="datetime", time_zone=zone)
    return NUMBER if is_python and not type_.spelling.unit and type_.spelling.decimal != "comma" else type_


def _are_codes(texts: list[str], kind: Kind, mention: str) -> bool:
    """Whole numbers that a typed frame holds as text were meant as codes, unless a gap has made them text."""
    if kind != "number" or not all(text.strip().lstrip("-+").isdigit() for text in texts):
        return False
    if len(texts) > _MANY_CODES:
        message = f"{mention} holds whole numbers as text, which are read as {len(texts):,} categories."
        warn(f"{message} Convert it to a numeric or a categorical type.")
    return True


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
                raise column.misfit(k, f"but also {first}. Convert the column to one type.")
    return type_


def _refuse_objects(column: Coded, cells: dict[int, Any], mention: str) -> None:
    for k in {type(cell): k for k, cell in reversed(cells.items())}.values():
        if kind_of(cells[k]) is None:
            problem = (
                f"of type {type(cells[k]).__name__}, but each argument must be a string, a number, a date or "
                f"a time. {_AS_CATEGORY}"
            )
            raise TypeError(*column.misfit(k, problem).naming(mention).args)


def _category(column: Coded) -> ColumnType:
    counts = column.counts()
    present = [column.distinct[k] for k in np.flatnonzero(counts).tolist()]
    levels = set(found := list(map(level_of, present))) - {None, math.inf, -math.inf}
    if not levels:
        return ColumnType("ordered")  # it can never be split, and so needs no search over levels
    share = int((counts == 1).sum()) / len(column.codes)
    return ColumnType("category", in_order(levels), unseen_share=share, aliases=aliases_of(present, found))
