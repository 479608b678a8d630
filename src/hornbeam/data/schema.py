"""What a model knows about its columns."""

from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:  # the command imports this module, and its help must not wait for NumPy
    from hornbeam.arrays import Longs

Kind = Literal["number", "boolean", "date", "datetime", "time", "duration", "category", "ordered"]
DecimalMark = Literal["point", "comma"]


class Spelling(NamedTuple):
    """How a column's values are written as text. Plain numbers and ISO 8601 need none of this."""

    missing: tuple[str, ...] = ()  # marks beyond the usual words. One that spells a number stands for that number.
    decimal: DecimalMark | None = None  # None takes a point, and refuses 1,234
    unit: str = ""  # what stands beside each number: a currency sign, "%", or a word such as "mm"
    date_format: str | None = None  # as for strptime; ISO 8601 is taken too
    last_year: int | None = None  # the latest that two digits stand for
    encoding: str = "utf-8"  # of bytes, and of the column's file


PLAIN = Spelling()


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
    was_empty: bool = False  # whether no training row had a value. It then takes any, and reads it as missing.
    spelling: Spelling = PLAIN
    unseen_share: float = field(default=0.0, compare=False)  # of new rows, as the training rows suggest
    # Text that stands for a level because the training values print so, as bytes and periods do, with the level.
    aliases: tuple[tuple[str, Hashable], ...] = field(default=(), compare=False)
    is_strict: bool = False  # whether text must equal a level to the letter, as in scikit-learn

    @property
    def has_levels(self) -> bool:
        """Whether values are positions in `levels`, even if there are none."""
        return self.kind in ("category", "ordered")

    @property
    def is_unread(self) -> bool:
        """Whether the model has no use for the column's values, and takes them all as missing."""
        return self.was_empty or (self.has_levels and not self.levels)

    def spelt(self, **changes: Any) -> "ColumnType":
        """Return the type with some of its spelling changed."""
        return replace(self, spelling=self.spelling._replace(**changes))

    def keeping(self, levels: tuple[Hashable, ...]) -> "ColumnType":
        """Return the type with only some of its levels."""
        had_numbers = bool(self.levels) and all(isinstance(level, int | float) for level in self.levels)
        kept = set(levels)
        return replace(
            self,
            levels=levels,
            had_numbers=not levels and (had_numbers or self.had_numbers),
            aliases=tuple(alias for alias in self.aliases if alias[1] in kept),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _without_notes(self)


NUMBER = ColumnType()


@dataclass(frozen=True)
class Schema:
    """The columns of a table. `types` lists only those that are not plain numbers, by position."""

    n_features: int
    names: tuple[str, ...] | None = None
    types: dict[int, ColumnType] = field(default_factory=dict)
    labels: tuple[str, ...] | None = None  # the columns' labels as text, if they were not names, such as 2023

    def __reduce__(self) -> tuple[Any, ...]:
        return _without_notes(self)

    def type_of(self, feature: int) -> ColumnType:
        return self.types.get(feature, NUMBER)

    def name_of(self, feature: int) -> str:
        """Return the column's name, or ``x[3]`` for a table without names."""
        return f"x[{feature}]" if self.names is None else self.names[feature]

    def narrowed(self, features: "Longs | None") -> "Schema":
        """Return the schema of some columns, or of all for None. Columns that repeat have no names."""
        if features is None:
            return self
        listed = features.tolist()
        names = tuple(map(self.name_of, listed)) if self.names and len(set(listed)) == len(listed) else None
        return Schema(len(listed), names, {k: self.types[f] for k, f in enumerate(listed) if f in self.types})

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
        return all(
            type_.kind in ("number", "boolean") and not type_.spelling.missing for type_ in self.types.values()
        )

    @cached_property
    def all_types(self) -> tuple[ColumnType, ...]:
        """The type of every column, in order."""
        return tuple(map(self.type_of, range(self.n_features)))


def _without_notes(record: ColumnType | Schema) -> tuple[Any, ...]:
    """Pickle only the fields. The functions that read values are noted beside them, and cannot be pickled."""
    return type(record), tuple(getattr(record, part.name) for part in fields(record))
