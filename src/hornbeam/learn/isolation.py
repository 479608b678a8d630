"""Learning an isolation forest."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from hornbeam.arrays import Bytes, Floats, Ints, Longs
from hornbeam.data.schema import Schema
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.isolation.builder import IsolationBuilder
from hornbeam.grow.isolation.grower import ROWS_DRAW
from hornbeam.grow.isolation.nodes import usual_length
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.jit.chance import below, scramble, uniform
from hornbeam.learn.draws import Origin, count_in_effect
from hornbeam.learn.ensemble import EnsembleLearner
from hornbeam.learn.fit import Fit
from hornbeam.learn.plans import Plan
from hornbeam.model.additive import Additive
from hornbeam.model.decisions import Threshold
from hornbeam.model.links import AnomalyScore
from hornbeam.model.lookup import place_of
from hornbeam.model.tree import Tree
from hornbeam.threads import BRIEF_STEPS

OUTLIER = 0  # its position in the classes, which are scikit-learn's: -1 for an outlier, and 1 for an inlier
_MARGIN = 1e-11  # keeps the limit off any row's own score, which an export may round the other way
_ROWS_PER_TASK = 1 << 15  # about a millisecond of growth

# Returns the training rows' anomaly scores under a model, and their weights if they have any.
Scoring = Callable[[Additive], tuple[Floats, Floats | None]]


@dataclass(frozen=True, kw_only=True)
class IsolationLearner(EnsembleLearner):
    """Trees of random splits on small draws of the rows. A row that few splits isolate is an outlier.

    A task is a run of origins, since one tree takes less time than handing it out.
    """

    contamination: float | None  # the share of training rows to call outliers; None for a score above one half

    def plan_members(self, data: TrainingSet, added: Sequence[Origin]) -> Plan[Sequence[Origin], list[Tree]]:  # type: ignore[override]
        data.table.refuse_infinity()  # in the rows that no tree draws too
        builder, schema, n_drawn = IsolationBuilder(data.table), data.table.schema, added[0].sampling.n_drawn
        size = 1 if self.progress else max(1, _ROWS_PER_TASK // max(n_drawn, schema.n_features))

        def grow(origins: Sequence[Origin], stop: Bytes) -> list[Tree]:
            seeds = [origin.seed for origin in origins]
            return builder.grow(seeds, drawn_rows(origins), drawn_features(origins, schema), stop)

        def scored(model: Additive) -> tuple[Floats, Floats | None]:
            return model.scores(data.table, self.n_jobs)[:, OUTLIER], data.weights

        def assemble(runs: list[list[Tree]]) -> Fit:
            return self.fit_of_trees([*self.kept_trees(schema), *chain(*runs)], schema, n_drawn, scored)

        tasks = [added[start : start + size] for start in range(0, len(added), size)]
        return Plan(tasks, grow, assemble, n_drawn * len(added), n_drawn * size <= BRIEF_STEPS)

    def fit_of_trees(self, trees: Sequence[Tree], schema: Schema, n_drawn: int, scored: Scoring) -> Fit:
        """Return the fit of trees that each drew so many rows, with the limit above which a row is an outlier."""
        usual = usual_length(n_drawn)
        bias = None if usual else np.ones(1)  # with one row to a tree, every path is as long as usual
        model = Additive(schema, (np.array([-1, 1]),), tuple(trees), bias=bias, link=AnomalyScore(usual or 1.0))
        limit = 0.5 if self.contamination is None else _quantile(*scored(model), 1 - self.contamination) + _MARGIN
        return Fit(model.with_ending(model.link, Threshold(OUTLIER, math.nextafter(limit, 2))))

    def decided(self, fit: Fit) -> Fit:
        return fit

    def count_draws(self, n_rows: int) -> int:
        return min(super().count_draws(n_rows), n_rows)

    def draws_by_weight(self, n_draws: int, n_rows: int) -> bool:
        return True  # the trees take no weights, so only the draws can follow them


def _quantile(scores: Floats, weights: Floats | None, share: float) -> float:
    if weights is not None and np.ptp(weights[weights > 0]):
        return float(np.quantile(scores, share, weights=weights, method="inverted_cdf"))
    return float(np.quantile(scores if weights is None else scores[weights > 0], share))


def drawn_rows(origins: Sequence[Origin]) -> Longs:
    """Return a line of rows for each of some isolation trees from one fit.

    Most are not those of `Origin.draws`, which takes longer than growing the tree, and with weights far longer.
    """
    sampling, seeds = origins[0].sampling, np.array([origin.seed for origin in origins], np.int64)
    drawn = np.empty((len(origins), sampling.n_drawn), np.int64)
    marks = np.zeros(sampling.n_rows // 64 + 1, np.int64)
    chances = None if sampling.chances is None else sampling.chances.astype(np.float64)
    if chances is not None and (sampling.replace or sampling.n_drawn <= count_in_effect(chances)):
        starts = np.append(0.0, chances.cumsum())
        _draw_by_weight(seeds, starts, sampling.replace, marks, drawn)
        return drawn
    if sampling.n_draws is None or sampling.replace or chances is not None:
        return np.array([origin.draws() for origin in origins], np.int64)
    _draw_distinct(seeds, sampling.n_present, marks, drawn)
    # Each absent row moves up those from its own position on.
    skipped = sampling.absent - np.arange(len(sampling.absent))
    return drawn + skipped.searchsorted(drawn, "right") if len(skipped) else drawn


def drawn_features(origins: Sequence[Origin], schema: Schema) -> Ints:
    """Return a line of features for each tree. Where it has them all, those that are never read are left out."""
    if origins[0].features is not None:
        return np.array([origin.features for origin in origins], np.int32)
    unread = [feature for feature, column in schema.types.items() if column.is_unread]
    return np.tile(np.delete(np.arange(schema.n_features, dtype=np.int32), unread), (len(origins), 1))


@short_loop_kernel
def _draw_distinct(seeds: Longs, n_rows: int, marks: Longs, out: Longs) -> None:
    """Floyd's sampling. `marks` has a bit for each row, which is set while one tree has drawn it."""
    for k in range(len(seeds)):
        seed, drawn = scramble(seeds[k], ROWS_DRAW), out[k]
        for i in range(len(drawn)):
            last = n_rows - len(drawn) + i
            drawn[i] = below(seed, i, last + 1)
            if _mark(marks, drawn[i]):
                drawn[i] = last
                _mark(marks, last)
        _clear(marks, drawn)


@short_loop_kernel
def _draw_by_weight(seeds: Longs, starts: Floats, with_replacement: bool, marks: Longs, out: Longs) -> None:
    """`starts` has the total weight before each row, and then of all. A repeat that is not allowed is drawn again.

    No more are drawn than `count_in_effect`, so the rows that are left always have weight enough for that to end.
    """
    n_rows = len(starts) - 1
    for k in range(len(seeds)):
        seed, drawn, n_drawn, n_tries = scramble(seeds[k], ROWS_DRAW), out[k], 0, 0
        while n_drawn < len(drawn):
            drawn[n_drawn] = place_of(starts, 0, n_rows, uniform(seed, n_tries) * starts[n_rows])
            n_drawn, n_tries = n_drawn + (with_replacement or not _mark(marks, drawn[n_drawn])), n_tries + 1
        _clear(marks, drawn)


@helper
def _mark(marks: Longs, row: int) -> bool:
    """Set a row's bit, and return whether it was set before."""
    word, bit = marks[row >> 6], np.int64(1) << (row & 63)
    marks[row >> 6] = word | bit
    return bool(word & bit)


@helper
def _clear(marks: Longs, rows: Longs) -> None:
    for i in range(len(rows)):
        marks[rows[i] >> 6] = 0
