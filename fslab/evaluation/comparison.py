"""Nested cross-validation of selectors, on splits that they all share."""

import time
import warnings
from collections.abc import Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.utils import check_consistent_length

from fslab.evaluation.adapters import choose_columns, divides, seeded
from fslab.evaluation.progress import progress
from fslab.scoring.models import default_model
from fslab.scoring.scorer import classifies
from fslab.problem.splits import make_splits

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALL_COLUMNS = "all columns"
IMBALANCED = 0.8  # a larger majority makes plain accuracy flatter


@dataclass
class Comparison:
    """The result of `compare`, as tidy frames.

    Attributes
    ----------
    runs : a row per dataset, selector, repeat and fold, with the held-out `score`, the
        `dummy_score` of always answering the majority class or the mean, `n_selected`,
        the `selected` columns and the `seconds` that selection took.
    summary : a row per dataset and selector, with means over the runs, the standard deviation
        `score_std` between them, and Nogueira's `stability`.
    frequency : a row per dataset, selector and column: the share of runs that chose it.
    """

    runs: pd.DataFrame
    summary: pd.DataFrame
    frequency: pd.DataFrame

    def plot_scores(self) -> "Figure":
        """Held-out scores by fold, with their mean and standard deviation."""
        from fslab.evaluation.plots import plot_scores

        return plot_scores(self.runs)

    def plot_frequency(self, top: int = 20) -> "Figure":
        """How often the `top` most chosen columns of each dataset were chosen."""
        from fslab.evaluation.plots import plot_frequency

        return plot_frequency(self.frequency[self.frequency["selector"] != ALL_COLUMNS], top)


class Dataset(NamedTuple):
    X: pd.DataFrame  # with text for column names, as scikit-learn wants
    y: np.ndarray
    groups: np.ndarray | None
    names: list[Any]
    model: Any
    scoring: Any


def compare(
    selectors: Mapping[str, Any],
    datasets: Mapping[str, tuple],
    *,
    estimator: Any = None,
    scoring: Any = None,
    cv: Any = 5,
    n_repeats: int = 1,
    n_jobs: int | None = None,
    random_state: int | None = 0,
    verbose: bool = True,
) -> Comparison:
    """Score selectors on rows that neither they nor the model have seen.

    In each outer fold a fresh copy of each selector picks columns from the training rows,
    `estimator` is fitted on those, and the test rows score it. "all columns" is always included.

    Parameters
    ----------
    selectors : names to scikit-learn selectors, or pipelines or grid searches that hold one.
        One that cannot take text or gaps gets codes and medians from its training rows.
    datasets : names to `(X, y)` or `(X, y, groups)`. A group is never split between training
        and test rows, neither here nor in a selector's own `cv`.
    estimator : the judge. By default: impute, encode, min-max scale, 5-NN.
    scoring : as in scikit-learn. By default accuracy, balanced accuracy if one class holds
        over 80% of the rows, and R² for regression.
    cv, n_repeats : the outer folds, and how often an integer `cv` is reshuffled.
    n_jobs : joblib workers. Results do not depend on it, or on joblib's backend.
    random_state : seeds the splits, and every selector or judge that has no seed of its own.
    verbose : show a progress bar on standard error once the work has taken a few seconds.
    """
    for what, given in (("selectors", selectors), ("datasets", datasets)):
        if not isinstance(given, Mapping) or not given:
            raise ValueError(f"Give {what} as a dict, with a name for each and at least one.")
    if ALL_COLUMNS in selectors:
        raise ValueError(f"{ALL_COLUMNS!r} names the baseline, which is always included.")
    if n_repeats < 1 or (n_repeats > 1 and not isinstance(cv, int | np.integer)):
        raise ValueError("n_repeats must be at least 1, and more than 1 needs an integer cv.")
    if not isinstance(cv, int | np.integer) and not hasattr(cv, "split"):
        cv = list(cv)
    prepared = {name: _prepare(name, data, estimator, scoring) for name, data in datasets.items()}

    keys, tasks = [], []
    seeds = np.random.SeedSequence(random_state).generate_state(n_repeats) >> 2
    for dataset, data in prepared.items():
        for repeat, seed in enumerate(seeds.tolist()):
            for fold, (train, test) in enumerate(_outer_splits(dataset, data, cv, seed)):
                for name, selector in {**selectors, ALL_COLUMNS: None}.items():
                    key = {"dataset": dataset, "selector": name, "repeat": repeat, "fold": fold}
                    keys.append(key)
                    # X is an argument of its own, which joblib's Dask backend sends only once.
                    rest = (data.groups, train, test, data.model, data.scoring, seed + fold)
                    tasks.append(delayed(_run)(key, selector, data.X, data.y, *rest))

    rows = [key | result for key, result in zip(keys, _spread(tasks, n_jobs, verbose), strict=True)]
    return _tabulate(pd.DataFrame(rows), prepared)


def _spread(tasks: list, n_jobs: int | None, verbose: bool) -> list[dict[str, Any]]:
    results: list[dict[str, Any]] = []
    with progress("Held-out scoring", len(tasks), verbose) as bar:
        for tries_left in reversed(range(3)):
            try:
                for result in Parallel(n_jobs, return_as="generator")(tasks[len(results) :]):
                    results.append(result)
                    bar.update()
                break
            except CancelledError:  # a Dask worker died, and with it the only copy of a dataset
                if not tries_left:
                    raise
    return results


