"""Scoring a model on a table, and telling how far those scores can be trusted."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet, read_weights
from hornbeam.inspect.reading.arguments import check_output, read_targets
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.inspect.reading.models import is_survival, model_of, model_that
from hornbeam.inspect.scoring.evaluation import Evaluation, Source, Subject
from hornbeam.inspect.scoring.outcomes import Outcomes
from hornbeam.inspect.scoring.survival import CurveScorer
from hornbeam.learn.draws import Origin
from hornbeam.learn.fit import Fit
from hornbeam.learn.held_out import relative_weights
from hornbeam.learn.out_of_bag import InBag
from hornbeam.learn.training_rows import Fingerprint, fill_leaves, were_fitted_on
from hornbeam.model.additive import Additive
from hornbeam.model.model import Model
from hornbeam.model.predictor import Predictor
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import Tree
from hornbeam.model.votes import Vote

_BLOCK_CELLS = 1 << 22  # rows times classes or trees, at a time


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    focus: Any = None,
    held_out: bool | None = None,
    out_of_bag: bool = True,
    output: int | None = None,
) -> Evaluation:
    """Score a fitted model on some rows, beside the best constant of its training rows.

    Parameters
    ----------
    model : fitted estimator
        An isolation forest is scored against labels of -1 for an outlier and 1 for any other row.
    X, y, sample_weight
        Held-out rows, or the training rows in their order. A class that the model does not know is an error of it.
    focus : class label, default=None
        The class that the scores of ranks and the thresholds are about. Of two, by default the one that the
        model's threshold names, or else the rarer.
    held_out : bool, default=None
        Whether the rows were kept from the fit. A model can recognise its whole training table, but cannot tell a
        part of it from new rows.
    out_of_bag : bool, default=True
        Whether an ensemble scores each of its training rows with only the members that did not draw it.
    output : int, default=None
        Which column of y to score, if there are several. None gives means over all.

    Returns
    -------
    Evaluation
        It prints as a table and shows in a notebook. `metrics` and `baseline` are dicts. For two classes,
        `thresholds` is a DataFrame. `source` is "held out", "out of bag", "training" or "unknown".

    Examples
    --------
    >>> tree = hb.DecisionTreeClassifier().fit([[0], [1], [2], [3]], ["ok", "ok", "ok", "fraud"])
    >>> scores = hb.evaluate(tree, [[0], [2], [2], [4]], ["ok", "ok", "fraud", "fraud"])
    >>> scores.focus, scores.metrics["roc_auc"], scores.baseline["roc_auc"]
    ('fraud', 0.75, 0.5)
    """
    fitted = model_of(model := copy.copy(model), "evaluate")  # a fit in another thread leaves the copy alone
    if output is not None:
        check_output(fitted, output)
    table = model._read(X, fitted)
    has_target = model.__sklearn_tags__().target_tags.required
    targets = read_targets(fitted, y, table.n_rows, allows_unknown=has_target)
    data = TrainingSet(table, targets, read_weights(sample_weight, table.n_rows))
    return Assessment(model, data, held_out, out_of_bag).evaluation(focus, output)


@dataclass(frozen=True, eq=False)
class Assessment:
    """A model with rows to score it on, whose targets are numbers or positions in its classes."""

    estimator: Any
    data: TrainingSet
    held_out: bool | None = None
    out_of_bag: bool = True  # whether training rows are scored so, where they can be

    @property
    def model(self) -> Model:
        model: Model = self.estimator.model_
        return model

    @cached_property
    def source(self) -> Source:
        if self.held_out:
            return "held out"
        if not _are_training_rows(self.estimator._fit, self.data):
            return "training" if self.held_out is False else "unknown"
        origins = self.estimator._fit.origins
        return "out of bag" if self.out_of_bag and origins and len(origins[0].left_out()) else "training"

    @cached_property
    def in_bag(self) -> InBag:
        return InBag.of(map(Origin.draws, self.estimator._fit.origins), self.data.table.n_rows)

    def evaluation(self, focus: Any = None, output: int | None = None) -> Evaluation:
        position = focus_of(self.estimator, focus)
        outcomes = Outcomes.joined(self.outcomes())
        if not len(outcomes[0].truth):
            raise ValueError("No row of positive weight is out of bag. Score other rows, or fit more members.")
        return Evaluation(self.estimator, outcomes, self.source, Subject(self.data.targets.name, position, output))

    def outcomes(self) -> Iterator[list[Outcomes]]:
        """Yield those of one block of rows after another."""
        table, targets, weights, _ = self.data
        for block, rows in blocks(self.model, table):
            scores = self._scores(block, rows)
            if is_survival(self.model):
                scores = np.c_[scores, self.curve_scorer.losses(rows, block.start + np.arange(rows.n_rows))]
            yield Outcomes.of(
                self.model, scores, targets.values[block], None if weights is None else weights[block]
            )

    def _scores(self, block: slice, rows: Table) -> Floats:
        if self.source != "out of bag":
            return self.model.scores(rows, self.estimator._n_jobs)
        bits = self.in_bag.bits[:, block.start // 8 : block.stop // 8]
        own = InBag(np.ascontiguousarray(bits), self.in_bag.left_out[block])
        return self.model.linked(own.raw_scores(self.model, rows, self.estimator._n_jobs))

    @property
    def risks(self) -> Floats:
        """A survival forest's, for every row."""
        return np.concatenate([self._scores(*block) for block in blocks(self.model, self.data.table)])[:, 0]

    @cached_property
    def curve_scorer(self) -> CurveScorer:
        in_bag = self.in_bag.bits if self.source == "out of bag" else None
        return CurveScorer.of(
            model_that(is_survival, self.estimator, "evaluate"), self.data, self.estimator._n_jobs, in_bag
        )


