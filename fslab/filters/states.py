"""Reading columns as a few states."""

import numpy as np

from fslab.jit import jit


@jit
def code_categories(X: np.ndarray, limit: int, step: int, out: np.ndarray) -> np.ndarray:
    """Mark the columns with at most `limit` values, and code them in `out`, `step` apart."""
    n, d = X.shape
    # A vectorised look at the first rows rules out most continuous columns.
    few = np.full(d, n <= limit)
    for i in range(min(limit + 1, n)):
        for earlier in range(i):
            for j in range(d):
                few[j] |= X[i, j] == X[earlier, j]
    values, codes = np.empty(limit + 1), np.empty(n, np.int64)
    for j in range(d):
        count = i = 0
        while few[j] and i < n:
            value, code = X[i, j], count
            for known in range(count):
                code = known if values[known] == value else code
            if code == count:
                values[code], count = value, count + 1
            codes[i] = code
            few[j], i = count <= limit, i + 1
        if few[j]:
            for i in range(n):
                out[i, j] = codes[i] * step
    return few


def three_states(X: np.ndarray) -> np.ndarray:
    """0, 1 or 2 for values below, within and above half a standard deviation of the mean.

    A column with at most three values has one state for each.
    """
    X = np.ascontiguousarray(X, np.float64)
    states = _around_the_mean(X)
    code_categories(X, 3, 1, states)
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
