"""Euclidean neighbours from 16-bit coordinates, which fit four times as many to a vector.

Rounding moves a distance by a known amount at most. So the screen knows when its k nearest are
the true ones, settles close calls in double precision, and leaves the rest to `knn_exact`.
A key is |t|²/2 - q·t for query q and training row t, with t's position in its low bits.
"""

import numpy as np

from fslab.jit import inline
from fslab.scoring.folds import Folds, prepared
from fslab.scoring.knn.exact import add_gap, rounded
from fslab.scoring.knn.rounding import RETRY_SLOTS, Scratch, slots_needed
from fslab.scoring.knn.tiles import LANES, load_queries, load_training, smallest_keys
from fslab.simd import item, lane, load, splat, store

QUERY, POSITION, QUERY_ROW, TRAINING_ROW = range(4)


@inline
def screen(
    folds: Folds, preparation: int, chosen: np.ndarray, train: np.ndarray, test: np.ndarray,
    targets: np.ndarray, scratch: Scratch, error: float, wants_distances: bool, noise: int,
    neighbours: np.ndarray, distances: np.ndarray, pending: np.ndarray, retry: bool,
) -> int:  # fmt: skip
    """Settle the `pending` columns of `neighbours`; move those that remain to the front, counted.

    The first try is for all of `test`, in order. A retry has room for many more close calls.
    """
    k, low, n_pending, n_calls = len(neighbours), (1 << scratch.position_bits) - 1, 0, 0
    n_slots = slots_needed(k, chosen.size) + retry * RETRY_SLOTS if error else (k + 7) // 8 * 8
    packed, norms, calls = scratch.packed[: (chosen.size + 1) // 2], scratch.norms, scratch.calls
    block, keys = scratch.block[: len(packed) * LANES], scratch.keys[: n_slots * LANES]
    queries, limits = scratch.queries, scratch.limits
    if not retry:
        load_training(packed, norms, train, scratch.tiles)

    for first in range(0, pending.size, LANES):
        for query in range(LANES):  # spare lanes repeat the last
            queries[query] = item(test, item(pending, min(first + query, pending.size - 1)))
        load_queries(packed, queries, block)
        smallest_keys(scratch.tiles, train.size, block, low, keys)
        for slot in range(0 if retry else k):
            store(neighbours[slot], first, load(keys, slot * LANES, LANES) & low)
        if not error and not wants_distances:
            continue
        for query in range(LANES):
            kth_key, half_norm = item(keys, (k - 1) * LANES + query), item(norms, queries[query])
            limits[query] = _key_limit(kth_key | low, half_norm, error) if error else -np.inf
        for query in range(min(LANES, pending.size - first)):
            count, must_measure = k, wants_distances or retry
            while count < n_slots and item(keys, count * LANES + query) & ~low <= limits[query]:
                count += 1
            if count == k and not must_measure:
                continue
            own, row = keys[query : count * LANES : LANES], queries[query]
            if error and count == n_slots:
                pending[n_pending] = pending[first + query]
                n_pending += 1
            elif must_measure or _matters(own, k, low, norms[row], error, train, targets):
                for slot in range(count):
                    calls[QUERY, n_calls], calls[QUERY_ROW, n_calls] = pending[first + query], row
                    calls[POSITION, n_calls] = position = own[slot] & low
                    calls[TRAINING_ROW, n_calls] = train[position]
                    n_calls += 1
        if n_calls and (n_calls + keys.size > len(scratch.totals) or first + LANES >= pending.size):
            _measure(folds, preparation, chosen, scratch, n_calls)
            _keep_nearest(calls, scratch.totals[:n_calls], noise, neighbours, distances)
            n_calls = 0
    return n_pending


@inline
def _key_limit(key: int, half_norm: int, error: float) -> float:
    """No row with a larger key can be as near as this key's row."""
    reach = np.sqrt(2.0 * (key + half_norm + 2)) + 2 * error
    return reach * reach / 2 - half_norm + 1


@inline
def _matters(
    keys: np.ndarray, k: int, low: int, half_norm: int, error: float, train: np.ndarray,
    targets: np.ndarray,
) -> bool:  # fmt: skip
    """Whether the rows that vie for the last places differ in their targets."""
    last = targets[train[keys[-1] & low]]
    for slot in range(keys.size - 2, -1, -1):
        if targets[train[keys[slot] & low]] != last:
            return slot >= k or keys[k] & ~low <= _key_limit(keys[slot] | low, half_norm, error)
    return False


@inline
def _measure(
    folds: Folds, preparation: int, chosen: np.ndarray, scratch: Scratch, n_calls: int
) -> None:
    """Many calls to a column, since a wide table's rows are scattered over memory."""
    queries, rows = scratch.calls[QUERY_ROW], scratch.calls[TRAINING_ROW]
    totals, ready = scratch.totals, scratch.spare
    for call in range(n_calls):
        totals[call] = 0.0
    for column in chosen:
        values, fill = folds.columns[column], folds.fill[preparation, column]
        center, weight = folds.center[preparation, column], folds.weight[preparation, column]
        for row in range(values.size):
            ready[row] = prepared(values[row], fill, center, weight)
        for call in range(n_calls):
            gap = item(ready, queries[call]) - item(ready, rows[call])
            totals[call] = add_gap(totals[call], gap, False)


@inline
def _keep_nearest(
    calls: np.ndarray, totals: np.ndarray, noise: int, neighbours: np.ndarray, distances: np.ndarray
) -> None:
    """An insertion sort of each query's calls, which come nearly in order."""
    k, held = len(neighbours), 0
    for call in range(totals.size):
        query, position = calls[QUERY, call], calls[POSITION, call]
        total = lane(rounded(splat(totals[call], 1), noise), 0)
        slot = held = min(held + 1, k) if call and query == calls[QUERY, call - 1] else 0
        while slot >= 0:
            above = max(slot - 1, 0)
            other, other_position = distances[above, query], neighbours[above, query]
            passes = slot > 0 and (total < other or (total == other and position < other_position))
            if slot < k:
                distances[slot, query] = other if passes else total
                neighbours[slot, query] = other_position if passes else position
            slot = slot - 1 if passes else -1
