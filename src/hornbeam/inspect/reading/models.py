"""Asking what a model is, and the one place that refuses a model which a function cannot read."""

from collections.abc import Callable
from itertools import filterfalse
from typing import Any, TypeGuard, TypeVar

from hornbeam.estimators.base import Estimator
from hornbeam.estimators.tree_base import CV_RULES
from hornbeam.inspect.wording.words import one_line
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import ClassShares
from hornbeam.model.linear import ModelTree
from hornbeam.model.links import AnomalyScore
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.votes import Vote

M = TypeVar("M", bound=Model)
# A subclass that replaces any of these may give answers that its trees or rules do not tell.
_SCORING = ("predictor", "raw_scores", "linked", "scores", "decide", "choices", "predict")


def _scores_as(model: Model, kind: type[M]) -> TypeGuard[M]:
    own = type(model)
    return isinstance(model, kind) and all(getattr(own, name, 0) is getattr(kind, name, 0) for name in _SCORING)


def is_additive(model: Model) -> TypeGuard[Additive]:
    return _scores_as(model, Additive)


def is_plain_mean(model: Model) -> TypeGuard[Additive]:
    return is_additive(model) and model.is_plain_mean


def averages_predictions(model: Model) -> TypeGuard[Additive]:
    """Return whether each tree predicts in the model's own terms, though a link may calibrate their mean."""
    if not is_additive(model) or model.divisor != len(model.trees) or model.bias is not None:
        return False
    return model.link is None or isinstance(model.trees[0].values, ClassShares)


def is_one_tree(model: Model) -> TypeGuard[Additive]:
    """Return whether a row's scores come from its leaf, which may hold a formula."""
    return (is_additive(model) or _scores_as(model, ModelTree)) and model.is_one_tree


def is_survival(model: Model) -> TypeGuard[Additive]:
    return is_additive(model) and model.is_survival


def has_rules(model: Model) -> TypeGuard[Additive | RuleSet | Vote]:
    """Return whether a table of rules, or one for each trial, tells the model's answers."""
    if _scores_as(model, Vote):
        return model.link is None and all(map(has_rules, model.members))
    return is_one_tree(model) or (_scores_as(model, RuleSet) and model.link is None)


def is_explainable(model: Model) -> TypeGuard[Additive | RuleSet | Vote]:
    return is_additive(model) or has_rules(model)


def has_formula(model: Model) -> TypeGuard[Additive | RuleSet | Vote]:
    """Return whether `export/formulas.py` can write the model down."""
    if _scores_as(model, Vote):
        return all(map(has_formula, model.members))
    return is_additive(model) or is_one_tree(model) or _scores_as(model, RuleSet)


_NEEDS: dict[Callable[[Model], bool], str] = {
    is_one_tree: "a single tree",
    is_plain_mean: "one tree or a mean of trees, with no link or bias",
    averages_predictions: "one tree or a mean of trees that each predict the target",
    is_additive: "one tree, or a mean or sum of trees",
    has_rules: "a single tree, a set of rules or a vote of those",
    is_explainable: "trees or rules",
    has_formula: "trees or rules",
    is_survival: "a SurvivalForest",
}


def model_of(estimator: Any, caller: str) -> Model:
    """Return the fitted model of one of hornbeam's estimators."""
    if isinstance(estimator, Estimator):
        return estimator.model_
    if not hasattr(estimator, "fit"):
        raise TypeError(f"{type(estimator).__name__} is not an estimator instance. {caller} takes a fitted model.")
    mend = "hb.from_sklearn converts scikit-learn's trees, forests and boosters."
    if hasattr(estimator, "steps"):
        mend = "Pass its last step, model[-1]."
    elif hasattr(estimator, "best_estimator_"):
        mend = "Pass model.best_estimator_."
    raise TypeError(f"{caller} takes hornbeam's models, and this {type(estimator).__name__} is not one. {mend}")


def model_that(fits: Callable[[Model], TypeGuard[M]], estimator: Any, caller: str) -> M:
    """Return an estimator's model if it `fits`, a test from above. If not, say what it is and what reads it."""
    if fits(model := model_of(estimator, caller)):
        return model
    if fits is is_survival:
        raise TypeError(f"{caller} takes {_NEEDS[fits]}, and got a {type(estimator).__name__}.")
    others = ["hb.rules"] * has_rules(model) + ["hb.explain"] * is_explainable(model) + ["hb.report"]
    if fits in (is_plain_mean, averages_predictions, is_additive):  # the caller weighs columns
        others = ["hb.shap_values"] * is_additive(model) + ["hb.permutation_importance"]
        others += ["hb.explain, which gives each term's part"] * isinstance(model, ModelTree)
    elif fits is has_formula:
        others = ["the model's own predict"]
    # The trees of a sum, or those before a link, do not predict in the model's terms.
    has_members = (is_plain_mean(model) or not isinstance(model, Additive)) and hasattr(estimator, "estimators_")
    mend = "Pass one of its members, such as model.estimators_[0], or use" if has_members else "Use"
    found = f"this {type(estimator).__name__} is {described(model)}"
    raise TypeError(f"{caller} takes {_NEEDS[fits]}, and {found}. {mend} {' or '.join(others)}.")


def described(model: Model) -> str:
    """Return what a refusal calls a model."""
    if _scores_as(model, Vote) and not has_formula(model):
        return "a vote that includes " + described(next(filterfalse(has_formula, model.members)))
    kinds = (ModelTree if isinstance(model, ModelTree) else Additive, RuleSet, Vote)
    if not hasattr(model, "description") or any(isinstance(model, k) and not _scores_as(model, k) for k in kinds):
        return f"a model that scores in its own way, {type(model).__name__}"
    if model.link is not None:
        return f"{model.description} with a link from {model.link.raw_name} to {model.link.score_name}"
    return model.description + " with a bias" * (is_additive(model) and model.bias is not None)


def class_labels(model: Model) -> list[list[str]]:
    """Return the names of each output's classes."""
    return [[one_line(label) for label in labels] for labels in model.classes or ()]


def is_isolation(model: Model) -> bool:
    """Return whether the model's first score is an anomaly score."""
    return isinstance(model.link, AnomalyScore)


def score_name(model: Model) -> str:
    """Return what a classifier's scores are called."""
    return "probability" if model.link is None else model.link.score_name


def is_searched(value: Any) -> bool:
    """Return whether a setting asks the fit to choose. The choice is the fitted attribute of that name."""
    return isinstance(value, str) and value in (*CV_RULES, "oob")
