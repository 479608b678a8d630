import numpy as np
import pytest
from sklearn import metrics as reference

from hornbeam.learn import metrics

rng = np.random.default_rng(0)
weighted = pytest.mark.parametrize("weights", [None, rng.integers(0, 4, 60) * 0.7], ids=["plain", "weighted"])
OF_NUMBERS = [
    (metrics.r2, reference.r2_score),
    (metrics.rmse, reference.root_mean_squared_error),
    (metrics.mae, reference.mean_absolute_error),
]


@weighted
@pytest.mark.parametrize("shape", [(60,), (60, 1), (60, 3)])
@pytest.mark.parametrize(("ours", "theirs"), OF_NUMBERS)
def test_scores_of_numbers(ours, theirs, shape, weights):
    truth, predicted = 100 * rng.normal(size=(2, *shape))
    assert ours(truth, predicted, weights) == pytest.approx(theirs(truth, predicted, sample_weight=weights))
    assert ours(truth, 2.5, weights) == pytest.approx(theirs(truth, np.full(shape, 2.5), sample_weight=weights))


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_no_unit_is_too_large_or_small(unit):
    truth, predicted, weights = rng.random((3, 60))
    scaled = truth * unit, predicted * unit, weights * 1e307
    assert metrics.r2(*scaled) == pytest.approx(metrics.r2(truth, predicted, weights))
    assert metrics.rmse(*scaled) / unit == pytest.approx(metrics.rmse(truth, predicted, weights))


def test_r2_of_a_constant_target_or_one_row():
    truth = np.c_[np.full(3, 2.0), np.full(3, 5.0), [1, 2, 4]]
    predicted = np.c_[np.full(3, 2.0), np.full(3, 4.0), [1, 2, 3]]
    assert metrics.r2(truth, predicted) == reference.r2_score(truth, predicted)
    assert metrics.r2(np.full(3, 0.1), np.zeros(3)) == 0
    assert metrics.r2(np.array([1.0, 1, 9]), np.ones(3), np.array([1.0, 1, 0])) == 1
    assert np.isnan(metrics.r2(np.ones(1), np.ones(1)))


@weighted
@pytest.mark.parametrize("labels", [np.arange(-1, 2), np.array(["a", "b", "c"], object)])
def test_scores_of_classes(labels, weights):
    truth, predicted = rng.choice(labels, (2, 60))
    for ours, theirs in (
        (metrics.accuracy, reference.accuracy_score),
        (metrics.balanced_accuracy, reference.balanced_accuracy_score),
    ):
        assert ours(truth, predicted, weights) == pytest.approx(theirs(truth, predicted, sample_weight=weights))
    assert metrics.balanced_accuracy(truth, labels[0], weights) == pytest.approx(1 / 3)


@weighted
def test_accuracy_asks_for_every_output(weights):
    truth, predicted = rng.integers(0, 2, (2, 60, 2))
    expected = reference.accuracy_score(truth, predicted, sample_weight=weights)
    assert metrics.accuracy(truth, predicted, weights) == pytest.approx(expected)


@weighted
def test_brier_score_sums_over_the_classes(weights):
    truth, probabilities = rng.integers(0, 3, 60), rng.dirichlet(np.ones(3), 60)
    each = [reference.brier_score_loss(truth == k, probabilities[:, k], sample_weight=weights) for k in range(3)]
    assert metrics.mean(metrics.brier_losses(truth, probabilities), weights) == pytest.approx(sum(each))
    alike = np.tile(probabilities[0], (60, 1))
    assert metrics.brier_losses(truth, probabilities[0]) == pytest.approx(metrics.brier_losses(truth, alike))


def test_best_constant():
    weights = np.array([1.0, 1, 4, 2])
    assert metrics.best_constant(np.array([0, 0, 1, -1]), weights, 3).tolist() == [0.25, 0.5, 0]
    assert metrics.best_constant(np.array([0.0, 8, 1, 2]), weights).tolist() == [2]
