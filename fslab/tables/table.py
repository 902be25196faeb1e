"""From a file to typed columns, with a note of every liberty taken."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fslab.tables import writers
from fslab.tables.cells import GAPS, Readings, read_categories, read_numbers
from fslab.tables.files import read_sheets
from fslab.tables.layout import ROW_NAMES, Grid, choose_sheet, find_table
from fslab.tables.words import counted, find_column, fold, identifier_rank, listing


@dataclass
class Table:
    """Labelled rows as `X` and `y`, and the file's own cells for writing them back."""

    path: Path
    X: pd.DataFrame
    y: pd.Series
    notes: list[str]
    grid: Grid  # unlabelled rows too
    fingerprint: str  # of the file, the target and the reading options

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def stem(self) -> str:
        return self.path.stem

    @property
    def columns(self) -> list[str]:
        return self.grid.names

    @property
    def suffix(self) -> str:
        sheet = self.grid.sheet
        return ".tsv" if sheet.sep == "\t" else writers.SUFFIXES[sheet.kind]

    def reduced(self, columns: Sequence[str]) -> bytes:
        """A file of these columns, with every row of data and the user's own cells."""
        rows, sheet = [list(columns), *self.cells(columns)], self.grid.sheet
        if sheet.sep:
            return writers.as_csv(rows, sheet.sep)
        return writers.as_xlsx(rows) if sheet.kind == "workbook" else writers.as_parquet(rows)

    def cells(self, names: Sequence[str]) -> list[list[Any]]:
        """The named columns of every row of the table, exactly as the file has them."""
        columns = self.grid.columns[[self.grid.names.index(name) for name in names]]
        rows = (self.grid.sheet.rows[i] for i in self.grid.rows)
        return [[row[j] if j < len(row) else "" for j in columns] for row in rows]


