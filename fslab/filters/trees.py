"""Column importances from extremely randomised trees (Geurts, Ernst and Wehenkel 2006)."""

import numpy as np

from fslab.jit import inline, jit


@jit
def tree_importances(
    columns: np.ndarray, labels: np.ndarray, n_trees: int, rng: np.random.Generator
) -> np.ndarray:
    """The mean fall in Gini impurity due to each of the (d, n) `columns`; no tree is kept."""
    width, n_rows = columns.shape
    tries, smallest = (
        max(int(np.sqrt(width)), (width + 2) // 3 if width < 200 else 1),
        4 + n_rows // 100,
    )
    importances, rows, deck = np.zeros(width), np.arange(n_rows), np.arange(width)
    counts, below = np.zeros(labels.max() + 1, np.int64), np.zeros(labels.max() + 1, np.int64)
    for _ in range(n_trees):
        nodes = [(0, n_rows)]
        while nodes:
            start, stop = nodes.pop()
            node = rows[start:stop]
            counts[:] = 0
            for row in node:
                counts[labels[row]] += 1
            if node.size < smallest or counts[labels[node[0]]] == node.size:
                continue
            best_gain, best_column, best_cut = -1.0, 0, 0.0
            for turn in range(tries):
                drawn, u = turn + int(rng.random() * (width - turn)), rng.random()
                column, deck[drawn] = deck[drawn], deck[turn]
                deck[turn] = column
                gain, cut = _random_cut(columns[column], labels, node, u, counts, below)
                if gain > best_gain:
                    best_gain, best_column, best_cut = gain, column, cut
            if best_gain < 0:
                continue
            importances[best_column] += best_gain
            middle = start
            for position in range(start, stop):
                row = rows[position]
                rows[position], rows[middle] = rows[middle], row
                middle += columns[best_column, row] <= best_cut
            nodes.append((start, middle))
            nodes.append((middle, stop))
    return importances / (n_trees * n_rows)


@inline
def _random_cut(
    values: np.ndarray, labels: np.ndarray, node: np.ndarray, u: float, counts: np.ndarray,
    below: np.ndarray,
) -> tuple[float, float]:  # fmt: skip
    """The gain, in rows times impurity, of a cut `u` of the way up; -1 if it parts nothing."""
    low = high = values[node[0]]
    for row in node:
        low, high = min(low, values[row]), max(high, values[row])
    cut, n_below, gain = low + u * (high - low), 0, 0.0
    if cut >= high:
        return -1.0, cut
    for label in range(below.size):
        below[label] = 0
    for row in node:
        below[labels[row]] += values[row] <= cut
        n_below += values[row] <= cut
    for label in range(below.size):
        gap = below[label] - counts[label] * n_below / node.size
        gain += gap * gap
    return gain * node.size / (n_below * (node.size - n_below)), cut
