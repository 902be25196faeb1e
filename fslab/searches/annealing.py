"""Simulated annealing of one mask."""

import math
from typing import ClassVar

import numpy as np

from fslab.jit import jit
from fslab.objective import Objective
from fslab.searches.base import PaperBSearch
from fslab.searches.settings import Number


@jit
def nudge(mask: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Add a unit, drop one, or swap two, with equal odds; as a batch of one mask."""
    move, n_in = int(3 * u[0]), mask.sum()
    to_add = int(u[1] * (mask.size - n_in)) if move != 1 else -1
    to_drop = int(u[2] * n_in) if move != 0 else -1
    moved, seen_in = np.empty((1, mask.size), np.bool_), 0
    for unit in range(mask.size):
        moved[0, unit] = seen_in != to_drop if mask[unit] else unit - seen_in == to_add
        seen_in += mask[unit]
    return moved


class SA(PaperBSearch):
    """`n_agents` Metropolis moves at each temperature, to match a swarm's evaluations.

    The temperature falls geometrically from `hot` to `cold`, which are on the fitness's scale.
    """

    allowed: ClassVar = {"hot": Number(0), "cold": Number(0)}

    def __init__(
        self, n_agents: int = 30, n_iterations: int = 100, hot: float = 0.01, cold: float = 0.0001
    ) -> None:
        super().__init__(n_agents, n_iterations)
        self.hot = hot
        self.cold = cold

    def check_settings(self) -> None:
        super().check_settings()
        if not 0 < self.cold <= self.hot:
            raise ValueError("SA needs 0 < cold <= hot.")

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        masks = self.random_masks(objective, rng)
        start = objective(masks)
        mask, fitness = masks[start.argmin()], float(start.min())
        for t in objective.iterations(self.n_iterations):
            temperature = self.hot * (self.cold / self.hot) ** (t / self.n_iterations)
            for u in rng.random((self.n_agents, 4)):
                proposal = nudge(mask, u)
                new = objective.weigh(*objective.measure(proposal)[0])
                if new <= fitness or u[3] < math.exp((fitness - new) / temperature):
                    mask, fitness = proposal[0], new
