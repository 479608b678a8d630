"""The size and loading time of a saved forest, beside scikit-learn's pickle of the same kind of forest."""

import pickle
import tempfile
from pathlib import Path

import sklearn.ensemble
from harness import Comparison
from sklearn.datasets import load_digits, load_iris, make_classification, make_friedman1

import hornbeam as hb

FRIEDMAN = make_friedman1(10_000, noise=1, random_state=0)
CASES = {
    "iris": ("RandomForestClassifier", {}, load_iris(return_X_y=True)),
    "digits": ("RandomForestClassifier", {}, load_digits(return_X_y=True)),
    "two classes": ("RandomForestClassifier", {}, make_classification(20_000, flip_y=0.2, random_state=0)),
    "regression": ("RandomForestRegressor", {"max_features": 3}, FRIEDMAN),
    "leaves of 5": ("RandomForestRegressor", {"max_features": 3, "min_samples_leaf": 5}, FRIEDMAN),
    "extra trees": ("ExtraTreesRegressor", {"max_features": 3}, FRIEDMAN),
}


def unpickle(path):
    with path.open("rb") as file:
        return pickle.load(file)


def main(folder):
    ours, theirs = folder / "forest.hbm", folder / "forest.pickle"
    comparison = Comparison("loading 100 trees (times smaller)", "scikit-learn")
    for case, (name, settings, data) in CASES.items():
        model, peer = (
            getattr(m, name)(n_jobs=-1, random_state=0, **settings).fit(*data) for m in (hb, sklearn.ensemble)
        )
        hb.save(model, ours)
        theirs.write_bytes(pickle.dumps(peer, pickle.HIGHEST_PROTOCOL))
        label = f"{case}, {ours.stat().st_size / 1e6:.2f} MB ({theirs.stat().st_size / ours.stat().st_size:.1f})"
        loaded, _ = comparison.time(label, lambda: hb.load(ours), lambda: unpickle(theirs))
        assert (loaded.predict(data[0]) == model.predict(data[0])).all()
    comparison.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
