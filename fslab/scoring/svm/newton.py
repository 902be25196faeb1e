"""Newton steps on the free coefficients, which cut short the slow tail of pairwise steps.

`inverse` maps the free coefficients' slopes to the best move that keeps their sum. One rank-one
update lets a further coefficient move, and another holds one that has reached a bound.
"""

from typing import NamedTuple

import numpy as np

from fslab.jit import inline
from fslab.scoring.svm.matrix import LANES, padded
from fslab.scoring.svm.smo import MAX_SIZE, WorkingSet, step_pairs
from fslab.simd import aligned_empty, fma, lane_sum, load, splat, store

MAX_FREE = 128
MIN_BURST = 40  # pairwise steps in a row
PRODUCTS_PER_STEP = 1024  # so many of an inversion's products take as long as a pairwise step
MAX_DRIFT = 1e-13  # relative, of the coefficients' sum
MIN_CURVATURE = 1e-5  # relative; above the single-precision noise of the entries


class Newton(NamedTuple):
    free: np.ndarray  # uint32, positions in the working set
    new_slope: np.ndarray  # float32, for the whole working set
    inverse: np.ndarray
    term: np.ndarray  # of the next rank-one update
    slope: np.ndarray
    move: np.ndarray
    coef: np.ndarray


def make_newton() -> Newton:
    return Newton(
        np.zeros(MAX_SIZE + 1, np.uint32),
        aligned_empty(MAX_SIZE, np.float32),
        aligned_empty(MAX_FREE**2, np.float64),
        *aligned_empty(4 * MAX_FREE, np.float64).reshape(4, MAX_FREE),
    )


@inline
def optimise(work: WorkingSet, newton: Newton, size: int, target: float, max_steps: int) -> int:
    """Like `step_pairs`, with a Newton step whenever the pairs have cost as much as one would."""
    n_steps = since_newton = 0
    burst = MIN_BURST
    while n_steps < max_steps:
        taken = step_pairs(work, size, target, burst)
        n_steps += taken
        since_newton += taken
        if taken < burst:
            break
        n_free = 0
        for t in range(size):
            newton.free[np.uint64(n_free)] = t
            n_free += (work.lower[t] < work.coef[t]) & (work.coef[t] < work.upper[t])
        price = 2 * n_free + n_free**3 // PRODUCTS_PER_STEP  # in pairwise steps
        if 2 < n_free <= MAX_FREE and since_newton >= price:
            _invert(work, newton, padded(size), n_free)
            _descend(work, newton, n_free)
            _accept_if_better(work, newton, padded(size), n_free)
            since_newton = 0
        burst = max(min(price - since_newton, max_steps - n_steps), MIN_BURST)
    return n_steps


@inline
def _update(newton: Newton, width: int, size: int, factor: float) -> None:
    """Add factor * term * term' to the inverse, and set move = inverse . slope, in one pass."""
    inverse, term, slope = newton.inverse, newton.term, newton.slope
    for first in range(0, size, LANES):
        scaled = load(term, first, LANES) * factor
        even = odd = splat(0.0, LANES)
        for pair in range((size + 1) >> 1):
            k, at = 2 * pair, 2 * pair * width + first
            even_row = fma(scaled, term[np.uint64(k)], load(inverse, at, LANES))
            odd_row = fma(scaled, term[np.uint64(k + 1)], load(inverse, at + width, LANES))
            store(inverse, at, even_row)
            store(inverse, at + width, odd_row)
            even = fma(even_row, slope[np.uint64(k)], even)
            odd = fma(odd_row, slope[np.uint64(k + 1)], odd)
        store(newton.move, first, even + odd)


@inline
def _invert(work: WorkingSet, newton: Newton, stride: int, n_free: int) -> None:
    """Let each coefficient in turn trade with the first, and find the best move."""
    width, free = padded(n_free), newton.free
    for at in range(width * width):
        newton.inverse[at] = 0
    for k in range(width):
        newton.term[k] = newton.slope[k] = newton.move[k] = 0
    factor, pivot = 0.0, work.entries[free[0] * stride :]
    for k in range(1, n_free):
        row = work.entries[free[k] * stride :]
        for t in range(k + 1):
            newton.slope[t] = np.float64(row[free[t]]) - pivot[free[t]]
        _update(newton, width, k, factor)
        newton.move[0] -= 1
        newton.move[k] += 1
        sums = splat(0.0, LANES)
        for first in range(0, k + 1, LANES):
            move = load(newton.move, first, LANES)
            store(newton.term, first, move)
            sums = fma(move, load(newton.slope, first, LANES), sums)
        curvature = max(-lane_sum(sums), MIN_CURVATURE * row[free[0]])
        factor = 1 / curvature if curvature > 0 else 0.0
    for k in range(n_free):
        newton.slope[k] = np.float64(work.slope[free[k]]) - work.slope[free[0]]
    _update(newton, width, n_free, factor)


@inline
def _descend(work: WorkingSet, newton: Newton, n_free: int) -> None:
    """Follow `move` into `newton.coef`, and turn at each bound that comes in the way."""
    width, coef, move = padded(n_free), newton.coef, newton.move
    for k in range(n_free):
        coef[k] = work.coef[newton.free[k]]
    for _ in range(n_free - 1):
        drift, n_moving = 0.0, 0
        for k in range(n_free):
            drift += move[k]
            n_moving += move[k] != 0
        share, blocked, blocking_bound = 1.0, -1, 0.0
        for k in range(n_free):
            if move[k] != 0:
                move[k] -= drift / n_moving  # rounding must not change the sum
                t = newton.free[k]
                lower, upper, reached = work.lower[t], work.upper[t], coef[k] + share * move[k]
                if (reached < lower) | (reached > upper):
                    blocked, blocking_bound = k, lower if move[k] < 0 else upper
                    share = (blocking_bound - coef[k]) / move[k]
        for k in range(n_free):
            coef[k] += share * move[k]
            newton.slope[k] *= 1 - share
        if blocked < 0:
            return
        coef[blocked] = blocking_bound
        for k in range(n_free):
            newton.term[k] = newton.inverse[np.uint64(blocked * width + k)]
            newton.inverse[np.uint64(blocked * width + k)] = 0
            newton.inverse[np.uint64(k * width + blocked)] = 0
        factor = -1 / newton.term[blocked]
        newton.term[blocked] = 0
        _update(newton, width, n_free, factor)


@inline
def _accept_if_better(work: WorkingSet, newton: Newton, stride: int, n_free: int) -> None:
    """A nearly singular matrix can spoil a step, so the objective has the last word."""
    free, change = newton.free, newton.move
    for k in range(n_free):
        change[k] = newton.coef[k] - work.coef[free[k]]
    for first in range(0, stride, LANES):
        slope = load(work.slope, first, LANES)
        for k in range(n_free):
            slope = fma(load(work.entries, free[k] * stride + first, LANES), change[k], slope)
        store(newton.new_slope, first, slope)
    gain = drift = travel = 0.0
    for k in range(n_free):
        gain += change[k] * (work.slope[free[k]] + newton.new_slope[free[k]])
        drift += change[k]
        travel += abs(work.coef[free[k]])
    if gain > 0 and abs(drift) < MAX_DRIFT * travel:
        for k in range(n_free):
            work.coef[free[k]] = newton.coef[k]
        for t in range(stride):
            work.slope[t] = newton.new_slope[t]
