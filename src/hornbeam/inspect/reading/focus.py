"""The focus: the one class that pictures, rules, explanations and scores speak of."""

from typing import Any

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.data.cells import plain
from hornbeam.data.names import listing, suggestion
from hornbeam.data.targets import class_positions
from hornbeam.inspect.reading.weighting import rule_frequencies
from hornbeam.model.additive import Additive
from hornbeam.model.committee import Committee
from hornbeam.model.decisions import Threshold
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.votes import Vote


def focus_of(estimator: Any, focus: Any = None) -> int | None:
    """Return the position of the class to speak of, or None if there is none.

    `focus` is a label. Without one, only two classes have a focus: the class that the model's threshold names,
    which in an isolation forest is the outlier; or else the rarer, and of equals the second.
    """
    fit = estimator._fit
    model: Model = fit.model
    if focus is not None:
        return _position(model, focus, type(estimator).__name__)
    if model.n_outputs != 1 or model.n_slots != 2:
        return None
    if isinstance(model.decision, Threshold):
        return model.decision.position
    first, second = _own_frequencies(model) if fit.prior is None else fit.prior
    return int(second <= first + 1e-12)


def _position(model: Model, focus: Any, owner: str) -> int:
    if model.classes is None:
        raise ValueError(f"focus names a class, and this {owner} predicts numbers. Leave focus={focus!r} out.")
    if len(model.classes) > 1:
        raise ValueError(f"focus needs one output, and this {owner} has {len(model.classes)}. Leave it out.")
    [classes] = model.classes
    if np.ndim(focus) == 0 and (position := int(class_positions(classes, [focus])[0])) >= 0:
        return position
    known = list(map(plain, classes))
    raise ValueError(
        f"focus is {focus!r}, but the classes are {listing(known, 20)}.{suggestion(str(focus), known)}"
    )


def _own_frequencies(model: Model) -> Floats:
    """Return the frequencies of two classes as a model's figures tell them, without class weights if it can."""
    if isinstance(model, Vote):
        return _own_frequencies(model.members[0])  # later trials weigh the rows anew
    if isinstance(model, Committee):
        parts = [_own_frequencies(member) for member in model.members if member.n_slots == 2]
    elif isinstance(model, RuleSet):
        parts = [np.nan_to_num(rule_frequencies(model))]
    elif isinstance(model, Additive) and model.bias is not None and not model.is_mean:
        parts = list(model.linked(model.bias[None]))  # a booster starts from them
    elif isinstance(model, Additive) and model.trees[0].values.width == 2:
        parts = [
            tree.weight @ tree.leaf_lines().matrix()
            if tree.class_counts is None
            else tree.class_counts.matrix().sum(axis=0)
            for tree in model.trees
        ]
    else:
        parts = []
    total: Floats = sum(parts, np.zeros(2))
    return total
