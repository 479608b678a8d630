"""A tree as indented text."""

from collections.abc import Callable
from functools import cache
from operator import getitem
from typing import Any

import numpy as np

from hornbeam.arrays import Longs
from hornbeam.inspect.pictures.node_labels import MAX_CLASSES, named_classes
from hornbeam.inspect.reading.arguments import check_count
from hornbeam.inspect.reading.evidence import rows_text
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.inspect.reading.rates import node_rates, rate_text
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.wording.branches import BranchTests
from hornbeam.inspect.wording.formulas import NOTE, FormulaWords
from hornbeam.inspect.wording.numerals import shortest, to_places
from hornbeam.inspect.wording.words import Words, one_line


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
    show_missing: bool | None = None,
) -> str:
    """Return a tree as indented text, laid out as in scikit-learn.

    Parameters
    ----------
    decision_tree : fitted tree
    feature_names, class_names : sequence of str, default=None
        Names to use in place of the fitted ones.
    max_depth : int or None, default=10
        Deeper branches are cut short.
    spacing : int, default=3
        The width of each level's indent.
    decimals : int, default=2
        Decimal places. A threshold gets more if it needs them, and a formula has six significant digits.
    show_weights : bool, default=False
        Whether a classifier's leaves show the weight of each class; past 100 classes, of each that they have.
    show_missing : bool, default=None
        Whether to mark the branch that missing values take. None does so in the columns that had gaps in
        training, unless the tree was fitted on a bare matrix and they always take the branch with more rows.
    """
    reader = TreeReader.of(decision_tree, "export_text")
    check_count("spacing", spacing, 1)
    check_count("decimals", decimals, 0)
    check_count("max_depth", max_depth or 0, 0)
    words = reader.words(
        "tidy", _column_names(reader, feature_names), decimals=decimals, show_missing=show_missing
    )
    leaves = _LeafLabels(reader, class_names, decimals, show_weights)
    return _indented(reader, words, leaves.text, max_depth, spacing, show_missing)


def focused_text(decision_tree: Any, focus: Any = None) -> str:
    """Return the whole of `export_text`, with the rate of the focus beside each leaf if there is a focus."""
    reader = TreeReader.of(decision_tree, "export_text")
    if (position := focus_of(decision_tree, focus)) is None:
        return export_text(decision_tree, max_depth=None)
    plain, label = _LeafLabels(reader, None, 2, False), reader.labels[0][position]
    rates = node_rates(reader, reader.shares(), position)
    lifts = rates.lift

    def leaf_text(node: int) -> str:
        rate = rate_text(label, rates.rate[node], lifts[node], rates.is_weighted)
        return f"{plain.text(node)}  ({rows_text(reader.rows[node])}{'; ' * bool(rate)}{rate})"

    return _indented(
        reader, reader.words("tidy", _column_names(reader, None), decimals=2), leaf_text, None, 3, None
    )


def _indented(
    reader: TreeReader,
    words: Words,
    leaf_text: Callable[[int], str],
    max_depth: int | None,
    spacing: int,
    show_missing: bool | None,
) -> str:
    tree = reader.tree
    branches = BranchTests(tree, reader.model.schema, reader.states_missing(show_missing), max_depth)
    lines: list[str] = []
    formulas = reader.formulas(words)
    heights = None if max_depth is None else _heights(reader, max_depth + 1)
    name_of, step, stem = cache(words.name), f"|{' ' * spacing}", f"|{'-' * spacing} "
    waiting = [(0, 0, "")]
    while waiting:
        node, depth, test = waiting.pop()
        if test:
            lines.append(test)
        feature, indent = tree.feature.item(node), step * depth + stem
        if feature < 0 and formulas:
            lines += _formula_lines(formulas, node, indent, step * depth + " " * len(stem))
        elif feature < 0:
            lines.append(indent + leaf_text(node))
        elif heights is not None and heights[node]:
            lines.append(f"{indent}truncated branch of depth {heights[node]}")
        else:
            name = name_of(feature)
            for child, condition in reversed(branches.of(node)):
                test = words.test(condition, name).replace(f"{name} > ", f"{name} >  ", 1)
                waiting.append((child, depth + 1, indent + test))
    if reader.tells_of_sharing(words):
        total = "weight" if reader.is_weighted else "rows"
        lines.append(f"A missing value that no branch names goes down every branch, by its share of the {total}.")
    if formulas:
        lines += [NOTE, *formulas.score_lines()]
    return "\n".join(lines) + "\n"


