"""The general path: any scikit-learn estimator, fitted afresh on each subset and fold."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import check_scoring

from fslab.scoring.metrics import BRIER, fold_scores
from fslab.scoring.splits import Split


def has_parts(estimator: Any) -> bool:
    """Whether the estimator holds others, as a pipeline or a grid search does."""
    return any(hasattr(value, "fit") for value in estimator.get_params().values())


class GeneralPath:
    """`metric` is one of `metrics`, which spare a scorer's checks, or None to ask `scoring`."""

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: np.ndarray,
        splits: Sequence[Split],
        scoring: Any,
        metric: int | None,
        classes: np.ndarray | None,
    ) -> None:
        self._model, self._X, self._y, self._splits = clone(estimator), X, y, splits
        self._metric, self._classes = metric, classes
        self._scorer = check_scoring(estimator, scoring)
        # Checks to skip once a fit has passed them. A pipeline's steps could still make a NaN.
        self._skip: dict[str, bool] = {}
        is_finite = isinstance(X, np.ndarray) and X.dtype.kind == "f" and np.isfinite(X).all()
        self._skippable = {
            "skip_parameter_validation": True,
            "assume_finite": bool(is_finite) and not has_parts(estimator),
        }

    def __call__(
        self, masks: np.ndarray, checkpoint: Callable[[], None]
    ) -> tuple[np.ndarray, str | None]:
        """(subsets, folds) scores, NaN where a fit failed, and the last such failure."""
        scores, failure = np.full((len(masks), len(self._splits)), np.nan), None
        for row, mask in enumerate(masks):
            X = self._X.loc[:, mask] if isinstance(self._X, pd.DataFrame) else self._X[:, mask]
            for fold, split in enumerate(self._splits):
                checkpoint()
                try:
                    with config_context(**self._skip):
                        scores[row, fold] = self._score(X, split)
                except Exception as error:
                    failure = f"{type(error).__name__}: {error}"
                    break
                self._skip = self._skippable
        return scores, failure

    def try_cells(self) -> None:
        """Fit the whole table, to raise whatever the model has against it."""
        deepcopy(self._model).fit(self._X, self._y).predict(self._X[:100])

    def _score(self, X: Any, split: Split) -> float:
        (train, test), rows = split, X.iloc if isinstance(X, pd.DataFrame) else X
        model = deepcopy(self._model).fit(rows[train], self._y[train])
        if self._metric is None:
            return self._scorer(model, rows[test], self._y[test])
        truth = self._positions(self._y[test])
        if self._metric == BRIER:
            assert self._classes is not None
            probabilities = np.zeros((len(test), len(self._classes)))
            probabilities[:, self._positions(model.classes_)] = model.predict_proba(rows[test])
            probabilities[np.arange(len(test)), truth] -= 1
            outcome = (probabilities**2).sum(axis=1)
        else:
            outcome = self._positions(model.predict(rows[test])).reshape(len(test))
        n_classes = 0 if self._classes is None else len(self._classes)
        outcomes, bounds = outcome.astype(float)[None], np.array([0, len(test)])
        return fold_scores(outcomes, truth.astype(float), bounds, self._metric, n_classes)[0, 0]

    def _positions(self, values: np.ndarray) -> np.ndarray:
        if self._classes is None:
            return np.asarray(values)
        positions = np.searchsorted(self._classes, values)
        if (self._classes[positions] != values).any():
            raise ValueError("The model predicted a class that is not in y.")
        return positions
