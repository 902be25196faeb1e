"""L2-penalised logistic regression, by L-BFGS that starts from a Hessian where one repays its cost.

It minimises sum(weight * log loss) + sum(penalty * coefficient ** 2) / 2. Two classes have one
output, the second's logit. More have an output each, and a Hessian each that ignores the others.
A fit starts from the last one, and from its Hessians, which are computed anew once the steps have
cost as much as that would.
"""

from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline, jit
from fslab.scoring.elementary import exp, exp_array, log, log_array
from fslab.scoring.linear.algebra import (
    BLOCK,
    PAD,
    add_cross_products,
    factor,
    four_products,
    line,
    padded_zeros,
    solve,
    zero_line,
)
from fslab.simd import fma, lane_sum, load, maximum, splat, store, where

MEMORY = 8  # L-BFGS's pairs of a step and the gradient's change
MAX_PASSES = 400
MAX_HESSIAN_CELLS = 1 << 22
MIN_PENALTY = 1e-5  # of a column's curvature; under it, float32 cannot resolve collinear columns
FURTHEST_LOGIT = 40.0  # beyond it a probability is as good as 0, and products would be denormal
# Errors allowed, in multiples of the tolerance. scikit-learn's own are several times larger.
LOGIT_ERROR = 5  # as a root mean square
COEFFICIENT_ERROR = 1000  # in the worst case, which is one that only the penalty pins down

# NumPy's integers, since numba would compile a helper once for each of Python's.
_COEFFICIENTS, _GRADIENT, _DIRECTION, _SHARES, _STEPS = np.arange(5)
_CHANGES = _STEPS + MEMORY


class Labels(NamedTuple):
    """A fold's targets. A held-out row has no weight, and gets its logits with the others."""

    indicators: np.ndarray  # (outputs, padded rows)
    weights: np.ndarray  # (padded rows,)
    classes: np.ndarray  # those with any weight
    intercepts: np.ndarray  # of the null model, which has no columns
    null_loss: float


class Workspace(NamedTuple):
    design: np.ndarray  # (variables, padded rows); the first is the intercept's ones
    scaled: np.ndarray  # likewise, for the Hessian
    logits: np.ndarray  # (outputs, padded rows)
    residuals: np.ndarray
    factors: np.ndarray  # (outputs, variables, padded variables); no rows if that is too large
    vectors: np.ndarray  # (4 + 2 * MEMORY, outputs, padded variables), by the names above


def make_labels(labels: np.ndarray, weights: np.ndarray, dtype: Any) -> Labels:
    totals = np.bincount(labels, weights)
    classes = np.flatnonzero(totals)
    log_shares = log_array(totals[classes] / totals.sum())
    intercepts = np.diff(log_shares) if len(classes) == 2 else log_shares - log_shares.mean()
    outputs = classes[1:] if len(classes) == 2 else classes
    padded = padded_zeros(len(outputs) + 1, len(labels), dtype=dtype)
    padded[:-1, : len(labels)] = labels == outputs[:, None]
    padded[-1, : len(labels)] = weights
    null_loss = -float((totals[classes] * log_shares).sum())
    return Labels(padded[:-1], padded[-1], classes, intercepts, null_loss)


def make_workspace(design: np.ndarray, n_outputs: int) -> Workspace:
    size, length = design.shape
    factored = size if n_outputs * size**2 <= MAX_HESSIAN_CELLS else 0
    rows = padded_zeros(factored + 2 * n_outputs, length, dtype=design.dtype)
    return Workspace(
        design,
        rows[:factored],
        rows[factored : factored + n_outputs],
        rows[factored + n_outputs :],
        padded_zeros(n_outputs, factored, size),
        padded_zeros(_CHANGES + MEMORY, n_outputs, size),
    )


def coefficients(work: Workspace) -> np.ndarray:
    """A view of the (outputs, variables) coefficients."""
    return work.vectors[_COEFFICIENTS, :, : len(work.design)]


