"""Many subsets that each add one column to a parent, answered from the parent's distances.

A column can only lengthen a distance. So once some near rows have bounded a child's k-th distance,
only the few rows within that bound in the parent's columns can be its neighbours. Here the lanes
hold children, for one query at a time. The answers are those of `search`, to the last bit.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from fslab.jit import inline, jit_in_place, subroutine
from fslab.scoring.knn.columns import Subset, Table
from fslab.scoring.knn.exact import Training, settle
from fslab.scoring.knn.layout import Scratch, single_tiles
from fslab.scoring.knn.margins import Margin, single_margin
from fslab.scoring.knn.networks import clear, keep_smallest
from fslab.scoring.knn.order import Order
from fslab.scoring.knn.search import place_fold, take_smallest
from fslab.scoring.knn.shortlist import Selection, Window, append, list_within_limit, narrow
from fslab.scoring.knn.sweep import find_limits
from fslab.scoring.knn.tiles import (
    ABSOLUTES,
    FAR,
    LANE_NUMBERS,
    LANES,
    SQUARES,
    Tiles,
    add_column,
    cell,
    choose_scale,
    lay_out,
    tag_mask_for,
    whole_tiles,
)
from fslab.scoring.knn.votes import Model, fill_ballot, vote
from fslab.simd import (
    aligned_empty,
    gather,
    item,
    lane,
    largest,
    load,
    minimum,
    rough_fma,
    splat,
    store,
    view,
)

N_SEEDS = 32  # near rows that give the first bound
_SEED_NUMBERS = np.arange(N_SEEDS, dtype=np.int32)


class Family(NamedTuple):
    """The subsets' columns. The last child is repeated to fill a whole number of vectors."""

    parent: np.ndarray
    added: np.ndarray  # by child
    everyone: np.ndarray  # both
    children: np.ndarray  # (vectors of children, LANES, columns), each in order


class Query(NamedTuple):
    place: int
    parent_norm: float
    margin: Margin  # of its keys in the children's columns


class Rows(NamedTuple):
    """A list of training rows with their keys in the parent's columns."""

    places: np.ndarray
    keys: np.ndarray


class Extras(NamedTuple):
    """Working arrays, beside those of `Scratch`."""

    added: np.ndarray  # (vectors of children, places, LANES) int32, bits of float32 coordinates
    limits: np.ndarray  # for each vector of children, the largest key that a neighbour can have
    parent_keys: np.ndarray  # by place
    near: Rows  # those that any child needs
    listed: Rows  # those that one vector of children needs
    listed_targets: np.ndarray


def make_family(parent: np.ndarray, added: np.ndarray) -> Family:
    added = np.pad(added, (0, -added.size % LANES), mode="edge")
    children = np.sort(np.column_stack([np.tile(parent, (added.size, 1)), added]), axis=1)
    by_vector = children.reshape(-1, LANES, parent.size + 1)
    return Family(parent, added, np.concatenate([parent, added]), by_vector)


