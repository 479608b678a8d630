"""Fitting from strings beside fitting from their codes, and one row as a dict beside YDF.

pip install ydf && python benchmarks/raw_tables.py
"""

import numpy as np
import pandas as pd
import polars as pl
from harness import Comparison, fastest

import hornbeam as hb


def table(n_rows, level_counts, n_numbers):
    """Return a frame with text columns, the same frame with their codes, and two classes."""
    random = np.random.default_rng(0)
    codes = pd.DataFrame({f"n{k}": random.normal(size=n_rows) for k in range(n_numbers)})
    strings, signal = codes.copy(), codes["n0"] + random.normal(size=n_rows)
    for k, count in enumerate(level_counts):
        drawn = random.integers(count, size=n_rows)
        codes[f"c{k}"], strings[f"c{k}"] = drawn, [f"level {code:06}" for code in drawn]
        signal += random.normal(size=count)[drawn]
    return strings, codes, (signal > 0).to_numpy(int)


def strings_and_codes():
    comparison = Comparison("Fit from strings (the ratio is codes/strings)", "codes")
    for title, n_rows, level_counts, model in [
        ("forest", 50_000, [3, 8, 15, 40, 300], hb.RandomForestClassifier(30, random_state=0)),
        ("tree", 50_000, [3, 8, 15, 40, 300], hb.DecisionTreeClassifier()),
        ("forest, 100,000 levels", 200_000, [100_000], hb.RandomForestClassifier(10, random_state=0)),
    ]:
        strings, codes, y = table(n_rows, level_counts, 5)
        listed = [name for name in codes if name.startswith("c")]

        def fit(X, categorical_features="from_dtype", model=model, y=y):
            return fastest(lambda: model.set_params(categorical_features=categorical_features).fit(X, y))[0]

        from_strings, from_codes = fit(strings), fit(codes, listed)
        comparison.add(f"{title}, pandas", from_strings, from_codes)
        comparison.add(f"{title}, Polars", fit(pl.from_pandas(strings)), from_codes)
        comparison.add(f"{title}, codes read as numbers", from_strings, fit(codes))


def one_row():
    import ydf

    strings, _, y = table(10_000, [3, 8, 15, 40, 100], 15)
    ours = hb.RandomForestClassifier(100, random_state=0).fit(strings, y)
    learner = ydf.RandomForestLearner(label="y", num_trees=100, compute_oob_performances=False)
    columns = {name: np.array(strings[name].tolist()) for name in strings}
    theirs = learner.train(columns | {"y": y}, verbose=0)
    rows = strings[:200].to_dict("records")
    lists = [{name: [value] for name, value in row.items()} for row in rows]
    frames = [strings[k : k + 1] for k in range(200)]

    def per_row(predict, inputs):
        return fastest(lambda: [predict(row) for row in inputs])[0] / len(inputs)

    comparison, their_time = Comparison("One row, 100 trees, 20 columns", "YDF"), per_row(theirs.predict, lists)
    comparison.add("a dict", per_row(ours.predict_proba, rows), their_time)
    comparison.add("a pandas frame, beside YDF's dict", per_row(ours.predict_proba, frames), their_time)


if __name__ == "__main__":
    strings_and_codes()
    one_row()
