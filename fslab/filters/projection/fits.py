"""The linear family's model on one fold, for any columns and penalty.

`cells` is a standardised float32 (columns, rows) array, whose training rows come first.
"""

import numpy as np

from fslab.scoring.linear import descent
from fslab.scoring.linear.algebra import make_design, padded_zeros, pick
from fslab.scoring.linear.likelihood import make_labels, probabilities
from fslab.scoring.linear.ridge import STRETCH, Products, centred_products

TOLERANCE = 3e-4  # in the sense of `LogisticRegression`
LEAST_DOUBT = 0.1  # of the mean: even a row that seems certain keeps that much weight


class RidgeFits:
    def __init__(self, cells: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self.width = len(cells)
        self._weights = weights
        self._unit = np.ptp(targets) or 1.0  # the square of the target's own units may overflow
        train, test = np.split(cells.astype(float), [len(targets)], axis=1)
        self._gram, self._means = centred_products(train, targets[None] / self._unit, weights)
        self._train, self._test = self._predictor(train), self._predictor(test)

    def answers(self, picked: np.ndarray, penalty: float) -> np.ndarray:
        """(1, held-out rows) predictions."""
        mask = np.zeros((1, self.width), bool)
        mask[0, picked] = True
        return self._unit * self._test.predict(mask, penalty)[0]

    def fitted(self, penalty: float) -> np.ndarray:
        """The fit of all columns to the training rows, less its mean."""
        return self._train.predict(np.ones((1, self.width), bool), penalty)[0] - self._means[-1]

    def products(self, fitted: np.ndarray, picked: np.ndarray) -> np.ndarray:
        """The least-squares problem of imitating `fitted`, as centred cross-products."""
        products, cells = self._gram.copy(), self._train.tests[:, : len(self._weights)]
        products[:-1, -1] = (cells * (fitted * self._weights)).sum(axis=1)
        return products

    def _predictor(self, cells: np.ndarray) -> Products:
        n_rows = cells.shape[1]
        centred = padded_zeros(self.width, n_rows + STRETCH)
        np.subtract(cells, self._means[:-1, None], out=centred[:, :n_rows])
        return Products(self._gram[None], centred, np.array([0, n_rows]), self._means[-1:])


class LogisticFits:
    """Each fit starts from the one before, unless that had more columns."""

    def __init__(
        self, cells: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_classes: int
    ) -> None:
        self.width, n_rows = cells.shape
        self._train, self._test = slice(len(targets)), slice(len(targets), n_rows)
        self._n_classes = n_classes
        self._weights = weights
        self._cells = cells[:, self._train]
        self._design = make_design(np.vstack([np.ones(n_rows, np.float32), cells]))
        labels, all_weights = np.zeros(n_rows, int), np.zeros(n_rows)
        labels[self._train], all_weights[self._train] = targets, weights
        self._classes, self._labels = make_labels(labels, all_weights, np.float32)
        self._variables = np.zeros(0, int)
        self._work: descent.Workspace

    def answers(self, picked: np.ndarray, penalty: float) -> np.ndarray:
        """(classes, held-out rows) probabilities."""
        chances = self._chances(picked, penalty, self._test)
        answers = np.zeros((self._n_classes, chances.shape[1]))
        answers[self._classes] = chances
        return answers

    def fitted(self, penalty: float) -> np.ndarray:
        """The probabilities that all columns give to the training rows."""
        return self._chances(np.arange(self.width), penalty, self._train)

    def products(self, fitted: np.ndarray, picked: np.ndarray) -> np.ndarray:
        """The least-squares problem of a Newton step towards `fitted`, from the `picked` fit."""
        # A light penalty, so that the residuals hold nothing that the picked columns can explain.
        penalty = max(self._weights.mean(), descent.MIN_PENALTY * self._weights.sum())
        chances = self._chances(picked, penalty, self._train)
        doubts = 1 - np.square(chances).sum(axis=0)
        doubts += LEAST_DOUBT * doubts.mean() or 1.0
        steps = (fitted - chances)[-len(self._labels.indicators) :] / doubts
        return centred_products(self._cells, steps, self._weights * doubts)[0]

    def _chances(self, picked: np.ndarray, penalty: float, rows: slice) -> np.ndarray:
        if len(self._classes) == 1:
            return np.ones((1, len(self._labels.weights[rows])))
        variables = np.concatenate([[0], picked + 1])
        if not np.array_equal(variables, self._variables):
            start = np.zeros((len(self._labels.indicators), 1 + self.width))
            if 0 < len(self._variables) < len(variables):
                start[:, self._variables] = self._work.coefficients
            self._work = descent.make_workspace(pick(self._design, variables), len(start))
            self._work.coefficients[:] = start[:, variables]
            self._variables = variables
        descent.fit(self._work, self._labels, np.where(variables > 0, penalty, 0.0), TOLERANCE)
        return probabilities(self._work.rows.logits[:, rows])
