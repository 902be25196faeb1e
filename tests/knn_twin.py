"""k-NN by the definition, sharing no code with the kernel."""

from fractions import Fraction

import numpy as np


def probabilities(train, labels, test, k, power, weights, n_classes):
    distances = np.zeros((len(test), len(train)), dtype=train.dtype)
    for column in range(train.shape[1]):
        distances = distances + abs(test[:, [column]] - train[:, column]) ** power
    votes = np.zeros((len(test), n_classes))
    for row, own in enumerate(distances):
        nearest = np.argsort(own, kind="stable")[:k]
        reach, weight = own[nearest].astype(float) ** (1 / power), np.ones(k)
        if weights == "distance":
            weight = 1 / reach if reach.all() else 1.0 * (reach == 0)
        np.add.at(votes[row], labels[nearest], weight)
    return votes / votes.sum(axis=1, keepdims=True)


def score(X, y, splits, scoring, k=5, power=2, weights="uniform", min_max=False):
    """With `min_max`, X holds integers and is scaled in exact fractions, so that ties stay ties."""
    scores, n_classes = [], y.max() + 1
    for train, test in splits:
        Z = X
        if min_max:
            Z = X.astype(object) * [
                Fraction(1, int(span) or 1) for span in np.ptp(X[train], axis=0)
            ]
        odds = probabilities(Z[train], y[train], Z[test], k, power, weights, n_classes)
        if scoring == "accuracy":
            scores.append(np.mean(odds.argmax(axis=1) == y[test]))
        else:
            errors = ((odds - np.eye(n_classes)[y[test]]) ** 2).sum(axis=1)
            scores.append(-errors.mean() / (2 if n_classes == 2 else 1))
    return np.mean(scores)
