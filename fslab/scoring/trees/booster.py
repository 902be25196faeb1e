"""Gradient boosting on one fold, step for step as HistGradientBoosting does it."""

from typing import NamedTuple

import numpy as np

from fslab.jit import inline, jit_in_place
from fslab.problem.splits import Split
from fslab.scoring.backend import Checkpoint, carry_on
from fslab.scoring.elementary import exp, exp_array, log_array
from fslab.scoring.trees.binning import BinnedColumn, bin_column
from fslab.scoring.trees.grower import Workspace, grow, make_workspace
from fslab.scoring.trees.histograms import LANES, Layout, Rules, lay_out
from fslab.simd import convert, load, maximum, splat, store

_NANOSECONDS_BETWEEN_CHECKPOINTS = 5e7
_EPSILON = np.finfo(float).eps


class Goal(NamedTuple):
    """What the trees are fitted to. Each round grows a tree for each output."""

    targets: np.ndarray  # (outputs, training rows): values, or each class's probability
    weights: np.ndarray  # (training rows,)
    baseline: np.ndarray  # (outputs,) the scores before any tree
    classify: bool  # then a single output is the second of two classes


def make_goal(targets: np.ndarray, weights: np.ndarray | None, classify: bool) -> Goal:
    baseline = np.average(targets, axis=1, weights=weights)
    if classify and len(targets) == 1:
        share = baseline.clip(10 * _EPSILON, 1 - 10 * _EPSILON)
        baseline = log_array(share / (1 - share))
    elif classify:
        baseline = log_array(baseline.clip(_EPSILON, 1 - _EPSILON))
        baseline -= baseline.mean()
    weights = np.ones(targets.shape[1]) if weights is None else weights
    return Goal(_padded(targets), _padded(weights), baseline, classify)


def _padded(values: np.ndarray) -> np.ndarray:
    """With zeros after each row, to fill its last vector."""
    padded = np.zeros((*values.shape[:-1], values.shape[-1] + -values.shape[-1] % LANES))
    padded[..., : values.shape[-1]] = values
    return padded


class Fold:
    """One split of the (d, n) table `columns`. A column is binned once, when it is first used.

    `targets` are values, or positions among `n_classes` classes, and `weights` are those of the
    training rows. Gaps are replaced by their column's `fill`, if that is given.
    """

    def __init__(
        self,
        columns: np.ndarray,
        split: Split,
        targets: np.ndarray,
        n_classes: int,
        weights: np.ndarray | None,
        max_bins: int,
        fill: np.ndarray | None = None,
    ) -> None:
        self.n_train, self.n_test = map(len, split)
        self.n_classes = n_classes
        self._columns, self._rows = columns, np.concatenate(split)
        self._weights, self._max_bins, self._fill = weights, max_bins, fill
        self._binned: dict[int, BinnedColumn] = {}
        outputs = targets[None, split[0]]
        if n_classes:
            self.classes = np.unique(outputs).astype(int)  # those that the training rows have
            outputs = outputs == self.classes[:, None]
            outputs = 1.0 * (outputs if len(outputs) > 2 else ~outputs[:1])
        self.goal = make_goal(outputs, weights, n_classes > 0)

    def layout(self, columns: list[int], checkpoint: Checkpoint = carry_on) -> Layout:
        for column in columns:
            if column not in self._binned:
                checkpoint()
                self._binned[column] = self._bin(column)
        return lay_out([self._binned[column] for column in columns], self.n_train)

    def _bin(self, column: int) -> BinnedColumn:
        values = self._columns[column][self._rows]
        if self._fill is not None:
            values[np.isnan(values)] = self._fill[column]
        return bin_column(values, self.n_train, self._weights, self._max_bins)

    def answers(self, scores: np.ndarray) -> np.ndarray:
        """For a booster's (outputs, rows) `scores`, the predictions or each class's probability."""
        if not self.n_classes:
            return scores
        shares = to_probabilities(scores)
        if len(shares) == 1:
            shares = np.concatenate([1 - shares, shares])
        answers = np.zeros((self.n_classes, scores.shape[1]))
        answers[self.classes] = shares[: len(self.classes)]
        return answers


