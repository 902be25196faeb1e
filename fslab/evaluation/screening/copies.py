"""Related rows that no column names: copies, and near-copies."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fslab.evaluation.screening.coded import Coded
from fslab.evaluation.screening.evidence import FINE_LEVELS, Witnesses, squared_distances

MAX_DIFFERING = 2  # columns, such as the number and the time of an export
MIN_SETS = 10
COINCIDENCE = 0.005  # the share of the equal rows that chance may explain
NEAR_QUERIES = 200
MAX_NEAR = 40  # rows in one set of near-copies
_BLOCK_CELLS = 4_000_000


def equal_rows(
    table: Coded, columns: np.ndarray, lenient: bool
) -> tuple[np.ndarray, list[int]] | None:
    """Number the equal rows. If `lenient`, they may differ in a column or two, which are named."""
    n_rows = table.n_rows
    labels, tied = np.zeros(n_rows, np.int64), np.arange(n_rows)
    differing: list[int] = []
    by_chance = n_rows**2 / 2  # pairs that agree so far, were the columns independent
    for column in columns[np.argsort(-table.n_levels[columns], kind="stable")].tolist():
        codes = table.codes[column] + 1
        finer = pd.factorize(labels[tied] * (n_rows + 1) + codes[tied])[0]
        still = np.bincount(finer)[finer] > 1
        # Copies that differ in this column come apart all at once.
        parted = lenient and still.sum() <= 0.05 * len(tied)
        if parted and (len(tied) == n_rows or by_chance < len(tied) / 10):
            differing.append(column)
            if len(differing) > min(MAX_DIFFERING, len(columns) // 3):
                return None
            continue
        labels[tied] = finer
        tied = tied[still]
        by_chance *= ((np.bincount(codes) / n_rows) ** 2).sum()
        if not len(tied):
            return None
    numbers = -1 - np.arange(n_rows)
    numbers[tied] = labels[tied]
    numbers, distinct = pd.factorize(numbers)
    if len(distinct) < MIN_SETS or by_chance > COINCIDENCE * (n_rows - len(distinct)):
        return None
    return numbers, differing


def near_rows(witnesses: Witnesses) -> np.ndarray | None:
    """Number the clumps of rows that are far closer to each other than to any other row."""
    fine = ~witnesses.text & (witnesses.table.n_levels[witnesses.columns] >= FINE_LEVELS)
    if fine.sum() < 3:
        return None
    points = witnesses.points(np.arange(witnesses.table.n_rows), fine)
    tries = [(*_clumping(points), points)]
    while points.shape[1] > 4 and points.size <= _BLOCK_CELLS and tries[-1][0] < 0.95:
        points = points[:, _closest_columns(points)]
        tries.append((*_clumping(points), points))
    share, radius, points = max(tries, key=lambda found: found[0])
    if share < 0.1:
        return None
    labels = np.arange(len(points))
    for start, distances in _distance_blocks(points, len(points), later_only=True):
        first, second = np.nonzero(distances <= radius)
        labels = components(labels[start + first], labels[start + second], len(points))[labels]
    return labels if np.bincount(labels).max() <= len(labels) / 5 else None


def components(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """Number the sets that these links make among `size` things."""
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def _closest_columns(points: np.ndarray) -> np.ndarray:
    """The two thirds in which neighbours differ least, since only some columns may be copied."""
    nearest = [
        np.argpartition(distances, 1, axis=1)[:, :2].copy()
        for _, distances in _distance_blocks(points, min(NEAR_QUERIES, len(points)))
    ]
    first, second = np.concatenate(nearest).T
    closeness = np.log1p(np.abs(points[first] - points[second]), dtype=float).mean(axis=0)
    return np.sort(np.argsort(closeness, kind="stable")[: max(4, 2 * len(closeness) // 3)])


def _clumping(points: np.ndarray) -> tuple[float, float]:
    """The share of rows that are in clumps, and a squared distance in the space around those."""
    reach = min(MAX_NEAR, len(points) // 5)
    nearest = np.concatenate(
        [
            np.sort(np.partition(distances, reach + 1, axis=1)[:, : reach + 2], axis=1)[:, 1:]
            for _, distances in _distance_blocks(points, min(NEAR_QUERIES, len(points)))
        ]
    ).astype(float)
    nearest += points.shape[1]  # ranks are rounded, so nothing is closer than a step
    ratios = nearest[:, 1:] / nearest[:, :-1]
    edge = ratios.argmax(axis=1)
    rows = np.arange(len(nearest))
    # Among scattered rows in d dimensions, a ratio of r or more comes with chance r ** (-d / 2).
    # Columns are rarely independent, so d is taken from how the further neighbours thin out.
    dimensions = (
        2 * np.log(2) / max(np.median(np.log(nearest[:, -1] / nearest[:, reach // 2])), 0.02)
    )
    clumped = ratios[rows, edge] > max(2, 100 ** (2 / dimensions))
    if not clumped.any():
        return 0.0, 0.0
    inside, outside = nearest[rows, edge][clumped], nearest[rows, edge + 1][clumped]
    radius = (np.quantile(inside, 0.75) * np.quantile(outside, 0.25)) ** 0.5 - points.shape[1]
    return float(clumped.mean()), float(radius)


def _distance_blocks(
    points: np.ndarray, n_queries: int, later_only: bool = False
) -> Iterator[tuple[int, np.ndarray]]:
    size = max(1, _BLOCK_CELLS // len(points))
    for start in range(0, n_queries, size):
        queries = points[start : min(start + size, n_queries)]
        yield start, squared_distances(queries, points[start:] if later_only else points)
