"""The papers' studies again, each with one of our readings changed.

A variant takes the seed of the method that it varies. So it has the same splits, candidate columns
and first population, and the unchanged variant repeats the paper's study run for run.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import MinMaxScaler

from fslab.datasets import MANIFEST
from fslab.experiments.protocols import paper_a, paper_b
from fslab.experiments.review.statistics import against
from fslab.experiments.study import Row, Run, Study, grid
from fslab.experiments.tables import leads, paper_b_measures, proposed_first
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


class LinearWeight(IGWO):
    """Formula 26 with a weight of the length that rises from 0 in a straight line."""

    @staticmethod
    def size_weight(t: int, T: int, final: float) -> float:
        return final * t / T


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
    "linear weight": LinearWeight,
    "heavy weight": HeavyWeight,
}
GRIDS: dict[str, Any] = {
    "our grid": {},
    "wider grid": {"C_grid": [1, 8, 32, 128], "gamma_grid": [0.25, 1, 4, 16, 64]},
}
CONTENDERS = ["hbgepso", "epso", "hbepsog"]
BREEDERS = ["hbgepso", "bga", "hbepsog"]

# The variants run on the datasets that are quickest for the SVM.
QUICK_WIDE = ["dlbcl", "leukemia1", "leukemia_golub"]
QUICK = ["breastcancer", "bupa", "glass", "heart", "thyroid", *QUICK_WIDE]
OTHER_NARROW = ["automobile", "ionosphere", "parkinsons", "sonar", "spectf", "zoo"]
BRAIN_METHODS = ["relieff+igwo", *paper_b.EXPERIMENTS[3]]


def study_of_b(reading: str, runs: int = 10, seed: int = 0) -> Study:
    """The runs of paper B's study that one of `paper_b.READINGS` changes, on the quick datasets.

    Cut tables are quick too. And a claim about the chain alone needs it on the other narrow ones.
    """
    study = paper_b.study([*QUICK, *OTHER_NARROW], runs=runs, seed=seed, reading=reading)
    wanted = [
        run
        for run in study.runs
        if paper_b.is_changed_by(reading, run.method, MANIFEST.at[run.dataset, "features"])
        and (run.dataset in QUICK or reading == "cut" or run.method == "tmkmcrigwo")
    ]
    return replace(study, runs=wanted)


def under_reading(reading: str, changed: pd.DataFrame, usual: pd.DataFrame) -> pd.DataFrame:
    """The runs that a reading has changed, with those of the usual ones that it cannot change."""
    pairs = zip(usual["method"], usual["width"], strict=True)
    kept = [not paper_b.is_changed_by(reading, *pair) for pair in pairs]
    return pd.concat([usual[kept], changed], ignore_index=True)


def before_and_after(changed: Mapping[str, pd.DataFrame], usual: pd.DataFrame) -> pd.DataFrame:
    """Each method's mean ACC and LEN under each reading, beside those of the same usual runs."""
    parts = {}
    for reading, runs in changed.items():
        same = usual.merge(runs[["dataset", "method", "repetition"]])
        for name, (side, part) in product(("ACC", "LEN"), {"ours": same, "other": runs}.items()):
            parts[reading, name, side] = paper_b_measures(part)[name].mean()
    return pd.DataFrame(parts).reindex(proposed_first(usual, "tmkmcrigwo")["method"].unique())


def brain_study(first: int = 10, last: int = 30, seed: int = 0) -> Study:
    """Further repetitions on Brain Tumor, about which the paper makes two claims of their own."""
    study = paper_b.study(["brain_tumor1"], BRAIN_METHODS, last, seed=seed)
    later = [run for run in study.runs if run.repetition >= first]
    return replace(study, name="brain_tumor", runs=later)


def igwo_study(
    datasets: Sequence[str], runs: int, seed: int = 0, variants: Collection[str] = CHANGES | FORMS
) -> Study:
    """IGWO's changes one at a time, and its other forms, as in paper B's Experiment 1."""
    return Study("igwo", igwo_run, grid(datasets, variants, runs, seed))


def igwo_run(X: pd.DataFrame, y: pd.Series, run: Run) -> Row:
    search = (CHANGES | FORMS)[run.method]()
    return _run_of_b(X, y, replace(run, method="igwo"), search=search, beta=search.size_penalty)


def effects(results: pd.DataFrame, variants: Sequence[str]) -> pd.DataFrame:
    """The mean ACC and LEN of `variants`, and their leads over the first of them."""
    measures, parts = paper_b_measures(results), {}
    for name, lower_is_better in {"ACC": False, "LEN": True}.items():
        table = measures[name][list(variants)]
        # The test is of the first against the others, so its direction is turned round.
        tests = against(table, variants[0], higher_is_better=lower_is_better)
        parts[name] = table.mean().to_frame("mean").join(tests[["lead", "±", "holm"]])
    return pd.concat(parts, axis=1)


def wins(results: pd.DataFrame, rivals: pd.DataFrame) -> pd.DataFrame:
    """On how many datasets each of `FORMS` is alone in front of all the methods in `rivals`."""
    own, others = paper_b_measures(results), paper_b_measures(rivals)
    counts = {
        words: {
            form: _count_in_front(others[name].join(own[name][form]), form, name == "ACC")
            for form in FORMS
        }
        for name, words in {"ACC": "most accurate", "LEN": "shortest"}.items()
    }
    return pd.DataFrame(counts)


def _count_in_front(table: pd.DataFrame, method: str, higher_is_better: bool) -> int:
    return (leads(table, method, higher_is_better)["best rival"] > 0).sum()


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
    return Study("grids", grid_run, grid(datasets, GRIDS, runs, seed), {"grids": GRIDS})


def grid_run(X: pd.DataFrame, y: pd.Series, run: Run, grids: Mapping[str, Any]) -> Row:
    return _run_of_b(X, y, replace(run, method="tmkmcrigwo"), **grids[run.method])


def _run_of_b(X: pd.DataFrame, y: pd.Series, run: Run, **options: Any) -> Row:
    row = paper_b.one_run(X, y, run, **options)
    return {name: row[name] for name in ("columns", "length", "width", "accuracy", "evaluations")}


def study_of_a(
    name: str, datasets: Sequence[str], methods: Sequence[str], runs: int, seed: int = 0
) -> Study:
    """Paper A's study under the reading "scaled", "swapped" (Pc and Pm) or "ours"."""
    return Study(f"a_{name}", run_of_a, grid(datasets, methods, runs, seed), {"reading": name})


def swapped_with_the_rest(swapped: pd.DataFrame, usual: pd.DataFrame) -> pd.DataFrame:
    """The runs with Pc and Pm swapped, and as many of the methods that do not breed."""
    rest = ~usual["method"].isin(BREEDERS) & usual["repetition"].isin(swapped["repetition"])
    return pd.concat([swapped, usual[rest]], ignore_index=True)


def run_of_a(X: pd.DataFrame, y: pd.Series, run: Run, reading: str) -> Row:
    search = paper_a.SWARMS[run.method]()
    if reading == "swapped":
        search.set_params(crossover=0.05, mutation=0.95)
    model = paper_a.classifier(MinMaxScaler()) if reading == "scaled" else "knn"
    row = paper_a.evaluate(X, y, run, search, model)
    return {name: row[name] for name in ("fitness", "test_accuracy", "ratio")}
