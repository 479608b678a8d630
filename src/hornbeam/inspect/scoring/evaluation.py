"""A model's scores beside the baseline's, as numbers and as the words and tables that show them."""

import html
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from hornbeam.data.cells import plain
from hornbeam.inspect.reading.models import is_survival, score_name
from hornbeam.inspect.scoring.baseline import constant_of
from hornbeam.inspect.scoring.outcomes import Outcomes
from hornbeam.inspect.scoring.thresholds import threshold_table
from hornbeam.inspect.wording.numerals import rounded, shortest
from hornbeam.inspect.wording.words import one_line
from hornbeam.learn import metrics
from hornbeam.learn.survival_metrics import BrierScore, Hazard
from hornbeam.model.model import Model

if TYPE_CHECKING:
    import pandas as pd

Source = Literal["out of bag", "held out", "training", "unknown"]
Cells = list[list[str]]  # a table, whose first line is its head

_TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "brier": "Brier score",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
    "poisson_deviance": "Poisson deviance",
    "concordance": "concordance",
    "integrated_brier": "integrated Brier score",
}
# The others are losses.
_UP_TO_ONE = ("accuracy", "balanced_accuracy", "roc_auc", "average_precision", "r2", "concordance")
_SOURCES: dict[Source, str] = {
    "out of bag": "These are the training rows, so each is scored out of bag: by the members that did not see it.",
    "held out": "The rows are held out.",
    "training": "These are the training rows, so the scores are too good. Use rows that the model has not seen.",
    "unknown": "The scores hold if the model was not fitted on any of these rows.",
}
_LEAST_COUNT = 100  # whole numbers that are all this large are amounts, such as prices


class Subject(NamedTuple):
    """What the scores are about."""

    target: str | None  # the column's name; None for that which the model was fitted on
    focus: int | None  # a class's position
    output: int | None = None  # None for all


