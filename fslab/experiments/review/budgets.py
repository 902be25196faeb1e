"""Searches compared at equal numbers of scored subsets, on paper A's protocol."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fslab.datasets import load_dataset
from fslab.experiments import choices
from fslab.experiments.protocols import paper_a
from fslab.experiments.protocols.histories import to_steps
from fslab.experiments.review.statistics import mean_ranks
from fslab.experiments.study import LabelledTable, Row, Run, Study
from fslab.experiments.tables import by_dataset, curves
from fslab.objective import Objective
from fslab.searches import SEARCHES, Search

METHODS = [*paper_a.SWARMS, "auto"]
PATIENCE = 10  # iterations without a new subset, after which a search has stalled
MOST_IDLE_CALLS = 300  # the same in calls, and in starts, for searches without iterations
MOST_FOR_OPTIMUM = 16  # columns
PLANTED = {
    "exactly": [0, 2, 4, 6, 8, 10],
    "m_of_n": [0, 2, 4, 6, 8, 10],
    "exactly2": list(range(10)),
}
PADDED = {"exactly_40": "exactly", "m_of_n_40": "m_of_n"}
LONG_DATASETS = [
    *("zoo", "ionosphere", "breast_ew", "congress", "sonar", "spect", "lymphography"),
    *("dermatology", "hepatitis", "lung_cancer", *PADDED),
]


class Restarting(Search):
    """Start a search afresh whenever it stalls or ends, until `max_evaluations` is spent.

    Each start gets the iterations that would spend the rest at `rate` new subsets an iteration.
    Without a `rate` it keeps its own.
    """

    def __init__(self, swarm: Any, rate: float | None) -> None:
        self.swarm = swarm
        self.rate = rate

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        self.starts_ = self.iterations_ = idle_starts = 0
        budget = min(objective.max_evaluations, 2**objective.width - 1)
        while (left := budget - objective.n_evaluations) > 0:
            if idle_starts == MOST_IDLE_CALLS:  # the search has nothing else to offer
                self.starts_ -= idle_starts
                return
            self.starts_ += 1
            if self.rate is not None:
                self.swarm.n_iterations = math.ceil(left / self.rate)
            with suppress(_Stalled):
                self.swarm.run(_UntilStalled(objective, self), rng)
            idle_starts = idle_starts + 1 if budget - objective.n_evaluations == left else 0


class _Stalled(Exception):
    """Ends one start of a search that does not count its iterations."""


class _UntilStalled:
    """The objective, with iterations that are counted, and that end once nothing new is scored."""

    def __init__(self, objective: Objective, owner: Restarting) -> None:
        self._objective = objective
        self._owner = owner
        self._idle_calls = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._objective, name)

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        before = self._objective.n_evaluations
        fitness = self._objective(masks)
        self._idle_calls = 0 if self._objective.n_evaluations > before else self._idle_calls + 1
        if self._idle_calls > MOST_IDLE_CALLS:
            raise _Stalled
        return fitness

    def iterations(self, count: int) -> Iterator[int]:
        idle = 0
        for t in self._objective.iterations(count):
            before = self._objective.n_evaluations
            self._owner.iterations_ += 1
            yield t
            idle = 0 if self._objective.n_evaluations > before else idle + 1
            if idle == PATIENCE:
                return


class _Watched(Search):
    """Run a search, and keep its objective for a look afterwards."""

    def __init__(self, search: Search) -> None:
        self.search = search

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        self.objective_ = objective
        self.search.run(objective, rng)

    def progress(self) -> np.ndarray:
        """The best fitness so far, after each subset that was scored."""
        fitness = np.full(self.objective_.n_evaluations, np.inf)
        for size, scored in self.objective_.records:
            fitness[scored.serial] = self.objective_.weigh(scored.score, size)
        return np.minimum.accumulate(fitness).clip(max=1)


def study(
    datasets: Any,
    methods: Any,
    runs: int,
    budget: int,
    seed: int = 0,
    *,
    classifier: Any = "knn",
    k: int = 5,
    beta: float = paper_a.BETA,
) -> Study:
    """As `paper_a.study`, but each run scores `budget` subsets. A dataset may be in `PADDED`."""
    plain = paper_a.study(datasets, methods, runs, seed=seed, classifier=classifier, k=k, beta=beta)
    names = dict.fromkeys(run.dataset for run in plain.runs)
    data = {name: padded(PADDED[name]) for name in names if name in PADDED} | dict(plain.data)
    settings = {"budget": budget} | choices.scoring_settings(classifier, k, beta, usual="knn")
    return replace(plain, name=f"budget_{budget}", function=one_run, settings=settings, data=data)


def optimum_study(datasets: Any, runs: int, seed: int = 0, **scoring: Any) -> Study:
    """Every subset, on the splits that the searches get."""
    limited = study(datasets, ["exhaustive"], runs, 1, seed, **scoring)
    return replace(limited, name="optimum", settings={**limited.settings, "budget": None})


def small_datasets(study: Study) -> list[Any]:
    """A study's datasets on which every subset can be scored, as `optimum_study` takes them."""
    small: list[Any] = []
    for name in dict.fromkeys(run.dataset for run in study.runs):
        if study.load(name)[0].shape[1] <= MOST_FOR_OPTIMUM:
            small.append({name: study.data[name]} if name in study.data else name)
    return small


