"""The text and colour of nodes in scikit-learn's style, for `export_graphviz` and `plot_tree`."""

import colorsys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.inspect.pictures.scenes import need_matplotlib
from hornbeam.inspect.reading.arguments import check_count
from hornbeam.inspect.reading.node_values import NodeShares
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.wording.branches import BranchTests
from hornbeam.inspect.wording.numerals import shortest, to_places
from hornbeam.inspect.wording.words import Test, Words, one_line
from hornbeam.model.tree import EVERY_BRANCH

_MAX_LEVELS = 12
MAX_CLASSES = 100  # with more, a node names the classes that it has, in place of a figure for every class
_MAX_NAMED = 5


@dataclass(frozen=True, eq=False)
class NodeLabels:
    """The options that both functions take, by their names there."""

    reader: TreeReader
    max_depth: int | None
    feature_names: Any
    class_names: Any
    label: str
    impurity: bool
    node_ids: bool
    proportion: bool
    precision: int
    fill_colors: Any
    show_missing: bool | None

    def __post_init__(self) -> None:
        check_count("precision", self.precision, 0)
        check_count("max_depth", self.max_depth or 0, 0)
        if self.label not in ("all", "root", "none"):
            raise ValueError(f"The 'label' parameter must be 'all', 'root' or 'none'. Got {self.label!r}.")
        names, n_features = self.feature_names, self.reader.model.schema.n_features
        if names is not None and len(names) != n_features:
            raise ValueError(
                f"Length of feature_names, {len(names)} does not match number of features, {n_features}"
            )
        if names is not None and not all(isinstance(name, str) for name in names):
            raise ValueError("All feature names must be strings.")

    @cached_property
    def words(self) -> Words:
        options = {"decimals": 1, "max_levels": _MAX_LEVELS, "show_missing": self.show_missing}
        return self.reader.words("tidy", self.feature_names, **options)

    @cached_property
    def _shown(self) -> Longs:
        """The nodes that get a label, each after its parent."""
        if self.max_depth is None:
            return np.arange(self.reader.tree.n_nodes)
        return np.flatnonzero(self.reader.depths <= self.max_depth)

    @cached_property
    def _shares(self) -> NodeShares:
        return self.reader.shares(self._shown)

    @cached_property
    def _splits(self) -> dict[int, tuple[list[str], list[str]]]:
        """The question and the answers of each split that is shown."""
        reader, feature = self.reader, self.reader.tree.feature
        branches = BranchTests(
            reader.tree, reader.model.schema, reader.states_missing(self.show_missing), self.max_depth
        )
        splits = self._shown[feature[self._shown] >= 0].tolist()
        return {node: self._split(node, [test for _, test in branches.of(node)]) for node in splits}

    def _split(self, node: int, tests: list[Test]) -> tuple[list[str], list[str]]:
        name = self.words.name(tests[0].feature)
        is_shared = self.reader.tree.missing.item(node) == EVERY_BRANCH
        shared = ["missing: every branch"] * (is_shared and self.words.says_missing(tests[0].feature))
        if not self.is_yes_or_no(node):
            return [f"{name}?", *shared], list(map(self.words.answer, tests))
        return [self.words.test(tests[0], name), *shared], ["True", "False"] if node == 0 else ["", ""]

    def is_yes_or_no(self, node: int) -> bool:
        """Return whether a split is shown as one test, whose branches are True and False."""
        return bool(self.reader.tree.n_branches.item(node) == 2)

    def answers(self, node: int) -> list[str]:
        """Return the label of each edge below a node. Below the root, True and False go without saying."""
        return self._splits[node][1]

    def lines(self, node: int) -> list[str]:
        tree = self.reader.tree
        named = self.label == "all" or (self.label == "root" and node == 0)
        lines = [f"{'node ' * named}#{node}"] * self.node_ids + (
            self._splits[node][0] if node in self._splits else []
        )
        facts = {}
        if self.impurity:
            criterion = getattr(self.reader.estimator, "criterion", "impurity")
            scale = tree.impurity.item(0) or 1
            facts[criterion] = str(to_places(tree.impurity.item(node), self.precision, scale) + 0.0)
        rows = tree.n_rows.item(node)
        facts["samples"] = f"{100 * rows / tree.n_rows[0]:.1f}%" if self.proportion else str(rows)
        facts["value"] = self._value(node)
        if self._class_names is not None:
            facts["class"] = self._class_names[self._shares.choice(node)[0]]
        return "\n".join(lines + [f"{key} = {text}" if named else text for key, text in facts.items()]).split("\n")

    @cached_property
    def _class_names(self) -> list[str] | None:
        classes, given = self.reader.model.classes, self.class_names
        if classes is None or len(classes) > 1 or given is False:
            return None
        if given is None:
            return None if classes[0].dtype.kind in "iuf" else self.reader.labels[0]
        if given is True:
            return [f"y[{position}]" for position in range(len(classes[0]))]
        if len(given) < len(classes[0]):
            raise IndexError(f"class_names has {len(given)} items, but the tree has {len(classes[0])} classes.")
        return [one_line(name) for name in given]

    @cached_property
    def _scale(self) -> float:
        return float(np.abs(self.reader.numbers).max())

    def _value(self, node: int) -> str:
        model, total = self.reader.model, 1 if self.proportion else self.reader.tree.weight.item(node)
        if (formulas := self.reader.formulas(self.words)) and self.reader.tree.feature[node] < 0:
            return "\n".join(formulas.parts(node))
        if model.classes is None:
            values = self.reader.numbers[node]
            rows: list[Any] = [[to_places(value, self.precision, self._scale)] for value in values.tolist()]
            if len(rows) == 1:
                return str(rows[0][0])
        elif max(map(len, model.classes)) > MAX_CLASSES:
            names = [self._class_names] if self._class_names else self.reader.labels
            slots, shares = self._shares.listed(node)
            return "\n".join(
                named_classes(names, slots, (shares * total).round(self.precision), shortest, _MAX_NAMED)
            )
        else:
            amounts = (self._shares.of(node) * total).round(self.precision)
            numbers = amounts.tolist()
            whole = not self.proportion and all(map(float.is_integer, numbers)) and max(numbers) < 2**53
            parts = model.by_output(amounts[None])
            width, kind = max(map(len, model.classes)), int if whole else float
            rows = [part[0].astype(kind).tolist() + [kind(0)] * (width - part.size) for part in parts]
        return str(rows[0]) if len(rows) == 1 else "[" + "\n".join(map(str, rows)) + "]"

    def fill(self, node: int) -> str:
        """Return the colour of the node's class, the paler the less pure it is."""
        if len(self._hues) > 1:
            hue, strength = self._hues[self._shares.choice(node)[0]], self._shares.certainty(node)
        else:
            hue, strength = self._hues[0], self._strengths[node]
        return "#" + "".join(f"{round(strength * part + (1 - strength) * 255):02x}" for part in hue)

    @cached_property
    def _hues(self) -> list[list[int]]:
        classes = self.reader.model.classes
        count = len(classes[0]) if classes is not None and len(classes) == 1 else 1
        if self.fill_colors is None:
            angles = [int(25 + 360 * position / count) % 360 for position in range(count)]
            return [[int(255 * part) for part in colorsys.hsv_to_rgb(angle / 360, 0.75, 0.9)] for angle in angles]
        need_matplotlib("export_graphviz with fill_colors")
        from matplotlib.colors import to_rgb

        if len(self.fill_colors) < count:
            raise ValueError(f"fill_colors has {len(self.fill_colors)} elements but tree has {count} classes.")
        return [[round(255 * part) for part in to_rgb(colour)] for colour in self.fill_colors[:count]]

    @cached_property
    def _strengths(self) -> Floats:
        """Where one colour serves: by the prediction of one number, or else by purity."""
        reader = self.reader
        is_one_number = reader.model.n_outputs == 1 and not reader.labels
        amounts = reader.numbers[:, 0] if is_one_number else -reader.tree.impurity
        strengths: Floats = (amounts - amounts.min()) / (np.ptp(amounts) or 1)
        return strengths


def named_classes(
    names: Sequence[Sequence[str]], slots: Ints, amounts: Floats, spell: Callable[[float], str], most: int | None
) -> Iterator[str]:
    """Yield text such as ``{b: 3, a: 1, 4 more}`` for each output, with its `most` largest classes."""
    first = 0
    for own in names:
        places = np.flatnonzero((first <= slots) & (slots < first + len(own)))
        largest = places[np.lexsort((slots[places], -amounts[places]))[:most]]
        pairs = zip(slots[largest].tolist(), amounts[largest].tolist(), strict=True)
        texts = [f"{own[slot - first]}: {spell(amount)}" for slot, amount in pairs]
        yield "{" + ", ".join(texts + [f"{len(places) - len(texts):,} more"] * (len(places) > len(texts))) + "}"
        first += len(own)
