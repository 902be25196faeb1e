"""`LogisticRegression` with an L2 penalty."""

from functools import partial
from numbers import Integral

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_class_weight

from fslab.scoring.backend import HAND_OVER, Backend, Checkpoint, Need, Request
from fslab.scoring.folds import Folds
from fslab.scoring.linear import descent
from fslab.scoring.linear.cells import fold_rows, is_between, loses_every_column
from fslab.scoring.linear.likelihood import make_labels, probabilities
from fslab.scoring.linear.shared import SharedDesign, centres_and_spreads

DEPRECATED = "deprecated"  # the default of a setting that scikit-learn is phasing out
LBFGS_SOLVERS = ("auto", "lbfgs")
NEWTON_SOLVERS = ("newton-cholesky", "newton-cg")
DEFAULT_TOLERANCE = 1e-4
FINEST_TOLERANCE = 1e-7  # a finer one would be lost in the objective's rounding
DEFAULT_ITERATIONS = 100
MAX_CURVATURE = 0.25  # of one row's log loss: probability * (1 - probability)
EXTREME_PENALTY = 1e30  # as good as infinite, as its inverse is as good as none
# scikit-learn stops at a small gradient. If classes nearly separate, so that the mean objective is
# under this many tolerances, that is far from the optimum.
LEAST_OBJECTIVE = 100
# Its L-BFGS converged within 100 iterations on real tables whose columns' sizes gave a condition
# number up to the first of these. More iterations help, until it stalls at about the second.
EASY_CONDITION, MAX_CONDITION = 3e3, 1e6


