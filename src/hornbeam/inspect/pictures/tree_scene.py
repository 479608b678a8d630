"""Drawing a tree: questions in nodes, answers on edges, and leaves on one baseline and one scale."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from hornbeam.arrays import Floats
from hornbeam.inspect.pictures.cards import Look, cards_of
from hornbeam.inspect.pictures.layout import Outline, place
from hornbeam.inspect.pictures.scenes import FAINT, INK, LINE, Box, Edge, Label, Scene, text_width, wrapped
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.wording.branches import BranchTests
from hornbeam.inspect.wording.words import Test
from hornbeam.model.conditions import Condition

_MARGIN, _GAP, _PAD, _LEADING, _BEND, _BAR = 16, 10, 8, 15, 40, 60
_MARKED = "#3d4752"
_NAME_LETTERS, _LEVEL_LETTERS = 70, 32


class TreeScene:
    """Lays out the `shown` nodes, and draws those on `path` darker. The other arguments are as in `words_of`."""

    def __init__(
        self,
        reader: TreeReader,
        shown: Outline,
        path: Collection[int],
        focus: int | None = None,
        show_missing: bool | None = None,
        row: Floats | None = None,
    ) -> None:
        self._reader, self._shown, self._path = reader, shown, path
        self._words = reader.words(
            "brief", show_missing=show_missing, row=row, max_levels=6, max_letters=_LEVEL_LETTERS
        )
        in_full = reader.words("tidy", show_missing=show_missing, row=row, max_levels=100)
        self._leaf_counts = reader.tree.sum_over_subtrees(reader.tree.is_leaf)
        self._ends = [node for node, children in shown.items() if not children]
        self._cards = cards_of(reader, list(shown), self._ends, focus)
        self._answers: dict[int, list[str]] = {}
        self._hints: dict[int, str] = {}
        for child, test in self._reachable_tests():
            self._answers[child], self._hints[child] = self._answer(test), in_full.test(test)
        self._texts = {node: self._question(node) if shown[node] else self._leaf_text(node) for node in shown}

    def _reachable_tests(self) -> Iterator[tuple[int, Test]]:
        """Yield the test on each edge, without the levels and gaps that a split above has sent elsewhere."""
        branches = BranchTests(self._reader.tree, self._reader.model.schema)
        gaps: dict[int, dict[int, Condition]] = {0: {}}  # whether each column's missing values get to a node
        for node in filter(self._shown.get, self._shown):
            above = gaps.pop(node)
            for child, test in branches.of(node):
                own = Condition(test.feature, missing=test.missing)
                own = above[test.feature] & own if test.feature in above else own
                gaps[child] = above | {test.feature: own}
                yield child, replace(test, missing=own.missing)

    def _answer(self, test: Test) -> list[str]:
        text = self._words.answer(test)
        head, gap, _ = text.rpartition(" or missing")
        text = (head if gap else text).replace("≤ ", "≤\xa0").replace("> ", ">\xa0")
        return [line.replace("\xa0", " ") for line in wrapped(text, 16)] + ["or missing"] * bool(gap)

    def _question(self, node: int) -> list[Label]:
        name = replace(self._words, max_letters=_NAME_LETTERS).name(int(self._reader.tree.feature[node]))
        return [Label(0, 0, line, 13, bold=True) for line in wrapped(f"{name}?", 24)] + self._cards.summary(node)

    def _leaf_text(self, node: int) -> list[Label]:
        lines, n_leaves = self._cards.lines(node), self._leaf_counts[node]
        return lines + [Label(0, 0, f"{n_leaves:,.0f} leaves", 11, lines[-1].colour)] * bool(n_leaves > 1)

    def scene(self) -> Scene:
        shown, depths = self._shown, self._reader.depths
        own = {
            node: max(_BAR * (not shown[node]), *(t.width for t in self._texts[node])) + 2 * _PAD for node in shown
        }
        for node in self._ends:
            own[node] = max(own[node], min(max(own[end] for end in self._ends[:50]), _BAR + 30))
        widths = {node: max([own[node], *map(text_width, self._answers.get(node, []))]) for node in shown}
        centres, width = place(shown, widths, _GAP)
        tops, bends = self._rows()
        caption = self._caption()
        bottom = tops[-1] + max(map(self._height, self._ends)) + _PAD
        full = max(width, *map(text_width, caption)) + 2 * _MARGIN
        title = f"A decision tree with {self._reader.tree.n_leaves:,} leaves"
        scene = Scene(full, bottom + _LEADING * len(caption) + _MARGIN, title)
        scene.labels += [
            Label(full / 2, bottom + _LEADING * (k + 0.7), t, 11, FAINT) for k, t in enumerate(caption)
        ]
        for node, children in shown.items():
            x, top = centres[node] + (full - width) / 2, tops[depths[node] if children else -1]
            self._draw_node(scene, node, Box(x - own[node] / 2, top, own[node], self._height(node), Look().fill))
            for child in children:
                end_x, end_y = x + centres[child] - centres[node], tops[depths[child] if shown[child] else -1]
                start = top + self._height(node)
                self._draw_edge(scene, child, Edge(x, start, end_x, bends[depths[node]], end_y, 0, LINE))
        scene.edges.sort(key=lambda edge: edge.colour == _MARKED)
        return scene

    def _height(self, node: int) -> float:
        return _LEADING * len(self._texts[node]) + (12 if self._shown[node] else 30)

    def _rows(self) -> tuple[list[float], list[float]]:
        """Return the top of each level, that of the leaves last, and where the edges below each straighten."""
        levels: dict[int, list[int]] = {}
        for node in filter(self._shown.get, self._shown):
            levels.setdefault(int(self._reader.depths[node]), []).append(node)
        tops, bends = [float(_MARGIN)], []
        for _, nodes in sorted(levels.items()):
            bends.append(tops[-1] + max(map(self._height, nodes)) + _BEND)
            n_lines = max(len(self._answers[child]) for node in nodes for child in self._shown[node])
            tops.append(bends[-1] + _LEADING * n_lines + 19)
        return tops, bends

    def _draw_edge(self, scene: Scene, child: int, edge: Edge) -> None:
        rows, lines = self._reader.rows, self._answers[child]
        colour = _MARKED if child in self._path else LINE
        scene.edges.append(edge._replace(width=1 + 17 * rows[child] / (rows[0] or 1), colour=colour))
        width, hint = max(20, *map(text_width, lines)), self._hints[child]
        top = edge.bend_y + 5
        scene.boxes.append(
            Box(edge.end_x - width / 2, top, width, _LEADING * len(lines) + 4, "#ffffff", hint=hint)
        )
        scene.labels += [Label(edge.end_x, top + 2 + _LEADING * (k + 0.5), line) for k, line in enumerate(lines)]

    def _draw_node(self, scene: Scene, node: int, box: Box) -> None:
        x, is_end, marked = box.x + box.width / 2, not self._shown[node], node in self._path
        look = self._cards.look(node) if is_end else Look()
        look = look._replace(stroke=INK, stroke_width=look.stroke_width + 1) if marked else look
        box = box._replace(radius=6, hint=self._cards.hint(node), **look._asdict())
        if is_end and self._leaf_counts[node] > 1:
            scene.boxes.append(box._replace(x=box.x + 3, y=box.y + 3, stroke_width=1))
        scene.boxes.append(box)
        top = box.y + (24 if is_end else 6)
        scene.labels += [
            text._replace(x=x, y=top + _LEADING * (k + 0.5)) for k, text in enumerate(self._texts[node])
        ]
        if is_end and (parts := self._cards.bar(node)) is not None:
            bar = Box(x - _BAR / 2, box.y + 9, _BAR, 10, "#dde2e7")
            scene.boxes += [bar, *(bar._replace(x=bar.x + a * _BAR, width=w * _BAR, fill=c) for a, w, c in parts)]

    def _caption(self) -> list[str]:
        notes = ["Edge width shows training rows.", *self._cards.caption()]
        if self._reader.tells_of_sharing(self._words):
            notes.append("A missing value is shared among the branches.")
        if (self._leaf_counts[self._ends] > 1).any():
            notes.append(f"Stacked cards are folded branches; the tree has {self._leaf_counts[0]:,.0f} leaves.")
        return wrapped(" ".join(notes), max(60, 16 * len(self._ends)))
