"""Read a grid's numbers, each column by the decimal mark that fits it, or else by the file's."""

import numpy as np
import pyarrow as pa

from fslab.tables.cells import COMMA, DOTTED, DOUBTFUL, NUMBER, POINT, Readings, read_numbers
from fslab.tables.contents import Request
from fslab.tables.layout import Grid
from fslab.tables.sheet import tidy


def read_grid(grid: Grid, columns: np.ndarray, missing: list[str], decimal: str) -> Readings:
    """Block by block, so that many columns cost no more than many rows."""
    shape = len(grid.rows), len(columns)
    readings = Readings(np.empty(shape, order="F"), np.empty(shape, np.uint8, order="F"))
    for rows, tile in grid.sheet.tiles(grid.rows, columns):
        part = read_numbers(tidy(tile), missing, decimal)
        readings.values[rows] = part.values.reshape(-1, len(columns))
        readings.kinds[rows] = part.kinds.reshape(-1, len(columns))
    return readings


def settle_marks(grid: Grid, readings: Readings, parsed: np.ndarray, request: Request) -> None:
    """Correct, in place, readings that were made with a point unless the user named a comma."""
    lead = readings.are(COMMA).sum(axis=0) - readings.are(POINT).sum(axis=0)
    numeric = parsed & readings.mostly_numbers
    doubtful = numeric & readings.are(DOUBTFUL).any(axis=0)
    named_comma = request.decimal == ","
    uses_comma = (lead > 0) | ((lead == 0) & named_comma)
    if request.decimal is None and (doubtful & (lead >= 0)).any():
        uses_comma |= _follow_the_file(grid, readings, lead, numeric, doubtful)
    changed = np.flatnonzero(doubtful & (uses_comma != named_comma))
    if len(changed):
        other = read_grid(grid, grid.columns[changed], request.missing, "." if named_comma else ",")
        for j, values in zip(changed, other.values.T, strict=True):
            np.copyto(readings.values[:, j], values, where=readings[:, j].are(DOUBTFUL))
    mark = np.where(uses_comma, COMMA, POINT).astype(np.uint8)
    misfits = readings.are(NUMBER) & (readings.kinds & mark == 0)
    readings.values[misfits] = np.nan
    readings.kinds[misfits] = 0


def _follow_the_file(
    grid: Grid, readings: Readings, lead: np.ndarray, numeric: np.ndarray, doubtful: np.ndarray
) -> np.ndarray:
    """The columns with nothing but cells such as 1.234 in which the others show a decimal comma."""
    kinds = readings.kinds
    points, commas = (lead[numeric] < 0).any(), (lead[numeric] > 0).any()
    only_points = ~(kinds & (DOUBTFUL | DOTTED) == DOUBTFUL).any(axis=0)
    grouped = numeric & (kinds & (NUMBER | DOTTED) == COMMA | DOTTED).any(axis=0)  # 1.500.000
    # Where commas separate the cells, a point is a decimal mark until shown to be otherwise.
    fractions = only_points & (grid.sheet.sep == ",") & (points or not grouped.any())
    undecided = doubtful & (lead == 0) & ~fractions
    if points != commas:
        unclear = np.zeros_like(undecided)
    else:
        unclear = undecided & (points or grid.sheet.sep == ";" or ~only_points)
    unclear |= doubtful & (lead > 0) & fractions & ~grouped
    if unclear.any():
        j = int(unclear.argmax())
        where = readings[:, j].are(DOUBTFUL)
        cell = pa.array([grid.cell(int(where.argmax()), j)])
        point, comma = (read_numbers(cell, decimal=mark).values[0] for mark in ".,")
        raise ValueError(
            f"{grid.point_at(where, j)}, which could be {point:g} or {comma:g}. "
            "Name the decimal mark (decimal='.' or decimal=',')."
        )
    return undecided & commas
