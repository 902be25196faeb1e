"""Excel and OpenDocument workbooks: their sheets, and a new workbook of some of their cells."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import python_calamine as calamine

from fslab.tables import formats
from fslab.tables.contents import Request
from fslab.tables.formats import File
from fslab.tables.header import find_header
from fslab.tables.layout import transpose
from fslab.tables.sheet import Sheet, blocks_of
from fslab.tables.words import closest, listing


class CellType(IntEnum):
    TEXT = 0
    NUMBER = 1
    DATE = 2


_TYPES = dict.fromkeys([int, float], CellType.NUMBER)
_TYPES |= dict.fromkeys([datetime.date, datetime.datetime], CellType.DATE)
# Control characters are stored as _x0007_, so text that looks like that needs escaping too.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_NARROWEST, _WIDEST = 20, 60  # columns, in characters; a date in less shows as ####


@dataclass
class Worksheet:
    """One sheet of a workbook. `types` tells, by place in the file, what each cell was."""

    name: str
    sheet: Sheet
    types: np.ndarray
    content: bytes  # the whole workbook
    suffix: str

    def write(self, header: list[str], rows: np.ndarray, columns: np.ndarray) -> bytes:
        """A workbook of the cells at these places in the file, in their own number formats."""
        from openpyxl import Workbook
        from openpyxl.utils import get_column_letter

        rows, columns = np.broadcast_arrays(rows, columns)
        with calamine.load_workbook(io.BytesIO(self.content)) as source:
            values = _values(source, self.name, self.suffix, errors=True)
        styles = self._number_formats(set(zip(rows.flat, columns.flat, strict=True)))
        book = Workbook(write_only=True)
        page = book.create_sheet("selected")
        for number, name in enumerate(header, 1):
            width = min(max(len(name), _NARROWEST), _WIDEST)
            page.column_dimensions[get_column_letter(number)].width = width
        page.append([_cell(page, name, None) for name in header])
        for places in map(zip, rows.tolist(), columns.tolist(), strict=True):
            page.append([_cell(page, values[i][j], styles.get((i, j))) for i, j in places])
        buffer = io.BytesIO()
        book.save(buffer)
        return buffer.getvalue()

    def _number_formats(self, places: set[tuple[int, int]]) -> dict[tuple[int, int], str]:
        """By openpyxl, since the quicker reader omits them."""
        from openpyxl import load_workbook

        if self.suffix not in (".xlsx", ".xlsm"):
            return {}
        with warnings.catch_warnings(action="ignore"):  # of features that it would not save
            book = load_workbook(io.BytesIO(self.content), read_only=True, data_only=True)
            with closing(book):
                height, width = self.types.shape
                rows = book[self.name].iter_rows(max_row=height, max_col=width)
                return {
                    (i, j): cell.number_format
                    for i, row in enumerate(rows)
                    for j, cell in enumerate(row)
                    if (i, j) in places and cell.value is not None
                }


def choose_worksheet(file: File, request: Request) -> Worksheet:
    """The sheet that the user named, or the one that has the target, or else the longest."""
    worksheets = _read_workbook(file, request.sheet)
    remarks: dict[str, list[str]] = {each.name: [] for each in worksheets}
    if request.transpose:
        for each in worksheets:
            each.sheet = transpose(each.sheet, remarks[each.name])
    holding = [each for each in worksheets if len(each.sheet)]
    if request.header:
        holding = [each for each in holding if find_header(each.sheet, request.target) is not None]
    if len(holding) > 1:
        raise ValueError(
            f"The sheets {listing(each.name for each in holding)} all have a column "
            f"{request.target!r}. Choose one (sheet=...)."
        )
    chosen = max(holding or worksheets, key=lambda each: len(each.sheet))
    if len(worksheets) > 1:
        request.notes.append(f"Read the sheet {chosen.name!r}, which has the target.")
    request.notes += remarks[chosen.name]
    return chosen


def _read_workbook(file: File, name: str | None) -> list[Worksheet]:
    """Every sheet, or only the one named."""
    content = file.read()
    with _open(file, content) as book:
        names = book.sheet_names
        if name is not None and name not in names:
            raise ValueError(
                f"There is no sheet {name!r}.{closest(name, names)} Sheets: {listing(names)}."
            )
        worksheets = []
        for each in names if name is None else [name]:
            rows = _values(book, each, file.suffix)
            kinds = [[_TYPES.get(type(cell), CellType.TEXT) for cell in row] for row in rows]
            types = np.array(kinds, np.uint8)
            sheet = Sheet(blocks_of(rows), "row")
            worksheets.append(Worksheet(each, sheet, types, content, file.suffix))
        return worksheets


@contextmanager
def _open(file: File, content: bytes) -> Iterator[calamine.CalamineWorkbook]:
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            formats.limit(unpacked, formats.MAX_BYTES, "bytes once unpacked")
        with calamine.load_workbook(io.BytesIO(content)) as book:
            yield book
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"Cannot read {file.name} as a workbook ({error}). It may have a password, be damaged "
            "or too large, or be text under another name. Save its table as a new .xlsx file."
        ) from None


def _values(
    book: calamine.CalamineWorkbook, name: str, suffix: str, errors: bool = False
) -> list[list[Any]]:
    """Without `errors`, a cell such as #DIV/0! is blank."""
    merges = suffix != ".ods"  # the library cannot list those of ODS
    page = book.get_sheet_by_name(name, load_merged_cells=merges)
    formats.limit((page.total_height + 1) * (page.total_width + 1), formats.MAX_CELLS, "cells")
    rows: Any = page.to_python(skip_empty_area=False, preserve_errors=errors)
    for (top, left), (bottom, _) in (page.merged_cell_ranges or []) if merges else []:
        for row in rows[top + 1 : bottom + 1]:  # a merged cell holds for every row that it spans
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _cell(page: Any, value: Any, number_format: str | None) -> Any:
    from openpyxl.cell import WriteOnlyCell

    if value == "":
        return None
    if isinstance(value, calamine.CellError):
        cell = WriteOnlyCell(page, value.value)
        cell.data_type = "e"
    elif isinstance(value, str):
        cell = WriteOnlyCell(page, _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", value))
        cell.data_type = "s"  # or a leading = makes a formula
    elif isinstance(value, float):
        cell = WriteOnlyCell(page, repr(value).removesuffix(".0"))
        cell.data_type = "n"  # given a float, openpyxl would round it to 16 digits
    else:
        cell = WriteOnlyCell(page, value)
    if number_format:
        cell.number_format = number_format
    return cell
