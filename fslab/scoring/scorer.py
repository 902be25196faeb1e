"""`SubsetScorer`: cross-validated scores of many subsets of one table's columns."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fslab.scoring import metrics
from fslab.scoring.folds import make_folds
from fslab.scoring.general import GeneralPath, has_parts
from fslab.scoring.inputs import as_floats, check_table, check_target, column_kinds, name_columns
from fslab.scoring.knn import KnnKernel
from fslab.scoring.models import TableEncoder, default_model, is_regression_target, lift_tiny
from fslab.scoring.parallel import SharedWork, Work, carry_on
from fslab.scoring.splits import make_splits
from fslab.scoring.svm import SvmKernel

LARGEST = 1e150  # squares overflow soon after, and the kernels count on distances being numbers
MAX_OUTCOMES = 1 << 22  # held at once


class SubsetScorer:
    """Score subsets of the columns of `X`, as `cross_val_score(...).mean()` would.

    k-NN and SVC, bare or after a mean imputer and a min-max or standard scaler, run on a compiled
    kernel, and `compiled` says so. Anything else is fitted by scikit-learn. `estimator=None` is the
    default model, which takes text and gaps, scored by its Brier score or squared error.

    An integer `cv` does not shuffle, and keeps each of the `groups` in one fold.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        cv: Any = 5,
        scoring: Any = None,
        groups: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._X = X = check_table(X)
        self.n_features = X.shape[1]
        self.classify = classifies(estimator, y, scoring)
        self._y, self._classes, self.targets = check_target(y, self.classify)
        self.splits = make_splits(cv, X, self._y, groups, self.classify, None, shuffle=False)
        self.failure: str | None = None

        self._numbers, self._sources = as_floats(X), None
        if estimator is None:
            estimator = default_model(not self.classify)
            if scoring is None:
                scoring = "neg_brier_score" if self.classify else "neg_mean_squared_error"
        if type(estimator) is Pipeline and type(estimator[0]) is TableEncoder:
            estimator = estimator[1:]
            if self._numbers is None:
                self._numbers, self._sources = self.encoded()
            elif ((factors := lift_tiny(self._numbers)) != 1).any():
                self._numbers = self._numbers * factors
        imputes, scaler, model = _unpack(estimator)
        self.scoring, self._metric = scoring, _metric(model, scoring, self.classify)
        self._check_rows(model)

        self._kernel = self._compile(X, imputes, scaler, model)
        self.compiled = self._kernel is not None
        self._work: Work = self._run_kernel
        if not self.compiled:
            by_name = self._sources is None and _picks_by_name(estimator, X)
            table = X if self._numbers is None or by_name else self._numbers
            self._work = general = self._general_path(estimator, table)
            self._check_accepted(X, general)
        if n_jobs is not None and effective_n_jobs(n_jobs) > 1:
            self._work = SharedWork(self._work, effective_n_jobs(n_jobs), threads=self.compiled)

    def __call__(self, masks: Any) -> np.ndarray:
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
        scores[filled] = self.score(np.ascontiguousarray(masks[filled], dtype=bool))
        return scores

    def score(self, masks: np.ndarray, checkpoint: Callable[[], None] = carry_on) -> np.ndarray:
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
        """A rough count of subsets that are worth the wait, from the sizes alone: never a clock."""
        pairs = sum(len(train) * len(test) for train, test in self.splits)
        if isinstance(self._kernel, KnnKernel):
            return int(np.clip(5e9 / pairs, 64, 8192))
        return int(np.clip(5e8 / pairs, 64, 2048 if self.compiled else 256))

    def encoded(self) -> tuple[np.ndarray, np.ndarray]:
        """The table as floats, and the column of `X` that each of its columns encodes."""
        if self._numbers is None:
            encoder = TableEncoder().fit(self._X)
            return np.asarray(encoder.transform(self._X)), encoder.sources_
        return self._numbers, np.arange(self.n_features) if self._sources is None else self._sources

    def dummy_error(self) -> float | None:
        """If scores are negated errors, that of a model which ignores the columns; else None."""
        if isinstance(self.scoring, str):
            negated = self.scoring.startswith("neg_")
        elif hasattr(self.scoring, "_sign") or self.scoring is None or self.classify:
            negated = getattr(self.scoring, "_sign", 1) < 0
        else:  # a bare function does not say; it is an error if a perfect model scores 0
            perfect = self._score_one(LinearRegression(), self.targets)
            negated = abs(perfect) < -1e-6 * self._score_one(DummyRegressor(), self.targets)
        if not negated:
            return None
        dummy = DummyClassifier() if self.classify else DummyRegressor()
        error = -self._score_one(dummy, self.targets)
        return error if error > 0 else 1.0

    def _score_one(self, estimator: Any, column: np.ndarray) -> float:
        path = self._general_path(estimator, column[:, None])
        return float(path(np.ones((1, 1), bool), carry_on)[0].mean())

    def _general_path(self, estimator: Any, X: Any) -> GeneralPath:
        return GeneralPath(
            estimator, X, self._y, self.splits, self.scoring, self._metric, self._classes
        )

    def _compile(self, X: Any, imputes: bool, scaler: Any, model: Any) -> Any:
        if self._metric is None or self._numbers is None:
            return None
        is_knn = KnnKernel.serves(model)
        if not is_knn and (self._metric == metrics.BRIER or not SvmKernel.serves(model)):
            return None
        if not -LARGEST < self._numbers.min() <= self._numbers.max() < LARGEST:
            self._refuse(X, np.isinf(self._numbers), "infinity")
            self._refuse(X, np.abs(self._numbers) >= LARGEST, f"values beyond {LARGEST:g}")
            if not imputes:
                self._refuse(X, np.isnan(self._numbers), "NaN")
        labels = self.targets if self.classify else np.zeros(len(self.targets))
        folds = make_folds(self._numbers, labels, self.splits, scaler)
        self._tally = (self.targets[folds.test], folds.test_start, self._metric, folds.n_classes)
        self._batch = max(1, MAX_OUTCOMES // folds.test.size)
        if is_knn:
            return KnnKernel(model, folds, scaler, self.targets, self._metric)
        assert self._classes is not None
        return SvmKernel(model, folds, self._classes)

    def _run_kernel(
        self, masks: np.ndarray, checkpoint: Callable[[], None]
    ) -> tuple[np.ndarray, None]:
        if len(masks) <= self._batch:
            return metrics.fold_scores(self._kernel(masks, checkpoint), *self._tally), None
        parts = np.array_split(masks, -(-len(masks) // self._batch))
        return np.concatenate([self._run_kernel(part, checkpoint)[0] for part in parts]), None

    def _check_rows(self, model: Any) -> None:
        fewest, k = min(len(train) for train, _ in self.splits), getattr(model, "n_neighbors", None)
        if isinstance(k, int | np.integer) and fewest < k:
            raise ValueError(
                f"Too few rows: a training fold has {fewest}, and the model needs n_neighbors={k} "
                f"(n_samples={len(self._y)})."
            )

    def _check_accepted(self, X: Any, general: GeneralPath) -> None:
        """Try text and gaps on the model now: a search would quietly steer around them."""
        if self._numbers is not None and np.isfinite(self._numbers).all():
            return
        try:
            general.try_cells()
        except (ValueError, TypeError) as error:
            if self._numbers is None:
                columns = name_columns(X, np.flatnonzero(column_kinds(pd.DataFrame(X)) != "number"))
                raise type(error)(
                    f"The model failed on X, which has text in {columns}; estimator=None takes "
                    f"text. {error}"
                ) from error
            for word, found in (("infinity", np.isinf), ("NaN", np.isnan)):
                if word in str(error):
                    self._refuse(X, found(self._numbers), word)
            raise

    def _refuse(self, X: Any, cells: np.ndarray, what: str) -> None:
        found = np.flatnonzero(cells.any(axis=0))
        if found.size:
            columns = name_columns(X, found if self._sources is None else self._sources[found])
            raise ValueError(f"X contains {what} in {columns}, which the model cannot take.")


def classifies(estimator: Any, y: Any, scoring: Any) -> bool:
    """Whether this is classification. For the default model, the metric or the target decides."""
    if estimator is not None:
        return is_classifier(estimator)
    if isinstance(scoring, str):
        module = get_scorer(scoring)._score_func.__module__
        if module.endswith("_regression"):
            return False
        if is_regression_target(y):
            raise ValueError(
                f"y looks continuous, but scoring={scoring!r} is for classes. Use a regression "
                "metric, or pass the labels as text."
            )
    return not is_regression_target(y)


def _unpack(estimator: Any) -> tuple[bool, Any, Any]:
    """(imputes, scaler, model). With steps that no kernel knows, the pipeline is the model."""
    if type(estimator) is not Pipeline:
        return False, None, estimator
    *steps, model = (step for _, step in estimator.steps if step not in (None, "passthrough"))
    imputes = bool(steps) and _has_defaults(steps[0], SimpleImputer)
    scaler, *others = steps[imputes:] or [None]
    plain = scaler is None or _has_defaults(scaler, MinMaxScaler, StandardScaler)
    return (imputes, scaler, model) if plain and not others else (False, None, estimator)


def _has_defaults(step: Any, *kinds: type) -> bool:
    if type(step) not in kinds:
        return False
    harmless = {"copy": None, "keep_empty_features": None}
    return repr(step.get_params() | harmless) == repr(type(step)().get_params() | harmless)


def _metric(model: Any, scoring: Any, classify: bool) -> int | None:
    if scoring is None:
        while type(model) is Pipeline:
            model = model[-1]
        # KNeighborsClassifier has a score method of its own, which is still accuracy.
        plain = getattr(type(model), "score", None) in (ClassifierMixin.score, RegressorMixin.score)
        if plain or KnnKernel.serves(model):
            scoring = "accuracy" if classify else "r2"
    known = metrics.CLASSIFICATION if classify else metrics.REGRESSION
    return known.get(scoring) if isinstance(scoring, str) else None


def _picks_by_name(estimator: Any, X: Any) -> bool:
    """Whether the estimator may need the DataFrame itself, which is slower than its array."""
    is_known = _unpack(estimator)[2] is not estimator
    return isinstance(X, pd.DataFrame) and has_parts(estimator) and not is_known
