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


@weighted
@pytest.mark.parametrize("n_classes", [2, 4])
def test_losses_of_probabilities(n_classes, weights):
    truth, shares = np.arange(60) % n_classes, rng.dirichlet(np.ones(n_classes), 60)
    shares[:5] = np.eye(n_classes)[0]
    log_loss = metrics.mean(metrics.log_losses(truth, shares), weights)
    assert log_loss == pytest.approx(reference.log_loss(truth, shares, sample_weight=weights))
    brier = metrics.mean(metrics.brier_losses(truth, shares), weights) * metrics.brier_factor(n_classes)
    assert brier == pytest.approx(reference.brier_score_loss(truth, shares, sample_weight=weights))


def test_an_unknown_class_has_no_probability():
    assert metrics.brier_losses(np.array([-1]), np.array([0.5, 0.5])).tolist() == [1.5]
    assert metrics.log_losses(np.array([-1]), np.array([0.0, 1.0])).tolist() == [-np.log(np.finfo(float).eps)]


@weighted
@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_scores_of_ranks_with_and_without_ties(decimals, weights):
    scores = rng.random(60).round(decimals)
    truth = rng.random(60) < 0.2 + scores / 2
    ranking, counted = metrics.Ranking.of(truth, scores, weights), np.ones(60) if weights is None else weights
    assert ranking.roc_auc() == pytest.approx(reference.roc_auc_score(truth, scores, sample_weight=weights))
    expected = reference.average_precision_score(truth, scores, sample_weight=weights)
    assert ranking.average_precision() == pytest.approx(expected)
    flags = scores >= ranking.thresholds[:, None]
    assert ranking.n_rows.tolist() == (flags @ (1 * (counted > 0))).tolist()
    assert ranking.flagged == pytest.approx(flags @ counted / counted.sum())
    assert ranking.lift == pytest.approx(
        flags @ (counted * truth) / (flags @ counted) / np.average(truth, 0, counted)
    )


def test_ranks_of_one_class_are_undefined():
    none, every = (metrics.Ranking.of(np.full(3, is_positive), np.arange(3.0)) for is_positive in (False, True))
    assert np.isnan([none.roc_auc(), none.average_precision(), every.roc_auc()]).all()


@weighted
def test_poisson_deviance(weights):
    truth, rates = rng.poisson(1.0, 60) * 1.0, rng.random(60) + 0.1
    expected = reference.mean_poisson_deviance(truth, rates, sample_weight=weights)
    assert metrics.poisson_deviance(truth, rates, weights) == pytest.approx(expected)
    assert 10 < metrics.poisson_deviance(truth, 0.0, weights) < np.inf
