"""The two-class SVM dual, solved in short rounds so that the work can pause between any two.

With coef = label * alpha, maximise label . coef + coef . matrix . coef / 2, where the coefficients
lie within their bounds and sum to zero. As in LIBSVM, it is solved when no coefficient that may
rise has a slope `tol` above one that may fall.
"""

from typing import NamedTuple

import numpy as np

from fslab.jit import inline
from fslab.scoring.svm_matrix import LANES, Matrix, fetch, padded
from fslab.scoring.svm_smo import MAX_SIZE, WorkingSet, optimise
from fslab.simd import aligned_empty, convert, count_lanes, fma, load, store

RUNNING, SOLVED, FAILED = range(3)
import os
WHOLE_SIZE = int(os.environ.get("WH", 400))  # problems up to this size are their own working set
EX = int(os.environ.get("EX", 64))
GR = float(os.environ.get("GR", 1.0))
RED = float(os.environ.get("RED", 0.05))
ROUND_STEPS = 50_000

_STATE = np.dtype([("size", "i8"), ("steps", "i8"), ("is_gathered", "i8"), ("intercept", "f8"), ("S","i8"),("R","i8"),("W","i8"),("V","i8")])
_NEVER = 2**15  # above the rank of every coefficient that can move


class Dual(NamedTuple):
    """The first `size` items of each array describe the problem's members."""

    state: np.ndarray  # one _STATE record
    pull: np.ndarray  # matrix . applied, for every row of the table, member or not
    label: np.ndarray  # +1 or -1
    coef: np.ndarray
    applied: np.ndarray  # the coefficients that `pull` has caught up with
    lower: np.ndarray
    upper: np.ndarray
    rows: np.ndarray  # uint32, each member's row in the table
    chosen: np.ndarray  # uint32, the members at hand
    chosen_rows: np.ndarray
    ranks: np.ndarray  # (2, padded rows) int32: how far from the steepest riser, and faller


def make_dual(n_rows: int) -> Dual:
    width = n_rows + -n_rows % LANES
    return Dual(
        np.zeros(1, _STATE),
        aligned_empty(width, np.float64),
        *np.zeros((5, n_rows + 1)),
        *np.zeros((3, n_rows + 1), np.uint32),
        aligned_empty(2 * width, np.int32).reshape(2, width),
    )


@inline
def reset(dual: Dual, size: int) -> None:
    """Start from zero, with `size` new members."""
    dual.state[0].size, dual.state[0].is_gathered = size, False
    for t in range(size):
        dual.coef[t] = dual.applied[t] = 0
    for row in range(len(dual.pull)):
        dual.pull[row] = 0


@inline
def make_feasible(dual: Dual) -> None:
    """Move the coefficients into new bounds, and restore their sum of zero."""
    coef, size, excess = dual.coef, dual.state[0].size, 0.0
    dual.state[0].steps = 0
    for t in range(size):
        inside = min(max(coef[t], dual.lower[t]), dual.upper[t])
        excess += inside - coef[t]
        coef[t] = inside
    for takes_any in range(2):  # free coefficients give way first
        for t in range(size):
            if excess == 0:
                return
            if coef[t] * excess > 0 and (takes_any or dual.lower[t] < coef[t] < dual.upper[t]):
                cut = coef[t] if abs(coef[t]) < abs(excess) else excess
                coef[t] -= cut
                excess -= cut
    

