"""Damages files of both formats, and loads them: ``NUMBA_BOUNDSCHECK=1 python tests/store/damage.py 10000``.

Half the files are damaged by accident, and must all be refused. The others are altered with care and get a right
checksum. Those must be refused too, or be models that predict without a stray read.
"""

import json
import struct
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import xxhash
from scipy import sparse

import hornbeam as hb
from hornbeam.data.table import Table
from hornbeam.estimators.saving import HOOKS
from hornbeam.store.container import ModelFileError
from hornbeam.store.files import to_bytes

ODD_VALUES = [0, 1, -1, 2, 3, 7, 255, 2**31 - 1, 2**31, 2**63, -(2**63), 1e308, 0.5]
ODD_VALUES += [None, True, "", "bits", [], {}]
ODD_VALUES += [{"same": 0}, {"same": -1}, {"foreign": 0}, {"float": ["nan"]}, {"tuple": []}, "|O", "<U9", "Forest"]


def taken_apart(data):
    """Return a file's document and array bytes, by the documented layout."""
    [size] = struct.unpack_from("<Q", data, 16)
    return json.loads(data[32 : 32 + size]), bytearray(data[32 + size :])


def sealed(document, arrays, version=2):
    text = json.dumps(document).encode()
    head = struct.pack("<IIQQ", version, xxhash.xxh3_64_intdigest(text + arrays) % 2**32, len(text), len(arrays))
    return b"\x89HBM\r\n\x1a\n" + head + text + bytes(arrays)


def by_accident(data, rng):
    at, data = int(rng.integers(len(data) if rng.random() < 0.9 else 32)), bytearray(data)
    match rng.integers(5):
        case 0:
            data[at] ^= 1 << rng.integers(8)
        case 1:
            del data[at:]
        case 2:
            data[at:at] = rng.bytes(rng.integers(1, 9))
        case 3:
            del data[at : at + rng.integers(1, 9)]
        case 4:
            data[at : at + 64] = bytes(byte ^ rng.integers(1, 256) for byte in data[at : at + 64])
    return bytes(data)


def places(value):
    """Yield every (container, key) in a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def with_care(data, rng):
    (document, arrays), version = taken_apart(data), data[8]
    if rng.random() < 0.5 and arrays:
        ends = np.cumsum([0] + [width * count for width, count in document["blocks"] if count])
        block = rng.integers(len(ends) - 1)  # by block, or the thresholds would get most of the damage
        at = rng.integers(ends[block], ends[block + 1])
        arrays[at] = (arrays[at] + rng.choice([1, 255, 128, rng.integers(1, 256)])) % 256
        return sealed(document, arrays, version)
    found = list(places(document["content"] if rng.random() < 0.95 else document))
    (owner, key), (other, other_key) = (found[k] for k in rng.integers(len(found), size=2))
    match rng.integers(4):
        case 0:
            del owner[key]
        case 1:
            owner[key] = json.loads(json.dumps(other[other_key]))
        case 2 if type(owner[key]) is int:
            owner[key] += int(rng.choice([-1, 1]))
        case _:
            owner[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
    return sealed(document, arrays, version)


def exercise(model, rng):
    """Send rows with every level and with gaps through the model's kernels."""
    schema = model.model_.schema
    if schema.n_features > 1000:
        return
    values = rng.normal(size=(40, schema.n_features)) * 10
    for feature, column in schema.types.items():
        if column.kind in ("category", "ordered"):
            values[:, feature] = rng.choice([np.nan, *range(len(column.levels))], 40)
    values[rng.random(values.shape) < 0.2] = np.nan
    table = Table(values, schema)
    assert len(model.predict(table)) == 40
    assert len(model.feature_importances_) == schema.n_features
    if hasattr(model, "predict_survival"):
        assert model.predict_survival(table, [0, 1, 1e9]).shape == (40, 3)
    if hasattr(model, "predict_quantiles") and model.model_.has_quantiles:
        assert np.isfinite(model.predict_quantiles(table, [0.01, 0.5, 0.99])).all()
    if hasattr(model.model_, "paths"):
        assert sparse.issparse(model.model_.paths(table))
    for member in members(model):
        exercise(member, rng)


def members(model):
    found = getattr(model, "estimators_", ())
    return found.flat if isinstance(found, np.ndarray) else found


def fuzz(count, seed, path):
    """Return how many files met each end."""
    paths = sorted(Path(__file__).parent.glob("*/*.hbm"))
    files = [file.read_bytes() for file in paths] + [to_bytes(hb.load(file), HOOKS) for file in paths]
    ends = Counter()
    for trial in range(count):
        rng, damage = np.random.default_rng([seed, trial]), (by_accident, with_care)[trial % 2]
        path.write_bytes(damage(files[rng.integers(len(files))], rng))
        try:
            model = hb.load(path)
        except ModelFileError as error:
            message = str(error)
        else:
            with warnings.catch_warnings(action="ignore"):
                exercise(model, rng)
            message = None
        assert message is None or (message.startswith("Cannot load") and "\n" not in message)
        ends[damage.__name__, "refused" if message else "sound"] += 1
    return ends


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(dict(fuzz(int(sys.argv[1]), 1, Path(folder, "damaged.hbm"))))
