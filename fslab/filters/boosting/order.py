"""Units in the order in which they help boosted trees, given those before them."""

from functools import cached_property

import numpy as np

from fslab.filters.boosting.copies import are_copies
from fslab.filters.paths import Sample
from fslab.filters.projection.fold import Fold as LinearFold
from fslab.filters.relieff import best_first
from fslab.scoring.backend import Checkpoint
from fslab.scoring.trees.booster import Booster, Fold
from fslab.scoring.trees.family import DEFAULTS
from fslab.scoring.trees.histograms import UNLIMITED, Layout, Rules

ENOUGH_ROWS = 4000  # for a ranking, unless LONG_TABLE_SHARE of the rows is more
LONG_TABLE_SHARE = 1 / 3
MAX_BINS = 32
SINGLE_STEPS = 12  # after these, each step adds a quarter more units
EVEN_STEP = 5  # at which the survey counts for as much as the probe
N_PROJECTED = 20  # units that the linear ranking puts forward
PENALTY_PER_COLUMN = 0.2  # of its reference model
FULL_VOTE_ROWS = 400  # with more rows its vote shrinks, lest its noise crowd out curved effects

# The learning rate and the number of rounds for each kind of fit.
_SURVEY, _SKETCH, _PROBE = (0.2, 30), (0.5, 10), (0.5, 4)


