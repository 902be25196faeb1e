"""Weka's ARFF files, through liac-arff."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import arff
import numpy as np
import pandas as pd
import pyarrow as pa

from fslab.tables import formats
from fslab.tables.cells import CODE, read_numbers
from fslab.tables.contents import Request, Stored
from fslab.tables.formats import File
from fslab.tables.sheet import BLOCK
from fslab.tables.text import open_text

_ATTRIBUTE = re.compile(
    r"""\s*@attribute\s+(?P<name>'(?:\\.|[^'\\])*'|"[^"]*"|[^\s{]+)\s*"""
    r"(?P<type>\{.*\}|numeric|real|integer|string|date)",
    re.IGNORECASE,
)


def read_arff(file: File, request: Request) -> Stored:
    declared: list[re.Match] = []
    decoder, blocks = arff.ArffDecoder(), []
    with open_text(file, request) as stream:
        try:
            about = decoder.decode(_as_strings(stream, declared), return_type=arff.DENSE_GEN)
            formats.limit(
                (file.n_lines - len(declared)) * len(declared), formats.MAX_CELLS, "cells"
            )
            while rows := list(islice(about["data"], BLOCK // len(declared) + 1)):
                blocks.append(pa.array(chain.from_iterable(rows), pa.large_string()))
        except (arff.ArffException, TypeError) as error:
            # The library's messages about rows have no line number, and may fail to print.
            raise ValueError(
                f"Cannot read {file.name} as ARFF: line {decoder._current_line} does not fit the "
                f"format or the attributes ({type(error).__name__})."
            ) from None
    cells = pa.chunked_array(blocks, pa.large_string()).combine_chunks()
    columns = [cells.take(np.arange(j, len(cells), len(declared))) for j in range(len(declared))]
    typed = [_typed(column, line) for column, line in zip(columns, declared, strict=True)]
    frame = pd.DataFrame(dict(enumerate(typed))).set_axis(list(map(_name, declared)), axis=1)
    lines = [line.string.strip() for line in declared]
    return Stored(frame, ".arff", partial(_write, lines, columns))


def _as_strings(lines: Iterable[str], declared: list[re.Match]) -> Iterator[str]:
    """Have the library only split the rows: it refuses dates, and cuts 1.5 to 1 as an integer."""
    for line in lines:
        if found := _ATTRIBUTE.match(line):
            declared.append(found)
            kind = found["type"] if found["type"].startswith("{") else "string"
            yield f"@attribute a{len(declared)} {kind}"
        elif line.lstrip().lower().startswith("@attribute"):
            raise arff.BadAttributeType
        else:
            yield re.sub(r"(?i)^\s*@relation\b.*", "@relation selected", line).strip()


def _name(declaration: re.Match) -> str:
    name = declaration["name"]
    return re.sub(r"\\(.)", r"\1", name[1:-1]) if name[0] in "'\"" else name


def _typed(cells: pa.Array, declaration: re.Match) -> pd.Series:
    kind = declaration["type"].lower()
    if kind.startswith("{"):
        return cells.dictionary_encode().to_pandas()
    if kind == "date":
        with suppress(pa.ArrowInvalid):  # dates in a format of the file's own stay text
            return cells.cast(pa.timestamp("us")).to_pandas()
    if kind in ("date", "string"):
        return cells.to_pandas()
    if read_numbers(cells.fill_null("")).are(CODE).any():
        for exact in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                return cells.cast(exact).to_pandas(integer_object_nulls=True)
    try:
        return cells.cast(pa.float64()).to_pandas()
    except pa.ArrowInvalid as error:
        raise ValueError(f"The attribute {_name(declaration)!r} is numeric. {error}") from None


def _write(lines: list[str], cells: list[pa.Array], columns: Sequence[int]) -> bytes:
    rows = zip(*(cells[j].to_pylist() for j in columns), strict=True)
    body = (",".join(map(_quoted, row)) for row in rows)
    head = ["@relation selected", *(lines[j] for j in columns), "@data"]
    return "".join(f"{line}\n" for line in chain(head, body)).encode()


def _quoted(cell: str | None) -> str:
    if cell is None:
        return "?"
    text = arff.encode_string(cell)
    return f"'{cell}'" if text == cell and re.search(r"^\??$|[{}]", cell) else text
