"""Each method, tool and kind of input beside scikit-learn, on one thread, with 150 rows and with 10,000.

python benchmarks/interfaces.py [--rows N] [WORD ...]    only the cases that hold one of the words

shapes.py times plain fits and predictions. Here an ensemble has 10 trees or rounds, and a table 12 columns, and a
case is about a forest of classes unless it says otherwise.
"""

import copy
import io
import os
import pickle
import time
import warnings
from functools import cache, cached_property, partial
from operator import attrgetter, methodcaller

import joblib
import numpy as np
import polars as pl
import sets
from choosing import read_choice
from frames import TEXT_COLUMNS, frame, with_text
from harness import Comparison, fastest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import ensemble, inspection, metrics, model_selection, tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import RFE
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from threadpoolctl import threadpool_limits

import hornbeam as hb

FOREST, REGRESSION, BAGGING = "RandomForestClassifier", "RandomForestRegressor", "BaggingClassifier"
TREE, REGRESSION_TREE = "DecisionTreeClassifier", "DecisionTreeRegressor"
BOOSTER, REGRESSION_BOOSTER = "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"
EXACT_BOOSTER, ISOLATION = "GradientBoostingClassifier", "IsolationForest"
N_TREES, N_COLUMNS = 10, 12
BUDGET = 0.05  # seconds of repeats for each time


def mostly_zeros(X):
    return np.where(X > 1, X, 0)


LAYOUTS = {
    "float32": np.asarray,
    "float64": partial(np.asarray, dtype=np.float64),
    "Fortran order": np.asfortranarray,
    "strided view": lambda X: X.repeat(2, axis=1)[:, ::2],
    "integers": lambda X: (100 * X).astype(np.int64),
    "booleans": lambda X: X > 0,
    "lists": np.ndarray.tolist,
    "pandas": frame,
    "Polars": lambda X: pl.from_pandas(frame(X)),
    "pandas with strings": with_text,
    "pandas with categories": lambda X: with_text(X).astype(dict.fromkeys(TEXT_COLUMNS, "category")),
    "Polars with strings": lambda X: pl.from_pandas(with_text(X)),
    "CSR": lambda X: sparse.csr_array(mostly_zeros(X)),
    "CSC": lambda X: sparse.csc_array(mostly_zeros(X)),
}
SPARSE = ("CSR", "CSC")


class Side:
    """One library's class, with data for it. What a case reads from here is made before the clock starts."""

    def __init__(self, library, n_rows, name, layout):
        self.library, self.name, self.layout = library, name, layout
        X, self.y = sets.generated(n_rows, N_COLUMNS, 3 if "Classifier" in name else 0)
        self.X = LAYOUTS[layout](X)

    def new(self, **settings):
        size = {} if self.name in tree.__all__ else {"n_estimators": N_TREES}
        if self.name in (BOOSTER, REGRESSION_BOOSTER):
            size = {"max_iter": N_TREES}
        model = getattr(self.library, self.name)(random_state=0, **size | settings)
        if self.library is not hb and " with " in self.layout:
            encoder = make_column_transformer((OrdinalEncoder(), list(TEXT_COLUMNS)), remainder="passthrough")
            return make_pipeline(encoder, model)
        return model

    def fit(self, **settings):
        return self.new(**settings).fit(self.X, self.y)

    @cached_property
    def model(self):
        return self.fit()


def repeated(prepare):
    """Return a timer of the callable that `prepare` makes from a side."""
    return lambda side: fastest(prepare(side), BUDGET)[0]


def whole(work):
    """Return a timer of all of ``work(side)``."""
    return repeated(lambda s: partial(work, s))


def on_fresh_model(work):
    """Return a timer of `work` on a model never used before, so that whatever is put off until then counts."""

    def timer(side):
        times = []
        for _ in range(3):
            model = side.fit() if side.library is hb else side.model  # scikit-learn puts nothing off
            start = time.perf_counter()
            work(model)
            times.append(time.perf_counter() - start)
        return min(times)

    return timer


