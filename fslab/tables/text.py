"""A text file as a sheet: its encoding, its separator and its quotes."""

import codecs
import csv
import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4.dammit import EncodingDetector, UnicodeDammit

from fslab.tables import formats
from fslab.tables.contents import Request
from fslab.tables.formats import File
from fslab.tables.sheet import ROWS, Block, Sheet
from fslab.tables.words import fold

BLANKS = " "  # as a separator, any run of spaces and tabs
_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLE_LINES, _SAMPLE_WIDTH = 100, 2000
_TITLE_LINES = 20
_NOT_ASCII = bytes(range(128, 256))

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # we raise what it would log


def read_text(file: File, request: Request) -> Sheet:
    formats.limit(file.longest_line, formats.MAX_LINE, "bytes in one line")
    with open_text(file, request) as stream, _long_cells():
        lines = stream.readlines(formats.CHUNK)
        filled = (line.replace("\0", "") for line in lines if line.strip())
        sample = list(islice(filled, _SAMPLE_LINES))
        sep = _sniff(sample, request) if request.sep is None else request.sep
        sep = sep.replace(r"\t", "\t")
        if len(sep) != 1 or sep in '"\r\n':
            raise ValueError(f"The separator must be one character, and no quote, not {sep!r}.")
        return Sheet(_blocks(lines, stream, sep, file.n_lines), "line", sep)


@contextmanager
def open_text(file: File, request: Request) -> Iterator[TextIO]:
    encoding = _encoding(file, request.encoding)
    if encoding == "cp1252" and not request.encoding:
        request.notes.append(
            "Read as Windows-1252. If letters look wrong, name another (encoding=...)."
        )
    try:
        with io.TextIOWrapper(file.open(), encoding, newline="") as stream:
            yield stream
    except UnicodeError:
        raise ValueError(
            f"{file.name} is not text in {request.encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Save it as UTF-8 CSV, Excel or Parquet, or name its encoding (encoding=...)."
        ) from None


def _encoding(file: File, named: str | None) -> str:
    """A byte-order mark decides, then the user, then the first of UTF-8 and Windows-1252 to fit.

    Statistical guessers take a few accents among digits for another script, even in valid UTF-8.
    """
    try:
        named = named and codecs.lookup(named).name
    except LookupError:
        raise ValueError(f"There is no encoding {named!r}. Try cp1251 or shift_jis.") from None
    if marked := EncodingDetector.strip_byte_order_mark(file.head)[1]:
        return "utf-8-sig" if marked == "utf-8" else marked[: len("utf-16")]
    if named == "utf-16":  # without a mark, the zero half of each digit shows the byte order
        return "utf-16-be" if file.head[::2].count(0) > file.head[1::2].count(0) else "utf-16-le"
    if named:
        return named
    sample = file.accented or file.head
    if len(sample) == formats.CHUNK:
        sample = sample.rstrip(_NOT_ASCII)  # its last letter may be cut in two
    found = UnicodeDammit(sample, user_encodings=["utf-8", "cp1252"]).original_encoding
    return "cp1252" if found == "cp1252" else "utf-8"


@contextmanager
def _long_cells() -> Iterator[None]:
    usual = csv.field_size_limit(formats.MAX_LINE)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _sniff(lines: list[str], request: Request) -> str:
    lines = [line[:_SAMPLE_WIDTH].rstrip("\r\n") for line in lines]
    sample = "".join(f"{line}\n" for line in lines)
    present = [sep for sep in _SEPARATORS if sep in sample]
    if not present:
        return BLANKS
    sep = present[0] if len(present) == 1 else _likeliest(sample, present)
    if request.header:
        if _naming(lines, sep, request.target) is not None:
            return sep
        lines = lines[_naming(lines, BLANKS, request.target) or 0 :]
    # Between blanks, commas may be decimal marks or in a title, and tabs may be padding.
    aligned = sep == "\t" and all(re.search(r"\d  +\d", line) for line in lines)
    return BLANKS if _is_even(lines, BLANKS) and (aligned or not _is_even(lines, sep)) else sep


