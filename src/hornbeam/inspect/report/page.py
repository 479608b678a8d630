"""One offline page about a fitted model."""

import copy
import html
import os
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from sklearn.base import clone

from hornbeam.arrays import Floats
from hornbeam.data.targets import read_weights
from hornbeam.inspect.explaining.importance import oob_importance
from hornbeam.inspect.pictures.layout import outline
from hornbeam.inspect.pictures.tree_scene import TreeScene
from hornbeam.inspect.reading.arguments import check_count, read_targets
from hornbeam.inspect.reading.evidence import rows_text, verdicts
from hornbeam.inspect.reading.models import class_labels, is_searched, model_of
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.reading.weighting import is_weighted
from hornbeam.inspect.report import charts
from hornbeam.inspect.report.assessment import Assessment
from hornbeam.inspect.report.effects import dependences, rivals
from hornbeam.inspect.tables.rules import rules, tree_table
from hornbeam.inspect.wording.branches import BranchTests
from hornbeam.inspect.wording.numerals import count, percent, rounded
from hornbeam.inspect.wording.words import Words
from hornbeam.learn.fit import Fit
from hornbeam.model.additive import Additive
from hornbeam.model.rules import RuleSet
from hornbeam.model.votes import Vote
from hornbeam.store.replacing import replacing

# What the page shows at most, so that its size does not depend on the model's.
_CLASSES, _IMPORTANCES, _DEPENDENCES, _CONTENDERS, _RULES = 30, 20, 6, 30, 100
_DRAWN_LEAVES, _LISTED_LEAVES, _LISTED_DEPTH = 10, 300, 40
_SHUFFLED_TREES = 40  # importance is a mean over trees and the slowest part of the page, so a sample serves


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
    model: Any, X: Any, y: Any, sample_weight: Any = None, *, held_out: bool | None = None, output: int = 0
) -> Report:
    """Describe a fitted model, and how it does on some rows, in one page.

    Parameters
    ----------
    model : fitted estimator
    X, y, sample_weight
        Held-out rows, or the training rows in their order. A forest scores its training rows out of bag.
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
    check_count("output", output, 0)
    if output >= fitted.n_outputs:
        raise ValueError(f"output={output} is too large: the model has {fitted.n_outputs}, counted from 0.")
    targets = read_targets(fitted, y, table.n_rows)
    weights = read_weights(sample_weight, table.n_rows)
    weights = np.ones(table.n_rows) if weights is None else weights
    case = Assessment(model, fitted, table, targets, weights, output, held_out)
    if case.source == "out of bag":
        importances, errors = oob_importance(_first_members(model), table, y, sample_weight).to_numpy().T
    else:
        # Bagged estimators of other kinds may have no importances.
        importances, errors = getattr(model, "feature_importances_", np.zeros(fitted.schema.n_features)), None
    parts = _settings(model) | _scores(case) | _columns(case, importances, errors) | _tree(case) | _rules(case)
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters |= {"rounded": rounded, "rows": count, "percent": percent, "counted": _counted}
    template = pages.from_string(
        files("hornbeam.inspect.report").joinpath("page.html").read_text(encoding="utf-8")
    )
    return Report(template.render(parts, case=case, frame=charts, fit_was_weighted=is_weighted(model, fitted)))


def _counted(rule: dict[str, Any]) -> str:
    """Return a weighted rule's true rows."""
    return "unknown" if np.isnan(rule["rows"]) else rows_text(rule["rows"], rule.get("correct", np.nan))


def _first_members(forest: Any) -> Any:
    model = replace(forest.model_, trees=forest.model_.trees[:_SHUFFLED_TREES])
    return clone(forest)._adopt(Fit(model, origins=forest._fit.origins[:_SHUFFLED_TREES]))


def _settings(model: Any) -> dict[str, Any]:
    defaults, settings = type(model)().get_params(deep=False), []
    for name, value in model.get_params(deep=False).items():
        chosen = f", which chose {rounded(getattr(model, f'{name}_'))}" if is_searched(value) else ""
        settings.append((name, repr(value)[:200] + chosen, repr(value) != repr(defaults[name])))
    return {"title": type(model).__name__, "settings": sorted(settings, key=lambda setting: not setting[2])}


