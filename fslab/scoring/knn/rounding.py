"""The screen's working arrays, and the table's rows rounded to 16-bit coordinates in them."""

import math
from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline, jit
from fslab.scoring.folds import Folds, prepared
from fslab.scoring.knn.tiles import LANES

RADIUS = 32_000  # of the rounded rows, so that coordinates fit 16 bits and keys 32
MAX_WIDTH = 1 << 16  # rounding adds up to sqrt(width) / 2 to that radius
RETRY_SLOTS = 96


@inline
def slots_needed(k: int, width: int) -> int:
    """Room for the k nearest and for close calls, which multiply with the width; in eights."""
    return (k + 2 + k // 8 + width // 200 + 7) // 8 * 8


class Scratch(NamedTuple):
    """The screen's working arrays."""

    packed: np.ndarray  # (pairs of columns, n) rounded coordinates
    norms: np.ndarray  # (n,) their |t|²/2
    spare: np.ndarray  # (n,)
    tiles: np.ndarray  # a fold's training rows, as `load_training` lays them out
    queries: np.ndarray  # (LANES,) rows of the table
    block: np.ndarray  # (pairs of columns, LANES) their coordinates, flat
    keys: np.ndarray  # (slots, LANES) their smallest keys, flat
    limits: np.ndarray  # (LANES,) no row with a larger key can be among the k nearest
    calls: np.ndarray  # (4, calls) close calls: query, training position, and the table row of each
    totals: np.ndarray  # (calls,) their exact distances
    position_bits: int


@jit
def make_scratch(n_rows: int, n_train: int, width: int, k: int) -> Scratch:
    pairs, slots, position_bits = (width + 1) // 2, slots_needed(k, width) + RETRY_SLOTS, 3
    while 1 << position_bits < n_train + 7:
        position_bits += 1
    # A vector that straddles two cache lines takes twice as long to load.
    vectors = np.empty((pairs + slots) * LANES + 16, np.int32)
    start, n_calls = -np.int64(vectors.ctypes.data) % 64 // 4, LANES * slots + 4 * n_rows
    return Scratch(
        np.empty((pairs, n_rows), np.int32),
        np.empty(n_rows, np.int32),
        np.empty(n_rows),
        np.empty((n_train + 7) * (pairs + 1), np.int32),
        np.empty(LANES, np.int32),
        vectors[start : start + pairs * LANES],
        vectors[start + pairs * LANES :],
        np.empty(LANES),
        np.empty((4, n_calls), np.int32),
        np.empty(n_calls),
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
    radius = _radius(folds, preparation, chosen, middle, scratch.spare)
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

    # Close calls abound on a wide table, so there it pays to know the true rounding errors.
    norms, slips, n_rows, is_wide = (
        scratch.norms,
        scratch.spare,
        folds.labels.size,
        chosen.size > 64,
    )
    for row in range(n_rows):
        norms[row] = slips[row] = 0
    for index, column in enumerate(chosen):
        values, fill = folds.columns[column], folds.fill[preparation, column]
        center, weight = middle[column], folds.weight[preparation, column] * scale
        pairs, is_upper = scratch.packed[index // 2], index % 2 == 1
        for row in range(n_rows):
            exact = prepared(values[row], fill, center, weight)
            coordinate = np.int32(np.rint(exact))
            pairs[row] = pairs[row] | coordinate << 16 if is_upper else coordinate & 0xFFFF
            norms[row] += coordinate * coordinate
            if is_wide:
                slips[row] += (exact - coordinate) ** 2
    for row in range(n_rows):
        norms[row] >>= 1
    return 2.001 * _longest(slips) + 0.001 if error and is_wide else error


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
    return _longest(squares)


@inline
def _longest(squares: np.ndarray) -> float:
    largest: Any = np.int64(0)  # as integers, which order alike, vectorise and keep a NaN
    for row in range(squares.size):
        largest = max(largest, np.float64(squares[row]).view(np.int64) & 0x7FFF_FFFF_FFFF_FFFF)
    return np.sqrt(np.int64(largest).view(np.float64))
