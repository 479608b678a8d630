"""Finding columns by name or position."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hornbeam.data.cells import plain
from hornbeam.data.schema import Schema


def refuse_duplicates(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"The table has {count} columns named {name!r}. Give each column its own name.")


def suggestion(name: str, candidates: Iterable[Any]) -> str:
    """Return a sentence, with a space before it, that offers the nearest candidate, or "" if none is near."""
    folded = {str(candidate).strip().casefold(): candidate for candidate in candidates}
    nearest = difflib.get_close_matches(name.strip().casefold(), folded, 1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def listing(names: Sequence[Any], most: int = 8) -> str:
    """Return the first few names, quoted."""
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def missing_columns_error(given: Iterable[Any], wanted: Sequence[str], owner: str) -> ValueError:
    present = set(given)
    missing = [name for name in wanted if name not in present]
    return ValueError(
        f"The table lacks the column{'s' * (len(missing) > 1)} {listing(missing)}, which {owner} was fitted on."
        + (suggestion(missing[0], present - set(wanted)) or " If the values are unknown, give them as missing.")
    )


def match_names(given: tuple[str, ...], wanted: tuple[str, ...], owner: str) -> list[int] | None:
    """Return the position of each wanted column among the given ones, or None if they are the same."""
    if given == wanted:
        return None
    position = {name: k for k, name in enumerate(given)}
    if len(position) < len(given):
        refuse_duplicates(filter(set(wanted).__contains__, given))
    try:
        return [position[name] for name in wanted]
    except KeyError:
        raise missing_columns_error(given, wanted, owner) from None


def label_text(label: Any) -> str:
    """Return the text by which a column's label is matched, whatever its type."""
    return str(tuple(map(plain, label)) if isinstance(label, tuple) else label)


def are_counting(labels: tuple[str, ...]) -> bool:
    """Return whether these are the labels that pandas gives to columns that have none."""
    return labels == tuple(map(str, range(len(labels))))


def match_columns(
    names: tuple[str, ...] | None, labels: tuple[str, ...] | None, schema: Schema, owner: str
) -> tuple[bool, list[int] | None]:
    """Return whether a frame's columns are matched by their names or labels, and if so what `match_names` does.

    They go by position if either side has none. Labels that only count the columns are none, unless they match.
    """
    given, wanted = names or labels, schema.names or schema.labels
    if given is None or wanted is None:
        return False, None
    if not (names and schema.names) and not set(wanted) <= set(given):
        is_unnamed = (not names and are_counting(given)) or (not schema.names and are_counting(wanted))
        if is_unnamed:
            return False, None
    return True, match_names(given, wanted, owner)


def declared_categories(categorical_features: Any, schema: Schema) -> set[int]:
    """Return the positions of the columns that `categorical_features` lists."""
    if categorical_features is None or isinstance(categorical_features, str):
        return set()
    listed = np.asarray(categorical_features)
    if listed.size == 0:
        return set()
    if listed.dtype.kind == "b":
        if listed.shape != (schema.n_features,):
            raise ValueError(
                f"categorical_features as a boolean mask must have shape ({schema.n_features},), "
                f"not {listed.shape}."
            )
        return set(np.flatnonzero(listed).tolist())
    if listed.dtype.kind in "iu" and listed.ndim == 1:
        if (outside := listed[(listed < 0) | (listed >= schema.n_features)]).size:
            raise ValueError(
                f"categorical_features holds {outside[0]}, but positions must be in [0, n_features - 1], and X "
                f"has {schema.n_features} features."
            )
        return set(listed.tolist())
    if not all(isinstance(name, str) for name in categorical_features):
        raise ValueError(
            f"categorical_features must be an array-like of bool, int or str, not {categorical_features!r}."
        )
    if schema.names is None:
        raise ValueError("categorical_features holds names, but X has no column names. Give positions or a mask.")
    position = {name: k for k, name in enumerate(schema.names)}
    for name in listed.tolist():
        if name not in position:
            raise ValueError(f"categorical_features holds {name!r}, which X lacks.{suggestion(name, position)}")
    return {position[name] for name in listed.tolist()}
