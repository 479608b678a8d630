"""Fit times of C4.5 and C5.0 on generated data, on one thread.

The baseline is scikit-learn's entropy tree, alone or boosted ten times. It is another algorithm: it does not
prune and makes no rules. The second table shows how time grows with ten times the rows.
"""

from functools import partial

from harness import Comparison, fastest
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

import hornbeam as hb

N_ROWS = 20_000
TREE = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
CASES = {
    "C4.5 tree": (hb.C45Classifier(), TREE),
    "C4.5 rules": (hb.C45Classifier(rules=True), TREE),
    "C5.0 tree": (hb.C50Classifier(), TREE),
    "C5.0 rules": (hb.C50Classifier(rules=True), TREE),
    "C5.0, ten trials": (hb.C50Classifier(trials=10), AdaBoostClassifier(TREE, n_estimators=10, random_state=0)),
}


def main():
    X, y = make_classification(N_ROWS + 5_000, 16, n_informative=10, n_classes=6, random_state=0)
    X = X.round(1)
    train, test = (X[:N_ROWS], y[:N_ROWS]), (X[N_ROWS:], y[N_ROWS:])
    comparison, notes = Comparison(f"Fit, {N_ROWS:,} x 16, 6 classes", "scikit-learn"), []
    for case, (ours, theirs) in CASES.items():
        small, _ = fastest(partial(ours.fit, X[: N_ROWS // 10], y[: N_ROWS // 10]))
        (our_time, _), (their_time, _) = fastest(partial(ours.fit, *train)), fastest(partial(theirs.fit, *train))
        comparison.add(case, our_time, their_time)
        notes.append(f"{case:44}{ours.score(*test):13.3f}{theirs.score(*test):18.3f}{our_time / small:9.1f}")
    comparison.finish()
    print(f"\n{'Test accuracy':44}{'hornbeam':>13}{'scikit-learn':>18}{'growth':>9}", *notes, sep="\n")


if __name__ == "__main__":
    main()