def fitting(**settings):
    return repeated(lambda s: partial(s.fit, **settings))


def calling(method, rows=None):
    return repeated(lambda s: partial(getattr(s.model, method), s.X if rows is None else s.X[:rows]))


def with_data(tool, **settings):
    """Return a timer of one of scikit-learn's tools on a model that is not fitted."""
    return repeated(lambda s: partial(tool, s.new(), s.X, s.y, **settings))


def wrapped(wrapper, *arguments, **settings):
    return repeated(lambda s: partial(wrapper(s.new(), *arguments, **settings).fit, s.X, s.y))


def exporting(function, **settings):
    return repeated(lambda s: partial(getattr(s.library, function), s.model, **settings))


def dependence(method):
    settings = {"method": method, "grid_resolution": 10}
    return repeated(lambda s: partial(inspection.partial_dependence, s.model, s.X, [0], **settings))


def node_arrays(model):
    return attrgetter("children_left", "children_right", "feature", "threshold", "impurity", "value")(model.tree_)


def warm_start(side):
    model = side.fit(warm_start=True, n_estimators=2)
    for n_trees in range(4, N_TREES + 1, 2):
        model.set_params(n_estimators=n_trees).fit(side.X, side.y)


def through_joblib(model):
    file = io.BytesIO()
    joblib.dump(model, file)
    file.seek(0)
    return joblib.load(file)


def unpickle_and_predict(side):
    data = pickle.dumps(side.model)
    return lambda: pickle.loads(data).predict(side.X[:1])


