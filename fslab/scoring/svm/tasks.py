"""One-against-one cross-validation as a list of two-class tasks that can pause and resume.

For each mask, the folds form groups that share a matrix: one group of all, or one for each fold.
In a shared group, each pair of classes is first solved on all rows, and its folds start from there.
In a chain, each fold starts from the coefficients that its rows had in the folds before.
"""

from typing import NamedTuple

import numpy as np

from fslab.jit import inline, jit_in_place
from fslab.scoring.backend import HAND_OVER
from fslab.scoring.folds import Folds
from fslab.scoring.svm.matrix import (
    LANES,
    Matrix,
    load_points,
    make_matrix,
    set_kernel,
    variance,
)
from fslab.scoring.svm.solver import FAILED, PAUSED, Dual, make_dual, make_feasible, reset, solve

LINEAR, FIXED_GAMMA, GAMMA_PER_COLUMN, GAMMA_PER_VARIANCE = range(4)
ALL_ROWS = -1  # in place of a fold
TASK, HAS_BEGUN = range(2)  # the fields of a cursor


class Plan(NamedTuple):
    kernel: int
    gamma: float
    tol: float
    max_steps: int
    is_shared: bool
    is_chained: bool  # each fold starts from the earlier folds' solutions
    is_weighted: bool
    wants_decisions: bool
    pairs: np.ndarray  # (pairs, 2) classes
    cost: np.ndarray  # (folds + 1, classes): C times the class weight, 0 for a class not trained on
    row_weights: np.ndarray  # each multiplies its row's cost


class Workspace(NamedTuple):
    matrix: Matrix
    dual: Dual
    cursor: np.ndarray  # the task at hand, and whether it has begun
    votes: np.ndarray  # (tested rows, classes)
    copies: np.ndarray  # how often each row occurs in the training fold
    start_coef: np.ndarray  # the solution on all rows
    start_pull: np.ndarray
    latest_coef: np.ndarray  # (classes, rows): each row's against each class, in a chain of folds


def make_workspace(folds: Folds) -> Workspace:
    n_columns, n_rows = folds.columns.shape
    dual = make_dual(n_rows)
    return Workspace(
        make_matrix(n_columns, n_rows, len(dual.work.coef)),
        dual,
        np.zeros(2, np.int64),
        np.zeros((len(folds.test), folds.n_classes), np.int32),
        copies=np.zeros(len(dual.pull)),
        start_coef=np.zeros(len(dual.pull)),
        start_pull=np.zeros(len(dual.pull)),
        latest_coef=np.zeros((folds.n_classes, n_rows)),
    )


@jit_in_place
def resume(
    plan: Plan, folds: Folds, space: Workspace, masks: np.ndarray, out: np.ndarray, budget: int
) -> bool:
    """Work on from `space.cursor` for about `budget` cycles. Returns whether `out` is complete."""
    cursor, n_folds, n_pairs = space.cursor, len(plan.cost) - 1, len(plan.pairs)
    n_groups, n_stages = (1, 1 + n_folds) if plan.is_shared else (n_folds, 1)
    n_tasks = n_groups * n_pairs * n_stages
    while cursor[TASK] < len(masks) * n_tasks:
        if budget <= 0:
            return False
        mask, task = divmod(cursor[TASK], n_tasks)
        group, within_group = divmod(task, n_pairs * n_stages)
        pair, stage = divmod(within_group, n_stages)
        fold = ALL_ROWS + stage if plan.is_shared else group
        first, second = plan.pairs[pair, 0], plan.pairs[pair, 1]
        if not cursor[HAS_BEGUN]:
            _count_copies(folds, fold, space.copies)
            if task == 0:
                _clear_votes(plan, folds, space.votes)
                _forget(space)
            if within_group == 0:
                budget -= _start_matrix(plan, folds, space, masks[mask], group)
            if stage == 0:
                _enrol(folds, space, first, second)
            else:
                _restore_start(space)
            excess = _recall(space, first, second) if plan.is_chained and fold else 0.0
            _watch(folds, space.dual, fold)
            _set_bounds(space, plan.row_weights, plan.cost[fold, first], plan.cost[fold, second])
            make_feasible(space.dual, excess)
            budget -= 8 * len(space.copies)
            cursor[HAS_BEGUN] = True
        if plan.cost[fold, first] > 0 and plan.cost[fold, second] > 0:
            status, budget = solve(space.dual, space.matrix, plan.tol, plan.max_steps, budget)
            if status == PAUSED:
                return False
            if status == FAILED:
                _give_up(cursor, n_tasks, out[mask], np.nan)
                continue
            if plan.is_chained:
                _remember(space, first, second)
            if fold != ALL_ROWS:
                closest = _vote(folds, space, fold, first, second, out[mask])
                if _is_left_to_rounding(plan, space.dual, closest):
                    _give_up(cursor, n_tasks, out[mask], HAND_OVER)
                    continue
        elif plan.wants_decisions:  # the fold has one class, and so no boundary
            _give_up(cursor, n_tasks, out[mask], HAND_OVER)
            continue
        if fold == ALL_ROWS:
            _save_start(space)
        if task == n_tasks - 1 and not plan.wants_decisions:
            _elect(space.votes, out[mask])
        cursor[TASK] += 1
        cursor[HAS_BEGUN] = False
    return True


