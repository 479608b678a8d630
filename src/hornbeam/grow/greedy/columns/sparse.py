"""Sparse features: the ranks of the stored values, by column and by row. Zeros are never written out.

A large node reads the few columns that it tries. A small node, or one that has to know every feature that
varies, first regroups its own rows' values by feature, and so never pays for the width of the table.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Ints, Longs
from hornbeam.data.ranks import Ranks, rank_table
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.grow.entries import POSITION, RANK_SHIFT, Sorter, new_sorter, sort_entries
from hornbeam.grow.greedy.columns.interface import RankLookup, is_allowed
from hornbeam.jit import helper, short_loop_kernel

_IS_FILLED, _N_TOUCHED = range(2)  # the items of `Regrouped.state`


class RankedLines(NamedTuple):
    """Rows or columns. An item has a rank above, and the index along the line below, as an entry has."""

    start: Longs  # of each line's items, and the end of the last
    items: Longs  # line after line


class Regrouped(NamedTuple):
    """The current node's entries, feature by feature."""

    state: Longs  # whether it is filled, and how many features are `touched`
    touched: Ints  # the features in which some row of the node is not zero
    size: Ints  # per feature; zero unless touched
    stop: Longs  # per feature, where its entries end
    entries: Longs
    position: Ints  # per row of the table; right only for rows of the node
    sorter: Sorter  # for the features' numbers


class SparseColumns(NamedTuple):
    lookup: RankLookup  # from ranks to values
    zeros: Ints  # each feature's rank of zero
    by_column: RankedLines  # a line per feature
    by_row: RankedLines  # the same values, a line per row
    node: Regrouped  # this thread's own

    def enter(self, rows: Longs, n_probes: int) -> None:
        node, stored = self.node, 0
        for k in range(node.state[_N_TOUCHED]):
            node.size[node.touched[k]] = 0
        node.state[_IS_FILLED] = node.state[_N_TOUCHED] = 0
        for i in range(len(rows)):
            node.position[rows[i]] = i
            stored += self.by_row.start[rows[i] + 1] - self.by_row.start[rows[i]]
        if n_probes == 0 or 2 * stored < n_probes * (len(self.by_row.items) / len(self.zeros) + 1):
            _regroup(self, rows)

    def varies(self, feature: int, rows: Longs) -> bool:
        return _varies(self, feature, rows)

    def list_varying(self, rows: Longs, allowed: Longs, out: Ints) -> int:
        node, count = self.node, 0
        if not node.state[_IS_FILLED]:
            _regroup(self, rows)
        for k in range(node.state[_N_TOUCHED]):
            feature = node.touched[k]
            node.sorter.entries[count] = feature << RANK_SHIFT
            count += is_allowed(allowed, feature) and _varies(self, feature, rows)
        ordered = sort_entries(node.sorter, count)
        for k in range(count):
            out[k] = ordered[k] >> RANK_SHIFT
        return count

    def list_ranks(self, feature: int, rows: Longs, ranks: Longs) -> None:
        for i in range(len(rows)):
            ranks[i] = self.zeros[feature]
        stored = _stored(self, feature, rows)
        for k in range(len(stored)):
            ranks[stored[k] & POSITION] = stored[k] >> RANK_SHIFT

    def zero_rank(self, feature: int) -> int:
        return int(self.zeros[feature])

    def for_thread(self) -> "SparseColumns":
        """Return the same features with a workspace of their own."""
        node = _new_regrouped(len(self.by_row.start) - 1, len(self.zeros), len(self.by_row.items))
        return self._replace(node=node)


@helper
def gather_sparse(columns: SparseColumns, feature: int, rows: Longs, entries: Longs) -> int:
    """Write the entries of the rows that are not zero, in any order, and return how many there are."""
    stored = _stored(columns, feature, rows)
    for k in range(len(stored)):
        entries[k] = stored[k]
    return len(stored)


@helper
def _regroup(columns: SparseColumns, rows: Longs) -> None:
    start, items, node, n_touched = columns.by_row.start, columns.by_row.items, columns.node, 0
    for i in range(len(rows)):
        for k in range(start[rows[i]], start[rows[i] + 1]):
            node.touched[n_touched] = feature = items[k] & POSITION
            n_touched += node.size[feature] == 0
            node.size[feature] += 1
    filled = 0
    for k in range(n_touched):
        node.stop[node.touched[k]] = filled
        filled += node.size[node.touched[k]]
    for i in range(len(rows)):
        for k in range(start[rows[i]], start[rows[i] + 1]):
            feature = items[k] & POSITION
            node.entries[node.stop[feature]] = items[k] - feature + i  # the same rank, now with the position
            node.stop[feature] += 1
    node.state[_IS_FILLED], node.state[_N_TOUCHED] = 1, n_touched


