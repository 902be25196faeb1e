"""One standardised design that all folds of a logistic regression share.

A fold's scaler then shows only in each column's penalty, and its imputer in the cells that fill
the gaps.
"""

import numpy as np

from fslab.scoring.folds import Folds
from fslab.scoring.linear.algebra import TILE, empty_design, lay_out, pick
from fslab.scoring.linear.cells import blocks, fold_rows

MEDIAN_ROWS = 255  # that a column's centre is taken from
GLANCE = 32  # rows, in which most columns show that they are not constant


def centres_and_spreads(folds: Folds) -> tuple[np.ndarray, np.ndarray]:
    """A centre is a median, as a wild value's pull on the mean would round the others away."""
    centres, spreads = np.empty((2, len(folds.columns)))
    for block in blocks(*folds.columns.shape):
        cells = _filled(folds, block)
        centres[block] = np.median(cells[:, :: 1 + cells.shape[1] // MEDIAN_ROWS], axis=1)
        spreads[block] = np.sqrt(np.square(cells - centres[block, None]).mean(axis=1))
    return centres, spreads


class SharedDesign:
    def __init__(self, folds: Folds, centres: np.ndarray, scales: np.ndarray, dtype: type) -> None:
        n_columns, n_rows = folds.columns.shape
        self._design = empty_design(1 + n_columns, n_rows, dtype)
        lay_out(np.ones((1, n_rows)), self._design[:, :1])
        for block in blocks(n_columns, n_rows):
            cells = (_filled(folds, block) - centres[block, None]) / scales[block, None]
            lay_out(cells, self._design[:, 1:][:, block])

        gaps = np.isnan(folds.columns)
        self._is_constant = np.array(
            [_are_constant(folds.columns, train) for train, _ in fold_rows(folds)]
        )
        self.differs_by_fold = gaps.any(axis=1) | self._is_constant.any(axis=0)
        self._gaps = {  # as tiles, and places in them
            column: np.divmod(np.flatnonzero(gaps[column]), TILE)
            for column in np.flatnonzero(self.differs_by_fold).tolist()
        }
        fills = (np.nan_to_num(folds.fill) - centres) / scales
        self._fills = np.broadcast_to(fills, self._is_constant.shape)

    def pick(self, variables: np.ndarray) -> np.ndarray:
        """A copy of some variables: 0 is the intercept's, and the columns follow."""
        return pick(self._design, variables)

    def fill(self, cells: np.ndarray, column: int, fold: int) -> None:
        """Set a variable's (tiles, `TILE`) cells to a column, as a fold's model sees it."""
        if self._is_constant[fold, column]:
            cells[:] = 0  # it has no effect in that model, whatever the test rows hold
        else:
            cells[:] = self._design[:, 1 + column]
            cells[self._gaps[column]] = self._fills[fold, column]


def _filled(folds: Folds, block: slice) -> np.ndarray:
    cells = folds.columns[block]
    return np.where(np.isnan(cells), np.nan_to_num(folds.fill[0, block, None]), cells)


def _are_constant(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    is_constant = ~_vary(columns.take(rows[:GLANCE], axis=1))
    is_constant[is_constant] = ~_vary(columns[is_constant].take(rows, axis=1))
    return is_constant


def _vary(cells: np.ndarray) -> np.ndarray:
    return np.fmin.reduce(cells, axis=1) < np.fmax.reduce(cells, axis=1)
