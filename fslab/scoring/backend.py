"""The seam between models and metrics: a back end answers for a model, and a metric scores that."""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from fslab.scoring.folds import Folds, Preparation

Checkpoint = Callable[[], None]  # called often during long work; it raises to stop that work

# In a subset's first answer: the kernel cannot vouch for this subset, so scikit-learn fits it.
HAND_OVER = np.inf


def carry_on() -> None:
    """The checkpoint of a caller that never stops early."""


class Need(Enum):
    """What a metric asks of a model. Each value is the name of scikit-learn's method."""

    PREDICTIONS = "predict"  # one output: a number, or a position in the sorted classes
    PROBABILITIES = "predict_proba"  # an output for each class; 0 for one that a fold never saw
    DECISIONS = "decision_function"  # two classes only; one output, which favours the second


class Request(NamedTuple):
    """What a back end is asked to reproduce."""

    model: Any  # the last step of the user's pipeline
    preparation: Preparation  # the steps before it
    need: Need
    targets: np.ndarray  # (n,) float64: values, or positions in `classes`
    classes: np.ndarray | None  # None for regression
    weights: np.ndarray | None  # (n,) float64, for the model's `fit`; None if it takes none


class Backend:
    """A compiled model. It gives scikit-learn's answers, for many subsets of columns at once.

    Several threads may call one instance, and it may be pickled.
    """

    takes_gaps = False  # whether NaN may reach the model itself

    @classmethod
    def serves(cls, request: Request) -> bool:
        """Whether every setting of the request is implemented exactly."""
        raise NotImplementedError

    def __init__(self, request: Request, folds: Folds) -> None:
        raise NotImplementedError

    def cost(self, width: int) -> float:
        """Roughly the nanoseconds for one subset of `width` columns, from sizes, never a clock."""
        raise NotImplementedError

    def __call__(self, masks: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
        """A C-ordered (masks, outputs, entries of `folds.test`) array of float64 answers.

        A mask's first answer is NaN if its fit failed, or `HAND_OVER`. No mask is empty.
        """
        raise NotImplementedError
