"""The default search: good starting points, then a little local search.

Its choices were made on held-out accuracy, which more search does not improve. See docs/auto.md.
"""

import heapq
from itertools import count, product
from math import inf

import numpy as np

from fslab.filters.rankings import consensus
from fslab.limits import Limits
from fslab.objective import Objective
from fslab.searches.base import Search
from fslab.searches.blind import Exhaustive, has_at_most

LONGEST_PREFIX = 128  # beyond which only the whole table is tried
QUEUE_LENGTH = 50_000


class Auto(Search):
    """Enumerate if the budget allows. Otherwise score the prefixes of two rankings, and improve
    the best by adding and dropping single units, taken from the `n_candidates` best ranked.

    The budget is `max_evaluations`, and then the search goes on past local optima. By default it
    suits the table and the model, and the first one ends it. Each column costs `column_cost`.
    """

    def __init__(self, column_cost: float = 0.0005, n_candidates: int = 40) -> None:
        self.column_cost = column_cost
        self.n_candidates = n_candidates

    def penalty_for(self, n_columns: int) -> float:
        """A fixed beta would make each column almost free on a wide table."""
        return self.column_cost * n_columns / (1 + self.column_cost * n_columns)

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        limits, thorough = objective.limits, objective.max_evaluations < inf
        budget = objective.max_evaluations if thorough else objective.affordable
        if has_at_most(limits, budget):
            return Exhaustive(int(budget)).run(objective, rng)
        blend, joint = _orders(objective)
        prefixes = [limits.fill(order, size) for size in _sizes(limits) for order in (blend, joint)]
        starts = np.array([*prefixes, objective.best_mask])
        fitness = objective(starts)
        # With so few rows to so many columns, the best single move is nearly always luck.
        scarce = objective.rankings.n_rows < min(200, objective.width / 5)
        if thorough or not scarce:
            candidates = consensus(blend, joint)[: self.n_candidates]
            _best_first(objective, starts, fitness, candidates, budget, thorough)


def _orders(objective: Objective) -> tuple[np.ndarray, np.ndarray]:
    """The units by the consensus of four rankings, and by neighbourhood component analysis."""
    limits, orders = objective.limits, []
    for name in ("mrmr", "relieff", "trees", "nca"):
        objective.checkpoint()
        orders.append(limits.order_units(objective.rankings.order(name)))
        objective(limits.fill(orders[-1], 1)[None])  # an early answer, should time run out
    return consensus(*orders), orders[-1]


def _sizes(limits: Limits) -> list[int]:
    sizes = [1]
    while sizes[-1] < min(LONGEST_PREFIX, limits.largest):
        sizes.append(max(sizes[-1] + 1, sizes[-1] * 5 // 4))
    return [limits.n_kept + size for size in (*sizes, limits.largest)]


def _best_first(
    objective: Objective, starts: np.ndarray, fitness: np.ndarray, candidates: np.ndarray,
    budget: float, thorough: bool,
) -> None:  # fmt: skip
    """Score the neighbours of the best subset whose neighbours are not yet scored, and repeat."""
    serial = count()
    no_flip = np.zeros(0, int)
    queue = [
        (value, next(serial), mask, no_flip) for value, mask in zip(fitness, starts, strict=True)
    ]
    heapq.heapify(queue)
    expanded = set()
    while queue and objective.n_evaluations < budget:
        value, _, parent, flip = heapq.heappop(queue)
        if value > objective.best_fitness and not thorough:
            return
        mask = parent.copy()
        mask[flip] ^= True
        if mask.tobytes() in expanded:
            continue
        expanded.add(mask.tobytes())
        if len(queue) > 2 * QUEUE_LENGTH:
            queue = heapq.nsmallest(QUEUE_LENGTH, queue)
        objective.note()
        for flips in _moves(objective.limits, mask, candidates):
            flips = (
                flips[: max(0, int(budget - objective.n_evaluations))] if not thorough else flips
            )
            for flip, measured in zip(flips, objective.measure_flips(mask, flips), strict=True):
                new = objective.weigh(*measured)
                if thorough or new < value:
                    heapq.heappush(queue, (new, next(serial), mask, flip))


def _moves(limits: Limits, mask: np.ndarray, candidates: np.ndarray) -> list[np.ndarray]:
    """The allowed single flips, and swaps too where a size limit bars some of those."""
    inside, outside = np.flatnonzero(mask)[-LONGEST_PREFIX:], candidates[~mask[candidates]]
    change = np.where(mask, -limits.sizes, limits.sizes)

    def allowed(flips: np.ndarray) -> np.ndarray:
        sizes = limits.size(mask) + change[flips].sum(axis=1)
        return flips[(limits.smallest <= sizes) & (sizes <= limits.largest)]

    singles = allowed(np.concatenate([outside, inside])[:, None])
    if len(singles) == len(inside) + len(outside):
        return [singles]
    return [singles, allowed(np.array(list(product(outside, inside)), int).reshape(-1, 2))]
