"""Sequential minimal optimisation on a working set whose matrix fits the processor's cache.

Pairs are chosen by second-order information (Fan, Chen and Lin 2005, JMLR 6, pp. 1889-1918).
The gradient is in single precision here; the caller checks convergence in double precision.
"""

from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline
from fslab.scoring.svm_matrix import LANES, padded
from fslab.simd import aligned_empty, any_lane, largest, load, maximum, splat, store, view, where

MAX_SIZE = 1024  # a power of two: a score's low bits carry its position through the arg-max
import os
OVERSHOOT = float(os.environ.get("OM", 1.3))  # over-relaxation; any factor under 2 still improves the objective at each step

_BARRED = np.float32(-1e30)
_OPEN = np.float32(0)
_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)


class WorkingSet(NamedTuple):
    entries: np.ndarray  # float32, size rows of padded(size) matrix entries
    slope: np.ndarray  # float32, the dual objective's gradient, less any constant
    rise_bar: np.ndarray  # float32, 0 where the coefficient may rise and _BARRED elsewhere
    fall_bar: np.ndarray
    coef: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def make_working_set(n_rows: int) -> WorkingSet:
    size = min(n_rows + -n_rows % LANES, MAX_SIZE)
    singles = (aligned_empty(length, np.float32) for length in (size * size, size, size, size))
    return WorkingSet(*singles, *np.zeros((3, size)))


@inline
def optimise(work: WorkingSet, size: int, target: float, max_steps: int) -> int:
    """Improve `work.coef` until no pair's slopes differ by over `target`. Returns the steps."""
    entries, slope, rise_bar, fall_bar, coef, lower, upper = work
    width = padded(size)
    for t in range(size):
        rise_bar[t] = _OPEN if coef[t] < upper[t] else _BARRED
        fall_bar[t] = _OPEN if coef[t] > lower[t] else _BARRED
    for t in range(size, width):
        slope[t], rise_bar[t], fall_bar[t] = 0, _BARRED, _BARRED
    i = j = np.uint32(0)
    step = 0.0
    for n_steps in range(max_steps):
        i = _move_and_find_riser(work, width, i, j, step)
        j, is_violated = _find_faller(work, width, i, target)
        if not is_violated:
            return n_steps
        ideal = (slope[i] - slope[j]) * np.float32(OVERSHOOT / 2) / entries[np.uint64(i * width + j)]
        room_i, room_j = upper[i] - coef[i], coef[j] - lower[j]
        step = min(min(room_i, room_j), np.float64(ideal))
        coef[i] = upper[i] if step == room_i else coef[i] + step
        coef[j] = lower[j] if step == room_j else coef[j] - step
        _set(rise_bar, i, _BARRED if step == room_i else _OPEN)
        _set(fall_bar, j, _BARRED if step == room_j else _OPEN)
        _set(fall_bar, i, _OPEN)
        _set(rise_bar, j, _OPEN)
    return max_steps


@inline
def _move_and_find_riser(work: WorkingSet, width: int, i: Any, j: Any, step: float) -> Any:
    """Update the slopes for a step from j to i, and find the steepest coefficient that may rise."""
    best, positions = splat(_BARRED, LANES), load(_LANE_NUMBERS, 0, LANES)
    best = view(_tagged(view(best, np.int32), positions & 0), np.float32)
    for t in range(0, width, LANES):
        change = load(work.entries, i * width + t, LANES) - load(work.entries, j * width + t, LANES)
        slope = load(work.slope, t, LANES) + change * step
        store(work.slope, t, slope)
        score = view(slope + load(work.rise_bar, t, LANES), np.int32)
        best = maximum(view(_tagged(score, positions), np.float32), best)
        positions += LANES
    return np.uint32(np.float32(largest(best)).view(np.int32) & (MAX_SIZE - 1))


@inline
def _find_faller(work: WorkingSet, width: int, i: Any, target: float) -> tuple[Any, bool]:
    """The partner of i that gains most, gap^2 / entry, and whether any gap exceeds `target`."""
    best, positions = splat(np.int32(0), LANES), load(_LANE_NUMBERS, 0, LANES)
    widest, top = splat(_OPEN, LANES), work.slope[i] + work.rise_bar[i]
    for t in range(0, width, LANES):
        gap = top + (load(work.fall_bar, t, LANES) - load(work.slope, t, LANES))
        widest = maximum(gap, widest)
        # A float's bits are nearly its logarithm, which saves a division.
        entry = load(work.entries, i * width + t, LANES)
        score = (view(gap, np.int32) >> 1) - (view(abs(entry), np.int32) >> 2)
        best = maximum(_tagged(score, positions), best)
        positions += LANES
    return np.uint32(largest(best) & (MAX_SIZE - 1)), any_lane(widest > target)


@inline
def _tagged(scores: Any, positions: Any) -> Any:
    return (scores & -MAX_SIZE) | positions


@inline
def _set(values: np.ndarray, position: Any, value: Any) -> None:
    """Write a whole vector, since a scalar store would stall the vector load that follows."""
    first = position & -LANES
    is_target = load(_LANE_NUMBERS, 0, LANES) == position - first
    store(values, first, where(is_target, value, load(values, first, LANES)))
