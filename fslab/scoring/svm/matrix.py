"""The SVM's kernel matrix, whose rows are computed on demand and kept in a bounded cache.

An entry is half the squared distance in feature space: 1 - exp(-gamma |x - z|^2) for the RBF
kernel and |x - z|^2 / 2 for the linear one. The dual coefficients sum to zero, so this gives the
same classifier as the kernel itself, and single precision loses nothing to an offset in the data.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline, subroutine
from fslab.scoring.folds import Folds, prepared
from fslab.simd import (
    REGISTER_BYTES,
    aligned_empty,
    convert,
    count_lanes,
    fma,
    gather,
    item,
    lane_sum,
    load,
    minimum,
    splat,
    store,
    view,
    where,
)

LANES = 16
RUN = REGISTER_BYTES // 4  # entries of a row that are summed at once; more would spill registers
BATCH = 16  # rows computed together; the cache holds at least so many
EXP_COLUMNS = 16  # the exponential costs as much as so many columns
STRETCH_CELLS = 2**15  # so many points' cells stay in the processor's cache

_STATE = np.dtype(
    [("n_columns", "i8"), ("factor", "f8"), ("is_rbf", "i8"), ("next_slot", "i8"), ("visit", "i8")]
)
_EXP2_SERIES = tuple(math.log(2) ** power / math.factorial(power) for power in range(7, 0, -1))
_EIGHT = np.arange(8, dtype=np.int32)
_NEGLIGIBLE = 40.0  # 2 to minus this power is lost beside 1
_ROUNDER = 1.5 * 2**23  # adding it to a float32 leaves the nearest integer in the low bits


class Matrix(NamedTuple):
    state: np.ndarray  # one _STATE record
    points: np.ndarray  # the prepared cells, as (block of LANES rows, column, row in block)
    block_points: np.ndarray  # likewise, of the rows of one block of the matrix
    cache: np.ndarray  # (slots, padded rows) float32
    slot_of: np.ndarray  # by row; -1 if the row is not in the cache
    row_in: np.ndarray  # by slot
    last_visit: np.ndarray  # by slot: the latest `fetch` that asked for its row
    missing: np.ndarray


class Four(NamedTuple):
    """Rows that are computed in one pass: where their points begin, and where their entries go."""

    sources: tuple[int, int, int, int]
    targets: tuple[int, int, int, int]


@inline
def padded(size: int) -> int:
    return (size + LANES - 1) & -LANES


def make_matrix(n_columns: int, n_rows: int, block_rows: int) -> Matrix:
    """A matrix with no cache yet; `with_cache` gives it one."""
    width = n_rows + -n_rows % LANES
    return Matrix(
        np.zeros(1, _STATE),
        aligned_empty(n_columns * width, np.float64),
        aligned_empty(n_columns * block_rows, np.float64),
        np.empty((0, width), np.float32),
        *np.zeros((4, n_rows), np.int64),
    )


def with_cache(matrix: Matrix, buffer: np.ndarray) -> Matrix:
    """The same matrix, with an empty cache in `buffer`. Its size changes no result."""
    width = matrix.cache.shape[1]
    slots = min(len(matrix.slot_of), buffer.size // width)
    matrix.slot_of.fill(-1)
    matrix.row_in.fill(-1)
    matrix.state["next_slot"] = 0
    return matrix._replace(cache=buffer[: slots * width].reshape(slots, width))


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
            whole = n_rows & -LANES
            for first in range(0, whole, LANES):
                values = load(folds.columns, column * n_rows + first, LANES)
                values = (where(values == values, values, fill) - center) * weight
                store(matrix.points, first * n_columns + offset, values)
            for row in range(whole, padded(n_rows)):
                value = folds.columns[column, np.uint64(min(row, n_rows - 1))]
                cell = np.uint64(whole * n_columns + offset + row - whole)
                matrix.points[cell] = prepared(value, fill, center, weight)
            offset += LANES
    for row in range(n_rows):
        matrix.slot_of[row] = matrix.row_in[row] = -1
    matrix.state[0].n_columns = n_columns
    matrix.state[0].next_slot = 0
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
    stretch = padded(1 + STRETCH_CELLS // n_columns)
    for first in range(0, n_missing, BATCH):
        batch = matrix.missing[first : min(first + BATCH, n_missing)]
        for row in batch:
            _claim_slot(matrix, row)
        for start in range(0, width, stretch):
            for k in range(0, len(batch), 4):
                at0, to0 = _locate(matrix, batch, k)
                at1, to1 = _locate(matrix, batch, k + 1)
                at2, to2 = _locate(matrix, batch, k + 2)
                at3, to3 = _locate(matrix, batch, k + 3)
                four = Four((at0, at1, at2, at3), (to0, to1, to2, to3))
                stop = min(start + stretch, width)
                _compute_rows(_kernel(matrix), matrix.points, four, start, stop, matrix.cache)
        budget -= entry_cycles(matrix, len(batch) * width)
        if budget <= 0 and first + BATCH < n_missing:
            return False, budget
    return True, budget


@inline
def entry_cycles(matrix: Matrix, n_entries: int) -> int:
    """Roughly what it costs to compute so many entries."""
    return n_entries * (matrix.state[0].n_columns + EXP_COLUMNS) // 8


@inline
def compute_block(matrix: Matrix, rows: np.ndarray, size: int, entries: np.ndarray) -> None:
    """Fill `entries` with the submatrix of `rows[:size]`, padded with the rows that follow."""
    n_columns, width = matrix.state[0].n_columns, padded(size)
    for k in range(width):
        source, target = _first_cell(rows[k], n_columns), _first_cell(k, n_columns)
        for offset in range(0, n_columns * LANES, LANES):
            matrix.block_points[np.uint64(target + offset)] = item(matrix.points, source + offset)
    stretch = padded(1 + STRETCH_CELLS // max(n_columns, 1))
    for start in range(0, width, stretch):
        for k in range(0, size, 4):
            at, to = _first_cell(k, n_columns), k * width
            four = Four(
                (at, at + 1, at + 2, at + 3), (to, to + width, to + 2 * width, to + 3 * width)
            )
            stop = min(start + stretch, width)
            _compute_rows(_kernel(matrix), matrix.block_points, four, start, stop, entries)


@inline
def copy_block(matrix: Matrix, rows: np.ndarray, size: int, entries: np.ndarray) -> None:
    """The same entries, from cached rows, four a pass. Consecutive entries are one load."""
    width = padded(size)
    for k in range(0, size, 4):
        row0 = matrix.cache[matrix.slot_of[rows[k]]]
        row1 = matrix.cache[matrix.slot_of[rows[k + 1]]]
        row2 = matrix.cache[matrix.slot_of[rows[k + 2]]]
        row3 = matrix.cache[matrix.slot_of[rows[k + 3]]]
        for t in range(0, width, 8):
            columns, at = view(load(rows, t, 8), np.int32), k * width + t
            first = item(rows, t)
            if count_lanes(columns == load(_EIGHT, 0, 8) + first) == 8:
                store(entries, at, load(row0, first, 8))
                store(entries, at + width, load(row1, first, 8))
                store(entries, at + 2 * width, load(row2, first, 8))
                store(entries, at + 3 * width, load(row3, first, 8))
                continue
            store(entries, at, gather(row0, 0, columns))
            store(entries, at + width, gather(row1, 0, columns))
            store(entries, at + 2 * width, gather(row2, 0, columns))
            store(entries, at + 3 * width, gather(row3, 0, columns))


@inline
def _claim_slot(matrix: Matrix, row: int) -> None:
    """Evict the oldest row that the current `fetch` does not need."""
    state = matrix.state[0]
    slot = state.next_slot
    while slot == len(matrix.cache) or matrix.last_visit[slot] == state.visit:
        slot = 0 if slot == len(matrix.cache) else slot + 1
    if matrix.row_in[slot] >= 0:
        matrix.slot_of[matrix.row_in[slot]] = -1
    matrix.row_in[slot], matrix.slot_of[row], matrix.last_visit[slot] = row, slot, state.visit
    state.next_slot = slot + 1


@inline
def _kernel(matrix: Matrix) -> tuple[int, float, int]:
    state = matrix.state[0]
    return state.n_columns, state.factor, state.is_rbf


@subroutine
def _compute_rows(
    kernel: Any, points: np.ndarray, four: Four, start: int, stop: int, out: np.ndarray
) -> None:
    """The entries `start:stop` of four rows, in one pass over those points."""
    n_columns, factor, is_rbf = kernel
    (at0, at1, at2, at3), (to0, to1, to2, to3) = four
    for first in range(start, stop, RUN):
        sum0 = sum1 = sum2 = sum3 = splat(0.0, RUN)
        at = _first_cell(first, n_columns)
        for column in range(n_columns):
            offset = column * LANES
            cells = load(points, at + offset, RUN)
            sum0 = _add_square(sum0, cells - points[np.uint64(at0 + offset)])
            sum1 = _add_square(sum1, cells - points[np.uint64(at1 + offset)])
            sum2 = _add_square(sum2, cells - points[np.uint64(at2 + offset)])
            sum3 = _add_square(sum3, cells - points[np.uint64(at3 + offset)])
        store(out, to0 + first, _entries(sum0 * factor, is_rbf))
        store(out, to1 + first, _entries(sum1 * factor, is_rbf))
        store(out, to2 + first, _entries(sum2 * factor, is_rbf))
        store(out, to3 + first, _entries(sum3 * factor, is_rbf))


@inline
def _locate(matrix: Matrix, rows: np.ndarray, position: int) -> tuple[int, int]:
    """Where a row starts among the points, and in the cache. The last row fills a short group."""
    row = rows[min(position, len(rows) - 1)]
    return _first_cell(row, matrix.state[0].n_columns), matrix.slot_of[row] * matrix.cache.shape[1]


@inline
def _first_cell(row: int, n_columns: int) -> int:
    return (row & -LANES) * n_columns + (row & (LANES - 1))


@inline
def _add_square(total: Any, gap: Any) -> Any:
    return fma(gap, gap, total)


@inline
def _entries(distance: Any, is_rbf: bool) -> Any:
    """1 - 2 ** -distance for the RBF kernel, by arithmetic that is the same on any processor."""
    single = convert(distance, np.float32)
    if not is_rbf:
        return single
    exponent = minimum(single, _NEGLIGIBLE)
    rounded = _ROUNDER - exponent
    rest = (_ROUNDER - rounded) - exponent
    series = splat(np.float32(_EXP2_SERIES[0]), RUN)
    for term in range(1, len(_EXP2_SERIES)):
        series = fma(series, rest, _EXP2_SERIES[term])
    power = view((view(rounded, np.int32) + 127) << 23, np.float32)
    return (1.0 - power) - power * (series * rest)
