"""Reading CSV, TSV and the like.

Arrow reads them, because it stops at a malformed line. DuckDB's detection takes the lines above one for a title
and drops them.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.data.files.cells import Cells
from hornbeam.data.files.header import TOP_ROWS, Wanted, find_header, read_header
from hornbeam.data.files.margins import is_remark, note_footnotes
from hornbeam.data.files.source import Source, counted, suffixes

_SEPARATORS = ",;\t|"
_BLOCK_BYTES = 1 << 22
_QUOTED = re.compile(r'"[^"]*("|$)')
_SPACED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+\s*')  # as R's write.table has them
_NOT_TEXT = re.compile(r"NA|NaN|Inf|(?i:true|false)|\d[eETZ]")


class _Layout(NamedTuple):
    encoding: str
    separator: str
    width: int
    n_titles: int  # lines
    has_header: bool
    quotes_text: bool


def read_delimited(source: Source, wanted: Wanted, usual_encoding: str) -> Cells:
    encoding = encoding_of(source, usual_encoding)
    with as_text(source, encoding) as text:
        lines = [line.lstrip("\ufeff") for line in islice(iter(lambda: text.readline(_BLOCK_BYTES), ""), TOP_ROWS)]
    csv.field_size_limit(_BLOCK_BYTES)
    marks = " " if lines and _SPACED_NAMES.fullmatch(lines[0]) else _SEPARATORS
    # One row for each line, so that a row's position is the number of lines to skip.
    tops = {mark: [next(csv.reader([line], delimiter=mark), []) for line in lines] for mark in marks}
    short = [mark for mark in marks if _lacks_row_names(tops[mark], lines, mark)]
    for mark in short:
        tops[mark][0].insert(0, "")
    headers = {mark: find_header(top, wanted) for mark, top in tops.items()}
    # Without a header, decimal commas would split the rows into more fields than their semicolons do.
    mark = max(headers, key=lambda mark: (headers[mark].matches, _is_even(tops[mark]), headers[mark].width))
    row = headers[mark].row
    if lines and mark not in short:  # a name may hold a line break
        tops[mark][row] = next(csv.reader(lines[row:], delimiter=mark), [])
    header, n_above = read_header(tops[mark], headers[mark], source, wanted)
    n_titles = 1 if mark in short else min(row, n_above)
    layout = _Layout(
        encoding, mark, len(header.names), n_titles, n_above > n_titles, _quotes_text(lines[min(row, n_above) :])
    )
    return Cells(header, lambda: _batches(source, layout), mark, has_typed_gaps=layout.quotes_text)


def _lacks_row_names(top: list[list[str]], lines: list[str], mark: str) -> bool:
    """Return whether each row starts with its name, for which the header has no field. R writes so."""
    rows = list(filter(None, top[1:]))
    is_quoted = all(line.startswith('"') for line in lines if line.strip())
    are_longer = all(len(row) == len(top[0]) + 1 > 1 for row in rows) and any(row[-1] for row in rows)
    return is_quoted and are_longer and len({row[0] for row in rows}) == len(rows)


def _is_even(top: list[list[str]]) -> bool:
    """Return whether a separator cuts all lines alike, and leaves no semicolon or tab in the first."""
    rows = list(filter(None, top))
    return len(set(map(len, rows))) == 1 < len(rows[0]) and not re.search("[;\t]", "".join(rows[0]))


def _quotes_text(lines: list[str]) -> bool:
    """Return whether all text is in quotes, and numbers or gaps are not. R writes so."""
    bare = _QUOTED.sub("", "".join(lines))
    has_words = re.search(r"[^\W\d]", _NOT_TEXT.sub("", bare))
    return '"' in "".join(lines[1:]) and not has_words and bool(re.search(r"\d|NA", bare))


def _stream(source: Source) -> Any:
    return pa.input_stream(source.path, suffixes(source.path)[1])


def encoding_of(source: Source, usual: str) -> str:
    """Return a file's encoding. Text in another one is hardly ever valid UTF-8, so that overrules the usual."""
    with _stream(source) as stream:
        if not source.encoding and stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            return "utf-16"
    if source.encoding or usual == "utf-8":
        return source.encoding or usual
    decode = codecs.getincrementaldecoder("utf-8")().decode
    with _stream(source) as stream:
        while block := stream.read(_BLOCK_BYTES):
            try:
                if "\0" in decode(block):  # UTF-16 without a byte-order mark
                    return usual
            except UnicodeError:
                return usual
    return "utf-8"


