"""Settle which rows of a shortlist are a query's k nearest.

This defines the answer: distances are summed in double precision, column by column, and equal ones
go to the earlier training row. Keys only spare that work where they leave no doubt.
"""

from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline, subroutine
from fslab.scoring.knn.columns import Subset, prepare
from fslab.scoring.knn.shortlist import Shortlist
from fslab.scoring.knn.votes import Model
from fslab.simd import gather, item, load, splat, store, view


class Training(NamedTuple):
    """A fold's training rows, by place."""

    rows: np.ndarray  # int32, in the table; the queries follow
    turns: np.ndarray  # int32, in the fold's own order, which settles ties
    targets: np.ndarray  # float64


@subroutine
def settle(
    shortlist: Shortlist,
    n_sure: int,
    count: int,
    subset: Subset,
    training: Training,
    query: int,
    model: Model,
) -> None:
    """Put the neighbours of the place `query` first, given that `n_sure` of them already are.

    For distance weights, they are all measured and put in order.
    """
    places, distances = shortlist.places, shortlist.distances
    if model.by_distance:
        n_sure = 0
    elif _agree(training.targets, places, n_sure, count):
        return
    store(places, count, splat(item(places, 0), 4))
    for first in range(n_sure, count, 4):
        rows = gather(training.rows, 0, load(places, first, 4))
        store(distances, first, _measure(subset, item(training.rows, query), rows, model))
    for index in range(n_sure, count):
        distance, place = item(distances, index), item(places, index)
        turn = item(training.turns, place)
        slot = index if index < model.k else model.k
        while slot > n_sure:
            other, other_place = item(distances, slot - 1), item(places, slot - 1)
            if other < distance or (other == distance and item(training.turns, other_place) < turn):
                break
            distances[np.uint64(slot)], places[np.uint64(slot)] = other, other_place
            slot -= 1
        distances[np.uint64(slot)], places[np.uint64(slot)] = distance, place


@inline
def _agree(targets: np.ndarray, places: np.ndarray, first: int, stop: int) -> bool:
    """Whether the rows that vie for the last seats have one target, so that any of them will do."""
    index = first + 1
    while index < stop and item(targets, item(places, index)) == item(targets, item(places, first)):
        index += 1
    return index >= stop


@inline
def _measure(subset: Subset, query_row: int, rows: Any, model: Model) -> Any:
    """The distances to a vector of four rows of the table; squared, if Euclidean."""
    columns, recipes, chosen = subset
    totals = splat(0.0, 4)
    for index in range(chosen.size):
        column = item(chosen, index)
        recipe, start = recipes[np.uint64(column)], column * columns.shape[1]
        fill, center, weight = recipe.fill, recipe.center, recipe.weight
        query = prepare(splat(item(columns, start + query_row), 4), fill, center, weight)
        gaps = query - prepare(gather(columns, start, rows), fill, center, weight)
        totals += abs(gaps) if model.manhattan else gaps * gaps
    # Round off the noise, so that a scaler's rounding errors cannot break a tie.
    return view((view(totals, np.int64) + (model.noise + 1 >> 1)) & ~model.noise, np.float64)
