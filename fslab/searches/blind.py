"""The two searches that learn nothing as they go: random and exhaustive."""

from collections.abc import Iterator
from itertools import chain, combinations, islice
from math import comb, inf
from typing import ClassVar

import numpy as np

from fslab.limits import Limits
from fslab.objective import BATCH_CELLS, Objective
from fslab.searches.base import PopulationSearch, Search
from fslab.searches.settings import Whole


class RandomSearch(PopulationSearch):
    """As many coin-toss subsets as a swarm of this size would try."""

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        objective(self.random_masks(objective, rng))
        for _ in objective.iterations(self.n_iterations):
            objective(rng.random((self.n_agents, objective.width)) > 0.5)


def unit_counts(limits: Limits) -> range:
    """How many units an allowed subset may have."""
    sizes = np.sort(limits.sizes, kind="stable")
    most, least = (limits.n_kept + np.cumsum([0, *order]) for order in (sizes[::-1], sizes))
    return range(np.searchsorted(most, limits.smallest), np.searchsorted(least, limits.largest + 1))


def has_at_most(limits: Limits, n_subsets: float) -> bool:
    """Whether enumeration would try `n_subsets` at most."""
    for count in unit_counts(limits):
        n_subsets -= min(comb(limits.n_units, count), 1 << 100)
        if n_subsets < 0:
            return False
    return True


class Exhaustive(Search):
    """Every allowed subset, the smaller first. Uncapped, more than `max_subsets` is refused."""

    allowed: ClassVar = {"max_subsets": Whole(0)}

    def __init__(self, max_subsets: int = 1 << 24) -> None:
        self.max_subsets = max_subsets

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        limits = objective.limits
        capped = objective.deadline < inf or objective.max_evaluations <= self.max_subsets
        if not capped and not has_at_most(limits, self.max_subsets):
            raise ValueError(
                f"Exhaustive search over {objective.width} columns has too many subsets: more than "
                f"{self.max_subsets:,}. Set max_features, or choose another search."
            )
        for count in unit_counts(limits):
            objective.note()
            for masks in _all_masks(objective.width, count):
                objective.measure(masks[limits.allows(masks)])


def _all_masks(width: int, count: int) -> Iterator[np.ndarray]:
    subsets, step = combinations(range(width), count), min(BATCH_CELLS // width + 1, 4096)
    while batch := list(islice(subsets, step)):
        units = np.fromiter(chain.from_iterable(batch), int).reshape(len(batch), count)
        masks = np.zeros((len(batch), width), bool)
        np.put_along_axis(masks, units, True, axis=1)
        yield masks
