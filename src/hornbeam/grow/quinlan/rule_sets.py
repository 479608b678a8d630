"""From a tree to a `RuleSet`: an ordered list as in C4.5, or voting rules as in C5.0."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hornbeam.arrays import Bools, Floats, Longs
from hornbeam.grow.quinlan.coverage import BLOCK, Covers, Drafts, Index, find_covers, new_index, tests_of
from hornbeam.grow.quinlan.drafting import Branches, draft_rules, read_branches
from hornbeam.grow.quinlan.selection import Matches, Poll, drop_harmful, settle_votes, shortest_subsets
from hornbeam.grow.quinlan.trees import Learner, stretches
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
    cover: sparse.csr_array  # (rules, rows)
    classes: sparse.csr_array  # (rows, classes): each row's weight, under its class

    def take(self, rules: Longs) -> "Pool":
        return Pool(self.drafts.take(rules), self.bits[rules], self.cover[rules], self.classes)

    def counts(self) -> Floats:
        """Return the weight of each class under each rule, and last, under none."""
        uncovered = np.bincount(self.cover.indices, minlength=self.cover.shape[1]) == 0
        return np.vstack([(self.cover @ self.classes).toarray(), uncovered @ self.classes])

    def prior(self) -> Floats:
        return as_shares(self.classes.sum(axis=0))

    def matches(self) -> Matches:
        start, row = self.cover.indptr.astype(np.int64), self.cover.indices.astype(np.int64)
        return Matches(start, row, self.drafts.label, self.classes.indices.astype(np.int32), self.classes.data)


class RuleMaker:
    """Makes rules from a tree that was grown under `weights`."""

    def __init__(self, learner: Learner, tree: Tree, weights: Floats) -> None:
        self._learner, self._branches = learner, read_branches(learner, tree)
        self._order = _leaf_order(learner, tree, weights)
        self._index, self._classes = new_index(learner.cases, weights, self._order), self._by_class(weights)
        self._drafts, self._rates = draft_rules(learner, tree, self._branches, self._index)

    def ordered(self) -> RuleSet:
        """Return a list in which the first rule that a row meets decides."""
        pool = self._pool(_WORST_IN_A_LIST, thinned=True)
        confidences = _confidences(pool.counts()[:-1], pool.drafts.label)
        pool = pool.take(np.argsort(-confidences.round(9), kind="stable"))
        while True:
            shares = smoothed(pool.counts(), pool.prior())
            kept = _harmless(pool, int(shares[-1].argmax()))
            if kept.all():
                return self._finish(pool, shares, True, None)
            pool = pool.take(np.flatnonzero(kept))

    def voting(self, counts: Floats | None = None, costs: Floats | None = None) -> RuleSet:
        """Return rules that vote. If there are `counts`, their figures report those instead of the weights."""
        pool = self._pool(_WORST_IN_A_VOTE, thinned=False)
        pool = pool.take(np.flatnonzero(_worth_a_vote(pool, self._learner)))
        if counts is not None:
            pool = pool._replace(classes=self._by_class(counts))
        under, prior, labels = pool.counts(), pool.prior(), pool.drafts.label
        if costs is not None:
            return self._finish(pool, smoothed(under, prior), False, costs)
        # What a rule does not give to its class goes to all classes alike, so it cannot sway the vote.
        confidence = _confidences(under[:-1], labels)[:, None]
        shares = confidence * (labels[:, None] == np.arange(len(prior))) + (1 - confidence) / len(prior)
        return self._finish(pool, np.vstack([shares, _default_shares(under[-1], prior)]), False, None)

    def _pool(self, worst_rate: float, thinned: bool) -> Pool:
        drafts, bits = _distinct(self._drafts, self._rates, worst_rate, self._branches)
        covers, chosen = find_covers(self._index, self._branches.tests, drafts), np.arange(len(bits))
        if thinned:
            chosen = chosen[shortest_subsets(self._index, covers, drafts.label, bits, self._learner.stop)]
        return Pool(drafts.take(chosen), bits[chosen], _as_matrix(covers, chosen, self._index), self._classes)

    def _by_class(self, weights: Floats) -> sparse.csr_array:
        order, labels = self._order, self._learner.cases.label
        shape = len(order), self._learner.n_classes
        return sparse.csr_array((weights[order], labels[order], np.arange(len(order) + 1)), shape)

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


def _as_matrix(covers: Covers, rules: Longs, index: Index) -> sparse.csr_array:
    start, places = stretches(covers.start[rules], np.diff(covers.start)[rules])
    words = covers.rows[places].astype("<i8")
    word, bit = np.divmod(np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little")), BLOCK)
    rows = covers.block[places][word] * BLOCK + bit
    return sparse.csr_array((np.ones(len(rows)), rows, word.searchsorted(start)), (len(rules), index.n_rows))


def _harmless(pool: Pool, default: int) -> Bools:
    (n_rules, n_rows), matches = pool.cover.shape, pool.matches()
    owners, kept = np.full(n_rows, n_rules), np.empty(n_rules, np.bool_)
    np.minimum.at(owners, matches.row, np.repeat(np.arange(n_rules), np.diff(matches.start)))
    drop_harmful(matches, owners, np.full(n_rows, default), kept)
    return kept


def _worth_a_vote(pool: Pool, learner: Learner) -> Bools:
    under, is_in = pool.counts(), np.ones(len(pool.bits), np.bool_)
    default = int(_default_shares(under[-1], pool.prior()).argmax())
    votes, winners = np.zeros(pool.classes.shape), np.full(pool.classes.shape[0], default)
    poll = Poll(
        _confidences(under[:-1], pool.drafts.label),
        pool.bits * _ERRORS_PER_BIT,
        is_in,
        votes,
        winners,
        default,
    )
    settle_votes(pool.matches(), poll, learner.stop)
    return is_in
