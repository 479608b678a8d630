"""A file, and what the user said of it. Nothing heavy is imported here, so that the command starts at once."""

from dataclasses import dataclass, field
from pathlib import Path

from hornbeam.data.schema import DecimalMark, Spelling

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
PARQUET_SUFFIXES = (".parquet", ".pq")


@dataclass(frozen=True)
class Source:
    """A table's file and the options of `read_table`. The command has its own `option` and `tell`."""

    path: Path
    encoding: str | None = None
    sheet: str | None = None
    decimal: DecimalMark | None = None
    date_format: str | None = None
    last_year: int | None = None
    missing: tuple[str, ...] = ()
    names: tuple[str, ...] | None = None
    notes: list[str] = field(default_factory=list, compare=False)

    def __post_init__(self) -> None:
        if self.last_year is not None and not (isinstance(self.last_year, int) and 1969 <= self.last_year < 2169):
            raise ValueError(f"{self.option('last_year')} takes a year from 1969 to 2168, not {self.last_year!r}.")

    def __str__(self) -> str:
        return repr(str(self.path))

    @property
    def spelling(self) -> Spelling:
        """What the options say of every column."""
        missing = tuple(mark.strip() for mark in self.missing)
        return Spelling(missing, self.decimal, "", self.date_format, self.last_year, self.encoding or "utf-8")

    def option(self, name: str, value: str | None = None) -> str:
        """Return an option as the user would write it."""
        return f"{name}={'...' if value is None else repr(value)}"

    def note(self, text: str) -> None:
        """Point something out, and only once if the file is read twice."""
        if text not in self.notes:
            self.notes.append(text)
            self.tell(text)

    def tell(self, note: str) -> None:
        """Show a note at once. In Python they wait in `notes`, and become warnings."""


def suffixes(path: Path) -> tuple[str, str | None]:
    """Return the suffix that tells a file's format, and the compression that a further suffix asks for."""
    compression = COMPRESSIONS.get(path.suffix.lower())
    return (Path(path.stem) if compression else path).suffix.lower(), compression


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
