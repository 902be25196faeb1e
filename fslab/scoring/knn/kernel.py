"""The k-NN back end: it picks each subset's quickest route. Every route gives the same answers."""

from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from fslab.scoring.backend import Backend, Checkpoint, Need, Request
from fslab.scoring.folds import Folds
from fslab.scoring.knn.additions import make_extras, make_family, predict_children
from fslab.scoring.knn.columns import Table, make_recipes, sorted_sample
from fslab.scoring.knn.layout import Scratch, make_scratch
from fslab.scoring.knn.order import Order, given_order, unrolled
from fslab.scoring.knn.routes import SHORT_FOLD, Routes
from fslab.scoring.knn.search import predict
from fslab.scoring.knn.tiles import LANES
from fslab.scoring.knn.votes import MEAN, SHARES, WINNER, Model

WORK_PER_CALL = 1e10  # pairs of rows times columns; a fraction of a second on the slowest route
SCALER_NOISE = (1 << 12) - 1  # scaled distances that agree in 40 bits count as equal
MAX_ADDED_CELLS = 1 << 22  # rows times children, answered together
MAX_UNROLLED_CELLS = 1 << 16  # so many stay in the processor's cache
_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}

_compiled_predict: Callable[..., None] | None = None


def _predict(*arguments: Any) -> None:
    """`predict`, whose argument types never vary. Checking them takes as long as a small subset."""
    global _compiled_predict
    if _compiled_predict is None:
        signature = tuple(map(numba.typeof, arguments))
        _compiled_predict = predict.compile(signature)  # type: ignore[attr-defined]
    _compiled_predict(*arguments)


def _power(model: Any) -> Any:
    if not isinstance(model.metric, str):
        return None
    return model.p if model.metric == "minkowski" else _POWERS.get(model.metric)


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
        self._model = Model(
            k=int(model.n_neighbors),
            manhattan=bool(_power(model) == 1),
            by_distance=bool(model.weights == "distance"),
            noise=0 if scaler is None else SCALER_NOISE,
            answer=SHARES if request.need is Need.PROBABILITIES else answer,
            n_classes=folds.n_classes,
        )
        self._n_outputs = folds.n_classes if self._model.answer == SHARES else 1
        self._n_queries = folds.test.size
        self._most_queries = int(np.diff(folds.test_start).max())
        fold_rows = np.diff(folds.train_start)
        self._most_rows = int(fold_rows.max())

        folds = folds._replace(columns=np.ascontiguousarray(folds.columns, np.float64))
        sample = sorted_sample(folds.columns)
        recipes = make_recipes(folds, sample, scaler)
        self._table = Table(folds.columns, recipes, np.array(request.targets, np.float64))
        self._given_order = given_order(folds)
        self._routes = None
        if fold_rows.min() >= SHORT_FOLD:
            self._routes = Routes(folds, sample, recipes["grid"], self._model)
        reorders = self._routes is not None and self._routes.reorders
        n_cells = len(folds.columns) * (folds.train.size + folds.test.size)
        if not reorders and n_cells <= MAX_UNROLLED_CELLS:
            self._table, self._given_order = unrolled(self._table, self._given_order)
        self._idle: list[Scratch] = []  # each running call takes one for itself

    def cost(self, width: int) -> float:
        return self._n_queries * self._query_work(width) / 40

    def _query_work(self, width: int) -> int:
        """A query's rows times columns. Laying rows out and selecting count as more of each."""
        return (self._most_rows + 64) * (width + 8 + self._model.k // 2)

    def __call__(self, masks: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
        masks = np.ascontiguousarray(masks, bool)
        try:
            scratch = self._idle.pop()
        except IndexError:
            scratch = make_scratch(self._most_rows, self._most_queries, masks.shape[1], self._model)
        if self._routes is None:
            answers = self._search(masks, self._given_order, scratch, checkpoint)
        else:
            answers = np.empty((len(masks), self._n_outputs, self._n_queries))
            for positions, found in self._by_route(masks, self._routes, scratch, checkpoint):
                answers[positions] = found
                checkpoint()
        self._idle.append(scratch)
        return answers

    def _by_route(
        self, masks: np.ndarray, routes: Routes, scratch: Scratch, checkpoint: Checkpoint
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions and the answers of the masks, for one route after another."""
        left = np.arange(len(masks))
        if children := routes.children(masks):
            positions, parent, added = children
            left = np.delete(left, positions)
            step = max(LANES, MAX_ADDED_CELLS // scratch.rows.size)
            for start in range(0, positions.size, step):
                part = slice(start, start + step)
                yield positions[part], self._add(parent, added[part], scratch, checkpoint)
        if not left.size:
            return
        if not routes.reorders:
            yield left, self._search(masks[left], self._given_order, scratch, checkpoint)
            return
        for positions, order, answerers in routes.orders(masks[left]):
            found = self._search(masks[left[positions]], order, scratch, checkpoint)
            yield left[positions], found.take(answerers, axis=2)

    def _search(
        self, masks: np.ndarray, order: Order, scratch: Scratch, checkpoint: Checkpoint
    ) -> np.ndarray:
        """Answer the queries of `order`, in calls short enough to be interrupted."""
        n_queries = order.queries.size
        job = self._table, order, self._model, scratch
        answers = np.empty((len(masks), self._n_outputs, n_queries))
        if len(masks) * n_queries * self._query_work(masks.shape[1]) <= WORK_PER_CALL:
            _predict(*job, masks, 0, n_queries, answers)
            return answers
        for index, mask in enumerate(masks):
            for start, stop in self._slices(n_queries, int(mask.sum()), checkpoint):
                _predict(*job, mask[None], start, stop, answers[index][None])
        return answers

    def _add(
        self, parent: np.ndarray, added: np.ndarray, scratch: Scratch, checkpoint: Checkpoint
    ) -> np.ndarray:
        """The answers for the `parent` columns with each one of `added`."""
        family = make_family(parent, added)
        extras = make_extras(family, scratch.rows.size)
        job = self._table, self._given_order, self._model, scratch
        answers = np.empty((family.added.size, self._n_outputs, self._n_queries))
        for start, stop in self._slices(self._n_queries, family.everyone.size, checkpoint):
            predict_children(*job, family, extras, start, stop, answers)
        return answers[: added.size]

    def _slices(
        self, n_queries: int, width: int, checkpoint: Checkpoint
    ) -> Iterator[tuple[int, int]]:
        step = max(LANES, int(WORK_PER_CALL / self._query_work(width)))
        for start in range(0, n_queries, step):
            checkpoint()
            yield start, start + step

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_idle": []}
