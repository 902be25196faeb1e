"""Find the row of column names, and never take a row of data for it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fslab.tables.cells import NUMBER, Readings, read_numbers
from fslab.tables.formats import MAX_COLUMNS
from fslab.tables.sheet import Sheet
from fslab.tables.words import fold, listing, no_column

HEADER_WITHIN = 100  # rows that are not empty
_FEWEST_ROWS, _MOST_CELLS = 8, 500_000  # of a very wide table, only a few rows are looked at


@dataclass
class Top:
    """A sheet's first rows, from the first that is too wide for a title."""

    sheet: Sheet
    rows: np.ndarray
    wide: np.ndarray
    codes: np.ndarray  # (rows, columns) of indices into `texts`
    texts: list[str]
    readings: Readings

    def cells(self, i: int) -> list[str]:
        return [self.texts[code] for code in self.codes[i] if self.texts[code]]


def wide_rows(sheet: Sheet) -> np.ndarray:
    """Those near the top that have too many cells to be titles."""
    filled = sheet.filled[:HEADER_WITHIN]
    return np.flatnonzero(2 * filled > filled.max(initial=0))


def find_header(sheet: Sheet, target: str) -> int | None:
    """The row that names the target. Titles may mention it too, but they have fewer words."""
    if not len(sheet):
        return None
    top = _top(sheet)
    headers = [i for i, j in _mentions(top, target) if not _is_data(top, i, j)]
    n_words = top.readings.words.sum(axis=1)
    return int(top.rows[max(headers, key=lambda i: n_words[i])]) if headers else None


def why_no_header(sheet: Sheet, target: str, transposed: bool) -> str:
    if not len(sheet):
        return "The file is empty."
    top = _top(sheet)
    first = top.cells(0)
    if len(first) == 1:
        return (
            f"Found only one column, {listing(first)}. "
            "A table needs a target and features; if this is one, name its separator (sep=...)."
        )
    if _names_a_row(sheet, target):
        if transposed:
            return f"{target!r} is the name of a column already. Leave out transpose=True."
        return (
            f"{target!r} names a row, not a column. "
            "If each column of the file is one sample, pass transpose=True."
        )
    message = f"No header has {target!r}." if target in first else no_column(target, first)
    if _mentions(top, target) or _like_data(top, 0).sum() >= len(first) / 2:
        message += (
            f" {sheet.place(top.rows[0]).capitalize()} looks like data. Is the row of column names "
            "missing? Then pass header=False, and the columns are named 1, 2, 3 and so on."
        )
    return message


def _names_a_row(sheet: Sheet, target: str) -> bool:
    """Whether rows start with names, of which one is the target's."""
    names = sheet.first.filter(sheet.filled > 1).combine_chunks()
    if len(names) > MAX_COLUMNS or read_numbers(names[:HEADER_WITHIN]).mostly_numbers:
        return False
    return list(map(fold, names.to_pylist())).count(fold(target)) == 1


def _top(sheet: Sheet) -> Top:
    wide = wide_rows(sheet)
    width = sheet.stop[wide].max()
    n_rows = np.clip(_MOST_CELLS // width, _FEWEST_ROWS, 2 * HEADER_WITHIN)
    rows = np.arange(wide[0], min(wide[0] + n_rows, len(sheet)))
    codes, texts = sheet.encoded(rows, np.arange(width))
    return Top(
        sheet, rows, np.isin(rows, wide), codes, texts.to_pylist(), read_numbers(texts)[codes]
    )


def _mentions(top: Top, target: str) -> list[tuple[int, int]]:
    """The wide rows that have the target's name, each with the first cell that does."""
    wanted = fold(target)
    is_number = read_numbers(pa.array([wanted])).are(NUMBER)
    alike = np.unique(top.codes[top.readings.are(NUMBER) == is_number]).tolist()
    matches = [code for code in alike if wanted and fold(top.texts[code]) == wanted]
    named = np.isin(top.codes, matches)
    rows = np.flatnonzero(named.any(axis=1) & top.wide & (top.sheet.filled[top.rows] > 1))
    return [(i, int(named[i].argmax())) for i in rows.tolist()]


def _is_data(top: Top, i: int, j: int) -> bool:
    """Whether row `i`, whose cell `j` is spelt like the target, is like the other rows."""
    row, below = top.readings[i], top.readings[i + 1 :]
    if j == top.sheet.start[top.rows[i]] and _is_row_of_labels(top, i, j):
        return True
    numeric = below.mostly_numbers
    if row.words[numeric].sum() > row.are(NUMBER)[numeric].sum():
        return False
    filled = top.sheet.filled[top.rows]
    follows_a_row = (filled[:i] >= filled[i] - (j == 0)).any()  # the corner may be blank
    if follows_a_row and top.rows[i] == len(top.sheet) - 1:
        return True
    like_data = _like_data(top, i)
    if row.are(NUMBER)[j]:
        has_category = (like_data & row.words).any()
        return bool(follows_a_row or has_category or not _are_numbered_names(row, below))
    mostly = 2 * np.delete(like_data, j).sum() >= filled[i] - 1
    return bool(mostly and (like_data[j] or follows_a_row))


def _like_data(top: Top, i: int) -> np.ndarray:
    """The cells of row `i` that are numbers, or words that their column has elsewhere too."""
    same = top.codes == top.codes[i]
    recurs = same[~same.all(axis=1)].any(axis=0)  # a whole header may be repeated
    return top.readings[i].are(NUMBER) | (top.readings[i].words & recurs)


def _is_row_of_labels(top: Top, i: int, j: int) -> bool:
    """Where samples are columns, a few labels repeat along the target's row, and not down."""
    labels = top.cells(i)[1:]
    down = top.codes[top.wide, j]
    names_down = len(set(down)) == len(down) and not top.readings[top.wide, j].are(NUMBER).any()
    return names_down and len(labels) >= max(4, 2 * len(set(labels)))


def _are_numbered_names(row: Readings, below: Readings) -> bool:
    """Numbers are names if they run in order, and in equal steps or unlike the values below."""
    numbers = row.are(NUMBER)
    names, values = row.values[numbers], below.values[:, numbers]
    steps = np.diff(names)
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    if len(steps) > 1 and np.allclose(steps, steps[0]):
        return True
    outside = ~((values <= names).any(axis=0) & (values >= names).any(axis=0))
    only_whole = (names % 1 == 0) & ((values % 1 > 0).sum(axis=0) > 0.8 * len(values))
    return bool((outside | only_whole).mean() > 0.5)
