"""Euclidean neighbours from 16-bit coordinates, which fit four times as many to a vector.

Rounding moves a distance by a known amount at most. So the screen knows when its k nearest are
the true ones, settles close calls in double precision, and leaves the rest to `knn_exact`.
A key is |t|²/2 - q·t for query q and training row t, with t's position in its low bits.
"""

import math
from typing import NamedTuple

import numpy as np

from fslab.jit import inline, jit
from fslab.scoring.folds import Folds, prepared
from fslab.scoring.knn_exact import add_gap, item, rounded
from fslab.scoring.knn_tiles import LANES, load_queries, load_training, smallest_keys
from fslab.simd import lane, load, splat, store

RADIUS = 32_000  # of the rounded rows, so that coordinates fit 16 bits and keys 32
MAX_WIDTH = 1 << 16  # rounding adds up to sqrt(width) / 2 to that radius


@inline
def slots_needed(k: int, width: int) -> int:
    """Room for the k nearest and for close calls, which multiply with the width; in eights."""
    return (k + 2 + k // 8 + width // 32 + 7) // 8 * 8


class Scratch(NamedTuple):
    """The screen's working arrays."""

    packed: np.ndarray  # (pairs of columns, n) rounded coordinates
    norms: np.ndarray  # (n,) their |t|²/2
    squares: np.ndarray  # (n,)
    tiles: np.ndarray  # a fold's training rows, as `load_training` lays them out
    block: np.ndarray  # (pairs of columns, LANES) queries, flat
    keys: np.ndarray  # (slots, LANES) smallest keys, flat
    limits: np.ndarray  # (LANES,) no row with a larger key can be among the k nearest
    close: np.ndarray  # (slots,) exact distances of one query's close calls
    position_bits: int


@jit
def make_scratch(n_rows: int, n_train: int, width: int, k: int) -> Scratch:
    pairs, slots, position_bits = (width + 1) // 2, slots_needed(k, width), 3
    while 1 << position_bits < n_train + 7:
        position_bits += 1
    # A vector that straddles two cache lines takes twice as long to load.
    vectors = np.empty((pairs + slots) * LANES + 16, np.int32)
    start = -np.int64(vectors.ctypes.data) % 64 // 4
    return Scratch(
        np.empty((pairs, n_rows), np.int32),
        np.empty(n_rows, np.int32),
        np.empty(n_rows),
        np.empty((n_train + 7) * (pairs + 1), np.int32),
        vectors[start : start + pairs * LANES],
        vectors[start + pairs * LANES :],
        np.empty(LANES),
        np.empty(slots),
        position_bits,
    )


@inline
def quantise(
    folds: Folds, preparation: int, chosen: np.ndarray, middle: np.ndarray, grid: np.ndarray,
    scratch: Scratch,
) -> float:  # fmt: skip
    """Round every row into `scratch`, and return the most that a distance can then be off.

    That is 0 where the values lie on a coarse enough grid, and NaN where they are unusable.
    """
    radius = _radius(folds, preparation, chosen, middle, scratch.squares)
    if not 1e-140 < radius < 1e140:
        return np.nan
    steps = 1
    for column in chosen:
        own = grid[preparation, column]
        if steps and own != steps:
            steps = steps * own // math.gcd(steps, own) if max(steps, own) < RADIUS else 0
    # On a grid this coarse the keys are exact, with their low bits free for the position.
    scale, error = float(steps << (scratch.position_bits // 2 + 1)), 0.0
    if not 0 < scale * radius <= RADIUS:
        scale, error = RADIUS / radius, np.sqrt(chosen.size) * 1.001

    norms, n_rows = scratch.norms, folds.labels.size
    for row in range(n_rows):
        norms[row] = 0
    for index, column in enumerate(chosen):
        values, fill = folds.columns[column], folds.fill[preparation, column]
        center, weight = middle[column], folds.weight[preparation, column] * scale
        pairs, is_upper = scratch.packed[index // 2], index % 2 == 1
        for row in range(n_rows):
            coordinate = np.int32(np.rint(prepared(values[row], fill, center, weight)))
            pairs[row] = pairs[row] | coordinate << 16 if is_upper else coordinate & 0xFFFF
            norms[row] += coordinate * coordinate
    for row in range(n_rows):
        norms[row] >>= 1
    return error


@inline
def _radius(
    folds: Folds, preparation: int, chosen: np.ndarray, middle: np.ndarray, squares: np.ndarray
) -> float:
    """How far from the middle the farthest row is."""
    for row in range(squares.size):
        squares[row] = 0.0
    for column in chosen:
        values, fill = folds.columns[column], folds.fill[preparation, column]
        center, weight = middle[column], folds.weight[preparation, column]
        for row in range(squares.size):
            squares[row] += prepared(values[row], fill, center, weight) ** 2
    largest = 0  # as integers, which order alike, vectorise and keep a NaN
    for row in range(squares.size):
        largest = max(largest, np.float64(squares[row]).view(np.int64) & 0x7FFF_FFFF_FFFF_FFFF)
    return np.sqrt(np.int64(largest).view(np.float64))


@inline
def screen(
    folds: Folds, preparation: int, chosen: np.ndarray, train: np.ndarray, test: np.ndarray,
    targets: np.ndarray, scratch: Scratch, error: float, wants_distances: bool, noise: int,
    neighbours: np.ndarray, distances: np.ndarray, pending: np.ndarray,
) -> int:  # fmt: skip
    """Fill the columns of `neighbours` that can be settled; list and count the others."""
    k, low, n_pending = len(neighbours), (1 << scratch.position_bits) - 1, 0
    n_slots = slots_needed(k, chosen.size) if error else (k + 7) // 8 * 8
    packed, norms, limits = scratch.packed[: (chosen.size + 1) // 2], scratch.norms, scratch.limits
    block, keys = scratch.block[: len(packed) * LANES], scratch.keys[: n_slots * LANES]
    load_training(packed, norms, train, scratch.tiles)

    for first in range(0, test.size, LANES):
        queries = test[first : first + LANES]
        load_queries(packed, queries, block)
        smallest_keys(scratch.tiles, train.size, block, low, keys)
        for slot in range(k):
            store(neighbours[slot], first, load(keys, slot * LANES, LANES) & low)
        if not error and not wants_distances:
            continue
        for query in range(queries.size):
            kth_key, half_norm = item(keys, (k - 1) * LANES + query), item(norms, queries[query])
            limits[query] = _key_limit(kth_key | low, half_norm, error) if error else -np.inf
        for query in range(queries.size):
            count = k
            while count < n_slots and item(keys, count * LANES + query) & ~low <= limits[query]:
                count += 1
            if count == k and not wants_distances:
                continue
            if error and count == n_slots:
                pending[n_pending] = first + query
                n_pending += 1
                continue
            own, totals = keys[query : count * LANES : LANES], scratch.close[:count]
            if wants_distances or _matters(
                own, k, low, norms[queries[query]], error, train, targets
            ):
                _measure(folds, preparation, chosen, queries[query], own, low, train, totals)
                _keep_nearest(
                    totals,
                    own,
                    low,
                    noise,
                    neighbours[:, first + query],
                    distances[:, first + query],
                )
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
    folds: Folds, preparation: int, chosen: np.ndarray, query: int, keys: np.ndarray, low: int,
    train: np.ndarray, totals: np.ndarray,
) -> None:  # fmt: skip
    for slot in range(keys.size):
        total, row = 0.0, train[keys[slot] & low]
        for column in chosen:
            at, own = column * folds.labels.size, preparation * len(folds.columns) + column
            fill, center, weight = (
                item(folds.fill, own),
                item(folds.center, own),
                item(folds.weight, own),
            )
            origin = prepared(item(folds.columns, at + query), fill, center, weight)
            gap = origin - prepared(item(folds.columns, at + row), fill, center, weight)
            total = add_gap(total, gap, False)
        totals[slot] = total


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
