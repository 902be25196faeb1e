"""The two-class SVM dual, solved in short turns so that the work can pause between any two.

With coef = label * alpha, maximise label . coef + coef . matrix . coef / 2, where the coefficients
lie within their bounds and sum to zero. As in LIBSVM, it is solved when no coefficient that may
rise has a slope `tol` above one that may fall.
"""

from typing import NamedTuple

import numpy as np

from fslab.jit import inline
from fslab.scoring.svm.matrix import (
    BATCH,
    LANES,
    Matrix,
    compute_block,
    copy_block,
    entry_cycles,
    fetch,
    padded,
)
from fslab.scoring.svm.newton import Newton, make_newton, optimise
from fslab.scoring.svm.smo import MAX_SIZE, WorkingSet, make_working_set
from fslab.simd import aligned_empty, convert, count_lanes, fma, load, store

PAUSED, SOLVED, FAILED = range(3)
WHOLE_SIZE = 448  # a problem up to this size is its own working set
SPARE = 40  # a larger one chooses this many more members of each kind than it has free ones
TURN_STEPS = 50_000
IDLE_TURN_STEPS = 1000  # a turn counts as at least so many, so that idle turns end too
WHOLE_PROGRESS = 1e-4  # of the gap, where a turn ends; single precision is good for four digits
PART_PROGRESS = 0.03  # a part of the problem is not worth solving that well
SHORT_ROW = 1024  # members, whose entries stay in the processor's cache
CYCLES_TO_READ = 2  # an entry of a matrix that is too large for the processor's cache
SUM_NOISE = 1e-14  # relative; so small an error in the sum must free no coefficient from its bound
BOUND_NOISE = 1e-12  # relative; a coefficient so near its bound is on it
LARGEST_SLOPE = 1e25  # beyond this, single precision would overflow
TOLERANCE_SHARE = 0.95  # a turn aims below `tol`, so that the check in double precision passes

_STATE = np.dtype(
    [
        ("size", "i8"),
        ("steps", "i8"),
        ("turn", "i8"),
        ("is_gathered", "i8"),  # the working set already holds the whole problem's entries
        ("intercept", "f8"),
        ("leeway", "f8"),  # if positive, the intercept is as good anywhere within this distance
    ]
)
_NEVER = 2**15  # above the rank of every coefficient worth choosing
_PENALTY = np.array([np.inf, 0.0])  # a look-up, where a branch would be mispredicted


class Dual(NamedTuple):
    """From `label` on, the first `size` items of an array describe the problem's members."""

    state: np.ndarray  # one _STATE record
    work: WorkingSet
    newton: Newton
    ranks: np.ndarray  # (2, padded rows) int32: how far from the steepest riser, and faller
    pull: np.ndarray  # matrix . applied, for the table's rows in each watched block
    is_watched: np.ndarray  # by block of LANES rows
    label: np.ndarray  # +1 or -1
    coef: np.ndarray
    applied: np.ndarray  # the coefficients that `pull` has caught up with
    lower: np.ndarray
    upper: np.ndarray
    rows: np.ndarray  # uint32, each member's row in the table
    chosen: np.ndarray  # uint32, the members at hand
    chosen_rows: np.ndarray


