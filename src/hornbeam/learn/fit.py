"""What a learner returns: a model, and all that was found on the way to it."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from hornbeam.arrays import Array, Bools, Floats, Longs
from hornbeam.learn.column_facts import ColumnFacts
from hornbeam.learn.draws import Origin
from hornbeam.learn.history import History
from hornbeam.learn.intervals import IntervalCalibration
from hornbeam.learn.out_of_bag import OutOfBag
from hornbeam.learn.quantile_intervals import QuantileCalibration
from hornbeam.learn.sizing import Sizing
from hornbeam.learn.survival_metrics import Hazard
from hornbeam.learn.training_rows import Fingerprint
from hornbeam.model.model import Model


class Member(NamedTuple):
    """A member of an ensemble that had a fit of its own. Its model is part of the ensemble's."""

    template: Any  # what the ensemble's caller made its learner from
    findings: "Findings"


class Membership(NamedTuple):
    """What a tree that was taken from a forest needs in order to join another."""

    origin: Origin
    classes: tuple[Array, ...] | None  # the forest's; the tree's own are their positions


class Provenance(NamedTuple):
    """What is known of the table that a model was fitted on. The command knows more than `fit` does."""

    target: str | None = None  # the column's name
    weight: str | None = None  # likewise
    baseline: Any = None  # only in files of format 1, which have no prior: the commonest class, or the mean
    event: str | None = None  # the name of the column of events, where the target is a time


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """All of a fit but its model. A learner sets those that it has."""

    is_weighted: bool = False  # whether rows counted unequally, by their own weights or by their classes'
    prior: Floats | None = None  # the best constant scores: the training rows' class frequencies, or their means
    hazard: Hazard | None = None  # of a survival forest's training rows as one group, which is its baseline
    columns: ColumnFacts | None = None  # of the training table
    origins: tuple[Origin, ...] = ()  # of an ensemble's members, in order
    members: tuple[Member, ...] = ()  # of bagging, unless they grew as a forest's trees do
    out_of_bag: OutOfBag | None = None
    has_weighted_calibration: bool = False  # whether the rows behind that link had weights of their own
    intervals: IntervalCalibration | QuantileCalibration | None = None
    max_features: int | None = None  # that each node tried: in a single tree, or in a forest that tuned itself
    min_samples_leaf: int | None = None  # in a forest that tuned itself
    history: History | None = None  # of a booster
    fingerprint: Fingerprint | None = None  # of a booster's training rows
    sizing: Sizing | None = None
    is_optimal: bool | None = None  # whether the search for an optimal tree finished
    winnowed: Bools | None = None  # the columns that C5.0 removed
    membership: Membership | None = None
    provenance: Provenance = Provenance()  # noqa: RUF009  a tuple

    def with_model(self, model: Model) -> "Fit":
        return Fit(model, **self._by_name())

    def without_model(self) -> "Findings":
        return Findings(**self._by_name())

    def _by_name(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Findings)}


@dataclass(frozen=True, eq=False)
class Fit(Findings):
    """The whole result of learning. An estimator reads its attributes from it, and a model file holds it."""

    model: Model

    def for_member(self, model: Model, features: Longs | None = None) -> "Fit":
        """Return the fit of an ensemble's tree on some `features`, with what the ensemble knows of the table."""
        fit = Fit(model, is_weighted=self.is_weighted, prior=self.prior, provenance=self.provenance)
        return replace(fit, hazard=self.hazard, columns=self.columns and self.columns.narrowed(features))

    def without_row_scores(self) -> "Fit":
        """Return the fit with its out-of-bag score, and not the prediction of each row behind that."""
        return replace(self, out_of_bag=self.out_of_bag and self.out_of_bag._replace(scores=None))
