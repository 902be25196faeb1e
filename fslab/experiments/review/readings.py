"""The papers' studies again, each with one of our readings changed.

A variant takes the seed of the method that it varies. So it has the same splits, candidate columns
and first population, and the unchanged variant repeats the paper's study run for run.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import MinMaxScaler

from fslab.experiments.protocols import paper_a, paper_b
from fslab.experiments.review.rules import in_front
from fslab.experiments.review.statistics import against
from fslab.experiments.study import Row, Run, Study, grid
from fslab.experiments.tables import paper_b_measures
from fslab.searches import IGWO, wolves


class FadingScale(IGWO):
    """Formula 19 as R = u cos(pi t / 2T), about half of ours."""

    @staticmethod
    def disturbance_scale(t: int, T: int, u: float) -> float:
        return u * math.cos(math.pi * t / (2 * T))


class AddedSpread(IGWO):
    """Formula 18 as Q = R + sigma / mean."""

    @staticmethod
    def disturbance(positions: np.ndarray, scale: float) -> np.ndarray:
        return scale + wolves.disturbance(positions, 1.0) - 1


class ScaledMove(IGWO):
    """Formula 17 as GWO's new position times Q."""

    @staticmethod
    def disturbed(moved: np.ndarray, amounts: np.ndarray, u: np.ndarray) -> np.ndarray:
        return moved * amounts[:, None]


class CosineFactor(IGWO):
    """Formula 22 as a = 1 + cos(pi u), which favours the ends of [0, 2]."""

    @staticmethod
    def random_factor(t: int, T: int, u: float) -> float:
        return 1 + math.cos(math.pi * u)


class WideThreshold(IGWO):
    """Formula 23 as r = |sin(e t u)|, which covers [0, 1]."""

    @staticmethod
    def oscillating_threshold(t: int, T: int, u: float) -> float:
        return abs(math.sin(math.e * t * u))


class FallingWeight(IGWO):
    """Formula 26 with a weight of the length that falls from 0.1 to the final one."""

    @staticmethod
    def size_weight(t: int, T: int, final: float) -> float:
        return final + (0.1 - final) * (1 - t / T)


class HeavyWeight(IGWO):
    """Formula 26 with a weight of the length that rises to 0.1, ten times ours."""

    size_penalty = 0.1


_gwo_with = partial(IGWO, disturb=False, random_a=False, oscillate=False, moving_weight=False)
CHANGES: dict[str, Any] = {
    "gwo": _gwo_with,
    "gwo + Q": partial(_gwo_with, disturb=True),
    "gwo + a": partial(_gwo_with, random_a=True),
    "gwo + r": partial(_gwo_with, oscillate=True),
    "gwo + weight": partial(_gwo_with, moving_weight=True),
    "igwo": IGWO,
}
FORMS: dict[str, Any] = {
    "igwo": IGWO,
    "smaller R": FadingScale,
    "added Q": AddedSpread,
    "Q as a factor": ScaledMove,
    "cosine a": CosineFactor,
    "wide r": WideThreshold,
    "falling weight": FallingWeight,
    "heavy weight": HeavyWeight,
}
GRIDS: dict[str, Any] = {
    "our grid": {},
    "wider grid": {"C_grid": (1, 8, 32, 128), "gamma_grid": (0.25, 1, 4, 16, 64)},
}
CONTENDERS = ["hbgepso", "epso", "hbepsog"]
BREEDERS = ["hbgepso", "bga", "hbepsog"]


def igwo_study(datasets: Sequence[str], runs: int, seed: int = 0) -> Study:
    """IGWO's changes one at a time, and its other forms, as in paper B's Experiment 1."""
    return Study("igwo", igwo_run, grid(datasets, CHANGES | FORMS, runs, seed))


def igwo_run(X: pd.DataFrame, y: pd.Series, run: Run) -> Row:
    return _run_of_b(X, y, replace(run, method="igwo"), search=(CHANGES | FORMS)[run.method]())


def effects(results: pd.DataFrame, variants: Sequence[str]) -> pd.DataFrame:
    """The mean ACC and LEN of `variants`, and their leads over the first of them."""
    measures, parts = paper_b_measures(results), {}
    for name, lower_is_better in {"ACC": False, "LEN": True}.items():
        table = measures[name][list(variants)]
        # The test is of the first against the others, so its direction is turned round.
        tests = against(table, variants[0], higher_is_better=lower_is_better)
        parts[name] = table.mean().to_frame("mean").join(tests[["lead", "effect", "holm"]])
    return pd.concat(parts, axis=1)


def wins(results: pd.DataFrame, rivals: pd.DataFrame) -> pd.DataFrame:
    """On how many datasets each of `FORMS` is alone in front of all the methods in `rivals`."""
    own, others = paper_b_measures(results), paper_b_measures(rivals)
    counts = {
        words: {
            form: in_front(others[name].join(own[name][form]), form, name == "ACC").sum()
            for form in FORMS
        }
        for name, words in {"ACC": "most accurate", "LEN": "shortest"}.items()
    }
    return pd.DataFrame(counts)


def candidates_study(
    datasets: Sequence[str], counts: Sequence[int], runs: int, seed: int = 0
) -> Study:
    """IGWO and the chain on wide data, with our K and with each of `counts`."""
    methods = [f"{name} K={k}" for name in ("igwo", "tmkmcrigwo") for k in ("auto", *counts)]
    return Study("candidates", candidates_run, grid(datasets, methods, runs, seed))


def candidates_run(X: pd.DataFrame, y: pd.Series, run: Run) -> Row:
    method, k = run.method.split(" K=")
    return _run_of_b(X, y, replace(run, method=method), n_candidates=k if k == "auto" else int(k))


def grid_study(datasets: Sequence[str], runs: int, seed: int = 0) -> Study:
    """The chain, with its SVM tuned on each of `GRIDS`."""
    return Study("grids", grid_run, grid(datasets, GRIDS, runs, seed))


def grid_run(X: pd.DataFrame, y: pd.Series, run: Run) -> Row:
    return _run_of_b(X, y, replace(run, method="tmkmcrigwo"), **GRIDS[run.method])


def _run_of_b(X: pd.DataFrame, y: pd.Series, run: Run, **options: Any) -> Row:
    row = paper_b.one_run(X, y, run, **options)
    return {name: row[name] for name in ("columns", "length", "width", "accuracy", "evaluations")}


def study_of_a(
    name: str, datasets: Sequence[str], methods: Sequence[str], runs: int, seed: int = 0
) -> Study:
    """Paper A's study under the reading "scaled", "swapped" (Pc and Pm) or "ours"."""
    return Study(f"a_{name}", run_of_a, grid(datasets, methods, runs, seed), {"reading": name})


def run_of_a(X: pd.DataFrame, y: pd.Series, run: Run, reading: str) -> Row:
    search = paper_a.SWARMS[run.method]()
    if reading == "swapped":
        search.set_params(crossover=0.05, mutation=0.95)
    model = paper_a.classifier(MinMaxScaler()) if reading == "scaled" else None
    row = paper_a.evaluate(X, y, run, search, model)
    return {name: row[name] for name in ("fitness", "test_accuracy", "evaluations")}
