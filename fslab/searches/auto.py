"""The default search: good starting points, then a little local search.

Its choices were made on held-out accuracy, which more search does not improve. See docs/auto.md.
"""

import heapq
from collections.abc import Iterator
from itertools import count, product, starmap
from math import inf, isfinite
from typing import ClassVar

import numpy as np

from fslab.filters.guides import LONGEST_PREFIX, Guide
from fslab.filters.paths import prefix_sizes
from fslab.filters.rankings import consensus
from fslab.limits import Limits
from fslab.objective import Objective
from fslab.searches.base import Search
from fslab.searches.blind import Exhaustive, has_at_most
from fslab.searches.settings import Number, Whole

COLUMN_COST = 0.0005
SHARE_FOR_SHORTER = 4  # one part in this many of the budget goes to prefixes shorter than a guide's
MAX_SEEN = 50_000
EXPLORED_PER_JUMP = 3
JUMPS = 10


class Auto(Search):
    """Enumerate if the budget allows. Otherwise score the prefixes of two rankings, and improve
    the best by adding and dropping single units, taken from the `n_candidates` best ranked.

    The budget is `max_evaluations`, and then the search goes on past local optima. By default it
    suits the table and the model, and the first one ends it. Each column costs `column_cost`.
    """

    allowed: ClassVar = {"column_cost": Number(0), "n_candidates": Whole(0)}

    def __init__(self, column_cost: float = COLUMN_COST, n_candidates: int = 40) -> None:
        self.column_cost = column_cost
        self.n_candidates = n_candidates

    def penalty_for(self, n_columns: int) -> float:
        """A fixed beta would make each column almost free on a wide table."""
        return self.column_cost * n_columns / (1 + self.column_cost * n_columns)

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        limits, thorough = objective.limits, objective.max_evaluations < inf
        budget = objective.max_evaluations if thorough else objective.affordable
        guide = objective.rankings.guide
        if guide is not None and not thorough:
            return _follow(objective, guide, guide.is_final and self.column_cost == COLUMN_COST)
        if has_at_most(limits, budget):
            return Exhaustive(int(budget)).run(objective, rng)
        orders = _orders(objective) if guide is None else (guide.order,)
        sizes = (
            _sizes(limits)
            if guide is None
            else [int(limits.size(guide.prefix(limits))), *_sizes(limits)]
        )
        if not thorough:
            sizes = _thinned(sorted(set(sizes)), max(int(budget) // len(orders), 2))
        prefixes = [limits.fill(order, size) for size in sizes for order in orders]
        starts = np.array([*prefixes, objective.best_mask])
        fitness = objective(starts)
        # With so few rows to so many columns, the best single move is nearly always luck.
        if not thorough and objective.rankings.n_rows < min(200, objective.width / 5):
            return
        terrain = _Terrain(objective, consensus(*orders)[: self.n_candidates], budget)
        terrain.climb(starts[fitness.argmin()], fitness.min())
        while thorough and terrain.explore():
            terrain.jump(rng)


def _follow(objective: Objective, guide: Guide, is_final: bool) -> None:
    """Score the guide's prefix, and shorter ones. A longer one would win by luck alone.

    After a final guide, the shorter ones only show what they would cost.
    """
    limits = objective.limits
    prefix = guide.prefix(limits)
    width = int(limits.size(prefix))
    if isfinite(objective(prefix[None])[0]) and is_final:
        objective.limits = limits.at_least(width)
    objective.note()
    shorter = [size for size in _sizes(limits) if size < width]
    for size in _thinned(shorter, objective.affordable // SHARE_FOR_SHORTER):
        objective.measure(limits.fill(guide.order, size)[None], repair=False)


def _thinned(sizes: list[int], count: int) -> list[int]:
    """At most `count` of the sizes, evenly spread."""
    places = np.linspace(0, len(sizes) - 1, min(count, len(sizes))).round()
    return [sizes[int(place)] for place in places]


def _orders(objective: Objective) -> tuple[np.ndarray, np.ndarray]:
    """The units by the consensus of four rankings, and by neighbourhood component analysis."""
    limits, orders = objective.limits, []
    for name in ("mrmr", "relieff", "trees", "nca"):
        objective.checkpoint()
        orders.append(limits.order_units(objective.rankings.order(name)))
        objective(limits.fill(orders[-1], 1)[None])  # an early answer, should time run out
    return consensus(*orders), orders[-1]


def _sizes(limits: Limits) -> list[int]:
    sizes = prefix_sizes(min(LONGEST_PREFIX, limits.largest)).tolist()
    return [min(limits.n_kept + size, limits.largest) for size in (*sizes, limits.largest)]


class _Terrain:
    """Local search by single moves among the `candidates`, which expands no subset twice."""

    def __init__(self, objective: Objective, candidates: np.ndarray, budget: float) -> None:
        self._objective = objective
        self._candidates = candidates
        self._budget = budget
        self._expanded: set[bytes] = set()
        self._seen: list[tuple[float, int, np.ndarray, np.ndarray]] = []  # a heap of neighbours
        self._serial = count()

    def climb(self, mask: np.ndarray, fitness: float) -> None:
        """Move to the best neighbour for as long as that helps."""
        while mask.tobytes() not in self._expanded:
            self._expanded.add(mask.tobytes())
            self._objective.note()
            parent = mask
            for flips in _moves(self._objective.limits, parent, self._candidates):
                for flip, new in self._score(parent, flips):
                    heapq.heappush(self._seen, (new, next(self._serial), parent, flip))
                    if new < fitness:
                        mask, fitness = _flipped(parent, flip), new

    def explore(self) -> bool:
        """Climb from the best few subsets seen in passing; False if none is left."""
        if len(self._seen) > 2 * MAX_SEEN:
            self._seen = heapq.nsmallest(MAX_SEEN, self._seen)
        goal = len(self._expanded) + EXPLORED_PER_JUMP
        while self._seen and len(self._expanded) < goal:
            fitness, _, parent, flip = heapq.heappop(self._seen)
            self.climb(_flipped(parent, flip), fitness)
        return bool(self._seen) and self._objective.n_evaluations < self._budget

    def jump(self, rng: np.random.Generator) -> None:
        """Climb from the best of some far subsets, in case the rankings led to the wrong hill."""
        best = self._objective.best_mask
        odds = np.zeros(len(best))
        odds[self._candidates] = min(
            0.5, 0.5 * best.sum() / max(1, (~best[self._candidates]).sum())
        )
        masks = rng.random((JUMPS, len(best))) < np.where(best, 0.5, odds)
        fitness = self._objective(masks)
        self.climb(masks[fitness.argmin()], fitness.min())

    def _score(self, mask: np.ndarray, flips: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        objective = self._objective
        if objective.max_evaluations == inf:  # the objective knows nothing of our own budget
            flips = flips[: max(0, int(self._budget) - objective.n_evaluations)]
        measured = objective.measure_flips(mask, flips)
        return zip(flips, starmap(objective.weigh, measured), strict=True)


def _flipped(mask: np.ndarray, units: np.ndarray) -> np.ndarray:
    flipped = mask.copy()
    flipped[units] ^= True
    return flipped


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
