"""The filters as scikit-learn selectors, and as score functions for `SelectKBest`."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, check_scalar
from sklearn.utils.validation import validate_data

from fslab.filters.fisher import fisher_scores
from fslab.filters.greedy import mkmc, mrmr
from fslab.filters.kendall import kendall_scores, ordered_kendall_scores
from fslab.filters.relieff import MAX_CATEGORIES, best_first, relieff_scores
from fslab.scoring.inputs import check_target, name_columns
from fslab.scoring.models import is_regression_target
from fslab.selectors.base import Selector, clip_to_width


def fisher_score(X: Any, y: Any) -> np.ndarray:
    """Each column's sum of squares between classes over that within them. Higher is better."""
    X = _numbers(X, y, "fisher_score")
    return fisher_scores(X, class_labels(y, "fisher_score"))


def kendall_score(X: Any, y: Any) -> np.ndarray:
    """Each column's absolute Kendall tau-b with the target, which may be continuous.

    With more than two classes it is that of the best class against the rest.
    """
    X = _numbers(X, y, "kendall_score")
    if is_regression_target(y):
        return ordered_kendall_scores(X, check_target(y, classify=False)[2])
    return kendall_scores(X, class_labels(y, "kendall_score"))


class _Filter(Selector):
    def __init__(self, k: int = 10) -> None:
        self.k = k

    def fit(self, X: Any, y: Any) -> Self:
        """Rank the columns of `X`, which are numbers without gaps, for the classes `y`."""
        name = type(self).__name__
        check_scalar(self.k, "k", Integral, min_val=1)
        validate_data(self, X, y, skip_check_array=True)
        X = _numbers(X, y, name)
        self.n_features_in_ = X.shape[1]
        order, self.scores_ = self._rank(X, class_labels(y, name))
        self.ranking_ = np.empty_like(order)
        self.ranking_[order] = np.arange(1, order.size + 1)
        self.support_ = self.ranking_ <= clip_to_width(self.k, "k", X.shape[1])
        return self

    def _rank(self, X: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns from best to worst, and each column's score."""
        raise NotImplementedError


class ReliefF(_Filter):
    """Keep the `k` columns that best tell rows from their `n_neighbors` nearest in other classes.

    A column with at most `max_categories` values is read as unordered categories.
    Fitted: `scores_`, `support_` and `ranking_`, where 1 is best.
    """

    def __init__(self, k: int = 10, n_neighbors: int = 10, max_categories: int = 10) -> None:
        self.k = k
        self.n_neighbors = n_neighbors
        self.max_categories = max_categories

    def _rank(self, X: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        check_scalar(
            self.max_categories, "max_categories", Integral, min_val=0, max_val=MAX_CATEGORIES
        )
        scores = relieff_scores(X, labels, int(self.n_neighbors), int(self.max_categories))
        return best_first(scores), scores


class MRMR(_Filter):
    """Pick `k` columns in turn, by mutual information with the class less that with the picks.

    Fitted: `scores_` (the information about the class, in nats), `support_` and `ranking_`,
    where 1 is the first pick.
    """

    def _rank(self, X: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return mrmr(X, labels, self.k)


class MKMC(_Filter):
    """Pick `k` columns in turn, by Kendall's tau with the class less Cramér's V with the picks.

    A reconstruction of Bai et al. (2024), doi:10.1371/journal.pone.0311602, section 3A.
    Fitted: `scores_` (as from `kendall_score`), `support_` and `ranking_` (1 is the first pick).
    """

    def _rank(self, X: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return mkmc(X, labels, self.k)


def class_labels(y: Any, user: str) -> np.ndarray:
    """Each row's position among the sorted classes. `user` is named if `y` holds no classes."""
    if is_regression_target(y):
        raise ValueError(
            f"{user} needs classes, but the target looks continuous. kendall_score and "
            "WrapperSelector handle regression. If these are classes, pass them as text."
        )
    return check_target(y, classify=True)[2].astype(np.intp)


def _numbers(X: Any, y: Any, user: str) -> np.ndarray:
    try:
        numbers = check_array(
            X, dtype=np.float64, ensure_min_samples=2, estimator=user, input_name="X"
        )
    except (TypeError, ValueError) as error:
        if not isinstance(X, pd.DataFrame):
            raise
        is_text = [not pd.api.types.is_numeric_dtype(kind) for kind in X.dtypes]
        faulty = np.flatnonzero(X.isna().any().to_numpy() | np.array(is_text, bool))
        if not faulty.size:
            raise
        raise ValueError(
            f"{user} needs numbers, but there is text or a gap (NaN) in {name_columns(X, faulty)}. "
            "Encode and impute first, or use WrapperSelector, which does both."
        ) from error
    check_consistent_length(numbers, y)
    return numbers
