"""`SubsetScorer`: cross-validated scores of many subsets of one table's columns."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from fslab.problem import make_problem
from fslab.problem.columns import NUMBER, Cells, name_columns
from fslab.problem.problem import Encoded
from fslab.scoring.backend import Checkpoint, carry_on
from fslab.scoring.compiled import CompiledPath, check_cells, find_backend
from fslab.scoring.general import GeneralPath
from fslab.scoring.models import (
    encodes,
    family_model,
    family_scoring,
    has_parts,
    last_step,
    unpack,
)
from fslab.scoring.parallel import SharedWork, Work
from fslab.scoring.scorings import declared_task, find_metric, guess_blindly

TYPICAL_WIDTH = 12  # of the subsets that a search scores
FEW_SUBSETS = 8  # what scikit-learn's models are worth: forty fits, with five folds
COMPILED_SUBSETS = (FEW_SUBSETS, 8192)


class SubsetScorer:
    """Score subsets of the columns of `X`, as `cross_val_score(...).mean()` would.

    Parameters
    ----------
    estimator : classifier, regressor, family name or None
        None is the family "knn". A family takes text and gaps.
    X, y
        A data frame, array or sparse matrix, and its target.
    cv, scoring, groups, n_jobs
        As in scikit-learn. An integer `cv` does not shuffle, and keeps each group in one fold.
    sample_weight : array or None
        Weighs the rows in the score, and in the fit of the model's last step if that takes weights.

    Attributes
    ----------
    compiled : bool
        Whether a compiled kernel serves the model. If not, scikit-learn fits it.
    splits : list of (train, test)
        The positions of each fold's rows.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: ArrayLike | None = None,
        cv: Any = 5,
        scoring: Any = None,
        groups: ArrayLike | None = None,
        n_jobs: int | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        problem = make_problem(X, y, groups, sample_weight, declared_task(estimator, scoring, y))
        self._problem = problem = problem if problem.splits else problem.split(cv, shuffle=False)
        self.splits = problem.splits
        self.n_features = problem.shape[1]
        self.failure: str | None = None

        model = estimator
        if estimator is None or isinstance(estimator, str):
            model = family_model(estimator or "knn", problem.classify)
            scoring = scoring or family_scoring(estimator or "knn", problem.n_classes)
        self.scoring = scoring
        self._metric = find_metric(scoring, model, problem)
        self._check_rows(model)

        # Encoding looks at no target, so it is done once, and not for each subset and fold.
        numbers, self._sources = None, None
        if encodes(model):
            model, numbers = model[1:], problem.encoded
            self._sources = None if problem.is_numeric else numbers.sources
            check_cells(numbers, problem, allow_gaps=True)
        elif problem.is_numeric and not _picks_by_name(model, problem.table):
            numbers = Encoded(problem.numbers, np.arange(self.n_features))
        cells = problem.table if numbers is None else numbers.X
        general = partial(GeneralPath, model, cells, problem, scoring)

        self._backend = None
        if numbers is not None and self._metric is not None:
            self._backend = find_backend(model, numbers, problem, self._metric.needs)
        self.compiled = self._backend is not None
        self._work: Work
        if self._backend is not None and self._metric is not None:
            self._work = CompiledPath(self._backend, self._metric, problem, general)
        else:
            self._work = path = general()
            self._check_accepted(path, numbers)
        if (n_jobs := effective_n_jobs(n_jobs)) > 1:
            self._work = SharedWork(self._work, n_jobs, threads=self.compiled)

    def __call__(self, masks: ArrayLike) -> np.ndarray:
        """(m, d) booleans to (m,) mean scores; NaN for the empty subset and where a fit fails."""
        masks = np.atleast_2d(masks)
        if masks.ndim != 2 or masks.shape[1] != self.n_features:
            raise ValueError(
                f"masks must have shape (m, {self.n_features}), one entry for each column of X, "
                f"not {masks.shape}."
            )
        if masks.dtype != bool and not np.isin(masks, (0, 1)).all():
            raise ValueError("masks must hold booleans, not column numbers or weights.")
        scores, filled = np.full(len(masks), np.nan), masks.any(axis=1)
        if filled.any():
            scores[filled] = self.score(np.ascontiguousarray(masks[filled], dtype=bool))
        return scores

    def score(self, masks: np.ndarray, checkpoint: Checkpoint = carry_on) -> np.ndarray:
        """The same, unchecked, for non-empty masks. `checkpoint` is called often, and may raise."""
        if self._sources is not None:
            masks = masks.take(self._sources, axis=1)
        scores, failure = self._work(masks, checkpoint)
        if failure is not None and self.failure is None:
            self.failure = failure
            warnings.warn(
                f"A subset could not be scored. {failure}", FitFailedWarning, stacklevel=3
            )
        n_folds = len(self.splits)
        return scores[:, 0] if n_folds == 1 else np.add.reduce(scores, axis=1) / n_folds

    @property
    def affordable(self) -> int:
        """Roughly how many subsets take a second, from the sizes alone: never a clock."""
        if self._backend is None:
            return FEW_SUBSETS
        fewest, most = COMPILED_SUBSETS
        return int(min(max(1e9 / self._backend.cost(TYPICAL_WIDTH), fewest), most))

    def dummy_error(self) -> float | None:
        """If scores are negated errors, that of a model which ignores the columns; else None."""
        problem, metric = self._problem, self._metric
        if metric is not None:
            if not metric.is_error:
                return None
            error = -guess_blindly(problem, metric).mean()
            return error if error > 0 else 1.0
        is_named = isinstance(self.scoring, str)
        if self.scoring is None or (is_named and not self.scoring.startswith("neg_")):
            return None
        error = -self._score_on_target(DummyClassifier() if problem.classify else DummyRegressor())
        if not is_named:  # a function does not say; it is an error if a perfect model scores 0
            perfect = DecisionTreeClassifier(random_state=0) if problem.classify else None
            if not abs(self._score_on_target(perfect or LinearRegression())) < 1e-6 * error:
                return None
        return error if error > 0 else 1.0

    def _score_on_target(self, model: Any) -> float:
        """The score of `model` when its one column is the target itself."""
        path = GeneralPath(model, self._problem.targets[:, None], self._problem, self.scoring)
        return float(path(np.ones((1, 1), bool), carry_on)[0].mean())

    def _check_rows(self, model: Any) -> None:
        fewest = min(len(train) for train, _ in self.splits)
        k = getattr(last_step(model), "n_neighbors", None)
        if isinstance(k, int | np.integer) and fewest < k:
            raise ValueError(
                f"Too few rows: a training fold has {fewest}, and the model needs n_neighbors={k} "
                f"(n_samples={self._problem.shape[0]})."
            )

    def _check_accepted(self, general: GeneralPath, numbers: Encoded | None) -> None:
        """Try text and gaps on the model now: a search would quietly steer around them."""
        problem = self._problem
        if numbers is None and problem.is_numeric:
            numbers = Encoded(problem.numbers, np.arange(self.n_features))
        if numbers is not None and np.isfinite(numbers.X).all():
            return
        try:
            general.try_cells()
        except (ValueError, TypeError) as error:
            if numbers is None:
                columns = name_columns(problem.table, np.flatnonzero(problem.kinds != NUMBER))
                raise type(error)(
                    f"The model failed on X, which has text in {columns}; a family such as "
                    f"'linear' takes text. {error}"
                ) from error
            for word, found in (("infinity", np.isinf), ("NaN", np.isnan)):
                if word in str(error):
                    problem.refuse(numbers.sources[found(numbers.X).any(axis=0)], word)
            raise


def _picks_by_name(model: Any, table: Cells) -> bool:
    """Whether the model may need the data frame itself, which is slower than its array."""
    return isinstance(table, pd.DataFrame) and has_parts(unpack(model)[1])
