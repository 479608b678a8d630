"""What nodes predict and on how many rows."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.inspect.reading.node_values import NodeShares
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.wording.numerals import count, percent, rounded

_MAX_OUTPUTS = 3
_SPREADS = {"absolute_error": "mean absolute deviation", "poisson": "standard deviation that the deviance implies"}


class Verdict(NamedTuple):
    """A node's prediction and its evidence, such as "bad 68%" and "228 of 335". The evidence is in rows."""

    prediction: str
    evidence: str
    is_weighted: bool

    def __str__(self) -> str:
        return f"{self.prediction}{' (weighted)' * self.is_weighted}, {self.evidence}"


def rows_text(rows: float, correct: float = math.nan) -> str:
    """Return "651 rows"; or "124 of 651 rows", if it is known how many are in the predicted class."""
    text = f"{count(rows)} row{'s' * (count(rows) != '1')}"
    return text if math.isnan(correct) or rows == 0 else f"{count(correct)} of {text}"


def rule_figures(support: float, confidence: float, counts: tuple[float, float] | None) -> str:
    """Return the evidence for a rule. A weighted one has `counts` for `rows_text`, which may be unknown."""
    if counts is None:
        return rows_text(support) + ("" if math.isnan(confidence) else f", confidence {percent(confidence)}")
    rows = "" if math.isnan(counts[0]) else f"{rows_text(*counts)}; "
    weighted = "weighted prediction" if math.isnan(confidence) else f"weighted confidence {percent(confidence)}"
    return f"{rows}weight {count(support)}, {weighted}"


def spread_name(reader: TreeReader) -> str | None:
    """Return what `spreads` measures, or None if the tree does not predict one number."""
    if reader.labels or reader.model.n_outputs > 1:
        return None
    if reader.has_formulas:
        return "root mean squared error of the formula"
    return _SPREADS.get(getattr(reader.estimator, "criterion", ""), "standard deviation")


def spreads(reader: TreeReader, nodes: list[int]) -> Floats:
    """Return how far the targets in some nodes lie from their predictions, in the targets' unit."""
    impurity, criterion = reader.tree.impurity[nodes].clip(0), getattr(reader.estimator, "criterion", "")
    if criterion == "poisson":  # the impurity is half the deviance, which is near the variance over the mean
        impurity = 2 * impurity * reader.numbers[nodes, 0]
    return impurity if criterion == "absolute_error" else np.sqrt(impurity)


def few(parts: list[str]) -> str:
    """Join the first few outputs' predictions."""
    return ", ".join(parts[:_MAX_OUTPUTS] + ["…"] * (len(parts) > _MAX_OUTPUTS))


def verdicts(reader: TreeReader, nodes: list[int]) -> dict[int, Verdict]:
    """Return the verdict of each of some nodes."""
    if reader.labels:
        return class_verdicts(reader, reader.shares(nodes), reader.labels)
    formulas = reader.formulas(reader.words("brief")) if reader.has_formulas else None

    def prediction(node: int) -> str:
        if formulas is None:
            return few(list(map(rounded, reader.numbers[node])))
        return "about " * bool(reader.tree.feature[node] >= 0) + formulas.line(node)

    return {
        node: Verdict(prediction(node), rows_text(rows), reader.is_weighted)
        for node, rows in zip(nodes, reader.rows[nodes].tolist(), strict=True)
    }


def class_verdicts(reader: TreeReader, shares: NodeShares, all_names: list[list[str]]) -> dict[int, Verdict]:
    found, weighted = {}, reader.is_weighted
    figures = shares.nodes, reader.rows[shares.nodes], reader.correct(shares), shares.confidences[:, 0]
    for node, rows, correct, confidence in zip(*(part.tolist() for part in figures), strict=True):
        names = [labels[k] for labels, k in zip(all_names, shares.choice(node), strict=True)]
        if len(names) > 1 or reader.tree.weight[node] == 0:
            found[node] = Verdict(few(names), rows_text(rows), weighted)
        else:
            evidence = rows_text(rows, correct) if weighted else f"{count(correct)} of {count(rows)}"
            found[node] = Verdict(f"{names[0]} {percent(confidence)}", evidence, weighted)
    return found
