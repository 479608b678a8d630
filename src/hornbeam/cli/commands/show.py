"""The commands that present a model: show, explain and export."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

import hornbeam as hb
from hornbeam.arrays import Array
from hornbeam.cli.options import CommandSource, Format
from hornbeam.cli.output.console import counted, say, say_table
from hornbeam.cli.output.paths import check_output
from hornbeam.cli.reading.targets import labels_of, needs_target
from hornbeam.data.files.applying import Batch, Reader
from hornbeam.data.names import listing
from hornbeam.data.schema import Schema
from hornbeam.export.text import focused_text
from hornbeam.inspect.reading.decisions import decision_note
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.inspect.wording.numerals import rounded
from hornbeam.model.additive import Additive
from hornbeam.store.replacing import replacing

_UNSAID = ("verbose", "oob_score", "random_state")
_MOST_COLUMNS = 200


def summary(model: Any) -> str:
    """Return the estimator's name, the settings that are not its defaults, and its size."""
    defaults, settings = type(model)().get_params(), []
    for name, value in model.get_params(deep=False).items():
        if name not in _UNSAID and repr(value) != repr(defaults[name]):
            chosen = getattr(model, f"{name}_", None) if isinstance(value, str) else None
            shown = f"{chosen:.3g}" if isinstance(chosen, float) else chosen
            settings.append(f"{name}={value!r}" + ("" if chosen is None else f" (chose {shown})"))
    if hasattr(model, "tree_"):
        leaves = model.get_n_leaves()
        size = f"{leaves:,} {'leaf' if leaves == 1 else 'leaves'}, depth {model.get_depth()}"
        settings.append(size + ("" if getattr(model, "is_optimal_", True) else ", not proven optimal in the time"))
    elif model._fit.history:
        settings.append(counted(model.n_iter_, "round"))
        if model.n_trees_per_iteration_ > 1:
            settings[-1] += f" of {model.n_trees_per_iteration_} trees"
    elif hasattr(model, "n_estimators"):
        settings.append(counted(len(model.model_.trees if isinstance(model.model_, Additive) else model), "tree"))
    return ", ".join([type(model).__name__, *settings])


def say_columns(schema: Schema, gaps: Array | None = None) -> None:
    """Print each column's type and number of missing values."""
    gaps = np.zeros(schema.n_features) if gaps is None else gaps
    shown = range(min(schema.n_features, _MOST_COLUMNS))
    say_table((schema.name_of(f), _type_name(schema, f), f"{gaps[f]:,} missing" if gaps[f] else "") for f in shown)
    if schema.n_features > len(shown):
        say(f"  and {schema.n_features - len(shown):,} more")


def _type_name(schema: Schema, feature: int) -> str:
    type_ = schema.type_of(feature)
    if type_.has_levels and not type_.levels:
        return f"{type_.kind} (not used)"
    return type_.kind + (f" ({counted(len(type_.levels), 'level')})" if type_.levels else "")


def _named_class(model: Any, focus: str | None) -> Any:
    """Return the class that is printed as `focus`. Other text is passed on, for the reader to refuse."""
    if focus is None or not model.model_.classes:
        return focus
    classes = model.model_.classes[0]
    texts = [str(label) for label in labels_of(classes)]
    if classes.dtype == bool:
        focus = focus.capitalize()
    elif classes.dtype.kind == "f" and focus not in texts:
        texts = [text.removesuffix(".0") for text in texts]
    return classes[texts.index(focus)] if focus in texts else focus


def show(model_path: Path, as_rules: bool, focus: str | None = None) -> None:
    model = hb.load(model_path)
    position = focus_of(model, label := _named_class(model, focus))
    if as_rules:
        _say_rules(model, label)
        return
    say(f"Model: {summary(model)}")
    if (provenance := model._fit.provenance).target is not None:
        say(f"Target: {provenance.target}" + f", until {provenance.event}" * bool(provenance.event))
    if hasattr(model, "classes_") and model.n_outputs_ == 1:
        say(f"Classes: {listing(labels_of(model.classes_), 20)}")
    for note in decision_note(model.model_, position) if needs_target(model) else ():
        say(note)
    if model._fit.out_of_bag:  # a booster's `oob_score_` is a loss
        name = "accuracy" if hasattr(model, "classes_") else "concordance" if model._fit.hazard else "R2"
        say(f"Out-of-bag {name}: {model.oob_score_:.3f}")
    schema = model.model_.schema
    if not needs_target(model):  # nor then is there an impurity to drop
        say("Columns:")
        say_columns(schema)
        return
    say(f"Columns, by their share of the drop in {'loss' if model._fit.history else 'impurity'}:")
    order = np.argsort(-(importances := model.feature_importances_), kind="stable")[:_MOST_COLUMNS].tolist()
    say_table((schema.name_of(f), _type_name(schema, f), f"{importances[f]:.3f}") for f in order)
    if hasattr(model, "tree_"):
        say("\n" + focused_text(model, label).rstrip("\n"))
    elif getattr(model, "rules", False) and getattr(model, "trials", 1) == 1:
        say()
        _say_rules(model, label)


def _say_rules(model: Any, focus: Any) -> None:
    table = hb.rules(model, focus=focus)
    say(table.attrs["note"])
    long = [name for name in ("rule", "formula", "limits") if name in table]
    names = [*table.columns.drop(long), *long]
    rows = table[names].itertuples(index=False)
    say_table([names, *([rounded(item) if isinstance(item, float) else item for item in row] for row in rows)])
    for line in table.attrs.get("scores", ()):
        say(line)


def explain(model_path: Path, source: CommandSource, row: int, focus: str | None = None) -> None:
    model = hb.load(model_path)
    n_rows = 0
    reader = Reader(model.model_.schema, source)
    for batch in reader.batches():
        n_rows += len(batch.cells)
        if row <= n_rows:
            one = Batch(batch.cells.slice(row - 1 - batch.offset, 1), row - 1)
            say(str(hb.explain(model, reader.frame(one), focus=_named_class(model, focus))))
            return
    raise ValueError(f"There is no row {row}: the table has {counted(n_rows, 'row')}.")


def export(
    model_path: Path, to: Format, output: Path | None, sql_options: dict[str, str], focus: str | None = None
) -> None:
    if focus is not None and to is not Format.SVG:
        raise ValueError("--focus is for pictures. Leave it out, or pass --to svg.")
    check_output(output, [model_path])
    if output is None and to is Format.ONNX and sys.stdout.isatty():
        raise ValueError("ONNX is a binary format. Name a file with -o.")
    data = _exported(hb.load(model_path), to, sql_options, focus)
    if output is not None:
        with replacing(output) as draft:
            draft.write_bytes(data)
    elif sys.stdout.isatty():
        say(data.decode().rstrip("\n"))
    else:
        sys.stdout.buffer.write(data)


def _exported(model: Any, to: Format, sql_options: dict[str, str], focus: str | None) -> bytes:
    if to is Format.ONNX:
        return bytes(hb.to_onnx(model).SerializeToString())
    if to is Format.SVG:
        return hb.draw(model, focus=_named_class(model, focus)).svg.encode()
    text = hb.to_sql(model, **sql_options) if to is Format.SQL else hb.export_graphviz(model)
    return f"{str(text).rstrip()}\n".encode()
