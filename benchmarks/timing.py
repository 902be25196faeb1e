"""What the benchmarks share: a stopwatch, generated tables, and the plain scikit-learn loop."""

import time
from copy import deepcopy

import numpy as np


def seconds(function, budget=0.3, most=20):
    """CPU seconds of the quickest of several calls, within about `budget` in all."""
    times = []
    while len(times) < most and sum(times) < budget:
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def make_table(n, d, classes=2, kind="continuous", signal=0.7):
    """Noise, with the first five columns shifted by class."""
    rng = np.random.default_rng(0)
    y = rng.permutation(n) % classes
    X = rng.normal(size=(n, d))
    X[:, :5] += signal * rng.normal(size=(classes, min(d, 5)))[y]
    if kind == "binary":
        X = 1.0 * (X > 0)
    if kind == "duplicates":
        X = X[rng.integers(max(n // 50, 5), size=n)]
    if kind == "heavy tails":
        X = np.exp(2 * X)
    if kind == "outliers":
        X *= np.where(rng.random((n, d)) < 0.002, 1e4, 1)
    if kind == "mixed units":
        X *= 10.0 ** rng.integers(-3, 6, size=d)
    if kind == "many zeros":
        X = np.maximum(X - 1.2, 0)
    if kind == "text":  # as a model sees it: five indicators for each column
        X = 1.0 * np.hstack([np.digitize(X[:, : d // 5], [-1, 0, 1, 2]) == i for i in range(5)])
    return X, y


def distinct_masks(d, count, density=0.5):
    masks = np.random.default_rng(1).random((count, d)) < density
    masks[~masks.any(axis=1), 0] = True
    return masks[np.sort(np.unique(masks, axis=0, return_index=True)[1])]


def plain_loop(model, X, y, splits, masks):
    """Each subset's mean accuracy, by fit and predict with no cross-validation machinery."""
    scores = []
    for mask in masks:
        Z = X[:, mask]
        hits = [deepcopy(model).fit(Z[a], y[a]).predict(Z[b]) == y[b] for a, b in splits]
        scores.append(np.mean([fold.mean() for fold in hits]))
    return np.array(scores)