def _naming(lines: list[str], sep: str, target: str) -> int | None:
    """The first line that has the target's name among several cells."""
    rows = (list(map(fold, _cells(line, sep))) for line in lines[:_TITLE_LINES])
    return next((i for i, row in enumerate(rows) if len(row) > 1 and fold(target) in row), None)


def _likeliest(sample: str, separators: list[str]) -> str:
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=separators)
    if dialect is None:
        raise ValueError("Cannot tell what separates the columns. Name the separator (sep=...).")
    return dialect.delimiter or separators[0]


def _is_even(lines: list[str], sep: str) -> bool:
    """Whether all lines have the same several cells. The header may have one more or less."""
    header, *body = (len(_cells(line, sep)) for line in lines)
    return header > 1 and len(set(body)) == 1 and abs(header - body[0]) <= 1


def _cells(line: str, sep: str) -> list[str]:
    return next(csv.reader([_prepared(line, sep)], delimiter=sep, skipinitialspace=True), [])


def _prepared(line: str, sep: str) -> str:
    line = line.replace("\0", "")
    return line.replace("\t", " ").strip(" \r\n") + "\n" if sep == BLANKS else line


def _blocks(lines: list[str], stream: TextIO, sep: str, all_lines: int) -> Iterator[Block]:
    """`lines` and the rest of the stream."""
    n_lines = n_cells = 0
    while lines:
        if sep == BLANKS or "\0" in "".join(lines):
            lines = [_prepared(line, sep) for line in lines]
        rows, starts = _split_plain(lines, sep) or _split_quoted(lines, stream, sep, n_lines)
        formats.limit(pc.max(rows.value_lengths()).as_py(), formats.MAX_COLUMNS, "columns")
        n_cells += len(rows.values)
        # Judged by the lines so far, a table that is too large is refused at once.
        expected = n_cells * all_lines // (n_lines + len(lines))
        formats.limit(max(n_cells, expected), formats.MAX_CELLS, "cells")
        yield rows, n_lines + starts + 1
        n_lines += len(lines)
        lines = stream.readlines(formats.CHUNK)


def _split_plain(lines: list[str], sep: str) -> Block | None:
    """What `_split_quoted` gives, five times sooner, if quotes enclose nothing but plain cells."""
    rows = pc.split_pattern(pc.ascii_rtrim(pa.array(lines), "\r\n"), sep)
    offsets, cells = np.array(rows.offsets), pc.ascii_ltrim(rows.values, " ")
    if sep == BLANKS:
        filled = np.flatnonzero(np.array(pc.binary_length(cells)))
        offsets, cells = np.searchsorted(filled, offsets), cells.take(filled)
    if '"' in "".join(lines):
        if pc.match_substring_regex(cells, r'^("[^"]*"|[^"]*)$').false_count:
            return None
        cells = pc.ascii_trim(cells, '"')
    return pa.ListArray.from_arrays(offsets, cells), np.arange(len(lines))


def _split_quoted(lines: list[str], stream: TextIO, sep: str, lines_before: int) -> Block:
    """The rows that start in `lines`. Any further lines of the last are added to that list."""

    def feed() -> Iterator[str]:
        yield from lines
        for line in stream:
            lines.append(_prepared(line, sep))
            yield lines[-1]
        lines.append("")  # so that a quote left open on the last line is seen, too
        yield ""

    reader = csv.reader(feed(), delimiter=sep, skipinitialspace=True)
    rows, starts = [], []
    try:
        while (start := reader.line_num) < len(lines):
            rows.append(next(reader))
            starts.append(start)
            if reader.line_num > start + 1:  # a stray quote would swallow rows unnoticed
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
    except csv.Error as error:
        raise ValueError(
            f"A quote opened on line {lines_before + start + 1} is not closed ({error}). "
            "Close or remove it."
        ) from None
    return pa.array(rows, ROWS), np.array(starts)