def render(plot):
    figure = FigureCanvasAgg(Figure()).figure
    plot(ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png")


def tree_plot(side):
    return partial(render, partial(side.library.plot_tree, side.model, max_depth=3, filled=True))


def surface_plot(side):
    """Both sides draw the predictions on a grid of 400 by 400, and the rows on top."""
    X = side.X[:, :2]
    model = side.new().fit(X, side.y)

    def theirs(ax):
        inspection.DecisionBoundaryDisplay.from_estimator(
            model, X, response_method="predict", ax=ax, grid_resolution=400
        )
        ax.scatter(*X.T, c=side.y)

    ours = partial(hb.plot_decision_surface, model, X, side.y)
    return partial(render, ours if side.library is hb else theirs)


def permuting(side):
    return partial(inspection.permutation_importance, side.model, side.X, side.y, n_repeats=1)


def permuting_out_of_bag(side):
    """scikit-learn's nearest is to permute the training rows."""
    return partial(hb.oob_importance, side.model, side.X, side.y) if side.library is hb else permuting(side)


def own_permuting(side):
    tool = hb.permutation_importance if side.library is hb else inspection.permutation_importance
    return partial(tool, side.model, side.X, side.y, n_repeats=3)


def own_dependence(side):
    if side.library is hb:
        return partial(hb.partial_dependence, side.model, side.X, 0, n_points=10)
    return partial(inspection.partial_dependence, side.model, side.X, [0], grid_resolution=10, method="brute")


def evaluating(side):
    if side.library is hb:
        return hb.evaluate(side.model, side.X, side.y, out_of_bag=False)
    shares = side.model.predict_proba(side.X)
    by_class = (metrics.classification_report, metrics.confusion_matrix)
    by_share = (metrics.log_loss, metrics.brier_score_loss, partial(metrics.roc_auc_score, multi_class="ovr"))
    return [score(side.y, shares.argmax(axis=1)) for score in by_class] + [
        score(side.y, shares) for score in by_share
    ]


def calibrated(side):
    if side.library is hb:
        return side.fit(calibrate=True)
    return CalibratedClassifierCV(side.new(), cv=2).fit(side.X, side.y)


def pruned_by_cv(side):
    """scikit-learn is given only five strengths to choose from. hornbeam tries them all."""
    if side.library is hb:
        return side.fit(ccp_alpha="cv", cv=3)
    alphas = side.new().cost_complexity_pruning_path(side.X, side.y).ccp_alphas.clip(0)
    grid = {"ccp_alpha": np.quantile(alphas, [0, 0.5, 0.9, 0.99, 0.999])}
    return model_selection.GridSearchCV(side.new(), grid, cv=3).fit(side.X, side.y)


def leaves_by_oob(side):
    if side.library is hb:
        return side.fit(min_samples_leaf="oob")
    return max((side.fit(min_samples_leaf=n, oob_score=True) for n in (1, 5, 20)), key=attrgetter("oob_score_"))


# case: the timer, and the classes that it is put to
FEATURES = {
    "fit": (fitting(), REGRESSION_BOOSTER, EXACT_BOOSTER),
    "predict": (calling("predict"), REGRESSION_BOOSTER, EXACT_BOOSTER),
    "staged_predict": (whole(lambda s: list(s.model.staged_predict(s.X))), BOOSTER, EXACT_BOOSTER),
    "fit with early stopping": (fitting(early_stopping=True), BOOSTER),
    "calibrated fit": (whole(calibrated), FOREST),
    "hb.evaluate": (whole(evaluating), FOREST, BOOSTER),
    "hb.permutation_importance": (repeated(own_permuting), FOREST, BOOSTER),
    "hb.partial_dependence": (repeated(own_dependence), REGRESSION, REGRESSION_BOOSTER),
    "predict_proba": (calling("predict_proba"), FOREST, TREE, BAGGING, BOOSTER, EXACT_BOOSTER),
    "predict_log_proba": (calling("predict_log_proba"), FOREST, TREE),
    "predict_proba, one row": (calling("predict_proba", 1), FOREST, TREE, BAGGING),
    "predict, 100 rows": (calling("predict", 100), FOREST, TREE, REGRESSION),
    "apply": (calling("apply"), FOREST, TREE),
    "apply, one row": (calling("apply", 1), FOREST, TREE),
    "decision_path": (calling("decision_path"), FOREST, TREE),
    "decision_path, one row": (calling("decision_path", 1), FOREST, TREE),
    "score": (repeated(lambda s: partial(s.model.score, s.X, s.y)), FOREST, TREE, REGRESSION),
    "feature_importances_": (on_fresh_model(attrgetter("feature_importances_")), FOREST, TREE),
    "estimators_": (on_fresh_model(lambda model: list(model.estimators_)), FOREST, BAGGING),
    "estimators_ and each tree_": (on_fresh_model(lambda m: list(map(node_arrays, m.estimators_))), FOREST),
    "estimators_, each predicts": (whole(lambda s: [t.predict(s.X) for t in s.model.estimators_]), REGRESSION),
    "estimators_samples_": (on_fresh_model(attrgetter("estimators_samples_")), FOREST, BAGGING),
    "tree_": (on_fresh_model(node_arrays), TREE, REGRESSION_TREE),
    "get_depth": (on_fresh_model(methodcaller("get_depth")), TREE),
    "get_n_leaves": (on_fresh_model(methodcaller("get_n_leaves")), TREE),
    "fit, then predict one row": (whole(lambda s: s.fit().predict(s.X[:1])), FOREST, TREE),
    "fit, then predict all": (whole(lambda s: s.fit().predict(s.X)), FOREST, TREE, "ExtraTreeClassifier"),
    "fit, then each tree_": (whole(lambda s: list(map(node_arrays, s.fit().estimators_))), FOREST),
    "pruning path": (whole(lambda s: s.new().cost_complexity_pruning_path(s.X, s.y)), TREE, REGRESSION_TREE),
    "pruning by cross-validation": (whole(pruned_by_cv), TREE),
    "leaf size by OOB score": (whole(leaves_by_oob), FOREST),
    "class_weight balanced": (fitting(class_weight="balanced"), FOREST, TREE),
    "class_weight by subsample": (fitting(class_weight="balanced_subsample"), FOREST),
    "class_weight as a dict": (fitting(class_weight={0: 1, 1: 2.5, 2: 4}), FOREST),
    "max_samples 0.1": (fitting(max_samples=0.1), FOREST, BAGGING),
    "min_impurity_decrease": (fitting(min_impurity_decrease=1e-3), FOREST),
    "warm start, 2 at a time": (whole(warm_start), FOREST),
    "pickle": (on_fresh_model(pickle.dumps), FOREST, TREE, REGRESSION, BOOSTER),
    "unpickle": (repeated(lambda s: partial(pickle.loads, pickle.dumps(s.model))), FOREST, TREE, REGRESSION),
    "unpickle, then predict": (repeated(unpickle_and_predict), FOREST, TREE),
    "joblib dump and load": (on_fresh_model(through_joblib), FOREST),
    "deepcopy": (on_fresh_model(copy.deepcopy), FOREST),
    "clone": (repeated(lambda s: partial(clone, s.model)), FOREST, TREE),
    "export_text": (exporting("export_text"), TREE, REGRESSION_TREE),
    "export_graphviz": (exporting("export_graphviz", filled=True, max_depth=10), TREE, REGRESSION_TREE),
    "plot_tree": (repeated(tree_plot), TREE),
    "plot_decision_surface": (repeated(surface_plot), FOREST),
    "permutation_importance": (repeated(permuting), FOREST),
    "oob_importance": (repeated(permuting_out_of_bag), FOREST),
    "partial_dependence, brute": (dependence("brute"), REGRESSION),
    "partial_dependence, auto": (dependence("auto"), REGRESSION, REGRESSION_TREE),
    "cross_val_score": (with_data(model_selection.cross_val_score, cv=3), FOREST, TREE, BOOSTER),
    "GridSearchCV": (wrapped(model_selection.GridSearchCV, {"max_depth": [3, 8]}, cv=3), FOREST, TREE),
    "CalibratedClassifierCV": (wrapped(CalibratedClassifierCV, cv=2), FOREST),
    "RFE": (wrapped(RFE, step=3), TREE),
    "AdaBoostClassifier": (
        repeated(
            lambda s: partial(ensemble.AdaBoostClassifier(s.new(max_depth=2), n_estimators=10).fit, s.X, s.y)
        ),
        TREE,
    ),
}
SUFFIXES = {
    FOREST: "",
    TREE: ", tree",
    REGRESSION: ", regression",
    REGRESSION_TREE: ", regression tree",
    BAGGING: ", bagging",
    BOOSTER: ", booster",
    REGRESSION_BOOSTER: ", regression booster",
    EXACT_BOOSTER: ", exact booster",
    ISOLATION: ", isolation",
    "ExtraTreeClassifier": ", extra tree",
}


def cases():
    """Yield each case's title, timer, class and layout."""
    for case, (timer, *names) in FEATURES.items():
        for name in names:
            yield case + SUFFIXES[name], timer, name, "float32"
    steps = {"fit": fitting(), "predict": calling("predict"), "one row": calling("predict", 1)}
    for layout in LAYOUTS:
        for name in (FOREST, TREE, ISOLATION) if layout in SPARSE else (FOREST, TREE, ISOLATION, BOOSTER):
            for step, timer in steps.items():
                yield f"{layout}: {step}{SUFFIXES[name]}", timer, name, layout


def compare(n_rows, is_wanted):
    comparison, side = Comparison(f"{n_rows:,} rows", "scikit-learn"), cache(Side)
    for case, timer, name, layout in cases():
        if is_wanted(case):
            theirs = tree if name in tree.__all__ else ensemble
            comparison.add(case, *(timer(side(library, n_rows, name, layout)) for library in (hb, theirs)))
    comparison.finish()


def main():
    sizes, is_wanted = read_choice(__doc__, (150, 10_000))
    os.environ["NUMBA_NUM_THREADS"] = "1"
    warnings.filterwarnings("ignore", "divide by zero encountered in log|Some .* OOB")
    with threadpool_limits(1):
        for n_rows in sizes:
            compare(n_rows, is_wanted)


if __name__ == "__main__":
    main()
