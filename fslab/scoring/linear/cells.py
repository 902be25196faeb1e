"""What the linear back ends share: a fold's cells as NumPy arrays, and checks of settings."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from fslab.scoring.folds import Folds

BLOCK_CELLS = 1 << 16  # handled at once, so that they stay in cache


def is_between(setting: Any, above: float, most: float = 1e100) -> bool:
    return isinstance(setting, Real) and above < float(setting) <= most


def blocks(n_columns: int, n_rows: int, n_cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Runs of columns that have about `n_cells` each."""
    step = 1 + n_cells // n_rows
    return (slice(start, min(start + step, n_columns)) for start in range(0, n_columns, step))


def fold_rows(folds: Folds) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each fold's training rows and test rows."""
    train = np.split(folds.train, folds.train_start[1:-1])
    return list(zip(train, np.split(folds.test, folds.test_start[1:-1]), strict=True))


def prepare(folds: Folds, fold: int, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some (columns, rows) as the fold's model sees them."""
    fold = min(fold, len(folds.fill) - 1)
    cells = folds.columns[columns].take(rows, axis=1)
    np.copyto(cells, folds.fill[fold, columns, None], where=np.isnan(cells))
    cells -= folds.center[fold, columns, None]
    cells *= folds.weight[fold, columns, None]
    return cells


def loses_every_column(folds: Folds, masks: np.ndarray) -> np.ndarray:
    """Whether some fold's imputer drops all of each mask's columns, so that no model can fit."""
    if folds.weight.all():
        return np.zeros(len(masks), bool)
    return ~(masks @ (folds.weight != 0).T).all(axis=1)