class LogisticKernel(Backend):
    """It finds the optimum, and hands over the subsets on which scikit-learn would stop short."""

    @classmethod
    def serves(cls, request: Request) -> bool:
        model = request.model
        if type(model) is not LogisticRegression or request.classes is None:
            return False
        return (
            not model.l1_ratio
            and getattr(model, "dual", False) in (False, DEPRECATED)
            and model.solver in (*LBFGS_SOLVERS, *NEWTON_SOLVERS)
            and is_between(_penalty(model), 1e-100)
            and is_between(model.tol, 0, DEFAULT_TOLERANCE)
            and isinstance(model.max_iter, Integral)
            and int(model.max_iter) >= DEFAULT_ITERATIONS
            and model.fit_intercept is True
            and (model.class_weight in (None, "balanced") or isinstance(model.class_weight, dict))
            and (request.need is not Need.DECISIONS or len(request.classes) == 2)
        )

    def __init__(self, request: Request, folds: Folds) -> None:
        self._folds = folds
        self._request = request
        self._tolerance = max(float(request.model.tol), FINEST_TOLERANCE)
        trains, tests = zip(*fold_rows(folds), strict=True)
        self._tests = [test.astype(np.intp) for test in tests]
        weights = [_row_weights(request, folds, train) for train in trains]
        total_weight = max(row.sum() for row in weights)
        self._least_loss = LEAST_OBJECTIVE * request.model.tol * total_weight

        centres, spreads = centres_and_spreads(folds)
        # The columns as scikit-learn's solver sees them, in units of the intercept's curvature.
        most_curvature = MAX_CURVATURE * total_weight
        self._squared_means = np.square((centres - folds.center[0]) * folds.weight[0])
        self._curvatures = np.square(spreads * folds.weight[0])
        self._curvatures += _penalty(request.model) / most_curvature

        spreads[spreads == 0] = 1
        with np.errstate(divide="ignore", over="ignore"):
            penalties = _penalty(request.model) / np.square(folds.weight * spreads)
        self._penalties = np.zeros((len(trains), 1 + len(spreads)))  # the first is the intercept's
        self._penalties[:, 1:] = np.clip(penalties, 1 / EXTREME_PENALTY, EXTREME_PENALTY)

        is_weak = penalties.max(axis=0).min() < descent.MIN_PENALTY * most_curvature
        is_fine = self._tolerance < DEFAULT_TOLERANCE
        self._dtype = np.float64 if is_weak or is_fine else np.float32
        self._design = SharedDesign(folds, centres, spreads, self._dtype)

        self._is_posed = all(map(partial(_has_optimum, folds.labels), trains, weights, strict=True))
        if self._is_posed:
            made = [make_labels(folds.labels, row, self._dtype) for row in weights]
            self._classes, self._labels = zip(*made, strict=True)

    def cost(self, width: int) -> float:
        folds = self._folds
        n_outputs = 1 if folds.n_classes == 2 else 2 * folds.n_classes
        passes, hessians, per_fold = 4 + width / 2, min(width**2 / 50, 2 * width), 15_000
        return len(self._tests) * (per_fold + n_outputs * len(folds.labels) * (passes + hessians))

    def __call__(self, masks: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
        folds = self._folds
        n_outputs = folds.n_classes if self._request.need is Need.PROBABILITIES else 1
        answers = np.zeros((len(masks), n_outputs, len(folds.test)))
        is_answered = self._is_posed & ~loses_every_column(folds, masks)
        if is_answered.any():
            logits = [
                np.zeros((len(masks), len(labels.indicators), len(test)), self._dtype)
                for labels, test in zip(self._labels, self._tests, strict=True)
            ]
            for at in np.flatnonzero(is_answered).tolist():
                outputs = [part[at] for part in logits]
                is_answered[at] = self._fit_folds(masks[at].nonzero()[0], outputs, checkpoint)
            for fold, part in enumerate(np.split(answers, folds.test_start[1:-1], axis=2)):
                self._write(logits[fold], self._classes[fold], part)
        answers[~is_answered, 0, 0] = HAND_OVER
        return answers

    def _fit_folds(
        self, columns: np.ndarray, logits: list[np.ndarray], checkpoint: Checkpoint
    ) -> bool:
        """Set each fold's test rows' `logits`. Returns whether all can be vouched for.

        A fold starts from the one before, and never from another subset, which would leave a trace.
        """
        if self._outlasts_lbfgs(columns):
            return False
        variables = np.concatenate([[0], columns + 1])
        design, penalties = self._design.pick(variables), self._penalties.take(variables, axis=1)
        changing = self._design.differs_by_fold[columns].nonzero()[0].tolist()
        work = None
        for fold, labels in enumerate(self._labels):
            checkpoint()
            for place in changing:
                self._design.fill(design[:, 1 + place], columns[place], fold)
            if work is None or len(work.rows.logits) != len(labels.indicators):
                work = descent.make_workspace(design, len(labels.indicators))
            if not descent.fit(work, labels, penalties[fold], self._tolerance) > self._least_loss:
                return False
            work.rows.logits.take(self._tests[fold], axis=1, out=logits[fold], mode="clip")
        return True

    def _outlasts_lbfgs(self, columns: np.ndarray) -> bool:
        """Whether columns of such unlike sizes may leave scikit-learn's L-BFGS unconverged."""
        model, scaler = self._request.model, self._request.preparation.scaler
        if model.solver not in LBFGS_SOLVERS or isinstance(scaler, StandardScaler):
            return False
        curvatures = self._curvatures[columns]
        largest = 1 + self._squared_means[columns].sum() + curvatures.max()
        limit = min(EASY_CONDITION * (model.max_iter / DEFAULT_ITERATIONS) ** 2, MAX_CONDITION)
        return largest > limit * min(curvatures.min(), 1)

    def _write(self, logits: np.ndarray, classes: np.ndarray, answers: np.ndarray) -> None:
        """Turn one fold's logits into its answers. Both are (masks, outputs, rows)."""
        if self._request.need is Need.PROBABILITIES:
            answers[:, classes] = probabilities(logits)
        elif self._request.need is Need.DECISIONS:
            answers[:] = logits
        elif len(classes) == 2:
            np.multiply(logits > 0, float(classes[1] - classes[0]), out=answers)
            answers += classes[0]
        else:
            answers[:, 0] = classes.take(logits.argmax(axis=1))


def _penalty(model: LogisticRegression) -> float:
    """`alpha`, or the inverse of the older `C`. It is NaN where scikit-learn would refuse them."""
    inverse = getattr(model, "C", DEPRECATED)
    if inverse == DEPRECATED:
        return model.alpha
    return 1 / float(inverse) if model.alpha == 1 and is_between(inverse, 0) else np.nan


def _has_optimum(labels: np.ndarray, train: np.ndarray, weights: np.ndarray) -> bool:
    """scikit-learn refuses one class, and has no optimum to find for a class without weight."""
    n_weighty = int(np.count_nonzero(np.bincount(labels, weights)))
    return n_weighty >= 2 and n_weighty == np.unique(labels[train]).size


def _row_weights(request: Request, folds: Folds, train: np.ndarray) -> np.ndarray:
    """Each row's weight in a fold's fit, counting repeats, sample weights and class weights."""
    labels = folds.labels[train]
    weights = np.ones(len(train)) if request.weights is None else request.weights[train]
    if request.model.class_weight is not None:
        assert request.classes is not None
        present, positions = np.unique(labels, return_inverse=True)
        by_class = compute_class_weight(
            request.model.class_weight,
            classes=request.classes[present],
            y=request.classes[labels],
            sample_weight=weights,
        )
        weights = weights * by_class[positions]
    return np.bincount(train, weights, len(folds.labels))
