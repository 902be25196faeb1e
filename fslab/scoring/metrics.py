"""The compiled metrics, each of which scores a model's answers as scikit-learn's scorer would."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from fslab.jit import inline, jit
from fslab.scoring.backend import Need
from fslab.scoring.elementary import log
from fslab.simd import lane, splat

FEW_LEVELS = 16  # up to this many distinct answers, as from k-NN, are tallied without sorting
EPSILON = float(np.finfo(float).eps)  # scikit-learn keeps probabilities this far from 0 and 1


class Fold(NamedTuple):
    """What a metric knows of one fold's test rows."""

    rows: slice  # where they are in each output of the answers
    truth: np.ndarray  # values, or positions in the sorted classes
    weights: np.ndarray
    n_classes: int
    positive: int  # the position of the class that is labelled 1


class Metric(NamedTuple):
    """`scores(answers, *truth)` is a (subsets, folds) array; `Truth` lists those arguments."""

    scores: Callable[..., np.ndarray]
    needs: tuple[Need, ...]  # the first that the model offers is used
    classify: bool
    is_error: bool = False  # the score is a negated error, and so is 0 at best
    two_classes: bool = False
    labelled_one: bool = False  # as in scikit-learn, the positive class must be labelled 1

    def __reduce__(self) -> tuple:
        """Another process looks a metric up by name, as a copy would be compiled afresh."""
        return _named, (next(name for name, metric in METRICS.items() if metric is self),)


def _named(name: str) -> Metric:
    return METRICS[name]


class Truth(NamedTuple):
    """All folds' test rows, end to end. Fold f is `starts[f] : starts[f + 1]`."""

    values: np.ndarray
    weights: np.ndarray
    starts: np.ndarray
    n_classes: int
    positive: int


def over_folds(score: Callable[[np.ndarray, Fold], float]) -> Callable[..., np.ndarray]:
    """Compile `score`, of one subset's (outputs, rows) answers, for all subsets and folds."""
    register_jitable(error_model="numpy")(score)  # it stays plain, so numba's cache key is stable

    def scores(
        answers: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray,
        starts: np.ndarray,
        n_classes: int,
        positive: int,
    ) -> np.ndarray:
        table = np.empty((len(answers), starts.size - 1))
        for index in range(starts.size - 1):
            rows = slice(starts[index], starts[index + 1])
            fold = Fold(rows, values[rows], weights[rows], n_classes, positive)
            for subset in range(len(answers)):
                is_answered = np.isfinite(answers[subset, 0, 0])
                table[subset, index] = score(answers[subset], fold) if is_answered else np.nan
        return table

    scores.__qualname__ = f"{score.__name__}_over_folds"  # a cache file of its own
    return jit(scores)


def accuracy(answers: np.ndarray, fold: Fold) -> float:
    predicted, hits, total = answers[0][fold.rows], 0.0, 0.0
    for row in range(predicted.size):
        hits += fold.weights[row] * (predicted[row] == fold.truth[row])
        total += fold.weights[row]
    return hits / total


@jit
def _confusion(answers: np.ndarray, fold: Fold) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weight of each class's right predictions, of its rows, and of its predictions."""
    sums, predicted = np.zeros((3, fold.n_classes)), answers[0][fold.rows]
    for row in range(predicted.size):
        label, weight = int(fold.truth[row]), fold.weights[row]
        sums[0, label] += weight * (predicted[row] == label)
        sums[1, label] += weight
        sums[2, int(predicted[row])] += weight
    return sums[0], sums[1], sums[2]


@inline
def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def balanced_accuracy(answers: np.ndarray, fold: Fold) -> float:
    hits, actual, _ = _confusion(answers, fold)
    total, present = 0.0, 0
    for label in range(fold.n_classes):
        total += _share(hits[label], actual[label])
        present += actual[label] > 0
    return total / present


def f1_macro(answers: np.ndarray, fold: Fold) -> float:
    hits, actual, predicted = _confusion(answers, fold)
    total, present = 0.0, 0
    for label in range(fold.n_classes):
        total += _share(2 * hits[label], actual[label] + predicted[label])
        present += actual[label] + predicted[label] > 0
    return total / present


