"""The commands that need the true values: evaluate and report."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import hornbeam as hb
from hornbeam.arrays import Array
from hornbeam.cli.options import CommandSource, Task
from hornbeam.cli.output.console import counted, note, say, say_table
from hornbeam.cli.output.paths import check_output
from hornbeam.cli.reading.events import EVENTS, not_an_event, refuse_negative
from hornbeam.cli.reading.targets import checked_weights, class_named, labels_of, needs_target, say_dropped
from hornbeam.cli.scoring.scores import say_scores, say_thresholds
from hornbeam.data.cells import level_of
from hornbeam.data.files.applying import Batch, Reader
from hornbeam.data.names import listing
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets, TrainingSet
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.inspect.reading.models import is_survival
from hornbeam.inspect.scoring.assessment import Assessment, most_training_rows
from hornbeam.inspect.scoring.evaluation import Evaluation, Subject
from hornbeam.inspect.scoring.outcomes import Outcomes
from hornbeam.store.replacing import replacing

_MOST_CLASSES_SHOWN = 12


class Asked(NamedTuple):
    """What the user has said of the table."""

    target: str | None
    focus: str | None  # a class, as it was typed
    held_out: bool
    event: str | None = None


class LabelledFile:
    """The rows of a file that have a true value, as numbers or as positions in the model's classes."""

    def __init__(self, model: Any, source: CommandSource, asked: Asked, command: str) -> None:
        self.target, self.classes = _target_and_classes(model, asked.target, command)
        if asked.focus is not None and not self.classes:
            raise ValueError("--focus names a class, and this model predicts numbers.")
        self.focus = None if asked.focus is None else class_named(asked.focus, model.classes_, "--focus")
        self.unknown: set[str] = set()  # the classes that the model lacks, whose position is -1
        self.n_rows = 0  # so far
        self._model, self._weight = model.model_, model._fit.provenance.weight
        if asked.event is not None and not is_survival(self._model):
            raise ValueError("--event is for a survival forest.")
        self.event = asked.event or model._fit.provenance.event
        self._reader = reader = Reader(model.model_.schema, source, [self.target, *filter(None, [self.event])])
        if self.event:
            self._event_position = reader.header.require(self.event, "with the true events")
            reader.add_column(self._event_position, EVENTS)
        self._position = reader.header.require(self.target, "with the true values")
        self._weight_position = None if self._weight is None else reader.header.find(self._weight)
        if self._weight is not None and self._weight_position is None:
            note(f"The table lacks the weight column {self._weight!r}, so each row counts once.")
        reader.add_column(self._position, list(map(level_of, self.classes)))
        if self._weight_position is not None:
            reader.add_column(self._weight_position)

    def batches(self) -> Iterator[TrainingSet]:
        """Yield the rows in order. Raise at the end if none counts."""
        n_read, has_weight = 0, False
        for batch in self._reader.batches():
            n_read += len(batch.cells)
            if (rows := self._labelled(batch)).table.n_rows:
                self.n_rows += rows.table.n_rows
                has_weight |= rows.weights is None or bool(rows.weights.any())
                yield rows
        self._reader.note_unseen()
        say_dropped(self.n_rows, n_read, self.target)
        if not has_weight:
            raise ValueError(f"The weight {self._weight!r} is zero in every row.")

    def _labelled(self, batch: Batch) -> TrainingSet:
        table, weights = self._reader.table(batch), None
        if self.classes:
            truth, others = self._reader.classes(batch, self._position)
            self.unknown.update(others)
        else:
            truth = self._reader.numbers(batch, self._position)
        truth = self._with_events(batch, truth) if self.event else truth[:, None]
        present = ~np.isnan(truth).any(axis=1)
        if self._weight_position is not None:
            column = self._reader.numbers(batch, self._weight_position).astype(float)
            weights = checked_weights(column, str(self._weight), present, batch.offset)
        values = truth[present].astype(np.int32 if self.classes else np.float64)
        table = table if present.all() else table.take(present)
        return TrainingSet(table, Targets(values, self._model.classes, self.target, self.event), weights)

    def _with_events(self, batch: Batch, times: Array) -> Array:
        refuse_negative(times, self.target, batch.offset)
        positions, others = self._reader.classes(batch, self._event_position)
        if others:
            raise not_an_event(others[0], str(self.event))
        return np.column_stack([times, positions % 2])


