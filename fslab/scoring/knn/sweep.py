"""The keys from a tile of queries to a window of training rows that holds all their neighbours.

The window is all rows, unless they are sorted along a column, the axis. Then it grows outwards from
the queries until the axis alone puts all other rows too far away.
"""

from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline
from fslab.scoring.knn.layout import Layout
from fslab.scoring.knn.margins import Margin, moved_distance, moved_key
from fslab.scoring.knn.networks import clear, keep_smallest
from fslab.scoring.knn.order import UNSORTED
from fslab.scoring.knn.shortlist import Selection, Window
from fslab.scoring.knn.tiles import FAR, LANES, PAIRS, Tiles, cell, fill_keys
from fslab.simd import item, lane, largest, load, splat, store, view

QUERY_SPREAD = 3 * LANES  # training rows on either side among which a tile of queries tends to lie


class Queries(NamedTuple):
    """A tile of queries."""

    place: int
    along: Any  # a vector of their coordinates on the axis
    among: int  # a training place near them on the axis


@inline
def locate(singles: Tiles, layout: Layout, edges: np.ndarray, place: int, among: int) -> Queries:
    """The queries at `place`, which lie no lower than the training place `among`."""
    at = cell(singles, place) + (layout.axis + 1) * LANES
    along = view(load(singles.cells, at, LANES), np.float32)
    if layout.axis != UNSORTED:
        while among + 8 < layout.n_rows and item(edges, among >> 3) < lane(along, LANES // 2):
            among += 8
    return Queries(place, along, among)


@inline
def sweep(
    tiles: Tiles,
    margin: Margin,
    layout: Layout,
    edges: np.ndarray,
    queries: Queries,
    span: int,
    k: int,
    selection: Selection,
) -> Window:
    """Fill `selection`, with a vector of keys for each `span` places."""
    keys, best, limits = selection
    shift = 3 if span == 8 else 0  # from places to vectors
    n_vectors = _whole_eights(layout.n_rows) >> shift
    end = _whole_eights(n_vectors)
    first = stop = (queries.among >> shift) & -8
    step = end if layout.axis == UNSORTED else best.size // LANES + (QUERY_SPREAD >> shift & -8)
    lowest, highest = np.float32(-np.inf), np.float32(np.inf)  # where neighbours can lie
    highest_so_far, lowest_to_come = edges[0], edges[1]
    norms = load(tiles.cells, cell(tiles, queries.place), LANES)
    clear(best)
    while first > 0 or stop < end:
        new_first = first - step if first > step else 0
        while (
            new_first < first and item(highest_so_far, ((new_first + 8) * span >> 3) - 1) < lowest
        ):
            new_first += 8
        new_stop = stop + step if stop + step < end else end
        while new_stop > stop and item(lowest_to_come, (new_stop - 8) * span >> 3) > highest:
            new_stop -= 8
        if new_first == first and new_stop == stop:
            break
        if new_first < first:
            fill_keys(tiles, queries.place, new_first * span, first * span, span, keys)
            keep_smallest(keys, new_first, first, span, layout.tag_mask, best)
        last = new_stop if new_stop < n_vectors else n_vectors
        fill_keys(tiles, queries.place, stop * span, last * span, span, keys)
        for spare in range(last, new_stop):
            store(keys, spare * LANES, splat(np.int32(FAR), LANES))
        keep_smallest(keys, stop, new_stop, span, layout.tag_mask, best)
        first, stop = new_first, new_stop
        step *= 2
        if layout.axis != UNSORTED:
            kth = load(best, (k - 1) * LANES, LANES) | layout.tag_mask
            reach = moved_distance(kth, norms, margin, 1)
            reach = reach / layout.pairs_factor if tiles.kind == PAIRS else reach
            lowest, highest = -largest(reach - queries.along), largest(queries.along + reach)
    # A tag hides part of a key, unless it is part of an exact one.
    hidden = span - 1 if margin.is_exact else layout.tag_mask
    store(limits, 0, find_limits(best, k, hidden, norms, margin))
    return Window(first, stop, span, layout.tag_mask)


@inline
def _whole_eights(count: int) -> int:
    return (count + 7) & -8


@inline
def find_limits(best: np.ndarray, k: int, hidden_bits: int, norms: Any, margin: Margin) -> Any:
    """For each lane, the largest key that a neighbour can have, with or without its tag."""
    kth = load(best, (k - 1) * LANES, LANES) | hidden_bits
    return moved_key(kth, norms, margin, 1) | hidden_bits
