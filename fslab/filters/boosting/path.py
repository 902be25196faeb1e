"""The path of boosted trees: a forward ranking in each fold, and each prefix's held-out answers."""

from typing import Any, NamedTuple

import numpy as np

from fslab.filters.boosting.order import ForwardOrder, columns_of, family_rules
from fslab.filters.boosting.screen import screened_units
from fslab.filters.paths import TOLERANCE, Path, Sample, shortest_good_enough, tolerance
from fslab.scoring.backend import Checkpoint
from fslab.scoring.trees.booster import Booster, Fold
from fslab.scoring.trees.family import DEFAULTS
from fslab.scoring.trees.histograms import Rules

HASTE = 2  # the path's trees learn this many times faster than the family's, in fewer rounds
STAGES = (2, 4, 6, 9, 14, 20, 30, 45, 68, 100)  # the numbers of rounds that are compared
FIRST_STOP = 2  # the earliest of those stages at which a fit may end
FEW_LEAVES, MANY_LEAVES = 4, 12
LONG_TABLE = 2000  # rows from which finer bins repay their time
PATIENCE = 3  # sizes in a row that bring next to nothing, after which the path ends
# A fit is far behind another if, after as many rounds, its error is greater by this share,
FAR_BEHIND = 0.05
WOBBLE = 5  # and by this over the root of the number of held-out rows, which luck does not reach


class _Fit(NamedTuple):
    """The best stage of a cross-validation."""

    error: float
    answers: np.ndarray
    n_rounds: int
    rules: Rules
    stage_errors: list[float]  # of every stage that was reached

    def is_far_ahead_of(self, stage: int, error: float) -> bool:
        margin = max(FAR_BEHIND, WOBBLE / np.sqrt(self.answers.shape[1]))
        return error > (1 + margin) * self.stage_errors[min(stage, len(self.stage_errors) - 1)]


def trees_path(sample: Sample, checkpoint: Checkpoint) -> Path:
    """The trees' size is tuned on the longest prefix, and their number on each prefix."""
    n_rows = len(sample.targets)
    max_bins = 255 if n_rows >= LONG_TABLE else DEFAULTS["max_bins"]
    row_sets = [np.arange(n_rows), *(train for train, _ in sample.splits)]
    screened = screened_units(sample, row_sets, checkpoint)
    overall, *orders = (
        ForwardOrder(sample, rows, pool, checkpoint)
        for rows, (pool, _) in zip(row_sets, screened, strict=True)
    )
    validation = _Validation(sample, orders, max_bins, checkpoint)

    # Copies, and units that the screen left out, can add nothing.
    longest = int(np.clip(overall.n_originals, sample.sizes[0], sample.sizes[-1]))
    rules = family_rules(sample)._replace(learning_rate=DEFAULTS["learning_rate"] * HASTE)
    bushy = validation.fit(longest, rules._replace(max_leaf_nodes=MANY_LEAVES))
    sparse = validation.fit(longest, rules._replace(max_leaf_nodes=FEW_LEAVES))
    widest = min(sparse, bushy, key=lambda fit: fit.error)

    fits: dict[int, _Fit] = {}
    for size in sample.sizes[sample.sizes < longest].tolist():
        fits[size] = validation.fit(size, widest.rules, rival=widest)
        overall.first(size)
        if _has_levelled([fit.error for fit in fits.values()], widest.error):
            break
    fits[longest] = widest
    overall.first(longest)
    fits = _without_lucky_dips(fits, validation)

    errors = np.array([fit.error for fit in fits.values()])
    enough = list(fits.values())[shortest_good_enough(errors, validation.blind_error)]
    return Path(
        order=np.concatenate([overall.completed(), screened[0][1]]),
        sizes=np.array(list(fits)),
        answers=np.array([fit.answers for fit in fits.values()]),
        settings=_settings(widest.rules, enough.n_rounds, max_bins),
    )


