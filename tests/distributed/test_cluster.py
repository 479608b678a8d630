"""Fitting and predicting on a real cluster of two worker processes."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from deployed import awkward_table
from distributed import Client, as_completed
from sklearn.base import clone

import hornbeam as hb
from hornbeam import distributed
from hornbeam.distributed import cluster, whole

X, SIGNAL = awkward_table(600, 0)
X = X.drop(columns=["day", "clock"])  # Dask would turn these objects into text
LABELS = np.array(["low", "mid", "top"])[np.digitize(SIGNAL, [4.5, 6.5])]


@pytest.fixture(scope="module")
def client():
    with (
        cluster.local_cluster(n_workers=2, threads_per_worker=1, memory_limit="2GB") as own,
        Client(own) as client,
    ):
        yield client


def assert_identical(first, second):
    assert first.model_.schema == second.model_.schema
    np.testing.assert_equal(first.model_.classes, second.model_.classes)
    for ours, theirs in zip(first.model_.trees, second.model_.trees, strict=True):
        for name in ("feature", "threshold", "child", "missing", "weight", "impurity", "values", "level_orders"):
            np.testing.assert_equal(getattr(ours, name), getattr(theirs, name))


@pytest.fixture(scope="module")
def sorted_table():
    """Each partition has few of the classes, and levels that others lack."""
    table = X.assign(label=LABELS, late=np.where(LABELS == "top", "seen late", None))
    return table.sort_values("label", ignore_index=True)


def test_without_a_client_a_cluster_comes_and_goes(monkeypatch):
    def no_client():
        raise ValueError

    started = cluster.local_cluster(n_workers=1, processes=False, protocol="tcp")
    monkeypatch.setattr(cluster, "get_client", no_client)
    monkeypatch.setattr(cluster, "local_cluster", lambda: started)
    forest, table = hb.RandomForestRegressor(3, random_state=0), dd.from_pandas(X.assign(y=SIGNAL), 2)
    assert_identical(distributed.fit(clone(forest), table, "y"), forest.fit(X, SIGNAL))
    assert started.status.name == "closed"


def test_the_forest_is_that_of_a_local_fit(client):
    forest = hb.RandomForestClassifier(40, class_weight="balanced_subsample", oob_score=True, random_state=1)
    weights = np.arange(600) % 3
    local = clone(forest).fit(X, LABELS, weights)
    assert distributed.fit(forest, X, LABELS, sample_weight=weights) is forest
    assert_identical(forest, local)
    assert forest.oob_score_ == local.oob_score_
    np.testing.assert_equal(forest.estimators_samples_, local.estimators_samples_)


def test_tuning_intervals_and_warm_starts_are_those_of_a_local_fit(client):
    forest = hb.RandomForestRegressor(30, max_features="oob", oob_score=True, warm_start=True, random_state=1)
    local = clone(forest).fit(X, SIGNAL).set_params(n_estimators=35).fit(X, SIGNAL)
    distributed.fit(forest, X, SIGNAL, client.scheduler.address)
    distributed.fit(forest.set_params(n_estimators=35), X, SIGNAL, client)
    assert_identical(forest, local)
    assert forest.max_features_ == local.max_features_
    np.testing.assert_array_equal(forest.predict_interval(X), local.predict_interval(X))


def test_a_small_dask_table_gives_the_local_forest(client, sorted_table):
    forest = hb.RandomForestClassifier(4, random_state=0)
    local = clone(forest).fit(sorted_table.drop(columns="label"), sorted_table.label)
    assert_identical(distributed.fit(forest, dd.from_pandas(sorted_table, 5), "label"), local)


def test_shares_agree_on_columns_and_classes_and_are_random(client, sorted_table, tmp_path):
    for k in range(6):
        part = sorted_table[100 * k : 100 * k + 100]
        part.assign(many=part.many.astype("category")).to_parquet(tmp_path / f"{k}.parquet")
    table = dd.read_parquet(tmp_path)
    forest = hb.RandomForestClassifier(9, bootstrap=False, random_state=0)
    distributed.fit(forest, table.drop(columns="label"), table.label, share_rows=200)
    local = clone(forest).fit(table.compute().drop(columns="label"), sorted_table.label)
    assert forest.model_.schema == local.model_.schema
    assert forest.classes_.tolist() == ["low", "mid", "top"]
    sizes = np.array([tree.n_rows[0] for tree in forest.model_.trees])
    shares = np.array([tree.node_values()[0] for tree in forest.model_.trees])
    overall = sorted_table.label.value_counts(normalize=True).sort_index().to_numpy()
    assert sizes[:3].sum() == 600
    np.testing.assert_allclose(sizes[:3] @ shares[:3], 600 * overall)
    np.testing.assert_allclose(shares, [overall] * 9, atol=0.05)
    assert_identical(distributed.fit(clone(forest), table, "label", share_rows=200), forest)
    with pytest.raises(ValueError, match="grown on shares"):
        hb.oob_importance(forest, sorted_table, sorted_table.label)


def test_shares_with_weights_tuning_and_scores(client):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6000, 3))
    y, weights = rows[:, 0] * 3 + rng.normal(size=6000), (np.arange(6000) >= 1000) * 2.0
    forest = hb.RandomForestRegressor(12, min_samples_leaf="oob", oob_score=True, random_state=0)
    arrays = [
        da.from_array(values, (1000, 3)[: values.ndim]) for values in (rows, np.where(weights, y, 1e6), weights)
    ]
    distributed.fit(forest, *arrays[:2], sample_weight=arrays[2], share_rows=2000)
    assert forest.min_samples_leaf_ > 1
    assert forest.oob_score_ == pytest.approx(forest.score(rows[:1000], y[:1000]), abs=0.03)
    low, high = forest.predict_interval(rows[:1000]).T
    assert np.mean((low < y[:1000]) & (y[:1000] < high)) == pytest.approx(0.9, abs=0.04)


def panel(n_people, seed):
    """A person's rows lie far apart and are alike, and one person in six has the event."""
    rng = np.random.default_rng(seed)
    person, traits = np.tile(np.arange(n_people), 4), rng.normal(size=(n_people, 2))
    has_event = traits[:, 0] + rng.normal(size=n_people) > 1.4
    return pd.DataFrame(traits[person], columns=["a", "b"]).assign(y=has_event[person], person=person)


