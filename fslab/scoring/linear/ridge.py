"""Ridge and least squares, solved from each fold's cross-products of the columns."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge

from fslab.jit import inline, jit_compact
from fslab.scoring.backend import HAND_OVER, Backend, Checkpoint, Need, Request
from fslab.scoring.folds import Folds
from fslab.scoring.linear.algebra import (
    cross_products,
    empty_design,
    factor,
    lay_out,
    padded_zeros,
    solve,
)
from fslab.scoring.linear.cells import blocks, fold_rows, is_between, loses_every_column, prepare
from fslab.simd import fma, item, load, splat, store

MAX_PRODUCTS = 1 << 23  # held for all folds together; a wider table computes them as it goes
MIN_SHARED = 64  # columns whose products are then computed together
STRETCH = 64  # test rows that are predicted together
WORK_PER_CHECKPOINT = 5e7  # nanoseconds
# scikit-learn factors a matrix of the rows when they are fewer. That wins beyond this many columns
# to a row, unless they are few anyway.
MAX_COLUMNS_PER_ROW, FEW_COLUMNS = 3, 500
MAX_CUTOFF = 1e-6  # of the largest singular value; `_fit` would not see a larger one at work
PIVOT_FLOOR = 1e-10  # of a diagonal: below it, rounding would show in the sixth digit
# Least squares treats collinear columns by a ridge of this share of their variance, whose bias it
# then removes. What is left to remove must be small, or else they were only nearly collinear.
FAINT_RIDGE, MAX_BIAS = 1e-9, 1e-4


class Products(NamedTuple):
    """All that ridge needs to know of some folds, for some columns."""

    grams: np.ndarray  # (folds, columns + 1, columns + 1), where the last is the target
    tests: np.ndarray  # (columns, padded test rows of all folds), centred like the training rows
    test_start: np.ndarray
    offsets: np.ndarray  # each fold's mean target

    def predict(self, masks: np.ndarray, alpha: float) -> np.ndarray:
        """(masks, 1, test rows) predictions. With an `alpha` of 0, by the shortest solution."""
        sizes = masks.sum(axis=1)
        width = max(int(sizes.max()), 1)
        picked = np.empty((len(masks), width), np.uint64)
        picked[np.arange(width) < sizes[:, None]] = masks.nonzero()[1]
        subsets = Subsets(picked, sizes, np.empty((len(masks), width)))
        matrix, spare = padded_zeros(width, width), np.empty(max(width, STRETCH))
        answers = np.empty((len(masks), 1, self.test_start[-1]))
        _predict(self, subsets, alpha, matrix, spare, answers)
        return answers


class Subsets(NamedTuple):
    columns: np.ndarray  # (subsets, the greatest size)
    sizes: np.ndarray  # `_predict` sets one to -1 if its fit cannot be trusted
    coefficients: np.ndarray  # of those columns, in the current fold


class FoldCells(NamedTuple):
    train: np.ndarray  # (columns, rows)
    test: np.ndarray
    targets: np.ndarray  # of the training rows
    weights: np.ndarray | None


def centred_products(
    cells: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, centre: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted cross-products of the rows of `cells` and then of `targets`, and their means."""
    design = empty_design(len(cells) + len(targets), cells.shape[1], cells.dtype)
    means = np.zeros(len(cells) + len(targets), cells.dtype)
    if weights is not None:
        weights = weights.astype(cells.dtype)
    parts = [(block, cells[block]) for block in blocks(*cells.shape)]
    for block, values in (*parts, (slice(len(cells), None), targets)):
        if centre:
            means[block] = np.average(values, axis=1, weights=weights)
        lay_out(values - means[block, None], design[:, block])
    return cross_products(design, weights), means


def make_products(folds: Iterable[FoldCells], centre: bool = True) -> Products:
    grams, tests, offsets = [], [], []
    for fold in folds:
        gram, means = centred_products(fold.train, fold.targets[None], fold.weights, centre)
        grams.append(gram)
        tests.append(fold.test - means[:-1, None])
        offsets.append(means[-1])
    test_start = np.cumsum([0, *(test.shape[1] for test in tests)])
    padded = padded_zeros(len(tests[0]), test_start[-1] + STRETCH)
    np.concatenate(tests, axis=1, out=padded[:, : test_start[-1]])
    return Products(np.array(grams), padded, test_start, np.array(offsets))


