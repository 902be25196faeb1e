"""Which short cuts pay on a long table, judged from a sample of each column.

A route changes the time that a subset takes, never its answers.
"""

import math
from collections.abc import Iterator

import numpy as np

from fslab.scoring.folds import Folds
from fslab.scoring.knn.columns import MAX_GRID
from fslab.scoring.knn.order import GOLDEN, UNSORTED, Order, arrange, find_originals, rank_buckets
from fslab.scoring.knn.tiles import SLAB
from fslab.scoring.knn.votes import Model

# All of these were set by timing generated and real tables of 500 to 100,000 rows.
SHORT_FOLD = 500  # training rows, below which no short cut repays its own cost
LONG_FOLD = 1200  # training rows, from which it can pay to give a subset an order of its own
MIN_AXIS_SHARE = 0.05  # of the subset's squared spread, for sorting to rule any rows out
SORTING_ROWS = 700  # sorting costs a query about as much as keys to so many rows
MIN_AXIS_VALUES = 9  # whole numbers with fewer values have exact keys, which sorting would spoil
MIN_CHILDREN = 6
MAX_CHILDREN_K = 15
MAX_ADDED_SHARE = 0.45  # of the parent's squared spread; beyond, its distances bound too little
MIN_DISTINCT_SHARE = 0.7  # of the rows; below, leaving out their copies is the best short cut
KEPT_ENTRIES = 1 << 21  # of the orders that are remembered
COPIES_SAMPLE = 256  # rows in which a subset's copies are counted
THINNING_ROWS = 1700  # in a table this long, leaving out copies pays if each row has one


