"""Columns cut into bins where scikit-learn's HistGradientBoosting cuts them."""

from functools import cache
from typing import NamedTuple

import numpy as np

GAP = 255  # the bin of a missing value


class BinnedColumn(NamedTuple):
    bins: np.ndarray  # uint8, for the training rows and then the test rows
    n_bins: int  # besides GAP
    has_gaps: bool  # in the training rows
    commonest: int  # the bin with most training rows, which may be GAP


def bin_column(
    values: np.ndarray, n_train: int, weights: np.ndarray | None, max_bins: int
) -> BinnedColumn:
    """Bin all the `values`, at thresholds that the first `n_train` and their `weights` decide."""
    thresholds = _thresholds(values[:n_train], weights, max_bins)
    bins = thresholds.searchsorted(values).astype(np.uint8)
    bins[np.isnan(values)] = GAP
    counts = np.bincount(bins[:n_train])
    return BinnedColumn(bins, len(thresholds) + 1, len(counts) > GAP, int(counts.argmax()))


def _thresholds(values: np.ndarray, weights: np.ndarray | None, max_bins: int) -> np.ndarray:
    counted = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights != 0)
    ordered = np.sort(values[counted])
    distinct = _distinct(ordered)
    if len(distinct) <= max_bins:
        return (distinct[:-1] + distinct[1:]) / 2
    shares = _shares(max_bins)
    if weights is not None:
        order = np.argsort(values[counted], kind="stable")
        return _distinct(_weighted_quantiles(ordered, weights[counted][order], shares))
    return _distinct(_quantiles(ordered, shares))


@cache
def _shares(max_bins: int) -> np.ndarray:
    """By way of percentages, whose rounding decides whether a share falls between two rows."""
    return np.linspace(0, 100, max_bins + 1)[1:-1] / 100


def _distinct(ordered: np.ndarray) -> np.ndarray:
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_new]


def _quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`np.quantile` by "averaged_inverted_cdf", in a tenth of its time."""
    lower, upper = np.ceil(len(ordered) * shares) - 1, np.floor(len(ordered) * shares)
    below, above = ordered[lower.astype(int)], ordered[upper.astype(int)]
    return above - (above - below) / 2


def _weighted_quantiles(ordered: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The value that holds each share of the weight, or the midpoint where it falls between two."""
    cumulative = np.cumsum(weights)
    wanted = shares * cumulative[-1]
    holder = cumulative.searchsorted(wanted)
    midpoints = (ordered[holder] + ordered.take(holder + 1, mode="clip")) / 2
    return np.where(cumulative[holder] - wanted > np.finfo(float).eps, ordered[holder], midpoints)