def make_extras(family: Family, n_places: int) -> Extras:
    shape = (family.added.size // LANES, n_places, LANES)
    return Extras(
        added=aligned_empty(family.added.size * n_places, np.int32).reshape(shape),
        limits=np.empty(shape[0], np.int32),
        parent_keys=aligned_empty(n_places, np.int32),
        near=Rows(*np.empty((2, n_places), np.int32)),
        listed=Rows(*np.empty((2, n_places), np.int32)),
        listed_targets=np.empty(n_places),
    )


@jit_in_place
def predict_children(
    table: Table,
    order: Order,
    model: Model,
    scratch: Scratch,
    family: Family,
    extras: Extras,
    start: int,
    stop: int,
    answers: np.ndarray,
) -> None:
    """Fill `answers[:, :, start:stop]`, which is (children, outputs, entries of the queries)."""
    parent = single_tiles(scratch.singles, family.parent.size, model.manhattan)
    for fold in range(order.train_start.size - 1):
        training = Training(scratch.rows, order.turns[order.train_start[fold] :], scratch.targets)
        first, last, n_rows = place_fold(order, fold, start, stop, table.targets, training)
        if first >= last:
            continue
        recipes = table.recipes[fold % len(table.recipes)]
        n_places = whole_tiles(n_rows) + whole_tiles(last - first)
        scale = choose_scale(Subset(table.columns, recipes, family.everyone))
        margin = single_margin(parent.kind, parent.depth + 1, scale)
        for vector in range(len(extras.added)):
            added = Subset(table.columns, recipes, family.added[vector * LANES :][:LANES])
            lay_out(added, scale, training.rows, n_places, scratch.singles)
            _transpose(scratch.singles, n_places, extras.added[vector])
        inherited = Subset(table.columns, recipes, family.parent)
        lay_out(inherited, scale, training.rows, n_places, parent.cells)

        for entry in range(first, last):
            place = whole_tiles(n_rows) + entry - first
            norm: Any = np.int32(item(parent.cells, cell(parent, place))).view(np.float32)
            query = Query(place, norm, margin)
            _find_parent_keys(parent, place, n_rows, extras.parent_keys, extras.listed)
            widest = _bound_children(query, model.k, extras, scratch.selection)
            n_near = _list_near(extras.parent_keys, n_rows, widest, extras.near)
            for vector in range(len(extras.added)):
                children = Subset(table.columns, recipes, family.children[vector])
                _answer_children(query, vector, n_near, children, training, model, scratch, extras)
                for output in range(answers.shape[1]):
                    for own in range(LANES):
                        answer = item(scratch.ballots.answers, output * LANES + own)
                        answers[vector * LANES + own, output, entry] = answer


@inline
def _bound_children(query: Query, k: int, extras: Extras, selection: Selection) -> int:
    """Fill `extras.limits` from the seeds, which are in `extras.listed`. Returns the largest."""
    widest = 0
    for vector in range(len(extras.added)):
        _select(extras.added[vector], query, extras.listed, N_SEEDS, k, selection)
        extras.limits[vector] = limit = largest(load(selection.limits, 0, LANES))
        widest = widest if widest > limit else limit
    return widest


@inline
def _answer_children(
    query: Query,
    vector: int,
    n_near: int,
    children: Subset,
    training: Training,
    model: Model,
    scratch: Scratch,
    extras: Extras,
) -> None:
    """Fill `scratch.ballots` for a vector of children, whose columns are the rows of `chosen`."""
    selection, shortlist, ballots = scratch.selection, scratch.shortlist, scratch.ballots
    coordinates, listed = extras.added[vector], extras.listed
    n_listed = _list_nearer(extras.near, n_near, extras.limits[vector], listed)
    window = _select(coordinates, query, listed, n_listed, model.k, selection)
    for index in range(n_listed):
        extras.listed_targets[index] = item(training.targets, item(listed.places, index))
    doubtful = take_smallest(selection, window, extras.listed_targets, model, ballots.targets)
    for own in range(LANES if doubtful else 0):
        if not doubtful >> own & 1:
            continue
        count = list_within_limit(selection, window, own, shortlist.places, shortlist.keys)
        for index in range(count):
            shortlist.places[index] = item(listed.places, item(shortlist.places, index))
        norm = lane(_norms(coordinates, query), own)
        n_sure, count = narrow(shortlist, count, model.k, norm, query.margin)
        if count > model.k or model.by_distance:
            child = Subset(children.columns, children.recipes, children.chosen[own])
            settle(shortlist, n_sure, count, child, training, query.place, model)
        fill_ballot(shortlist, training.targets, own, model, ballots)
    vote(ballots, model)


@inline
def _transpose(cells: np.ndarray, n_places: int, coordinates: np.ndarray) -> None:
    """From tiles of LANES columns to a vector of them for each place."""
    tiles = Tiles(cells, int64(LANES), int64(SQUARES))
    offsets = (load(LANE_NUMBERS, 0, LANES) + 1) * LANES
    for place in range(n_places):
        store(coordinates, place * LANES, gather(cells, cell(tiles, place), offsets))


@inline
def _norms(coordinates: np.ndarray, query: Query) -> Any:
    own = view(load(coordinates, query.place * LANES, LANES), np.float32)
    return view(rough_fma(own, own, query.parent_norm), np.int32)


@subroutine
def _find_parent_keys(
    parent: Tiles, query: int, n_rows: int, keys: np.ndarray, seeds: Rows
) -> None:
    """Fill `keys`. The seeds are the nearest of every N_SEEDS-th row: near, and quick to find."""
    cells, kind, query_at = parent.cells, parent.kind, cell(parent, query)
    tag_mask, places = tag_mask_for(n_rows + N_SEEDS), load(_SEED_NUMBERS, 0, N_SEEDS)
    nearest = splat(np.int32(FAR), N_SEEDS)
    for first in range(0, n_rows, N_SEEDS):
        a = b = c = d = splat(np.int32(0), 8)
        at_a, at_b = cell(parent, first), cell(parent, first + 8)
        at_c, at_d = cell(parent, first + 16), cell(parent, first + 24)
        offset = 0
        while offset < parent.depth * LANES:
            offset += LANES
            value = item(cells, query_at + offset)
            a = _add_single(a, load(cells, at_a + offset, 8), value, kind)
            b = _add_single(b, load(cells, at_b + offset, 8), value, kind)
            c = _add_single(c, load(cells, at_c + offset, 8), value, kind)
            d = _add_single(d, load(cells, at_d + offset, 8), value, kind)
        store(keys, first, a)
        store(keys, first + 8, b)
        store(keys, first + 16, c)
        store(keys, first + 24, d)
        if first + N_SEEDS <= n_rows:
            nearest = minimum(nearest, load(keys, first, N_SEEDS) & ~tag_mask | places + first)
    store(keys, n_rows, splat(np.int32(FAR), 8))
    store(seeds.places, 0, nearest & tag_mask)
    for index in range(N_SEEDS):
        seeds.keys[index] = item(keys, item(seeds.places, index))


@inline
def _add_single(keys: Any, vector: Any, scalar: Any, kind: int) -> Any:
    return add_column(keys, vector, scalar, SQUARES if kind == SQUARES else ABSOLUTES)


@subroutine
def _list_near(keys: np.ndarray, n_rows: int, limit: int, near: Rows) -> int:
    count = 0
    for first in range(0, n_rows, 8):
        places = load(LANE_NUMBERS, 0, 8) + first
        count = append(near.places, near.keys, count, places, load(keys, first, 8), limit)
    store(near.keys, count, splat(np.int32(FAR), 8))
    return count


@inline
def _list_nearer(near: Rows, n_near: int, limit: int, listed: Rows) -> int:
    count = 0
    for at in range(0, n_near, 8):
        places, keys = load(near.places, at, 8), load(near.keys, at, 8)
        count = append(listed.places, listed.keys, count, places, keys, limit)
    return count


@subroutine
def _select(
    coordinates: np.ndarray, query: Query, rows: Rows, count: int, k: int, selection: Selection
) -> Window:
    """Fill `selection` with the children's keys to `rows`, whose positions stand for places."""
    own = view(load(coordinates, query.place * LANES, LANES), np.float32)
    kind, stop = query.margin.kind, (count + 7) & -8
    for index in range(count):
        gaps = view(load(coordinates, item(rows.places, index) * LANES, LANES), np.float32) - own
        parent = view(splat(item(rows.keys, index), LANES), np.float32)
        keys = rough_fma(gaps, gaps, parent) if kind == SQUARES else parent + abs(gaps)
        store(selection.keys, index * LANES, view(keys, np.int32))
    for index in range(count, count + 8):
        store(selection.keys, index * LANES, splat(np.int32(FAR), LANES))
    window = Window(int64(0), stop, int64(1), tag_mask_for(stop))
    clear(selection.best)
    keep_smallest(selection.keys, 0, stop, 1, window.tag_mask, selection.best)
    norms = _norms(coordinates, query)
    store(selection.limits, 0, find_limits(selection.best, k, window.tag_mask, norms, query.margin))
    return window
