"""Reading columns as a few states."""

import numpy as np

from fslab.jit import jit


@jit
def code_categories(X: np.ndarray, limit: int, out: np.ndarray) -> None:
    """Overwrite in `out` each column of `X` that has at most `limit` values, with 0, 1, ..."""
    n, d = X.shape
    values, codes = np.empty(limit + 1), np.empty(n, np.int64)
    for j in range(d):
        count = 0
        for i in range(n):
            values[count], code = X[i, j], count
            for other in range(count):
                code = other if values[other] == X[i, j] else code
            codes[i] = code
            count += code == count
            if count > limit:
                break
        else:
            for i in range(n):
                out[i, j] = codes[i]


def three_states(X: np.ndarray) -> np.ndarray:
    """0, 1 or 2 for values below, within and above half a standard deviation of the mean.

    A column with at most three values has one state for each.
    """
    X = np.ascontiguousarray(X, np.float64)
    states = _around_the_mean(X)
    code_categories(X, 3, states)
    return states


@jit
def _around_the_mean(X: np.ndarray) -> np.ndarray:
    n, d = X.shape
    origin, mean, margin = X[0], np.zeros(d), np.zeros(d)
    for i in range(n):
        for j in range(d):
            mean[j] += X[i, j] - origin[j]
    for j in range(d):
        mean[j] /= n
    for i in range(n):
        for j in range(d):
            margin[j] += (X[i, j] - origin[j] - mean[j]) ** 2
    for j in range(d):
        margin[j] = np.sqrt(margin[j] / n) / 2
    states = np.empty((n, d), np.uint8)
    for i in range(n):
        for j in range(d):
            deviation = X[i, j] - origin[j] - mean[j]
            states[i, j] = (deviation >= -margin[j]) + (deviation > margin[j])
    return states
