"""Units in the order in which they help boosted trees, given those before them."""

import numpy as np

from fslab.filters.paths import Sample
from fslab.filters.relieff import best_first
from fslab.scoring.backend import Checkpoint
from fslab.scoring.trees.binning import GAP
from fslab.scoring.trees.booster import Booster, Fold
from fslab.scoring.trees.histograms import Rules

MAX_ROWS = 4000
MAX_BINS = 32
SINGLE_STEPS = 12  # after these, each step adds a quarter more units
AUDITION_STEPS = 6  # in these, the few most promising units are each given a fit
AUDITIONS = 3
COPY_CORRELATION = 0.995  # of two columns' bins

# The learning rate and the rounds of each kind of fit.
_SURVEY, _SKETCH, _PROBE = (0.2, 30), (0.5, 10), (0.5, 4)


class ForwardOrder:
    """A ranking of the units `pool` on some `rows` of a sample, worked out as far as it is asked.

    Each step sketches a model of the units so far, and lets a few more trees use every unit. The
    unit whose cuts gain most comes next. Gain in a single model would rank alike two units that
    say the same.
    """

    def __init__(
        self, sample: Sample, rows: np.ndarray, pool: np.ndarray, rules: Rules, checkpoint: Checkpoint
    ) -> None:
        rows = _thinned(rows, sample)
        weights = None if sample.weights is None else sample.weights[rows]
        split = (rows, rows[:0])
        self._fold = Fold(sample.X.T, split, sample.targets, sample.n_classes, weights, MAX_BINS)
        self._units, self._rules, self._checkpoint = sample.units, rules, checkpoint
        self._pool, self._pool_columns = pool, columns_of(sample.units, pool)
        self._layout = self._fold.layout(self._pool_columns)
        self._taken = pool[:0]
        self._scores: np.ndarray | None = None
        if len(pool) < len(np.unique(sample.units[self._pool_columns])):  # some are always in
            self._scores = self._sketch(self._taken).train_scores
        self._surveyed = self._gains(_SURVEY, None)
        self._copies = _Copies(self._layout, sample.units[self._pool_columns])

    def first(self, size: int) -> np.ndarray:
        """The best `size` units of the pool, best first."""
        if size >= len(self._pool):
            return self.completed()
        while len(self._taken) < size:
            self._step()
        return self._taken[:size]

    def completed(self) -> np.ndarray:
        """The whole pool: the steps taken so far, then the rest by their gain in one model."""
        return np.concatenate([self._taken, self._others_by(self._surveyed)])

    def _step(self) -> None:
        gains = self._gains(_PROBE, self._scores)
        others, n_taken = self._others_by(gains), len(self._taken)
        options = [others[: 1 if n_taken < SINGLE_STEPS else n_taken // 4]]
        if n_taken < AUDITION_STEPS:
            options = self._copies.originals(self._taken, others, AUDITIONS)[:, None]
        else:
            options = [self._copies.originals(self._taken, others, len(options[0]))]
        sketches = [self._sketch(np.concatenate([self._taken, option])) for option in options]
        best = int(np.argmin([self._fold.training_error(s.train_scores) for s in sketches]))
        self._taken = np.concatenate([self._taken, options[best]])
        self._scores = sketches[best].train_scores

    def _others_by(self, gains: np.ndarray) -> np.ndarray:
        by_survey = best_first(self._surveyed)
        ranked = self._pool[by_survey[best_first(gains[by_survey])]]
        return ranked[~np.isin(ranked, self._taken)]

    def _sketch(self, units: np.ndarray) -> Booster:
        return self._fit(self._fold.layout(columns_of(self._units, units)), _SKETCH, None)

    def _gains(self, kind: tuple[float, int], scores: np.ndarray | None) -> np.ndarray:
        """For each unit of the pool, in trees that carry on from `scores`."""
        gains = self._fit(self._layout, kind, scores).gains
        return np.bincount(self._units[self._pool_columns] + 1, gains)[self._pool + 1]

    def _fit(self, layout, kind: tuple[float, int], scores: np.ndarray | None) -> Booster:
        learning_rate, n_rounds = kind
        booster = Booster(layout, self._fold.goal, self._rules._replace(learning_rate=learning_rate))
        if scores is not None:
            booster.train_scores[:] = scores
        return booster.advance(n_rounds, self._checkpoint)


def columns_of(units: np.ndarray, chosen: np.ndarray) -> list[int]:
    """The columns of the `chosen` units, and those that are always in."""
    is_in = np.zeros(units.max() + 2, bool)
    is_in[chosen] = is_in[-1] = True
    return np.flatnonzero(is_in[units]).tolist()


def _thinned(rows: np.ndarray, sample: Sample) -> np.ndarray:
    """At most MAX_ROWS rows, evenly spaced within each class. The large classes give way first."""
    if len(rows) <= MAX_ROWS:
        return rows
    labels = sample.targets[rows] if sample.n_classes else np.zeros(len(rows))
    members = sorted((rows[labels == label] for label in np.unique(labels)), key=len)
    kept, room = [], MAX_ROWS
    for done, own in enumerate(members):
        count = min(len(own), max(1, room // (len(members) - done)))
        kept.append(own[np.arange(count) * len(own) // count])
        room -= count
    return np.sort(np.concatenate(kept))


class _Copies:
    """Tells which units only repeat others: each of their columns orders the rows as one of those."""

    def __init__(self, layout, units: np.ndarray) -> None:
        self._layout, self._units = layout, units
        self._cache = {}

    def originals(self, taken: np.ndarray, ranked: np.ndarray, count: int) -> np.ndarray:
        """The first `count` of `ranked` that copy no unit before them; copies if none is left."""
        known = [self._shapes(unit) for unit in (-1, *taken)]
        found = []
        for unit in ranked:
            own, others = self._shapes(unit), np.concatenate(known)
            lengths = (own * own).sum(axis=1)[:, None] * (others * others).sum(axis=1)
            alike = (own @ others.T) ** 2 > COPY_CORRELATION**2 * lengths
            if not alike.any(axis=1).all():
                found.append(unit)
                known.append(own)
            if len(found) == count:
                break
        return np.array(found) if found else ranked[:count]

    def _shapes(self, unit: int) -> np.ndarray:
        if unit not in self._cache:
            own = self._units == unit
            bins = self._layout.bins[own]
            values = np.where(bins == GAP, self._layout.n_bins[own, None] - 1, 2.0 * bins)
            self._cache[unit] = np.rint(64 * (values - values.mean(axis=1, keepdims=True)))
        return self._cache[unit]
