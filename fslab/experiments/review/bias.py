"""Each paper's whole protocol inside an outer cross-validation, on true and shuffled labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fslab.datasets import as_numbers
from fslab.experiments.protocols import paper_a, paper_b
from fslab.experiments.study import Row, Run, Study, grid
from fslab.experiments.tables import by_dataset
from fslab.objective import Objective
from fslab.problem.splits import make_splits
from fslab.scoring.scorer import SubsetScorer
from fslab.searches import HBGEPSO, Search

ARMS = ["selected", "all columns", "shuffled"]
FOLDS = 10
# German is the dearest for the SVM, and Parkinsons is a download.
SVM_DATASETS = [name for name in paper_b.DATASETS if name not in ("german", "parkinsons")]
WIDE_DATASETS = SVM_DATASETS[-6:]


class KeepAll(Search):
    """No search: the one subset that has every column."""

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        objective(np.ones((1, objective.width), bool))


def study_a(datasets: Sequence[str] = paper_a.DATASETS, repeats: int = 3, seed: int = 0) -> Study:
    """A run is one outer fold, of `repeats` cross-validations."""
    return Study("nested_a", fold_of_a, grid(datasets, ARMS, repeats * FOLDS, seed))


def study_b(datasets: Sequence[str] = SVM_DATASETS, repeats: int = 1, seed: int = 0) -> Study:
    return Study("nested_b", fold_of_b, grid(datasets, ARMS, repeats * FOLDS, seed))


def outer_fold(y: pd.Series, run: Run) -> tuple[pd.Series, np.ndarray, np.ndarray]:
    """The labels, shuffled anew for each run of that arm, and the training and test rows."""
    if run.method == "shuffled":
        y = pd.Series(np.random.default_rng(run.seed).permutation(y.to_numpy()))
    repeat, fold = divmod(run.repetition, FOLDS)
    labels, seed = pd.factorize(y, sort=True)[0], replace(run, repetition=repeat).split_seed
    return y, *make_splits(FOLDS, labels, labels, None, True, seed)[fold]


def fold_of_a(X: pd.DataFrame, y: pd.Series, run: Run) -> Row:
    y, train, test = outer_fold(y, run)
    search = KeepAll() if run.method == "all columns" else HBGEPSO()
    row = paper_a.evaluate(X.iloc[train], y.iloc[train], run, search)
    judge = SubsetScorer(paper_a.classifier(), as_numbers(X), y, [(train, test)], "accuracy")
    return {
        "searched": row["validation_accuracy"],
        "test_third": row["test_accuracy"],
        "held_out": judge(np.isin(np.arange(X.shape[1]), row["columns"]))[0],
        "majority": _majority(y, train, test),
        "length": len(row["columns"]),
    }


def fold_of_b(X: pd.DataFrame, y: pd.Series, run: Run) -> Row:
    y, train, test = outer_fold(y, run)
    chain = paper_b.selector("tmkmcrigwo")
    if run.method == "all columns":
        chain.set_params(filters=[], n_candidates="all", search=KeepAll())
    paper_b.fit(X.iloc[train], y.iloc[train], run, chain)
    return {
        "searched": chain.cv_score_,
        "held_out": chain.score(X.iloc[test], y.iloc[test]),
        "majority": _majority(y, train, test),
        "length": chain.support_.sum(),
    }


def _majority(y: pd.Series, train: np.ndarray, test: np.ndarray) -> float:
    """The accuracy of always answering the training rows' commonest class."""
    return (y.iloc[test] == y.iloc[train].mode()[0]).mean()


def scores(
    results: pd.DataFrame,
    arm: str,
    summarise: Callable[[pd.DataFrame, str], pd.DataFrame] = by_dataset,
) -> pd.DataFrame:
    """One arm's accuracies in percent, by dataset. The true labels' stand beside all columns'."""
    names = {"searched": "searched on", "test_third": "test third", "held_out": "nested"}
    table = {new: summarise(results, old)[arm] for old, new in names.items() if old in results}
    if arm == "shuffled":
        table["majority class"] = summarise(results, "majority")[arm]
    else:
        table["all columns, nested"] = summarise(results, "held_out")["all columns"]
    return 100 * pd.DataFrame(table)
