"""Write files whole or not at all, and so that the user's text stays text."""

import csv
import io
import os
import re
from pathlib import Path
from typing import Any

SUFFIXES = {"text": ".csv", "workbook": ".xlsx", "parquet": ".parquet"}
_FORMULA = re.compile(r"\s*([=@]|[-+](?![\d\s.,'%$€£]*([eE][-+]?\d+)?$|[Ii]nf$))")


def write_bytes(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{os.getpid()}{path.suffix}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def as_csv(rows: list[list[Any]], sep: str) -> bytes:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    buffer = io.StringIO()
    safe = ([f"'{cell}" if _FORMULA.match(cell) else cell for cell in row] for row in rows)
    csv.writer(buffer, delimiter=sep).writerows(safe)
    text = buffer.getvalue()
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # Excel needs the mark


def as_xlsx(rows: list[list[Any]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("selected")

    def cell(value: Any) -> Any:
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        escaped = ILLEGAL_CHARACTERS_RE.sub(lambda m: f"_x{ord(m[0]):04X}_", value)
        text = WriteOnlyCell(sheet, escaped)
        text.data_type = "s"  # or a leading = makes a formula
        return text

    for row in rows:
        sheet.append([cell(value) for value in row])
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def as_parquet(rows: list[list[Any]]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    buffer = io.BytesIO()
    pq.write_table(pa.table({name: cells for name, *cells in zip(*rows, strict=True)}), buffer)
    return buffer.getvalue()
