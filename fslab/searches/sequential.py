"""Searches that add or drop one unit at a time. Of equal moves, the earliest column wins."""

from math import inf
from typing import ClassVar

import numpy as np

from fslab.objective import Objective
from fslab.searches.base import Search
from fslab.searches.settings import Whole


def best_flip(objective: Objective, mask: np.ndarray, units: np.ndarray) -> tuple[int, float]:
    """The unit whose flip scores best, and that score."""
    objective.note()
    scores = np.array([score for score, _ in objective.measure_flips(mask, units)])
    scores[np.isnan(scores)] = -inf
    return units[scores.argmax()], scores.max()


class Forward(Search):
    """Add the most helpful unit, again and again, up to the size limit.

    Without a limit, it gives up after `patience` additions that beat no earlier subset.
    """

    allowed: ClassVar = {"patience": Whole(1)}

    def __init__(self, patience: int = 20) -> None:
        self.patience = patience

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        limits, mask, idle = objective.limits, np.zeros(objective.width, bool), 0
        objective.measure(mask[None], repair=False)
        while limits.binding or idle < self.patience:
            fitting = np.flatnonzero(~mask & (limits.sizes <= limits.largest - limits.size(mask)))
            if not fitting.size:
                return
            record = objective.best_fitness
            added, _ = best_flip(objective, mask, fitting)
            mask[added] = True
            self.reconsider(objective, mask, added)
            idle = 0 if objective.best_fitness < record else idle + 1

    def reconsider(self, objective: Objective, mask: np.ndarray, added: int) -> None:
        """Plain forward search never takes a unit back."""


class Floating(Forward):
    """Forward search that drops earlier units while that sets a record (Pudil et al. 1994)."""

    def reconsider(self, objective: Objective, mask: np.ndarray, added: int) -> None:
        while mask.sum() > 2:
            records = {size: scored.score for size, scored in objective.best_by_size.items()}
            dropped, score = best_flip(objective, mask, np.setdiff1d(np.flatnonzero(mask), added))
            size = objective.limits.size(mask) - objective.limits.sizes[dropped]
            if score <= records.get(size, -inf):
                return
            mask[dropped] = False


class Backward(Search):
    """Drop the least helpful unit, again and again. It must pass through sizes above any limit."""

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        limits, mask = objective.limits, np.ones(objective.width, bool)
        objective.measure(mask[None], repair=False)
        while (
            spare := np.flatnonzero(mask & (limits.sizes <= limits.size(mask) - limits.smallest))
        ).size:
            mask[best_flip(objective, mask, spare)[0]] = False
