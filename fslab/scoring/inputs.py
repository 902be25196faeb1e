"""Checks on a scorer's table and target, with errors that name the column at fault."""

from datetime import date, timedelta
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_object_dtype
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d

MAX_CATEGORIES = 32
_KINDS = dict.fromkeys("biuf", "number") | dict.fromkeys("mM", "time")


def check_table(X: Any) -> Any:
    """A DataFrame as it is, and anything else as a two-dimensional array."""
    if issparse(X):
        raise TypeError("Sparse input is not supported: pass X.toarray().")
    if isinstance(X, pd.DataFrame | np.ndarray) and X.ndim == 2 and X.size:
        kinds = {dtype.kind for dtype in X.dtypes} if isinstance(X, pd.DataFrame) else X.dtype.kind
        if "c" not in kinds and not isinstance(X, np.matrix):
            return X
    return check_array(X, dtype=None, ensure_all_finite=False)


def check_target(y: Any, classify: bool) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """`y` as an array, its sorted classes if any, and its values or class positions as floats."""
    y = np.asarray(y)
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if y.dtype.kind == "O":
        y = pd.Series(y, dtype=object).infer_objects().to_numpy()
    if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
        raise ValueError("y contains NaN or infinity: drop the rows that have no target.")
    if not classify:
        return y.astype(float), None, y.astype(float)
    if y.dtype.kind == "f" and (y % 1).any():
        raise ValueError("Unknown label type: y is continuous, and a classifier needs classes.")
    try:
        classes, labels = np.unique(y, return_inverse=True)
    except TypeError:
        raise ValueError("Unknown label type: y mixes text with other values.") from None
    if len(classes) < 2:
        raise ValueError(f"y has only one class ({classes[0]}), so there is nothing to predict.")
    return y, classes, labels.astype(float)


def column_kinds(table: pd.DataFrame) -> np.ndarray:
    """Each column is a "number", "time" or "text". One of objects is judged by its cells."""
    kinds = np.array([_KINDS.get(dtype.kind, "text") for dtype in table.dtypes], dtype="U6")
    loose = [
        is_object_dtype(dtype) or isinstance(dtype, pd.StringDtype)
        for dtype in table.dtypes[kinds == "text"]
    ]
    positions = np.flatnonzero(kinds == "text")[np.array(loose, bool)]
    for position, cells in zip(positions, table.iloc[:, positions].to_numpy(object).T, strict=True):
        levels = (
            pd.factorize(cells)[1] if infer_dtype(cells) == "string" else cells[pd.notna(cells)]
        )
        if all(isinstance(level, Number | np.bool_) for level in levels):
            kinds[position] = "number"
        elif all(isinstance(level, date | timedelta) for level in levels):
            kinds[position] = "time"
        elif len(levels) > MAX_CATEGORIES and pd.notna(pd.to_numeric(levels, "coerce")).all():
            kinds[position] = "number"  # saved as text; a few such values are taken for codes
    return kinds


def to_floats(table: pd.DataFrame) -> np.ndarray:
    """Columns of the kind "number" as float64, with NaN for each gap."""
    if all(dtype.kind in "biuf" for dtype in set(table.dtypes)):
        return table.to_numpy(float, na_value=np.nan)
    cells = table.to_numpy(object)
    return np.where(pd.isna(cells), np.nan, cells).astype(float)


def as_floats(X: Any) -> np.ndarray | None:
    """The table as float64, or None if it holds anything but numbers and gaps."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return np.asarray(X, dtype=float)
    table = pd.DataFrame(X)
    return to_floats(table) if (column_kinds(table) == "number").all() else None


def name_columns(X: Any, positions: np.ndarray) -> str:
    names = X.columns[positions].tolist() if isinstance(X, pd.DataFrame) else positions.tolist()
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return f"column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:5]))}{more}"
