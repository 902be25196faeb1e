"""`WrapperSelector`: any search, with any model, as a scikit-learn selector."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_scalar, get_tags
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from fslab.filters.paths import TOLERANCE
from fslab.filters.rankings import Rankings
from fslab.jit.watch import clock
from fslab.limits import Limits
from fslab.objective import Objective, StopSearch
from fslab.problem import make_problem
from fslab.problem.splits import Split
from fslab.scoring.backend import Checkpoint
from fslab.scoring.models import for_columns, has_parts, weight_parameter
from fslab.scoring.scorer import SubsetScorer
from fslab.scoring.scorings import declared_task
from fslab.searches import SEARCHES, Auto, Search
from fslab.selectors.base import Selector
from fslab.selectors.planning import Plan, make_plan
from fslab.selectors.sizes import make_limits


class WrapperSelector(Selector):
    """Choose the columns on which a model cross-validates best.

    Parameters
    ----------
    estimator : classifier, regressor, "linear", "trees", "knn", "svm" or None
        A name is a family: a pipeline that takes text and gaps. With None, `search="auto"`
        chooses among the first three, and any other search uses "knn".
    search : str or Search
        A name in `fslab.searches.SEARCHES`, or a search object.
    cv, scoring
        As in scikit-learn. An integer `cv` shuffles with `random_state`, honours `groups`, and
        gives the same result for any order of the rows.
    size_penalty : float or "auto"
        beta in fitness = (1 - beta) * loss + beta * kept / total. "auto" is the search's own.
    n_features, max_features : int, float or None
        Keep exactly, or at most, this many columns, or this share of them.
    keep : names or positions
        Columns that are always in.
    feature_groups : lists of names or positions
        Columns that are in or out together.
    max_evaluations, max_time
        Caps on the distinct subsets scored, and on seconds, not counting compilation.
        One subset is always scored.
    n_jobs, random_state, verbose
        As in scikit-learn. The result does not depend on `n_jobs`.

    Attributes
    ----------
    support_ : ndarray of bool
        The mask of the chosen columns.
    family_ : str or None
        The family that they were chosen for; None for your own estimator.
    model_ : estimator
        That model, tuned but unfitted. It takes the chosen columns, with their text and gaps.
    models_ : dict
        The same for each family that was tried, by name.
    cv_score_, fitness_ : float
        That mask's score and fitness. The search has seen these rows, so the score is
        optimistic: `fslab.compare` gives a held-out one.
    splits_ : list of (train, test)
        The positions of the rows behind `cv_score_`.
    ranking_ : ndarray of int
        Each column's place, from 1, with the chosen ones first.
    tradeoff_ : DataFrame
        The best subset found of each size.
    n_evaluations_ : int
        How many distinct subsets were scored.
    history_, score_history_ : ndarray
        The best fitness so far, and that subset's score, at the start and after each iteration.
    compiled_, timed_out_ : bool
        Whether a compiled kernel served the model, and whether `max_time` cut the search short.
    """

    # Groups only ever make the folds more honest, so metadata routing need not be asked for them.
    __metadata_request__fit: ClassVar = {"groups": True}

    family_: str | None
    model_: Any
    models_: dict[str, Any]
    cv_score_: float
    fitness_: float
    splits_: list[Split]
    n_evaluations_: int
    history_: np.ndarray
    score_history_: np.ndarray
    compiled_: bool
    timed_out_: bool
    _best_by_size: list[tuple[int, float, np.ndarray]]

    def __init__(
        self,
        estimator: Any = None,
        search: str | Search = "auto",
        cv: Any = 5,
        scoring: Any = None,
        size_penalty: float | str = "auto",
        n_features: float | None = None,
        max_features: float | None = None,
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

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Search. After Ctrl-C, the fitted attributes hold the best subset found until then.

        Rows of one of the `groups` stay in one fold. `sample_weight` counts in the score, and in
        the fit of the model's last step if that takes weights.
        """
        search = self._check_settings()
        deadline = inf if self.max_time is None else clock() + self.max_time
        self.__dict__.pop("support_", None)
        task = declared_task(self.estimator, self.scoring, y)
        problem = make_problem(X, y, groups, sample_weight, task)
        self._note_columns(problem)
        limits = make_limits(
            problem.table, self.n_features, self.max_features, self.keep, self.feature_groups
        )
        rng = _generator(self.random_state)
        problem = problem.split(self.cv, self.random_state)
        guided = isinstance(search, Auto)
        plan = make_plan(self, problem, limits, guided, deadline)
        if plan.family is None and problem.weights is not None and not weight_parameter(plan.model):
            message = "The model takes no weights, so sample_weight counts in the score alone."
            warnings.warn(message, stacklevel=2)
        self._run(search, plan, limits, rng, deadline)
        if self.timed_out_:
            message = (
                f"The search was cut short by max_time={self.max_time:g}, so its result depends on "
                "the machine's speed, and a better subset may exist."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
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

    def _run(
        self, search: Search, plan: Plan, limits: Limits, rng: np.random.Generator, deadline: float
    ) -> None:
        problem = plan.problem
        needed = plan.columns
        scorer = SubsetScorer(
            plan.model, problem.take_columns(needed), scoring=plan.scoring, n_jobs=self.n_jobs
        )

        def score_needed(masks: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
            return scorer.score(masks.compress(needed, axis=1), checkpoint)

        self.compiled_ = scorer.compiled
        with _progress(self.verbose, self.max_evaluations) as on_progress:
            objective = Objective(
                scorer.score if needed.all() else score_needed,
                limits,
                rng,
                size_penalty=self._size_penalty(search, plan),
                dummy_error=scorer.dummy_error(),
                max_evaluations=self.max_evaluations,
                deadline=deadline,
                affordable=scorer.affordable,
                rankings=Rankings(
                    lambda: problem.encoded, problem.targets, problem.classify, rng, plan.guide
                ),
                on_progress=on_progress,
            )
            try:
                with suppress(StopSearch):
                    if limits.n_units:
                        search.run(objective, rng)
                objective.finish()
            finally:
                self._keep_result(objective, plan)
        if objective.best is None:
            reason = scorer.failure or "Every score was NaN."
            raise ValueError(f"No subset could be scored. {reason}")

    def _size_penalty(self, search: Search, plan: Plan) -> float:
        if self.size_penalty != "auto":
            return float(self.size_penalty)
        penalty = search.penalty_for(self.n_features_in_)
        # A guide knows how much error is left, so a column's cost can be in proportion to that.
        return penalty if plan.guide is None else penalty * plan.guide.tolerance / TOLERANCE

    def _keep_result(self, objective: Objective, plan: Plan) -> None:
        objective.reweigh(objective.size_penalty)
        if objective.best is None:
            return
        self.support_ = objective.columns_of(objective.best)
        self.cv_score_ = objective.best.score
        self.fitness_ = objective.best_fitness
        self.n_evaluations_ = objective.n_evaluations
        self.timed_out_ = objective.timed_out or plan.timed_out
        self.history_, self.score_history_ = np.array(objective.history).reshape(-1, 2).T
        self._best_by_size = [
            (size, scored.score, np.frombuffer(scored.key, np.uint8))
            for size, scored in sorted(objective.best_by_size.items())
            if size <= objective.limits.largest
        ]
        self.family_ = plan.family
        self.model_ = for_columns(plan.model, plan.problem.table, self.support_)
        self.models_ = plan.models
        rows = plan.problem.rows
        self.splits_ = [(rows[train], rows[test]) for train, test in plan.problem.splits]
        self._guided_places = None
        if plan.guide is not None:
            places = np.append(np.argsort(plan.guide.order), -1)
            self._guided_places = places[objective.limits.unit_of]

    @property
    def ranking_(self) -> np.ndarray:
        check_is_fitted(self)
        places = self._guided_places
        if places is None:  # a column is as good as the smallest best subset that holds it
            places = np.full(self.n_features_in_, inf)
            for size, _, bits in reversed(self._best_by_size):
                places[np.unpackbits(bits, count=len(places)) > 0] = size
        return np.argsort(np.lexsort((places, ~self.support_))) + 1

    def _check_settings(self) -> Search:
        """Check what can be checked without the table, and return the search."""
        if self.max_evaluations is not None:
            check_scalar(self.max_evaluations, "max_evaluations", Integral, min_val=1)
        if self.max_time is not None:
            check_scalar(self.max_time, "max_time", Real, min_val=0)
        penalty = self.size_penalty
        if penalty != "auto" and not (isinstance(penalty, Real) and 0 <= float(penalty) <= 1):
            raise ValueError(f"size_penalty must be 'auto' or from 0 to 1, not {penalty!r}.")
        if isinstance(self.search, str) and self.search in SEARCHES:
            return SEARCHES[self.search]()
        if isinstance(self.search, Search):
            self.search.check_settings()
            return self.search
        raise ValueError(
            f"Unknown search {self.search!r}. Pass a Search, or one of: {', '.join(SEARCHES)}."
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_family = self.estimator is None or isinstance(self.estimator, str)
        tags.input_tags.string = is_family
        # A pipeline's tags do not say whether it imputes; `fit` tries the gaps on the model.
        tags.input_tags.allow_nan = (
            is_family or has_parts(self.estimator) or get_tags(self.estimator).input_tags.allow_nan
        )
        return tags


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
