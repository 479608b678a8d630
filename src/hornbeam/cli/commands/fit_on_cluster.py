"""The fit command on a Dask cluster. Only summaries of the table come to this process."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from hornbeam import distributed
from hornbeam.cli.commands.fit import save, say_saved
from hornbeam.cli.commands.show import say_columns, summary
from hornbeam.cli.models import MODELS, ModelChoice, make_estimator
from hornbeam.cli.options import Roles, Task
from hornbeam.cli.output.console import counted, note, say
from hornbeam.cli.output.paths import check_output
from hornbeam.cli.reading.events import events_of
from hornbeam.cli.reading.targets import say_dropped
from hornbeam.cli.reading.training import MOST_NUMBERED_CLASSES, are_classes, refuse_identifiers
from hornbeam.cli.scoring.cluster import count_misleading_copies, with_hashes
from hornbeam.cli.scoring.copies import remark_on_copies, remark_on_groups
from hornbeam.cli.scoring.scores import evaluation_of, say_scores, say_thresholds
from hornbeam.distributed.cluster import connected
from hornbeam.distributed.fitting import files_matching, learn
from hornbeam.distributed.partitions import Partitions, check_columns
from hornbeam.estimators.parameters import check_parameters
from hornbeam.inspect.scoring.outcomes import Outcomes
from hornbeam.learn.fit import Provenance


def fit(files: str, roles: Roles, choice: ModelChoice, scheduler: str, output: Path | None) -> None:
    if not choice.kind.fits_on_cluster or roles.target is None:
        names = ", ".join(name for name, kind in MODELS.items() if kind.fits_on_cluster)
        raise ValueError(f"--scheduler takes one of the models {names}, and not {choice.name}.")
    if roles.time is not None:
        raise ValueError(
            "--scheduler takes no --time. To score the latest rows, fit on the earlier files, and give the "
            "others to 'hornbeam evaluate'."
        )
    check_output(output, map(Path, files_matching(files)[1]))
    table, target = _read(files, roles.target, roles), roles.target
    with connected(scheduler) as client:
        if not client.nthreads():
            note("The cluster has no worker yet. Waiting for one.")
        for name in filter(None, [target, roles.event]):
            n_rows, n_present = map(int, client.compute([table[name].size, table[name].count()], sync=True))
            say_dropped(n_present, n_rows, name)
            table = table.dropna(subset=[name])
        task, targets = _task(table[target], n_present, roles, client)
        table = table.assign(**{target: targets})
        say(f"Read {counted(n_present, 'row')}, in {counted(table.npartitions, 'partition')}.")
        say(f"Task: {task} {target!r}." + ("" if roles.task else " It was inferred; --task sets it."))
        model = make_estimator(choice, task, lambda: _few_of(table[target], client).tolist())
        check_parameters(model)
        fitted, scored = learn(model, _partitions(table, roles, roles.group), None, client)
        save(
            model._adopt(fitted), choice, output, provenance := Provenance(target, roles.weight, event=roles.event)
        )
        remark = "" if roles.group is None else remark_on_groups(roles.group)
        if scored and not remark and (n_copies := count_misleading_copies(model, table, n_present, client)):
            # Only a fit tells which columns are identifiers, and so which rows are copies.
            table, hashes = with_hashes(table, fitted.model.schema)
            fitted, scored = learn(model, _partitions(table, roles, hashes), None, client)
            save(model._adopt(fitted), choice, output, provenance)
            remark = remark_on_copies(n_copies, "about ")
    say(f"Model: {summary(model)}, on {counted(fitted.model.schema.n_features, 'column')}:")
    say_columns(fitted.model.schema)
    say_saved(output)
    if scored is None:
        note("No rows are out of bag, so there is no score. Use 'hornbeam evaluate', or --set bootstrap=true.")
    elif scores := evaluation_of(model, [Outcomes.of(fitted.model, *scored)], "out of bag"):
        say_scores(f"Score, out of bag{remark}:", scores)
        say_thresholds(scores)


def _partitions(table: Any, roles: Roles, group: str | None) -> Partitions:
    if roles.target is None or roles.event is None:
        return Partitions(table, roles.target, roles.weight, group)
    y = table.map_partitions(_follow_up, roles.target, roles.event, meta={"time": float, "event": float})
    return Partitions(table.drop(columns=[roles.target, roles.event]), y, roles.weight, group)


def _follow_up(part: Any, time: str, event: str) -> Any:
    codes, levels = pd.factorize(part[event])
    return pd.DataFrame({"time": part[time], "event": events_of(levels, event)[codes]})


def _read(files: str, target: str, roles: Roles) -> Any:
    """Return the columns that the fit needs. The others are never read."""
    table, special = (
        distributed.read_parts(files),
        [target, *filter(None, [roles.weight, roles.group, roles.event])],
    )
    check_columns(table.columns, [*special, *roles.drop, *roles.categories])
    features = [name for name in table.columns if name not in (*special, *roles.drop)]
    if not features:
        raise ValueError("No column is left to learn from, besides the target.")
    table = distributed.read_parts(files, [*features, *special])
    return table.astype({name: "category" for name in roles.categories if name in features})


def _task(targets: Any, n_rows: int, roles: Roles, client: Any) -> tuple[Task, Any]:
    """Return the task and its targets. Every partition has a say, since the files may be sorted."""
    if roles.task in (Task.REGRESS, Task.SURVIVAL):
        return roles.task, targets
    few = _few_of(targets, client)
    if is_bool_dtype(few) or not is_numeric_dtype(few):
        if roles.task is None:
            n_labels = int(client.compute(targets.nunique(), sync=True))
            refuse_identifiers(targets.name, n_labels, n_rows, few.tolist())
        return Task.CLASSIFY, targets
    if are_classes(few.to_numpy(np.float64), n_rows):
        return Task.CLASSIFY, targets.astype(np.int64)  # a partition with a gap holds whole numbers as floats
    return roles.task or Task.REGRESS, targets


def _few_of(targets: Any, client: Any) -> Any:
    """Return all distinct targets if they are few, and else more than a few of them."""
    return client.compute(targets.map_partitions(_few_distinct, meta=targets._meta), sync=True).drop_duplicates()


def _few_distinct(values: Any) -> Any:
    return values.drop_duplicates().head(MOST_NUMBERED_CLASSES + 1)
