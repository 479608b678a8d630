"""Growing one tree, as a series of jobs that threads share.

One thread, the leader, decides between jobs what comes next. It posts a task for each other shard, does its own,
and then any that no follower has taken. So the tree is the same, and is finished, however many take part.
"""

import math

from hornbeam.arrays import Bytes, Longs
from hornbeam.grow.binned import state as s
from hornbeam.grow.binned.cuts import ratio_of
from hornbeam.grow.binned.leaves import bound_children, finish_tree, solve_leaves
from hornbeam.grow.binned.row_tasks import (
    add_up_span,
    cut_at,
    differentiate_span,
    going_right,
    list_and_fill,
    rows_at,
    update_span,
)
from hornbeam.grow.binned.search import choose_columns, gain_in_loss, scoring_of, search_columns
from hornbeam.grow.binned.state import Boosting
from hornbeam.grow.binned.table import MISSING_BIN
from hornbeam.grow.binned.words import count_in, hessian_in, set_scale
from hornbeam.grow.greedy.frontier import pop, push
from hornbeam.jit import helper, read_flag, short_loop_kernel
from hornbeam.jit.atomics import read_shared, swap_shared
from hornbeam.jit.lanes import count_bits, larger, where
from hornbeam.model.tree import LEAF

STATUS_STEP = 16  # from one shard's status to the next, so that each has a cache line to itself
_IDLE, _POSTED, _TAKEN = range(3)
_PATIENCE = 2_000_000  # looks for a task, a millisecond or two, after which a follower returns to Python
_PROBES = 64  # runs of 64 rows that show which child is the smaller


@short_loop_kernel
def work(boosting: Boosting, thread: int, first: int, last: int, stop: Bytes) -> None:
    """As thread 0, lead from the stage `first` until `last` would begin. As another, do that shard's tasks."""
    status, n_shards = boosting.shards.status, len(boosting.shards.filled)
    stage, shard = first, n_shards
    while True:
        if thread:
            if not _await_task(status, thread, stop):
                return
            shard = thread
        else:
            shard = _take_next(status, shard, n_shards)
            if shard == n_shards:
                stage = _after(boosting) if stage == s.UNSET else stage
                if stage == last or stage == s.DONE or read_flag(stop):
                    return
                _begin(boosting, stage)
                stage, shard = s.UNSET, 0
                for other in range(1, n_shards):
                    swap_shared(status, other * STATUS_STEP, _IDLE, _POSTED)
        _do_task(boosting, shard)
        if shard:
            swap_shared(status, shard * STATUS_STEP, _TAKEN, _IDLE)


@helper
def _await_task(status: Longs, shard: int, stop: Bytes) -> bool:
    for _ in range(_PATIENCE):
        if read_shared(status, shard * STATUS_STEP) == _POSTED and swap_shared(
            status, shard * STATUS_STEP, _POSTED, _TAKEN
        ):
            return True
        if read_flag(stop):
            break
    return False


@helper
def _take_next(status: Longs, done: int, n_shards: int) -> int:
    """Take a posted task after the shard `done`. If there is none, wait for all, and return `n_shards`."""
    for shard in range(done + 1, n_shards):
        if read_shared(status, shard * STATUS_STEP) == _POSTED and swap_shared(
            status, shard * STATUS_STEP, _POSTED, _TAKEN
        ):
            return shard
    for shard in range(1, n_shards):
        while read_shared(status, shard * STATUS_STEP) != _IDLE:
            pass
    return n_shards


@helper
def _do_task(boosting: Boosting, shard: int) -> None:
    stage, shards = boosting.job[s.STAGE], boosting.shards
    if stage == s.SEARCH:
        search_columns(boosting, shard)
    elif stage == s.FILL_ROOT or stage == s.SPLIT:
        list_and_fill(boosting, shard)
    else:
        for span in range(shards.first_span[shard], shards.first_span[shard + 1]):
            if stage == s.DIFFERENTIATE:
                differentiate_span(boosting, span, shards.floats[shard])
            elif stage == s.ADD_UP:
                add_up_span(boosting, span, shards.floats[shard])
            else:
                update_span(boosting, span)


