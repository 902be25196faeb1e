"""ReliefF (Kononenko 1994), on all rows and without a matrix of distances."""

import numpy as np

from fslab import simd
from fslab.filters.states import code_categories
from fslab.jit import inline, jit

LANES = 16  # rows whose neighbours are sought at once
RUN = 128  # columns summed in single precision, before the sum moves to double
WORK_PER_CALL = 2**30  # differences between two chances to answer Ctrl-C


def relieff_scores(
    X: np.ndarray, labels: np.ndarray, n_neighbors: int = 10, max_categories: int = 10
) -> np.ndarray:
    """Each column's mean difference to a row's nearest misses, less that to its nearest hits.

    Differences are shares of the column's range. They are 0 or 1 in a column of categories: one
    with at most `max_categories` values, and at least two rows per value on average.
    Equal distances go to the earlier row.
    """
    X = np.ascontiguousarray(X, np.float64)
    n, d = X.shape
    scaled = np.empty((n, d), np.float32)
    _scale_to_range(X, scaled)
    code_categories(X, min(max_categories, n // 2), scaled)
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    by_class, k = np.argsort(labels, kind="stable"), min(n_neighbors, int(sizes.max()))
    scores, step = np.zeros(d), LANES * max(1, WORK_PER_CALL // (LANES * n * (d + k)))
    for start in range(0, n, step):
        _add_rows(scaled, labels, by_class, sizes, k, start, min(start + step, n), scores)
    return scores / n


@jit
def _scale_to_range(X: np.ndarray, out: np.ndarray) -> None:
    n, d = X.shape
    low, high, factor = X[0].copy(), X[0].copy(), np.empty(d)
    for i in range(n):
        for j in range(d):
            low[j], high[j] = min(low[j], X[i, j]), max(high[j], X[i, j])
    for j in range(d):
        factor[j] = 1 / (high[j] - low[j]) if high[j] > low[j] else 0.0
    for i in range(n):
        for j in range(d):
            out[i, j] = (X[i, j] - low[j]) * factor[j]


@jit
def _add_rows(
    X: np.ndarray,
    labels: np.ndarray,
    by_class: np.ndarray,
    sizes: np.ndarray,
    k: int,
    start: int,
    stop: int,
    scores: np.ndarray,
) -> None:
    """Add to `scores` what the rows from `start` to `stop` contribute."""
    n, d = X.shape
    queries, nearest = np.empty((d, LANES), np.float32), np.empty((k, LANES), np.int64)
    total = np.empty(d, np.float32)
    for first in range(start, stop, LANES):
        for j in range(d):
            for lane in range(LANES):
                queries[j, lane] = X[min(first + lane, n - 1), j]
        end = 0
        for c, size in enumerate(sizes):
            end += size
            _find_nearest(X, queries, first, by_class[end - size : end], nearest)
            for i in range(first, min(first + LANES, stop)):
                is_hit = labels[i] == c
                found = min(k, size - is_hit)
                if found:
                    weight = (-1.0 if is_hit else size / (n - sizes[labels[i]])) / found
                    _sum_differences(X, i, nearest[:found, i - first], total)
                    for j in range(d):
                        scores[j] += weight * total[j]


@inline
def _sum_differences(X: np.ndarray, i: int, others: np.ndarray, total: np.ndarray) -> None:
    for j in range(total.size):
        total[j] = 0
    for other in others:
        for j in range(total.size):
            total[j] += min(abs(X[i, j] - X[other, j]), np.float32(1))


@jit
def _find_nearest(
    X: np.ndarray, queries: np.ndarray, first: int, rows: np.ndarray, nearest: np.ndarray
) -> None:
    """Fill `nearest` (k, LANES) from `rows`, for the rows from `first` on, held in `queries`."""
    best = np.full(nearest.shape, np.inf)
    distances, run = np.empty(4 * LANES), np.empty(4 * LANES, np.float32)
    for start in range(0, rows.size, 4):
        _measure_four(X, queries, rows, start, run, distances)
        for slot in range(min(4, rows.size - start)):
            row = rows[start + slot]
            if first <= row < first + LANES:
                distances[slot * LANES + row - first] = np.inf  # no row is its own neighbour
            distance = simd.load(distances, slot * LANES, LANES)
            if not simd.any_lane(distance < simd.load(best, best.size - LANES, LANES)):
                continue
            new, index = distance, simd.splat(row, LANES)
            for at in range(0, best.size, LANES):
                old, old_index = simd.load(best, at, LANES), simd.load(nearest, at, LANES)
                moves = new < old
                simd.store(best, at, simd.where(moves, distance, old))
                simd.store(nearest, at, simd.where(moves, index, old_index))
                distance = simd.where(moves, old, distance)
                index = simd.where(moves, old_index, index)


@inline
def _measure_four(
    X: np.ndarray,
    queries: np.ndarray,
    rows: np.ndarray,
    start: int,
    run: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Distances from four of `rows` to the queries. Capping at 1 serves the categories' codes."""
    last, width = rows.size - 1, X.shape[1]
    a, b = X[rows[start]], X[rows[min(start + 1, last)]]
    c, d = X[rows[min(start + 2, last)]], X[rows[min(start + 3, last)]]
    for at in range(4 * LANES):
        distances[at] = 0
    for left in range(0, width, RUN):
        to_a = to_b = to_c = to_d = simd.splat(np.float32(0), LANES)
        for j in range(np.uint64(left), np.uint64(min(left + RUN, width))):
            query = simd.load(queries, j * np.uint64(LANES), LANES)
            to_a += simd.minimum(abs(query - a[j]), 1)
            to_b += simd.minimum(abs(query - b[j]), 1)
            to_c += simd.minimum(abs(query - c[j]), 1)
            to_d += simd.minimum(abs(query - d[j]), 1)
        simd.store(run, 0, to_a)
        simd.store(run, LANES, to_b)
        simd.store(run, 2 * LANES, to_c)
        simd.store(run, 3 * LANES, to_d)
        for at in range(4 * LANES):
            distances[at] += run[at]
