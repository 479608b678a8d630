"""The reasons for one row's answer, as each kind of model has them: a path, terms, rules, votes or SHAP values."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.inspect.explaining.case import Case
from hornbeam.inspect.explaining.shapley import contributions
from hornbeam.inspect.reading.evidence import rows_text, rule_figures, verdicts
from hornbeam.inspect.reading.models import is_survival, score_name
from hornbeam.inspect.reading.rates import rate_evidence
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.reading.weighting import own_classes, rule_counts
from hornbeam.inspect.wording.formulas import FormulaWords
from hornbeam.inspect.wording.numerals import count, fine_percent, percent, rounded
from hornbeam.inspect.wording.words import listed
from hornbeam.learn.isolation import OUTLIER
from hornbeam.model.additive import Additive
from hornbeam.model.conditions import merged
from hornbeam.model.linear import ModelTree
from hornbeam.model.links import Calibration, Exponential, Logistic, Softmax
from hornbeam.model.routing import nodes_passed
from hornbeam.model.rules import RuleSet
from hornbeam.model.votes import Vote

_MAX_STEPS = 20  # a longer path is told by column
_ODD_RATIO = 5  # a value is not called odd if another saves over this many times as many splits


def path(case: Case, reader: TreeReader, top: int) -> tuple[list[str], dict[int, float]]:
    """Return the lines on a row's way through a tree, and the share of the row that reaches each leaf."""
    tree, reached, steps = reader.tree, nodes_passed(reader.tree, case.row), []
    for node in (node for node in reached if tree.feature[node] >= 0):
        taken = [test for child, test in reader.branches(node) if child in reached]
        steps.append(taken[0])
        if len(taken) > 1:
            break
    lines = [case.step(step) for step in (steps if len(steps) <= _MAX_STEPS else merged(steps))]
    leaves = {node: float(share) for node, share in reached.items() if tree.feature[node] < 0}
    told = sorted(leaves, key=lambda leaf: -leaves[leaf])[:top]
    if reader.has_formulas:
        return lines + [
            f"The row reaches leaf {leaf}, of {rows_text(reader.rows[leaf])} in training." for leaf in told
        ], leaves
    said = verdicts(reader, told) if case.focus is None else rate_evidence(reader, told, case.focus)
    for leaf, evidence in said.items():
        who = "The row" if len(leaves) == 1 else f"{percent(leaves[leaf])} of the row"
        lines.append(f"{who} reaches leaf {leaf}: {evidence} in training.")
    return lines + [f"The rest reaches {len(leaves) - top:,} more leaves."] * (len(leaves) > top), leaves


def formula(case: Case, model: ModelTree, leaf: int, top: int) -> tuple[list[str], dict[str, float]]:
    """Return the lines on what each term of a leaf's formula adds for the row, and those amounts by column."""
    own, said, parts = model.formulas, FormulaWords(case.words, model.formulas), np.zeros(len(case.row))
    terms, total = own.terms(leaf), own.intercept.item(leaf)
    for term in terms:
        parts[term.feature] = term.at(own.number(term.feature, case.row.item(term.feature)))
        total += parts[term.feature]
    terms.sort(key=lambda term: -abs(parts[term.feature]))
    lines = [
        f"Its formula {'starts from' if terms else 'is the constant'} {said.prediction(own.intercept[leaf])}."
    ]
    lines += [f"  {case.fact(t.feature)}{said.reason(t, case.row.item(t.feature))}." for t in terms[:top]]
    if rest := [term.feature for term in terms[top:]]:
        lines.append(f"  The rest of the row {_effect(parts[rest].sum(), False)}.")
    if total != case.scores[0]:
        lines.append(f"That makes {said.prediction(total)}, but the leaf's limits are {said.result_span(leaf)}.")
    return lines, _by_name(case, parts)


def fired_rules(case: Case, model: RuleSet, top: int) -> list[str]:
    met = [k for k, rule in enumerate(model.rules) if all(c.holds(case.row[c.feature]) for c in rule.conditions)]
    if not met:
        return ["The row meets no rule, so the default applies."]
    met, lines = met[:1] if model.ordered else sorted(met, key=lambda k: -model.rules[k].confidence), []
    (rows, correct), labels = rule_counts(model, True), own_classes(model)
    # Under a threshold or costs, the class that a rule was made for need not be its answer.
    says = "says" if model.decision is None else "points to"
    does = f"is the first that the row meets, and {says}" if model.ordered else "votes"
    for k in met[:top]:
        rule = model.rules[k]
        figures = f"confidence {percent(rule.confidence)}, {rows_text(rule.support)}"
        if case.is_weighted:
            figures = rule_figures(rule.support, rule.confidence, (rows[k], correct[k]))
        lines += [f"Rule {k} {does} {case.names[0][labels[k]]} ({figures}):", *map(case.step, rule.conditions)]
    return lines + [f"{count(len(met) - top)} more rules vote."] * (len(met) > top)


def votes(case: Case, model: Vote) -> list[str]:
    scores = np.concatenate([member.scores(case.table) for member in model.members])
    chosen, lines = scores.argmax(axis=1), []
    for k in sorted(set(chosen.tolist()), key=lambda k: -case.scores[k]):
        trials = [str(trial + 1) for trial in np.flatnonzero(chosen == k)]
        voters = f"trial{'s' * (len(trials) > 1)} {listed(trials, 'and')}"
        lines.append(f"  {case.names[0][k]} gets votes worth {scores[chosen == k, k].sum():.2f}, from {voters}.")
    return lines


