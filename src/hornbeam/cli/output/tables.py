"""Writing tables. Each file appears whole or not at all, and no cell of it is a formula."""

import csv
import io
import math
import re
import sys
from collections.abc import Iterable, Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.cli.output.console import CONTROL, printable
from hornbeam.data.files.cells import as_strings, is_mixed, shown
from hornbeam.data.files.source import PARQUET_SUFFIXES, suffixes
from hornbeam.store.replacing import replacing

_FORMULA = r"^\s*[-+=@]"
_HARMLESS = r"^([-+]+|[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?)$"  # signs alone, and signed numbers
_NOT_WRITTEN = (".xls", ".xlsm", ".ods", ".arff", ".zip", ".xz", ".7z", ".tar")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS, _CELL_DIGITS = 1_048_575, 16_384, 32_767, 15
_LONG = 10**9  # from about here up, Arrow and spreadsheets would show an exponent


def check_format(output: Path | None) -> None:
    """Refuse a name that promises what would not be written."""
    suffix, compression = suffixes(output or Path())
    if suffix in _NOT_WRITTEN or (compression and suffix in (*PARQUET_SUFFIXES, ".xlsx")):
        raise ValueError(
            f"Cannot write {str(output)!r}. Predictions are written as .xlsx, .parquet, .csv or .tsv, and the "
            "last two may be compressed as .gz, .bz2 or .zst."
        )


def check_rows(output: Path | None, batch_sizes: Iterable[int]) -> None:
    """Refuse more rows than a sheet holds. They are counted only for a workbook."""
    if output and suffixes(output)[0] == ".xlsx" and any(n > _SHEET_ROWS for n in accumulate(batch_sizes)):
        raise _too_large(f"{_SHEET_ROWS:,} rows below its header")


def _too_large(limit: str) -> ValueError:
    return ValueError(f"A sheet holds at most {limit}, and the table has more. Write a .csv or .parquet file.")


def write_tables(tables: Iterator[Any], output: Path | None) -> None:
    """Write Arrow tables, at least one, as CSV or in the format that the output's suffix asks for."""
    if output is None:
        _write_text(tables, sys.stdout, ",")
        return
    suffix, compression = suffixes(output)
    with replacing(output) as draft:
        if suffix in PARQUET_SUFFIXES:
            _write_parquet(map(_unmixed, tables), draft)
        elif suffix == ".xlsx":
            _write_workbook(tables, draft)
        else:
            with io.TextIOWrapper(pa.output_stream(draft, compression), "utf-8", newline="") as file:
                _write_text(tables, file, "\t" if suffix == ".tsv" else ",")


def _unmixed(table: Any) -> Any:
    return pa.table([as_strings(part) if is_mixed(part) else part for part in table.columns], table.column_names)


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
    elif pa.types.is_float64(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= _LONG:
        is_whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), 2.0**63))
        digits = as_strings(pc.if_else(is_whole, column, None).cast(pa.int64(), safe=False))
        cells = pc.coalesce(digits, cells)  # keys are often stored as floats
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


def _write_workbook(tables: Iterator[Any], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    try:
        for index, table in enumerate(tables):
            if table.num_columns > _SHEET_COLUMNS:
                raise _too_large(f"{_SHEET_COLUMNS:,} columns")
            rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
            for row in [*[table.column_names] * (index == 0), *rows]:
                sheet.append([_filled(WriteOnlyCell(sheet), value) for value in row])
    finally:
        book.save(path)  # which also removes the library's own draft of the sheet


def _filled(cell: Any, value: Any) -> Any:
    """Return a sheet's cell with a value. What a spreadsheet would round, shift or run is written as text."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    is_moment = isinstance(value, time | timedelta) or (isinstance(value, date) and value.year >= 1900)
    if isinstance(value, bool) or (is_moment and not getattr(value, "tzinfo", None)):
        cell.value = value
    elif _is_safe_number(value):
        cell.value = shown(value)  # given a float, the library would drop its last digit
        cell.data_type = "n"
        if abs(value) >= _LONG and value == int(value):
            cell.number_format = "0"
    else:
        text = printable(str(value) if isinstance(value, Decimal) else shown(value).replace("\r\n", "\n"))
        text = re.sub("[\ufffe\uffff]", "\ufffd", text)  # XML has neither
        text = re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", text)  # the format's own escape
        if len(text) > _CELL_CHARACTERS:
            raise _too_large(f"{_CELL_CHARACTERS:,} characters in a cell")
        cell.value = text
        cell.data_type = "s"
    return cell


def _is_safe_number(value: Any) -> bool:
    if isinstance(value, Decimal):
        return len(value.normalize().as_tuple().digits) <= _CELL_DIGITS and abs(value) < 10**_CELL_DIGITS
    return isinstance(value, int | float) and abs(value) < (
        10**_CELL_DIGITS if isinstance(value, int) else math.inf
    )
