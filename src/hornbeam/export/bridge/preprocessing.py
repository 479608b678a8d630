"""The step in which a converted model reads its columns.

scikit-learn's own encoder knows only equal values, and no missing marks. This one is made of functions from
pandas, scikit-learn and the standard library alone, so that the converted model unpickles without hornbeam.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array

from hornbeam.data.cells import CURRENCY, DECIMAL_MARKS, GAP_WORDS
from hornbeam.data.encoding import levels_of
from hornbeam.data.parsing import marked_numbers
from hornbeam.data.schema import ColumnType, Schema
from hornbeam.data.text import any_number
from hornbeam.export.patterns import (
    FLAGS,
    MISSING,
    SPACE,
    UNREADABLE,
    either,
    literal,
    near_patterns,
    number_pattern,
    text_choices,
    typed_pattern,
    unreadable,
)

Step = Callable[[Any], Any]

_TAGGED = "{0.__class__.__name__}:{0!s}"  # so that the number 7 is told from the text
_REFUSED = "\0"  # before text that is no number
_ANY, _NUMBER = r"\w+:", r"(?:u?int|float|decimal|bool)\w*:"


def preprocessor(schema: Schema) -> Any:
    """Return what a scikit-learn tree or forest keeps as its ``_preprocessor``."""
    special = sorted(feature for feature, type_ in schema.types.items() if needs_reading(type_))
    others = sorted(set(range(schema.n_features)) - set(special))
    as_numbers = FunctionTransformer(check_array, kw_args={"dtype": np.float32, "ensure_all_finite": False})
    readers = [(str(f), make_pipeline(*map(FunctionTransformer, _steps(schema, f))), f) for f in special]
    result = ColumnTransformer([*readers, ("others", as_numbers, others)], sparse_threshold=0)
    result.set_output(transform="default").fit(
        pd.DataFrame(np.full((1, schema.n_features), np.nan), None, schema.names)
    )
    place = np.argsort([*special, *others])
    has_levels = np.array([type_.has_levels for type_ in schema.all_types])
    result.output_indices_ |= {"categorical": place[has_levels], "numerical": place[~has_levels]}
    result.column_types_ = {f: _in_plain_values(type_) for f, type_ in schema.types.items()}  # for `from_sklearn`
    return result


def _in_plain_values(type_: ColumnType) -> dict[str, Any]:
    """scikit-learn's trees split an ordered column by sets of levels, as they do any category."""
    parts = {part.name: getattr(type_, part.name) for part in fields(type_)}
    return parts | {"kind": "category" if type_.levels else type_.kind, "spelling": tuple(type_.spelling)}


def needs_reading(type_: ColumnType) -> bool:
    """Return whether a cast to float32 may fail on the column as the model was fitted on it, or misread it."""
    spelling = type_.spelling
    is_spelt = spelling.missing or spelling.decimal or spelling.unit
    return bool(type_.has_levels or type_.was_empty or is_spelt)


def _steps(schema: Schema, feature: int) -> Iterator[Step]:
    type_ = schema.type_of(feature)
    if type_.is_unread:
        yield from (len, partial(np.full, fill_value=np.nan))
    elif type_.has_levels:
        yield from _level_steps(type_, schema.mention(feature))
    else:
        yield from _number_steps(type_, schema.mention(feature))
    yield partial(np.asarray, dtype=np.float32)
    yield partial(np.expand_dims, axis=1)


def _number_steps(type_: ColumnType, mention: str) -> Iterator[Step]:
    """Numbers pass as they are. Text becomes plain digits, or else a message that the cast to float shows."""
    spelling = type_.spelling
    point, group = DECIMAL_MARKS[spelling.decimal or "point"]
    gaps = either([*map(literal, spelling.missing), *map(re.escape, GAP_WORDS)])
    number = _in_python(any_number(spelling.decimal or "point", spelling.unit))
    doubtful = r"|\D*[1-9]\d{0,2},\d{3}\D*$" * (spelling.decimal is None)
    unit = re.escape(spelling.unit) + "|" if spelling.unit not in ("", "%") else ""
    changes: list[tuple[str, Any]] = [
        (f"{FLAGS}^{SPACE}{gaps}{SPACE}$", np.nan),
        (f"^{SPACE}|{SPACE}$", ""),
        ("[\xa0\u2009\u202f]", " "),
        ("\u2212", "-"),
        (f"(?s)^(?=(?!{number}){doubtful})", _REFUSED),
        (rf"{unit}{CURRENCY}|[ {group}'\u2019)]", ""),
        (r"\(", "-"),
        ("^-$", "0"),
        ("%", "e-2"),
        (re.escape(point), "."),
        (f"(?s)^{_REFUSED}.*", unreadable(mention).replace("\\", r"\\")),
    ]
    yield pd.Series
    for pattern, replacement in changes:
        yield methodcaller("replace", regex=re.compile(pattern), value=replacement)
    yield methodcaller("astype", float)
    yield methodcaller("replace", sorted(marked_numbers(type_)), np.nan)


def _in_python(pattern: str) -> str:
    """Return one of Arrow's patterns for numbers as `re` writes it."""
    pattern = re.sub(r"\\x\{(\w+)\}", lambda code: re.escape(chr(int(code[1], 16))), pattern)
    return pattern.replace("(?i)", "(?i:").replace("|(?-i)", ")|")


def _level_steps(type_: ColumnType, mention: str) -> Iterator[Step]:
    """Each distinct value is written out, and matched against one pattern with a group for each outcome."""
    if any(other.time_zone for other in levels_of(type_).other_types):
        if len(levels_of(type_).other_types) > 1 or levels_of(type_).texts:
            raise ValueError(f"{mention} mixes times that have a zone with other levels. Convert it to one type.")
        yield partial(pd.to_datetime, utc=True, format="ISO8601")
    patterns, outcomes = zip(*_level_choices(type_), strict=True)
    whole = re.compile(FLAGS + "|".join(f"({pattern})" for pattern in patterns), re.ASCII)
    special = {MISSING: np.nan, UNREADABLE: unreadable(mention)}  # the cast to float32 fails, and shows the text
    codes = {group: special.get(outcome, outcome) for group, outcome in enumerate(outcomes, 1)}
    if not levels_of(type_).texts and isinstance(type_.levels[0], int | float):
        yield partial(np.asarray, dtype=object)  # pandas has no categories of float16
    yield pd.Categorical
    for step in (_TAGGED.format, whole.fullmatch, attrgetter("lastindex"), codes.get):
        yield methodcaller("map", step, na_action="ignore")


def _level_choices(type_: ColumnType) -> Iterator[tuple[str, int]]:
    for form, position in levels_of(type_).exact.items():
        if isinstance(form, str):
            yield _ANY + literal(form), int(position)
            yield f"bytes_?:{literal(repr(form.encode(type_.spelling.encoding, 'replace')))}", int(position)
        elif isinstance(form, int | float):
            truth = [str(bool(form))] * (form in (0, 1))
            yield _NUMBER + either([number_pattern(form), *truth]), int(position)
        elif getattr(form, "tzinfo", None):
            yield rf"{_ANY}{typed_pattern(form)}\+00:00", int(position)
    for pattern, found in near_patterns(type_).items():
        yield f"bytes_?:b'{SPACE}{pattern}{SPACE}'", found
    for choices in text_choices(type_):
        for pattern, outcome in choices.outcomes.items():
            if outcome == UNREADABLE:
                yield rf"{_NUMBER}.*", MISSING
            yield f"{_ANY}{choices.before}{either([pattern])}{choices.after}", outcome
    yield ".*", MISSING
