"""Cuckoo search (Yang and Deb 2009)."""

from math import gamma, pi, sin
from typing import ClassVar

import numpy as np

from fslab.jit import jit
from fslab.objective import Objective
from fslab.searches.base import Elite, PaperBSearch, clip
from fslab.searches.settings import PROBABILITY, Number

BETA = 1.5
SIGMA = (
    gamma(1 + BETA) * sin(pi * BETA / 2) / (gamma((1 + BETA) / 2) * BETA * 2 ** ((BETA - 1) / 2))
) ** (1 / BETA)


@jit
def levy_flight(nests: np.ndarray, best: np.ndarray, scale: float, z: np.ndarray) -> np.ndarray:
    """Mantegna's Lévy steps from the normal draws `z`, scaled by the distance to `best`."""
    moved = np.empty_like(nests)
    for nest in range(len(nests)):
        for unit, x in enumerate(nests[nest]):
            step = SIGMA * z[0, nest, unit] / abs(z[1, nest, unit]) ** (1 / BETA)
            moved[nest, unit] = clip(
                x + scale * step * (x - best[unit]) * z[2, nest, unit], 0.0, 1.0
            )
    return moved


@jit
def rebuild(
    nests: np.ndarray, first: np.ndarray, second: np.ndarray, length: float, discovery: float,
    u: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Step along the difference of two nests; as in the authors' code, where `u > discovery`."""
    moved = np.empty_like(nests)
    for nest in range(len(nests)):
        for unit, x in enumerate(nests[nest]):
            step = length * (nests[first[nest], unit] - nests[second[nest], unit])
            moved[nest, unit] = clip(x + step * (u[nest, unit] > discovery), 0.0, 1.0)
    return moved


class CS(PaperBSearch):
    """Two proposals for each nest and iteration; each is kept if it is no worse."""

    allowed: ClassVar = {"discovery": PROBABILITY, "step_scale": Number(0)}

    def __init__(
        self,
        n_agents: int = 30,
        n_iterations: int = 100,
        discovery: float = 0.25,
        step_scale: float = 0.01,
    ) -> None:
        super().__init__(n_agents, n_iterations)
        self.discovery = discovery
        self.step_scale = step_scale

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        nests, best, n = self.random_positions(objective, rng), Elite(objective), self.n_agents
        fitness = best.judge(nests)

        def settle(proposals: np.ndarray) -> None:
            new_fitness = best.judge(proposals)
            kept = new_fitness <= fitness
            nests[kept], fitness[kept] = proposals[kept], new_fitness[kept]

        for _ in objective.iterations(self.n_iterations):
            z = rng.standard_normal((3, *nests.shape))
            settle(levy_flight(nests, best.agents[0], float(self.step_scale), z))
            pairs, length = (rng.permutation(n), rng.permutation(n)), rng.random()
            settle(rebuild(nests, *pairs, length, float(self.discovery), rng.random(nests.shape)))
