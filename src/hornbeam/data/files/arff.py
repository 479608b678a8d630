"""Reading Weka's ARFF files, with the reader that scikit-learn keeps for OpenML.

SciPy's reader takes no strings, no sparse rows and no levels beyond ASCII. This one takes no dates, so they are
declared to it as strings.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from hornbeam.data.files.cells import Cells, naming, whole_if_all_are
from hornbeam.data.files.delimited import as_text, encoding_of
from hornbeam.data.files.header import Header
from hornbeam.data.files.source import Source
from hornbeam.data.schema import ColumnType, Spelling
from hornbeam.data.text import read_text

_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+("[^"]*"|'(?:\\.|[^'])*'|[^\s{]+)\s*(\{.*\}|\w+)\s*(.*)""")
_ISO_8601 = "yyyy-MM-dd'T'HH:mm:ss"
# The fields of Java's SimpleDateFormat, as strptime writes them.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "SSS": "%f", "a": "%p", "EEE": "%a"}
_DATE_FIELDS |= {java * n: f"%{own}" for java, own in zip("MdHhmsZX", "mdHIMSzz", strict=True) for n in (1, 2)}
_DATE_FIELDS |= {"XXX": "%z"}


def read_arff(source: Source, usual_encoding: str) -> Cells:
    from sklearn.externals import _arff

    dates: dict[int, str] = {}
    with as_text(source, encoding_of(source, usual_encoding)) as text:
        lines = [line.strip().lstrip("\ufeff") for line in text]
    try:
        content = _arff.load(_declarations(lines, dates, source))
    except _arff.ArffException as error:
        line = lines[error.line - 1][:80]
        # The library's own formatting fails on a line that holds a percent sign.
        reason = error.message.replace("%d", str(error.line)).replace("%%", "%")[:200]
        raise ValueError(f"Cannot read line {error.line} of {source} as ARFF: {line!r}. {reason}") from None
    names, kinds = zip(*content["attributes"], strict=True)
    columns = list(map(_column, zip(*content["data"], strict=True), kinds))
    for k, pattern in dates.items() if columns else ():
        with naming(source, names[k]):
            columns[k] = _dates(columns[k], pattern, names[k], source)
    tables = [pa.table(columns, names)] if columns else []
    return Cells(Header(names), tables.__iter__, has_typed_gaps=True)


def _declarations(lines: Iterable[str], dates: dict[int, str], source: Source) -> Iterator[str]:
    """Yield the lines with the attributes as the reader takes them, and note the date patterns by position."""
    position = 0
    for line in lines:
        if match := _ATTRIBUTE.fullmatch(line):
            name, kind, rest = match.groups()
            if kind.lower() == "relational":
                raise ValueError(f"The attribute {name} of {source} is relational. Flatten it into columns.")
            if kind.lower() == "date":
                dates[position] = rest[1:].partition(rest[0])[0] if rest[:1] in ("'", '"') else rest
            # To Weka an integer is any number, which the reader would round.
            line = f"@attribute {name} " + {"date": "string", "integer": "numeric"}.get(kind.lower(), kind)
            position += 1
        yield re.sub(r"(?i)^@relation\b.*", "@relation table", line)


def _column(cells: Sequence[Any], kind: str | list[str]) -> Any:
    if isinstance(kind, list):
        return pa.array(cells, pa.string()).dictionary_encode()
    return pa.array(cells, pa.string()) if kind == "STRING" else whole_if_all_are(pa.array(cells, pa.float64()))


def _dates(cells: Any, pattern: str, name: str, source: Source) -> Any:
    def translated(match: re.Match[str]) -> str:
        if match[1] is None and match[0] not in _DATE_FIELDS:
            raise ValueError(f"Cannot read the date format {pattern!r} of the attribute {name!r} in {source}.")
        return _DATE_FIELDS[match[0]] if match[1] is None else match[1]

    form = re.sub(r"'([^']*)'|([A-Za-z])\2*", translated, pattern or _ISO_8601)
    if "%y" in form:
        return cells  # the century is chosen as for any text
    type_ = ColumnType("datetime", time_zone="UTC" if "%z" in form else None, spelling=Spelling(date_format=form))
    values = read_text(cells, type_)
    return values if re.search("%[HI]", form) else values.cast(pa.date32())
