"""The commands and their options. Each imports its work when it runs, so that ``--help`` answers at once."""

import csv
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from hornbeam import __version__
from hornbeam.cli.models import MODELS, ModelChoice, parse_settings, parse_threshold
from hornbeam.cli.options import CommandSource, DecimalChoice, Format, Roles, Task, parse_numbers
from hornbeam.cli.output.console import note

app = typer.Typer(
    add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
)


def _columns(help_text: str, *names: str) -> Any:
    return Option(*names, metavar="COLUMN", help=help_text)


ModelName = StrEnum("ModelName", {name: name for name in MODELS})  # type: ignore[misc]
Data = Annotated[Path, Argument(metavar="DATA", help="A CSV, TSV, Parquet, xlsx or ARFF file.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by 'hornbeam fit' or hornbeam.save.")]
Output = Annotated[Path | None, Option("-o", "--output", help="Where to write, if not to standard output.")]
Truth = Annotated[str | None, _columns("The true values. By default, the column fitted on.")]
Event = Annotated[str | None, _columns("For survival, the true events. By default, the column fitted on.")]
Focus = Annotated[str | None, Option(metavar="CLASS", help="The class of interest. Of two, by default the rarer.")]
HeldOut = Annotated[bool, Option("--held-out", help="None of these rows was used in the fit.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="A text file's encoding, such as cp1252 or utf-16.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet to read from a workbook.")]
Decimal = Annotated[DecimalChoice | None, Option(help="The decimal mark, where the numbers leave it open.")]
DateFormat = Annotated[str | None, Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")]
LastYear = Annotated[int | None, Option(metavar="YEAR", help="The latest year that two digits stand for.")]
Names = Annotated[str | None, Option(metavar="A,B,C", help="The columns' names, for a file with no header.")]
Missing = Annotated[list[str] | None, Option(metavar="TEXT", help="One more way to write a missing value.")]


def _source(context: typer.Context) -> CommandSource:
    """Return the source given by the parameters that every command which reads a table has."""
    given = context.params
    return CommandSource(
        Path(given["data"]),
        **{name: given[name] for name in ("encoding", "sheet", "date_format", "last_year")},
        decimal=given["decimal"] and DecimalChoice(given["decimal"]).value,
        missing=tuple(given["missing"] or ()),
        names=None if given["names"] is None else tuple(next(csv.reader([given["names"]]), ())),
    )


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context, version: Annotated[bool, Option("--version", help="Show the version.")] = False
) -> None:
    """Exact, fast decision trees and forests, straight from raw tables."""
    if context.invoked_subcommand is None:
        print(f"hornbeam {__version__}" if version else context.get_help())


@app.command()
def fit(
    context: typer.Context,
    data: Annotated[
        str,
        Argument(metavar="DATA", help="A CSV, TSV, Parquet, xlsx or ARFF file. With --scheduler, Parquet files."),
    ],
    target: Annotated[str | None, _columns("The column to predict, for any model that needs one.")] = None,
    output: Annotated[Path | None, Option("-o", "--output", help="Where to save the model.")] = None,
    model: Annotated[ModelName, Option(help="What to fit.")] = ModelName["forest"],
    task: Annotated[Task | None, Option(help="By default, inferred from the target.")] = None,
    event: Annotated[str | None, _columns("For survival: 1 where the event ended the time in --target.")] = None,
    drop: Annotated[list[str] | None, _columns("Leave a column out. May be repeated.")] = None,
    category: Annotated[list[str] | None, _columns("Read a column as categories. May be repeated.")] = None,
    weight: Annotated[str | None, _columns("How many rows each row counts for.")] = None,
    group: Annotated[
        str | None, _columns("Hold rows with one value out together, as those of a customer.")
    ] = None,
    time: Annotated[str | None, _columns("Also score the latest rows. By default, the table's date.")] = None,
    threshold: Annotated[
        str | None, Option(metavar="CLASS=P", help="Of two classes, predict this one from a probability up.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The random seed.")] = 0,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a parameter. May be repeated.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Fit a forest on this Dask cluster.")] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    last_year: LastYear = None,
    missing: Missing = None,
    names: Names = None,
) -> None:
    """Fit a model to a table, score it and save it."""
    if target is None and MODELS[model].tasks:
        context.fail("Missing option '--target'.")
    if event is not None and model == "forest":
        model = ModelName["survival"]
    if (model == "survival") != (event is not None) or (task and (task is Task.SURVIVAL) != (event is not None)):
        context.fail("--model survival and --event go together, with no other --task. --target names the time.")
    from hornbeam.cli.commands import fit as fitting

    task = task if event is None else Task.SURVIVAL
    roles = Roles(target, task, weight, tuple(drop or ()), tuple(category or ()), group, time, event)
    choice = ModelChoice(model.value, seed, parse_settings(settings or ()), parse_threshold(threshold))
    source = _source(context)
    if scheduler is None:
        fitting.fit(source, roles, choice, output)
        return
    if source != CommandSource(source.path):
        raise ValueError(
            "With --scheduler, columns keep the types that the Parquet files give them, so --encoding, --sheet, "
            "--decimal, --date-format, --last-year, --missing and --names do not apply."
        )
    from hornbeam.cli.commands import fit_on_cluster as cluster

    cluster.fit(data, roles, choice, scheduler, output)


@app.command()
def predict(
    context: typer.Context,
    model: ModelFile,
    data: Data,
    output: Output = None,
    keep: Annotated[list[str] | None, _columns("Copy a column to the output. May be repeated.")] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Add a prediction interval, at a level such as 0.9.")
    ] = None,
    quantiles: Annotated[
        str | None, Option(metavar="LEVELS", help="Add quantiles, at levels such as 0.1,0.5,0.9.")
    ] = None,
    times: Annotated[
        str | None, Option(metavar="A,B", help="Add the probability of no event by each time, such as 365,730.")
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    last_year: LastYear = None,
    missing: Missing = None,
    names: Names = None,
) -> None:
    """Write a prediction for each row of a table."""
    from hornbeam.cli.commands import predict as predicting

    lists = parse_numbers(quantiles, "--quantiles", "0.1,0.5,0.9"), parse_numbers(times, "--times", "365,730")
    extras = predicting.Extras(tuple(keep or ()), proba, interval, *lists)
    predicting.predict(model, _source(context), output, extras)


@app.command()
def evaluate(
    context: typer.Context,
    model: ModelFile,
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Write the scores as JSON.")] = False,
    held_out: HeldOut = False,
    target: Truth = None,
    event: Event = None,
    focus: Focus = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    last_year: LastYear = None,
    missing: Missing = None,
    names: Names = None,
) -> None:
    """Score a model on a table that holds the true values."""
    from hornbeam.cli.commands import evaluate as evaluating

    evaluating.evaluate(model, _source(context), evaluating.Asked(target, focus, held_out, event), as_json)


@app.command()
def report(
    context: typer.Context,
    model: ModelFile,
    data: Data,
    output: Annotated[Path, Option("-o", "--output", help="Where to write the HTML page.")],
    held_out: HeldOut = False,
    target: Truth = None,
    event: Event = None,
    focus: Focus = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    last_year: LastYear = None,
    missing: Missing = None,
    names: Names = None,
) -> None:
    """Write one page on a model, and how it does on a table."""
    from hornbeam.cli.commands import evaluate as evaluating

    evaluating.report(model, _source(context), evaluating.Asked(target, focus, held_out, event), output)


@app.command()
def show(
    model: ModelFile,
    rules: Annotated[bool, Option("--rules", help="Print the model as rules.")] = False,
    focus: Focus = None,
) -> None:
    """Describe a model, and print its tree or rules."""
    from hornbeam.cli.commands import show as showing

    showing.show(model, rules, focus)


@app.command()
def explain(
    context: typer.Context,
    model: ModelFile,
    data: Data,
    row: Annotated[int, Option(min=1, metavar="N", help="The row. The first below the header is 1.")] = 1,
    focus: Focus = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    last_year: LastYear = None,
    missing: Missing = None,
    names: Names = None,
) -> None:
    """Say why a row gets its prediction."""
    from hornbeam.cli.commands import show as showing

    showing.explain(model, _source(context), row, focus)


@app.command()
def export(
    model: ModelFile,
    to: Annotated[Format, Option(help="The format.")],
    output: Output = None,
    table: Annotated[str, Option(metavar="NAME", help="For SQL, the table to select from.")] = "data",
    dialect: Annotated[str, Option(metavar="NAME", help="For SQL: sqlite, duckdb or postgres.")] = "sqlite",
    focus: Focus = None,
) -> None:
    """Write a model as SQL, ONNX, a Graphviz graph or a picture."""
    from hornbeam.cli.commands import show as showing

    showing.export(model, to, output, {"table": table, "dialect": dialect}, focus)


@app.command()
def warmup(
    quick: Annotated[bool, Option("--quick", help="Only default trees and forests, on dense tables.")] = False,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Processes. By default, one per core.")] = None,
) -> None:
    """Compile the kernels ahead of use, as for a container image."""
    from hornbeam.cli.commands import warmup as warming

    warming.warm_up(quick, jobs or -1)


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status. An error is one line on standard error."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            status = app(list(arguments), prog_name="hornbeam", standalone_mode=False)
        sys.stdout.flush()
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except BrokenPipeError:
        raise
    except Exception as error:
        if os.environ.get("HORNBEAM_TRACEBACK"):
            raise
        note(_message(error), "Error")
        return getattr(error, "exit_code", 1)
    return status or 0


def _message(error: Exception) -> str:
    if hasattr(error, "format_message"):
        return " ".join(error.format_message().split())
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {str(error.filename)!r}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or a smaller model."
    if isinstance(error, ValueError | TypeError | OSError | ImportError | NotImplementedError):
        return str(error)
    return f"{type(error).__name__}: {error} (Set HORNBEAM_TRACEBACK=1 to see where.)"


def main() -> None:
    """The entry point."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that drafts are removed
    try:
        sys.exit(run(sys.argv[1:]))
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
