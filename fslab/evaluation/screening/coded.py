"""A table as whole-number codes, with its rows in an order that depends only on their content."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fslab.problem.columns import NUMBER, TEXT, TIME, column_kinds
from fslab.tables.words import as_words

GAP = -1
MAX_CLASSES = 50
_BLOCK_CELLS = 1_000_000
_DAY_NUMBERS = re.compile(r"\b(date|timestamp)$")  # the names of such columns
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){{1,2}}"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T]\d\d?:\d\d.*)?"
    rf"|(1[6-9]|20)\d\d([-/](0[1-9]|1[0-2])|[- ]?Q[1-4]|[- ]{_MONTH})|{_MONTH}[- ]\d{{4}}",
    re.IGNORECASE,
)


@dataclass
class Coded:
    """`codes[j]` numbers column j's values in ascending order, with `GAP` for a gap.

    Its entries, and those of `target`, follow `order`: the table's rows, sorted by their content
    and then shuffled. So any slice is a random sample, and the same for any order of the file.
    """

    frame: pd.DataFrame
    order: np.ndarray
    codes: np.ndarray
    text: np.ndarray
    dates: np.ndarray
    target: np.ndarray  # class numbers, or ranks from 0 to 1
    classify: bool

    @property
    def n_rows(self) -> int:
        return len(self.order)

    @cached_property
    def n_levels(self) -> np.ndarray:
        return self.codes.max(axis=1) + 1

    @cached_property
    def n_present(self) -> np.ndarray:
        return (self.codes != GAP).sum(axis=1)

    @cached_property
    def counters(self) -> np.ndarray:
        """Which columns hold whole numbers that are all different."""
        found = (self.n_levels == self.n_present) & ~self.text & ~self.dates
        for block in blocks(np.flatnonzero(found), self.n_rows):
            values = self.frame.iloc[self.order[:100], block].to_numpy(float, na_value=np.nan)
            found[block] = ~(values > np.floor(values)).any(axis=0)
        return found

    def name(self, column: int) -> str:
        return self.frame.columns[column]

    def levels(self, column: int) -> pd.Series:
        """The column's distinct values, by code."""
        rows = np.empty(self.n_levels[column] + 1, int)  # the last is for gaps
        rows[self.codes[column]] = self.order
        return self.frame.iloc[:, column].iloc[rows[:-1]]

    def is_whole(self, column: int) -> bool:
        values = self.levels(column).to_numpy(float)
        return bool((np.floor(values) == values).all())

    def targets(self, rows: np.ndarray) -> np.ndarray:
        """The rows' targets, centred: a column of ranks, or one for each common class."""
        if self.classify:
            values = indicators(self.target[rows], MAX_CLASSES).T
        else:
            values = self.target[rows, None]
        return values - values.mean(axis=0)


def encode(X: pd.DataFrame, y: pd.Series, classify: bool, time: str | None = None) -> Coded:
    """Code a table whose columns are numbers, dates or text. `time` is a column read as times."""
    kinds, X = column_kinds(X), X.copy(deep=False)
    text, dates = kinds == TEXT, kinds == TIME
    plain = np.array([isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in X.dtypes])
    codes = np.empty(X.shape[::-1], np.int32)
    for block in blocks(np.flatnonzero(plain), len(X)):
        values = X.iloc[:, block].to_numpy(float).T
        codes[block] = _dense_ranks(values)
        plain[block] = ~(np.abs(values) >= 2**53).any(axis=1)  # a float may have merged these
    for j in np.flatnonzero(~plain).tolist():
        column = X.iloc[:, j].infer_objects()
        if column.dtype.kind in "bm" or (kinds[j] == NUMBER and column.dtype.kind not in "iuf"):
            column, dates[j] = _as_numbers(column), False
            X.isetitem(j, column)
        codes[j], levels = pd.factorize(column.astype("string") if text[j] else column, sort=True)
        if text[j] and (moments := _moments(levels, X.columns[j] == time)) is not None:
            codes[j] = np.append(pd.factorize(moments, sort=True)[0], GAP)[codes[j]]
            text[j], dates[j] = False, True

    for j in np.flatnonzero(~text & X.columns.str.contains("(?i)date|timestamp")).tolist():
        if not dates[j] and _DAY_NUMBERS.search(as_words(X.columns[j])):
            dates[j] = (X.iloc[:, j].dropna() > 10_000).all()

    labels = pd.factorize(y.astype(str) if classify else y, sort=True)[0]
    hashes = pd.util.hash_array(labels)
    multipliers = pd.util.hash_array(np.arange(1, len(codes) + 1)) | np.uint64(1)
    for block in blocks(np.arange(len(codes)), len(X)):
        hashes += (codes[block].astype(np.uint64) * multipliers[block, None]).sum(axis=0)
    order = np.argsort(hashes, kind="stable")[np.random.default_rng(0).permutation(len(X))]
    target = labels[order] if classify else mid_ranks(labels[order])
    return Coded(X, order, codes.take(order, axis=1), text, dates, target, classify)


