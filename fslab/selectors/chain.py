"""TMKMCRIGWO and its relatives: filters in a row, then a search scored by an RBF SVM.

A reconstruction of Bai et al. (2024), doi:10.1371/journal.pone.0311602, section 3C.
"""

import math
from collections.abc import Sequence
from itertools import product
from numbers import Integral, Real
from time import perf_counter
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import Tags, check_array, check_scalar
from sklearn.utils.validation import validate_data

from fslab.datasets import as_numbers, text_categories
from fslab.filters.greedy import mkmc_order, mrmr_order
from fslab.filters.relieff import best_first, relieff_scores
from fslab.scoring.inputs import check_table, check_target
from fslab.scoring.scorer import SubsetScorer
from fslab.problem.splits import make_splits
from fslab.scoring.svm import RelativeGammaSVC
from fslab.selectors.base import Selector, clip_to_width
from fslab.selectors.filters import class_labels
from fslab.selectors.wrapper import WrapperSelector

FILTERS = {
    "mkmc": mkmc_order,
    "mrmr": mrmr_order,
    "relieff": lambda X, labels, k: best_first(relieff_scores(X, labels)),
}
_TABLE = {"dtype": np.float64, "order": "C", "ensure_all_finite": "allow-nan"}


def candidate_count(dim: int) -> int:
    """Formula 27: K, the number of columns that the search is given."""
    return dim if dim <= 1000 else math.floor(min(200, max(100, dim / math.e**4)))


def stage_size(k: int, filters_to_come: int) -> int:
    """How many columns a filter passes on: K for the last (S2), and 2.5 K before it (S1)."""
    return math.floor(k * 2.5**filters_to_come)


