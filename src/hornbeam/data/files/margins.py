"""The rows of a sheet or a text file that are no data: repeated headers, totals, footnotes and empty rows."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.data.cells import DECIMAL_MARKS, GAP_WORDS, Misfit
from hornbeam.data.files.cells import Cells, as_strings, numbers_of, shown, text_of
from hornbeam.data.files.header import TOP_ROWS, folded, tidy
from hornbeam.data.files.source import Source, counted
from hornbeam.data.schema import NUMBER, ColumnType

_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|sum|summe|gesamt(summe|ergebnis)?|insgesamt|total général|totaal|totale"
    r"|итого|合[计計])( \(.*\)| \d+)?:?"
)
_MEAN = re.compile(r"\b(average|avg|mean|durchschnitt|mittelwert|moyenne|promedio)\b")
_SUMMARY = re.compile(rf"{_MEAN.pattern}|\b({_TOTAL.pattern}|median|min(imum)?|max(imum)?|count|st(d|dev))\b")
_REMARK = re.compile(
    r'(?i)"?(```|©|[*#†‡]+ ?[^\W\d]|\(\d+ rows?\b|[(\[]\w[)\]] |(data )?(sources?|(foot)?notes?|quelle|fuente) ?:)'
)
_LETTER = re.compile(r"[^\W\d]")
_FEWEST_WORDS = 3  # of prose
_FEWEST_SUMMED = 4
_MOST_SUMMARIES = 8  # rows
_COMPARED = 2000  # rows


def only_data(cells: Cells, source: Source) -> Iterator[Any]:
    """Yield a file's batches without the rows that are no data. A row of totals is an error."""
    held: list[Any] = []
    above = None  # the latest batch that has data, and so the first of those held
    earlier: list[Any] = []  # the batches that were yielded last
    n_before = 0  # the rows before those
    for batch in _without_headers(cells, source):
        if _end_of_data(batch, batch if above is None else above):
            yield from held
            n_before += sum(map(len, earlier))
            earlier, held, above = held, [], batch
        held += [batch] * bool(len(batch))
    if above is not None:
        rest = pa.concat_tables(held)
        end = _end_of_data(above, above)
        _refuse_totals(pa.concat_tables([*earlier, rest.slice(0, end)]), n_before, cells, source)
        yield rest.slice(0, end)
        notes = rest.slice(end, max(0, _end_of_cells(rest) - end))
        note_footnotes([text for row in range(len(notes)) if (text := " ".join(_filled(notes, row)))], source)
        if n_empty := len(rest) - end - len(notes):
            source.note(f"Skipped {counted(n_empty, 'empty row')} at the end of the table.")


def note_footnotes(texts: list[str], source: Source) -> None:
    if texts:
        source.note(f"Skipped {counted(len(texts), 'row')} below the table, starting with {texts[0][:60]!r}.")


def is_remark(text: str, may_be_prose: bool) -> bool:
    """Return whether a line starts as footnotes do, or else is several words."""
    return bool(_REMARK.match(text.strip()) or (may_be_prose and len(text.split()) >= _FEWEST_WORDS))


def _without_headers(cells: Cells, source: Source) -> Iterator[Any]:
    """Files that were joined repeat the header, perhaps behind a byte-order mark."""
    names, n_skipped = cells.header.names, 0
    last = max((k for k, name in enumerate(names) if _LETTER.search(name)), default=None)
    for batch in cells.batches():
        if last is not None and (text := text_of(batch[last])) is not None:
            alike = pc.equal(pc.utf8_trim_whitespace(text), names[last]).combine_chunks()
            if alike.true_count and len(rows := _repeats(batch, alike, names)):
                n_skipped += len(rows)
                batch = batch.take(np.delete(np.arange(len(batch)), rows))
        yield batch
    if n_skipped:
        source.note(f"Skipped {counted(n_skipped, 'repeat')} of the header.")


def _repeats(batch: Any, alike: Any, names: list[str]) -> Any:
    """Return the rows that repeat the header. They are data if each name is a value in other rows too."""
    rows, are_values = pc.indices_nonzero(alike).to_numpy(), []
    for column, name in zip(batch.columns, names, strict=True):
        texts = as_strings(column)
        found = pc.unique(texts.take(rows)).drop_null().to_pylist()
        same = [text for text in found if tidy(text).strip('"') == name.strip('"')] + [None] * (not name)
        are_values.append(pc.is_in(texts, pa.array(same, texts.type)).to_numpy(zero_copy_only=False))
        if not len(rows := rows[are_values[-1][rows]]):
            break
    return rows[:0] if all(is_name.sum() > len(rows) for is_name in are_values) else rows


def _filled(batch: Any, row: int) -> list[str]:
    return [text for column in batch.columns if (text := shown(column[row].as_py()).strip())]


def _end_of_cells(batch: Any) -> int:
    if not len(batch) or _filled(batch, -1):
        return len(batch)
    filled = (pc.not_equal(pc.utf8_trim_whitespace(as_strings(column)), "") for column in batch.columns)
    return max(pc.max(pc.indices_nonzero(column)).as_py() + 1 if column.true_count else 0 for column in filled)


