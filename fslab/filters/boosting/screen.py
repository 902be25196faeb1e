"""A first look at a wide table, which leaves the trees a few hundred units to choose among."""

import numpy as np

from fslab.filters.paths import Sample
from fslab.filters.relieff import best_first
from fslab.scoring.backend import Checkpoint

POOL = 200  # units
_BLOCK_CELLS = 2**18
_MAX_ROWS = 2000  # for finding the quartiles
_STEPS = 2**16  # to which the residuals are rounded


def screened_units(
    sample: Sample, row_sets: list[np.ndarray], checkpoint: Checkpoint
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each set of rows, the POOL best units and the others, by the gain of a single cut."""
    n_units = sample.units.max() + 1
    if n_units <= POOL:
        return [(np.arange(n_units), np.arange(0))] * len(row_sets)
    gains = np.zeros((n_units + 1, len(row_sets)))
    np.maximum.at(gains, sample.units, _stump_gains(sample, row_sets, checkpoint))
    orders = (best_first(own) for own in gains[:-1].T)
    return [(order[:POOL], order[POOL:]) for order in orders]


def _stump_gains(sample: Sample, row_sets: list[np.ndarray], checkpoint: Checkpoint) -> np.ndarray:
    """(columns, row sets): the most squared error that a cut at a quartile, or at gaps, removes."""
    X, summands = sample.X, np.stack([_summands(sample, rows) for rows in row_sets], axis=1)
    total_weights, gains = summands[..., 0].sum(axis=0), np.zeros((X.shape[1], len(row_sets)))
    width = 1 + _BLOCK_CELLS // len(X)
    for first in range(0, X.shape[1], width):
        checkpoint()
        block, best = np.ascontiguousarray(X[:, first : first + width].T), gains[first:][:width]
        for side in _sides(block):
            # The summands are whole numbers, so these sums are exact on any processor.
            sums = np.tensordot(side.astype(float), summands, 1)
            spread = sums[..., 0] * (total_weights - sums[..., 0])
            gain = (sums[..., 1:] ** 2).sum(axis=2) / np.where(spread > 0, spread, np.inf)
            np.maximum(best, gain, out=best)
    return gains


def _sides(columns: np.ndarray) -> list[np.ndarray]:
    """For each cut of the (columns, rows), the rows on one side of it."""
    gaps = np.isnan(columns)
    ordered = np.sort(columns[:, :: 1 + columns.shape[1] // _MAX_ROWS], axis=1)
    n_known = (~np.isnan(ordered)).sum(axis=1, keepdims=True)
    low, middle, high = (np.take_along_axis(ordered, n_known * k // 4, 1) for k in (1, 2, 3))
    sides = [columns < low, columns < middle, columns > middle, columns > high]
    return [*sides, gaps] if gaps.any() else sides


def _summands(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Each row's weight, and its weighted residual for each output; 0 unless it is in `rows`."""
    weights = np.bincount(rows, minlength=len(sample.X)).astype(float)
    if sample.weights is not None:
        weights *= sample.weights
    outputs = sample.targets[:, None]
    if sample.n_classes:
        outputs = outputs == np.arange(sample.n_classes)
    residuals = (outputs - np.average(outputs, axis=0, weights=weights)) * weights[:, None]
    parts = (weights[:, None], residuals)
    return np.hstack([np.rint(part / (abs(part).max() or 1) * _STEPS) for part in parts])
