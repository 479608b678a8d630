"""The evaluate command."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import hornbeam as hb
from hornbeam.arrays import Array, Floats
from hornbeam.cli.applying import Reader, class_positions
from hornbeam.cli.console import counted, note, say, say_table
from hornbeam.cli.options import Source
from hornbeam.cli.scores import best_constant, say_scores, scores_of
from hornbeam.cli.training import read_numbers, read_weights, rows_with_target
from hornbeam.data.names import listing

_MOST_CLASSES_SHOWN = 12


class Outcomes(NamedTuple):
    """True and predicted values, as numbers or as positions in the model's classes."""

    truth: Array
    predicted: Array
    weights: Floats | None


def evaluate(model_path: Path, source: Source, target: str | None, as_json: bool) -> None:
    model = hb.load(model_path)
    target = target or getattr(model, "target_name_", None)
    if target is None:
        raise ValueError("This model does not know the name of its target. Give it with --target.")
    if model.n_outputs_ > 1:
        raise ValueError(f"evaluate scores one target, and this model has {model.n_outputs_} outputs.")
    classes = model.classes_.tolist() if hasattr(model, "classes_") else []
    truth, predicted, weights = outcomes = _outcomes(model, source, target, classes)
    if hasattr(model, "baseline_"):
        constant = classes.index(model.baseline_) if classes else model.baseline_
    else:
        constant = best_constant(truth, weights, bool(classes))
    label = classes[constant] if classes else constant
    scores, baseline = (scores_of(truth, guess, weights, bool(classes)) for guess in (predicted, constant))
    if as_json:
        facts = {"target": target, "task": "classify" if classes else "regress", "rows": len(truth)}
        print(json.dumps(facts | scores | {"baseline": {"prediction": label} | baseline}, indent=2, default=str))
        return
    say(f"Score for {target!r}, on {counted(len(truth), 'row' if weights is None else 'weighted row')}:")
    say_scores(scores, baseline, label)
    if 0 < len(classes) <= _MOST_CLASSES_SHOWN:
        _say_confusion(outcomes, classes)


def _outcomes(model: Any, source: Source, target: str, classes: list[Any]) -> Outcomes:
    weight = getattr(model, "weight_name_", None)
    reader = Reader(model, source, [target])
    position = reader.header.require(target, "with the true values")
    weight_position = None if weight is None else reader.header.find(weight)
    if weight is not None and weight_position is None:
        note(f"The table lacks the weight column {weight!r}, so each row counts once.")
    truths, predictions, weights, unknown = [np.empty(0)], [], [], set()
    for batch in reader.batches():
        answers = model.predict(batch.features)
        if classes:
            truth, others = class_positions(classes, batch.cells[position], reader.parser.source.missing)
            unknown.update(others)
        else:
            truth = read_numbers(reader.parser, target, batch.cells[position], batch.offset)
        truths.append(truth)
        predictions.append(np.searchsorted(model.classes_, answers) if classes else answers)
        if weight_position is not None:
            column = batch.cells[weight_position]
            weights.append(read_weights(reader.parser, str(weight), column, ~np.isnan(truth), batch.offset))
    reader.report_unseen()
    if unknown:
        note(f"The model does not know the classes {listing(sorted(unknown), 3)}. Their rows count as errors.")
    truth = np.concatenate(truths)
    present = rows_with_target(truth, target)
    if weights and not any(part.any() for part in weights):
        raise ValueError(f"The weight {weight!r} is zero in every row.")
    truth = truth[present].astype(int if classes else float)
    return Outcomes(truth, np.concatenate(predictions)[present], np.concatenate(weights) if weights else None)


def _say_confusion(outcomes: Outcomes, classes: list[Any]) -> None:
    size = len(classes)
    cells = (outcomes.truth + 1) * size + outcomes.predicted
    unknown, *known = np.bincount(cells, minlength=(size + 1) * size).reshape(size + 1, size).tolist()
    rows = [["", *classes], *([label, *counts] for label, counts in zip(classes, known, strict=True))]
    say("Rows by true class (down) and predicted class (across):")
    say_table(rows + [["(unknown)", *unknown]] * any(unknown))
