"""Dates in a saved format. The text is rearranged into ISO 8601, since each database's own parser guesses."""

import re
from collections.abc import Callable

from hornbeam.export.sql.reading.cells import SqlCells, case

_WIDTHS = {"Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "I": 2, "M": 2, "S": 2}
_KNOWN = re.compile(r"([^%|]*(%[bBpf]|(%[YymdHIMS])+)(?!%))+[^%|]*")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_LAST_YEAR = 2068  # as in strptime


def parse_in_format(
    cells: SqlCells, text: str, form: str | None, last_year: int | None, year: str = "1900"
) -> str:
    """Return microseconds, or NULL for other text. There is no expression for a format that is not known.

    `year` stands in for one that the format lacks.
    """
    if not form or not _KNOWN.fullmatch(form) or ("%I" in form) != ("%p" in form):
        return ""
    pieces = re.split(r"((?:%.)+)", form)
    separators, groups = pieces[::2], pieces[1::2]
    barred = text
    for separator in sorted(set(separators) - {""}, key=lambda own: (-len(own), own)):
        barred = f"replace({barred}, {cells.quote(separator)}, '|')"

    def in_iso(part: Callable[[int], str]) -> str:
        parts = [part(k + bool(separators[0])) for k in range(len(groups))]
        joined = [f"{own} || {cells.quote(end)}" for own, end in zip(parts, separators[1:], strict=True)]
        tests = [f"{text} = {' || '.join([cells.quote(separators[0]), *joined])}"]
        fields: dict[str, str] = {}
        for own, group in zip(parts, groups, strict=True):
            if len(codes := group[1::2]) == 1:
                fields[codes] = own
                continue
            start = 0
            for code in codes:  # fields that touch must have all their digits
                fields[code] = f"substr({own}, {start + 1}, {_WIDTHS[code]})"
                start += _WIDTHS[code]
            tests.append(f"length({own}) = {start}")
        return case([(" AND ".join(tests), _joined(cells, fields, last_year or _LAST_YEAR, year))])

    return cells.let("iso", cells.split(barred, in_iso), lambda own: cells.parse_moment(own, False))


def _joined(cells: SqlCells, fields: dict[str, str], last_year: int, year: str) -> str:
    """Return text in ISO 8601, which is NULL or not valid unless each field is."""

    def padded(code: str, default: str) -> str:
        own = fields.get(code)
        return f"CASE length({own}) WHEN 1 THEN '0' || {own} WHEN 2 THEN {own} END" if own else f"'{default}'"

    def named(text: str, numbers: dict[str, int]) -> str:
        whens = "".join(f" WHEN '{name}' THEN '{number:02}'" for name, number in numbers.items())
        return cells.let("name", cells.lower(text), lambda own: f"CASE {own}{whens} END")

    year, month, hour = f"'{year}'", padded("m", "01"), padded("H", "00")
    if own := fields.get("Y"):
        year = case([(f"length({own}) = 4", own)])
    elif own := fields.get("y"):
        century, last = divmod(last_year, 100)
        prefix = case([(f"{own} <= '{last:02}'", f"'{century}'")], f"'{century - 1}'")
        year = case([(f"length({own}) = 2", f"{prefix} || {own}")])
    for code, length in (("b", 3), ("B", None)):
        if code in fields:
            month = named(fields[code], {name[:length]: k + 1 for k, name in enumerate(_MONTHS)})
    if "I" in fields:
        hours = {f"{k % 12 or 12:02} {'ap'[k // 12]}m": k for k in range(24)}
        hour = named(f"({padded('I', '')} || ' ' || {fields['p']})", hours)
    day = f"{year} || '-' || {month} || '-' || {padded('d', '01')}"
    clock = f"{hour} || ':' || {padded('M', '00')} || ':' || {padded('S', '00')}"
    return f"{day} || ' ' || {clock}" + (f" || '.' || {fields['f']}" if "f" in fields else "")
