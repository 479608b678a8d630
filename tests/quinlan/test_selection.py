"""Choosing rules from their covers in bits, beside the same done on a plain matrix of rules by rows."""

import numpy as np
import pytest

from hornbeam.grow.quinlan.coverage import Covers
from hornbeam.grow.quinlan.selection import Matches, class_weights, find_support, harmless
from hornbeam.grow.quinlan.voting import new_poll, settle_votes

N_RULES, N_BLOCKS, N_CLASSES, DEFAULT = 20, 3, 3, 1


@pytest.fixture(params=range(5))
def case(request):
    random, n_rows = np.random.default_rng(request.param), 64 * N_BLOCKS
    covered = random.random((N_RULES, n_rows)) < random.uniform(-0.03, 0.2, (N_RULES, 1))
    words = np.packbits(covered, bitorder="little").view("<i8")
    start, blocks = np.arange(N_RULES) * N_BLOCKS, np.tile(np.arange(N_BLOCKS, dtype=np.int32), N_RULES)
    labels, weights = random.integers(N_CLASSES, size=n_rows, dtype=np.int32), random.uniform(0.5, 2, n_rows)
    covers, rule_labels = Covers(start, start + N_BLOCKS, blocks, words), random.integers(N_CLASSES, size=N_RULES)
    return covered, Matches(covers, rule_labels, labels, weights, np.empty_like(labels))


def errors(matches, predicted):
    return matches.weight @ (predicted != matches.label)


def test_classes_are_weighed_under_each_rule_and_under_none(case):
    covered, matches = case
    expected = np.vstack([covered, ~covered.any(axis=0)]) * matches.weight @ np.eye(N_CLASSES)[matches.label]
    total, right, uncovered = find_support(matches, N_CLASSES)
    np.testing.assert_allclose(class_weights(matches, uncovered), expected)
    np.testing.assert_allclose(total, expected[:-1].sum(axis=1))
    np.testing.assert_allclose(right, expected[np.arange(N_RULES), matches.rule_label])


def test_a_list_loses_the_rules_that_add_errors_or_never_decide(case):
    covered, matches = case
    kept, later = np.zeros(N_RULES, bool), np.full(covered.shape[1], DEFAULT)
    for rule in reversed(range(N_RULES)):
        decided, label = covered[rule] & ~covered[:rule].any(axis=0), matches.rule_label[rule]
        if decided.any() and errors(matches, np.where(decided, label, later)) <= errors(matches, later):
            kept[rule], later[covered[rule]] = True, label
    assert 0 < kept.sum() < N_RULES
    np.testing.assert_array_equal(harmless(matches, DEFAULT), kept)


@pytest.mark.parametrize("n_classes", [N_CLASSES, 100])
def test_no_single_rule_improves_a_settled_vote(case, n_classes):
    covered, matches = case
    vote, price = np.random.default_rng(0).uniform(0.3, 1, (2, N_RULES))
    poll = new_poll(matches, vote, price, n_classes, DEFAULT)
    settle_votes(matches, poll, np.zeros(1, np.uint8))

    def cost(is_in):
        votes = covered.T * (vote * is_in) @ np.eye(N_CLASSES)[matches.rule_label]
        return errors(matches, np.where(votes.any(axis=1), votes.argmax(axis=1), DEFAULT)) + price @ is_in

    assert 0 < poll.is_in.sum() < N_RULES
    assert cost(poll.is_in) <= min(cost(poll.is_in ^ one) for one in np.eye(N_RULES, dtype=bool))
