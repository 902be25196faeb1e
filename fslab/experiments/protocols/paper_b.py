"""The protocol of the TMKMCRIGWO paper (section 4A): a 10-fold RBF SVM, with nothing held out."""

import math
from typing import Any

import numpy as np
import pandas as pd

from fslab.datasets import PAPER_B
from fslab.experiments import choices
from fslab.experiments.protocols.histories import to_steps
from fslab.experiments.study import Row, Run, Study, check_methods, grid
from fslab.problem.splits import make_splits
from fslab.searches import BBA, CS, EPSO, GA, GWO, IGWO, MVO, SA, SEARCHES, WOA
from fslab.selectors.chain import FILTERS, TMKMCRIGWO, candidate_count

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
SEARCH_NAMES = SEARCHES | WRAPPERS
RIVALS = [name for name in WRAPPERS if name != "igwo"]
BETA = 0.01

# Where the text allows a second reading: its name, and what it changes.
READINGS = {
    "length": "every method's fitness counts the length, not only IGWO's",
    "cut": "the filters cut narrow data too: one to a half, and two to a fifth",
    "outliers": "values over three standard deviations from the mean are replaced by the mean",
}


def study(
    datasets: Any = DATASETS,
    methods: Any = METHODS,
    runs: int = 10,
    agents: int = 30,
    iterations: int = 100,
    seed: int = 0,
    full_width: bool = False,
    *,
    classifier: Any = "svm",
    k: int = 5,
    beta: float = BETA,
    reading: str | None = None,
) -> Study:
    """The paper's experiments, with any search, table or classifier that `choices` can name.

    Filters may come before a search, as in "mrmr+gwo". With `full_width` a search is given all
    columns, not K of them. `reading` is one of `READINGS`.
    """
    names, data = choices.name_datasets(datasets)
    methods, searches = choices.name_searches(methods, _MethodNames())
    for method in searches:
        check_methods(parts(method)[0], FILTERS)
    candidates = "all" if full_width else "auto"
    settings = {"agents": agents, "iterations": iterations, "n_candidates": candidates}
    settings |= choices.scoring_settings(classifier, k, beta, usual="svm")
    name = "full_width_runs" if full_width else "runs"
    if reading is not None:
        if reading not in READINGS:
            raise ValueError(f"Unknown reading {reading!r}. Choose from: {', '.join(READINGS)}.")
        name, settings["reading"] = f"{name}_{reading}", reading
    return Study(name, one_run, grid(names, methods, runs, seed), settings, data, searches)


class _MethodNames(list):
    """Lists the usual methods, and also holds any other chain of known filters and a search."""

    def __init__(self) -> None:
        super().__init__(dict.fromkeys([*METHODS, *SEARCH_NAMES]))

    def __contains__(self, method: object) -> bool:
        filters, search = parts(str(method))
        return search in SEARCH_NAMES and set(filters) <= set(FILTERS)


def parts(method: str) -> tuple[list[str], str]:
    """A method's filters, and its search."""
    *filters, search = ("mkmc+relieff+igwo" if method == "tmkmcrigwo" else method).split("+")
    return filters, search


def selector(
    method: str,
    agents: int = 30,
    iterations: int = 100,
    search: Any = None,
    beta: float = BETA,
    reading: str | None = None,
    **options: Any,
) -> TMKMCRIGWO:
    """A method as an unfitted chain. The fitness of the paper's rivals is accuracy alone."""
    filters, name = parts(method)
    if not isinstance(search, str):
        kind = SEARCH_NAMES[name] if search is None else search
        search = choices.make_search(kind, n_agents=agents, n_iterations=iterations)
    penalty = 0 if name in RIVALS and reading != "length" else beta
    return TMKMCRIGWO(filters=filters, search=search, size_penalty=penalty).set_params(**options)


def is_changed_by(reading: str, method: str, width: int) -> bool:
    """Whether a method's runs on a table of this width can differ under `reading`."""
    filters, search = parts(method)
    if reading == "cut":
        return bool(filters) and candidate_count(width) == width
    return search in RIVALS if reading == "length" else True


def without_outliers(X: pd.DataFrame) -> pd.DataFrame:
    """Gaps in place of outliers, for the chain to fill. Text and two-valued columns have none."""
    numbers = X.select_dtypes("number")
    values = numbers.to_numpy(float)
    far = np.abs(values - np.nanmean(values, axis=0)) > 3 * np.nanstd(values, axis=0)
    between = (np.nanmin(values, axis=0) < values) & (values < np.nanmax(values, axis=0))
    cleaned = pd.DataFrame(np.where(far & between.any(axis=0), np.nan, values), X.index)
    cleaned.columns = numbers.columns
    return pd.concat([cleaned, X.drop(columns=numbers.columns)], axis=1)[X.columns]


def shared_candidates(width: int, n_candidates: int | str, run: Run) -> np.ndarray:
    """The K columns of a search without a filter: drawn at random, the same for all methods."""
    counts = {"auto": candidate_count(width), "all": width}
    count = counts[n_candidates] if isinstance(n_candidates, str) else min(n_candidates, width)
    return np.sort(np.random.default_rng(run.split_seed).choice(width, count, replace=False))


def fit(X: pd.DataFrame, y: pd.Series, run: Run, chain: TMKMCRIGWO) -> TMKMCRIGWO:
    """Fit a chain with the run's own seed, on the ten folds that all methods share."""
    folds = make_splits(10, X, pd.factorize(y, sort=True)[0], None, True, run.split_seed)
    return chain.set_params(cv=folds, random_state=run.seed).fit(X, y)


def one_run(
    X: pd.DataFrame,
    y: pd.Series,
    run: Run,
    model: Any = "svm",
    k: int = 5,
    reading: str | None = None,
    **settings: Any,
) -> Row:
    chain, width = selector(run.method, reading=reading, **settings), X.shape[1]
    if model != "svm":
        chain.set_params(estimator=choices.make_classifier(model, k, run.split_seed))
    if reading == "outliers":
        X = without_outliers(X)
    if reading == "cut" and is_changed_by(reading, run.method, width):
        chain.set_params(n_candidates=math.ceil(width / (2 if len(chain.filters) == 1 else 5)))
    given = np.arange(width)
    if not chain.filters:
        given = shared_candidates(width, chain.n_candidates, run)
        X = X.iloc[:, given]
        chain.set_params(n_candidates="all")
    fit(X, y, run, chain)
    row = {
        "columns": given[chain.support_],
        "length": chain.support_.sum(),
        "candidates": len(chain.candidates_),
        "width": width,
        **chain.best_params_,
        "accuracy": chain.cv_score_,
        "fitness": chain.fitness_,
        "evaluations": chain.n_evaluations_,
        "accuracy_history": to_steps(chain.score_history_),
    }
    if run.method == "tmkmcrigwo":  # for Figures 23 and 24; it changes at every iteration
        row["fitness_history"] = to_steps(chain.history_)
    return row
