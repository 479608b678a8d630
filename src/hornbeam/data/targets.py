"""Reading targets and weights."""

from collections.abc import Callable, Hashable, Iterable
from datetime import date, time, timedelta
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from hornbeam.arrays import Array, Floats, Ints, Longs
from hornbeam.data.cells import level_of, plain
from hornbeam.data.precision import refuse_merged
from hornbeam.data.table import Table


class SparseTargetsError(TypeError, ValueError):
    """y is a sparse matrix. scikit-learn's trees raise one base class, and its forests the other."""


class Targets(NamedTuple):
    """A C-ordered (rows, outputs) matrix: float64 numbers, or int32 positions in each output's `classes`.

    A survival target is one output of two columns: the time, and one if an event ended it or else zero.
    """

    values: Array
    classes: tuple[Array, ...] | None = None
    name: str | None = None  # of the column that y was, if it had one
    event: str | None = None  # the name of a survival target's second column; None for any other target

    @property
    def n_outputs(self) -> int:
        return int(self.values.shape[1]) if self.event is None else 1

    @property
    def class_counts(self) -> tuple[int, ...]:
        """The number of classes of each output; empty in regression."""
        return tuple(map(len, self.classes or ()))

    @property
    def n_scores(self) -> int:
        """The width of a model's scores: one for each class of each output, or for each numeric output."""
        return sum(self.class_counts) or self.n_outputs

    def counted(self, weights: Floats | None) -> Array:
        """Return the values, with zeros in the rows of no weight, which must not set a scale or raise an error."""
        return self.values if weights is None else self.values * (weights > 0)[:, None]

    def coded_like(
        self, classes: tuple[Array, ...] | None, n_outputs: int, allows_unknown: bool = False
    ) -> "Targets":
        """Return the targets as positions in a fitted model's classes. If allowed, an unknown class has -1."""
        if self.n_outputs != n_outputs:
            raise ValueError(f"y has {self.n_outputs} outputs, but the model was fitted with {n_outputs}.")
        if classes is None or self.classes is None:
            return self
        values = np.empty_like(self.values)
        for output, (own, known) in enumerate(zip(self.classes, classes, strict=True)):
            positions = class_positions(known, own)
            if (positions < 0).any() and not allows_unknown:
                unknown = plain(own[positions.argmin()])
                raise ValueError(f"y holds the class {unknown!r}, which the fitted model does not know.")
            values[:, output] = positions[self.values[:, output]]
        return Targets(values, classes, self.name)


TargetReader: TypeAlias = Callable[[Any, int], Targets]  # of y and the number of rows


class TrainingSet(NamedTuple):
    """Everything that a learner is given. `weights` is None if every row counts once."""

    table: Table
    targets: Targets
    weights: Floats | None = None
    groups: Ints | None = None  # a number for each row; rows of one group are drawn and held out together

    @property
    def is_weighted(self) -> bool:
        """Whether the rows of positive weight count unequally."""
        return self.weights is not None and bool(np.ptp(self.weights[self.weights > 0]))

    def take(self, rows: Array) -> "TrainingSet":
        """Return these rows, with the same schema and classes."""
        targets = self.targets._replace(values=self.targets.values[rows])
        weights = None if self.weights is None else self.weights[rows]
        return TrainingSet(
            self.table.take(rows), targets, weights, None if self.groups is None else self.groups[rows]
        )

    def present(self) -> "TrainingSet":
        """Return the rows of positive weight."""
        if self.weights is None or self.weights.all():
            return self
        self.table.refuse_infinity()  # while rows have the numbers that the user knows
        return self.take(np.flatnonzero(self.weights))


def class_positions(classes: Array, labels: Iterable[Any]) -> Longs:
    """Return each label's position among the classes, or -1. A date is the same in any of its types."""
    position = {_label_key(label): k for k, label in enumerate(classes)}
    return np.array([position.get(_label_key(label), -1) for label in labels], np.int64)


def _label_key(label: Any) -> Hashable:
    """Nanoseconds tell classes apart, though they do not tell levels apart."""
    is_time = isinstance(label, np.datetime64 | np.timedelta64) and np.datetime_data(label.dtype)[0] == "ns"
    extra = int(label.astype(np.int64)) % 1000 if is_time else getattr(label, "nanosecond", 0)
    return level_of(label), extra or getattr(label, "nanoseconds", 0)


def read_labels(y: Any, n_rows: int) -> Targets:
    """Read class labels, for one output or several."""
    labels = _target_matrix(y, n_rows)
    if labels.dtype.kind in "fc":
        _refuse_non_finite(labels, "y")
    elif labels.dtype.kind in "OmM":
        _refuse_missing_labels(labels)
    classes, codes = zip(*map(_factorize, labels.T), strict=True)
    return Targets(np.stack(codes, axis=1, dtype=np.int32), classes, _name_of(y))


def read_numbers(y: Any, n_rows: int) -> Targets:
    """Read regression targets, for one output or several."""
    given = _target_matrix(y, n_rows)
    numbers = finite_numbers(given, "y")
    for output, column in enumerate(given.T):
        refuse_merged(column, "y" if given.shape[1] == 1 else f"Column {output} of y")
    return Targets(numbers, name=_name_of(y))


