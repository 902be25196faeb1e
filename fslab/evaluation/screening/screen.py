"""Decide how to split a table's rows, and which of its columns are no candidates."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeGuard

import numpy as np
import pandas as pd

from fslab.evaluation.screening import candidates, copies
from fslab.evaluation.screening.candidates import MANY_GROUPS, Candidate
from fslab.evaluation.screening.coded import GAP, Coded, encode
from fslab.evaluation.screening.evidence import Witnesses, gather
from fslab.evaluation.screening.holdout import Holdout
from fslab.evaluation.screening.identifiers import follows_the_target, no_predictors
from fslab.evaluation.screening.leaks import find_leaks
from fslab.evaluation.screening.relations import (
    Relation,
    as_code,
    era,
    nests,
    source_of,
    swallows_classes,
    weigh_grouping,
    weigh_time,
    why,
)
from fslab.evaluation.screening.result import Doubt, Screening
from fslab.tables.words import counted, listing

MAX_GROUPINGS = 3
MAX_DOUBTS = 2  # each costs a second nested cross-validation


def screen(
    X: pd.DataFrame,
    y: pd.Series,
    classify: bool,
    groups: Sequence[str] | bool = True,
    time: str | bool = True,
    keep: Collection[str] = (),
    drop: Collection[str] = (),
) -> Screening:
    """`groups` and `time` name columns, or are True to ask the data, or False for neither.

    Columns in `keep` are predictors: they are neither set aside nor suspected. Those in `drop`
    are no predictors, but can still show which rows are related.
    """
    X = X.sort_index(axis=1)  # so that the order of the columns cannot decide a tie
    table = encode(X, y, classify, time if isinstance(time, str) else None)
    screener = _Screener(table, keep, drop)
    if not isinstance(groups, bool):
        for name in groups:
            screener.group_as_told(X.columns.get_loc(name))
    if groups:
        screener.find_groups(decide=groups is True)
        screener.find_copies()
    if isinstance(time, str):
        screener.order_as_told(X.columns.get_loc(time))
    elif time:
        screener.find_time()
    return screener.finish(y.to_numpy())


class _Screener:
    """Fills in a `Screening`. Until `finish`, its rows are in the coded table's order."""

    def __init__(self, table: Coded, keep: Collection[str], drop: Collection[str]) -> None:
        self.table = table
        self.kept = table.frame.columns.isin(list(keep))
        self.dropped = table.frame.columns.isin(list(drop))
        self.found = Screening(table.order)
        self.suspects: list[Candidate] = []
        self.timelines: list[int] = []
        self.told = False  # the user has named the groups, so only clear relations raise a doubt
        self._last_weighed: tuple[list[int], list[Relation]] = [], []
        for column, reason in no_predictors(table).items():
            self.set_aside(column, reason)
        self.open = np.flatnonzero(~self.kept)
        self.witnesses = Witnesses(table, self.features())

    def features(self) -> np.ndarray:
        aside = self.table.frame.columns.isin(list(self.found.set_aside))
        return np.flatnonzero(~aside & ~self.dropped)

    def set_aside(self, column: int, reason: str) -> None:
        if not (self.kept[column] or self.dropped[column]):
            self.found.set_aside[self.table.name(column)] = reason

    def group_as_told(self, column: int) -> None:
        table = self.table
        if not table.n_levels[column]:
            raise ValueError(f"The groups {table.name(column)!r} are empty in every row.")
        example = candidates.as_text(table.levels(column).iloc[0])
        told = Candidate(column, table.codes[column], False, True, example)
        if table.text[column] and table.n_levels[column] == table.n_present[column]:
            stems = list(candidates.stems(table, column))
            many = [stem for stem in stems if stem.labels.max() + 1 >= MANY_GROUPS]
            told = (many or stems[:1] or [told])[-1]
        self._group_by(told, "")

    def find_groups(self, decide: bool) -> None:
        """Hold out what is clear if we may `decide`, and remember the rest as suspects."""
        self.suspects = list(candidates.groupings(self.table, self.open))
        self.told = not decide
        while decide and len(self.found.group_columns) < MAX_GROUPINGS:
            relations = self._weigh_suspects(self.found.holdout.groups)
            if not any(relation.clear for relation in relations):
                return
            best = max(relations, key=lambda found: found.priority)
            best = source_of(self.witnesses, best, relations, self.found.holdout.groups)
            self._group_by(
                as_code(self.table, best),
                f" Rows that share it {why(best.evidence)}. Change this with groups=... or "
                "groups=False.",
            )

    def find_copies(self) -> None:
        table = self.table
        for lenient in (True, False):
            if (equal := copies.equal_rows(table, self.features(), lenient)) is None:
                continue
            labels, differing = equal
            evidence = gather(self.witnesses, labels, GAP, False, [])
            if not differing or max(evidence.alike, evidence.residual) >= 0.5:
                but = f" in all but {listing(map(table.name, differing))}" if differing else ""
                self._keep_together(labels, "duplicate row", but)
                break
        if (clumps := copies.near_rows(self.witnesses)) is not None:
            evidence = gather(self.witnesses, clumps, GAP, False, self.found.holdout.groups)
            if evidence.collapse and not swallows_classes(table, clumps):
                self._keep_together(clumps, "row", " that nearly repeat another")

    def order_as_told(self, column: int) -> None:
        if self.table.text[column] or not self.table.n_levels[column]:
            raise ValueError(
                f"time={self.table.name(column)!r} must hold dates or numbers, and has "
                f"{listing(self.table.levels(column), 3) or 'none'}."
            )
        self._order_by(column, "")

    def find_time(self) -> None:
        table, relations = self.table, []
        for column in candidates.timelines(table, self.open):
            # Within subjects, a number such as the week of a trial is a predictor like any other.
            if self.found.group_columns and not candidates.is_calendar(table, column):
                continue
            if table.name(column) in self.found.group_columns or follows_the_target(table, column):
                continue
            if relation := weigh_time(self.witnesses, column, self.found.holdout.groups):
                self.timelines.append(column)
                relations.append(relation)
        best = max(relations, key=lambda relation: relation.points, default=None)
        if best is None or not best.clear:
            return
        forward = replace(self.found.holdout, times=best.candidate.labels)
        if len(forward.splits(table.target, table.classify, 5, 0)) < 2:
            self.found.notes.append(
                f"The target follows {table.name(best.candidate.column)!r}, but too few early rows "
                "vary for folds in the order of time. The score says nothing about later rows."
            )
        else:
            advice = " Rows that are close in time are alike. Turn this off with time=False."
            self._order_by(best.candidate.column, advice)
        self.timelines = []

    def finish(self, y: np.ndarray) -> Screening:
        table, found = self.table, self.found
        holdout = found.holdout
        while len(found.doubts) < MAX_DOUBTS and (doubt := self._next_doubt(holdout)):
            holdout = doubt.holdout
            found.doubts.append(doubt._replace(holdout=holdout.take(np.argsort(table.order))))

        features = self.features()
        if not len(features):
            reasons = "; ".join(f"{k!r}: {v}" for k, v in list(found.set_aside.items())[:5])
            raise ValueError(
                f"No column is left to choose from ({reasons or 'all dropped'}). "
                "Use one (keep=...)."
            )
        found.leaks = find_leaks(table, features, y, found.holdout.times)
        found.holdout = found.holdout.take(np.argsort(table.order))
        return found

    def _weigh_suspects(self, held: list[np.ndarray]) -> list[Relation]:
        question = [len(self.suspects), *(hash(groups.tobytes()) for groups in held)]
        if question != self._last_weighed[0]:
            weighed = (weigh_grouping(self.witnesses, suspect, held) for suspect in self.suspects)
            self._last_weighed = question, list(filter(self._can_flatter, weighed))
        return self._last_weighed[1]

    def _can_flatter(self, relation: Relation | None) -> TypeGuard[Relation]:
        """A model can tell a dropped column's values only by the other columns."""
        if relation is None or not self.dropped[relation.candidate.column]:
            return relation is not None
        return (
            relation.clear or relation.evidence.fingerprint >= 0.5 or relation.evidence.traits > 1
        )

    def _group_by(self, candidate: Candidate, advice: str) -> None:
        found, name = self.found, self.table.name(candidate.column)
        found.holdout = found.holdout.with_groups(candidate.labels)
        if name not in found.group_columns:
            found.group_columns.append(name)
        lead = f"Rows are split by {name!r}: "  # a coarser part of the same names replaces a finer
        found.notes = [note for note in found.notes if not note.startswith(lead)]
        found.notes.append(
            f"{lead}{counted(candidate.labels.max() + 1, 'group')}, such as "
            f"{listing([candidate.example])}.{advice}"
        )
        self.suspects = [other for other in self.suspects if other is not candidate]
        for other in self.suspects:
            same = nests(other.labels, candidate.labels) and nests(candidate.labels, other.labels)
            if other.code and same:
                self.set_aside(other.column, "another name for the groups")
        if candidate.code:  # a measurement that marks a subject still says something of new ones
            self.set_aside(candidate.column, "the groups")

    def _keep_together(self, labels: np.ndarray, noun: str, detail: str) -> None:
        before = self.found.holdout
        after = before.with_groups(labels)
        if [groups.max() for groups in after.groups] != [groups.max() for groups in before.groups]:
            self.found.holdout = after
            self.found.notes.append(
                f"Found {counted(len(labels) - len(np.unique(labels)), noun)}{detail}. "
                "Copies stay on the same side of every split, unless you pass groups=False."
            )

    def _order_by(self, column: int, advice: str) -> None:
        found, times = self.found, self.table.codes[column]
        found.time = self.table.name(column)
        found.holdout = replace(found.holdout, times=times)
        undated = int((times == GAP).sum())
        found.notes.append(
            f"Rows are split by the time {found.time!r}: each fold is predicted from earlier rows."
            + (f" No fold has the {counted(undated, 'row')} with no time." if undated else "")
            + advice
        )
        self.set_aside(column, "the time")

    def _next_doubt(self, holdout: Holdout) -> Doubt | None:
        """The suspect that could flatter most, even with `holdout`."""
        table, held = self.table, list(holdout.groups)
        if holdout.times is not None:
            held.append(candidates.periods(holdout.times, era(table.n_rows)))
            self.timelines = []
        groupings = [found for found in self._weigh_suspects(held) if found.clear or not self.told]
        in_time = [weigh_time(self.witnesses, column, held) for column in self.timelines]
        best = max(filter(None, groupings + in_time), key=lambda found: found.worry, default=None)
        if best is None:
            return None
        if any(best is found for found in in_time):
            forward = replace(holdout, times=best.candidate.labels)
            name = table.name(best.candidate.column)
            return Doubt(name, "time", "close in it are alike, as in a series", forward, False)
        best = source_of(self.witnesses, best, groupings, held)
        self.suspects = [other for other in self.suspects if other is not best.candidate]
        candidate = as_code(table, best)
        return Doubt(
            table.name(candidate.column),
            "groups",
            f"that share it {why(best.evidence)}",
            holdout.with_groups(candidate.labels),
            not candidate.code,
        )