def _has_levelled(errors: list[float], widest: float) -> bool:
    if len(errors) <= PATIENCE or min(errors) > widest * (1 + TOLERANCE):
        return False
    return min(errors[-PATIENCE:]) > min(errors[:-PATIENCE]) * (1 - TOLERANCE / 2)


def _without_lucky_dips(fits: dict[int, _Fit], validation: _Validation) -> dict[int, _Fit]:
    """End at the first prefix that rivals the widest, and that no other beats by more than luck.

    A column of noise moves a few cuts, and so can lower the error by some percent.
    """
    widest, best = fits[max(fits)], min(fits.values(), key=lambda fit: fit.error)
    good_enough = widest.error + tolerance(widest.error, validation.blind_error)
    last = next(
        size
        for size, fit in fits.items()
        if fit.error <= good_enough and not validation.is_clearly_worse(fit, best)
    )
    return {size: fit for size, fit in fits.items() if size <= last}


def _settings(rules: Rules, n_rounds: int, max_bins: int) -> dict[str, Any]:
    if n_rounds == STAGES[-1]:  # the error was still falling
        n_rounds += n_rounds // 2
    return {
        "max_iter": n_rounds * HASTE,
        "max_leaf_nodes": rules.max_leaf_nodes,
        "min_samples_leaf": rules.min_samples_leaf,
        "l2_regularization": rules.l2_regularization,
        "max_bins": max_bins,
    }


class _Validation:
    """Boosts every fold on a prefix of its own order, until the held-out error stops falling."""

    def __init__(
        self, sample: Sample, orders: list[ForwardOrder], max_bins: int, checkpoint: Checkpoint
    ) -> None:
        self._units, self._orders, self._checkpoint = sample.units, orders, checkpoint
        weights = sample.weights
        self._folds = [
            Fold(
                sample.X.T,
                (train, test),
                sample.targets,
                sample.n_classes,
                None if weights is None else weights[train],
                max_bins,
            )
            for train, test in sample.splits
        ]
        tests = np.concatenate([test for _, test in sample.splits])
        self._weights = None if weights is None else weights[tests]
        self._truth = sample.targets[None, tests]
        if sample.n_classes:
            self._truth = self._truth == np.arange(sample.n_classes)[:, None]
        self.blind_error = self._error(np.average(self._truth, 1, self._weights, keepdims=True))

    def fit(self, size: int, rules: Rules, rival: _Fit | None = None) -> _Fit:
        """A fit that falls far behind its `rival` is cut short, as it will not be chosen."""
        boosters = []
        for fold, order in zip(self._folds, self._orders, strict=True):
            layout = fold.layout(columns_of(self._units, order.first(size)), self._checkpoint)
            boosters.append(Booster(layout, fold.goal, rules))
        answers, errors = [], []
        for stage, more in enumerate(np.diff([0, *STAGES]).tolist()):
            parts = [
                fold.answers(booster.advance(more, self._checkpoint).test_scores)
                for fold, booster in zip(self._folds, boosters, strict=True)
            ]
            answers.append(np.hstack(parts))
            errors.append(self._error(answers[-1]))
            if stage < FIRST_STOP:
                continue
            has_stalled = errors[-1] > errors[-2] * (1 - TOLERANCE / 10)
            if has_stalled or (rival is not None and rival.is_far_ahead_of(stage, errors[-1])):
                break
        best = int(np.argmin(errors))
        return _Fit(errors[best], answers[best], STAGES[best], rules, errors)

    def is_clearly_worse(self, fit: _Fit, other: _Fit) -> bool:
        """By over two standard errors of the rows' differences."""
        gaps = self._losses(fit.answers) - self._losses(other.answers)
        gaps = gaps if self._weights is None else gaps * self._weights
        return bool(gaps.mean() > 2 * gaps.std() / np.sqrt(len(gaps)))

    def _losses(self, answers: np.ndarray) -> np.ndarray:
        return ((answers - self._truth) ** 2).sum(axis=0)

    def _error(self, answers: np.ndarray) -> float:
        """The Brier score, or the mean squared error."""
        return float(np.average(self._losses(answers), weights=self._weights))
