"""One offline page about a fitted model."""

import copy
import html
import math
import os
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import jinja2
import numpy as np
from sklearn.base import clone

from hornbeam.arrays import Floats
from hornbeam.data.targets import TrainingSet, read_weights
from hornbeam.inspect.explaining.importance import oob_importance
from hornbeam.inspect.explaining.permutation import shuffled_importance
from hornbeam.inspect.pictures.layout import outline
from hornbeam.inspect.pictures.tree_scene import TreeScene
from hornbeam.inspect.reading.arguments import check_output, is_numeric, read_targets
from hornbeam.inspect.reading.evidence import Verdict, rows_text, verdicts
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.inspect.reading.models import (
    averages_predictions,
    class_labels,
    has_rules,
    is_one_tree,
    is_searched,
    is_survival,
    model_of,
    score_name,
)
from hornbeam.inspect.reading.rates import lift_text, rate_evidence
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.reading.weighting import has_weighted_scores
from hornbeam.inspect.report import charts
from hornbeam.inspect.report.curves import curves
from hornbeam.inspect.report.effects import dependences, rivals
from hornbeam.inspect.scoring.assessment import Assessment
from hornbeam.inspect.scoring.evaluation import Evaluation
from hornbeam.inspect.tables.rules import rule_table
from hornbeam.inspect.wording.branches import BranchTests
from hornbeam.inspect.wording.numerals import count, fine_percent, percent, rounded
from hornbeam.inspect.wording.words import Words
from hornbeam.learn.fit import Fit
from hornbeam.learn.held_out import relative_weights
from hornbeam.learn.metrics import best_constant
from hornbeam.model.votes import Vote
from hornbeam.store.replacing import replacing

# What the page shows at most, so that its size does not depend on the model's.
_CLASSES, _IMPORTANCES, _DEPENDENCES, _CONTENDERS, _RULES = 30, 20, 6, 30, 100
_DRAWN_LEAVES, _LISTED_LEAVES, _LISTED_DEPTH = 10, 300, 40
_SHUFFLED_TREES = 40  # importance is a mean over trees and the slowest part of the page, so a sample serves
_SHUFFLED_CELLS, _FEWEST_SHUFFLED_ROWS = 1_000_000, 1000  # likewise, of held-out rows times tested columns


@dataclass(frozen=True, repr=False)
class Report:
    """A page that needs no network. It shows itself in a notebook, and `html` is its text."""

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file, which appears whole or not at all."""
        with replacing(path) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 700px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'

    def __repr__(self) -> str:
        return "<A report. Write it to a file with .save('report.html').>"


def report(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    focus: Any = None,
    held_out: bool | None = None,
    output: int = 0,
) -> Report:
    """Describe a fitted model, and how it does on some rows, in one page.

    Parameters
    ----------
    model : fitted estimator
    X, y, sample_weight
        Held-out rows, or the training rows in their order. A forest scores its training rows out of bag.
    focus : class label, default=None
        The class that the curves, tree and rules are about. Of two, by default the one that the model's
        threshold names, or else the rarer.
    held_out : bool, default=None
        Whether the rows were kept from the fit. Only True labels them held out: a model can recognise its whole
        training table, but cannot tell a part of it from new rows.
    output : int, default=0
        Which column of y to describe, if there are several.

    Returns
    -------
    Report
        It shows in a notebook, and has `save` and `html`.
    """
    fitted = model_of(model := copy.copy(model), "report")  # a fit in another thread leaves the copy alone
    table = model._read(X, fitted)
    check_output(fitted, output)
    data = TrainingSet(table, read_targets(fitted, y, table.n_rows), read_weights(sample_weight, table.n_rows))
    case, position = Assessment(model, data, held_out), focus_of(model, focus)
    scores = case.evaluation(focus, output)
    parts = _settings(model) | _scores(case, scores, output, position) | _tree(case, position)
    parts |= _rules(case, position) | _columns(case, _importances(case, y), output, _slot(scores, position))
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters |= {"rounded": rounded, "rows": count, "percent": percent, "counted": _counted, "rate": _rate}
    template = pages.from_string(
        files("hornbeam.inspect.report").joinpath("page.html").read_text(encoding="utf-8")
    )
    weighted = has_weighted_scores(model, fitted)
    return Report(template.render(parts, case=case, output=output, frame=charts, fit_was_weighted=weighted))


def _counted(rule: dict[str, Any]) -> str:
    """Return a weighted rule's true rows."""
    return "unknown" if np.isnan(rule["rows"]) else rows_text(rule["rows"], rule.get("correct", np.nan))


