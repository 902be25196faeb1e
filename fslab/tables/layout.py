"""Find the table in a sheet: its header, its rows and its columns."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from fslab.tables.files import Sheet
from fslab.tables.words import counted, fold, listing, no_column

ROW_NAMES = "(row name)"  # a saved index of text, which may tell which rows belong together
HEADER_WITHIN = 100  # rows that are not empty
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d([eE][-+]?\d+)?")
_SAVED_INDEX = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1")
_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|sum|summe|gesamt|mean|average|avg|median|std|stdev|sd|min|max|count)"
    r"( ?[:(].*)?"
)
_INVISIBLE = dict.fromkeys([0x200B, 0xFEFF])


@dataclass
class Grid:
    """The table's cells as trimmed text, and where they lie in the sheet."""

    sheet: Sheet
    names: list[str]
    text: np.ndarray  # (rows, columns) of str
    rows: np.ndarray
    columns: np.ndarray


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        if not cell.isascii():
            cell = unicodedata.normalize("NFC", cell).translate(_INVISIBLE).replace("\xa0", " ")
        return cell.strip()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def choose_sheet(sheets: list[Sheet], target: str) -> Sheet:
    """The one sheet that has the target in its header."""
    holding = [sheet for sheet in sheets if _header(_top(sheet), target) is not None]
    if len(holding) > 1:
        names = listing(sheet.name for sheet in holding)
        raise ValueError(f"The sheets {names} all have a column {target!r}. Choose one (--sheet).")
    if holding:
        if len(sheets) > 1:
            holding[0].notes.append(f"Read the sheet {holding[0].name!r}, which has the target.")
        return holding[0]
    top = _top(max(sheets, key=lambda sheet: len(sheet.rows)))
    if not top:
        raise ValueError("The file is empty.")
    first = next(iter(_wide(top).values()))
    if _filled(first) == 1:
        raise ValueError(
            f"Found only one column, {listing(filter(None, first))}. "
            "A table needs a target and features; if this is one, name its separator (--sep)."
        )
    hint = " Is the row of column names missing?" if 2 * _words(first) <= _filled(first) else ""
    raise ValueError(no_column(target, [cell for cell in first if cell]) + hint)


def find_table(sheet: Sheet, target: str, notes: list[str]) -> Grid:
    """Cut the table out from among titles, footnotes, totals and a saved index."""
    top = _top(sheet)
    start = _header(top, target)
    assert start is not None  # choose_sheet saw it
    header = top[start]
    if above := [i for i in top if i < start]:
        notes.append(
            f"Skipped {counted(len(above), 'row')} above the header, {sheet.place(start)}."
        )
    below = ((i, list(map(as_text, sheet.rows[i]))) for i in range(start + 1, len(sheet.rows)))
    body = _drop_remarks({i: row for i, row in below if any(row)}, header, target, sheet, notes)
    if not body:
        raise ValueError(f"There are no rows of data below the header, {sheet.place(start)}.")
    if all(len(row) == len(header) + 1 for row in body.values()) and _has_row_names(body):
        header = ["", *header]
    _check_lengths(body, header, sheet)

    width = len(header)
    text = np.array([(row + [""] * width)[:width] for row in body.values()], dtype=object)
    columns = [j for j in range(width) if header[j] or text[:, j].any()]
    indexes = [
        j
        for j in columns
        if _SAVED_INDEX.fullmatch(header[j])
        and (header[j] or (j == columns[0] and _is_index(text[:, j])))
    ]
    if indexes:
        notes.append("Set aside a saved row index.")
    columns = [j for j in columns if j not in indexes]
    if (
        not header[0]
        and 0 in columns
        and len(set(text[:, 0])) == _words(list(text[:, 0])) == len(text)
    ):
        header = [ROW_NAMES, *header[1:]]
    names = _name_columns([header[j] for j in columns], target, notes)
    return Grid(sheet, names, text[:, columns], np.array(list(body)), np.array(columns))


def _top(sheet: Sheet) -> dict[int, list[str]]:
    top: dict[int, list[str]] = {}
    for i, cells in enumerate(sheet.rows):
        if len(top) == HEADER_WITHIN:
            break
        if any(row := list(map(as_text, cells))):
            top[i] = row
    return top


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _words(row: list[str]) -> int:
    return sum(1 for cell in row if cell and not _NUMBER.fullmatch(cell))


