"""The table, its splits and each fold's preprocessing, laid out for the compiled kernels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fslab.jit import inline
from fslab.scoring.splits import Split


class Folds(NamedTuple):
    """Fold f trains on `train[train_start[f] : train_start[f + 1]]`, and tests likewise.

    `fill`, `center` and `weight` have one row per fold, or a single row that all folds share.
    """

    columns: np.ndarray  # (d, n) float64, the transposed table; NaN only where it is imputed
    labels: np.ndarray  # (n,) int32, positions in the sorted classes
    n_classes: int
    train: np.ndarray  # int32
    train_start: np.ndarray
    test: np.ndarray  # int32
    test_start: np.ndarray
    fill: np.ndarray
    center: np.ndarray
    weight: np.ndarray


@inline
def prepared(value: float, fill: float, center: float, weight: float) -> float:
    """A cell as the model sees it, after its fold's imputer and scaler."""
    return ((fill if np.isnan(value) else value) - center) * weight


def make_folds(
    X: np.ndarray, labels: np.ndarray, splits: Sequence[Split], scaler: Any = None
) -> Folds:
    """Fit mean imputation, then `scaler`, on each training fold of the float64 table `X`."""
    has_gaps = bool(np.isnan(X).any())
    if scaler is None and not has_gaps:
        preparations = [_fit_preparation(X, None, has_gaps)]
    else:
        preparations = [_fit_preparation(X[train], scaler, has_gaps) for train, _ in splits]
    fill, center, weight = (np.array(part) for part in zip(*preparations, strict=True))
    train, test = (concatenate(part) for part in zip(*splits, strict=True))
    columns, n_classes = np.array(X.T, order="C"), int(labels.max()) + 1
    return Folds(columns, labels.astype(np.int32), n_classes, *train, *test, fill, center, weight)


def concatenate(parts: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(parts, dtype=np.int32), np.cumsum([0, *map(len, parts)])


def _fit_preparation(X: np.ndarray, scaler: Any, has_gaps: bool) -> tuple[np.ndarray, ...]:
    fill, center, weight = np.zeros(X.shape[1]), np.zeros(X.shape[1]), np.ones(X.shape[1])
    if has_gaps:
        gaps = np.isnan(X)
        counts = len(X) - gaps.sum(axis=0)
        fill = np.nansum(X, axis=0) / np.maximum(counts, 1)
        X = np.where(gaps, fill, X)
    # scikit-learn's own scalers decide which columns count as constant.
    if isinstance(scaler, MinMaxScaler):
        fitted = MinMaxScaler().fit(np.stack([X.min(axis=0), X.max(axis=0)]))
        center, weight = fitted.data_min_, fitted.scale_
    elif isinstance(scaler, StandardScaler):
        fitted = StandardScaler().fit(X)
        center, weight = fitted.mean_, 1 / fitted.scale_
    if has_gaps:
        weight = np.where(counts > 0, weight, 0.0)  # SimpleImputer drops an empty column
    return fill, center, weight