def probabilities(logits: np.ndarray) -> np.ndarray:
    """From (outputs, rows) logits to (classes, rows) probabilities."""
    if len(logits) == 1:
        second = 1 / (1 + exp_array(-logits[0]))
        return np.array([1 - second, second])
    odds = exp_array(logits - logits.max(axis=0).astype(float))
    return odds / odds.sum(axis=0)


@jit
def fit(work: Workspace, labels: Labels, penalties: np.ndarray, tolerance: float) -> float:
    """Leave the optimum's coefficients and logits in `work`. Returns its objective, or NaN."""
    vectors, (size, length), n_outputs = work.vectors, work.design.shape, len(work.logits)
    epsilon = np.finfo(work.design.dtype).eps
    weakest = np.inf
    for variable in range(1, size):
        weakest = min(weakest, penalties[variable])
    # What the Hessians cost, in passes over the design.
    price = size * (length * size / 16 + size * size / 24) / (length * (size / 4 + 6))
    can_factor = work.factors.shape[1] > 0
    has_factors = can_factor and work.factors[0, size - 1, size - 1] > 0
    is_fresh, age, n_pairs, curvature = False, np.int64(0), np.int64(0), labels.null_loss
    loss = decrement = np.inf
    step = 0.0
    for n_passes in range(MAX_PASSES):
        new_loss = _evaluate(work, labels, penalties)
        if n_passes == 0 and not new_loss < labels.null_loss:  # no start, or one worse than none
            _combine(vectors, _COEFFICIENTS, 0.0, _COEFFICIENTS, 0.0)
            for output in range(n_outputs):
                vectors[_COEFFICIENTS, output, 0] = labels.intercepts[output]
            has_factors = False
            continue
        age += 1
        if step > 0 and not new_loss <= loss * (1 + 4 * epsilon) - 1e-4 * step * decrement:
            _combine(vectors, _COEFFICIENTS, 1.0, _DIRECTION, 0.75 * step)
            step *= 0.25
            continue
        loss = new_loss
        if step > 0:
            steps, changes = _STEPS + n_pairs % MEMORY, _CHANGES + n_pairs % MEMORY
            _combine(vectors, steps, 0.0, _DIRECTION, -step)
            _combine(vectors, changes, -1.0, _GRADIENT, 1.0)
            agreement = _dot(vectors, steps, changes)
            n_pairs = n_pairs + 1 if agreement > 0 else 0
            if agreement > 0:
                curvature = _dot(vectors, changes, changes) / agreement

        last_decrement, enough = decrement, loss * (LOGIT_ERROR * tolerance) ** 2
        is_due = can_factor and not has_factors and age + 10 > price
        for _ in range(2):
            if is_due:
                if not _factor_hessians(work, labels, penalties, 16 * epsilon):
                    return np.nan
                has_factors, is_fresh, age, n_pairs = True, True, 0, 0
            decrement = _find_direction(work, penalties, n_pairs, 0.0 if has_factors else curvature)
            if decrement <= enough:
                # Another fit's Hessian may see curvature where these rows have none. The penalty
                # alone then bounds how much of that fit is left in this one.
                allowed = weakest * (COEFFICIENT_ERROR * tolerance) ** 2
                if (is_fresh and age > 0) or _decrement_by_penalty(
                    vectors, penalties, size
                ) <= allowed:
                    return loss
            is_slow = decrement > (0.05 if n_outputs == 1 else 0.3) * last_decrement
            is_due = can_factor and age > price and is_slow
            if not is_due:
                break
        step = 1.0
        _combine(vectors, _CHANGES + n_pairs % MEMORY, 0.0, _GRADIENT, 1.0)
        _combine(vectors, _COEFFICIENTS, 1.0, _DIRECTION, -1.0)
    return np.nan


