"""The parameters of greedy trees, and the recipe that they make."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from hornbeam.arrays import Floats
from hornbeam.data.targets import TrainingSet, refuse_overflow
from hornbeam.estimators.base import Estimator
from hornbeam.estimators.class_weights import weigh_classes
from hornbeam.estimators.parameters import (
    MAPPING,
    NONE,
    SEED,
    SEQUENCE,
    count_from,
    estimator,
    fraction,
    number,
    one_of,
    parameter,
    whole,
)
from hornbeam.grow.greedy.builder import Recipe, TreeBuilder
from hornbeam.grow.greedy.encoding import EncodedTable
from hornbeam.grow.greedy.grower import Limits
from hornbeam.grow.greedy.objectives import CLASS_CRITERIA, NUMBER_CRITERIA, OBJECTIVES

_UNLIMITED = 2**31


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

    _no_counts: ClassVar[str] = "Sum of y is not positive"  # as scikit-learn's trees say it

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

    def _recipe(self, data: TrainingSet, random_splits: bool, n_features: int | None = None) -> Recipe:
        """Resolve the parameters for a training set, of which trees may see only `n_features` features."""
        if self.criterion == "poisson":
            _check_counts(data, self._no_counts)
        n_rows = data.table.n_rows if data.weights is None else int(np.count_nonzero(data.weights))
        min_leaf = min(count_from(self.min_samples_leaf, n_rows, math.ceil), _UNLIMITED)
        limits = Limits(
            max_depth=int(min(self.max_depth or _UNLIMITED, _UNLIMITED)),
            min_split=max(min(count_from(self.min_samples_split, n_rows, math.ceil), _UNLIMITED), 2 * min_leaf),
            min_leaf=min_leaf,
            min_weight=float(self.min_weight_fraction_leaf),
            min_decrease=float(self.min_impurity_decrease),
            max_features=count_features(self.max_features, n_features or data.table.schema.n_features),
            max_leaves=int(min(self.max_leaf_nodes or 0, _UNLIMITED)),
            direction=_directions(self.monotonic_cst, data),
        )
        return Recipe(limits, random_splits)

    def _weighted(self, data: TrainingSet) -> TrainingSet:
        """Return the training set with the class weights in its weights."""
        setting = getattr(self, "class_weight", None)
        if setting is None or (isinstance(setting, str) and setting != "balanced"):
            return data
        factors = weigh_classes(setting, data.targets, data.weights)
        weights: Floats = factors if data.weights is None else factors * data.weights
        if not weights.any():
            raise ValueError("class_weight leaves every row with a weight of zero.")
        refuse_overflow(weights, "class_weight times sample_weight")
        return data._replace(weights=weights)


def new_builder(data: TrainingSet, criterion: str, recipe: Recipe, n_jobs: int | None = 1) -> TreeBuilder:
    encoded = EncodedTable(data.table, recipe.random_splits, n_jobs)
    return TreeBuilder(encoded, OBJECTIVES[criterion](data.targets, data.weights), data.weights, recipe)


def steps_per_tree(builder: TreeBuilder) -> int:
    return int(builder.encoded.n_rows * builder.recipe.limits.max_features * builder.objective.n_outputs)


def count_features(max_features: float | str | None, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return math.isqrt(n_features) if max_features == "sqrt" else max(1, n_features.bit_length() - 1)
    return min(count_from(max_features, n_features, math.floor), n_features)


def draw_seeds(random_state: Any, count: int) -> list[int]:
    """Return seeds for `count` trees. Asking for more does not change the first ones."""
    seeds: list[int] = check_random_state(random_state).randint(2**31 - 1, size=count).tolist()
    return seeds


def _check_counts(data: TrainingSet, no_counts: str) -> None:
    counted = data.targets.counted(data.weights)
    if counted.min() < 0:
        row = int(np.argwhere(counted < 0)[0, 0])
        raise ValueError(
            f"Some value(s) of y are negative which is not allowed for Poisson regression. See row {row}."
        )
    if not counted.any():
        raise ValueError(f"{no_counts} which is necessary for Poisson regression.")


def _directions(setting: Any, data: TrainingSet) -> NDArray[np.int8]:
    if setting is None:
        return np.empty(0, np.int8)
    schema, targets = data.table.schema, data.targets
    if targets.n_outputs > 1 or max(targets.class_counts, default=0) > 2:
        what = "multiple outputs" if targets.n_outputs > 1 else "multiclass classification"
        raise ValueError(f"Monotonicity constraints are not supported with {what}.")
    if hasattr(setting, "keys") and any(isinstance(key, str) for key in dict(setting)):
        setting = dict(setting)  # a Series that is indexed by names need not be in the columns' order
    if isinstance(setting, dict):
        if unknown := setting.keys() - set(schema.names or ()):
            raise ValueError(f"monotonic_cst names {sorted(map(str, unknown))}, which are not columns of X.")
        setting = [setting.get(schema.name_of(feature), 0) for feature in range(schema.n_features)]
    directions = np.asarray(setting)
    if directions.shape != (schema.n_features,):
        raise ValueError(f"monotonic_cst has shape {directions.shape}, but X has {schema.n_features} features.")
    if not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {setting!r}.")
    for feature in schema.level_counts:
        if directions[feature]:
            raise ValueError(f"{schema.mention(feature)} is categorical, so it has no order to be monotonic in.")
    return directions.astype(np.int8)
