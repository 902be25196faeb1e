"""Genetic algorithms: paper A's BGA, and the classic one that paper B compares with."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from fslab.jit import jit
from fslab.objective import Objective
from fslab.searches.base import PaperBSearch, PopulationSearch, keep_improved, roulette
from fslab.searches.settings import PROBABILITY, Allowed, Whole


@jit
def breed(
    masks: np.ndarray, fitness: np.ndarray, crossover: float, mutation: float, u: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One generation's children, and the parent that each may replace (paper A, section 3).

    Parents come from the better half. A row of `u` is one mating: two parents, whether they cross
    at the midpoint, whether there is a mutant, its parent, and then each of its sites.
    """
    n_agents, width = masks.shape
    pool = np.empty(n_agents, np.int64)
    for agent in range(n_agents):
        rank = 0
        for other in range(n_agents):
            rank += (fitness[other], other) < (fitness[agent], agent)
        pool[rank] = agent
    half, count = (n_agents + 1) // 2, 0
    children, parents = np.empty((3 * len(u), width), np.bool_), np.empty(3 * len(u), np.int64)
    for draws in u:
        first, second = pool[int(draws[0] * half)], pool[int(draws[1] * half)]
        if draws[2] < crossover:
            for head, tail in ((first, second), (second, first)):
                for unit in range(width):
                    children[count, unit] = masks[head if unit < width // 2 else tail, unit]
                parents[count] = head
                count += 1
        if draws[3] < mutation:
            parents[count] = parent = pool[int(draws[4] * half)]
            for unit in range(width):
                children[count, unit] = masks[parent, unit]
            for draw in draws[5:]:
                children[count, int(draw * width)] = not masks[parent, int(draw * width)]
            count += 1
    return children[:count], parents[:count]


class BGA(PopulationSearch):
    """Paper A's binary genetic algorithm: a child replaces its parent only if it is better."""

    allowed: ClassVar[Mapping[str, Allowed]] = {
        "crossover": PROBABILITY,
        "mutation": PROBABILITY,
        "n_sites": Whole(0),
    }

    def __init__(
        self,
        n_agents: int = 5,
        n_iterations: int = 70,
        crossover: float = 0.95,
        mutation: float = 0.05,
        n_sites: int = 2,
    ) -> None:
        super().__init__(n_agents, n_iterations)
        self.crossover = crossover
        self.mutation = mutation
        self.n_sites = n_sites

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        masks = self.random_masks(objective, rng)
        fitness = objective(masks)
        for _ in objective.iterations(self.n_iterations):
            self.evolve(masks, fitness, objective, rng)

    def evolve(
        self, masks: np.ndarray, fitness: np.ndarray, objective: Objective, rng: np.random.Generator
    ) -> None:
        """One generation, in place."""
        u = rng.random((len(masks) // 2, 5 + self.n_sites))
        children, parents = breed(masks, fitness, float(self.crossover), float(self.mutation), u)
        keep_improved(masks, fitness, children, objective(children), parents)


@jit
def cross_and_mutate(
    parents: np.ndarray, crossover: float, mutation: float, u_pairs: np.ndarray, u: np.ndarray
) -> np.ndarray:
    """Cross neighbouring parents at one random point, then flip each bit with odds `mutation`."""
    n_agents, width = parents.shape
    children = np.empty_like(parents)
    for agent in range(n_agents):
        mate, (crosses, point) = min(agent ^ 1, n_agents - 1), u_pairs[agent // 2]
        cut = 1 + int(point * (width - 1)) if crosses < crossover else width
        for unit in range(width):
            inherited = parents[agent if unit < cut else mate, unit]
            children[agent, unit] = inherited != (u[agent, unit] < mutation)
    return children


class GA(PaperBSearch):
    """Roulette selection; the best of parents and children survive."""

    allowed: ClassVar = {"crossover": PROBABILITY, "mutation": PROBABILITY}

    def __init__(
        self,
        n_agents: int = 30,
        n_iterations: int = 100,
        crossover: float = 0.8,
        mutation: float = 0.01,
    ) -> None:
        super().__init__(n_agents, n_iterations)
        self.crossover = crossover
        self.mutation = mutation

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        masks = self.random_masks(objective, rng)
        fitness, n = objective(masks), self.n_agents
        for _ in objective.iterations(self.n_iterations):
            parents = masks[roulette(fitness, rng.random(n))]
            draws = rng.random(((n + 1) // 2, 2)), rng.random(masks.shape)
            children = cross_and_mutate(
                parents, float(self.crossover), float(self.mutation), *draws
            )
            fitness = np.concatenate([fitness, objective(children)])
            survivors = np.argsort(fitness, kind="stable")[:n]
            masks, fitness = np.concatenate([masks, children])[survivors], fitness[survivors]
