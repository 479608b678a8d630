import io
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

from hornbeam.cli.main import run


def _parsed(column, text=()):
    """Read numbers exactly, which pandas does not promise."""
    try:
        return column if column.name in text else column.map(float)
    except ValueError:
        return column


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def table(self, **options):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), dtype=str).apply(_parsed, **options)

    def error(self):
        """Return the one line that a failed command ends with."""
        *notes, last = self.err.splitlines()
        assert self.status != 0
        assert all(line.startswith("Note: ") for line in notes)
        assert last.startswith("Error: ")
        return last


@pytest.fixture
def hornbeam(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda line, *more: Result(run([*line.split(), *more]), *capsys.readouterr())


@pytest.fixture
def penguins(hornbeam):
    """The example table, also written to p.csv."""
    text = (Path(__file__).parents[2] / "examples" / "penguins.csv").read_text()
    Path("p.csv").write_text(text)
    return pd.read_csv("p.csv")
