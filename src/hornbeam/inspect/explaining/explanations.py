"""Why a model gives one row its answer, in sentences."""

import html
from dataclasses import dataclass, field, replace
from typing import Any

from hornbeam.inspect.explaining import reasons
from hornbeam.inspect.explaining.case import Case
from hornbeam.inspect.explaining.counterfactuals import MAX_COLUMNS, Change, Counterfactuals, changed
from hornbeam.inspect.reading.arguments import check_count, read_row
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.inspect.reading.models import is_explainable, model_that
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.reading.vocabulary import facts_of
from hornbeam.inspect.wording.words import listed
from hornbeam.model.additive import Additive
from hornbeam.model.linear import ModelTree
from hornbeam.model.rules import RuleSet

_MAX_CHANGES = 3


@dataclass(frozen=True, repr=False)
class Explanation:
    """An answer and its reasons. It prints as sentences.

    Attributes
    ----------
    prediction
        What `predict` gives the row.
    sentences : list of str
    leaves : dict
        For a tree, the node number of each leaf that the row reaches, with the share of the row that does.
    changes : dict
        The nearest value of each column that alters the answer, the smallest change first. Values are in the
        model's coding: a level is its position, and a date is in microseconds. A model tree or an ensemble of
        regression trees has none, since any change alters its answer.
    contributions : dict
        For a forest or a booster, each column's SHAP value for the prediction, the largest first. If the model
        has a link, they are of the raw score, such as the predicted class's log-odds. For a model tree, they
        are what each term of the leaf's formula adds to its intercept.
    joint_changes : dict
        If no change to one column alters the class, values of a few columns that do so together.
    focus
        The class that the sentences speak of, or None.
    focus_contributions : dict
        With a focus, the SHAP values for that class, which are those in the sentences.
    """

    prediction: Any
    sentences: list[str]
    leaves: dict[int, float] = field(default_factory=dict)
    changes: dict[str, float] = field(default_factory=dict)
    contributions: dict[str, float] = field(default_factory=dict)
    joint_changes: dict[str, float] = field(default_factory=dict)
    focus: Any = None
    focus_contributions: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        return "\n".join(self.sentences)

    def _repr_html_(self) -> str:
        return f'<div style="white-space: pre-wrap">{html.escape(repr(self))}</div>'


def explain(model: Any, row: Any, *, top: int = 8, focus: Any = None) -> Explanation:
    """Say why a model gives one row its answer, and what would change it.

    A tree tells the row's path and the leaf's evidence, a model tree also its formula's terms,
    a rule set the rules that fire, boosted C5.0 its
    votes, a forest or a booster the largest SHAP values, and an isolation forest the odd values. Then come the
    smallest changes to one column that alter the answer, or failing those, to a few.

    Parameters
    ----------
    model : fitted estimator
    row : dict, Series, sequence or table of one row
    top : int, default=8
        The most contributions, rules or leaves to put into words.
    focus : class label, default=None
        The class to speak of. If it is not the prediction, the changes are those that make it so. With two
        classes, None means the one that the model's threshold names, or else the rarer.
    """
    fitted = model_that(is_explainable, model, "explain")
    check_count("top", top, 1)
    position = focus_of(model, focus)
    case = Case(model, fitted, read_row(model, fitted, row, "explain"), position)
    label = None if position is None else (fitted.classes or ())[0][position]
    told = Explanation(fitted.predict(case.table)[0], [case.headline()], focus=label)
    if isinstance(fitted, Additive) and fitted.is_one_tree:
        lines, leaves = reasons.path(case, TreeReader(model, fitted, fitted.trees[0]), top)
        told = replace(told, leaves=leaves)
        if isinstance(fitted, ModelTree):  # any change to a column of the formula alters the answer
            terms, own = reasons.formula(case, fitted, min(leaves), top)
            return replace(told, sentences=told.sentences + lines + terms, contributions=own)
    elif isinstance(fitted, Additive):
        lines, own, spoken = reasons.largest_parts(case, fitted, top)
        told = replace(told, contributions=own, focus_contributions={} if position is None else spoken)
    elif isinstance(fitted, RuleSet):
        lines = reasons.fired_rules(case, fitted, top)
    else:
        lines = reasons.votes(case, fitted)
    told = replace(told, sentences=told.sentences + lines)
    return _with_changes(told, case) if fitted.classes or told.leaves else told


def _with_changes(told: Explanation, case: Case) -> Explanation:
    has_choice = case.focus is not None and case.focus != case.answer[0] and case.model.n_slots > 2
    search = Counterfactuals(case.model, case.row, facts_of(case.estimator), case.focus if has_choice else None)
    does = f"makes the answer {case.names[0][case.subject]}" if has_choice else "alters the answer"
    if changes := search.of_one_column():
        lines = [f"The smallest change to one column that {does}:"]
        lines += [_sentence(case, "Or if" if k else "If", [own]) for k, own in enumerate(changes[:_MAX_CHANGES])]
        return replace(told, sentences=told.sentences + lines, changes=_by_name(case, changes))
    lines, together = [f"No change to one column {does}."], []
    if case.model.n_slots > case.model.n_outputs and len(case.model.tested_features()) > 1:
        together = search.of_several_columns()
        if together:
            lines += [f"A change to {len(together)} columns does:", _sentence(case, "If", together)]
        else:
            lines.append(f"A search of changes to up to {MAX_COLUMNS} columns found none either.")
    return replace(told, sentences=told.sentences + lines, joint_changes=_by_name(case, together))


def _sentence(case: Case, start: str, changes: list[Change]) -> str:
    premise = listed(list(map(case.move, changes)), "and")
    return f"  {start} {premise}, it would be {case.outcome(changed(case.row, changes))}."


def _by_name(case: Case, changes: list[Change]) -> dict[str, float]:
    return {case.model.schema.name_of(change.feature): change.value for change in changes}
