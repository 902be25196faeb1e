"""Tune the reference's penalty, and then try the prefixes of each fold's ranking."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fslab.filters.paths import Path, Sample, shortest_good_enough
from fslab.filters.projection.fold import MAX_CANDIDATES, Fold
from fslab.scoring.backend import Checkpoint, carry_on
from fslab.scoring.linear.descent import MIN_PENALTY

MAX_STEPS = 200  # units that are taken in turn; any more follow by their gain at that point
PENALTY_STEP = 3.0
MAX_PENALTY = 100  # times the cells of the table, by which a model is as good as constant
NEGLIGIBLE = 1e-3  # a relative change in held-out error
PERFECT = 1e-7  # of a blind guess's error; rounding and the least penalty account for less
SHORT_LIST = 20  # under a limit of fewer units than this, exchanges repay their cost
AMPLE_ROWS = 100  # to each column, with which the penalty hardly matters
# A linear model's error falls smoothly with the size, so new rows show about half the tolerance.
LEEWAY = 2.0

Answer = Callable[[Fold, float], np.ndarray]  # a fold's held-out answers, given a penalty


class Attempt(NamedTuple):
    error: float  # the Brier score or squared error, relative to a blind guess's
    penalty: float
    answers: np.ndarray


def linear_path(sample: Sample, checkpoint: Checkpoint = carry_on) -> Path:
    """Rank the units for ridge or logistic regression, and try the ranking's prefixes."""
    columns = np.ascontiguousarray(sample.X.T)
    folds = [Fold(sample, columns, split, checkpoint) for split in sample.splits]
    tuner = Tuner(sample, folds, checkpoint)
    # This start suits columns that together explain half of the target. It is always tuned.
    reference = tuner.tune(Fold.reference_answers, len(columns) * tuner.row_weight, np.inf)

    whole = Fold(sample, columns, (np.arange(len(sample.X)), np.arange(0)), checkpoint)
    whole.imitate(reference.penalty)
    order, n_distinct = whole.ranking(min(sample.sizes[-1], MAX_STEPS))
    sizes = np.unique(np.minimum(sample.sizes, max(n_distinct, sample.sizes[0])))

    attempts: list[Attempt] = []
    for size in sizes.tolist():
        if size >= min(len(order), MAX_CANDIDATES):
            attempts.append(reference)
            continue
        if not attempts:
            for fold in folds:
                fold.imitate(reference.penalty)
        penalty = attempts[-1].penalty if attempts else min(reference.penalty, tuner.row_weight)
        width = int(np.isin(sample.units, [-1, *order[:size]]).sum())
        attempts.append(tuner.tune(partial(Fold.prefix_answers, size=size), penalty, width))
        if _has_settled(sizes, attempts, reference):
            break
    errors = np.array([attempt.error for attempt in attempts])
    enough = shortest_good_enough(errors, blind=1.0, leeway=LEEWAY)
    if 1 < sizes[enough] == sample.sizes[-1] < min(len(order), SHORT_LIST):
        whole.exchange()
        order, _ = whole.ranking(n_distinct)
    answers = np.array([attempt.answers for attempt in attempts])
    settings = {"penalty": float(attempts[enough].penalty)}
    return Path(order, sizes[: len(attempts)], answers, settings, LEEWAY)


def _has_settled(sizes: np.ndarray, attempts: list[Attempt], reference: Attempt) -> bool:
    """Whether some prefix rivals the reference, and twice as many units have done no better."""
    errors = np.array([attempt.error for attempt in attempts])
    first = np.argmax(errors <= errors.min() * (1 + NEGLIGIBLE))
    has_doubled = sizes[len(errors) - 1] >= 2 * (sizes[first] + 1)
    is_rival = errors.min() <= reference.error * (1 + NEGLIGIBLE)
    return (has_doubled and is_rival) or errors.min() < PERFECT


class Tuner:
    """Finds penalties by the folds' held-out error."""

    def __init__(self, sample: Sample, folds: list[Fold], checkpoint: Checkpoint) -> None:
        self._folds = folds
        self._checkpoint = checkpoint
        weights = np.ones(len(sample.X)) if sample.weights is None else sample.weights
        self.row_weight = weights.mean()
        self._least = MIN_PENALTY * weights.sum()
        self._most = MAX_PENALTY * weights.sum() * len(sample.units)

        truth, self._informative_rows = sample.targets[None], len(sample.targets)
        if sample.n_classes:
            truth = truth == np.arange(sample.n_classes)[:, None]
            # As many as would hold the rarer classes' rows if they were half of a binary target.
            rarer = len(sample.targets) - truth.sum(axis=1).max()
            self._informative_rows = 2 * rarer // max(sample.n_classes - 1, 1)
        tests = np.concatenate([test for _, test in sample.splits])
        self._truth, self._weights = truth[:, tests].astype(float), weights[tests]
        self._blind_error = self._error(np.average(truth, 1, weights, keepdims=True)) or 1.0

    def _attempt(self, answer: Answer, penalty: float) -> Attempt:
        penalty, parts = min(max(penalty, self._least), self._most), []
        for fold in self._folds:
            self._checkpoint()
            parts.append(answer(fold, penalty))
        answers = np.concatenate(parts, axis=1)
        return Attempt(self._error(answers) / self._blind_error, penalty, answers)

    def tune(self, answer: Answer, start: float, width: float) -> Attempt:
        """Step the penalty down from `start`, or else up, for as long as that clearly helps.

        It stays if there are ample rows for `width` columns. Rows that are surely right, as when
        classes nearly separate, do not count.
        """
        best = first = self._attempt(answer, start)
        if self._informative_rows * min(2 * first.error, 1) >= AMPLE_ROWS * width:
            return first
        for step in (1 / PENALTY_STEP, PENALTY_STEP):
            other = self._attempt(answer, best.penalty * step)
            while other.error < best.error * (1 - NEGLIGIBLE / 2):
                best, other = other, self._attempt(answer, other.penalty * step)
            if best is not first:
                break
        return best

    def _error(self, answers: np.ndarray) -> float:
        return float((np.square(answers - self._truth) * self._weights).sum())
