"""Reading CSV, TSV, Parquet and xlsx files as batches of cells.

Arrow reads CSV, because it stops at a malformed line. DuckDB's detection takes the lines above one for a title
and drops them.
"""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.cli.console import counted, note
from hornbeam.cli.options import Source
from hornbeam.cli.texts import Header, folded
from hornbeam.data.names import listing

_SEPARATORS = ",;\t|"
_TOP_ROWS = 30
_BLOCK_BYTES = 1 << 22
_BATCH_CELLS = 1 << 20
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d\s*")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?")


class Cells(NamedTuple):
    """A file's column names, and its rows as Arrow tables. The columns of a CSV file are all text."""

    header: Header
    batches: Iterator[Any]


def read_cells(source: Source, wanted: Collection[str]) -> Cells:
    """Open a table. `wanted` are names that its header should hold, which tell it from a title."""
    path, name = source.path, repr(str(source.path))
    if path.exists() and not path.is_file():
        raise ValueError(f"{name} is a folder or a pipe. Give a CSV, TSV, Parquet or xlsx file.")
    with path.open("rb") as file:
        if not file.read(1):
            raise ValueError(f"{name} is empty.")
    suffix, keys = path.suffix.lower(), {folded(name) for name in wanted}
    if suffix in (".parquet", ".pq"):
        return _read_parquet(source)
    reader = _read_workbook if suffix in (".xlsx", ".xlsm", ".xls") else _read_csv
    header, batches = reader(source, keys)
    return Cells(header, _without_foot(batches) if len(header.names) > 1 else batches)


