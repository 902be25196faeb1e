"""What a search minimises, and all its bookkeeping: the memo, the budget, the best so far."""

import warnings
from collections.abc import Callable, Iterator
from itertools import islice, starmap
from math import inf, isnan, nan
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fslab.jit.watch import clock
from fslab.limits import Limits

MEMO_BYTES = 1 << 28
MEMO_OVERHEAD = 200  # Python's bytes for an entry, besides its key
BATCH_SECONDS = 0.2  # about the most that a stop can lose
BATCH_CELLS = 1 << 22


class StopSearch(Exception):
    """The budget is spent. A search lets this pass."""


class Scored(NamedTuple):
    score: float
    serial: int  # how many subsets were scored before it
    key: bytes  # its columns, as packed bits


class Objective:
    """fitness = (1 - beta) * loss + beta * kept / total, of masks of `width` units.

    The loss is 1 - score, or -score / `dummy_error` where that is given. The empty subset and a
    subset that cannot be scored have infinite fitness. `size_penalty` is the final beta; a search
    may move the current one with `reweigh`.
    """

    def __init__(
        self,
        score: Callable[[np.ndarray, Callable[[], None]], np.ndarray],
        limits: Limits,
        rng: np.random.Generator,
        size_penalty: float,
        dummy_error: float | None = None,
        max_evaluations: int | None = None,
        deadline: float | None = None,
        affordable: int = 1000,
        rankings: Any = None,
        on_progress: Callable[[int, float], None] | None = None,
    ) -> None:
        self._score = score
        self._rng = rng
        self._on_progress = on_progress
        self.limits = limits
        self.width = limits.n_units
        self.size_penalty = size_penalty
        self.rankings = rankings  # a `fslab.filters.rankings.Rankings`, which works when asked
        self._perfect_score = 1.0 if dummy_error is None else 0.0
        self._loss_unit = 1.0 if dummy_error is None else dummy_error

        self.max_evaluations = inf if max_evaluations is None else max_evaluations
        self.deadline = inf if deadline is None else deadline  # by `fslab.jit.watch.clock`
        self.affordable = affordable  # how many subsets take about a second, as a guide to effort
        self.n_evaluations = 0
        self.timed_out = False
        self._batch = 1  # how many subsets are scored between two looks at the clock

        self.history: list[tuple[float, float]] = []  # the best fitness, and that subset's score
        self.best_by_size: dict[int, Scored] = {}
        self.records: list[tuple[int, Scored]] = []  # each size and subset that was ever in that
        self.best: Scored | None = None
        self._empty_key = bytes((limits.n_columns + 7) // 8)
        self._memo: dict[bytes, tuple[float, int]] = {}
        self._memo_limit = MEMO_BYTES // (len(self._empty_key) + MEMO_OVERHEAD)
        self.reweigh(size_penalty)

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """The fitness of each mask. Masks outside the size limits are first repaired, in place."""
        return np.fromiter(starmap(self.weigh, self.measure(masks)), float, len(masks))

    def measure(self, masks: np.ndarray, repair: bool = True) -> list[tuple[float, int]]:
        """Each mask's score and number of columns.

        Without `repair`, a mask outside the limits is scored as it is, but cannot be the answer.
        """
        if repair and self.limits.binding:
            self.limits.repair(masks, self.best_mask, self._rng)
        columns, memo = self.limits.columns(np.ascontiguousarray(masks, bool)), self._memo
        bits, step = np.packbits(columns, 1).tobytes(), len(self._empty_key)
        keys = [bits[start : start + step] for start in range(0, len(bits), step)]
        if len(memo) > self._memo_limit:
            memo = self._memo = dict(islice(memo.items(), len(memo) // 2, None))
        memo[self._empty_key] = (nan, 0)
        new = {key: row for row, key in enumerate(keys) if key not in memo}
        if new:
            fresh = columns if len(new) == len(keys) else columns.take(list(new.values()), axis=0)
            self._evaluate(fresh, list(new), repair)
        else:
            self.checkpoint()
        return [memo[key] for key in keys]

    def measure_flips(self, base: np.ndarray, flips: np.ndarray) -> list[tuple[float, int]]:
        """Measure `base` with each entry of `flips` (one unit or several) toggled, unrepaired."""
        results, step = [], max(1, BATCH_CELLS // self.limits.n_columns)
        for start in range(0, len(flips), step):
            part = flips[start : start + step]
            masks = np.repeat(base[None], len(part), axis=0)
            masks[np.arange(len(part))[:, None], part.reshape(len(part), -1)] ^= True
            results += self.measure(masks, repair=False)
        return results

    def weigh(self, score: float, size: int) -> float:
        """The fitness of a measured subset, under the current beta."""
        loss = (self._perfect_score - score) / self._loss_unit
        fitness = self._loss_weight * loss + self._beta * size / self.limits.n_columns
        return inf if isnan(fitness) else fitness

    def reweigh(self, beta: float) -> None:
        self._beta, self._loss_weight = beta, 1 - beta
        self.best_fitness, self.best = inf, None
        for size, scored in sorted(self.best_by_size.items(), key=lambda item: item[1].serial):
            self._offer(size, scored)

    @property
    def best_mask(self) -> np.ndarray:
        """The units of the best allowed subset so far."""
        if self.best is None:
            return np.zeros(self.width, bool)
        return self.limits.units(self.columns_of(self.best))

    def columns_of(self, scored: Scored) -> np.ndarray:
        return np.unpackbits(np.frombuffer(scored.key, np.uint8))[: self.limits.n_columns] > 0

    def iterations(self, count: int) -> Iterator[int]:
        """Count from 1, and note the best so far before each iteration."""
        for iteration in range(1, count + 1):
            self.note()
            yield iteration

    def note(self) -> None:
        """Add the best so far, if there is one, to the history."""
        if self.best is not None:
            self.history.append((self.best_fitness, self.best.score))

    def checkpoint(self) -> None:
        """Stop at the deadline, but never empty-handed."""
        if self.best_by_size and clock() > self.deadline:
            self.timed_out = True
            raise StopSearch

    def finish(self) -> None:
        """Settle the best subset under the final beta, and close the history."""
        self.reweigh(self.size_penalty)
        if self.best is None and self.n_evaluations < self.max_evaluations:
            # The search never reached an allowed size: repair the nearest subset that it scored.
            mask = np.ones(self.width, bool)
            if self.best_by_size:
                size = min(self.best_by_size, key=lambda size: abs(size - self.limits.largest))
                mask = self.limits.units(self.columns_of(self.best_by_size[size]))
            if not self.limits.allows(mask):
                warnings.warn(
                    "The search stopped before it reached an allowed size, so the result is an "
                    "arbitrary one of that size. Raise the caps, or choose another search.",
                    ConvergenceWarning,
                    stacklevel=3,
                )
            self.deadline = inf
            self(mask[None])
        self.note()

    def _evaluate(self, columns: np.ndarray, keys: list[bytes], repaired: bool) -> None:
        done = 0
        while done < len(keys):
            self.checkpoint()
            # Until there is an answer, the last evaluation is held back for `finish`.
            room = self.max_evaluations - self.n_evaluations - (not repaired and self.best is None)
            if room <= 0:
                raise StopSearch
            stop, started = done + int(min(self._batch, room)), clock()
            scores = self._score(columns[done:stop], self.checkpoint).tolist()
            seconds = clock() - started
            self._batch = min(int(len(scores) * BATCH_SECONDS / (seconds + 1e-6)) + 2, 4096)
            self._record(keys[done:stop], scores)
            done = stop
            if self._on_progress is not None:
                self._on_progress(self.n_evaluations, nan if self.best is None else self.best.score)

    def _record(self, keys: list[bytes], scores: list[float]) -> None:
        memo, records = self._memo, self.best_by_size
        for serial, key in enumerate(keys):
            size, score = int.from_bytes(key).bit_count(), scores[serial]
            memo[key] = (score if -inf < score < inf else nan, size)
            if inf > score > (records[size].score if size in records else -inf):
                records[size] = Scored(score, self.n_evaluations + serial, key)
                self.records.append((size, records[size]))
                self._offer(size, records[size])
        self.n_evaluations += len(keys)

    def _offer(self, size: int, scored: Scored) -> None:
        fitness = self.weigh(scored.score, size)
        if fitness < self.best_fitness and self.limits.smallest <= size <= self.limits.largest:
            self.best_fitness, self.best = fitness, scored