def test_groups_on_a_table_that_fits_are_those_of_a_local_fit(client):
    frame = panel(100, 0).astype({"person": str})
    rows, table = frame[["a", "b"]], dd.from_pandas(frame, 3)
    forest = hb.RandomForestClassifier(25, calibrate=True, threshold={True: 0.2}, random_state=0)
    local = clone(forest).fit(rows, frame.y, groups=frame.person)
    for own, y, groups in [
        (rows, frame.y, frame.person),
        (table, "y", "person"),
        (table[["a", "b"]], table.y, table.person.astype("category")),
    ]:
        assert_identical(found := distributed.fit(clone(forest), own, y, groups=groups), local)
        np.testing.assert_array_equal(found.predict_proba(rows), local.predict_proba(rows))
        np.testing.assert_array_equal(found.predict(rows), local.predict(rows))


@pytest.mark.parametrize(
    "spell",
    [
        lambda person: person.astype(float) if person.index[0] else person,
        # Only the last partition has a time that is not midnight.
        lambda person: pd.to_datetime(person, unit="D") + pd.to_timedelta((person == 60) * 1, unit="h"),
    ],
)
def test_a_group_is_dealt_to_one_share(client, spell):
    frame = pd.DataFrame({"person": [*range(60)] * 3 + [60]}).assign(x=lambda own: own.person, y=np.arange(181))
    pieces = [own.assign(person=spell(own.person)) for own in (frame[:60], frame[60:120], frame[120:])]
    table = dd.from_map(lambda k: pieces[k], range(3), meta=pieces[0][:0], enforce_metadata=False)
    forest = hb.RandomForestRegressor(3, bootstrap=False)
    trees = distributed.fit(forest, table, "y", groups="person", share_rows=61).model_.trees
    assert sum(tree.n_rows[0] for tree in trees) == 181
    assert sum(tree.n_leaves for tree in trees) == 61  # a person has a leaf in each share with any of their rows


