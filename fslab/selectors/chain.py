"""TMKMCRIGWO and its relatives: filters in a row, then a search scored by an RBF SVM.

A reconstruction of Bai et al. (2024), doi:10.1371/journal.pone.0311602, section 3C.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import ClassifierMixin, clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import validate_data

from fslab.filters.greedy import mkmc_order, mrmr_order
from fslab.filters.relieff import best_first, relieff_scores
from fslab.jit.watch import clock
from fslab.problem import Problem
from fslab.problem.columns import NUMBER, check_table
from fslab.scoring.scorer import SubsetScorer
from fslab.scoring.svm import RelativeGammaSVC
from fslab.selectors.base import Selector, clip_to_width, problem_of_classes
from fslab.selectors.wrapper import WrapperSelector

FILTERS = {
    "mkmc": mkmc_order,
    "mrmr": mrmr_order,
    "relieff": lambda X, labels, k: best_first(relieff_scores(X, labels)),
}
_SEARCH_RESULTS = (
    "cv_score_",
    "fitness_",
    "n_evaluations_",
    "history_",
    "score_history_",
    "timed_out_",
)


def candidate_count(dim: int) -> int:
    """Formula 27: K, the number of columns that the search is given."""
    return dim if dim <= 1000 else math.floor(min(200, max(100, dim / math.e**4)))


def stage_size(k: int, filters_to_come: int) -> int:
    """How many columns a filter passes on: K for the last (S2), and 2.5 K before it (S1)."""
    return math.floor(k * 2.5**filters_to_come)


class TMKMCRIGWO(ClassifierMixin, Selector):
    """MKMC, then ReliefF, then the improved grey wolf search with an RBF SVM.

    Parameters
    ----------
    filters : names from "mkmc", "relieff" and "mrmr", applied in order. With none, the
        candidates are drawn at random.
    search : a name or a search object, as in `WrapperSelector`.
    n_candidates : K, the number of columns to search: "auto" (formula 27), "all" or a number.
    C_grid, gamma_grid : tried once, on all candidates; the first best pair wins. The SVM divides
        gamma by the size of each subset.
    estimator : a classifier to use in place of the SVM and its grid.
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

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        random_state: Any = None,
        *,
        filters: Sequence[str] = ("mkmc", "relieff"),
        search: Any = "igwo",
        n_candidates: int | str = "auto",
        C_grid: Sequence[float] = (1, 8, 32),
        gamma_grid: Sequence[float] = (0.25, 1, 4),
        estimator: Any = None,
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
        self.estimator = estimator
        self.cv = cv
        self.size_penalty = size_penalty
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Choose columns of `X` for the classes `y`. A data frame may have text columns."""
        start, name = clock(), type(self).__name__
        self._check_settings()
        problem = problem_of_classes(X, y, name, groups)
        self._note_columns(problem)
        rng = np.random.default_rng(self.random_state)
        split_seed, search_seed = rng.integers(2**31, size=2).tolist()
        problem = problem.split(self.cv, split_seed)
        numbers = np.ascontiguousarray(problem.numbers)
        problem.refuse(np.flatnonzero(np.isinf(numbers).any(axis=0)), "infinity", name)

        imputer = SimpleImputer(keep_empty_features=True)
        with config_context(transform_output="default"):
            filled = imputer.fit_transform(numbers) if np.isnan(numbers).any() else numbers
            self.candidates_ = self._shortlist(filled, problem.targets.astype(np.intp), rng)
            scaled = MinMaxScaler().fit_transform(filled[:, self.candidates_])
        shortlist = replace(problem, table=scaled, kinds=np.full(scaled.shape[1], NUMBER))
        self.best_params_ = self._tune(shortlist) if self.estimator is None else {}
        model = RelativeGammaSVC(**self.best_params_) if self.estimator is None else self.estimator
        self.wrapper_ = WrapperSelector(
            model,
            search=self.search,
            cv=problem.splits,
            scoring="accuracy",
            size_penalty=self.size_penalty,
            max_evaluations=self.max_evaluations,
            max_time=None if self.max_time is None else max(self.max_time - clock() + start, 0),
            n_jobs=self.n_jobs,
            random_state=search_seed,
            verbose=self.verbose,
        ).fit(shortlist)

        chosen = self.candidates_[self.wrapper_.get_support()]
        self.support_ = np.isin(np.arange(numbers.shape[1]), chosen)
        for result in _SEARCH_RESULTS:
            setattr(self, result, getattr(self.wrapper_, result))
        self.classes_ = problem.classes
        self._coder = problem.coder
        self.model_ = make_pipeline(imputer, MinMaxScaler(), clone(model))
        self.model_.fit(numbers[:, self.support_], problem.y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The classes for rows that have all the original columns. `score` is their accuracy."""
        support, table = self.get_support(), check_table(X)
        validate_data(self, table, reset=False, skip_check_array=True)
        return self.model_.predict(self._coder(table)[:, support])

    def _check_settings(self) -> None:
        if isinstance(self.filters, str) or any(name not in FILTERS for name in self.filters):
            raise ValueError(f"filters must be a list from {list(FILTERS)}, not {self.filters!r}.")
        if self.n_candidates not in ("auto", "all"):
            check_scalar(self.n_candidates, "n_candidates", Integral, min_val=1)
        if not len(self.C_grid) or not len(self.gamma_grid):
            raise ValueError("C_grid and gamma_grid each need at least one value.")
        if self.max_time is not None:
            check_scalar(self.max_time, "max_time", Real, min_val=0)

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

    def _tune(self, problem: Problem) -> dict[str, float]:
        def accuracy(params: dict[str, float]) -> float:
            scorer = SubsetScorer(RelativeGammaSVC(**params), problem)
            return scorer(np.ones(problem.shape[1], bool))[0]

        grid = [{"C": C, "gamma": gamma} for C, gamma in product(self.C_grid, self.gamma_grid)]
        return max(grid, key=accuracy)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
