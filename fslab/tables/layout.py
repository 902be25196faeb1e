"""Cut the table out of a sheet, from among titles, footnotes and a saved index."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fslab.tables import formats
from fslab.tables.cells import NUMBER, read_numbers
from fslab.tables.contents import Request
from fslab.tables.header import find_header, why_no_header, wide_rows
from fslab.tables.sheet import Sheet, tidy
from fslab.tables.words import counted, fold, listing

ROW_NAMES = "(row name)"  # a saved index of text, which may tell which rows belong together
SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1")
_RULE = r"^[-:+=]*(--|==)[-:+=]*$"  # database exports and Markdown underline the header
_REMARK = r"^([#*]+ ?\pL|\pL+: )"  # such as "Source: Smith, 2020", which a comma splits


@dataclass
class Grid:
    """Where the table lies in its sheet. `header` has the user's own spelling of `names`."""

    sheet: Sheet
    names: list[str]
    header: list[str]
    rows: np.ndarray
    columns: np.ndarray

    def place(self, i: int) -> str:
        return self.sheet.place(self.rows[i])

    def origin(self, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        return self.sheet.origin(self.rows, self.columns[list(columns)])

    def point_at(self, where: np.ndarray, j: int) -> str:
        """The start of a message about the first of these cells in column `j`."""
        i = int(where.argmax())
        cell = listing([self.cell(i, j)])
        return f"{self.place(i).capitalize()}: column {self.names[j]!r} has {cell}"

    def cell(self, i: int, j: int) -> str:
        return self.sheet.text(self.rows[[i]], self.columns[[j]]).item()


def transpose(sheet: Sheet, notes: list[str]) -> Sheet:
    """The sheet with its rows as columns, less any titles and footnotes."""
    if not len(sheet) or sheet.filled.max() == 1:
        return sheet
    rows = np.flatnonzero(sheet.filled > 1)
    rows = rows[rows >= wide_rows(sheet)[0]]
    note_skipped(sheet, np.setdiff1d(np.arange(len(sheet)), rows), "titles or notes", notes)
    corner = _has_row_names(sheet, rows[1:], sheet.lengths[rows[0]])
    _check_lengths(sheet, rows[1:], sheet.stop[rows[0]] + corner, sheet.lengths[rows[0]] + corner)
    return sheet.transposed(rows, corner)


def find_table(sheet: Sheet, request: Request) -> Grid:
    header, rows = (_named_rows if request.header else _unnamed_rows)(sheet, request)
    names = tidy(pa.array(header)).to_pylist()
    remarks = rows[_repeats_or_rules(sheet, rows, names) | _notes(sheet, rows, names, request)]
    note_skipped(sheet, remarks, "notes or repeated headers", request.notes)
    rows = rows[~np.isin(rows, remarks)]
    if not len(rows):
        raise ValueError("There are no rows of data below the header.")
    if names[0] == "#" and (sheet.lengths[rows] == len(names) - 1).all():  # as NumPy writes it
        header, names = header[1:], names[1:]
    elif _has_row_names(sheet, rows, len(names)):
        header, names = ["", *header], ["", *names]
    _check_lengths(sheet, rows, _n_named(names), len(names))
    formats.limit(len(rows) * len(names), formats.MAX_CELLS, "cells")

    columns = _data_columns(sheet, rows, names, request.notes)
    names = name_columns([names[j] for j in columns], request)
    own = [
        header[j] if fold(header[j]) == fold(n) else n for j, n in zip(columns, names, strict=True)
    ]
    return Grid(sheet, names, own, rows, np.array(columns))


def note_skipped(sheet: Sheet, rows: np.ndarray, what: str, notes: list[str]) -> None:
    if len(rows):
        example = listing([sheet.first[rows[0]].as_py()])
        notes.append(
            f"Skipped {counted(len(rows), 'row')} of {what}, from {sheet.place(rows[0])} "
            f"({example})."
        )


def _named_rows(sheet: Sheet, request: Request) -> tuple[list[str], np.ndarray]:
    """The header, and the rows below it."""
    start = find_header(sheet, request.target)
    if start is None:
        raise ValueError(why_no_header(sheet, request.target, request.transpose))
    if start:
        request.notes.append(
            f"Skipped {counted(start, 'row')} above the header, {sheet.place(start)}."
        )
    return sheet.row(start), np.arange(start + 1, len(sheet))


def _unnamed_rows(sheet: Sheet, request: Request) -> tuple[list[str], np.ndarray]:
    """Numbers for names. As the first row of data may have gaps, only lone cells are titles."""
    if not len(sheet) or sheet.filled.max() == 1:
        raise ValueError(why_no_header(sheet, request.target, request.transpose))
    usual = np.bincount(sheet.lengths[wide_rows(sheet)]).argmax()
    comments = np.array(pc.starts_with(sheet.first, "#")) & (sheet.lengths != usual)
    start = ((sheet.filled > 1) & ~comments).argmax()
    note_skipped(sheet, np.arange(start), "titles", request.notes)
    left, right = sheet.start[start:].min(), min(usual, sheet.stop[start:].max())
    if sheet.sep:  # in text, an empty first column still counts
        left = 0
    header = [""] * left + [str(number + 1) for number in range(right - left)]
    return header, np.arange(start, len(sheet))


def _repeats_or_rules(sheet: Sheet, rows: np.ndarray, names: list[str]) -> np.ndarray:
    first, columns = sheet.first.take(rows), np.arange(len(names))
    found = np.zeros(len(rows), bool)
    if read_numbers(pa.array(names)).words.any():  # 1, 2, 3 may be a row of data as well
        maybe = np.flatnonzero(np.array(pc.equal(first, next(filter(None, names)))))
        found[maybe] = (sheet.text(rows[maybe], columns) == np.array(names, object)).all(axis=1)
    maybe = np.flatnonzero(np.array(pc.match_substring_regex(first, _RULE)))
    codes, texts = sheet.encoded(rows[maybe], columns)
    found[maybe] |= np.array(pc.match_substring_regex(texts, f"^$|{_RULE}"))[codes].all(axis=1)
    return found


def _notes(sheet: Sheet, rows: np.ndarray, names: list[str], request: Request) -> np.ndarray:
    """Short remarks, and lone cells unless they suit their column and have marked gaps."""
    lone = sheet.filled[rows] == 1
    marked = lone & (sheet.lengths[rows] >= len(names))
    remark = np.array(pc.match_substring_regex(sheet.first.take(rows), _REMARK))
    notes = lone | (remark & (sheet.lengths[rows] < _n_named(names)))
    columns = np.unique(sheet.start[rows[marked]])
    if not len(columns):
        return notes
    codes, texts = sheet.encoded(rows, columns)
    readings = read_numbers(texts, request.missing)
    phrase = np.array(pc.match_substring_regex(texts, r"[\s:]|^[#*]"))
    for j, column in zip(columns, codes.T, strict=True):
        here = marked & (sheet.start[rows] == j)
        cells, others = column[here], column[~lone]
        suits = readings.are(NUMBER)[cells] | np.isin(cells, others)
        is_target = j < len(names) and fold(names[j]) == fold(request.target)
        if 2 * readings.words[others].sum() > len(others) and not is_target:
            suits |= ~phrase[cells]  # such as the name of someone with no measurements
        notes[here] = ~suits
    return notes


def _n_named(names: list[str]) -> int:
    """The header's length, less any blanks at its end."""
    return max(j for j, name in enumerate(names) if name) + 1


def _has_row_names(sheet: Sheet, rows: np.ndarray, n_names: int) -> bool:
    """R writes row names without a header cell; a trailing separator also lengthens each row."""
    return bool(
        (sheet.lengths[rows] == n_names + 1).all()
        and (sheet.stop[rows] == n_names + 1).any()
        and len(sheet.first.take(rows).unique()) == len(rows)
    )


def _check_lengths(sheet: Sheet, rows: np.ndarray, named: int, width: int) -> None:
    """Each row must reach the last of the `named` columns, and have nothing beyond `width`."""
    wrong = rows[(sheet.lengths[rows] < named) | (sheet.stop[rows] > width)]
    if not len(wrong):
        return
    cells = sheet.row(wrong[0])
    if len(cells) > named:
        fix = f"Put quotes around cells that contain {sheet.sep!r}."
    else:
        fix = f"Mark each gap with {'NA' if sheet.sep == ' ' else f'a {sheet.sep!r}'}."
    raise ValueError(
        f"{sheet.place(wrong[0]).capitalize()} has {len(cells)} cells but the header has {named}: "
        f"{listing([(sheet.sep or ' ').join(cells)])}. {fix if sheet.sep else ''}"
    )


def _data_columns(sheet: Sheet, rows: np.ndarray, names: list[str], notes: list[str]) -> list[int]:
    """Leave out blank columns and a saved index. Row names get their name, in place."""
    unnamed = [j for j, name in enumerate(names) if not name]
    blank = set()
    if unnamed:
        codes, texts = sheet.encoded(rows, np.array(unnamed))
        is_blank = np.array(pc.equal(texts, ""))[codes].all(axis=0)
        blank = set(np.array(unnamed)[is_blank])
    columns = [j for j in range(len(names)) if j not in blank]
    indexes = {j for j in columns if SAVED_INDEX.fullmatch(names[j])}
    first = columns[0]
    if not names[first] or first in indexes:
        codes, texts = sheet.encoded(rows, np.array([first]))
        readings = read_numbers(texts)[codes[:, 0]]
        distinct = len(texts) == len(rows)
        if distinct and readings.words.all():
            names[first] = ROW_NAMES
            indexes.discard(first)
        # Whole numbers that all differ, or that count up and start again, as in joined tables.
        elif not pc.utf8_is_decimal(texts).false_count and (
            distinct or (np.diff(readings.values) == 1).mean() > 0.7
        ):
            indexes.add(first)
    if indexes:
        notes.append("Set aside a saved row index.")
    return [j for j in columns if j not in indexes]


def name_columns(header: list[str], request: Request) -> list[str]:
    """Give each column a name of its own."""
    names = [" ".join(name.split()) or f"column {j + 1}" for j, name in enumerate(header)]
    counts = Counter(names)
    if any(n > 1 and fold(name) == fold(request.target) for name, n in counts.items()):
        raise ValueError(
            f"Several columns are named {request.target!r}. Rename all but the target."
        )
    seen: Counter[str] = Counter()
    for j, name in enumerate(names):
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in counts:
            seen[name] += 1
        if seen[name] > 1:
            names[j] = f"{name} ({seen[name]})"
    if renamed := [new for new, old in zip(names, header, strict=True) if fold(new) != fold(old)]:
        request.notes.append(
            f"Columns with no name or a repeated one are called {listing(renamed)}."
        )
    return names
