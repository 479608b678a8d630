"""A tree or rule set as a table of rules that can be applied as printed."""

from typing import Any

import numpy as np
import pandas as pd

from hornbeam.arrays import Floats
from hornbeam.inspect.reading.evidence import rule_figures
from hornbeam.inspect.reading.models import decision_note, has_rules, model_that
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.reading.weighting import is_weighted, rule_counts
from hornbeam.inspect.wording.branches import leaf_tests
from hornbeam.inspect.wording.numerals import rounded
from hornbeam.inspect.wording.words import Words, one_line
from hornbeam.model.decisions import choose
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import EVERY_BRANCH, Tree
from hornbeam.model.votes import Vote

_MAX_PRINTED = 200
_GAPS = "A missing value or unseen level meets only the tests that take missing values."
_SHARED = "A row that meets no rule, for lack of a value, is shared among the rules that its other values meet."
_WEIGHTED = "The counts of rows are true ones, and every other figure is weighted."


class RuleTable(pd.DataFrame):
    """A DataFrame that prints its rules in full, below a note on how to apply them, ``attrs["note"]``."""

    def __repr__(self) -> str:
        if not {"rule", "prediction", "support"} <= set(self.columns):
            return super().__repr__()
        rows = zip(self.index, self.head(_MAX_PRINTED).to_dict("records"), strict=False)
        more = [f"... and {len(self) - _MAX_PRINTED:,} more rules"] * (len(self) > _MAX_PRINTED)
        return "\n".join([self.attrs.get("note", ""), *(_sentence(*row) for row in rows), *more])

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return f"<p>{self.attrs.get('note', '')}</p>{self.to_html(max_rows=_MAX_PRINTED)}"


def _sentence(number: object, row: dict[Any, Any]) -> str:
    counts = (row["rows"], row.get("correct", np.nan)) if "rows" in row else None
    figures, prediction = rule_figures(row["support"], row.get("confidence", np.nan), counts), row["prediction"]
    if "spread" in row:
        prediction = ", ".join(map(rounded, np.atleast_1d(prediction)))
    else:
        figures += f", {'weighted ' * (counts is not None)}lift {row['lift']:.2f}"
    start = f"trial {row['trial']}, " if "trial" in row else ""
    premise = row["rule"] if row["rule"] in ("always", "otherwise") else f"if {row['rule']}"
    return f"{start}{number}: {premise}\n    then {one_line(prediction)}  ({figures})"


def rules(model: Any) -> pd.DataFrame:
    """Return a tree's leaves, or a rule set's rules, as a table.

    Parameters
    ----------
    model : fitted estimator
        A single tree, or a C4.5 or C5.0 model of any kind.

    Returns
    -------
    DataFrame
        A row per `rule`, with its `prediction`; its `support`, the training weight that meets it; its
        `confidence`, the share of that in the predicted class (a rule set's is the Laplace estimate); and its
        `lift`, the confidence over the class's frequency. In regression there is no confidence, `lift` is the
        prediction over the root's, and `spread` is the leaf's impurity. A boosted model adds `trial`. A rule set
        with costs or boosting adds `shares`, each rule's class probabilities. A weighted or boosted model
        adds `rows`, the training rows that meet the rule, and for classes `correct`, those of them in the
        predicted class; they are NaN where the model has no record. ``attrs["note"]`` says how to apply the rules.
    """
    fitted = model_that(has_rules, model, "rules")
    if isinstance(fitted, Vote):
        parts = [_table(model, member, is_trial=True) for member in fitted.members]
        frame = pd.concat([part.assign(trial=k) for k, (part, _) in enumerate(parts, 1)], ignore_index=True)
        note = (
            f"Each trial votes for its most probable class, with that probability. Within a trial: {parts[0][1]}"
        )
    else:
        frame, note = _table(model, fitted, is_trial=False)
    table = RuleTable(frame)
    decided = decision_note(fitted, "The class of least expected cost is predicted.")
    table.attrs["note"] = " ".join([note, _GAPS, *decided])
    return table


def _table(estimator: Any, model: Any, is_trial: bool) -> tuple[pd.DataFrame, str]:
    if not isinstance(model, RuleSet):
        return tree_table(TreeReader(estimator, model, model.trees[0]), is_trial=is_trial)
    words, every = Words(model.schema), [*model.rules, model.default]
    labels = [rule.label for rule in every] if model.decision is None else choose(model.shares, model.decision)
    columns: dict[str, Any] = {
        "rule": [*(words.rule(rule.conditions) for rule in model.rules), "otherwise"],
        "prediction": (model.classes or ())[0][labels],
    }
    columns |= {name: [getattr(rule, name) for rule in every] for name in ("support", "confidence", "lift")}
    if (weighted := is_weighted(estimator, model)) or is_trial:
        columns["rows"], columns["correct"] = rule_counts(model, weighted)
    if with_shares := is_trial or model.decision is not None:
        columns["shares"] = list(map(tuple, model.shares.tolist()))
    if model.ordered:
        note = "The first rule that a row meets decides."
    elif with_shares:
        note = "A row's class probabilities are the mean shares of the rules that it meets."
    else:
        note = "Each rule that a row meets votes its confidence; the largest total wins, or the first such class."
    return _framed(columns, note)


def _framed(columns: dict[str, Any], note: str) -> tuple[pd.DataFrame, str]:
    return pd.DataFrame(columns), f"{note} {_WEIGHTED}" if "rows" in columns else note


def tree_table(
    reader: TreeReader, only: list[int] | None = None, is_trial: bool = False
) -> tuple[pd.DataFrame, str]:
    """Return the rules of a tree's leaves, or `only` of these, and the note on how to apply them."""
    tree, words, leaves, texts = reader.tree, reader.words("tidy"), [], []
    for leaf, tests in leaf_tests(tree, reader.model.schema, only):
        leaves.append(leaf)
        texts.append(words.rule(tests))
    columns: dict[str, Any] = {"rule": texts, "prediction": None, "support": tree.weight[leaves]}
    counts = {"rows": reader.rows[leaves]} if is_trial or reader.is_weighted else {}
    if reader.model.classes is None:
        parts, confidence = list(reader.numbers[leaves].T), np.full(len(leaves), np.nan)
        root = reader.numbers[0, 0]
        lift = parts[0] / root if len(parts) == 1 and reader.numbers.min() >= 0 and root > 0 else confidence
        columns |= {"confidence": confidence, "lift": lift, "spread": tree.impurity[leaves]}
    else:
        shares, roots = reader.shares(leaves), reader.model.by_output(_frequencies(tree)[None])
        parts = [labels[k] for labels, k in zip(reader.model.classes, shares.choices.T, strict=True)]
        confidence = shares.confidences.sum(axis=1) / len(parts)
        frequency = sum(root[0, k] for root, k in zip(roots, shares.choices.T, strict=True)) / len(parts)
        columns |= {"confidence": confidence, "lift": confidence / np.where(frequency > 0, frequency, np.nan)}
        counts |= {"correct": reader.correct(shares).round(9)} if counts else {}
    columns["prediction"] = parts[0] if len(parts) == 1 else list(zip(*(p.tolist() for p in parts), strict=True))
    shared = (tree.missing == EVERY_BRANCH).any()
    return _framed(columns | counts, _SHARED if shared else "Every row meets exactly one rule.")


def _frequencies(tree: Tree) -> Floats:
    """Return each class's share of the whole training weight."""
    start, slot, share, n_slots = tree.leaf_lines()
    frequencies: Floats = (
        np.bincount(slot, share * tree.weight.repeat(start[1:] - start[:-1]), n_slots) / tree.weight[0]
    )
    return frequencies
