"""A tree in Graphviz's DOT language."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hornbeam.inspect.pictures.node_labels import NodeLabels
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.store.replacing import replacing


def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
    fill_colors: Any = None,
    show_missing: bool | None = None,
) -> str | None:
    """Write a tree in Graphviz's DOT language, laid out as in scikit-learn.

    Parameters
    ----------
    decision_tree : fitted tree
    out_file : path or open text file, default=None
        Where to write. A path gets the whole text, or stays as it was. If None, the text is returned.
    max_depth : int, default=None
        Deeper nodes are shown as "(...)".
    feature_names : sequence of str, default=None
        Names to use in place of the fitted ones.
    class_names : sequence of str or bool, default=None
        Names for the classes. None shows the fitted ones unless they are numbers, and True shows ``y[k]``.
    label : {"all", "root", "none"}, default="all"
        Which nodes name their figures.
    filled, rounded : bool, default=False
        Whether nodes are coloured by their prediction, and have round corners.
    leaves_parallel, rotate : bool, default=False
        Whether all leaves share a rank, and whether the tree grows to the right.
    impurity, node_ids : bool, default=True, False
        Whether nodes show their impurity, and their number.
    proportion : bool, default=False
        Whether to show shares in place of counts.
    special_characters : bool, default=False
        Whether to use Graphviz's HTML labels, with ≤ and subscripts.
    precision : int, default=3
        Decimal places of impurities and values. A threshold gets as many as it needs.
    fontname : str, default="helvetica"
    fill_colors : sequence of Matplotlib colours, default=None
        A colour for each class.
    show_missing : bool, default=None
        As in `export_text`.
    """
    reader = TreeReader.of(decision_tree, "export_graphviz")
    naming = (feature_names, class_names, label)
    labels = NodeLabels(
        reader, max_depth, *naming, impurity, node_ids, proportion, precision, fill_colors, show_missing
    )
    text = "\n".join(
        _DotWriter(labels, filled, rounded, leaves_parallel, rotate, special_characters, fontname).lines()
    )
    if out_file is None:
        return text
    if isinstance(out_file, str | os.PathLike):
        with replacing(out_file) as draft:
            draft.write_text(text, encoding="utf-8")
    else:
        out_file.write(text)
    return None


def _string(*lines: str) -> str:
    # Graphviz reads entities such as &lt; even in plain strings.
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


@dataclass(frozen=True)
class _DotWriter:
    labels: NodeLabels
    filled: bool
    rounded: bool
    leaves_parallel: bool
    rotate: bool
    special_characters: bool
    fontname: str

    def lines(self) -> Iterator[str]:
        yield from self._head()
        reader, max_depth = self.labels.reader, self.labels.max_depth
        ranks: dict[int, list[str]] = defaultdict(list)
        edges: dict[int, str] = {}
        for node in reader.preorder(None if max_depth is None else max_depth + 1):
            depth = int(reader.depths[node])
            shown = max_depth is None or depth <= max_depth
            label = self._label(self.labels.lines(node)) if shown else '"(...)"'
            fill = f', fillcolor="{self.labels.fill(node) if shown else "#C0C0C0"}"' if self.filled else ""
            yield f"{node} [label={label}{fill}] ;"
            if node:
                yield edges.pop(node)
            is_split = shown and reader.tree.feature[node] >= 0
            if is_split:
                edges |= self._edges(node, depth == max_depth)
            ranks[depth if is_split else reader.tree.n_nodes].append(str(node))
        if self.leaves_parallel:
            yield from (f"{{rank=same ; {'; '.join(ranks[rank])}}} ;" for rank in sorted(ranks))
        yield "}"

    def _head(self) -> Iterator[str]:
        styles = ["filled"] * self.filled + ["rounded"] * self.rounded
        style = f', style="{", ".join(styles)}", color="black"' if styles else ""
        yield "digraph Tree {"
        yield f"node [shape=box{style}, fontname={_string(self.fontname)}] ;"
        if self.leaves_parallel:
            yield "graph [ranksep=equally, splines=polyline] ;"
        yield f"edge [fontname={_string(self.fontname)}] ;"
        if self.rotate:
            yield "rankdir=LR ;"

    def _edges(self, node: int, is_last: bool) -> dict[int, str]:
        edges = {}
        children = self.labels.reader.tree.children(node)
        for branch, (child, answer) in enumerate(zip(children, self.labels.answers(node), strict=True)):
            if not self.labels.is_yes_or_no(node):
                options = f" [label={_string(answer)}]"
            elif answer and not is_last:
                angle = 45 if bool(branch) == bool(self.rotate) else -45
                options = f' [labeldistance=2.5, labelangle={angle}, headlabel="{answer}"]'
            else:
                options = ""
            edges[child] = f"{node} -> {child}{options} ;"
        return edges

    def _label(self, lines: list[str]) -> str:
        if not self.special_characters:
            return _string(*lines)
        text = "<br/>".join(html.escape(line).replace("\\", "\\\\") for line in lines)
        text = re.sub("(?<!&)#", "&#35;", text).replace(" &lt;= ", " &le; ")
        unnamed = self.labels.words.schema.names is None
        for letter in "x" * unnamed + "y" * (self.labels.class_names is True):
            text = re.sub(rf"\b{letter}\[(\d+)\]", rf"{letter}<SUB>\1</SUB>", text)
        return f"<{text}>"