@inline
def _evaluate(work: Workspace, labels: Labels, penalties: np.ndarray) -> float:
    """Set the logits, residuals and gradient. Returns the objective."""
    design, vectors, (size, length) = work.design, work.vectors, work.design.shape
    n_outputs, lanes = len(work.logits), 64 // design.itemsize
    loss = 0.0
    for output in range(n_outputs):
        for variable in range(size):
            coefficient = vectors[_COEFFICIENTS, output, variable]
            vectors[_GRADIENT, output, variable] = penalties[variable] * coefficient
            loss += 0.5 * penalties[variable] * coefficient * coefficient
    for start in range(0, length, BLOCK):
        stop = min(start + BLOCK, length)
        for output in range(n_outputs):
            _set_logits(design, vectors[_COEFFICIENTS, output], work.logits[output], start, stop)
        losses = zero_line(design)
        for row in range(start, stop, lanes):
            weight = line(labels.weights, row)
            losses = fma(_set_residuals(work, labels, row, weight), weight, losses)
        loss += lane_sum(losses)
        for output in range(n_outputs):
            for first in range(0, size, 4):
                sums = four_products(design, first, work.residuals, output * length, start)
                for k in range(min(4, size - first)):
                    vectors[_GRADIENT, output, first + k] += sums[k]
    return loss


@inline
def _set_logits(
    design: np.ndarray, coefficients: np.ndarray, logits: np.ndarray, start: int, stop: int
) -> None:
    (size, length), lanes = design.shape, 64 // design.itemsize
    for row in range(start, stop, lanes):
        store(logits, row, zero_line(design))
    for first in range(0, size, 4):  # the padding of the coefficients is zero
        at0, at1 = first * length, min(first + 1, size - 1) * length
        at2, at3 = min(first + 2, size - 1) * length, min(first + 3, size - 1) * length
        c0, c1 = coefficients[first], coefficients[first + 1]
        c2, c3 = coefficients[first + 2], coefficients[first + 3]
        for row in range(start, stop, lanes):
            sums = fma(line(design, at0 + row), c0, line(logits, row))
            sums = fma(line(design, at1 + row), c1, sums)
            sums = fma(line(design, at2 + row), c2, sums)
            store(logits, row, fma(line(design, at3 + row), c3, sums))


@inline
def _set_residuals(work: Workspace, labels: Labels, row: int, weight: Any) -> Any:
    """Set weight * (probability - indicator) for a line of rows. Returns their log losses."""
    logits, residuals, (n_outputs, length) = work.logits, work.residuals, work.logits.shape
    top = line(logits, row)
    if n_outputs == 1:
        against = where(line(labels.indicators, row) > 0.0, 0.0 - top, top)
        odds = exp(maximum(0.0 - abs(top), -FURTHEST_LOGIT))
        total = odds + 1.0
        miss = where(against > 0.0, 1.0, odds) * weight / total
        store(residuals, row, where(line(labels.indicators, row) > 0.0, 0.0 - miss, miss))
        shortfall = maximum(against, 0.0)
    else:
        total = shortfall = zero_line(logits)
        for at in range(row, n_outputs * length, length):
            top = maximum(top, line(logits, at))
        for at in range(row, n_outputs * length, length):
            gap = top - line(logits, at)
            odds = exp(maximum(0.0 - gap, -FURTHEST_LOGIT))
            store(residuals, at, odds)
            total = total + odds
            shortfall = fma(line(labels.indicators, at), gap, shortfall)
        share = 1.0 / total
        for at in range(row, n_outputs * length, length):
            miss = line(residuals, at) * share - line(labels.indicators, at)
            store(residuals, at, miss * weight)
    return log(total) + shortfall


