"""Weigh the evidence: rows are clearly related, or perhaps, or a column is just a predictor.

The clearest relation is held out first, and the rest are weighed again beyond what it explains.
So a patient's age is not taken for a second patient number, while their hospital still shows.
"""

from typing import NamedTuple

import numpy as np

from fslab.evaluation.screening.candidates import (
    MANY_GROUPS,
    Candidate,
    is_calendar,
    is_clock,
    periods,
)
from fslab.evaluation.screening.coded import Coded
from fslab.evaluation.screening.evidence import FINE_LEVELS, RANK_STEPS, Evidence, Witnesses, gather

CLEAR = 3.0  # points: no one sign reaches this, and neither does a name
SUSPECT = 1.2
NAME_POINTS = (0, 1.5, 1.5, 2.5)  # by a candidate's hint
SURE_NAME = 3  # the hint of a name such as "subject"
SMOOTH = 0.7  # of the rows' likeness, explained by the order of their labels
ALIKE = 0.1  # a correlation, or a share of the target's variance, below which no score is at stake
COLLAPSE = 0.05
WANDERS = 0.25  # the correlation of neighbours' residuals along a column that may not be a time
NEIGHBOURS_IN_TIME = 6
ERAS = 20


class Relation(NamedTuple):
    """A weighed candidate. `stake` is roughly the share of the target that it could explain."""

    candidate: Candidate
    evidence: Evidence
    points: float
    stake: float

    @property
    def clear(self) -> bool:
        return self.points >= CLEAR

    @property
    def priority(self) -> tuple:
        return self.clear, self.stake > 0, self.candidate.code, self.points

    @property
    def worry(self) -> float:
        return self.stake * max(self.points, 1)


def weigh_grouping(
    witnesses: Witnesses, candidate: Candidate, held: list[np.ndarray]
) -> Relation | None:
    """How much the labels look like subjects, or None if they surely do no harm."""
    found = gather(witnesses, candidate.labels, candidate.column, candidate.ordered, held)
    if found.n_levels < 3 or swallows_classes(witnesses.table, candidate.labels):
        return None
    name = NAME_POINTS[candidate.hint]
    points = name + _points(found) - 1.5 * (not candidate.code and not found.balanced)
    if _may_be_a_measure(witnesses.table, candidate, found):
        points = min(points, SUSPECT)
    at_stake = max(found.alike, found.residual) >= ALIKE or found.collapse >= COLLAPSE
    # A few rows can hide what is at stake, and a first split by true subjects costs nothing.
    telling = not held and (name or found.fingerprint > 0.5 or found.traits > 1)
    relation = Relation(candidate, found, points, max(found.gain, found.collapse, found.alike / 2))
    if relation.clear and (at_stake or telling):
        return relation

    if _may_be_blocks(witnesses.table, relation, held):
        return relation._replace(stake=max(relation.stake, found.effect))
    recognisable = found.balanced and found.fingerprint >= 0.4
    if not (at_stake or recognisable):
        return None
    return relation if _is_suspect(relation) or _may_be_ranked(witnesses, relation, held) else None


def _may_be_a_measure(table: Coded, candidate: Candidate, found: Evidence) -> bool:
    """Whether the labels may be a panel's occasions, or numbers that repeat only in copied rows."""
    is_short_side = found.n_levels < found.occasions and candidate.hint < SURE_NAME
    is_occasion = is_short_side or (found.occasions and is_clock(table.name(candidate.column)))
    return bool(is_occasion and found.smooth >= SMOOTH) or (not candidate.code and found.size < 1.5)


def _is_suspect(relation: Relation) -> bool:
    found = relation.evidence
    # Only the values themselves tell the target: a diagnosis would do that, and so would a ward.
    tells = found.gain >= COLLAPSE or (found.alike >= 3 * ALIKE and found.size >= 3)
    arbitrary = found.smooth < 0.35
    recognised = (
        found.fingerprint >= max(0.25, 0.75 * found.smooth)
        or found.collapse >= 0.1 + 0.2 * found.smooth
        or found.traits > 1
    )
    if relation.points >= SUSPECT:
        return (arbitrary and (tells or found.alike >= ALIKE)) or recognised
    could_be_code = relation.candidate.code or found.uneven < 0.5 or found.gain >= 0.2
    return arbitrary and tells and could_be_code and found.n_levels >= MANY_GROUPS


def _may_be_blocks(table: Coded, relation: Relation, held: list[np.ndarray]) -> bool:
    """An experiment numbers its few workers, batches or plots from 1, and uses each as often."""
    column, found = relation.candidate.column, relation.evidence
    if held or found.effect < ALIKE or table.text[column] or is_clock(table.name(column)):
        return False
    levels = table.levels(column).to_numpy()
    return np.array_equal(levels, np.arange(1, len(levels) + 1))


def _may_be_ranked(witnesses: Witnesses, relation: Relation, held: list[np.ndarray]) -> bool:
    """Subjects who are numbered by their outcome look just like a dose that rises by ones."""
    found = relation.evidence
    if not found.occasions or found.trend < 0.6 or found.n_levels < 8:
        return False
    levels = witnesses.table.levels(relation.candidate.column).to_numpy()
    is_an_occasion = bool(held) and found.n_levels < found.occasions
    return bool((np.diff(levels) == 1).all()) and not is_an_occasion


