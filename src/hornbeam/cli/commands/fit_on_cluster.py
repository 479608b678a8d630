"""The fit command on a Dask cluster. Only summaries of the table come to this process."""

from pathlib import Path
from typing import Any

import numpy as np
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from hornbeam import distributed
from hornbeam.cli.commands.fit import saving, say_saved, scoring
from hornbeam.cli.commands.show import say_columns, summary
from hornbeam.cli.models import MODELS, ModelChoice, make_estimator
from hornbeam.cli.options import Roles, Task
from hornbeam.cli.output.console import counted, note, say
from hornbeam.cli.output.paths import check_output
from hornbeam.cli.reading.targets import say_dropped
from hornbeam.cli.reading.training import MOST_NUMBERED_CLASSES, are_classes, refuse_identifiers
from hornbeam.cli.scoring.cluster import baseline_of, count_misleading_copies, held_out_score
from hornbeam.cli.scoring.scores import say_scores
from hornbeam.distributed.cluster import connected
from hornbeam.distributed.fitting import files_matching
from hornbeam.distributed.partitions import check_columns
from hornbeam.learn.fit import Provenance


def fit(files: str, roles: Roles, choice: ModelChoice, scheduler: str, output: Path | None) -> None:
    if not choice.kind.fits_on_cluster or roles.target is None:
        names = " or ".join(name for name, kind in MODELS.items() if kind.fits_on_cluster)
        raise ValueError(f"--scheduler takes --model {names}, and not {choice.name}.")
    check_output(output, map(Path, files_matching(files)[1]))
    table, target = _read(files, roles.target, roles), roles.target
    with connected(scheduler) as client:
        if not client.nthreads():
            note("The cluster has no worker yet. Waiting for one.")
        n_rows, n_present = map(int, client.compute([table[target].size, table[target].count()], sync=True))
        say_dropped(n_present, n_rows, target)
        table = table.dropna(subset=[target])
        task, targets = _task(table[target], n_present, roles, client)
        table = table.assign(**{target: targets})
        say(f"Read {counted(n_present, 'row')}, in {counted(table.npartitions, 'partition')}.")
        say(f"Task: {task} {target!r}." + ("" if roles.task else " It was inferred; --task sets it."))
        model = distributed.fit(make_estimator(choice, task), table, target, client, sample_weight=roles.weight)
        with saving(model, choice, output, Provenance(target, roles.weight)) as notes:
            notes["baseline"], baseline = baseline_of(table, roles, task is Task.CLASSIFY, client)
            if hasattr(model, "oob_score_"):
                notes["n_copies"] = count_misleading_copies(model, table, n_present, client)
        schema = model.model_.schema
        say(f"Model: {summary(model)}, on {counted(schema.n_features, 'column')}:")
        say_columns(schema)
        say_saved(output)
        if not hasattr(model, "oob_score_"):
            note("No rows are out of bag, so there is no score. Use 'hornbeam evaluate', or --set bootstrap=true.")
            return
        with scoring():
            n_copies = notes["n_copies"]
            score = held_out_score(model, table, roles, client) if n_copies else float(model.oob_score_)
            held = f"on a held-out fifth, keeping about {n_copies:,} rows that repeat another with the original"
            say(f"Score, {held if n_copies else 'out of bag'}:")
            say_scores(dict.fromkeys(baseline, score), baseline, notes["baseline"])


def _read(files: str, target: str, roles: Roles) -> Any:
    """Return the columns that the fit needs. The others are never read."""
    if roles.weight == target:
        raise ValueError(f"Column {target!r} cannot be both the target and the weight.")
    table, special = distributed.read_parts(files), [target, *filter(None, [roles.weight])]
    check_columns(table.columns, [*special, *roles.drop, *roles.categories])
    features = [name for name in table.columns if name not in (*special, *roles.drop)]
    if not features:
        raise ValueError("No column is left to learn from, besides the target.")
    table = distributed.read_parts(files, [*features, *special])
    return table.astype({name: "category" for name in roles.categories if name in features})


def _task(targets: Any, n_rows: int, roles: Roles, client: Any) -> tuple[Task, Any]:
    """Return the task and its targets. Every partition has a say, since the files may be sorted."""
    if roles.task is Task.REGRESS:
        return roles.task, targets
    few = client.compute(targets.map_partitions(_few_distinct, meta=targets._meta), sync=True).drop_duplicates()
    if is_bool_dtype(few) or not is_numeric_dtype(few):
        if roles.task is None:
            n_labels = int(client.compute(targets.nunique(), sync=True))
            refuse_identifiers(targets.name, n_labels, n_rows, few.tolist())
        return Task.CLASSIFY, targets
    if are_classes(few.to_numpy(np.float64), n_rows):
        return Task.CLASSIFY, targets.astype(np.int64)  # a partition with a gap holds whole numbers as floats
    return roles.task or Task.REGRESS, targets


def _few_distinct(values: Any) -> Any:
    return values.drop_duplicates().head(MOST_NUMBERED_CLASSES + 1)