def to_probabilities(scores: np.ndarray) -> np.ndarray:
    if len(scores) == 1:
        return 1 / (1 + exp_array(-scores))
    powers = exp_array(scores - scores.max(axis=0))
    return powers / powers.sum(axis=0)


def tree_nanoseconds(n_rows: int, n_slots: int, n_cells: int, n_leaves: int) -> float:
    """Roughly the time to grow one tree, when each row is in `n_slots` of `n_cells` cells."""
    depth = int(n_leaves).bit_length()
    return n_rows * depth * (2 + 0.4 * n_slots) + 1.5 * n_leaves * n_cells


class Booster:
    """A model in the making. Only its scores, for the training and the test rows, are kept."""

    def __init__(self, layout: Layout, goal: Goal, rules: Rules) -> None:
        self._layout, self._goal, self._rules = layout, goal, rules
        self._n_train, self._n_rows = len(layout.row_cells), layout.bins.shape[1]
        self._work = make_workspace(layout, most_leaves(rules, self._n_train))
        self._scores = goal.baseline[:, None].repeat(self._n_rows + LANES, axis=1)
        self._derivatives = np.empty((2, *goal.targets.shape))

    def advance(self, n_rounds: int, checkpoint: Checkpoint = carry_on) -> Booster:
        n_cells, n_leaves = len(self._layout.cell_column), len(self._work.leaves)
        n_slots = self._layout.row_cells.shape[1]
        each = tree_nanoseconds(self._n_train, n_slots, n_cells, n_leaves)
        stride = 1 + int(_NANOSECONDS_BETWEEN_CHECKPOINTS / (each * len(self._scores)))
        state = (self._work, self._derivatives, self._scores)
        for done in range(0, n_rounds, stride):
            checkpoint()
            _boost(self._layout, self._goal, self._rules, *state, min(stride, n_rounds - done))
        return self

    @property
    def train_scores(self) -> np.ndarray:
        return self._scores[:, : self._n_train]

    @property
    def test_scores(self) -> np.ndarray:
        return self._scores[:, self._n_train : self._n_rows]

    @property
    def gains(self) -> np.ndarray:
        return self._work.gains


def most_leaves(rules: Rules, n_train: int) -> int:
    by_depth = 2 ** min(rules.max_depth, 31)
    return max(1, min(rules.max_leaf_nodes, by_depth, n_train // rules.min_samples_leaf))


@jit_in_place
def _boost(
    layout: Layout,
    goal: Goal,
    rules: Rules,
    work: Workspace,
    derivatives: np.ndarray,
    scores: np.ndarray,
    n_rounds: int,
) -> None:
    gradients, hessians = derivatives[0], derivatives[1]
    for _ in range(n_rounds):
        _differentiate(goal, scores, gradients, hessians)
        for output in range(len(scores)):
            grow(layout, rules, work, gradients[output], hessians[output], scores[output])


@inline
def _differentiate(
    goal: Goal, scores: np.ndarray, gradients: np.ndarray, hessians: np.ndarray
) -> None:
    """The derivatives of half the squared error, or of the log loss, rounded to float32.

    scikit-learn rounds them so. It makes their sums in float64 all but exact, in any order.
    """
    n_outputs, n_rows = goal.targets.shape
    stride, one = scores.shape[1], splat(1.0, LANES)
    for row in range(0, n_rows, LANES):
        top, total = load(scores, row, LANES), splat(0.0, LANES)
        if n_outputs > 1:
            for output in range(n_outputs):
                top = maximum(top, load(scores, output * stride + row, LANES))
            for output in range(n_outputs):
                power = exp(load(scores, output * stride + row, LANES) - top)
                store(gradients, output * n_rows + row, power)
                total = total + power
        weight = load(goal.weights, row, LANES)
        for at in range(row, n_outputs * n_rows, n_rows):
            target = load(goal.targets, at, LANES)
            if n_outputs > 1:
                share = load(gradients, at, LANES) / total
                gradient, hessian = share - target, share * (one - share)
            elif goal.classify:
                odds_against = exp(0.0 - top)
                total = one + odds_against
                gradient = (one - target - target * odds_against) / total
                hessian = odds_against / (total * total)
            else:
                gradient, hessian = top - target, one
            store(gradients, at, convert(convert(gradient * weight, np.float32), np.float64))
            store(hessians, at, convert(convert(hessian * weight, np.float32), np.float64))
