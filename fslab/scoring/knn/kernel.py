"""The compiled k-NN: find each test row's neighbours by the quickest route, and let them vote."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import MinMaxScaler

from fslab.jit import inline, jit
from fslab.scoring.backend import Backend, Checkpoint, Need, Request
from fslab.scoring.folds import Folds, concatenate
from fslab.scoring.knn.exact import find_exactly
from fslab.scoring.knn.rounding import (
    MAX_WIDTH,
    RADIUS,
    RETRY_SLOTS,
    make_scratch,
    quantise,
    slots_needed,
)
from fslab.scoring.knn.screen import screen
from fslab.simd import item, load, maximum, splat, store, where

WORK_PER_CALL = 1e10  # pairs of rows times columns; a fraction of a second on the slowest route
SCALER_NOISE = (1 << 12) - 1  # scaled distances that agree in 40 bits count as equal
_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}


def _power(model: Any) -> Any:
    if not isinstance(model.metric, str):
        return None
    return model.p if model.metric == "minkowski" else _POWERS.get(model.metric)


MEAN, WINNER, SHARES = range(3)  # what to make of the neighbours' targets


class KnnKernel(Backend):
    """`KNeighborsClassifier` and `KNeighborsRegressor`, by Euclidean or Manhattan distance."""

    @classmethod
    def serves(cls, request: Request) -> bool:
        model = request.model
        kind = KNeighborsRegressor if request.classes is None else KNeighborsClassifier
        return bool(
            type(model) is kind
            and request.need is not Need.DECISIONS
            and request.weights is None
            and isinstance(model.n_neighbors, int | np.integer)
            and model.n_neighbors >= 1
            and model.weights in ("uniform", "distance", None)
            and model.algorithm in ("auto", "brute", "kd_tree", "ball_tree")
            and _power(model) in (1, 2)
            and not model.metric_params
        )

    def __init__(self, request: Request, folds: Folds) -> None:
        model, scaler = request.model, request.preparation.scaler
        answer = MEAN if request.classes is None else WINNER
        self._n_outputs = 1
        if request.need is Need.PROBABILITIES:
            answer, self._n_outputs = SHARES, folds.n_classes
        self._n_tests = folds.test.size
        k = int(model.n_neighbors)
        folds = _without_spare_copies(folds, k)
        largest = int(np.diff(folds.train_start).max())
        self._work_per_column, self._overhead = largest + 64, 8 + k // 2
        self._arguments = (
            tuple(folds),  # numba recognises a plain tuple's type in half the time
            *_grid(folds, scaler),
            request.targets,
            k,
            _power(model) == 1,
            model.weights == "distance",
            0 if scaler is None else SCALER_NOISE,
            answer,
        )
        # Plenty of small tables' subsets fit one call, and then sizing each is a waste.
        self._quick_batch = WORK_PER_CALL / self._n_tests / self._row_work(len(folds.columns))

    def _row_work(self, width: int) -> int:
        return self._work_per_column * (width + self._overhead)

    def cost(self, width: int) -> float:
        return self._n_tests * self._row_work(width) / 40

    def __call__(self, masks: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
        outcomes = np.empty((len(masks), self._n_outputs, self._n_tests))
        if len(masks) <= self._quick_batch:
            _predict(*self._arguments, masks, 0, self._n_tests, outcomes)
            return outcomes
        for row, mask in enumerate(masks):
            step = max(16, int(WORK_PER_CALL / self._row_work(int(np.count_nonzero(mask)))))
            for start in range(0, self._n_tests, step):
                checkpoint()
                _predict(*self._arguments, mask[None], start, start + step, outcomes[row][None])
        return outcomes


def _without_spare_copies(folds: Folds, k: int) -> Folds:
    """Of identical training rows, only the first k can ever be neighbours."""
    n_rows = folds.labels.size
    if n_rows < 500 or np.unique(folds.columns[0]).size > n_rows - k:
        return folds
    first_seen: dict[bytes, int] = {}
    kinds = np.array(
        [first_seen.setdefault(row.tobytes(), i) for i, row in enumerate(folds.columns.T)]
    )
    if np.bincount(kinds).max() <= k:
        return folds
    parts = np.split(folds.train, folds.train_start[1:-1])
    kept = [part[pd.Series(part).groupby(kinds[part]).cumcount() < k] for part in parts]
    train, train_start = concatenate(kept)
    return folds._replace(train=train, train_start=train_start)


def _grid(folds: Folds, scaler: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each column's middle, and its prepared values' steps per unit: 0 if they lie on no grid."""
    whole, middle = _whole_columns(folds.columns)
    if scaler is not None and not isinstance(scaler, MinMaxScaler):
        whole[:] = False
    steps = np.rint(1 / np.clip(folds.weight, 1 / RADIUS, 1))
    return middle, np.where(whole & (1 / steps == folds.weight), steps, 0).astype(np.int64)


