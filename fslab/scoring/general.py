"""The general path: any scikit-learn estimator, fitted afresh on each subset and fold."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import check_scoring

from fslab.problem import Problem
from fslab.problem.columns import Cells
from fslab.scoring.backend import Checkpoint, Need
from fslab.scoring.models import fit_weighted, for_columns, has_parts
from fslab.scoring.scorings import find_metric, make_truth


class GeneralPath:
    """Scores `model` on the columns of `X`, which are those of `problem`'s table or encode them."""

    def __init__(self, model: Any, X: Cells, problem: Problem, scoring: Any) -> None:
        self._model = clone(model)
        self._X = X
        self._problem = problem
        self._scorer = check_scoring(model, scoring)
        self._metric = find_metric(scoring, model, problem)  # it spares a scorer's checks
        self._truths = [make_truth(problem, [split]) for split in problem.splits]
        self._has_parts = has_parts(model)
        # Checks to skip once a fit has passed them. A pipeline's steps could still make a NaN.
        self._skipped: dict[str, bool] = {}
        is_finite = isinstance(X, np.ndarray) and X.dtype.kind == "f" and np.isfinite(X).all()
        self._skippable = {
            "skip_parameter_validation": True,
            "assume_finite": bool(is_finite) and not self._has_parts,
        }

    def __call__(self, masks: np.ndarray, checkpoint: Checkpoint) -> tuple[np.ndarray, str | None]:
        """(subsets, folds) scores, NaN where a fit failed, and the last such failure."""
        scores, failure = np.full((len(masks), len(self._truths)), np.nan), None
        for row, mask in enumerate(masks):
            X = self._X.loc[:, mask] if isinstance(self._X, pd.DataFrame) else self._X[:, mask]
            model = for_columns(self._model, self._X, mask) if self._has_parts else self._model
            for fold in range(len(self._truths)):
                checkpoint()
                try:
                    with config_context(**self._skipped):
                        scores[row, fold] = self._score(deepcopy(model), X, fold)
                except Exception as error:
                    failure = f"{type(error).__name__}: {error}"
                    break
                self._skipped = self._skippable
        return scores, failure

    def try_cells(self) -> None:
        """Fit the whole table, to raise whatever the model has against it."""
        deepcopy(self._model).fit(self._X, self._problem.y).predict(self._X[:100])

    def _score(self, model: Any, X: Cells, fold: int) -> float:
        y, weights = self._problem.y, self._problem.weights
        train, test = self._problem.splits[fold]
        fit_weighted(model, X.take(train, 0), y[train], None if weights is None else weights[train])
        if self._metric is None:
            weighted = {} if weights is None else {"sample_weight": weights[test]}
            with config_context(enable_metadata_routing=False):
                return self._scorer(model, X.take(test, 0), y[test], **weighted)
        needs = self._metric.needs
        need = next((need for need in needs if hasattr(model, need.value)), needs[-1])
        answers = ask(model, X.take(test, 0), need, self._problem.classes)
        return self._metric.scores(answers[None], *self._truths[fold])[0, 0]


def ask(model: Any, X: Any, need: Need, classes: np.ndarray | None) -> np.ndarray:
    """A fitted scikit-learn model's (outputs, rows) answers, laid out as a back end's are."""
    given = np.asarray(getattr(model, need.value)(X))
    if classes is None or need is Need.DECISIONS:
        return np.array(given, float).reshape(1, len(X))
    if need is Need.PREDICTIONS:
        return _positions(given, classes).astype(float).reshape(1, len(X))
    answers = np.zeros((len(classes), len(X)))
    answers[_positions(model.classes_, classes)] = given.T
    return answers


def _positions(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    positions = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
    if (classes[positions] != labels).any():
        raise ValueError("The model predicted a class that is not in y.")
    return positions
