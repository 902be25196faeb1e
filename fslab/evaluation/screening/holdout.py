"""Folds whose test rows are new in every way that matters: new groups, and later times."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from fslab.evaluation.screening.coded import GAP
from fslab.evaluation.screening.copies import components
from fslab.problem.splits import Split, make_splits


@dataclass(frozen=True)
class Holdout:
    """How rows are related: a group number in each of `groups`, and a rank in `times`.

    Several groupings cross each other, as people and the questions that they answer do.
    A row whose time is `GAP` is in no fold.
    """

    groups: list[np.ndarray] = field(default_factory=list)
    times: np.ndarray | None = None

    @property
    def plain(self) -> bool:
        """Whether a number of folds and one list of groups say it all."""
        return self.times is None and len(self.groups) < 2

    def with_groups(self, labels: np.ndarray) -> Self:
        """Keep these rows together too. A row with no label is a group of its own."""
        labels = pd.factorize(np.where(labels == GAP, -1 - np.arange(len(labels)), labels))[0]
        for place, groups in enumerate(self.groups):
            offset = groups.max() + 1
            joined = components(groups, offset + labels, offset + labels.max() + 1)[groups]
            largest = np.max(
                [np.bincount(groups).max(), np.bincount(labels).max(), len(labels) / 10]
            )
            if np.bincount(joined).max() <= 1.5 * largest:  # one lies within the other, or nearly
                rest = [*self.groups[:place], *self.groups[place + 1 :]]
                return replace(self, groups=rest).with_groups(joined)
        return replace(self, groups=[*self.groups, labels])

    def take(self, rows: np.ndarray) -> Self:
        times = None if self.times is None else self.times[rows]
        return replace(self, groups=[groups[rows] for groups in self.groups], times=times)

    def splits(self, y: np.ndarray, classify: bool, n_folds: int, seed: int) -> list[Split]:
        """Up to `n_folds` splits. One is left out if it has nothing to learn from, or to test."""
        if self.plain:
            return make_splits(n_folds, y, y, next(iter(self.groups), None), classify, seed)
        n_folds = min([n_folds, *(len(np.unique(groups)) for groups in self.groups)])
        train, test = np.ones((2, n_folds, len(y)), bool)
        if self.times is not None:
            periods = _periods(self.times, n_folds)
            n_folds = periods.max()
            folds = np.arange(1, n_folds + 1)[:, None]
            train, test = (periods != GAP) & (periods < folds), periods == folds
        for groups in self.groups if n_folds > 1 else []:
            for fold, (_, held) in enumerate(make_splits(n_folds, y, y, groups, classify, seed)):
                inside = np.isin(np.arange(len(y)), held)
                train[fold] &= ~inside
                test[fold] &= inside
        return [
            (np.flatnonzero(learn), np.flatnonzero(judge))
            for learn, judge in zip(train, test, strict=True)
            if n_folds > 1 and judge.sum() > 1 and learn.sum() > 5 and len(np.unique(y[learn])) > 1
        ]


def _periods(times: np.ndarray, n_folds: int) -> np.ndarray:
    """0 for the earlier half of the rows, then 1 to `n_folds`. Rows of one time stay together."""
    known = times != GAP
    _, place, counts = np.unique(times[known], return_inverse=True, return_counts=True)
    share = (counts.cumsum() - counts / 2) / counts.sum()
    period = np.ceil((2 * share - 1) * n_folds).clip(0)
    period[0] = 0
    periods = np.full(len(times), GAP)
    periods[known] = np.unique(period, return_inverse=True)[1][place]
    return periods
