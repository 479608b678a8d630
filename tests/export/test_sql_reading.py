"""Each database reads a value as the schema does in Python, or refuses it by the column's name."""

import contextlib
import datetime as dt
import random
import unicodedata
from decimal import Decimal

import numpy as np
import pytest
from deployed import DATABASES, connect

from hornbeam.data.cells import Misfit
from hornbeam.data.encoding import encoder
from hornbeam.data.schema import ColumnType, Spelling
from hornbeam.export.sql.dialects import DIALECTS
from hornbeam.export.sql.reading import read_column
from hornbeam.export.sql.reading.cells import SqlCells

REFUSED, N_FAULTY = -987654321, 150
GAPS = [None, "", " NA ", "n/a", "Null", "?"]
DAY, NOON = dt.date(2024, 2, 29), dt.datetime(2024, 3, 1, 12, 0, 0, 250)
INSTANT = NOON.replace(tzinfo=dt.UTC)


def measure(kind="number", zone=None, **spelling):
    return ColumnType(kind, time_zone=zone, spelling=Spelling(**spelling))


def category(*levels, **spelling):
    return ColumnType("category", levels, spelling=Spelling(**spelling))


@pytest.fixture(scope="module", params=DATABASES)
def database(request):
    with contextlib.closing(connect(request.param)) as connection:
        if request.param != "sqlite":
            connection.execute("SET TimeZone = 'America/Denver'")
        if request.param == "postgres":
            connection.execute("SET DateStyle = 'ISO, YMD'")
        yield Database(request.param, connection)


class Database:
    def __init__(self, engine, connection):
        self.engine, self.execute = engine, connection.execute

    def store(self, sql_type, cells):
        """Fill a column from text, and return what the driver reads from it."""
        self.execute("DROP TABLE IF EXISTS cells")
        self.execute(f"CREATE TEMP TABLE cells (id INTEGER, cell {sql_type})")
        literals = ["NULL" if cell is None else DIALECTS[self.engine].label(cell) for cell in cells]
        self.execute(f"INSERT INTO cells VALUES {', '.join(f'({k}, {own})' for k, own in enumerate(literals))}")
        if sql_type == "TIMESTAMPTZ":  # older DuckDB needs pytz to hand these over
            return cells
        return [cell for (cell,) in self.execute("SELECT cell FROM cells ORDER BY id").fetchall()]

    def read(self, type_):
        expression = read_column("cell", type_, DIALECTS[self.engine], False)
        step = f"SELECT id, {expression} AS x FROM cells AS t"  # as deep in the query as an export has it
        rows = self.execute(f"WITH step AS ({step}) SELECT x FROM step ORDER BY id").fetchall()
        return [None if value is None else float(value) for (value,) in rows]

    def assert_agrees(self, type_, sql_type, cells):
        expected = [in_python(type_, cell) for cell in self.store(sql_type, cells)]
        assert REFUSED not in expected
        assert self.read(type_) == expected

    def assert_refuses(self, type_, sql_type, cell):
        self.store(sql_type, [cell])
        with pytest.raises(Exception, match=r"Column '+cell'+ holds"):
            self.read(type_)


def in_python(type_, cell):
    try:
        number = encoder(type_)(cell)
    except Misfit:
        return REFUSED
    return None if np.isnan(number) else number


