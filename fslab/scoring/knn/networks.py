"""Sorting networks that keep the smallest keys of every lane at once, without a branch.

They work on eight vectors at a time, as a tuple, which stays in registers.
"""

from typing import Any

import numpy as np

from fslab.jit import inline, subroutine
from fslab.scoring.knn.tiles import FAR, LANES, least_of_eight
from fslab.simd import any_lane, load, maximum, minimum, splat, store


@inline
def clear(best: np.ndarray) -> None:
    for at in range(0, best.size, LANES):
        store(best, at, splat(np.int32(FAR), LANES))


@subroutine
def keep_smallest(
    keys: np.ndarray, first: int, stop: int, span: int, tag_mask: int, best: np.ndarray
) -> None:
    """Merge the vectors `first:stop` of `keys` into the sorted vectors of `best`.

    Both come in eights. Vector i stands for `span` rows from place i * span, and that place
    replaces the bits of `tag_mask` in its keys.
    """
    smallest = _load_eight(best, 0)
    for index in range(first, stop, 8):
        new = _load_eight(keys, index * LANES)
        if best.size > 8 * LANES:
            largest_kept = load(best, best.size - LANES, LANES) | tag_mask
            if not any_lane(least_of_eight(new) <= largest_kept):
                continue
        smallest, rest = _halves(smallest, _sorted(_tagged(new, index * span, span, tag_mask)))
        smallest = _sorted_bitonic(smallest)
        for at in range(8 * LANES, best.size, 8 * LANES):
            held, rest = _halves(_load_eight(best, at), _sorted_bitonic(rest))
            _store_eight(best, at, _sorted_bitonic(held))
    _store_eight(best, 0, smallest)


@inline
def _tagged(eight: Any, place: int, span: int, tag_mask: int) -> Any:
    a, b, c, d, e, f, g, h = eight
    high, tag = ~tag_mask, splat(np.int32(place), LANES)
    a, b = a & high | tag, b & high | tag + span
    c, d = c & high | tag + 2 * span, d & high | tag + 3 * span
    e, f = e & high | tag + 4 * span, f & high | tag + 5 * span
    g, h = g & high | tag + 6 * span, h & high | tag + 7 * span
    return a, b, c, d, e, f, g, h


@inline
def _order(a: Any, b: Any) -> Any:
    return minimum(a, b), maximum(a, b)


@inline
def _sorted(eight: Any) -> Any:
    """The 19-comparison sorting network for eight values, in every lane at once."""
    a, b, c, d, e, f, g, h = eight
    (a, c), (b, d), (e, g), (f, h) = _order(a, c), _order(b, d), _order(e, g), _order(f, h)
    (a, e), (b, f), (c, g), (d, h) = _order(a, e), _order(b, f), _order(c, g), _order(d, h)
    (a, b), (c, d), (e, f), (g, h) = _order(a, b), _order(c, d), _order(e, f), _order(g, h)
    (c, e), (d, f) = _order(c, e), _order(d, f)
    (b, e), (d, g) = _order(b, e), _order(d, g)
    (b, c), (d, e), (f, g) = _order(b, c), _order(d, e), _order(f, g)
    return a, b, c, d, e, f, g, h


@inline
def _sorted_bitonic(eight: Any) -> Any:
    """Sort eight values that rise and then fall, or the reverse."""
    a, b, c, d, e, f, g, h = eight
    (a, e), (b, f), (c, g), (d, h) = _order(a, e), _order(b, f), _order(c, g), _order(d, h)
    (a, c), (b, d), (e, g), (f, h) = _order(a, c), _order(b, d), _order(e, g), _order(f, h)
    (a, b), (c, d), (e, f), (g, h) = _order(a, b), _order(c, d), _order(e, f), _order(g, h)
    return a, b, c, d, e, f, g, h


@inline
def _halves(eight: Any, other: Any) -> Any:
    """The eight smaller and the eight larger values of two sorted tuples, each in bitonic order."""
    (a, s), (b, t) = _order(eight[0], other[7]), _order(eight[1], other[6])
    (c, u), (d, v) = _order(eight[2], other[5]), _order(eight[3], other[4])
    (e, w), (f, x) = _order(eight[4], other[3]), _order(eight[5], other[2])
    (g, y), (h, z) = _order(eight[6], other[1]), _order(eight[7], other[0])
    return (a, b, c, d, e, f, g, h), (s, t, u, v, w, x, y, z)


@inline
def _load_eight(keys: np.ndarray, at: int) -> Any:
    a, b = load(keys, at, LANES), load(keys, at + LANES, LANES)
    c, d = load(keys, at + 2 * LANES, LANES), load(keys, at + 3 * LANES, LANES)
    e, f = load(keys, at + 4 * LANES, LANES), load(keys, at + 5 * LANES, LANES)
    g, h = load(keys, at + 6 * LANES, LANES), load(keys, at + 7 * LANES, LANES)
    return a, b, c, d, e, f, g, h


@inline
def _store_eight(keys: np.ndarray, at: int, eight: Any) -> None:
    for index in range(8):
        store(keys, at + index * LANES, eight[index])
