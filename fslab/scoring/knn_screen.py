"""Euclidean neighbours from 16-bit coordinates, which fit four times as many to a vector.

Rounding moves a distance by a known amount at most. So the screen knows when its k nearest are
the true ones, settles close calls in double precision, and leaves the rest to `knn_exact`.
A key is |t|²/2 - q·t for query q and training row t, with t's position in its low bits.
"""

import math
from typing import Any

import numpy as np

from fslab.jit import inline, jit
from fslab.scoring.folds import Folds, prepared
from fslab.scoring.knn_exact import add_gap, item, rounded
from fslab.simd import (
    REGISTER_BYTES,
    add_pair_products,
    any_lane,
    lane,
    load,
    maximum,
    minimum,
    splat,
    store,
)

LANES = REGISTER_BYTES // 4
RADIUS = 32_000  # of the rounded rows, so that coordinates fit 16 bits and keys 32
MAX_WIDTH = 1 << 16  # rounding adds up to sqrt(width) / 2 to that radius
FAR = np.iinfo(np.int32).max


@inline
def slots_needed(k: int, width: int) -> int:
    """Room for the k nearest and for close calls, which multiply with the width; in eights."""
    return (k + 2 + k // 8 + width // 32 + 7) // 8 * 8


@jit
def quantise(
    folds: Folds, preparation: int, chosen: np.ndarray, middle: np.ndarray, grid: np.ndarray,
    position_bits: int,
) -> tuple[np.ndarray, np.ndarray, float]:  # fmt: skip
    """Every row's coordinates in pairs, its |t|²/2, and the most that a distance can be off.

    That error is 0 where the values lie on a coarse enough grid, and NaN where they are unusable.
    An extra row, far from all, pads the training rows to a multiple of eight.
    """
    n_rows = folds.labels.size
    packed = np.zeros(((chosen.size + 1) // 2, n_rows + 1), np.int32)
    norms, squares = np.zeros(n_rows + 1, np.int32), np.zeros(n_rows)
    steps = 1
    for column in chosen:
        values, fill = folds.columns[column], folds.fill[preparation, column]
        center, weight = middle[column], folds.weight[preparation, column]
        for row in range(n_rows):
            squares[row] += prepared(values[row], fill, center, weight) ** 2
        own = grid[preparation, column]
        if steps and own != steps:
            steps = steps * own // math.gcd(steps, own) if max(steps, own) < RADIUS else 0
    largest, square_bits = 0, squares.view(np.int64)  # integers order alike, and vectorise
    for row in range(n_rows):
        largest = max(largest, square_bits[row] & 0x7FFF_FFFF_FFFF_FFFF)
    radius = np.sqrt(np.int64(largest).view(np.float64))
    if not 1e-140 < radius < 1e140:
        return packed, norms, np.nan

    # On a grid this coarse the keys are exact, with their low bits free for the position.
    scale, error = float(steps << (position_bits // 2 + 1)), 0.0
    if not 0 < scale * radius <= RADIUS:
        scale, error = RADIUS / radius, np.sqrt(chosen.size) * 1.001
    for index, column in enumerate(chosen):
        values, fill = folds.columns[column], folds.fill[preparation, column]
        center, weight = middle[column], folds.weight[preparation, column] * scale
        pairs, shift = packed[index // 2], np.int32(16 * (index % 2))
        for row in range(n_rows):
            coordinate = np.int32(np.rint(prepared(values[row], fill, center, weight)))
            pairs[row] |= (coordinate & 0xFFFF) << shift
            norms[row] += coordinate * coordinate
    for row in range(n_rows):
        norms[row] >>= 1
    norms[n_rows] = FAR
    return packed, norms, error


@jit
def screen(
    folds: Folds, preparation: int, chosen: np.ndarray, train: np.ndarray, test: np.ndarray,
    packed: np.ndarray, norms: np.ndarray, error: float, position_bits: int,
    wants_distances: bool, noise: int, neighbours: np.ndarray, distances: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Fill the rows of `neighbours` that can be settled, and return the others."""
    k, low = neighbours.shape[1], (1 << position_bits) - 1
    n_slots = slots_needed(k, chosen.size) if error else (k + 7) // 8 * 8
    rows = np.full((train.size + 7) // 8 * 8, norms.size - 1, np.int32)
    for position in range(train.size):
        rows[position] = train[position]
    block, keys = np.empty((len(packed), LANES), np.int32), np.empty((n_slots, LANES), np.int32)
    close, close_rows = np.empty(n_slots), np.empty(n_slots, np.int32)
    pending, n_pending = np.empty(test.size, np.int64), 0

    for first in range(0, test.size, LANES):
        _load_queries(packed, test[first : first + LANES], block)
        _smallest_keys(packed, norms, rows, block, low, keys)
        for query in range(first, min(first + LANES, test.size)):
            own, count = keys[:, query - first], k
            if error:
                limit = _key_limit(own[k - 1] | low, norms[test[query]], error)
                while count < n_slots and own[count] & ~low <= limit:
                    count += 1
                if count == n_slots:
                    pending[n_pending] = query
                    n_pending += 1
                    continue
            if count == k and not wants_distances:
                for slot in range(k):
                    neighbours[query, slot] = own[slot] & low
                continue
            for slot in range(count):
                close[slot], close_rows[slot] = 0.0, train[own[slot] & low]
            _measure(folds, preparation, chosen, test[query], close_rows[:count], close)
            _keep_nearest(close[:count], own, low, noise, neighbours[query], distances[query])
    return pending[:n_pending]


@inline
def _key_limit(kth_key: int, half_norm: int, error: float) -> float:
    """No row with a larger key can be as near as the k-th."""
    reach = np.sqrt(2.0 * (kth_key + half_norm + 2)) + 2 * error
    return reach * reach / 2 - half_norm + 1


@inline
def _measure(
    folds: Folds, preparation: int, chosen: np.ndarray, query: int, rows: np.ndarray,
    totals: np.ndarray,
) -> None:  # fmt: skip
    for column in chosen:
        values, fill = folds.columns[column], folds.fill[preparation, column]
        center, weight = folds.center[preparation, column], folds.weight[preparation, column]
        origin = prepared(item(values, query), fill, center, weight)
        for slot in range(rows.size):
            gap = origin - prepared(item(values, rows[slot]), fill, center, weight)
            totals[slot] = add_gap(totals[slot], gap, False)


@inline
def _keep_nearest(
    totals: np.ndarray, keys: np.ndarray, low: int, noise: int, neighbours: np.ndarray,
    distances: np.ndarray,
) -> None:  # fmt: skip
    for slot in range(totals.size):
        totals[slot] = lane(rounded(splat(totals[slot], 1), noise), 0)
    for slot in range(totals.size):
        rank, total, position = 0, totals[slot], keys[slot] & low
        for other in range(totals.size):
            earlier = keys[other] & low < position
            rank += (totals[other] < total) | ((totals[other] == total) & earlier)
        if rank < neighbours.size:
            neighbours[rank], distances[rank] = position, total


@inline
def _load_queries(packed: np.ndarray, queries: np.ndarray, block: np.ndarray) -> None:
    """One query to a lane, with both halves of each pair negated."""
    for query in range(LANES):
        row = queries[min(query, queries.size - 1)]
        for pair in range(len(packed)):
            block[pair, query] = item(packed, pair * packed.shape[1] + row)
    for at in range(0, block.size, LANES):
        pairs = load(block, at, LANES)
        store(block, at, ((0 - pairs) & 0xFFFF) | (0 - (pairs & -0x10000)))


@inline
def _smallest_keys(
    packed: np.ndarray, norms: np.ndarray, rows: np.ndarray, block: np.ndarray, low: int,
    keys: np.ndarray,
) -> None:  # fmt: skip
    """The hot loop: eight training rows at a time against a block of queries."""
    worst = splat(np.int32(FAR), LANES)
    for at in range(0, keys.size, LANES):
        store(keys, at, worst)
    for first in range(0, rows.size, 8):
        r0, r1, r2, r3 = _four(rows, first, first + 1, first + 2, first + 3)
        r4, r5, r6, r7 = _four(rows, first + 4, first + 5, first + 6, first + 7)
        a, b, c, d = _spread(_four(norms, r0, r1, r2, r3))
        e, f, g, h = _spread(_four(norms, r4, r5, r6, r7))
        for pair in range(len(packed)):
            query, values = load(block, pair * LANES, LANES), packed[pair]
            a, b, c, d = _add_products((a, b, c, d), query, _four(values, r0, r1, r2, r3))
            e, f, g, h = _add_products((e, f, g, h), query, _four(values, r4, r5, r6, r7))
        # Early rows nearly always get in, and a mispredicted branch costs as much as a merge.
        if first > 6 * keys.size and not any_lane(_least(a, b, c, d, e, f, g, h) <= worst):
            continue
        position = splat(np.int32(first), LANES)
        tile = _tag((a, b, c, d), low, position) + _tag((e, f, g, h), low, position + 4)
        _merge(_sorted(tile), keys)
        worst = load(keys, keys.size - LANES, LANES) | low


@inline
def _four(values: np.ndarray, a: int, b: int, c: int, d: int) -> Any:
    return item(values, a), item(values, b), item(values, c), item(values, d)


@inline
def _spread(four: Any) -> Any:
    a, b, c, d = four
    return splat(a, LANES), splat(b, LANES), splat(c, LANES), splat(d, LANES)


@inline
def _add_products(totals: Any, query: Any, pairs: Any) -> Any:
    return (
        add_pair_products(totals[0], query, pairs[0]),
        add_pair_products(totals[1], query, pairs[1]),
        add_pair_products(totals[2], query, pairs[2]),
        add_pair_products(totals[3], query, pairs[3]),
    )


@inline
def _least(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any) -> Any:
    return minimum(minimum(minimum(a, b), minimum(c, d)), minimum(minimum(e, f), minimum(g, h)))


@inline
def _tag(four: Any, low: int, first: Any) -> Any:
    a, b, c, d = four
    return a & ~low | first, b & ~low | first + 1, c & ~low | first + 2, d & ~low | first + 3


@inline
def _order(a: Any, b: Any) -> Any:
    return minimum(a, b), maximum(a, b)


@inline
def _sorted(tile: Any) -> Any:
    """The 19-comparison sorting network for eight values, in every lane at once."""
    a, b, c, d, e, f, g, h = tile
    (a, c), (b, d), (e, g), (f, h) = _order(a, c), _order(b, d), _order(e, g), _order(f, h)
    (a, e), (b, f), (c, g), (d, h) = _order(a, e), _order(b, f), _order(c, g), _order(d, h)
    (a, b), (c, d), (e, f), (g, h) = _order(a, b), _order(c, d), _order(e, f), _order(g, h)
    (c, e), (d, f) = _order(c, e), _order(d, f)
    (b, e), (d, g) = _order(b, e), _order(d, g)
    (b, c), (d, e), (f, g) = _order(b, c), _order(d, e), _order(f, g)
    return a, b, c, d, e, f, g, h


@inline
def _sorted_bitonic(tile: Any) -> Any:
    """Sort eight values that rise and then fall, or the reverse."""
    a, b, c, d, e, f, g, h = tile
    (a, e), (b, f), (c, g), (d, h) = _order(a, e), _order(b, f), _order(c, g), _order(d, h)
    (a, c), (b, d), (e, g), (f, h) = _order(a, c), _order(b, d), _order(e, g), _order(f, h)
    (a, b), (c, d), (e, f), (g, h) = _order(a, b), _order(c, d), _order(e, f), _order(g, h)
    return a, b, c, d, e, f, g, h


@inline
def _merge(tile: Any, keys: np.ndarray) -> None:
    """Merge a sorted tile into the sorted `keys`, eight slots at a time; the largest fall off."""
    for at in range(0, keys.size, 8 * LANES):
        a, s = _order(load(keys, at, LANES), tile[7])
        b, t = _order(load(keys, at + LANES, LANES), tile[6])
        c, u = _order(load(keys, at + 2 * LANES, LANES), tile[5])
        d, v = _order(load(keys, at + 3 * LANES, LANES), tile[4])
        e, w = _order(load(keys, at + 4 * LANES, LANES), tile[3])
        f, x = _order(load(keys, at + 5 * LANES, LANES), tile[2])
        g, y = _order(load(keys, at + 6 * LANES, LANES), tile[1])
        h, z = _order(load(keys, at + 7 * LANES, LANES), tile[0])
        kept = _sorted_bitonic((a, b, c, d, e, f, g, h))
        for slot in range(8):
            store(keys, at + slot * LANES, kept[slot])
        if at + 8 * LANES == keys.size:
            return
        tile = _sorted_bitonic((s, t, u, v, w, x, y, z))
