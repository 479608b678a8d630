"""A model's decision rule: how near a row is to another answer, and the rule in words."""

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.inspect.reading.models import class_labels, score_name
from hornbeam.inspect.wording.numerals import fine_percent, rounded
from hornbeam.inspect.wording.words import listed
from hornbeam.model.decisions import Decision, LeastCost, Threshold
from hornbeam.model.links import AnomalyScore
from hornbeam.model.model import Model

_MAX_COSTS = 4


def expected_costs(scores: Floats, decision: Decision | None) -> Floats:
    """Return what each answer costs, for each line of one output's scores. Every rule chooses the cheapest."""
    if isinstance(decision, LeastCost):
        return scores @ decision.costs
    if decision is None:
        return 1 - scores
    errors = np.where(np.arange(2) == decision.position, decision.level, 1 - decision.level)
    return np.asarray(scores[:, ::-1] * errors)


def turning_point(model: Model, position: int) -> float | None:
    """Return the score of one of two classes at which the answer turns. More classes have none."""
    if model.n_outputs != 1 or model.n_slots != 2:
        return None
    if isinstance(rule := model.decision, Threshold):
        return rule.level if position == rule.position else 1 - rule.level
    costs = 1 - np.eye(2) if rule is None else rule.costs
    false_alarm, miss = costs.item(1 - position, position), costs.item(position, 1 - position)
    return false_alarm / (false_alarm + miss) if false_alarm + miss else None


def answer_names(model: Model) -> list[list[str]]:
    """Return what sentences call each output's classes."""
    return [["an outlier", "an inlier"]] if isinstance(model.link, AnomalyScore) else class_labels(model)


def score_text(model: Model, score: float, beside: float | None = None) -> str:
    """Return a class's score, with as many digits as tell it from the one `beside` it."""
    if score_name(model) == "probability":
        return fine_percent(score, beside)
    return rounded(score, next((k for k in range(3, 17) if rounded(score, k) != rounded(beside or 0, k)), 3))


def decision_note(model: Model, focus: int | None = None, is_weighted: bool = False) -> list[str]:
    """Return a sentence on the model's threshold or costs, if it has either."""
    if (rule := model.decision) is None:
        return []
    [labels], score = class_labels(model), "weighted " * is_weighted + score_name(model)
    if isinstance(rule, Threshold):
        least = f"{100 * rule.level:.10g}%" if score_name(model) == "probability" else rounded(rule.level, 10)
        return [f"The answer is {labels[rule.position]} where its {score} is at least {least}."]
    note = f"The answer is the class of least expected cost, where {_costs_text(rule.costs, labels)}."
    if focus is None or (level := turning_point(model, focus)) is None:
        return [note]
    return [f"{note} That is {labels[focus]} where its {score} is above {100 * level:.4g}%."]


def _costs_text(costs: Floats, labels: list[str]) -> str:
    """List the dearest errors of those that do not cost the usual 1."""
    true, predicted = np.nonzero(costs != 1 - np.eye(len(costs)))
    dearest = np.argsort(-costs[true, predicted], kind="stable")[:_MAX_COSTS]
    parts = [
        f"taking {labels[t]} for {labels[p]} costs {rounded(costs[t, p])}"
        for t, p in zip(true[dearest], predicted[dearest], strict=True)
    ]
    if len(true) > len(parts):
        parts.append(f"{len(true) - len(parts):,} more errors have costs of their own")
    elif len(true) < costs.size - len(costs):
        parts.append(f"{'any other' if parts else 'every'} error costs 1")
    return listed(parts, "and")