def _end_of_data(batch: Any, above: Any) -> int:
    """Return how many rows come before the first footnote, or the empty rows at the end."""
    end = _end_of_cells(batch)
    for row in reversed(range(max(0, end - TOP_ROWS), end)):
        filled = _filled(batch, row)
        if len(filled) > 1:
            break
        if filled and _is_footnote(batch, row, above.slice(0, row) if above is batch else above):
            end = _end_of_cells(batch.slice(0, row))
    return end


def _is_footnote(batch: Any, row: int, above: Any) -> bool:
    """A row with one cell may be data with many gaps, so the cell must be unlike those above it."""
    text, column = shown(batch[0][row].as_py()).strip(), as_strings(above[0][:_COMPARED])
    others = [cell for cell in column.to_pylist() if cell and not _TOTAL.fullmatch(folded(cell))]
    if is_remark(text, may_be_prose=False):
        return bool(len(above)) and 2 * sum(is_remark(cell, False) for cell in others) <= len(others)
    if not others or not _LETTER.search(text) or text.lower() in GAP_WORDS:
        return False
    # After an empty row, one more key is data, but not a sentence or a word below numbers.
    if row and not _filled(batch, row - 1) and (is_remark(text, True) or not any(map(_LETTER.search, others))):
        return True
    # Of two columns, one is often a text and the other its label.
    most_words = max(len(cell.split()) for cell in others) * (2 if batch.num_columns == 2 else 1)
    return len(others) > 1 and is_remark(text, may_be_prose=True) and len(text.split()) > most_words


def _refuse_totals(batch: Any, n_before: int, cells: Cells, source: Source) -> None:
    """Go up from the last row for as long as the rows have labels such as "Average", which no other row has."""
    for row in reversed(range(max(not n_before, len(batch) - _MOST_SUMMARIES), len(batch))):
        values, filled = [column[row].as_py() for column in batch.columns], _filled(batch, row)
        words = {
            k: folded(cell) for k, cell in enumerate(values) if isinstance(cell, str) and _LETTER.search(cell)
        }
        labels = [
            k
            for k, word in words.items()
            if _SUMMARY.search(word) and pc.sum(pc.equal(text_of(batch[k]), values[k])).as_py() == 1
        ]
        is_total = any(_TOTAL.fullmatch(words[k]) for k in labels) and all(
            k in labels or word in ("all", "na", "n/a") for k, word in words.items()
        )
        if not is_total and (labels or (len(words) <= 1 and len(filled) < len(values))):
            # A gap alone is too common to read the file again for.
            batches, n_rows = (_without_headers(cells, source), n_before + row) if labels else ([batch], row)
            n_sums = _count_sums(batch.slice(row, 1), batches, n_rows, " ".join(words[k] for k in labels))
            is_total = 2 * n_sums > len(filled) - len(words)
        if is_total:
            start = f"Row {n_before + row + 1:,}, which starts with {filled[0][:40]!r},"
            raise ValueError(f"{start} is a row of totals or averages. Delete it.")
        if not labels:
            return


def _count_sums(row: Any, batches: Iterable[Any], n_rows: int, label: str) -> int:
    """Return how many of a row's cells are the sum of their column's first rows, or the mean if it says so."""
    lasts: dict[tuple[int, ColumnType], float] = {}
    for k, column in enumerate(row.columns):
        for mark in DECIMAL_MARKS if re.search(r"\d", text := shown(column[0].as_py())) else ():
            with suppress(Misfit):
                type_ = NUMBER.spelt(decimal=mark, unit="%" * ("%" in text))
                lasts[k, type_] = float(numbers_of(column, type_)[0])
    tallies: dict[tuple[int, ColumnType], list[Any]] = {key: [] for key in lasts}
    for batch in batches if lasts else ():
        for k, type_ in list(tallies):
            try:
                terms = numbers_of(batch[k].slice(0, max(0, n_rows)), type_).astype(float)
                terms = terms[~np.isnan(terms)]
                tallies[k, type_].append(
                    (terms.sum(), len(terms), np.count_nonzero(terms), abs(terms).max(initial=0))
                )
            except Misfit:
                del tallies[k, type_]
        n_rows -= len(batch)
    found = set()
    for key, tally in tallies.items():
        (total, n_terms, n_nonzero, _), last = np.sum(tally, axis=0), lasts[key]
        is_large = n_nonzero >= (2 if label else _FEWEST_SUMMED) and abs(last) > np.max(tally, axis=0)[-1]
        rounding = 0.501 * 10.0 ** -len(f"{last:.6g}".partition(".")[2])
        is_mean = _MEAN.search(label) and n_terms >= _FEWEST_SUMMED and abs(last - total / n_terms) <= rounding
        if is_mean or (is_large and np.isclose(last, total, rtol=1e-6)):
            found.add(key[0])
    return len(found)
