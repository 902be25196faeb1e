"""Neighbourhood component analysis with one weight to a column (after Yang, Wang and Zuo 2012)."""

import numpy as np

from fslab.jit import inline, jit
from fslab.simd import lane_sum, largest, load, maximum, minimum, splat, store

LANES = 16  # fixed, since it sets the order of the sums
STEPS, ANCHORS = 80, 48
RATE, MOMENTUM, DECAY = 0.08, 0.8, 0.95


def nca_weights(X: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Weights under which a row's soft nearest neighbour shares its label. `X` lies in [0, 1].

    Adam climbs the sum of those odds, less a cost for each weight, on batches of anchor rows.
    """
    n_rows, width = X.shape
    points = np.full((width, -(-n_rows // LANES) * LANES), 1e6, np.float32)
    points[:, :n_rows] = X.T
    padded = np.resize(labels, points.shape[1])
    roots = np.full(width, np.sqrt(min(6.0, 24 / np.sqrt(width))))
    trend, square, total = np.zeros(width), np.zeros(width), np.zeros(width)
    anchors = np.resize(rng.permutation(n_rows), (STEPS, min(ANCHORS, n_rows)))
    for step, batch in enumerate(anchors):
        slope = 2 * roots * (nca_slope(points, padded, roots * roots, batch) - 0.3 / n_rows)
        trend = MOMENTUM * trend + (1 - MOMENTUM) * slope
        square = slope * slope if step == 0 else DECAY * square + (1 - DECAY) * slope * slope
        # A shared floor, so that a column with no slope does not drift as fast as the others.
        roots = np.abs(roots + RATE * trend / np.sqrt(square + square.max() / 100 + 1e-30))
        total += roots * roots
    return total / STEPS


@jit
def nca_slope(
    points: np.ndarray, labels: np.ndarray, weights: np.ndarray, anchors: np.ndarray
) -> np.ndarray:
    """The gradient by `weights` of the anchors' mean odds of a neighbour with their own label."""
    width, n_rows = points.shape
    slope, pull = np.zeros(width), np.empty(n_rows, np.float32)
    for anchor in anchors:
        pull[:] = 0
        for column in range(width):
            values, origin, weight = (
                points[column],
                points[column, anchor],
                np.float32(weights[column]),
            )
            for row in range(n_rows):
                pull[row] += weight * abs(values[row] - origin)
        pull[anchor] = np.inf
        _soften(pull)
        everyone = alike = 0.0
        for row in range(n_rows):
            everyone += pull[row]
            alike += pull[row] * (labels[row] == labels[anchor])
        for row in range(n_rows):
            pull[row] *= (alike / everyone - (labels[row] == labels[anchor])) / everyone
        for column in range(width):
            values, sums = points[column], splat(np.float32(0), LANES)
            for row in range(0, n_rows, LANES):
                sums += load(pull, row, LANES) * abs(load(values, row, LANES) - values[anchor])
            slope[column] += lane_sum(sums)
    return slope / anchors.size


@inline
def _soften(distances: np.ndarray) -> None:
    """Distances to (1 - excess / 16)^16: nearly exp(-excess), and the same on every processor."""
    least = load(distances, 0, LANES)
    for row in range(0, distances.size, LANES):
        least = minimum(least, load(distances, row, LANES))
    nearest = -largest(0 - least)
    for row in range(0, distances.size, LANES):
        odds = maximum(1 - (load(distances, row, LANES) - nearest) / 16, 0.05)
        for _ in range(4):
            odds *= odds
        store(distances, row, odds)
