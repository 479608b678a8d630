"""The smallest changes to a row at which a model gives it another answer. Each is checked by a prediction."""

import math
from collections.abc import Callable, Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hornbeam.arrays import Array, Bools, Floats
from hornbeam.data.table import Table
from hornbeam.inspect.explaining.cuts import Cuts
from hornbeam.inspect.explaining.ways import ways
from hornbeam.inspect.reading.decisions import expected_costs
from hornbeam.inspect.wording.numerals import DAY
from hornbeam.inspect.wording.words import count_levels
from hornbeam.learn.column_facts import ColumnFacts
from hornbeam.model.additive import Additive
from hornbeam.model.conditions import Condition
from hornbeam.model.model import Model

MAX_COLUMNS = 5  # that change together
_CELLS = 1 << 18  # of the rows that are predicted at once, or of their scores
_FIRST_BATCH = 64
_WIDE = 1024  # from so many columns up, rows that are mostly zeros are predicted as a sparse table
# The search for several columns keeps a few rows. For each, it tries some values in its busiest columns.
_KEPT_ROWS, _TRIED_COLUMNS, _TRIED_VALUES = 4, 64, 24
# The last of these are exact.
_ROUNDINGS = [(digits, way) for digits in range(4, 19) for way in (ROUND_FLOOR, ROUND_CEILING)]


class Change(NamedTuple):
    """A new `value` for one column."""

    feature: int
    value: float
    size: float  # relative to the range of the column's thresholds; another level, or filling a gap, counts as one
    condition: Condition | None = None  # the values that do as well, unless this one is what to tell


class _Options(NamedTuple):
    """A value from each stretch of a column over which the model cannot change, the nearest first."""

    values: Floats
    sizes: Floats
    has_lines: bool = False  # whether the values lie at thresholds, or just above them


def answers(model: Model, rows: Floats) -> Array:
    """Return a line for each row: its predicted numbers, or the positions of its classes."""
    return _answers(model, Table(rows, model.schema))


def _answers(model: Model, table: Table) -> Array:
    return model.scores(table) if model.classes is None else np.stack(model.choices(table), axis=1)


def changed(row: Floats, changes: list[Change]) -> Floats:
    """Return a copy of the row with the changes made."""
    row = row.copy()
    row[[change.feature for change in changes]] = [change.value for change in changes]
    return row


