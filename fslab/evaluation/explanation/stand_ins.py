"""For a chosen column, the other columns that carry much the same information."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fslab.evaluation.explanation.parts import cut, draw
from fslab.problem import Problem
from fslab.problem.columns import TEXT

LEAST_LIKENESS = 0.8
MOST_STAND_INS = 4
SAMPLE_ROWS = 2_000
BLOCK = 2_000  # columns held at once
SHORTLIST = 20  # on a wide table, only this many of the most alike by value are ranked


class StandIn(NamedTuple):
    """`likeness` is the rank correlation, without its sign.

    With text, it is the square root of the share of the chosen column's variation that the other
    accounts for, which comes to the same for numbers.
    """

    name: str
    likeness: float


def find_stand_ins(problem: Problem, explained: np.ndarray) -> dict[str, list[StandIn]]:
    rows = draw(problem, np.arange(problem.shape[0]), SAMPLE_ROWS, favour_rare=False)
    others, chosen = np.arange(problem.shape[1]), cut(problem, explained, rows)
    ours = _directions(chosen, by_rank=True)
    if len(others) > BLOCK:
        by_value = _directions(chosen, by_rank=False)
        blocks = (cut(problem, others[at : at + BLOCK], rows) for at in others[::BLOCK])
        rough = np.hstack([_likeness(by_value, _directions(part, False)) for part in blocks])
        others = np.unique(np.argsort(-rough, axis=1, kind="stable")[:, :SHORTLIST])
    likeness = _likeness(ours, _directions(cut(problem, others, rows), by_rank=True))
    likeness[explained[:, None] == others] = 0

    # Among many columns and few rows, some look alike by chance.
    by_chance = np.tanh(np.sqrt(2 * np.log(100 * problem.shape[1]) / (len(rows.positions) - 3)))
    names, found = pd.DataFrame(problem.table).columns, {}
    for position, alike in zip(explained, likeness, strict=True):
        best = np.argsort(-alike, kind="stable")[:MOST_STAND_INS]
        best = best[alike[best] >= max(LEAST_LIKENESS, by_chance)]
        found[names[position]] = [StandIn(names[others[j]], float(alike[j])) for j in best]
    return found


class _Directions(NamedTuple):
    """A vector for each column of numbers, and for each category. A column's are orthogonal."""

    vectors: np.ndarray
    sources: np.ndarray


def _directions(problem: Problem, by_rank: bool) -> _Directions:
    X, sources = problem.encoded
    is_number = problem.kinds[sources] != TEXT
    vectors = np.array(X)
    numbers = pd.DataFrame(X[:, is_number])
    numbers = numbers.rank() if by_rank else numbers
    vectors[:, is_number] = np.nan_to_num((numbers - numbers.mean()).to_numpy())
    return _Directions(vectors, sources)


def _likeness(chosen: _Directions, others: _Directions) -> np.ndarray:
    """(chosen, others): project each chosen column's centred vectors on each other column's."""
    centred = chosen.vectors - chosen.vectors.mean(axis=0)
    lengths = np.linalg.norm(others.vectors, axis=0)
    squares = pd.DataFrame((centred.T @ others.vectors / np.where(lengths, lengths, 1)) ** 2)
    accounted = squares.groupby(chosen.sources).sum().T.groupby(others.sources).sum().T.to_numpy()
    totals = np.bincount(chosen.sources, (centred**2).sum(axis=0))[:, None]
    shares = accounted / np.where(totals, totals, 1)
    # Each category beyond the first accounts for some share by chance.
    spare = (np.bincount(others.sources) - 2).clip(0) / (len(centred) - 1)
    return np.sqrt(((shares - spare) / (1 - spare).clip(1e-9)).clip(0, 1))
