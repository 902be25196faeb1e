"""What a cell's text means: a gap, a number or a category."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fslab.tables.words import fold

GAPS = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", r"\N"]
GAPS += ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]
EXACT_DIGITS = 15  # a float holds any whole number of this length

# What is known of a cell, one bit each.
POINT = 1  # a number, if the decimal mark is a point
COMMA = 2  # a number, if it is a comma
DOUBTFUL = 4  # another number in each case, as 1.234
DOTTED = 8  # written with a point, whatever that means
GAP = 16  # no value, should the column be numeric
INFINITE = 32
PERCENT = 64
CODE = 128  # digits of which a float would lose some: too many, or zeros in front
NUMBER = POINT | COMMA

# Among numbers these are gaps too; among words they may well be categories.
_NO_NUMBER = r"(?i)^(none|null|nan|missing|unknown|n[./]?[ad]\.?|[-–—.?]+)$"
_INFINITE = r"(?i)^[-+−]?(inf|infinity|∞)$"
_PLAIN = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
_THREE_DECIMALS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_RAISED = "([⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+)"
_BEFORE_NORMALISING = [
    (rf"10{_RAISED}", r"10^\1"),
    (r"(^|[^^⁺⁻\p{No}])\p{No}", r"\1#"),  # 12² and ① must not become 122 and 1
]
_REWRITES = [
    (r"−", "-"),
    (r"\s*[\p{Sc}%]\s*", ""),
    (r"^\((.+)\)$", r"-\1"),  # accountants' negatives
    (r"^([^-]+)-$", r"-\1"),
    (r"^([-+]?)10\^", r"\11e"),
    (r" ?[×x*·⋅] ?10\^", "e"),
]
_ANSWERS = {"yes", "no", "true", "false"}
_INITIALS = [{"y", "n"}, {"m", "f"}, {"t", "f"}]


@dataclass
class Readings:
    """Each cell's value, or NaN, and the bits that say what kind of cell it is."""

    values: np.ndarray
    kinds: np.ndarray

    def are(self, kind: int) -> np.ndarray:
        return (self.kinds & kind) != 0

    @property
    def words(self) -> np.ndarray:
        return ~self.are(NUMBER | GAP)

    @property
    def mostly_numbers(self) -> np.ndarray:
        """For each column, whether it has more numbers than words."""
        return self.are(NUMBER).sum(axis=0) > self.words.sum(axis=0)

    def __getitem__(self, where: Any) -> Readings:
        return Readings(self.values[where], self.kinds[where])


def read_numbers(cells: pa.Array, missing: Sequence[str] = (), decimal: str = ".") -> Readings:
    """Read tidied cells by whichever decimal mark fits each, and by `decimal` if both do."""
    gap = np.array(pc.is_in(cells, pa.array([*GAPS, *missing])))
    plain = _match(cells, _PLAIN) & ~gap
    readings = Readings(np.full(len(cells), np.nan), np.full(len(cells), GAP, np.uint8))
    for some, read in ((plain, _read_plain), (~plain & ~gap, _read_dressed)):
        if some.any():
            part = read(cells.filter(some), decimal)
            readings.values[some], readings.kinds[some] = part.values, part.kinds
    infinite = np.isinf(readings.values)
    readings.values[infinite], readings.kinds[infinite] = np.nan, GAP | INFINITE
    return readings


def _read_plain(cells: pa.Array, decimal: str) -> Readings:
    """Digits with at most one mark, as nearly all cells are."""
    point, comma = (np.array(pc.match_substring(cells, mark)) for mark in ".,")
    values = _floats(pc.replace_substring(cells, ",", ".") if comma.any() else cells)
    length = np.array(pc.binary_length(cells))
    doubtful = (point | comma) & (length <= len("-123.456")) & (np.abs(values) >= 1)
    doubtful[doubtful] = _match(cells.filter(doubtful), _THREE_DECIMALS)
    thousands = doubtful & (comma if decimal == "." else point)
    values[thousands] = np.rint(1000 * values[thousands])
    padded = np.array(pc.starts_with(cells, "0")) & (length > 1)
    code = ~point & ~comma & (padded | (length > EXACT_DIGITS))
    kinds = POINT * ~comma | COMMA * ~point | (NUMBER | DOUBTFUL) * doubtful
    kinds |= DOTTED * point | CODE * code
    return Readings(values, kinds)


