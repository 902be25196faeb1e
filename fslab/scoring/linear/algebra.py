"""The little linear algebra that the linear models need. Unlike BLAS, it sums in a fixed order.

A *design* holds a table as a float32 or float64 (tiles, variables, `TILE`) array. Each tile has
the next `TILE` rows of every variable, so that a pass over the table reads memory in order.
"""

import math
from typing import Any

import numpy as np

from fslab.jit import inline, jit_compact, subroutine
from fslab.simd import aligned_empty, fma, item, lane_sum, load, store

TILE = 128  # rows, which are held in registers as one vector
PAD = 16  # the rows of a matrix to be factored are padded to a multiple of this


def padded_zeros(*shape: int, dtype: Any = np.float64, multiple: int = PAD) -> np.ndarray:
    """Zeros of that shape, but for the padding of the last axis."""
    return np.zeros((*shape[:-1], shape[-1] + -shape[-1] % multiple), dtype)


def empty_design(size: int, n_rows: int, dtype: Any) -> np.ndarray:
    shape = (math.ceil(n_rows / TILE), size, TILE)
    return aligned_empty(math.prod(shape), dtype).reshape(shape)


def lay_out(cells: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Copy (variables, rows) cells into a design of as many. Zeros fill its last tile."""
    n_full, n_left = divmod(cells.shape[1], TILE)
    design[:n_full] = cells[:, : n_full * TILE].reshape(len(cells), n_full, TILE).swapaxes(0, 1)
    design[n_full:] = 0
    design[n_full:, :, :n_left] = cells[:, n_full * TILE :]
    return design


def make_design(cells: np.ndarray) -> np.ndarray:
    return lay_out(cells, empty_design(len(cells), cells.shape[1], cells.dtype))


def pick(design: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """The design of some variables."""
    out = empty_design(len(variables), len(design) * TILE, design.dtype)
    return design.take(variables, axis=1, out=out, mode="clip")  # any other mode makes a copy


@inline
def add_products(design: np.ndarray, tile: int, first: int, other: Any, totals: np.ndarray) -> None:
    """Add to `totals` the product of `other` with each of a tile's variables from `first` on."""
    size = design.shape[1]
    for variable in range(first, size):
        cells = load(design, (tile * size + variable) * TILE, TILE)
        totals[np.uint64(variable)] += lane_sum(cells * other)


@subroutine
def add_cross_products(design: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Add the variables' weighted cross-products to `totals`, on and above its diagonal."""
    size = design.shape[1]
    for tile in range(design.shape[0]):
        for variable in range(size):
            cells = load(design, (tile * size + variable) * TILE, TILE)
            weighted = cells * load(weights, tile * TILE, TILE)
            add_products(design, tile, variable, weighted, totals[variable])


@jit_compact
def _add_cross_products(design: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    add_cross_products(design, weights, totals)


def cross_products(design: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The variables' weighted cross-products, in float64."""
    n_tiles, size, _ = design.shape
    padded = np.ones(n_tiles * TILE, design.dtype)
    if weights is not None:
        padded[: len(weights)] = weights
    upper = np.zeros((size, size))
    _add_cross_products(design, padded, upper)
    return upper + np.triu(upper, 1).T


@subroutine
def factor(matrix: np.ndarray, size: int, width: int, floor: float) -> float:
    """Overwrite the upper triangle of a matrix's first `size` rows with its Cholesky factor U.

    Cells to the right of that square, up to `width`, are multiplied by the inverse of U'. A
    variable whose pivot is under `floor` times its diagonal depends on earlier ones, and its row
    becomes zeros. Returns the least pivot, which is then 0.
    """
    length, least = matrix.shape[1], np.inf
    for row in range(size):
        diagonal, scale = matrix[row, row], 0.0
        for first in range(row & -PAD, width, PAD):
            cells = load(matrix, row * length + first, PAD)
            for above in range(0, row * length, length):
                cells = fma(load(matrix, above + first, PAD), -item(matrix, above + row), cells)
            if first <= row:
                store(matrix, row * length + first, cells)
                pivot = matrix[row, row]
                if pivot > floor * diagonal:
                    scale, least = 1 / np.sqrt(pivot), min(least, pivot)
                else:
                    least = 0.0
            store(matrix, row * length + first, cells * scale)
    return least


@jit_compact
def _factor(matrix: np.ndarray, size: int, width: int, floor: float) -> None:
    factor(matrix, size, width, floor)


def cholesky(matrix: np.ndarray, size: int, floor: float) -> np.ndarray:
    """`factor` for Python: the first `size` rows of a symmetric matrix's factor."""
    width = len(matrix)
    padded = padded_zeros(size, width)
    padded[:, :width] = matrix[:size]
    _factor(padded, size, width, floor)
    return np.triu(padded[:, :width])


@subroutine
def solve(factored: np.ndarray, size: int, vector: np.ndarray) -> None:
    """Overwrite `vector[:size]` with the solution of U'U x = vector; a dependent variable is 0."""
    for row in range(size):
        pivot = factored[row, row]
        value = vector[row] = vector[row] / pivot if pivot else 0.0
        for later in range(np.uint64(row + 1), np.uint64(size)):
            vector[later] -= value * factored[row, later]
    for row in range(size - 1, -1, -1):
        pivot = factored[row, row]
        value = vector[row] = vector[row] / pivot if pivot else 0.0
        for earlier in range(row):
            vector[earlier] -= value * factored[earlier, row]
