"""Choosing an estimator and its settings."""

import ast
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import hornbeam as hb
from hornbeam.cli.options import Learner, Task
from hornbeam.data.names import listing, suggestion

_STEMS = {
    Learner.FOREST: "RandomForest",
    Learner.TREE: "DecisionTree",
    Learner.EXTRA_TREES: "ExtraTrees",
    Learner.BAGGING: "Bagging",
    Learner.ID3: "ID3",
    Learner.C45: "C45",
    Learner.C50: "C50",
    Learner.OPTIMAL: "OptimalTree",
}
ONLY_CLASSIFY = (Learner.ID3, Learner.C45, Learner.C50)
_WORDS = {"true": True, "false": False, "none": None, "null": None}


class Recipe(NamedTuple):
    learner: Learner
    seed: int
    settings: dict[str, Any]


def parse_settings(assignments: Iterable[str]) -> dict[str, Any]:
    """Read NAME=VALUE pairs. A value is a Python literal, or else text."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as max_depth=4, and got {assignment!r}.")
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            value = _WORDS.get(text.lower(), text)
        settings[name.replace("-", "_")] = value
    return settings


def make_estimator(recipe: Recipe, task: Task) -> Any:
    """Return the unfitted estimator. Where it can choose its own size, it does, unless the user has."""
    estimator = getattr(hb, _STEMS[recipe.learner] + ("Classifier" if task is Task.CLASSIFY else "Regressor"))()
    known = estimator.get_params()
    for name in recipe.settings:
        if name not in known:
            hint = suggestion(name, known) or f" It has {listing(list(known), len(known))}."
            raise ValueError(f"{type(estimator).__name__} has no parameter {name!r}.{hint}")
    defaults: dict[str, Any] = {
        "random_state": recipe.seed,
        "verbose": int(sys.stderr.isatty()),
        "n_estimators": 100,
    }
    if recipe.learner is Learner.TREE:
        defaults["ccp_alpha"] = "cv_1se"
    if (known | recipe.settings).get("bootstrap"):
        defaults["oob_score"] = True
        if recipe.learner is not Learner.BAGGING:
            defaults |= {"max_features": "oob", "min_samples_leaf": "oob"}
    return estimator.set_params(
        **{name: value for name, value in defaults.items() if name in known} | recipe.settings
    )
