"""The predict command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from tqdm import tqdm

import hornbeam as hb
from hornbeam.arrays import Array
from hornbeam.cli.options import CommandSource
from hornbeam.cli.output.console import note
from hornbeam.cli.output.paths import check_output
from hornbeam.cli.output.tables import check_format, check_rows, write_tables
from hornbeam.cli.reading.targets import labels_of
from hornbeam.data.files.applying import Reader
from hornbeam.data.table import Table
from hornbeam.export.spelling import ANOMALY_SCORE, numbered, output_suffixes
from hornbeam.inspect.reading.models import is_isolation, score_name

_BATCH_VALUES = 1 << 19


class Extras(NamedTuple):
    """What to write beside the prediction."""

    keep: tuple[str, ...] = ()  # columns of the input
    proba: bool = False  # each class's score
    interval: float | None = None  # the level of a prediction interval
    quantiles: tuple[float, ...] = ()  # their levels
    times: tuple[float, ...] = ()  # at which to give a survival forest's curve


def predict(model_path: Path, source: CommandSource, output: Path | None, extras: Extras) -> None:
    check_output(output, [model_path, source.path])
    check_format(output)
    model = hb.load(model_path)
    _check_extras(model, extras)
    reader = Reader(model.model_.schema, source, extras.keep)
    check_rows(output, map(len, reader.cells.batches()))
    write_tables(_tables(model, reader, extras), output)
    reader.note_unseen()


def _check_extras(model: Any, extras: Extras) -> None:
    if extras.proba and model.model_.classes is None:
        other = "--times 365" if hasattr(model, "predict_survival") else "--interval 0.9"
        raise ValueError(f"--proba needs a classifier, and this model predicts numbers. Try {other}.")
    if extras.times and not hasattr(model, "predict_survival"):
        raise ValueError("--times needs a survival forest, as --model survival fits.")
    if extras.quantiles and not (hasattr(model, "predict_quantiles") and model.model_.has_quantiles):
        raise ValueError("--quantiles needs a regression forest that was fitted with --set quantiles=true.")
    if not all(0 < level < 1 for level in extras.quantiles):
        raise ValueError("--quantiles takes levels between 0 and 1, such as 0.1,0.5,0.9.")
    if extras.interval is None:
        return
    if not 0 < extras.interval < 1:
        raise ValueError(f"--interval takes a level between 0 and 1, such as 0.9, and got {extras.interval:g}.")
    if not hasattr(model, "predict_interval") or model._fit.intervals is None:
        raise ValueError(
            "--interval needs a regression forest with out-of-bag scores, as --model forest fits. Extra trees "
            "have them with --set bootstrap=true."
        )


def _tables(model: Any, reader: Reader, extras: Extras) -> Iterator[Any]:
    schema = model.model_.schema
    kept = {name: reader.header.require(name, "to keep") for name in extras.keep}
    blank = _answers(model, Table(np.full((1, schema.n_features), np.nan), schema), extras)
    if clashes := kept.keys() & blank.keys():
        raise ValueError(f"Cannot keep the column {min(clashes)!r}: the output has one of that name. Rename it.")
    width = len(kept) + len(blank) + model.model_.n_slots // 8
    is_empty = True
    with tqdm(desc="Predicting", unit=" rows", unit_scale=True, leave=False, disable=None, delay=0.5) as bar:
        for batch in reader.batches(max(1, _BATCH_VALUES // width)):
            answers = _answers(model, reader.table(batch), extras)
            yield pa.table({name: batch.cells[position] for name, position in kept.items()} | answers)
            bar.update(len(batch.cells))
            is_empty = False
    if is_empty:
        note("The table has a header, but no rows.")
        yield pa.table({name: [""] for name in kept} | blank).slice(0, 0)


def _answers(model: Any, table: Table, extras: Extras) -> dict[str, Array]:
    """Return the output's columns. With several outputs, each name ends in the output's number."""
    fitted, tags = model.model_, output_suffixes(model.n_outputs_)
    predictions = model.predict(table).reshape(table.n_rows, -1)
    columns = {f"prediction{tag}": predictions[:, output] for output, tag in enumerate(tags)}
    for name, classes in zip(list(columns), fitted.classes or (), strict=False):
        if not isinstance(classes[0], str | np.number | np.bool_) or classes.dtype.kind == "m":
            columns[name] = pa.array(labels_of(classes)).take(np.searchsorted(classes, columns[name]))
    if is_isolation(fitted):
        columns[ANOMALY_SCORE] = -model.score_samples(table)
    elif extras.proba:
        parts = fitted.by_output(fitted.scores(table, model._n_jobs))
        for tag, classes, part in zip(tags, fitted.classes, parts, strict=True):
            labels = enumerate(labels_of(classes))
            columns |= {f"{score_name(fitted)}{tag}_{label}": part[:, k] for k, label in labels}
    if extras.interval is not None:
        columns["lower"], columns["upper"] = model.predict_interval(table, extras.interval).T
    if extras.quantiles:
        found = model.predict_quantiles(table, extras.quantiles).T
        columns |= dict(zip(numbered("quantile", extras.quantiles), found, strict=True))
    if extras.times:
        found = model.predict_survival(table, extras.times).T
        columns |= dict(zip(numbered("survival", extras.times), found, strict=True))
    return columns
