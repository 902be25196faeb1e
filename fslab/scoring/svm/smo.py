"""Sequential minimal optimisation on a working set, with its own compact copy of the matrix.

Pairs are chosen by second-order information (Fan, Chen and Lin 2005, JMLR 6, pp. 1889-1918).
The slopes are in single precision here; the caller checks convergence in double precision.
"""

from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline
from fslab.scoring.svm.matrix import LANES, padded
from fslab.simd import (
    aligned_empty,
    any_lane,
    fma,
    lane,
    largest,
    load,
    maximum,
    splat,
    store,
    view,
    where,
)

# Of a working set, which must hold the free coefficients or else the turns zigzag. It is a power of
# two, since a score's low bits carry its position through the arg-max.
MAX_SIZE = 4096
OVERSHOOT = 1.3  # over-relaxation; any factor under 2 still improves the objective at each step

_OPEN, _BARRED = np.float32(0), np.float32(-1e30)
_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)


class WorkingSet(NamedTuple):
    entries: np.ndarray  # float32, size rows of padded(size) matrix entries
    slope: np.ndarray  # float32, the dual objective's gradient, less any constant
    rise_bar: np.ndarray  # float32, _OPEN where the coefficient may rise and _BARRED elsewhere
    fall_bar: np.ndarray
    coef: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def make_working_set(n_rows: int) -> WorkingSet:
    size = min(n_rows + -n_rows % LANES, MAX_SIZE)
    singles = (aligned_empty(length, np.float32) for length in (size * size, size, size, size))
    return WorkingSet(*singles, *np.zeros((3, size)))


@inline
def step_pairs(work: WorkingSet, size: int, target: float, max_steps: int) -> int:
    """Improve `work.coef` until no pair's slopes differ by over `target`. Returns the steps.

    The riser is chosen one step early, so that a single pass over the set serves each step.
    """
    entries, slope, rise_bar, fall_bar, coef, lower, upper = work
    width, last = padded(size), np.uint32(size - 1)
    for t in range(size):
        rise_bar[t] = _BARRED if coef[t] >= upper[t] else _OPEN
        fall_bar[t] = _BARRED if coef[t] <= lower[t] else _OPEN
    for t in range(size, width):
        slope[t], rise_bar[t], fall_bar[t] = 0, _BARRED, _BARRED
    i = j = riser = np.uint32(0)
    step = np.float32(0)
    n_steps = 0
    while True:
        change = entries[np.uint64(i * width + riser)] - entries[np.uint64(j * width + riser)]
        top = lane(fma(splat(change, 1), step, slope[riser]), 0)  # rounded just as in _sweep
        partner, next_riser, widest = _sweep(work, width, i, j, step, riser, top)
        i, j = riser, min(partner, last)  # never the padding
        riser = min(next_riser, last)
        lead = max(slope[i] + rise_bar[i], slope[riser] + rise_bar[riser]) - top
        if n_steps == max_steps or not any_lane(widest + lead > target):
            return n_steps
        n_steps += 1
        step = (top - slope[j]) * (np.float32(OVERSHOOT / 2) / entries[np.uint64(i * width + j)])
        room_i, room_j = upper[i] - coef[i], coef[j] - lower[j]
        room = min(room_i, room_j)
        if not (step > 0 and room > 0):
            step = np.float32(0)
            continue
        _set(fall_bar, i, _OPEN)
        _set(rise_bar, j, _OPEN)
        if step < room:
            coef[i] += step
            coef[j] -= step
        else:
            step = np.float32(room)
            coef[i] = upper[i] if room == room_i else coef[i] + room
            coef[j] = lower[j] if room == room_j else coef[j] - room
            _set(rise_bar, i, _BARRED * np.float32(room == room_i))
            _set(fall_bar, j, _BARRED * np.float32(room == room_j))


@inline
def _sweep(work: WorkingSet, width: int, i: Any, j: Any, step: Any, riser: Any, top: Any) -> Any:
    """Update the slopes for a step from j to i, and look ahead.

    Returns the partner that gains most with `riser`, whose new slope is `top`; the steepest other
    riser; and each lane's widest gap below `top`.
    """
    entries, positions = work.entries, load(_LANE_NUMBERS, 0, LANES)
    partner = splat(np.int32(0), LANES)
    steepest = widest = splat(np.float32(-np.inf), LANES)
    for t in range(0, width, LANES):
        change = load(entries, i * width + t, LANES) - load(entries, j * width + t, LANES)
        slope = fma(change, step, load(work.slope, t, LANES))
        store(work.slope, t, slope)
        rise = view(slope + load(work.rise_bar, t, LANES), np.int32)
        rise = view((rise & -MAX_SIZE) | positions, np.float32)
        steepest = where(positions == riser, steepest, maximum(rise, steepest))
        gap = (top + load(work.fall_bar, t, LANES)) - slope
        widest = maximum(gap, widest)
        # The gain is gap^2 / entry. A float's bits are nearly its logarithm, which saves dividing.
        entry = load(entries, riser * width + t, LANES)
        gain = (view(gap, np.int32) >> 1) - (view(entry, np.int32) >> 2)
        partner = maximum((gain & -MAX_SIZE) | positions, partner)
        positions += LANES
    next_riser = np.float32(largest(steepest)).view(np.int32) & (MAX_SIZE - 1)
    return np.uint32(largest(partner) & (MAX_SIZE - 1)), np.uint32(next_riser), widest


@inline
def _set(values: np.ndarray, position: Any, value: Any) -> None:
    """Write a whole vector, since a scalar store would stall the vector load that follows."""
    first = position & -LANES
    is_target = load(_LANE_NUMBERS, 0, LANES) == position - first
    store(values, first, where(is_target, value, load(values, first, LANES)))
