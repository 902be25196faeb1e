"""The protocol of the HBGEPSO paper (sections 6 and 7): 5-NN on random thirds, unscaled."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from fslab.datasets import PAPER_A, as_numbers
from fslab.experiments import choices
from fslab.experiments.protocols.histories import to_steps
from fslab.experiments.study import Row, Run, Study, grid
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
    datasets: Any = DATASETS,
    methods: Any = METHODS,
    runs: int = 10,
    agents: int = 5,
    iterations: int = 70,
    seed: int = 0,
    *,
    classifier: Any = "knn",
    k: int = 5,
    beta: float = BETA,
) -> Study:
    """The paper's experiment, with any search, table or classifier that `choices` can name."""
    names, data = choices.name_datasets(datasets)
    methods, searches = choices.name_searches(methods, SEARCHES)
    settings = {"agents": agents, "iterations": iterations}
    settings |= choices.scoring_settings(classifier, k, beta, usual="knn")
    return Study("runs", one_run, grid(names, methods, runs, seed), settings, data, searches)


def one_run(
    X: pd.DataFrame,
    y: pd.Series,
    run: Run,
    agents: int,
    iterations: int,
    search: Any = None,
    **scoring: Any,
) -> Row:
    kind = SEARCHES[run.method] if search is None else search
    search = choices.make_search(kind, n_agents=agents, n_iterations=iterations)
    return evaluate(X, y, run, search, **scoring)


def thirds(n_rows: int, run: Run) -> list[np.ndarray]:
    """Training, validation and test rows."""
    return np.array_split(np.random.default_rng(run.split_seed).permutation(n_rows), 3)


def with_imputer(*steps: Any) -> Any:
    """A pipeline that first puts the training rows' means in the gaps."""
    return make_pipeline(SimpleImputer(keep_empty_features=True), *steps)


def classifier(*scaler: Any) -> Any:
    """The paper's 5-NN."""
    return with_imputer(*scaler, KNeighborsClassifier(5))


def evaluate(
    X: pd.DataFrame,
    y: pd.Series,
    run: Run,
    search: Search,
    model: Any = "knn",
    k: int = 5,
    beta: float = BETA,
    **options: Any,
) -> Row:
    """Search on the validation third, then test. `options` go to `WrapperSelector`."""
    numbers, labels = as_numbers(X), y.to_numpy()
    model = choices.make_classifier(model, k, run.split_seed)
    steps = [step for _, step in model.steps] if type(model) is Pipeline else [model]
    if not isinstance(steps[0], SimpleImputer):
        model = with_imputer(*steps)
    train, validation, test = thirds(len(labels), run)
    seen = np.concatenate([train, validation])
    selector = WrapperSelector(
        model,
        search,
        cv=[np.split(np.arange(len(seen)), [len(train)])],
        scoring="accuracy",
        size_penalty=beta,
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