def one_run(
    X: pd.DataFrame, y: pd.Series, run: Run, budget: int | None, search: Any = None, **scoring: Any
) -> Row:
    def evaluate(search: Search) -> Row:
        watched = _Watched(search)
        row = paper_a.evaluate(X, y, run, watched, max_evaluations=budget, **scoring)
        row = {name: row[name] for name in ("columns", "fitness", "test_accuracy", "evaluations")}
        return row if budget is None else row | {"progress": to_steps(watched.progress())}

    fresh = partial(choices.make_search, SEARCHES[run.method] if search is None else search)
    if run.method in ("auto", "exhaustive"):  # these plan for the budget themselves
        return evaluate(fresh()) | {"starts": 1}
    rate = None
    if hasattr(fresh(), "n_iterations"):
        # A rehearsal tells how many new subsets an iteration yields. Nothing else of it is kept.
        rehearsal = Restarting(fresh(), getattr(fresh(), "n_agents", 1))
        new_subsets = evaluate(rehearsal)["evaluations"]
        if rehearsal.iterations_:
            rate = new_subsets / (rehearsal.iterations_ + rehearsal.starts_)
    restarting = Restarting(fresh(), rate)
    return evaluate(restarting) | {"starts": restarting.starts_}


def padded(slug: str, width: int = 40) -> LabelledTable:
    """A planted problem, widened with columns of coin tosses."""
    X, y = load_dataset(slug)
    tosses = np.random.default_rng(0).integers(0, 2, (len(X), width - X.shape[1]))
    return X.join(pd.DataFrame(tosses).add_prefix("toss")), y


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each search, best first: the subsets it really scored, its means and its ranks."""
    runs = results.groupby("method")
    fitness, accuracy = by_dataset(results, "fitness"), by_dataset(results, "test_accuracy")
    columns = {
        "fewest subsets": runs["evaluations"].min(),
        "most subsets": runs["evaluations"].max(),
        "starts": runs["starts"].mean(),
        "fitness": fitness.mean(),
        "fitness rank": mean_ranks(fitness),
        "test accuracy": accuracy.mean(),
        "test rank": mean_ranks(-accuracy),
    }
    return pd.DataFrame(columns, mean_ranks(fitness).index)


def convergence(results: pd.DataFrame, budget: int, error: bool = False) -> pd.DataFrame:
    """As `tables.curves`, by the number of subsets scored."""
    table = curves(results, "progress", budget - 1, error)
    return table.set_axis(pd.RangeIndex(1, budget + 1, name="subsets scored"))


def with_gaps(results: pd.DataFrame, optimum: pd.DataFrame) -> pd.DataFrame:
    """The runs whose optimum is known, with their `gap` to it and whether they `reach` it."""
    best = optimum.set_index(["dataset", "repetition"])["fitness"].rename("optimum")
    both = results.join(best, on=["dataset", "repetition"], how="inner")
    gap = (both["fitness"] - both["optimum"]).round(12)
    return both.assign(gap=gap, reach=gap == 0)


def with_recovery(results: pd.DataFrame) -> pd.DataFrame:
    """The runs on planted problems, with whether exactly the planted columns were `recovered`."""
    truth = results["dataset"].replace(PADDED).map(PLANTED)
    return results.assign(recovered=results["columns"] == truth)[truth.notna()]