def _wide(top: dict[int, list[str]]) -> dict[int, list[str]]:
    widest = max(map(_filled, top.values()), default=0)
    return {i: row for i, row in top.items() if 2 * _filled(row) > widest}


def _header(top: dict[int, list[str]], target: str) -> int | None:
    """Titles and data may mention the target too, but titles are narrow and data has numbers."""
    wanted = fold(target)
    spellings = {cell for cell in set().union(*top.values()) if cell and fold(cell) == wanted}
    naming = [i for i, row in _wide(top).items() if _filled(row) > 1 and spellings & set(row)]
    if not naming:
        return None
    best = max(naming, key=lambda i: _words(top[i]))
    # A value that is spelt like the target does not make its row the header.
    words = _words(top[best])
    is_data = words < _filled(top[best]) and any(
        _words(top[i]) > words for i in top if i < best and _filled(top[i]) >= _filled(top[best])
    )
    return None if is_data else best


def _drop_remarks(
    body: dict[int, list[str]], header: list[str], target: str, sheet: Sheet, notes: list[str]
) -> dict[int, list[str]]:
    """Drop repeated headers, lone cells such as footnotes, and summary rows at the end."""
    at = [fold(name) for name in header].index(fold(target))
    labels = {row[at] for row in body.values() if len(row) > at and _filled(row) > 1} - {""}

    def is_lone(row: list[str]) -> bool:
        only_gaps = len(row) > 1 and (_filled(header) <= 2 or (len(row) > at and row[at] in labels))
        return _filled(row) == 1 and not only_gaps

    remarks = {i for i, row in body.items() if row == header or is_lone(row) or _is_rule(row)}
    for i in reversed([i for i in body if i not in remarks]):
        j, word = next((j, cell) for j, cell in enumerate(body[i]) if cell)
        # A word that other rows use too is a category, as in poor / average / good.
        if not _SUMMARY.fullmatch(fold(word)) or any(
            row[j : j + 1] == [word] for k, row in body.items() if k != i
        ):
            break
        remarks.add(i)
    if remarks:
        first = min(remarks)
        notes.append(
            f"Skipped {counted(len(remarks), 'row')} of notes, totals or repeated headers, from "
            f"{sheet.place(first)} ({listing([next(filter(None, body[first]))])})."
        )
    return {i: row for i, row in body.items() if i not in remarks}


def _is_rule(row: list[str]) -> bool:
    """Database exports and Markdown underline the header."""
    return all("--" in cell and not cell.strip("-:") for cell in row if cell)


def _has_row_names(body: dict[int, list[str]]) -> bool:
    """R writes row names without a header cell; a trailing separator also lengthens each row."""
    rows = body.values()
    return any(row[-1] for row in rows) and len({row[0] for row in rows}) == len(rows)


def _is_index(cells: np.ndarray) -> bool:
    """Whole numbers that all differ, or that count up and start again, as in joined tables."""
    if not all(cell.isdecimal() for cell in cells):
        return False
    return len(set(cells)) == len(cells) or (np.diff(cells.astype(float)) == 1).mean() > 0.7


def _check_lengths(body: dict[int, list[str]], header: list[str], sheet: Sheet) -> None:
    named = max(j for j, name in enumerate(header) if name) + 1
    for i, row in body.items():
        if len(row) < named or any(row[len(header) :]):
            fix = (
                f"Mark each gap with a {sheet.sep!r}."
                if len(row) < named
                else f"Put quotes around cells that contain {sheet.sep!r}."
            )
            raise ValueError(
                f"{sheet.place(i).capitalize()} has {len(row)} cells but the header has {named}: "
                f"{listing([str(sheet.sep).join(row)])}. {fix}"
            )


def _name_columns(header: list[str], target: str, notes: list[str]) -> list[str]:
    names = [" ".join(name.split()) or f"column {j + 1}" for j, name in enumerate(header)]
    counts = Counter(names)
    if any(n > 1 and fold(name) == fold(target) for name, n in counts.items()):
        raise ValueError(f"Several columns are named {target!r}. Rename all but the target.")
    seen: Counter[str] = Counter()
    for j, name in enumerate(names):
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in counts:
            seen[name] += 1
        if seen[name] > 1:
            names[j] = f"{name} ({seen[name]})"
    if renamed := [new for new, old in zip(names, header, strict=True) if fold(new) != fold(old)]:
        notes.append(f"Columns with no name or a repeated one are called {listing(renamed)}.")
    return names
