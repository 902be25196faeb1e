"""Columns that are no predictors: identifiers, row numbers, dates, free text and constants."""

import numpy as np

from fslab.evaluation.screening.candidates import MANY_GROUPS, is_calendar, name_rank, periods
from fslab.evaluation.screening.coded import Coded
from fslab.evaluation.screening.evidence import SURE, Witnesses, gather
from fslab.evaluation.screening.relations import era


def no_predictors(table: Coded) -> dict[int, str]:
    """Columns that cannot say anything about a new row, each with the reason."""
    reasons = {}
    worth_a_look = (table.n_levels < 2) | table.text | table.dates | table.counters
    for column in np.flatnonzero(worth_a_look).tolist():
        n_levels, n_present = table.n_levels[column], table.n_present[column]
        named = name_rank(table.name(column))
        if n_levels == 0:
            reasons[column] = "empty"
        elif n_levels == 1:  # a tick or nothing does say something
            if n_present == table.n_rows or not table.text[column]:
                reasons[column] = "constant"
        elif table.dates[column]:
            reasons[column] = "dates"
        elif n_levels == n_present and named:
            reasons[column] = "identifier"
        elif table.text[column]:
            if n_levels == n_present >= MANY_GROUPS:
                reasons[column] = "identifier or free text"
            elif n_levels > max(20, 0.7 * n_present):
                reasons[column] = "free text"
        elif _numbers_the_rows(table, column):
            reasons[column] = "row number or identifier"
    return reasons


def _numbers_the_rows(table: Coded, column: int) -> bool:
    """Whole numbers too dense to differ by chance, unless they predict as a dose would."""
    levels = table.levels(column)
    span = float(levels.max()) - float(levels.min()) + 1
    if len(levels) < 5 or (span > len(levels) and len(levels) ** 2 < 16 * span):
        return False
    if np.diff(levels.to_numpy()).min() > 1:  # nobody numbers rows 20, 22, 24
        return False
    runs = periods(table.codes[column], era(table.n_rows))
    found = gather(Witnesses(table, np.array([column])), runs, column, True, [])
    ranks = [table.codes[column], table.target]
    trend = abs(np.corrcoef(ranks)[0, 1]) * table.n_rows**0.5 > SURE
    return not (trend or found.smooth) or follows_the_target(table, column)


def follows_the_target(table: Coded, column: int) -> bool:
    """Whether a counter is just the row number of a file that is sorted by its target."""
    if not table.counters[column] or is_calendar(table, column):
        return False
    steps = np.diff(table.target[np.argsort(table.codes[column], kind="stable")])
    if table.classify:
        return bool((steps != 0).sum() <= table.target.max())
    return bool((steps >= 0).all() or (steps <= 0).all())