@inline
def advance(
    dual: Dual, matrix: Matrix, work: WorkingSet, tol: float, max_steps: int, budget: int
) -> tuple[int, int]:
    """Do one round, or part of it. Returns the status, and what is left of `budget`."""
    state = dual.state[0]
    budget -= 32 * state.size
    size = _choose_changed(dual)
    is_behind = size > 0
    gap = 0.0
    if not is_behind:
        top, bottom, n_free = _survey(dual)
        gap, state.intercept = top - bottom, (top + bottom) / 2
        if gap < tol:
            return SOLVED, budget
        if not np.isfinite(gap) or state.steps >= max_steps:
            return FAILED, budget
        size = _choose_violators(dual, top, bottom, min(int(GR * n_free) + EX, MAX_SIZE // 2))
    for k in range(size):
        dual.chosen_rows[k] = dual.rows[dual.chosen[k]]
    is_ready, budget = fetch(matrix, dual.chosen_rows[:size], budget)
    if is_ready and is_behind:
        _catch_up(dual, matrix, size)
        budget -= size * len(dual.pull) // 2
    elif is_ready:
        is_whole = size == state.size
        if not (is_whole and state.is_gathered):
            _gather(matrix, dual.chosen_rows[:size], work.entries)
            state.W += size * size
        state.is_gathered = is_whole
        steps = _improve(dual, work, size, max(0.95 * tol, gap * (1e-4 if is_whole else RED)))
        state.steps += max(steps, state.size, 1000)  # so that idle rounds end too
        state.S += steps; state.R += 1; state.V += steps * size
        budget -= size * size + steps * (size + 256) // 2
    return RUNNING, budget


@inline
def _choose_changed(dual: Dual) -> int:
    size = 0
    for t in range(dual.state[0].size):
        dual.chosen[np.uint64(size)] = t
        size += dual.coef[t] != dual.applied[t]
    return min(size, MAX_SIZE)


@inline
def _catch_up(dual: Dual, matrix: Matrix, size: int) -> None:
    """Add the chosen members' changes to `pull`, four rows a pass."""
    for first in range(0, size, 4):
        at0, change0 = _take_change(dual, matrix, first)
        at1, change1 = _take_change(dual, matrix, min(first + 1, size - 1))
        at2, change2 = _take_change(dual, matrix, min(first + 2, size - 1))
        at3, change3 = _take_change(dual, matrix, min(first + 3, size - 1))
        for row in range(0, len(dual.pull), 8):
            pull = load(dual.pull, row, 8)
            pull = fma(convert(load(matrix.cache, at0 + row, 8), np.float64), change0, pull)
            pull = fma(convert(load(matrix.cache, at1 + row, 8), np.float64), change1, pull)
            pull = fma(convert(load(matrix.cache, at2 + row, 8), np.float64), change2, pull)
            pull = fma(convert(load(matrix.cache, at3 + row, 8), np.float64), change3, pull)
            store(dual.pull, row, pull)


@inline
def _take_change(dual: Dual, matrix: Matrix, k: int) -> tuple[int, float]:
    """A chosen member's place in the cache, and its change: zero if taken a second time."""
    t = dual.chosen[k]
    change, dual.applied[t] = dual.coef[t] - dual.applied[t], dual.coef[t]
    return matrix.slot_of[dual.rows[t]] * len(dual.pull), change


@inline
def _slope(dual: Dual, t: int) -> float:
    return dual.label[t] + dual.pull[dual.rows[t]]


@inline
def _survey(dual: Dual) -> tuple[float, float, int]:
    """The top slope that may rise, the bottom one that may fall, and how many may do both."""
    top, bottom, n_free, is_finite = -np.inf, np.inf, 0, True
    for t in range(dual.state[0].size):
        slope = _slope(dual, t)
        may_rise, may_fall = dual.coef[t] < dual.upper[t], dual.coef[t] > dual.lower[t]
        top = max(top, slope - _PENALTY[np.uint8(may_rise)])
        bottom = min(bottom, slope + _PENALTY[np.uint8(may_fall)])
        n_free += may_rise & may_fall
        is_finite &= abs(slope) < 1e25  # beyond this, single precision would overflow
    return top if is_finite else np.nan, bottom, n_free

_PENALTY = np.array([np.inf, 0.0])

@inline
def _choose_violators(dual: Dual, top: float, bottom: float, count: int) -> int:
    """Choose the `count` steepest risers and as many fallers, or all of a small problem."""
    n_members, size = dual.state[0].size, 0
    if n_members <= WHOLE_SIZE:
        for t in range(n_members):
            dual.chosen[t] = t
        return n_members
    rise, fall = dual.ranks[0], dual.ranks[1]
    for t in range(n_members):
        slope = _slope(dual, t)
        rise[t] = _rank(top - slope) | _NEVER * (dual.coef[t] >= dual.upper[t])
        fall[t] = _rank(slope - bottom) | _NEVER * (dual.coef[t] <= dual.lower[t])
    rise_cut, rise_ties = _cut(rise, n_members, count)
    fall_cut, fall_ties = _cut(fall, n_members, count)
    for t in range(n_members):
        rise_ties -= rise[t] == rise_cut
        fall_ties -= fall[t] == fall_cut
        dual.chosen[np.uint64(size)] = t
        size += (rise[t] < rise_cut + (rise_ties >= 0)) | (fall[t] < fall_cut + (fall_ties >= 0))
    return size


@inline
def _rank(distance: float) -> int:
    """A 15-bit integer that grows with a distance."""
    return np.float32(abs(distance)).view(np.int32) >> 16


@inline
def _cut(ranks: np.ndarray, size: int, count: int) -> tuple[int, int]:
    """The rank at which the `count` lowest end, and how many of that very rank they include."""
    for t in range(size, padded(size)):
        ranks[t] = _NEVER
    cut, n_below, bit = 0, 0, _NEVER // 2
    while bit:
        found = 0
        for t in range(0, size, LANES):
            found += count_lanes(load(ranks, t, LANES) < cut + bit)
        if found < count:
            cut, n_below = cut + bit, found
        bit //= 2
    return cut, count - n_below


@inline
def _gather(matrix: Matrix, rows: np.ndarray, entries: np.ndarray) -> None:
    """Copy the submatrix of `rows`, four a pass. Padding repeats the last row and column."""
    size, width, last = len(rows), padded(len(rows)), len(rows) - 1
    for k in range(0, size, 4):
        row0 = matrix.cache[matrix.slot_of[rows[k]]]
        row1 = matrix.cache[matrix.slot_of[rows[min(k + 1, last)]]]
        row2 = matrix.cache[matrix.slot_of[rows[min(k + 2, last)]]]
        row3 = matrix.cache[matrix.slot_of[rows[min(k + 3, last)]]]
        for t in range(width):
            column, at = rows[np.uint64(min(t, last))], k * width + t
            entries[np.uint64(at)] = row0[column]
            entries[np.uint64(at + width)] = row1[column]
            entries[np.uint64(at + 2 * width)] = row2[column]
            entries[np.uint64(at + 3 * width)] = row3[column]


@inline
def _improve(dual: Dual, work: WorkingSet, size: int, target: float) -> int:
    """Optimise the chosen members, with the others fixed. Returns the number of steps."""
    for k in range(size):
        t = dual.chosen[k]
        work.slope[k] = _slope(dual, t) - dual.state[0].intercept
        work.coef[k], work.lower[k], work.upper[k] = dual.coef[t], dual.lower[t], dual.upper[t]
    steps = optimise(work, size, target, ROUND_STEPS)
    residue = 0.0
    for k in range(size):
        residue = max(residue, 1e-12 * abs(work.coef[k]))
    for k in range(size):
        # A rounding error off its bound, a coefficient would count as free and pin the intercept.
        coef = work.upper[k] if work.upper[k] - work.coef[k] < residue else work.coef[k]
        dual.coef[dual.chosen[k]] = work.lower[k] if coef - work.lower[k] < residue else coef
    return steps
