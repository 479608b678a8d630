"""A Matplotlib plot of survival curves."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from hornbeam.data.follow_up import read_times
from hornbeam.inspect.pictures.plots import add_legend, new_axes
from hornbeam.inspect.pictures.scenes import FAINT, PALETTE
from hornbeam.inspect.reading.models import is_survival, model_that
from hornbeam.inspect.wording.words import one_line
from hornbeam.model.distributions import Distributions

_MOST_ROWS, _MOST_TIMES = 1000, 500


def plot_survival(
    model: Any,
    X: Any,
    times: Any = None,
    *,
    labels: Sequence[Any] | None = None,
    hazard: bool = False,
    ax: Any = None,
) -> Any:
    """Plot each row's survival curve beside that of the training rows as a whole, and return the axes.

    Parameters
    ----------
    model : fitted SurvivalForest
    X : table
        Up to 1,000 rows. Up to eight get a colour and a name each.
    times : sequence of numbers, default=None
        Where to work the curves out. None goes from zero to the last event.
    labels : sequence, default=None
        The rows' names. By default, a data frame's index or else their positions.
    hazard : bool, default=False
        Whether to plot cumulative hazards instead.
    ax : Matplotlib axes, default=None
        Where to plot. None makes a new figure.
    """
    fitted = model_that(is_survival, model := copy.copy(model), "plot_survival")
    table, overall = model._read(X, fitted), model._fit.hazard
    if table.n_rows > _MOST_ROWS:
        raise ValueError(f"plot_survival draws up to {_MOST_ROWS:,} rows, and got {table.n_rows:,}. Pass fewer.")
    if labels is None:
        labels = [f"row {name}" for name in (X.index if hasattr(X, "iloc") else range(table.n_rows))]
    if len(labels) != table.n_rows:
        raise ValueError(f"labels has {len(labels)} items, and X has {table.n_rows} rows. Give one per row.")
    if times is None:
        times = np.append(0, np.quantile(overall.times, np.linspace(0, 1, _MOST_TIMES), method="nearest"))
    times, rows = np.unique(read_times(times)), Distributions(fitted, table, model._n_jobs)
    curves, ax = (rows.cumulative_hazard if hazard else rows.survival)(times), new_axes(ax, "plot_survival")
    if table.n_rows <= len(PALETTE):
        for curve, label, colour in zip(curves, labels, PALETTE, strict=False):
            ax.step(times, curve, where="post", color=colour, label=f" {one_line(label)}")
    else:
        ax.step(times, curves.T, where="post", color=PALETTE[0], linewidth=0.7, alpha=table.n_rows**-0.4)
    whole = (overall.cumulative if hazard else overall.survival)(times)
    ax.step(times, whole, where="post", color=FAINT, linestyle="--", label=" all training rows")
    ax.set_xlabel(one_line(model._fit.provenance.target or "time"), parse_math=False)
    ax.set(ylabel="cumulative hazard" if hazard else "probability of no event", ylim=(0, None if hazard else 1.02))
    add_legend(ax)
    return ax
