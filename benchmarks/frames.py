"""Generated columns as data frames, with numbers only or with some as text."""

import pandas as pd

TEXT_COLUMNS = {"x0": 4, "x1": 12, "x2": 50}  # each with its number of levels


def frame(X):
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])


def with_text(X):
    table = frame(X)
    for name, n_levels in TEXT_COLUMNS.items():
        table[name] = [f"level {code}" for code in pd.qcut(table[name], n_levels, labels=False)]
    return table