@inline
def _give_up(cursor: np.ndarray, n_tasks: int, answers: np.ndarray, mark: float) -> None:
    """Mark the subset's answers, and go on to the next subset."""
    for entry in range(len(answers)):
        answers[entry] = mark
    cursor[TASK] = (cursor[TASK] // n_tasks + 1) * n_tasks
    cursor[HAS_BEGUN] = False


@inline
def _is_left_to_rounding(plan: Plan, dual: Dual, closest: float) -> bool:
    """Whether LIBSVM's rounding errors could decide a row that is `closest` to the boundary.

    With every coefficient on a bound, any intercept in an interval is optimal, and LIBSVM takes its
    middle. But weighted bounds seldom cancel exactly. A coefficient then ends a rounding error
    short of its bound, counts as free, and pins the intercept to an end of the interval.
    """
    leeway = dual.state[0].leeway
    return plan.is_weighted and not plan.wants_decisions and leeway > max(closest, plan.tol)


@inline
def _forget(space: Workspace) -> None:
    for label in range(len(space.latest_coef)):
        for row in range(space.latest_coef.shape[1]):
            space.latest_coef[label, row] = 0


@inline
def _remember(space: Workspace, first: int, second: int) -> None:
    dual = space.dual
    for t in range(dual.state[0].size):
        space.latest_coef[second if dual.label[t] > 0 else first, dual.rows[t]] = dual.coef[t]


@inline
def _recall(space: Workspace, first: int, second: int) -> float:
    """Start each member from its latest coefficient. Returns their sum."""
    dual, total = space.dual, 0.0
    for t in range(dual.state[0].size):
        dual.coef[t] = space.latest_coef[second if dual.label[t] > 0 else first, dual.rows[t]]
        total += dual.coef[t]
    return total


@inline
def _save_start(space: Workspace) -> None:
    for t in range(space.dual.state[0].size):
        space.start_coef[t] = space.dual.coef[t]
    for row in range(len(space.start_pull)):
        space.start_pull[row] = space.dual.pull[row]


@inline
def _restore_start(space: Workspace) -> None:
    for t in range(space.dual.state[0].size):
        space.dual.coef[t] = space.dual.applied[t] = space.start_coef[t]
    for row in range(len(space.start_pull)):
        space.dual.pull[row] = space.start_pull[row]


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
def _watch(folds: Folds, dual: Dual, fold: int) -> None:
    """Have the solver follow the members and the rows to predict."""
    for block in range(len(dual.is_watched)):
        dual.is_watched[block] = fold == ALL_ROWS
    if fold != ALL_ROWS:
        for row in dual.rows[: dual.state[0].size]:
            dual.is_watched[row // LANES] = True
        for row in folds.test[folds.test_start[fold] : folds.test_start[fold + 1]]:
            dual.is_watched[row // LANES] = True


@inline
def _set_bounds(
    space: Workspace, weights: np.ndarray, first_cost: float, second_cost: float
) -> None:
    dual = space.dual
    for t in range(dual.state[0].size):
        signed_copies = dual.label[t] * space.copies[dual.rows[t]] * weights[dual.rows[t]]
        dual.upper[t] = max(signed_copies * first_cost, 0.0)
        dual.lower[t] = min(signed_copies * second_cost, 0.0)


@inline
def _clear_votes(plan: Plan, folds: Folds, votes: np.ndarray) -> None:
    for fold in range(len(plan.cost) - 1):
        for entry in range(folds.test_start[fold], folds.test_start[fold + 1]):
            for label in range(folds.n_classes):
                votes[entry, label] = plan.cost[fold, label] > 0  # an absent class never wins


@inline
def _vote(
    folds: Folds, space: Workspace, fold: int, first: int, second: int, decisions: np.ndarray
) -> float:
    """Returns how close to the boundary the closest test row is."""
    intercept, closest = space.dual.state[0].intercept, np.inf
    for entry in range(folds.test_start[fold], folds.test_start[fold + 1]):
        decisions[entry] = space.dual.pull[folds.test[entry]] - intercept
        is_first = decisions[entry] < 0
        space.votes[entry, first] += is_first
        space.votes[entry, second] += not is_first
        closest = min(closest, abs(decisions[entry]))
    return closest


@inline
def _elect(votes: np.ndarray, winners: np.ndarray) -> None:
    for entry in range(len(votes)):
        winner = 0
        for label in range(1, votes.shape[1]):
            if votes[entry, label] > votes[entry, winner]:
                winner = label
        winners[entry] = winner