def read_table(
    path: str | PathLike[str], target: str, **options: Any
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a CSV, TSV, Excel or Parquet file as features `X` and a target `y`.

    Numeric columns are floats, others are text, and gaps are NaN. Whatever was skipped or
    merged is reported as a warning. A file that could be read in two ways raises a
    `ValueError` that names the line, the value and the fix.

    Parameters
    ----------
    path : the file; its extension tells Excel and Parquet from text.
    target : the column to predict, in any letter case.
    sheet : the worksheet; by default the one that has the target.
    sep, encoding : of a text file; detected by default.
    decimal : "." or ","; by default whichever the numbers show.
    missing : further cell texts that mean a gap, such as "-999".
    drop : columns to leave out.
    text : columns to read as categories, even if they look like numbers.
    """
    table = load_table(path, target, **options)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return table.X.drop(columns=ROW_NAMES, errors="ignore"), table.y


def load_table(
    path: str | PathLike[str],
    target: str,
    *,
    sheet: str | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: str | Sequence[str] = (),
    drop: str | Sequence[str] = (),
    text: str | Sequence[str] = (),
) -> Table:
    """As `read_table`, but return the notes and the file's cells too."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    path, target, missing = Path(path).expanduser(), str(target), as_list(missing)
    chosen = choose_sheet(read_sheets(path, sheet, sep, encoding), target)
    notes = list(chosen.notes)
    grid = find_table(chosen, target, notes)
    target = find_column(target, grid.names)
    dropped, as_text = ({find_column(n, grid.names) for n in as_list(ns)} for ns in (drop, text))
    if target in dropped:
        raise ValueError(f"The target {target!r} cannot be dropped.")
    if len(grid.names) - len(dropped) < 2:
        raise ValueError(f"There is no column besides the target {target!r}.")

    plain_is_point = chosen.kind != "text" or (chosen.sep == "," and decimal != ",")
    readings = read_numbers(grid.text, missing, plain_is_point)
    data = _data_rows(grid, readings, notes)
    grid = replace(grid, text=grid.text[data], rows=grid.rows[data])
    readings = Readings(*(part[data] for part in vars(readings).values()))

    frame = _typed(grid, readings, decimal, missing, dropped, as_text, notes)
    labelled = _labelled(frame[target], grid, notes)
    frame = frame[labelled].reset_index(drop=True)
    X, y = frame.drop(columns=target).copy(), frame[target]  # a copy joins the columns' memory
    if y.dtype == float and (y % 1 == 0).all() and y.abs().max() < 2**53:
        y = y.astype(np.int64)
    options = repr([target, sheet, sep, encoding, decimal, missing, drop, text]).encode()
    return Table(path, X, y, notes, grid, hashlib.sha256(path.read_bytes() + options).hexdigest())


def as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _data_rows(grid: Grid, readings: Readings, notes: list[str]) -> slice:
    """Leave out units under the header and unnamed sums at the end, which only numbers reveal."""
    values = np.fmax(readings.point, readings.comma)
    number = ~np.isnan(values)
    numeric = (number | readings.gap)[1:].all(axis=0) & number[1:].any(axis=0)
    words = numeric & ~number[0] & ~readings.gap[0]
    units = bool(words.any() and not number[0, numeric].any() and numeric.sum() > 1)
    if units:
        notes.append(
            f"Skipped {grid.sheet.place(grid.rows[0])}, which looks like units: "
            f"{listing(grid.text[0, words])}."
        )
    summed = numeric & number[-1] & (number[:-1].sum(axis=0) > 2)
    last, others = values[-1, summed], values[:-1, summed]
    sums = bool(
        (np.abs(last) > np.nanmax(np.abs(others), axis=0, initial=0)).sum() > 1
        and np.allclose(last, np.nansum(others, axis=0), rtol=1e-3, atol=0)
    )
    if sums:
        notes.append(f"Skipped {grid.sheet.place(grid.rows[-1])}, which holds the columns' sums.")
    return slice(int(units), len(values) - sums)


def _typed(
    grid: Grid,
    readings: Readings,
    decimal: str | None,
    missing: list[str],
    dropped: set[str],
    text: set[str],
    notes: list[str],
) -> pd.DataFrame:
    names = np.array(grid.names, dtype=object)
    wanted = np.array([name not in dropped for name in names])
    parsed = wanted & np.array([name not in text for name in names])
    values = _numbers(grid, readings, decimal, parsed)
    wrong = np.isnan(values) & ~readings.gap
    # A column of nothing but "None" and "unknown" is text.
    has_numbers = ~np.isnan(values).all(axis=0)
    numeric = parsed & ~wrong.any(axis=0) & (has_numbers | np.isin(grid.text[0], GAPS))
    for j in np.flatnonzero(parsed & has_numbers & ~numeric).tolist():
        _check_strays(grid, j, values[:, j], wrong[:, j], notes)
    for j in np.flatnonzero(numeric & readings.percent.any(axis=0)).tolist():
        if (bare := ~readings.percent[:, j] & (np.abs(values[:, j]) > 0)).any():
            raise ValueError(
                f"{_cell(grid, bare, j)}, but other cells have a % sign. Use one form."
            )
    if (infinite := numeric & readings.infinite.any(axis=0)).any():
        notes.append(f"Infinite values count as gaps in {listing(names[infinite])}.")

    columns = {}
    for j in np.flatnonzero(wanted & ~numeric).tolist():
        meaning = read_categories(grid.text[:, j], missing)
        columns[names[j]] = pd.Series([meaning[cell] for cell in grid.text[:, j]])
        if merged := [f"{old!r} as {new!r}" for old, new in meaning.items() if new and new != old]:
            notes.append(f"In {names[j]!r}, read {', '.join(merged[:5])}.")
    numbers = pd.DataFrame(values[:, numeric], columns=names[numeric])
    return pd.concat([numbers, pd.DataFrame(columns)], axis=1)[list(names[wanted])]


def _numbers(grid: Grid, readings: Readings, decimal: str | None, parsed: np.ndarray) -> np.ndarray:
    """Choose each column's decimal mark: the one that fits it, or else the file's."""
    point, comma = readings.point, readings.comma
    lead = (~np.isnan(comma)).sum(axis=0) - (~np.isnan(point)).sum(axis=0)
    clean = parsed & (~np.isnan(np.fmax(point, comma)) | readings.gap).all(axis=0)
    differ = np.abs(point - comma) > 0
    doubtful = clean & (lead == 0) & differ.any(axis=0)
    if decimal is None and doubtful.any():
        points, commas = (lead[clean] < 0).any(), (lead[clean] > 0).any()
        decimal = "," if commas and not points else "."
        for j in np.flatnonzero(doubtful).tolist() if points == commas else []:
            if commas or grid.sheet.sep == ";" or "," in "".join(grid.text[:, j]):
                i = differ[:, j].argmax()
                raise ValueError(
                    f"{_cell(grid, differ[:, j], j)}, which could be {point[i, j]:g} or "
                    f"{comma[i, j]:g}. Name the decimal mark (--decimal . or --decimal ,)."
                )
    return np.where((lead > 0) | ((lead == 0) & (decimal == ",")), comma, point)


def _check_strays(
    grid: Grid, j: int, values: np.ndarray, wrong: np.ndarray, notes: list[str]
) -> None:
    """A slip in a measurement must not turn it into categories; 1, 2, 3+ are categories."""
    numbers = values[~np.isnan(values)]
    if len(numbers) <= wrong.sum() or identifier_rank(grid.names[j]):
        return
    measured = len(np.unique(numbers)) > 10 or (numbers % 1 != 0).any() or wrong.sum() == 1
    if measured and len(numbers) >= 3 * wrong.sum():
        raise ValueError(
            f"{_cell(grid, wrong, j)}, which is not a number like the others. Correct it, call it "
            "a gap (--missing), read the column as categories (--text) or leave it out (--drop)."
        )
    notes.append(f"{_cell(grid, wrong, j)}, so the whole column is read as categories.")


def _cell(grid: Grid, where: np.ndarray, j: int) -> str:
    i = where.argmax()
    place = grid.sheet.place(grid.rows[i]).capitalize()
    return f"{place}: column {grid.names[j]!r} has {listing([grid.text[i, j]])}"


def _labelled(y: pd.Series, grid: Grid, notes: list[str]) -> np.ndarray:
    absent = y.isna().to_numpy()
    if absent.all():
        raise ValueError(f"The target {y.name!r} is empty in every row.")
    if absent.any():
        spelt = dict.fromkeys(grid.text[absent, grid.names.index(str(y.name))])
        notes.append(
            f"Set aside {counted(absent.sum(), 'row')} with no label ({listing(spelt)}), "
            f"the first on {grid.sheet.place(grid.rows[absent.argmax()])}."
        )
    if y.dtype != float:
        labels = pd.Series(y.dropna().unique())
        if (alike := labels.map(fold).duplicated(keep=False)).any():
            notes.append(f"The labels {listing(labels[alike])} are kept apart. Is one a slip?")
    return ~absent
