"""The Fisher score (Tawhid and Dsouza, Eqs. 18 and 19)."""

import numpy as np

from fslab.jit import jit


def fisher_scores(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each column's sum of squares between classes, over that within them.

    A constant column scores 0, and one that varies only between classes scores infinity.
    """
    _, firsts, labels, sizes = np.unique(labels, True, True, True)
    between, within = _sums_of_squares(np.ascontiguousarray(X, np.float64), labels, firsts, sizes)
    with np.errstate(divide="ignore"):
        return np.divide(between, within, out=np.zeros_like(between), where=between > 0)


@jit
def _sums_of_squares(
    X: np.ndarray, labels: np.ndarray, firsts: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n, d = X.shape
    # Measuring from each class's first row cancels large offsets, and keeps zeros exact.
    means = np.zeros((sizes.size, d))
    for i in range(n):
        row, origin, mean = X[i], X[firsts[labels[i]]], means[labels[i]]
        for j in range(d):
            mean[j] += row[j] - origin[j]
    overall, between, within = np.zeros(d), np.zeros(d), np.zeros(d)
    for c in range(sizes.size):
        for j in range(d):
            means[c, j] /= sizes[c]
            overall[j] += sizes[c] * (X[firsts[c], j] - X[0, j] + means[c, j])
    for c in range(sizes.size):
        for j in range(d):
            between[j] += sizes[c] * (X[firsts[c], j] - X[0, j] + means[c, j] - overall[j] / n) ** 2
    for i in range(n):
        row, origin, mean = X[i], X[firsts[labels[i]]], means[labels[i]]
        for j in range(d):
            within[j] += (row[j] - origin[j] - mean[j]) ** 2
    return between, within
