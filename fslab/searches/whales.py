"""The whale optimisation algorithm (Mirjalili and Lewis 2016)."""

import numpy as np

from fslab.jit import jit
from fslab.objective import Objective
from fslab.searches.base import Elite, PaperBSearch, clip


@jit
def swim(positions: np.ndarray, best: np.ndarray, progress: float, u: np.ndarray) -> np.ndarray:
    """Encircle the best or a random whale, or spiral in on the best; five draws to a whale."""
    a, moved = 2 - 2 * progress, np.empty_like(positions)
    for whale in range(len(positions)):
        A, C, spirals = 2 * a * u[whale, 0] - a, 2 * u[whale, 1], u[whale, 2] >= 0.5
        turn = 1 - (2 + progress) * u[whale, 3]
        spiral = np.exp(turn) * np.cos(2 * np.pi * turn)
        prey = positions[int(u[whale, 4] * len(positions))] if abs(A) >= 1 else best
        for unit, x in enumerate(positions[whale]):
            if spirals:
                target = abs(best[unit] - x) * spiral + best[unit]
            else:
                target = prey[unit] - A * abs(C * prey[unit] - x)
            moved[whale, unit] = clip(target, 0.0, 1.0)
    return moved


class WOA(PaperBSearch):
    """Positions in [0, 1] keep the features above 0.5."""

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        positions, best = self.random_positions(objective, rng), Elite(objective)
        best.judge(positions)
        for t in objective.iterations(self.n_iterations):
            u = rng.random((self.n_agents, 5))
            positions = swim(positions, best.agents[0], t / self.n_iterations, u)
            best.judge(positions)
