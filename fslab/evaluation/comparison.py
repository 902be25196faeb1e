"""Nested cross-validation of selectors, on splits that they all share."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer
from sklearn.utils.parallel import delayed

from fslab.evaluation.adapters import choose_columns, divides
from fslab.evaluation.judging import INNER_FOLDS, Judge, default_metric, spread
from fslab.filters.guides import choose_model
from fslab.problem import Problem, make_problem
from fslab.scoring.models import check_family, encodes, for_columns
from fslab.scoring.scorings import declared_task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALL_COLUMNS = "all columns"


@dataclass
class Comparison:
    """The result of `compare`, as tidy frames.

    Attributes
    ----------
    runs : a row per dataset, selector, repeat and fold, with the `judge`'s family, its `score`, the
        `dummy_score` of always answering the majority class or the mean, `n_selected`,
        the `selected` columns and the `seconds` that selection took.
    summary : a row per dataset and selector, with means over the runs, the standard deviation
        `score_std` between them, and Nogueira's `stability`.
    frequency : a row per dataset, selector and column: the share of runs that chose it.
    """

    runs: pd.DataFrame
    summary: pd.DataFrame
    frequency: pd.DataFrame

    def plot_scores(self) -> Figure:
        """Held-out scores by fold, with their mean and standard deviation."""
        from fslab.evaluation.plots import plot_scores

        return plot_scores(self.runs)

    def plot_frequency(self, top: int = 20) -> Figure:
        """How often the `top` most chosen columns of each dataset were chosen."""
        from fslab.evaluation.plots import plot_frequency

        return plot_frequency(self.frequency[self.frequency["selector"] != ALL_COLUMNS], top)


def compare(
    selectors: Mapping[str, Any],
    datasets: Mapping[str, tuple],
    *,
    estimator: Any = None,
    scoring: Any = None,
    sample_weight: Any = None,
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
    datasets : names to `(X, y)`, `(X, y, groups)` or `(X, y, groups, sample_weight)`. A group is
        never split between training and test rows, neither here nor in a selector's own `cv`.
    estimator : the judge, or a family's name. By default, the family that does best on all columns
        of each fold's training rows.
    sample_weight : the rows' weights; with several datasets, a dict of them by name. They count in
        the score, and in each selector and judge that takes weights.
    scoring : as in scikit-learn. By default accuracy, and R² for regression. If one class holds
        over 80% of the rows: ROC AUC if there are two classes, both in every fold, and otherwise
        balanced accuracy.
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
    if isinstance(estimator, str):
        check_family(estimator)
    if scoring is not None:
        get_scorer(scoring)  # refuse an unknown name before any work
    if not isinstance(sample_weight, Mapping):
        sample_weight = {} if sample_weight is None else dict.fromkeys(datasets, sample_weight)
    if unknown := [name for name in sample_weight if name not in datasets]:
        raise ValueError(f"sample_weight names {unknown[0]!r}, which is not one of the datasets.")

    keys, tasks, names = [], [], {}
    seeds = (np.random.SeedSequence(random_state).generate_state(n_repeats) >> 2).tolist()
    for dataset, data in datasets.items():
        problem = _prepare(dataset, data, sample_weight.get(dataset), estimator, scoring)
        names[dataset] = list(getattr(problem.table, "columns", range(problem.shape[1])))
        repeats = [problem.split(cv, seed) for seed in seeds]
        if any(each.groups is not None and divides(each.groups, each.splits) for each in repeats):
            raise ValueError(
                f"cv splits groups of {dataset!r}. Use an integer, or a group splitter."
            )
        metric = scoring or default_metric(*repeats)
        for repeat, (ordered, seed) in enumerate(zip(repeats, seeds, strict=True)):
            for fold, split in enumerate(ordered.splits):
                keys.append({"dataset": dataset, "repeat": repeat, "fold": fold})
                judge = Judge(ordered, split, metric, seed + fold)
                tasks.append(delayed(_run_fold)(dataset, selectors, estimator, judge))

    folds = zip(keys, spread(tasks, n_jobs, verbose), strict=True)
    return tabulate([key | run for key, fold in folds for run in fold], names)


def stability(masks: np.ndarray) -> float:
    """Nogueira, Sechidis and Brown (JMLR 18, 2018): 1 if all subsets agree, near 0 by chance.

    It is undefined, and NaN, for a single subset, or if all subsets are empty or all are full.
    """
    share = masks.mean()
    if len(masks) < 2 or share in (0, 1):
        return float("nan")
    return float(1 - masks.var(axis=0, ddof=1).mean() / (share * (1 - share)))


def _prepare(name: str, data: Any, weights: Any, estimator: Any, scoring: Any) -> Problem:
    if isinstance(data, Problem):
        return make_problem(data, classify=declared_task(estimator, None, None))
    if not isinstance(data, tuple | list) or len(data) not in (2, 3, 4):
        raise ValueError(f"Dataset {name!r} must be (X, y), with groups and weights after if any.")
    X, y, groups, own_weights = (*data, None, None)[:4]
    weights = own_weights if weights is None else weights
    try:
        problem = make_problem(X, y, groups, weights, declared_task(estimator, scoring, y))
    except ValueError as error:
        raise ValueError(f"Dataset {name!r}: {error}") from None
    if isinstance(problem.table, pd.DataFrame) and not problem.table.columns.map(str).is_unique:
        raise ValueError(f"Dataset {name!r} has several columns with the same name.")
    if not np.ptp(problem.targets):
        raise ValueError(f"The target of {name!r} is the same in every row.")
    return problem


def _run_fold(
    dataset: str, selectors: Mapping[str, Any], model: Any, judge: Judge
) -> list[dict[str, Any]]:
    """Every selector, and then all columns, on one outer fold."""
    problem, family = judge.problem, None
    if isinstance(problem.table, pd.DataFrame):  # scikit-learn wants text for names
        problem = replace(problem, table=problem.table.rename(columns=str))
    training = problem.take(judge.split[0])
    if model is None or isinstance(model, str):
        family, model = choose_model(training.split(INNER_FOLDS, judge.seed), model)
    table = problem.typed if encodes(model) else pd.DataFrame(problem.table)
    dummy, runs = judge.dummy_score(), []
    for name, selector in {**selectors, ALL_COLUMNS: None}.items():
        try:
            start, mask = time.perf_counter(), np.ones(problem.shape[1], bool)
            if selector is not None:
                mask = choose_columns(selector, training, judge.seed)
            seconds, score = time.perf_counter() - start, dummy
            if mask.any():
                score = judge.score(for_columns(model, table, mask), table.loc[:, mask])
        except Exception as error:
            error.add_note(f"While running {name!r} on {dataset!r}.")
            raise
        metric = judge.scoring if isinstance(judge.scoring, str) else "score"
        scores = {"metric": metric, "score": score, "dummy_score": dummy}
        runs.append({"selector": name, "judge": family, **scores, "mask": mask, "seconds": seconds})
    return runs


def tabulate(records: list[dict[str, Any]], names: dict[str, list]) -> Comparison:
    """From a record of each run, with its `mask`, and the names of each dataset's columns."""
    runs = pd.DataFrame(records)
    runs.insert(1, "selector", runs.pop("selector"))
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
        chosen = {"column": names[dataset], "frequency": masks.mean(axis=0)}
        frequency.append(pd.DataFrame(key | chosen))
    selected = [
        tuple(names[dataset][j] for j in np.flatnonzero(mask))
        for dataset, mask in zip(runs["dataset"], runs.pop("mask"), strict=True)
    ]
    runs = runs.assign(n_selected=list(map(len, selected)), selected=selected)
    return Comparison(runs, pd.DataFrame(summary), pd.concat(frequency, ignore_index=True))