@helper
def _begin(boosting: Boosting, stage: int) -> None:
    boosting.job[s.STAGE] = stage
    if stage == s.FILL_ROOT:
        _open_root(boosting)
    elif stage == s.SPLIT:
        _open_children(boosting)
    elif stage == s.SEARCH:
        for side in range(1 + (boosting.job[s.LARGE] != s.UNSET)):
            node = boosting.job[s.SMALL + side]
            choose_columns(boosting, side, node, _may_split(boosting, node))
    elif stage == s.UPDATE:
        finish_tree(boosting)


@helper
def _after(boosting: Boosting) -> int:
    """Take in the results of the job that has ended, and return the next stage."""
    job, stage = boosting.job, boosting.job[s.STAGE]
    if stage == s.DIFFERENTIATE:
        return s.FILL_ROOT
    if stage == s.FILL_ROOT or stage == s.SPLIT:
        _count_rows(boosting)
        if job[s.SEARCHES]:
            return s.SEARCH
    elif stage == s.SEARCH:
        for k in range(1 + (job[s.LARGE] != s.UNSET)):  # from left to right, since the heap's ties go by that
            _queue_best_cut(boosting, k ^ (job[s.SMALL] > job[s.LARGE] >= 0))
    elif stage == s.ADD_UP:
        solve_leaves(boosting)
        return s.UPDATE
    else:
        return s.DONE
    return s.SPLIT if job[s.N_QUEUED] and job[s.N_NODES] + 1 < 2 * boosting.limits.max_leaves else s.ADD_UP


@helper
def _open_root(boosting: Boosting) -> None:
    job, nodes, gradients, hessians, top = boosting.job, boosting.nodes, 0.0, 0.0, 0.0
    for span in range(len(boosting.rows.sizes)):
        own = boosting.rows.sizes[span][3 * job[s.LINE] :]
        gradients, hessians, top = gradients + own[0], hessians + own[1], larger(top, own[2])
    set_scale(boosting.layout, gradients, hessians, top, boosting.scale)
    for line in range(len(boosting.free)):
        boosting.free[line] = len(boosting.free) - 1 - line
    job[s.N_FREE], job[s.N_NODES], job[s.N_QUEUED] = len(boosting.free) - 1, 1, 0
    job[s.SMALL], job[s.LARGE], job[s.SEARCHES] = 0, s.UNSET, 1
    _open_leaf(boosting, 0, 0, 0)
    nodes.depth[0], nodes.low[0], nodes.high[0] = 0, -math.inf, math.inf


@helper
def _open_leaf(boosting: Boosting, node: int, leaf: int, histogram: int) -> None:
    nodes = boosting.nodes
    nodes.links[s.FEATURE, node], nodes.links[s.CHILD, node], nodes.links[s.MISSING, node] = LEAF, 0, 0
    nodes.amounts[s.THRESHOLD, node], nodes.leaf[node], nodes.histogram[node] = math.nan, leaf, histogram


