"""The baseline that every score stands beside: the best constant of the training rows."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.data.targets import class_positions
from hornbeam.inspect.reading.models import is_plain_mean
from hornbeam.inspect.reading.weighting import is_weighted
from hornbeam.inspect.scoring.outcomes import Outcomes
from hornbeam.learn.metrics import best_constant


class Constant(NamedTuple):
    """What the baseline says of every row, in one output."""

    scores: Floats  # the classes' frequencies, or the mean
    predicted: float  # the commonest class's position, or the mean
    is_from_training: bool  # if not, the model does not know its training rows, and the scored ones stand in


def constant_of(estimator: Any, output: int, outcomes: Outcomes) -> Constant:
    """Return the baseline of one output, which had these outcomes."""
    model, noted = estimator.model_, estimator._fit.provenance.baseline
    classes = model.classes and model.classes[output]
    prior = np.array([noted], np.float64) if classes is None and noted is not None else _prior(estimator)
    if prior is None:
        scores = best_constant(outcomes.truth, outcomes.weights, 0 if classes is None else len(classes))
    else:
        scores = prior[[output]] if classes is None else model.by_output(prior[None])[output][0]
    if classes is None:
        return Constant(scores, scores.item(), prior is not None)
    position = -1 if noted is None else int(class_positions(classes, [noted])[0])
    return Constant(scores, int(scores.argmax()) if position < 0 else position, prior is not None)


def _prior(estimator: Any) -> Floats | None:
    """A converted model or an older file has none. Its trees' roots tell it, unless classes had weights."""
    model = estimator.model_
    prior: Floats | None = estimator._fit.prior
    if prior is not None or not is_plain_mean(model) or (model.classes and is_weighted(estimator, model)):
        return prior
    root = np.zeros(1, np.int64)
    return np.asarray(sum(tree.lines_at(root).matrix().toarray()[0] / model.divisor for tree in model.trees))