def _rate(rule: dict[str, Any]) -> str:
    """Return a rule's rate of the focus, with its lift."""
    rate, lift = rule["rate"], rule["rate_lift"]
    return (
        "unknown"
        if math.isnan(rate)
        else fine_percent(rate) + ("" if math.isnan(lift) else f", {lift_text(lift)}")
    )


class _Importances(NamedTuple):
    kind: Literal["out of bag", "shuffled", "own"]
    amounts: Floats
    errors: Floats | None = None


def _importances(case: Assessment, y: Any) -> _Importances:
    """Return the most honest that the rows allow."""
    estimator, model, data = case.estimator, case.model, case.data
    if case.source == "out of bag" and averages_predictions(model):
        first = Fit(
            replace(model, trees=model.trees[:_SHUFFLED_TREES]), origins=estimator._fit.origins[:_SHUFFLED_TREES]
        )
        found = oob_importance(clone(estimator)._adopt(first), data.table, y, data.weights)
        return _Importances("out of bag", *found.to_numpy().T)
    weights = relative_weights(data.weights, data.table.n_rows)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    if case.source in ("held out", "unknown") and len(rows) > 1:
        weights[rows[max(_FEWEST_SHUFFLED_ROWS, _SHUFFLED_CELLS // max(1, len(model.tested_features()))) :]] = 0
        found = shuffled_importance(model, data._replace(weights=weights), estimator._n_jobs)
        return _Importances("shuffled", *found.to_numpy().T)
    # Bagged estimators of other kinds may have no importances.
    return _Importances("own", getattr(estimator, "feature_importances_", np.zeros(model.schema.n_features)))


def _settings(model: Any) -> dict[str, Any]:
    defaults, settings = type(model)().get_params(deep=False), []
    for name, value in model.get_params(deep=False).items():
        chosen = f", which chose {rounded(getattr(model, f'{name}_'))}" if is_searched(value) else ""
        settings.append((name, repr(value)[:200] + chosen, repr(value) != repr(defaults[name])))
    return {"title": type(model).__name__, "settings": sorted(settings, key=lambda setting: not setting[2])}


def _scores(case: Assessment, scores: Evaluation, output: int, focus: int | None) -> dict[str, Any]:
    [outcomes] = scores.outcomes
    parts = {"scores": scores, "curves": curves(case, outcomes, output, focus), "confusion": None}
    if case.model.classes is None:
        return parts
    names = class_labels(case.model)[output]
    frequencies = best_constant(outcomes.truth, outcomes.weights, len(names))
    common = np.sort(np.argsort(-frequencies, kind="stable")[:_CLASSES])
    lines = zip([names[k] for k in common], outcomes.confusion(common, common).tolist(), strict=True)
    return parts | {"confusion": list(lines), "n_classes": len(names)}


def _slot(scores: Evaluation, focus: int | None) -> int:
    """Return the score that shows columns' effects: the focus, the second of two classes, or the commonest."""
    frequencies = scores.constants[0].scores
    return focus if focus is not None else 1 if len(frequencies) == 2 else int(frequencies.argmax())


def _columns(case: Assessment, ranked: _Importances, output: int, slot: int) -> dict[str, Any]:
    kind, importances, errors = ranked
    words = Words(case.model.schema, "brief", max_levels=8)
    # A model reads every value of a column whose levels it has dropped as missing, so nothing can be said of one.
    unread = {f for f, type_ in case.model.schema.types.items() if type_.has_levels and not type_.levels}
    order = [f for f in np.argsort(-importances, kind="stable").tolist() if f not in unread]
    effect, readable = "mean prediction", order if is_numeric(case.data.table) else []
    # These are splits by impurity, which a survival forest does not use, nor a model that has no target.
    has_rivals = not is_survival(case.model) and case.estimator.__sklearn_tags__().target_tags.required
    if is_survival(case.model):
        effect = "mean risk"
    if case.model.classes is not None:
        effect = f"mean {score_name(case.model)} of {class_labels(case.model)[output][slot]}"
    largest = max(importances.max(), 0) or 1
    shown = partial(_on_scale, max(largest, -importances.min()))
    bars = [
        (
            words.name(f),
            shown(importances[f]),
            max(importances[f], 0) / largest,
            None if errors is None else shown(errors[f]),
        )
        for f in order[:_IMPORTANCES]
    ]
    return {
        "importances": bars if importances.any() else [],
        "importance_kind": kind,
        "unread": list(map(words.name, sorted(unread))),
        "is_survival": is_survival(case.model),
        "n_shuffled": _SHUFFLED_TREES,
        "effect": effect,
        "dependences": dependences(case, words, readable[:_DEPENDENCES], output, slot) if readable else [],
        "rivals": rivals(case.data, words, readable[:_CONTENDERS], output, slot) if has_rivals else [],
        "has_rivals": has_rivals,
        "n_contenders": _CONTENDERS,
    }


def _on_scale(largest: float, number: float) -> str:
    """Return a number with as many places as give the largest of its kind three digits."""
    if not 1e-6 < largest < 1e15:
        return rounded(number, 3)
    places = 2 - math.floor(math.log10(largest))
    return f"{round(number, places):z,.{max(places, 0)}f}"


def _first_tree(case: Assessment) -> TreeReader | None:
    model = case.model.members[0] if isinstance(case.model, Vote) else case.model
    if not (averages_predictions(model) or is_one_tree(model)):
        return None
    alone = model if model.is_one_tree else replace(model, trees=model.trees[:1], link=None, decision=None)
    return TreeReader(case.estimator, alone, model.trees[0])


def _tree(case: Assessment, focus: int | None) -> dict[str, Any]:
    if (reader := _first_tree(case)) is None:
        return {"picture": None}
    picture = TreeScene(reader, outline(reader.tree, _DRAWN_LEAVES), (), focus).scene().svg()
    if not is_one_tree(case.model):  # a member's own leaves are pure, and say nothing of the ensemble
        return {"picture": picture, "branches": [], "is_member": True}
    shown, words = outline(reader.tree, _LISTED_LEAVES, _LISTED_DEPTH), reader.words("tidy", max_levels=12)
    splits, said = BranchTests(reader.tree, reader.model.schema), _branch_verdicts(reader, list(shown), focus)
    texts = {child: words.test(test) for node in shown if shown[node] for child, test in splits.of(node)}
    nodes: dict[int, dict[str, Any]] = {}
    for node, children in reversed(shown.items()):
        branches = [(texts[child], nodes[child]) for child in children]
        folded = not children and reader.tree.feature[node] >= 0
        nodes[node] = {"verdict": said[node], "branches": branches, "folded": folded}
    return {
        "picture": picture,
        "branches": nodes[0]["branches"],
        "is_member": False,
    }


def _branch_verdicts(reader: TreeReader, nodes: list[int], focus: int | None) -> dict[int, Verdict]:
    """With a focus, every node gives its rate, and only a leaf gives an answer."""
    if focus is None:
        return verdicts(reader, nodes)
    [labels], shares = reader.labels, reader.shares(nodes)
    return {
        node: Verdict(labels[shares.choice(node)[0]] if reader.tree.feature[node] < 0 else "", evidence, False)
        for node, evidence in rate_evidence(reader, nodes, focus).items()
    }


def _rules(case: Assessment, focus: int | None) -> dict[str, Any]:
    if not has_rules(model := case.model):
        return {"rules": None}
    only = None
    if is_one_tree(model):
        leaves = np.flatnonzero(model.trees[0].is_leaf)
        only = leaves[np.argsort(-model.trees[0].weight[leaves], kind="stable")[:_RULES]].tolist()
    table = rule_table(case.estimator, model, focus, None, only)
    shown = table.head(_RULES).to_dict("records")
    if only and focus is None:  # with one, they come by falling rate
        shown.sort(key=lambda rule: -rule["support"])
    return {"rules": shown, "rules_about": table.attrs, "n_rules": len(leaves) if only else len(table)}
