"""The checks of a loaded schema, and of what a fit holds beside its model. The fields' types have been tested."""

import codecs
from datetime import date, time, timedelta

import numpy as np

from hornbeam.data.schema import ColumnType, Schema, Spelling
from hornbeam.data.table import MAX_ROWS
from hornbeam.learn.draws import N_TURNS, Origin, RowSampling
from hornbeam.learn.fit import Fit
from hornbeam.learn.intervals import LEVELS, IntervalCalibration
from hornbeam.learn.sizing import TABLE_COLUMNS, Sizing
from hornbeam.model.additive import Additive
from hornbeam.model.committee import members_of
from hornbeam.model.tree import Tree
from hornbeam.store.container import require
from hornbeam.store.model_checks import check_features
from hornbeam.store.numbers import within


def check_spelling(spelling: Spelling) -> None:
    require(spelling.last_year is None or 1900 <= spelling.last_year < 2200, "a column's last year is impossible")
    codecs.lookup(spelling.encoding)  # raises if there is none


def check_column_type(column: ColumnType) -> None:
    plain, levels = (str, bytes, int, float, date, time, timedelta), set(column.levels)
    require(all(isinstance(level, plain) for level in levels), "a level is no plain value")
    require(len(levels) == len(column.levels), "a column's levels repeat")
    require(all(level in levels for _, level in column.aliases), "an alias has no level")
    require(0 <= column.unseen_share <= 1, "a column's share of unseen levels is impossible")


def check_schema(schema: Schema) -> None:
    count = schema.n_features
    require(0 < count < 2**31 and all(0 <= feature < count for feature in schema.types), "a column does not exist")
    require(all(own is None or len(own) == count for own in (schema.names, schema.labels)), "columns lack names")


def check_sampling(sampling: RowSampling) -> None:
    absent, n_draws, n_present = sampling.absent, sampling.n_draws, sampling.n_present
    require(sampling.n_rows <= MAX_ROWS and n_present > 0 and absent.ndim == 1, "a draw is malformed")
    require(within(absent, 0, sampling.n_rows) and (np.diff(absent) > 0).all(), "a draw is malformed")
    most = 2**40 if sampling.replace else n_present
    require(n_draws is None or 0 < n_draws <= most, "a draw has an impossible size")
    if sampling.groups is not None or sampling.of_groups is not None:
        groups, n_groups = np.asarray(sampling.groups), sampling.of_groups.n_rows if sampling.of_groups else 0
        require(groups.shape == (sampling.n_rows,) and within(groups, 0, n_groups), "a row's group does not exist")
    if (chances := sampling.chances) is not None:
        require(chances.dtype == np.float32 and chances.shape == (sampling.n_rows,), "a draw is malformed")
        is_sound = within(chances, 0, 1.001) and np.array_equal(np.flatnonzero(chances == 0), absent)
        require(is_sound and n_present > (1 if sampling.replace else n_draws or 1), "a chance is impossible")


def check_origin(origin: Origin) -> None:
    require(0 <= origin.seed < 2**32 and 0 <= origin.turn < N_TURNS, "a draw is malformed")


def check_intervals(calibration: IntervalCalibration) -> None:
    _, n_levels, width = calibration.multiples.shape
    shapes = [part.shape for part in calibration[:3]]
    require(
        shapes == [(2, width), (2, 3, width), (2, min(n_levels, len(LEVELS)), width)], "intervals are malformed"
    )


def check_sizing(sizing: Sizing) -> None:
    require(sizing.table.shape[1:] == (len(TABLE_COLUMNS),), "the pruning table is malformed")


def check_fit(fit: Fit) -> None:
    model = fit.model
    if fit.intervals:
        require(fit.intervals.bounds.shape[1] == model.n_outputs, "the intervals do not match the outputs")
    if fit.out_of_bag and (scores := fit.out_of_bag.scores) is not None:
        require(scores.shape[1:] == (model.n_slots or model.n_outputs,), "the scores do not match the outputs")
    width = model.n_slots or model.n_outputs
    require(fit.prior is None or fit.prior.shape == (width,), "the prior does not match the outputs")
    require(fit.winnowed is None or fit.winnowed.shape == (model.schema.n_features,), "a mask has another length")
    if fit.origins or fit.members:
        _check_members(fit)


def _check_members(fit: Fit) -> None:
    model, drawn = fit.model, [origin.features for origin in fit.origins]
    members = model.trees if isinstance(model, Additive) else getattr(model, "members", ())
    require(
        len(drawn) == len(members) and len(fit.members) in (0, len(drawn)), "the draws do not match the members"
    )
    for member, features in zip(members, drawn, strict=True):
        check_features(features, model.schema)
        if isinstance(member, Tree) and features is not None:
            used = [*np.unique(member.feature[~member.is_leaf]), *member.level_orders]
            require(np.isin(used, features).all(), "a tree tests a column that it did not draw")
    if any(member.findings.origins for member in fit.members):  # they are ensembles in their turn
        for member, own in zip(fit.members, members_of(model, drawn), strict=True):
            check_fit(member.findings.with_model(own))