def blocks(columns: np.ndarray, n_rows: int) -> Iterator[np.ndarray]:
    """The columns, as many at a time as keep temporary arrays small."""
    size = max(1, _BLOCK_CELLS // n_rows)
    return (columns[start : start + size] for start in range(0, len(columns), size))


def mid_ranks(codes: np.ndarray) -> np.ndarray:
    """Each row's place from 0 to 1 among the codes. A gap is in the middle."""
    counts = np.bincount(codes[codes != GAP])
    return np.append((counts.cumsum() - counts / 2) / max(int(counts.sum()), 1), 0.5)[codes]


def indicators(codes: np.ndarray, limit: int) -> np.ndarray:
    """A row of booleans for each of the commonest codes."""
    values, counts = np.unique(codes, return_counts=True)
    return codes == values[np.argsort(-counts, kind="stable")[:limit], None]


def _as_numbers(column: pd.Series) -> pd.Series:
    """Durations, ticks and digits held as text. Long whole numbers stay exact."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    numbers = pd.to_numeric(column, dtype_backend="numpy_nullable")
    return numbers if numbers.dtype.kind in "iu" else numbers.astype(float)


def _dense_ranks(values: np.ndarray) -> np.ndarray:
    order = np.argsort(values, axis=1)  # equal values get one code, so their order is no matter
    ascending = np.take_along_axis(values, order, axis=1)
    ranks = np.zeros(values.shape, np.int32)
    np.cumsum(ascending[:, 1:] != ascending[:, :-1], axis=1, out=ranks[:, 1:])
    ranks[np.isnan(ascending)] = GAP
    codes = np.empty_like(ranks)
    np.put_along_axis(codes, order, ranks, axis=1)
    return codes


def _moments(levels: pd.Index, insist: bool) -> pd.Index | None:
    """Texts as times, if they are dates."""
    looks = [bool(_DATE.fullmatch(level)) for level in levels[:: 1 + len(levels) // 100]]
    if not looks or not (insist or np.mean(looks) > 0.9):
        return None
    texts = levels.str.replace(r"(?i)[- ]?Q(?=[1-4]$)", "Q", regex=True)
    readings = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas remarks on each format that it has to guess
        for settings in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}):
            readings.append(pd.to_datetime(texts, errors="coerce", utc=True, **settings))
            if "format" in settings and readings[0].notna().all():
                return readings[0]
        if all(reading.hasnans for reading in readings):
            readings.append(pd.to_datetime(texts, errors="coerce", utc=True, format="mixed"))
    # Where 01/02 could be either, the right reading leaves the more even steps between dates.
    best = min(readings, key=lambda times: (times.isna().sum(), _longest_step(times)))
    return best if best.isna().mean() < 0.1 else None


def _longest_step(times: pd.DatetimeIndex) -> float:
    return float(np.diff(np.sort(times.dropna().as_unit("s").asi8)).max(initial=0))
