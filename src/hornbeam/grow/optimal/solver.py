"""The order of work: improve a given tree from the leaves up, with rising effort, until the root is exact."""

import math
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Ints, Longs
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.optimal.batched_stumps import BatchedStumps, make_batched_stumps
from hornbeam.grow.optimal.frames import BEST, KNOWN, NO_TREE, SIZE, SolverWorkspace, make_workspace
from hornbeam.grow.optimal.nodes import Subtree, branch, unpack
from hornbeam.grow.optimal.orderings import find_orderings
from hornbeam.grow.optimal.problem import Goal, Problem, new_problem
from hornbeam.grow.optimal.search import EXHAUSTIVE, Effort, SearchTask, search
from hornbeam.grow.optimal.sequences import Sequences
from hornbeam.grow.optimal.stumps import best_stumps
from hornbeam.grow.optimal.translation import WarmStart, given_splits, to_tree
from hornbeam.model.tree import Tree
from hornbeam.threads import run_all, stop_flag

MAX_DEPTH = 10

# Each tries two or three times as many splits at a node as the one before.
_EFFORTS = tuple(
    Effort(*pair) for pair in [(1, 0), (2, 0), (4, 0), (4, 1), (8, 1), (8, 2), (16, 2), (16, 3), (32, 3), (32, 4)]
)
_ORDERINGS_PER_TASK = 8  # at depth two, where a task's orderings share the lanes of the batched stumps
_WORTH_DIVIDING = 2_000_000  # rows times pairs of orderings: a few milliseconds at depth two


class _Outcome(NamedTuple):
    """What a task was asked to beat, the best that it knows, and the splits if it found any."""

    limit: float  # the cost to beat
    cost: float  # the least known
    splits: Longs | None


def optimal_tree(data: TrainingSet, start: Tree, goal: Goal, n_jobs: int | None) -> tuple[Tree, bool]:
    """Return the best tree found, which is no worse than `start`, and whether the search finished.

    All rows must have a positive weight.
    """
    problem, given = new_problem(data, goal), given_splits(start, data.table)
    orderings = find_orderings(data.table, problem, list(given.values()), n_jobs)
    root = WarmStart(problem, start, given, orderings).subtree(0, orderings.orders)
    with stop_flag() as stop:
        solver = Solver(problem, orderings.sequences, goal.max_depth, stop, n_jobs)
        solver.compile(orderings.orders)
        timer = threading.Timer(min(goal.seconds, threading.TIMEOUT_MAX), stop.fill, [1])
        timer.daemon = True
        try:
            solver.deadline = time.monotonic() + goal.seconds
            with suppress(RuntimeError):  # Python 3.12.0 to 3.12.2 start no thread once the main one has ended
                timer.start()
            root = solver.solve(root)
        finally:
            timer.cancel()
    return to_tree(root, data, orderings), not solver.was_stopped


