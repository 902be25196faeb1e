"""The linear family's model on one fold, for any columns and penalty.

`cells` is a standardised float32 (columns, rows) array, whose training rows come first.
"""

import numpy as np

from fslab.scoring.linear import descent
from fslab.scoring.linear.algebra import factor, padded_zeros, solve
from fslab.scoring.linear.ridge import centred_products

TOLERANCE = 3e-4  # in the sense of `LogisticRegression`
LEAST_DOUBT = 0.1  # of the mean: even a row that seems certain keeps that much weight


class RidgeFits:
    def __init__(self, cells: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self.width = len(cells)
        self._weights = weights
        # The target is standardised too, as its own units may be beyond single precision.
        self._offset = np.average(targets, weights=weights)
        self._unit = np.abs(targets - self._offset).max() or 1.0
        scaled = (targets[None] - self._offset) / self._unit
        self._gram, means = centred_products(cells[:, : len(targets)], scaled, weights)
        cells -= means[:-1, None]
        self._train, self._test = np.split(cells, [len(targets)], axis=1)

    def answers(self, picked: np.ndarray, penalty: float) -> np.ndarray:
        """(1, held-out rows) predictions."""
        scaled = self._predict(self._test[picked], picked, penalty)
        return self._offset + self._unit * scaled.astype(float)

    def fitted(self, penalty: float) -> np.ndarray:
        """The fit of all columns to the training rows."""
        return self._predict(self._train, np.arange(self.width), penalty)

    def products(self, fitted: np.ndarray, picked: np.ndarray) -> np.ndarray:
        """The least-squares problem of imitating `fitted`, as centred cross-products."""
        products = self._gram.copy()
        weighted = (fitted * self._weights).astype(np.float32)
        products[:-1, -1] = (self._train * weighted).sum(axis=1)
        return products

    def _predict(self, cells: np.ndarray, picked: np.ndarray, penalty: float) -> np.ndarray:
        size = len(picked)
        matrix, coefficients = padded_zeros(size, size), self._gram[picked, -1]
        matrix[:, :size] = self._gram[picked].take(picked, axis=1)
        matrix[np.arange(size), np.arange(size)] += penalty
        factor(matrix, size, size, 0.0)
        solve(matrix, size, coefficients)
        return (coefficients.astype(np.float32)[:, None] * cells).sum(axis=0, keepdims=True)


class LogisticFits:
    """Each fit starts from the one before, unless that had more columns."""

    def __init__(
        self, cells: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_classes: int
    ) -> None:
        self.width, n_rows = cells.shape
        self._train, self._test = slice(len(targets)), slice(len(targets), n_rows)
        self._n_classes = n_classes
        self._weights = weights
        self._design = padded_zeros(1 + len(cells), n_rows, dtype=np.float32)
        self._design[0], self._design[1:, :n_rows] = 1, cells
        labels, all_weights = np.zeros(n_rows, int), np.zeros(n_rows)
        labels[self._train], all_weights[self._train] = targets, weights
        self._labels = descent.make_labels(labels, all_weights, np.float32)
        self._variables = np.zeros(0, int)
        self._work: descent.Workspace

    def answers(self, picked: np.ndarray, penalty: float) -> np.ndarray:
        """(classes, held-out rows) probabilities."""
        chances = self._chances(picked, penalty, self._test)
        answers = np.zeros((self._n_classes, chances.shape[1]))
        answers[self._labels.classes] = chances
        return answers

    def fitted(self, penalty: float) -> np.ndarray:
        """The probabilities that all columns give to the training rows."""
        return self._chances(np.arange(self.width), penalty, self._train)

    def products(self, fitted: np.ndarray, picked: np.ndarray) -> np.ndarray:
        """The least-squares problem of a Newton step towards `fitted`, from the `picked` fit."""
        penalty = max(self._weights.mean(), descent.MIN_PENALTY * self._weights.sum())
        chances = self._chances(picked, penalty, self._train)
        doubts = 1 - np.square(chances).sum(axis=0)
        doubts += LEAST_DOUBT * doubts.mean() + 1e-9
        steps = (fitted - chances)[-len(self._labels.indicators) :] / doubts
        return centred_products(self._design[1:, self._train], steps, self._weights * doubts)[0]

    def _chances(self, picked: np.ndarray, penalty: float, rows: slice) -> np.ndarray:
        if len(self._labels.classes) == 1:
            return np.ones_like(self._design[:1, rows], float)
        variables = np.concatenate([[0], picked + 1])
        if not np.array_equal(variables, self._variables):
            start = np.zeros((len(self._labels.indicators), len(self._design)))
            if 0 < len(self._variables) < len(variables):
                start[:, self._variables] = descent.coefficients(self._work)
            self._work = descent.make_workspace(self._design[variables], len(start))
            descent.coefficients(self._work)[:] = start[:, variables]
            self._variables = variables
        descent.fit(self._work, self._labels, np.where(variables > 0, penalty, 0.0), TOLERANCE)
        return descent.probabilities(self._work.logits[:, rows])