def _formula_lines(formulas: FormulaWords, leaf: int, first_indent: str, indent: str) -> list[str]:
    """Return a line for the intercept with the result's limits, and one for each term with its own."""
    intercept, *terms = formulas.parts(leaf)
    lines = [f"{first_indent}value: {intercept}", *(f"{indent}     {term}" for term in terms)]
    spans = [formulas.result_span(leaf), *map(formulas.span, formulas.formulas.terms(leaf))]
    width = max((len(line) for line, span in zip(lines, spans, strict=True) if span), default=0)
    return [f"{line:{width}}  limits {span}" if span else line for line, span in zip(lines, spans, strict=True)]


def _heights(reader: TreeReader, depth: int) -> Longs | None:
    """Return the number of levels in the subtree of each node at `depth`, and zero for other nodes."""
    below = np.flatnonzero(reader.depths >= depth)
    if not len(below):
        return None
    tops = reader.tree.sum_along_paths((reader.depths == depth) * np.arange(reader.tree.n_nodes))
    heights = np.zeros(len(tops), np.int64)
    np.maximum.at(heights, tops[below].astype(np.int64), reader.depths[below] - depth + 1)
    return heights


def _column_names(reader: TreeReader, given: Any) -> Any:
    schema = reader.model.schema
    if given is None:
        return schema.names or [f"feature_{feature}" for feature in range(schema.n_features)]
    if len(given) != schema.n_features:
        raise ValueError(f"feature_names must contain {schema.n_features} elements, got {len(given)}")
    return given


class _LeafLabels:
    def __init__(self, reader: TreeReader, class_names: Any, decimals: int, show_weights: bool) -> None:
        self._reader, self._decimals, self._show_weights = reader, decimals, show_weights
        self._labels = reader.labels
        self._scale = 1.0 if self._labels else float(np.abs(reader.numbers).max())
        self._shares = reader.shares() if self._labels else None
        if class_names is not None and self._labels:
            if len(self._labels) > 1:
                raise ValueError("class_names can only rename the classes of a tree with one output.")
            if len(class_names) != len(self._labels[0]):
                raise ValueError(
                    "When `class_names` is an array, it should contain as many items as `decision_tree.classes_`. "
                    f"Got {len(class_names)} while the tree was fitted with {len(self._labels[0])} classes."
                )
            self._labels = [[one_line(name) for name in class_names]]

    def text(self, node: int) -> str:
        reader = self._reader
        if self._shares is None:
            numbers = (to_places(value, self._decimals, self._scale) for value in reader.numbers[node].tolist())
            return f"value: [{', '.join(shortest(number, self._decimals) for number in numbers)}]"
        chosen = ", ".join(map(getitem, self._labels, self._shares.choice(node)))
        text = f"class: {chosen}" if len(self._labels) == 1 else f"class: [{chosen}]"
        if not self._show_weights:
            return text
        spell, total = f"{{:.{self._decimals}f}}".format, reader.tree.weight.item(node)
        if max(map(len, self._labels)) > MAX_CLASSES:
            slots, shares = self._shares.listed(node)
            return f"weights: {' '.join(named_classes(self._labels, slots, shares * total, spell, None))} {text}"
        parts = reader.model.by_output(self._shares.of(node)[None] * total)
        return f"weights: [{'] ['.join(', '.join(map(spell, part[0].tolist())) for part in parts)}] {text}"
