"""Writing files. Each appears whole or not at all, and no cell of a CSV file is a formula."""

import csv
import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.cli.console import CONTROL, printable
from hornbeam.cli.parsing import as_strings
from hornbeam.store.files import replacing

_FORMULA = r"^\s*[-+=@]"
_HARMLESS = r"^([-+]+|[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?)$"  # signs alone, and signed numbers


class _Rehearsal(Exception):
    """Ends a trial of writing, so that the draft is removed and the output stays as it was."""


def check_output(output: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy an input."""
    if output is None:
        return
    if not output.resolve().parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", os.fspath(output.parent))
    if output.is_dir():
        raise ValueError(f"The output {str(output)!r} is a folder. Name a file.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"The output {str(output)!r} is also an input. Name another file.")
    with suppress(_Rehearsal), replacing(output) as draft:
        draft.write_bytes(b"\0")  # permissions alone say nothing of a read-only or full disk
        raise _Rehearsal


def write_tables(tables: Iterator[Any], output: Path | None) -> None:
    """Write Arrow tables, at least one, as CSV, or as TSV or Parquet if the output's suffix says so."""
    if output is None:
        _write_text(tables, sys.stdout, ",")
        return
    suffix = output.suffix.lower()
    if suffix in (".xlsx", ".xls"):
        raise ValueError("Predictions are written as CSV, TSV or Parquet. Spreadsheets open a .csv file.")
    with replacing(output) as draft:
        if suffix in (".parquet", ".pq"):
            _write_parquet(tables, draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                _write_text(tables, file, "\t" if suffix == ".tsv" else ",")


def _write_parquet(tables: Iterator[Any], path: Path) -> None:
    import pyarrow.parquet as pq

    first = next(tables)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_text(tables: Iterator[Any], file: TextIO, separator: str) -> None:
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    for index, table in enumerate(tables):
        if index == 0:
            writer.writerow(_cells(pa.chunked_array([table.column_names])))
        writer.writerows(zip(*map(_cells, table.columns), strict=True))


def _cells(column: Any) -> list[Any]:
    cells = as_strings(column)
    if pa.types.is_boolean(column.type):
        cells = pc.ascii_capitalize(cells)
    elif not pa.types.is_primitive(column.type):
        cells = pc.replace_substring(cells, "\r\n", "\n")
        is_formula = pc.and_not(
            pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _HARMLESS)
        )
        if pc.any(is_formula).as_py():
            cells = pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
        if pc.any(pc.match_substring_regex(cells, CONTROL)).as_py():
            return [cell and printable(cell) for cell in cells.to_pylist()]
    return list(cells.to_numpy(zero_copy_only=False))
