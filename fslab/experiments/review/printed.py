"""Checks of the papers' printed numbers against each other, and against the data."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from fslab.datasets import MANIFEST, as_numbers, load_dataset
from fslab.experiments.protocols import paper_a, paper_b
from fslab.experiments.review.readings import GRIDS
from fslab.experiments.study import Row, Run, Study, grid
from fslab.experiments.tables import PAPER_A_TABLES, published

RUNS = 10
DIGIT = 0.001  # the last printed place, which may be rounded or cut off


def tables() -> dict[int, pd.DataFrame]:
    """Paper A's Tables 3 to 9 without their last row."""
    return {number: published(number).drop("average") for number in PAPER_A_TABLES}


def conflicts(cells: dict[int, pd.DataFrame]) -> pd.DataFrame:
    """The entries of Tables 3 to 6 that no ten fitness values can give together."""
    numbers = {"best": 4, "mean": 3, "worst": 5, "std": 6}
    runs = pd.DataFrame({name: cells[number].stack() for name, number in numbers.items()})
    runs.index.names = ["dataset", "method"]
    span = runs["worst"] - runs["best"]
    # The spread is widest with half of the runs at each end, and narrowest with one at each.
    widest = (span + DIGIT) / 2 * math.sqrt(RUNS / (RUNS - 1))
    narrowest = (span - DIGIT) / math.sqrt(2 * (RUNS - 1))
    faults = pd.DataFrame(
        {
            "best above mean": runs["best"] > runs["mean"],
            "mean above worst": runs["mean"] > runs["worst"],
            "std too large for the range": runs["std"] > widest + DIGIT,
            "std too small for the range": runs["std"] < narrowest - DIGIT,
        }
    )
    return runs.assign(conflict=faults.idxmax(axis=1))[faults.any(axis=1)]


def stray_averages() -> pd.DataFrame:
    """The "Average" cells that are further from their column's mean than the digits allow."""
    both = pd.concat(
        {
            number: pd.DataFrame({"printed": published(number).loc["average"], "mean": part.mean()})
            for number, part in tables().items()
        },
        names=["table", "method"],
    )
    # Table 9's averages have two significant digits.
    slack = np.where(both["printed"] > 1, 0.1 * both["printed"], DIGIT + 1e-9)
    return both[(both["printed"] - both["mean"]).abs() > slack]


def fits_width(ratios: pd.Series, width: int) -> int:
    """How many of the `ratios` can be the mean of ten subsets' shares of `width` columns."""
    possible = np.arange(RUNS * width + 1) / (RUNS * width)
    excess = (possible[:, None] - ratios.to_numpy()).round(9)
    return int(((excess >= -DIGIT / 2) & (excess < DIGIT)).any(axis=0).sum())


def implied_widths() -> pd.DataFrame:
    """The datasets whose ratios in Table 8 point to another width than Table 1 states.

    Any ratio fits a large enough width. So the likeliest, from half the stated width to two more
    than it, is the one whose fit luck explains least.
    """
    stated = {**MANIFEST["features"], "echocardiogram": 12}  # Table 1 has one more than we do
    rows = {}
    for name, ratios in tables()[8].iterrows():
        widths = np.arange(stated[name] // 2, stated[name] + 3)
        fits = pd.Series([fits_width(ratios, width) for width in widths], widths)
        luck = binom.sf(fits - 1, len(ratios), np.minimum(1.5 * DIGIT * RUNS * widths, 1))
        likeliest = widths[luck.argmin()]
        if fits[likeliest] > fits[stated[name]]:
            rows[name] = (stated[name], fits[stated[name]], likeliest, fits[likeliest], luck.min())
    columns = ["stated width", "cells that fit it", "likeliest", "cells that fit that", "by luck"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def fisher_bounds() -> pd.DataFrame:
    """Table 9's smallest cell, beside the largest Eq. 18 score of a column and the sum of all."""
    rows = {}
    for name, cells in tables()[9].iterrows():
        X, y = load_dataset(name)
        columns = as_numbers(X).T[:, :, None]
        scores = pd.Series([paper_a.fisher_index(column, y.to_numpy()) for column in columns])
        rows[name] = (cells.min(), scores.max(), scores.sum())
    names = ["smallest printed", "largest score", "sum of all scores"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=names)


def lymphography_study(seed: int = 0) -> Study:
    """Paper A's study with the last feature as the class, and the class as a feature."""
    X, y = load_dataset("lymphography")
    data = {"last_as_class": (pd.concat([y, X.iloc[:, :-1]], axis=1), X.iloc[:, -1])}
    return replace(paper_a.study(list(data), seed=seed), name="lymphography", data=data)


def glass_study(seed: int = 0) -> Study:
    """Every subset of glass under paper B's protocol, without and with the row's number."""
    X, y = load_dataset("glass")
    data = {"glass_with_row_number": (X.assign(row=np.arange(len(X))), y)}
    runs = grid(["glass", *data], GRIDS, 5, seed)
    return Study("glass", best_of_all, runs, {"grids": GRIDS}, data)


def best_of_all(X: pd.DataFrame, y: pd.Series, run: Run, grids: Mapping[str, Any]) -> Row:
    chain = paper_b.selector("gwo", search="exhaustive", **grids[run.method])
    paper_b.fit(X, y, run, chain)
    return {"accuracy": chain.cv_score_, "evaluations": chain.n_evaluations_}
