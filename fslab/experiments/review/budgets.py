"""Searches compared at equal numbers of scored subsets, on paper A's protocol."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fslab.datasets import load_dataset
from fslab.experiments.protocols import paper_a
from fslab.experiments.review.statistics import mean_ranks
from fslab.experiments.study import Dataset, Row, Run, Study, check_methods, grid
from fslab.experiments.tables import by_dataset
from fslab.objective import Objective
from fslab.searches import Auto, Exhaustive, Search

METHODS = [*paper_a.SWARMS, "auto"]
PATIENCE = 10  # iterations without a new subset, after which a search has stalled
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
    """Start a swarm afresh whenever it stalls or ends, until `max_evaluations` is spent.

    Each start gets the iterations that would spend the rest at `rate` new subsets an iteration.
    """

    def __init__(self, swarm: Any, rate: float) -> None:
        self.swarm = swarm
        self.rate = rate

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        self.starts_ = self.iterations_ = 0
        budget = min(objective.max_evaluations, 2**objective.width - 1)
        while (left := budget - objective.n_evaluations) > 0:
            self.starts_ += 1
            self.swarm.n_iterations = math.ceil(left / self.rate)
            self.swarm.run(_UntilStalled(objective, self), rng)


class _UntilStalled:
    """The objective, with iterations that are counted, and that end once nothing new is scored."""

    def __init__(self, objective: Objective, owner: Restarting) -> None:
        self._objective, self._owner = objective, owner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._objective, name)

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        return self._objective(masks)

    def iterations(self, count: int) -> Iterator[int]:
        idle = 0
        for t in self._objective.iterations(count):
            before = self._objective.n_evaluations
            self._owner.iterations_ += 1
            yield t
            idle = 0 if self._objective.n_evaluations > before else idle + 1
            if idle == PATIENCE:
                return


def study(
    datasets: Sequence[str], methods: Sequence[str], runs: int, budget: int, seed: int = 0
) -> Study:
    """A dataset may be one of `PADDED`."""
    check_methods(methods, METHODS)
    data = {name: padded(PADDED[name]) for name in datasets if name in PADDED}
    name, settings = f"budget_{budget}", {"budget": budget}
    return Study(name, one_run, grid(datasets, methods, runs, seed), settings, data)


def optimum_study(datasets: Sequence[str], runs: int, seed: int = 0) -> Study:
    """Every subset, on the splits that the searches get."""
    return Study("optimum", one_run, grid(datasets, ["exhaustive"], runs, seed), {"budget": None})


def one_run(X: pd.DataFrame, y: pd.Series, run: Run, budget: int | None) -> Row:
    def evaluate(search: Search) -> Row:
        row = paper_a.evaluate(X, y, run, search, max_evaluations=budget)
        return {name: row[name] for name in ("columns", "fitness", "test_accuracy", "evaluations")}

    if run.method not in paper_a.SWARMS:
        return evaluate(Auto() if run.method == "auto" else Exhaustive()) | {"starts": 1}
    # A rehearsal tells how many new subsets an iteration yields. Nothing else of it is kept.
    swarm = paper_a.SWARMS[run.method]()
    rehearsal = Restarting(swarm, swarm.n_agents)
    new_subsets = evaluate(rehearsal)["evaluations"]
    search = Restarting(swarm, new_subsets / (rehearsal.iterations_ + rehearsal.starts_))
    return evaluate(search) | {"starts": search.starts_}


def padded(slug: str, width: int = 40) -> Dataset:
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