def test_shares_are_calibrated_for_new_groups_and_decide_by_the_threshold(client):
    table, new = dd.from_pandas(panel(3000, 0), 4), panel(3000, 1)
    settings = {"calibrate": True, "oob_score": True, "class_weight": "balanced", "threshold": {True: 0.2}}
    forest = hb.RandomForestClassifier(24, min_samples_leaf=8, random_state=0, **settings)
    distributed.fit(forest, table, "y", groups="person", share_rows=6000)
    chances = forest.predict_proba(rows := new[["a", "b"]])[:, 1]
    assert chances.mean() == pytest.approx(new.y.mean(), abs=0.025)
    assert new.y[chances > 0.3].mean() == pytest.approx(chances[chances > 0.3].mean(), abs=0.06)
    np.testing.assert_array_equal(forest.predict(rows), chances >= 0.2)
    assert forest.oob_score_ == pytest.approx(forest.score(rows, new.y), abs=0.03)
    assert "weighted" not in hb.explain(forest, rows.iloc[0]).sentences[0]


@pytest.mark.parametrize(
    ("settings", "person", "message"),
    [
        ({"threshold": {"yes": 0.1}}, np.arange(40), "threshold names the class 'yes'"),
        ({"calibrate": True, "bootstrap": False}, np.arange(40), "Set bootstrap=True"),
        ({}, np.zeros(40), "fewer than two groups"),
        ({}, np.arange(40) % 2, "fewer than two groups"),
        ({}, np.append(np.arange(39), np.nan), "a label in every row"),
    ],
)
def test_shares_refuse_bad_decisions_and_groups(client, settings, person, message):
    table = dd.from_pandas(panel(10, 0).assign(y=np.arange(40) > 30, person=person), 2)
    with pytest.raises(ValueError, match=message):
        distributed.fit(hb.RandomForestClassifier(4, **settings), table, "y", groups="person", share_rows=10)


def test_memory_decides_the_share_and_spare_shares_are_dropped(client, monkeypatch):
    monkeypatch.setattr(cluster, "THREAD_BYTES", 8.4e6)
    table = dd.from_pandas(X.assign(y=SIGNAL), 3)
    forest = distributed.fit(
        hb.RandomForestRegressor(2, bootstrap=False),
        table.map_partitions(lambda part: part[part.index >= 200]),
        "y",
    )
    assert [tree.n_rows[0] for tree in forest.model_.trees] == [100, 100]


