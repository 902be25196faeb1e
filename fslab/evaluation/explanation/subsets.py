"""Held-out scores of many subsets, with no kernel that the search has not compiled already.

`SubsetScorer` would compile the reported metric, and every family's model: that takes far longer
than the few fits which a report needs. Here scikit-learn always scores, and fits where it must.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from fslab.problem import Problem
from fslab.scoring.backend import HAND_OVER, Need, carry_on
from fslab.scoring.compiled import find_backend
from fslab.scoring.general import ask
from fslab.scoring.models import fit_weighted


def score_subsets(
    model: Pipeline, problem: Problem, masks: np.ndarray, metric: str, is_compiled: bool
) -> np.ndarray:
    """A family's score with each mask, on the problem's one split; NaN where that fails."""
    ((_, test),) = problem.splits
    steps = model[1:]  # the table is encoded already
    masks = masks.take(problem.encoded.sources, axis=1)  # in C order, as the kernels were compiled
    recording = _Recording(steps, problem, partial(_answers, steps, problem, masks, is_compiled))
    weighted = {} if problem.weights is None else {"sample_weight": problem.weights[test]}
    scorer, truth, scores = get_scorer(metric), _labels(problem)[test], np.full(len(masks), np.nan)
    with config_context(enable_metadata_routing=False, transform_output="default"):
        for subset in range(len(masks)):
            with suppress(ValueError):
                scores[subset] = scorer(recording, subset, truth, **weighted)
    return scores


def _answers(
    steps: Pipeline, problem: Problem, masks: np.ndarray, is_compiled: bool, need: Need
) -> list[np.ndarray]:
    """For each mask, the (outputs, test rows) answers of the model that is fitted with it."""
    ((train, test),) = problem.splits
    backend = find_backend(steps, problem.encoded, problem, (need,)) if is_compiled else None
    answers = list(backend(masks, carry_on) if backend else np.full((len(masks), 1, 1), HAND_OVER))
    weights = None if problem.weights is None else problem.weights[train]
    classes = np.arange(problem.n_classes) if problem.classify else None
    for subset, mask in enumerate(masks):
        if answers[subset][0, 0] == HAND_OVER:
            X = problem.encoded.X[:, mask]
            try:
                fitted = fit_weighted(clone(steps), X[train], _labels(problem)[train], weights)
                answers[subset] = ask(fitted, X[test], need, classes)
            except ValueError:
                answers[subset] = np.full((1, 1), np.nan)
    return answers


def _labels(problem: Problem) -> np.ndarray:
    return problem.targets.astype(int) if problem.classify else problem.targets


class _Recording:
    """To a scorer, the fitted model. In place of `X`, its methods take the number of a subset."""

    def __init__(
        self, model: Pipeline, problem: Problem, answers: Callable[[Need], list[np.ndarray]]
    ) -> None:
        self.classes_ = np.arange(problem.n_classes)
        self._model = model
        self._answers = cache(answers)
        if hasattr(model, "predict_proba"):
            self.predict_proba = self._method(Need.PROBABILITIES)
        elif problem.classify:
            self.decision_function = self._method(Need.DECISIONS)
        self.predict = self._method(Need.PREDICTIONS)

    def _method(self, need: Need) -> Callable[[int], Any]:
        def method(subset: int) -> np.ndarray:
            answers = self._answers(need)[subset]
            if np.isnan(answers[0, 0]):
                raise ValueError("The fit failed.")
            return answers.T if need is Need.PROBABILITIES else answers[0]

        method.__name__ = need.value  # scorers go by it
        return method

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._model)
