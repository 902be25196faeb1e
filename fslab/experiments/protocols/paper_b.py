"""The protocol of the TMKMCRIGWO paper (section 4A): a 10-fold RBF SVM, with nothing held out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fslab.datasets import PAPER_B
from fslab.experiments.protocols.histories import to_steps
from fslab.experiments.study import Row, Run, Study, check_methods, grid
from fslab.problem.splits import make_splits
from fslab.searches import BBA, CS, EPSO, GA, GWO, IGWO, MVO, SA, WOA
from fslab.selectors.chain import TMKMCRIGWO

NOT_RUN = ["gla180", "gli85"]
DATASETS = [name for name in PAPER_B if name not in NOT_RUN]
WIDE = 2000  # from this many columns the paper calls a dataset high-dimensional

WRAPPERS = {
    **{"sa": SA, "bba": BBA, "ga": GA, "cs": CS, "mvo": MVO},  # named in the text
    **{"gwo": GWO, "pso": EPSO, "woa": WOA},  # our choice
    "igwo": IGWO,
}
EXPERIMENTS = {
    1: list(WRAPPERS),
    2: ["igwo", "mkmc+igwo", "relieff+igwo", "tmkmcrigwo"],
    3: ["mrmr+gwo", "mrmr+pso", "mrmr+cs", "mrmr+woa", "tmkmcrigwo"],
}
METHODS = list(dict.fromkeys(method for methods in EXPERIMENTS.values() for method in methods))


def study(
    datasets: Sequence[str] = DATASETS,
    methods: Sequence[str] = METHODS,
    runs: int = 10,
    agents: int = 30,
    iterations: int = 100,
    seed: int = 0,
    full_width: bool = False,
) -> Study:
    """The paper's experiments. With `full_width` a search is given all columns, not K of them."""
    check_methods(methods, METHODS)
    candidates = "all" if full_width else "auto"
    settings = {"agents": agents, "iterations": iterations, "n_candidates": candidates}
    name = "full_width_runs" if full_width else "runs"
    return Study(name, one_run, grid(datasets, methods, runs, seed), settings)


def selector(method: str, agents: int = 30, iterations: int = 100, **options: Any) -> TMKMCRIGWO:
    """A method as an unfitted chain. Only IGWO's fitness counts the subset's length."""
    *filters, search = ("mkmc+relieff+igwo" if method == "tmkmcrigwo" else method).split("+")
    return TMKMCRIGWO(
        filters=filters,
        search=WRAPPERS[search](n_agents=agents, n_iterations=iterations),
        size_penalty="auto" if search == "igwo" else 0,
    ).set_params(**options)


def fit(X: pd.DataFrame, y: pd.Series, run: Run, chain: TMKMCRIGWO) -> TMKMCRIGWO:
    """Fit a chain with the run's own seed, on the ten folds that all methods share."""
    folds = make_splits(10, X, pd.factorize(y, sort=True)[0], None, True, run.split_seed)
    return chain.set_params(cv=folds, random_state=run.seed).fit(X, y)


def one_run(X: pd.DataFrame, y: pd.Series, run: Run, **settings: Any) -> Row:
    chain = fit(X, y, run, selector(run.method, **settings))
    row = {
        "columns": np.flatnonzero(chain.support_),
        "length": chain.support_.sum(),
        "candidates": len(chain.candidates_),
        "width": X.shape[1],
        **chain.best_params_,
        "accuracy": chain.cv_score_,
        "fitness": chain.fitness_,
        "evaluations": chain.n_evaluations_,
        "accuracy_history": to_steps(chain.score_history_),
    }
    if run.method == "tmkmcrigwo":  # for Figures 23 and 24; it changes at every iteration
        row["fitness_history"] = to_steps(chain.history_)
    return row