class Routes:
    def __init__(self, folds: Folds, sample: np.ndarray, grids: np.ndarray, model: Model) -> None:
        """`sample` is each column's sorted sample, and `grids` its grid in each fold."""
        self._folds = folds
        self._grids = grids
        self._model = model
        self._min_share = MIN_AXIS_SHARE + SORTING_ROWS / np.diff(folds.train_start).max()
        n_values = 1 + np.count_nonzero(np.diff(sample, axis=1) > 0, axis=1)
        self._repeats = n_values < sample.shape[1]
        self._can_sort = (grids[0] == 0) | (n_values >= MIN_AXIS_VALUES)
        self._spreads = _squared_spreads(sample, folds)

        rows = np.arange(folds.labels.size, dtype=np.int32)
        self._originals = rows
        if self._repeats.all():
            self._originals = find_originals(folds.columns, np.arange(len(sample)))
        distinct = rows[self._originals == rows]
        self._n_distinct = distinct.size
        sampled = distinct[:: -(-distinct.size // COPIES_SAMPLE)]
        self._hashes = _summable_hashes(folds.columns[:, sampled][self._repeats])

        self.reorders = (
            np.diff(folds.train_start).min() >= LONG_FOLD
            or distinct.size < MIN_DISTINCT_SHARE * rows.size
        )
        self._buckets = {UNSORTED: np.zeros_like(rows)}
        self._orders: dict[int, tuple[Order, np.ndarray]] = {}
        self._n_kept = max(1, KEPT_ENTRIES // folds.train.size)

    def orders(self, masks: np.ndarray) -> Iterator[tuple[np.ndarray, Order, np.ndarray]]:
        """The positions of masks that share an order, and what `arrange` gives for them."""
        axes, has_copies = self._axes(masks), self._has_copies(masks)
        for position in np.flatnonzero(has_copies):
            originals = find_originals(self._folds.columns, np.flatnonzero(masks[position]))
            yield np.array([position]), *self._arrange(int(axes[position]), originals)
        for axis in set(axes[~has_copies].tolist()):
            yield np.flatnonzero(~has_copies & (axes == axis)), *self._shared_order(axis)

    def _axes(self, masks: np.ndarray) -> np.ndarray:
        """For each mask, the column to sort along, or UNSORTED."""
        spreads = masks * self._spreads
        widest = spreads.argmax(axis=1)
        is_wide_enough = self._spreads[widest] > self._min_share * spreads.sum(axis=1)
        return np.where(is_wide_enough & self._can_sort[widest], widest, UNSORTED)

    def _has_copies(self, masks: np.ndarray) -> np.ndarray:
        """For each mask, whether it makes enough rows alike to repay an order of its own."""
        found = (masks <= self._repeats).all(axis=1)
        if found.any():
            hashes = np.sort(masks[found][:, self._repeats] @ self._hashes, axis=1)
            n_alike = (hashes[:, 1:] == hashes[:, :-1]).sum(axis=1)
            # Half a pair is added, since a sample of a very long table can miss many copies.
            copies_each = (2 * n_alike + 1) * self._n_distinct / hashes.shape[1] ** 2
            found[found] = copies_each > (THINNING_ROWS / self._n_distinct) ** 2
        return found

    def _shared_order(self, axis: int) -> tuple[Order, np.ndarray]:
        """What `arrange` gives for `axis`, without the spare copies of whole rows."""
        found = self._orders.get(axis)
        if found is None:
            found = self._arrange(axis, self._originals)
            # Replaced whole, because another thread may be reading it.
            self._orders = dict([*self._orders.items(), (axis, found)][-self._n_kept :])
        return found

    def _arrange(self, axis: int, originals: np.ndarray) -> tuple[Order, np.ndarray]:
        if axis not in self._buckets:
            self._buckets[axis] = rank_buckets(self._folds.columns[axis])
        return arrange(self._folds, originals, self._buckets[axis], axis, self._model.k)

    def children(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """If enough masks add a column to one parent: their positions, its columns, and theirs."""
        if len(masks) < MIN_CHILDREN or self._model.k > MAX_CHILDREN_K:
            return None
        is_inherited = 2 * np.count_nonzero(masks, axis=0) > len(masks)
        parent, changes = np.flatnonzero(is_inherited), masks != is_inherited
        added = changes.argmax(axis=1)
        is_child = (np.count_nonzero(changes, axis=1) == 1) & ~is_inherited[added]
        is_child &= self._spreads[added] < MAX_ADDED_SHARE * self._spreads[parent].sum()
        if is_child.sum() < MIN_CHILDREN or not self._is_good_parent(parent):
            return None
        return np.flatnonzero(is_child), parent, added[is_child]

    def _is_good_parent(self, parent: np.ndarray) -> bool:
        if parent.size >= SLAB:
            return False
        # Exact keys see every true tie, where distances rounded after a scaler could miss one.
        grids = self._grids[:, parent].tolist()
        if self._model.noise and any(0 < math.lcm(*steps) <= MAX_GRID for steps in grids):
            return False
        if not self._repeats[parent].all():
            return True
        originals = find_originals(self._folds.columns, parent)
        return bool(np.mean(originals == np.arange(originals.size)) >= MIN_DISTINCT_SHARE)


def _summable_hashes(cells: np.ndarray) -> np.ndarray:
    """Whole numbers, as floats so that a matrix product adds them up quickly, and exactly."""
    bits = np.ascontiguousarray(cells).view(np.uint64)
    mixed = ((bits ^ bits >> 32) + np.arange(len(bits), dtype=np.uint64)[:, None]) * GOLDEN
    return (((mixed ^ mixed >> 32) * GOLDEN) >> 32).astype(float)


def _squared_spreads(sample: np.ndarray, folds: Folds) -> np.ndarray:
    """From the typical gap between prepared values a quarter of the rows apart.

    Outliers, and the one large gap in a column of flags, rule few rows out and count for little.
    """
    filled = np.sort(np.where(np.isnan(sample), folds.fill[0][:, None], sample), axis=1)
    lag = sample.shape[1] // 4
    gaps = filled[:, lag:] - filled[:, :-lag]
    spreads = (np.median(gaps, axis=1) + gaps.mean(axis=1) / 20) * folds.weight[0]
    return (spreads / (spreads.max() or 1)) ** 2
