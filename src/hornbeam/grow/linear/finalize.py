"""From the kernels' nodes to a `Tree` in the table's units, with centres and limits that are short to print."""

import math

import numpy as np

from hornbeam.arrays import Bools, Floats, Longs
from hornbeam.data.ranks import merge_in_float32, midpoint
from hornbeam.grow.linear.design import Coding
from hornbeam.grow.linear.grower import bounds
from hornbeam.grow.linear.scores import Scored
from hornbeam.grow.linear.state import NO_RANK, Nodes, Reach
from hornbeam.model.linear import Formulas, Term
from hornbeam.model.tree import LEAF, Tree

_STEPS = 50  # a centre or limit is rounded to a unit that goes at least so many times into the values' range
_DAY = 86_400e6
_CALENDAR = (-719_000 * _DAY, 2_932_000 * _DAY)  # about the years 1 to 9999, which can be printed
_TIME_STEPS = (_DAY, 3600e6, 60e6, 1e6, 1e3, 1.0)  # microseconds


def finalize(coding: Coding, scored: Scored, nodes: Nodes, n_leaves: int, reach: Reach) -> Tree:
    """Return the tree as it was when it had so many leaves."""
    size = 2 * n_leaves - 1
    child = np.where(nodes.child[:size] < size, nodes.child[:size], 0)
    feature, threshold, fine = np.where(child > 0, nodes.feature[:size], LEAF), np.full(size, np.nan), []
    for node in np.flatnonzero(child).tolist():
        own, lower, upper = feature.item(node), nodes.lower.item(node), nodes.upper.item(node)
        if upper == NO_RANK:
            threshold[node] = np.inf
        elif own in scored.orders:
            threshold[node] = (lower + upper) // 2 + 0.5
        else:
            ends = coding.ranked.values[coding.ranked.value_start[own] + [lower, upper]].tolist()
            threshold[node] = midpoint(*ends)
            with np.errstate(over="ignore", under="ignore"):
                fine += [node] * merge_in_float32(*ends)
    return Tree(
        feature.astype(np.int32),
        threshold,
        child.astype(np.int32),
        (nodes.missing[:size] * (child > 0)).astype(np.int32),
        (nodes.stop - nodes.start)[:size].astype(np.int32),
        _weights(coding, nodes, size),
        coding.squared(nodes.loss[:size] / nodes.weight[:size]),
        _formulas(coding, scored, nodes, child, reach),
        level_orders={f: order for f, order in sorted(scored.orders.items()) if f in feature},
        fine_splits=tuple(fine),
    )


def _weights(coding: Coding, nodes: Nodes, size: int) -> Floats:
    """The kernels sum the squares of roots, which can leave a whole number a little off."""
    evidence = nodes.weight[:size]
    is_whole: Bools = np.isclose(evidence, evidence.round(), 1e-13, 0)
    with np.errstate(over="ignore"):
        return np.nan_to_num(np.where(is_whole, evidence.round(), evidence) * coding.weight_unit)


def _formulas(coding: Coding, scored: Scored, nodes: Nodes, child: Longs, reach: Reach) -> Formulas:
    size, unit = len(child), coding.target_unit
    is_used = (nodes.terms.feature[:size] >= 0) & (child == 0)[:, None]
    intercept, terms = nodes.intercept[:size] * unit, []
    for node, *fields in zip(
        is_used.nonzero()[0].tolist(), *(f[:size][is_used].tolist() for f in nodes.terms[:5]), strict=True
    ):
        feature, slope, *places = fields
        own_unit = coding.units.item(feature)
        exact = Term(feature, slope * (unit / own_unit), *(place * own_unit for place in places))
        terms.append(term := _tidied(coding, exact, reach.extrapolation))
        intercept[node] += term.slope * (term.centre - exact.centre)
    feature, *numbers = np.array(terms, np.float64).reshape(-1, len(Term._fields)).T.copy()
    lowest, highest = np.array([bounds(nodes, node, reach) for node in range(size)]).T.copy() * unit
    intercept = np.where(is_used.any(axis=1), intercept, intercept.clip(lowest, highest))
    gain, split_gain = nodes.terms.gain[:size][is_used], _split_gains(nodes, child)
    variance = nodes.loss[0] + nodes.terms.gain[0].sum() or 1.0
    return Formulas._make(
        [
            intercept,
            lowest,
            highest,
            np.cumsum([0, *is_used.sum(axis=1)], dtype=np.int32),
            feature.astype(np.int32),
            *numbers,
            gain / variance,
            split_gain / variance,
            {f: own * unit for f, own in scored.scores.items() if f in feature},
        ]
    )


def _split_gains(nodes: Nodes, child: Longs) -> Floats:
    """A split counts for the gap between its sides' means, or for the errors that it saves if those are more."""
    left, right, weight = child, np.minimum(child + 1, len(child) - 1), nodes.weight
    between = (nodes.intercept[left] - nodes.intercept[right]) ** 2 / (1 / weight[left] + 1 / weight[right])
    saved = nodes.loss[: len(child)] - nodes.loss[left] - nodes.loss[right]
    return np.where(child > 0, np.maximum(between, saved), 0.0)


def _tidied(coding: Coding, term: Term, extrapolation: float) -> Term:
    """Widen a term's limits from the range of its values, and round them inwards, though not into that range."""
    feature, _, centre, low, high = term
    kind, beyond = coding.schema.type_of(feature).kind, extrapolation * (high - low)
    least, most = coding.fences[:, feature].tolist()
    if np.diff(coding.ranked.value_start[feature : feature + 2]) <= 2:  # a flag has no trend to follow
        beyond = 0.0
    if kind in ("number", "boolean") or feature in coding.levels:
        places = -math.floor(math.log10(max((high - low) / _STEPS, 1e-300)))
        step = 10.0**-places
    else:
        places, step = 0, next((s for s in _TIME_STEPS if kind == "date" or s * _STEPS <= high - low), 1.0)
        first, last = (0.0, _DAY - 1) if kind == "time" else _CALENDAR
        least, most = max(least, first), min(most, last)
    lowest = min(low, round(math.ceil(max(low - beyond, least) / step) * step, places))
    highest = max(high, round(math.floor(min(high + beyond, most) / step) * step, places))
    centre = min(max(round(round(centre / step) * step, places), lowest), highest)
    return term._replace(centre=centre, low=lowest, high=highest)