@helper
def _open_children(boosting: Boosting) -> None:
    """Split the node that gains most. The larger child keeps its rows' number and its histogram."""
    job, nodes, table, limits = boosting.job, boosting.nodes, boosting.table, boosting.limits
    node, left = pop(boosting.frontier, job[s.N_QUEUED]), job[s.N_NODES]
    column, last_bin = nodes.column[node], nodes.last_bin[node]
    job[s.N_QUEUED], job[s.N_NODES], job[s.PARENT] = job[s.N_QUEUED] - 1, left + 2, node
    nodes.links[s.FEATURE, node], nodes.links[s.CHILD, node] = table.feature[column], left
    nodes.amounts[s.THRESHOLD, node] = table.edges[column, last_bin]
    nodes.links[s.MISSING, node] = _missing_branch(boosting, node)
    nodes.word[left], nodes.word[left + 1] = nodes.left[node], nodes.word[node] - nodes.left[node]
    is_right_small = _is_right_smaller(boosting, node)
    job[s.SMALL], job[s.LARGE] = left + is_right_small, left + 1 - is_right_small
    job[s.SEARCHES] = (
        nodes.depth[node] + 1 < limits.max_depth
        and left + 3 < 2 * limits.max_leaves
        and nodes.links[s.N_ROWS, node] >= 3 * limits.min_leaf
    )
    _open_leaf(boosting, job[s.LARGE], nodes.leaf[node], nodes.histogram[node])
    _open_leaf(boosting, job[s.SMALL], (left + 1) // 2, boosting.free[job[s.N_FREE] - 1])
    if job[s.SEARCHES]:
        job[s.N_FREE] -= 1
    else:
        _release(boosting, node)
    for child in range(left, left + 2):
        nodes.parent[child], nodes.depth[child] = node, nodes.depth[node] + 1
        nodes.low[child], nodes.high[child] = -math.inf, math.inf
    if len(limits.direction):
        scoring = scoring_of(boosting, node)
        middle = (ratio_of(scoring, nodes.word[left]) + ratio_of(scoring, nodes.word[left + 1])) / 2
        bound_children(boosting, node, -limits.direction[column], middle)


@helper
def _missing_branch(boosting: Boosting, node: int) -> int:
    """Where training says nothing, missing values follow the greater Hessian."""
    nodes, missing_bin = boosting.nodes, boosting.table.missing_bin[boosting.nodes.column[node]]
    if missing_bin != MISSING_BIN:
        return int(missing_bin > nodes.last_bin[node])
    if nodes.way[node] != s.UNSET:
        return int(nodes.way[node])
    return int(2 * hessian_in(boosting.layout, nodes.left[node]) <= hessian_in(boosting.layout, nodes.word[node]))


@helper
def _is_right_smaller(boosting: Boosting, node: int) -> int:
    """Where counts may have wrapped round, some rows tell. A wrong answer only costs time."""
    n_rows, leaf_of = boosting.nodes.links[s.N_ROWS, node], boosting.rows.leaf_of
    if n_rows >> boosting.layout.count_bits == 0:
        return int(2 * count_in(boosting.layout, boosting.nodes.left[node]) > n_rows)
    cut, balance = cut_at(boosting, node), 0
    for row in range(0, len(leaf_of), larger(len(leaf_of) // _PROBES & -64, 64)):
        members = rows_at(leaf_of, row, boosting.nodes.leaf[node])
        balance += count_bits(members) - 2 * count_bits(members & going_right(cut, row, members))
    return int(balance > 0)


@helper
def _count_rows(boosting: Boosting) -> None:
    job, nodes, found, count, word = boosting.job, boosting.nodes, boosting.shards.found, 0, 0
    for shard in range(len(found)):
        count, word = count + found[shard, s.N_LISTED], word + found[shard, s.LISTED_SUM]
    n_rows = nodes.links[s.N_ROWS]
    n_rows[job[s.SMALL]] = count
    if job[s.LARGE] == s.UNSET:
        nodes.word[0] = word
        return
    n_rows[job[s.LARGE]] = n_rows[job[s.PARENT]] - count


@helper
def _may_split(boosting: Boosting, node: int) -> bool:
    return bool(boosting.nodes.links[s.N_ROWS, node] >= 2 * boosting.limits.min_leaf)


@helper
def _queue_best_cut(boosting: Boosting, side: int) -> None:
    """Ties go to the first column in the order of the bundles, and so to the first shard."""
    job, nodes, shards, best = boosting.job, boosting.nodes, boosting.shards, 0
    node = job[s.SMALL + side]
    for shard in range(1, len(shards.scores)):
        best = where(shards.scores[shard, side] > shards.scores[best, side], shard, best)
    found = shards.found[best][s.CUTS + side * s.CUT_SIZE :]
    if found[0] == s.UNSET:
        _release(boosting, node)
        return
    nodes.column[node], nodes.last_bin[node], nodes.way[node], nodes.left[node] = (
        found[0],
        found[1],
        found[2],
        found[3],
    )
    nodes.gain[node] = gain_in_loss(boosting, node, shards.scores[best, side])
    boosting.frontier.priority[node] = (
        nodes.gain[node] if boosting.limits.is_best_first else -nodes.links[s.N_ROWS, node]
    )
    push(boosting.frontier, job[s.N_QUEUED], node)
    job[s.N_QUEUED] += 1


@helper
def _release(boosting: Boosting, node: int) -> None:
    boosting.free[boosting.job[s.N_FREE]] = boosting.nodes.histogram[node]
    boosting.job[s.N_FREE] += 1
