"""ReliefF (Kononenko 1994), on all rows, in memory proportional to the table.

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
FAR = 2**62
_LANE = np.arange(LANES)
SPAN = 64  # columns scored at once; what is read past a row's end is dropped
CACHED_COLUMNS = 16 * SPAN
CACHED_ROWS = 10_000
WORK_PER_CALL = 2**30  # differences between two chances to answer Ctrl-C


class Table(NamedTuple):
    values: np.ndarray  # (n, d) int32, with room for SPAN more after it
    capped: np.ndarray  # whether each run of columns holds a category
    row_sums: np.ndarray  # over the other runs


class Scratch(NamedTuple):
    queries: np.ndarray  # (d, LANES): the rows whose neighbours are sought
    nearest: np.ndarray  # (k, LANES): their neighbours in one class
    best: np.ndarray  # (k, LANES): how far those are
    distances: np.ndarray  # from the queries to each of the four rows being measured
    sums: np.ndarray  # int32, of at most RUN terms
    known: np.ndarray  # for a wide table, the distances so far, so as to measure each pair once


def relieff_scores(
    X: np.ndarray, labels: np.ndarray, n_neighbors: int = 10, max_categories: int = 10
) -> np.ndarray:
    """Each column's mean difference to a row's nearest misses, less that to its nearest hits.

    Differences are shares of the column's range. They are 0 or 1 in a column of categories: one
    with at most `max_categories` values, and at least two rows per value on average.
    Equal distances go to the earlier row.
    """
    n, d = X.shape
    if n > CACHED_ROWS:  # lay each class out in one piece, to be read from memory in sequence
        order = np.argsort(labels, kind="stable")
        X, labels = X[order], labels[order]
    table = _scale(np.ascontiguousarray(X, np.float64), min(max_categories, n // 2))
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    by_class, k = np.argsort(labels, kind="stable"), min(n_neighbors, int(sizes.max()))
    scratch = Scratch(
        simd.aligned_empty(d * LANES, np.int32).reshape(d, LANES),
        simd.aligned_empty(k * LANES, np.int64).reshape(k, LANES),
        simd.aligned_empty(k * LANES, np.int64),
        simd.aligned_empty(4 * LANES, np.int64),
        simd.aligned_empty(CACHED_COLUMNS, np.int32),
        np.empty((n + LANES, n + LANES) if n <= d else (0, 0), np.int64),
    )
    scores, step = np.zeros(d), LANES * max(1, WORK_PER_CALL // (LANES * n * (d + k)))
    for start in range(0, n, step):
        _add_rows(table, labels, by_class, sizes, start, min(start + step, n), scratch, scores)
    return scores / (n * RANGE)


def best_first(scores: np.ndarray) -> np.ndarray:
    """The columns by falling score, the earlier of equals first."""
    order = np.argsort(-scores)  # several times quicker than a stable sort, and the same if untied
    return order if np.diff(scores[order]).all() else np.argsort(-scores, kind="stable")


def _scale(X: np.ndarray, max_categories: int) -> Table:
    values = simd.aligned_empty(X.size + SPAN, np.int32)[: X.size].reshape(X.shape)
    _fill_scaled(X, values)
    is_category = code_categories(X, max_categories, RANGE, values)
    capped = np.logical_or.reduceat(is_category, np.arange(0, X.shape[1], RUN))
    return Table(values, capped, _sum_rows(values, np.repeat(~capped, RUN)))


@jit
def _fill_scaled(X: np.ndarray, out: np.ndarray) -> None:
    low, high, factor = X[0].copy(), X[0].copy(), np.empty(X.shape[1])
    for i in range(len(X)):
        for j in range(low.size):
            low[j], high[j] = min(low[j], X[i, j]), max(high[j], X[i, j])
    for j in range(low.size):
        factor[j] = RANGE / (high[j] - low[j]) if high[j] > low[j] else 0.0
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
    start: int,
    stop: int,
    scratch: Scratch,
    scores: np.ndarray,
) -> None:
    """Add to `scores` what the rows from `start` to `stop` contribute."""
    X, (n, d) = table.values, table.values.shape
    queries, nearest, total = scratch.queries, scratch.nearest, scratch.sums
    for first in range(start, stop, LANES):
        for left in range(0, d, SPAN):
            for lane in range(LANES):
                part, row = queries[left:], X[min(first + lane, n - 1), left : left + SPAN]
                for j in range(row.size):
                    part[j, lane] = row[j]
        end = 0
        for c, size in enumerate(sizes):
            end += size
            _find_nearest(table, first, by_class[end - size : end], scratch)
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
    d, scores = X.shape[1], scores[left : left + total.size]
    for start in range(0, others.size, RUN):
        for j in range(0, scores.size, SPAN):
            own, run = simd.load(X, i * d + left + j, SPAN), simd.splat(np.int32(0), SPAN)
            for other in others[start : start + RUN]:
                run += _term(own, simd.load(X, other * d + left + j, SPAN), True)
            simd.store(total, j, run)
        for j in range(scores.size):
            scores[j] += weight * total[j]


@inline
def _find_nearest(table: Table, first: int, rows: np.ndarray, scratch: Scratch) -> None:
    """Fill `scratch.nearest` from `rows`, for the queries, which are the rows from `first` on."""
    _, nearest, best, distances, _, known = scratch
    for at in range(0, best.size, LANES):
        simd.store(best, at, simd.splat(FAR, LANES))
    for start in range(0, rows.size, 4):
        four = rows[start : start + 4]
        is_known = known.size > 0 and four[-1] < first
        if not is_known:
            _measure_four(table, four, scratch)
        for slot, row in enumerate(four):
            for lane in range(LANES if known.size else 0):
                if is_known:
                    distances[slot * LANES + lane] = known[first + lane, row]
                known[row, first + lane] = distances[slot * LANES + lane]
            new = simd.load(distances, slot * LANES, LANES) - table.row_sums[row]
            if first <= row < first + LANES:  # no row is its own neighbour
                new = simd.where(simd.load(_LANE, 0, LANES) == row - first, FAR, new)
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
def _term(query: Any, value: Any, capped: bool) -> Any:
    larger = simd.maximum(query, value)
    return simd.minimum(larger - simd.minimum(query, value), RANGE) if capped else larger


@inline
def _measure_four(table: Table, rows: np.ndarray, scratch: Scratch) -> None:
    """Distances from up to four `rows` to the queries, plus both sides' `row_sums`.

    Away from categories, |a - b| = 2 max(a, b) - a - b leaves two operations for the inner loop.
    A query's own sum is the same for all its neighbours, so it is never taken off.
    """
    X, last = table.values, rows.size - 1
    a, b, c, d = X[rows[0]], X[rows[min(1, last)]], X[rows[min(2, last)]], X[rows[last]]
    queries, _, _, distances, sums, _ = scratch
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
        simd.store(sums, 0, to_a)
        simd.store(sums, LANES, to_b)
        simd.store(sums, 2 * LANES, to_c)
        simd.store(sums, 3 * LANES, to_d)
        for at in range(4 * LANES):
            distances[at] += sums[at] if capped else 2 * sums[at]