class RidgeKernel(Backend):
    """`Ridge` and `LinearRegression`."""

    @classmethod
    def serves(cls, request: Request) -> bool:
        model = request.model
        if type(model) is Ridge:
            is_exact = model.solver in ("auto", "cholesky", "svd") and is_between(model.alpha, 0)
        elif type(model) is LinearRegression:
            # It ignores singular values under `tol` times the largest.
            is_exact = getattr(model, "tol", 0) == 0 or is_between(model.tol, 0, MAX_CUTOFF)
        else:
            return False
        is_plain = model.positive is False and isinstance(model.fit_intercept, bool)
        return is_exact and is_plain and request.need is Need.PREDICTIONS

    def __init__(self, request: Request, folds: Folds) -> None:
        self._request = request
        self._folds = folds
        self._alpha = float(getattr(request.model, "alpha", 0))
        n_columns, n_folds = len(folds.columns), len(folds.test_start) - 1
        is_narrow = n_folds * n_columns**2 <= MAX_PRODUCTS
        self._products = self._make_products(np.arange(n_columns)) if is_narrow else None
        self._widest = max(MAX_COLUMNS_PER_ROW * len(folds.labels), FEW_COLUMNS)

    def cost(self, width: int) -> float:
        folds = self._folds
        solving = (len(folds.test_start) - 1) * (100 + 2 * width**2 + width**3 / 50)
        products = 0 if self._products else len(folds.train) * width * (5 + width / 30)
        return solving + products + len(folds.test) * (1 + width / 8)

    def __call__(self, masks: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
        answers = []
        for run in self._runs(masks):
            checkpoint()
            if self._products is not None:
                answers.append(self._products.predict(run, self._alpha))
            elif len(used := np.flatnonzero(run.any(axis=0))) <= self._widest:
                products = self._make_products(used)
                answers.append(products.predict(run.take(used, axis=1), self._alpha))
            else:
                answers.append(np.full((len(run), 1, len(self._folds.test)), HAND_OVER))
        joined = answers[0] if len(answers) == 1 else np.concatenate(answers)
        joined[loses_every_column(self._folds, masks), 0, 0] = HAND_OVER
        return joined

    def _runs(self, masks: np.ndarray) -> Iterator[np.ndarray]:
        """Stretches of masks that are quick to do, and that use few columns if products are due."""
        if self._products is not None:
            step = 1 + int(WORK_PER_CHECKPOINT / self.cost(masks.sum(axis=1).max()))
            yield from (masks[start : start + step] for start in range(0, len(masks), step))
            return
        start, used = 0, masks[0]
        for row, mask in enumerate(masks):
            used = used | mask
            room = min(int(np.count_nonzero(mask)) + MIN_SHARED, self._widest)
            if row > start and np.count_nonzero(used) > room:
                yield masks[start:row]
                start, used = row, mask
        yield masks[start:]

    def _make_products(self, columns: np.ndarray) -> Products:
        folds, request = self._folds, self._request
        cells = (
            FoldCells(
                prepare(folds, fold, columns, train),
                prepare(folds, fold, columns, test),
                request.targets[train],
                None if request.weights is None else request.weights[train],
            )
            for fold, (train, test) in enumerate(fold_rows(folds))
        )
        return make_products(cells, request.model.fit_intercept)


@jit_compact
def _predict(
    products: Products,
    subsets: Subsets,
    alpha: float,
    matrix: np.ndarray,
    spare: np.ndarray,
    answers: np.ndarray,
) -> None:
    (columns, sizes, coefficients), tests = subsets, products.tests
    n_answers = answers.shape[2]
    for fold in range(len(products.grams)):
        gram, stop = products.grams[fold], products.test_start[fold + 1]
        for at in range(len(sizes)):
            if not _fit(gram, columns[at], sizes[at], alpha, matrix, coefficients[at], spare):
                sizes[at] = -1
        # Each stretch of test rows stays in cache for all the subsets.
        for start in range(products.test_start[fold], stop, STRETCH):
            for at in range(len(sizes)):
                sums = splat(products.offsets[fold], STRETCH)
                for k in range(sizes[at]):
                    cells = load(tests, np.int64(columns[at, k]) * tests.shape[1] + start, STRETCH)
                    sums = fma(cells, coefficients[at, k], sums)
                if start + STRETCH <= n_answers:  # the next fold overwrites any surplus
                    store(answers, at * n_answers + start, sums)
                else:
                    store(spare, 0, sums)
                    for row in range(start, stop):
                        answers[at, 0, row] = item(spare, row - start)
                if sizes[at] < 0:
                    answers[at, 0, 0] = HAND_OVER


@inline
def _fit(
    gram: np.ndarray,
    picked: np.ndarray,
    size: int,
    alpha: float,
    matrix: np.ndarray,
    coefficients: np.ndarray,
    bias: np.ndarray,
) -> bool:
    """Solve for `coefficients`. Returns whether they can be trusted.

    Least squares is tried as it is, and again with a faint ridge if the columns prove collinear.
    """
    faint = 0.0
    for k in range(size):
        faint += FAINT_RIDGE * gram[picked[k], picked[k]]
    for is_collinear in range(2):
        for k in range(size):
            for later in range(np.uint64(k), np.uint64(size)):
                matrix[k, later] = gram[picked[k], picked[later]]
            matrix[k, k] += faint if is_collinear else alpha
            coefficients[k] = gram[picked[k], len(gram) - 1]
        least_pivot = factor(matrix, size, size, PIVOT_FLOOR)
        solve(matrix, size, coefficients)
        if alpha > 0:
            return least_pivot > 0
        if least_pivot > faint and not is_collinear:
            return True
    for k in range(size):
        bias[k] = faint * coefficients[k]
    solve(matrix, size, bias)
    length = bias_length = 0.0
    for k in range(size):
        length += coefficients[k] * coefficients[k]
        bias_length += bias[k] * bias[k]
        coefficients[k] += bias[k]
    return least_pivot > 0 and bias_length <= MAX_BIAS * MAX_BIAS * length