class Evaluation:
    """A model's scores on some rows. It prints as a table beside the baseline, and shows in a notebook."""

    def __init__(self, estimator: Any, outcomes: Sequence[Outcomes], source: Source, subject: Subject) -> None:
        """`outcomes` has an item for each of the model's outputs."""
        target, focus, output = subject
        self._model: Model = estimator.model_
        self._outputs = list(range(len(outcomes))) if output is None else [output]
        self._focus, self._is_poisson = focus, _is_poisson(estimator)
        self._hazard: Hazard | None = estimator._fit.hazard if is_survival(self._model) else None
        self.outcomes = [outcomes[k] for k in self._outputs]
        self.constants = [constant_of(estimator, k, outcomes[k]) for k in self._outputs]
        self.source = source
        self.target: str | None = target or estimator._fit.provenance.target

    @property
    def n_rows(self) -> int:
        """The number of rows that are scored."""
        return len(self.outcomes[0].truth)

    @property
    def is_weighted(self) -> bool:
        """Whether those count unequally."""
        return bool(np.ptp(self.outcomes[0].weights) > 0)

    @property
    def focus(self) -> Any:
        """The class that `roc_auc`, `average_precision` and `thresholds` are about, or None for all in turn."""
        return None if self._focus is None else self._label(self._outputs[0], self._focus)

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The model's scores by name. One that these rows leave undefined is NaN."""
        return self._metrics_of(self.outcomes)

    @cached_property
    def baseline(self) -> dict[str, float]:
        """The same scores for the best constant of the training rows."""
        if self._hazard:
            return self._metrics_of([self.outcomes[0].of_hazard(self._hazard)])
        pairs = zip(self.outcomes, self.constants, strict=True)
        return self._metrics_of([own.of_constant(constant.scores, constant.predicted) for own, constant in pairs])

    @property
    def baseline_prediction(self) -> Any:
        """The class or number that the baseline gives every row; with several outputs, a list of them."""
        said = [
            self._label(output, int(constant.predicted)) if self._model.classes else constant.predicted
            for output, constant in zip(self._outputs, self.constants, strict=True)
        ]
        return said[0] if len(said) == 1 else said

    @cached_property
    def thresholds(self) -> "pd.DataFrame | None":
        """For two classes, what some thresholds on the probability of `focus` would flag. None for any other."""
        own, classes = self.outcomes[0], self._model.classes
        if self._focus is None or not classes or len(classes[self._outputs[0]]) != 2:
            return None
        n_flagged, ranking = int(np.count_nonzero(own.predicted == self._focus)), own.ranking(self._focus)
        return ranking and threshold_table(ranking, self._model.decision, self._focus, n_flagged)

    def _label(self, output: int, position: int) -> Any:
        assert self._model.classes is not None
        return plain(self._model.classes[output][position])

    def _metrics_of(self, outcomes: Sequence[Outcomes]) -> dict[str, float]:
        if self._hazard:
            return outcomes[0].survival_metrics()
        if (classes := self._model.classes) is None:
            each = [own.number_metrics(self._are_counts) for own in outcomes]
        else:
            pairs = zip(self._outputs, outcomes, strict=True)
            each = [own.class_metrics(len(classes[output]), self._focus) for output, own in pairs]
        found = {name: float(np.mean([own[name] for own in each])) for name in each[0]}
        if classes and len(outcomes) > 1:  # as in the estimator's own `score`
            truth, predicted = (
                np.column_stack(part) for part in zip(*((o.truth, o.predicted) for o in outcomes), strict=True)
            )
            found["accuracy"] = metrics.accuracy(truth, predicted, outcomes[0].weights)
        if classes and score_name(self._model) != "probability":
            del found["log_loss"], found["brier"]
        return found

    @cached_property
    def _are_counts(self) -> bool:
        truth = np.column_stack([own.truth for own in self.outcomes])
        look_so = not (truth % 1).any() and truth.min() < _LEAST_COUNT
        return bool(truth.min() >= 0 and (self._is_poisson or look_so))

    def metric_cells(self) -> Cells:
        """Return the table of the scores, in words."""
        said = self.baseline_prediction
        always = (
            "" if isinstance(said, list) else f" (always {rounded(said) if type(said) is float else repr(said)})"
        )
        lines = [
            [_TITLES[name], _shown(name, value), _shown(name, self.baseline[name])]
            for name, value in self.metrics.items()
        ]
        return [["", "model", "baseline (one curve for all)" if self._hazard else f"baseline{always}"], *lines]

    def threshold_cells(self) -> Cells:
        """Return the table of `thresholds` in words, which is empty if there are none."""
        if self.thresholds is None:
            return []
        lines = [
            [shortest(threshold), *map(_percent, shares), _lift(lift), f"{n_rows:,}", "<- now" * is_own]
            for threshold, *shares, lift, n_rows, is_own in self.thresholds.itertuples(index=False)
        ]
        return [[*self.thresholds.columns[:-1], ""], *lines]

    def threshold_title(self) -> str:
        return f"Rows flagged as {self.focus!r}, where its {score_name(self._model)} is at least the threshold:"

    def notes(self) -> list[str]:
        """Return what a reader must know of the scores, but for their source."""
        notes, truth, classes = [], self.outcomes[0].truth, self._model.classes
        if len(self.outcomes) > 1:
            but = ", but accuracy asks for all of them" * bool(classes)
            notes.append(f"Scores are means over {len(self.outcomes)} outputs{but}.")
        if classes and (n_unknown := int(np.any([own.truth < 0 for own in self.outcomes], axis=0).sum())):
            notes.append(f"The model does not know the class of {n_unknown:,} of the rows. They count as errors.")
        if classes and self.outcomes[0].probabilities is None:
            notes.append("There are too many rows and classes for ROC AUC and average precision. Use fewer rows.")
        elif classes and not np.ptp(truth):
            notes.append("All rows are of one class, so there is nothing to rank.")
        elif self._focus is not None:
            name, frequency = self.focus, metrics.mean(truth == self._focus, self.outcomes[0].weights)
            notes.append(
                f"ROC AUC and average precision are those of {name!r}: {_percent(frequency)} of the rows."
            )
        elif classes:
            notes.append("ROC AUC and average precision are means over the classes, each against the rest.")
        if self._hazard:
            share = metrics.mean(truth[:, 1], self.outcomes[0].weights)
            notes.append(f"{_percent(share)} of the rows had the event, and the others were censored.")
        if "integrated_brier" in self.metrics:
            horizon = rounded(BrierScore.of(truth, self.outcomes[0].weights).horizon)
            notes.append(f"The Brier score covers the times up to {horizon}, when a tenth of the rows are left.")
        if not all(constant.is_from_training for constant in self.constants):
            notes.append("The model does not keep its baseline, so that is the best constant of these rows.")
        return notes

    def source_note(self) -> str:
        return _SOURCES[self.source]

    def _title(self) -> str:
        about = "" if self.target is None else f" for {self.target!r}"
        about += f" of output {self._outputs[0]}" * (len(self._outputs) < self._model.n_outputs)
        return f"Scores{about}, on {self.n_rows:,} {'weighted ' * self.is_weighted}row{'s' * (self.n_rows != 1)}:"

    def __repr__(self) -> str:
        lines = [self._title(), *_aligned(self.metric_cells()), self.source_note(), *self.notes()]
        if cells := self.threshold_cells():
            lines += ["", self.threshold_title(), *_aligned(cells)]
        return "\n".join(map(one_line, lines))

    def _repr_html_(self) -> str:
        parts = [_tagged("p", [self._title()]), _html_table(self.metric_cells())]
        parts.append(_tagged("p", [" ".join([self.source_note(), *self.notes()])]))
        if cells := self.threshold_cells():
            parts += [_tagged("p", [self.threshold_title()]), _html_table(cells)]
        return f"<div>{''.join(parts)}</div>"


def _is_poisson(estimator: Any) -> bool:
    settings = estimator.get_params()
    return any(settings.get(name) == "poisson" for name in ("criterion", "loss", "estimator__criterion"))


def _shown(name: str, value: float) -> str:
    if math.isnan(value):
        return "undefined"
    if name in _UP_TO_ONE:
        return f"{value:z.3f}"
    return f"{value:#.4g}" if 0 < value < 999 else rounded(value)


def _percent(share: float) -> str:
    if math.isnan(share):
        return "-"
    return f"{share:.1%}" if share == 0 or share >= 0.001 else f"{100 * share:.2g}%"


def _lift(lift: float) -> str:
    return "-" if math.isnan(lift) else f"{lift:,.1f}"


def _aligned(cells: Cells) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [("  " + "  ".join(map(str.ljust, line, widths))).rstrip() for line in cells]


def _tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)


def _html_table(cells: Cells) -> str:
    body = "".join(f"<tr>{_tagged('td', line)}</tr>" for line in cells[1:])
    return f"<table><thead><tr>{_tagged('th', cells[0])}</tr></thead><tbody>{body}</tbody></table>"
