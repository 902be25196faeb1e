"""scikit-learn's `SVC`, cross-validated on many subsets of columns by compiled code."""

import math
import warnings
from itertools import combinations
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_class_weight

from fslab.scoring.backend import Backend, Checkpoint, Need, Request
from fslab.scoring.folds import Folds
from fslab.scoring.svm import tasks
from fslab.scoring.svm.caches import shared_caches
from fslab.scoring.svm.matrix import BATCH, with_cache

MAX_STEPS = 10**8  # for each two-class problem
CHAINED_ROWS = 1024  # beyond so many, a fold with its own matrix starts from the earlier folds
SLICE_CYCLES = 3 * 10**7  # rough work between checkpoints


class RelativeGammaSVC(SVC):
    """An `SVC` whose numeric `gamma` is divided by the number of columns that it is fitted on."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        relative = self.gamma  # type: ignore[has-type]
        shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
        if isinstance(relative, Real) and len(shape) == 2 and shape[1]:
            self.gamma = relative / shape[1]
        try:
            return super().fit(X, y, sample_weight)
        finally:
            self.gamma = relative


class SvmKernel(Backend):
    """`SVC` with an RBF or linear kernel: its predictions, or decision values for two classes."""

    @classmethod
    def serves(cls, request: Request) -> bool:
        model = request.model
        if type(model) not in (SVC, RelativeGammaSVC) or request.classes is None:
            return False
        if request.need is Need.PROBABILITIES:
            return False
        if request.need is Need.DECISIONS and len(request.classes) != 2:
            return False
        # LIBSVM drops the rows that weigh nothing, and can lose a class with them.
        if request.weights is not None and not (request.weights > 0).all():
            return False
        try:
            model._validate_params()
        except ValueError:
            return False
        weights = model.class_weight.values() if isinstance(model.class_weight, dict) else ()
        return (
            model.kernel in ("rbf", "linear")
            and model.probability in (False, "deprecated")
            and not (model.break_ties or model.verbose)
            and model.max_iter == -1
            # A looser fit would remember the test rows, which its starting point has seen.
            and 1e-9 <= model.tol <= 1e-3
            and all(isinstance(x, Real) and 0 < float(x) < math.inf for x in (model.C, *weights))
        )

    def __init__(self, request: Request, folds: Folds) -> None:
        model, classes = request.model, request.classes
        assert classes is not None
        kernel, gamma = _kernel_and_gamma(model)
        cost = float(model.C) * _class_weights(model.class_weight, folds, classes)
        has_one_matrix = len(folds.weight) == 1 and kernel != tasks.GAMMA_PER_VARIANCE
        is_shared = has_one_matrix and len(cost) > 2
        # Pairs go in tiles, so that their rows stay in a cache too small for the whole matrix.
        pairs = sorted(combinations(range(folds.n_classes), 2), key=lambda p: (p[0] // 4, p[1]))
        cost = np.vstack([cost, cost.max(axis=0)])  # the last row is for ALL_ROWS
        self._folds, order = _in_runs(folds)
        self._plan = tasks.Plan(
            kernel=kernel,
            gamma=gamma,
            tol=float(model.tol),
            max_steps=MAX_STEPS,
            is_shared=is_shared,
            is_chained=not is_shared and len(order) > CHAINED_ROWS,
            is_weighted=model.class_weight is not None or request.weights is not None,
            wants_decisions=request.need is Need.DECISIONS,
            pairs=np.array(pairs),
            cost=cost,
            row_weights=np.ones(order.size) if request.weights is None else request.weights[order],
        )
        self._caches = shared_caches()
        self._idle: list[tasks.Workspace] = []  # each running call takes one for itself

    def cost(self, width: int) -> float:
        n_rows = len(self._folds.labels)
        n_matrices = 1 if self._plan.is_shared else len(self._plan.cost) - 1
        return n_rows**2 * n_matrices * (width + 16) / 20 + self._folds.train.size * (
            200 + n_rows / 2
        )

    def __call__(self, masks: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
        try:
            space = self._idle.pop()
        except IndexError:
            space = tasks.make_workspace(self._folds)
        predicted = np.empty((len(masks), len(self._folds.test)))
        self._solve(space, masks, predicted, checkpoint)
        self._idle.append(space)
        if np.isnan(predicted[:, :1]).any():
            message = "The SVM did not converge on some subsets. Scale the columns, or lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return predicted[:, None]

    def _solve(
        self, space: tasks.Workspace, masks: np.ndarray, out: np.ndarray, checkpoint: Checkpoint
    ) -> None:
        """Fill `out`, with a cache that is borrowed for this call."""
        n_rows, width = len(self._folds.labels), space.matrix.cache.shape[1]
        n_needed = min(BATCH, n_rows) * width
        space.cursor[:] = 0
        buffer = self._caches.take(n_rows * width, n_needed)
        try:
            space = space._replace(matrix=with_cache(space.matrix, buffer))
            while not tasks.resume(self._plan, self._folds, space, masks, out, SLICE_CYCLES):
                checkpoint()
                renewed = self._caches.renew(buffer, n_needed)
                if renewed is not buffer:
                    buffer = renewed
                    space = space._replace(matrix=with_cache(space.matrix, buffer))
        finally:
            self._caches.give_back(buffer)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_idle": []}


def _kernel_and_gamma(model: SVC) -> tuple[int, float]:
    if model.kernel == "linear":
        return tasks.LINEAR, 0.0
    if model.gamma == "scale":
        return tasks.GAMMA_PER_VARIANCE, 1.0
    if model.gamma == "auto":
        return tasks.GAMMA_PER_COLUMN, 1.0
    is_relative = isinstance(model, RelativeGammaSVC)
    return tasks.GAMMA_PER_COLUMN if is_relative else tasks.FIXED_GAMMA, float(model.gamma)


def _in_runs(folds: Folds) -> tuple[Folds, np.ndarray]:
    """Sort the rows by class and test fold, so that a task reads few stretches of the matrix.

    Returns the sorted folds, and the order of their rows.
    """
    tested_in = np.full_like(folds.labels, -1)
    for fold, rows in enumerate(np.split(folds.test, folds.test_start[1:-1])):
        tested_in[rows] = fold
    order = np.lexsort((tested_in, folds.labels))
    place = np.argsort(order, kind="stable").astype(np.int32)
    in_runs = folds._replace(
        columns=folds.columns.take(order, axis=1),
        labels=folds.labels[order],
        train=place[folds.train],
        test=place[folds.test],
    )
    return in_runs, order


def _class_weights(class_weight: Any, folds: Folds, classes: np.ndarray) -> np.ndarray:
    """Each class's weight in each fold, and zero where the fold does not train on it."""
    trained = np.split(folds.labels[folds.train], folds.train_start[1:-1])
    counts = np.array([np.bincount(labels, minlength=folds.n_classes) for labels in trained])
    is_present = counts > 0
    if class_weight == "balanced":
        even_share = counts.sum(axis=1, keepdims=True) / is_present.sum(axis=1, keepdims=True)
        return is_present * even_share / np.maximum(counts, 1)
    return is_present * compute_class_weight(class_weight, classes=classes, y=classes)
