"""Which units tell trees nothing that another has not."""

import numpy as np
import pandas as pd

from fslab.scoring.trees.binning import GAP
from fslab.scoring.trees.histograms import Layout

MIN_CORRELATION = 0.995  # between two columns' bins
MIN_GROUP_ROWS = 5  # on average: with fewer, unrelated columns may group the rows alike


def are_copies(layout: Layout, units: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    """For each of the `ranked` units, whether it repeats an earlier one or a column always in.

    `units` has each column's unit. A copy puts the rows in nearly the same order, or the reverse,
    as a change of scale does; or it puts them in the same groups, as a category's code does.
    """
    kept = np.flatnonzero(units < 0)
    members = [*kept[:, None], *(np.flatnonzero(units == unit) for unit in ranked)]
    is_copy = np.zeros(len(members), bool)

    groupings: set[bytes] = set()
    for place, columns in enumerate(members):
        groups = _groups(layout.bins[columns])
        is_copy[place] = groups.tobytes() in groupings
        if groups.max() * MIN_GROUP_ROWS < len(groups):
            groupings.add(groups.tobytes())

    singles = np.flatnonzero([len(columns) == 1 for columns in members])
    alike = _correlate(layout, [members[place][0] for place in singles])
    for turn, place in enumerate(singles.tolist()):
        is_copy[place] |= (alike[turn, :turn] & ~is_copy[singles[:turn]]).any()
    return is_copy[len(kept) :]


def _groups(bins: np.ndarray) -> np.ndarray:
    """Numbers for the distinct rows of the (columns, rows) `bins`, in order of appearance."""
    groups = np.zeros(bins.shape[1], np.intp)
    for column in bins:
        groups = pd.factorize(groups * (GAP + 1) + column)[0]
    return groups


def _correlate(layout: Layout, columns: list[int]) -> np.ndarray:
    """Which pairs of the columns correlate closely. A gap counts as a middle value."""
    bins = layout.bins[columns]
    doubled = np.where(bins == GAP, layout.n_bins[columns, None] - 1, 2.0 * bins)
    # Whole numbers keep the products exact on any processor.
    centred = np.rint(256 * (doubled - doubled.mean(axis=1, keepdims=True)))
    products = centred @ centred.T
    return products**2 > MIN_CORRELATION**2 * np.outer(products.diagonal(), products.diagonal())
