"""Where things go in the page's charts, as percentages, so that they fit any width.

The template draws them as SVG. Its text then keeps its size on a phone, and nothing is imported.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fslab.evaluation.report.prose import decimals, fixed

MOST_TICKS = 5
TICK_GAP = 9  # per cent of the width: what a label of three digits needs on a phone


class Scale(NamedTuple):
    """Calling it maps `low` to 0 and `high` to 100."""

    low: float
    high: float

    def __call__(self, values: Any) -> Any:
        span = self.high - self.low
        return np.round(100 * (values - self.low) / span, 2) if span else values * 0 + 50


class Curve(NamedTuple):
    points: list[tuple[float, float]]
    band: list[tuple[float, float]]  # one standard error on each side, as a polygon
    choice: tuple[float, float]
    everything: float | None  # the height of the score of all columns
    x_ticks: list[tuple[float, int]]
    y_ticks: list[tuple[float, str]]


def curve(by_size: pd.DataFrame, n_chosen: int, everything: float) -> Curve | None:
    """The score against the number of columns; None if there is no line to draw."""
    by_size = by_size.dropna(axis=1)
    if by_size.shape[1] < 2 or n_chosen not in by_size:
        return None
    sizes, means, errors = by_size.columns.to_numpy(), by_size.mean(), by_size.sem()
    ticks = _round_ticks(np.concatenate([means - errors, means + errors, [everything]]))
    x, y = Scale(sizes[0], sizes[-1]), Scale(ticks[-1], ticks[0])
    labelled = [n_chosen]
    for size in (sizes[0], sizes[-1], *sizes):
        if all(abs(x(size) - x(other)) >= TICK_GAP for other in labelled):
            labelled.append(size)
    places = decimals(ticks[1] - ticks[0], 1)
    return Curve(
        points=points(x(sizes), y(means)),
        band=points(x(sizes), y(means + errors)) + points(x(sizes), y(means - errors))[::-1],
        choice=(x(n_chosen), y(means[n_chosen])),
        everything=None if np.isnan(everything) else y(everything),
        x_ticks=[(x(size), size) for size in sorted(labelled)],
        y_ticks=[(y(tick), fixed(tick, places)) for tick in ticks],
    )


def points(x: Any, y: Any) -> list[tuple[float, float]]:
    return list(zip(x.tolist(), y.tolist(), strict=True))


def _round_ticks(values: np.ndarray) -> np.ndarray:
    """Multiples of 1, 2 or 5 times a power of ten, from below the values to above them."""
    low, high = np.nanmin(values), np.nanmax(values)
    if np.isclose(low, high, atol=0):
        low = high - (abs(high) or 1) / 10
    least = (high - low) / MOST_TICKS
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)
