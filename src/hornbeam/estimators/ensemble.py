"""What forests and bagging share: their parameters, warm starts and out-of-bag attributes."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np

from hornbeam.arrays import Array, Floats, Ints
from hornbeam.data.table import Table
from hornbeam.estimators.base import present
from hornbeam.estimators.parameters import CALLABLE, FLAG, JOBS, NONE, estimator, fraction, parameter, whole
from hornbeam.estimators.warm_start import WarmStarting
from hornbeam.learn.out_of_bag import stacked
from hornbeam.warning import warn


@estimator
class Ensemble(WarmStarting):
    """The mean of estimators that each see their own draw of the rows."""

    n_estimators: int = parameter(100, "The number of members.", whole(1), kw_only=False)
    bootstrap: bool = parameter(
        True, "Whether each member draws its rows with replacement, in proportion to their weights.", FLAG
    )
    max_samples: float | None = parameter(
        None,
        "How many rows each member draws: a count, a share of the rows of positive weight, or None for as many "
        "as there are.",
        whole(1),
        fraction("()", math.inf),
        NONE,
    )
    n_jobs: int | None = parameter(
        None,
        "Threads for fitting and predicting. -1 is every core, and None as many as OMP_NUM_THREADS allows.",
        JOBS,
        NONE,
    )
    verbose: int = parameter(0, "Whether to show a progress bar while fitting.", whole(0), FLAG)
    warm_start: bool = parameter(False, "Whether `fit` keeps the fitted members and only adds more.", FLAG)

    _warns_of_column: ClassVar[bool] = True

    def _read_training_table(self, X: Any) -> Table:
        if self.warm_start and isinstance(getattr(self, "class_weight", None), str):
            warn(
                f"With warm_start, class_weight={self.class_weight!r} balances the rows of each fit on their "
                "own. If the fits see different rows, pass a dict from scikit-learn's compute_class_weight."
            )
        return super()._read_training_table(X)

    def _refuse_samples_without_bootstrap(self) -> None:
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError(
                "max_samples cannot be set if bootstrap=False. Set bootstrap=True or max_samples=None."
            )

    def _ensemble_settings(self) -> dict[str, Any]:
        """Return the fields that every `EnsembleLearner` has."""
        return self._learner_settings() | {
            "n_members": int(self.n_estimators),
            "bootstrap": bool(self.bootstrap),
            "max_samples": self.max_samples,
            "can_continue": bool(self.warm_start),
            "kept": self._kept,
            "seed": self.random_state,
            "n_jobs": self.n_jobs,
            "progress": type(self).__name__ if self.verbose else None,
        }

    @property
    def estimators_samples_(self) -> list[Ints]:
        """The rows that each member drew, with their repeats."""
        return [origin.draws().astype(np.int32) for origin in self._fit.origins]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True  # else ``if model:`` would ask an unfitted ensemble for its length

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        members: Iterable[Any] = self.estimators_
        return iter(members)


@estimator
class ScoredEnsemble(Ensemble):
    """An ensemble with a target, on which the rows that a member left out can score it."""

    oob_score: Any = parameter(
        False,
        "Whether to score each row with the members that did not draw it. That sets `oob_score_` (accuracy, R2, "
        "or a given ``metric(y_true, y_pred)``) and `oob_decision_function_` or `oob_prediction_`.",
        FLAG,
        CALLABLE,
    )

    def _ensemble_settings(self) -> dict[str, Any]:
        metric = partial(_measure, self.oob_score) if callable(self.oob_score) else None
        return super()._ensemble_settings() | {"scores_out_of_bag": bool(self.oob_score), "metric": metric}

    @property
    def oob_score_(self) -> Any:
        """With `oob_score`, the score of the rows as predicted by the members that did not draw them."""
        return present(self._fit.out_of_bag, "oob_score_", "oob_score=True").score

    def _out_of_bag_scores(self, name: str) -> Floats:
        fit = self._fit
        return stacked(present(fit.out_of_bag and fit.out_of_bag.scores, name, "oob_score=True"), fit.model)


@estimator
class ClassifierEnsemble(ScoredEnsemble):
    calibrate: bool = parameter(
        False,
        "Whether to calibrate the probabilities on the out-of-bag rows, so that 0.1 means one case in ten.",
        FLAG,
    )

    def _ensemble_settings(self) -> dict[str, Any]:
        return super()._ensemble_settings() | {"calibrates": bool(self.calibrate)}

    @property
    def oob_decision_function_(self) -> Floats:
        """With `oob_score`, each row's class probabilities from the members that did not draw it."""
        return self._out_of_bag_scores("oob_decision_function_")


class RegressorEnsemble(ScoredEnsemble):
    @property
    def oob_prediction_(self) -> Floats:
        """With `oob_score`, each row's prediction from the members that did not draw it."""
        return self._out_of_bag_scores("oob_prediction_")


def _measure(metric: Callable[..., float], truth: Array, predicted: Array, weights: Floats | None) -> float:
    if weights is not None and "sample_weight" in inspect.signature(metric).parameters:
        return metric(truth, predicted, sample_weight=weights)
    return metric(truth, predicted)