@jit
def _whole_columns(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    whole, middle = np.empty(len(columns), np.bool_), np.empty(len(columns))
    for index, values in enumerate(columns):
        total, count, fractions = 0.0, 0, 0
        for value in values:
            fractions += value != np.rint(value)
            if not np.isnan(value):
                total += value
                count += 1
        whole[index], mean = fractions == 0, total / max(count, 1)
        middle[index] = np.rint(mean) if whole[index] else mean
    return whole, middle


@jit
def _predict(
    fields: tuple, middle: np.ndarray, grid: np.ndarray, targets: np.ndarray, k: int,
    manhattan: bool, by_distance: bool, noise: int, answer: int,
    masks: np.ndarray, start: int, stop: int, outcomes: np.ndarray,
) -> None:  # fmt: skip
    """Fill `outcomes[:, :, start:stop]`."""
    folds = Folds(*fields)
    most_rows = most_queries = widest = 0
    for fold in range(folds.train_start.size - 1):
        most_rows = max(most_rows, folds.train_start[fold + 1] - folds.train_start[fold])
        most_queries = max(most_queries, folds.test_start[fold + 1] - folds.test_start[fold])
    columns = np.empty(masks.shape[1] + 1, np.int64)
    for mask in masks:
        width = _list_positions(mask, columns)
        if not manhattan and _screen_pays(most_rows, width, k):
            widest = max(widest, width)
    scratch, error = make_scratch(folds.labels.size, most_rows, widest, k), np.nan
    room = min(most_queries, stop - start) + 16  # whole vectors are stored
    neighbours, distances = np.empty((k, room), np.int32), np.zeros((k, room))
    pending, ballots = np.empty(room, np.int64), np.zeros((k + 1, room))

    for subset in range(len(masks)):
        chosen, quantised = columns[: _list_positions(masks[subset], columns)], -1
        screens = not manhattan and _screen_pays(most_rows, chosen.size, k)
        for fold in range(folds.train_start.size - 1):
            first, last = max(folds.test_start[fold], start), min(folds.test_start[fold + 1], stop)
            if first >= last:
                continue
            train = folds.train[folds.train_start[fold] : folds.train_start[fold + 1]]
            test, preparation = folds.test[first:last], min(fold, len(folds.weight) - 1)
            if screens and preparation != quantised:
                error = quantise(folds, preparation, chosen, middle, grid, scratch)
                quantised = preparation
            for query in range(test.size):
                pending[query] = query
            n_pending, tries = test.size, 0 if np.isnan(error) or not screens else 1
            if tries and _retry_pays(train.size, chosen.size):
                tries = 2
            for attempt in range(tries):
                n_pending = screen(
                    folds, preparation, chosen, train, test, targets, scratch, error, by_distance,
                    noise, neighbours, distances, pending[:n_pending], attempt > 0,
                )  # fmt: skip
            if n_pending:
                find_exactly(
                    folds, preparation, chosen, train, test, pending[:n_pending], manhattan, noise,
                    neighbours, distances,
                )  # fmt: skip
            _weigh(distances, test.size, by_distance, manhattan)
            _vote(
                neighbours, distances, train, test.size, targets, folds.n_classes, answer, ballots,
                outcomes[subset], first,
            )  # fmt: skip


@inline
def _list_positions(mask: np.ndarray, buffer: np.ndarray) -> int:
    count = 0
    for column in range(mask.size):
        buffer[count] = column
        count += mask[column]
    return count


@inline
def _screen_pays(n_rows: int, width: int, k: int) -> bool:
    """Not with so few rows that most are close calls, nor so few columns that a tree is quicker."""
    tree_wins = width < 20 and n_rows > 2000 << width
    return not tree_wins and width <= MAX_WIDTH and n_rows >= 3 * slots_needed(k, width)


@inline
def _retry_pays(n_rows: int, width: int) -> bool:
    """Where the exact search would be long, and would get no help from a tree."""
    return n_rows * width > 200 * RETRY_SLOTS and (width >= 20 or n_rows < 256 << width)


@inline
def _weigh(distances: np.ndarray, n_queries: int, by_distance: bool, manhattan: bool) -> None:
    """Sorted distances to weights. As in scikit-learn, exact matches take all the weight."""
    for slot in range(len(distances) - 1, -1, -1):
        nearest, own = distances[0], distances[slot]
        for query in range(n_queries):
            if not by_distance:
                own[query] = 1.0
            elif nearest[query] == 0:
                own[query] = own[query] == 0
            else:
                own[query] = 1 / (own[query] if manhattan else np.sqrt(own[query]))


@inline
def _vote(
    neighbours: np.ndarray, weights: np.ndarray, train: np.ndarray, n_queries: int,
    targets: np.ndarray, n_classes: int, answer: int, ballots: np.ndarray, outcomes: np.ndarray,
    start: int,
) -> None:  # fmt: skip
    """Eight queries at a time. `ballots` takes the neighbours' targets, then an output."""
    k = len(neighbours)
    for slot in range(k):
        for query in range(n_queries):
            ballots[slot, query] = item(targets, item(train, neighbours[slot, query]))
    for output in range(len(outcomes)):
        labels = range(output, output + 1) if answer == SHARES else range(answer * n_classes)
        for first in range(0, n_queries, 8):
            total = outcome = most = splat(0.0, 8)
            for slot in range(k):
                weight = load(weights[slot], first, 8)
                total += weight
                if answer == MEAN:
                    outcome += weight * load(ballots[slot], first, 8)
            for label in labels:
                votes = splat(0.0, 8)
                for slot in range(k):
                    votes += where(
                        load(ballots[slot], first, 8) == label, load(weights[slot], first, 8), 0
                    )
                outcome, most = where(votes > most, label, outcome), maximum(votes, most)
            if answer != WINNER:
                outcome = (most if answer == SHARES else outcome) / total
            store(ballots[k], first, outcome)
        for query in range(n_queries):
            outcomes[output, start + query] = ballots[k, query]