class Counterfactuals:
    """Searches around one row for the `wanted` class, or without one, for any other answer."""

    def __init__(self, model: Model, row: Floats, facts: ColumnFacts, wanted: int | None = None) -> None:
        self._model, self._row, self._facts, self._wanted = model, row, facts, wanted
        self._cuts, self._answer = Cuts(model), answers(model, row[None])[0]
        self._is_forest = isinstance(model, Additive) and len(model.trees) > 1

    def of_one_column(self) -> list[Change]:
        """Return the nearest change to each column that has one, the smallest first. None is overlooked."""
        found = (self._nearest(self._row, *pair) for pair in sorted(self._cuts.near(self._row).items()))
        return sorted((change for change in found if change), key=lambda change: change.size)

    def of_several_columns(self) -> list[Change]:
        """Return changes to a few columns that together give a classifier another answer, or none.

        Each change is as small as the others allow. One tree gets the fewest columns that will do. For other
        models, the search can overlook a smaller set.
        """
        is_one_tree = isinstance(self._model, Additive) and self._model.is_one_tree
        # Where a class needs several conditions at once, no first step comes any nearer. Leaves then show the way.
        reached = ([] if is_one_tree else self._beam_search([[]])) or self._beam_search(self._ways())
        return min(map(self._shrunk, reached), key=lambda changes: (len(changes), _size(changes)), default=[])

    def _ways(self) -> list[list[Change]]:
        found = ways(self._model, self._row, self._are_other, MAX_COLUMNS)
        return [[Change(feature, value, math.inf) for feature, value in way.items()] for way in found]

    def _beam_search(self, kept: list[list[Change]]) -> list[list[Change]]:
        """Add to some sets of changes, one at a time, those that bring another answer nearest."""
        while kept:
            if reached := [changes for changes in kept if self._is_other(changed(self._row, changes))]:
                return sorted(reached, key=len)[:_KEPT_ROWS]
            growing = [changes for changes in kept if len(changes) < MAX_COLUMNS][:_KEPT_ROWS]
            steps = sorted((step for own in growing for step in self._steps(own)), key=lambda step: step[:2])
            kept = list({frozenset(changes): changes for *_, changes in steps}.values())[:_KEPT_ROWS]
        return []

    def _steps(self, changes: list[Change]) -> Iterator[tuple[float, float, list[Change]]]:
        """Yield the best further change to each column, after the distance that it leaves and the total size."""
        row, used = changed(self._row, changes), {change.feature for change in changes}
        [now] = self._distances(Table(row[None], self._model.schema))
        for feature, cuts in [pair for pair in self._cuts.near(row).items() if pair[0] not in used][
            :_TRIED_COLUMNS
        ]:
            values, sizes, _ = self._options(feature, cuts)
            if count_levels(self._model.schema, feature) == 0 and len(values) > _TRIED_VALUES:
                tried = np.sort(values.argsort()[np.linspace(0, len(values) - 1, _TRIED_VALUES).astype(np.intp)])
                values, sizes = values[tried], sizes[tried]
            distances = self._tried(self._distances, row, feature, values) if len(values) else values
            if len(moving := np.flatnonzero(distances != now)):
                best = moving[distances[moving].argmin()]
                more = [*changes, Change(feature, values.item(best), sizes.item(best))]
                yield distances.item(best), _size(more), more

    def _shrunk(self, changes: list[Change]) -> list[Change]:
        """Take each change back as far as the others allow, until none gives way."""
        while True:
            before = len(changes), _size(changes)
            for change in changes.copy():
                others = [other for other in changes if other.feature != change.feature]
                if self._is_other(row := changed(self._row, others)):
                    changes = others
                    continue
                cuts = self._cuts.near(row).get(change.feature, np.empty(0))
                if nearest := self._nearest(row, change.feature, cuts):
                    nearest = self._filling(nearest, cuts) if math.isnan(self._row[change.feature]) else nearest
                    changes = [nearest if other is change else other for other in changes]
            if (len(changes), _size(changes)) >= before:
                return changes

    def _filling(self, change: Change, cuts: Floats) -> Change:
        """Return a round value from a filled gap's stretch. The stretch itself moves with the other columns."""
        value, feature, fractional = change.value, change.feature, self._facts.fractional
        if self._model.schema.type_of(feature).kind == "number":
            is_count = fractional is not None and feature not in fractional
            tried = [float(math.floor(value)), float(math.ceil(value))] * is_count
            tried += [float(Context(n, way).create_decimal(value)) for n, way in _ROUNDINGS]
            value = next(own for own in tried if cuts.searchsorted(own) == cuts.searchsorted(change.value))
        return Change(feature, value, change.size)

    def _nearest(self, row: Floats, feature: int, cuts: Floats) -> Change | None:
        """Return the nearest change to a column in which `row` still has its first value."""
        options, start, own = self._options(feature, cuts), 0, row.item(feature)
        while start < len(options.values):
            batch = options.values[start : max(4 * start, _FIRST_BATCH)]
            if (found := np.flatnonzero(self._are_other(self._tried(self._answers, row, feature, batch)))).size:
                value, size = batch.item(found[0]), options.sizes.item(start + found[0])
                return Change(
                    feature, value, size, self._line(row, feature, cuts, value) if options.has_lines else None
                )
            start += len(batch)
        had_gaps = self._facts.with_gaps is None or feature in self._facts.with_gaps
        gap = Change(feature, math.nan, math.inf)
        return gap if had_gaps and not math.isnan(own) and self._is_other(changed(row, [gap])) else None

    def _options(self, feature: int, cuts: Floats) -> _Options:
        own, schema = self._row.item(feature), self._model.schema
        if n_levels := count_levels(schema, feature):
            values = np.arange(n_levels, dtype=np.float64)
            is_graded = schema.type_of(feature).kind == "ordered" and not math.isnan(own)
            sizes, has_lines = np.abs(values - own) / n_levels if is_graded else np.ones(n_levels), False
        elif math.isnan(own):
            return _Options(_one_in_each(cuts), np.ones(len(cuts) + 1), True)
        else:
            values, has_lines = np.where(cuts < own, cuts, np.nextafter(cuts, np.inf)), True
            if step := self._step(feature):
                values, has_lines = np.unique((np.floor(cuts / step) + (cuts >= own)) * step), False
            sizes = np.abs((cuts if has_lines else values) - own) / self._cuts.scale(feature, own)
        order = np.argsort(sizes, kind="stable")
        return _Options(values[order], sizes[order], has_lines)

    def _step(self, feature: int) -> float:
        """Return the least change that a column of counts or dates can make, and zero for any other.

        Only a forest needs it. Its thresholds lie so close that no such value may fit between two of them.
        """
        model, fractional = self._model, self._facts.fractional
        if not self._is_forest:
            return 0
        if (kind := model.schema.type_of(feature).kind) != "number":
            return DAY if kind == "date" else 0
        return int(fractional is not None and feature not in fractional and self._row.item(feature).is_integer())

    def _line(self, row: Floats, feature: int, cuts: Floats, value: float) -> Condition:
        """Return the range of values, from this one on, that get the same answer.

        A forest's answer often turns back soon. For other models, the threshold that was crossed says enough.
        """
        ends, own = np.concatenate([[-np.inf], cuts, [np.inf]]), row.item(feature)
        first = int(cuts.searchsorted(value))  # its stretch, from ends[first] to ends[first + 1]
        stretches = np.arange(first, -1, -1) if value < own else np.arange(first, len(cuts) + 1)
        if self._is_forest or math.isnan(own):
            given = self._tried(self._answers, row, feature, _one_in_each(cuts)[stretches])
            stretches = stretches[np.logical_and.accumulate((given == given[0]).all(axis=1))]
        return Condition(feature, ends.item(stretches.min()), ends.item(stretches.max() + 1))

    def _tried(self, judge: Callable[[Table], Array], row: Floats, feature: int, values: Floats) -> Array:
        """Return what `judge` makes of the row with each of some values in a column."""
        is_sparse = len(row) >= _WIDE and self._model.schema.is_numeric and np.count_nonzero(row) < len(row) // 16
        columns = np.union1d(np.flatnonzero(row), [feature]) if is_sparse else np.arange(len(row))
        step, parts = max(1, _CELLS // max(len(columns), self._model.n_slots)), []
        for start in range(0, len(values), step):
            rows = np.tile(row[columns], (len(batch := values[start : start + step]), 1))
            rows[:, columns.searchsorted(feature)] = batch
            if is_sparse:
                layout = rows.ravel(), np.tile(columns, len(rows)), np.arange(len(rows) + 1) * len(columns)
                rows = sparse.csr_array(layout, (len(rows), len(row)))
            parts.append(judge(Table(rows, self._model.schema)))
        return np.concatenate(parts)

    def _answers(self, table: Table) -> Array:
        return _answers(self._model, table)

    def _are_other(self, given: Array) -> Bools:
        if self._wanted is not None:
            return np.asarray(given[:, 0] == self._wanted)
        return np.asarray((given != self._answer).any(axis=1))

    def _is_other(self, row: Floats) -> bool:
        return bool(self._are_other(answers(self._model, row[None]))[0])

    def _distances(self, table: Table) -> Floats:
        """Return by how much the cheapest answer that is sought costs more than the cheapest that is not."""
        model, distances = self._model, []
        for scores, own in zip(model.by_output(model.scores(table)), self._answer, strict=True):
            costs, classes = expected_costs(scores, model.decision), np.arange(scores.shape[1])
            sought = classes != own if self._wanted is None else classes == self._wanted
            distances.append(costs.min(1, initial=np.inf, where=sought) - costs[:, ~sought].min(1))
        return np.asarray(np.min(distances, axis=0))


def _one_in_each(cuts: Floats) -> Floats:
    """Return a value from each stretch between thresholds, and from those beyond them."""
    return np.append(cuts, np.nextafter(cuts[-1], np.inf)) if len(cuts) else np.zeros(1)


def _size(changes: list[Change]) -> float:
    return sum(change.size for change in changes)
