"""For every way to cut a leaf, the sums over the rows that would go left; and the best such cut.

A histogram has a *cell* for each cut: the sum of gradients, the sum of hessians, the number of rows
and a spare, which make one vector. A column's cells are its cuts with gaps sent right, and then
those with gaps sent left, both rising. That is the order in which scikit-learn breaks ties.

Rows in a column's commonest bin are never visited, since their sums are what the other bins leave
of the total. So the indicators of a text column together cost as much as one column of numbers.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from fslab.jit import inline, jit_in_place
from fslab.simd import Vector, _shuffle, any_lane, item, largest, load, splat, store, where

CELL = 4  # numbers to a cell
GRADIENT, HESSIAN, COUNT = range(3)
LANES = 4  # cells that are judged at once
_BLOCK = CELL * LANES
UNLIMITED = 2**31  # as a number of leaves, or a depth
MIN_HESSIAN = 1e-3  # of a leaf, as in scikit-learn
_NEARLY = 1 - 1e-12  # far more than rounding can move a gain
_LANE_NUMBERS = np.arange(float(LANES))


class Layout(NamedTuple):
    """Some binned columns, and where they stand in a histogram."""

    bins: np.ndarray  # (columns, training rows and then test rows) uint8
    n_bins: np.ndarray  # for each column, besides GAP
    has_gaps: np.ndarray  # 0 or 1
    commonest: np.ndarray  # here the gaps count as bin `n_bins`
    first_cell: np.ndarray  # for each column, and then the number of cells
    cell_column: np.ndarray  # for each cell
    row_cells: np.ndarray  # (training rows, slots) uint32: the offsets of the cells that hold a row


class Rules(NamedTuple):
    """The settings of HistGradientBoosting that shape a tree, under their names there."""

    max_leaf_nodes: int
    max_depth: int
    min_samples_leaf: int
    l2_regularization: float
    learning_rate: float


def lay_out(columns: list, n_train: int) -> Layout:
    """The layout of some `BinnedColumn`s."""
    bins = np.array([column.bins for column in columns])
    n_bins, has_gaps, commonest = np.array([column[1:] for column in columns], np.int64).T.copy()
    n_cells = n_bins - 1 + has_gaps * n_bins
    first_cell = np.concatenate([[0], n_cells.cumsum()])
    is_listed = bins[:, :n_train] != commonest.astype(np.uint8)[:, None]
    n_slots = int(is_listed.sum(axis=0, dtype=np.int32).max())
    layout = Layout(
        bins,
        n_bins,
        has_gaps,
        np.minimum(commonest, n_bins),
        first_cell,
        np.arange(len(columns)).repeat(n_cells),
        np.empty((n_train, n_slots + 1), np.uint32),
    )
    _list_cells(layout)
    return layout


def tally_size(layout: Layout) -> int:
    """The numbers in the scratch array of `build`."""
    return CELL * (len(layout.cell_column) + layout.row_cells.shape[1])


def histogram_size(layout: Layout) -> int:
    """The numbers in a histogram, which ends with empty cells that fill its last vectors."""
    return _BLOCK * (len(layout.cell_column) // LANES + 1)


@jit_in_place
def _list_cells(layout: Layout) -> None:
    """Fill `row_cells`. Slots that a row does not need point past the end, to cells of no use."""
    bins, row_cells = layout.bins, layout.row_cells
    for row in range(len(row_cells)):
        n_listed = 0
        for column in range(len(bins)):
            bin_, commonest = (
                min(bins[column, row], layout.n_bins[column]),
                layout.commonest[column],
            )
            row_cells[row, n_listed] = CELL * (
                layout.first_cell[column] + bin_ - (bin_ > commonest)
            )
            n_listed += bin_ != commonest
        for slot in range(n_listed, row_cells.shape[1]):
            row_cells[row, slot] = CELL * (len(layout.cell_column) + slot)


@inline
def build(
    layout: Layout,
    rows: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
    tally: np.ndarray,
    histogram: np.ndarray,
) -> Any:
    """Fill `histogram` from `rows`, and return their total. `tally` is zero before and after."""
    row_cells, stride = layout.row_cells, layout.row_cells.shape[1]
    field, zero = load(_LANE_NUMBERS, 0, CELL), splat(0.0, CELL)
    total = zero
    for position in range(len(rows)):
        row = item(rows, position)
        entry = where(field == HESSIAN, item(hessians, row), splat(1.0, CELL))
        entry = where(field == GRADIENT, item(gradients, row), entry)
        total = total + entry
        for slot in range(row * stride, (row + 1) * stride - 1):
            at = item(row_cells, slot)
            store(tally, at, load(tally, at, CELL) + entry)

    for column in range(len(layout.n_bins)):
        first, n_bins = item(layout.first_cell, column), item(layout.n_bins, column)
        middle = first + item(layout.commonest, column)
        last = first + n_bins - 2 + item(layout.has_gaps, column)
        below = above = zero
        for cell in range(first, middle):
            below = below + load(tally, CELL * cell, CELL)
            store(tally, CELL * cell, zero)
            store(histogram, CELL * cell, below)
        for back in range(last + 1 - middle):
            at = CELL * (last - back)
            above = above + load(tally, at, CELL)
            store(tally, at, zero)
            store(histogram, at, total - above)
        if item(layout.has_gaps, column):
            gaps = total - load(histogram, CELL * last, CELL)
            for cell in range(first, last):
                store(histogram, CELL * (cell + n_bins), load(histogram, CELL * cell, CELL) + gaps)
    for cell in range(len(layout.cell_column), len(histogram) // CELL):
        store(histogram, CELL * cell, zero)
    return total


@inline
def subtract(histogram: np.ndarray, part: np.ndarray) -> None:
    for at in range(0, len(histogram), _BLOCK):
        store(histogram, at, load(histogram, at, _BLOCK) - load(part, at, _BLOCK))


@intrinsic
def _fields(typing: Any, cells: Any) -> Any:
    """A vector of LANES cells, as vectors of their gradients, hessians and counts."""
    fields = types.UniTuple(Vector(cells.dtype, LANES), 3)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        places = (range(field, _BLOCK, CELL) for field in (GRADIENT, HESSIAN, COUNT))
        return context.make_tuple(
            builder, fields, [_shuffle(builder, args[0], at) for at in places]
        )

    return fields(cells), emit


@inline
def best_cut(histogram: np.ndarray, leaf: Any, rules: Rules) -> tuple[float, int]:
    """The greatest gain, or 0 if no cut gains, and the first cell that has it.

    The arithmetic rounds as scikit-learn's does, so that equal gains stay equal.
    """
    fewest, most = float(rules.min_samples_leaf), float(leaf.count - rules.min_samples_leaf)
    gradient, hessian, l2 = leaf.gradient, leaf.hessian, rules.l2_regularization
    loss = gradient * leaf.value
    best_gain, best_cell, bar = 0.0, 0, -loss * _NEARLY
    for start in range(0, len(histogram) // CELL, LANES):
        left_gradient, left_hessian, count = _fields(load(histogram, CELL * start, _BLOCK))
        right_gradient, right_hessian = gradient - left_gradient, hessian - left_hessian
        # Multiplied out, a gain needs no division to show that it is short of the best.
        left, right = left_hessian + (l2 + 1e-15), right_hessian + (l2 + 1e-15)
        product = left_gradient * left_gradient * right + right_gradient * right_gradient * left
        hopeful = (product >= left * right * bar) & (count >= fewest) & (count <= most)
        if not any_lane(hopeful):
            continue
        gains = loss + left_gradient * (left_gradient / (left_hessian + l2 + 1e-15))
        gains = gains + right_gradient * (right_gradient / (right_hessian + l2 + 1e-15))
        allowed = hopeful & (left_hessian >= MIN_HESSIAN) & (right_hessian >= MIN_HESSIAN)
        gains = where(allowed, gains, 0.0)
        gain = largest(gains)
        if gain > best_gain:
            first = -largest(where(gains == gain, 0.0 - load(_LANE_NUMBERS, 0, LANES), -np.inf))
            best_gain, best_cell, bar = gain, start + int(first), (gain - loss) * _NEARLY
    return best_gain, best_cell
