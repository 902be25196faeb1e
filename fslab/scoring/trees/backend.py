"""HistGradientBoostingClassifier and HistGradientBoostingRegressor, as a compiled back end."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.utils.class_weight import compute_sample_weight

from fslab.scoring.backend import HAND_OVER, Backend, Checkpoint, Need, Request
from fslab.scoring.folds import Folds
from fslab.scoring.trees.booster import Booster, Fold, most_leaves, tree_nanoseconds
from fslab.scoring.trees.histograms import UNLIMITED, Rules, histogram_size

_MAX_HISTOGRAM_BYTES = 2**29
_FREE_SETTINGS = {
    *Rules._fields,
    *("max_iter", "max_bins", "class_weight", "early_stopping", "categorical_features"),
    # These matter only with early stopping or with sampling, which are not served.
    *("scoring", "validation_fraction", "n_iter_no_change", "tol", "random_state"),
}


def rules_of(model: Any) -> Rules:
    return Rules(
        int(model.max_leaf_nodes or UNLIMITED),
        int(model.max_depth or UNLIMITED),
        int(model.min_samples_leaf),
        float(model.l2_regularization),
        float(model.learning_rate),
    )


def _most_rows(model: Any) -> int:
    """With more training rows, scikit-learn stops early, or bins a random sample."""
    if model.early_stopping == "auto":
        return 10_000
    return 0 if model.early_stopping else 200_000


def _is_valid(model: Any, request: Request) -> bool:
    """Whether scikit-learn accepts the settings, which only a fit reveals."""
    targets = np.arange(2 if request.classes is None else len(request.classes)).repeat(3)
    try:
        trial = clone(model).set_params(max_iter=min(model.max_iter, 1))
        trial.fit(np.arange(len(targets))[:, None], targets)
    except TypeError, ValueError:
        return False
    return isinstance(model.max_iter, int | np.integer)


class TreesKernel(Backend):
    """Squared error or log loss, on numbers with gaps, with no constraints and no sampling."""

    takes_gaps = True

    @classmethod
    def serves(cls, request: Request) -> bool:
        model = request.model
        if type(model) not in (HistGradientBoostingClassifier, HistGradientBoostingRegressor):
            return False
        settings, defaults = model.get_params(), type(model)().get_params()
        fixed = (name for name in settings if name not in _FREE_SETTINGS)
        return (
            all(repr(settings[name]) == repr(defaults[name]) for name in fixed)
            and repr(model.categorical_features) in ("None", "'from_dtype'")
            # A scaler's rounding would decide the side of a value that lies on a threshold.
            and request.preparation.scaler is None
            and (request.weights is None or bool((request.weights >= 0).all()))
            and _is_valid(model, request)
            and len(request.targets) <= _most_rows(model)
        )

    def __init__(self, request: Request, folds: Folds) -> None:
        self._need, self._rules = request.need, rules_of(request.model)
        self._n_rounds, self._max_bins = request.model.max_iter, request.model.max_bins
        self._most_rows = _most_rows(request.model)
        n_classes = 0 if request.classes is None else len(request.classes)
        self._n_outputs = n_classes if request.need is Need.PROBABILITIES else 1
        trains = np.split(folds.train, folds.train_start[1:-1])
        tests = np.split(folds.test, folds.test_start[1:-1])
        fills = np.broadcast_to(folds.fill, (len(trains), len(folds.columns)))
        self._folds = [
            Fold(
                folds.columns,
                (train, test),
                request.targets,
                n_classes,
                _training_weights(request, train),
                self._max_bins,
                fill,
            )
            for train, test, fill in zip(trains, tests, fills, strict=True)
        ]

    def cost(self, width: int) -> float:
        total = 0.0
        for fold in self._folds:
            n_cells = width * min(self._max_bins, fold.n_train)
            n_leaves = most_leaves(self._rules, fold.n_train)
            n_trees = self._n_rounds * len(fold.goal.targets)
            total += n_trees * tree_nanoseconds(fold.n_train, width, n_cells, n_leaves)
        return total

    def __call__(self, masks: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
        starts = np.cumsum([0] + [fold.n_test for fold in self._folds])
        answers = np.zeros((len(masks), self._n_outputs, starts[-1]))
        for mask, answer in zip(masks, answers, strict=True):
            columns = np.flatnonzero(mask).tolist()
            for fold, start in zip(self._folds, starts, strict=False):
                layout = fold.layout(columns, checkpoint)
                n_bytes = 8 * histogram_size(layout) * most_leaves(self._rules, fold.n_train)
                if n_bytes > _MAX_HISTOGRAM_BYTES or not self._can_vouch_for(fold):
                    answer[0, 0] = HAND_OVER
                    break
                booster = Booster(layout, fold.goal, self._rules)
                scores = booster.advance(self._n_rounds, checkpoint).test_scores
                answer[:, start : start + fold.n_test] = self._answer(fold, scores)
        return answers

    def _can_vouch_for(self, fold: Fold) -> bool:
        if self._need is Need.DECISIONS and len(fold.classes) != 2:
            return False
        return fold.n_train <= self._most_rows

    def _answer(self, fold: Fold, scores: np.ndarray) -> np.ndarray:
        if self._need is Need.PROBABILITIES:
            return fold.answers(scores)
        if self._need is Need.DECISIONS or not fold.n_classes:
            return scores
        return fold.classes[scores.argmax(axis=0) if len(scores) > 1 else 1 * (scores > 0)]


def _training_weights(request: Request, train: np.ndarray) -> np.ndarray | None:
    weights = None if request.weights is None else request.weights[train]
    class_weight = getattr(request.model, "class_weight", None)
    if class_weight is None:
        return weights
    # scikit-learn looks a row's class up by its position among the fold's classes, not its label.
    positions = np.unique(request.targets[train], return_inverse=True)[1]
    by_class = compute_sample_weight(class_weight, positions)
    return by_class if weights is None else weights * by_class
