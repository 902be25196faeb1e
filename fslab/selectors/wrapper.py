"""`WrapperSelector`: any search, with any model, as a scikit-learn selector."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from time import perf_counter
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from fslab.filters.rankings import Rankings
from fslab.limits import Limits
from fslab.objective import Objective, StopSearch
from fslab.scoring.inputs import check_table, check_target
from fslab.scoring.scorer import SubsetScorer, classifies
from fslab.problem.splits import make_splits
from fslab.searches import SEARCHES, Search
from fslab.selectors.base import Selector, clip_to_width


class WrapperSelector(Selector):
    """Choose the columns on which a model cross-validates best.

    Parameters
    ----------
    estimator : classifier, regressor or None
        None encodes, imputes and min-max scales, then asks 5-NN; its default score is
        `neg_brier_score`, or `neg_mean_squared_error` if the target is continuous.
    search : str or Search
        A name in `fslab.searches.SEARCHES`, or a search object.
    cv, scoring
        As in scikit-learn. An integer `cv` shuffles with `random_state`, and honours `groups`.
    size_penalty : float or "auto"
        beta in fitness = (1 - beta) * loss + beta * kept / total. "auto" is the search's own.
    n_features, max_features : int or None
        Keep exactly, or at most, this many columns.
    keep : names or positions
        Columns that are always in.
    feature_groups : lists of names or positions
        Columns that are in or out together.
    max_evaluations, max_time
        Caps on the distinct subsets scored, and on seconds. One subset is always scored.
    n_jobs, random_state, verbose
        As in scikit-learn. The result does not depend on `n_jobs`.

    Attributes
    ----------
    support_ : the mask of the chosen columns.
    cv_score_, fitness_ : that mask's score and fitness. The search maximised this score, so it is
        optimistic: `fslab.compare` gives a held-out one.
    n_evaluations_ : how many distinct subsets were scored.
    history_, score_history_ : the best fitness so far, and that subset's score, at the start and
        after each iteration.
    tradeoff_ : the best subset found of each size.
    compiled_ : whether a compiled kernel served the model.
    """

    cv_score_: float
    fitness_: float
    n_evaluations_: int
    history_: np.ndarray
    score_history_: np.ndarray
    compiled_: bool
    _best_by_size: list[tuple[int, float, np.ndarray]]

    def __init__(
        self,
        estimator: Any = None,
        search: str | Search = "auto",
        cv: Any = 5,
        scoring: Any = None,
        size_penalty: float | str = "auto",
        n_features: int | None = None,
        max_features: int | None = None,
        keep: Any = None,
        feature_groups: Any = None,
        max_evaluations: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.search = search
        self.cv = cv
        self.scoring = scoring
        self.size_penalty = size_penalty
        self.n_features = n_features
        self.max_features = max_features
        self.keep = keep
        self.feature_groups = feature_groups
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search. After Ctrl-C, the fitted attributes hold the best subset found until then."""
        started, search = perf_counter(), self._search()
        self._check_numbers()
        X = check_table(X)
        validate_data(self, X, y, skip_check_array=True)
        limits, rng = self._limits(X), _generator(self.random_state)
        classify = classifies(self.estimator, y, self.scoring)
        splits = self.cv
        if splits is None or isinstance(splits, Integral):
            targets = check_target(y, classify)[2]
            splits = make_splits(self.cv, X, targets, groups, classify, self.random_state)
        scorer = SubsetScorer(self.estimator, X, y, splits, self.scoring, groups, self.n_jobs)
        self.compiled_ = scorer.compiled

        with _progress(self.verbose, self.max_evaluations) as on_progress:
            objective = Objective(
                scorer.score,
                limits,
                rng,
                search.penalty_for(X.shape[1])
                if self.size_penalty == "auto"
                else float(self.size_penalty),
                scorer.dummy_error(),
                self.max_evaluations,
                None if self.max_time is None else started + self.max_time,
                scorer.affordable,
                lambda: Rankings(*scorer.encoded(), scorer.targets, classify, rng),
                on_progress,
            )
            try:
                with suppress(StopSearch):
                    if limits.n_units:
                        search.run(objective, rng)
                objective.finish()
            finally:
                self._keep_result(objective)
        if objective.best is None:
            raise ValueError(
                f"No subset could be scored. {scorer.failure or 'Every score was NaN.'}"
            )
        return self

    @property
    def tradeoff_(self) -> pd.DataFrame:
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        rows = [
            (size, score, tuple(names[np.unpackbits(bits, count=len(names)) > 0].tolist()))
            for size, score, bits in self._best_by_size
        ]
        return pd.DataFrame(rows, columns=["n_features", "score", "features"])

    def _keep_result(self, objective: Objective) -> None:
        objective.reweigh(objective.size_penalty)
        if objective.best is None:
            self.__dict__.pop("support_", None)
            return
        self.support_ = objective.columns_of(objective.best)
        self.cv_score_, self.fitness_ = objective.best.score, objective.best_fitness
        self.n_evaluations_ = objective.n_evaluations
        self.history_, self.score_history_ = np.array(objective.history).reshape(-1, 2).T
        self._best_by_size = [
            (size, scored.score, np.frombuffer(scored.key, np.uint8))
            for size, scored in sorted(objective.best_by_size.items())
            if size <= objective.limits.largest
        ]

    def _search(self) -> Search:
        if isinstance(self.search, str) and self.search in SEARCHES:
            return SEARCHES[self.search]()
        if isinstance(self.search, Search):
            self.search.check_settings()
            return self.search
        raise ValueError(
            f"Unknown search {self.search!r}. Pass a Search, or one of: {', '.join(SEARCHES)}."
        )

    def _check_numbers(self) -> None:
        for name in ("n_features", "max_features", "max_evaluations"):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=1)
        if self.max_time is not None:
            check_scalar(self.max_time, "max_time", Real, min_val=0)
        penalty = self.size_penalty
        if penalty != "auto" and not (isinstance(penalty, Real) and 0 <= float(penalty) <= 1):
            raise ValueError(f"size_penalty must be 'auto' or from 0 to 1, not {penalty!r}.")

    def _limits(self, X: Any) -> Limits:
        n_columns, exact = X.shape[1], self.n_features
        if exact is not None and exact > (self.max_features or exact):
            raise ValueError(f"n_features={exact} is more than max_features={self.max_features}.")
        exact = exact and clip_to_width(exact, "n_features", n_columns)
        largest = min(exact or self.max_features or n_columns, n_columns)
        listed = () if self.feature_groups is None else self.feature_groups
        listed = list(listed.values() if isinstance(listed, Mapping) else listed)
        if any(np.isscalar(group) for group in listed):
            raise ValueError("feature_groups must be lists of columns, such as [[0, 1], [2, 3]].")
        groups = [_positions(X, group, "feature_groups") for group in listed if len(group)]
        if sum(map(len, groups)) != len(set().union(*groups)):
            raise ValueError("A column may be in only one of the feature_groups.")
        keep = [] if self.keep is None else _positions(X, self.keep, "keep")
        return Limits(n_columns, largest if exact else 1, largest, keep, groups)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = self.estimator is None
        # A pipeline's tags do not say whether it imputes; `fit` tries the gaps on the model.
        tags.input_tags.allow_nan = (
            self.estimator is None
            or hasattr(self.estimator, "steps")
            or get_tags(self.estimator).input_tags.allow_nan
        )
        return tags


def _positions(X: Any, columns: Any, setting: str) -> list[int]:
    """A column is given by its name or, failing that, by its position."""
    names, positions = list(getattr(X, "columns", ())), set()
    for column in [columns] if np.isscalar(columns) else columns:
        if isinstance(column, bool | np.bool_):
            raise ValueError(f"{setting} takes names or positions, not a boolean mask.")
        if column in names:
            positions.add(names.index(column))
        elif isinstance(column, Integral) and -X.shape[1] <= int(column) < X.shape[1]:
            positions.add(int(column) % X.shape[1])
        else:
            raise ValueError(f"{setting} names {column!r}, which is not a column of X.")
    return sorted(positions)


def _generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


@contextmanager
def _progress(verbose: int, total: int | None) -> Iterator[Any]:
    if not verbose:
        yield None
        return
    with tqdm(total=total, desc="Searching", unit=" subsets") as bar:

        def update(n_evaluations: int, score: float) -> None:
            bar.set_postfix_str(f"best score {score:.4f}", refresh=False)
            bar.update(n_evaluations - bar.n)

        yield update