def f1(answers: np.ndarray, fold: Fold) -> float:
    hits, actual, predicted = _confusion(answers, fold)
    return _share(2 * hits[fold.positive], actual[fold.positive] + predicted[fold.positive])


def precision(answers: np.ndarray, fold: Fold) -> float:
    hits, _, predicted = _confusion(answers, fold)
    return _share(hits[fold.positive], predicted[fold.positive])


def recall(answers: np.ndarray, fold: Fold) -> float:
    hits, actual, _ = _confusion(answers, fold)
    return _share(hits[fold.positive], actual[fold.positive])


# A sum waits on its last term, so those of the weights are taken in the same loops, at no cost.


def neg_brier_score(answers: np.ndarray, fold: Fold) -> float:
    error = weight = 0.0
    # With two classes both miss by as much, and scikit-learn counts one.
    for label in range(fold.n_classes == 2, fold.n_classes):
        chances, weight = answers[label][fold.rows], 0.0
        for row in range(chances.size):
            miss = chances[row] - (fold.truth[row] == label)
            error += fold.weights[row] * miss * miss
            weight += fold.weights[row]
    return -error / weight


def neg_log_loss(answers: np.ndarray, fold: Fold) -> float:
    total = weight = 0.0
    for row in range(fold.truth.size):
        chance = answers[int(fold.truth[row]), fold.rows.start + row]
        chance = min(max(chance, EPSILON), 1 - EPSILON)
        total += fold.weights[row] * lane(log(splat(chance, 1)), 0)
        weight += fold.weights[row]
    return total / weight


@jit
def _by_level(answers: np.ndarray, fold: Fold, label: int) -> np.ndarray:
    """The weight of the other rows and of class `label`'s at each distinct answer, best first."""
    is_decision = len(answers) == 1
    values = answers[0 if is_decision else label][fold.rows]
    sign = 1.0 if is_decision and label == 0 else -1.0
    levels, n_levels = np.empty(FEW_LEVELS + 1), 0
    sums = np.zeros((FEW_LEVELS, 2))
    for row in range(values.size):
        value, place = sign * values[row], 0
        for known in range(n_levels):
            place += levels[known] < value
        if place == n_levels or levels[place] != value:
            if n_levels == FEW_LEVELS:
                break
            for later in range(n_levels, place, -1):
                levels[later] = levels[later - 1]
                sums[later, 0], sums[later, 1] = sums[later - 1, 0], sums[later - 1, 1]
            levels[place], sums[place, 0], sums[place, 1] = value, 0.0, 0.0
            n_levels += 1
        sums[place, int(fold.truth[row] == label)] += fold.weights[row]
    else:
        return sums[:n_levels]

    sums, n_levels, last = np.zeros((values.size, 2)), 0, np.nan
    for row in _sorted_rows(values, sign):
        n_levels += values[row] != last
        last = values[row]
        sums[n_levels - 1, int(fold.truth[row] == label)] += fold.weights[row]
    return sums[:n_levels]


@jit
def _sorted_rows(values: np.ndarray, sign: float) -> np.ndarray:
    """A stable merge sort by `sign * values`; numba's own takes seconds to compile."""
    n_rows, run = values.size, 1
    rows, merged = np.arange(n_rows), np.empty(n_rows, np.int64)
    while run < n_rows:
        for start in range(0, n_rows, 2 * run):
            middle, stop = min(start + run, n_rows), min(start + 2 * run, n_rows)
            left, right = start, middle
            for place in range(start, stop):
                takes_left = right == stop or (
                    left < middle and sign * values[rows[left]] <= sign * values[rows[right]]
                )
                merged[place] = rows[left if takes_left else right]
                left += takes_left
                right += not takes_left
        rows, merged, run = merged, rows, 2 * run
    return rows


