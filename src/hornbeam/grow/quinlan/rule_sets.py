"""From a tree to a `RuleSet`: an ordered list as in C4.5, or voting rules as in C5.0."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Ints, Longs
from hornbeam.grow.quinlan.coverage import Covers, Drafts, find_covers, new_index, tests_of
from hornbeam.grow.quinlan.drafting import Branches, draft_rules, read_branches
from hornbeam.grow.quinlan.selection import Matches, class_weights, harmless, new_poll, settle_votes
from hornbeam.grow.quinlan.subsets import shortest_subsets
from hornbeam.grow.quinlan.trees import Learner
from hornbeam.model.conditions import merged
from hornbeam.model.costs import choose
from hornbeam.model.model import TreeModel, as_shares
from hornbeam.model.rules import Rule, RuleSet
from hornbeam.model.tree import Tree

# The highest pessimistic error rates. A weak rule may still tip a vote the right way.
_WORST_IN_A_LIST, _WORST_IN_A_VOTE = 0.5, 0.7
_ERRORS_PER_BIT = 0.02  # what a voting rule must save


class Pool(NamedTuple):
    """Rules to choose from, and the training rows in the order of the index."""

    drafts: Drafts
    bits: Floats
    covers: Covers
    label: Ints  # per row
    weight: Floats
    n_classes: int

    def take(self, rules: Longs) -> "Pool":
        return self._replace(drafts=self.drafts.take(rules), bits=self.bits[rules], covers=self.covers.take(rules))

    def counts(self) -> Floats:
        """Return the weight of each class under each rule, and last, under none."""
        return class_weights(self.matches(), self.n_classes)

    def prior(self) -> Floats:
        return as_shares(np.bincount(self.label, self.weight, self.n_classes))

    def matches(self) -> Matches:
        return Matches(self.covers, self.drafts.label, self.label, self.weight, np.empty_like(self.label))


class RuleMaker:
    """Makes rules from a tree that was grown under `weights`."""

    def __init__(self, learner: Learner, tree: Tree, weights: Floats) -> None:
        self._learner, self._branches = learner, read_branches(learner, tree)
        self._order = _leaf_order(learner, tree, weights)
        self._index = new_index(learner.cases, weights, self._order)
        self._drafts, self._rates = draft_rules(learner, tree, self._branches, self._index)

    def ordered(self) -> RuleSet:
        """Return a list in which the first rule that a row meets decides."""
        pool = self._pool(_WORST_IN_A_LIST)
        chosen = shortest_subsets(self._index, pool.covers, pool.drafts.label, pool.bits, self._learner.stop)
        pool = pool.take(np.flatnonzero(chosen))
        confidences = _confidences(pool.counts()[:-1], pool.drafts.label)
        pool = pool.take(np.argsort(-confidences.round(9), kind="stable"))
        while True:
            shares = smoothed(pool.counts(), pool.prior())
            kept = harmless(pool.matches(), int(shares[-1].argmax()))
            if kept.all():
                return self._finish(pool, shares, True, None)
            pool = pool.take(np.flatnonzero(kept))

    def voting(self, counts: Floats | None = None, costs: Floats | None = None) -> RuleSet:
        """Return rules that vote. If there are `counts`, their figures report those instead of the weights."""
        pool = self._pool(_WORST_IN_A_VOTE)
        pool = pool.take(np.flatnonzero(_worth_a_vote(pool, self._learner.stop)))
        if counts is not None:
            pool = pool._replace(weight=counts[self._order])
        under, prior, labels = pool.counts(), pool.prior(), pool.drafts.label
        if costs is not None:
            return self._finish(pool, smoothed(under, prior), False, costs)
        # What a rule does not give to its class goes to all classes alike, so it cannot sway the vote.
        confidence = _confidences(under[:-1], labels)[:, None]
        shares = confidence * (labels[:, None] == np.arange(len(prior))) + (1 - confidence) / len(prior)
        return self._finish(pool, np.vstack([shares, _default_shares(under[-1], prior)]), False, None)

    def _pool(self, worst_rate: float) -> Pool:
        index, (drafts, bits) = self._index, _distinct(self._drafts, self._rates, worst_rate, self._branches)
        covers, rows = find_covers(index, self._branches.tests, drafts), slice(index.n_rows)
        return Pool(drafts, bits, covers, index.label[rows], index.weight[rows], self._learner.n_classes)

    def _finish(self, pool: Pool, shares: Floats, ordered: bool, costs: Floats | None) -> RuleSet:
        under, labels, learner = pool.counts(), choose(shares, costs), self._learner
        confidences, priors = _confidences(under, labels), pool.prior()[labels]
        lifts = np.divide(confidences, priors, out=np.zeros(len(labels)), where=priors > 0)
        conditions = [
            tuple(merged(self._branches.conditions[test] for test in tests_of(pool.drafts, rule)[::-1].tolist()))
            for rule in range(len(labels) - 1)
        ]
        figures = labels.tolist(), under.sum(axis=1).tolist(), confidences.tolist(), lifts.tolist()
        *rules, default = map(Rule, [*conditions, ()], *figures)
        return RuleSet(learner.table.schema, learner.classes, tuple(rules), default, shares, ordered, costs=costs)


def smoothed(counts: Floats, prior: Floats) -> Floats:
    """Return class shares as if each line of `counts` had one more row, divided like the whole training set."""
    shares: Floats = (counts + prior) / (counts.sum(axis=1, keepdims=True) + 1)
    return shares


def _confidences(counts: Floats, labels: Longs) -> Floats:
    confidences: Floats = (counts[np.arange(len(labels)), labels] + 1) / (counts.sum(axis=1) + 2)
    return confidences


def _default_shares(uncovered: Floats, prior: Floats) -> Floats:
    return as_shares(((uncovered + 1) / (uncovered.sum() + 2) + prior) * (prior > 0))


def _leaf_order(learner: Learner, tree: Tree, weights: Floats) -> Longs:
    """Return the rows of positive weight, in the order of their leaves from left to right."""
    sizes, parents = tree.sum_over_subtrees(np.ones(tree.n_nodes)), tree.parents()
    before = sizes.cumsum() - sizes
    elder_siblings = np.append(0, before[1:] - before[tree.child[parents[1:]]])
    leaves = TreeModel(learner.table.schema, learner.classes, (tree,)).predictor.leaves(learner.table)[:, 0]
    order = tree.sum_along_paths(elder_siblings)[leaves].argsort(kind="stable")
    rows: Longs = order[weights[order] > 0]
    return rows


def _distinct(drafts: Drafts, rates: Floats, worst_rate: float, branches: Branches) -> tuple[Drafts, Floats]:
    """Drop repeats and rules that are mostly wrong. Return the rest by class, the best first, with their bits."""
    order, firsts = np.lexsort((rates.round(9), drafts.label)), dict[tuple[int, frozenset[int]], int]()
    for rule in order[rates[order] <= worst_rate + 1e-9].tolist():
        firsts.setdefault((int(drafts.label[rule]), frozenset(tests_of(drafts, rule).tolist())), rule)
    costs = branches.bits.tolist()
    bits = [sum(costs[test] for test in tests) - math.log2(math.factorial(len(tests))) for _, tests in firsts]
    return drafts.take(np.array(list(firsts.values()), np.int64)), np.array(bits).clip(1)


def _worth_a_vote(pool: Pool, stop: Bytes) -> Bools:
    under, shape = pool.counts(), (len(pool.label), pool.n_classes)
    default = int(_default_shares(under[-1], pool.prior()).argmax())
    poll = new_poll(_confidences(under[:-1], pool.drafts.label), pool.bits * _ERRORS_PER_BIT, shape, default)
    settle_votes(pool.matches(), poll, stop)
    return poll.is_in
