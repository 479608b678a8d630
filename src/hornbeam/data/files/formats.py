"""Opening a file with the reader that its suffix asks for, and the readers of Parquet files and workbooks."""

import codecs
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import pandas as pd
import pyarrow as pa

from hornbeam.data.files.arff import read_arff
from hornbeam.data.files.cells import Cells, shown, whole_if_all_are
from hornbeam.data.files.delimited import read_delimited
from hornbeam.data.files.header import TOP_ROWS, Header, Wanted, find_header, read_header
from hornbeam.data.files.margins import only_data
from hornbeam.data.files.source import PARQUET_SUFFIXES, Source, suffixes
from hornbeam.data.names import listing

_BATCH_CELLS = 1 << 20
_ARCHIVE_SUFFIXES = (".zip", ".xz", ".7z", ".rar", ".tar", ".tgz")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
_CELL_TYPES = {
    str: pa.string(),
    bool: pa.bool_(),
    float: pa.float64(),
    date: pa.date32(),
    datetime: pa.timestamp("us"),
    time: pa.time64("us"),
    timedelta: pa.duration("us"),
}


def read_cells(source: Source, wanted: Wanted, usual_encoding: str = "utf-8") -> Cells:
    """Open a table. Text that is not UTF-8 is in the `usual_encoding`, unless the source names its own."""
    path, (suffix, _) = source.path, suffixes(source.path)
    if path.exists() and not path.is_file():
        raise ValueError(f"{source} is a folder or a pipe. Give a CSV, TSV, Parquet, xlsx or ARFF file.")
    if suffix in _ARCHIVE_SUFFIXES:
        raise ValueError(
            f"Cannot read a {suffix} file. Unpack {source} first, or compress it as .gz, .bz2 or .zst."
        )
    with path.open("rb") as file:
        if not file.read(1):
            raise ValueError(f"{source} is empty.")
    try:
        codecs.lookup(source.encoding or "utf-8")
    except LookupError:
        raise ValueError(f"There is no encoding {source.encoding!r}. Try cp1252, utf-16 or gb18030.") from None
    if suffix in (*PARQUET_SUFFIXES, ".arff"):
        if source.names is not None:
            raise ValueError(f"{source} names its columns itself, so {source.option('names')} does not apply.")
        return read_arff(source, usual_encoding) if suffix == ".arff" else _read_parquet(source)
    is_workbook = suffix in _WORKBOOK_SUFFIXES
    cells = _read_workbook(source, wanted) if is_workbook else read_delimited(source, wanted, usual_encoding)
    if len(cells.header.names) == 1:
        return cells  # any cell may be a value
    return cells._replace(batches=lambda: only_data(cells, source))


def _read_parquet(source: Source) -> Cells:
    import pyarrow.parquet as pq

    pa.array(pd.interval_range(0, 1).array)  # makes pandas tell Arrow of its intervals and periods
    try:
        file = pq.ParquetFile(pa.OSFile(str(source.path)))
    except pa.ArrowException as error:
        raise ValueError(f"Cannot read {source} as Parquet: {error}") from None
    schema = file.schema_arrow
    # pandas stores an index that has no name as a column with a made-up one.
    names = [re.sub(r"^__index_level_\d+__$", "", name) for name in schema.names]
    # Parquet itself keeps only categories of text.
    categories = {
        column.get("field_name")
        for column in (schema.pandas_metadata or {}).get("columns", ())
        if column.get("pandas_type") == "categorical" and not (column.get("metadata") or {}).get("ordered")
    }

    def batches() -> Iterator[Any]:
        # In nanoseconds, Spark's times would end in 2262.
        options = {"buffer_size": 1 << 16, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
        reader = pq.ParquetFile(pa.OSFile(str(source.path)), metadata=file.metadata, **options)
        for batch in reader.iter_batches(max(1, _BATCH_CELLS // max(1, len(names))), use_threads=False):
            yield pa.table(list(map(_in_plain_type, batch.columns)), names)

    declared = frozenset(k for k, name in enumerate(names) if name in categories)
    return Cells(Header(names), batches, has_typed_gaps=True, categories=declared)


def _in_plain_type(column: Any) -> Any:
    """A period is its start and an interval is a level, as they are in a frame."""
    match getattr(column.type, "extension_name", None):
        case "pandas.period":
            return pa.array(column.to_pandas().dt.to_timestamp())
        case "pandas.interval":
            codes, intervals = pd.factorize(column.to_pandas())
            levels = pa.array(map(str, intervals), pa.string())
            return pa.DictionaryArray.from_arrays(codes, levels, mask=codes < 0)
    return column


def _read_workbook(source: Source, wanted: Wanted) -> Cells:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(source.path)
        if source.sheet is not None and source.sheet not in book.sheet_names:
            raise ValueError(f"The workbook has no sheet {source.sheet!r}, only {listing(book.sheet_names)}.")
        names = book.sheet_names if source.sheet is None else [source.sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
    except CalamineError as error:
        raise ValueError(f"Cannot read {source} as a workbook: {error}") from None
    tops = {
        name: [list(map(shown, row)) for row in sheet.to_python(nrows=TOP_ROWS)] for name, sheet in sheets.items()
    }
    headers = {name: find_header(top, wanted) for name, top in tops.items()}
    ranks = {name: (found.matches, 0 if found.matches else found.width) for name, found in headers.items()}
    name = max(names, key=ranks.__getitem__)
    if name != names[0] or sum(rank == ranks[name] for rank in ranks.values()) > 1:
        source.note(f"Read the sheet {name!r}, of {listing(names)}. Choose another with {source.option('sheet')}.")
    header, n_above = read_header(tops[name], headers[name], source, wanted)
    rows = [row for row in _sheet_rows(sheets[name])[n_above:] if any(cell != "" for cell in row)]
    tables = [pa.table(list(map(_sheet_column, zip(*rows, strict=True))), header.names)] if rows else []
    return Cells(header, tables.__iter__)


def _sheet_rows(sheet: Any) -> list[list[Any]]:
    """Return a sheet's rows. A cell that is merged over several rows is the value of each."""
    rows: list[list[Any]] = sheet.to_python()
    for (first, column), (last, _) in (sheet.merged_cell_ranges or ()) if rows else ():
        first, last, column = first - sheet.start[0], last - sheet.start[0], column - sheet.start[1]
        if first >= 0 and 0 <= column < len(rows[0]):
            for row in rows[first + 1 : last + 1]:
                row[column] = rows[first][column]
    return rows


def _sheet_column(cells: Sequence[Any]) -> Any:
    values = [None if cell == "" else float(cell) if type(cell) is int else cell for cell in cells]
    found = set(map(type, values))
    if {date, datetime} <= found:  # the reader gives midnight as a date
        values = [datetime.combine(value, time()) if type(value) is date else value for value in values]
        found.remove(date)
    kinds = [kind for kind in _CELL_TYPES if kind in found] or [str]
    parts = [
        whole_if_all_are(pa.array([value if type(value) is kind else None for value in values], _CELL_TYPES[kind]))
        for kind in kinds
    ]
    if len(parts) == 1:
        return parts[0]
    codes = [0 if value is None else kinds.index(type(value)) for value in values]
    return pa.UnionArray.from_sparse(pa.array(codes, pa.int8()), parts)
