"""The public reader of files."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from hornbeam.data.cells import DECIMAL_MARKS
from hornbeam.data.files.applying import Batch, Reader
from hornbeam.data.files.formats import read_cells
from hornbeam.data.files.header import Wanted
from hornbeam.data.files.learning import Columns
from hornbeam.data.files.source import Source
from hornbeam.data.schema import DecimalMark
from hornbeam.warning import warn


def read_table(
    path: str | os.PathLike[str],
    *,
    model: Any = None,
    keep: str | Iterable[str] = (),
    drop: str | Iterable[str] = (),
    category: str | Iterable[str] = (),
    names: Iterable[str] | None = None,
    missing: Any = (),
    decimal: DecimalMark | None = None,
    date_format: str | None = None,
    last_year: int | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, xlsx or ARFF file as the hornbeam command does.

    Each column gets the type that its cells have or spell: numbers, booleans, dates, times or categories. What the
    command would print as a note, such as a title that was skipped, is a warning.

    Parameters
    ----------
    path : str or path
        The file. Its suffix chooses the reader.
    model : fitted hornbeam estimator, optional
        Read the file as ``hornbeam predict`` does: only the model's columns, with its types and levels. Where the
        file allows two readings, that of the command's training file decides.
    keep : str or list of str
        With `model`, more columns to read, such as the target.
    drop : str or list of str
        Without `model`, columns to leave out.
    category : str or list of str
        Columns to read as categories, whatever they hold. Among their words, ``NA`` is one too.
    names : list of str, optional
        The names of the columns, for a file that has no header.
    missing : str, number or list of those
        More ways to write a missing value. A number stands for itself however it is written.
    decimal : "point" or "comma", optional
        The decimal mark of numbers that are written as text.
    date_format : str, optional
        How dates are written, such as ``%d/%m/%Y``.
    last_year : int, optional
        The latest year that two digits stand for.
    encoding : str, optional
        That of a text file, if it is not UTF-8.
    sheet : str, optional
        The sheet of a workbook.

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    ValueError
        If a cell does not fit its column, or the file allows two readings. Rows count from 1, below the header.
    """
    if decimal not in (None, *DECIMAL_MARKS):
        raise ValueError(f"decimal takes 'point' or 'comma', and got {decimal!r}.")
    keep, drop, category, missing = map(_listed, (keep, drop, category, missing))
    if drop if model is not None else keep:
        raise ValueError("keep adds columns to those of a model, and drop leaves them out where there is none.")
    if model is not None and not hasattr(type(model), "model_"):
        raise TypeError(f"model takes a fitted hornbeam estimator, and got a {type(model).__name__}.")
    given_names = None if names is None else _listed(names)
    source = Source(Path(path), encoding, sheet, decimal, date_format, last_year, missing, given_names)
    frame = _read(source, drop, category) if model is None else _read_for(model, source, keep, category)
    for note in source.notes:
        warn(note)
    return frame


def _listed(given: Any) -> tuple[str, ...]:
    return tuple(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))


def _read(source: Source, drop: tuple[str, ...], category: tuple[str, ...]) -> pd.DataFrame:
    cells = read_cells(source, Wanted((*drop, *category)))
    left_out = {cells.header.require(name, "to drop") for name in drop}
    columns = Columns(source, cells, category, left_out)
    return pd.DataFrame({name: one.values for name, one in columns.read(columns.named(left_out)).items()})


def _read_for(model: Any, source: Source, keep: tuple[str, ...], category: tuple[str, ...]) -> pd.DataFrame:
    reader = Reader(model.model_.schema, source, keep)
    kept = [reader.header.require(name, "to keep") for name in keep]
    batches = [batch.cells for batch in reader.batches()]
    unused = set(range(len(reader.header.names))).difference(kept, reader.positions)
    others = Columns(source, reader.cells._replace(batches=batches.__iter__), category, unused).read(kept)
    frame = reader.frame(Batch(pa.concat_tables(batches), 0))
    reader.note_unseen()
    return frame.assign(**{name: one.values for name, one in others.items() if name not in frame})
