"""Rankings of a table's columns for a search to start from, each computed on demand."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fslab.filters.greedy import mrmr_order
from fslab.filters.nca import nca_weights
from fslab.filters.relieff import best_first, relieff_scores
from fslab.filters.trees import tree_importances
from fslab.problem.problem import Encoded
from fslab.problem.target import as_labels

MAX_ROWS = 2000
MAX_WORK = 4e9  # rows squared times columns, so that no ranking takes much over half a second
MRMR_PICKS = 100
NCA_COLUMNS = 300


def consensus(*orders: np.ndarray) -> np.ndarray:
    """Merge orders by reciprocal rank, so that a high place in any one of them counts."""
    merit = np.zeros(len(orders[0]))
    for order in orders:
        merit[order] += 1 / (3 + np.arange(len(order)))
    return best_first(merit)


class Rankings:
    """Rankings of the table that `encode` gives, which most searches never ask for.

    A continuous target is cut into quantiles. A long table is sampled, evenly among its classes.
    `guide` is the `fslab.filters.guides.Guide` of the model's family, if it has one.
    """

    def __init__(
        self,
        encode: Callable[[], Encoded],
        targets: np.ndarray,
        classify: bool,
        rng: np.random.Generator,
        guide: Any = None,
    ) -> None:
        self.n_rows = len(targets)
        self.guide = guide
        self._encode = encode
        self._targets = targets
        self._classify = classify
        self._rng = rng

    def order(self, name: str) -> np.ndarray:
        """The user's columns, best first, by mrmr, relieff, trees or nca. A text column repeats."""
        return self._table.sources[getattr(self, f"_{name}")]

    @cached_property
    def _table(self) -> Encoded:
        return self._encode()

    @cached_property
    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Some rows, scaled to [0, 1], and their labels."""
        labels = as_labels(self._targets, self._classify)
        size = min(MAX_ROWS, int(np.sqrt(MAX_WORK / self._table.X.shape[1])) + 20)
        rows = _sample_evenly(labels, size, self._rng)
        return _to_unit_range(self._table.X[rows]), np.unique(labels[rows], return_inverse=True)[1]

    @cached_property
    def _mrmr(self) -> np.ndarray:
        return mrmr_order(*self._sample, min(MRMR_PICKS, len(self._table.sources)))

    @cached_property
    def _relieff(self) -> np.ndarray:
        return best_first(relieff_scores(*self._sample))

    @cached_property
    def _trees(self) -> np.ndarray:
        X, labels = self._sample
        n_trees = 100 if X.shape[1] < 200 else 500
        return best_first(tree_importances(np.ascontiguousarray(X.T), labels, n_trees, self._rng))

    @cached_property
    def _nca(self) -> np.ndarray:
        """The one that finds columns which only work together."""
        X, labels = self._sample
        is_wide = X.shape[1] > NCA_COLUMNS
        order = consensus(self._relieff, self._trees) if is_wide else np.arange(X.shape[1])
        top = order[:NCA_COLUMNS]
        top[:] = top[best_first(nca_weights(X[:, top], labels, self._rng))]
        return order


def _sample_evenly(labels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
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