SPELT = {
    "plain": (measure(), ["1", "-0.1", " 2.5\xa0", "1e-7", "+3", ".5", "123456789.123456789", "-12."]),
    "marks": (measure(missing=("-200", "-", "9.9")), ["-200", "-200.0", " - ", "9.9", "200"]),
    "point": (
        measure(decimal="point"),
        ["1,500", "1.500", "1 234.5", "1'234", "1\u2019234", "12,34,567", "(1,200)", "\u22125"],
    ),
    "comma": (measure(decimal="comma", missing=("-1.5",)), ["1.500", "1,5", "1\u202f234,56", "-1,5", "1,2E+05"]),
    "dollars": (measure(decimal="point", unit="$"), ["$29.85", "-$1,200", "$-5", "($3.10)", "$ 4", "7"]),
    "euros": (measure(decimal="comma", unit="€"), ["1,50 €", "1.234,50\xa0€", "-3€", "€2"]),
    "percent": (measure(decimal="point", unit="%"), ["5%", "0.7 %", "-33.3%", "(2%)", "0", "1,100%"]),
    "metres": (measure(unit="metres"), ["12 metres", "1.5metres", "3"]),
    "many marks": (
        measure(decimal="comma", unit="\u03bcg", missing=tuple(f"-{k},9" for k in range(30))),
        ["1,5 \xb5g", "-7,90", "-7,9", "-7,8"],
    ),
    "boolean": (measure("boolean"), ["true", "FALSE", " 1", "0.0"]),
    "iso": (measure("datetime"), ["2024-02-29", "2024-01", "1969-12-31T23:59:59.9999999", " 2000-02-29 10:30 "]),
    "zoned": (
        measure("datetime", "UTC"),
        ["2024-01-31T10:00Z", "2024-01-31 10:00:00.5-05:30", "2024-01-31 10:00+01"],
    ),
    "day first": (measure("date", date_format="%d/%m/%Y"), ["01/02/2024", "1/2/2024", "31/12/1999", "2024-03-04"]),
    "short years": (measure("date", date_format="%d.%m.%y", last_year=2031), ["21.02.24", "01.01.55", "9.9.31"]),
    "year first": (measure("date", date_format="%Y-%d-%m"), ["2024-01-02", "2024-30-11"]),
    "names": (measure("date", date_format="%b %d, %Y"), ["Feb 3, 2024", "DEC 31, 1999"]),
    "months": (measure("date", date_format="%B %Y", missing=("May 1900",)), ["March 2024", "May 1900"]),
    "touching": (measure("date", date_format="%Y%m%d"), ["20240229", "19991231"]),
    "halves": (
        measure("datetime", date_format="%m/%d/%Y %I:%M:%S %p"),
        ["1/2/2024 12:05:09 AM", "11/12/2024 1:00:00 PM"],
    ),
    "fractions": (measure("datetime", date_format="%Y/%m/%d %H:%M:%S.%f"), ["2024/01/02 03:04:05.06"]),
    "time": (measure("time"), ["09:05", "9:05:01", "23:59:59.999999", "12:30 AM", "1:02:03 PM"]),
    "duration": (measure("duration"), ["1:30:00", "2 days", "1 days 02:00:00.5", "-1 days +23:00:00"]),
}


def mutated(text, chance):
    for _ in range(chance.randint(1, 2)):
        at, new = chance.randint(0, len(text)), chance.choice([*"0123459.,-+ /:e()_|%$TZ'\"\\", "", "", ""])
        text = text[:at] + new + text[at + chance.randint(0, 1) :]
    return text


@pytest.mark.parametrize(("type_", "texts"), SPELT.values(), ids=SPELT)
def test_text_in_a_column_of_measurements(database, type_, texts, monkeypatch):
    if (database.engine, type_.kind) == ("sqlite", "duration"):
        with pytest.raises(ValueError, match="'cell' holds durations"):
            database.read(type_)
        return
    database.assert_agrees(type_, "TEXT", texts + GAPS)
    database.assert_refuses(type_, "TEXT", "12 of them")
    # With a number in place of the error, one query tries many faulty cells.
    monkeypatch.setattr(
        SqlCells, "fail", lambda cells, _: f"CASE WHEN {cells.column} IS NOT NULL THEN {REFUSED} END"
    )
    chance = random.Random(0)
    cells = database.store("TEXT", [mutated(chance.choice(texts), chance) for _ in range(N_FAULTY)])
    read = dict(zip(cells, database.read(type_), strict=True))
    taken = {cell: value for cell, value in read.items() if value != REFUSED}
    assert taken == {cell: in_python(type_, cell) for cell in taken}


COLOURS = [f"colour {k}" for k in range(20)]
CYRILLIC = "съешь же ещё этих мягких французских булок да выпей чаю"
WRITTEN = {
    "case": (
        category("fixed", "Red", "RED", "NA", "kg"),
        ["Fixed", " FIXED\t", "red", "RED", "na", "\u212ag", "x"],
    ),
    "many": (category(*COLOURS, 'a "b" \\'), ["colour 7", "Colour\xa019 ", 'A "B" \\', "colour"]),
    "accents": (
        category("Émile", "straße", "οδός", "İzmir", "izmit", CYRILLIC),
        [
            unicodedata.normalize("NFD", "ÉMILE"),
            "éMILE",
            "emile",
            "STRAẞE",
            "ΟΔΌΣ",
            "İZMIR",
            "İzmit",
            CYRILLIC.upper(),
        ],
    ),
    "marks": (category("a", "unknown", missing=("UNKNOWN",)), ["UNKNOWN", " UNKNOWN", "Unknown", "A"]),
    "intervals": (category("(0, 10]", "(10.0, 20.0]"), ["(0.0, 10.0]", "(10, 20]", "(0, 10]"]),
    "numbers": (category(1, 2.5, 0.1), ["1", "1.0", " 2.50", "0.1", "7"]),
    "marked numbers": (category(1, 1500, decimal="comma", missing=("-",)), ["1.500", "1,0", "-"]),
    "long": (category(3, 2**60, 2**60 + 1), ["3", str(2**60), str(2**60 + 1), str(2**60 + 2)]),
    "booleans": (category(False, True), ["True", "0", "FALSE"]),
    "dates": (
        category(DAY, NOON),
        ["2024-02-29", "2024-02-29 00:00:00", "2024-03-01T12:00:00.000250", "2024-01-01"],
    ),
    "instants": (category(INSTANT), ["2024-03-01 13:00:00.000250+01:00", "2024-03-01 13:00:00Z"]),
    "times": (category(dt.time(9), dt.time(9, 30)), ["09:00:00.000000", "9:30", "10:00"]),
    "every kind": (
        category(1.5, DAY, dt.time(15), "a", decimal="comma", unit="€", date_format="%d %b %Y", missing=("-",)),
        ["1,50 €", "29 Feb 2024", "3:00 PM", "A", "-"],
    ),
    "percentages": (category(0.05, 0.1, decimal="point", unit="%"), ["5%", "10.0 %", "7%"]),
    "mixed": (category(DAY, 2, 3, "5more"), ["2", "3.0", "5MORE", "2024-02-29", "other", "4"]),
}


