"""ReliefF (Kononenko 1994), on all rows and without a matrix of distances.

Columns are scaled to whole numbers, whose sums are exact in any order. Categories lie a whole
range apart or more, so one formula serves all columns: the difference, capped at the range.
"""

from typing import Any, NamedTuple

import numpy as np

from fslab import simd
from fslab.filters.states import code_categories
from fslab.jit import inline, jit

RANGE = 2**24
RUN = 127  # this many values up to RANGE add up within int32
MAX_CATEGORIES = 128  # and this many codes fit
LANES = 16  # rows whose neighbours are sought at once
_LANE = np.arange(LANES)
CACHED_COLUMNS = 1024
WORK_PER_CALL = 2**30  # differences between two chances to answer Ctrl-C


class Table(NamedTuple):
    values: np.ndarray  # (n, d) int32
    capped: np.ndarray  # whether each run of columns holds a category
    row_sums: np.ndarray  # over the other runs


def relieff_scores(
    X: np.ndarray, labels: np.ndarray, n_neighbors: int = 10, max_categories: int = 10
) -> np.ndarray:
    """Each column's mean difference to a row's nearest misses, less that to its nearest hits.

    Differences are shares of the column's range. They are 0 or 1 in a column of categories: one
    with at most `max_categories` values, and at least two rows per value on average.
    Equal distances go to the earlier row.
    """
    n, d = X.shape
    table = _scale(np.ascontiguousarray(X, np.float64), min(max_categories, n // 2))
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    by_class, k = np.argsort(labels, kind="stable"), min(n_neighbors, int(sizes.max()))
    scores, step = np.zeros(d), LANES * max(1, WORK_PER_CALL // (LANES * n * (d + k)))
    for start in range(0, n, step):
        _add_rows(table, labels, by_class, sizes, k, start, min(start + step, n), scores)
    return scores / (n * RANGE)


def _scale(X: np.ndarray, max_categories: int) -> Table:
    values, low = np.empty(X.shape, np.int32), X.min(axis=0)
    span = X.max(axis=0) - low
    _fill_scaled(X, low, RANGE / np.where(span > 0, span, 1), values)
    is_category = code_categories(X, max_categories, RANGE, values)
    capped = np.logical_or.reduceat(is_category, np.arange(0, X.shape[1], RUN))
    return Table(values, capped, _sum_rows(values, np.repeat(~capped, RUN)))


@jit
def _fill_scaled(X: np.ndarray, low: np.ndarray, factor: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(X)):
        for j in range(low.size):
            out[i, j] = np.int32((X[i, j] - low[j]) * factor[j] + 0.5)


@jit
def _sum_rows(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    sums = np.empty(len(values), np.int64)
    for i in range(sums.size):
        total = 0
        for j in range(values.shape[1]):
            total += values[i, j] if counted[j] else 0
        sums[i] = total
    return sums


@jit
def _add_rows(
    table: Table,
    labels: np.ndarray,
    by_class: np.ndarray,
    sizes: np.ndarray,
    k: int,
    start: int,
    stop: int,
    scores: np.ndarray,
) -> None:
    """Add to `scores` what the rows from `start` to `stop` contribute."""
    X, (n, d) = table.values, table.values.shape
    queries, nearest = np.empty((d, LANES), np.int32), np.empty((k, LANES), np.int64)
    total = np.empty(CACHED_COLUMNS, np.int32)
    for first in range(start, stop, LANES):
        for j in range(d):
            for lane in range(LANES):
                queries[j, lane] = X[min(first + lane, n - 1), j]
        end = 0
        for c, size in enumerate(sizes):
            end += size
            _find_nearest(table, queries, first, by_class[end - size : end], nearest)
            for left in range(0, d, CACHED_COLUMNS):
                for i in range(first, min(first + LANES, stop)):
                    is_hit = labels[i] == c
                    others = nearest[: size - is_hit, i - first]
                    weight = -1.0 if is_hit else size / (n - sizes[labels[i]])
                    _add_differences(X, i, others, left, weight / others.size, total, scores)


@inline
def _add_differences(
    X: np.ndarray,
    i: int,
    others: np.ndarray,
    left: int,
    weight: float,
    total: np.ndarray,
    scores: np.ndarray,
) -> None:
    own, scores = X[i, left : left + total.size], scores[left:]
    for start in range(0, others.size, RUN):
        for j in range(own.size):
            total[j] = 0
        for other in others[start : start + RUN]:
            row = X[other, left:]
            for j in range(own.size):
                difference = np.int32(max(own[j], row[j]) - min(own[j], row[j]))
                total[j] += min(difference, np.int32(RANGE))
        for j in range(own.size):
            scores[j] += weight * total[j]


@jit
def _find_nearest(
    table: Table, queries: np.ndarray, first: int, rows: np.ndarray, nearest: np.ndarray
) -> None:
    """Fill `nearest` (k, LANES) from `rows`, for the rows from `first` on, held in `queries`."""
    far = np.iinfo(np.int64).max
    best = np.full(nearest.shape, far)
    distances, run = np.empty(4 * LANES, np.int64), np.empty(4 * LANES, np.int32)
    for start in range(0, rows.size, 4):
        _measure_four(table, queries, rows, start, run, distances)
        for slot in range(min(4, rows.size - start)):
            row = rows[start + slot]
            new = simd.load(distances, slot * LANES, LANES) - table.row_sums[row]
            if first <= row < first + LANES:  # no row is its own neighbour
                new = simd.where(simd.load(_LANE, 0, LANES) == row - first, far, new)
            if not simd.any_lane(new < simd.load(best, best.size - LANES, LANES)):
                continue
            distance, index = new, simd.splat(row, LANES)
            for at in range(0, best.size, LANES):
                old, old_index = simd.load(best, at, LANES), simd.load(nearest, at, LANES)
                moves = new < old
                simd.store(best, at, simd.where(moves, distance, old))
                simd.store(nearest, at, simd.where(moves, index, old_index))
                distance = simd.where(moves, old, distance)
                index = simd.where(moves, old_index, index)


@inline
def _term(query: Any, value: int, capped: bool) -> Any:
    larger = simd.maximum(query, value)
    return simd.minimum(larger - simd.minimum(query, value), RANGE) if capped else larger


@inline
def _measure_four(
    table: Table,
    queries: np.ndarray,
    rows: np.ndarray,
    start: int,
    run: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Distances from four of `rows` to the queries, plus both sides' `row_sums`.

    Away from categories, |a - b| = 2 max(a, b) - a - b leaves two operations for the inner loop.
    A query's own sum is the same for all its neighbours, so it is never taken off.
    """
    X, last = table.values, rows.size - 1
    a, b = X[rows[start]], X[rows[min(start + 1, last)]]
    c, d = X[rows[min(start + 2, last)]], X[rows[min(start + 3, last)]]
    for at in range(4 * LANES):
        distances[at] = 0
    for number, capped in enumerate(table.capped):
        to_a = to_b = to_c = to_d = simd.splat(np.int32(0), LANES)
        # Unsigned, so that numba does not test for negative indices.
        for j in range(np.uint64(number * RUN), np.uint64(min(number * RUN + RUN, a.size))):
            query = simd.load(queries, j * np.uint64(LANES), LANES)
            to_a += _term(query, a[j], capped)
            to_b += _term(query, b[j], capped)
            to_c += _term(query, c[j], capped)
            to_d += _term(query, d[j], capped)
        simd.store(run, 0, to_a)
        simd.store(run, LANES, to_b)
        simd.store(run, 2 * LANES, to_c)
        simd.store(run, 3 * LANES, to_d)
        for at in range(4 * LANES):
            distances[at] += run[at] if capped else 2 * run[at]