def _read_parquet(source: Source) -> Cells:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.OSFile(str(source.path)), buffer_size=1 << 16, pre_buffer=False)
    except pa.ArrowException as error:
        raise ValueError(f"Cannot read {str(source.path)!r} as Parquet: {error}") from None
    # pandas stores an index that has no name as a column with a made-up one.
    names = [re.sub(r"^__index_level_\d+__$", "", name) for name in file.schema_arrow.names]
    batches = file.iter_batches(max(1, _BATCH_CELLS // max(1, len(names))), use_threads=False)
    return Cells(Header(names), map(pa.table, batches))


def _read_workbook(source: Source, keys: set[str]) -> Cells:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(source.path)
        if source.sheet is not None and source.sheet not in book.sheet_names:
            raise ValueError(f"The workbook has no sheet {source.sheet!r}, only {listing(book.sheet_names)}.")
        names = book.sheet_names if source.sheet is None else [source.sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
    except CalamineError as error:
        raise ValueError(f"Cannot read {str(source.path)!r} as a workbook: {error}") from None
    tops = {
        name: [list(map(_spelt, row)) for row in sheet.to_python(nrows=_TOP_ROWS)]
        for name, sheet in sheets.items()
    }
    headers = {name: _find_header(top, keys) for name, top in tops.items()}
    name = max(
        headers, key=lambda name: (headers[name].matches, not headers[name].matches and headers[name].width)
    )
    chosen = headers[name]
    if name != names[0] or sum(other.matches == chosen.matches > 0 for other in headers.values()) > 1:
        note(f"Read the sheet {name!r}, of {listing(names)}. Choose another with --sheet.")
    header = _header(tops[name], chosen, source)
    rows = [row for row in _sheet_rows(sheets[name])[chosen.row + 1 :] if any(cell != "" for cell in row)]
    columns = [_sheet_column(column) for column in zip(*rows, strict=True)]
    return Cells(header, iter([pa.table(columns, header.names)] if rows else []))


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
    """Return numbers as they are, whatever the decimal mark of the sheet's text, and all else as text."""
    values = [None if cell == "" else cell for cell in cells]
    if {type(value) for value in values} - {type(None)} in ({float}, {int}, {float, int}):
        return pa.array(values, pa.float64())
    return pa.array(map(_spelt, cells), pa.string())


def _spelt(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _read_csv(source: Source, keys: set[str]) -> Cells:
    try:
        encoding = codecs.lookup(source.encoding).name
    except LookupError:
        raise ValueError(f"There is no encoding {source.encoding!r}. Try cp1252, utf-16 or gb18030.") from None
    try:
        with io.TextIOWrapper(pa.input_stream(source.path), encoding) as text:
            lines = list(islice(iter(lambda: text.readline(_BLOCK_BYTES), ""), _TOP_ROWS))
    except UnicodeError:
        raise _encoding_error(source) from None
    csv.field_size_limit(_BLOCK_BYTES)
    # One row for each line, so that a row's position is the number of lines to skip.
    tops = {
        mark: [next(csv.reader([line.lstrip("\ufeff")], delimiter=mark), []) for line in lines]
        for mark in _SEPARATORS
    }
    headers = {mark: _find_header(top, keys) for mark, top in tops.items()}
    mark = max(headers, key=lambda mark: (headers[mark].matches, headers[mark].width))
    row = headers[mark].row
    if lines:  # a name may hold a line break
        tops[mark][row] = next(csv.reader([lines[row].lstrip("\ufeff"), *lines[row + 1 :]], delimiter=mark), [])
    header = _header(tops[mark], headers[mark], source)
    return Cells(header, _csv_batches(source, mark, row, len(header.names)))


def _csv_batches(source: Source, separator: str, skipped: int, width: int) -> Iterator[Any]:
    from pyarrow import csv as arrow_csv

    malformed = []

    def on_malformed(line: Any) -> str:
        if line.text.strip():
            malformed.append(line)
        return "error" if malformed else "skip"

    names = list(map(str, range(width)))
    reading = arrow_csv.ReadOptions(
        use_threads=False, block_size=_BLOCK_BYTES, skip_rows=skipped, column_names=names, encoding=source.encoding
    )
    # In a table of one column, an empty line is a row whose value is missing.
    parsing = arrow_csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=width > 1,
        invalid_row_handler=on_malformed,
    )
    as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        for index, batch in enumerate(arrow_csv.open_csv(pa.input_stream(source.path), reading, parsing, as_text)):
            yield pa.table(batch).slice(int(index == 0))
    except (pa.ArrowInvalid, UnicodeError) as error:
        if malformed:
            line = malformed[0]
            raise ValueError(
                f"Line {line.number} has {counted(line.actual_columns, 'field')}, but the header has {width}: "
                f"{line.text[:80]!r}. Correct or delete it. A value that holds {separator!r} needs quotes."
            ) from None
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise _encoding_error(source) from None
        raise ValueError(f"Cannot read {str(source.path)!r} as CSV. Is a quote left open? {error}") from None


def _encoding_error(source: Source) -> ValueError:
    return ValueError(
        f"{str(source.path)!r} is not {source.encoding} text. Save it as UTF-8, or name its encoding, as in "
        "--encoding cp1252 or --encoding utf-16."
    )


class _HeaderRow(NamedTuple):
    row: int
    matches: int
    width: int


def _find_header(top: list[list[str]], keys: set[str]) -> _HeaderRow:
    """Return the first row that spans the table, unless a later row of labels holds more of the wanted names."""
    if not top:
        return _HeaderRow(0, 0, 0)
    widths = [sum(bool(cell.strip()) for cell in row) for row in top]
    matches = [len(keys.intersection(map(folded, row))) for row in top]
    usual = sorted(filter(None, widths))[sum(map(bool, widths)) // 2] if any(widths) else 0
    best = next((k for k, width in enumerate(widths) if 2 * width > usual), 0)
    if matches[0] and widths[0] > 1:
        best = 0
    for k, row in enumerate(top):
        if matches[k] > matches[best] and (k < best or _holds_labels(row, top[:k] + top[k + 1 :])):
            best = k
    return _HeaderRow(best, matches[best], widths[best])


def _holds_labels(row: list[str], others: list[list[str]]) -> bool:
    repeats = any(cell and cell == twin for other in others for cell, twin in zip(row, other, strict=False))
    return not repeats and not any(map(_NUMBER.fullmatch, row))


def _header(top: list[list[str]], found: _HeaderRow, source: Source) -> Header:
    if not found.width:
        raise ValueError(f"{str(source.path)!r} is empty.")
    if titles := [row for row in top[: found.row] if any(row)]:
        start = next(filter(None, titles[0]))
        note(f"Skipped {counted(len(titles), 'row')} above the header, starting with {start[:60]!r}.")
    return Header(top[found.row])


def _without_foot(batches: Iterator[Any]) -> Iterator[Any]:
    """Drop the empty rows below the data, and check that the last row is data."""
    held: list[Any] = []
    for batch in batches:
        if _end_of_data(batch):
            yield from held
            held = []
        held += [batch] * bool(len(batch))
    if held and (end := _end_of_data(held[0])):
        _check_last_row(held[0].slice(0, end))
        yield held[0].slice(0, end)
        if empty := sum(map(len, held)) - end:
            note(f"Skipped {counted(empty, 'empty row')} at the end of the table.")


def _end_of_data(batch: Any) -> int:
    if any(str(column[-1].as_py() or "").strip() for column in batch.columns if len(column)):
        return len(batch)
    filled = [pc.not_equal(pc.utf8_trim_whitespace(column.cast(pa.string())), "") for column in batch.columns]
    return max(
        pc.max(pc.indices_nonzero(column.combine_chunks())).as_py() + 1 if pc.any(column).as_py() else 0
        for column in filled
    )


def _check_last_row(batch: Any) -> None:
    cells = [column[-1].as_py() for column in batch.columns]
    words = {k: cell for k, cell in enumerate(cells) if isinstance(cell, str) and re.search(r"[^\W\d]", cell)}
    if len(words) == 1 < len(batch):
        [(position, word)] = words.items()
        if _TOTAL.fullmatch(folded(word)) and pc.sum(pc.equal(batch[position], word)).as_py() == 1:
            raise ValueError(f"The last row is a row of totals, since it says {word!r}. Delete it.")
    # A quote that is never closed takes in the rest of the file, with its line ends and separators.
    first, *lines = str(cells[-1]).split("\n")
    if len(lines) > 1 and any(
        all(line.count(mark) >= len(cells) - 1 for line in lines if line.strip()) and mark in lines[0]
        for mark in _SEPARATORS
    ):
        raise ValueError(f"The quote before {first[:40]!r} is never closed. Close or delete it.")
