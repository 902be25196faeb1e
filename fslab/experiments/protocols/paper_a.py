"""The protocol of the HBGEPSO paper (sections 6 and 7): 5-NN on random thirds, unscaled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from fslab.datasets import PAPER_A, as_numbers
from fslab.experiments.protocols.histories import to_steps
from fslab.experiments.study import Row, Run, Study, check_methods, grid
from fslab.scoring.scorer import SubsetScorer
from fslab.searches import SEARCHES, Search
from fslab.searches.base import PopulationSearch
from fslab.selectors.filters import fisher_score
from fslab.selectors.wrapper import WrapperSelector

DATASETS = list(PAPER_A)
METHODS = ["hbgepso", "bga", "epso", "bba", "bda", "bgwo2", "hbepsog"]
SWARMS = {name: kind for name, kind in SEARCHES.items() if issubclass(kind, PopulationSearch)}
BETA = 0.01


def study(
    datasets: Sequence[str] = DATASETS,
    methods: Sequence[str] = METHODS,
    runs: int = 10,
    agents: int = 5,
    iterations: int = 70,
    seed: int = 0,
) -> Study:
    """The paper's experiment. A method is any search that has agents and iterations."""
    check_methods(methods, SWARMS)
    settings = {"agents": agents, "iterations": iterations}
    return Study("runs", one_run, grid(datasets, methods, runs, seed), settings)


def one_run(X: pd.DataFrame, y: pd.Series, run: Run, agents: int, iterations: int) -> Row:
    return evaluate(X, y, run, SWARMS[run.method](n_agents=agents, n_iterations=iterations))


def thirds(n_rows: int, run: Run) -> list[np.ndarray]:
    """Training, validation and test rows."""
    return np.array_split(np.random.default_rng(run.split_seed).permutation(n_rows), 3)


def classifier(*scaler: Any) -> Any:
    """5-NN, with the training rows' means in the gaps."""
    return make_pipeline(SimpleImputer(keep_empty_features=True), *scaler, KNeighborsClassifier(5))


def evaluate(
    X: pd.DataFrame, y: pd.Series, run: Run, search: Search, model: Any = None, **options: Any
) -> Row:
    """Search on the validation third, then test. `options` go to `WrapperSelector`."""
    numbers, labels = as_numbers(X), y.to_numpy()
    model = classifier() if model is None else model
    train, validation, test = thirds(len(labels), run)
    seen = np.concatenate([train, validation])
    selector = WrapperSelector(
        model,
        search,
        cv=[np.split(np.arange(len(seen)), [len(train)])],
        scoring="accuracy",
        size_penalty=BETA,
        random_state=run.seed,
        **options,
    ).fit(numbers[seen], labels[seen])
    kept = selector.support_
    tester = SubsetScorer(model, numbers, labels, cv=[(train, test)], scoring="accuracy")
    return {
        "columns": np.flatnonzero(kept),
        "ratio": kept.mean(),
        "fitness": selector.fitness_,
        "validation_accuracy": selector.cv_score_,
        "test_accuracy": tester(kept[None])[0],
        "fisher": fisher_index(numbers[:, kept], labels),
        "evaluations": selector.n_evaluations_,
        "history": to_steps(selector.history_),
    }


def fisher_index(numbers: np.ndarray, labels: np.ndarray) -> float | None:
    """The columns' mean Fisher score (Eq. 18) over all rows.

    A column that is constant within each class has no finite score, and is left out.
    """
    filled = np.where(np.isnan(numbers), np.nanmean(numbers, axis=0), numbers)
    scores = fisher_score(filled, labels)
    finite = scores[np.isfinite(scores)]
    return finite.mean() if finite.size else None
