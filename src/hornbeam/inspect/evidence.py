"""What a node predicts and on how many rows, and the nodes that one row passes."""

from hornbeam.arrays import Floats
from hornbeam.inspect.numerals import count, percent, rounded
from hornbeam.inspect.subjects import Subject

_MAX_OUTPUTS = 3


def rows_text(weight: float) -> str:
    return f"{count(weight)} row{'s' * (count(weight) != '1')}"


def few(parts: list[str]) -> str:
    """Join the first few outputs' predictions."""
    return ", ".join(parts[:_MAX_OUTPUTS] + ["…"] * (len(parts) > _MAX_OUTPUTS))


def verdict(subject: Subject, node: int) -> tuple[str, str]:
    """Return a node's prediction and its evidence, such as "bad 68%" and "228 of 335"."""
    weight, values = float(subject.tree.weight[node]), subject.values[node]
    if not subject.labels:
        return few([rounded(value) for value in values]), rows_text(weight)
    names = [labels[k] for labels, k in zip(subject.labels, subject.choices[node], strict=True)]
    if len(names) > 1 or weight == 0:
        return few(names), rows_text(weight)
    share = values[subject.choices[node, 0]]
    return f"{names[0]} {percent(share)}", f"{count(share * weight)} of {count(weight)}"


def reach(subject: Subject, row: Floats) -> dict[int, float]:
    """Return the nodes that a row passes, each before its children, with the share of the row that gets there."""
    tree, shares = subject.tree, subject.tree.branch_shares()
    reached, waiting = {}, [(0, 1.0)]
    while waiting:
        node, share = waiting.pop()
        reached[node] = share
        if tree.feature[node] >= 0:
            taken = [(child, share) for child, test in subject.branches(node) if test.holds(row[test.feature])]
            waiting += taken or [(c, share * shares[c]) for c in reversed(tree.children(node)) if shares[c] > 0]
    return reached
