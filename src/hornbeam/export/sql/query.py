"""The statement around the formulas: the user's table and columns at its start, and the result's at its end."""

from collections.abc import Hashable, Sequence
from typing import Any

from hornbeam.data.cells import plain
from hornbeam.data.names import are_counting
from hornbeam.data.schema import Schema
from hornbeam.export.formulas import predictions
from hornbeam.export.spelling import ANOMALY_SCORE, output_suffixes, unused_name
from hornbeam.export.sql.dialects import DIALECTS, Dialect
from hornbeam.export.sql.reading import read_column
from hornbeam.export.sql.steps import Steps, Term
from hornbeam.inspect.reading.models import has_formula, is_isolation, model_that
from hornbeam.model.model import Model

_MAX_BYTES = 1_000_000_000


def to_sql(
    model: Any,
    table: str | Sequence[str] = "data",
    dialect: str = "sqlite",
    *,
    keep: str | Sequence[str] = (),
    columns: Sequence[str] | None = None,
) -> str:
    """Return a SELECT statement that gives what `model` predicts for each row of a table.

    Parameters
    ----------
    model : estimator
        A fitted tree, rule set or ensemble of them.
    table : str or sequence of str, default="data"
        The table or view. A string is one name, even with dots in it; give ``("sales", "orders")`` for a table
        in a schema.
    dialect : {"sqlite", "duckdb", "postgres"}, default="sqlite"
        The database. "postgresql" works too.
    keep : str or sequence of str, default=()
        Columns of the table, such as its key, to put first in the result.
    columns : sequence of str, default=None
        The table's name for each of the model's columns. By default the fitted names or labels,
        or else x0, x1 and so on.

    Returns
    -------
    str
        The result has the column ``prediction`` and, for each class, ``probability_<class>``. Where labels do not
        make distinct names in the database, the classes' positions stand in. With several outputs, the columns
        are ``prediction_<output>`` and ``probability_<output>_<class>``. An isolation forest has ``prediction``
        and ``anomaly_score``.
    """
    fitted = model_that(has_formula, model, "to_sql")
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be 'sqlite', 'duckdb' or 'postgres'. Got {dialect!r}.")
    database, kept = DIALECTS[dialect], _listed(keep)
    names = _column_names(fitted.schema, columns)
    steps = Steps(fitted.schema, database)
    results = [(name, Term(f"k{k}", frozenset([f"k{k}"]))) for k, name in enumerate(kept)]
    results += _results(steps, fitted, database)
    _refuse_twins([name for name, _ in results], database, "Keep another column, or rename it in a view.")
    _refuse_twins([names[f] for f in sorted(steps.features)], database, "Give the table's own names as `columns`.")
    # Unless a name is qualified, SQLite reads one that the table lacks as a string.
    sources = {f"k{k}": f"t.{database.identifier(name)}" for k, name in enumerate(kept)}
    for feature in sorted(steps.features):
        type_, is_float32 = fitted.schema.type_of(feature), feature not in steps.finely_split
        sources[f"x{feature}"] = read_column(names[feature], type_, database, is_float32)
    return _statement(_select_lists(steps, sources, results, database), _listed(table), database)


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _column_names(schema: Schema, columns: Sequence[str] | None) -> Sequence[str]:
    if columns is None:
        labels = schema.labels if schema.labels and not are_counting(schema.labels) else None
        return schema.names or labels or [f"x{feature}" for feature in range(schema.n_features)]
    if len(names := _listed(columns)) != schema.n_features:
        raise ValueError(f"columns has {len(names)} names, and the model has {schema.n_features} columns.")
    return names


def _refuse_twins(names: Sequence[str], dialect: Dialect, mend: str) -> None:
    seen: dict[Hashable, int] = {}
    for position, name in enumerate(names):
        if (first := seen.setdefault(dialect.identity(name), position)) != position:
            raise ValueError(
                f"{dialect.title} cannot tell the columns {names[first]!r} and {name!r} apart. {mend}"
            )


