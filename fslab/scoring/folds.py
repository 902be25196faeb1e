"""The table, its splits and each fold's preprocessing, laid out for the compiled kernels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fslab.jit import inline
from fslab.problem.splits import Split


class Preparation(NamedTuple):
    """The steps before a model that the kernels reproduce, each fitted on a training fold."""

    imputes: bool = False  # with the column's mean
    keeps_empty: bool = False  # a column with no training value is filled with 0, not dropped
    scaler: Any = None  # a default MinMaxScaler or StandardScaler


class Folds(NamedTuple):
    """Fold f trains on `train[train_start[f] : train_start[f + 1]]`, and tests likewise.

    `fill`, `center` and `weight` have one row per fold, or a single row that all folds share.
    """

    columns: np.ndarray  # (d, n) float64, the transposed table, with its gaps
    labels: np.ndarray  # (n,) int32, positions in the sorted classes; all 0 for regression
    n_classes: int
    train: np.ndarray  # int32
    train_start: np.ndarray
    test: np.ndarray  # int32
    test_start: np.ndarray
    fill: np.ndarray  # NaN if nothing imputes
    center: np.ndarray
    weight: np.ndarray  # 0 for a column that the imputer drops


@inline
def prepared(value: float, fill: float, center: float, weight: float) -> float:
    """A cell as the model sees it, after its fold's imputer and scaler."""
    return ((fill if np.isnan(value) else value) - center) * weight


def make_folds(
    X: np.ndarray, labels: np.ndarray, splits: Sequence[Split], preparation: Preparation
) -> Folds:
    """Fit `preparation` on each training fold of the float64 table `X`."""
    preparation = preparation._replace(imputes=preparation.imputes and bool(np.isnan(X).any()))
    if preparation.imputes or preparation.scaler is not None:
        fitted = [_fit_preparation(X[train], preparation) for train, _ in splits]
    else:
        fitted = [_fit_preparation(X, preparation)]
    fill, center, weight = (np.array(part) for part in zip(*fitted, strict=True))
    train, test = (concatenate(part) for part in zip(*splits, strict=True))
    columns = np.array(X.T, order="C")
    n_classes = int(labels.max()) + 1
    return Folds(columns, labels.astype(np.int32), n_classes, *train, *test, fill, center, weight)


def concatenate(parts: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(parts, dtype=np.int32), np.cumsum([0, *map(len, parts)])


def _fit_preparation(X: np.ndarray, preparation: Preparation) -> tuple[np.ndarray, ...]:
    width = X.shape[1]
    fill, center, weight = np.full(width, np.nan), np.zeros(width), np.ones(width)
    if preparation.imputes:
        gaps = np.isnan(X)
        counts = len(X) - gaps.sum(axis=0)
        fill = np.nansum(X, axis=0) / np.maximum(counts, 1)
        X = np.where(gaps, fill, X)
    # scikit-learn's own scalers decide which columns count as constant.
    if isinstance(preparation.scaler, MinMaxScaler):
        fitted = MinMaxScaler().fit(np.stack([X.min(axis=0), X.max(axis=0)]))
        center, weight = fitted.data_min_, fitted.scale_
    elif isinstance(preparation.scaler, StandardScaler):
        fitted = StandardScaler().fit(X)
        center, weight = fitted.mean_, 1 / fitted.scale_
    if preparation.imputes and not preparation.keeps_empty:
        weight = np.where(counts > 0, weight, 0.0)
    return fill, center, weight
