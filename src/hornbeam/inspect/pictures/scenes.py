"""A picture as a list of shapes, which is written as SVG or painted with Matplotlib. y grows downwards."""

import html
import textwrap
import unicodedata
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hornbeam.inspect.pictures.fonts import USUAL_FONTS, fitted_font, font_families

INK, FAINT, LINE = "#1f2933", "#59636e", "#c9d1d9"
# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#333333")
_SLACK = 8  # by which a line may outgrow its estimated width, and stay inside its box


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    stroke: str = "none"
    radius: float = 0
    hint: str = ""  # shown on hovering
    stroke_width: float = 1


class Label(NamedTuple):
    """One line of text, centred on (x, y)."""

    x: float
    y: float
    text: str
    size: float = 12
    colour: str = INK
    bold: bool = False

    @property
    def width(self) -> float:
        return text_width(self.text, self.size, self.bold)


class Edge(NamedTuple):
    """A line that leaves (x, y) downwards, has swung over to `end_x` by `bend_y`, and runs on to `end_y`."""

    x: float
    y: float
    end_x: float
    bend_y: float
    end_y: float
    width: float
    colour: str

    def points(self) -> list[tuple[float, float]]:
        middle = self.y + 0.45 * (self.bend_y - self.y)
        ends = [(self.end_x, y) for y in (middle, self.bend_y, self.end_y)]
        return [(self.x, self.y), (self.x, middle), *ends]


def text_width(text: str, size: float = 12, bold: bool = False) -> float:
    """Return a generous estimate of a line's width. The reader's fonts are not known, so it cannot be measured."""
    return sum(map(_em, unicodedata.normalize("NFD", text))) * size * (1.1 if bold else 1)


def _em(letter: str) -> float:
    if unicodedata.combining(letter):
        return 0
    if letter in "mwMW@%…" or unicodedata.east_asian_width(letter) in "WF":
        return 1
    if letter in " iljtfI.,:;'()|":
        return 0.33
    if letter in "0123456789+":  # as wide as in DejaVu Sans, which is all that some machines have
        return 0.84 if letter == "+" else 0.64
    return 0.78 if letter.isupper() else 0.58 if letter.isascii() else 0.7


def wrapped(text: str, letters: int) -> list[str]:
    """Break text into lines. They grow by up to half to keep a long word whole."""
    width = min(max([letters, *map(len, text.split(" "))]), letters * 3 // 2)
    return textwrap.wrap(text, width, break_on_hyphens=False) or [""]


def blend(colour: str, strength: float) -> str:
    """Return a colour thinned with white."""
    return "#" + "".join(f"{round(255 + strength * (part - 255)):02x}" for part in bytes.fromhex(colour[1:]))


@dataclass
class Scene:
    """Edges lie below boxes, and boxes below labels."""

    width: float
    height: float
    title: str
    edges: list[Edge] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def svg(self) -> str:
        size = (
            f'width="{self.width:.0f}" height="{self.height:.0f}" viewBox="0 0 {self.width:.0f} {self.height:.0f}"'
        )
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" '
                f'aria-label="{html.escape(self.title)}" '
                f'font-family="{", ".join(USUAL_FONTS)}, sans-serif" text-anchor="middle">',
                '<rect width="100%" height="100%" fill="#fff"/>',
                *map(_svg_edge, self.edges),
                *map(_svg_box, self.boxes),
                '<g pointer-events="none">',
                *map(_svg_label, self.labels),
                "</g></svg>\n",
            ]
        )

    def figure(self) -> Any:
        """Return a Matplotlib figure in which a unit of the scene is a point."""
        from matplotlib.figure import Figure
        from matplotlib.patches import FancyBboxPatch, PathPatch
        from matplotlib.path import Path

        figure = Figure((self.width / 72, self.height / 72), facecolor="white")
        ax = figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(self.height, 0))
        ax.set_axis_off()
        for edge in self.edges:
            path = Path(edge.points(), [Path.MOVETO, Path.CURVE4, Path.CURVE4, Path.CURVE4, Path.LINETO])
            ax.add_artist(PathPatch(path, fill=False, edgecolor=edge.colour, linewidth=edge.width))
        for box in self.boxes:
            look: dict[str, Any] = {"facecolor": box.fill, "edgecolor": box.stroke, "linewidth": box.stroke_width}
            style = f"round,pad=0,rounding_size={box.radius}"
            ax.add_artist(FancyBboxPatch((box.x, box.y), box.width, box.height, style, **look))
        families = font_families(label.text for label in self.labels)
        for label in self.labels:
            x, y, text, size, colour, bold = label
            font = fitted_font(families, text, size, bold, label.width + _SLACK)
            ax.text(x, y + 0.35 * size, text, color=colour, font=font, ha="center", parse_math=False)
        return figure


def _svg_edge(edge: Edge) -> str:
    way = "M{} C{} {} {} L{}".format(*(f"{x:.1f},{y:.1f}" for x, y in edge.points()))
    return f'<path d="{way}" fill="none" stroke="{edge.colour}" stroke-width="{edge.width:.1f}"/>'


def _svg_box(box: Box) -> str:
    hint = f"<title>{html.escape(box.hint)}</title>" if box.hint else ""
    return (
        f'<rect x="{box.x:.1f}" y="{box.y:.1f}" width="{box.width:.1f}" height="{box.height:.1f}" '
        f'rx="{box.radius}" '
        f'fill="{box.fill}" stroke="{box.stroke}" stroke-width="{box.stroke_width}">{hint}</rect>'
    )


def _svg_label(label: Label) -> str:
    place = f'x="{label.x:.1f}" y="{label.y + 0.35 * label.size:.1f}" font-size="{label.size}"'
    weight = ' font-weight="bold"' * label.bold
    return f'<text {place} fill="{label.colour}"{weight}>{html.escape(label.text)}</text>'


def need_matplotlib(caller: str) -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError(f"{caller} requires matplotlib. Install it with: pip install matplotlib") from error
