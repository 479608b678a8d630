"""The two ways in which a graph walks a tree."""

from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, TensorProto

from hornbeam.arrays import Floats
from hornbeam.data.schema import Schema
from hornbeam.export.levels import listed_levels
from hornbeam.export.onnx.builder import Builder
from hornbeam.export.thresholds import Thresholds, lists_levels
from hornbeam.model.tree import Tree

_MAX_OPERATOR_DEPTH = 2000  # onnxruntime loads a tree by recursion
_FREE_ENTRIES, _ENTRIES_PER_NODE = 1024, 4


def suits_operator(tree: Tree, schema: Schema) -> bool:
    """Return whether a tree is two-way, not too deep, and stays small with a line of all levels for each list.

    The operator has lists of its own, but onnxruntime copies the whole subtree for each level in one.
    """
    features, counts = np.unique(tree.feature[lists_levels(tree)], return_counts=True)
    n_levels = [len(schema.type_of(feature).levels) for feature in features.tolist()]
    return bool(
        tree.n_branches.max() <= 2
        and tree.depths().max() <= _MAX_OPERATOR_DEPTH
        and (counts - 1) @ n_levels <= _FREE_ENTRIES + _ENTRIES_PER_NODE * tree.n_nodes
    )


def walk_by_operator(
    graph: Builder, matrix: str, tree: Tree, tests: Thresholds, line_of_node: Sequence[int], numbers: Floats
) -> str:
    """Return the number of each row's line, as (rows, 1).

    Each tree is an operator of its own, because a runtime adds up the trees of one in any order.
    """
    inner = np.flatnonzero(~tree.is_leaf)
    place = np.where(tree.is_leaf, line_of_node, np.cumsum(~tree.is_leaf) - 1)
    attributes = {
        "n_targets": 1,
        "tree_roots": [0],
        "nodes_featureids": tests.column[inner].tolist(),
        "nodes_splits": tests.threshold[inner],
        "nodes_modes": np.zeros(len(inner), np.uint8),  # x <= split
        "nodes_missing_value_tracks_true": (tree.missing[inner] == 0).astype(int).tolist(),
        "leaf_targetids": [0] * len(numbers),
        "leaf_weights": numbers,
    }
    for side, child in (("true", tree.child[inner]), ("false", tree.child[inner] + 1)):
        attributes[f"nodes_{side}nodeids"] = place[child].tolist()
        attributes[f"nodes_{side}leafs"] = tree.is_leaf[child].astype(int).tolist()
    return graph.ml_node("TreeEnsemble", matrix, attributes)


def walk_by_loop(graph: Builder, matrix: str, tree: Tree, tests: Thresholds) -> str:
    """Return each row's leaf, as (rows, 1). All rows step down together until none moves."""
    shape = graph.node("Concat", graph.node("Shape", matrix, end=1), graph.integers(1), axis=0)
    roots = graph.node("Expand", graph.tensor(0, np.int32), shape)
    inputs = [graph.tensor(tree.depths().max(), np.int64), graph.tensor(True), roots]
    return graph.new_node("Loop", inputs, {"body": _loop_body(f"{graph.next_name()}_", matrix, tree, tests)})


def _loop_body(prefix: str, matrix: str, tree: Tree, tests: Thresholds) -> GraphProto:
    body = Builder(prefix)
    following = _step(body, body.carried, matrix, tree, tests)
    longest = body.node("ReduceMax", body.node("Sub", following, body.carried), keepdims=0)
    goes_on = body.node("Greater", longest, body.tensor(0, np.int32))
    return body.as_loop_body(goes_on, following, TensorProto.INT32, ["rows", 1])


def _step(body: Builder, node: str, matrix: str, tree: Tree, tests: Thresholds) -> str:
    """Return each row's next node. A leaf is its own first child, and no value is above its threshold."""
    first = np.where(tree.is_leaf, np.arange(tree.n_nodes), tree.child)
    value = body.node("GatherElements", matrix, body.gather(tests.column, node, np.int32), axis=1)
    threshold = body.gather(np.where(tree.is_leaf, np.inf, tests.threshold), node)
    above = body.node("Cast", body.node("Greater", value, threshold), to=TensorProto.INT32)
    # A row at a list goes where missing values go, unless its level is listed.
    has_list = body.node("IsNaN", threshold)
    is_missing = body.node("Or", body.node("IsNaN", value), has_list)
    branch = body.node("Where", is_missing, body.gather(tree.missing, node, np.int32), above)
    if len((listed := listed_levels(tree)).node):
        n_nodes, origin = body.tensor(float(tree.n_nodes)), body.node("Cast", node, to=TensorProto.DOUBLE)
        key = body.node("Add", body.node("Mul", value, n_nodes), origin)
        keys = listed.level * float(tree.n_nodes) + listed.node
        key = body.node("Where", has_list, key, body.tensor(-1.0))
        shift = body.encode(key, keys, listed.branch - tree.missing[listed.node])
        branch = body.node("Add", branch, body.node("Cast", shift, to=TensorProto.INT32))
    return body.node("Add", body.gather(first, node, np.int32), branch)
