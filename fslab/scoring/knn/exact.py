"""Nearest neighbours in double precision, through a k-d tree where one pays.

This defines the answer: distances are summed column by column, and equal ones go to the earlier
training row. Eight queries share the vector lanes and walk the tree together.
"""

from typing import Any

import numpy as np

from fslab.jit import inline, jit
from fslab.scoring.folds import Folds, prepared
from fslab.scoring.knn.tree import AXIS, CHILD, START, STOP, build_tree
from fslab.simd import any_lane, item, load, maximum, minimum, splat, store, view, where

LANES = 8
LEAF_ROWS = 48
SLAB = 64


@inline
def add_gap(distance: Any, gap: Any, manhattan: bool) -> Any:
    return distance + (abs(gap) if manhattan else gap * gap)


@inline
def rounded(distance: Any, noise: int) -> Any:
    """Round off the bits in `noise`, so that a scaler's rounding errors cannot break a tie."""
    return view((view(distance, np.int64) + (noise + 1) // 2) & ~noise, np.float64)


@jit
def find_exactly(
    folds: Folds,
    preparation: int,
    chosen: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    pending: np.ndarray,
    manhattan: bool,
    noise: int,
    neighbours: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Fill the `pending` columns of `neighbours` (positions in `train`) and `distances`."""
    k, asked = len(neighbours), _take(test, pending)
    # A wide table is summed a slab of columns at a time, so that each slab stays in the cache.
    n_early = (chosen.size - 1) // SLAB * SLAB if chosen.size > 8 * SLAB else 0
    sums = np.zeros(((asked.size + LANES - 1) // LANES, (train.size + 3) * LANES if n_early else 0))
    width = chosen.size - n_early
    points = np.zeros((SLAB if n_early else width, train.size + 3))  # `_add_four` overruns by three
    queries, block = np.zeros((len(points), asked.size + 3)), np.empty((len(points), LANES))
    in_order = np.arange(asked.size)
    for start in range(0, n_early, SLAB):
        _gather(folds, preparation, chosen[start : start + SLAB], train, points)
        _gather(folds, preparation, chosen[start : start + SLAB], asked, queries)
        for index in range(len(sums)):
            _fill_block(queries, in_order[index * LANES :], block)
            for first in range(0, train.size, 4):
                for offset, total in enumerate(
                    _add_four(points, first, block, sums[index], manhattan)
                ):
                    store(sums[index], (first + offset) * LANES, total)
    points, queries, block = points[:width], queries[:width], block[:width]
    _gather(folds, preparation, chosen[n_early:], train, points)
    _gather(folds, preparation, chosen[n_early:], asked, queries)

    tree_pays = chosen.size < 20 and train.size >= 16 << width and asked.size >= 128
    leaf_rows = max(LEAF_ROWS, k) if tree_pays else train.size
    nodes, boxes, rows, query_order = build_tree(points, queries, leaf_rows, k)
    if tree_pays:
        for column in range(width):
            values = _take(points[column], rows)
            for position in range(rows.size):
                points[column, position] = values[position]

    best, best_rows = np.empty((k, LANES)), np.empty((k, LANES), np.int64)
    stack = np.empty(len(nodes) + 1, np.int64)
    for first in range(0, pending.size, LANES):
        _fill_block(queries, query_order[first:], block)
        early = sums[first // LANES]
        _search(nodes, boxes, points, rows, block, early, manhattan, noise, stack, best, best_rows)
        for query in range(min(LANES, pending.size - first)):
            target = pending[query_order[first + query]]
            for slot in range(k):
                neighbours[slot, target] = best_rows[slot, query]
                distances[slot, target] = best[slot, query]


@jit
def _take(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    taken = np.empty(positions.size, values.dtype)
    for index in range(positions.size):
        taken[index] = item(values, positions[index])
    return taken


@inline
def _gather(
    folds: Folds, preparation: int, chosen: np.ndarray, rows: np.ndarray, points: np.ndarray
) -> None:
    for index, column in enumerate(chosen):
        values, point = folds.columns[column], points[index]
        fill = folds.fill[preparation, column]
        center, weight = folds.center[preparation, column], folds.weight[preparation, column]
        for position in range(rows.size):
            point[position] = prepared(item(values, rows[position]), fill, center, weight)


@inline
def _fill_block(queries: np.ndarray, order: np.ndarray, block: np.ndarray) -> None:
    """The first of `order`, one to a lane; spare lanes repeat the last."""
    for query in range(LANES):
        source = order[min(query, order.size - 1)]
        for column in range(len(block)):
            block[column, query] = item(queries[column], source)


@inline
def _add_four(
    points: np.ndarray, first: int, block: np.ndarray, early: np.ndarray, manhattan: bool
) -> Any:
    """The block's distances to four rows, added to those over `early` slabs if there were any."""
    a = b = c = d = splat(0.0, LANES)
    if early.size:
        a, b = load(early, first * LANES, LANES), load(early, (first + 1) * LANES, LANES)
        c, d = load(early, (first + 2) * LANES, LANES), load(early, (first + 3) * LANES, LANES)
    for column in range(len(block)):
        query, at = load(block, column * LANES, LANES), column * points.shape[1] + first
        a = add_gap(a, query - item(points, at), manhattan)
        b = add_gap(b, query - item(points, at + 1), manhattan)
        c = add_gap(c, query - item(points, at + 2), manhattan)
        d = add_gap(d, query - item(points, at + 3), manhattan)
    return a, b, c, d


@inline
def _search(
    nodes: np.ndarray,
    boxes: np.ndarray,
    points: np.ndarray,
    rows: np.ndarray,
    block: np.ndarray,
    early: np.ndarray,
    manhattan: bool,
    noise: int,
    stack: np.ndarray,
    best: np.ndarray,
    best_rows: np.ndarray,
) -> None:
    for slot in range(len(best)):
        store(best, slot * LANES, splat(np.inf, LANES))
        store(best_rows, slot * LANES, splat(rows.size, LANES))
    stack[0], depth = 0, 1
    while depth:
        depth -= 1
        index = stack[depth]
        if index:
            reach = splat(0.0, LANES)
            for column in range(len(block)):
                query = load(block, column * LANES, LANES)
                gap = maximum(boxes[index, 0, column] - query, query - boxes[index, 1, column])
                reach = add_gap(reach, maximum(gap, 0.0), manhattan)
            if not any_lane(rounded(reach, noise) <= load(best, best.size - LANES, LANES)):
                continue
        child, axis = nodes[index, CHILD], nodes[index, AXIS]
        if child:
            value = block[axis, LANES // 2]
            upper_first = value - boxes[child, 1, axis] > boxes[child + 1, 0, axis] - value
            stack[depth], stack[depth + 1] = child + 1 - upper_first, child + upper_first
            depth += 2
        else:
            _scan(points, rows, nodes[index], block, early, manhattan, noise, best, best_rows)


@inline
def _scan(
    points: np.ndarray,
    rows: np.ndarray,
    leaf: np.ndarray,
    block: np.ndarray,
    early: np.ndarray,
    manhattan: bool,
    noise: int,
    best: np.ndarray,
    best_rows: np.ndarray,
) -> None:
    for first in range(leaf[START], leaf[STOP], 4):
        a, b, c, d = _add_four(points, first, block, early, manhattan)
        nearest = rounded(minimum(minimum(a, b), minimum(c, d)), noise)
        if any_lane(nearest <= load(best, best.size - LANES, LANES)):
            for offset, distance in enumerate((a, b, c, d)):
                if first + offset < leaf[STOP]:
                    row = splat(item(rows, first + offset), LANES)
                    _insert(rounded(distance, noise), row, best, best_rows)


@inline
def _insert(distance: Any, row: Any, best: np.ndarray, best_rows: np.ndarray) -> None:
    """Sink a row into each lane's sorted list, from the far end."""
    moves = _precedes(distance, row, best, best_rows, best.size - LANES)
    if not any_lane(moves):
        return
    for at in range(best.size - LANES, 0, -LANES):
        passes = _precedes(distance, row, best, best_rows, at - LANES)
        _shift(best, at, distance, moves, passes)
        _shift(best_rows, at, row, moves, passes)
        moves = passes
        if at % (8 * LANES) == 0 and not any_lane(moves):  # seldom asked: it is hard to predict
            return
    store(best, 0, where(moves, distance, load(best, 0, LANES)))
    store(best_rows, 0, where(moves, row, load(best_rows, 0, LANES)))


@inline
def _precedes(distance: Any, row: Any, best: np.ndarray, best_rows: np.ndarray, at: int) -> Any:
    held = load(best, at, LANES)
    return (distance < held) | ((distance == held) & (row < load(best_rows, at, LANES)))


@inline
def _shift(slots: np.ndarray, at: int, new: Any, moves: Any, passes: Any) -> None:
    settled = where(moves, new, load(slots, at, LANES))
    store(slots, at, where(passes, load(slots, at - LANES, LANES), settled))
