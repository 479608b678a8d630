"""Rows keep their targets through any shuffle, and the survey sees what no one partition shows."""

import threading
from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import hornbeam as hb
from hornbeam import distributed
from hornbeam.data.schema import ColumnType
from hornbeam.distributed import cluster, precision, survey

N = 400
CHANCE = np.random.default_rng(0)
LEFT = pd.DataFrame({"id": CHANCE.permutation(N), "x": CHANCE.permutation(N) % 2 * 1.0})
RIGHT = pd.DataFrame({"id": LEFT.id, "y": LEFT.x, "w": 1 + 2 * LEFT.x}).sort_values("id", ignore_index=True)
BOTH = LEFT.merge(RIGHT, on="id")
SHUFFLES = {
    "merge": lambda left, right: left.merge(right, on="id", broadcast=False),
    "broadcast": lambda left, right: left.merge(right, on="id", how="left", broadcast=True),
    "sort": lambda *_: dd.from_pandas(BOTH.assign(id=BOTH.id // 50), 4).sort_values("id").reset_index(drop=True),
}


def in_process(n_workers):
    return cluster.local_cluster(
        n_workers=n_workers, threads_per_worker=1, processes=False, protocol="tcp", silence_logs=50
    )


@pytest.fixture(scope="module")
def client():
    with in_process(2) as own, Client(own) as client:
        yield client


def shuffled(how="merge"):
    return SHUFFLES[how](dd.from_pandas(LEFT, 4), dd.from_pandas(RIGHT, 3))


def forest():
    return hb.RandomForestRegressor(2, bootstrap=False, random_state=0)


def assert_paired(X, y, sample_weight, **options):
    """y is x, and a row weighs 3 if x is 1. So each tree is one split, into pure leaves of known weight."""
    for tree in distributed.fit(forest(), X, y, sample_weight=sample_weight, **options).model_.trees:
        assert tree.n_nodes == 3
        np.testing.assert_allclose(tree.weight[1:], tree.n_rows[1:] * [1, 3])


@pytest.mark.parametrize(
    ("how", "method"),
    [("merge", "p2p"), ("merge", "tasks"), ("merge", "disk"), ("broadcast", "tasks"), ("sort", "p2p")],
)
def test_rows_keep_their_targets_and_weights(client, how, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        table = shuffled(how)
        assert_paired(table, "y", "w")
        assert_paired(table[["x", "id"]], table.y, table.w, share_rows=200)
        with pytest.raises(ValueError, match="X and y do not come from one run"):
            distributed.fit(forest(), table[["x"]].to_dask_array(), table.y.to_dask_array())


def test_other_ways_to_share_one_shuffle(client):
    table = shuffled()
    assert_paired(table, "y", "w", share_rows=200)
    assert_paired(table.drop(columns="y"), table.y, "w")
    array = table[["x", "y", "w"]].to_dask_array()
    assert_paired(array[:, :1], array[:, 1], array[:, 2])
    kept = table.persist()
    assert_paired(kept[["x"]], kept.y, kept.w)
    assert_paired(kept[["x"]].to_dask_array(), kept.y.to_dask_array(), kept.w.to_dask_array(), share_rows=200)


def test_collections_that_were_never_shuffled_go_by_position(client):
    table, order = dd.from_pandas(BOTH, 4), CHANCE.permutation(N)
    assert_paired(table[["x"]].persist(), table.y.persist(), table.w.reset_index(drop=True))
    arrays = [da.from_array(BOTH[name].to_numpy(), 100)[order] for name in (["x", "id"], "y", "w")]
    assert_paired(arrays[0].rechunk({1: 1}), *arrays[1:])


def test_rows_that_may_not_belong_together_are_refused(client):
    table, plain = shuffled(), dd.from_pandas(BOTH, 4)
    for X, y, message in [
        (table[["x"]].persist(), table.y.persist(), "one run"),
        (table.persist()[["x"]], table.y, "one run"),
        (table[["x"]].optimize(), table.y.optimize(), "one run"),
        (table[["x"]], plain.y, "one run"),
        (plain[["x"]].sample(frac=1.0), plain.y, "indexes of X and y show different rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            distributed.fit(forest(), X, y)
    with pytest.raises(ValueError, match="X and sample_weight do not come from one run"):
        distributed.fit(forest(), table, "y", sample_weight=plain.w)


def test_predictions_stay_with_their_rows(client):
    table = shuffled()
    predicted = distributed.predict(forest().fit(BOTH[["x"]], BOTH.y), table)
    for beside in (table.assign(p=predicted)[["y", "p"]], table[["y"]].assign(p=predicted)):
        rows = beside.compute()
        np.testing.assert_array_equal(rows.p, rows.y)


LONG = 2**60 + 1024 * np.arange(2400)


@pytest.mark.parametrize(("column", "kind"), [("x", "uint64"), ("x", "Int64"), ("x", Decimal), ("y", "int64")])
def test_shares_refuse_merged_integers_in_different_partitions(client, monkeypatch, column, kind):
    def fit(numbers):
        values = pd.Series(numbers.tolist(), dtype=object).map(kind) if callable(kind) else pd.array(numbers, kind)
        table = pd.DataFrame({"x": 1.0, "y": 1.0, column: values})
        with dask.config.set({"dataframe.convert-string": False}):
            return distributed.fit(forest(), dd.from_pandas(table, 2), "y", share_rows=1200)

    monkeypatch.setattr(precision, "_VALUES_PER_BUCKET", 100)
    numbers = np.where(np.arange(2400) % 1200 < 1100, np.arange(2400), LONG)
    assert len(fit(numbers)) == 2
    numbers[2350] = LONG[1150] + 1
    mention = "y" if column == "y" else "Column 'x'"
    with pytest.raises(ValueError, match=f"^{mention} holds {LONG[1150]} and {LONG[1150] + 1}, which float64"):
        fit(numbers)


def test_identifiers_too_many_to_list_are_done_without(client, monkeypatch):
    monkeypatch.setattr(survey, "MAX_LEVELS", 30)
    monkeypatch.setattr(survey, "_SPELT_SAMPLE", 5)
    table = BOTH.assign(id=[f"c{k}" for k in range(N)])
    for n_partitions in (2, 20):
        model = distributed.fit(forest(), dd.from_pandas(table, n_partitions), "y", share_rows=200)
        assert model.model_.schema.type_of(0) == ColumnType("category")
        np.testing.assert_array_equal(model.predict(table), table.y)
    with pytest.raises(ValueError, match="Column 'id' has more than 30 levels"):
        distributed.fit(forest(), dd.from_pandas(table.assign(id=table.id[:40].tolist() * 10), 1), "y")


@pytest.mark.parametrize("is_lazy", [False, True])
def test_an_adaptive_cluster_is_woken(is_lazy):
    X, y = (dd.from_pandas(BOTH, 2), "y") if is_lazy else (BOTH[["x"]], BOTH.y)
    with in_process(0) as own, Client(own, set_as_default=False) as client:
        own.adapt(minimum=0, maximum=1, interval="50ms")
        fitting = threading.Thread(target=distributed.fit, args=(model := forest(), X, y, client), daemon=True)
        fitting.start()
        fitting.join(300)
    np.testing.assert_array_equal(model.predict(BOTH), BOTH.y)
