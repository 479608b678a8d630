"""Going on from an earlier fit."""

from typing import Any

from hornbeam.data.table import Table, read_further_table
from hornbeam.estimators.base import Estimator
from hornbeam.learn.fit import Fit


class WarmStarting(Estimator):
    """An estimator whose `fit` can add to its model. Subclasses declare the parameter."""

    warm_start: bool

    @property
    def _kept(self) -> Fit | None:
        """The fit that a warm start goes on from."""
        return self._fit if self.warm_start and self.__sklearn_is_fitted__() else None

    def _read_training_table(self, X: Any) -> Table:
        if kept := self._kept:
            return read_further_table(X, kept.model.schema, type(self).__name__)
        return super()._read_training_table(X)
