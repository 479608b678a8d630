"""The parameters that estimators end up with, through their several bases."""

import dataclasses
import inspect

import pytest
from sklearn import ensemble, tree

import hornbeam as hb

ESTIMATORS = [name for name in hb.__all__ if hasattr(getattr(hb, name), "fit")]
SHARED = [name for name in ESTIMATORS if hasattr(ensemble, name) or hasattr(tree, name)]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_nearest_declaration_of_a_parameter_holds(name):
    """A dataclass lets a base that only inherits a field undo a later base's own declaration."""
    kind = getattr(hb, name)
    for field in dataclasses.fields(kind):
        owner = next(base for base in kind.__mro__ if field.name in inspect.get_annotations(base))
        assert field is owner.__dataclass_fields__[field.name], field.name


@pytest.mark.parametrize("name", SHARED)
def test_defaults_are_scikit_learns(name):
    ours = getattr(hb, name)().get_params()
    theirs = getattr(ensemble if hasattr(ensemble, name) else tree, name)().get_params()
    shared = ours.keys() & theirs.keys() - {"categorical_features", "max_samples"}
    assert {key: ours[key] for key in shared} == {key: theirs[key] for key in shared}
