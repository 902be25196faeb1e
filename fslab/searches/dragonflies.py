"""The binary dragonfly algorithm (Mirjalili 2016)."""

from typing import ClassVar

import numpy as np

from fslab.jit import jit
from fslab.objective import Objective
from fslab.searches.base import Elite, PopulationSearch, clip
from fslab.searches.transfer import TRANSFER_NAME, TRANSFERS, next_bit

MAX_STEP = 6.0


@jit
def dart(
    masks: np.ndarray, steps: np.ndarray, food: np.ndarray, enemy: np.ndarray, progress: float,
    transfer: int, u_weights: np.ndarray, u: np.ndarray,
) -> None:  # fmt: skip
    """Update `steps`, and flip bits of `masks`. Every other dragonfly counts as a neighbour."""
    inertia, swarming = 0.9 - 0.5 * progress, max(0.0, 0.1 - 0.2 * progress)
    s, a, c = 2 * u_weights[0] * swarming, 2 * u_weights[1] * swarming, 2 * u_weights[2] * swarming
    f, e, others = 2 * u_weights[3], swarming, max(len(masks) - 1, 1)
    for unit in range(masks.shape[1]):
        all_bits = all_steps = 0.0
        for agent in range(len(masks)):
            all_bits += masks[agent, unit]
            all_steps += steps[agent, unit]
        for agent in range(len(masks)):
            x, step = int(masks[agent, unit]), steps[agent, unit]
            offset = all_bits - x - others * x
            separation, alignment, cohesion = -offset, (all_steps - step) / others, offset / others
            step = inertia * step + s * separation + a * alignment + c * cohesion
            step = clip(step + f * (food[unit] - x) + e * (enemy[unit] + x), -MAX_STEP, MAX_STEP)
            steps[agent, unit] = step
            masks[agent, unit] = next_bit(step, masks[agent, unit], transfer, u[agent, unit])


class BDA(PopulationSearch):
    """The food is the best mask so far, and the enemy is the worst."""

    allowed: ClassVar = {"transfer": TRANSFER_NAME}

    def __init__(self, n_agents: int = 5, n_iterations: int = 70, transfer: str = "v3") -> None:
        super().__init__(n_agents, n_iterations)
        self.transfer = transfer

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        masks, food = self.random_masks(objective, rng), Elite(objective)
        fitness, steps = food.judge(masks), self.random_masks(objective, rng).astype(float)
        enemy, enemy_fitness = masks[0], -np.inf
        transfer = TRANSFERS[self.transfer]
        for t in objective.iterations(self.n_iterations):
            worst = fitness.argmax()
            if fitness[worst] > enemy_fitness:
                enemy, enemy_fitness = masks[worst].copy(), fitness[worst]
            draws = rng.random(4), rng.random(masks.shape)
            dart(masks, steps, food.agents[0], enemy, t / self.n_iterations, transfer, *draws)
            fitness = food.judge(masks)
