"""From a grid of text to typed columns: numbers, dates, codes and categories."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa

from fslab.tables.cells import CODE, GAP, INFINITE, NUMBER, PERCENT, Readings, read_categories
from fslab.tables.contents import Request
from fslab.tables.layout import Grid, note_skipped
from fslab.tables.marks import read_grid, settle_marks
from fslab.tables.totals import find_totals, has_units
from fslab.tables.words import identifier_rank, listing
from fslab.tables.workbooks import CellType

LONG = 2**53  # from here on, floats skip whole numbers


def read_columns(
    grid: Grid, types: np.ndarray | None, request: Request
) -> tuple[pd.DataFrame, Grid]:
    """The columns, and the grid less its units and totals. `types` are a workbook's, by place."""
    wanted = ~pd.Index(grid.names).isin(request.drop)
    parsed = wanted & ~pd.Index(grid.names).isin(request.text)
    grid, readings = _read_data(grid, types, parsed, request)
    numeric = parsed & ~readings.words.any(axis=0)
    _check_numbers(grid, readings, parsed, numeric, request.notes)

    # Codes, and words such as "None" that are gaps only among numbers, need a second look.
    has_numbers = np.asarray(readings.are(NUMBER).any(axis=0))
    spelt = np.flatnonzero(wanted & ~(numeric & has_numbers & ~readings.are(CODE).any(axis=0)))
    codes, texts = grid.sheet.encoded(grid.rows, grid.columns[spelt])
    others, coded = {}, []
    for j, indices in zip(spelt.tolist(), codes.T, strict=True):
        column, name = readings[:, j], grid.names[j]
        held_as = None if types is None else types[grid.origin([j])][:, 0]
        if numeric[j] and has_numbers[j]:
            if not _are_codes(indices, column, held_as):
                continue
            coded.append(name)
        words = _as_words(name, indices, texts, request)
        if held_as is not None and _are_dates(column, held_as):
            others[j] = pd.to_datetime(pd.Index(words).where(~column.are(GAP)), format="ISO8601")
        elif has_numbers[j] and not column.words.any():
            others[j] = pd.Categorical(words)  # so that nothing later takes them for numbers
        elif pd.notna(words).any():
            others[j] = words
    if coded:
        request.notes.append(f"Read {listing(coded)} as codes, since numbers would lose digits.")
    return _join(grid.names, np.flatnonzero(wanted).tolist(), readings.values, others), grid


def note_merged(name: str, meaning: dict, notes: list[str]) -> None:
    if merged := [f"{old!r} as {new!r}" for old, new in meaning.items() if new and new != old]:
        notes.append(f"In {name!r}, read {', '.join(merged[:5])}.")


def _read_data(
    grid: Grid, types: np.ndarray | None, parsed: np.ndarray, request: Request
) -> tuple[Grid, Readings]:
    target = grid.names.index(request.target)
    readings = read_grid(grid, grid.columns, request.missing, request.decimal or ".")
    if types is not None:  # what a workbook holds as a number has no decimal mark to doubt
        stored = (types[grid.origin(range(len(grid.names)))] == CellType.NUMBER) & readings.are(
            NUMBER
        )
        if request.decimal == ",":
            pointed = read_grid(grid, grid.columns, request.missing, ".")
            readings.values[stored] = pointed.values[stored]
        readings.kinds[stored] = NUMBER
    if request.header and has_units(grid, readings, target):
        units = listing(filter(None, grid.sheet.text(grid.rows[:1], grid.columns)[0]))
        request.notes.append(f"Skipped {grid.place(0)}, which looks like units: {units}.")
        grid, readings = replace(grid, rows=grid.rows[1:]), readings[1:]
    settle_marks(grid, readings, parsed, request)
    if totals := find_totals(grid, readings, target, request.notes):
        note_skipped(grid.sheet, grid.rows[totals], "totals", request.notes)
        data = np.delete(np.arange(len(grid.rows)), totals)
        grid, readings = replace(grid, rows=grid.rows[data]), readings[data]
    return grid, readings


def _check_numbers(
    grid: Grid, readings: Readings, parsed: np.ndarray, numeric: np.ndarray, notes: list[str]
) -> None:
    for j in np.flatnonzero(parsed & ~numeric & readings.are(NUMBER).any(axis=0)).tolist():
        _check_strays(grid, j, readings[:, j], notes)
    for j in np.flatnonzero(numeric & readings.are(PERCENT).any(axis=0)).tolist():
        column = readings[:, j]
        if (bare := ~column.are(PERCENT) & (np.abs(column.values) > 0)).any():
            raise ValueError(
                f"{grid.point_at(bare, j)}, but other cells have a % sign. Use one form."
            )
    if infinite := np.flatnonzero(numeric & readings.are(INFINITE).any(axis=0)).tolist():
        notes.append(
            f"Infinite values count as gaps in {listing(grid.names[j] for j in infinite)}."
        )


def _check_strays(grid: Grid, j: int, column: Readings, notes: list[str]) -> None:
    """A slip in a measurement must not turn it into categories; 1, 2, 3+ are categories."""
    numbers, wrong = column.values[column.are(NUMBER)], column.words
    if len(numbers) <= wrong.sum() or identifier_rank(grid.names[j]):
        return
    measured = len(np.unique(numbers)) > 10 or (numbers % 1 != 0).any() or wrong.sum() == 1
    if measured and len(numbers) >= 3 * wrong.sum():
        raise ValueError(
            f"{grid.point_at(wrong, j)}, which is not a number like the others. Correct it, call "
            "it a gap (missing=...), read the column as categories (text=...) or leave it out "
            "(drop=...)."
        )
    notes.append(f"{grid.point_at(wrong, j)}, so the whole column is read as categories.")


def _are_codes(spellings: np.ndarray, column: Readings, held_as: np.ndarray | None) -> bool:
    """Whether most are too long for floats, some would merge, or a workbook holds them as text."""
    code, number = column.are(CODE), column.are(NUMBER)
    return bool(
        2 * (code & (np.abs(column.values) >= LONG)).sum() > number.sum()
        or len(np.unique(spellings[code])) > len(np.unique(column.values[code]))
        or (held_as is not None and (held_as[number] == CellType.TEXT).all())
    )


def _are_dates(column: Readings, held_as: np.ndarray) -> bool:
    dates = held_as == CellType.DATE
    return bool(dates.any() and (dates | column.are(GAP)).all())


def _as_words(name: str, indices: np.ndarray, texts: pa.Array, request: Request) -> np.ndarray:
    """Each cell's category, or None."""
    used, first, inverse, counts = np.unique_all(indices)
    spellings = np.array(texts.take(used))
    commonest = np.lexsort((first, -counts))
    meaning = read_categories(spellings[commonest].tolist(), request.missing)
    note_merged(name, meaning, request.notes)
    return np.array([meaning[word] for word in spellings], object)[inverse]


def _join(names: list[str], wanted: list[int], values: np.ndarray, others: dict) -> pd.DataFrame:
    """Neighbouring columns of numbers stay one block of `values`, which is not copied."""
    parts = []
    # Along a run of neighbours, a column's position and its rank among the wanted grow together.
    run_of = {j: (j in others, j - rank) for rank, j in enumerate(wanted)}
    for (is_other, _), run in groupby(wanted, run_of.__getitem__):
        columns = list(run)
        if is_other:
            parts.append(pd.DataFrame({names[j]: others[j] for j in columns}))
        else:
            span = slice(columns[0], columns[-1] + 1)
            parts.append(pd.DataFrame(values[:, span], columns=names[span], copy=False))
    return pd.concat(parts, axis=1)