def evaluate(model_path: Path, source: CommandSource, asked: Asked, as_json: bool) -> None:
    model = hb.load(model_path)
    file = LabelledFile(model, source, asked, "evaluate")
    scores, out_of_bag = _scores(model, file, asked.held_out)
    if file.unknown:
        note(
            f"The model does not know the classes {listing(sorted(file.unknown), 3)}. Their rows count as errors."
        )
    if as_json:
        task = Task.CLASSIFY if file.classes else Task.SURVIVAL if file.event else Task.REGRESS
        facts = {"target": file.target, "task": task.value, "rows": file.n_rows}
        extra = {"out_of_bag": _as_json(out_of_bag, file.classes)} if out_of_bag else {}
        print(
            json.dumps(
                facts | {"source": scores.source} | _as_json(scores, file.classes) | extra, indent=2, default=str
            )
        )
        return
    rows = counted(file.n_rows, "weighted row" if scores.is_weighted else "row")
    say(scores.source_note())
    say_scores(f"Score for {file.target!r}, on {rows}:", scores)
    if out_of_bag:
        say_scores("Score out of bag, where each row has only the members that did not see it:", out_of_bag)
    if 0 < len(file.classes) <= _MOST_CLASSES_SHOWN:
        _say_confusion(out_of_bag or scores, file.classes)
    say_thresholds(out_of_bag or scores)


def report(model_path: Path, source: CommandSource, asked: Asked, output: Path) -> None:
    check_output(output, [model_path, source.path])
    model = hb.load(model_path)
    file = LabelledFile(model, source, asked, "report")
    table, targets, weights, _ = _joined(file.batches())
    if file.unknown:
        raise ValueError(
            f"The model does not know the classes {listing(sorted(file.unknown), 3)} in {file.target!r}. Remove "
            "their rows, or use 'hornbeam evaluate', which counts them as errors."
        )
    y: Any = pd.Series(
        model.classes_[targets.values[:, 0]] if file.classes else targets.values[:, 0], name=file.target
    )
    if file.event:
        y = pd.DataFrame({file.target: y, file.event: targets.values[:, 1] > 0})
    page = hb.report(model, table, y, weights, focus=file.focus, held_out=asked.held_out or None)
    with replacing(output) as draft:
        page.save(draft)
    say(f"Saved to {output}")


def _target_and_classes(model: Any, target: str | None, command: str) -> tuple[str, list[Any]]:
    if not needs_target(model):
        raise TypeError(
            f"{command} scores a model against its target, and this {type(model).__name__} has none. "
            "Use 'hornbeam predict' or 'hornbeam explain'."
        )
    target = target or model._fit.provenance.target
    if target is None:
        raise ValueError("This model does not know the name of its target. Give it with --target.")
    if model.n_outputs_ > 1:
        raise ValueError(f"{command} scores one target, and this model has {model.n_outputs_} outputs.")
    return target, labels_of(model.classes_) if hasattr(model, "classes_") else []


def _scores(model: Any, file: LabelledFile, held_out: bool) -> tuple[Evaluation, Evaluation | None]:
    """Return the model's own scores, and those out of bag if the rows allow.

    The file is kept in memory only for as long as it could turn out to be the training table.
    """
    batches, kept, n_counted, most = file.batches(), [], 0, 0 if held_out else most_training_rows(model)
    for batch in batches:
        kept.append(batch)
        n_counted += batch.table.n_rows if batch.weights is None else int(np.count_nonzero(batch.weights))
        if n_counted > most and not file.event:  # censoring is weighed over all the rows at once
            parts = (Assessment(model, rows, held_out=True).outcomes() for rows in itertools.chain(kept, batches))
            outcomes, subject = (
                Outcomes.joined(itertools.chain.from_iterable(parts)),
                Subject(file.target, focus_of(model, file.focus)),
            )
            return Evaluation(model, outcomes, "held out" if held_out else "unknown", subject), None
    case = Assessment(model, data := _joined(kept), held_out or None)
    scores = Assessment(model, data, held_out or None, out_of_bag=False).evaluation(file.focus)
    return scores, case.evaluation(file.focus) if case.source == "out of bag" else None


def _joined(batches: Iterable[TrainingSet]) -> TrainingSet:
    tables, targets, weights, _ = zip(*batches, strict=True)
    return TrainingSet(
        Table(np.concatenate([table.values for table in tables]), tables[0].schema),
        targets[0]._replace(values=np.concatenate([part.values for part in targets])),
        None if weights[0] is None else np.concatenate(weights),
    )


def _as_json(scores: Evaluation, classes: list[Any]) -> dict[str, Any]:
    def defined(figures: dict[Any, Any]) -> dict[str, Any]:
        return {name: value if math.isfinite(value) else None for name, value in figures.items()}

    predicted = scores.constants[0].predicted
    found = defined(scores.metrics)
    found["baseline"] = {"prediction": classes[int(predicted)] if classes else predicted} | defined(
        scores.baseline
    )
    if scores.focus is not None:
        found["focus"] = scores.focus
    if scores.thresholds is not None:
        found["thresholds"] = list(map(defined, scores.thresholds.to_dict("records")))
    return found


def _say_confusion(scores: Evaluation, classes: list[Any]) -> None:
    unknown, *known = scores.outcomes[0].confusion(np.arange(-1, len(classes)), np.arange(len(classes))).tolist()
    rows = [["", *classes], *([label, *counts] for label, counts in zip(classes, known, strict=True))]
    how = ", out of bag" * (scores.source == "out of bag")
    say(f"Rows by true class (down) and predicted class (across){how}:")
    say_table(rows + [["(unknown)", *unknown]] * any(unknown))
