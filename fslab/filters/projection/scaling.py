"""Impute and standardise columns by a fold's training rows."""

import numpy as np

from fslab.jit import jit_compact


def standardised(
    columns: np.ndarray, picked: np.ndarray, rows: np.ndarray, n_train: int
) -> np.ndarray:
    """Some (columns, rows) in float32, by the first `n_train` of those rows.

    A held-out cell is pulled in to within one range of the training rows' range, since a single
    wild value's error would drown all the other rows'.
    """
    cells = np.empty((len(picked), len(rows)), np.float32)
    _standardise(columns, picked, rows.astype(np.uint64), n_train, np.empty(len(rows)), cells)
    return cells


@jit_compact
def _standardise(
    columns: np.ndarray,
    picked: np.ndarray,
    rows: np.ndarray,
    n_train: int,
    values: np.ndarray,
    cells: np.ndarray,
) -> None:
    for place in range(picked.size):
        for row in range(rows.size):
            values[row] = columns[picked[place], rows[row]]
        low, high, total, n_known = np.inf, -np.inf, 0.0, 0
        for row in range(n_train):
            value = values[row]
            if not np.isnan(value):
                low = value if value < low else low
                high = value if value > high else high
                total += value
                n_known += 1
        mean, squares = total / n_known, 0.0
        for row in range(n_train):
            offset = values[row] - mean
            squares += 0.0 if np.isnan(offset) else offset * offset
        varies = low < high and squares > 0
        scale = np.sqrt(n_train / squares)
        least, most = 2 * low - high, 2 * high - low
        for row in range(rows.size):
            value = least if values[row] < least else most if values[row] > most else values[row]
            cells[place, row] = (value - mean) * scale if varies and not np.isnan(value) else 0.0
