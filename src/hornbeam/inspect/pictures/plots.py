"""Matplotlib plots of a model's pruning table, and of its predictions over one or two columns."""

import copy
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.table import Table, read_further_table
from hornbeam.inspect.explaining.counterfactuals import answers
from hornbeam.inspect.explaining.dependence import Grid, read_dependence
from hornbeam.inspect.pictures.scenes import FAINT, INK, PALETTE, blend, need_matplotlib
from hornbeam.inspect.pictures.ticks import ticks
from hornbeam.inspect.reading.arguments import dense, read_targets
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.inspect.reading.models import class_labels, model_of, score_name
from hornbeam.inspect.reading.values import is_listed
from hornbeam.inspect.wording.numerals import TIMES
from hornbeam.inspect.wording.words import Words, count_levels
from hornbeam.model.model import Model

_MARKERS = "os^Dv"
_STEPS, _GRID = 4000, 400
_LETTERS_PER_INCH = 10  # of a tick's text, with some to spare for the room that a legend takes


def new_axes(ax: Any, caller: str) -> Any:
    need_matplotlib(caller)
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1] if ax is None else ax


def plot_pruning(model: Any, *, ax: Any = None) -> Any:
    """Plot training and cross-validated loss against the number of leaves, and return the axes.

    Parameters
    ----------
    model : tree fitted with ``ccp_alpha="cv"`` or ``"cv_1se"``, or model tree
    ax : Matplotlib axes, default=None
        Where to plot. None makes a new figure.
    """
    model_of(model, "plot_pruning")
    if not hasattr(model, "pruning_table_"):
        raise ValueError("plot_pruning needs pruning_table_. Fit a decision tree with ccp_alpha='cv' or 'cv_1se'.")
    table, ax = model.pruning_table_, new_axes(ax, "plot_pruning")
    leaves, loss, error = table["leaves"], table["cv_loss"], table["cv_se"]
    ax.plot(leaves, table["train_loss"], color=PALETTE[1], label="training")
    ax.plot(leaves, loss, color=PALETTE[0], label="cross-validated, ± 1 standard error")
    ax.fill_between(leaves, loss - error, loss + error, color=PALETTE[0], alpha=0.2, linewidth=0)
    chosen = f"chosen: {model.get_n_leaves():,} leaves"
    chosen += f", alpha {model.ccp_alpha_:.3g}" if hasattr(model, "ccp_alpha_") else ""
    ax.axvline(model.get_n_leaves(), color=FAINT, linestyle="--", label=chosen)
    ax.set(xscale="log", xlabel="leaves", ylabel="loss")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.legend(framealpha=1)
    return ax


def plot_partial_dependence(
    model: Any,
    X: Any,
    feature: Any,
    sample_weight: Any = None,
    *,
    focus: Any = None,
    values: Any = None,
    n_points: int = 30,
    output: int = 0,
    ax: Any = None,
) -> Any:
    """Plot `partial_dependence`, and return the axes: a curve for numbers and dates, and a dot for each level.

    Parameters
    ----------
    model, X, feature, sample_weight, values, n_points, output
        As for `partial_dependence`.
    focus : class label, default=None
        The class to plot. By default, the focus of two classes, or the eight most probable of more.
    ax : Matplotlib axes, default=None
        Where to plot. None makes a new figure.
    """
    model, caller = copy.copy(model), "plot_partial_dependence"
    position, schema, grid, means = read_dependence(
        model, X, feature, sample_weight, Grid(values, n_points), output, caller
    )
    words, fitted, focused = Words(schema, "brief"), model.model_, focus_of(model, focus)
    names = class_labels(fitted)[output] if fitted.classes else ["prediction"]
    slots = sorted(np.argsort(-means.mean(axis=0))[: len(PALETTE)].tolist()) if focused is None else [focused]
    ax, lines = new_axes(ax, caller), {f" {names[slot]}": means[:, slot] for slot in slots}
    is_sideways = is_listed(schema.type_of(position))
    (_plot_levels if is_sideways else _plot_curves)(ax, words, position, grid, lines)
    title = f"mean {score_name(fitted)}" + f" of {names[slots[0]]}" * (len(slots) == 1)
    axis = ax.xaxis if is_sideways else ax.yaxis
    axis.set_label_text(title if fitted.classes else "mean prediction", parse_math=False)
    if len(slots) > 1 or (np.isnan(grid).any() and not is_sideways):
        add_legend(ax)
    return ax


