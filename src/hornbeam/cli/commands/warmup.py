"""The warmup command. A kernel compiles for the types that it meets, so small fits meet every combination."""

import itertools
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier

import hornbeam as hb
from hornbeam.cli.output.console import counted, progress, say
from hornbeam.inspect.reading.models import is_additive
from hornbeam.jit.folders import SHIPPED_FOLDER, cache_folder, prepare
from hornbeam.model.additive import Additive

Step = Callable[[], None]

_ROWS = 24
_LONG_ROWS = 1 << 15  # from here ranks come from hashing or from float32 bits, and threads share one tree
_MANY_CLASSES = 100
_MANY_LEAVES = 300  # a booster keeps each row's leaf in a byte, up to 256
_MANY_CATEGORIES = 40  # past 32, a node looks its level up
_DENSE, _SPARSE = ("float64", "float32"), ("sparse float64", "sparse float32")


class TargetKind(NamedTuple):
    """A criterion and a shape of target."""

    criterion: str
    n_classes: int = 0  # none for numbers
    n_outputs: int = 1

    def estimator(self, stem: str, **settings: Any) -> Any:
        return getattr(hb, stem + ("Classifier" if self.n_classes else "Regressor"))(**settings)

    def y(self, n_rows: int = _ROWS) -> Any:
        y = np.arange(n_rows)[:, None] * (self.n_classes or 5) // n_rows + np.arange(self.n_outputs)
        y = y % self.n_classes if self.n_classes else y + 0.5
        return y[:, 0] if self.n_outputs == 1 else y


_COMMON = [TargetKind("gini", 2), TargetKind("gini", 3), TargetKind("squared_error")]
_EVERY = [
    *(TargetKind(name, *shape) for name in ("gini", "entropy") for shape in ((2, 1), (3, 1), (3, 2))),
    *(TargetKind(name, 0, n) for name in ("squared_error", "poisson", "absolute_error") for n in (1, 2)),
]


def warm_up(quick: bool, n_jobs: int) -> None:
    folder = cache_folder()
    try:  # the cache ignores a failed write, so the work would be lost without a word
        prepare(folder)
    except OSError as error:
        raise OSError(f"Cannot write to {str(folder)!r}: {error.strerror}. Set NUMBA_CACHE_DIR.") from None
    first, *others = steps(quick)

    def finished() -> Iterator[None]:
        first()  # alone, so that the kernels which all steps need compile once
        yield
        yield from joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(
            joblib.delayed(step)() for step in others
        )

    with warnings.catch_warnings():
        # joblib replaces a worker whose memory has grown, as compiling makes it. No step is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        for _ in progress(finished(), "Compiling", 1 + len(others)):
            pass
    say(f"{folder} holds {counted(len(list(folder.glob('*.kernel'))), 'compiled kernel')}.")
    if SHIPPED_FOLDER.is_dir():
        say("This install also came with compiled kernels, which are not copied there.")


def steps(quick: bool) -> list[Step]:
    """Return the work, cut so that steps share few kernels."""
    chosen = _COMMON if quick else _EVERY
    kinds = [("best", _DENSE)] if quick else list(itertools.product(("best", "random"), (_DENSE, _SPARSE)))
    work: list[Step] = [
        partial(_grow, target, splitter, layouts) for splitter, layouts in kinds for target in chosen
    ]
    work += [partial(_size_and_read, target, _DENSE if quick else _DENSE + _SPARSE) for target in _COMMON]
    work += [_long_table, _many_classes]
    searches = [(_COMMON[0], 0), (_COMMON[0], 100_000), (_COMMON[0], 0.3), (_COMMON[2], 0)]
    rest: list[Step] = [_quinlan, _binned_boosters, _exact_boosters, _isolation, _model_tree, _distributions]
    rest += [_walks, *(partial(_optimal, *search) for search in searches)]
    return [partial(_run, step) for step in (work if quick else work + rest)]


def _run(step: Step) -> None:
    with warnings.catch_warnings(action="ignore"):  # about the tables, which are too small to learn from
        step()


