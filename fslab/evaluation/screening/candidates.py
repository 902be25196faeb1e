"""The ways in which rows might be related: by a column's value, by part of a name, or in time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fslab.evaluation.screening.coded import GAP, Coded, blocks
from fslab.tables.words import as_words, identifier_rank

MIN_GROUPS = 3  # one to test on, and two for the search's own splits
SOME_GROUPS = 5
MANY_GROUPS = 10
MAX_CANDIDATES = 60
_LAST_PART = re.compile(r"(?<=.)[_\-./#:][^_\-./#:]+$|(?<=\d)[A-Za-z]+\d*$")
_CALENDAR = re.compile(r"(.* )?(date|datetime|timestamp|year|yr)")
_CLOCK = re.compile(r"(.* )?(time|day|week|month|quarter|period|step)|t")
_ORIGIN = re.compile(r"birth|\b(born|dob|built)\b")  # these date a subject, not its row
_ROW_NAMES = re.compile(r"row ?names?|unnamed 0")


class Candidate(NamedTuple):
    """A label for each row. `code` says that the column is a name for things, not a measure."""

    column: int
    labels: np.ndarray
    ordered: bool
    code: bool
    example: str
    hint: int = 0  # how strongly its name, or the form of its values, suggests an identifier


def name_rank(name: str) -> int:
    """How strongly the name suggests an identifier, from 0 to 3."""
    return identifier_rank(name) or int(bool(_ROW_NAMES.fullmatch(as_words(name))))


def is_calendar(table: Coded, column: int) -> bool:
    """Whether the column holds dates, or numbers that stand for them, such as 2019 or 20190131."""
    if table.text[column] or not _CALENDAR.fullmatch(as_words(table.name(column))):
        return bool(table.dates[column])
    return bool(table.dates[column] or table.levels(column).min() > 1500)


def is_clock(name: str) -> bool:
    return bool(_CLOCK.fullmatch(as_words(name)))


def is_serial(table: Coded, column: int) -> bool:
    """Numbers that count up: nearly all by one step, or mostly so if they are whole."""
    if table.text[column] or table.dates[column]:
        return False
    steps = np.diff(table.levels(column).to_numpy()).astype(float)
    commonest = np.unique(steps.round(6), return_counts=True)[1].max(initial=0)
    return bool(commonest > len(steps) * (0.5 if table.is_whole(column) else 0.9))


def groupings(table: Coded, columns: np.ndarray) -> Iterator[Candidate]:
    """Columns whose values repeat, and the parts that repeat in names that do not."""
    n_levels, n_present = table.n_levels[columns], table.n_present[columns]
    repeating = columns[(n_levels >= MIN_GROUPS) & (1.1 * n_levels <= n_present)]
    for column in _likeliest(table, repeating[~table.dates[repeating]]):
        labels, levels = table.codes[column], table.levels(column)
        text, hint = bool(table.text[column]), name_rank(table.name(column))
        if len(levels) < SOME_GROUPS:
            # Subjects 1 to 4 are people, while maths, art and music are categories.
            if not (hint and levels.astype(str).str.contains(r"\d").all()):
                continue
        elif np.bincount(labels + 1).max() > table.n_rows / 2 or is_calendar(table, column):
            continue
        code = text or hint > 0 or is_serial(table, column)
        yield Candidate(column, labels, not text, code, as_text(levels.iloc[0]), hint)
    for column in columns[table.text[columns] & (n_levels > 0.9 * n_present)].tolist():
        yield from stems(table, column)


def stems(table: Coded, column: int) -> Iterator[Candidate]:
    """What repeats in unique names: the subject in S01_1, S01_2, S02_1 and so on."""
    # In setosa_1 and setosa_2 the stem is the class, and classes must not be held out whole.
    least = max(SOME_GROUPS, 2 * (table.target.max() + 1) if table.classify else 0)
    parts = pd.Series(table.levels(column).to_numpy(str), dtype=object)
    n_parts, hint = len(parts), max(1, name_rank(table.name(column)))
    for _ in range(4):
        parts = parts.str.replace(_LAST_PART, "", n=1, regex=True)
        numbers, distinct = pd.factorize(parts, sort=True)
        if len(distinct) < least:
            return
        if 1.5 * len(distinct) <= n_parts:
            n_parts = len(distinct)
            labels = np.append(numbers, GAP)[table.codes[column]]
            yield Candidate(column, labels, False, True, distinct[0], hint)


def timelines(table: Coded, columns: np.ndarray) -> Iterator[int]:
    """Columns that might say when each row came: dates, counters, and numbers named as times."""
    complete = table.n_present[columns] >= 0.9 * table.n_rows
    columns = columns[complete & ~table.text[columns] & (table.n_levels[columns] >= SOME_GROUPS)]
    for column in columns.tolist():
        words = as_words(table.name(column))
        named = _CALENDAR.fullmatch(words) or _CLOCK.fullmatch(words)
        counts = table.counters[column] and is_serial(table, column)
        if (table.dates[column] or named or counts) and not _ORIGIN.search(words):
            yield column


def periods(times: np.ndarray, size: int) -> np.ndarray:
    """Label runs of about `size` rows that are neighbours in time."""
    counts = np.bincount(times[times != GAP])
    return np.append((counts.cumsum() - counts) // size, GAP)[times]


def as_text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _likeliest(table: Coded, columns: np.ndarray) -> list[int]:
    """On a wide table: text, named columns, and those whose values are most evenly used."""
    if len(columns) <= MAX_CANDIDATES:
        return columns.tolist()
    unevenness = []
    for block in blocks(columns, table.n_rows):
        codes = table.codes[block] + 1
        width = codes.max() + 1
        counts = np.bincount(
            (codes + width * np.arange(len(block))[:, None]).ravel(), minlength=width * len(block)
        )
        squares = (counts.reshape(len(block), width) ** 2).sum(axis=1)
        mean = table.n_rows / table.n_levels[block]
        unevenness.append((squares / table.n_levels[block] - mean**2) / (mean - 1))
    named = np.array([name_rank(name) > 0 for name in table.frame.columns[columns]])
    few = table.n_levels[columns] < SOME_GROUPS
    order = np.lexsort([np.concatenate(unevenness), ~table.text[columns], few, ~named])
    return sorted(columns[order[:MAX_CANDIDATES]].tolist())
