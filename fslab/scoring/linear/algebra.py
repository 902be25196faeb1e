"""The little linear algebra that the linear models need. Unlike BLAS, it sums in a fixed order.

A *design* is a float32 or float64 matrix with a row for each column of the table. Its rows, and
those of a matrix to be factored, are padded with zeros to a multiple of `PAD`.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from fslab.jit import inline, jit
from fslab.simd import aligned_empty, fma, item, lane_sum, load, splat, store

PAD = 16
BLOCK = 1024  # cells of a row that are summed in the design's own precision, and stay in cache


def padded_zeros(*shape: int, dtype: Any = np.float64) -> np.ndarray:
    """Zeros of that shape, but for the padding of the last axis."""
    shape = (*shape[:-1], shape[-1] + -shape[-1] % PAD)
    zeros = aligned_empty(int(np.prod(shape)), dtype).reshape(shape)
    zeros.fill(0)
    return zeros


def line(array: np.ndarray, offset: int) -> Any:
    """A vector of the 64 bytes from `array.flat[offset]` on. For jitted code only."""


def zero_line(array: np.ndarray) -> Any:
    """Zeros of the same type."""


@overload(line, jit_options={"forceinline": True}, strict=False)
def _line(array: Any, offset: Any) -> Any:
    lanes = 512 // array.dtype.bitwidth
    return lambda array, offset: load(array, offset, lanes)


@overload(zero_line, jit_options={"forceinline": True}, strict=False)
def _zero_line(array: Any) -> Any:
    lanes, zero = 512 // array.dtype.bitwidth, np.dtype(str(array.dtype)).type(0)
    return lambda array: splat(zero, lanes)


@inline
def four_products(design: np.ndarray, row: int, other: np.ndarray, at: int, start: int) -> Any:
    """Four rows from `row` on, each times `other.flat[at:]`, over the block from `start`.

    The design's last row stands in for any past it.
    """
    length, last = design.shape[1], len(design) - 1
    at0, at1 = row * length, min(row + 1, last) * length
    at2, at3 = min(row + 2, last) * length, min(row + 3, last) * length
    sum0 = sum1 = sum2 = sum3 = zero_line(design)
    for cell in range(start, min(start + BLOCK, length), 64 // design.itemsize):
        shared = line(other, at + cell)
        sum0 = fma(line(design, at0 + cell), shared, sum0)
        sum1 = fma(line(design, at1 + cell), shared, sum1)
        sum2 = fma(line(design, at2 + cell), shared, sum2)
        sum3 = fma(line(design, at3 + cell), shared, sum3)
    return lane_sum(sum0), lane_sum(sum1), lane_sum(sum2), lane_sum(sum3)


@jit
def add_cross_products(design: np.ndarray, total: np.ndarray) -> None:
    """Add design @ design.T to `total`, on and above its diagonal."""
    size, length = design.shape
    for start in range(0, length, BLOCK):
        for first in range(0, size, 4):
            for other in range(first, size):
                sums = four_products(design, first, design, other * length, start)
                for k in range(min(4, other + 1 - first)):
                    total[first + k, other] += sums[k]


def cross_products(design: np.ndarray) -> np.ndarray:
    """design @ design.T, in float64."""
    upper = np.zeros((len(design), len(design)))
    add_cross_products(design, upper)
    return upper + np.triu(upper, 1).T


@jit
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


@jit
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
