"""A digest follows the rows' values and order, and not the way they are stored."""

import numpy as np
import pandas as pd
from scipy import sparse

from hornbeam.data.digest import digest
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet, read_numbers


def digest_of(X):
    return digest(TrainingSet(Table(X, Schema(X.shape[1])), read_numbers(np.ones(X.shape[0]), X.shape[0])))


def test_storage_does_not_count():
    X = np.random.default_rng(0).choice([0, 1.5, -2, np.nan], (30_000, 3))
    other_bits = np.where(np.isnan(X) | (X == 0), -X, X)
    forms = (X, np.asfortranarray(X), X.astype(np.float32), other_bits, pd.DataFrame(X))
    assert len(set(map(digest_of, (*forms, sparse.csr_array(X), sparse.csc_matrix(X))))) == 1


def test_every_cell_and_its_place_count():
    tables = [np.array(rows) for rows in ([[0, 1], [2, 0]], [[1, 0], [2, 0]], [[2, 0], [0, 1]], [[0, 1], [3, 0]])]
    tables += [pd.DataFrame({"a": words, "b": [1, 2]}) for words in (["x", "é"], ["é", "x"], ["x", None])]
    digests = list(map(digest_of, tables))
    assert len(set(digests)) == len(tables)
    assert digests == [digest_of(table.copy()) for table in tables]
