"""The values of a grown tree."""

import math

from hornbeam.grow.binned import state as s
from hornbeam.grow.binned.state import Boosting
from hornbeam.jit import helper
from hornbeam.jit.lanes import larger, smaller

_LEAST_HESSIAN = 1e-150


@helper
def solve_leaves(boosting: Boosting) -> None:
    """Give each leaf its Newton step and its weight, from the sums of the spans in their order."""
    nodes, sums, limits, width = boosting.nodes, boosting.rows.sums, boosting.limits, len(boosting.steps)
    step, n_nodes = 2 * width + 2, boosting.job[s.N_NODES]
    for span in range(1, len(sums)):
        for k in range((n_nodes + 1) // 2 * step):
            sums[0, k] += sums[span, k]
    for node in range(n_nodes):
        if nodes.links[s.FEATURE, node] < 0:
            own = sums[0][nodes.leaf[node] * step :]
            for k in range(width):
                newton = -own[2 * k] / larger(own[2 * k + 1] + limits.l2, _LEAST_HESSIAN)
                newton = newton if node else 0.0  # a root that did not split may have next to no Hessian
                boosting.steps[k, nodes.leaf[node]] = smaller(larger(newton, -limits.max_step), limits.max_step)
            has_weights = len(boosting.derivatives.weights) > 0
            nodes.amounts[s.WEIGHT, node] = own[2 * width] if has_weights else nodes.links[s.N_ROWS, node]


@helper
def finish_tree(boosting: Boosting) -> None:
    """Turn the leaves' steps into the values of all nodes, and put those of the leaves back for the update."""
    nodes, steps, n_nodes = boosting.nodes, boosting.steps, boosting.job[s.N_NODES]
    for node in range(n_nodes):
        for k in range(len(steps) if nodes.links[s.FEATURE, node] < 0 else 0):
            nodes.values[node, k] = boosting.limits.learning_rate * steps[k, nodes.leaf[node]]
    _pool_upward(boosting)
    if len(boosting.limits.direction):
        _make_monotonic(boosting)
        _pool_upward(boosting)
    for node in range(n_nodes):
        for k in range(len(steps) if nodes.links[s.FEATURE, node] < 0 else 0):
            steps[k, nodes.leaf[node]] = nodes.values[node, k]


@helper
def _pool_upward(boosting: Boosting) -> None:
    """An inner node has the mean of its leaves. Its impurity is what the splits below it gain, per weight."""
    nodes, weight, impurity = boosting.nodes, boosting.nodes.amounts[s.WEIGHT], boosting.nodes.amounts[s.IMPURITY]
    for node in range(boosting.job[s.N_NODES] - 1, -1, -1):
        impurity[node] = 0.0
        if nodes.links[s.FEATURE, node] >= 0:
            left = nodes.links[s.CHILD, node]
            weight[node] = weight[left] + weight[left + 1]
            share = weight[left] / weight[node]
            impurity[node] = (
                nodes.gain[node] / weight[node] + share * impurity[left] + (1 - share) * impurity[left + 1]
            )
            for k in range(nodes.values.shape[1]):
                nodes.values[node, k] = share * nodes.values[left, k] + (1 - share) * nodes.values[left + 1, k]


@helper
def _make_monotonic(boosting: Boosting) -> None:
    """Keep the two sides of each constrained split on their own sides of the middle between them.

    The search has done so for Newton steps of rounded words. This holds for any steps.
    """
    nodes, values = boosting.nodes, boosting.nodes.values
    nodes.low[0], nodes.high[0] = -math.inf, math.inf
    for node in range(boosting.job[s.N_NODES]):
        if nodes.links[s.FEATURE, node] < 0:
            values[node, 0] = smaller(larger(values[node, 0], nodes.low[node]), nodes.high[node])
        else:
            left = nodes.links[s.CHILD, node]
            middle = smaller(
                larger((values[left, 0] + values[left + 1, 0]) / 2, nodes.low[node]), nodes.high[node]
            )
            bound_children(boosting, node, boosting.limits.direction[nodes.column[node]], middle)


@helper
def bound_children(boosting: Boosting, node: int, direction: int, middle: float) -> None:
    """Pass a node's bounds on. A direction of 1 keeps the right child above `middle`, and -1 the left."""
    nodes, left = boosting.nodes, boosting.nodes.links[s.CHILD, node]
    for branch in range(2):
        is_upper = (branch == 1) == (direction > 0)
        nodes.low[left + branch] = middle if direction and is_upper else nodes.low[node]
        nodes.high[left + branch] = middle if direction and not is_upper else nodes.high[node]
