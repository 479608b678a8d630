"""SQLite's cells. Each has a type of its own, dates are text, and there are no regular expressions."""

from collections.abc import Callable, Collection

from hornbeam.data.cells import DECIMAL_MARKS, SPACES
from hornbeam.data.schema import DecimalMark
from hornbeam.export.sql.reading.cells import DIGITS, SqlCells, Stored, case

_FEW_MARKS = 4
_LAKHS_AND_CRORES = ("?,??,???", "??,??,???", "?,??,??,???", "??,??,??,???")


def _characters(text: str) -> str:
    return f"char({','.join(str(ord(character)) for character in text)})"


class SQLiteCells(SqlCells):
    _chain: tuple[str, ...] = ()  # the steps of the `let` that is being written

    def holds(self, stored: Stored) -> str:
        if stored == "duration":
            raise ValueError(
                f"{self.mention} holds durations, and SQLite has none. Convert it to numbers, and fit again."
            )
        # Numbers sort before all text, and text before all blobs. The plus sign stops conversions.
        return {"number": f"+{self.column} < ''", "bytes": f"typeof({self.column}) = 'blob'"}.get(stored, "")

    def holds_text(self) -> str:
        return f"+{self.column} >= ''"

    def value(self, stored: Stored, is_expected: bool) -> str:
        return f"CAST({self.column} AS REAL)"

    def level_text(self) -> str:
        return self.text

    def hex(self) -> str:
        return f"hex({self.column})"

    def error(self, message: str) -> str:
        """Outside triggers SQLite cannot raise an error, but it quotes a bad JSON path in one."""
        return f"json_extract('{{}}', {message})"

    def let(self, name: str, value: str, body: Callable[[str], str]) -> str:
        """The parser holds only 100 open constructs, so the values within a `body` join one flat chain."""
        is_outermost, name = not self._chain, f"{name}{len(self._chain)}"
        step = len(self._chain)
        select = f"*, {value} AS {name} FROM let{step - 1}{self.dialect.fence}" if step else f"{value} AS {name}"
        self._chain += (f"let{step} AS (SELECT {select})",)
        result = body(name)
        if not is_outermost:
            return result
        chain, self._chain = self._chain, ()
        if not chain[1:]:
            return f"(SELECT {result} FROM (SELECT {select}))"
        return f"(WITH {', '.join(chain)} SELECT {result} FROM let{len(chain) - 1})"

    def without(self, value: str, numbers: Collection[float]) -> str:
        if len(numbers) <= _FEW_MARKS:
            return super().without(value, numbers)
        listed = ", ".join(map(self.dialect.number, sorted(numbers)))
        return self.let("number", value, lambda own: case([(f"{own} NOT IN ({listed})", own)]))

    def trim(self, text: str) -> str:
        return f"trim({text}, {_characters(SPACES)})"

    def lower(self, text: str) -> str:
        return f"lower({text})"

    def has_digit(self, text: str) -> str:
        return f"{text} GLOB '*[0-9\uff10-\uff19]*'"

    def replace(self, text: str, characters: str, new: str) -> str:
        for old in characters:
            text = f"replace({text}, {self.quote(old) if old.isascii() else _characters(old)}, {self.quote(new)})"
        return text

    def translate(self, text: str, old: str, new: str) -> str:
        """A call of replace for each letter would nest too deeply, so a loop goes through them."""
        if len(old) == 1:
            return self.replace(text, old, new)
        changed = f"replace(word, substr({self.quote(old)}, k, 1), substr({self.quote(new)}, k, 1))"
        return (
            f"(WITH RECURSIVE turns(word, k) AS (SELECT {text}, {len(old)} UNION ALL SELECT {changed}, k - 1 "
            "FROM turns WHERE k AND word GLOB '*[^ -~]*') SELECT word FROM turns ORDER BY k LIMIT 1)"
        )

    def split(self, text: str, body: Callable[[Callable[[int], str]], str]) -> str:
        listed = f"""'[' || replace(json_quote({text}), '|', '","') || ']'"""
        return self.let("parts", listed, lambda parts: body(lambda k: f"({parts} ->> {k})"))

    def unbracketed(self, text: str) -> str:
        def signed(own: str) -> str:
            is_negative = f"{own} GLOB '(*)' AND {own} NOT GLOB '*[0-9.,][eE]*'"
            return case([(is_negative, f"'-' || substr({own}, 2, length({own}) - 2)")], own)

        return self.let("amount", text, signed)

    def parse_number(self, text: str, mark: DecimalMark | None = None, is_percent: bool = False) -> str:
        if mark:
            point, group = DECIMAL_MARKS[mark]
            marked = self.replace(self.replace(text, group + " '", "_"), point, ".")
            return self.let(
                "grouped",
                case([(f"{text} NOT GLOB '*_*'", marked)]),
                lambda own: self._parse_grouped(own, text, is_percent),
            )
        # CAST alone would turn any text into zero. Some builds round twice in it, which a quotient avoids.
        places = f"max(length({text}) - instr({text} || '.', '.'), 0)"
        power = f"substr('1{'0' * 17}', 1, {places} + {1 + 2 * is_percent})"
        quotient = f"CAST(replace({text}, '.', '') AS INTEGER) * 1.0 / {power}"
        rounded = f"""CAST({text}{" || 'e-2'" * is_percent} AS REAL)"""
        is_short = f"length({text}) < 17 AND {text} NOT GLOB '*[^0-9.-]*'"
        return case([(f"CAST({text} AS NUMERIC) <> {text}", "NULL"), (is_short, quotient)], rounded)

    def _parse_grouped(self, text: str, original: str, is_percent: bool) -> str:
        """Read a number whose thousands are set off by underscores."""
        whole = f"replace(ltrim(substr({text}, 1, instr({text} || '.', '.') - 1), '+-'), '_', ',')"

        def is_grouped(own: str) -> str:
            shapes = " OR ".join(f"{own} GLOB '{shape}'" for shape in _LAKHS_AND_CRORES)
            is_indian = f"({shapes}) AND {own} GLOB '[1-9]*[0-9][0-9]' AND {own} NOT GLOB '*[^0-9,]*'"
            is_indian += f" AND {own} NOT GLOB '*,,*' AND {original} NOT GLOB '*[ '']*'"
            return f"{own} = printf('%,d', replace({own}, ',', '')) OR {is_indian}"

        is_valid = f"{text} NOT GLOB '*_*' OR {text} NOT GLOB '*.*_*' AND {self.let('whole', whole, is_grouped)}"
        digits = case([(is_valid, f"replace({text}, '_', '')")])
        return self.let("digits", digits, lambda own: self.parse_number(own, None, is_percent))

    def parse_moment(self, text: str, has_zone: bool) -> str:
        # strftime rounds to milliseconds, so the fraction of a second is read apart from the rest.
        zone = f"ltrim(substr({text}, 21), '{DIGITS}')"
        digits = f"substr({text}, 21, length({text}) - 20 - length({zone}))"
        day = f"substr({text}, 1, 10)"
        is_valid = (
            f"({text} GLOB '????-??-??' OR {text} GLOB '????-??-??[ T][0-2]*' AND substr({text}, 12, 2) < '24') "
            f"AND {text} > '0001' "
            f"AND (substr({text}, 9, 2) < '29' OR date({day}, '+0 days') = {day})"
        )
        if not has_zone:  # with one, a time without an offset is in UTC, as SQLite's own are
            is_valid += f" AND {text} NOT GLOB '*:*[Zz+-]*'"

        def microseconds(stamp: str) -> str:
            if has_zone:  # SQLite knows +01:00, but neither +01 nor +0100
                hours = f"substr({stamp}, 1, length({stamp}) - 2) || ':' || substr({stamp}, -2)"
                short = (f"{text} GLOB '*:*[+-]??'", f"{stamp} || ':' || '00'")
                stamp = case([short, (f"{text} GLOB '*:*[+-][0-9][0-9][0-9]?'", hours)], stamp)
            return f"strftime('%s', {stamp}) * 1000000"

        fraction = f"{microseconds(f'substr({text}, 1, 19) || {zone}')} + substr({digits} || '00000', 1, 6)"
        has_fraction = f"{text} GLOB '*:??:??.[0-9]*' AND {text} NOT GLOB '*.*.*'"
        ways = [(f"instr({text}, '.') = 0", microseconds(text)), (has_fraction, fraction)]
        return f"CAST({case([(is_valid, case(ways))])} AS REAL)"

    def parse_duration(self, text: str) -> str:
        return "NULL"
