"""Work that calls few kernels, for other processes to run."""

import numpy as np


def rank():
    from hornbeam.data.ranks import rank_table
    from hornbeam.data.schema import Schema
    from hornbeam.data.table import Table

    return rank_table(Table(np.array([[9.0], [1.0], [4.0]]), Schema(1))).ranks[0].tolist()


def predict():
    """Return the bytes that a deep tree predicts. It comes from scikit-learn, so no grower is compiled."""
    from sklearn.tree import DecisionTreeRegressor

    import hornbeam as hb

    X = np.random.default_rng(0).random((500, 3))
    return (
        hb.from_sklearn(DecisionTreeRegressor(random_state=0).fit(X, X.prod(axis=1))).predict(X + 0.01).tobytes()
    )
