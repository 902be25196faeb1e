"""Paper A's binary particle swarm, and its two hybrids with the genetic algorithm."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from fslab.jit import jit
from fslab.objective import Objective
from fslab.searches.base import PopulationSearch, clip, keep_improved
from fslab.searches.genetic import BGA
from fslab.searches.settings import Allowed, Number
from fslab.searches.transfer import TRANSFER_NAME, TRANSFERS, next_bit


@jit
def fly(
    masks: np.ndarray, velocity: np.ndarray, personal: np.ndarray, leader: int,
    w: float, c1: float, c2: float, v_max: float, transfer: int, u: np.ndarray,
) -> None:  # fmt: skip
    """Update `velocity` by paper A's Eq. 8, and redraw `masks` by its Eq. 10."""
    for agent in range(len(masks)):
        for unit in range(masks.shape[1]):
            x = int(masks[agent, unit])
            v = w * velocity[agent, unit]
            v += c1 * u[0, agent, unit] * (personal[agent, unit] - x)
            v += c2 * u[1, agent, unit] * (personal[leader, unit] - x)
            velocity[agent, unit] = v = clip(v, -v_max, v_max)
            masks[agent, unit] = next_bit(v, masks[agent, unit], transfer, u[2, agent, unit])


class Swarm:
    """The particles, each one's best so far, and which of those is the global best."""

    def __init__(self, masks: np.ndarray, fitness: np.ndarray) -> None:
        self.masks, self.fitness, self.velocity = masks, fitness, np.zeros(masks.shape)
        self.personal, self.personal_fitness = masks.copy(), fitness.copy()
        self.leader = int(fitness.argmin())

    def remember(self) -> None:
        self.leader = _remember(
            self.personal, self.personal_fitness, self.masks, self.fitness, self.leader
        )


@jit
def _remember(
    personal: np.ndarray, records: np.ndarray, masks: np.ndarray, fitness: np.ndarray, leader: int
) -> int:
    """Update the personal bests, and return the leader, who must be beaten to be replaced."""
    record = records[leader]
    keep_improved(personal, records, masks, fitness, np.arange(len(masks)))
    for agent in range(len(records)):
        if records[agent] < record:
            leader, record = agent, records[agent]
    return leader


class EPSO(PopulationSearch):
    """Binary particle swarm optimisation with falling inertia. Paper A's `transfer` is "s2"."""

    allowed: ClassVar[Mapping[str, Allowed]] = {
        **dict.fromkeys(["w_max", "w_min", "c1", "c2", "v_max"], Number(0)),
        "transfer": TRANSFER_NAME,
    }

    def __init__(
        self,
        n_agents: int = 5,
        n_iterations: int = 70,
        w_max: float = 0.9,
        w_min: float = 0.4,
        c1: float = 2.0,
        c2: float = 2.0,
        v_max: float = 6.0,
        transfer: str = "s2",
    ) -> None:
        super().__init__(n_agents, n_iterations)
        self.w_max = w_max
        self.w_min = w_min
        self.c1 = c1
        self.c2 = c2
        self.v_max = v_max
        self.transfer = transfer

    def check_settings(self) -> None:
        super().check_settings()
        if self.w_min > self.w_max:
            raise ValueError(f"{type(self).__name__} needs w_min <= w_max.")

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        masks = self.random_masks(objective, rng)
        swarm = Swarm(masks, objective(masks))
        for t in objective.iterations(self.n_iterations):
            self.step(swarm, t, objective, rng)

    def step(self, swarm: Swarm, t: int, objective: Objective, rng: np.random.Generator) -> None:
        w = self.w_max - (t - 1) * (self.w_max - self.w_min) / self.n_iterations  # Eq. 9, from 0
        constants = w, float(self.c1), float(self.c2), float(self.v_max), TRANSFERS[self.transfer]
        u = rng.random((3, *swarm.masks.shape))
        fly(swarm.masks, swarm.velocity, swarm.personal, swarm.leader, *constants, u)
        swarm.fitness = objective(swarm.masks)
        swarm.remember()


class HBGEPSO(EPSO, BGA):
    """Paper A's hybrid: in each iteration, one generation of BGA and then one move of EPSO.

    A particle keeps its velocity and personal best, and takes a child's place only if it is better.
    """

    def __init__(
        self,
        n_agents: int = 5,
        n_iterations: int = 70,
        crossover: float = 0.95,
        mutation: float = 0.05,
        n_sites: int = 2,
        w_max: float = 0.9,
        w_min: float = 0.4,
        c1: float = 2.0,
        c2: float = 2.0,
        v_max: float = 6.0,
        transfer: str = "s2",
    ) -> None:
        EPSO.__init__(self, n_agents, n_iterations, w_max, w_min, c1, c2, v_max, transfer)
        BGA.__init__(self, n_agents, n_iterations, crossover, mutation, n_sites)

    def step(self, swarm: Swarm, t: int, objective: Objective, rng: np.random.Generator) -> None:
        self.evolve(swarm.masks, swarm.fitness, objective, rng)
        swarm.remember()
        EPSO.step(self, swarm, t, objective, rng)


class HBEPSOG(HBGEPSO):
    """The same two steps in the other order."""

    def step(self, swarm: Swarm, t: int, objective: Objective, rng: np.random.Generator) -> None:
        EPSO.step(self, swarm, t, objective, rng)
        self.evolve(swarm.masks, swarm.fitness, objective, rng)
        swarm.remember()
