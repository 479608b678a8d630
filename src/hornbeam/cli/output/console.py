"""Writing to the terminal. Names and values come from users' files, so none may act as a control sequence."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from hornbeam.data.files.source import counted as counted

T = TypeVar("T")

CONTROL = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def printable(text: str) -> str:
    """Return the text with control characters, other than tabs and line feeds, spelt as in Python."""
    return re.sub(CONTROL, lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str, label: str = "Note") -> None:
    """Write one line to standard error."""
    print(f"{label}: {printable(' '.join(text.splitlines()))}", file=sys.stderr)


def say_table(rows: Iterable[Sequence[object]]) -> None:
    """Write indented rows, with their columns lined up."""
    cells = [[printable(re.sub("[\t\n]", " ", str(cell))) for cell in row] for row in rows]
    widths = [min(40, max(map(len, column))) for column in zip(*cells, strict=True)]
    for row in cells:
        print(("  " + "  ".join(map(str.ljust, row, widths))).rstrip())


def progress(items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    """Show a progress bar while the items are used, if standard error is a terminal."""
    from tqdm import tqdm

    return tqdm(items, title, total, leave=False, disable=None, delay=0.5)
