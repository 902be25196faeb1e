"""The binary bat algorithm (Nakamura et al. 2012)."""

from typing import ClassVar

import numpy as np

from fslab.jit import jit
from fslab.objective import Objective
from fslab.searches.base import Elite, PopulationSearch
from fslab.searches.transfer import TRANSFER_NAME, TRANSFERS, next_bit, sigmoid

MAX_FREQUENCY = 2.0
ADAPTATION = 0.9


@jit
def echolocate(
    masks: np.ndarray, velocity: np.ndarray, best: np.ndarray, pulse_rate: np.ndarray,
    loudness: float, transfer: int, u_bats: np.ndarray, u: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Update `velocity` and propose a mask for each bat: by flight, or by a walk around `best`."""
    proposals = np.empty_like(masks)
    for bat in range(len(masks)):
        frequency, walks = MAX_FREQUENCY * u_bats[0, bat], u_bats[1, bat] > pulse_rate[bat]
        for unit in range(masks.shape[1]):
            bit, draw = masks[bat, unit], u[1, bat, unit]
            # Best less own: under a sigmoid, the opposite sign drives bits away from the best.
            velocity[bat, unit] += (int(best[unit]) - int(bit)) * frequency
            if walks:
                walk = best[unit] + (2 * u[0, bat, unit] - 1) * loudness
                proposals[bat, unit] = draw < sigmoid(walk)
            else:
                proposals[bat, unit] = next_bit(velocity[bat, unit], bit, transfer, draw)
    return proposals


class BBA(PopulationSearch):
    """A bat that accepts a better mask grows quieter, and walks around the best less often."""

    allowed: ClassVar = {"transfer": TRANSFER_NAME}

    def __init__(self, n_agents: int = 5, n_iterations: int = 70, transfer: str = "s2") -> None:
        super().__init__(n_agents, n_iterations)
        self.transfer = transfer

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        masks, best, n = self.random_masks(objective, rng), Elite(objective), self.n_agents
        fitness, velocity = best.judge(masks), np.zeros(masks.shape)
        loudness, top_rate = 1 + rng.random(n), rng.random(n)
        pulse_rate = top_rate.copy()
        transfer = TRANSFERS[self.transfer]
        for t in objective.iterations(self.n_iterations):
            draws = rng.random((2, n)), rng.random((2, *masks.shape))
            new = echolocate(
                masks, velocity, best.agents[0], pulse_rate, loudness.sum() / n, transfer, *draws
            )
            new_fitness = best.judge(new)
            for bat in np.flatnonzero((new_fitness < fitness) & (rng.random(n) < loudness)):
                masks[bat], fitness[bat] = new[bat], new_fitness[bat]
                loudness[bat] *= ADAPTATION
                pulse_rate[bat] = top_rate[bat] * (1 - np.exp(-ADAPTATION * t))
