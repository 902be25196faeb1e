"""The SVM's kernel matrix, whose rows are computed on demand and kept in a bounded cache.

An entry is half the squared distance in feature space: 1 - exp(-gamma |x - z|^2) for the RBF
kernel and |x - z|^2 / 2 for the linear one. The dual coefficients sum to zero, so this gives the
same classifier as the kernel itself, and single precision loses nothing to an offset in the data.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline
from fslab.scoring.folds import Folds, prepared
from fslab.simd import (
    aligned_empty,
    convert,
    fma,
    lane_sum,
    load,
    minimum,
    splat,
    store,
    view,
    where,
)

LANES = 16
CACHE_BYTES = 400 * 2**20
BATCH = 16  # rows computed together

_STATE = np.dtype(
    [("n_columns", "i8"), ("factor", "f8"), ("is_rbf", "i8"), ("next_slot", "i8"), ("visit", "i8")]
)
_EXP2_SERIES = tuple(math.log(2) ** power / math.factorial(power) for power in range(7, 0, -1))
_ROUNDER = 1.5 * 2**23  # adding it to a float32 leaves the nearest integer in the low bits


class Matrix(NamedTuple):
    state: np.ndarray  # one _STATE record
    points: np.ndarray  # the prepared cells, as (block of LANES rows, column, row in block)
    cache: np.ndarray  # (slots, padded rows) float32
    slot_of: np.ndarray  # by row; -1 if the row is not in the cache
    row_in: np.ndarray  # by slot
    last_visit: np.ndarray  # by slot: the latest `fetch` that asked for its row
    missing: np.ndarray


@inline
def padded(size: int) -> int:
    return (size + LANES - 1) & -LANES


def make_matrix(n_columns: int, n_rows: int) -> Matrix:
    width = n_rows + -n_rows % LANES
    slots = min(n_rows, max(CACHE_BYTES // (4 * width), BATCH))
    return Matrix(
        np.zeros(1, _STATE),
        aligned_empty(n_columns * width, np.float64),
        aligned_empty(slots * width, np.float32).reshape(slots, width),
        np.zeros(n_rows, np.int64),
        *np.zeros((3, slots), np.int64),
    )


@inline
def load_points(matrix: Matrix, folds: Folds, mask: np.ndarray, fold: int) -> int:
    """Start the matrix of the columns in `mask`, as `fold` prepares them. Returns their number."""
    fold = min(fold, len(folds.weight) - 1)
    n_rows, n_columns = len(folds.labels), 0
    for column in range(len(mask)):
        n_columns += mask[column] & (folds.weight[fold, column] != 0)  # else the imputer drops it
    offset = 0
    for column in range(len(mask)):
        if mask[column] and folds.weight[fold, column] != 0:
            fill, center = folds.fill[fold, column], folds.center[fold, column]
            weight = folds.weight[fold, column]
            for first in range(0, n_rows, LANES):
                for row in range(LANES):
                    value = folds.columns[column, np.uint64(min(first + row, n_rows - 1))]
                    cell = np.uint64(first * n_columns + offset + row)
                    matrix.points[cell] = prepared(value, fill, center, weight)
            offset += LANES
    for row in range(n_rows):
        matrix.slot_of[row] = -1
    for slot in range(len(matrix.row_in)):
        matrix.row_in[slot] = -1
    matrix.state[0].n_columns, matrix.state[0].next_slot = n_columns, 0
    return n_columns


@inline
def variance(matrix: Matrix, copies: np.ndarray) -> float:
    """The variance of all cells, with each row counted `copies` (padded, float64) times."""
    n_columns, points = matrix.state[0].n_columns, matrix.points
    n_cells = mean = 0.0
    for count in copies:
        n_cells += count * n_columns
    for is_second_pass in range(2):
        total = 0.0
        for first in range(0, len(copies), LANES):
            sums = splat(0.0, LANES)
            for column in range(n_columns):
                gap = load(points, first * n_columns + column * LANES, LANES) - mean
                sums += gap * gap if is_second_pass else gap
            counts = load(copies, first, LANES)
            total += lane_sum(where(counts > 0, sums * counts, 0.0))
        mean = total / n_cells  # of the cells, and then of their squared deviations
    return mean


@inline
def set_kernel(matrix: Matrix, is_rbf: bool, gamma: float) -> None:
    matrix.state[0].is_rbf = is_rbf
    matrix.state[0].factor = gamma / math.log(2) if is_rbf else 0.5


@inline
def fetch(matrix: Matrix, rows: np.ndarray, budget: int) -> tuple[bool, int]:
    """Cache `rows`, which must fit. Returns whether all are in, and what is left of `budget`."""
    state, n_missing = matrix.state[0], 0
    state.visit += 1
    for row in rows:
        if matrix.slot_of[row] < 0:
            matrix.missing[n_missing] = row
            n_missing += 1
        else:
            matrix.last_visit[matrix.slot_of[row]] = state.visit
    width, n_columns = matrix.cache.shape[1], max(state.n_columns, 1)
    stretch = padded(1 + 2**15 // n_columns)  # of points that stay in the processor's cache
    for first in range(0, n_missing, BATCH):
        batch = matrix.missing[first : min(first + BATCH, n_missing)]
        for row in batch:
            _claim_slot(matrix, row)
        for start in range(0, width, stretch):
            for k in range(0, len(batch), 4):
                _compute_rows(matrix, batch[k : k + 4], start, min(start + stretch, width))
        budget -= len(batch) * width * (n_columns + 16) // 8
        if budget <= 0 and first + BATCH < n_missing:
            return False, budget
    return True, budget


@inline
def _claim_slot(matrix: Matrix, row: int) -> None:
    """Evict the oldest row that the current `fetch` does not need."""
    state = matrix.state[0]
    slot = state.next_slot
    while slot == len(matrix.row_in) or matrix.last_visit[slot] == state.visit:
        slot = 0 if slot == len(matrix.row_in) else slot + 1
    if matrix.row_in[slot] >= 0:
        matrix.slot_of[matrix.row_in[slot]] = -1
    matrix.row_in[slot], matrix.slot_of[row], matrix.last_visit[slot] = row, slot, state.visit
    state.next_slot = slot + 1


@inline
def _compute_rows(matrix: Matrix, rows: np.ndarray, start: int, stop: int) -> None:
    """A stretch of up to four rows, in one pass over its points."""
    state, points = matrix.state[0], matrix.points
    n_columns, factor, is_rbf = state.n_columns, state.factor, state.is_rbf
    at0, to0 = _locate(matrix, rows, 0)
    at1, to1 = _locate(matrix, rows, 1)
    at2, to2 = _locate(matrix, rows, 2)
    at3, to3 = _locate(matrix, rows, 3)
    for first in range(start, stop, LANES):
        sum0 = sum1 = sum2 = sum3 = splat(0.0, LANES)
        for column in range(n_columns):
            offset = column * LANES
            cells = load(points, first * n_columns + offset, LANES)
            sum0 = _add_square(sum0, cells - points[np.uint64(at0 + offset)])
            sum1 = _add_square(sum1, cells - points[np.uint64(at1 + offset)])
            sum2 = _add_square(sum2, cells - points[np.uint64(at2 + offset)])
            sum3 = _add_square(sum3, cells - points[np.uint64(at3 + offset)])
        store(matrix.cache, to0 + first, _entries(sum0 * factor, is_rbf))
        store(matrix.cache, to1 + first, _entries(sum1 * factor, is_rbf))
        store(matrix.cache, to2 + first, _entries(sum2 * factor, is_rbf))
        store(matrix.cache, to3 + first, _entries(sum3 * factor, is_rbf))


@inline
def _locate(matrix: Matrix, rows: np.ndarray, position: int) -> tuple[int, int]:
    """Where a row starts among the points, and in the cache. The last row fills a short group."""
    row = rows[min(position, len(rows) - 1)]
    among_points = (row & -LANES) * matrix.state[0].n_columns + (row & (LANES - 1))
    return among_points, matrix.slot_of[row] * matrix.cache.shape[1]


@inline
def _add_square(total: Any, gap: Any) -> Any:
    return fma(gap, gap, total)


@inline
def _entries(distance: Any, is_rbf: bool) -> Any:
    """1 - 2 ** -distance for the RBF kernel, by arithmetic that is the same on any processor."""
    single = convert(distance, np.float32)
    if not is_rbf:
        return single
    exponent = minimum(single, 40.0)
    rounded = _ROUNDER - exponent
    rest = (_ROUNDER - rounded) - exponent
    series = splat(np.float32(_EXP2_SERIES[0]), LANES)
    for term in range(1, len(_EXP2_SERIES)):
        series = fma(series, rest, _EXP2_SERIES[term])
    power = view((view(rounded, np.int32) + 127) << 23, np.float32)
    return (1.0 - power) - power * (series * rest)