def _table(layout: str = "float64") -> Any:
    """Column 0 follows the targets and can be read as levels. The others have gaps, and a value for each row."""
    chance = np.random.default_rng(0)
    X = np.c_[np.arange(_ROWS) // 2 % 11, chance.normal(size=(_ROWS, 2))]
    X[::7, 2] = np.nan
    return _laid_out(X, layout)


def _laid_out(X: Any, layout: str) -> Any:
    X = X.astype(layout.removeprefix("sparse "))
    return sparse.csr_array(X) if layout in _SPARSE else X


def _variants(layouts: Sequence[str]) -> list[tuple[str, list[int] | None]]:
    """Pair layouts with values for `categorical_features`. A sparse table has no categories."""
    return [(layout, None) for layout in layouts] + [(layout, [0]) for layout in layouts if layout in _DENSE]


def _grow(target: TargetKind, splitter: str, layouts: Sequence[str]) -> None:
    """A lone tree searches a category's levels at each node, and a forest orders them once for each tree."""
    tree = target.estimator("DecisionTree", splitter=splitter)
    forest = target.estimator("RandomForest" if splitter == "best" else "ExtraTrees", n_estimators=1, n_jobs=1)
    for model, (layout, categories) in itertools.product((tree, forest), _variants(layouts)):
        model.set_params(criterion=target.criterion, categorical_features=categories, max_depth=2, random_state=0)
        model.fit(X := _table(layout), target.y()).predict(X)


def _size_and_read(target: TargetKind, layouts: Sequence[str]) -> None:
    y = target.y()
    for layout, categories in _variants(layouts):
        X = _table(layout)
        settings = {"criterion": target.criterion, "categorical_features": categories, "random_state": 0}
        tree = target.estimator("DecisionTree", max_depth=2, **settings).fit(X, y)
        forest = target.estimator(
            "RandomForest", n_estimators=2, max_depth=2, oob_score=True, n_jobs=1, **settings
        )
        hb.oob_importance(forest.fit(X, y), X, y)
        for model in (tree, forest):
            _use(model, X)
            hb.explain(model, X[:1])
        if layout == layouts[0]:
            clone(tree).set_params(ccp_alpha="cv", cv=2).fit(X, y)
            forest.fit(X, y, sample_weight=1 + np.arange(len(y)))


def _use(model: Any, X: Any) -> None:
    model.predict(X)
    hb.partial_dependence(model, X, 0)
    if isinstance(model.model_, Additive):
        model.model_.paths(model._read(X, model.model_))
        model.model_.importances()
        model.model_.trees[0].node_values()
    if is_additive(model.model_):
        hb.shap_values(model, X[:1])
    with tempfile.TemporaryDirectory() as folder:
        hb.save(model, path := Path(folder, "model.hbm"))
        hb.load(path).predict(X)


def _long_table() -> None:
    target = _COMMON[0]
    y = target.y(_LONG_ROWS)
    tree = target.estimator("DecisionTree", max_depth=1)
    tree.n_jobs = 2  # even if this machine has one core
    tree.fit(np.column_stack([y, np.arange(_LONG_ROWS)]).astype(np.float32), y)


def _many_classes() -> None:
    """Among many classes, rows are predicted without a table of their probabilities."""
    X = np.arange(4.0 * _MANY_CLASSES)[:, None]
    tree = hb.DecisionTreeClassifier().fit(X, X[:, 0] // 4)
    hb.rules(tree)
    for layout in _DENSE:
        tree.predict(np.tile(X, (8, 1)).astype(layout))


def _walks() -> None:
    """Prediction compiles for each way of walking trees, layout of rows, and thing to record at the leaves."""
    chance, n_rows = np.random.default_rng(0), 3 * _ROWS
    y, codes = chance.integers(3, size=n_rows), chance.integers(3, size=(n_rows, _MANY_CATEGORIES))
    X = np.c_[codes, chance.random(n_rows)]  # categories alone would always be read as float32
    levels: dict[str, Any] = {"categorical_features": list(range(_MANY_CATEGORIES)), "random_state": 0}
    varied: dict[str, Any] = levels | {"max_features": 1, "max_depth": None}  # to test most of the categories
    of_levels = [
        hb.DecisionTreeClassifier(max_depth=1, **levels),
        hb.RandomForestClassifier(4, n_jobs=1, **varied),
        hb.RandomForestRegressor(4, n_jobs=1, **varied),
        hb.GradientBoostingClassifier(n_estimators=1, **varied),
    ]
    for model in of_levels:
        _walk(model.fit(X, y), X, _DENSE)
    _walk(hb.from_sklearn(HistGradientBoostingClassifier(max_iter=1, **levels).fit(X, y)), X, _DENSE)
    for model in (hb.DecisionTreeClassifier(max_depth=1), hb.C45Classifier()):
        _walk(model.fit(X[:, :2], X[:, 0]), X[:, :2], _DENSE + _SPARSE)


def _walk(estimator: Any, X: Any, layouts: Sequence[str]) -> None:
    predictor = estimator.model_.predictor
    for layout in layouts:
        table = estimator._read(_laid_out(X, layout), estimator.model_)
        predictor.sums(table)
        predictor.leaves(table)
        next(predictor.reached(table, names_classes=False))


def _quinlan() -> None:
    y = _COMMON[1].y()
    models = [hb.C45Classifier(), hb.C45Classifier(rules=True), hb.C50Classifier(winnow=True, costs={(0, 1): 2})]
    models += [hb.C50Classifier(rules=True), hb.C50Classifier(trials=2), hb.C50Classifier(rules=True, trials=2)]
    for layout in _DENSE:
        X = _table(layout)
        _use(hb.ID3Classifier().fit(X[:, :1], y), X[:, :1])
        for model, categories in itertools.product(models, (None, [0])):
            _use(model.set_params(categorical_features=categories).fit(X, y), X)
    hb.C45Classifier(rules=True).fit(X, y, sample_weight=1 + y)
    hb.C50Classifier(rules=True).fit(X, X[:, 0])  # among many classes, a row has tallies for only some


def _distributions() -> None:
    """Quantile and survival forests."""
    y = _COMMON[2].y()
    followed = {"time": y, "event": np.arange(_ROWS) % 3 > 0}
    for layout, categories in _variants(_DENSE + _SPARSE):
        X = _table(layout)
        settings: dict[str, Any] = {"categorical_features": categories, "n_jobs": 1, "random_state": 0}
        hb.RandomForestRegressor(9, quantiles=True, **settings).fit(X, y).predict_quantiles(X)
        forest = hb.SurvivalForest(9, min_samples_leaf=3, **settings).fit(X, followed)
        hb.evaluate(forest, X, followed)
        forest.score(X, followed)


def _isolation() -> None:
    for layout in _DENSE + _SPARSE:
        hb.IsolationForest(2, max_samples=0.5).fit_predict(_table(layout))
    hb.IsolationForest(2, max_samples=0.5).fit(_table(), sample_weight=np.arange(_ROWS))


def _model_tree() -> None:
    for layout, categories in _variants(_DENSE):
        model = hb.ModelTreeRegressor(min_samples_leaf=3, categorical_features=categories)
        _use(model.fit(X := _table(layout), np.abs(X[:, 0] - 4)), X)


def _binned_boosters() -> None:
    for target, (layout, categories) in itertools.product(_COMMON, _variants(_DENSE)):
        X = _table(layout)
        settings = {"categorical_features": categories, "min_samples_leaf": 1, "random_state": 0}
        for stem, rounds in (("BoostedTrees", "n_estimators"), ("HistGradientBoosting", "max_iter")):
            _use(target.estimator(stem, **settings, **{rounds: 2}).fit(X, target.y()), X)
    for loss in ("absolute_error", "huber", "poisson"):
        hb.BoostedTreesRegressor(2, loss=loss).fit(X, X[:, 0], sample_weight=1 + X[:, 0])
    X = np.arange(_MANY_LEAVES + 0.0)[:, None]
    model = hb.HistGradientBoostingRegressor(max_iter=1, max_leaf_nodes=None, min_samples_leaf=1)
    model.set_params(early_stopping=True).fit(X, X[:, 0])
    model.set_params(max_leaf_nodes=4).fit(X % [2, 3], X[:, 0])  # columns of few values are bundled


def _exact_boosters() -> None:
    for target, (layout, categories) in itertools.product(_COMMON, _variants(_DENSE + _SPARSE)):
        model = target.estimator("GradientBoosting", n_estimators=2, categorical_features=categories)
        _use(model.set_params(subsample=0.9, random_state=0).fit(X := _table(layout), target.y()), X)
    hb.GradientBoostingRegressor(n_estimators=2, loss="huber").fit(X, target.y())


def _optimal(target: TargetKind, extra_weight: float) -> None:
    """The search adds up classes' weights in the narrowest type that holds them: int16, int32 or float64."""
    y = np.random.default_rng(0).permutation(target.y(10))  # noise, or the greedy tree would end the search
    model = target.estimator("OptimalTree", max_depth=2 if extra_weight else 3, n_jobs=1)
    model.fit(_table()[:10], y, sample_weight=1 + extra_weight * (np.arange(10) % 2))
    model.set_params(max_depth=2, categorical_features=[0]).fit(_table()[:10], y)
