"""Forward least squares by units of columns, on their cross-products alone."""

import numpy as np

from fslab.jit import inline, jit_compact, jit_in_place

COPY = 1e-4  # a column is a copy once others leave less than this share of its variance


class Greedy:
    """`products`, which is overwritten, has the columns, sorted by unit, and then the targets.

    `picked` are the columns that are in already.
    """

    def __init__(self, products: np.ndarray, units: np.ndarray, picked: np.ndarray) -> None:
        self._products = products
        self._floors = COPY * products.diagonal()[: len(units)]
        self.units, starts = np.unique(units, return_index=True)
        self._starts = np.append(starts, len(units))
        widest = np.diff(self._starts)[self.units >= 0].max(initial=0)
        self._block = np.zeros((widest, widest + len(products) - len(units)))
        _take_out(products, self._floors, picked)

    def gains(self) -> np.ndarray:
        """The squared error that each of `units` would remove; -1 if it holds nothing new."""
        gains = np.full(len(self.units), -1.0)
        _find_gains(self._products, self._floors, self._starts, self._block, gains)
        return gains

    def add_best(self) -> int | None:
        """Take in the best unit, the earliest of equals, and return it."""
        gains = self.gains()
        best = int(gains.argmax())
        if not gains[best] >= 0:
            return None
        _take_out(self._products, self._floors, np.arange(*self._starts[best : best + 2]))
        return int(self.units[best])


@jit_in_place
def _take_out(products: np.ndarray, floors: np.ndarray, columns: np.ndarray) -> None:
    """Remove what `columns` explain from the other columns, and from the targets.

    A column's floor becomes infinite once it is taken.
    """
    for column in columns:
        is_new = products[column, column] > floors[column]
        floors[column] = np.inf
        for row in range(len(floors)):
            if is_new and floors[row] < np.inf:
                _eliminate(products, column, row, products.shape[1])


@jit_compact
def _find_gains(
    products: np.ndarray,
    floors: np.ndarray,
    starts: np.ndarray,
    block: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Each unit's columns and the targets are copied to `block`, and eliminated there."""
    n_columns = len(floors)
    for unit in range(len(gains)):
        start, size = starts[unit], starts[unit + 1] - starts[unit]
        if floors[start] == np.inf:
            continue
        width, gain = size + products.shape[1] - n_columns, 0.0
        for row in range(size):
            for k in range(width):
                column = start + k if k < size else n_columns + k - size
                block[row, k] = products[start + row, column]
        for row in range(size):
            if block[row, row] > floors[start + row]:
                for target in range(size, width):
                    gain += block[row, target] * block[row, target] / block[row, row]
                gains[unit] = gain
                for later in range(row + 1, size):
                    _eliminate(block, row, later, width)


@inline
def _eliminate(matrix: np.ndarray, pivot: int, row: int, width: int) -> None:
    share, source, target = matrix[row, pivot] / matrix[pivot, pivot], matrix[pivot], matrix[row]
    for k in range(width):
        target[k] -= share * source[k]
