"""The report's chart for a survival forest."""

import numpy as np

from hornbeam.inspect.pictures.scenes import PALETTE
from hornbeam.inspect.report.charts import Axis, Chart, Series, chart
from hornbeam.inspect.scoring.assessment import Assessment
from hornbeam.learn.held_out import relative_weights
from hornbeam.learn.survival_metrics import Hazard

_N_GROUPS, _MOST_ROWS, _N_TIMES = 4, 20_000, 60


def survival_by_risk(case: Assessment, time_name: str) -> Chart:
    """Return the observed and the mean predicted curve of each quarter of the rows, by their risk."""
    data, scorer = case.data, case.curve_scorer
    weights, risks = relative_weights(data.weights, data.table.n_rows), case.risks
    rows = np.random.default_rng(0).permutation(np.flatnonzero((weights > 0) & ~np.isnan(risks)))[:_MOST_ROWS]
    edges = np.quantile(risks[rows], np.arange(1, _N_GROUPS) / _N_GROUPS)
    group, times = edges.searchsorted(risks[rows]), np.linspace(0, scorer.brier.horizon, _N_TIMES)
    observed, predicted = [], []
    for own in (rows[group == k] for k in np.unique(group)):
        truth = data.targets.values[own]
        followed = times[times <= truth[:, 0].max()]
        observed.append(Series(followed, Hazard.of(truth, weights[own]).survival(followed)))
        curves = scorer.curves(data.table.take(own), own, times)
        predicted.append(Series(times, np.average(curves, axis=0, weights=weights[own]), "guide"))
    drawn = chart(observed + predicted, Axis(time_name), Axis("share with no event"))
    traces = [trace._replace(colour=PALETTE[k % len(observed)]) for k, trace in enumerate(drawn.traces)]
    return drawn._replace(traces=traces)
