"""Collecting the nodes and constants of an ONNX graph."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

ML = "ai.onnx.ml"


class Builder:
    """Names all that it makes by `prefix` and a number. Asking twice for the same thing gives the first."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.carried = f"{prefix}carried"  # in the body of a `Loop`, what the last step gave
        self._prefix = prefix
        self._known: dict[Hashable, str] = {}

    def next_name(self) -> str:
        return f"{self._prefix}{len(self.nodes) + len(self.constants)}"

    def tensor(self, values: Any, dtype: Any = None) -> str:
        array = np.asarray(values, dtype)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._known:
            self._known[key] = self.next_name()
            self.constants.append(numpy_helper.from_array(array, self._known[key]))
        return self._known[key]

    def integers(self, *values: int) -> str:
        return self.tensor(values, np.int64)

    def node(self, operator: str, *inputs: str, **attributes: int | str) -> str:
        key = (operator, inputs, *attributes.items())
        if key not in self._known:
            self._known[key] = self.new_node(operator, inputs, attributes)
        return self._known[key]

    def new_node(self, operator: str, inputs: Sequence[str], attributes: dict[str, Any]) -> str:
        name = self.next_name()
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def ml_node(self, operator: str, given: str, attributes: dict[str, Any]) -> str:
        """Add a node from the domain for machine learning. Arrays among its attributes become tensors."""
        converted = {
            name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for name, value in attributes.items()
        }
        return self.new_node(operator, [given], {"domain": ML} | converted)

    def gather(self, values: Any, position: str, dtype: Any = None) -> str:
        """Return the item, or the line, of a constant at each position."""
        return self.node("Gather", self.tensor(values, dtype), position)

    def encode(self, given: str, keys: Any, values: Any, default: int = 0) -> str:
        """Return the whole number that belongs to each key, and `default` for anything else."""
        tensors = {"keys_tensor": np.asarray(keys), "values_tensor": np.asarray(values, np.int64)}
        return self.ml_node("LabelEncoder", given, tensors | {"default_tensor": np.array([default], np.int64)})

    def flat(self, value: str) -> str:
        return self.node("Reshape", value, self.integers(-1))

    def as_loop_body(self, goes_on: str, result: str, dtype: int, shape: Sequence[str | int]) -> GraphProto:
        """Return all that was made as a step of a `Loop`, which turns `carried` into `result`."""
        info, prefix = helper.make_tensor_value_info, self._prefix
        counters = [info(f"{prefix}step", TensorProto.INT64, []), info(f"{prefix}goes_on", TensorProto.BOOL, [])]
        inputs = [*counters, info(self.carried, dtype, shape)]
        outputs = [info(goes_on, TensorProto.BOOL, []), info(result, dtype, shape)]
        return helper.make_graph(self.nodes, f"{prefix}body", inputs, outputs, self.constants)
