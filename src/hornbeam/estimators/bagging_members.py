"""The members of a bagging ensemble: what each is given, and how it is fitted.

Our own estimators share one reading of the table, and are given the class labels. Foreign ones get X as the
user gave it, so that a pipeline can pick a frame's columns by name, and the classes' positions as labels.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from hornbeam.arrays import Longs
from hornbeam.data.names import match_names
from hornbeam.data.records import as_records
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table, width_error
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.base import Estimator, squeeze_outputs
from hornbeam.estimators.ensemble import Origin
from hornbeam.estimators.growth import draw_seeds
from hornbeam.estimators.single import SingleTree
from hornbeam.estimators.trees import GreedyTree
from hornbeam.grow.draws import RowSampling
from hornbeam.model.additive import Additive
from hornbeam.model.tree import Tree


class Bag(NamedTuple):
    """What one member is fitted on."""

    origin: Origin
    features: Longs | None  # None for all

    @classmethod
    def drawn(cls, origin: Origin, n_features: int, count: int, with_replacement: bool) -> "Bag":
        """Return the bag of an origin's rows and `count` random columns."""
        if count == n_features and not with_replacement:
            return cls(origin, None)
        stream = np.random.default_rng([origin.seed, 1])  # unrelated to the rows' stream
        return cls(origin, np.sort(stream.choice(n_features, count, with_replacement)))


def is_ours(estimator: Any) -> bool:
    """Return whether an estimator takes a `Table`. A user's subclass may do anything with X, so it does not."""
    inner = vars(estimator).get("estimator") if isinstance(estimator, Estimator) else None
    in_package = isinstance(estimator, Estimator) and type(estimator).__module__.startswith("hornbeam.")
    return in_package and (inner is None or is_ours(inner))


def raw_table(X: Any, schema: Schema | None, owner: str) -> Table:
    """Wrap X for foreign estimators. A frame with named columns stays one, in a fitted `schema`'s order."""
    if schema is not None and (records := as_records(X, schema)):
        import pandas as pd

        X = pd.DataFrame(list(records))
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    is_named = isinstance(frame, nw.DataFrame) and all(isinstance(name, str) for name in frame.columns)
    if is_named and schema is None:
        return Table(X, Schema(len(frame.columns), tuple(frame.columns)))
    if is_named and schema is not None and schema.names:
        positions = match_names(tuple(frame.columns), schema.names, owner)
        return Table(X if positions is None else frame[:, positions].to_native(), schema)
    values = check_array(X, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False, input_name="X")
    if schema is not None and values.shape[1] != schema.n_features:
        raise width_error(values.shape[1], schema, owner)
    return Table(values, schema or Schema(values.shape[1]))


def narrowed(schema: Schema, features: Longs | None) -> Schema:
    """Return the schema of some columns, or of all for None. Columns that repeat have no names."""
    if features is None:
        return schema
    listed = features.tolist()
    names = tuple(map(schema.name_of, listed)) if schema.names and len(set(listed)) == len(listed) else None
    return Schema(len(listed), names, {k: schema.types[f] for k, f in enumerate(listed) if f in schema.types})


def input_of(member: Any, table: Table, features: Longs | None, rows: Longs | None = None) -> Any:
    """Return these rows and columns in the form that the member takes."""
    if is_ours(member):
        table = table if rows is None else table.take(rows)
        if features is not None:
            columns = table.values[:, features]
            columns = columns.sorted_indices() if table.is_sparse else np.ascontiguousarray(columns)
            table = Table(columns, narrowed(table.schema, features))
        return table
    values = table.values if rows is None else _safe_indexing(table.values, rows)
    if features is None:
        return values
    if nw.dependencies.is_into_dataframe(values) and len(np.unique(features)) < len(features):
        values = np.asarray(values)  # a frame cannot hold a column twice
    return _safe_indexing(values, features, axis=1)


@dataclass(frozen=True, eq=False)
class ProportionalSampling(RowSampling):
    """The draws of foreign members that took no weights, in pickles of format 1. Those name this class here."""

    def draws(self, seed: int, turn: int = 0) -> Longs:
        return np.random.default_rng(seed).choice(self.n_rows, self.n_draws or 0, self.replace, self.chances)


def is_plain_tree(template: Any) -> bool:
    """Return whether copies of an estimator can grow as a forest's trees do."""
    return isinstance(template, GreedyTree) and is_ours(template) and not isinstance(template.ccp_alpha, str)


def takes_weights(template: Any) -> bool:
    if get_config()["enable_metadata_routing"] and not is_ours(template):
        return bool(get_routing_for_object(template).consumes("fit", ["sample_weight"]))
    return bool(has_fit_parameter(template, "sample_weight"))


def fit_member(template: Any, data: TrainingSet, bag: Bag, fit_params: Mapping[str, Any]) -> Any:
    member, draws, n_rows = clone(template), bag.origin.draws(), data.table.n_rows
    names = sorted(name for name in member.get_params() if name.split("__")[-1] == "random_state")
    member.set_params(**dict(zip(names, draw_seeds(bag.origin.seed, len(names)), strict=True)))
    y, classes = squeeze_outputs(data.targets.values), data.targets.classes
    if classes:
        y = classes[0][y] if is_ours(member) else y.astype(np.int64)
    if takes_weights(member):
        weights = np.bincount(draws, minlength=n_rows).astype(np.float64)
        for factors in (bag.origin.sampling.undrawn_weights(data.weights), bag.origin.factors()):
            weights *= 1.0 if factors is None else factors
        is_tree = isinstance(member, SingleTree) and is_ours(member) and not fit_params
        fit = member._fit_to_draws if is_tree else member.fit
        fit(input_of(member, data.table, bag.features), y, sample_weight=weights, **fit_params)
    else:
        drawn = {
            name: _safe_indexing(value, draws)
            for name, value in fit_params.items()
            if np.shape(value)[:1] == (n_rows,)
        }
        member.fit(input_of(member, data.table, bag.features, draws), y[draws], **{**fit_params, **drawn})
    return member


def as_member(
    template: GreedyTree, model: Additive, tree: Tree, bag: Bag, weighting: dict[str, Any]
) -> GreedyTree:
    """Return a tree as an estimator of its own columns, whose classes are positions."""
    if bag.features is not None:
        positions = np.searchsorted(bag.features, tree.feature).astype(np.int32)
        orders = {int(np.searchsorted(bag.features, f)): order for f, order in tree.level_orders.items()}
        tree = replace(tree, feature=np.where(tree.is_leaf, tree.feature, positions), level_orders=orders)
    member = copy.copy(template)
    member.random_state = bag.origin.seed
    classes = model.classes and (np.arange(len(model.classes[0])),)
    return member._adopt({"_model": Additive(narrowed(model.schema, bag.features), classes, (tree,))} | weighting)