@pytest.mark.parametrize(("type_", "texts"), WRITTEN.values(), ids=WRITTEN)
def test_text_finds_its_level(database, type_, texts):
    collation = {"sqlite": "NOCASE", "duckdb": "NOCASE.NOACCENT", "postgres": '"C"'}[database.engine]
    database.assert_agrees(type_, f"TEXT COLLATE {collation}", texts + GAPS)


NARROW = float(np.float32(0.3))
WAIT = dt.timedelta(days=-2, microseconds=5)
TYPED = [
    (measure(), "REAL", [0.1, 16.7]),
    (measure(), "DECIMAL(38, 18)", ["0.1", "1234.567", "0.07"]),
    (measure(decimal="comma", unit="€", missing=("-200", "9,9")), "DOUBLE PRECISION", [1.5, -200, 9.9]),
    (measure(missing=("9.9",)), "REAL", [9.9, 1]),
    (measure("boolean"), "BOOLEAN", [True, False]),
    (measure("boolean"), "DOUBLE PRECISION", [1.0, 0.0]),
    (measure("boolean"), "DECIMAL(3, 1)", [1, 0]),
    (measure("boolean"), "SMALLINT", [1, 0]),
    (measure("date", date_format="%d/%m/%Y", missing=("29/02/2024",)), "DATE", [DAY, dt.date(9999, 12, 31)]),
    (measure("date", missing=("2024-02-29",)), "TIMESTAMP", [DAY, NOON]),
    (measure("datetime", "Asia/Tokyo"), "TIMESTAMPTZ", [INSTANT]),
    (measure("time"), "TIME", [NOON.time()]),
    (measure("duration"), "INTERVAL", [WAIT, "14 months"]),
    (category(0.1, NARROW), "REAL", [0.1, 0.3, 0.5]),
    (category(0.1, NARROW), "DOUBLE PRECISION", [0.1, 0.3, NARROW]),
    (category(1.1, 2), "DECIMAL(5, 2)", [Decimal("1.10"), 2]),
    (category(*range(0, 60, 3)), "BIGINT", [3, 57, 4]),
    (category(3, 2**60, 2**60 + 1), "BIGINT", [3, 2**60 + 1, 2**60 + 2]),
    (category(False, True), "BOOLEAN", [True, False]),
    (category(False, True), "REAL", [1, 0]),
    (category("007", "12", "other"), "INTEGER", [7, 12, 13]),
    (category("a", missing=("-1",)), "INTEGER", [-1]),
    (category("a"), "DOUBLE PRECISION", []),
    (category(1, "many"), "BOOLEAN", [True, False]),
    (category("red", "green"), "CHAR(8)", ["red", "GREEN"]),
    (category("red     ", "RED     "), "CHAR(8)", ["red", "RED"]),
    (category("red", "é"), "BYTEA", [b"red", "É".encode(), b"x"]),
    (category("a", "\\xff\\x80"), "BYTEA", [b"a", b"\xff\x80"]),
    (category(DAY, NOON), "TIMESTAMP", [DAY, NOON, dt.date(2020, 1, 1)]),
    (category(DAY, "never"), "DATE", [DAY, dt.date(2020, 1, 1)]),
    (category("2024-02-29", "2024-03-01 12:00:00.000250"), "TIMESTAMP", [NOON]),
    (category("2024-02-29", "never"), "DATE", [DAY]),
    (category(INSTANT), "TIMESTAMPTZ", [INSTANT]),
    (category(INSTANT, "never"), "TIMESTAMPTZ", [INSTANT]),
    (category(NOON.time()), "TIME", [NOON.time(), dt.time(1)]),
    (category(WAIT, dt.timedelta(30)), "INTERVAL", [WAIT, "1 month", "1 day"]),
    (category(WAIT, "never"), "INTERVAL", [WAIT, "1 day"]),
]


