"""How a graph finds the level of each row: its position counted from one, or zero if it has none."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime
from itertools import accumulate

import numpy as np
from onnx import TensorProto

from hornbeam.data.cells import microseconds
from hornbeam.data.encoding import levels_of
from hornbeam.data.schema import ColumnType
from hornbeam.export.onnx.builder import Builder
from hornbeam.export.patterns import (
    FLAGS,
    INSTANTS,
    MISSING,
    SPACE,
    UNREADABLE,
    Choices,
    either,
    seconds_pattern,
    text_choices,
    unreadable,
)

_LONGEST_PATTERN = 50_000  # characters, well within the memory that RE2 allows itself
_DIGITS = 3  # of a choice's number, which is how often its pattern is in the graph
_NOWHERE = -(2**60)  # microseconds, before any date
_MINUTE, _HOUR = 60_000_000, 3_600_000_000
_TO_UTC = {"z": 0} | {
    f"{sign}{hours:02}(?::?{minutes:02}){'?' * (not minutes)}": way * (hours * _HOUR + minutes * _MINUTE)
    for sign, way in ((r"\+", -1), ("-", 1))
    for hours in range(15)
    for minutes in (0, 15, 30, 45)
}


def level_of_numbers(graph: Builder, numbers: str, type_: ColumnType) -> str:
    exact = levels_of(type_).exact
    return graph.encode(numbers, np.array(list(exact), float), np.array(list(exact.values())) + 1)


def level_of_texts(graph: Builder, texts: str, type_: ColumnType, mention: str) -> str:
    """Look the texts up in a table. A `Loop` of one step, or none, matches those that the table lacks."""
    levels = levels_of(type_)
    gaps = (gap for gap in ("", "nan", "None", "NaT") if math.isnan(levels.find(gap)))  # spared the matching
    known = dict.fromkeys(gaps, -1.0)
    if not levels.texts:
        known |= {str(level): position for position, level in enumerate(type_.levels)}
    known |= {text: position for text, position in levels.exact.items() if isinstance(text, str)}
    found = graph.encode(texts, np.array(list(known), object), np.array(list(known.values())) + 1, default=-1)
    is_needed = graph.node("Less", graph.node("ReduceMin", found, keepdims=0), graph.tensor(0, np.int64))
    body = Builder(f"{graph.next_name()}_")
    rows = body.flat(body.node("NonZero", body.node("Less", body.carried, body.integers(0))))
    distinct = body.new_node("Unique", [body.node("Gather", texts, rows)], {"sorted": 0})
    body.nodes[-1].output.extend(["", inverse := f"{distinct}_inverse"])
    matched = body.node("Gather", _matched(body, distinct, type_, mention), inverse)
    result = body.node("ScatterElements", body.carried, rows, matched)
    step = body.as_loop_body(body.node("Identity", body.tensor(False)), result, TensorProto.INT64, ["rows"])
    return graph.new_node("Loop", [graph.tensor(1, np.int64), is_needed, found], {"body": step})


def _matched(graph: Builder, texts: str, type_: ColumnType, mention: str) -> str:
    zero = graph.integers(0)
    outcome = graph.node("Expand", graph.integers(MISSING), graph.node("Shape", texts))
    for choices in reversed(text_choices(type_)):
        outcome = _choose(graph, texts, choices, outcome)
    level = graph.node("Add", outcome, graph.integers(1))
    if instants := {k: one for k, one in enumerate(type_.levels) if isinstance(one, datetime) and one.tzinfo}:
        moments = list(map(microseconds, instants.values()))
        found = graph.encode(_instants(graph, texts, list(instants.values())), moments, [k + 1 for k in instants])
        level = graph.node("Where", graph.node("Equal", level, zero), found, level)
    if not levels_of(type_).other_types:
        return level
    # No operator raises an error, but an index out of range does, and the message has the node's name.
    is_unreadable = graph.node("Equal", outcome, graph.integers(UNREADABLE))
    nothing = graph.node("Gather", zero, graph.node("Cast", is_unreadable, to=TensorProto.INT64))
    graph.nodes[-1].name = unreadable(mention)
    return graph.node("Add", level, nothing)


def _choose(graph: Builder, texts: str, choices: Choices, otherwise: str) -> str:
    """Return the outcome of the pattern that each text fits, or else its item of `otherwise`.

    A match gives only yes or no. So the choices are numbered, and one match asks for one value of one digit.
    """
    base = max(2, math.ceil((len(choices.outcomes) + 1.5) ** (1 / _DIGITS)))
    by_worth = defaultdict(list)
    for k, pattern in enumerate(choices.outcomes, 1):
        for place in range(_DIGITS):
            by_worth[k // base**place % base * base**place].append(pattern)
    number = graph.integers(0)
    for worth in sorted(by_worth.keys() - {0}):
        for patterns in _batches(by_worth[worth]):
            whole = f"{FLAGS}{choices.before}{either(patterns)}{choices.after}"
            fits = graph.node("RegexFullMatch", texts, pattern=whole)
            number = graph.node("Where", fits, graph.node("Add", number, graph.integers(worth)), number)
    outcome = graph.gather([0, *choices.outcomes.values()], number, np.int64)
    return graph.node("Where", graph.node("Equal", number, graph.integers(0)), otherwise, outcome)


def _batches(patterns: list[str]) -> list[list[str]]:
    batches = defaultdict(list)
    for pattern, end in zip(patterns, accumulate(map(len, patterns)), strict=True):
        batches[end // _LONGEST_PATTERN].append(pattern)
    return list(batches.values())


def _instants(graph: Builder, texts: str, levels: Sequence[datetime]) -> str:
    """Return the microseconds of each text that could be one of the levels, with any offset from UTC."""
    near = {level.toordinal() + shift for level in levels for shift in (-1, 0, 1)}
    days = [date.fromordinal(day) for day in sorted(near) if 0 < day <= date.max.toordinal()]
    seconds = {seconds_pattern(level.time()): microseconds(level) % _MINUTE for level in levels}
    to_clock = f"{SPACE}[0-9].{{10}}"
    parts = [
        Choices({INSTANTS: 0}),
        Choices({str(day): microseconds(day) for day in days}, after=".*"),
        Choices({f"{k:02}": k * _HOUR for k in range(24)}, to_clock, ":.*"),
        Choices({f"{k:02}": k * _MINUTE for k in range(60)}, f"{to_clock}..:", ".*"),
        Choices(seconds, f"{to_clock}..:..", "[-+z].*"),
        Choices(_TO_UTC, f"{to_clock}..:.*"),
    ]
    total = graph.integers(0)
    for part in parts:
        total = graph.node("Add", total, _choose(graph, texts, part, graph.integers(_NOWHERE)))
    return total
