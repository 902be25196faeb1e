"""Find the neighbours of a tile of queries at a time, and let them vote.

Keys, which are quick estimates of distances, bound each query's k-th distance. The rows within that
bound are its shortlist. That is mostly just k long; where not, exact distances settle it.
"""

import math
from typing import NamedTuple

import numpy as np

from fslab.jit import inline, jit_in_place
from fslab.scoring.knn.columns import Subset, Table, list_columns
from fslab.scoring.knn.exact import Training, settle
from fslab.scoring.knn.layout import (
    Layout,
    Scratch,
    add_pairs,
    find_axis,
    find_edges,
    pair_tiles,
    single_tiles,
)
from fslab.scoring.knn.margins import pairs_margin, single_margin
from fslab.scoring.knn.order import UNSORTED, Order
from fslab.scoring.knn.shortlist import Selection, Window, list_within_limit, narrow, open_groups
from fslab.scoring.knn.sweep import locate, sweep
from fslab.scoring.knn.tiles import (
    LANES,
    SLAB,
    Tiles,
    cell,
    choose_scale,
    hide_spare_places,
    lay_out,
    place_rows,
    read_rows,
    tag_mask_for,
    whole_tiles,
)
from fslab.scoring.knn.votes import Model, fill_ballot, vote
from fslab.simd import any_lane, count_lanes, gather, item, lane_bits, load, store

EVERY_LANE = (1 << LANES) - 1

# Fitted to timings. They choose among routes, and change no answer.
REOPENING_ROWS = 50  # sorting so many rows' keys costs as much as looking into one group again
FINE_CYCLES_PER_CELL = 0.75  # for a tile of queries, in single precision
EXACT_CYCLES_PER_CELL = 3  # for one query, in double precision
EXACT_CYCLES_PER_ROW = 40


class Fold(NamedTuple):
    """One subset in one fold, ready to be searched."""

    subset: Subset
    training: Training
    layout: Layout
    first: int  # the entries of the order's queries to answer
    last: int


@jit_in_place
def predict(
    table: Table,
    order: Order,
    model: Model,
    scratch: Scratch,
    masks: np.ndarray,
    start: int,
    stop: int,
    answers: np.ndarray,
) -> None:
    """Fill `answers[:, :, start:stop]`, which is (masks, outputs, entries of `order.queries`)."""
    for index in range(len(masks)):
        width = list_columns(masks[index], scratch.chosen)
        chosen = scratch.chosen[:width]
        singles = single_tiles(scratch.singles, width, model.manhattan)
        pairs = pair_tiles(scratch.pairs, width)
        axis = find_axis(chosen, order.axis)
        for fold in range(order.train_start.size - 1):
            training = Training(
                scratch.rows, order.turns[order.train_start[fold] :], scratch.targets
            )
            first, last, n_rows = place_fold(order, fold, start, stop, table.targets, training)
            if first >= last:
                continue
            subset = Subset(table.columns, table.recipes[fold % len(table.recipes)], chosen)
            n_places = whole_tiles(n_rows) + whole_tiles(last - first)
            scale = choose_scale(subset)
            lay_out(subset, scale, training.rows, n_places, singles.cells)
            layout = Layout(n_rows, tag_mask_for(n_rows), axis, scale, 0.0, False)
            if axis != UNSORTED:
                find_edges(singles, layout, scratch.edges)
            layout = add_pairs(subset, singles, pairs, layout, n_places)
            hide_spare_places(singles, n_rows)
            ready = Fold(subset, training, layout, first, last)
            _answer_fold(ready, singles, pairs, model, scratch, answers[index])


@inline
def place_fold(
    order: Order, fold: int, start: int, stop: int, targets: np.ndarray, training: Training
) -> tuple[int, int, int]:
    """Give places to a fold's training rows, and to those of its queries within `start:stop`.

    Returns the range of those queries, and the number of training rows.
    """
    first, last = item(order.query_start, fold), item(order.query_start, fold + 1)
    first = start if first < start else first
    last = stop if stop < last else last
    train_start, train_stop = item(order.train_start, fold), item(order.train_start, fold + 1)
    n_rows = train_stop - train_start
    if first < last:
        place_rows(order.train, train_start, train_stop, training.rows, 0)
        place_rows(order.queries, first, last, training.rows, whole_tiles(n_rows))
        for place in range(0, n_rows, LANES):
            store(training.targets, place, read_rows(targets, 0, training.rows, place))
    return first, last, n_rows


