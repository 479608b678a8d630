"""Rule sets, votes and costs predict as their definitions say."""

import pickle

import numpy as np
import pytest

from hornbeam.data.schema import ColumnType, Schema
from hornbeam.data.table import Table
from hornbeam.model.conditions import Condition
from hornbeam.model.decisions import least_cost
from hornbeam.model.rules import Rule, RuleSet
from hornbeam.model.votes import Vote

SCHEMA = Schema(3, types={2: ColumnType("category", tuple("abcde"))})
CLASSES = (np.arange(3),)


def random_rule_set(rng, ordered, n_rules=6):
    def rule():
        low, high = np.sort(rng.integers(0, 8, 2)).tolist()
        levels = frozenset(rng.choice(5, rng.integers(4), replace=False).tolist())
        options = [Condition(0, low, high), Condition(1, high=high), Condition(2, levels=levels)]
        return Rule(tuple(options[k] for k in rng.choice(3, rng.integers(1, 4), replace=False)), 0, 5.0, 0.8, 2.0)

    rules, default = tuple(rule() for _ in range(n_rules)), Rule((), 0, 0.0, 0.5, 1.0)
    return RuleSet(SCHEMA, CLASSES, rules, default, rng.dirichlet(np.ones(3), n_rules + 1), ordered)


def random_table(rng):
    values = rng.integers(0, [8, 8, 5], (200, 3)).astype(float)
    values[rng.random(values.shape) < 0.1] = np.nan
    return Table(values, SCHEMA)


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("n_rules", [0, 1, 12])
def test_scores_are_the_mean_shares_of_the_rules_that_count(ordered, n_rules):
    rng = np.random.default_rng(n_rules)
    model, table = random_rule_set(rng, ordered, n_rules), random_table(rng)
    for row, scores in zip(table.values, pickle.loads(pickle.dumps(model)).scores(table), strict=True):
        met = [k for k, rule in enumerate(model.rules) if all(c.holds(row[c.feature]) for c in rule.conditions)]
        counted = (met[:1] if ordered else met) or [n_rules]
        np.testing.assert_allclose(scores, model.shares[counted].mean(axis=0))


def test_members_vote_their_confidence_and_costs_only_move_the_choice():
    rng = np.random.default_rng(0)
    members, table = tuple(random_rule_set(rng, False) for _ in range(4)), random_table(rng)
    totals = sum(np.where(s == s.max(axis=1, keepdims=True), s, 0) for s in (m.scores(table) for m in members))
    costs = np.array([[0, 1, 1], [9, 0, 9], [1, 1, 0.0]])
    model = Vote(SCHEMA, CLASSES, members, decision=least_cost(costs))
    np.testing.assert_allclose(model.scores(table), totals / totals.sum(axis=1, keepdims=True))
    np.testing.assert_array_equal(model.choices(table)[0], (totals @ costs).argmin(axis=1))
