"""The parameters of greedy trees."""

from dataclasses import fields
from typing import Any

from hornbeam.estimators.base import Estimator
from hornbeam.estimators.parameters import (
    MAPPING,
    NONE,
    SEED,
    SEQUENCE,
    estimator,
    fraction,
    number,
    one_of,
    parameter,
    whole,
)
from hornbeam.grow.greedy.objectives import CLASS_CRITERIA, NUMBER_CRITERIA, OBJECTIVES
from hornbeam.learn.growth import Growth


def class_criterion() -> Any:
    doc = "The impurity that splits lower. 'entropy' and 'log_loss' are the same."
    return parameter("gini", doc, one_of(*CLASS_CRITERIA))


def number_criterion() -> Any:
    doc = (
        "The loss that splits lower. 'friedman_mse' chooses the same splits as 'squared_error'. With "
        "'absolute_error' leaves predict the median. 'poisson' needs y >= 0."
    )
    return parameter("squared_error", doc, one_of(*NUMBER_CRITERIA))


def class_weight(*presets: str) -> Any:
    doc = (
        "Multiplies each row's weight: {class: factor}, or a list of those for several outputs. 'balanced' gives "
        "every class the same total weight"
    )
    doc += ", and 'balanced_subsample' does so within each tree's draw." if presets else "."
    return parameter(None, doc, MAPPING, SEQUENCE, one_of("balanced", *presets), NONE)


def or_oob(name: str, default: Any) -> Any:
    """Declare a parameter of `Greedy` for a forest, which can also choose it by out-of-bag loss."""
    declared = Greedy.__dataclass_fields__[name].metadata
    doc = f"{declared['doc']} 'oob' chooses it by the out-of-bag loss of small forests, and sets `{name}_`."
    return parameter(default, doc, one_of("oob"), *declared["allowed"])


@estimator
class Greedy(Estimator):
    """An estimator made of trees that take the best split now."""

    criterion: str = class_criterion()
    max_depth: int | None = parameter(None, "The most splits from the root to a leaf.", whole(1), NONE)
    min_samples_split: float = parameter(
        2,
        "The fewest distinct rows in a node that splits. A float is a share of the rows.",
        whole(2),
        fraction(),
    )
    min_samples_leaf: float = parameter(
        1, "The fewest distinct rows in a leaf. A float is a share of the rows.", whole(1), fraction("()")
    )
    min_weight_fraction_leaf: float = parameter(0.0, "A leaf's least share of the tree's weight.", number(0, 0.5))
    max_features: float | str | None = parameter(
        None,
        "How many random features each node tries, among those that vary in it: a count, a share or a function "
        "of the number of features, or None for all.",
        whole(1),
        fraction(),
        one_of("sqrt", "log2"),
        NONE,
    )
    max_leaf_nodes: int | None = parameter(
        None, "The most leaves in a tree. The splits that gain most are made first.", whole(2), NONE
    )
    min_impurity_decrease: float = parameter(
        0.0, "The least drop in the whole tree's mean impurity that a split must bring.", number(0)
    )
    ccp_alpha: float = parameter(
        0.0, "The cost of a leaf in cost-complexity pruning. Zero prunes nothing.", number(0)
    )
    monotonic_cst: Any = parameter(
        None,
        "Per feature, 1 if the prediction may only rise with it, -1 if it may only fall, else 0; or a dict of "
        "those by column name. With two classes, the prediction is the second one's probability.",
        SEQUENCE,
        NONE,
    )
    random_state: Any = parameter(None, "The seed. It gives the same model for any number of threads.", SEED, NONE)

    def _growth(self, random_splits: bool, **replaced: Any) -> Growth:
        """Return how the trees grow. `replaced` stands in for the parameters that a fit chooses."""
        names = {field.name for field in fields(Growth)} - {"objective", "random_splits", "has_quantiles"}
        settings = {name: getattr(self, name) for name in names} | replaced
        return Growth(OBJECTIVES[self.criterion], random_splits=random_splits, **settings)
