"""One subset's rows in one fold, laid out for the search, and the memory that it works in."""

from typing import NamedTuple

import numpy as np
from numba import int64

from fslab.jit import inline, subroutine
from fslab.scoring.knn.columns import Subset
from fslab.scoring.knn.order import UNSORTED
from fslab.scoring.knn.shortlist import Selection, Shortlist
from fslab.scoring.knn.tiles import (
    ABSOLUTES,
    LANES,
    PAIRS,
    RADIUS,
    SLAB,
    SQUARES,
    Tiles,
    cell,
    common_grid,
    pack,
    radius,
)
from fslab.scoring.knn.votes import Ballots, Model
from fslab.simd import aligned_empty, item, largest, load, maximum, minimum, view

MIN_PAIRS_WIDTH = 5  # with fewer columns, 16 bits save less than packing them costs


class Scratch(NamedTuple):
    chosen: np.ndarray  # the subset's columns
    rows: np.ndarray  # of the table, by place
    targets: np.ndarray  # by training place
    singles: np.ndarray  # tiles in single precision
    pairs: np.ndarray  # tiles in 16 bits
    edges: np.ndarray  # see `find_edges`
    groups: np.ndarray  # first places of the groups of eight that may hold a neighbour
    selection: Selection
    shortlist: Shortlist
    ballots: Ballots


def make_scratch(n_rows: int, n_queries: int, n_columns: int, model: Model) -> Scratch:
    """Room for a fold of that size. Memory that a narrow subset never touches costs nothing."""
    n_places = n_rows + n_queries + 8 * LANES
    n_best = (model.k + 1 + model.k // 16 + 7) // 8 * 8  # k, and some that may tie with the last
    seats = model.k * LANES
    votes = aligned_empty(2 * seats + model.n_classes * LANES, np.float64)
    votes.fill(1)
    return Scratch(
        chosen=np.empty(n_columns + 1, np.int64),
        rows=np.empty(n_places, np.int32),
        targets=np.empty(n_places),
        singles=aligned_empty(n_places * (max(n_columns, LANES) + 1), np.int32),
        pairs=aligned_empty(n_places * (min(n_columns, SLAB) // 2 + 2), np.int32),
        edges=np.empty((2, n_places // 8), np.float32),
        groups=np.empty(n_places, np.int32),
        selection=Selection(
            *(aligned_empty(size * LANES, np.int32) for size in (n_places, n_best, 1))
        ),
        shortlist=Shortlist(
            np.empty(n_places, np.int32), np.empty(n_places, np.int32), np.empty(n_places)
        ),
        ballots=Ballots(votes[:seats], votes[seats : 2 * seats], votes[2 * seats :]),
    )


class Layout(NamedTuple):
    n_rows: int  # training rows; the queries follow from the next whole tile
    tag_mask: int
    axis: int  # the sorted column's position in the subset, or UNSORTED
    scale: float  # of the single-precision coordinates
    pairs_factor: float  # from those to the 16-bit ones; 0 if there are none
    is_exact: bool  # the 16-bit keys are exact, and end in their places


@inline
def single_tiles(cells: np.ndarray, width: int, manhattan: bool) -> Tiles:
    return Tiles(cells, width, ABSOLUTES if manhattan else SQUARES)


@inline
def pair_tiles(cells: np.ndarray, width: int) -> Tiles:
    return Tiles(cells, (width + 1) >> 1, int64(PAIRS))


@subroutine
def add_pairs(
    subset: Subset, singles: Tiles, pairs: Tiles, layout: Layout, n_places: int
) -> Layout:
    """Fill `pairs` too, where 16 bits can serve."""
    n_rows, tag_mask, axis, scale, _, _ = layout
    if not scale or singles.kind != SQUARES or singles.depth > SLAB:
        return layout
    largest_factor = RADIUS / radius(singles, n_places)
    # With coordinates that are multiples of this, the keys' low bits are free for the places.
    step = 1
    while step * step <= 2 * tag_mask:
        step *= 2
    factor = common_grid(subset) * step / scale
    is_exact = axis == UNSORTED and 0 < factor <= largest_factor
    if not is_exact and singles.depth < MIN_PAIRS_WIDTH:
        return layout
    factor = factor if is_exact else largest_factor
    pack(singles, pairs, n_rows, n_places, factor, tag_mask if is_exact else 0)
    return Layout(n_rows, tag_mask, axis, scale, factor, is_exact)


@inline
def find_axis(chosen: np.ndarray, column: int) -> int:
    for index in range(chosen.size):
        if item(chosen, index) == column:
            return index
    return UNSORTED


@subroutine
def find_edges(singles: Tiles, layout: Layout, edges: np.ndarray) -> None:
    """For each eight training places, the axis's highest value so far and its lowest to come.

    These are bounds even where the rows are not quite in order.
    """
    n_groups, highest, lowest = (layout.n_rows + 7) >> 3, np.float32(-np.inf), np.float32(np.inf)
    for index in range(n_groups):
        backwards, offset = n_groups - 1 - index, (layout.axis + 1) * LANES
        early = view(load(singles.cells, cell(singles, 8 * index) + offset, 8), np.float32)
        late = view(load(singles.cells, cell(singles, 8 * backwards) + offset, 8), np.float32)
        edges[0, np.uint64(index)] = highest = largest(maximum(early, highest))
        edges[1, np.uint64(backwards)] = lowest = -largest(0.0 - minimum(late, lowest))
