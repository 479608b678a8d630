"""The conditions on the way to each leaf, with every level listed: the plain reference for printed rules."""

from hornbeam.model.conditions import branch_conditions, merged


def leaf_conditions(tree, schema):
    """Yield each leaf, from left to right, with the merged conditions that lead to it."""
    waiting = [(0, [])]
    while waiting:
        node, conditions = waiting.pop()
        if tree.feature[node] < 0:
            yield node, conditions
            continue
        branches = zip(tree.children(node), branch_conditions(tree, node, schema), strict=True)
        waiting += reversed([(child, merged([*conditions, condition])) for child, condition in branches])