@jit
def _area(answers: np.ndarray, fold: Fold, label: int) -> float:
    """The chance that a row of class `label` outranks another row; NaN if either kind is absent."""
    sums, area, positives, negatives = _by_level(answers, fold, label), 0.0, 0.0, 0.0
    for level in range(len(sums)):
        area += sums[level, 0] * (positives + sums[level, 1] / 2)
        negatives += sums[level, 0]
        positives += sums[level, 1]
    return area / (positives * negatives)


def roc_auc(answers: np.ndarray, fold: Fold) -> float:
    """With more than two classes, the mean of each against the rest."""
    first, total = int(fold.n_classes == 2), 0.0
    for label in range(first, fold.n_classes):
        total += _area(answers, fold, label)
    return total / (fold.n_classes - first)


def average_precision(answers: np.ndarray, fold: Fold) -> float:
    sums, total, positives, flagged = _by_level(answers, fold, fold.positive), 0.0, 0.0, 0.0
    for level in range(len(sums)):
        positives += sums[level, 1]
        flagged += sums[level, 0] + sums[level, 1]
        total += sums[level, 1] * _share(positives, flagged)
    return _share(total, positives)


def neg_mean_squared_error(answers: np.ndarray, fold: Fold) -> float:
    predicted, error, weight = answers[0][fold.rows], 0.0, 0.0
    for row in range(predicted.size):
        miss = predicted[row] - fold.truth[row]
        error += fold.weights[row] * miss * miss
        weight += fold.weights[row]
    return -error / weight


def neg_root_mean_squared_error(answers: np.ndarray, fold: Fold) -> float:
    return -np.sqrt(-neg_mean_squared_error(answers, fold))


def neg_mean_absolute_error(answers: np.ndarray, fold: Fold) -> float:
    predicted, error, weight = answers[0][fold.rows], 0.0, 0.0
    for row in range(predicted.size):
        error += fold.weights[row] * abs(predicted[row] - fold.truth[row])
        weight += fold.weights[row]
    return -error / weight


def r2(answers: np.ndarray, fold: Fold) -> float:
    if fold.truth.size < 2:
        return np.nan
    predicted = answers[0][fold.rows]
    weight = total = error = spread = 0.0
    for row in range(predicted.size):
        miss = predicted[row] - fold.truth[row]
        error += fold.weights[row] * miss * miss
        total += fold.weights[row] * fold.truth[row]
        weight += fold.weights[row]
    for row in range(predicted.size):
        offset = fold.truth[row] - total / weight
        spread += fold.weights[row] * offset * offset
    return 1 - error / spread if spread else 1.0 * (error == 0)


_PREDICTS = (Need.PREDICTIONS,)
_WEIGHS = (Need.PROBABILITIES,)
_RANKS = (Need.DECISIONS, Need.PROBABILITIES)
_BINARY = {"classify": True, "two_classes": True, "labelled_one": True}
_roc_auc = over_folds(roc_auc)

METRICS = {
    "accuracy": Metric(over_folds(accuracy), _PREDICTS, classify=True),
    "balanced_accuracy": Metric(over_folds(balanced_accuracy), _PREDICTS, classify=True),
    "f1_macro": Metric(over_folds(f1_macro), _PREDICTS, classify=True),
    "f1": Metric(over_folds(f1), _PREDICTS, **_BINARY),
    "precision": Metric(over_folds(precision), _PREDICTS, **_BINARY),
    "recall": Metric(over_folds(recall), _PREDICTS, **_BINARY),
    "average_precision": Metric(over_folds(average_precision), _RANKS, **_BINARY),
    "roc_auc": Metric(_roc_auc, _RANKS, classify=True, two_classes=True),
    "roc_auc_ovr": Metric(_roc_auc, _WEIGHS, classify=True),
    "neg_brier_score": Metric(over_folds(neg_brier_score), _WEIGHS, classify=True, is_error=True),
    "neg_log_loss": Metric(over_folds(neg_log_loss), _WEIGHS, classify=True, is_error=True),
    "r2": Metric(over_folds(r2), _PREDICTS, classify=False),
} | {
    error.__name__: Metric(over_folds(error), _PREDICTS, classify=False, is_error=True)
    for error in (neg_mean_squared_error, neg_root_mean_squared_error, neg_mean_absolute_error)
}
