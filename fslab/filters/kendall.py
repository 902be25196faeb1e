"""Kendall's tau-b between each column and the target, in n log n (Bai et al., formulas 11, 12)."""

from collections.abc import Callable

import numpy as np

from fslab.jit import inline, jit

CELLS_PER_CALL = 2**18


def kendall_scores(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The largest absolute tau-b of any class against the rest; 0 for a constant column."""
    return _by_blocks(_best_class_tau, X, labels)


def ordered_kendall_scores(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The absolute tau-b with a numeric target; 0 for a constant column."""
    return _by_blocks(_ordered_tau, X, y)


def _by_blocks(tau: Callable[..., None], X: np.ndarray, y: np.ndarray) -> np.ndarray:
    _, levels, sizes = np.unique(y, return_inverse=True, return_counts=True)
    scores, step = np.zeros(X.shape[1]), max(1, CELLS_PER_CALL // len(X))
    for start in range(0, scores.size, step):
        columns = np.array(X[:, start : start + step].T, np.float64, order="C")
        # Equal values are counted as a group, so their order cannot matter: any sort will do.
        tau(columns, np.argsort(columns), levels, sizes, scores[start : start + step])
    return scores


@inline
def tau_b(balance: int, untied_in_x: int, untied_in_y: int) -> float:
    """Formula 11, unsigned. `balance` is the concordant less the discordant pairs."""
    return abs(balance) / np.sqrt(float(untied_in_x) * untied_in_y) if balance else 0.0


@inline
def _end_of_ties(column: np.ndarray, order: np.ndarray, start: int) -> int:
    stop = start + 1
    while stop < order.size and column[order[stop]] == column[order[start]]:
        stop += 1
    return stop


@jit
def _best_class_tau(
    columns: np.ndarray, orders: np.ndarray, labels: np.ndarray, sizes: np.ndarray, out: np.ndarray
) -> None:
    """Formula 12. Pairs within a class cancel, so each row adds the rows below less those above."""
    n, balance = labels.size, np.zeros(sizes.size, np.int64)
    for j in range(out.size):
        column, order = columns[j], orders[j]
        start = untied = 0
        while start < n:
            stop = _end_of_ties(column, order, start)
            untied += start * (stop - start)
            for at in range(start, stop):
                balance[labels[order[at]]] += start - (n - stop)
            start = stop
        for c, size in enumerate(sizes):
            out[j] = max(out[j], tau_b(balance[c], untied, size * (n - size)))
            balance[c] = 0


@jit
def _ordered_tau(
    columns: np.ndarray, orders: np.ndarray, ranks: np.ndarray, sizes: np.ndarray, out: np.ndarray
) -> None:
    n, untied_in_y = ranks.size, 0
    for size in sizes:
        untied_in_y += size * (n - size)
    for j in range(out.size):
        column, order = columns[j], orders[j]
        # The ranks met so far, counted one by one and in a Fenwick tree.
        seen, tree = np.zeros(sizes.size, np.int64), np.zeros(sizes.size + 1, np.int64)
        start = untied = balance = 0
        while start < n:
            stop = _end_of_ties(column, order, start)
            untied += start * (stop - start)
            for row in order[start:stop]:
                node, lower = ranks[row], 0
                while node:
                    lower += tree[node]
                    node &= node - 1
                balance += lower - (start - lower - seen[ranks[row]])
            for row in order[start:stop]:
                seen[ranks[row]] += 1
                node = ranks[row] + 1
                while node < tree.size:
                    tree[node] += 1
                    node += node & -node
            start = stop
        out[j] = tau_b(balance, untied, untied_in_y // 2)
