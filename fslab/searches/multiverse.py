"""The multi-verse optimiser (Mirjalili et al. 2016)."""

import numpy as np

from fslab.jit import jit
from fslab.objective import Objective
from fslab.searches.base import Elite, PaperBSearch, clip, roulette


@jit
def travel(
    positions: np.ndarray, fitness: np.ndarray, donors: np.ndarray, best: np.ndarray,
    progress: float, u: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Take coordinates from `donors` (the worse a universe, the more), then jump near `best`."""
    wormhole_odds, reach = 0.2 + 0.8 * progress, 1 - progress ** (1 / 6)
    squares, moved = 0.0, np.empty_like(positions)
    for value in fitness:
        squares += value * value if np.isfinite(value) else 0.0
    for universe in range(len(positions)):
        inflation = fitness[universe] / np.sqrt(squares)
        for unit in range(positions.shape[1]):
            source = donors[universe, unit] if u[0, universe, unit] < inflation else universe
            x = positions[source, unit]
            if u[1, universe, unit] < wormhole_odds:
                x = best[unit] + reach * (2 * u[2, universe, unit] - 1)
            moved[universe, unit] = clip(x, 0.0, 1.0)
    return moved


class MVO(PaperBSearch):
    """Positions in [0, 1] keep the features above 0.5."""

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        positions, best = self.random_positions(objective, rng), Elite(objective)
        fitness = best.judge(positions)
        for t in objective.iterations(self.n_iterations):
            donors, u = (
                roulette(fitness, rng.random(positions.shape)),
                rng.random((3, *positions.shape)),
            )
            positions = travel(positions, fitness, donors, best.agents[0], t / self.n_iterations, u)
            fitness = best.judge(positions)
