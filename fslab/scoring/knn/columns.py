"""What the k-NN knows of each column before it sees any subset."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import MinMaxScaler

from fslab.jit import inline
from fslab.scoring.folds import Folds
from fslab.simd import where

MAX_GRID = 32_000  # steps to a unit; a finer grid does not fit 16 bits
SAMPLE_ROWS = 128

# How a fold prepares a column. The first three fields are those of `Folds`.
RECIPE = np.dtype(
    [
        ("fill", "f8"),
        ("center", "f8"),
        ("weight", "f8"),
        ("origin", "f8"),  # a prepared value from the middle of the column
        ("extent", "f8"),  # how far from the origin the farthest prepared value is
        ("grid", "i8"),  # prepared values lie whole steps apart, so many to a unit; else 0
    ]
)


class Table(NamedTuple):
    columns: np.ndarray  # (d, n)
    recipes: np.ndarray  # (folds or 1, d)
    targets: np.ndarray  # (n,)


class Subset(NamedTuple):
    """Some columns, as one fold prepares them."""

    columns: np.ndarray  # (d, n) the whole table
    recipes: np.ndarray  # (d,)
    chosen: np.ndarray  # the positions of the subset's columns, in order


def sorted_sample(columns: np.ndarray) -> np.ndarray:
    """Each column's values in some evenly spaced rows, rising, with the gaps last."""
    return np.sort(columns[:, :: -(-columns.shape[1] // SAMPLE_ROWS)], axis=1)


def make_recipes(folds: Folds, sample: np.ndarray, scaler: Any) -> np.ndarray:
    """(folds or 1, d) records of `RECIPE`."""
    least, most = np.fmin.reduce(folds.columns, axis=1), np.fmax.reduce(folds.columns, axis=1)
    median = sample[np.arange(len(sample)), np.count_nonzero(sample == sample, axis=1) // 2]
    middle = np.where(np.isnan(median), folds.fill, median)
    farthest = np.fmax(np.fmax(middle - least, most - middle), abs(folds.fill - middle))

    recipes = np.zeros(folds.weight.shape, RECIPE)
    recipes["fill"], recipes["center"], recipes["weight"] = folds.fill, folds.center, folds.weight
    recipes["origin"] = (middle - folds.center) * folds.weight
    recipes["extent"] = farthest * folds.weight
    if scaler is None or isinstance(scaler, MinMaxScaler):
        is_whole = (sample == np.rint(sample)).all(axis=1)
        likely = folds.columns[is_whole]
        is_whole[is_whole] = (likely == np.rint(likely)).all(axis=1)
        steps = np.rint(1 / np.clip(folds.weight, 1 / MAX_GRID, 1))
        recipes["grid"] = np.where(is_whole & (1 / steps == folds.weight), steps, 0)
    return recipes


@inline
def prepare(values: Any, fill: float, center: float, weight: float) -> Any:
    """`folds.prepared`, for a vector of cells."""
    return (where(values == values, values, fill) - center) * weight


@inline
def list_columns(mask: np.ndarray, chosen: np.ndarray) -> int:
    """Put the mask's columns at the front of `chosen`, which has a spare place, and count them."""
    count = 0
    for column in range(mask.size):
        chosen[np.uint64(count)] = column
        count += mask[column]
    return count
