"""Pictures of a tree: `draw`, and scikit-learn's `plot_tree` on the same layout."""

import html
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hornbeam.inspect.pictures.layout import Outline, outline, place
from hornbeam.inspect.pictures.node_labels import NodeLabels
from hornbeam.inspect.pictures.scenes import Scene, need_matplotlib, text_width
from hornbeam.inspect.pictures.tree_scene import TreeScene
from hornbeam.inspect.reading.arguments import check_count, read_row
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.model.routing import nodes_passed
from hornbeam.store.replacing import replacing

_MAX_PIXELS = 40_000_000


@dataclass(frozen=True, repr=False)
class Picture:
    """A drawn tree. It shows itself in a notebook."""

    scene: Scene

    @property
    def svg(self) -> str:
        """The picture as SVG text, which needs no fonts, scripts or other files."""
        return self.scene.svg()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg or .html file; or, with Matplotlib, a .png or .pdf file. It appears whole or not at all."""
        data = self._encoded(Path(path))
        with replacing(path) as draft:
            draft.write_bytes(data)

    def _encoded(self, path: Path) -> bytes:
        scene, suffix = self.scene, path.suffix.lower()
        if suffix in (".svg", ".html"):
            head = f'<!doctype html>\n<meta charset="utf-8">\n<title>{html.escape(scene.title)}</title>\n'
            return (head * (suffix == ".html") + self.svg).encode()
        if suffix not in (".png", ".pdf"):
            raise ValueError(
                f"Cannot tell the format of {path.name!r}. End the name in .svg, .png, .pdf or .html."
            )
        need_matplotlib(f"Saving a {suffix} file")
        zoom = min(2, (_MAX_PIXELS / scene.width / scene.height) ** 0.5, 60_000 / max(scene.width, scene.height))
        # In memory, because Matplotlib hides a full disk behind another error when it writes a PDF.
        scene.figure().savefig(buffer := io.BytesIO(), format=suffix[1:], dpi=72 * zoom)
        return buffer.getvalue()

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<{self.scene.title}. Write it to a file with .save('tree.svg').>"


def draw(
    model: Any,
    highlight: Any = None,
    *,
    max_leaves: int | None = 16,
    max_depth: int | None = None,
    focus: Any = None,
    show_missing: bool | None = None,
) -> Picture:
    """Draw a tree, with the question in each node and the answer on each edge.

    Parameters
    ----------
    model : fitted tree
    highlight : dict, Series, sequence or table of one row, default=None
        A row whose path is marked and unfolded.
    max_leaves : int or None, default=16
        A tree with more leaves is folded, keeping open the branches that matter most.
    max_depth : int, default=None
        Deeper branches are folded.
    focus : class label, default=None
        The class whose rate each node gives, and by which leaves are shaded. With two classes, None means the
        one that the model's threshold names, or else the rarer.
    show_missing : bool, default=None
        Whether to mark the branch that missing values take. None does so in the columns that had gaps in
        training, or have one in the highlighted row.

    Returns
    -------
    Picture
        It shows in a notebook, and has `save` and `svg`.
    """
    reader = TreeReader.of(model, "draw")
    check_count("max_leaves", 2 if max_leaves is None else max_leaves, 2)
    check_count("max_depth", max_depth or 0, 0)
    row = None if highlight is None else read_row(model, reader.model, highlight, "highlight")
    path = {} if row is None else nodes_passed(reader.tree, row)
    shown = outline(reader.tree, max_leaves, max_depth, path)
    return Picture(TreeScene(reader, shown, path, focus_of(model, focus), show_missing, row).scene())


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: float | None = None,
    fill_colors: Any = None,
    show_missing: bool | None = None,
) -> list[Any]:
    """Plot a tree with Matplotlib, in scikit-learn's style, and return the annotations.

    Parameters
    ----------
    decision_tree : fitted tree
    ax : Matplotlib axes, default=None
        Where to plot, after clearing it. None means the current axes.
    fontsize : float, default=None
        None picks the largest size at which nothing overlaps.
    max_depth, feature_names, class_names, label, filled, impurity, node_ids, proportion, rounded, precision
        As in `export_graphviz`, and so are `fill_colors` and `show_missing`.
    """
    need_matplotlib("plot_tree")
    import matplotlib.pyplot as plt

    reader, naming = TreeReader.of(decision_tree, "plot_tree"), (feature_names, class_names, label)
    labels = NodeLabels(
        reader, max_depth, *naming, impurity, node_ids, proportion, precision, fill_colors, show_missing
    )
    ax = plt.gca() if ax is None else ax
    ax.clear()
    ax.set_axis_off()
    shown = outline(reader.tree, None, None if max_depth is None else max_depth + 1)
    return _annotate(ax, labels, shown, (filled, rounded, fontsize))


def _annotate(ax: Any, labels: NodeLabels, shown: Outline, look: tuple[bool, bool, float | None]) -> list[Any]:
    (filled, rounded, fontsize), reader, limit = look, labels.reader, labels.max_depth
    cut = {node: limit is not None and reader.depths[node] > limit for node in shown}
    lines = {node: ["(...)"] if cut[node] else labels.lines(node) for node in shown}
    answers = {c: text for n in shown if shown[n] for c, text in zip(shown[n], labels.answers(n), strict=True)}
    parents = {child: node for node in shown for child in shown[node]}
    # Sizes are in units of the font size. Matplotlib's own font is a wide one, and answers sit halfway up edges.
    widths = {
        node: 1 + max(text_width(answers.get(node, ""), 2.4), *(text_width(t, 1.2) for t in lines[node]))
        for node in shown
    }
    centres, width = place(shown, widths, 0.5)
    n_levels, height = 1 + int(reader.depths[list(shown)].max()), 1.3 * max(map(len, lines.values())) + 5
    room = ax.get_window_extent().size * 72 / ax.figure.dpi
    size = fontsize or max(1, min(room[0] / width, room[1] / (n_levels * height), 20))
    common = {"xycoords": "axes fraction", "fontsize": size, "va": "center", "parse_math": False}
    spots = {node: (centres[node] / width, 1 - (reader.depths[node] + 0.5) / n_levels) for node in shown}
    notes: list[Any] = []
    boxes: dict[int, Any] = {}
    for node in reader.preorder(None if limit is None else limit + 1):
        fill = "white" if not filled else "grey" if cut[node] else labels.fill(node)
        box = {"boxstyle": "round" if rounded else "square", "fc": fill}
        parent, text = parents.get(node, 0), "\n".join(lines[node])
        arrow = {"arrowstyle": "<-", "patchB": boxes[parent]} if node else None
        notes.append(
            ax.annotate(text, spots[parent], spots[node], ha="center", bbox=box, arrowprops=arrow, **common)
        )
        boxes[node] = notes[-1].get_bbox_patch()
        if text := answers.get(node, ""):
            (x, y), (parent_x, parent_y) = spots[node], spots[parent]
            side = {"True": ("True  ", "right"), "False": ("  False", "left")}
            text, align = side[text] if labels.is_yes_or_no(parent) else (text, "center")
            spot = ((x + parent_x) / 2, (y + parent_y) / 2)
            backing = {"fc": "white", "ec": "none", "pad": 0} if align == "center" else None
            notes.append(ax.annotate(text, spot, ha=align, bbox=backing, **common))
    return notes
