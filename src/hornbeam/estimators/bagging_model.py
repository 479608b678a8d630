"""The model that bagging makes of estimators other than our greedy trees."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.estimators.bagging_jobs import in_parallel
from hornbeam.estimators.bagging_members import input_of, is_ours
from hornbeam.model.decisions import choose
from hornbeam.model.model import Model, as_shares
from hornbeam.model.recoding import keeping_levels_of
from hornbeam.model.winners import once_per_kind


@dataclass(frozen=True, eq=False)
class Committee(Model):
    """The mean of fitted estimators, each of which sees its own `features`, or all of them for None."""

    members: tuple[Any, ...]
    features: tuple[Longs | None, ...]
    width: int  # of the scores

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes else self.width

    @property
    def costs(self) -> Floats | None:
        """Misclassification costs of the members apply to their mean."""
        return self.members[0].model_.decision if is_ours(self.members[0]) else None

    def raw_scores(self, table):
        return self.scores(table)

    def tested_features(self):
        return set(self.schema.types)

    def scores(self, table: Table, n_jobs: int | None = 1, params: Mapping[str, Any] | None = None) -> Floats:
        method = "predict_proba" if self.classes and hasattr(self.members[0], "predict_proba") else "predict"
        total = np.zeros((table.n_rows, self.width))
        for member, answer in self._answers(method, table, n_jobs, params):
            total += self._as_scores(member, answer)
        return total / len(self.members)

    def choices(
        self, table: Table, n_jobs: int | None = 1, params: Mapping[str, Any] | None = None
    ) -> list[Array]:
        def best(part: Table) -> list[Array]:
            return [choose(self.scores(part, n_jobs, params), self.costs)]

        # Metadata may be one item a row, and another library's members may be slow to ask many times.
        if params or not is_ours(self.members[0]) or self.has_few_scores(table):
            return best(table)
        return once_per_kind(table, self.kinds(table), self.width, best)

    def log_scores(self, table: Table, n_jobs: int | None, params: Mapping[str, Any]) -> Floats:
        """Average the members' probabilities without leaving logarithms, in which tiny ones survive."""
        total = np.full((table.n_rows, self.width), -np.inf)
        for member, answer in self._answers("predict_log_proba", table, n_jobs, params):
            slots = self._slots(member, member.classes_)
            total[:, slots] = np.logaddexp(total[:, slots], answer)
        logarithms: Floats = total - np.log(len(self.members))
        return logarithms

    def decisions(self, table: Table, n_jobs: int | None, params: Mapping[str, Any]) -> Floats:
        if any(len(member.classes_) < self.width for member in self.members):
            raise ValueError("Some members drew no row of a class, so their decision functions cannot be added.")
        answers = (answer for _, answer in self._answers("decision_function", table, n_jobs, params))
        return np.divide(sum(answers), len(self.members))

    def out_of_bag_scores(self, table: Table, samples: Iterable[Longs]) -> Floats:
        """Return each row's mean score over the members that left it out, or NaN if none did."""
        total, counts = np.zeros((table.n_rows, self.width)), np.zeros(table.n_rows)
        for member, features, drawn in zip(self.members, self.features, samples, strict=True):
            rows = np.flatnonzero(np.bincount(drawn, minlength=table.n_rows) == 0)
            if len(rows):
                predict = getattr(member, "predict_proba", member.predict) if self.classes else member.predict
                total[rows] += self._as_scores(member, predict(input_of(member, table, features, rows)))
                counts[rows] += 1
        return total / np.where(counts > 0, counts, np.nan)[:, None]

    def with_levels_of_members(self) -> "Committee":
        """Return the committee without the levels of the columns that none of its members, all ours, tests."""
        tested = {
            own if features is None else int(features[own])
            for member, features in zip(self.members, self.features, strict=True)
            for own, column in member.model_.schema.types.items()
            if column.levels
        }
        return replace(self, schema=keeping_levels_of(self.schema, tested))

    def importances(self) -> Floats:
        total = np.zeros(self.schema.n_features)
        for member, features in zip(self.members, self.features, strict=True):
            np.add.at(total, np.arange(len(total)) if features is None else features, member.feature_importances_)
        return as_shares(total)

    def _answers(
        self, method: str, table: Table, n_jobs: int | None, params: Mapping[str, Any] | None
    ) -> Iterator[tuple[Any, Array]]:
        options = dict((params or {}).get(method, {}))
        tasks = (
            (member, method, table, own, options) for member, own in zip(self.members, self.features, strict=True)
        )
        return zip(self.members, in_parallel(_ask, tasks, self.members[0], n_jobs), strict=True)

    def _as_scores(self, member: Any, answer: Array) -> Floats:
        """Turn a member's numbers, probabilities or labels into scores."""
        if not self.classes:
            return np.asarray(answer, np.float64).reshape(len(answer), self.width)
        scores = np.zeros((len(answer), self.width))
        if hasattr(member, "predict_proba"):
            scores[:, self._slots(member, member.classes_)] = answer
        else:
            scores[np.arange(len(answer)), self._slots(member, np.ravel(answer))] = 1
        return scores

    def _slots(self, member: Any, labels: Array) -> Longs:
        if self.classes and is_ours(member):
            return np.searchsorted(self.classes[0], labels)
        return np.asarray(labels, np.int64)


def _ask(member: Any, method: str, table: Table, features: Longs | None, options: dict[str, Any]) -> Any:
    return getattr(member, method)(input_of(member, table, features), **options)
