"""Models, metrics, numbers and effects in plain words, for the page and the terminal."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fslab.evaluation.explanation.effects import Effect
from fslab.evaluation.findings import Findings

NO_NUMBER = "–"
FLAT = 0.02  # an effect this small, beside the largest, is next to none
TURN = 0.2  # a move back by this share of an effect's range is part of its shape
MOSTLY = 0.8  # of an effect's change

_MODELS = {  # for regression, and for classes
    "linear": ("ridge regression", "logistic regression"),
    "trees": ("gradient-boosted trees",) * 2,
    "knn": ("nearest neighbours",) * 2,
    "svm": ("a support vector machine",) * 2,
}
_METRICS = {
    "accuracy": ("accuracy", "Accuracy is the share of rows that are given the right class."),
    "balanced_accuracy": (
        "balanced accuracy",
        "Balanced accuracy is the share of a class's rows that are recognised, averaged over the "
        "classes, so that a rare class counts as much as a common one.",
    ),
    "roc_auc": (
        "ROC AUC",
        "ROC AUC is how often the model ranks a row of one class and a row of the other in the "
        "right order: 0.5 is a coin toss, and 1 is perfect.",
    ),
    "r2": (
        "R²",
        "R² is the share of the target's variance that is predicted: 0 is no better than its mean, "
        "and 1 is perfect.",
    ),
}


class Estimate(NamedTuple):
    """The mean over the folds that have a value, and its standard error."""

    mean: float
    error: float
    n_folds: int


def estimate(scores: Any) -> Estimate:
    scores = pd.Series(scores, dtype=float)
    return Estimate(scores.mean(), scores.sem(), int(scores.count()))


def model_name(family: str, classify: bool) -> str:
    return _MODELS[family][classify]


def metric_name(metric: str) -> str:
    if metric in _METRICS:
        return _METRICS[metric][0]
    return metric.replace("neg_", "negated_").replace("f1", "F1").replace("_", " ")


def metric_meaning(metric: str) -> str:
    if metric in _METRICS:
        return _METRICS[metric][1]
    if metric.startswith("neg_"):
        return "The score is an error with its sign turned, so nearer to 0 is better."
    return "A higher score is better."


def score_places(findings: Findings) -> int:
    """Three decimals, but for errors in the target's units, which get three digits or so."""
    size = abs(findings.scores["score"].iloc[0])
    return decimals(size, 3) if findings.metric.startswith("neg_") and size else 3


def decimals(size: float, digits: int) -> int:
    """How many decimals show `digits` digits of a number of this size."""
    return max(0, digits - 1 - math.floor(math.log10(size))) if 0 < size < math.inf else 0


def fixed(value: float, places: int) -> str:
    if not np.isfinite(value):
        return NO_NUMBER
    return f"{value:.3g}" if places > 8 or abs(value) >= 1e12 else f"{value:z,.{places}f}"


def gain(ours: float, theirs: float, places: int) -> str:
    """The signed difference of two scores as they are shown, so that a reader's sum agrees."""
    difference = np.round(ours, places) - np.round(theirs, places)
    return ("+" if difference > 0 else "") + fixed(difference, places)


def cell(value: Any, span: float) -> str:
    """One of a column's values, with enough digits to tell it from others that are `span` apart."""
    if isinstance(value, pd.Timestamp):
        return str(value.date() if span > 7 * 86_400e6 else value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    text = fixed(value, decimals(min(span or math.inf, 10 * abs(value)), 3))
    if "." in text and "e" not in text:
        text = text.rstrip("0").removesuffix(".")
    return text.replace(",", "") if abs(value) < 10_000 else text  # it may be a year


class Shape(NamedTuple):
    """Such as "rises", "mostly above", and the position of the value that this remark names."""

    verb: str
    remark: str = ""
    at: int = 0
    turns: bool = False


def shape(effect: Effect, largest: float) -> Shape:
    """The shape of the effect of numbers or times. `largest` is the range of the largest effect."""
    answers, span = effect.answers, np.ptp(effect.answers)
    if span <= FLAT * largest:
        return Shape("hardly moves")
    ends = answers[[0, -1]]
    rising = answers if ends[1] >= ends[0] else -answers
    if (np.maximum.accumulate(rising) - rising).max() > TURN * span:
        has_peak = answers.max() - ends.max() > TURN * span
        has_trough = ends.min() - answers.min() > TURN * span
        if has_trough and not has_peak:
            return Shape("falls and then rises", "lowest at", int(answers.argmin()), turns=True)
        verb = "rises and then falls" if has_peak and not has_trough else "goes up and down"
        return Shape(verb, "highest at", int(answers.argmax()), turns=True)

    verb = "rises" if ends[1] >= ends[0] else "falls"
    done = (rising - rising[0]) / (rising[-1] - rising[0])
    along = (effect.places - effect.places[0]) / np.ptp(effect.places)
    if (early := np.flatnonzero((done >= MOSTLY) & (along <= 0.5))).size:
        return Shape(verb, "mostly before", int(early[0]))
    if (late := np.flatnonzero((done <= 1 - MOSTLY) & (along >= 0.5))).size:
        return Shape(verb, "mostly after", int(late[-1]))
    is_straight = len(answers) > 2 and np.abs(done - along).max() < TURN
    return Shape(f"{verb} steadily" if is_straight else verb)
