"""Rankings of a table's columns for a search to start from, each computed on demand."""

from functools import cached_property

import numpy as np

from fslab.filters.greedy import mrmr_order
from fslab.filters.nca import nca_weights
from fslab.filters.relieff import best_first, relieff_scores
from fslab.filters.trees import tree_importances

MAX_ROWS = 2000
MAX_WORK = 4e9  # rows squared times columns, so that no ranking takes much over half a second
MRMR_PICKS = 100
NCA_COLUMNS = 300
TARGET_BINS = 4


def consensus(*orders: np.ndarray) -> np.ndarray:
    """Merge orders by reciprocal rank, so that a high place in any one of them counts."""
    merit = np.zeros(len(orders[0]))
    for order in orders:
        merit[order] += 1 / (3 + np.arange(len(order)))
    return best_first(merit)


class Rankings:
    """Rankings of the float table `X`, whose column j encodes the user's column `sources[j]`.

    A continuous target is cut into quantiles. A long table is sampled, evenly among its classes.
    """

    def __init__(
        self,
        X: np.ndarray,
        sources: np.ndarray,
        targets: np.ndarray,
        classify: bool,
        rng: np.random.Generator,
    ) -> None:
        self.n_rows, self._sources, self._rng = len(X), sources, rng
        if not classify:
            edges = np.quantile(targets, np.arange(1, TARGET_BINS) / TARGET_BINS, method="lower")
            targets = np.searchsorted(
                edges, targets, "left" if edges[0] < targets.max() else "right"
            )
        labels = np.unique(targets, return_inverse=True)[1]
        rows = _sample(labels, min(MAX_ROWS, int(np.sqrt(MAX_WORK / X.shape[1])) + 20), rng)
        self._X, self._labels = (
            _to_unit_range(X[rows]),
            np.unique(labels[rows], return_inverse=True)[1],
        )

    def order(self, name: str) -> np.ndarray:
        """The user's columns, best first, by mrmr, relieff, trees or nca. A text column repeats."""
        return self._sources[getattr(self, f"_{name}")]

    @cached_property
    def _mrmr(self) -> np.ndarray:
        return mrmr_order(self._X, self._labels, min(MRMR_PICKS, self._X.shape[1]))

    @cached_property
    def _relieff(self) -> np.ndarray:
        return best_first(relieff_scores(self._X, self._labels))

    @cached_property
    def _trees(self) -> np.ndarray:
        columns = np.ascontiguousarray(self._X.T)
        n_trees = 100 if len(columns) < 200 else 500
        return best_first(tree_importances(columns, self._labels, n_trees, self._rng))

    @cached_property
    def _nca(self) -> np.ndarray:
        """The one that finds columns which only work together."""
        order = consensus(self._relieff, self._trees)
        top = order[:NCA_COLUMNS]
        top[:] = top[best_first(nca_weights(self._X[:, top], self._labels, self._rng))]
        return order


def _sample(labels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turn = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.sort(by_class[np.argsort(turn, kind="stable")[:size]])


def _to_unit_range(X: np.ndarray) -> np.ndarray:
    """Min-max scale, and fill each gap with its column's mean."""
    known = np.isfinite(X)
    low = X.min(axis=0, where=known, initial=np.inf)
    X = np.subtract(X, low, where=known, out=np.zeros(X.shape))
    span = X.max(axis=0)
    X /= np.where(span > 0, span, 1)
    return np.where(known, X, X.sum(axis=0) / np.maximum(known.sum(axis=0), 1))
