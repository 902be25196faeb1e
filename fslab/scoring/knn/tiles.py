"""Estimated distances, from coordinates in single precision or in 16 bits.

A fold's training rows and then its queries each have a *place*. A *tile* holds LANES places: a
vector of their norms, then a vector for each column, or for each pair of 16-bit columns. An
estimate is a *key*: an int32 that grows with the distance from its query.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline, subroutine
from fslab.scoring.knn.columns import MAX_GRID, Subset, prepare
from fslab.simd import (
    REGISTER_BYTES,
    add_pair_products,
    convert,
    count_lanes,
    gather,
    item,
    largest,
    load,
    maximum,
    minimum,
    rough_fma,
    splat,
    store,
    view,
    where,
)

LANES = REGISTER_BYTES // 4
FAR = np.iinfo(np.int32).max  # the key of no row
LANE_NUMBERS = np.arange(LANES, dtype=np.int32)

# Kinds of key. SQUARES and ABSOLUTES are the bits of a float32 sum over the columns. PAIRS, twice
# as quick, is |t|²/2 - q·t in 16-bit coordinates, for the query q and the training row t.
SQUARES, ABSOLUTES, PAIRS = range(3)

EXTENT = 2.0**40  # of single-precision coordinates: squares neither overflow nor soon underflow
EXPONENT_BITS = 0x7FF << 52
OUTSIDE = 1e30  # the coordinate of a place with no row
RADIUS = 32_000  # of 16-bit rows, so that a key fits 32 bits
SLAB = 1024  # columns summed in one run, so that rounding errors cannot pile up


class Tiles(NamedTuple):
    cells: np.ndarray  # int32, which may hold the bits of float32
    depth: int  # vectors in a tile, after the norms
    kind: int


@inline
def cell(tiles: Tiles, place: int) -> int:
    """Where a place's norm is. Its coordinates follow, LANES apart."""
    return (place & -LANES) * (tiles.depth + 1) + (place & (LANES - 1))


@inline
def whole_tiles(n_places: int) -> int:
    return (n_places + LANES - 1) & -LANES


@inline
def choose_scale(subset: Subset) -> float:
    """A power of two that brings the coordinates near `EXTENT`.

    For values too large or too small to square it is 0, so that all keys are equal.
    """
    extent = 0.0
    for index in range(subset.chosen.size):
        own = subset.recipes[np.uint64(item(subset.chosen, index))].extent
        extent = extent if own <= extent else own
    if not 1e-140 < extent < 1e140:
        return 0.0
    return np.int64(np.float64(EXTENT / extent).view(np.int64) & EXPONENT_BITS).view(np.float64)


@subroutine
def lay_out(
    subset: Subset, scale: float, rows: np.ndarray, n_places: int, cells: np.ndarray
) -> None:
    """Fill `cells` with tiles of the table's `rows`, in single precision."""
    columns, recipes, chosen = subset
    for place in range(0, n_places, LANES):
        store(cells, place * (chosen.size + 1), splat(np.int32(0), LANES))
    for index in range(chosen.size):
        recipe, column_start = recipes[chosen[index]], chosen[index] * columns.shape[1]
        fill, center = recipe.fill, recipe.center
        weight, origin = recipe.weight * scale, recipe.origin * scale
        for place in range(0, n_places, LANES):
            values = read_rows(columns, column_start, rows, place)
            singles = convert(prepare(values, fill, center, weight) - origin, np.float32)
            at = place * (chosen.size + 1)
            norms = rough_fma(singles, singles, view(load(cells, at, LANES), np.float32))
            store(cells, at, view(norms, np.int32))
            store(cells, at + (index + 1) * LANES, view(singles, np.int32))


@inline
def read_rows(cells: np.ndarray, start: int, rows: np.ndarray, place: int) -> Any:
    """A tile of the column that begins at `cells.flat[start]`. A run of rows is one load."""
    wanted, first = load(rows, place, LANES), item(rows, place)
    if count_lanes(wanted == load(LANE_NUMBERS, 0, LANES) + first) == LANES:
        return load(cells, start + first, LANES)
    return gather(cells, start, wanted)


@inline
def place_rows(source: np.ndarray, start: int, stop: int, rows: np.ndarray, first: int) -> None:
    """Put `source[start:stop]` in the places from `first`. The last of them fills its tile."""
    for index in range(stop - start):
        rows[np.uint64(first + index)] = item(source, start + index)
    store(rows, first + stop - start, splat(item(source, stop - 1), LANES))


@inline
def tag_mask_for(n_places: int) -> int:
    """Enough low bits to tag a key with its place."""
    mask = 7
    while mask < n_places - 1:
        mask = 2 * mask + 1
    return mask


@inline
def hide_spare_places(tiles: Tiles, n_rows: int) -> None:
    """Move the places that pad the last tile of training rows out of every query's reach."""
    at = cell(tiles, (n_rows - 1) & -LANES) + LANES
    is_row = load(LANE_NUMBERS, 0, LANES) <= (n_rows - 1) & (LANES - 1)
    outside = view(splat(np.float32(OUTSIDE), LANES), np.int32)
    store(tiles.cells, at, where(is_row, load(tiles.cells, at, LANES), outside))


@inline
def radius(tiles: Tiles, n_places: int) -> float:
    """How far from the origin the farthest row is."""
    norms = splat(np.float32(1), LANES)
    for place in range(0, n_places, LANES):
        norms = maximum(norms, view(load(tiles.cells, cell(tiles, place), LANES), np.float32))
    return math.sqrt(largest(norms))


