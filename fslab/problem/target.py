"""What a target is: classes, or measurements."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.utils import column_or_1d

FEW_VALUES = 10
MAX_NUMERIC_CLASSES = 30
FEWEST_COUNTS = 5  # distinct values, for their frequencies to show a shape
THIN_TAIL = 0.03  # of the rows
RARE_EVENT = 0.8  # a larger majority makes "never" a good answer
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


class Target(NamedTuple):
    y: np.ndarray  # as the user's model should get it
    classes: np.ndarray | None  # sorted; None for regression
    values: np.ndarray  # float64: the measurements, or positions in `classes`


def check_target(y: Any, classify: bool | None = None) -> Target:
    """Check `y` as classes, as measurements or, with None, as whichever it looks like."""
    if y is None:
        raise ValueError("fslab requires y to be passed, but the target y is None.")
    array = np.asarray(y)
    if array.dtype.names:
        raise ValueError(
            f"y is a structured array with the fields {array.dtype.names}, as for survival "
            "analysis, which is not supported. Pass one column of classes or measurements."
        )
    if array.ndim != 1:
        array = column_or_1d(array, warn=True)
    if array.dtype.kind == "O":
        array = pd.Series(array, dtype=object).infer_objects().to_numpy()
    if pd.isna(array).any() or (array.dtype.kind == "f" and np.isinf(array).any()):
        raise ValueError("y contains NaN or infinity, and may have no gaps: drop those rows.")
    if classify is None:
        classify = not is_regression_target(y)
    if not classify:
        return Target(array.astype(float), None, array.astype(float))
    if array.dtype.kind == "f" and (array % 1).any():
        if not _is_categorical(y):
            raise ValueError("Unknown label type: y is continuous, and classes are needed.")
        array = array.astype(str)  # scikit-learn's classifiers refuse fractions
    try:
        labels, classes = pd.factorize(array, sort=array.dtype.kind != "O")
        order = np.argsort(classes, kind="stable")
    except TypeError:
        raise ValueError("Unknown label type: y mixes text with other values.") from None
    if len(classes) < 2:
        raise ValueError(f"y has only one class ({classes[0]}), so there is nothing to predict.")
    return Target(
        array, classes[order].astype(array.dtype), np.argsort(order)[labels].astype(float)
    )


def is_regression_target(y: Any) -> bool:
    """Whether `y` holds measurements or counts, rather than classes."""
    values, frequencies = _tally_numbers(y)
    return _cannot_be_classes(values, frequencies) or _are_counts(values, frequencies)


def is_continuous(y: Any) -> bool:
    """Whether `y` holds measurements so plainly that a metric or filter for classes is a slip."""
    return _cannot_be_classes(*_tally_numbers(y))


def _is_categorical(y: Any) -> bool:
    return isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)


def _tally_numbers(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values and how often each occurs; none if `y` is not numeric."""
    values = np.asarray(y).ravel()
    if values.dtype.kind == "O" and infer_dtype(values) in _NUMBERS:
        values = values[pd.notna(values)].astype(float)
    if values.dtype.kind not in "iuf" or _is_categorical(y):
        values = np.empty(0)
    return np.unique(values[~np.isnan(values)], return_counts=True)


def _cannot_be_classes(values: np.ndarray, frequencies: np.ndarray) -> bool:
    """Fractions; or whole numbers, such as prices or ages, with many values or few rows to each."""
    if (values != np.rint(values)).any() or (values.size > 2 and frequencies.mean() < 2):
        return True
    if values.size <= FEW_VALUES:
        return False
    is_numbered = values[0] in (0, 1) and values[-1] - values[0] == values.size - 1
    if is_numbered and frequencies.max() <= 2 * frequencies.min():
        return False
    return values.size > MAX_NUMERIC_CLASSES or bool(frequencies.mean() < 5)


def _are_counts(values: np.ndarray, frequencies: np.ndarray) -> bool:
    """Counts and scores rise to a peak and fall to a thin tail, unlike class numbers."""
    if frequencies.size < FEWEST_COUNTS:
        return False
    thin = max(THIN_TAIL * frequencies.sum(), 2)
    has_tail = frequencies[-1] <= thin or (values[0] > 1 and frequencies[0] <= thin)
    if not has_tail or frequencies.max() < 4 * frequencies.min():
        return False
    # Square roots give every frequency the same noise, with a standard deviation of a half.
    roots = np.sqrt(frequencies[1:])  # counts often have a second peak at zero
    envelope = np.minimum(np.maximum.accumulate(roots), np.maximum.accumulate(roots[::-1])[::-1])
    return bool((envelope - roots <= np.maximum(1.5, 0.15 * envelope)).all())


def as_labels(values: np.ndarray, classify: bool) -> np.ndarray:
    """A checked target as labels from 0, for a method that needs classes: quartiles, if it must."""
    if not classify:
        edges = np.quantile(values, [0.25, 0.5, 0.75], method="lower")
        values = np.searchsorted(edges, values, "left" if edges[0] < values.max() else "right")
    return np.unique(values, return_inverse=True)[1]
