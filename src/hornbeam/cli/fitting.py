"""The fit command."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

import hornbeam as hb
from hornbeam.arrays import Array
from hornbeam.cli.console import counted, note, progress, say
from hornbeam.cli.learners import ONLY_CLASSIFY, Recipe, make_estimator
from hornbeam.cli.options import Roles, Source, Task
from hornbeam.cli.output import check_output
from hornbeam.cli.scores import best_constant, say_scores, scores_of
from hornbeam.cli.showing import say_columns, summary
from hornbeam.cli.training import Training, read_training
from hornbeam.data.table import Table, read_training_table

_FOLDS = 5


def fit(source: Source, roles: Roles, recipe: Recipe, output: Path | None) -> None:
    check_output(output, [source.path])
    if recipe.learner in ONLY_CLASSIFY and roles.task is Task.REGRESS:
        raise ValueError(f"--model {recipe.learner} only classifies. For regression, use tree or forest.")
    training = read_training(source, roles)
    if recipe.learner in ONLY_CLASSIFY and training.task is Task.REGRESS:
        raise ValueError(
            f"--model {recipe.learner} only classifies, and {roles.target!r} looks like a quantity. Pass --task "
            "classify if its values are classes, or use --model tree."
        )
    model = make_estimator(recipe, training.task)
    table = read_training_table(training.features, model.categorical_features)
    say(f"Read {counted(table.n_rows, 'row')}, with {counted(table.schema.n_features, 'column')} to learn from:")
    say_columns(table.schema, np.isnan(table.values).sum(axis=0))
    say(_task_line(training, roles))

    model.fit(table, training.targets, sample_weight=training.weights)
    say(f"Model: {summary(model)}")
    constant = _say_honest_score(model, table, training, recipe.seed)
    save(model, training.memory | {"baseline_": constant}, output)


def save(model: Any, memory: dict[str, Any], output: Path | None) -> None:
    """Save a model with what the other commands need to know of its table."""
    if output is None:
        note("The model is not saved. To keep it, pass -o model.hbm.")
        return
    fitted = {name: vars(model)[name] for name in model._fitted_names}
    hb.save(model._adopt(fitted | memory), output)
    say(f"Saved to {output}")


def _task_line(training: Training, roles: Roles) -> str:
    name = training.memory["target_name_"]
    if training.task is Task.CLASSIFY:
        line = f"Task: classify {name!r} ({counted(len(set(training.targets)), 'class')})."
    else:
        line = f"Task: regress {name!r} (from {training.targets.min():g} to {training.targets.max():g})."
    if roles.task is None and training.targets.dtype.kind != "O":
        line += " It was inferred from the values; --task sets it."
    return line


def _say_honest_score(model: Any, table: Table, training: Training, seed: int) -> Any:
    """Print scores on rows that the model has not seen. Return the best constant prediction."""
    classifies, weights = training.task is Task.CLASSIFY, training.weights
    truth = np.searchsorted(model.classes_, training.targets) if classifies else training.targets
    constant = best_constant(truth, weights, classifies)
    label = model.classes_.tolist()[constant] if classifies else constant
    counts = np.ones(len(truth), bool) if weights is None else weights > 0
    if hasattr(model, "oob_score_"):
        how, predicted = "out of bag", _out_of_bag(model)
    else:
        folds = _folds(truth, counts, classifies, seed)
        how, predicted = "cross-validated", _cross_validated(model, table, training, folds)
    scored = counts & ~np.isnan(predicted)
    if not scored.any():
        say("Score: there are too few rows to hold any out.")
        return label
    truth, weights = truth[scored], None if weights is None else weights[scored]
    say(f"Score, {how}:")
    say_scores(
        scores_of(truth, predicted[scored], weights, classifies),
        scores_of(truth, constant, weights, classifies),
        label,
    )
    return label


def _out_of_bag(model: Any) -> Array:
    if hasattr(model, "oob_prediction_"):
        return np.asarray(model.oob_prediction_)
    shares = model.oob_decision_function_
    return np.where(np.isnan(shares[:, 0]), np.nan, shares.argmax(axis=1))


def _folds(truth: Array, counts: Array, classifies: bool, seed: int) -> Array:
    """Deal the rows that count to the folds, class by class, so that even a class of one row is no error."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(counts))
    if classifies:
        rows = rows[np.argsort(truth[rows], kind="stable")]
    folds = np.full(len(truth), -1)
    folds[rows] = np.arange(len(rows)) % _FOLDS
    return folds


def _cross_validated(model: Any, table: Table, training: Training, folds: Array) -> Array:
    predicted = np.full(len(folds), np.nan)
    for fold in progress(range(folds.max() + 1 if folds.max() else 0), "Cross-validating"):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        weights = None if training.weights is None else training.weights[train]
        fitted = clone(model).fit(table.take(train), training.targets[train], sample_weight=weights)
        answers = fitted.predict(table.take(test))
        predicted[test] = np.searchsorted(model.classes_, answers) if training.task is Task.CLASSIFY else answers
    return predicted
