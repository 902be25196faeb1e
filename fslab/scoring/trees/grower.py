"""One tree, grown best leaf first. Test rows go down it with the training rows, so none is kept."""

from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline
from fslab.scoring.trees.histograms import (
    CELL,
    COUNT,
    GRADIENT,
    HESSIAN,
    Layout,
    Rules,
    best_cut,
    build,
    histogram_size,
    subtract,
    tally_size,
)
from fslab.simd import aligned_empty, item, lane

# A leaf's rows are a range of training rows and a range of test rows, in its depth's row order.
_INTEGERS = ("start", "count", "test_start", "test_count", "depth", "cut")
_FLOATS = ("gradient", "hessian", "value", "gain")
_LEAF = np.dtype([(name, "i8") for name in _INTEGERS] + [(name, "f8") for name in _FLOATS], True)


class Workspace(NamedTuple):
    leaves: np.ndarray
    histograms: np.ndarray  # one for each leaf
    tally: np.ndarray
    orders: np.ndarray  # (3, rows): the root's order of rows, and two that the depths take in turn
    gains: np.ndarray  # for each column, the fall in loss that its cuts have brought


def make_workspace(layout: Layout, n_leaves: int) -> Workspace:
    n_columns, n_rows = layout.bins.shape
    tally = aligned_empty(tally_size(layout), float)
    tally.fill(0)
    histograms = aligned_empty(n_leaves * histogram_size(layout), float).reshape(n_leaves, -1)
    orders = np.empty((3, n_rows), np.int32)
    orders[0] = np.arange(n_rows)
    return Workspace(np.zeros(n_leaves, _LEAF), histograms, tally, orders, np.zeros(n_columns))


@inline
def grow(
    layout: Layout,
    rules: Rules,
    work: Workspace,
    gradients: np.ndarray,
    hessians: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fit a tree to the training rows' gradients, and add its values to every row's score."""
    leaves, histograms, orders = work.leaves, work.histograms, work.orders
    root, n_train = leaves[0], len(layout.row_cells)
    root.start, root.count = 0, n_train
    root.test_start, root.test_count = n_train, orders.shape[1] - n_train
    root.depth, root.value, root.gain = 0, 0.0, 0.0

    # The newest leaf is the smaller of two. The larger takes over their parent's place.
    newest = parent = 0
    while newest < len(leaves) - 1:
        small, large = leaves[newest], leaves[parent]
        if _may_split(large, rules):
            rows = orders[_order_at(small.depth), small.start : small.start + small.count]
            total = build(layout, rows, gradients, hessians, work.tally, histograms[newest])
            if newest == 0:
                root.gradient, root.hessian = lane(total, GRADIENT), lane(total, HESSIAN)
            else:
                subtract(histograms[parent], histograms[newest])
            for place in range(parent, newest + 1, max(newest - parent, 1)):
                leaf = leaves[place]
                if _may_split(leaf, rules):
                    leaf.gain, leaf.cut = best_cut(histograms[place], leaf, rules)
        for place in range(newest + 1):
            if leaves[place].gain > leaves[parent].gain:
                parent = place
        if leaves[parent].gain <= 0:
            break
        newest += 1
        _split(layout, rules, work, parent, newest)

    for place in range(newest + 1):
        leaf = leaves[place]
        order, step = orders[_order_at(leaf.depth)], leaf.value * rules.learning_rate
        for start, count in ((leaf.start, leaf.count), (leaf.test_start, leaf.test_count)):
            for position in range(start, start + count):
                scores[np.uint32(item(order, position))] += step


@inline
def _order_at(depth: int) -> int:
    return 0 if depth == 0 else 1 + (depth & 1)


@inline
def _may_split(leaf: Any, rules: Rules) -> bool:
    return leaf.count >= 2 * rules.min_samples_leaf and leaf.depth < rules.max_depth


@inline
def _split(layout: Layout, rules: Rules, work: Workspace, parent: int, newest: int) -> None:
    """Cut the leaf at `parent`, and leave its larger child there and the smaller at `newest`."""
    old, histogram, l2 = work.leaves[parent], work.histograms[parent], rules.l2_regularization
    start, count, test_start, test_count = old.start, old.count, old.test_start, old.test_count
    gradient, hessian, depth = old.gradient, old.hessian, old.depth
    left_gradient = item(histogram, CELL * old.cut + GRADIENT)
    left_hessian = item(histogram, CELL * old.cut + HESSIAN)
    n_left = int(item(histogram, CELL * old.cut + COUNT))

    column = layout.cell_column[old.cut]
    # scikit-learn takes the root's value for 0, which adds to its gain what no column has earned.
    unearned = gradient * gradient / (hessian + l2 + 1e-15) if depth == 0 else 0.0
    work.gains[column] += max(old.gain - unearned, 0.0)
    last_left, n_bins = old.cut - layout.first_cell[column], layout.n_bins[column]
    gaps_go_left = last_left >= n_bins
    if gaps_go_left:
        last_left -= n_bins
    elif not layout.has_gaps[column]:
        gaps_go_left = 2 * n_left > count  # a test row's gap goes with the majority

    before, after = work.orders[_order_at(depth)], work.orders[_order_at(depth + 1)]
    bins = layout.bins[column]
    _partition(before, after, start, count, bins, last_left, gaps_go_left)
    n_test_left = _partition(before, after, test_start, test_count, bins, last_left, gaps_go_left)

    left = work.leaves[newest if 2 * n_left < count else parent]
    left.start, left.count = start, n_left
    left.test_start, left.test_count = test_start, n_test_left
    left.gradient, left.hessian = left_gradient, left_hessian
    right = work.leaves[parent if 2 * n_left < count else newest]
    right.start, right.count = start + n_left, count - n_left
    right.test_start, right.test_count = test_start + n_test_left, test_count - n_test_left
    right.gradient, right.hessian = gradient - left_gradient, hessian - left_hessian
    for child in (left, right):
        child.value = -child.gradient / (child.hessian + l2 + 1e-15)
        child.depth, child.gain = depth + 1, 0.0


@inline
def _partition(
    before: np.ndarray,
    after: np.ndarray,
    start: int,
    count: int,
    bins: np.ndarray,
    last_left: int,
    gaps_go_left: bool,
) -> int:
    """Copy a range of rows with those that go left first, and count them."""
    shift, n_left = int(gaps_go_left), 0
    for done in range(count):
        row = item(before, start + done)
        # Writing to both ends spares a branch. Adding 1 wraps the gaps' bin, 255, round to 0.
        after[np.uint64(start + n_left)] = row
        after[np.uint64(start + count - 1 - done + n_left)] = row
        n_left += (item(bins, row) + shift) & 255 <= last_left + shift
    return n_left
