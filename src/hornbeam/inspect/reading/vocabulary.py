"""The words for a fitted model's columns, by what its fit noted of them."""

from typing import Any

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.estimators.quinlan import ErrorPruned
from hornbeam.inspect.wording.numerals import Fidelity
from hornbeam.inspect.wording.words import Words
from hornbeam.learn.column_facts import ColumnFacts
from hornbeam.model.additive import Additive
from hornbeam.model.model import Model


def facts_of(estimator: Any) -> ColumnFacts:
    facts: ColumnFacts = estimator._fit.columns or ColumnFacts()
    return facts


def words_of(
    estimator: Any,
    model: Model,
    fidelity: Fidelity,
    show_missing: bool | None = None,
    row: Floats | None = None,
    **options: Any,
) -> Words:
    """Return the words for an estimator's model, or for a part of it. `options` are those of `Words`.

    Unless `show_missing` is given, tests speak of missing values only where training or the `row` has some.
    """
    facts, with_gaps = facts_of(estimator), None
    if show_missing is not None and not show_missing:
        with_gaps = frozenset[int]()
    elif show_missing is None and facts.with_gaps is not None:
        in_row = [] if row is None else np.flatnonzero(np.isnan(row)).tolist()
        with_gaps = frozenset(facts.with_gaps.tolist() + in_row)
    float32 = frozenset(() if facts.float32 is None else facts.float32.tolist())
    fine = frozenset(_fine_columns(estimator, model))
    return Words(model.schema, fidelity, with_gaps=with_gaps, float32=float32, fine=fine, **options)


def _fine_columns(estimator: Any, model: Model) -> set[int]:
    """C4.5's thresholds are values from the data and not midpoints, so none of their digits is noise.

    Nor are those of a column that is split between values that nearly touch.
    """
    if isinstance(estimator, ErrorPruned):
        return model.tested_features()
    trees = model.trees if isinstance(model, Additive) else ()
    return {tree.feature.item(node) for tree in trees for node in tree.fine_splits}