def blocks(model: Model, table: Table, width: int = 1) -> Iterator[tuple[slice, Table]]:
    """Yield runs of rows, in eights, for which the model's scores or `width` numbers take little room."""
    size = max(1, _BLOCK_CELLS // max(width, model.n_slots) // 8) * 8
    for start in range(0, table.n_rows, size):
        block = slice(start, start + size)
        yield block, table.take(block) if table.n_rows > size else table


def scores_of_output(model: Model, scores: Floats, output: int) -> Floats:
    """Return the columns of a model's scores that belong to one output."""
    return scores[:, [output]] if model.classes is None else model.by_output(scores)[output]


def most_training_rows(estimator: Any) -> float:
    """Return a bound on the rows of a table that the model could recognise as its training table."""
    model, origins = estimator.model_, estimator._fit.origins
    if fingerprint := estimator._fit.fingerprint:
        return int(fingerprint.n_rows)
    if origins:
        return int(origins[0].sampling.n_rows)
    first = model.members[0] if isinstance(model, Vote) else model
    if isinstance(first, RuleSet):
        return sum(rule.support for rule in (*first.rules, first.default)) + 1
    return int(first.trees[0].n_rows[0]) if isinstance(first, Additive) else 0


def _are_training_rows(fit: Fit, data: TrainingSet) -> bool:
    """The model keeps no rows, but its training rows fill its leaves, or meet its rules, in known numbers.

    Other numbers prove nothing, since a part of the training table has them too.
    """
    model, origins = fit.model, fit.origins
    if fit.fingerprint:
        return fit.fingerprint == Fingerprint.of(data, model)
    if origins:
        sampling = origins[0].sampling
        can_tell = sampling.is_known and (isinstance(model, Additive) or sampling.target_digest is not None)
        return can_tell and all(own.sampling.is_known for own in origins) and were_fitted_on(model, origins, data)
    first = model.members[0] if isinstance(model, Vote) else model
    present = np.arange(data.table.n_rows) if data.weights is None else np.flatnonzero(data.weights)
    if isinstance(first, Additive):
        tree = first.trees[0]
        if len(present) != tree.n_rows[0]:
            return False
        return fill_leaves(tree, data.table, present) or (tree.shares_rows and _weigh_leaves(tree, data))
    if not isinstance(first, RuleSet) or (labels := data.targets.values[present, 0]).min() < 0:
        return False
    counts = first.count_classes(data.table.take(present), labels)
    if first.class_counts is not None:
        return np.array_equal(counts, first.class_counts)
    return np.allclose(counts.sum(axis=1), [rule.support for rule in (*first.rules, first.default)])


def _weigh_leaves(tree: Tree, data: TrainingSet) -> bool:
    """Return whether rows that are shared among branches give each leaf the weight that it had in the fit."""
    weights, found, done = relative_weights(data.weights, data.table.n_rows), np.zeros(tree.n_nodes), 0
    for start, leaf, share, _ in Predictor([tree], data.table.schema.n_features).reached(data.table, False):
        own = weights[done : (done := done + len(start) - 1)].repeat(np.diff(start))
        found += np.bincount(leaf, share * own, tree.n_nodes)
    return np.allclose(found / weights.sum(), tree.weight * tree.is_leaf / tree.weight[0], rtol=1e-6, atol=1e-12)
