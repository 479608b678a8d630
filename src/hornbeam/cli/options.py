"""What the user chose, in the form that the commands' modules take. Nothing heavy is imported here."""

import shlex
from dataclasses import dataclass
from enum import StrEnum

from hornbeam.cli.output import console
from hornbeam.data.files import source as files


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


class Source(files.Source):
    """A table's file. Its errors name the command's options, and its notes go to standard error."""

    def option(self, name: str, value: str | None = None) -> str:
        return f"--{name.replace('_', '-')}" + ("" if value is None else f" {shlex.quote(value)}")

    def tell(self, note: str) -> None:
        console.note(note)


@dataclass(frozen=True)
class Roles:
    """What the columns are for."""

    target: str
    task: Task | None = None
    weight: str | None = None
    drop: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
