"""Rows of text cells, held compressed: as Python strings they would take ten times the memory."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fslab.tables import formats

BLOCK = 100_000  # cells that are worked on at once
BAND = 2_000_000  # cells that one pass over a sheet transposes
ROWS = pa.list_(pa.string())
Block = tuple[pa.ListArray, np.ndarray]  # rows of cells, and each row's number in the file
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
_INVISIBLE = {0x200B: None, 0xFEFF: None, 0xA0: " "}


class Sheet:
    """The rows that are not empty, which may differ in length. Rows are asked for in order.

    For each row, `lines` has its number in the user's editor, `lengths` its number of cells,
    `filled` how many of those are not blank, `start` and `stop` the span of those, and `first`
    the first of them.
    """

    def __init__(self, blocks: Iterable[Block], unit: str, sep: str | None = None) -> None:
        self.unit = unit  # "line", "row" or "column"
        self.sep = sep
        self.across: np.ndarray | None = None  # once transposed, each column's line in the file
        self._packed: list[bytes] = []
        self._bounds = [0]
        facts, firsts = [np.empty((5, 0), np.int32)], []
        for rows, lines in blocks:
            offsets, cells = np.array(rows.offsets), tidy(rows.flatten())
            offsets -= offsets[0]
            at = np.flatnonzero(np.array(pc.binary_length(cells)))
            before = np.searchsorted(at, offsets)  # filled cells before each row
            kept = np.flatnonzero(np.diff(before))
            first, last = at[before[kept]], at[before[kept + 1] - 1]
            sizes = np.diff(offsets)[kept], np.diff(before)[kept]
            span = first - offsets[kept], last + 1 - offsets[kept]
            facts.append(np.array([lines[kept], *sizes, *span], np.int32))
            firsts.append(cells.take(first))
            self._packed.append(_pack(rows.take(kept)))
            self._bounds.append(self._bounds[-1] + len(kept))
        self.lines, self.lengths, self.filled, self.start, self.stop = np.hstack(facts)
        self.first = pa.chunked_array(firsts, pa.string())

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def origin(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The file's row and column, from 0, of each of these cells."""
        down = self.lines[rows, None] - 1
        if self.across is None:
            return down, columns[None]
        return self.across[None, columns] - 1, down

    def tiles(self, rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[slice, pa.Array]]:
        """Some of `rows` at a time, with their cells row after row. Short rows get blanks."""
        cuts = np.searchsorted(rows, self._bounds)
        for block in np.flatnonzero(np.diff(cuts)):
            part = slice(cuts[block], cuts[block + 1])
            held = pa.ipc.open_stream(self._packed[block]).read_next_batch()[0]
            at = np.array(held.offsets)[rows[part] - self._bounds[block], None] + columns
            absent = columns >= self.lengths[rows[part], None]
            yield part, held.values.take(pa.array(at.ravel(), mask=absent.ravel())).fill_null("")

    def encoded(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, pa.Array]:
        """The distinct texts among these cells, tidied, after a matrix of indices into them."""
        pieces = self.tiles(rows, columns) if len(columns) else []
        tiles = [tidy(cells).dictionary_encode() for _, cells in pieces]
        joined = pa.chunked_array(tiles, pa.dictionary(pa.int32(), pa.string())).combine_chunks()
        return np.asarray(joined.indices).reshape(len(rows), len(columns)), joined.dictionary

    def text(self, rows: Any, columns: Any) -> np.ndarray:
        """A few cells, tidied, as a matrix of strings."""
        codes, words = self.encoded(np.asarray(rows, int), np.asarray(columns, int))
        return np.array(words)[codes]

    def row(self, row: int) -> list[str]:
        """One row as the file has it."""
        ((_, cells),) = self.tiles(np.array([row]), np.arange(self.lengths[row]))
        return cells.to_pylist()

    def transposed(self, rows: np.ndarray, corner: bool) -> Sheet:
        """These rows as columns. With `corner`, the first of them lacks its first cell."""
        sheet = Sheet(self._columns_as_rows(rows, corner), "column", self.sep)
        sheet.across = self.lines[rows]
        return sheet

    def _columns_as_rows(self, rows: np.ndarray, corner: bool) -> Iterator[Block]:
        width, height = int(self.lengths[rows].max()), len(rows)
        formats.limit(height, formats.MAX_COLUMNS, "columns")
        top = pa.array([""] * corner + self.row(rows[0]) + [""] * width)
        for band in _split(np.arange(width), BAND // height):
            below = (cells for _, cells in self.tiles(rows[1:], band))
            cells = pa.concat_arrays([top.take(band), *below])
            for some in _split(np.arange(len(band)), BLOCK // height):
                at = some[:, None] + len(band) * np.arange(height)
                offsets = height * np.arange(len(some) + 1)
                yield pa.ListArray.from_arrays(offsets, cells.take(at.ravel())), band[some] + 1


def blocks_of(rows: Any) -> Iterator[Block]:
    """A list or matrix of rows of Python values, as text."""
    for some in _split(np.arange(len(rows)), BLOCK // (len(rows[0]) + 1) if len(rows) else 1):
        yield pa.array([list(map(as_text, rows[i])) for i in some], ROWS), some + 1


def as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def tidy(cells: pa.Array) -> pa.Array:
    """Cells without padding or invisible characters, and with one way to write each accent."""
    accented = pc.invert(pc.string_is_ascii(cells))
    if accented.true_count:
        distinct = cells.filter(accented).dictionary_encode()
        words = [
            unicodedata.normalize("NFC", word).translate(_INVISIBLE).strip()
            for word in distinct.dictionary.to_pylist()
        ]
        cells = pc.replace_with_mask(cells, accented, pa.array(words).take(distinct.indices))
    return pc.ascii_trim_whitespace(cells)


def _split(items: np.ndarray, size: int) -> list[np.ndarray]:
    size = max(size, 1)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _pack(rows: pa.ListArray) -> bytes:
    batch, sink = pa.record_batch([rows], names=["rows"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=_COMPRESSED) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()
