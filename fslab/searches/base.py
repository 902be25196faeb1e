"""What every search is, and the small steps that several share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from fslab.jit import inline, jit
from fslab.objective import Objective
from fslab.searches.settings import Allowed, Whole


class Search(BaseEstimator):
    """A search hands boolean masks to the objective, which keeps the best; it never sees data.

    Its constructor only stores settings. Update rules take their random draws as arrays named
    `u`, so that each is a pure function, and can be checked by hand.
    """

    size_penalty = 0.01
    allowed: ClassVar[Mapping[str, Allowed]] = {}

    def check_settings(self) -> None:
        """Refuse a setting that is not `allowed`, by the search's class or by one of its bases."""
        allowed: dict[str, Allowed] = {}
        for kind in reversed(type(self).__mro__):
            allowed |= vars(kind).get("allowed", {})
        for name, value in vars(self).items():
            if name in allowed and value not in allowed[name]:
                raise ValueError(
                    f"{type(self).__name__}'s {name} must be {allowed[name]}, not {value!r}."
                )

    def penalty_for(self, n_columns: int) -> float:
        """The beta that `size_penalty="auto"` stands for."""
        return self.size_penalty

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        raise NotImplementedError


class PopulationSearch(Search):
    """A search of `n_agents` for `n_iterations`, by default with paper A's numbers."""

    allowed: ClassVar[Mapping[str, Allowed]] = {"n_agents": Whole(1), "n_iterations": Whole(0)}

    def __init__(self, n_agents: int = 5, n_iterations: int = 70) -> None:
        self.n_agents = n_agents
        self.n_iterations = n_iterations

    def random_positions(self, objective: Objective, rng: np.random.Generator) -> np.ndarray:
        return rng.random((self.n_agents, objective.width))

    def random_masks(self, objective: Objective, rng: np.random.Generator) -> np.ndarray:
        return self.random_positions(objective, rng) > 0.5


class PaperBSearch(PopulationSearch):
    """Paper B's numbers, and its baselines' fitness: accuracy alone."""

    size_penalty = 0.0

    def __init__(self, n_agents: int = 30, n_iterations: int = 100) -> None:
        super().__init__(n_agents, n_iterations)


class Elite:
    """The best `count` agents seen so far, best first; of equals, the earlier.

    It keeps scores and weighs them anew each time, since the size weight may move.
    """

    def __init__(self, objective: Objective, count: int = 1) -> None:
        self._objective, self._count = objective, count
        self._measured: list[tuple[float, int]] = []
        self.agents: Any = None

    def judge(self, agents: np.ndarray, threshold: float = 0.5) -> np.ndarray:
        """Score the units above `threshold`, keep the best, and return each agent's fitness."""
        masks = agents if agents.dtype == bool else agents > threshold
        measured = self._measured + self._objective.measure(masks)
        if self._objective.limits.binding and masks is not agents:
            # Positions follow their repaired masks, or the leaders would stand for other subsets.
            flipped = masks != (agents > threshold)
            agents[flipped] = masks[flipped]
        fitness = [self._objective.weigh(*pair) for pair in measured]
        order = sorted(range(len(fitness)), key=fitness.__getitem__)
        order = (order * self._count)[: self._count]
        pool = agents if self.agents is None else np.concatenate([self.agents, agents])
        self.agents, self._measured = pool.take(order, axis=0), [measured[i] for i in order]
        return np.array(fitness[-len(agents) :])


@inline
def clip(x: float, low: float, high: float) -> float:
    return min(max(x, low), high)


@jit
def keep_improved(
    held: np.ndarray, held_fitness: np.ndarray, new: np.ndarray, fitness: np.ndarray,
    owners: np.ndarray,
) -> None:  # fmt: skip
    """Let each new agent in turn replace its owner in `held`, if it is strictly better."""
    for agent, owner in enumerate(owners):
        if fitness[agent] < held_fitness[owner]:
            held_fitness[owner] = fitness[agent]
            for unit in range(new.shape[1]):
                held[owner, unit] = new[agent, unit]


def roulette(fitness: np.ndarray, u: np.ndarray) -> np.ndarray:
    """An agent for each draw, with odds in proportion to its lead over the worst."""
    scored = np.isfinite(fitness)
    lead = np.where(scored, fitness[scored].max(initial=-np.inf) - np.where(scored, fitness, 0), 0)
    wheel = np.cumsum(lead if lead.any() else np.ones(len(lead)))
    return np.searchsorted(wheel, u * wheel[-1], side="right").clip(max=len(wheel) - 1)
