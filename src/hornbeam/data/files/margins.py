"""The rows of a sheet or a text file that are no data: repeated headers, totals, footnotes and empty rows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.data.cells import DECIMAL_MARKS, GAP_WORDS, Misfit
from hornbeam.data.files.cells import Cells, as_strings, numbers_of, shown, text_of
from hornbeam.data.files.header import TOP_ROWS, folded, tidy
from hornbeam.data.files.source import Source, counted
from hornbeam.data.schema import NUMBER

_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|sum|summe|gesamt(summe|ergebnis)?|insgesamt|total général|totaal|totale"
    r"|итого|合[计計])( \(.*\)| \d+)?:?"
)
_REMARK = re.compile(
    r'(?i)"?(```|©|[*#†‡]+ ?[^\W\d]|\(\d+ rows?\b|[(\[]\w[)\]] |(data )?(sources?|(foot)?notes?|quelle|fuente) ?:)'
)
_LETTER = re.compile(r"[^\W\d]")
_FEWEST_WORDS = 3  # of prose
_FEWEST_SUMMED = 4
_COMPARED = 2000  # rows


def only_data(cells: Cells, source: Source) -> Iterator[Any]:
    """Yield a file's batches without the rows that are no data. A row of totals is an error."""
    held: list[Any] = []
    above = None  # the latest batch that has data, and so the first of those held
    for batch in _without_headers(cells, source):
        if _end_of_data(batch, batch if above is None else above):
            yield from held
            held, above = [], batch
        held += [batch] * bool(len(batch))
    if above is not None:
        rest = pa.concat_tables(held)
        end = _end_of_data(above, above)
        _check_last_row(rest.slice(0, end))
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
            rows = [row for row in pc.indices_nonzero(alike).to_pylist() if _repeats(batch, row, names)]
            n_skipped += len(rows)
            batch = batch.take(np.delete(np.arange(len(batch)), rows)) if rows else batch
        yield batch
    if n_skipped:
        source.note(f"Skipped {counted(n_skipped, 'repeat')} of the header.")


def _repeats(batch: Any, row: int, names: list[str]) -> bool:
    return all(tidy(shown(batch[k][row].as_py())).strip('"') == name.strip('"') for k, name in enumerate(names))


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


def _check_last_row(batch: Any) -> None:
    cells = [column[-1].as_py() for column in batch.columns]
    words = {k: cell for k, cell in enumerate(cells) if isinstance(cell, str) and _LETTER.search(cell)}
    totals = [k for k, word in words.items() if _TOTAL.fullmatch(folded(word))]
    if totals and len(batch) > 1 and all(k in totals or folded(words[k]) in ("all", "na", "n/a") for k in words):
        if pc.sum(pc.equal(text_of(batch[totals[0]]), word := words[totals[0]])).as_py() == 1:
            raise ValueError(f"The last row is a row of totals, since it says {word!r}. Delete it.")
    elif len(words) <= 1 and len(filled := _filled(batch, -1)) < len(cells):
        n_sums = sum(_ends_in_its_sum(column) for column in batch.columns)
        if 2 * n_sums > len(filled) - len(words):
            raise ValueError("The last row is a row of totals, since it holds its columns' sums. Delete it.")
    # A quote that is never closed takes in the rest of the file, with its line ends and separators.
    first, *lines = str(cells[-1]).split("\n")
    if len(lines) > 1 and any(
        all(line.count(mark) >= len(cells) - 1 for line in lines if line.strip()) and mark in lines[0]
        for mark in ",;\t|"
    ):
        raise ValueError(f"The quote before {first[:40]!r} is never closed. Close or delete it.")


def _ends_in_its_sum(column: Any) -> bool:
    for mark in DECIMAL_MARKS if re.search(r"\d", shown(column[-1].as_py())) else ():
        with suppress(Misfit):
            numbers = np.nan_to_num(numbers_of(column, NUMBER.spelt(decimal=mark)))
            terms, last = numbers[:-1], numbers[-1]
            is_large = np.count_nonzero(terms) >= _FEWEST_SUMMED and abs(last) > abs(terms).max()
            if is_large and np.isclose(last, terms.sum(), rtol=1e-6):
                return True
    return False
