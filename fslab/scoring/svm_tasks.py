"""One-against-one cross-validation as a list of two-class tasks that can pause and resume.

For each mask, the folds form groups that share a matrix: one group of all, or one for each fold.
In a shared group, each pair of classes is first solved on all rows, and its folds start from there.
"""

from typing import NamedTuple

import numpy as np

from fslab.jit import inline, jit
from fslab.scoring.folds import Folds
from fslab.scoring.svm_matrix import Matrix, load_points, make_matrix, set_kernel, variance
from fslab.scoring.svm_smo import MAX_SIZE, WorkingSet, make_working_set
from fslab.scoring.svm_solver import (
    FAILED,
    RUNNING,
    Dual,
    advance,
    make_dual,
    make_feasible,
    reset,
)

LINEAR, FIXED_GAMMA, GAMMA_PER_COLUMN, GAMMA_PER_VARIANCE = range(4)
ALL_ROWS = -1  # in place of a fold


class Plan(NamedTuple):
    kernel: int
    gamma: float
    tol: float
    max_steps: int
    is_shared: bool
    pairs: np.ndarray  # (pairs, 2) classes
    cost: np.ndarray  # (folds + 1, classes): C times the class weight, 0 for a class not trained on


class Workspace(NamedTuple):
    matrix: Matrix
    dual: Dual
    work: WorkingSet
    cursor: np.ndarray  # the task at hand, and whether it has begun
    copies: np.ndarray  # how often each row occurs in the training fold
    start_coef: np.ndarray  # the solution on all rows
    start_pull: np.ndarray
    votes: np.ndarray  # (tested rows, classes)


def make_workspace(folds: Folds) -> Workspace:
    n_columns, n_rows = folds.columns.shape
    dual = make_dual(n_rows)
    return Workspace(
        make_matrix(n_columns, n_rows, MAX_SIZE),
        dual,
        make_working_set(n_rows),
        np.zeros(2, np.int64),
        *np.zeros((3, len(dual.pull))),
        np.zeros((len(folds.test), folds.n_classes), np.int32),
    )


@jit
def resume(
    plan: Plan, folds: Folds, space: Workspace, masks: np.ndarray, out: np.ndarray, budget: int
) -> bool:
    """Work on from `space.cursor` for about `budget` cycles. Returns whether `out` is complete."""
    return _resume(plan, folds, space, masks, out, budget)


@inline
def _resume(
    plan: Plan, folds: Folds, space: Workspace, masks: np.ndarray, out: np.ndarray, budget: int
) -> bool:
    cursor, n_folds, n_pairs = space.cursor, len(plan.cost) - 1, len(plan.pairs)
    per_pair = n_folds + 1 if plan.is_shared else 1
    per_mask = n_pairs * (per_pair if plan.is_shared else n_folds)
    while cursor[0] < len(masks) * per_mask:
        if budget <= 0:
            return False
        mask, task = divmod(cursor[0], per_mask)
        group, rest = divmod(task, n_pairs * per_pair)
        pair, stage = divmod(rest, per_pair)
        fold = stage - 1 if plan.is_shared else group
        first, second = plan.pairs[pair, 0], plan.pairs[pair, 1]
        if not cursor[1]:
            _count_copies(folds, fold, space.copies)
            if task == 0:
                _clear_votes(plan, folds, space.votes)
            if rest == 0:
                budget -= _start_matrix(plan, folds, space, masks[mask], group)
            if stage == 0:
                _enrol(folds, space, first, second)
            else:
                _copy_solution(space.dual, space.start_coef, space.start_pull)
            _set_bounds(space, plan.cost[fold, first], plan.cost[fold, second])
            budget -= 8 * len(space.copies)
            cursor[1] = True
        status = RUNNING if min(plan.cost[fold, first], plan.cost[fold, second]) > 0 else -1
        while status == RUNNING:
            status, budget = advance(
                space.dual, space.matrix, space.work, plan.tol, plan.max_steps, budget
            )
            if status == RUNNING and budget <= 0:
                return False
        if status == FAILED:
            for entry in range(out.shape[1]):
                out[mask, entry] = np.nan
            cursor[0], cursor[1] = (mask + 1) * per_mask, False
            continue
        if fold == ALL_ROWS:
            _copy(space.dual.coef[: space.dual.state[0].size], space.start_coef)
            _copy(space.dual.pull, space.start_pull)
        elif status != -1:
            _vote(folds, space, fold, first, second)
        if task == per_mask - 1:
            _elect(space.votes, out[mask])
        cursor[0], cursor[1] = cursor[0] + 1, False
    return True


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for t in range(len(source)):
        target[t] = source[t]


