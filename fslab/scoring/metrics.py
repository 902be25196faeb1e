"""Fold scores from one outcome per test row: a prediction, or for Brier its squared error."""

import numpy as np

from fslab.jit import inline, jit

ACCURACY, BALANCED_ACCURACY, F1_MACRO, BRIER, R2, MSE, RMSE, MAE = range(8)
CLASSIFICATION = {
    "accuracy": ACCURACY,
    "balanced_accuracy": BALANCED_ACCURACY,
    "f1_macro": F1_MACRO,
    "neg_brier_score": BRIER,
}
REGRESSION = {
    "r2": R2,
    "neg_mean_squared_error": MSE,
    "neg_root_mean_squared_error": RMSE,
    "neg_mean_absolute_error": MAE,
}


@jit
def fold_scores(
    outcomes: np.ndarray, truth: np.ndarray, starts: np.ndarray, metric: int, n_classes: int
) -> np.ndarray:
    """(subsets, folds) scores; fold f is `starts[f] : starts[f + 1]` of the rows."""
    scores = np.empty((len(outcomes), starts.size - 1))
    counts = np.empty((3, n_classes))
    for subset in range(len(outcomes)):
        for fold in range(starts.size - 1):
            start, stop = starts[fold], starts[fold + 1]
            outcome, true = outcomes[subset, start:stop], truth[start:stop]
            if np.isnan(outcome[0]):
                scores[subset, fold] = np.nan
            elif metric in (BALANCED_ACCURACY, F1_MACRO):
                scores[subset, fold] = _class_average(outcome, true, metric, counts)
            else:
                scores[subset, fold] = _row_average(outcome, true, metric)
    return scores / 2 if metric == BRIER and n_classes == 2 else scores  # as scikit-learn does


@inline
def _class_average(outcome: np.ndarray, true: np.ndarray, metric: int, counts: np.ndarray) -> float:
    hits, actual, predicted = counts[0], counts[1], counts[2]
    for label in range(hits.size):
        hits[label] = actual[label] = predicted[label] = 0
    for row in range(true.size):
        hits[int(true[row])] += outcome[row] == true[row]
        actual[int(true[row])] += 1
        predicted[int(outcome[row])] += 1
    total, present = 0.0, 0
    for label in range(hits.size):
        size = (actual[label] + predicted[label]) / 2 if metric == F1_MACRO else actual[label]
        if size:
            total += hits[label] / size
            present += 1
    return total / present


@inline
def _row_average(outcome: np.ndarray, true: np.ndarray, metric: int) -> float:
    if metric == ACCURACY:
        hits = 0
        for row in range(true.size):
            hits += outcome[row] == true[row]
        return hits / true.size
    error = 0.0
    for row in range(true.size):
        miss = abs(outcome[row] - true[row])
        error += outcome[row] if metric == BRIER else miss if metric == MAE else miss * miss
    if metric == R2:
        return _explained(error, true)
    return -np.sqrt(error / true.size) if metric == RMSE else -error / true.size


@inline
def _explained(error: float, true: np.ndarray) -> float:
    if true.size < 2:
        return np.nan
    total = spread = 0.0
    for value in true:
        total += value
    for value in true:
        spread += (value - total / true.size) ** 2
    return 1 - error / spread if spread else 1.0 * (error == 0)
