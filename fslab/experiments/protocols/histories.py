"""A search's history, saved as the few iterations at which it changes."""

from collections.abc import Sequence

import numpy as np


def to_steps(history: np.ndarray) -> list[tuple[int, float]]:
    """The pairs (iteration, value) at which a history changes, to five decimals."""
    values = np.round(history, 5)
    return [(int(t), float(values[t])) for t in np.flatnonzero(np.diff(values, prepend=np.nan))]


def from_steps(steps: Sequence[Sequence[float]], iterations: int) -> np.ndarray:
    """The value at the start and after each iteration."""
    starts, values = np.transpose(steps)
    return values[np.searchsorted(starts, np.arange(iterations + 1), side="right") - 1]
