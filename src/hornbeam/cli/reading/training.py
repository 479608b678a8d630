"""Reading a file to fit on: which columns are the features, and what the task is."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse, starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hornbeam.arrays import Array, Floats
from hornbeam.cli.options import CommandSource, Roles, Task
from hornbeam.cli.output.console import note
from hornbeam.cli.reading.events import events_of, follow_up, refuse_negative
from hornbeam.cli.reading.holding_out import Groups, Times, latest_date, read_groups, read_times
from hornbeam.cli.reading.targets import checked_weights, rows_with_target
from hornbeam.data.files.formats import read_cells
from hornbeam.data.files.header import Wanted, folded
from hornbeam.data.files.learning import Columns, Learnt
from hornbeam.data.identifiers import identifier_columns
from hornbeam.data.schema import ColumnType, Schema, Spelling
from hornbeam.data.table import Table
from hornbeam.learn.fit import Provenance

MOST_NUMBERED_CLASSES = 10
_FEWEST_IDENTIFIERS = 20
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|key|index|no|nr|number|rownames)$)|[a-z]I[dD]$")


class TrainingFile(NamedTuple):
    """The rows to fit on: those that have a target, or all if the model needs none."""

    features: pd.DataFrame
    spellings: list[Spelling]  # how the file writes each feature
    targets: Array  # NaN if there is no task
    weights: Floats | None
    task: Task | None
    provenance: Provenance
    identifiers: list[int]  # the positions of the features that only tell the rows apart
    groups: Groups | None
    times: Times | None


def read_training(source: CommandSource, roles: Roles) -> TrainingFile:
    cells = read_cells(source, Wanted(() if roles.target is None else (roles.target,)))
    header = cells.header
    target = None if roles.target is None else header.require(roles.target, "to predict")
    weight = None if roles.weight is None else header.require(roles.weight, "to take weights from")
    group = None if roles.group is None else header.require(roles.group, "to take groups from")
    time = None if roles.time is None else header.require(roles.time, "to find the latest rows by")
    event = None if roles.event is None else header.require(roles.event, "to take events from")
    # The header matches names whatever their case, so the roles are checked again in its own spelling.
    named = {"target": target, "weight": weight, "group": group, "time": time, "event": event}
    spelt: dict[str, Any] = {role: header.names[k] for role, k in named.items() if k is not None}
    roles = replace(roles, **spelt)
    dropped = {header.require(name, "to drop") for name in roles.drop} - {target, weight}
    dropped |= {position for position in (group, event) if position is not None}
    labels = [target] if target is not None and roles.task is Task.CLASSIFY else []
    columns = Columns(source, cells, roles.categories, [*(dropped - {time}), *labels])
    found = columns.read(columns.named({target, weight, *dropped}))
    if target is None:
        n_rows = max((len(column.values) for column in found.values()), default=0)
        targets, task, present = np.full(n_rows, np.nan), None, np.ones(n_rows, bool)
    elif event is not None:
        (targets, present), task = _read_follow_up(columns, target, event, header.names), Task.SURVIVAL
    else:
        targets, task = _read_target(columns, target, header.names[target], roles.task)
        present = rows_with_target(targets, header.names[target])

    found = _with_values(found, task)
    features = {name: column.values[present] for name, column in found.items()}
    for twins in filter(None, starmap(_twins, features.items())):
        note(twins)
    weights = None
    if weight is not None:
        weights = checked_weights(_floats(columns.numbers(weight)), header.names[weight], present)
    # The target or the weights may be the only columns that show the decimal mark.
    spellings = [one.spelling._replace(decimal=one.spelling.decimal or columns.mark) for one in found.values()]
    return TrainingFile(
        pd.DataFrame(features),
        spellings,
        np.asarray(targets[present]),
        weights,
        task,
        Provenance(roles.target, roles.weight, event=roles.event),
        _point_out_identifiers(features, weights),
        None if group is None else read_groups(columns.levels(group).values, header.names[group], present),
        latest_date(features) if time is None else read_times(*columns.read([time]).popitem(), present),
    )


def _with_values(found: dict[str, Learnt], task: Task | None) -> dict[str, Learnt]:
    kept = {name: column for name, column in found.items() if not column.values.isna().all()}
    for name in filterfalse(kept.__contains__, found):
        note(f"Left out column {name!r}, which has no values.")
    if not kept:
        raise ValueError(f"No column is left to learn from{', besides the target' * bool(task)}.")
    return kept


def _floats(values: Any) -> Floats:
    return np.asarray(values.to_numpy(np.float64, na_value=np.nan))


def _twins(name: str, values: Any) -> str | None:
    """Return a sentence on two levels that are one word typed in two ways, if there are any."""
    spellings: dict[str, str] = {}
    for level in values.categories if isinstance(values, pd.Categorical) else ():
        key = folded(str(level)).rstrip(".")
        if len(key) > 1 and (other := spellings.setdefault(key, level)) != level:
            return f"Column {name!r} holds both {other!r} and {level!r}. If they are the same, respell one."
    return None


def _read_follow_up(columns: Columns, time: int, event: int, names: Sequence[str]) -> tuple[Array, Array]:
    """Return the records of a survival target, and a mask of the rows that have both its parts."""
    times, labels = _floats(columns.numbers(time)), columns.levels(event).values
    refuse_negative(times, names[time])
    events = np.append(events_of(labels.categories, names[event]), np.nan)[labels.codes]
    present = rows_with_target(times, names[time])
    present[present] = rows_with_target(events[present], names[event])
    if not events[present].any():
        raise ValueError(f"The event {names[event]!r} happens in no row, so there is no hazard to learn.")
    return follow_up(times, events), present


def _read_target(columns: Columns, position: int, name: str, task: Task | None) -> tuple[Any, Task]:
    """Return the targets, NaN where missing, and the task."""
    if task is Task.REGRESS:
        return _floats(columns.numbers(position)), task
    are_numbers = columns.kind(position) == "number" and not columns.has_word_unit(position)
    if task is None and are_numbers:
        numbers = _floats(columns.numbers(position, " If the column holds classes, pass --task classify."))
        known = numbers[~np.isnan(numbers)]
        if not are_classes(np.unique(known), len(known)):
            return numbers, Task.REGRESS
        return pd.Series(numbers).astype("Int64").array, Task.CLASSIFY
    if are_numbers:
        with suppress(ValueError, TypeError):  # any other numbers are classes as they are written
            return pd.Series(columns.numbers(position)).astype("Int64").array, Task.CLASSIFY
    labels = columns.levels(position).values
    if any(isinstance(label, float) for label in labels.categories):
        labels = labels.rename_categories(str)  # a classifier takes no fractions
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
            f"The target {target!r} has {n_labels:,} different values that are not plain numbers, such as "
            f"{labels[0]!r}, in {n_rows:,} rows. If they really are classes, pass --task classify. If they are "
            "numbers with a unit, pass --task regress."
        )


def _point_out_identifiers(features: dict[str, Any], weights: Floats | None) -> list[int]:
    found = []
    for position, (name, values) in enumerate(features.items()):
        if isinstance(values, pd.Categorical) and _are_identifying_levels(values, weights):
            why = (
                "nearly all its values occur once. Forests of any kind, boosters, bagging, model trees and "
                "cross-validated trees do without it. For other models,"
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
    if values.isna().any() or not pd.Series(values).is_unique:
        return False
    numbers = np.asarray(values, np.float64)
    is_count = np.ptp(numbers) < 1.1 * len(numbers)
    return bool((numbers % 1 == 0).all() and (is_count or _IDENTIFIER.search(name)))
