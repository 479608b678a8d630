import numpy as np
import pandas as pd
import pytest
from deployed import assert_same
from sklearn.dummy import DummyClassifier

import hornbeam as hb


def ports(values):
    return [
        (value.name, value.type.tensor_type.elem_type, len(value.type.tensor_type.shape.dim)) for value in values
    ]


def test_inputs_and_outputs():
    from onnx import TensorProto as T

    frame = pd.DataFrame({"size": [1, 2], "colour": ["red", "blue"]})
    graph = hb.to_onnx(hb.DecisionTreeClassifier().fit(frame, ["a", "b"])).graph
    assert ports(graph.input) == [("size", T.DOUBLE, 1), ("colour", T.STRING, 1)]
    assert ports(graph.output) == [("prediction", T.STRING, 1), ("probabilities", T.DOUBLE, 2)]
    graph = hb.to_onnx(hb.DecisionTreeRegressor().fit([[1], [2]], [1, 2])).graph
    assert ports([*graph.input, *graph.output]) == [("X", T.DOUBLE, 2), ("prediction", T.DOUBLE, 1)]


def test_columns_may_have_any_name():
    frame = pd.DataFrame(np.eye(6), columns=["prediction", "probabilities", "v0", "v_1", "", "x4"])
    model = hb.DecisionTreeClassifier().fit(frame, [0, 1, 0, 1, 0, 2])
    assert [output.name for output in hb.to_onnx(model).graph.output] == ["prediction_", "probabilities_"]
    assert_same("onnx", model, frame)


@pytest.mark.parametrize("export", [hb.to_onnx, hb.to_sql])
def test_bagging_of_other_estimators_is_refused(export):
    with pytest.raises(TypeError, match="takes trees or rules, and this BaggingClassifier"):
        export(hb.BaggingClassifier(DummyClassifier(), 2, n_jobs=1).fit(np.eye(8), [0, 1] * 4))