def _plot_levels(ax: Any, words: Words, feature: int, grid: Floats, lines: dict[str, Floats]) -> None:
    """Ordered levels keep their order. Others go by the first line's means, with the missing value last."""
    order = np.arange(len(grid))
    if words.schema.type_of(feature).kind == "category":
        order = np.lexsort((-next(iter(lines.values())), np.isnan(grid)))
    for k, (label, means) in enumerate(lines.items()):
        ax.plot(means[order], range(len(grid)), _MARKERS[k % len(_MARKERS)], color=_colour(k), label=label)
    ax.set_yticks(range(len(grid)), [words.value(feature, number) for number in grid[order]], parse_math=False)
    ax.set_ylabel(words.name(feature), parse_math=False)
    ax.set_ylim(len(grid) - 0.5, -0.5)
    ax.grid(axis="y", alpha=0.3)


def _plot_curves(ax: Any, words: Words, feature: int, grid: Floats, lines: dict[str, Floats]) -> None:
    order, gaps = np.argsort(grid), np.flatnonzero(np.isnan(grid))
    for k, (label, means) in enumerate(lines.items()):
        ax.plot(grid[order], means[order], ".-", color=_colour(k), label=label if len(lines) > 1 else None)
        for gap in gaps[:1]:
            ax.axhline(means[gap], color=_colour(k), linestyle="--", linewidth=1)
    if len(gaps):
        ax.plot([], [], color=FAINT, linestyle="--", linewidth=1, label=" where missing")
    _name_axis(ax.xaxis, words, feature)


def add_legend(ax: Any) -> None:
    legend = ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def plot_decision_surface(model: Any, X: Any, y: Any = None, *, ax: Any = None) -> Any:
    """Plot the predictions of a model of one or two columns, and return the axes.

    One column gives the fitted steps, and two give coloured regions.

    Parameters
    ----------
    model : fitted estimator with one output
    X : table
        Rows that set the range. Those with a missing value are not drawn.
    y : array of shape (n_rows,), default=None
        If given, the rows are drawn on top.
    ax : Matplotlib axes, default=None
        Where to plot. None makes a new figure.
    """
    fitted = model_of(model, "plot_decision_surface")
    if fitted.n_outputs > 1:
        raise ValueError(
            f"plot_decision_surface takes a model of one output, and this one has {fitted.n_outputs}."
        )
    if fitted.schema.n_features > 2:
        raise ValueError(
            f"plot_decision_surface takes a model of one or two columns, and this one has "
            f"{fitted.schema.n_features}. Fit one on two columns, or see hb.report."
        )
    fitted = _with_all_levels(fitted, X)
    rows = dense(model._read(X, fitted).values)
    whole, truth = np.isfinite(rows).all(axis=1), None
    if not whole.any():
        raise ValueError("plot_decision_surface needs a row without missing values, and X has none.")
    if y is not None:
        truth = read_targets(fitted, y, len(rows)).values[whole, 0]
    ax = new_axes(ax, "plot_decision_surface")
    (_plot_steps if rows.shape[1] == 1 else _plot_regions)(ax, fitted, rows[whole], truth)
    for feature, axis in enumerate((ax.xaxis, ax.yaxis)[: rows.shape[1]]):
        _name_axis(axis, Words(fitted.schema, "brief"), feature)
    if ax.get_legend_handles_labels()[0]:
        add_legend(ax)
    return ax


def _with_all_levels(model: Model, X: Any) -> Model:
    """An axis needs its levels, even where the model has dropped them because it never tests the column."""
    if all(column.levels for column in model.schema.types.values() if column.has_levels):
        return model
    return model.with_schema(read_further_table(X, model.schema, "plot_decision_surface").schema)


