"""Rows of units and totals, which must be told from data by their cells and not by a word alone."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fslab.tables.cells import GAP, NUMBER, Readings
from fslab.tables.layout import Grid
from fslab.tables.words import fold

Statistic = Callable[..., Any]
_SUMS = r"((grand|sub)[- ]?)?(totals?|totaal|totale|sum|summe|somme|suma|gesamt)"
_STATISTICS: dict[str, Any] = {
    _SUMS: [np.sum, np.mean],
    "mean|average|avg|mittelwert|moyenne": [np.mean],
    "median": [np.median],
    r"std|st\.? ?dev|sd": [np.std, partial(np.std, ddof=1)],
    "min|minimum": [np.min],
    "max|maximum": [np.max],
    "count": [np.size],
}
_TAIL = r"( ?[:(].*)?"
_MOST_COLUMNS = 100  # that are added up to check a row
_DRIFT = 1e-3  # relative error of a sum whose cells were rounded afterwards
_TOWERING = 3  # times the largest other value


def has_units(grid: Grid, readings: Readings, target: int) -> bool:
    """Whether the first row has words above columns of numbers, and nothing that data has."""
    first, numeric = readings[0], readings[1:].mostly_numbers
    if numeric.sum() < 2 or not first.words[numeric].any() or first.are(NUMBER)[numeric].any():
        return False
    cells = grid.sheet.text(grid.rows[:1], grid.columns[numeric])[0]
    censored = any(re.match(r"[<>≤≥]=? ?[\d.,]", cell) for cell in cells)
    return not censored and not _has_usual_label(grid, readings, 0, target)


def find_totals(grid: Grid, readings: Readings, target: int, notes: list[str]) -> list[int]:
    """Subtotals anywhere, and any summary at the end.

    A word that starts even one row of data is a category, as in partial and total.
    """
    numeric = readings.mostly_numbers
    checked = np.flatnonzero(numeric)[:_MOST_COLUMNS]
    named, last = _named_rows(grid), len(grid.rows) - 1
    data = np.ones(len(grid.rows), bool)
    data[list(named)] = False
    closing = np.flatnonzero(data).max(initial=-1) + 1  # where the named rows at the end begin

    def is_total(i: int, earlier: list[int]) -> bool:
        statistics = _statistics(named[i])
        is_sum = np.sum in statistics
        if i < closing and not is_sum:
            return False
        # A subtotal covers the rows since the last one, and a total all of them.
        spans = [np.arange(earlier[-1] + 1 if earlier else 0, i)]
        if i >= closing:
            spans.append(np.setdiff1d(np.arange(i), earlier))
        row = readings.values[i, checked]
        above = [readings.values[np.ix_(span, checked)] for span in spans]
        if i >= closing:
            word_at = np.searchsorted(grid.columns, grid.sheet.start[grid.rows[i]])
            if word_at < len(numeric) and numeric[word_at]:  # where no row of data has a word
                return True
            if is_sum and (readings[i].are(GAP)[target] or _dwarfs(row, above[-1])):
                return True
        if not any(_agrees(row, values, statistics) for values in above):
            return False
        among_summaries = any(named.get(k, named[i]) != named[i] for k in (i - 1, i + 1))
        return is_sum or among_summaries or not _is_plausible(grid, readings, i, target)

    totals: list[int] = []
    categories = set()
    for i, word in named.items():
        if word not in categories and is_total(i, totals):
            totals.append(i)
            continue
        if i == last and word not in categories:
            notes.append(f"Kept {grid.place(i)} ({word!r}) as data: it is no summary of the rest.")
        categories.add(word)
    totals = [i for i in totals if named[i] not in categories]
    unnamed_sums = last not in named and _are_sums(readings.values, data, checked)
    if unnamed_sums and not _has_usual_label(grid, readings, last, target):
        totals.append(last)
    return totals


def _named_rows(grid: Grid) -> dict[int, str]:
    """The rows that start with the name of a statistic, and that name."""
    first = grid.sheet.first.take(grid.rows)
    any_name = "|".join(_STATISTICS)
    rows = np.flatnonzero(np.array(pc.match_substring_regex(first, f"(?i)^({any_name}){_TAIL}$")))
    return dict(zip(rows.tolist(), first.take(rows).to_pylist(), strict=True))


def _statistics(word: str) -> list[Statistic]:
    names = (name for name in _STATISTICS if re.fullmatch(f"({name}){_TAIL}", fold(word)))
    return [statistic for name in names for statistic in _STATISTICS[name]]


def _agrees(row: np.ndarray, above: np.ndarray, statistics: list[Statistic]) -> bool:
    """Whether most of the row's numbers are one of those statistics, as far as they are shown."""
    votes = []
    for shown, column in zip(row, above.T, strict=True):
        column = column[~np.isnan(column)]
        if np.isnan(shown) or len(column) < 2 or (column == shown).all():
            continue
        # Rounding must be small beside the column's spread, or any grade would pass for the mean.
        decimals = len(np.format_float_positional(shown).partition(".")[2])
        rounding = min(0.5 * 0.1**decimals, np.ptp(column) / 50)
        exact = np.array([statistic(column) for statistic in statistics])
        slack = rounding + _DRIFT * (np.abs(exact - column.mean()) + column.std())
        votes.append((np.abs(shown - exact) <= slack).any())
    return 2 * sum(votes) > len(votes)


def _dwarfs(row: np.ndarray, above: np.ndarray) -> bool:
    """A total no longer adds up once rows have been deleted, but it still towers over them."""
    largest = np.fmax.reduce(np.abs(above), initial=0)
    towering = (np.abs(row) > _TOWERING * largest).sum()
    return bool(len(above) > _TOWERING and 2 * towering > np.isfinite(row).sum())


def _is_plausible(grid: Grid, readings: Readings, i: int, target: int) -> bool:
    """Whether a row that adds up may be data still: Max can have top marks in everything."""
    numbers = readings.values[:, np.flatnonzero(readings[i].are(NUMBER))[:_MOST_COLUMNS]]
    grades = all(len(np.unique(column)) <= min(10, len(column) / 2) for column in numbers.T)
    labelled = not readings[i].are(GAP)[target]
    return (grades and labelled) or _has_usual_label(grid, readings, i, target)


@np.errstate(over="ignore")
def _are_sums(values: np.ndarray, data: np.ndarray, columns: np.ndarray) -> bool:
    """Whether the last row holds the sums of the others, in every column where it has a number."""
    n_beyond = 0  # sums that are larger than any of their terms, as a row of zeros is not
    for j in columns[~np.isnan(values[-1, columns])]:
        last, others = values[-1, j], values[data, j][:-1]
        others = others[~np.isnan(others)]
        if len(others) > 2:
            if not np.isclose(last, others.sum(), rtol=_DRIFT, atol=0):
                return False
            n_beyond += abs(last) > np.abs(others).max()
    return n_beyond > 1


def _has_usual_label(grid: Grid, readings: Readings, i: int, target: int) -> bool:
    """Whether the row's target is a word that other rows have too."""
    if not readings[i].words[target]:
        return False
    labels = grid.sheet.encoded(grid.rows, grid.columns[[target]])[0][:, 0]
    return bool((labels == labels[i]).sum() > 1)
