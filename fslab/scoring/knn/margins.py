"""How far a key can mislead. Rows whose keys differ by more than this are in their true order."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import int64

from fslab.jit import inline
from fslab.scoring.knn.tiles import ABSOLUTES, PAIRS, SLAB, SQUARES
from fslab.simd import convert, maximum, minimum, sqrt, view

EPSILON = 2.0**-23  # two roundings in single precision
SPARE_ROUNDINGS = 16  # for the coordinates, and for the arithmetic in this file
LARGEST_HALF_SQUARE = 2.1e9  # of a 16-bit distance; it still fits 32 bits


class Margin(NamedTuple):
    """Two estimated distances can be off from each other by the sum of three terms."""

    kind: int
    per_distance: float
    per_norm: float  # of the query, since coordinates are rounded in proportion to their size
    fixed: float
    is_exact: bool  # the keys are exact, and their places already settle ties


@inline
def single_margin(kind: int, width: int, scale: float) -> Margin:
    additions = width if width <= SLAB else SLAB + width // SLAB
    underflow = 1e-15 + 1e-150 * scale  # in single precision, and in the definition's double
    if kind == SQUARES:
        return Margin(
            kind, (additions / 2 + SPARE_ROUNDINGS) * EPSILON, 2.1 * EPSILON, underflow, False
        )
    per_norm = 2.1 * EPSILON * math.sqrt(width)
    return Margin(kind, (additions + SPARE_ROUNDINGS) * EPSILON, per_norm, underflow, False)


@inline
def pairs_margin(width: int, is_exact: bool) -> Margin:
    """Each distance has two rows, whose every coordinate is off by up to a half."""
    return Margin(int64(PAIRS), SPARE_ROUNDINGS * EPSILON, 0.0, 2.02 * math.sqrt(width), is_exact)


@inline
def moved_distance(keys: Any, norms: Any, margin: Margin, sign: int) -> Any:
    """The distances behind `keys`, from queries with `norms`, plus `sign` times the margin."""
    if margin.kind == PAIRS:  # halving the two norms has lost up to 1
        distances = sqrt(maximum(convert(keys + norms + sign, np.float32) * 2.0, 0.0))
        return distances * (1 + sign * margin.per_distance) + sign * margin.fixed
    distances = view(keys, np.float32)
    distances = sqrt(distances) if margin.kind == SQUARES else distances
    offsets = sqrt(view(norms, np.float32)) * margin.per_norm + margin.fixed
    return distances * (1 + sign * margin.per_distance) + offsets * sign


@inline
def moved_key(keys: Any, norms: Any, margin: Margin, sign: int) -> Any:
    """With `sign` 1, no row with a larger key can be as near; with -1, all smaller are nearer."""
    if margin.is_exact:
        return keys
    distances = maximum(moved_distance(keys, norms, margin, sign), 0.0)
    if margin.kind == PAIRS:
        half_squares = minimum(distances * distances * 0.5, LARGEST_HALF_SQUARE)
        return convert(half_squares, np.int32) - norms + 2 * sign
    return view(distances if margin.kind == ABSOLUTES else distances * distances, np.int32)
