"""A k-d tree over the training rows, as arrays of nodes and of their bounding boxes."""

import numpy as np

from fslab.jit import inline, jit
from fslab.simd import item, lane, maximum, minimum, splat

# A node's ranges of rows and of queries, the first of its two children (0 in a leaf), and its cut.
START, STOP, QUERY_START, QUERY_STOP, CHILD, AXIS = range(6)


@jit
def build_tree(
    points: np.ndarray, queries: np.ndarray, leaf_rows: int, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Halve each box along its longest side; the queries are sorted into the same boxes.

    Both tables are (columns, rows), with three spare rows at the end. Returns the nodes, their
    boxes, and the order of the rows and of the queries.
    """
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
