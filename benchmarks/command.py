"""`hornbeam fit` and `hornbeam predict` as whole processes, beside a script of pandas, scikit-learn and pickle.

python benchmarks/command.py [--rows N] [WORD ...]    only the cases that hold one of the words

The baseline is command_baseline.py. Both sides read the same file, fit 100 trees with an out-of-bag score on
every core, save the model, and write their predictions as CSV. The files have 150 rows and 50,000.
The file german.csv has semicolons, decimal commas and a column of dates such as 31.01.2024. The baseline is told
so, and hornbeam is not.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import sets
from choosing import read_choice
from frames import with_text
from harness import Comparison

HORNBEAM = [sys.executable, "-m", "hornbeam"]
BASELINE = [sys.executable, Path(__file__).with_name("command_baseline.py")]


def to_german_csv(table, path, index):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.index * 37 % 1500, "D")
    table.assign(day=days).to_csv(path, index=index, sep=";", decimal=",", date_format="%d.%m.%Y")


WRITERS = {"csv": pd.DataFrame.to_csv, "german.csv": to_german_csv, "parquet": pd.DataFrame.to_parquet}


def run(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def write_table(path, n_rows):
    X, y = sets.generated(n_rows, 12, 3)
    table = with_text(X.astype(float).round(4)).assign(label=[f"class {label}" for label in y])
    WRITERS[path.name.partition(".")[2]](table, path, index=False)


def compare(comparison, case, data):
    """Time both commands on one file. They only mostly agree, since hornbeam may choose larger leaves."""
    model, pickled, ours, theirs = map(data.with_name, ["model.hbm", "model.pickle", "ours.csv", "theirs.csv"])
    comparison.time(
        f"fit, {case}",
        partial(run, *HORNBEAM, "fit", data, "--target", "label", "-o", model),
        partial(run, *BASELINE, "fit", data, "label", pickled),
    )
    comparison.time(
        f"predict, {case}",
        partial(run, *HORNBEAM, "predict", model, data, "-o", ours),
        partial(run, *BASELINE, "predict", pickled, data, theirs),
    )
    assert (pd.read_csv(ours)["prediction"] == pd.read_csv(theirs)["prediction"]).mean() > 0.95


def main(folder):
    sizes, is_wanted = read_choice(__doc__, (150, 50_000))
    comparison = Comparison("whole processes", "baseline")
    for n_rows in sizes:
        for kind in WRITERS:
            if is_wanted(case := f"{kind}, {n_rows:,} rows"):
                write_table(data := folder / f"data.{kind}", n_rows)
                compare(comparison, case, data)
    comparison.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
