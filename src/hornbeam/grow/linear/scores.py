"""A score for each level, so that a column of levels is one term of a formula and has an order for splits.

A score starts as the mean of the level's targets. It then becomes the level's effect beside the other terms of one
formula for all rows. It is shrunk as a random effect is: the more, the fewer rows the level has and the less the
column's levels differ.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Ints, Longs
from hornbeam.grow.linear.design import Coding
from hornbeam.grow.linear.grower import grow
from hornbeam.grow.linear.state import NO_RANK, Design, Limits

_SWEEPS = 2
_SCORING_TERMS = 8
_FEW_LEVELS = 10  # so many are all kept, since they may matter only together with other columns
_COMMON = 30  # and so is a level with this many rows
_LEAST_SIGNAL = 0.01  # the least variance of the levels' effects, as a share of the noise


class Scored(NamedTuple):
    """A design with its columns of levels filled in."""

    design: Design
    scores: dict[int, Floats]  # NaN for a level that counts as missing
    orders: dict[int, Ints]  # of the unordered columns, by score


def score_levels(coding: Coding, rows: Longs, limits: Limits, stop: Bytes) -> Scored:
    """Return the design of all rows, with scores that are fitted to some of them."""
    design = coding.design
    if not coding.levels:
        return Scored(design, {}, {})
    design = design._replace(
        numbers=design.numbers.copy(), ranks=design.ranks.copy(), n_fitted=design.n_fitted.copy()
    )
    weight, levels = design.weight[rows], {feature: own[rows] for feature, own in coding.levels.items()}
    sizes = {f: np.bincount(own, weight, len(coding.schema.types[f].levels) + 1) for f, own in levels.items()}
    errors, slopes, scores, orders = design.target[rows], dict[int, float](), dict[int, Floats](), {}
    for sweep in range(_SWEEPS):
        if sweep:
            nodes, _, fitted = grow(design, rows, limits._replace(max_leaves=1, max_terms=_SCORING_TERMS), stop)
            errors = (design.target - fitted)[rows]
            slopes = dict(zip(nodes.terms.feature[0].tolist(), nodes.terms.slope[0].tolist(), strict=True))
        for feature, own in levels.items():
            part = errors + slopes[feature] * _known(scores[feature])[own] if feature in slopes else errors
            weighted = weight * part
            sums = np.bincount(own, weighted, len(sizes[feature]))
            scores[feature] = found = _effects(sums, sizes[feature], float((weighted * part).sum()))
            design.numbers[feature] = found[coding.levels[feature]]
            design.n_fitted[feature] = max(int(np.count_nonzero(found == found)) - 2, 0)
    for feature in coding.levels.keys() & coding.schema.level_counts:
        found = scores[feature]
        order = np.where(found == found, found.argsort(kind="stable").argsort(), NO_RANK).astype(np.int32)
        design.ranks[feature], orders[feature] = order[coding.levels[feature]], order[:-1]
    return Scored(design, {feature: own[:-1] for feature, own in scores.items()}, orders)


def _known(scores: Floats) -> Floats:
    return np.where(scores == scores, scores, 0.0)


def _effects(sums: Floats, sizes: Floats, squares: float) -> Floats:
    """Return each level's effect, from the sums of its errors and weights. The last item is for missing values."""
    total, n_levels = sizes.sum(), np.count_nonzero(sizes)
    means, mean = sums / np.maximum(sizes, 1e-300), sums.sum() / total
    between = (sizes * (means - mean) ** 2).sum()
    noise = max(squares - total * mean**2 - between, 0.0) / max(total - n_levels, 1.0)
    signal = (between - (n_levels - 1) * noise) / max(total - (sizes**2).sum() / total, 1.0)
    evidence = sizes * max(signal, _LEAST_SIGNAL * noise)
    trust = evidence / (evidence + noise + 1e-300)
    # A formula's slope can undo the shrinking, and a mean that is more noise than signal would then do harm.
    is_kept = (trust >= 0.5) | (sizes >= _COMMON) | ((sizes > 0) & (n_levels <= _FEW_LEVELS))
    is_kept[-1] = False
    return np.where(is_kept, trust * (means - mean), np.nan)