def make_dual(n_rows: int) -> Dual:
    width = n_rows + -n_rows % LANES
    return Dual(
        np.zeros(1, _STATE),
        make_working_set(n_rows),
        make_newton(),
        aligned_empty(2 * width, np.int32).reshape(2, width),
        aligned_empty(width, np.float64),
        np.zeros(width // LANES, np.bool_),
        *np.zeros((5, n_rows + 1)),
        *np.zeros((3, width + 1), np.uint32),
    )


@inline
def reset(dual: Dual, size: int) -> None:
    """Start from zero, with `size` new members."""
    dual.state[0].size = size
    dual.state[0].is_gathered = False
    for t in range(size):
        dual.coef[t] = dual.applied[t] = 0
    for row in range(len(dual.pull)):
        dual.pull[row] = 0


@inline
def make_feasible(dual: Dual, excess: float) -> None:
    """Move the coefficients, whose sum is `excess`, into new bounds and to a sum of zero."""
    coef, size = dual.coef, dual.state[0].size
    noise = SUM_NOISE * abs(excess)
    dual.state[0].steps = dual.state[0].turn = 0
    for t in range(size):
        inside = min(max(coef[t], dual.lower[t]), dual.upper[t])
        excess += inside - coef[t]
        noise += SUM_NOISE * abs(inside - coef[t])
        coef[t] = inside
    for takes_any in range(2):  # free coefficients give way first
        for t in range(size):
            if abs(excess) <= noise:
                return
            if coef[t] * excess > 0 and (takes_any or dual.lower[t] < coef[t] < dual.upper[t]):
                cut = coef[t] if abs(coef[t]) < abs(excess) + noise else excess
                coef[t] -= cut
                excess -= cut


@inline
def solve(dual: Dual, matrix: Matrix, tol: float, max_steps: int, budget: int) -> tuple[int, int]:
    """Work for about `budget` cycles. Returns the status, and what is left of `budget`.

    Turns alternate between improving a working set and bringing `pull` up to date. A turn that
    pauses for rows of the matrix has changed nothing, and is simply taken again.
    """
    state = dual.state[0]
    capacity = min(len(matrix.slot_of), MAX_SIZE)
    while budget > 0:
        budget -= 16 * state.size
        size = _choose_changed(dual)
        if size:
            budget = _catch_up(dual, matrix, size, budget)
            continue
        top, bottom, n_free = _survey(dual)
        gap = top - bottom
        state.intercept = (top + bottom) / 2
        if gap < tol:
            state.leeway = -gap / 2
            return SOLVED, budget
        if not np.isfinite(gap) or state.steps >= max_steps:
            return FAILED, budget
        size = _choose_violators(dual, top, bottom, n_free + SPARE, capacity)
        is_whole = size == state.size
        if not (is_whole and state.is_gathered):
            is_ready, budget = _fill_working_set(dual, matrix, size, budget)
            if not is_ready:
                break
        state.is_gathered = is_whole
        state.turn += 1
        target = gap * (WHOLE_PROGRESS if is_whole else PART_PROGRESS)
        steps = _improve(dual, size, max(TOLERANCE_SHARE * tol, target))
        state.steps += max(steps, IDLE_TURN_STEPS)
        budget -= size * size + steps * (size + 256) // 2
    return PAUSED, budget


@inline
def _fill_working_set(dual: Dual, matrix: Matrix, size: int, budget: int) -> tuple[bool, int]:
    """Get the chosen members' entries. Returns whether that is done, and the budget left."""
    rows = dual.chosen_rows
    for k in range(padded(size)):
        rows[k] = dual.rows[dual.chosen[min(k, size - 1)]]
    # Copying reads through long rows, so with few columns it is quicker to compute afresh.
    length = dual.state[0].size
    copying_pays = length <= SHORT_ROW or entry_cycles(matrix, size) > CYCLES_TO_READ * length
    if size > len(matrix.cache) or not copying_pays:
        compute_block(matrix, rows, size, dual.work.entries)
        return True, budget - entry_cycles(matrix, size * size)
    is_ready, budget = fetch(matrix, rows[:size], budget)
    if is_ready:
        copy_block(matrix, rows, size, dual.work.entries)
    return is_ready, budget


@inline
def _choose_changed(dual: Dual) -> int:
    size = 0
    for t in range(dual.state[0].size):
        dual.chosen[np.uint64(size)] = t
        size += dual.coef[t] != dual.applied[t]
    return size


@inline
def _catch_up(dual: Dual, matrix: Matrix, size: int, budget: int) -> int:
    """Add the chosen members' changes to `pull`, while `budget` lasts. Returns what is left.

    They go in batches, so that a row just computed is still in the processor's cache.
    """
    for first in range(0, size, BATCH):
        stop = min(first + BATCH, size)
        for k in range(first, stop):
            dual.chosen_rows[k] = dual.rows[dual.chosen[k]]
        _, budget = fetch(matrix, dual.chosen_rows[first:stop], budget)
        _apply_changes(dual, matrix, first, stop)
        budget -= (stop - first) * len(dual.pull) // 2
        if budget <= 0:
            break
    return budget


@inline
def _apply_changes(dual: Dual, matrix: Matrix, start: int, stop: int) -> None:
    """Four rows a pass."""
    for first in range(start, stop, 4):
        at0, change0 = _take_change(dual, matrix, first)
        at1, change1 = _take_change(dual, matrix, min(first + 1, stop - 1))
        at2, change2 = _take_change(dual, matrix, min(first + 2, stop - 1))
        at3, change3 = _take_change(dual, matrix, min(first + 3, stop - 1))
        for row in range(0, len(dual.pull), LANES):
            if not dual.is_watched[np.uint64(row // LANES)]:
                continue
            pull = load(dual.pull, row, LANES)
            pull = fma(convert(load(matrix.cache, at0 + row, LANES), np.float64), change0, pull)
            pull = fma(convert(load(matrix.cache, at1 + row, LANES), np.float64), change1, pull)
            pull = fma(convert(load(matrix.cache, at2 + row, LANES), np.float64), change2, pull)
            pull = fma(convert(load(matrix.cache, at3 + row, LANES), np.float64), change3, pull)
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
    top, bottom = -np.inf, np.inf
    n_free = 0
    is_finite = True
    for t in range(dual.state[0].size):
        slope = _slope(dual, t)
        may_rise, may_fall = dual.coef[t] < dual.upper[t], dual.coef[t] > dual.lower[t]
        top = max(top, slope - _PENALTY[np.uint8(may_rise)])
        bottom = min(bottom, slope + _PENALTY[np.uint8(may_fall)])
        n_free += may_rise & may_fall
        is_finite &= abs(slope) < LARGEST_SLOPE
    return top if is_finite else np.nan, bottom, n_free


@inline
def _choose_violators(dual: Dual, top: float, bottom: float, count: int, capacity: int) -> int:
    """All of a small problem; else `count` each of the steepest risers, fallers and any rows."""
    n_members, size = dual.state[0].size, 0
    if n_members <= min(WHOLE_SIZE, capacity):
        for t in range(n_members):
            dual.chosen[t] = t
        return n_members
    rise, fall = dual.ranks[0], dual.ranks[1]
    count = min(count, capacity // 3)
    for t in range(n_members):
        slope, coef = _slope(dual, t), dual.coef[t]
        rise[t] = _rank(top - slope) | _NEVER * ((coef >= dual.upper[t]) | (slope < bottom))
        fall[t] = _rank(slope - bottom) | _NEVER * ((coef <= dual.lower[t]) | (slope > top))
    rise_cut, rise_ties = _cut(rise, n_members, count)
    fall_cut, fall_ties = _cut(fall, n_members, count)
    # Where labels are noisy, the steepest alone are all outliers, and the turns would zigzag.
    stride = n_members // count + 1
    for t in range(dual.state[0].turn % stride, n_members, stride):
        if min(rise[t], fall[t]) < _NEVER:
            rise[t] = -1
    for t in range(n_members):
        rise_ties -= rise[t] == rise_cut
        fall_ties -= fall[t] == fall_cut
        dual.chosen[np.uint64(size)] = t
        size += (rise[t] < rise_cut + (rise_ties >= 0)) | (fall[t] < fall_cut + (fall_ties >= 0))
    return size


@inline
def _rank(distance: float) -> np.int32:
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
def _improve(dual: Dual, size: int, target: float) -> int:
    """Optimise the chosen members, with the others fixed. Returns the number of steps."""
    work = dual.work
    for k in range(size):
        t = dual.chosen[k]
        work.slope[k] = _slope(dual, t) - dual.state[0].intercept
        work.coef[k], work.lower[k], work.upper[k] = dual.coef[t], dual.lower[t], dual.upper[t]
    steps = optimise(work, dual.newton, size, target, TURN_STEPS)
    residue = 0.0
    for k in range(size):
        residue = max(residue, BOUND_NOISE * abs(work.coef[k]))
    for k in range(size):
        # A rounding error off its bound, a coefficient would count as free and pin the intercept.
        coef = work.upper[k] if work.upper[k] - work.coef[k] < residue else work.coef[k]
        dual.coef[dual.chosen[k]] = work.lower[k] if coef - work.lower[k] < residue else coef
    return steps