@inline
def _factor_hessians(work: Workspace, labels: Labels, penalties: np.ndarray, floor: float) -> bool:
    """Factor each output's Hessian. Returns whether the precision was enough for that."""
    design, scaled, (size, length) = work.design, work.scaled, work.design.shape
    for output in range(len(work.logits)):
        hessian, roots = work.factors[output], work.residuals[output]
        for row in range(length):  # of weight * p * (1 - p)
            miss, weight = abs(roots[row]), labels.weights[row]
            roots[row] = np.sqrt(miss * abs(weight - miss) / (weight + np.float32(1e-30)))
        for variable in range(size):
            for row in range(length):
                scaled[variable, row] = design[variable, row] * roots[row]
            for other in range(size):
                hessian[variable, other] = 0.0
            hessian[variable, variable] = penalties[variable]
        add_cross_products(scaled, hessian)
        if not factor(hessian, size, size, floor) > 0:
            hessian[size - 1, size - 1] = work.factors[0, size - 1, size - 1] = 0.0
            return False
    return True


@inline
def _find_direction(work: Workspace, penalties: np.ndarray, n_pairs: int, guess: float) -> float:
    """L-BFGS's two loops (Nocedal 1980). Returns gradient . direction, the Newton decrement.

    They start from a `guess` of the loss's curvature or, if that is 0, from the Hessians.
    """
    vectors, size, n_outputs = work.vectors, len(work.design), len(work.logits)
    oldest = max(n_pairs - MEMORY, 0)
    _combine(vectors, _DIRECTION, 0.0, _GRADIENT, 1.0)
    for pair in range(n_pairs - 1, oldest - 1, -1):
        slot = pair % MEMORY
        curvature = _dot(vectors, _STEPS + slot, _CHANGES + slot)
        share = _dot(vectors, _STEPS + slot, _DIRECTION) / curvature
        vectors[_SHARES, 0, slot], vectors[_SHARES, 0, MEMORY + slot] = share, curvature
        _combine(vectors, _DIRECTION, 1.0, _CHANGES + slot, -share)
    for output in range(n_outputs):
        if guess:
            for variable in range(size):
                vectors[_DIRECTION, output, variable] /= guess + penalties[variable]
        else:
            solve(work.factors[output], size, vectors[_DIRECTION, output])
    if n_outputs > 1:  # the optimum's coefficients sum to zero over the classes
        for variable in range(size):
            total = 0.0
            for output in range(n_outputs):
                total += vectors[_DIRECTION, output, variable]
            for output in range(n_outputs):
                vectors[_DIRECTION, output, variable] -= total / n_outputs
    for pair in range(oldest, n_pairs):
        slot = pair % MEMORY
        share, curvature = vectors[_SHARES, 0, slot], vectors[_SHARES, 0, MEMORY + slot]
        share -= _dot(vectors, _CHANGES + slot, _DIRECTION) / curvature
        _combine(vectors, _DIRECTION, 1.0, _STEPS + slot, share)
    return _dot(vectors, _GRADIENT, _DIRECTION)


@inline
def _decrement_by_penalty(vectors: np.ndarray, penalties: np.ndarray, size: int) -> float:
    total = 0.0
    for output in range(vectors.shape[1]):
        for variable in range(1, size):
            slope = vectors[_GRADIENT, output, variable]
            total += slope * slope / penalties[variable]
    return total


@inline
def _dot(vectors: np.ndarray, a: int, b: int) -> float:
    length, sums = vectors.shape[1] * vectors.shape[2], splat(0.0, PAD)
    for at in range(0, length, PAD):
        sums = fma(load(vectors, a * length + at, PAD), load(vectors, b * length + at, PAD), sums)
    return lane_sum(sums)


@inline
def _combine(vectors: np.ndarray, a: int, a_factor: float, b: int, b_factor: float) -> None:
    """vectors[a] = a_factor * vectors[a] + b_factor * vectors[b]."""
    length = vectors.shape[1] * vectors.shape[2]
    for at in range(0, length, PAD):
        kept = load(vectors, a * length + at, PAD) * a_factor
        store(vectors, a * length + at, fma(load(vectors, b * length + at, PAD), b_factor, kept))
