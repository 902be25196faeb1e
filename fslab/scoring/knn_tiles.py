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
    worst = splat(np.int32(FAR), LANES)
    best = (worst, worst, worst, worst, worst, worst, worst, worst)
    for slot in range(8, keys.size // LANES):
        store(keys, slot * LANES, worst)
    at = 0
    for first in range(0, n_rows, 8):
        a, b, c, d = _spread(_four(tiles, at, at + 1, at + 2, at + 3))
        e, f, g, h = _spread(_four(tiles, at + 4, at + 5, at + 6, at + 7))
        at += 8
        for pair in range(block.size // LANES):
            query = load(block, pair * LANES, LANES)
            a, b, c, d = _add_products((a, b, c, d), query, tiles, at)
            e, f, g, h = _add_products((e, f, g, h), query, tiles, at + 4)
            at += 8
        # Early rows nearly always get in, and a mispredicted branch costs as much as a merge.
        if first > 12 * keys.size and not any_lane(_least(a, b, c, d, e, f, g, h) <= worst):
            continue
        position = splat(np.int32(first), LANES)
        tile = _sorted(_tag((a, b, c, d), low, position) + _tag((e, f, g, h), low, position + 4))
        if keys.size == 8 * LANES:
            best = _sorted_bitonic(_halves(best, tile)[0])
            worst = best[7] | low
        else:
            best = _merge_deep(best, tile, keys)
            worst = load(keys, keys.size - LANES, LANES) | low
    _store_tile(keys, 0, best)


@inline
def _four(values: np.ndarray, a: int, b: int, c: int, d: int) -> Any:
    return item(values, a), item(values, b), item(values, c), item(values, d)


@inline
def _spread(four: Any) -> Any:
    a, b, c, d = four
    return splat(a, LANES), splat(b, LANES), splat(c, LANES), splat(d, LANES)


@inline
def _add_products(totals: Any, query: Any, tiles: np.ndarray, at: int) -> Any:
    return (
        add_pair_products(totals[0], query, item(tiles, at)),
        add_pair_products(totals[1], query, item(tiles, at + 1)),
        add_pair_products(totals[2], query, item(tiles, at + 2)),
        add_pair_products(totals[3], query, item(tiles, at + 3)),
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