def source_of(
    witnesses: Witnesses, best: Relation, relations: list[Relation], held: list[np.ndarray]
) -> Relation:
    """`best`, or the finer relation that lends it its evidence, as patients do to their ages."""
    for finer in sorted(relations, key=lambda found: (not found.candidate.code, -found.points)):
        labels = finer.candidate.labels
        if finer.evidence.n_levels > best.evidence.n_levels and nests(
            labels, best.candidate.labels
        ):
            beyond = weigh_grouping(witnesses, best.candidate, [*held, labels])
            if beyond is None or beyond.clear < best.clear:
                return finer._replace(points=max(finer.points, best.points))
    return best


def as_code(table: Coded, relation: Relation) -> Candidate:
    """Whole numbers whose order says nothing of the target are codes, however they are spaced."""
    candidate, found = relation.candidate, relation.evidence
    if candidate.code or found.smooth or not found.alike or relation.points < CLEAR:
        return candidate
    return candidate._replace(code=table.is_whole(candidate.column))


def swallows_classes(table: Coded, labels: np.ndarray) -> bool:
    """Whether most classes lie within one label, and so would be held out whole with it."""
    return table.classify and nests(table.target, labels, share=0.8)


def nests(inner: np.ndarray, outer: np.ndarray, share: float = 0.98) -> bool:
    """Whether each inner label lies within one outer label, for this share of the rows."""
    found = np.empty(inner.max() + 2, outer.dtype)
    found[inner] = outer
    return bool((found[inner] == outer).mean() > share)


def _points(found: Evidence) -> float:
    """The signs of a subject, less those of a measurement. `benchmarks/related.py` tries them."""
    if found.occasions:  # of the two sides of a panel, the subjects are many or recognisable
        design = 2.0 if found.n_levels >= found.occasions or found.fingerprint >= 0.25 else 1.5
    else:
        design = 1.5 * found.balanced
    # A category has many rows to learn from, while a subject has a few, with one outcome.
    design += 0.6 * (found.alike > 0.9 and found.size <= 5)
    design -= min(found.uneven, 1)  # and some categories are far commoner than others
    many = float(np.clip(0.6 * np.log2(found.n_levels / MANY_GROUPS), -1, 1.5))
    return design + many + 2.4 * found.fingerprint + 0.6 * min(found.traits, 4) - 1.5 * found.smooth


def weigh_time(witnesses: Witnesses, column: int, held: list[np.ndarray]) -> Relation | None:
    """Whether rows that are neighbours by this column are alike, and surely so in time."""
    table, times = witnesses.table, witnesses.table.codes[column]
    near, far = (
        gather(witnesses, periods(times, size), column, True, held)
        for size in (NEIGHBOURS_IN_TIME, era(table.n_rows))
    )
    collapse = max(found.collapse * (found.fingerprint >= 0.25) for found in (near, far))
    stake = max(near.gain, collapse, near.alike / 2)
    candidate = Candidate(column, times, True, False, "")
    # A year that many rows share may be a model's year, and a counter may be a dose.
    series = is_calendar(table, column) and 2 * table.n_levels[column] > table.n_rows
    if table.dates[column] or series:
        if max(near.alike, near.residual) >= ALIKE or collapse >= COLLAPSE:
            return Relation(candidate, near, CLEAR + stake, stake)
        return None
    wanders = near.residual >= WANDERS and near.alike >= ALIKE
    drifts = near.alike >= 3 * ALIKE and (near.fingerprint >= 0.5 or _drifts(witnesses, column))
    matters = collapse >= COLLAPSE or wanders or drifts
    if matters and not _numbers_a_sorted_file(witnesses, column):
        return Relation(candidate, near, SUSPECT, stake)
    return None


def _numbers_a_sorted_file(witnesses: Witnesses, column: int) -> bool:
    """Whether a counter follows a sorting by some column, while no measurement drifts along it."""
    if not witnesses.table.counters[column]:
        return False
    changes = np.diff(witnesses.codes[:, _along(witnesses, column)])
    by_chance = np.count_nonzero(np.diff(witnesses.codes), axis=1)
    in_blocks = np.count_nonzero(changes, axis=1) <= 0.2 * by_chance
    is_sorted = (_is_monotonic(changes) | in_blocks) & (witnesses.columns != column)
    return bool(is_sorted.any()) and not _drifts(witnesses, column)


def _drifts(witnesses: Witnesses, column: int) -> bool:
    """Whether another measurement moves up and down in small steps along this column."""
    rows = _along(witnesses, column)
    # By chance, a step is a third of the range.
    steps = np.abs(np.diff(witnesses.ranks[:, rows])).mean(axis=1)
    is_fine = (witnesses.table.n_levels[witnesses.columns] >= FINE_LEVELS) & ~witnesses.text
    wanders = ~_is_monotonic(np.diff(witnesses.codes[:, rows])) & (witnesses.columns != column)
    return bool(((steps < RANK_STEPS / 6) & is_fine & wanders).any())


def _along(witnesses: Witnesses, column: int) -> np.ndarray:
    return np.argsort(witnesses.table.codes[column], kind="stable")


def _is_monotonic(changes: np.ndarray) -> np.ndarray:
    return (changes >= 0).all(axis=1) | (changes <= 0).all(axis=1)


def era(n_rows: int) -> int:
    """The rows in a long stretch of time."""
    return max(NEIGHBOURS_IN_TIME, n_rows // ERAS)


def why(found: Evidence) -> str:
    """The strongest sign, to follow "Rows that share it ..."."""
    if found.fingerprint >= 0.5:
        return "resemble each other in the other columns"
    if found.occasions:
        return "are repeated measures, one for each value of another column"
    if found.traits > 1:
        return f"agree in {found.traits} other columns"
    return "have similar targets" if found.alike or found.residual else "may be of one subject"
