"""What a cell's text means: a gap, a number or a category."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fslab.tables.words import fold

GAPS = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", r"\N"]
GAPS += ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]
# Among numbers these are gaps too; among words they may well be categories.
_NO_NUMBER = r"(?i)^(none|null|nan|missing|unknown|n[./]?[ad]\.?|[-–—.?]+)$"
_INFINITE = r"(?i)^[-+−]?(inf|infinity|∞)$"
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_THREE_DECIMALS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_REWRITES = [
    (r"−", "-"),
    (r"\s*[\p{Sc}%]\s*", ""),
    (r"^\((.+)\)$", r"-\1"),  # accountants' negatives
    (r"^([^-]+)-$", r"-\1"),
]


@dataclass
class Readings:
    """Each cell's value if the decimal mark is a point, and if it is a comma; otherwise NaN."""

    point: np.ndarray
    comma: np.ndarray
    gap: np.ndarray  # no value, should the column be numeric
    infinite: np.ndarray
    percent: np.ndarray


def read_numbers(text: np.ndarray, missing: Sequence[str], plain_is_point: bool) -> Readings:
    """Read all cells at once, so that many columns cost no more than many rows.

    With `plain_is_point`, 1.234 cannot mean a thousand and more.
    """
    cells = pa.array(text.ravel(), pa.large_string())
    gap = np.array(pc.is_in(cells, pa.array([*GAPS, *missing], pa.large_string())))
    plain = _match(cells, _PLAIN) & ~gap
    point, comma = np.full((2, len(cells)), np.nan)
    point[plain] = _floats(cells.filter(plain))
    dotted = np.array(pc.match_substring(cells, "."))
    comma[plain & ~dotted] = point[plain & ~dotted]
    rest = ~plain & ~gap
    if not plain_is_point:
        rest |= _match(cells, _THREE_DECIMALS) & ~gap

    others = pc.utf8_normalize(cells.filter(rest), "NFKC").dictionary_encode()
    spellings, which = others.dictionary, np.array(others.indices)
    infinite, percent = np.zeros((2, len(cells)), bool)
    infinite[rest] = _match(spellings, _INFINITE)[which]
    percent[rest] = _match(spellings, "%")[which]
    gap[rest] = _match(spellings, _NO_NUMBER)[which]
    for pattern, replacement in _REWRITES:
        spellings = pc.replace_substring_regex(spellings, pattern, replacement)
    point[rest] = _with_marks(spellings, ".", ",")[which]
    comma[rest] = _with_marks(spellings, ",", ".")[which]
    infinite |= np.isinf(point) | np.isinf(comma)
    for values in (point, comma):
        values[percent] /= 100
        values[infinite] = np.nan
    parts = (point, comma, gap | infinite, infinite, percent)
    return Readings(*(part.reshape(text.shape) for part in parts))


def _match(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(cells, pattern))


def _floats(cells: pa.Array) -> np.ndarray:
    return np.array(cells.cast(pa.float64()))


def _with_marks(cells: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    group = f"[{thousands} '’]"
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+"
    fits = _match(cells, rf"^[-+]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$")
    digits = pc.replace_substring_regex(cells.filter(fits), group, "")
    values = np.full(len(cells), np.nan)
    values[fits] = _floats(pc.replace_substring(digits, decimal, "."))
    return values


def read_categories(cells: np.ndarray, missing: Sequence[str]) -> dict[str, str | None]:
    """Map each spelling in a text column to its category, or to None for a gap."""
    counts = Counter(cells)
    gaps = {*GAPS, *missing}
    words = [word for word in counts if word not in gaps]
    # Beside EU and APAC, NA is North America.
    codes = all(re.fullmatch("[A-Z]{2,5}", word) for word in words)
    if codes and "NA" not in missing and any(len(word) == 2 and word != "NO" for word in words):
        gaps.remove("NA")
    usual: dict[str, str] = {}
    return {
        word: None if word in gaps else usual.setdefault(_sense(word), word)
        for word, _ in counts.most_common()
    }


def _sense(word: str) -> str:
    """Case and a full stop do not make another category, except in short codes such as Aa."""
    folded = fold(word).removesuffix(".")
    return folded if len(folded) > 2 or folded == "no" else word