def _results(steps: Steps, model: Model, dialect: Dialect) -> list[tuple[str, Term]]:
    """Return the name and expression of each column of the result."""
    predicted, probabilities = predictions(steps, model)
    suffixes = output_suffixes(len(predicted))
    if model.classes is None:
        return [(f"prediction{suffix}", term) for suffix, [term] in zip(suffixes, predicted, strict=True)]
    chosen = []
    shares: list[tuple[str, Term]] = []
    for suffix, classes, [term], terms in zip(suffixes, model.classes, predicted, probabilities, strict=True):
        labels = list(classes) if classes.dtype.kind in "mM" else classes.tolist()
        cases = "".join(f" WHEN {k} THEN {dialect.label(label)}" for k, label in enumerate(labels))
        chosen.append((f"prediction{suffix}", Term(f"CASE {term.text}{cases} END", term.reads)))
        names = [
            f"probability{suffix}_{plain(label) if isinstance(label, bytes) else label!s}" for label in labels
        ]
        if len(set(map(dialect.identity, names))) < len(names) or _has_nul(labels):
            names = [f"probability{suffix}_{k}" for k in range(len(labels))]
        shares += [(ANOMALY_SCORE, terms[0])] if is_isolation(model) else zip(names, terms, strict=True)
    return chosen + shares


def _has_nul(labels: list[Any]) -> bool:
    return any(isinstance(label, bytes) and 0 in label for label in labels)


def _select_lists(
    steps: Steps, sources: dict[str, str], results: list[tuple[str, Term]], dialect: Dialect
) -> list[list[str]]:
    """Return what each step selects: the columns that it makes, and those that it passes on."""
    read_last = [column for _, term in results for column in term.reads]
    end = 1 + max(map(steps.step_of, read_last), default=0)
    needed_by = dict.fromkeys(read_last, end)
    for name, (step, term) in reversed(steps.columns.items()):
        for column in term.reads if name in needed_by else ():
            needed_by[column] = max(needed_by.get(column, 0), step)
    made: list[list[str]] = [[] for _ in range(end)]
    passed: list[list[str]] = [[] for _ in range(end)]
    for name, text in (sources | {name: column.term.text for name, column in steps.columns.items()}).items():
        if name in needed_by:
            made[steps.step_of(name)].append(f"{text} AS {name}")
            for step in range(steps.step_of(name) + 1, needed_by[name]):
                passed[step].append(name)
    lists = [old + new or ["1 AS one"] for old, new in zip(passed, made, strict=True)]
    return [*lists, [f"{term.text} AS {dialect.identifier(name)}" for name, term in results]]


def _statement(lists: list[list[str]], table: list[str], dialect: Dialect) -> str:
    if (width := max(map(len, lists))) > dialect.max_columns:
        raise ValueError(
            f"The query needs {width:,} columns at once for this model's features and classes, and "
            f"{dialect.title} allows {dialect.max_columns:,}. Fit on fewer columns, or use DuckDB or ONNX."
        )
    if len(lists) > dialect.max_steps:
        raise ValueError(
            f"The query needs {len(lists):,} SELECTs, one inside another, and {dialect.title} takes about "
            f"{dialect.max_steps}. Fit fewer or smaller trees, or use ONNX."
        )
    prefix = unused_name("step", table)
    origins = [
        f"{'.'.join(map(dialect.identifier, table))} AS t",
        *(f"{prefix}{k}" for k in range(len(lists) - 1)),
    ]
    *steps, last = (_select(items, origin) for items, origin in zip(lists, origins, strict=True))
    chain = ",\n".join(f"{prefix}{k} AS {dialect.step(k, step)}" for k, step in enumerate(steps))
    statement = f"WITH {chain}\n{dialect.header}{last}"
    if len(statement) > _MAX_BYTES:
        raise ValueError(
            "The query is past 1 GB, which databases refuse. Fit fewer or smaller trees, or use ONNX."
        )
    return statement


def _select(items: list[str], origin: str) -> str:
    """An expression gets a line of its own, and the names that are passed on share one."""
    listed = ",".join(f"\n  {item}" if " " in item else f" {item}" for item in items)
    return f"SELECT{listed}\nFROM {origin}"
