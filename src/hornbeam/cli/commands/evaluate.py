"""The commands that need the true values: evaluate and report."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import hornbeam as hb
from hornbeam.arrays import Array, Floats
from hornbeam.cli.options import CommandSource
from hornbeam.cli.output.console import counted, note, say, say_table
from hornbeam.cli.output.paths import check_output
from hornbeam.cli.reading.targets import checked_weights, labels_of, needs_target, rows_with_target
from hornbeam.cli.scoring.scores import best_guess, say_scores, scores_of
from hornbeam.data.cells import level_of
from hornbeam.data.files.applying import Reader
from hornbeam.data.names import listing
from hornbeam.data.table import Table
from hornbeam.store.replacing import replacing

_MOST_CLASSES_SHOWN = 12


class LabelledRows(NamedTuple):
    """The rows of a file that have a true value."""

    truth: Array  # numbers, or positions in the model's classes
    results: Array  # what a function made of the rows' features
    weights: Floats | None
    unknown: list[str]  # the classes that the model lacks, whose position is -1


def evaluate(model_path: Path, source: CommandSource, target: str | None, as_json: bool) -> None:
    model = hb.load(model_path)
    target, classes = _target_and_classes(model, target, "evaluate")

    def predict(features: Any) -> Any:
        answers = model.predict(features)
        return np.searchsorted(model.classes_, answers) if classes else answers

    truth, predicted, weights, unknown = labelled = _read_labelled(model, source, target, classes, predict)
    if unknown:
        note(f"The model does not know the classes {listing(unknown, 3)}. Their rows count as errors.")
    if (known := model._fit.provenance.baseline) is not None:
        constant = classes.index(known) if classes else known
    else:
        constant = best_guess(truth, weights, len(classes))
    label = classes[constant] if classes else constant
    scores, baseline = (scores_of(truth, guess, weights, bool(classes)) for guess in (predicted, constant))
    if as_json:
        facts = {"target": target, "task": "classify" if classes else "regress", "rows": len(truth)}
        print(json.dumps(facts | scores | {"baseline": {"prediction": label} | baseline}, indent=2, default=str))
        return
    say(f"Score for {target!r}, on {counted(len(truth), 'row' if weights is None else 'weighted row')}:")
    say_scores(scores, baseline, label)
    if 0 < len(classes) <= _MOST_CLASSES_SHOWN:
        _say_confusion(labelled, classes)


def report(model_path: Path, source: CommandSource, target: str | None, held_out: bool, output: Path) -> None:
    check_output(output, [model_path, source.path])
    model = hb.load(model_path)
    target, classes = _target_and_classes(model, target, "report")
    schema = model.model_.schema
    truth, values, weights, unknown = _read_labelled(model, source, target, classes, lambda table: table.values)
    if unknown:
        raise ValueError(
            f"The model does not know the classes {listing(unknown, 3)} in {target!r}. Remove their rows, or use "
            "'hornbeam evaluate', which counts them as errors."
        )
    y = model.classes_[truth] if classes else truth
    page = hb.report(model, Table(values, schema), y, weights, held_out=held_out or None)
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


def _read_labelled(
    model: Any, source: CommandSource, target: str, classes: list[Any], use: Callable[[Any], Any]
) -> LabelledRows:
    weight = model._fit.provenance.weight
    reader = Reader(model.model_.schema, source, [target])
    position = reader.header.require(target, "with the true values")
    weight_position = None if weight is None else reader.header.find(weight)
    if weight is not None and weight_position is None:
        note(f"The table lacks the weight column {weight!r}, so each row counts once.")
    reader.add_column(position, list(map(level_of, classes)))
    if weight_position is not None:
        reader.add_column(weight_position)
    truths, results, weights, unknown = [np.empty(0)], [], [], set()
    for batch in reader.batches():
        results.append(use(reader.table(batch)))
        if classes:
            truth, others = reader.classes(batch, position)
            unknown.update(others)
        else:
            truth = reader.numbers(batch, position)
        truths.append(truth)
        if weight_position is not None:
            column = reader.numbers(batch, weight_position).astype(float)
            weights.append(checked_weights(column, str(weight), ~np.isnan(truth), batch.offset))
    reader.note_unseen()
    truth = np.concatenate(truths)
    present = rows_with_target(truth, target)
    if weights and not any(part.any() for part in weights):
        raise ValueError(f"The weight {weight!r} is zero in every row.")
    truth = truth[present].astype(int if classes else float)
    return LabelledRows(
        truth, np.concatenate(results)[present], np.concatenate(weights) if weights else None, sorted(unknown)
    )


def _say_confusion(labelled: LabelledRows, classes: list[Any]) -> None:
    size = len(classes)
    pairs = (labelled.truth + 1) * size + labelled.results
    unknown, *known = np.bincount(pairs, minlength=(size + 1) * size).reshape(size + 1, size).tolist()
    rows = [["", *classes], *([label, *counts] for label, counts in zip(classes, known, strict=True))]
    say("Rows by true class (down) and predicted class (across):")
    say_table(rows + [["(unknown)", *unknown]] * any(unknown))
