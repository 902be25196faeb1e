"""Delimited text in which the user's text stays text."""

import codecs
import csv
import io
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_STARTS_FORMULA = r"^\s*[-+=@]"
# A sign before an amount, a word for infinity, or nothing but more signs, as in +/-.
_HARMLESS = (
    r"^\s*[-+]([\pN\pZ\p{Sc}\s.,'’%]*(\d[eE][-+]?\d+|\d ?\pL+)?|(?i:inf|infinity|∞)|[-+/]+)\s*$"
)


def as_csv(header: list[str], tiles: Iterable[pa.Array], sep: str) -> bytes:
    """Each tile has the cells of some rows, row after row."""
    parts = []
    for cells in chain([pa.array(header)], tiles):
        rows = np.array(_defused(cells)).reshape(-1, len(header))
        # Between blanks, an empty cell shows only in quotes.
        quote_all = sep == " " and (rows == "").any()
        text = io.StringIO()
        writer = csv.writer(
            text, delimiter=sep, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
        )
        writer.writerows(rows.tolist())
        parts.append(text.getvalue().encode())
    mark = b"" if all(map(bytes.isascii, parts)) else codecs.BOM_UTF8  # Excel needs it
    return b"".join([mark, *parts])


def _defused(cells: pa.Array) -> pa.Array:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    formula = pc.and_not(
        pc.match_substring_regex(cells, _STARTS_FORMULA), pc.match_substring_regex(cells, _HARMLESS)
    )
    return pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)