def _name_of(y: Any) -> str | None:
    names = list(y.columns) if hasattr(y, "columns") and np.ndim(y) == 2 else [getattr(y, "name", None)]
    return str(names[0]) if len(names) == 1 and isinstance(names[0], str) and names[0] else None


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Read one weight per row. A weight is a count: zero means absent, and negative is refused."""
    if sample_weight is None:
        return None
    given = _unmasked(sample_weight)
    if isinstance(sample_weight, np.ndarray) and not given.ndim:  # a plain number is every row's weight
        check_array(given, dtype=np.float64, ensure_2d=False)  # raises in the words that scikit-learn uses
    if given.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {given.shape}, but X has {n_rows} rows. Give one per row.")
    weights = finite_numbers(np.broadcast_to(given, n_rows), "sample_weight")
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise ValueError(
            f"Negative values in sample_weight: row {row} has {weights[row]}. Use zero to leave a row out."
        )
    if not weights.any():
        raise ValueError("Every sample weight is zero. At least one weight must be a non-zero number.")
    refuse_overflow(weights, "sample_weight")
    return weights


def read_groups(groups: Any, n_rows: int, weights: Floats | None = None) -> Ints | None:
    """Number the rows' groups in the order in which they first occur, so that their names do not matter."""
    if groups is None:
        return None
    import pandas as pd

    labels = _unmasked(groups) if hasattr(groups, "shape") else np.array(groups, dtype=object)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {labels.shape}, and X has {n_rows} rows. Give one label per row.")
    numbers = pd.factorize(labels.ravel())[0].astype(np.int32)
    if numbers.min() < 0:
        raise ValueError(f"groups is missing in row {numbers.argmin()}. Give that row a label of its own.")
    if not np.ptp(numbers if weights is None else numbers[weights > 0]):
        raise ValueError("groups puts all rows in one group, so none can be held out. It needs two or more.")
    return numbers


def refuse_overflow(weights: Floats, name: str) -> None:
    """Refuse weights whose total is infinite, as the weights of a tree's nodes would be."""
    with np.errstate(over="ignore"):
        if not np.isfinite(weights.sum()):
            raise ValueError(f"{name} adds up to more than float64 can hold. Divide it by a common factor.")


def _unmasked(values: Any) -> Array:
    """Return an array in which masked items are missing."""
    return (
        np.where(values.mask, np.array(None), values.data)
        if isinstance(values, np.ma.MaskedArray) and values.mask.any()
        else np.asarray(values)
    )


def _target_matrix(y: Any, n_rows: int) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        raise SparseTargetsError("A sparse multilabel-indicator for y is not supported. Pass y.toarray().")
    values = _unmasked(y)
    if values.dtype.names:
        raise ValueError(
            f"y holds records with the fields {list(values.dtype.names)}, as a survival target does, and this "
            f"estimator predicts classes or numbers. Use hb.SurvivalForest, or pass one field, such as "
            f"y[{values.dtype.names[0]!r}]."
        )
    if values.dtype.kind in "US" and not isinstance(y, np.ndarray):
        objects = np.asarray(y, dtype=object)  # NumPy spells a NaN or a number among strings as text
        if not all(issubclass(kind, str | bytes) for kind in set(map(type, objects.flat))):
            values = objects
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(f"y has shape {values.shape}. Give one value per row, or one column per output.")
    if len(values) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows and y has {len(values)}: inconsistent numbers of samples. Give one y per row."
        )
    return values.reshape(n_rows, -1)


def _factorize(labels: Array) -> tuple[Array, Array]:
    """Return the sorted distinct labels, and each label's position among them."""
    if labels.dtype.kind in "iu" and 0 <= labels.min() <= labels.max() < 2**16:
        present = np.bincount(labels.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(present).astype(labels.dtype), (present.cumsum() - 1)[labels]
    if labels.dtype.kind == "O":
        return _factorize_objects(labels)
    classes = np.unique(labels)
    if labels.dtype.kind in "fc" and (classes != classes.real.round()).any():
        raise ValueError(
            f"Unknown label type: continuous. y holds {classes[classes != classes.real.round()][0]}, and a "
            "classifier needs discrete classes. Use a regressor, or convert the labels to strings."
        )
    return classes, np.searchsorted(classes, labels)


def _factorize_objects(labels: Array) -> tuple[Array, Array]:
    kinds = set(map(type, labels))
    if all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds):
        numbers = np.array(labels.tolist())
        if numbers.dtype.kind != "O":
            _refuse_non_finite(numbers, "y")
            return _factorize(numbers)
    names = sorted(kind.__name__ for kind in kinds)
    if not all(
        issubclass(kind, str | bytes | int | float | np.generic | date | time | timedelta) for kind in kinds
    ):
        raise ValueError(f"Unknown label type: y holds values of types {names}. Convert them to strings.")
    try:
        classes = np.array(sorted(set(labels)), dtype=object)
    except TypeError as error:
        raise ValueError(f"y mixes labels of types {names}. Convert them to one type.") from error
    position = {label: k for k, label in enumerate(classes)}
    return classes, np.fromiter(map(position.__getitem__, labels), np.int32, len(labels))


def _refuse_missing_labels(labels: Array) -> None:
    import pandas as pd

    missing = np.argwhere(pd.isna(labels))
    if len(missing):
        raise ValueError(f"y is missing (NaN) in row {missing[0, 0]}. Drop the rows that have no target.")


def finite_numbers(values: Array, name: str) -> Floats:
    if values.dtype.kind == "O":
        import pandas as pd

        values = np.where(pd.isna(values), np.nan, values)
    if values.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations. Convert them to numbers in a unit of your choice.")
    if values.dtype.kind not in "fiub":
        try:
            values = check_array(values, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold numbers: {error}") from error
    numbers = np.array(values, dtype=np.float64, order="C")
    _refuse_non_finite(numbers, name)
    return numbers


def _refuse_non_finite(values: Array, name: str) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        where = tuple(np.argwhere(~finite)[0])
        what = "NaN" if np.isnan(values[where]) else "infinity"
        raise ValueError(f"Input {name} contains {what} in row {where[0]}. Drop that row, or give it a value.")
