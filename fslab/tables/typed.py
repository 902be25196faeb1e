"""Columns that have types already keep them. Only what later code would misread is recast."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from fslab.tables.cells import read_numbers, usual_spellings
from fslab.tables.columns import LONG, note_merged
from fslab.tables.contents import Contents, Request, Stored
from fslab.tables.layout import ROW_NAMES, SAVED_INDEX, name_columns
from fslab.tables.sheet import as_text, tidy
from fslab.tables.words import listing

_SAMPLE = 100  # distinct texts that are tried as numbers before all are


def read_typed(stored: Stored, request: Request, in_memory: bool) -> Contents:
    """In a frame from memory, text is left for `fslab.problem` to judge, as in any `fit`."""
    frame = stored.frame
    if not len(frame):
        raise ValueError("There are no rows of data.")
    header = list(frame.columns)
    if not in_memory:  # a frame's names stay, so that the selected ones can index it
        header = tidy(pa.array(header, pa.string())).to_pylist()
    positions = []
    for j, name in enumerate(header):
        if SAVED_INDEX.fullmatch(name):
            if types.is_numeric_dtype(frame.iloc[:, j]):
                request.notes.append("Set aside a saved row index.")
                continue
            header[j] = ROW_NAMES
        positions.append(j)
    names = [header[j] for j in positions]
    names = names if in_memory else name_columns(names, request)
    request.settle_names(names)
    frame = frame.iloc[:, positions].set_axis(names, axis=1).drop(columns=request.drop)

    recast, nested, infinite = {}, [], []
    for name in _worth_a_look(frame, request):
        column = frame[name]
        if column.dtype == object and column.map(types.is_list_like).any():
            nested.append(name)
            continue
        if types.is_float_dtype(column) and np.isinf(column).any():
            column = column.mask(np.isinf(column).fillna(False))
            infinite.append(name)
        recast[name] = _recast(name, column, request, in_memory)
    if request.target in nested:
        raise ValueError(f"The target {request.target!r} has several values in each cell.")
    if nested:
        request.notes.append(f"Set aside {listing(nested)}: each cell holds several values.")
    if infinite:
        request.notes.append(f"Infinite values count as gaps in {listing(infinite)}.")
    order = frame.columns.drop(nested)
    rest = frame.drop(columns=[*recast, *nested])
    frame = pd.concat([rest, pd.DataFrame(recast, index=frame.index)], axis=1)[order]
    write = partial(_write, stored.write, positions)
    return Contents(frame, names, stored.suffix, write, lambda row: f"row {row + 1}")


def _worth_a_look(frame: pd.DataFrame, request: Request) -> list[str]:
    """Pass over plain numbers at once, as there may be tens of thousands of columns."""
    if request.missing:
        return list(frame)
    numbers = frame.select_dtypes(["integer", "floating"], exclude="timedelta")
    extreme = (numbers.max() >= LONG).fillna(False) | (numbers.min() <= -LONG).fillna(False)
    plain = set(numbers.columns[~extreme.to_numpy(bool)]).difference(request.text)
    return [name for name in frame if name not in plain]


def _recast(name: str, column: pd.Series, request: Request, in_memory: bool) -> pd.Series:
    if request.missing:
        column = _without(column, request.missing)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if name in request.text:
        return column.astype(object).map(as_text, na_action="ignore").astype("category")
    kind = types.infer_dtype(column)
    if kind in ("integer", "decimal"):
        return _exact(column)
    if column.dtype == object and column.isna().all():
        return pd.Series(np.nan, column.index)
    if kind == "boolean" and column.hasnans:
        return column.astype("category")
    if kind == "bytes":
        return column.map(bytes.hex, na_action="ignore").astype("category")
    if kind == "string":
        column = column.mask(column == "")  # Stata has no other gap in text
        if not in_memory and _look_like_numbers(column):
            return column.astype("category")
        if name == request.target:
            labels = column.value_counts().index
            usual = dict(
                zip(labels, tidy(pa.array(list(labels), pa.string())).to_pylist(), strict=True)
            )
            meaning = usual_spellings(list(dict.fromkeys(usual.values())))
            note_merged(name, meaning, request.notes)
            return column.map(usual).map(meaning)
    if column.dtype == object and not in_memory and kind != "string":  # times of day, UUIDs
        return column.map(str, na_action="ignore")
    return column


def _without(column: pd.Series, missing: list[str]) -> pd.Series:
    gaps: list = missing
    if types.infer_dtype(column) in ("integer", "floating", "decimal"):
        gaps = list(read_numbers(pa.array(missing)).values)
    absent = column.isin(gaps)
    if absent.any() and types.is_integer_dtype(column):
        column = column.astype(object)  # with gaps, it would turn into floats
    return column.mask(absent)


def _exact(column: pd.Series) -> pd.Series:
    """Whole numbers that are mostly too long for floats are identifiers, and become categories."""
    floats = pd.Series(column.to_numpy(float, na_value=np.nan), column.index)
    if 2 * (floats.abs() >= LONG).sum() > floats.count():
        if column.dtype == object:  # with gaps, or beyond 64 bits
            column = column.map(str, na_action="ignore")
        return column.astype("category")
    return floats if column.dtype == object else column


def _look_like_numbers(column: pd.Series) -> bool:
    texts = pa.array(column.dropna().unique(), pa.string())
    return not any(read_numbers(tidy(some)).words.any() for some in (texts[:_SAMPLE], texts))


def _write(
    write: Callable[[Sequence[int]], bytes], positions: list[int], columns: Sequence[int]
) -> bytes:
    return write([positions[j] for j in columns])