@inline
def _copy_solution(dual: Dual, coef: np.ndarray, pull: np.ndarray) -> None:
    _copy(coef[: dual.state[0].size], dual.coef)
    _copy(coef[: dual.state[0].size], dual.applied)
    _copy(pull, dual.pull)


@inline
def _count_copies(folds: Folds, fold: int, copies: np.ndarray) -> None:
    for row in range(len(folds.labels)):
        copies[row] = fold == ALL_ROWS
    if fold != ALL_ROWS:
        for row in folds.train[folds.train_start[fold] : folds.train_start[fold + 1]]:
            copies[np.uint32(row)] += 1


@inline
def _start_matrix(plan: Plan, folds: Folds, space: Workspace, mask: np.ndarray, fold: int) -> int:
    """Returns the rough cost in cycles."""
    n_columns = load_points(space.matrix, folds, mask, fold)
    gamma = plan.gamma if plan.kernel == FIXED_GAMMA else plan.gamma / max(n_columns, 1)
    if plan.kernel == GAMMA_PER_VARIANCE:
        spread = variance(space.matrix, space.copies)
        gamma = gamma / spread if spread > 0 else 1.0
    set_kernel(space.matrix, plan.kernel != LINEAR, gamma)
    return 4 * (n_columns * len(space.copies) + len(mask))


@inline
def _enrol(folds: Folds, space: Workspace, first: int, second: int) -> None:
    """Make the training rows of two classes the members of a new problem."""
    dual, size = space.dual, 0
    for row in range(len(folds.labels)):
        label = folds.labels[row]
        dual.rows[size], dual.label[size] = row, 1 if label == first else -1
        size += (space.copies[row] > 0) & ((label == first) | (label == second))
    reset(dual, size)


@inline
def _set_bounds(space: Workspace, first_cost: float, second_cost: float) -> None:
    dual = space.dual
    for t in range(dual.state[0].size):
        signed_copies = dual.label[t] * space.copies[dual.rows[t]]
        dual.upper[t] = max(signed_copies * first_cost, 0.0)
        dual.lower[t] = min(signed_copies * second_cost, 0.0)
    make_feasible(dual)


@inline
def _clear_votes(plan: Plan, folds: Folds, votes: np.ndarray) -> None:
    for fold in range(len(plan.cost) - 1):
        for entry in range(folds.test_start[fold], folds.test_start[fold + 1]):
            for label in range(folds.n_classes):
                votes[entry, label] = plan.cost[fold, label] > 0  # an absent class never wins


@inline
def _vote(folds: Folds, space: Workspace, fold: int, first: int, second: int) -> None:
    intercept = space.dual.state[0].intercept
    for entry in range(folds.test_start[fold], folds.test_start[fold + 1]):
        is_first = intercept > space.dual.pull[folds.test[entry]]
        space.votes[entry, first] += is_first
        space.votes[entry, second] += not is_first


@inline
def _elect(votes: np.ndarray, winners: np.ndarray) -> None:
    for entry in range(len(votes)):
        winner = 0
        for label in range(1, votes.shape[1]):
            if votes[entry, label] > votes[entry, winner]:
                winner = label
        winners[entry] = winner
