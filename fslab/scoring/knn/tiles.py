"""The screen's hot loop: a vector of queries against eight training rows at a time.

A tile is a tuple of eight vectors of keys, and stays in registers.
"""

from typing import Any

import numpy as np

from fslab.jit import inline
from fslab.simd import (
    REGISTER_BYTES,
    add_pair_products,
    any_lane,
    item,
    load,
    maximum,
    minimum,
    splat,
    store,
)

LANES = REGISTER_BYTES // 4
FAR = np.iinfo(np.int32).max


@inline
def load_training(
    packed: np.ndarray, norms: np.ndarray, train: np.ndarray, tiles: np.ndarray
) -> None:
    """Lay the rows out in the order of reading: eight norms, then eight of each pair, and again."""
    depth, n_rows = len(packed) + 1, packed.shape[1]
    for position in range((train.size + 7) // 8 * 8):
        at, is_row = (position & ~7) * depth + (position & 7), position < train.size
        row = item(train, position) if is_row else 0
        store(tiles, at, load(norms, row, 1) if is_row else splat(np.int32(FAR), 1))
        for pair in range(depth - 1):
            store(tiles, at + 8 + 8 * pair, load(packed, pair * n_rows + row, 1) * is_row)


@inline
def load_queries(packed: np.ndarray, queries: np.ndarray, block: np.ndarray) -> None:
    """One query to a lane, with both halves of each pair negated."""
    for query in range(LANES):
        row = item(queries, query)
        for pair in range(len(packed)):
            store(block, pair * LANES + query, load(packed, pair * packed.shape[1] + row, 1))
    for at in range(0, len(packed) * LANES, LANES):
        pairs = load(block, at, LANES)
        store(block, at, ((0 - pairs) & 0xFFFF) | (0 - (pairs & -0x10000)))


@inline
def smallest_keys(
    tiles: np.ndarray, n_rows: int, block: np.ndarray, low: int, keys: np.ndarray
) -> None:
    """Fill `keys` with each query's smallest, in order."""
    far = splat(np.int32(FAR), LANES)
    best = held = (far, far, far, far, far, far, far, far)
    if keys.size == 8 * LANES:
        for first in range(0, n_rows, 8):
            # Merging runs a tile behind, so that the processor overlaps it with the products.
            tile = _products(tiles, first, block)
            best = _sorted_bitonic(_halves(best, _sorted(held))[0])
            held = _tagged(tile, low, first)
        best = _sorted_bitonic(_halves(best, _sorted(held))[0])
    else:
        for slot in range(8, keys.size // LANES):
            store(keys, slot * LANES, far)
        for first in range(0, n_rows, 8):
            tile = _products(tiles, first, block)
            if any_lane(_least(tile) <= load(keys, keys.size - LANES, LANES) | low):
                best = _merge_deep(best, _sorted(_tagged(tile, low, first)), keys)
    _store_tile(keys, 0, best)


@inline
def _products(tiles: np.ndarray, first: int, block: np.ndarray) -> Any:
    """The tile of eight training rows from `first`, not yet tagged with their positions."""
    at = first * (block.size // LANES + 1)
    a, b, c, d = _spread(tiles, at)
    e, f, g, h = _spread(tiles, at + 4)
    for pair in range(block.size // LANES):
        query, at = load(block, pair * LANES, LANES), at + 8
        a, b, c, d = _add_products((a, b, c, d), query, tiles, at)
        e, f, g, h = _add_products((e, f, g, h), query, tiles, at + 4)
    return a, b, c, d, e, f, g, h


@inline
def _spread(tiles: np.ndarray, at: int) -> Any:
    a, b = splat(item(tiles, at), LANES), splat(item(tiles, at + 1), LANES)
    return a, b, splat(item(tiles, at + 2), LANES), splat(item(tiles, at + 3), LANES)


@inline
def _add_products(totals: Any, query: Any, tiles: np.ndarray, at: int) -> Any:
    return (
        add_pair_products(totals[0], query, item(tiles, at)),
        add_pair_products(totals[1], query, item(tiles, at + 1)),
        add_pair_products(totals[2], query, item(tiles, at + 2)),
        add_pair_products(totals[3], query, item(tiles, at + 3)),
    )


@inline
def _least(tile: Any) -> Any:
    a, b, c, d, e, f, g, h = tile
    return minimum(minimum(minimum(a, b), minimum(c, d)), minimum(minimum(e, f), minimum(g, h)))


@inline
def _tagged(tile: Any, low: int, first: int) -> Any:
    """Put each row's position in the `low` bits of its keys."""
    (a, b, c, d, e, f, g, h), high, at = tile, ~low, splat(np.int32(first), LANES)
    a, b, c, d = a & high | at, b & high | at + 1, c & high | at + 2, d & high | at + 3
    e, f, g, h = e & high | at + 4, f & high | at + 5, g & high | at + 6, h & high | at + 7
    return a, b, c, d, e, f, g, h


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
def _halves(tile: Any, other: Any) -> Any:
    """The eight smaller and the eight larger values of two sorted tiles, each in bitonic order."""
    (a, s), (b, t) = _order(tile[0], other[7]), _order(tile[1], other[6])
    (c, u), (d, v) = _order(tile[2], other[5]), _order(tile[3], other[4])
    (e, w), (f, x) = _order(tile[4], other[3]), _order(tile[5], other[2])
    (g, y), (h, z) = _order(tile[6], other[1]), _order(tile[7], other[0])
    return (a, b, c, d, e, f, g, h), (s, t, u, v, w, x, y, z)


@inline
def _merge_deep(best: Any, tile: Any, keys: np.ndarray) -> Any:
    """Merge `tile` into `best`, and pass what falls off down through the later tiles of `keys`."""
    best, rest = _halves(best, tile)
    for at in range(8 * LANES, keys.size, 8 * LANES):
        held = _load_four(keys, at) + _load_four(keys, at + 4 * LANES)
        held, rest = _halves(held, _sorted_bitonic(rest))
        _store_tile(keys, at, _sorted_bitonic(held))
    return _sorted_bitonic(best)


@inline
def _load_four(keys: np.ndarray, at: int) -> Any:
    a, b = load(keys, at, LANES), load(keys, at + LANES, LANES)
    return a, b, load(keys, at + 2 * LANES, LANES), load(keys, at + 3 * LANES, LANES)


@inline
def _store_tile(keys: np.ndarray, at: int, tile: Any) -> None:
    for slot in range(8):
        store(keys, at + slot * LANES, tile[slot])
