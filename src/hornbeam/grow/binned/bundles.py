"""Columns of few bins, joined so that one addition serves them all.

A *bundle* has a byte for each row, whose code stands for one combination of its members' bins. One-hot columns
have few combinations, and so do any few small ones. A column of many bins is a bundle by itself.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bytes, Ints, Longs, aligned_zeros
from hornbeam.grow.binned.table import BinnedTable
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.threads import run_all

_CODES = 256
_ROWS_PER_TASK = 1 << 16


class Bundles(NamedTuple):
    by_row: Bytes  # flat: (rows, bundles)
    n_codes: Longs  # per bundle; of a lone column, its bins
    first_member: Longs  # (bundles + 1)
    column: Longs  # per member
    usual_bin: Longs  # per member: the bin that most of its bundle's codes stand for
    first_entry: Longs  # (members + 1)
    entries: Ints  # (entries, 2): each other code, and the member's bin there


class _Bundle(NamedTuple):
    codes: Bytes  # per row
    columns: list[int]
    bins: Array  # (members, codes)


def bundled(table: BinnedTable, n_leaves: int, n_threads: int) -> Bundles:
    """Join the columns from the smallest up. Taking a bundle apart at every split must cost less than it saves."""
    n_rows, bundles = table.by_column.shape[1], list[_Bundle]()
    most = min(_CODES, n_rows // n_leaves)
    for column in np.argsort(table.n_bins, kind="stable").tolist():
        codes, is_small = table.by_column[column], table.n_bins[column] <= most // 2
        if is_small and bundles and (joined := _joined(bundles[-1], column, codes, most)):
            bundles[-1] = joined
        else:
            bundles.append(_Bundle(codes, [column], np.arange(_CODES)[None]))
    members = [bins if len(bundle.columns) > 1 else bins[:1] for bundle in bundles for bins in bundle.bins]
    usual = [np.bincount(bins).argmax() for bins in members]
    entries = [np.c_[np.arange(len(bins)), bins][bins != own] for bins, own in zip(members, usual, strict=True)]
    return Bundles(
        _by_row([bundle.codes for bundle in bundles], n_threads),
        np.array([own.bins.shape[1] if own.columns[1:] else table.n_bins[own.columns[0]] for own in bundles]),
        np.cumsum([0, *(len(bundle.columns) for bundle in bundles)]),
        np.concatenate([bundle.columns for bundle in bundles]),
        np.array(usual, np.int64),
        np.cumsum([0, *map(len, entries)]),
        np.ascontiguousarray(np.concatenate(entries), np.int32),
    )


def _joined(bundle: _Bundle, column: int, bins: Bytes, most: int) -> _Bundle | None:
    codes, pairs = np.empty_like(bins), np.empty(most, np.int64)
    count = _number_pairs(bundle.codes, bins, np.full(_CODES * _CODES, -1, np.int16), pairs, codes)
    if not count:
        return None
    old, new = np.divmod(pairs[:count], _CODES)
    return _Bundle(codes, [*bundle.columns, column], np.vstack([bundle.bins[:, old], new]))


def _by_row(lines: list[Bytes], n_threads: int) -> Bytes:
    by_row = aligned_zeros((len(lines[0]), len(lines)), np.uint8)
    size = max(_ROWS_PER_TASK * 8 // len(lines), 1024)

    def write(start: int) -> None:
        by_row[start : start + size] = np.array([line[start : start + size] for line in lines]).T

    list(run_all(write, range(0, len(by_row), size), n_threads, by_row.size))
    return by_row.ravel()


@short_loop_kernel
def _number_pairs(one: Bytes, other: Bytes, code_of: Array, pairs: Longs, codes: Bytes) -> int:
    """Number the rows' pairs of bytes as they first occur. Return how many there are, or 0 if too many."""
    count = 0
    for i in range(len(codes)):
        pair = one[i] * _CODES + other[i]
        if code_of[pair] < 0:
            if count == len(pairs):
                return 0
            code_of[pair], pairs[count] = count, pair
            count += 1
        codes[i] = code_of[pair]
    return count


@helper
def unbundle(bundles: Bundles, member: int, filled: Longs, total: int, bins: Longs) -> None:
    """Add a bundle's bins, whose sum is `total`, to those of one member."""
    for k in range(bundles.first_entry[member], bundles.first_entry[member + 1]):
        word = filled[bundles.entries[k, 0]]
        bins[bundles.entries[k, 1]] += word
        total -= word
    bins[bundles.usual_bin[member]] += total
