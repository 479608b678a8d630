"""Cutting long names so that different ones stay different."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

_BEFORE, _AFTER = 8, 16  # the letters that are kept around a difference


def abridged(text: str, rivals: Iterable[object], letters: int | None) -> str:
    """Return a text without its middle if it has over so many `letters`, but with what tells it from its rivals.

    The rivals include it, and no two of them are abridged alike.
    """
    if letters is None or len(text) <= letters:
        return text
    head, tail = text[: letters // 2], text[len(text) - (letters - 1) // 2 :]
    alike = {
        rival for rival in rivals if isinstance(rival, str) and rival.startswith(head) and rival.endswith(tail)
    }
    return _told_apart(tuple(sorted(alike | {text})), len(head), len(tail))[text]


@lru_cache(maxsize=16)
def _told_apart(texts: tuple[str, ...], n_first: int, n_last: int) -> dict[str, str]:
    """Abridge sorted texts that start and end alike. All keep the places where two neighbours first differ."""
    places = {_first_difference(*pair) for pair in pairwise(texts)}
    kept = set(range(n_first)).union(*(range(place - _BEFORE, place + _AFTER) for place in places))
    cuts = {text: _keeping(text, kept | set(range(len(text) - n_last, len(text)))) for text in texts}
    uses = Counter(cuts.values())
    return {text: cut if uses[cut] == 1 else text for text, cut in cuts.items()}


def _first_difference(one: str, other: str) -> int:
    return next((k for k, letter in enumerate(one) if letter != other[k : k + 1]), len(one))


def _keeping(text: str, places: set[int]) -> str:
    """Return the letters at some places, with an ellipsis for each run of others."""
    return "".join(letter if k in places else "…" * (k - 1 in places) for k, letter in enumerate(text))