class Solver:
    """Improves trees until `stop` is set."""

    def __init__(
        self, problem: Problem, sequences: Sequences, depth: int, stop: Bytes, n_jobs: int | None
    ) -> None:
        self.problem, self.sequences, self.depth = problem, sequences, depth
        self.stop, self.n_jobs, self._n_orderings = stop, n_jobs, len(sequences.stored)
        self.was_stopped = False
        self.deadline = math.inf  # checked between tasks, in case there is no timer to set `stop`
        self._idle: list[tuple[BatchedStumps, SolverWorkspace]] = []
        self._tried: set[tuple[tuple[int, ...], Effort]] = set()

    def compile(self, orders: Ints) -> None:
        """Run the search on one row, so that compiling it takes none of its time."""
        if self.depth > 1:
            self._run(orders[:, :1], SearchTask(2, np.zeros(1, np.int64), EXHAUSTIVE), 0.0)

    def solve(self, root: Subtree) -> Subtree:
        """Return the best tree, or the best so far once stopped."""
        depth = self.depth
        if depth > 2:
            for stage in range(1, len(_EFFORTS) + 1) if depth > 3 else [3]:
                root = self._improve_upwards(root, (), depth, stage)
        return self._improve(root, depth, EXHAUSTIVE)

    def _improve_upwards(self, node: Subtree, path: tuple[int, ...], depth: int, stage: int) -> Subtree:
        """Improve a node's children and then the node. Nodes with fewer levels below get more effort."""
        if depth > 2 and node.children and not self.was_stopped:
            children = [
                self._improve_upwards(child, (*path, node.ordering, node.cut, side), depth - 1, stage)
                for side, child in enumerate(node.children)
            ]
            node = branch(node.orders, node.ordering, node.cut, children)
        step = (stage - 1) * (self.depth - 2) // (depth - 2) if depth > 2 else len(_EFFORTS)
        effort = _EFFORTS[step] if step < len(_EFFORTS) else EXHAUSTIVE
        if (path, effort) in self._tried:
            return node
        self._tried.add((path, effort))
        return self._improve(node, depth, effort)

    def _improve(self, node: Subtree, depth: int, effort: Effort) -> Subtree:
        """Return a cheaper tree for a node's rows if the search finds one, else the node."""
        if self.was_stopped:
            return node
        splits = np.empty(0, np.int64) if depth == 1 else self._search(node, depth, effort)
        if splits is None:
            return node
        found = unpack(self.problem, self.sequences, node.orders, splits, depth)
        return found if depth == 1 or found.cost < node.cost else node

    def _search(self, node: Subtree, depth: int, effort: Effort) -> Longs | None:
        """Share out the root's orderings among threads. The answer is the one that a single thread gives."""
        tasks, tolerance = self._tasks(node.orders, depth, effort), self.problem.tolerance
        costs = np.full(len(tasks), math.inf)

        def limit_of(task: int) -> float:
            # With limited effort a task's result depends on its limit, so that must not depend on timing.
            return float(costs[:task].min(initial=node.cost)) if effort == EXHAUSTIVE else node.cost

        def work(task: int) -> _Outcome:
            outcome = self._run(node.orders, SearchTask(depth, tasks[task], effort), limit_of(task))
            costs[task] = outcome.cost
            return outcome

        tried = min(self._n_orderings, effort.orderings) * (32 if effort == EXHAUSTIVE else 1 << effort.halvings)
        steps = node.orders.shape[1] * self._n_orderings * max(self._n_orderings // 10, 1) * tried ** (depth - 2)
        outcomes = list(run_all(work, range(len(tasks)), self.n_jobs, steps))
        winner = int((costs <= costs.min() + tolerance).argmax())
        best = outcomes[winner]
        if best.limit > limit_of(winner) + tolerance and best.splits is not None:
            # Among equally cheap trees, which one a task finds depends on its limit.
            [again] = run_all(work, [winner], 1, steps)
            best = best if self.was_stopped else again
        return best.splits

    def _tasks(self, orders: Ints, depth: int, effort: Effort) -> list[Longs]:
        """Return groups of orderings for the root, the most promising first."""
        if depth == 2 and orders.shape[1] * self._n_orderings**2 < _WORTH_DIVIDING:
            return [np.arange(self._n_orderings)]
        impurities, _ = best_stumps(self.problem, self.sequences, orders, by_impurity=True)
        ranked = impurities.argsort(kind="stable")[: effort.orderings]
        size = _ORDERINGS_PER_TASK if depth == 2 else 1
        return [ranked[start : start + size] for start in range(0, len(ranked), size)]

    def _run(self, orders: Ints, task: SearchTask, limit: float) -> _Outcome:
        if self.was_stopped:
            return _Outcome(limit, limit, None)
        if time.monotonic() > self.deadline:
            self.stop[0] = 1
        try:
            batch, work = self._idle.pop()
        except IndexError:
            batch = make_batched_stumps(self.problem)
            work = make_workspace(self.problem, self.sequences, self.depth, batch.weight.dtype, self.stop)
        depth = task.depth
        work.orders[depth - 2, : orders.size] = orders.reshape(-1)
        work.counts[depth, SIZE], work.costs[depth, BEST], work.costs[depth, KNOWN] = orders.shape[1], limit, 0
        if not search(self.problem, batch, work, task):
            self.was_stopped = True
        splits = None if work.trees[depth, 0] == NO_TREE else work.trees[depth].copy()
        outcome = _Outcome(limit, float(work.costs[depth, BEST]), splits)
        self._idle.append((batch, work))
        return outcome