def test_files(client, sorted_table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for k in range(2):
        sorted_table.assign(w=2)[k::2].to_parquet(f"part {k}.parquet")
    forest = hb.RandomForestClassifier(2, bootstrap=False)
    table = distributed.read_parts("*.parquet").drop(columns="many")
    distributed.fit(forest, table, "label", client.scheduler.address, sample_weight="w")
    assert set(forest.feature_names_in_) == set(sorted_table) - {"many", "label"}
    assert forest.model_.trees[0].weight[0] == 1200
    with pytest.raises(ValueError, match=r"no column 'Label'. Did you mean 'label'"):
        distributed.fit(forest, table, "Label")
    with pytest.raises(FileNotFoundError, match="No file matches"):
        distributed.read_parts("absent/*.parquet")


def test_prediction_is_lazy_and_by_partition(client):
    forest = hb.RandomForestClassifier(4, random_state=0).fit(X, LABELS)
    table = dd.from_pandas(X.iloc[:, ::-1].assign(extra=1), 4)
    table = table.map_partitions(lambda part: part[part.index >= 200])
    predicted = distributed.predict(forest, table)
    assert predicted.npartitions == 4
    pd.testing.assert_series_equal(predicted.compute(), pd.Series(forest.predict(X), name="prediction")[200:])
    shares = distributed.predict_proba(forest, table).compute()
    assert list(shares) == ["probability_low", "probability_mid", "probability_top"]
    np.testing.assert_array_equal(shares, forest.predict_proba(X[200:]))
    failing = distributed.predict(forest, table.map_partitions(lambda part: 1 / 0, meta=table._meta))
    with pytest.raises(ZeroDivisionError):
        failing.compute()
    with pytest.raises(ValueError, match="lacks the column 'many'"):
        distributed.predict(forest, table.drop(columns="many"))


@pytest.mark.parametrize("booster", [hb.BoostedTreesClassifier(5), hb.HistGradientBoostingClassifier(max_iter=3)])
def test_a_booster_predicts_on_the_cluster_and_is_not_fitted_there(booster, client):
    table = dd.from_pandas(X, 3)
    with pytest.raises(TypeError, match="fit it on one machine"):
        distributed.fit(booster, table, dd.from_pandas(pd.Series(LABELS), 3))
    booster.set_params(costs={("top", "mid"): 9}).fit(X, LABELS)
    assert distributed.predict(booster, table).compute().tolist() == booster.predict(X).tolist()
    np.testing.assert_array_equal(distributed.predict_proba(booster, table).compute(), booster.predict_proba(X))


def test_a_model_tree_predicts_on_the_cluster_and_is_not_fitted_there(client):
    tree, table = hb.ModelTreeRegressor(), dd.from_pandas(X.assign(y=SIGNAL), 3)
    with pytest.raises(TypeError, match="ModelTreeRegressor"):
        distributed.fit(tree, table, "y")
    assert len(tree.fit(X, SIGNAL).formulas_) > 1
    np.testing.assert_array_equal(distributed.predict(tree, table).compute(), tree.predict(X))


def test_prediction_for_an_array(client):
    rows = np.random.default_rng(0).normal(size=(50, 2))
    tree = hb.DecisionTreeRegressor().fit(rows, rows.sum(axis=1))
    np.testing.assert_array_equal(
        distributed.predict(tree, da.from_array(rows, (20, 1))).compute(), tree.predict(rows)
    )


def test_bad_input_names_its_cause_and_changes_nothing(client):
    frame = pd.DataFrame({"x": np.arange(40.0), "y": np.arange(40.0)})
    forest = hb.RandomForestRegressor(2)
    for table, y, message in [
        (frame.replace({"y": {33: np.nan}}), "y", "In partition 3: .*NaN in row 3"),
        (frame.replace({"x": {21: np.inf}}), "y", "In partition 2: Column 'x' is infinite in row 1"),
        (frame, frame.y.to_numpy(), "y must be one too"),
        (frame, dd.from_pandas(frame.y[:36], 4), "X has 10 rows and y has 9"),
    ]:
        with pytest.raises(ValueError, match=message):
            distributed.fit(forest, dd.from_pandas(table, 4), y, share_rows=20)
    with pytest.raises(TypeError, match="not DecisionTreeRegressor"):
        distributed.fit(hb.DecisionTreeRegressor(), frame, frame.y)
    assert not hasattr(forest, "estimators_")


@pytest.mark.parametrize("n_killed", [1, 2])
def test_killed_workers_change_no_bit(client, monkeypatch, n_killed):
    """With both workers dead, no copy of the table is left."""
    client.wait_for_workers(2)
    doomed = list(client.run(os.getpid).values())[:n_killed]

    def killing(futures, loop):
        for future in as_completed(futures, loop):
            yield future
            while doomed:
                os.kill(doomed.pop(), signal.SIGKILL)

    monkeypatch.setattr(cluster, "as_completed", killing)
    monkeypatch.setattr(whole, "_TASKS_PER_THREAD", 50)
    forest = hb.RandomForestClassifier(100, random_state=2)
    assert_identical(distributed.fit(clone(forest), X, LABELS), forest.fit(X, LABELS))
    assert not doomed


@pytest.mark.parametrize("share_rows", [None, 100])
@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("settings", [{"contamination": 0.1}, {"max_samples": 9, "max_features": 0.5}])
def test_an_isolation_forest_is_that_of_a_local_fit_at_any_size(
    client, sorted_table, share_rows, weight, settings
):
    rows = sorted_table.assign(id=[f"p{k}" for k in range(600)])
    weights = pd.Series(np.arange(600) % 3 * (np.arange(600) >= 200), name="weight") if weight else None
    forest = hb.IsolationForest(10, random_state=0, **settings)
    table = dd.from_pandas(pd.concat([rows, weights], axis=1), 4)
    table = dd.concat([table, table.partitions[0].map_partitions(lambda part: part[:0])])
    remote = distributed.fit(clone(forest), table, sample_weight=weight, client=client, share_rows=share_rows)
    assert_identical(remote, forest.fit(rows, sample_weight=weights))
    assert remote.offset_ == forest.offset_
    np.testing.assert_equal(remote.estimators_samples_, forest.estimators_samples_)
    np.testing.assert_array_equal(distributed.score_samples(remote, table).compute(), forest.score_samples(rows))
    np.testing.assert_array_equal(distributed.predict(remote, table).compute(), forest.predict(rows))


def test_an_isolation_forest_of_a_local_table_or_an_array(client):
    forest, rows = hb.IsolationForest(300, random_state=0), np.random.default_rng(0).normal(size=(600, 3))
    assert_identical(distributed.fit(clone(forest), X, client=client), forest.fit(X))
    assert_identical(distributed.fit(clone(forest), da.from_array(rows, (250, 3)), share_rows=9), forest.fit(rows))


def test_what_an_isolation_forest_cannot_do_on_a_cluster(client):
    table = dd.from_pandas(X, 2)
    with pytest.raises(ValueError, match="takes no groups"):
        distributed.fit(hb.IsolationForest(), table, groups="many")
    with pytest.raises(ValueError, match="warm start needs a table that fits"):
        distributed.fit(hb.IsolationForest(warm_start=True).fit(X), table, share_rows=100)
    with pytest.raises(ValueError, match="Lower max_samples"):
        distributed.fit(hb.IsolationForest(10_000), table, share_rows=100)
    with pytest.raises(ValueError, match="RandomForestRegressor requires y"):
        distributed.fit(hb.RandomForestRegressor(), table)
    with pytest.raises(TypeError, match="has no anomaly scores"):
        distributed.score_samples(hb.RandomForestRegressor(1).fit(X, SIGNAL), table)


def test_weights_that_move_between_readings_are_refused(client):
    table = dd.from_pandas(pd.DataFrame({"x": SIGNAL, "weight": np.arange(600.0)}), 2)
    shuffled = table.map_partitions(lambda part: part.sample(frac=1, random_state=np.random.default_rng()))
    with pytest.raises(ValueError, match="came in another order"):
        distributed.fit(hb.IsolationForest(3), shuffled, sample_weight="weight", share_rows=100)


@pytest.mark.parametrize("share_rows", [None, 300])
def test_quantile_and_survival_forests(client, share_rows):
    table = X.assign(time=SIGNAL.round(1) - SIGNAL.min().round(1), event=np.arange(600) % 5 > 0)
    parts, settings = dd.from_pandas(table, 3), {"n_estimators": 40, "random_state": 0}
    for forest, target, method, asked, names in [
        (hb.SurvivalForest(oob_score=True, **settings), ["time", "event"], "predict_survival", [3, 0.5], "3 0.5"),
        (hb.RandomForestRegressor(quantiles=True, **settings), "time", "predict_quantiles", [0.1, 0.9], "0.1 0.9"),
    ]:
        local = clone(forest).fit(X, table[target])
        distributed.fit(forest, parts[list(X)], parts[target], share_rows=share_rows)
        found = getattr(distributed, method)(forest, parts, asked).compute()
        assert [name.split("_")[1] for name in found] == names.split()
        np.testing.assert_array_equal(found, getattr(forest, method)(X, asked))
        gap = np.abs(found.to_numpy() - getattr(local, method)(X, asked)).mean()
        assert 0 < gap < found.to_numpy().std() / 2 if share_rows else gap == 0
        if target == "time":
            assert (np.diff(forest.predict_interval(X, 0.8)) > 0).all()
        else:
            assert hb.evaluate(forest, X, table[target]).baseline["concordance"] == 0.5 < forest.oob_score_
        with pytest.raises(TypeError, match="has no"):
            getattr(distributed, method)(hb.DecisionTreeRegressor().fit(X, SIGNAL), parts, asked)