@inline
def common_grid(subset: Subset) -> int:
    """The steps to a unit of a grid on which all the columns lie; 0 if there is none."""
    steps = 1
    for index in range(subset.chosen.size):
        own = subset.recipes[subset.chosen[index]].grid
        if own == 0 or steps > MAX_GRID:
            return 0
        divisor, rest = steps, own
        while rest > 1 and rest != divisor:
            divisor, rest = rest, divisor % rest
        steps *= own // (rest if rest else divisor)
    return steps


@inline
def pack(
    singles: Tiles, pairs: Tiles, n_rows: int, n_places: int, factor: float, place_mask: int
) -> None:
    """Round `singles` times `factor` into `pairs`, with |t|²/2 for norms and the queries negated.

    The bits of `place_mask` in a training row's norm take its place.
    """
    for first in range(0, n_places, LANES):
        source, target = cell(singles, first), cell(pairs, first)
        places = load(LANE_NUMBERS, 0, LANES) + first
        is_spare = (places >= n_rows) & (places < whole_tiles(n_rows))
        factors = where(is_spare, 0.0, splat(np.float32(factor), LANES))
        if first >= n_rows:
            factors, place_mask = 0.0 - factors, 0
        norms = splat(np.int32(0), LANES)
        for index in range(pairs.depth):
            at = source + (2 * index + 1) * LANES
            pair = _rounded(singles.cells, at, factors) & 0xFFFF
            if 2 * index + 1 < singles.depth:
                pair |= _rounded(singles.cells, at + LANES, factors) << 16
            store(pairs.cells, target + (index + 1) * LANES, pair)
            norms = add_pair_products(norms, pair, pair)
        store(pairs.cells, target, where(is_spare, FAR, norms >> 1 | places & place_mask))


@inline
def _rounded(cells: np.ndarray, at: int, factors: Any) -> Any:
    return convert(view(load(cells, at, LANES), np.float32) * factors, np.int32)


@subroutine
def fill_keys(tiles: Tiles, query: int, first: int, stop: int, span: int, keys: np.ndarray) -> None:
    """Keys from the tile of queries at place `query` to the training places `first:stop`.

    Each vector of `keys` stands for `span` places: one, or the nearest of eight.
    """
    # Each kind is a constant in its own call, so that no test remains in the inner loop.
    if tiles.kind == PAIRS:
        _fill_keys(tiles, PAIRS, query, first, stop, span, keys)
    elif tiles.kind == SQUARES:
        _fill_keys(tiles, SQUARES, query, first, stop, span, keys)
    else:
        _fill_keys(tiles, ABSOLUTES, query, first, stop, span, keys)


@inline
def _fill_keys(
    tiles: Tiles, kind: int, query: int, first: int, stop: int, span: int, keys: np.ndarray
) -> None:
    cells, depth, queries = tiles.cells, tiles.depth, cell(tiles, query)
    for slab in range(0, depth, SLAB):
        slab_end = depth if depth < slab + SLAB else slab + SLAB
        for place in range(first, stop, 8):
            at = cell(tiles, place)
            low, high = _start_four(cells, at, kind), _start_four(cells, at + 4, kind)
            offset = slab * LANES
            while offset < slab_end * LANES:
                offset += LANES
                vector = load(cells, queries + offset, LANES)
                low = _add_four(low, vector, cells, at + offset, kind)
                high = _add_four(high, vector, cells, at + offset + 4, kind)
            if span == 8:
                store(keys, place // 8 * LANES, least_of_eight(low + high))
            else:
                _store_four(keys, place * LANES, low, kind != PAIRS and slab > 0)
                _store_four(keys, (place + 4) * LANES, high, kind != PAIRS and slab > 0)


@inline
def group_keys(tiles: Tiles, query: int, first: int) -> Any:
    """The keys from the one query at place `query` to the eight places from `first`."""
    cells, at, query_at = tiles.cells, cell(tiles, first), cell(tiles, query)
    keys = load(cells, at, 8) if tiles.kind == PAIRS else splat(np.int32(0), 8)
    offset = 0
    while offset < tiles.depth * LANES:
        offset += LANES
        keys = add_column(
            keys, load(cells, at + offset, 8), item(cells, query_at + offset), tiles.kind
        )
    return keys


@inline
def add_column(keys: Any, vector: Any, scalar: Any, kind: int) -> Any:
    if kind == PAIRS:
        return add_pair_products(keys, vector, scalar)
    gap = view(vector, np.float32) - np.int32(scalar).view(np.float32)
    total = view(keys, np.float32)
    return view(rough_fma(gap, gap, total) if kind == SQUARES else total + abs(gap), np.int32)


@inline
def _start_four(cells: np.ndarray, at: int, kind: int) -> Any:
    if kind != PAIRS:
        zero = splat(np.int32(0), LANES)
        return zero, zero, zero, zero
    a, b = splat(item(cells, at), LANES), splat(item(cells, at + 1), LANES)
    return a, b, splat(item(cells, at + 2), LANES), splat(item(cells, at + 3), LANES)


@inline
def _add_four(four: Any, vector: Any, cells: np.ndarray, at: int, kind: int) -> Any:
    return (
        add_column(four[0], vector, item(cells, at), kind),
        add_column(four[1], vector, item(cells, at + 1), kind),
        add_column(four[2], vector, item(cells, at + 2), kind),
        add_column(four[3], vector, item(cells, at + 3), kind),
    )


@inline
def _store_four(keys: np.ndarray, at: int, four: Any, accumulates: bool) -> None:
    for index in range(4):
        new = four[index]
        if accumulates:
            earlier = view(load(keys, at + index * LANES, LANES), np.float32)
            new = view(earlier + view(new, np.float32), np.int32)
        store(keys, at + index * LANES, new)


@inline
def least_of_eight(eight: Any) -> Any:
    a, b, c, d, e, f, g, h = eight
    return minimum(minimum(minimum(a, b), minimum(c, d)), minimum(minimum(e, f), minimum(g, h)))
