"""From the neighbours' targets to the model's answers, for a vector of queries at a time."""

from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline
from fslab.scoring.knn.shortlist import Shortlist
from fslab.scoring.knn.tiles import LANES
from fslab.simd import item, load, maximum, minimum, splat, sqrt, store, where

MEAN, WINNER, SHARES = range(3)  # a regression, a class, or each class's probability


class Model(NamedTuple):
    k: int
    manhattan: bool
    by_distance: bool
    noise: int  # the low bits of a distance that do not count
    answer: int
    n_classes: int


class Ballots(NamedTuple):
    """Each array is flat, with one query to a lane."""

    targets: np.ndarray  # (k, LANES) the neighbours'
    weights: np.ndarray  # (k, LANES) all 1; or their rising distances, which `vote` replaces
    answers: np.ndarray  # (outputs, LANES)


@inline
def fill_ballot(
    shortlist: Shortlist, targets: np.ndarray, own: int, model: Model, ballots: Ballots
) -> None:
    """Make the first k rows of `shortlist` the neighbours of the lane `own`."""
    for seat in range(model.k):
        at = np.uint64(seat * LANES + own)
        ballots.targets[at] = item(targets, item(shortlist.places, seat))
        if model.by_distance:
            ballots.weights[at] = item(shortlist.distances, seat)


@inline
def vote(ballots: Ballots, model: Model) -> None:
    targets, weights, answers = ballots
    if model.by_distance:
        _weigh(weights, model.manhattan)
    elif model.answer == MEAN:
        _sort(targets)  # the sum must not depend on the order in which the neighbours were found
    total = mean = winner = most = splat(0.0, LANES)
    for at in range(0, targets.size, LANES):
        total += load(weights, at, LANES)
        mean += load(weights, at, LANES) * load(targets, at, LANES)
    if model.answer == MEAN:
        store(answers, 0, mean / total)
        return
    for label in range(model.n_classes):
        votes = _votes_for(label, targets, weights)
        if model.answer == SHARES:
            store(answers, label * LANES, votes / total)
        else:
            winner, most = where(votes > most, label, winner), maximum(votes, most)
            store(answers, 0, winner)


@inline
def _votes_for(label: int, targets: np.ndarray, weights: np.ndarray) -> Any:
    votes = splat(0.0, LANES)
    for at in range(0, targets.size, LANES):
        votes += where(load(targets, at, LANES) == label, load(weights, at, LANES), 0.0)
    return votes


@inline
def _weigh(distances: np.ndarray, manhattan: bool) -> None:
    """As in scikit-learn, exact matches take all the weight."""
    has_match = load(distances, 0, LANES) == 0.0
    for at in range(0, distances.size, LANES):
        own = load(distances, at, LANES)
        is_match = where(own == 0.0, splat(1.0, LANES), 0.0)
        store(distances, at, where(has_match, is_match, 1.0 / (own if manhattan else sqrt(own))))


@inline
def _sort(values: np.ndarray) -> None:
    for end in range(LANES, values.size, LANES):
        carried = load(values, end, LANES)
        for at in range(0, end, LANES):
            held = load(values, at, LANES)
            store(values, at, minimum(held, carried))
            carried = maximum(carried, held)
        store(values, end, carried)
