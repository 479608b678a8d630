"""The pages that repeat the code still agree with it."""

import pkgutil
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_api_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "tools" / "api_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "Run python tools/api_reference.py"


def test_the_docstrings_have_the_declared_parameters():
    for path, text in runpy.run_path(str(ROOT / "tools" / "docstrings.py"))["sources"]().items():
        assert path.read_text("utf-8") == text, "Run python tools/docstrings.py"


@pytest.mark.parametrize(
    ("subject", "constant", "unit"),
    [
        ("Rows in one table", "data.table:MAX_ROWS", 1),
        ("Whole numbers in a numeric", "learn.quinlan:_MAX_CODES", 1),
        ("Levels in a node", "grow.greedy.search.levels:_EVERY_SET_UP_TO", 1),
        ("Levels whose every", "grow.optimal.orderings:ALL_SETS_UP_TO", 1),
        ("Levels that C5.0", "grow.quinlan.grouping:MAX_GROUPS", 1),
        ("Depth of an [optimal", "grow.optimal.solver:MAX_DEPTH", 1),
        ("Search for an optimal", "estimators.optimal:OptimalTree.time_limit", 1),
        ("Levels in a category, on Dask", "distributed.survey:MAX_LEVELS", 1),
        ("Rows scored", "distributed.shares:_SCORED_ROWS", 1),
        ("A [model file", "store.container:MAX_BYTES", 2**30),
        ("A [model file", "store.container:MAX_DOCUMENT_BYTES", 2**20),
        ("Nodes in an", "export.formulas:MAX_NODES", 1),
        ("Text of a SQL", "export.sql.query:_MAX_BYTES", 10**9),
        ("Columns that a SQL", "export.sql.dialects:SQLite.max_columns", 1),
        ("Columns that a SQL", "export.sql.dialects:PostgreSQL.max_columns", 1),
        ("Chained", "export.sql.dialects:DuckDB.max_steps", 1),
        ("Chained", "export.sql.dialects:SQLite.max_steps", 1),
        ("Levels in a category, for", "export.bridge.outgoing:_MAX_LEVELS", 1),
        ("Pixels", "inspect.pictures.trees:_MAX_PIXELS", 1),
        ("Printed rules", "inspect.tables.rules:_MAX_PRINTED", 1),
        ("A [report", "inspect.report.page:_CLASSES", 1),
        ("A [report", "inspect.report.page:_IMPORTANCES", 1),
        ("A [report", "inspect.report.page:_RULES", 1),
        ("Distinct whole numbers", "cli.reading.training:MOST_NUMBERED_CLASSES", 1),
    ],
)
def test_a_stated_limit_is_that_of_the_code(subject, constant, unit):
    lines = (ROOT / "docs" / "limits.md").read_text("utf-8").splitlines()
    [limit] = [line.split("|")[2] for line in lines if line.startswith(f"| {subject}")]
    assert f" {pkgutil.resolve_name(f'hornbeam.{constant}') / unit:,.0f} " in limit.replace(", ", " ")