def _read_dressed(cells: pa.Array, decimal: str) -> Readings:
    """Numbers with thousands marks, currencies, powers of ten and the like; and words."""
    distinct = cells.dictionary_encode()
    spellings = pc.utf8_normalize(_rewrite(distinct.dictionary, _BEFORE_NORMALISING), "NFKC")
    bare = _rewrite(spellings, _REWRITES)
    point, comma = _with_marks(bare, ".", ","), _with_marks(bare, ",", ".")
    fits_point, fits_comma = ~np.isnan(point), ~np.isnan(comma)
    values = np.where(fits_point & (~fits_comma | (decimal == ".")), point, comma)
    percent = _match(spellings, "%")
    values[percent] /= 100
    values[_match(spellings, _INFINITE)] = np.inf
    kinds = POINT * fits_point | COMMA * fits_comma | PERCENT * percent
    kinds |= DOUBTFUL * (fits_point & fits_comma & (point != comma))
    kinds |= DOTTED * _match(bare, r"\.")
    kinds |= GAP * _match(spellings, _NO_NUMBER)
    return Readings(values, kinds)[np.array(distinct.indices)]


def _match(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(cells, pattern))


def _rewrite(cells: pa.Array, rules: list[tuple[str, str]]) -> pa.Array:
    for pattern, replacement in rules:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _floats(cells: pa.Array) -> np.ndarray:
    return np.array(cells.cast(pa.float64()))


def _with_marks(cells: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    group = f"[{thousands} '’]"
    lakhs = rf"[1-9]\d?({group}\d\d)+{group}\d{{3}}"  # 12,34,567
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+" + (f"|{lakhs}" if decimal == "." else "")
    fits = _match(cells, rf"^[-+]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$")
    digits = pc.replace_substring_regex(cells.filter(fits), group, "")
    values = np.full(len(cells), np.nan)
    values[fits] = _floats(pc.replace_substring(digits, decimal, "."))
    return values


def read_categories(spellings: list[str], missing: Sequence[str]) -> dict[str, str | None]:
    """Map the spellings of a text column, commonest first, to categories, or to None for gaps."""
    gaps = {*GAPS, *missing}
    words = [word for word in spellings if word not in gaps]
    # Beside EU and APAC, NA is North America.
    codes = all(re.fullmatch("[A-Z]{2,5}", word) for word in words)
    if codes and "NA" not in missing and any(len(word) == 2 and word != "NO" for word in words):
        words.append("NA")
    usual = usual_spellings(words)
    return {word: usual.get(word) for word in spellings}


def usual_spellings(words: list[str]) -> dict[str, str]:
    """Map each word to the first that differs from it only as Yes, yes and YES. do."""
    alike: dict[str, list[str]] = {}
    for word in words:
        has_letters = word.lower() != word.upper()  # folded, 10³ would be 103
        alike.setdefault(fold(word).removesuffix(".") if has_letters else word, []).append(word)
    initials = set(alike) in _INITIALS
    usual = {}
    for sense, spellings in alike.items():
        merge = len(spellings) > 1 and (initials or not _case_matters(sense, spellings))
        usual.update({word: spellings[0] if merge else word for word in spellings})
    return usual


def _case_matters(sense: str, spellings: list[str]) -> bool:
    """It does in short codes, in genotypes, and where a capital stands as in no ordinary word."""
    if sense in _ANSWERS:
        return False
    if len(sense) <= 2 or re.fullmatch(r"(([a-z])\2[ /]?)+|([a-z])[/|]?\3+", sense):
        return True
    parts = re.findall(r"[^\W\d_]+", " ".join(spellings))
    return any(part not in (part.lower(), part.upper(), part.capitalize()) for part in parts)
