"""A category of which the model has kept no levels takes any cell, without a word."""

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb


@pytest.fixture
def table(hornbeam):
    x = np.random.default_rng(0).random(100)
    table = pd.DataFrame({"customer": [f"C{k}" for k in range(100)], "x": x, "y": np.where(x > 0.5, "a", "b")})
    table.to_csv("t.csv", index=False)
    return table


@pytest.mark.parametrize("model", ["tree", "forest --set n_estimators=20", "bagging --set n_estimators=20"])
def test_the_note_on_an_identifier_is_true(hornbeam, table, model):
    result = hornbeam(f"fit t.csv --target y -o m.hbm --model {model}")
    assert "'customer' looks like an identifier" in result.err
    assert "Forests of any kind, boosters, bagging, model trees and cross-validated trees do" in result.err
    assert hb.load("m.hbm").model_.schema.type_of(0).levels == ()
    assert "customer category (not used) 0.000" in " ".join(hornbeam("show m.hbm").out.split())


@pytest.mark.parametrize("cell", ["new", 1.5, np.inf, pd.Timestamp("2020-01-01"), [1, 2], None], ids=str)
def test_any_cell_is_taken(hornbeam, table, cell):
    hornbeam("fit t.csv --target y -o m.hbm --model tree")
    table.assign(customer=[cell] * 100).to_parquet("new.parquet")
    for command in ("predict {}", "evaluate {}", "explain {}", "report {} --held-out -o r.html"):
        result = hornbeam(command.format("m.hbm new.parquet"))
        assert (result.status, result.err) == (0, "")
        assert result.out == hornbeam(command.format("m.hbm t.csv")).out
