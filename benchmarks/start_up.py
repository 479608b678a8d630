"""How long short scripts take from start to exit, with an empty cache and a full one.

python benchmarks/start_up.py [WHEEL]

The scripts import hornbeam from the wheel, if one is given, and otherwise take the installed one.
"""

import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
README = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
IRIS = """
from sklearn.datasets import load_iris
from {} import RandomForestClassifier
X, y = load_iris(return_X_y=True)
RandomForestClassifier().fit(X, y).predict(X)
"""
TEN_MODELS = """
import hornbeam as hb
from sklearn.datasets import load_iris
X, y = load_iris(return_X_y=True)
for stem in "DecisionTree RandomForest ExtraTrees BoostedTrees GradientBoosting C45 C50 OptimalTree".split():
    getattr(hb, stem + "Classifier")().fit(X, y).predict(X)
hb.RandomForestRegressor().fit(X, y).predict(X)
hb.IsolationForest().fit_predict(X)
"""
SCRIPTS = {
    "The README's example, up to its first fit": README[: README.index("\n", README.index(".fit("))],
    "The README's whole example": README,
    "A forest fits and predicts iris": IRIS.format("hornbeam"),
    "Ten kinds of model fit and predict iris": TEN_MODELS,
}
TURNS = 10


def seconds(script, folder):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main(folder, wheel=None):
    shutil.copytree(ROOT / "examples", folder / "examples")
    if wheel:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)  # a script's own folder comes first in its path
        compileall.compile_dir(folder / "hornbeam", quiet=1)  # as pip does
    print(f"{'':44}{'empty cache s':>15}{'kernels compiled':>18}{'full cache s':>14}")
    for name, script in SCRIPTS.items():
        os.environ["NUMBA_CACHE_DIR"] = cache = tempfile.mkdtemp(dir=folder)
        cold, n_compiled = seconds(script, folder), len(list(Path(cache).rglob("*.kernel")))
        warm = min(seconds(script, folder) for _ in range(3))
        print(f"{name:44}{cold:15.2f}{n_compiled:18}{warm:14.2f}", flush=True)
    scripts = [IRIS.format(module) for module in ("hornbeam", "sklearn.ensemble")]
    turns = [[seconds(script, folder) for script in scripts] for _ in range(TURNS)]
    ours, theirs = map(min, zip(*turns, strict=True))
    print(f"\nIris with nothing to compile: {ours:.2f} s, or {ours / theirs:.2f} times scikit-learn's")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