def largest_parts(case: Case, model: Additive, top: int) -> tuple[list[str], dict[str, float], dict[str, float]]:
    """Return the lines on a row's SHAP values; those of its prediction, by column; and those that the lines tell.

    The two are of different classes if the raw scores speak of classes, and the focus is not predicted.
    """
    is_by_class, link = model.trees[0].values.width == model.n_slots, model.link
    slots = (int(case.answer[0]), case.subject) if is_by_class else (0, 0)
    (own, _), (parts, base) = _shap_values(case, model, slots)
    if isinstance(link, Logistic):
        own, factor = own * link.factor_for(int(case.answer[0])), link.factor_for(case.subject)
        parts, base = parts * factor, base * factor
    tell = _odd_parts if case.is_anomaly else _factors if isinstance(link, Exponential) else _parts
    return tell(case, parts, base, top), _by_name(case, own), _by_name(case, parts)


def _shap_values(case: Case, model: Additive, slots: tuple[int, int]) -> list[tuple[Floats, float]]:
    """Return the values and the base value of each of two raw scores, in as few walks as will do."""
    if slots[0] != slots[1] and model.n_slots == 2:
        values, bases = contributions(model, case.table, case.estimator._n_jobs)
        return [(values[0, :, slot], bases.item(slot)) for slot in slots]
    found = {slot: contributions(model, case.table, case.estimator._n_jobs, slot) for slot in set(slots)}
    return [(found[slot][0][0, :, 0], found[slot][1].item()) for slot in slots]


def _largest_first(parts: Floats) -> list[int]:
    order: list[int] = np.argsort(-np.abs(parts), kind="stable")[: np.count_nonzero(parts)].tolist()
    return order


def _by_name(case: Case, parts: Floats) -> dict[str, float]:
    return {case.model.schema.name_of(feature): parts.item(feature) for feature in _largest_first(parts)}


def _parts(case: Case, parts: Floats, base: float, top: int) -> list[str]:
    model, link, raw = case.model, case.model.link, case.model.raw_scores(case.table)[0]
    if isinstance(link, Logistic):
        raw = raw * [link.factor_for(0), link.factor_for(1)]
    what = (
        link.raw_name if link else "probability" if case.names else "risk" if is_survival(model) else "prediction"
    )
    of_class = f" of {case.names[0][case.subject]}" if len(raw) == model.n_slots else ""
    of_class += " (first output)" * (model.n_outputs > 1 or len(raw) not in (1, model.n_slots))
    is_calibrated, weighted = isinstance(link, Calibration), "weighted " * case.is_weighted
    is_share = bool(case.names) and (link is None or is_calibrated)
    spell = fine_percent if is_share else rounded
    mean = f"trees' {weighted}{what}" if is_calibrated else f"{weighted}mean {what}"
    lines = [f"Over the training rows, the {mean}{of_class} is {spell(base)}."]
    lines += _effects(case, parts, top, partial(_effect, is_share=is_share))
    if link is None:
        return lines
    own = raw.item(case.subject if len(raw) == model.n_slots else 0)
    return [*lines, f"So this row's {what}{of_class} is {spell(own)}.{_through_link(case, raw)}"]


def _through_link(case: Case, raw: Floats) -> str:
    """Return how the row's raw score becomes its probability, if there is more to say than that it does."""
    if not isinstance(link := case.model.link, Calibration | Logistic | Softmax):
        return ""
    score = f"a {score_name(case.model)} of {case.score(case.scores, case.subject)}"
    if isinstance(link, Calibration):
        return f" Calibration on out-of-bag rows turns that into {score}."
    if isinstance(link, Logistic):
        return f" That is {score}."
    rival = int(np.where(np.arange(len(raw)) == case.subject, -np.inf, raw).argmax())
    return f" The other classes have up to {rounded(raw[rival])} ({case.names[0][rival]}), which leaves {score}."


def _factors(case: Case, parts: Floats, base: float, top: int) -> list[str]:
    """Parts of a logarithm are factors of the prediction."""
    mean = f"{'weighted ' * case.is_weighted}geometric mean of the predictions"
    lines = _effects(case, parts, top, lambda part: f"multiplies it by {rounded(math.exp(part))}")
    return [f"Over the training rows, the {mean} is {rounded(math.exp(base))}.", *lines]


def _effects(case: Case, parts: Floats, top: int, effect: Callable[[float], str]) -> list[str]:
    order = _largest_first(parts)
    lines = [f"  {case.fact(feature)}, which {effect(parts.item(feature))}." for feature in order[:top]]
    return lines + [f"  The rest of the row {effect(parts[order[top:]].sum())}."] * (len(order) > top)


def _effect(amount: float, is_share: bool) -> str:
    points = 100 * abs(amount)
    size = (
        f"{points:.1f} points"
        if points >= 0.05
        else f"{points:.1g} points"
        if points >= 1e-4
        else "next to nothing"
    )
    return f"{'raises' if amount > 0 else 'lowers'} it by {size if is_share else rounded(abs(amount), 3)}"


def _odd_parts(case: Case, parts: Floats, base: float, top: int) -> list[str]:
    """Name the values that shorten a row's paths in an isolation forest."""
    least = max(-parts.min() / _ODD_RATIO, 0.005)
    odd = [feature for feature in _largest_first(parts) if -parts[feature] >= least][:top]
    heading = "What is odd about it:" if case.answer[0] == OUTLIER else "Its least usual values:"
    lines = [
        f"Random splits isolate odd rows sooner. This row takes {base + parts.sum():.2f} splits on average, "
        f"and a training row {base:.2f}.",
        heading if odd else "None of its values is odd.",
        *(f"  {case.fact(feature)}, which saves {-parts[feature]:.2f} splits." for feature in odd),
    ]
    if odd and abs(rest := parts.sum() - parts[odd].sum()) >= 0.005:
        lines.append(f"  The rest of the row {'saves' if rest < 0 else 'adds'} {abs(rest):.2f} splits.")
    return lines
