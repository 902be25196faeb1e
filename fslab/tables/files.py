"""Files to rows of cells, within the size limits."""

import codecs
import csv
import io
import logging
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import clevercsv
import pyarrow as pa
import pyarrow.parquet as pq
import python_calamine as calamine
from bs4 import UnicodeDammit

from fslab.tables.words import closest, listing

MAX_BYTES = 250_000_000
MAX_CELLS = 20_000_000
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # we raise what it would log


@dataclass
class Sheet:
    """Cells as the file holds them. Rows may differ in length."""

    kind: Literal["text", "workbook", "parquet"]
    rows: list[list[Any]]
    lines: list[int]  # where the user's editor shows each row
    sep: str | None = None
    name: str = ""
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        return f"{'line' if self.kind == 'text' else 'row'} {self.lines[row]}"


def read_sheets(
    path: Path, sheet: str | None, sep: str | None, encoding: str | None
) -> list[Sheet]:
    """Every sheet of the file, or only the one named. Text and Parquet files have one."""
    if path.is_file() and not path.stat().st_size:
        raise ValueError("The file is empty.")
    _limit(path.stat().st_size, MAX_BYTES, "bytes")
    if path.suffix.lower() in WORKBOOKS:
        return _read_workbook(path, sheet)
    if sheet is not None:
        raise ValueError(f"{path.name} is not a workbook, so it has no sheet {sheet!r}.")
    if path.suffix.lower() in PARQUET:
        return [_read_parquet(path)]
    return [_read_text(path, sep, encoding)]


def _limit(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise ValueError(
            f"The file has about {amount:,} {unit}, and the limit is {limit:,}. "
            "Save a sample of its rows, or load it yourself and use fslab.WrapperSelector."
        )


def _read_text(path: Path, sep: str | None, encoding: str | None) -> Sheet:
    # A byte-order mark decides, or else the first of these that fits. Statistical guessers take
    # a few accents among digits for another script, even in valid UTF-8.
    try:
        named = [codecs.lookup(encoding).name] if encoding else []
    except LookupError:
        raise ValueError(f"There is no encoding {encoding!r}. Try cp1251 or shift_jis.") from None
    decoded = UnicodeDammit(path.read_bytes(), named, user_encodings=["utf-8", "cp1252"])
    used = decoded.original_encoding or "utf-8"
    expected = used.startswith(tuple(named) or ("utf-", "cp1252"))
    if not expected or (decoded.contains_replacement_characters and decoded.unicode_markup):
        raise ValueError(
            f"{path.name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Save it as UTF-8 CSV, Excel or Parquet, or name its encoding (--encoding)."
        )
    content = (decoded.unicode_markup or "").replace("\0", "")
    lines = io.StringIO(content, newline=None).readlines()
    sep = _sniff(lines) if sep is None else sep.replace(r"\t", "\t")
    if len(sep) != 1:
        raise ValueError(f"The separator must be one character, not {sep!r}.")
    middle = lines[len(lines) // 2] if lines else ""
    _limit(
        len(lines) * len(next(csv.reader([middle[:100_000]], delimiter=sep))), MAX_CELLS, "cells"
    )

    sheet = Sheet("text", [], [], sep)
    if used == "cp1252" and not encoding:
        sheet.notes.append("Read as Windows-1252. If letters look wrong, pass --encoding.")
    dialect: dict[str, Any] = {"delimiter": sep, "skipinitialspace": True}
    reader, start = csv.reader(lines, **dialect), 0
    try:
        for row in reader:
            if reader.line_num > start + 1:  # a stray quote would swallow rows unnoticed
                next(csv.reader(lines[start : reader.line_num], strict=True, **dialect))
            sheet.rows.append(row)
            sheet.lines.append(start + 1)
            start = reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"A quote opened on line {start + 1} is not closed ({error}). Close or remove it."
        ) from None
    return sheet


def _sniff(lines: list[str]) -> str:
    sample = "".join(line[:2000].rstrip("\n") + "\n" for line in lines[:100] if line.strip())
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    if dialect is None:
        raise ValueError("Cannot tell what separates the columns. Name the separator (--sep).")
    return dialect.delimiter or ","


def _read_workbook(path: Path, name: str | None) -> list[Sheet]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            _limit(unpacked, MAX_BYTES, "bytes once unpacked")
        with calamine.load_workbook(path) as book:
            names = book.sheet_names
            if name is not None and name not in names:
                raise ValueError(
                    f"There is no sheet {name!r}.{closest(name, names)} Sheets: {listing(names)}."
                )
            merges = path.suffix.lower() != ".ods"  # the library cannot list those of ODS
            chosen = names if name is None else [name]
            return [_read_worksheet(book, each, merges) for each in chosen]
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"Cannot read {path.name} as a workbook: {error}") from None


def _read_worksheet(book: calamine.CalamineWorkbook, name: str, merges: bool) -> Sheet:
    page = book.get_sheet_by_name(name, load_merged_cells=merges)
    _limit((page.total_height + 1) * (page.total_width + 1), MAX_CELLS, "cells")
    rows = page.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in page.merged_cell_ranges if merges else []:
        for row in rows[top + 1 : bottom + 1]:  # a merged cell holds for every row that it spans
            row[left : left + 1] = rows[top][left : left + 1]
    return Sheet("workbook", rows, list(range(1, len(rows) + 1)), name=name)


def _read_parquet(path: Path) -> Sheet:
    try:
        with pq.ParquetFile(path) as file:
            _limit(file.metadata.num_rows * file.metadata.num_columns, MAX_CELLS, "cells")
            table = file.read()
    except pa.ArrowException as error:
        raise ValueError(f"Cannot read {path.name} as Parquet: {error}") from None
    columns = [column.to_pylist() for column in table.columns]
    rows = [table.column_names, *map(list, zip(*columns, strict=True))]
    return Sheet("parquet", rows, list(range(len(rows))))
