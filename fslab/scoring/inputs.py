"""Checks on a scorer's table and target, with errors that name the column at fault."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d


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
        return y, None, y.astype(float)
    if y.dtype.kind == "f" and (y % 1).any():
        raise ValueError("Unknown label type: y is continuous, and a classifier needs classes.")
    try:
        classes, labels = np.unique(y, return_inverse=True)
    except TypeError:
        raise ValueError("Unknown label type: y mixes text with other values.") from None
    if len(classes) < 2:
        raise ValueError(f"y has only one class ({classes[0]}), so there is nothing to predict.")
    return y, classes, labels.astype(float)


def as_floats(X: Any) -> np.ndarray | None:
    """The table as float64, or None if it holds anything but numbers and gaps."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return np.asarray(X, dtype=float)
    table = pd.DataFrame(X).infer_objects()
    if any(dtype.kind not in "biuf" for dtype in table.dtypes):
        return None
    return table.to_numpy(float, na_value=np.nan)


def name_columns(X: Any, positions: np.ndarray) -> str:
    names = X.columns[positions].tolist() if isinstance(X, pd.DataFrame) else positions.tolist()
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return f"column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:5]))}{more}"
