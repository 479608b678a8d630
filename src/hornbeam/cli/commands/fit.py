"""The fit command."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import hornbeam as hb
from hornbeam.cli.commands.show import say_columns, summary
from hornbeam.cli.models import ModelChoice, make_estimator
from hornbeam.cli.options import CommandSource, Roles, Task
from hornbeam.cli.output.console import counted, note, say
from hornbeam.cli.output.paths import check_output
from hornbeam.cli.reading.training import TrainingFile, read_training
from hornbeam.cli.scoring.copies import Grouping, grouping_of
from hornbeam.cli.scoring.held_out import HeldOutScorer
from hornbeam.data.files.habits import with_spellings
from hornbeam.data.table import read_training_table
from hornbeam.learn.fit import Provenance


def fit(source: CommandSource, roles: Roles, choice: ModelChoice, output: Path | None) -> None:
    check_output(output, [source.path])
    if not choice.kind.tasks and (roles.target is not None or roles.task):
        raise ValueError(f"--model {choice.name} takes no --target or --task. To leave a column out, use --drop.")
    if not choice.kind.tasks and (roles.group is not None or roles.time is not None):
        raise ValueError(
            f"--model {choice.name} has no score to hold rows out for, so takes no --group or --time."
        )
    if roles.task and roles.task not in choice.kind.tasks:
        raise ValueError(f"--model {choice.name} only classifies. For regression, use tree or forest.")
    training = read_training(source, roles)
    if training.task and training.task not in choice.kind.tasks:
        raise ValueError(
            f"--model {choice.name} only classifies, and {roles.target!r} looks like a quantity. Pass --task "
            "classify if its values are classes, or use --model tree."
        )
    model = make_estimator(choice, training.task, lambda: sorted(set(training.targets.tolist())))
    table = read_training_table(training.features, model.categorical_features)
    table = table._replace(schema=with_spellings(table.schema, training.spellings))
    say(f"Read {counted(table.n_rows, 'row')}, with {counted(table.schema.n_features, 'column')} to learn from:")
    say_columns(table.schema, np.isnan(table.values).sum(axis=0))
    say(_task_line(training, roles))

    grouping = grouping_of(table, training) if training.task else Grouping()
    model.fit(table, training.targets if training.task else None, training.weights, groups=grouping.groups)
    save(model, choice, output, training.provenance)
    say(f"Model: {summary(model)}")
    say_saved(output)
    if not training.task:
        return
    scorer = HeldOutScorer(model, table, training, grouping)
    with scoring("There is no score"):
        scorer.say_score(choice.seed)
    if training.times:
        with scoring("The latest rows have no score"):
            scorer.say_latest(training.times)


def save(model: Any, choice: ModelChoice, output: Path | None, provenance: Provenance) -> None:
    """Save the model with what the command knows of its table, if a file is named."""
    if output is not None:
        # The command asks for out-of-bag scores on its own, and a figure for each row tells of its target.
        fit = model._fit if "oob_score" in choice.settings else model._fit.without_row_scores()
        hb.save(copy.copy(model)._adopt(replace(fit, provenance=provenance)), output)


def say_saved(output: Path | None) -> None:
    if output is None:
        note("The model is not saved. To keep it, pass -o model.hbm.")
    else:
        say(f"Saved to {output}")


@contextmanager
def scoring(if_failed: str) -> Iterator[None]:
    """A model may be sound although a part of its rows is too little to fit on, so that is no error."""
    try:
        yield
    except ValueError as error:
        note(f"{if_failed}, because a fit on part of the rows failed: {error}")


def _task_line(training: TrainingFile, roles: Roles) -> str:
    if training.task is None:
        return "Task: learn from the columns alone, with no target to score against."
    name = training.provenance.target
    if training.task is Task.SURVIVAL:
        events = counted(int(training.targets["event"].sum()), "event")
        return f"Task: predict the time {name!r} until {training.provenance.event!r} ({events})."
    if training.task is Task.CLASSIFY:
        line = f"Task: classify {name!r} ({counted(len(set(training.targets)), 'class')})."
    else:
        line = f"Task: regress {name!r} (from {training.targets.min():g} to {training.targets.max():g})."
    if roles.task is None and training.targets.dtype.kind != "O":
        line += " It was inferred from the values; --task sets it."
    return line
