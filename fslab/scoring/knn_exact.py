"""Nearest neighbours in double precision, through a k-d tree where one pays.

This defines the answer: distances are summed column by column, and equal ones go to the earlier
training row. Eight queries share the vector lanes and walk the tree together.
"""

from typing import Any

import numpy as np

from fslab.jit import inline, jit
from fslab.scoring.folds import Folds, prepared
from fslab.simd import any_lane, lane, load, maximum, minimum, splat, store, view, where

LANES = 8
LEAF_ROWS = 48
START, STOP, QUERY_START, QUERY_STOP, CHILD, AXIS = range(6)


@inline
def item(array: np.ndarray, offset: int) -> Any:
    """`array.flat[offset]`, without the test for a negative index."""
    return lane(load(array, offset, 1), 0)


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
    k, width = len(neighbours), chosen.size
    points = _gather(folds, preparation, chosen, train)
    queries = _gather(folds, preparation, chosen, _take(test, pending))
    tree_pays = width < 20 and train.size >= 16 << width and pending.size >= 128
    leaf_rows = max(LEAF_ROWS, k) if tree_pays else train.size
    nodes, boxes, rows, query_order = _build_tree(points, queries, leaf_rows, k)
    if tree_pays:
        for column in range(width):
            values = _take(points[column], rows)
            for position in range(rows.size):
                points[column, position] = values[position]

    block = np.empty((width, LANES))
    best, best_rows = np.empty((k, LANES)), np.empty((k, LANES), np.int64)
    stack = np.empty(len(nodes) + 1, np.int64)
    for first in range(0, pending.size, LANES):
        count = min(LANES, pending.size - first)
        for column in range(width):
            for query in range(LANES):
                block[column, query] = queries[column, query_order[first + min(query, count - 1)]]
        _search(nodes, boxes, points, rows, block, manhattan, noise, stack, best, best_rows)
        for query in range(count):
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


@jit
def _gather(folds: Folds, preparation: int, chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The prepared (columns, rows) values, then three spare rows for `_scan` to overrun into."""
    points = np.empty((chosen.size, rows.size + 3))
    for index, column in enumerate(chosen):
        values, point = folds.columns[column], points[index]
        fill = folds.fill[preparation, column]
        center, weight = folds.center[preparation, column], folds.weight[preparation, column]
        for position in range(rows.size):
            point[position] = prepared(item(values, rows[position]), fill, center, weight)
        point[-1] = point[-2] = point[-3] = 0.0
    return points


@jit
def _build_tree(
    points: np.ndarray, queries: np.ndarray, leaf_rows: int, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Halve each box along its longest side; the queries are sorted into the same boxes."""
    width, n_rows, n_queries = len(points), points.shape[1] - 3, queries.shape[1] - 3
    rows, query_order = np.arange(n_rows), np.arange(n_queries)
    capacity = 1 if n_rows <= leaf_rows else 16 * n_rows // leaf_rows
    nodes, boxes = np.zeros((capacity, 6), np.int64), np.empty((capacity, 2, width))
    nodes[0, STOP], nodes[0, QUERY_STOP] = n_rows, n_queries
    if capacity == 1:
        return nodes, boxes, rows, query_order
    spare = np.empty(max(n_rows, n_queries), np.int64)
    index, count = 0, 1
    while index < count:
        node, low, high = nodes[index], boxes[index, 0], boxes[index, 1]
        index += 1
        axis = _fit_box(points, rows[node[START] : node[STOP]], low, high)
        if low[axis] == high[axis]:  # copies of one point: only the first k can be neighbours
            node[STOP] = min(node[STOP], node[START] + k)
        if node[STOP] - node[START] <= leaf_rows or count + 2 > capacity:
            continue
        cut = max(low[axis] / 2 + high[axis] / 2, np.nextafter(low[axis], np.inf))
        node[CHILD], node[AXIS] = count, axis
        for start, order, values in ((START, rows, points), (QUERY_START, query_order, queries)):
            begin, end = node[start], node[start + 1]
            middle = begin + _partition(order[begin:end], values[axis], cut, spare)
            nodes[count, start], nodes[count, start + 1] = begin, middle
            nodes[count + 1, start], nodes[count + 1, start + 1] = middle, end
        count += 2
    return nodes, boxes, rows, query_order


@inline
def _fit_box(points: np.ndarray, rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> int:
    """Fill `low` and `high`, and return the longest side."""
    longest = 0
    for column in range(len(points)):
        values, least, most = points[column], splat(np.inf, 1), splat(-np.inf, 1)
        for row in rows:
            least, most = minimum(least, item(values, row)), maximum(most, item(values, row))
        low[column], high[column] = lane(least, 0), lane(most, 0)
        if high[column] - low[column] > high[longest] - low[longest]:
            longest = column
    return longest


@inline
def _partition(order: np.ndarray, values: np.ndarray, cut: float, spare: np.ndarray) -> int:
    """Stably move those below `cut` to the front, and count them."""
    below = above = 0
    for row in order:
        order[below] = spare[above] = row
        is_below = item(values, row) < cut
        below += is_below
        above += not is_below
    for index in range(above):
        order[below + index] = spare[index]
    return below


@inline
def _search(
    nodes: np.ndarray,
    boxes: np.ndarray,
    points: np.ndarray,
    rows: np.ndarray,
    block: np.ndarray,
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
            _scan(points, rows, nodes[index], block, manhattan, noise, best, best_rows)


@inline
def _scan(
    points: np.ndarray,
    rows: np.ndarray,
    leaf: np.ndarray,
    block: np.ndarray,
    manhattan: bool,
    noise: int,
    best: np.ndarray,
    best_rows: np.ndarray,
) -> None:
    for first in range(leaf[START], leaf[STOP], 4):
        a = b = c = d = splat(0.0, LANES)
        for column in range(len(block)):
            query, at = load(block, column * LANES, LANES), column * points.shape[1] + first
            a = add_gap(a, query - item(points, at), manhattan)
            b = add_gap(b, query - item(points, at + 1), manhattan)
            c = add_gap(c, query - item(points, at + 2), manhattan)
            d = add_gap(d, query - item(points, at + 3), manhattan)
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