@contextmanager
def as_text(source: Source, encoding: str) -> Iterator[TextIO]:
    try:
        with io.TextIOWrapper(_stream(source), encoding) as text:
            yield text
    except UnicodeError:
        raise _encoding_error(source, encoding) from None


def _encoding_error(source: Source, encoding: str) -> ValueError:
    return ValueError(
        f"{source} is not {encoding} text. Save it as UTF-8, or name its encoding, as in "
        f"{source.option('encoding', 'cp1252')} or {source.option('encoding', 'utf-16')}."
    )


class _OddLines:
    """The lines with another number of fields than the header. Only blank ones and footnotes are no error."""

    def __init__(self, layout: _Layout) -> None:
        self._layout, self._n_blank = layout, 0
        self.lines: list[Any] = []
        self.n_rows_before = 0  # the first of them, with the header

    def __call__(self, line: Any) -> str:
        if not line.text.strip():
            self._n_blank += 1
            return "skip"
        if not self.lines:
            self.n_rows_before = line.number - 1 - self._layout.n_titles - self._n_blank
        self.lines.append(line)
        is_footnote = len(self.lines) > 1 or is_remark(line.text, may_be_prose=line.actual_columns == 1)
        return "skip" if is_footnote and len(self.lines) <= TOP_ROWS else "error"

    def error(self) -> ValueError:
        line, layout = self.lines[0], self._layout
        return ValueError(
            f"Line {line.number} has {counted(line.actual_columns, 'field')}, but the header has {layout.width}: "
            f"{line.text[:80]!r}. Correct or delete it. A value that holds {layout.separator!r} needs quotes."
        )


def _refuse_open_quotes(cells: Any, layout: _Layout) -> None:
    """A stray quote takes in the rows up to the next one, so its cell has a row's separators for each line break.

    Text that is quoted on purpose does so only by chance, and then few of the column's cells with breaks do.
    """
    if np.frombuffer(cells.buffers()[2] or b"", np.uint8).min(initial=255) > ord("\r"):
        return
    breaks = pc.count_substring_regex(cells, r"[\r\n][^\r\n]")
    cells, breaks = (column.filter(pc.greater(breaks, 0)) for column in (cells, breaks))
    n_marks, mark = pc.count_substring(cells, layout.separator), re.escape(layout.separator)
    are_rows = pc.equal(n_marks, pc.multiply(breaks, layout.width - 1))
    if layout.separator != "\t":  # prose has these too, but before a space
        are_rows = pc.and_(
            are_rows, pc.and_(pc.greater(n_marks, 1), pc.match_substring_regex(cells, rf"{mark}\S"))
        )
    if 2 * are_rows.true_count > len(cells):
        first = cells.filter(are_rows)[0].as_py().splitlines()[0]
        raise ValueError(f"The quote before {first[:40]!r} is never closed in its row. Close or delete it.")


def _batches(source: Source, layout: _Layout) -> Iterator[Any]:
    from pyarrow import csv as arrow_csv

    names, odd, n_rows = list(map(str, range(layout.width))), _OddLines(layout), 0
    reading = arrow_csv.ReadOptions(
        use_threads=False,
        block_size=_BLOCK_BYTES,
        skip_rows=layout.n_titles,
        column_names=names,
        encoding=layout.encoding,
    )
    # In a table of one column, an empty line is a row whose value is missing.
    parsing = arrow_csv.ParseOptions(
        delimiter=layout.separator,
        newlines_in_values=True,
        ignore_empty_lines=layout.width > 1,
        invalid_row_handler=odd,
    )
    converting = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.large_string()),
        null_values=["", "NA"],
        strings_can_be_null=layout.quotes_text,
        quoted_strings_can_be_null=False,
    )
    try:
        for batch in arrow_csv.open_csv(_stream(source), reading, parsing, converting):
            table = pa.table(batch).slice(int(layout.has_header and not n_rows))
            n_rows += len(batch)
            if odd.lines and n_rows > odd.n_rows_before:
                raise odd.error()
            for column in batch.columns:
                _refuse_open_quotes(column, layout)
            yield table
    except (pa.ArrowInvalid, UnicodeError) as error:
        if odd.lines:
            raise odd.error() from None
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise _encoding_error(source, layout.encoding) from None
        raise ValueError(f"Cannot read {source} as CSV. Is a quote left open? {error}") from None
    note_footnotes([line.text for line in odd.lines], source)
