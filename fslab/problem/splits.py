"""Cross-validation splits, made once so that every subset is scored on the same rows."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d

Split = tuple[np.ndarray, np.ndarray]

BUNDLES_PER_FOLD = 10


def check_groups(groups: Any) -> np.ndarray | None:
    """Each row's position among the sorted groups."""
    if groups is None:
        return None
    codes = pd.factorize(column_or_1d(np.asarray(groups)), sort=True)[0]
    if (codes < 0).any():
        raise ValueError("The groups have gaps. Give every row a group.")
    return codes


def make_splits(
    cv: Any, X: Any, y: Any, groups: Any, classify: bool, random_state: Any, shuffle: bool = True
) -> list[Split]:
    """The (train, test) row positions of `cv`, which may be a number of folds.

    A number stratifies as far as the classes allow, keeps each group in one fold, and is reduced
    where there are too few rows or groups for it.
    """
    check_consistent_length(X, y, groups)
    groups = check_groups(groups)
    if cv is None or isinstance(cv, Integral):
        cv = _splitter(5 if cv is None else int(cv), y, groups, classify, random_state, shuffle)
        if groups is not None and classify:
            groups = _bundled(groups, y, cv)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = list(check_cv(cv).split(X, y, groups))
    rows = np.arange(len(y))
    try:
        # Indexing checks the bounds, which the kernels do not, and accepts boolean masks.
        splits = [(rows[train], rows[test]) for train, test in splits]
    except IndexError as error:
        raise ValueError(f"cv must give positions of rows: {error}") from None
    if not splits or not all(train.size and test.size for train, test in splits):
        raise ValueError("cv gave no splits, or an empty fold: are there too few rows or groups?")
    return splits


def _bundled(groups: np.ndarray, y: Any, splitter: StratifiedGroupKFold) -> np.ndarray:
    """Deal each class's groups into a few bundles, since the splitter is slow for each group.

    A group counts under its rarest class. A class with few groups keeps them apart.
    """
    n_groups, per_class = groups.max() + 1, BUNDLES_PER_FOLD * splitter.n_splits
    _, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
    if n_groups <= per_class * len(sizes):
        return groups
    rarest = np.full(n_groups, len(sizes))
    np.minimum.at(rarest, groups, np.argsort(np.argsort(sizes, kind="stable"))[labels])
    order = np.arange(n_groups)
    if splitter.shuffle:
        check_random_state(splitter.random_state).shuffle(order)
    turns = np.argsort(order[np.argsort(rarest[order], kind="stable")])
    return (rarest * per_class + turns % per_class)[groups]


def _splitter(
    n_folds: int, y: Any, groups: Any, classify: bool, random_state: Any, shuffle: bool
) -> Any:
    if n_folds < 2:
        raise ValueError(f"cv must be at least 2 folds, not {n_folds}.")
    most = np.unique(y, return_counts=True)[1].max() if classify else len(y)
    if most < 2 and len(y) > 3:
        raise ValueError("Every row has a class of its own. If y is a measurement, pass numbers.")
    if groups is not None:
        most = min(most, groups.max() + 1)
    if most < 2:
        need = "rows" if groups is None else "rows or groups"
        raise ValueError(f"Too few {need} to cross-validate (n_samples={len(y)}).")
    if shuffle and not isinstance(random_state, Integral | np.random.RandomState):
        # Given None, scikit-learn would draw from NumPy's global generator.
        random_state = int(np.random.default_rng(random_state).integers(2**32))
    if groups is None:
        kind = StratifiedKFold if classify else KFold
    else:
        kind = StratifiedGroupKFold if classify else GroupKFold
    return kind(min(n_folds, most), shuffle=shuffle, random_state=random_state if shuffle else None)
