"""The ONNX model around the graph: its outputs, versions and description."""

from typing import TYPE_CHECKING, Any

import numpy as np

import hornbeam
from hornbeam.arrays import Array
from hornbeam.export.formulas import predictions
from hornbeam.export.spelling import ANOMALY_SCORE, output_suffixes
from hornbeam.inspect.reading.models import has_formula, is_isolation, model_that
from hornbeam.model.model import Model

if TYPE_CHECKING:
    from onnx import ModelProto, ValueInfoProto

    from hornbeam.export.onnx.graph import Graph

_IR_VERSION, _OPSET, _ML_OPSET = 10, 21, 5  # the first with trees in double precision


def to_onnx(model: Any) -> "ModelProto":
    """Return an ONNX model that gives what `model` predicts, in double precision.

    A model fitted on a matrix of numbers has one input, ``X``. Any other has a vector for each column, under the
    column's name: strings for levels that are not all numbers, and otherwise doubles, with dates and times in
    microseconds. NaN is a missing number. Strings find their levels as in ``predict``, or else are missing.

    The outputs are ``prediction`` and, for classes, ``probabilities``. With several outputs they are
    ``prediction_0``, ``probabilities_0`` and so on. An isolation forest has ``prediction`` and ``anomaly_score``.
    An underscore is added to a name that a column has taken.

    Parameters
    ----------
    model : estimator
        A fitted tree, rule set or ensemble of them.

    Returns
    -------
    onnx.ModelProto
    """
    fitted = model_that(has_formula, model, "to_onnx")
    try:
        from onnx import helper
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("to_onnx needs the onnx package: pip install onnx") from error
    from hornbeam.export.onnx.builder import ML
    from hornbeam.export.onnx.graph import Graph

    graph = Graph(fitted.schema)
    outputs = _outputs(graph, fitted)
    needed = {output.name for output in outputs}
    for node in reversed(graph.nodes):
        needed.update(node.input if node.output[0] in needed else ())
    nodes = [node for node in graph.nodes if node.output[0] in needed]
    constants = [tensor for tensor in graph.constants if tensor.name in needed]
    if sum(node.ByteSize() for node in nodes) + sum(tensor.ByteSize() for tensor in constants) > 2_000_000_000:
        raise ValueError("This model is past the 2 GB that an ONNX file holds. Fit fewer or smaller trees.")
    return helper.make_model(
        helper.make_graph(nodes, type(model).__name__, graph.inputs(), outputs, constants),
        opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(ML, _ML_OPSET)],
        ir_version=_IR_VERSION,
        producer_name="hornbeam",
        producer_version=hornbeam.__version__,
    )


def _outputs(graph: "Graph", model: Model) -> list["ValueInfoProto"]:
    from onnx import helper

    def output(name: str, value: str, dtype: Any, *width: int) -> "ValueInfoProto":
        while name in graph.names:
            name += "_"
        graph.nodes.append(helper.make_node("Identity", [value], [name], name))
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", *width]
        )

    predicted, probabilities = predictions(graph, model)
    suffixes = output_suffixes(len(predicted))
    if model.classes is None:
        return [
            output(f"prediction{suffix}", graph.for_each_row(graph.flat(value)), np.float64)
            for suffix, value in zip(suffixes, predicted, strict=True)
        ]
    chosen, shares = [], []
    for suffix, classes, position, scores in zip(suffixes, model.classes, predicted, probabilities, strict=True):
        labels, count = _labels(classes), len(classes)
        chosen.append(
            output(f"prediction{suffix}", graph.gather(labels, graph.for_each_row(position)), labels.dtype)
        )
        if is_isolation(model):
            anomaly = graph.flat(graph.split(scores, [1, 1])[0])
            shares.append(output(ANOMALY_SCORE, graph.for_each_row(anomaly), np.float64))
        else:
            shares.append(output(f"probabilities{suffix}", graph.for_each_row(scores, count), np.float64, count))
    return chosen + shares


def _labels(classes: Array) -> Array:
    labels = np.array(classes.tolist()) if classes.dtype.kind == "O" else classes
    return labels if labels.dtype.kind in "biuf" else np.array(list(map(str, classes)), object)
