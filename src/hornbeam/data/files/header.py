"""Finding the row that names a table's columns, and comparing names as people type them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from hornbeam.data.cells import GAP_WORDS
from hornbeam.data.files.source import Source, counted
from hornbeam.data.names import are_counting, listing, refuse_duplicates, suggestion

TOP_ROWS = 30  # the header is among them
_FIGURES = re.compile(r"\s*[-+(]?[$€£]?[-\d.,:/ T]*\d([eE][-+]?\d+)? ?[%€)Z]?\s*")  # a number, date or time
_YEAR = re.compile(r"(19|20)\d\d")


def tidy(text: str) -> str:
    """Return the text without the differences that nobody can see."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\0\ufeff\u200b")


def folded(text: str) -> str:
    """Return the text without case, width or repeated spaces. An underscore counts as a space."""
    return " ".join(unicodedata.normalize("NFKC", tidy(text)).casefold().replace("_", " ").split())


class Header:
    """A file's column names. One that is asked for may differ in case and spacing, if only one does."""

    def __init__(self, names: Sequence[str], advice: str = "") -> None:
        self.names = [tidy(name) for name in names]
        self.advice = advice  # ends the error about a column that is not there
        self._by_folded: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self._by_folded.setdefault(folded(name), []).append(position)

    def find(self, name: str) -> int | None:
        alike = self._by_folded.get(folded(name), [])
        exact = [position for position in alike if self.names[position] == tidy(name)]
        refuse_duplicates(self.names[position] for position in exact)
        return exact[0] if exact else alike[0] if len(alike) == 1 else None

    def require(self, name: str, purpose: str) -> int:
        """Return a column's position. `purpose` completes "There is no column 'x' ..."."""
        position = self.find(name)
        if position is None:
            hint = suggestion(name, self.names) or f" The columns are {listing(self.names)}."
            raise ValueError(f"The table has no column {name!r} {purpose}.{hint}{self.advice}")
        return position


class Wanted(NamedTuple):
    """The names that a header should hold, which tell it from a title, and whether a file may do without one."""

    names: tuple[str, ...] = ()
    by_position: bool = False


class HeaderRow(NamedTuple):
    row: int
    matches: int
    width: int


def find_header(top: list[list[str]], wanted: Wanted) -> HeaderRow:
    """Return the first row that spans the table, unless a later row of labels holds more of the wanted names."""
    if not top:
        return HeaderRow(0, 0, 0)
    keys = set(map(folded, wanted.names))
    widths = [sum(bool(cell.strip()) for cell in row) for row in top]
    matches = [len(keys.intersection(map(folded, row))) for row in top]
    usual = sorted(filter(None, widths))[sum(map(bool, widths)) // 2] if any(widths) else 0
    best = next((k for k, width in enumerate(widths) if 2 * width > usual), 0)
    if matches[0] and widths[0] > 1:
        best = 0
    for k, row in enumerate(top):
        if matches[k] > matches[best] and (k < best or _holds_labels(row, top[:k] + top[k + 1 :])):
            best = k
    return HeaderRow(best, matches[best], widths[best])


def _holds_labels(row: list[str], others: list[list[str]]) -> bool:
    others = [other for other in others if other != row]
    repeats = any(cell and cell == twin for other in others for cell, twin in zip(row, other, strict=False))
    return not repeats and not any(map(_FIGURES.fullmatch, row))


def read_header(top: list[list[str]], found: HeaderRow, source: Source, wanted: Wanted) -> tuple[Header, int]:
    """Return the columns' names, and how many of the top rows come before the data."""
    if not found.width:
        raise ValueError(f"{source} is empty.")
    header, n_above = _names(top, found, source, wanted)
    if titles := [row for row in top[: min(found.row, n_above)] if any(row)]:
        start = next(filter(None, titles[0]))
        source.note(f"Skipped {counted(len(titles), 'row')} above the table, starting with {start[:60]!r}.")
    return header, n_above


def _names(top: list[list[str]], found: HeaderRow, source: Source, wanted: Wanted) -> tuple[Header, int]:
    row = list(map(tidy, top[found.row]))
    first_data = next(k for k, cells in enumerate(top) if len(cells) == len(row))
    if (names := source.names) is not None:
        if len(names) != len(row):
            have = f"{source} has {counted(len(row), 'column')}"
            raise ValueError(f"{have}, but {source.option('names')} gives {counted(len(names), 'name')}.")
        return Header(names), found.row + 1 if list(map(folded, row)) == list(map(folded, names)) else first_data
    has_all_wanted = found.matches == len(wanted.names) >= min(2, len(row))
    below = [list(map(tidy, other)) for other in top[found.row + 1 :] if len(other) == len(row)]
    is_header = has_all_wanted or _is_header(row, below)
    if is_header:
        return Header(row), found.row + 1
    advice = f" If the file has no header, give the columns' names with {source.option('names')}."
    start = f"The first row, {listing(row, 3)},"
    has_figures, goes_by_position = any(map(_FIGURES.fullmatch, row)), wanted.by_position and not found.matches
    if goes_by_position and (is_header is False or (has_figures and not are_counting(tuple(row)))):
        source.note(f"{start} is read as data, and the columns are matched by position.")
        return Header([""] * len(row)), first_data
    has_wanted = bool(found.matches) and _are_labels(row)
    if is_header is False and not (has_wanted or (not has_figures and _may_be_names(row, below))):
        raise ValueError(f"{start} looks like data.{advice} That also serves if these are its names.")
    if has_figures or goes_by_position or is_header is False:
        source.note(f"{start} is read as the header.{advice}")
    return Header(row, "" if found.matches else advice), found.row + 1


def _are_labels(row: list[str]) -> bool:
    """Return whether the figures in a row, if it has any, are years or pandas' labels 0, 1, 2."""
    figures = tuple(filter(_FIGURES.fullmatch, row))
    return all(map(_YEAR.fullmatch, figures)) or (are_counting(figures) and len(figures) > 1)


def _may_be_names(row: list[str], below: list[list[str]]) -> bool:
    """Return whether words that recur below may still be names: all are ticks, or one is foreign to its levels."""
    columns = [list(filter(None, column)) for column in zip(*below, strict=True)]
    are_ticks = all(set(column) <= {cell} for cell, column in zip(row, columns, strict=True))
    return (are_ticks and not all(map(all, below))) or any(
        cell not in column and 2 * len(set(column)) <= len(column)
        for cell, column in zip(row, columns, strict=True)
    )


def _is_header(row: list[str], below: list[list[str]]) -> bool | None:
    """Return whether a row names the columns below it or is one of their rows; None if it may be either."""
    are_labels = _are_labels(row)
    below = [other for other in below if other != row or not are_labels]  # a header may be repeated
    n_words = n_repeated = 0
    for k, cell in enumerate(row):
        column = [other[k] for other in below if other[k].lower() not in GAP_WORDS]
        if cell.lower() not in GAP_WORDS and not _FIGURES.fullmatch(cell):
            if 2 * sum(bool(_FIGURES.fullmatch(other)) for other in column) > len(column):
                return True
            n_words, n_repeated = n_words + 1, n_repeated + (cell in column)
    if 2 * n_repeated > n_words and len(row) > 1:
        return False
    return None if n_words or are_labels else False
