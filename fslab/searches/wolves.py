"""Grey wolf searches: GWO (Mirjalili et al. 2014), bGWO2 (Emary et al. 2016) and paper B's IGWO.

Our text of paper B lacks its formulas, so IGWO's are reconstructed from the prose. Each is one
function here, and a subclass of `IGWO` can swap any of them. See docs/formulas.md.
"""

import math
from typing import ClassVar

import numpy as np

from fslab.jit import jit
from fslab.objective import Objective
from fslab.searches.base import Elite, PaperBSearch, PopulationSearch
from fslab.searches.settings import SWITCH
from fslab.searches.transfer import sigmoid


@jit
def hunt(positions: np.ndarray, leaders: np.ndarray, a: float, u: np.ndarray) -> np.ndarray:
    """The mean of each wolf's moves towards the three leaders (paper B, formulas 4 to 10)."""
    moved = np.zeros(positions.shape)
    for rank in range(3):
        for wolf in range(len(positions)):
            for unit in range(positions.shape[1]):
                leader = 1.0 * leaders[rank, unit]
                distance = abs(2 * u[rank, 1, wolf, unit] * leader - positions[wolf, unit])
                moved[wolf, unit] += (leader - (2 * a * u[rank, 0, wolf, unit] - a) * distance) / 3
    return moved


@jit
def draw_bits(moved: np.ndarray, u: np.ndarray) -> np.ndarray:
    masks = np.empty(moved.shape, np.bool_)
    for wolf in range(len(moved)):
        for unit in range(moved.shape[1]):
            masks[wolf, unit] = u[wolf, unit] < sigmoid(10 * (moved[wolf, unit] - 0.5))
    return masks


def falling_factor(t: int, T: int) -> float:
    """GWO's convergence factor a, which falls from 2 to 0."""
    return 2 - 2 * t / T


def disturbance_scale(t: int, T: int, u: float) -> float:
    """R (formula 19, reconstructed)."""
    return u * math.sin(math.pi * t / T)


@jit
def disturbance(positions: np.ndarray, scale: float) -> np.ndarray:
    """Each wolf's Q = R (1 + sigma / mean), over its own position (18, 20, 21, reconstructed)."""
    amounts = np.empty(len(positions))
    for wolf, position in enumerate(positions):
        mean = position.mean()
        amounts[wolf] = scale * (1 + position.std() / mean) if mean > 0 else scale
    return amounts


def disturbed(moved: np.ndarray, amounts: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Shift each coordinate by up to its wolf's Q, either way (formula 17, reconstructed)."""
    return moved + amounts[:, None] * (2 * u - 1)


def random_factor(t: int, T: int, u: float) -> float:
    """The convergence factor a (formula 22, reconstructed)."""
    return 2 * u


def oscillating_threshold(t: int, T: int, u: float) -> float:
    """r, above which a position keeps its feature (formulas 23 and 24, reconstructed)."""
    return 0.5 + u * math.sin(t) / math.e


def size_weight(t: int, T: int, final: float) -> float:
    """The weight of the subset's length, 1 - wf (formulas 25 and 26, reconstructed).

    It doubles early on, so that the fitness dips and then rises, as the text describes.
    """
    return final * (1 - (1 - t / T) ** 20 / 2)


class BGWO2(PopulationSearch):
    """GWO's move on bits, squashed into each bit's odds."""

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        masks, leaders = self.random_masks(objective, rng), Elite(objective, 3)
        leaders.judge(masks)
        for t in objective.iterations(self.n_iterations):
            a, u = falling_factor(t, self.n_iterations), rng.random((3, 2, *masks.shape))
            masks = draw_bits(hunt(masks, leaders.agents, a, u), rng.random(masks.shape))
            leaders.judge(masks)


class IGWO(PaperBSearch):
    """Paper B's improved GWO, with a switch for each of its four changes.

    `disturb` is Q, `random_a` is a, `oscillate` is r. `moving_weight` brings the subset's length
    into the fitness, by a weight that grows to the size penalty. With all four off, this is GWO.
    """

    disturbance_scale = staticmethod(disturbance_scale)
    disturbance = staticmethod(disturbance)
    disturbed = staticmethod(disturbed)
    random_factor = staticmethod(random_factor)
    oscillating_threshold = staticmethod(oscillating_threshold)
    size_weight = staticmethod(size_weight)

    allowed: ClassVar = dict.fromkeys(["disturb", "random_a", "oscillate", "moving_weight"], SWITCH)

    def __init__(
        self,
        n_agents: int = 30,
        n_iterations: int = 100,
        disturb: bool = True,
        random_a: bool = True,
        oscillate: bool = True,
        moving_weight: bool = True,
    ) -> None:
        super().__init__(n_agents, n_iterations)
        self.disturb = disturb
        self.random_a = random_a
        self.oscillate = oscillate
        self.moving_weight = moving_weight

    @property
    def size_penalty(self) -> float:  # type: ignore[override]
        return 0.01 if self.moving_weight else 0.0

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        positions, leaders = self.random_positions(objective, rng), Elite(objective, 3)
        T = self.n_iterations
        if self.moving_weight and T:
            objective.reweigh(self.size_weight(0, T, objective.size_penalty))
        leaders.judge(positions)
        for t in objective.iterations(T):
            u_a, u_q, u_r = rng.random(3).tolist()
            a = self.random_factor(t, T, u_a) if self.random_a else falling_factor(t, T)
            moved = hunt(positions, leaders.agents, a, rng.random((3, 2, *positions.shape)))
            if self.disturb and 3 * t > 2 * T:
                amounts = self.disturbance(positions, self.disturbance_scale(t, T, u_q))
                moved = self.disturbed(moved, amounts, rng.random(positions.shape))
            positions = moved.clip(0, 1)
            if self.moving_weight:
                objective.reweigh(self.size_weight(t, T, objective.size_penalty))
            leaders.judge(
                positions, self.oscillating_threshold(t, T, u_r) if self.oscillate else 0.5
            )


class GWO(IGWO):
    """The grey wolf optimiser: positions in [0, 1] keep the features above 0.5."""

    def __init__(self, n_agents: int = 30, n_iterations: int = 100) -> None:
        super().__init__(n_agents, n_iterations, False, False, False, False)
