"""Printing scores, always beside those of a constant."""

from collections.abc import Iterable
from typing import Any

from hornbeam.cli.output.console import say, say_table
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.inspect.scoring.evaluation import Evaluation, Source, Subject
from hornbeam.inspect.scoring.outcomes import Outcomes


def evaluation_of(model: Any, blocks: Iterable[list[Outcomes]], source: Source) -> Evaluation | None:
    """Return the scores of some blocks of rows, or say that they have no row."""
    outcomes = Outcomes.joined(blocks)
    if outcomes and len(outcomes[0].truth):
        return Evaluation(model, outcomes, source, Subject(None, focus_of(model)))
    say("Score: there are too few rows to hold any out.")
    return None


def say_scores(title: str, scores: Evaluation) -> None:
    say(title)
    say_table(scores.metric_cells())
    for remark in scores.notes():
        say(remark)


def say_thresholds(scores: Evaluation) -> None:
    if cells := scores.threshold_cells():
        say(scores.threshold_title())
        say_table(cells)
