"""Reading a file to fit on: what type each column has, and what the task is."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from hornbeam.arrays import Array, Floats
from hornbeam.cli.columns import categorical, is_number, read_numbers, read_weights, rows_with_target
from hornbeam.cli.console import note
from hornbeam.cli.files import read_cells
from hornbeam.cli.options import Roles, Source, Task
from hornbeam.cli.parsing import Parser, Text, finite
from hornbeam.cli.texts import Header, folded, tidy
from hornbeam.data.identifiers import identifier_columns
from hornbeam.data.names import refuse_duplicates
from hornbeam.data.schema import ColumnType, Schema, Spelling
from hornbeam.data.spelling import spelt_kind
from hornbeam.data.table import Table

MOST_NUMBERED_CLASSES = 10
_FEWEST_IDENTIFIERS = 20
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|key|index|no|nr|number|rownames)$)|[a-z]I[dD]$")


class Training(NamedTuple):
    """The rows that have a target. `memory` is what the model should keep, to read later files alike.

    `identifiers` are the positions of the features that only tell the rows apart.
    """

    features: pd.DataFrame
    targets: Array
    weights: Floats | None
    task: Task
    memory: dict[str, Any]
    identifiers: list[int]


def read_training(source: Source, roles: Roles) -> Training:
    header, batches = read_cells(source, [roles.target])
    target = header.require(roles.target, "to predict")
    weight = None if roles.weight is None else header.require(roles.weight, "to take weights from")
    if weight == target:
        raise ValueError(f"Column {roles.target!r} cannot be both the target and the weight.")
    left_out = {target, weight, *(header.require(name, "to drop") for name in roles.drop)}
    categories = {header.require(name, "to read as categories") for name in roles.categories}
    parts = list(batches)
    if not sum(map(len, parts)):
        raise ValueError(f"{str(source.path)!r} has a header, but no rows.")
    columns, parser = pa.concat_tables(parts).columns, Parser(source)
    parser.survey(columns)

    targets, task = _read_target(parser, header.names[target], columns[target], roles.task)
    present = rows_with_target(targets, header.names[target])
    features = {
        name: (
            _declared_categories(parser.text(name, columns[k]))
            if k in categories
            else _read_feature(parser, name, columns[k])
        )[present]
        for k, name in _feature_names(header, columns, left_out, parser).items()
    }
    for name, values in features.items():
        if twins := _twins(name, values):
            note(twins)
    weight_name = None if weight is None else header.names[weight]
    weights = None if weight is None else read_weights(parser, header.names[weight], columns[weight], present)
    reading = {"habits": parser.settled, "missing": list(source.missing)}
    memory = {"target_name_": header.names[target], "weight_name_": weight_name, "reading_": reading}
    identifiers = _point_out_identifiers(features, weights)
    return Training(pd.DataFrame(features), np.asarray(targets[present]), weights, task, memory, identifiers)


def _feature_names(header: Header, columns: list[Any], left_out: set[Any], parser: Parser) -> dict[int, str]:
    names = {}
    for position, name in enumerate(header.names):
        column = columns[position]
        if position in left_out:
            continue
        is_empty = (parser.text(name, column).cells if _is_text(column) else column).null_count == len(column)
        if name and not is_empty:
            names[position] = name
        elif name or not is_empty:
            note(f"Left out column {name or position + 1!r}, which has no {'values' if name else 'name'}.")
    refuse_duplicates(names.values())
    if not names:
        raise ValueError("No column is left to learn from, besides the target.")
    return names


def _is_text(column: Any) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def _read_feature(parser: Parser, name: str, column: Any) -> Any:
    """Return a column as a pandas array of the type that its cells spell."""
    if pa.types.is_dictionary(column.type):
        return column.to_pandas().array
    if pa.types.is_nested(column.type):
        raise ValueError(f"Column {name!r} holds lists or records. Leave it out with --drop.")
    if not _is_text(column):
        return pd.arrays.ArrowExtensionArray(finite(Text(name, column), column) if is_number(column) else column)
    text = parser.text(name, column, is_measured=True)
    if not len(text.sample().cells):
        values = None
    elif text.all_match("(?i)^(true|false)$"):
        values = parser.booleans(text)
    elif parser.date_formats(text):
        values = _or_categories(parser.dates, text)
    elif text.all_match(r"^([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( [AP]M)?$"):
        values = parser.times(text)
    else:
        values = _or_categories(parser.numbers, text) if _spells_numbers(text) else None
    return _categories(parser.text(name, column)) if values is None else pd.arrays.ArrowExtensionArray(values)


def _or_categories(parse: Any, text: Text) -> Any:
    try:
        return parse(text)
    except ValueError as error:
        raise ValueError(f"{error} If the column holds categories, pass it to --category.") from None


def _spells_numbers(text: Text) -> bool:
    """Return whether a column is meant as numbers, even if some cell is not one."""
    return spelt_kind(text.cells, Spelling()) == "number"


def _categories(text: Text) -> Any:
    coded = text.cells.dictionary_encode()
    return categorical(list(map(tidy, coded.dictionary.to_pylist())), coded.indices)


def _declared_categories(text: Text) -> Any:
    """Whole numbers stay numbers, which is how a frame that is read from the same file will hold them."""
    if not text.all_match(r"^-?(0|[1-9]\d{0,17})(\.0+)?$"):
        return _categories(text)
    coded = text.cells.dictionary_encode()
    return categorical([int(cell.partition(".")[0]) for cell in coded.dictionary.to_pylist()], coded.indices)


def _twins(name: str, values: Any) -> str | None:
    """Return a sentence on two levels that are one word typed in two ways, if there are any."""
    spellings: dict[str, str] = {}
    for level in values.categories if isinstance(values, pd.Categorical) else ():
        key = folded(str(level)).rstrip(".")
        if len(key) > 1 and (other := spellings.setdefault(key, level)) != level:
            return f"Column {name!r} holds both {other!r} and {level!r}. If they are the same, respell one."
    return None


def _read_target(parser: Parser, name: str, column: Any, task: Task | None) -> tuple[Any, Task]:
    """Return the targets, NaN where missing, and the task."""
    if task is Task.REGRESS:
        return read_numbers(parser, name, column), task
    text = parser.text(name, column, is_measured=True)
    spells_numbers = is_number(column) or (not pa.types.is_dictionary(column.type) and _spells_numbers(text))
    if spells_numbers and (task is None or text.all_match(r"^-?\d{1,15}(\.0+)?$")):
        try:
            numbers = read_numbers(parser, name, column)
        except ValueError as error:
            raise ValueError(f"{error} If the column holds classes, pass --task classify.") from None
        known = numbers[~np.isnan(numbers)]
        if task is None and not are_classes(np.unique(known), len(known)):
            return numbers, Task.REGRESS
        return pd.Series(numbers).astype("Int64").array, Task.CLASSIFY
    labels = _categories(parser.text(name, column))
    if task is None:
        refuse_identifiers(name, len(labels.categories), len(labels), labels.categories[:1].tolist())
    if task is None and (twins := _twins(name, labels)):
        raise ValueError(f"{twins} If they are two classes, pass --task classify.")
    return labels, Task.CLASSIFY


def are_classes(distinct: Floats, n_rows: int) -> bool:
    """Return whether a target's distinct numbers look like classes."""
    are_whole = bool(((distinct % 1 == 0) & (abs(distinct) < 2**53)).all())
    return are_whole and len(distinct) <= max(2, min(MOST_NUMBERED_CLASSES, n_rows // 2))


def refuse_identifiers(target: str, n_labels: int, n_rows: int, labels: list[Any]) -> None:
    """Refuse a text target with too many values to be classes. `labels` has some of them."""
    if n_labels > max(_FEWEST_IDENTIFIERS, n_rows // 2):
        raise ValueError(
            f"The target {target!r} has {n_labels:,} different values that are not numbers, such as "
            f"{labels[0]!r}, in {n_rows:,} rows. If they really are classes, pass --task classify."
        )


def _point_out_identifiers(features: dict[str, Any], weights: Floats | None) -> list[int]:
    found = []
    for position, (name, values) in enumerate(features.items()):
        if isinstance(values, pd.Categorical) and _are_identifying_levels(values, weights):
            why = (
                "nearly all its values occur once. Forests, bagging and cross-validated trees do without it. For "
                "other models,"
            )
        elif _are_identifying_numbers(name, values):
            why = "no two rows are alike. A model may split on it like any number, so"
        else:
            continue
        note(f"Column {name!r} looks like an identifier: {why} leave it out with --drop.")
        found.append(position)
    return found


def _are_identifying_levels(values: Any, weights: Floats | None) -> bool:
    type_ = ColumnType("ordered" if values.ordered else "category", tuple(range(len(values.categories))))
    codes = np.where(values.codes < 0, np.nan, values.codes)
    table = Table(codes[:, None], Schema(1, None, {0: type_}))
    return bool(values.notna().any() and identifier_columns(table, weights))


def _are_identifying_numbers(name: str, values: Any) -> bool:
    if len(values) < _FEWEST_IDENTIFIERS or values.dtype.kind not in "iuf":
        return False
    if values.isna().any() or len(values.unique()) < len(values):
        return False
    numbers = np.asarray(values, np.float64)
    is_count = np.ptp(numbers) < 1.1 * len(numbers)
    return bool((numbers % 1 == 0).all() and (is_count or _IDENTIFIER.search(name)))
