"""Formulas as ONNX nodes. A value is the name of a (rows, numbers) tensor of doubles; a position's is (rows,)."""

import math
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from hornbeam.arrays import Array, Floats
from hornbeam.data.schema import Schema
from hornbeam.export.formulas import Language
from hornbeam.export.spelling import exact_doubles, unused_name
from hornbeam.export.thresholds import as_thresholds, has_levels, is_two_way
from hornbeam.inspect.numerals import TIMES
from hornbeam.model.conditions import Condition
from hornbeam.model.tree import Tree

ML = "ai.onnx.ml"
_MAX_WALKED_DEPTH = 2000  # onnxruntime loads a tree by recursion


class Graph(Language[str]):
    """Collects nodes and constants. Asking twice for the same one gives the first."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._known: dict[Hashable, str] = {}
        self._is_matrix = schema.names is None and all(map(self._is_plain, schema.types))
        given = schema.names or [""] * schema.n_features
        self.names = (
            ["X"]
            if self._is_matrix
            else [name or unused_name(f"x{f}", schema.names or ()) for f, name in enumerate(given)]
        )
        self._prefix = unused_name("v", self.names)
        self._numeric = [f for f in range(schema.n_features) if not has_levels(self.schema, f)]

    def inputs(self) -> list[ValueInfoProto]:
        if self._is_matrix:
            return [helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["rows", self.schema.n_features])]
        return [
            helper.make_tensor_value_info(
                name, TensorProto.STRING if self._is_text(f) else TensorProto.DOUBLE, ["rows"]
            )
            for f, name in enumerate(self.names)
        ]

    def _is_text(self, feature: int) -> bool:
        column = self.schema.type_of(feature)
        return has_levels(self.schema, feature) and not (column.had_numbers or exact_doubles(column.levels))

    def _is_plain(self, feature: int) -> bool:
        """Whether a matrix of numbers holds this column as the user has it."""
        return self.schema.type_of(feature).kind not in TIMES and not self._is_text(feature)

    def tensor(self, values: Any, dtype: Any = None) -> str:
        array = np.asarray(values, dtype)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._known:
            self._known[key] = f"{self._prefix}{len(self.nodes) + len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, self._known[key]))
        return self._known[key]

    def node(self, operator: str, *inputs: str, **attributes: int) -> str:
        key = (operator, inputs, *attributes.items())
        if key not in self._known:
            self._known[key] = self._new_node(operator, inputs, attributes)
        return self._known[key]

    def _new_node(self, operator: str, inputs: Sequence[str], attributes: dict[str, Any]) -> str:
        name = f"{self._prefix}{len(self.nodes) + len(self.constants)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _integers(self, *values: int) -> str:
        return self.tensor(values, np.int64)

    def for_each_row(self, value: str, *width: int) -> str:
        """Repeat a value that came out the same for all rows."""
        n_rows = self.node("Shape", self.names[0], end=1)
        return self.node("Expand", value, self.node("Concat", n_rows, self._integers(*width), axis=0))

    def flat(self, value: str) -> str:
        return self.node("Reshape", value, self._integers(-1))

    def constant(self, numbers: Floats) -> str:
        return self.tensor(numbers[None], np.float64)

    def add(self, left: str, right: str) -> str:
        return self.node("Add", left, right)

    def multiply(self, left: str, right: str) -> str:
        return self.node("Mul", left, right)

    def divide(self, left: str, right: str) -> str:
        return self.node("Div", left, right)

    def is_zero(self, value: str) -> str:
        return self.node("Cast", self.node("Equal", value, self.tensor(0.0)), to=TensorProto.DOUBLE)

    def split(self, value: str, widths: Sequence[int]) -> list[str]:
        if len(widths) == 1:
            return [value]
        ends = np.cumsum(widths).tolist()
        return [self._slice(value, end - width, end) for width, end in zip(widths, ends, strict=True)]

    def _slice(self, value: str, start: int, end: int) -> str:
        return self.node("Slice", value, self._integers(start), self._integers(end), self._integers(1))

    def best(self, value: str) -> tuple[str, str]:
        return self.node("ArgMax", value, axis=1, keepdims=0), self.node("ReduceMax", value, self._integers(1))

    def look_up(self, position: str, lines: Array) -> str:
        return self.node("Gather", self.tensor(lines), position)

    def decide(self, cases: Sequence[Sequence[Condition]], lines: Floats) -> str:
        result = self.constant(lines[-1])
        for case, line in reversed(list(zip(cases, lines, strict=False))):
            tests = list(map(self._test, case)) or [self.tensor(True)]
            holds = reduce(lambda left, right: self.node("And", left, right), tests)
            result = self.node("Where", holds, self.constant(line), result)
        return result

    def _test(self, condition: Condition) -> str:
        feature = condition.feature
        if has_levels(self.schema, feature):
            return self.look_up(self._level(feature), condition.holds(self._positions(feature))[:, None])
        column = self._column(feature)
        # NaN fails both comparisons.
        above = self.node("Greater", column, self.tensor(condition.low, np.float64))
        inside = self.node("And", above, self.node("LessOrEqual", column, self.tensor(condition.high, np.float64)))
        return self.node("Or", inside, self.node("IsNaN", column)) if condition.missing == "yes" else inside

    def _column(self, feature: int) -> str:
        if self._is_matrix:
            return self._slice("X", feature, feature + 1)
        return self.node("Unsqueeze", self.names[feature], self._integers(1))

    def _positions(self, feature: int) -> Floats:
        """Return the number that each result of `_level` stands for."""
        return np.append(math.nan, np.arange(len(self.schema.type_of(feature).levels)))

    def _level(self, feature: int) -> str:
        """Return each row's level, counted from one. Zero is a missing value or an unseen level."""
        if ("level", feature) not in self._known:
            levels = self.schema.type_of(feature).levels
            keys = (
                np.array(list(map(str, levels)) or [""], object)
                if self._is_text(feature)
                else np.array(exact_doubles(levels))
            )
            values = np.arange(1, len(keys) + 1, dtype=np.int64) * bool(levels)
            tables = {"keys_tensor": keys, "values_tensor": values, "default_tensor": np.zeros(1, np.int64)}
            given = self.flat(self._column(feature)) if self._is_matrix else self.names[feature]
            self._known["level", feature] = self._new_node("LabelEncoder", [given], _attributes(tables))
        return self._known["level", feature]

    def walks(self, tree: Tree) -> bool:
        return super().walks(tree) and is_two_way(tree) and bool(tree.depths().max() <= _MAX_WALKED_DEPTH)

    def walk(self, tree: Tree, line_of_node: Sequence[int], lines: Floats) -> str:
        """One node for each tree: a runtime adds up the trees of one node in an order of its own."""
        inner, is_direct = np.flatnonzero(~tree.is_leaf), lines.shape[1] == 1
        matrix, column, threshold = self._tested_columns(tree)
        place = np.where(tree.is_leaf, line_of_node, np.cumsum(~tree.is_leaf) - 1)
        attributes = {
            "n_targets": 1,
            "tree_roots": [0],
            "nodes_featureids": column[inner].tolist(),
            "nodes_splits": threshold[inner],
            "nodes_modes": np.zeros(len(inner), np.uint8),  # x <= split
            "nodes_missing_value_tracks_true": (tree.missing[inner] == 0).astype(int).tolist(),
            "leaf_targetids": [0] * len(lines),
            "leaf_weights": lines[:, 0] if is_direct else np.arange(len(lines), dtype=np.float64),
        }
        for side, child in (("true", tree.child[inner]), ("false", tree.child[inner] + 1)):
            attributes[f"nodes_{side}nodeids"] = place[child].tolist()
            attributes[f"nodes_{side}leafs"] = tree.is_leaf[child].astype(int).tolist()
        result = self._new_node("TreeEnsemble", [matrix], _attributes(attributes))
        return (
            result
            if is_direct
            else self.look_up(self.node("Cast", self.flat(result), to=TensorProto.INT64), lines)
        )

    def _tested_columns(self, tree: Tree) -> tuple[str, Array, Floats]:
        """Return a matrix in which all of a tree's tests are thresholds, and each node's column and threshold."""
        parts = ["X"] if self._is_matrix and len(self._numeric) == self.schema.n_features else []
        if self._numeric and not parts:
            parts.append(self.node("Concat", *map(self._column, self._numeric), axis=1))
        column, threshold, tables = as_thresholds(tree, self.schema, self._numeric)
        for feature, table in tables.items():
            parts.append(self.node("Cast", self.look_up(self._level(feature), table), to=TensorProto.DOUBLE))
        return parts[0] if len(parts) == 1 else self.node("Concat", *parts, axis=1), column, threshold


def _attributes(values: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of a node from the domain for machine learning."""
    return {"domain": ML} | {
        name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for name, value in values.items()
    }
