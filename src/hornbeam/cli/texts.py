"""Comparing names and levels as people type them."""

import unicodedata
from collections.abc import Sequence

from hornbeam.data.names import listing, refuse_duplicates, suggestion


def tidy(text: str) -> str:
    """Return the text without the differences that nobody can see."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\0\ufeff\u200b")


def folded(text: str) -> str:
    """Return the text without case, width or repeated spaces."""
    return " ".join(unicodedata.normalize("NFKC", tidy(text)).casefold().split())


class Header:
    """A file's column names. One that is asked for may differ in case and spacing, if only one does."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = [tidy(name) for name in names]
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
            raise ValueError(f"The table has no column {name!r} {purpose}.{hint}")
        return position
