"""Writes a small model of each kind to saved/, with its predictions: ``python tests/store/make_saved.py``.

Files that exist are left alone. They stand for the files that users have, and every later version must load them.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import hornbeam as hb

SAVED = Path(__file__).parent / "saved"


def models():
    few = {"n_estimators": 3, "random_state": 0}
    return {
        "tree": lambda: hb.DecisionTreeClassifier(max_depth=4, class_weight={"high": 2.0}),
        "pruned_tree": lambda: hb.DecisionTreeRegressor(ccp_alpha="cv", cv=3, random_state=0),
        "forest": lambda: hb.RandomForestRegressor(12, max_depth=3, oob_score=True, random_state=0),
        "extra_trees": lambda: hb.ExtraTreesClassifier(max_depth=4, **few),
        "bagged_trees": lambda: hb.BaggingClassifier(max_features=3, bootstrap_features=True, **few),
        "bagged_c45": lambda: hb.BaggingClassifier(hb.C45Classifier(), max_features=3, **few),
        "id3": lambda: hb.ID3Classifier(),
        "c45": lambda: hb.C45Classifier(),
        "c45_rules": lambda: hb.C45Classifier(rules=True),
        "c50_costs": lambda: hb.C50Classifier(costs={("high", "low"): 3.0}),
        "c50_boosted": lambda: hb.C50Classifier(trials=3),
        "c50_boosted_rules": lambda: hb.C50Classifier(trials=3, rules=True),
        "optimal": lambda: hb.OptimalTreeClassifier(max_depth=2),
        "optimal_regression": lambda: hb.OptimalTreeRegressor(max_depth=2),
        "model_tree": lambda: hb.ModelTreeRegressor(min_samples_leaf=8, max_terms=3, cv=None),
        "isolation": lambda: hb.IsolationForest(max_samples=16, contamination=0.25, **few),
        "quantiles": lambda: hb.RandomForestRegressor(12, max_depth=3, quantiles=True, random_state=0),
        "survival": lambda: hb.SurvivalForest(min_samples_leaf=8, **few),
        "boosted_trees": lambda: hb.BoostedTreesClassifier(max_leaf_nodes=5, learning_rate=0.5, **few),
        # Its four towns are more than its bins, so its trees share one table of their places.
        "hist_poisson": lambda: hb.HistGradientBoostingRegressor(
            "poisson", max_iter=4, max_bins=3, min_samples_leaf=5, random_state=0
        ),
        "exact_boosting": lambda: hb.GradientBoostingClassifier(subsample=0.8, **few),
    }


def table(n_rows):
    """Rows with a gap in every column. They use no random stream, since those may change."""
    i = np.arange(n_rows)
    frame = pd.DataFrame(
        {
            "size": i * 37 % 101 / 7,
            "town": np.array(["Ås", "Bath", "Cork", "Delft"])[i * 7 % 11 % 4],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(i * 13 % 29, "D"),
            "grade": pd.Categorical.from_codes(i % 3, ["C", "B", "A"], ordered=True),
        }
    )
    y = frame["size"] + 6 * frame["town"].isin(["Ås", "Cork"]) + 2 * (i % 3) + i * 13 % 29 / 5
    return frame.mask(i[:, None] % 19 == np.arange(4)), y.to_numpy()


def answers(model, X):
    shares = model.predict_proba(X).tolist() if hasattr(model, "predict_proba") else None
    if getattr(model, "quantiles", False):
        shares = np.hstack([model.predict_quantiles(X), model.predict_interval(X, 0.8)]).tolist()
    elif hasattr(model, "predict_survival"):
        shares = model.predict_survival(X, [10, 15]).tolist()
    return {"predictions": model.predict(X).tolist(), "probabilities": shares}


if __name__ == "__main__":
    X, y = table(80)
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [12, 17])]
    for name, make in models().items():
        if not (SAVED / f"{name}.hbm").exists():
            model = make()
            columns = ["town", "grade"] if name == "id3" else list(X)
            target = {"time": y, "event": np.arange(80) % 4 > 0} if name == "survival" else y
            model.fit(X[columns], labels if hasattr(model, "predict_proba") else target)
            hb.save(model, SAVED / f"{name}.hbm")
            (SAVED / f"{name}.json").write_text(json.dumps(answers(model, table(12)[0])) + "\n")
