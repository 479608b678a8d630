"""From a tree to a `RuleSet`: an ordered list as in C4.5, or voting rules as in C5.0."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Ints, Longs
from hornbeam.grow.quinlan.coverage import Covers, Drafts, find_covers, new_index, tests_of
from hornbeam.grow.quinlan.drafting import DistinctTests, LeafOrder, draft_rules, is_large, read_branches
from hornbeam.grow.quinlan.selection import Matches, Support, class_weights, find_support, harmless
from hornbeam.grow.quinlan.subsets import shortest_subsets
from hornbeam.grow.quinlan.trees import QuinlanBuilder
from hornbeam.grow.quinlan.voting import decide, new_poll, settle_votes
from hornbeam.model.additive import Additive
from hornbeam.model.conditions import merged
from hornbeam.model.decisions import choose, least_cost
from hornbeam.model.model import as_shares
from hornbeam.model.rules import Rule, RuleSet
from hornbeam.model.tree import Tree

# The highest pessimistic error rates. A weak rule may still tip a vote the right way.
_WORST_IN_A_LIST, _WORST_IN_A_VOTE = 0.5, 0.7
_ENOUGH = 2  # in a large table, a leaf whose rows meet so many better rules of its class offers none
_ERRORS_PER_BIT = 0.02  # what a voting rule must save


class RulePool(NamedTuple):
    """Rules to choose from, and the training rows in the order of the index."""

    drafts: Drafts
    bits: Floats  # that it takes to state each rule
    covers: Covers
    label: Ints  # per row
    weight: Floats  # per row
    n_classes: int

    def take(self, rules: Longs) -> "RulePool":
        return self._replace(drafts=self.drafts.take(rules), bits=self.bits[rules], covers=self.covers.take(rules))

    def support(self) -> Support:
        return find_support(self.matches(), self.n_classes)

    def smoothed_shares(self, support: Support) -> Floats:
        """Return the class shares under each rule, and last, under none."""
        return _smooth(class_weights(self.matches(), support.uncovered), self.prior())

    def prior(self) -> Floats:
        return as_shares(np.bincount(self.label, self.weight, self.n_classes))

    def matches(self) -> Matches:
        return Matches(self.covers, self.drafts.label, self.label, self.weight, np.empty_like(self.label))


class RuleMaker:
    """Makes rules from a tree that was grown under `weights`."""

    def __init__(self, builder: QuinlanBuilder, tree: Tree, weights: Floats) -> None:
        self._builder, self._branches = builder, read_branches(builder, tree)
        order = leaf_order(builder, tree, weights)
        self._order, self._index = order.rows, new_index(builder.cases, weights, order.rows)
        self._drafts, self._rates = draft_rules(builder, tree, self._branches, self._index, order)

    def ordered(self) -> RuleSet:
        """Return a list in which the first rule that a row meets decides."""
        pool = self._pool(_WORST_IN_A_LIST)
        chosen = shortest_subsets(self._index, pool.covers, pool.drafts.label, pool.bits, self._builder.stop)
        pool = pool.take(np.flatnonzero(chosen))
        pool = pool.take(np.argsort(-_confidences(pool.support()).round(9), kind="stable"))
        while True:
            support = pool.support()
            kept = harmless(pool.matches(), int(_smooth(support.uncovered.copy(), pool.prior()).argmax()))
            if kept.all():
                return self._finish(pool, pool.smoothed_shares(support), True, None)
            pool = pool.take(np.flatnonzero(kept))

    def voting(self, counts: Floats | None = None, costs: Floats | None = None) -> RuleSet:
        """Return rules that vote. If there are `counts`, their figures report those instead of the weights."""
        pool = self._voters if counts is None else self._voters._replace(weight=counts[self._order])
        support, prior, labels = pool.support(), pool.prior(), pool.drafts.label
        if costs is not None:
            return self._finish(pool, pool.smoothed_shares(support), False, costs)
        # What a rule does not give to its class goes to all classes alike, so it cannot sway the vote.
        confidence, shares = _confidences(support), np.empty((len(labels) + 1, len(prior)))
        shares[:-1], shares[-1] = (1 - confidence[:, None]) / len(prior), _default_shares(support.uncovered, prior)
        shares[np.arange(len(labels)), labels] += confidence
        return self._finish(pool, shares, False, None)

    def decisions(self, model: RuleSet) -> tuple[Longs, Floats]:
        """Return each row's class under `voting()`, and its probability. Rows without weight get zeros.

        Predicting would check every rule against every row.
        """
        n_rows = self._builder.table.n_rows
        winners, confidences = np.zeros(n_rows, np.int64), np.zeros(n_rows)
        winners[self._order], confidences[self._order] = decide(self._voters.matches(), model.shares)
        return winners, confidences

    @cached_property
    def _voters(self) -> RulePool:
        pool = self._pool(_WORST_IN_A_VOTE)
        return pool.take(np.flatnonzero(_worth_a_vote(pool, self._builder.stop)))

    def _pool(self, worst_rate: float) -> RulePool:
        drafts, bits = _distinct(self._drafts, self._rates, worst_rate, self._branches)
        index, enough = self._index, _ENOUGH if is_large(len(self._rates), self._index.n_rows) else None
        covers, rows = find_covers(index, self._branches.tests, drafts, enough), slice(index.n_rows)
        pool = RulePool(drafts, bits, covers, index.label[rows], index.weight[rows], self._builder.n_classes)
        return pool.take(np.flatnonzero(covers.end > covers.start)) if enough else pool

    def _finish(self, pool: RulePool, shares: Floats, ordered: bool, costs: Floats | None) -> RuleSet:
        labels, builder = choose(shares, least_cost(costs)), self._builder
        total, right, uncovered = pool._replace(drafts=pool.drafts._replace(label=labels[:-1])).support()
        support = Support(np.append(total, uncovered.sum()), np.append(right, uncovered[labels[-1]]), uncovered)
        confidences, priors = _confidences(support), pool.prior()[labels]
        lifts = np.divide(confidences, priors, out=np.zeros(len(labels)), where=priors > 0)
        conditions = [
            tuple(merged(self._branches.conditions[test] for test in tests_of(pool.drafts, rule)[::-1].tolist()))
            for rule in range(len(labels) - 1)
        ]
        figures = labels.tolist(), support.total.tolist(), confidences.tolist(), lifts.tolist()
        *rules, default = map(Rule, [*conditions, ()], *figures)
        return RuleSet(
            builder.table.schema,
            builder.classes,
            tuple(rules),
            default,
            shares,
            ordered,
            decision=least_cost(costs),
        )


def _smooth(counts: Floats, prior: Floats) -> Floats:
    """Turn lines of class weights into shares, in place, as if each had one more row, divided like the prior."""
    totals = counts.sum(axis=-1, keepdims=True)
    counts += prior
    counts /= totals + 1
    return counts


def _confidences(support: Support) -> Floats:
    return (support.right + 1) / (support.total + 2)


def _default_shares(uncovered: Floats, prior: Floats) -> Floats:
    return as_shares(((uncovered + 1) / (uncovered.sum() + 2) + prior) * (prior > 0))


def leaf_order(builder: QuinlanBuilder, tree: Tree, weights: Floats) -> LeafOrder:
    """Return the rows of positive weight, in the order of their leaves from left to right."""
    sizes, parents = tree.sum_over_subtrees(np.ones(tree.n_nodes)), tree.parents()
    before = sizes.cumsum() - sizes
    elder_siblings = np.append(0, before[1:] - before[tree.child[parents[1:]]])
    leaves = Additive(builder.table.schema, builder.classes, (tree,)).predictor.leaves(builder.table)[:, 0]
    place = tree.sum_along_paths(elder_siblings)
    order = place[leaves].argsort(kind="stable")
    rows = order[weights[order] > 0]
    places = place[leaves[rows]]
    return LeafOrder(rows, places.searchsorted(place), places.searchsorted(place + sizes))


def _distinct(drafts: Drafts, rates: Floats, worst_rate: float, branches: DistinctTests) -> tuple[Drafts, Floats]:
    """Drop repeats and rules that are mostly wrong. Return the rest by class, the best first, with their bits."""
    order, firsts = np.lexsort((rates.round(9), drafts.label)), dict[tuple[int, frozenset[int]], int]()
    for rule in order[rates[order] <= worst_rate + 1e-9].tolist():
        firsts.setdefault((int(drafts.label[rule]), frozenset(tests_of(drafts, rule).tolist())), rule)
    costs = branches.bits.tolist()
    bits = [sum(costs[test] for test in tests) - math.log2(math.factorial(len(tests))) for _, tests in firsts]
    return drafts.take(np.array(list(firsts.values()), np.int64)), np.array(bits).clip(1)


def _worth_a_vote(pool: RulePool, stop: Bytes) -> Bools:
    support = pool.support()
    default = int(_default_shares(support.uncovered, pool.prior()).argmax())
    poll = new_poll(pool.matches(), _confidences(support), pool.bits * _ERRORS_PER_BIT, pool.n_classes, default)
    settle_votes(pool.matches(), poll, stop)
    return poll.is_in