class TMKMCRIGWO(Selector):
    """MKMC, then ReliefF, then the improved grey wolf search with an RBF SVM.

    Parameters
    ----------
    filters : names from "mkmc", "relieff" and "mrmr", applied in order. With none, the
        candidates are drawn at random.
    search : a name or a search object, as in `WrapperSelector`.
    n_candidates : K, the number of columns to search: "auto" (formula 27), "all" or a number.
    C_grid, gamma_grid : tried once, on all candidates; the first best pair wins. The SVM divides
        gamma by the size of each subset.
    cv : a number of folds, reduced on tiny data, or a splitter or a list of splits.
    size_penalty, max_evaluations, max_time, n_jobs, random_state, verbose : as in
        `WrapperSelector`. The filters and the grid count towards `max_time`, but always finish.

    Attributes
    ----------
    support_, fitness_, n_evaluations_, history_, score_history_ : as in `WrapperSelector`.
    cv_score_ : the accuracy that was searched on. Imputation, scaling, filters and grid have seen
        all its rows, as in the paper, so it is optimistic; `score` on other rows is not.
    candidates_ : the positions of the searched columns, in the last filter's order.
    best_params_ : the grid's `C` and `gamma`.
    wrapper_ : the fitted `WrapperSelector`, whose columns are `candidates_`.
    model_ : imputer, scaler and SVM, fitted on the chosen columns. `predict` uses it.
    """

    def __init__(
        self,
        random_state: Any = None,
        *,
        filters: Sequence[str] = ("mkmc", "relieff"),
        search: Any = "igwo",
        n_candidates: int | str = "auto",
        C_grid: Sequence[float] = (1, 8, 32),
        gamma_grid: Sequence[float] = (0.25, 1, 4),
        cv: Any = 10,
        size_penalty: float | str = "auto",
        max_evaluations: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.random_state = random_state
        self.filters = filters
        self.search = search
        self.n_candidates = n_candidates
        self.C_grid = C_grid
        self.gamma_grid = gamma_grid
        self.cv = cv
        self.size_penalty = size_penalty
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose columns of `X` for the classes `y`. A DataFrame may have text columns."""
        start, name = perf_counter(), type(self).__name__
        self._check_settings()
        validate_data(self, X, y, skip_check_array=True)
        self.categories_ = text_categories(X) if isinstance(X, pd.DataFrame) else {}
        X = check_array(self._coded(X), ensure_min_samples=2, estimator=name, **_TABLE)
        self.n_features_in_, labels = X.shape[1], class_labels(y, name)
        rng = np.random.default_rng(self.random_state)
        split_seed, search_seed = rng.integers(2**31, size=2).tolist()
        splits = make_splits(self.cv, X, labels, groups, True, split_seed)

        imputer = SimpleImputer(keep_empty_features=True)
        filled = imputer.fit_transform(X) if np.isnan(X).any() else X
        self.candidates_ = self._shortlist(filled, labels, rng)
        scaled = MinMaxScaler().fit_transform(filled[:, self.candidates_])
        self.best_params_ = self._tune(scaled, labels, splits)
        svm, spent = RelativeGammaSVC(**self.best_params_), perf_counter() - start
        self.wrapper_ = WrapperSelector(
            svm,
            search=self.search,
            cv=splits,
            scoring="accuracy",
            size_penalty=self.size_penalty,
            max_evaluations=self.max_evaluations,
            max_time=None if self.max_time is None else max(self.max_time - spent, 0),
            n_jobs=self.n_jobs,
            random_state=search_seed,
            verbose=self.verbose,
        ).fit(scaled, labels)

        chosen = self.candidates_[self.wrapper_.get_support()]
        self.support_ = np.isin(np.arange(X.shape[1]), chosen)
        for result in ("cv_score_", "fitness_", "n_evaluations_", "history_", "score_history_"):
            setattr(self, result, getattr(self.wrapper_, result))
        model = make_pipeline(imputer, MinMaxScaler(), RelativeGammaSVC(**self.best_params_))
        self.model_ = model.fit(X[:, self.support_], check_target(y, classify=True)[0])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The tuned SVM's classes for rows that have all the original columns."""
        support = self.get_support()
        validate_data(self, check_table(X), reset=False, skip_check_array=True)
        numbers = check_array(self._coded(X), estimator=self, **_TABLE)
        return self.model_.predict(numbers[:, support])

    def score(self, X: Any, y: Any) -> float:
        """The accuracy of `predict`: a held-out score, if `fit` has not seen these rows."""
        return accuracy_score(y, self.predict(X))

    def _check_settings(self) -> None:
        if isinstance(self.filters, str) or any(name not in FILTERS for name in self.filters):
            raise ValueError(f"filters must be a list from {list(FILTERS)}, not {self.filters!r}.")
        if self.n_candidates not in ("auto", "all"):
            check_scalar(self.n_candidates, "n_candidates", Integral, min_val=1)
        if not len(self.C_grid) or not len(self.gamma_grid):
            raise ValueError("C_grid and gamma_grid each need at least one value.")
        if self.max_time is not None:
            check_scalar(self.max_time, "max_time", Real, min_val=0)

    def _coded(self, X: Any) -> Any:
        return as_numbers(X, self.categories_) if self.categories_ else X

    def _shortlist(self, X: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        dim, asked = X.shape[1], self.n_candidates
        k = {"auto": candidate_count(dim), "all": dim}[asked] if isinstance(asked, str) else asked
        k = clip_to_width(k, "n_candidates", dim)
        if not len(self.filters):
            return np.sort(rng.choice(dim, k, replace=False), kind="stable")
        columns = np.arange(dim)
        for done, name in enumerate(self.filters, 1):
            size = stage_size(k, len(self.filters) - done)
            columns = columns[FILTERS[name](X.take(columns, axis=1), labels, size)[:size]]
        return columns

    def _tune(self, X: np.ndarray, labels: np.ndarray, splits: Any) -> dict[str, float]:
        def accuracy(params: dict[str, float]) -> float:
            scorer = SubsetScorer(RelativeGammaSVC(**params), X, labels, cv=splits)
            return scorer(np.ones((1, X.shape[1]), bool))[0]

        grid = [{"C": C, "gamma": gamma} for C, gamma in product(self.C_grid, self.gamma_grid)]
        return max(grid, key=accuracy)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