class ForwardOrder:
    """A ranking of the units `pool` on some `rows` of a sample, worked out as far as it is asked.

    Each step *sketches* a model of the units so far, and then *probes* with a few more trees that
    may use every unit. A unit that says what the sketch knows gains nothing there. As the steps
    go on the probe meets ever more noise, so each unit's gain in a *survey*, one model of the
    whole pool, counts for more and more. The linear family's ranking has a vote too: with
    few rows, it is the steadier.
    """

    def __init__(
        self, sample: Sample, rows: np.ndarray, pool: np.ndarray, checkpoint: Checkpoint
    ) -> None:
        self._units = sample.units
        self._checkpoint = checkpoint
        self._sample = sample
        self._rows = rows = _thinned(rows, sample)
        weights = None if sample.weights is None else sample.weights[rows]
        split = (rows, rows[:0])
        self._fold = Fold(sample.X.T, split, sample.targets, sample.n_classes, weights, MAX_BINS)
        # Large leaves gain little by chance, which would favour columns with many values.
        fewest = min(1 + len(rows) // 15, 10 if len(rows) < 400 else 20)
        self._rules = family_rules(sample)._replace(min_samples_leaf=fewest)

        self._lay_out(pool)
        self._surveyed = self._gains(_SURVEY, None)
        ranked = pool[best_first(self._surveyed[pool])]
        # Of two copies the finer stays: in few bins, a rare amount looks like its own flag.
        finest_first = ranked[best_first(self._distinctions(pool)[ranked])]
        copies = finest_first[are_copies(self._layout, self._layout_units, finest_first)]
        is_copy = np.isin(ranked, copies)
        self._taken, self._others, self._copies = pool[:0], ranked[~is_copy], ranked[is_copy]
        self.n_originals = len(self._others)
        if is_copy.any() and self.n_originals:
            self._lay_out(self._others)
            self._surveyed = self._gains(_SURVEY, None)

    def first(self, size: int) -> np.ndarray:
        """The best `size` units of the pool, best first."""
        while len(self._taken) < size < self.n_originals:
            self._step()
        return self.completed()[:size]

    def completed(self) -> np.ndarray:
        """The whole pool: the steps taken so far, the rest by the survey, and then any copies."""
        return np.concatenate([self._taken, self._others, self._copies])

    def _step(self) -> None:
        columns, n_taken = columns_of(self._units, self._taken), len(self._taken)
        sketch = self._fit(self._fold.layout(columns), _SKETCH, None) if columns else None
        probed, surveyed = self._gains(_PROBE, sketch)[self._others], self._surveyed[self._others]
        merit = _shares(probed) + _shares(surveyed) * n_taken / EVEN_STEP
        vote = min(1.0, FULL_VOTE_ROWS / len(self._rows))
        for place, unit in enumerate(self._projected[np.isin(self._projected, self._others)]):
            merit[self._others == unit] += vote / (2 + place)
        best = best_first(merit)[: 1 if n_taken < SINGLE_STEPS else n_taken // 4]
        self._taken = np.concatenate([self._taken, self._others[best]])
        self._others = np.delete(self._others, best)

    @cached_property
    def _projected(self) -> np.ndarray:
        """The first few units of the pool, as the linear family ranks them."""
        sample, rows = self._sample, self._rows
        units = np.sort(np.concatenate([self._taken, self._others]))
        columns = columns_of(sample.units, units)
        places = np.searchsorted(units, sample.units[columns], side="right") - 1
        cells = np.ascontiguousarray(sample.X.T[columns])
        fold = LinearFold(sample._replace(units=places), cells, (rows, rows[:0]), self._checkpoint)
        fold.imitate(PENALTY_PER_COLUMN * len(columns) * _mean_weight(sample))
        order, n_ranked = fold.ranking(N_PROJECTED)
        return units[order[:n_ranked]]

    def _distinctions(self, units: np.ndarray) -> np.ndarray:
        """For each unit, how many ways there are to cut it, up to MAX_BINS."""
        cells = self._sample.X[np.ix_(self._rows, columns_of(self._units, units))]
        n_cuts = (np.diff(np.sort(cells, axis=0), axis=0) > 0).sum(axis=0)
        return np.bincount(self._layout_units + 1, n_cuts)[1:].clip(max=MAX_BINS)

    def _lay_out(self, units: np.ndarray) -> None:
        columns = columns_of(self._units, units)
        self._layout = self._fold.layout(columns, self._checkpoint)
        self._layout_units = self._units[columns]

    def _gains(self, kind: tuple[float, int], after: Booster | None) -> np.ndarray:
        gains = self._fit(self._layout, kind, after).gains
        return np.bincount(self._layout_units + 1, gains)[1:]

    def _fit(self, layout: Layout, kind: tuple[float, int], after: Booster | None) -> Booster:
        rate, n_rounds = kind
        booster = Booster(layout, self._fold.goal, self._rules._replace(learning_rate=rate))
        if after is not None:
            booster.train_scores[:] = after.train_scores
        return booster.advance(n_rounds, self._checkpoint)


def family_rules(sample: Sample) -> Rules:
    """The family's defaults, suited to very few rows, and to weights on any scale."""
    return Rules(
        max_leaf_nodes=DEFAULTS["max_leaf_nodes"],
        max_depth=UNLIMITED,
        min_samples_leaf=min(DEFAULTS["min_samples_leaf"], 1 + len(sample.X) // 15),
        l2_regularization=DEFAULTS["l2_regularization"] * _mean_weight(sample),
        learning_rate=DEFAULTS["learning_rate"],
    )


def _mean_weight(sample: Sample) -> float:
    return 1.0 if sample.weights is None else float(sample.weights.mean())


def columns_of(units: np.ndarray, chosen: np.ndarray) -> list[int]:
    """The columns of the `chosen` units, and those that are always in."""
    is_in = np.zeros(units.max() + 2, bool)
    is_in[chosen] = is_in[-1] = True
    return np.flatnonzero(is_in[units]).tolist()


def _shares(gains: np.ndarray) -> np.ndarray:
    return gains / (gains.sum() or 1)


def _thinned(rows: np.ndarray, sample: Sample) -> np.ndarray:
    """Enough of the rows, evenly spaced within each class. The large classes give way first."""
    room = max(ENOUGH_ROWS, int(LONG_TABLE_SHARE * len(rows)))
    if len(rows) <= room:
        return rows
    labels = sample.targets[rows] if sample.n_classes else np.zeros(len(rows))
    members = sorted((rows[labels == label] for label in np.unique(labels)), key=len)
    kept = []
    for done, own in enumerate(members):
        count = min(len(own), max(1, room // (len(members) - done)))
        kept.append(own[np.arange(count) * len(own) // count])
        room -= count
    return np.sort(np.concatenate(kept))
