"""A family's path: its ranking of the columns, and how each prefix does on held-out rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fslab.problem.splits import Split

TOLERANCE = 0.01  # a prefix is good enough if its error is within this share of the best
SHARE_OF_GAIN = 0.03  # and if it gives up at most this share of the gain over a blind guess


class Sample(NamedTuple):
    """The rows that a path is traced on. A *unit* is some columns that are in or out together."""

    X: np.ndarray  # (n, d) float64: numbers with their gaps, and indicators for text
    units: np.ndarray  # (d,) each column's unit, from 0; -1 for a column that is always in
    targets: np.ndarray  # (n,) float64: values, or positions in the sorted classes
    n_classes: int  # 0 for regression
    weights: np.ndarray | None
    splits: Sequence[Split]  # they may overlap, or leave rows out, as forward folds do
    sizes: np.ndarray  # the numbers of units worth trying, rising


class Path(NamedTuple):
    """The ranking is redone inside each fold for `answers`, so that they do not flatter."""

    order: np.ndarray  # every unit, best first, ranked on all rows
    sizes: np.ndarray  # the sample's sizes; a path may skip some, or stop once more cannot help
    answers: np.ndarray  # (sizes, outputs, the splits' test rows): probabilities or predictions
    settings: dict[str, Any]  # for the family's model, such as its regularisation
    leeway: float = 1.0  # how many times the usual tolerance a prefix may be from the best


def prefix_sizes(longest: int) -> np.ndarray:
    """Every size up to 8, then steps of a quarter, and `longest` itself."""
    sizes = [1]
    while sizes[-1] < longest:
        sizes.append(min(max(sizes[-1] + 1, sizes[-1] * 5 // 4), longest))
    return np.array(sizes)


def tolerance(least: float, blind: float) -> float:
    """A rise in error too small to matter, given the least error and that of a blind guess.

    Where little can be predicted, as with rare events, 1% of the error is much of the gain.
    """
    return (
        TOLERANCE * least
        if least >= blind
        else min(TOLERANCE * least, SHARE_OF_GAIN * (blind - least))
    )


def shortest_good_enough(errors: np.ndarray, blind: float = np.inf, leeway: float = 1.0) -> int:
    """The position of the first prefix whose held-out error is nearly the least."""
    least = np.nanmin(errors)
    return int(np.argmax(errors <= least + leeway * tolerance(least, blind)))
