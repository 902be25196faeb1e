"""The searches behind `select`: one for each outer fold, and one on all rows."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from fslab.evaluation.judging import INNER_FOLDS, Judge
from fslab.evaluation.screening import Holdout
from fslab.filters.guides import LONG_TABLE, WIDEST_FOR_TREES
from fslab.problem import Problem
from fslab.problem.splits import Split
from fslab.scoring.models import family_model
from fslab.selectors.planning import PATH_SEED
from fslab.selectors.wrapper import WrapperSelector

MOST_CELLS_AT_ONCE = 25_000_000  # a search holds about five copies of the cells it works on
MOST_NEIGHBOUR_TESTS = 5000  # each is compared with every training row


class Trial(NamedTuple):
    """One way to hold rows out. `problem` has the candidate columns, and the outer splits."""

    problem: Problem
    holdout: Holdout


@dataclass
class Fold:
    """One outer fold. `train` and `test` are positions in the trial's problem.

    `selector` saw the training rows alone, and `score` is that of its `model_` on its columns.
    `all_columns_score` is that of `all_columns_family`: the same model, wherever it can be.
    """

    train: np.ndarray
    test: np.ndarray
    selector: WrapperSelector
    seconds: float
    score: float
    dummy_score: float
    all_columns_score: float = np.nan
    all_columns_family: str | None = None


def most_at_once(problem: Problem) -> int:
    """How many searches may run side by side in about a gigabyte. They sample a long table."""
    n_rows, n_columns = problem.shape
    return max(1, MOST_CELLS_AT_ONCE // (min(n_rows, LONG_TABLE) * n_columns))


def search(
    selector: WrapperSelector, trial: Trial, rows: np.ndarray | None = None
) -> WrapperSelector:
    """Fit a copy on these rows, or on all, with inner folds that hold out as the outer ones do."""
    problem, holdout = trial
    if rows is not None:
        problem, holdout = problem.take(rows), holdout.take(rows)
    selector, cv = clone(selector), INNER_FOLDS
    if not holdout.plain:
        splits = holdout.splits(problem.targets, problem.classify, cv, PATH_SEED)
        selector.set_params(cv=splits or cv)  # too few rows cost the search, not the estimate
    return selector.fit(replace(problem, splits=()))


def run_fold(
    selector: WrapperSelector, trial: Trial, split: Split, metric: str, baseline: bool
) -> Fold:
    """Search on the training rows, and score the result; with `baseline`, all columns too."""
    (train, test), table = split, trial.problem.typed
    started = time.perf_counter()
    selector = search(selector, trial, train)
    seconds = time.perf_counter() - started
    family, model = selector.family_, selector.model_
    if family == "knn" and len(test) > MOST_NEIGHBOUR_TESTS and not trial.problem.is_lopsided:
        test = test[:MOST_NEIGHBOUR_TESTS]  # the rows are shuffled
    judge = Judge(trial.problem, (train, test), metric, selector.random_state)
    score = judge.score(model, table.loc[:, selector.support_])
    fold = Fold(train, test, selector, seconds, score, judge.dummy_score())
    if baseline:
        if family == "trees" and table.shape[1] > WIDEST_FOR_TREES:
            family, model = "linear", family_model("linear", trial.problem.classify)
        fold.all_columns_family = family
        fold.all_columns_score = score if selector.support_.all() else judge.score(model, table)
    return fold
