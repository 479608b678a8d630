"""The models that the command fits, and their settings. Nothing heavy is imported here."""

import ast
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import hornbeam as hb
from hornbeam.cli.options import Task


class ModelKind(NamedTuple):
    stem: str  # the estimator's class in `hornbeam`, less the "Classifier" or "Regressor" that a task adds
    tasks: tuple[Task, ...] = (Task.CLASSIFY, Task.REGRESS)  # none if it needs no target
    defaults: Mapping[str, Any] = {}  # where the command's differ from the estimator's
    bootstrap_defaults: Mapping[str, Any] = {}  # further ones, if it leaves rows out of bag
    fits_on_cluster: bool = False


_TUNED = {"oob_score": True, "max_features": "oob", "min_samples_leaf": "oob"}
MODELS = {
    "forest": ModelKind("RandomForest", bootstrap_defaults=_TUNED, fits_on_cluster=True),
    "boost": ModelKind("BoostedTrees"),
    "tree": ModelKind("DecisionTree", defaults={"ccp_alpha": "cv_1se"}),
    "extra-trees": ModelKind("ExtraTrees", bootstrap_defaults=_TUNED, fits_on_cluster=True),
    "bagging": ModelKind("Bagging", defaults={"n_estimators": 100}, bootstrap_defaults={"oob_score": True}),
    "id3": ModelKind("ID3", tasks=(Task.CLASSIFY,)),
    "c45": ModelKind("C45", tasks=(Task.CLASSIFY,)),
    "c50": ModelKind("C50", tasks=(Task.CLASSIFY,)),
    "optimal": ModelKind("OptimalTree"),
    "model-tree": ModelKind("ModelTree", tasks=(Task.REGRESS,)),
    "survival": ModelKind(
        "SurvivalForest", (Task.SURVIVAL,), bootstrap_defaults={"oob_score": True}, fits_on_cluster=True
    ),
    "isolation": ModelKind("IsolationForest", tasks=()),
}
_ENDINGS = {Task.CLASSIFY: "Classifier", Task.REGRESS: "Regressor", Task.SURVIVAL: "", None: ""}
_WORDS = {"true": True, "false": False, "none": None, "null": None}


class ModelChoice(NamedTuple):
    name: str  # in `MODELS`
    seed: int
    settings: dict[str, Any]  # the estimator's parameters that the user set
    threshold: tuple[str, float] | None = None  # a class as it was typed, and its probability

    @property
    def kind(self) -> ModelKind:
        return MODELS[self.name]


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


def parse_threshold(assignment: str | None) -> tuple[str, float] | None:
    """Read CLASS=PROBABILITY. The class may hold an equals sign of its own."""
    if assignment is None:
        return None
    label, _, text = assignment.rpartition("=")
    with suppress(ValueError):
        if label and 0 <= float(text) <= 1:
            return label, float(text)
    raise ValueError(
        f"--threshold takes a class and a probability from 0 to 1, as in fraud=0.1, and got {assignment!r}."
    )


def make_estimator(choice: ModelChoice, task: Task | None, classes: Callable[[], Sequence[Any]]) -> Any:
    """Return the unfitted estimator. Where it can choose its own size or calibrate, it does, unless the user has.

    `classes` lists the target's, or more than ten of them. It is called only for a classifier.
    """
    from hornbeam.data.names import listing, suggestion

    estimator = getattr(hb, choice.kind.stem + _ENDINGS[task])()
    known = estimator.get_params()
    for name in choice.settings:
        if name not in known:
            hint = suggestion(name, known) or f" It has {listing(list(known), len(known))}."
            raise ValueError(f"{type(estimator).__name__} has no parameter {name!r}.{hint}")
    common = {"random_state": choice.seed, "verbose": int(sys.stderr.isatty())}
    defaults = {name: value for name, value in common.items() if name in known} | dict(choice.kind.defaults)
    if (known | choice.settings).get("bootstrap"):
        defaults |= choice.kind.bootstrap_defaults
        # Calibration would undo class weights.
        if "calibrate" in known and choice.settings.get("class_weight") is None and len(classes()) > 1:
            defaults["calibrate"] = True
    if choice.threshold:
        defaults["threshold"] = _threshold(choice, task, classes)
    return estimator.set_params(**defaults | choice.settings)


def _threshold(choice: ModelChoice, task: Task | None, classes: Callable[[], Sequence[Any]]) -> dict[Any, float]:
    from hornbeam.cli.reading.targets import class_named

    assert choice.threshold is not None
    if task is not Task.CLASSIFY:
        raise ValueError("--threshold is for a target of two classes, and this model predicts none.")
    if clashes := choice.settings.keys() & {"threshold", "costs"}:
        raise ValueError(f"--threshold and --set {min(clashes)} both say how to choose a class. Pass one of them.")
    if len(labels := classes()) != 2:
        raise ValueError(
            f"--threshold is for two classes, and the target has {'more' if len(labels) > 2 else 'one'}."
            + " Use --set costs." * (len(labels) > 2)
        )
    text, level = choice.threshold
    return {class_named(text, labels, "--threshold"): level}
