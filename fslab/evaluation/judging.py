"""Score a model on one outer fold, and run many such tasks with a progress bar."""

import warnings
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib.parallel import get_active_backend
from sklearn import config_context
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.utils.parallel import Parallel

from fslab.evaluation.adapters import seeded
from fslab.evaluation.progress import progress
from fslab.problem import Problem
from fslab.problem.splits import Split
from fslab.scoring.models import fit_weighted

INNER_FOLDS = 5
RARE_CLASS_WARNINGS = "y_pred contains classes|A single label was"


class Judge(NamedTuple):
    """How every model is scored in one outer fold of `problem`."""

    problem: Problem
    split: Split
    scoring: Any
    seed: int

    def score(self, model: Any, columns: pd.DataFrame, learn_from: Any = None) -> float:
        """Fit a copy of `model` on the training rows of `columns`, and score the test rows."""
        train, test = self.split
        rows = train if learn_from is None else learn_from
        y, weights = self.problem.y, self.problem.weights
        model = seeded(model, self.seed)
        fit_weighted(model, columns.iloc[rows], y[rows], None if weights is None else weights[rows])
        weighted = {} if weights is None else {"sample_weight": weights[test]}
        with warnings.catch_warnings(), config_context(enable_metadata_routing=False):
            warnings.filterwarnings("ignore", RARE_CLASS_WARNINGS)  # not every fold can have one
            return float(get_scorer(self.scoring)(model, columns.iloc[test], y[test], **weighted))

    def dummy_score(self) -> float:
        """The score of always answering the majority class, or the mean."""
        nothing = pd.DataFrame(np.zeros(len(self.problem.y)))
        if not self.problem.classify:
            return self.score(DummyRegressor(), nothing)
        # The whole table's majority: with few groups, a training fold's is the test's minority.
        return self.score(DummyClassifier(), nothing, learn_from=slice(None))


def default_metric(*repeats: Problem) -> str:
    """Accuracy flatters where one class dominates, and AUC needs both classes in every fold."""
    problem = repeats[0]
    if not problem.classify:
        return "r2"
    if not problem.is_lopsided:
        return "accuracy"
    whole = all(has_every_class(each, split) for each in repeats for split in each.splits)
    return "roc_auc" if whole and problem.n_classes == 2 else "balanced_accuracy"


def has_every_class(problem: Problem, split: Split) -> bool:
    return all(len(np.unique(problem.targets[rows])) == problem.n_classes for rows in split)


def spread(tasks: list, n_jobs: int | None, verbose: bool, prefer: str | None = None) -> list:
    """The results of joblib's delayed `tasks`, on the backend that the user has configured."""
    results: list = []
    hint = {"prefer": prefer} if prefer else {}
    streams = get_active_backend(**hint)[0].supports_return_generator
    with progress("Held-out scoring", len(tasks), verbose) as bar:
        for tries_left in reversed(range(3)):
            try:
                pool = Parallel(n_jobs, return_as="generator" if streams else "list", **hint)
                for result in pool(tasks[len(results) :]):
                    results.append(result)
                    bar.update()
                break
            except CancelledError:  # a Dask worker died, and with it the only copy of a dataset
                if not tries_left:
                    raise
    return results
