"""A short table of thresholds for two classes, each spelt with as few digits as serve."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from hornbeam.learn.metrics import Ranking
from hornbeam.model.decisions import Decision, LeastCost, Threshold

if TYPE_CHECKING:
    import pandas as pd

_RECALLS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_SLACK = 1.05  # a shorter threshold may flag this many times the rows that the exact one would
_PLACES = range(1, 18)


def threshold_table(ranking: Ranking, decision: Decision | None, focus: int, n_flagged: int) -> "pd.DataFrame":
    """Return what some thresholds on the probability of `focus` flag. The model itself flags `n_flagged` rows."""
    import pandas as pd

    shortened = (_shortened(ranking, cut) for cut in _cuts(ranking))
    by_rows = {_n_flagged(ranking, threshold): threshold for threshold in shortened}
    by_rows[n_flagged] = own = _own_threshold(ranking, _nominal(decision, focus), n_flagged)
    by_rows = {
        n_rows: threshold for n_rows, threshold in by_rows.items() if threshold != own or n_rows == n_flagged
    }
    counts = sorted(by_rows)
    places = np.searchsorted(ranking.n_rows, counts, side="right")  # where zero stands for no row
    with_none = {"flagged": 0.0, "precision": math.nan, "recall": 0 * ranking.recall[0], "lift": math.nan}
    figures = {name: np.append(none, getattr(ranking, name))[places] for name, none in with_none.items()}
    thresholds, is_own = [by_rows[n_rows] for n_rows in counts], np.equal(counts, n_flagged)
    return pd.DataFrame({"threshold": thresholds, **figures, "rows": counts, "current": is_own})


def _cuts(ranking: Ranking) -> list[int]:
    """Return the first thresholds to reach some recalls; or all but the last, which flags all, if they are few."""
    n_cuts = len(ranking.thresholds) - 1
    if n_cuts <= len(_RECALLS):
        return list(range(n_cuts))
    found = np.searchsorted(ranking.recall if ranking.hits[-1] else ranking.flagged, _RECALLS - 1e-12)
    return list(map(int, np.unique(found.clip(max=n_cuts - 1))))


def _n_flagged(ranking: Ranking, threshold: float) -> int:
    n_above = np.count_nonzero(ranking.thresholds >= threshold)
    return int(ranking.n_rows[n_above - 1]) if n_above else 0


def _just_below(number: float) -> Iterator[float]:
    """Yield ever longer decimals between zero and a number. One that equalled it would depend on its last bit."""
    for places in _PLACES:
        if 0 < (shorter := (math.ceil(number * 10**places - 1e-6) - 1) / 10**places) < number:
            yield shorter


def _shortened(ranking: Ranking, cut: int) -> float:
    exact, is_listed = float(ranking.thresholds[cut]), len(ranking.thresholds) <= len(_RECALLS) + 1
    most = min(ranking.n_rows[cut] * (1 if is_listed else _SLACK), ranking.n_rows[-1] - 1)
    return next((shorter for shorter in _just_below(exact) if _n_flagged(ranking, shorter) <= most), exact)


def _nominal(decision: Decision | None, focus: int) -> float:
    """Return the probability of `focus` at which the model changes its answer."""
    if isinstance(decision, Threshold):
        return decision.level if decision.position == focus else round(1 - decision.level, 12)
    if isinstance(decision, LeastCost):
        costs, other = decision.costs, 1 - focus
        false_alarm, miss = costs[other, focus] - costs[other, other], costs[focus, other] - costs[focus, focus]
        if false_alarm + miss > 0:
            return float(f"{false_alarm / (false_alarm + miss):.3g}")
    return 0.5


def _own_threshold(ranking: Ranking, nominal: float, n_flagged: int) -> float:
    """Return a threshold that flags the model's own rows. The nominal one may not, if ties go the other way."""
    near = (round(nominal + sign * 0.1**places, places) for places in _PLACES[2:] for sign in (1, -1))
    lowest = ranking.thresholds[ranking.n_rows == n_flagged].tolist()
    candidates = [nominal, *near, *(shorter for exact in lowest for shorter in (*_just_below(exact), exact))]
    return next((threshold for threshold in candidates if _n_flagged(ranking, threshold) == n_flagged), nominal)
