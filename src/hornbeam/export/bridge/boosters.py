"""From scikit-learn's boosters."""

from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.schema import Schema
from hornbeam.estimators.boosting_base import Booster
from hornbeam.estimators.exact_boosting import ExactBooster
from hornbeam.export.bridge.nodes import BY_BITSET, converted_tree, tree_of
from hornbeam.learn.column_facts import ColumnFacts
from hornbeam.learn.fit import Fit
from hornbeam.learn.history import History
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import Numbers, OneSlot
from hornbeam.model.links import Exponential, Link, Logistic, Softmax
from hornbeam.model.tree import Tree

_PAST_A_TIE = 2.0**-51  # the least raw score that makes one probability larger than the other, with room to spare


def converted_booster(
    source: Any, estimator: Booster, schema: Schema, classes: tuple[Array, ...] | None
) -> Booster:
    """Give our estimator of the same name the fit of a GradientBoosting or HistGradientBoosting one."""
    _check_settings(source)
    width, is_exact = int(source.n_trees_per_iteration_), isinstance(estimator, ExactBooster)
    if is_exact:
        trees = [converted_tree(member.tree_, schema) for member in source.estimators_.flat]
        bias, rate, losses = _exact_bias(source), source.learning_rate, _exact_losses(source)
    else:
        trees = [_binned_tree(source, own, schema) for stage in source._predictors for own in stage]
        scores = source.train_score_, source.validation_score_, ()
        bias, rate, losses = source._baseline_prediction[0], 1.0, [-np.array(own, np.float64) for own in scores]
    steps = tuple(_as_steps(tree, rate, k % width, width) for k, tree in enumerate(trees))
    model = Additive(schema, classes, steps, False, np.array(bias, np.float64), link=_link(source.loss, classes))
    facts = ColumnFacts(float32=np.array(sorted(model.tested_features()) if is_exact else [], np.int64))
    is_weighted = getattr(source, "class_weight", None) is not None
    fit = Fit(model, is_weighted=is_weighted, columns=facts, history=History(0, width, *losses))
    estimator._adopt(fit)
    if isinstance(estimator, ExactBooster):
        factor = estimator._loss_factor  # a history holds the losses themselves, and not scikit-learn's multiples
        estimator._adopt(replace(fit, history=History(0, width, *(own / factor for own in losses))))
    return estimator


def _check_settings(source: Any) -> None:
    name, start = type(source).__name__, getattr(source, "init", None)
    if start is not None and not isinstance(start, str):
        raise ValueError(
            f"This {name} adds its trees to the predictions of another estimator, init={type(start).__name__}(), "
            "and a hornbeam booster starts from a constant. Fit it with init=None or init='zero'."
        )
    if not isinstance(source.loss, str):
        raise ValueError(
            f"This {name} has an object for its loss, {type(source.loss).__name__}. Fit it with a loss's name."
        )


def _link(loss: str, classes: tuple[Array, ...] | None) -> Link | None:
    if classes is None:
        return Exponential() if loss in ("poisson", "gamma") else None
    return Softmax() if len(classes[0]) > 2 else Logistic(2.0 if loss == "exponential" else 1.0)


def _exact_bias(source: Any) -> Floats:
    bias: Floats = source._raw_predict_init(np.zeros((1, source.n_features_in_), np.float32))[0]
    # At a raw score of zero, this booster alone gives the second of two classes.
    is_even = len(getattr(source, "classes_", ())) == 2 and bias[0] == 0
    return bias + _PAST_A_TIE * is_even


def _exact_losses(source: Any) -> list[Floats]:
    """Return the lists of a `History`. scikit-learn keeps no training loss from before the first round."""
    out_of_bag = np.empty(0)
    if hasattr(source, "oob_scores_"):
        out_of_bag = np.append(source.oob_scores_[0] + source.oob_improvement_[0], source.oob_scores_)
    return [np.append(np.nan, source.train_score_), np.empty(0), out_of_bag]


def _as_steps(tree: Tree, rate: float, slot: int, width: int) -> Tree:
    """Scale the leaves, and give each inner node their mean. scikit-learn leaves those in another unit."""
    leaves = tree.node_values()[:, 0] * rate * tree.is_leaf
    means = tree.sum_over_subtrees(leaves * tree.weight) / np.where(tree.weight > 0, tree.weight, 1.0)
    numbers = np.where(tree.is_leaf, leaves, means)[:, None]
    return replace(tree, values=OneSlot(numbers, slot, width) if width > 1 else Numbers(numbers))


def _binned_tree(source: Any, predictor: Any, schema: Schema) -> Tree:
    records, is_category = predictor.nodes, source.is_categorical_
    inner = records["is_leaf"] == 0
    # With categories, scikit-learn's trees number those columns first.
    columns = np.arange(schema.n_features) if is_category is None else np.argsort(~is_category, kind="stable")
    bitsets = np.vstack([predictor.raw_left_cat_bitsets, np.zeros((1, 8), np.uint32)])  # there may be none
    nodes = {
        "left_child": np.where(inner, records["left"].astype(np.int64), -1),
        "right_child": records["right"].astype(np.int64),
        "feature": columns[records["feature_idx"] * inner],
        "threshold": records["num_threshold"].clip(np.finfo(np.float64).min),  # never minus infinity
        "missing_go_to_left": records["missing_go_to_left"],
        "left_cat_bitset": bitsets[records["bitset_idx"] * inner],
        "split_kind": np.full(len(inner), BY_BITSET),
        "n_node_samples": records["count"],
        "weighted_n_node_samples": records["count"].astype(np.float64),  # it keeps no weights
        "impurity": np.where(inner, records["gain"], 0.0),
    }
    tree = tree_of(nodes, records["value"][:, None], schema)
    # As in hornbeam's own binned trees, a node's impurity is what the splits below it gain, per weight.
    return replace(tree, impurity=tree.sum_over_subtrees(tree.impurity) / tree.weight.clip(1))
