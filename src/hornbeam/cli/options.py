"""What the user chose, in the form that the commands' modules take. Nothing heavy is imported here."""

import itertools
import shlex
from dataclasses import dataclass
from enum import StrEnum

from hornbeam.cli.output import console
from hornbeam.data.files import source as files


class Task(StrEnum):
    CLASSIFY = "classify"
    REGRESS = "regress"
    SURVIVAL = "survival"


class Format(StrEnum):
    SQL = "sql"
    ONNX = "onnx"
    DOT = "dot"
    SVG = "svg"


class DecimalChoice(StrEnum):
    POINT = "point"
    COMMA = "comma"


class CommandSource(files.Source):
    """A table's file. Its errors name the command's options, and its notes go to standard error."""

    def option(self, name: str, value: str | None = None) -> str:
        return f"--{name.replace('_', '-')}" + ("" if value is None else f" {shlex.quote(value)}")

    def tell(self, note: str) -> None:
        console.note(note)


@dataclass(frozen=True)
class Roles:
    """What the columns are for."""

    target: str | None  # None for a model that needs none
    task: Task | None = None  # None to infer it from the target
    weight: str | None = None
    drop: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    group: str | None = None  # whose rows are drawn and held out together
    time: str | None = None  # by which the latest rows are found; None for the table's date, if it has one
    event: str | None = None  # whether the event ended the time that is the target

    def __post_init__(self) -> None:
        named = {
            "the target": self.target,
            "the weight": self.weight,
            "the group": self.group,
            "the time": self.time,
            "the event": self.event,
        }
        for (role, name), (other_role, other) in itertools.combinations(named.items(), 2):
            if name is not None and name == other and (role, other_role) != ("the group", "the time"):
                raise ValueError(f"Column {name!r} cannot be both {role} and {other_role}.")


def parse_numbers(text: str | None, option: str, example: str) -> tuple[float, ...]:
    """Read numbers with commas between them. One that is repeated counts once."""
    try:
        return () if text is None else tuple(dict.fromkeys(map(float, text.split(","))))
    except ValueError:
        raise ValueError(f"{option} takes numbers with commas between, as in {example}. Got {text!r}.") from None
