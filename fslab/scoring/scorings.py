"""What a user's `scoring` means: its task, its compiled metric, and the truth that this needs."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fslab.problem import Problem
from fslab.problem.splits import Split
from fslab.problem.target import is_continuous
from fslab.scoring.folds import concatenate
from fslab.scoring.metrics import METRICS, Metric, Truth
from fslab.scoring.models import last_step

_USUAL_SCORES = (ClassifierMixin.score, RegressorMixin.score, KNeighborsClassifier.score)


def declared_task(estimator: Any, scoring: Any, y: Any) -> bool | None:
    """Whether the model or the metric calls for classification; None if both leave it to `y`."""
    if estimator is not None and not isinstance(estimator, str):
        return is_classifier(estimator)
    if scoring is None or y is None:
        return None
    is_named = isinstance(scoring, str)
    if is_named and scoring in METRICS:
        classify = METRICS[scoring].classify
    else:
        scorer = get_scorer(scoring)
        takes_fractions = _accepts(scorer, DecisionTreeRegressor(), [0.5, 1.5, 2.25, 4.5])
        if takes_fractions and _accepts(scorer, DecisionTreeClassifier(), list("abab")):
            return None
        # Users write costs for two classes as arithmetic, which takes fractions too.
        if not is_named and (not takes_fractions or len(set(np.ravel(y).tolist())) == 2):
            return None
        classify = not takes_fractions
    if classify and is_continuous(y):
        raise ValueError(
            f"y looks continuous, but scoring={scoring!r} is for classes. Use a regression "
            "metric, or pass the labels as text."
        )
    return classify


def _accepts(scorer: Any, model: Any, y: list) -> bool:
    """scikit-learn's scorers do not say which task they are for, so try one."""
    X = np.arange(len(y), dtype=float)[:, None]
    with warnings.catch_warnings(action="ignore"):
        try:
            scorer(model.set_params(random_state=0).fit(X, y), X, np.array(y))
        except Exception:
            return False
    return True


def find_metric(scoring: Any, model: Any, problem: Problem) -> Metric | None:
    """The compiled metric that equals `scoring` on this problem, if there is one."""
    if scoring is None and getattr(type(last_step(model)), "score", None) in _USUAL_SCORES:
        scoring = "accuracy" if problem.classify else "r2"
    metric = METRICS.get(scoring) if isinstance(scoring, str) else None
    if metric is None or metric.classify != problem.classify:
        return None
    if metric.two_classes and problem.n_classes != 2:
        return None
    return None if metric.labelled_one and _position_of_one(problem) < 0 else metric


def make_truth(problem: Problem, splits: Sequence[Split]) -> Truth:
    rows, starts = concatenate([test for _, test in splits])
    weights = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
    positive = _position_of_one(problem)
    return Truth(problem.targets[rows], weights, starts, problem.n_classes, positive)


def _position_of_one(problem: Problem) -> int:
    classes = [] if problem.classes is None else problem.classes.tolist()
    return classes.index(1) if 1 in classes else -1


def guess_blindly(problem: Problem, metric: Metric) -> np.ndarray:
    """Each fold's score for a model that knows only its training rows' mean or class shares."""
    answers = []
    for train, test in problem.splits:
        targets = problem.targets[train]
        weights = np.ones(len(train)) if problem.weights is None else problem.weights[train]
        if problem.classify:
            guess = np.bincount(targets.astype(int), weights, problem.n_classes) / weights.sum()
        else:
            guess = np.average(targets, weights=weights, keepdims=True)
        answers.append(guess[:, None].repeat(len(test), axis=1))
    return metric.scores(np.hstack(answers)[None], *make_truth(problem, problem.splits))[0]
