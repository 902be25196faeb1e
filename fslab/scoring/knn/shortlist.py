"""From the keys of a tile of queries to each query's shortlist of possible neighbours."""

from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline, subroutine
from fslab.scoring.knn.margins import Margin, moved_key
from fslab.scoring.knn.tiles import FAR, LANE_NUMBERS, LANES, Tiles, group_keys
from fslab.simd import (
    count_lanes,
    gather,
    item,
    lane,
    lane_bits,
    load,
    permute,
    splat,
    store,
)

# For each set of eight lanes, as bits: the lanes in the set and then the others, four bits to each.
# Unpacked by a vector shift, they make one shuffle, where LLVM would read a plain row lane by lane.
_SHIFTS = 4 * np.arange(8, dtype=np.int32)
_IS_ABSENT = ~np.arange(256)[:, None] >> np.arange(8) & 1
_SET_FIRST = (np.argsort(_IS_ABSENT, kind="stable") << _SHIFTS).sum(axis=1).astype(np.int32)


class Selection(NamedTuple):
    """The keys of a tile of queries, one query to a lane. Each array is flat."""

    keys: np.ndarray  # a vector for each place, or for each eight places
    best: np.ndarray  # the smallest, in order, each tagged with its place
    limits: np.ndarray  # one vector: no neighbour has a larger key


class Window(NamedTuple):
    """The vectors of `Selection.keys` that have been filled. They come in eights."""

    first: int
    stop: int
    span: int  # places to a vector
    tag_mask: int


class Shortlist(NamedTuple):
    """Rows among which a query's neighbours must be. Each array has eight spare entries."""

    places: np.ndarray  # int32
    keys: np.ndarray  # int32
    distances: np.ndarray  # float64, once measured


@inline
def append(
    places: np.ndarray, keys: np.ndarray, count: int, new_places: Any, new_keys: Any, limit: int
) -> int:
    """List those of eight rows whose keys are within `limit`. Returns the new count."""
    lanes = item(_SET_FIRST, lane_bits(new_keys <= limit)) >> load(_SHIFTS, 0, 8) & 7
    store(places, count, permute(new_places, lanes))
    store(keys, count, permute(new_keys, lanes))
    return count + count_lanes(new_keys <= limit)


@inline
def list_within_limit(
    selection: Selection, window: Window, own: int, places: np.ndarray, keys: np.ndarray
) -> int:
    """List the places whose keys are within the limit of the lane `own`, and count them."""
    limit, count = item(selection.limits, own), 0
    if item(selection.best, selection.best.size - LANES + own) > limit:
        while item(selection.best, count * LANES + own) <= limit:
            place = item(selection.best, count * LANES + own) & window.tag_mask
            places[np.uint64(count)] = place
            if window.span == 1:
                keys[np.uint64(count)] = item(selection.keys, place * LANES + own)
            count += 1
        return count
    eight = load(LANE_NUMBERS, 0, 8)
    for index in range(window.first, window.stop, 8):
        own_keys = gather(selection.keys, index * LANES + own, eight * LANES)
        count = append(places, keys, count, (eight + index) * window.span, own_keys, limit)
    return count


@subroutine
def open_groups(
    tiles: Tiles, query: int, limit: int, groups: np.ndarray, n_groups: int, shortlist: Shortlist
) -> int:
    """List the rows within `limit` among the eight from each of the places in `groups`."""
    count = 0
    for index in range(n_groups):
        first = item(groups, index)
        places, keys = load(LANE_NUMBERS, 0, 8) + first, group_keys(tiles, query, first)
        count = append(shortlist.places, shortlist.keys, count, places, keys, limit)
    return count


@subroutine
def narrow(shortlist: Shortlist, count: int, k: int, norm: int, margin: Margin) -> tuple[int, int]:
    """Drop the rows that cannot be neighbours, and move those that must be to the front.

    Returns how many must be, and how many remain.
    """
    places, keys = shortlist.places, shortlist.keys
    kth = splat(np.int32(_kth_smallest(keys, count, k)), LANES)
    norms = splat(np.int32(norm), LANES)
    upper = lane(moved_key(kth, norms, margin, 1), 0)
    n_kept = 0
    for at in range(0, count, 8):
        n_kept = append(places, keys, n_kept, load(places, at, 8), load(keys, at, 8), upper)
    if n_kept == k:
        return k, k
    lower = lane(moved_key(kth, norms, margin, -1), 0)
    n_sure = 0
    for index in range(n_kept):
        if item(keys, index) < lower:
            sure, first = np.uint64(index), np.uint64(n_sure)
            places[sure], places[first] = places[first], places[sure]
            n_sure += 1
    return n_sure, n_kept


@inline
def _kth_smallest(keys: np.ndarray, count: int, k: int) -> int:
    """Try the keys as pivots, from the k-th, since they come roughly in order."""
    store(keys, count, splat(np.int32(FAR), 8))
    too_low, too_high, index = -FAR, FAR, k - 1
    while True:
        pivot = item(keys, index)
        index = index + 1 if index + 1 < count else 0
        if too_low < pivot < too_high:
            n_below = n_up_to = 0
            for at in range(0, count, 8):
                n_below += count_lanes(load(keys, at, 8) < pivot)
                n_up_to += count_lanes(load(keys, at, 8) <= pivot)
            if n_below < k <= n_up_to:
                return pivot
            too_low, too_high = (pivot, too_high) if n_up_to < k else (too_low, pivot)