def _grid(model: Model, rows: Floats, feature: int, count: int) -> Floats:
    if n_levels := count_levels(model.schema, feature):
        return np.arange(n_levels, dtype=np.float64)
    low, high = rows[:, feature].min(), rows[:, feature].max()
    margin = 0.04 * (high - low) or 0.5
    return np.linspace(low - margin, high + margin, count, dtype=np.float64)


def _name_axis(axis: Any, words: Words, feature: int) -> None:
    column, (low, high) = words.schema.type_of(feature), axis.get_view_interval()
    axis.set_label_text(words.name(feature), parse_math=False)
    letters = round(_LETTERS_PER_INCH * axis.axes.bbox.width / axis.figure.dpi) if axis.axis_name == "x" else None
    if n_levels := count_levels(words.schema, feature):
        places = range(0, n_levels, 1 + n_levels // 20)
        texts = [words.value(feature, place) for place in places]
        is_crowded = letters is not None and len(texts) * (1 + max(map(len, texts))) > letters
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        axis.set_ticks(places, texts, parse_math=False, **slant)
    elif column.kind in TIMES:
        found = ticks(low, high, letters, column)
        axis.set_ticks([place for place, _ in found], [text for _, text in found])


def _colour(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


def _plot_steps(ax: Any, model: Model, rows: Floats, truth: Array | None) -> None:
    grid = _grid(model, rows, 0, _STEPS)
    scores = model.scores(Table(grid[:, None].copy(), model.schema))
    if model.classes is None:
        if truth is not None:
            ax.scatter(rows[:, 0], truth, 12, PALETTE[1])
        ax.step(grid, scores[:, 0], where="mid", color=PALETTE[0])
    for k, name in enumerate(class_labels(model)[0] if model.classes else ()):
        ax.step(grid, scores[:, k], where="mid", color=_colour(k), label=f" {name}")
        if truth is not None:
            own = rows[truth == k, 0]
            ax.scatter(own, np.full(len(own), -0.04 * (k + 1)), 30, _colour(k), marker="|")
    ax.set_ylabel("prediction" if model.classes is None else score_name(model))


def _bands(grid: Floats, surface: Array) -> tuple[Floats, Array]:
    """Return the edges and the first line of each run of equal lines. Matplotlib's work grows with the mesh."""
    firsts = np.flatnonzero(np.append(True, (surface[1:] != surface[:-1]).any(axis=1)))
    half = (grid[1] - grid[0]) / 2 if len(grid) > 1 else 0.5
    return np.append(grid[firsts] - half, grid[-1] + half), firsts


def _plot_regions(ax: Any, model: Model, rows: Floats, truth: Array | None) -> None:
    from matplotlib.colors import ListedColormap

    across, up = _grid(model, rows, 0, _GRID), _grid(model, rows, 1, _GRID)
    points = np.column_stack([np.tile(across, len(up)), np.repeat(up, len(across))])
    surface = answers(model, points).reshape(len(up), len(across))
    (xs, columns), (ys, lines) = _bands(across, surface.T), _bands(up, surface)
    surface = surface[np.ix_(lines, columns)]
    dots = {"edgecolors": INK, "linewidths": 0.4, "s": 20}
    if model.classes is None:
        mesh = ax.pcolormesh(xs, ys, surface, cmap="cividis", rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, label="prediction")
        if truth is not None:
            ax.scatter(*rows.T, c=truth, cmap="cividis", norm=mesh.norm, **dots)
        return
    [names] = class_labels(model)
    pale = ListedColormap([blend(_colour(k), 0.25) for k in range(len(names))])
    ax.pcolormesh(xs, ys, surface, cmap=pale, vmin=-0.5, vmax=len(names) - 0.5, rasterized=True)
    for k, name in enumerate(names):
        own = rows[:0] if truth is None else rows[truth == k]
        # Matplotlib leaves out of the legend any label that starts with an underscore.
        ax.scatter(*own.T, color=_colour(k), marker=_MARKERS[k % len(_MARKERS)], label=f" {name}", **dots)
