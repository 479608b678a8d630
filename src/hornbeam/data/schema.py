"""What a model knows about its columns."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

Kind = Literal["number", "boolean", "date", "datetime", "time", "duration", "category", "ordered"]


@dataclass(frozen=True)
class ColumnType:
    """How a column's values become numbers. A missing value is always NaN.

    number, boolean
        The value itself.
    date, datetime
        Microseconds since 1970 began, in UTC if the column has a `time_zone`.
    time, duration
        Microseconds; for a time of day, since midnight.
    category, ordered
        The value's position in `levels`. An ordered column splits like a number, a category by sets of levels.
        Without levels, the column takes any value, and reads it as missing.
    """

    kind: Kind = "number"
    levels: tuple[Hashable, ...] = ()
    time_zone: str | None = None
    had_numbers: bool = False  # whether the levels that a model has dropped were numbers

    @property
    def has_levels(self) -> bool:
        """Whether values are positions in `levels`, even if there are none."""
        return self.kind in ("category", "ordered")

    def keeping(self, levels: tuple[Hashable, ...]) -> "ColumnType":
        """Return the type with only some of its levels."""
        had_numbers = bool(self.levels) and all(isinstance(level, int | float) for level in self.levels)
        return replace(self, levels=levels, had_numbers=not levels and (had_numbers or self.had_numbers))

    @cached_property
    def encode(self) -> Callable[[Any], float]:
        """The function that turns one value into its number. An unseen level is NaN."""
        from hornbeam.data.cells import encoder  # which is built on this module

        return encoder(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return ColumnType, (self.kind, self.levels, self.time_zone, self.had_numbers)  # `encode` cannot be pickled


NUMBER = ColumnType()


@dataclass(frozen=True)
class Schema:
    """The columns of a table. `types` lists only those that are not plain numbers, by position."""

    n_features: int
    names: tuple[str, ...] | None = None
    types: dict[int, ColumnType] = field(default_factory=dict)

    def type_of(self, feature: int) -> ColumnType:
        return self.types.get(feature, NUMBER)

    def name_of(self, feature: int) -> str:
        """Return the column's name, or ``x[3]`` for a table without names."""
        return f"x[{feature}]" if self.names is None else self.names[feature]

    def mention(self, feature: int) -> str:
        """Return how an error message starts that is about this column."""
        return f"Column {feature if self.names is None else repr(self.names[feature])}"

    @cached_property
    def level_counts(self) -> dict[int, int]:
        """The number of levels of each column that splits by sets of levels."""
        return {f: len(type_.levels) for f, type_ in sorted(self.types.items()) if type_.kind == "category"}

    @cached_property
    def is_numeric(self) -> bool:
        """Whether a matrix of numbers is in this coding as it stands."""
        return all(type_.kind in ("number", "boolean") for type_ in self.types.values())

    @cached_property
    def all_types(self) -> tuple[ColumnType, ...]:
        """The type of every column, in order."""
        return tuple(map(self.type_of, range(self.n_features)))
