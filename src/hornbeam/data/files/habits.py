"""Keeping how a training file was written in a model's schema, and finding it there again."""

from collections.abc import Sequence
from dataclasses import replace

from hornbeam.data.cells import GAP_WORDS
from hornbeam.data.levels import fold
from hornbeam.data.schema import NUMBER, ColumnType, Schema, Spelling

# The gaps in a file's categories. They are fewer than among numbers, since "None" is often a level.
CATEGORY_GAPS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")


def with_spellings(schema: Schema, spellings: Sequence[Spelling]) -> Schema:
    """Return a schema whose columns are written in these ways."""
    types = map(with_spelling, schema.all_types, spellings)
    return replace(schema, types={feature: type_ for feature, type_ in enumerate(types) if type_ != NUMBER})


def with_spelling(type_: ColumnType, spelling: Spelling) -> ColumnType:
    marks = list(spelling.missing)
    if type_.kind == "boolean":  # a mark of 0 is meant for numbers, and would take away every false
        marks = [mark for mark in marks if mark.partition(".")[0] not in ("0", "1")]
    # NA is a gap, and must not find the level Na as a word in another case would.
    near = {fold(level) for level in type_.levels if isinstance(level, str) and len(level) <= len("#N/A")}
    marks += [gap for gap in CATEGORY_GAPS if fold(gap) in near and gap not in type_.levels]
    return replace(type_, spelling=spelling._replace(missing=tuple(dict.fromkeys(marks))))


def shared_spelling(schema: Schema) -> Spelling:
    """Return what a model's columns tell of its training file as a whole, and so of its target and weights."""
    spellings = [type_.spelling for type_ in schema.types.values()]
    marks = {mark: None for one in spellings for mark in one.missing if mark.lower() not in GAP_WORDS}
    decimals = {one.decimal for one in spellings if one.decimal}
    encoding = next((one.encoding for one in spellings if one.encoding != "utf-8"), "utf-8")
    return Spelling(tuple(marks), decimals.pop() if len(decimals) == 1 else None, encoding=encoding)
