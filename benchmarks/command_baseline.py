"""What one would write in place of the hornbeam command. command.py times it.

python benchmarks/command_baseline.py fit DATA TARGET MODEL
python benchmarks/command_baseline.py predict MODEL DATA OUTPUT
"""

import pickle
import sys

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder


def read(path):
    if path.endswith(".german.csv"):
        table = pd.read_csv(path, sep=";", decimal=",", parse_dates=["day"], date_format="%d.%m.%Y")
        return table.astype({"day": "int64"})
    return pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path)


def fit(data, target, saved):
    X = read(data)
    y, text = X.pop(target), list(X.select_dtypes(exclude="number"))
    encoder = make_column_transformer((OrdinalEncoder(), text), remainder="passthrough")
    model = make_pipeline(encoder, RandomForestClassifier(oob_score=True, n_jobs=-1, random_state=0)).fit(X, y)
    print(model[-1].oob_score_)
    with open(saved, "wb") as file:
        pickle.dump(model, file)


def predict(saved, data, output):
    with open(saved, "rb") as file:
        model = pickle.load(file)
    pd.DataFrame({"prediction": model.predict(read(data)[model.feature_names_in_])}).to_csv(output, index=False)


if __name__ == "__main__":
    {"fit": fit, "predict": predict}[sys.argv[1]](*sys.argv[2:])
