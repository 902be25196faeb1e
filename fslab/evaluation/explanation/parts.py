"""Parts of a problem that are small enough to refit many times."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fslab.problem import Problem

SHARE_FOR_RARE = 0.2  # of a sample, divided among the classes as the least that each may have


class Rows(NamedTuple):
    positions: np.ndarray
    factors: np.ndarray  # the weights that restore the classes' shares


def draw(problem: Problem, rows: np.ndarray, n_rows: int, favour_rare: bool = True) -> Rows:
    """About `n_rows` of `rows`, in their order.

    `Problem.sample` grows until it has enough rare events. This thins the common classes instead,
    and weighs them up, so that its size is bounded.
    """
    is_in, factors = np.ones(len(rows), bool), np.ones(len(rows))
    if len(rows) > n_rows:
        labels = problem.targets[rows].astype(int) if problem.classify else np.zeros(len(rows), int)
        sizes, rng = np.bincount(labels), np.random.default_rng(0)
        fewest = SHARE_FOR_RARE * n_rows / len(sizes) if favour_rare else 1
        shares = np.clip(fewest / sizes.clip(1), n_rows / len(rows), 1)
        for label, wanted in enumerate(np.ceil(shares * sizes).astype(int)):
            is_in[rng.permutation(np.flatnonzero(labels == label))[wanted:]] = False
        factors = 1 / shares[labels[is_in]]
    return Rows(rows[is_in], factors / factors.mean())


def cut(problem: Problem, columns: np.ndarray, *parts: Rows) -> Problem:
    """These columns, and the rows of the `parts` end to end."""
    positions, factors = (np.concatenate(field) for field in zip(*parts, strict=True))
    table = pd.DataFrame(problem.table).iloc[:, columns]
    part = replace(problem, table=table, kinds=problem.kinds[columns]).take(positions)
    if np.allclose(factors, 1):
        return part
    return replace(part, weights=factors if part.weights is None else factors * part.weights)
