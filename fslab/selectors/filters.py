"""The filters as scikit-learn selectors, and as score functions for `SelectKBest`."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_scalar

from fslab.filters.fisher import fisher_scores
from fslab.filters.greedy import mkmc, mrmr
from fslab.filters.kendall import kendall_scores, ordered_kendall_scores
from fslab.filters.relieff import MAX_CATEGORIES, best_first, relieff_scores
from fslab.problem import Problem, make_problem
from fslab.problem.columns import TEXT
from fslab.problem.order import canonical_order
from fslab.problem.target import as_labels
from fslab.selectors.base import Selector, clip_to_width, find_positions, problem_of_classes


def fisher_score(X: Any, y: ArrayLike) -> np.ndarray:
    """Each column's sum of squares between classes over that within them. Higher is better."""
    problem = problem_of_classes(X, y, "fisher_score")
    return fisher_scores(*_ordered_numbers(problem, "fisher_score", fills_gaps=False))


def kendall_score(X: Any, y: ArrayLike) -> np.ndarray:
    """Each column's absolute Kendall tau-b with the target, which may be continuous.

    With more than two classes it is that of the best class against the rest.
    """
    problem = make_problem(X, y)
    _check_numbers(problem, "kendall_score", allow_gaps=False)  # counts of pairs ignore the order
    if problem.classify:
        return kendall_scores(problem.numbers, problem.targets.astype(np.intp))
    return ordered_kendall_scores(problem.numbers, problem.targets)


class _Filter(Selector):
    ranking_: np.ndarray
    scores_: np.ndarray

    _is_lenient = True  # whether it takes gaps and a continuous target

    def __init__(self, k: int = 10, *, keep: Any = None) -> None:
        self.k = k
        self.keep = keep

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Rank the columns of `X`, which hold numbers."""
        name = type(self).__name__
        check_scalar(self.k, "k", Integral, min_val=1)
        problem = make_problem(X, y) if self._is_lenient else problem_of_classes(X, y, name)
        self._note_columns(problem)
        kept = find_positions(problem.table, self.keep, "keep")
        if len(kept) > self.k:
            raise ValueError(f"keep has {len(kept)} columns, which is more than k={self.k}.")
        order, self.scores_ = self._rank(*_ordered_numbers(problem, name, self._is_lenient), kept)
        self.ranking_ = np.empty_like(order)
        self.ranking_[order] = np.arange(1, order.size + 1)
        self.support_ = self.ranking_ <= clip_to_width(self.k, "k", order.size)
        return self

    def _rank(
        self, X: np.ndarray, labels: np.ndarray, kept: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The columns from best to worst, after those `kept`, and each column's score."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._is_lenient
        return tags


class ReliefF(_Filter):
    """Keep the `k` columns that best tell rows from their `n_neighbors` nearest in other classes.

    A column with at most `max_categories` values is read as unordered categories. A gap counts as
    its column's mean, and a continuous target as its quartiles. The columns in `keep` come first.
    Fitted: `scores_`, `support_` and `ranking_`, where 1 is best.
    """

    def __init__(
        self, k: int = 10, n_neighbors: int = 10, max_categories: int = 10, *, keep: Any = None
    ) -> None:
        super().__init__(k, keep=keep)
        self.n_neighbors = n_neighbors
        self.max_categories = max_categories

    def _rank(
        self, X: np.ndarray, labels: np.ndarray, kept: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        check_scalar(
            self.max_categories, "max_categories", Integral, min_val=0, max_val=MAX_CATEGORIES
        )
        scores = relieff_scores(X, labels, int(self.n_neighbors), int(self.max_categories))
        merits = scores.copy()
        merits[kept] += 3  # the scores lie between -1 and 1
        return best_first(merits), scores


class MRMR(_Filter):
    """Pick `k` columns in turn, by mutual information with the class less that with the picks.

    A gap counts as its column's mean, and a continuous target as its quartiles. The columns in
    `keep` are the first picks.
    Fitted: `scores_` (the information about the class, in nats), `support_` and `ranking_`,
    where 1 is the first pick.
    """

    def _rank(
        self, X: np.ndarray, labels: np.ndarray, kept: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        return mrmr(X, labels, self.k, kept)


class MKMC(_Filter):
    """Pick `k` columns in turn, by Kendall's tau with the class less Cramér's V with the picks.

    A reconstruction of Bai et al. (2024), doi:10.1371/journal.pone.0311602, section 3A.
    Fitted: `scores_` (as from `kendall_score`), `support_` and `ranking_` (1 is the first pick).
    """

    _is_lenient = False

    def _rank(
        self, X: np.ndarray, labels: np.ndarray, kept: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        return mkmc(X, labels, self.k, kept)


def _check_numbers(problem: Problem, user: str, allow_gaps: bool) -> bool:
    """Refuse what a filter cannot take, and return whether there are gaps."""
    if problem.shape[0] < 2:
        raise ValueError(f"{user} needs two rows or more (n_samples={problem.shape[0]}).")
    X = problem.numbers
    problem.refuse(np.flatnonzero(problem.kinds == TEXT), "text", user)
    if np.isfinite(X.sum()):
        return False
    problem.refuse(np.flatnonzero(np.isinf(X).any(axis=0)), "infinity", user)
    if not allow_gaps:
        problem.refuse(np.flatnonzero(np.isnan(X).any(axis=0)), "gaps (NaN)", user)
    return True


def _ordered_numbers(
    problem: Problem, user: str, fills_gaps: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The table and its labels in canonical order, so that no tie or sum follows a file's."""
    has_gaps = _check_numbers(problem, user, allow_gaps=fills_gaps)
    order = canonical_order(problem.numbers, problem.targets[:, None])
    X = np.ascontiguousarray(problem.numbers[order])
    if has_gaps:
        known = ~np.isnan(X)
        means = X.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        np.copyto(X, means, where=~known)
    return X, as_labels(problem.targets[order], problem.classify)
