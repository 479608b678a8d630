"""C4.5 written straight from its definition, slowly. Rows are (values, class, weight); None is missing."""

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

Z = 0.6744897501960817


def pessimistic(n, e):
    if n == 0:
        return 0.0
    if e < 1:
        none = n * (1 - 0.25 ** (1 / n))
        return none + e * (pessimistic(n, 1) - none)
    if e + 0.5 >= n:
        return max(n, e)
    f = (e + 0.5) / n
    return n * (f + Z * Z / (2 * n) + Z * math.sqrt(f * (1 - f) / n + Z * Z / (4 * n * n))) / (1 + Z * Z / n)


def weight(rows):
    return sum(w for _, _, w in rows)


def classes(rows):
    counts = Counter()
    for _, label, w in rows:
        counts[label] += w
    return counts


def errors(rows):
    return weight(rows) - max(classes(rows).values(), default=0)


def entropy(amounts):
    return -sum(a / sum(amounts) * math.log2(a / sum(amounts)) for a in amounts if a > 1e-12)


@dataclass
class Node:
    rows: list
    feature: int = -1
    threshold: float | None = None
    children: list = field(default_factory=list)

    def branch(self, value):
        return int(value if self.threshold is None else value > self.threshold)

    def share_out(self, rows):
        parts = [[] for _ in self.children]
        for row in rows:
            if row[0][self.feature] is not None:
                parts[self.branch(row[0][self.feature])].append(row)
        shares = [weight(part) / sum(map(weight, parts)) for part in parts]
        lost = [row for row in rows if row[0][self.feature] is None]
        return [part + [(x, c, w * s) for x, c, w in lost if s] for part, s in zip(parts, shares, strict=True)]

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] or [self]

    def expected(self, rows):
        if not self.children:
            return pessimistic(weight(rows), errors(rows))
        return sum(child.expected(part) for child, part in zip(self.children, self.share_out(rows), strict=True))

    def predict(self, x):
        if self.children and x[self.feature] is None:
            parts = [(child.predict(x), weight(child.rows)) for child in self.children if child.rows]
            return {c: sum(p.get(c, 0) * w for p, w in parts) / weight(self.rows) for c in classes(self.rows)}
        if self.children and (child := self.children[self.branch(x[self.feature])]).rows:
            return child.predict(x)
        return {c: w / weight(self.rows) for c, w in classes(self.rows).items()}


class C45:
    def __init__(self, rows, levels, prune=True, raising=True):
        self.all_rows, self.levels, self.raising, self.n_raised = rows, levels, raising, 0
        self.root = self.grow(rows)
        self.collapse(self.root)
        if prune:
            self.prune(self.root, rows)

    def test(self, rows, f):
        """Return a column's gain, ratio and threshold, or None."""
        known = [row for row in rows if row[0][f] is not None]

        def gain(parts):
            left = sum(weight(part) * entropy(classes(part).values()) for part in parts)
            return (weight(known) * entropy(classes(known).values()) - left) / weight(rows)

        def ratio(gain, parts):
            return gain / entropy([*map(weight, parts), weight(rows) - weight(known)])

        if f in self.levels:
            parts = [[row for row in known if row[0][f] == level] for level in range(self.levels[f])]
            if sum(weight(part) >= 2 - 1e-9 for part in parts) < 2:
                return None
            return gain(parts), ratio(gain(parts), parts), None
        least, cuts = max(2, min(25, 0.1 * weight(known) / len(classes(self.all_rows)))), []
        for low, high in pairwise(sorted({row[0][f] for row in known})):
            parts = [[row for row in known if (row[0][f] > low) == side] for side in (False, True)]
            if min(map(weight, parts)) >= least - 1e-9:
                cuts.append((gain(parts), parts, (low + high) / 2))
        if not cuts:
            return None
        best, parts, middle = max(cuts, key=lambda cut: round(cut[0], 9))
        best -= math.log2(len(cuts)) / weight(rows)
        threshold = max(x[f] for x, _, _ in self.all_rows if x[f] is not None and x[f] <= middle)
        return (best, ratio(best, parts), threshold) if best > 1e-6 else None

    def grow(self, rows):
        node = Node(rows)
        if len(classes(rows)) < 2 or weight(rows) < 4 - 1e-9:
            return node
        tests = {f: test for f in range(len(rows[0][0])) if (test := self.test(rows, f))}
        average, best = sum(test[0] for test in tests.values()) / max(len(tests), 1), 0
        for f, (gain, ratio, threshold) in tests.items():
            if gain >= average - 1e-3 and ratio > best + 1e-6:
                best, node.feature, node.threshold = ratio, f, threshold
        if best:
            node.children = [None] * self.levels.get(node.feature, 2)
            node.children = [self.grow(part) for part in node.share_out(rows)]
        return node

    def collapse(self, node):
        if sum(errors(leaf.rows) for leaf in node.leaves()) >= errors(node.rows) - 1e-3:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def prune(self, node, rows):
        node.rows = rows
        if not node.children:
            return
        for child, part in zip(node.children, node.share_out(rows), strict=True):
            self.prune(child, part)
        heavy = max(reversed(node.children), key=lambda child: round(weight(child.rows), 8))
        as_tree, as_branch = node.expected(rows), heavy.expected(rows) if self.raising else math.inf
        if pessimistic(weight(rows), errors(rows)) <= min(as_tree, as_branch) + 0.1:
            node.children = []
        elif as_branch <= as_tree + 0.1:
            node.feature, node.threshold, node.children = heavy.feature, heavy.threshold, heavy.children
            self.n_raised += 1
            self.prune(node, rows)
