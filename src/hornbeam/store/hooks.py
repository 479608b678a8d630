"""What the store and the estimators' layer tell each other. The store knows no estimator's class."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hornbeam.learn.fit import Fit


class Record(NamedTuple):
    """A dataclass or NamedTuple that is stored by its fields."""

    kind: type
    check: Callable[[Any], None] | None = None  # of what the fields' types leave open, such as lengths and indices


class SavedEstimator(NamedTuple):
    """An estimator, as a file holds it."""

    tag: str
    parameters: dict[str, Any]
    fit: Fit | None = None


class Hooks(NamedTuple):
    """How to handle estimators, which may also lie inside parameters and fits."""

    describe: Callable[[Any], SavedEstimator | None] = lambda _: None  # gives None for any other object
    build: Callable[[SavedEstimator], Any] = lambda saved: saved
    # Format 1 held bagged members as estimators. This gives an unfitted copy and the fit, or None if foreign.
    split: Callable[[Any], tuple[Any, Fit] | None] = lambda _: None
    records: Mapping[str, Record] = {}  # classes of that layer, by tag