@pytest.mark.parametrize(("type_", "sql_type", "cells"), TYPED, ids=[f"{t.kind} in {s}" for t, s, _ in TYPED])
def test_typed_columns(database, type_, sql_type, cells):
    if (database.engine, sql_type) == ("sqlite", "INTERVAL"):
        with pytest.raises(ValueError, match="'cell' holds durations"):
            database.read(type_)
    else:
        database.assert_agrees(type_, sql_type, [*cells, None])


@pytest.mark.parametrize(
    ("type_", "sql_type", "cell"),
    [
        (measure(), "TEXT", "1,500"),
        (measure(decimal="comma"), "TEXT", "1.5"),
        (measure(decimal="point"), "TEXT", "inf"),
        (measure("date"), "TEXT", "01/02/2024"),
        (measure("date"), "TEXT", "2023-02-29"),
        (measure("date", date_format="%j of %Y"), "TEXT", "32 of 2024"),
        (measure("datetime"), "TIMESTAMPTZ", INSTANT),
        (category(NOON), "TIMESTAMPTZ", INSTANT),
        (category("no", "yes"), "BOOLEAN", True),
        (category("a", "b"), "INTEGER", 1),
        (category(1, 2), "TEXT", "one"),
        (category(1, "many"), "TEXT", "$1"),
        (category("é", encoding="cp1252"), "BYTEA", b"\xe9"),
    ],
)
def test_refusals_name_the_column(database, type_, sql_type, cell):
    database.assert_refuses(type_, sql_type, cell)


@pytest.mark.parametrize("type_", [measure("datetime", "UTC"), category(NOON.replace(tzinfo=dt.UTC))])
def test_a_time_without_a_zone_is_never_in_the_sessions(database, type_):
    if database.engine != "sqlite":
        database.assert_refuses(type_, "TIMESTAMP", NOON)
        return
    database.store("TIMESTAMP", [NOON])  # SQLite's own times are in UTC, and do not say so
    assert database.read(type_) == [in_python(type_, NOON.replace(tzinfo=dt.UTC))]


def test_types_that_one_database_has(database):
    if database.engine == "duckdb":
        database.assert_agrees(category("a", "b"), "ENUM ('A', 'b')", ["A", "b"])
        database.assert_agrees(category("False", "True"), "BOOLEAN", [True, False])
        database.assert_refuses(category("a"), "VARCHAR[]", "[a]")
        database.store("TIMESTAMP_NS", ["1970-01-01 00:00:00.000001999", "1969-12-31 23:59:59.999999999"])
        assert database.read(measure("datetime")) == [1, -1]
    elif database.engine == "postgres":
        database.execute("CREATE DOMAIN pg_temp.short AS real")
        database.assert_agrees(measure(), "pg_temp.short", [0.1])
        database.assert_agrees(category("(0, 10]", "(10, 20]"), "NUMRANGE", ["(10,20]"])
        database.assert_agrees(category("False", "True"), "BOOLEAN", [True, False])
    else:
        database.assert_agrees(category(2, "many"), "", [2, 2.0, "2", "Many", b"many"])


@pytest.mark.parametrize(
    ("type_", "constant"),
    [(measure(), "1.5"), (measure("boolean"), "TRUE"), (category("a", 1), "'A'"), (category("a", 1), "1")],
)
def test_a_view_may_give_a_column_a_constant(database, type_, constant):
    [cell] = database.execute(f"SELECT {constant}").fetchone()
    expression = read_column("cell", type_, DIALECTS[database.engine], False)
    [value] = database.execute(f"SELECT {expression} FROM (SELECT {constant} AS cell) AS t").fetchone()
    assert value == in_python(type_, cell)


def test_the_date_style_of_postgres_changes_nothing():
    with connect("postgres") as connection:
        database = Database("postgres", connection)
        database.store("TIMESTAMP", [NOON])
        connection.execute("SET DateStyle = 'SQL, MDY'")
        assert database.read(category("never", NOON)) == [1]
        database.store("TEXT", ["01/03/2024"])
        assert database.read(category(dt.date(2024, 1, 3), NOON.date(), date_format="%d/%m/%Y")) == [1]


@pytest.mark.parametrize("type_", [category("Åke", "straße x"), measure(decimal="point", unit="£")])
def test_a_query_suits_the_encoding_that_holds_the_levels(type_):
    assert max(read_column("cell", type_, DIALECTS["postgres"], False)) <= "\xff"


def test_an_unread_column_need_not_exist(database):
    database.store("TEXT", ["anything"])
    assert database.read(ColumnType(was_empty=True)) == [None]