def _scores(case: Assessment) -> dict[str, Any]:
    if case.model.classes is None:
        return {"baseline": f"always {rounded(case.constant[0])}", "confusion": None, "check": case.residuals()}
    names = class_labels(case.model)[case.output]
    common = np.sort(np.argsort(-case.constant, kind="stable")[:_CLASSES])
    matrix = case.confusion(common)
    return {
        "baseline": "the classes' frequencies",
        "confusion": list(zip([names[k] for k in common], matrix.tolist(), strict=True)),
        "n_classes": len(names),
        "check": case.calibration(names[1] if len(names) == 2 else "the predicted class"),
    }


def _columns(case: Assessment, importances: Floats, errors: Floats | None) -> dict[str, Any]:
    words = Words(case.model.schema, "brief", max_levels=8)
    # A model reads every value of a column whose levels it has dropped as missing, so nothing can be said of one.
    unread = {f for f, type_ in case.model.schema.types.items() if type_.has_levels and not type_.levels}
    order = [f for f in np.argsort(-importances, kind="stable").tolist() if f not in unread]
    slot, effect = 0, "mean prediction"
    if case.model.classes is not None:
        names = class_labels(case.model)[case.output]
        slot = 1 if len(names) == 2 else int(case.constant.argmax())
        effect = f"mean probability of {names[slot]}"
    largest = max(importances.max(), 0) or 1
    bars = [
        (words.name(f), importances[f], max(importances[f], 0) / largest, None if errors is None else errors[f])
        for f in order[:_IMPORTANCES]
    ]
    return {
        "importances": bars if importances.any() else [],
        "unread": list(map(words.name, sorted(unread))),
        "n_shuffled": _SHUFFLED_TREES,
        "effect": effect,
        "dependences": dependences(case, words, order[:_DEPENDENCES], slot),
        "rivals": rivals(case, words, order[:_CONTENDERS], slot),
        "n_contenders": _CONTENDERS,
    }


def _first_tree(case: Assessment) -> TreeReader | None:
    model = case.model.members[0] if isinstance(case.model, Vote) else case.model
    if not isinstance(model, Additive):
        return None
    alone = model if len(model.trees) == 1 else replace(model, trees=model.trees[:1])
    return TreeReader(case.estimator, alone, model.trees[0])


def _tree(case: Assessment) -> dict[str, Any]:
    if (reader := _first_tree(case)) is None:
        return {"picture": None}
    shown, words = outline(reader.tree, _LISTED_LEAVES, _LISTED_DEPTH), reader.words("tidy", max_levels=12)
    splits, said = BranchTests(reader.tree, reader.model.schema), verdicts(reader, list(shown))
    texts = {child: words.test(test) for node in shown if shown[node] for child, test in splits.of(node)}
    nodes: dict[int, dict[str, Any]] = {}
    for node, children in reversed(shown.items()):
        branches = [(texts[child], nodes[child]) for child in children]
        folded = not children and reader.tree.feature[node] >= 0
        nodes[node] = {"verdict": said[node], "branches": branches, "folded": folded}
    return {
        "picture": TreeScene(reader, outline(reader.tree, _DRAWN_LEAVES), ()).scene().svg(),
        "branches": nodes[0]["branches"],
        "is_member": isinstance(case.model, Vote) or len(getattr(case.model, "trees", ())) > 1,
    }


def _rules(case: Assessment) -> dict[str, Any]:
    if reader := _first_tree(case):
        leaves = np.flatnonzero(reader.tree.is_leaf)
        heaviest = leaves[np.argsort(-reader.tree.weight[leaves], kind="stable")[:_RULES]]
        (table, note), n_rules = tree_table(reader, heaviest.tolist()), len(leaves)
        table = table.sort_values("support", ascending=False, kind="stable")
    elif isinstance(case.model, RuleSet | Vote):
        table = rules(case.estimator)
        note, n_rules = table.attrs["note"], len(table)
    else:
        return {"rules": None}
    return {"rules": table.head(_RULES).to_dict("records"), "rules_note": note, "n_rules": n_rules}