def default_metric(y: Any, classify: bool) -> str:
    if not classify:
        return "r2"
    majority = pd.Series(y).value_counts(normalize=True).max()
    return "balanced_accuracy" if majority > IMBALANCED else "accuracy"


def stability(masks: np.ndarray) -> float:
    """Nogueira, Sechidis and Brown (JMLR 18, 2018): 1 if all subsets agree, near 0 by chance.

    It is undefined, and NaN, for a single subset, or if all subsets are empty or all are full.
    """
    share = masks.mean()
    if len(masks) < 2 or share in (0, 1):
        return float("nan")
    return float(1 - masks.var(axis=0, ddof=1).mean() / (share * (1 - share)))


def _prepare(name: str, data: tuple, estimator: Any, scoring: Any) -> Dataset:
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        raise ValueError(f"Dataset {name!r} must be (X, y) or (X, y, groups).")
    X, y, groups = (*data, None)[:3]
    if hasattr(X, "toarray"):
        raise ValueError(f"Dataset {name!r} is sparse, which compare does not take: use toarray().")
    check_consistent_length(X, y, groups)
    X = pd.DataFrame(X).infer_objects().copy()  # joins the columns, or wide tables are slow to cut
    names = list(X.columns)
    X = X.set_axis([str(column) for column in names], axis=1)
    if not X.columns.is_unique:
        raise ValueError(f"Dataset {name!r} has several columns with the same name.")
    classify = classifies(estimator, y, scoring)
    y = np.asarray(y)
    y = y.ravel() if y.shape[1:] == (1,) else y
    if y.ndim != 1 or pd.isna(y).any() or len(pd.unique(y)) < 2:
        raise ValueError(f"The target of {name!r} must be one column that varies and has no gaps.")
    y = pd.Series(y).infer_objects().to_numpy()
    if groups is not None:
        groups = pd.factorize(np.asarray(groups))[0]
        if (groups < 0).any():
            raise ValueError(f"The groups of {name!r} have gaps. Give every row a group.")
    model = default_model(not classify) if estimator is None else estimator
    scoring = default_metric(y, is_classifier(model)) if scoring is None else scoring
    get_scorer(scoring)  # refuse an unknown name before any work
    return Dataset(X, y, groups, names, model, scoring)


def _outer_splits(name: str, data: Dataset, cv: Any, seed: int) -> list:
    splits = make_splits(cv, data.X, data.y, data.groups, is_classifier(data.model), seed)
    if data.groups is not None and divides(data.groups, splits):
        raise ValueError(f"cv splits groups of {name!r}. Use an integer, or a group splitter.")
    return splits


def _run(
    key: dict,
    selector: Any,
    X: pd.DataFrame,
    y: np.ndarray,
    groups: np.ndarray | None,
    train: np.ndarray,
    test: np.ndarray,
    model: Any,
    scoring: Any,
    seed: int,
) -> dict[str, Any]:
    """One selector on one fold. No selector means all columns."""
    classify = is_classifier(model)
    try:
        start, mask = time.perf_counter(), np.ones(X.shape[1], bool)
        if selector is not None:
            inner = None if groups is None else groups[train]
            mask = choose_columns(selector, X.iloc[train], y[train], inner, classify, seed)
        seconds = time.perf_counter() - start

        def held_out(judge: Any, columns: pd.DataFrame, rows: Any = train) -> float:
            judge = seeded(judge, seed).fit(columns.iloc[rows], y[rows])
            with warnings.catch_warnings():  # a rare class cannot be in every test fold
                warnings.filterwarnings("ignore", "y_pred contains classes|A single label was")
                return float(get_scorer(scoring)(judge, columns.iloc[test], y[test]))

        if classify:
            # The whole table's majority: with few groups, a training fold's is the test's minority.
            dummy = held_out(DummyClassifier(), X.iloc[:, :1], slice(None))
        else:
            dummy = held_out(DummyRegressor(), X.iloc[:, :1])
        score = held_out(model, X.loc[:, mask]) if mask.any() else dummy
    except Exception as error:
        error.add_note(f"While running {key['selector']!r} on {key['dataset']!r}.")
        raise
    metric = scoring if isinstance(scoring, str) else "score"
    return {
        "metric": metric,
        "score": score,
        "dummy_score": dummy,
        "mask": mask,
        "seconds": seconds,
    }


def _tabulate(runs: pd.DataFrame, datasets: dict[str, Dataset]) -> Comparison:
    summary, frequency = [], []
    for (dataset, selector), part in runs.groupby(["dataset", "selector"], sort=False):
        masks, key = np.stack(part["mask"].tolist()), {"dataset": dataset, "selector": selector}
        summary.append(
            key
            | {
                "metric": part["metric"].iloc[0],
                "score": part["score"].mean(skipna=False),
                "score_std": part["score"].std(skipna=False),
                "dummy_score": part["dummy_score"].mean(skipna=False),
                "n_selected": masks.sum(axis=1).mean(),
                "stability": stability(masks),
                "seconds": part["seconds"].mean(),
            }
        )
        chosen = {"column": datasets[dataset].names, "frequency": masks.mean(axis=0)}
        frequency.append(pd.DataFrame(key | chosen))
    selected = [
        tuple(datasets[dataset].names[j] for j in np.flatnonzero(mask))
        for dataset, mask in zip(runs["dataset"], runs.pop("mask"), strict=True)
    ]
    runs = runs.assign(n_selected=list(map(len, selected)), selected=selected)
    return Comparison(runs, pd.DataFrame(summary), pd.concat(frequency, ignore_index=True))
