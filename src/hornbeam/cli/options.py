"""What the user chose, in the form that the commands' modules take. Nothing heavy is imported here."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Learner(StrEnum):
    FOREST = "forest"
    TREE = "tree"
    EXTRA_TREES = "extra-trees"
    BAGGING = "bagging"
    ID3 = "id3"
    C45 = "c45"
    C50 = "c50"
    OPTIMAL = "optimal"


class Task(StrEnum):
    CLASSIFY = "classify"
    REGRESS = "regress"


class Format(StrEnum):
    SQL = "sql"
    ONNX = "onnx"
    DOT = "dot"
    SVG = "svg"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


@dataclass(frozen=True)
class Source:
    """A table's file, and what the user said of how it is written."""

    path: Path
    encoding: str = "utf-8"
    sheet: str | None = None
    decimal: DecimalMark | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Roles:
    """What the columns are for."""

    target: str
    task: Task | None = None
    weight: str | None = None
    drop: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