@helper
def _stored(columns: SparseColumns, feature: int, rows: Longs) -> Longs:
    """Return the entries of the node's rows that are not zero in a feature."""
    start, items, node, count = columns.by_column.start, columns.by_column.items, columns.node, 0
    if node.state[_IS_FILLED]:
        stop = node.stop[feature] if node.size[feature] else 0
        return node.entries[stop - node.size[feature] : stop]
    for k in range(start[feature], start[feature + 1]):
        row = items[k] & POSITION
        position = node.position[row]
        node.entries[count] = items[k] - row + position  # the same rank, now with the position
        count += position < len(rows) and rows[position] == row
    return node.entries[:count]


@helper
def _varies(columns: SparseColumns, feature: int, rows: Longs) -> bool:
    stored, k = _stored(columns, feature, rows), 1
    if len(stored) < len(rows):
        return len(stored) > 0
    while k < len(stored) and stored[k] >> RANK_SHIFT == stored[0] >> RANK_SHIFT:
        k += 1
    return k < len(stored)


def _new_regrouped(n_rows: int, n_features: int, n_stored: int) -> Regrouped:
    return Regrouped(
        state=np.zeros(2, np.int64),
        touched=np.empty(n_features + 1, np.int32),
        size=np.zeros(n_features, np.int32),
        stop=np.empty(n_features, np.int64),
        entries=np.empty(n_stored + 1, np.int64),
        position=np.zeros(n_rows, np.int32),
        sorter=new_sorter(n_features),
    )


def encode_sparse(table: Table) -> SparseColumns:
    """Rank a sparse table's values within each feature. Zero has a rank in every feature."""
    matrix = table.values
    if np.isinf(matrix.data).any():
        raise table.infinity_error()
    if not matrix.data.all():
        matrix = matrix.copy()
        matrix.eliminate_zeros()
    n_rows, n_features, flipped = matrix.shape[0], matrix.shape[1], matrix.tocsc()
    # All values are ranked together, with a zero, which leaves only small integers to sort within each feature.
    overall = rank_table(Table(np.append(flipped.data, 0.0)[:, None], Schema(1)))
    by_column = RankedLines(flipped.indptr.astype(np.int64), flipped.indices.astype(np.int64))
    by_row = RankedLines(matrix.indptr.astype(np.int64), np.empty(matrix.nnz, np.int64))
    lookup = RankLookup(
        np.empty(matrix.nnz + n_features), np.zeros(n_features + 1, np.int64), np.empty(n_features, np.int32)
    )
    columns = SparseColumns(lookup, np.empty(n_features, np.int32), by_column, by_row, _new_regrouped(0, 0, 0))
    _rank_features(overall, columns, new_sorter(n_rows), by_row.start.copy())
    return columns


@short_loop_kernel
def _rank_features(overall: Ranks, columns: SparseColumns, sorter: Sorter, filled: Longs) -> None:
    """Fill in the lookup, the ranks of `by_column`, and all items of `by_row`. `filled` is where rows start."""
    start, items = columns.by_column
    lookup, ranks = columns.lookup, overall.ranks[0]
    for feature in range(len(columns.zeros)):
        own, values = items[start[feature] : start[feature + 1]], lookup.values[lookup.value_start[feature] :]
        for k in range(len(own) + 1):  # the last entry is the zero
            sorter.entries[k] = ranks[start[feature] + k if k < len(own) else len(ranks) - 1] << RANK_SHIFT | k
        entries, rank, previous = sort_entries(sorter, len(own) + 1), -1, -1
        for i in range(len(entries)):
            value, k = entries[i] >> RANK_SHIFT, entries[i] & POSITION
            rank, previous = rank + (value != previous), value
            if value < len(overall.values):
                values[rank], lookup.missing_rank[feature] = overall.values[value], rank + 1
            if k == len(own):
                columns.zeros[feature] = rank
            else:
                columns.by_row.items[filled[own[k]]] = rank << RANK_SHIFT | feature
                filled[own[k]] += 1
                own[k] |= rank << RANK_SHIFT
        lookup.value_start[feature + 1] = lookup.value_start[feature] + lookup.missing_rank[feature]