@inline
def _answer_fold(
    fold: Fold, singles: Tiles, pairs: Tiles, model: Model, scratch: Scratch, answers: np.ndarray
) -> None:
    subset, training, layout, first, last = fold
    selection, shortlist, ballots = scratch.selection, scratch.shortlist, scratch.ballots
    fine_margin = single_margin(singles.kind, singles.depth, layout.scale)
    coarse_margin = pairs_margin(singles.depth, layout.is_exact)
    grouping_rows = _grouping_rows(model.k, singles.depth)
    window_rows = layout.n_rows if layout.axis == UNSORTED else 0
    # Each time that 16-bit keys fail, they rest for twice as many queries before another try.
    pairs_from = first if layout.pairs_factor else last
    pause = LANES
    entry, among = first, 0
    while entry < last:
        query = whole_tiles(layout.n_rows) + entry - first
        queries = locate(singles, layout, scratch.edges, query, among)
        among = queries.among
        tiles, margin = (pairs, coarse_margin) if entry >= pairs_from else (singles, fine_margin)
        span = 8 if window_rows >= grouping_rows else 1
        window = sweep(tiles, margin, layout, scratch.edges, queries, span, model.k, selection)
        window_rows = (window.stop - window.first) * span
        if entry >= pairs_from and not layout.is_exact:
            if _too_much_doubt(selection, window, model.k, singles.depth):
                pairs_from = entry + pause
                pause *= 2
                continue
            pause = LANES

        doubtful = take_smallest(selection, window, training.targets, model, ballots.targets)
        n_queries = LANES if entry + LANES < last else last - entry
        for own in range(n_queries if doubtful else 0):
            if not doubtful >> own & 1:
                continue
            listed = shortlist.places if span == 1 else scratch.groups
            count = list_within_limit(selection, window, own, listed, shortlist.keys)
            if span > 1:
                limit = item(selection.limits, own)
                count = open_groups(tiles, query + own, limit, listed, count, shortlist)
            n_sure = count
            if count > model.k:
                norm = item(tiles.cells, cell(tiles, query + own))
                n_sure, count = narrow(shortlist, count, model.k, norm, margin)
            if count > model.k or model.by_distance:
                settle(shortlist, n_sure, count, subset, training, query + own, model)
            fill_ballot(shortlist, training.targets, own, model, ballots)
        vote(ballots, model)
        for output in range(len(answers)):
            for own in range(n_queries):
                answer = item(ballots.answers, output * LANES + own)
                answers[np.uint64(output), np.uint64(entry + own)] = answer
        entry += LANES


@inline
def _grouping_rows(k: int, width: int) -> float:
    """The window from which it pays to keep only the nearest row of each eight.

    That spares most of the sorting, but each query must then look into k groups again.
    """
    if width > SLAB:
        return np.inf
    return (k + 1) * (REOPENING_ROWS + 2 * width) / math.sqrt(1 + (k >> 3))


@inline
def _too_much_doubt(selection: Selection, window: Window, k: int, width: int) -> bool:
    """Whether 16-bit keys leave so many rows to measure that finer keys would be quicker."""
    keys, best, limits = selection
    if not any_lane(load(best, best.size - LANES, LANES) <= load(limits, 0, LANES)):
        return False
    n_doubtful = -k * LANES
    for index in range(window.first, window.stop):
        n_doubtful += count_lanes(load(keys, index * LANES, LANES) <= load(limits, 0, LANES))
    finer_cycles = (window.stop - window.first) * window.span * width * FINE_CYCLES_PER_CELL
    return n_doubtful * (EXACT_CYCLES_PER_CELL * width + EXACT_CYCLES_PER_ROW) > finer_cycles


@inline
def take_smallest(
    selection: Selection, window: Window, targets: np.ndarray, model: Model, ballots: np.ndarray
) -> int:
    """Take the k smallest keys for the neighbours. Returns, as bits, the lanes that need more."""
    if window.span > 1 or model.by_distance:
        return EVERY_LANE
    for at in range(0, ballots.size, LANES):
        store(ballots, at, gather(targets, 0, load(selection.best, at, LANES) & window.tag_mask))
    return lane_bits(load(selection.best, ballots.size, LANES) <= load(selection.limits, 0, LANES))
