"""What a table is, and whether each of its columns holds numbers, times or text."""

from datetime import date, timedelta
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_object_dtype
from scipy.sparse import issparse
from sklearn.utils import check_array

type Cells = pd.DataFrame | np.ndarray
_CELL_TYPES = (pd.DataFrame, np.ndarray)

NUMBER, TIME, TEXT = "number", "time", "text"
MAX_DENSE_BYTES = 10**9
_KINDS = dict.fromkeys("biuf", NUMBER) | dict.fromkeys("mM", TIME)
_PADDED_CODE = r"\s*0\d"  # such as the postcode 01234


def check_table(X: Any) -> Cells:
    """Any library's data frame as pandas', and anything else as a dense two-dimensional array."""
    if issparse(X):
        X = _dense(X)
    elif not isinstance(X, _CELL_TYPES) and nw.dependencies.is_into_dataframe(X):
        X = nw.from_native(X, eager_only=True).to_pandas()
    if isinstance(X, _CELL_TYPES) and X.ndim == 2 and X.size and not isinstance(X, np.matrix):
        dtypes = set(X.dtypes) if isinstance(X, pd.DataFrame) else {X.dtype}
        if all(dtype.kind != "c" for dtype in dtypes):
            return X
    return check_array(X, dtype=None, ensure_all_finite=False)


def _dense(X: Any) -> np.ndarray:
    n_bytes = 8 * X.shape[0] * X.shape[-1]
    if n_bytes > MAX_DENSE_BYTES:
        raise ValueError(
            f"The sparse {X.shape[0]:,} x {X.shape[-1]:,} matrix would take {n_bytes / 1e9:,.1f} "
            f"GB as a dense table, and the limit is {MAX_DENSE_BYTES / 1e9:g} GB. Shortlist its "
            "columns first, as with SelectKBest, or pass X.toarray()."
        )
    return X.toarray()


def column_kinds(table: Cells) -> np.ndarray:
    """`NUMBER`, `TIME` or `TEXT` for each column. A categorical column is always text."""
    if isinstance(table, np.ndarray) and table.dtype.kind in _KINDS:
        return np.full(table.shape[1], _KINDS[table.dtype.kind], "U6")
    table = pd.DataFrame(table)
    dtypes = table.dtypes.tolist()
    kinds = np.array([_KINDS.get(dtype.kind, TEXT) for dtype in dtypes], "U6")
    for position in np.flatnonzero(kinds == TEXT):
        if is_object_dtype(dtypes[position]) or pd.api.types.is_string_dtype(dtypes[position]):
            kinds[position] = _kind_of_cells(table.iloc[:, position].dropna())
    return kinds


def _kind_of_cells(cells: pd.Series) -> str:
    values = cells.unique() if infer_dtype(cells) == "string" else cells.to_numpy(object)
    if all(isinstance(value, Number | np.bool_) for value in values):
        return NUMBER
    if all(isinstance(value, date | timedelta) for value in values):
        return TIME
    try:
        is_finite = np.isfinite(np.array(values, object).astype(float)).all()
    except TypeError, ValueError:
        return TEXT
    is_code = pd.Series(values).astype(str).str.contains(rf"^{_PADDED_CODE}|_").any()
    return NUMBER if is_finite and not is_code else TEXT


def to_floats(table: Cells) -> np.ndarray:
    """Columns of numbers as float64, with NaN for each gap."""
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return np.asarray(table, dtype=float)
    table = pd.DataFrame(table)
    if all(dtype.kind in "biuf" for dtype in set(table.dtypes)):
        return table.to_numpy(float, na_value=np.nan)
    cells = table.to_numpy(object)
    return np.where(pd.isna(cells), np.nan, cells).astype(float)


def to_microseconds(column: pd.Series) -> np.ndarray:
    """A column of times or durations as float64, with NaN for each gap."""
    column = column.infer_objects()
    times = (column if column.dtype.kind == "m" else pd.to_datetime(column, utc=True)).array
    return np.where(times.isna(), np.nan, times.as_unit("us").asi8)


def to_levels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """A text column as positions among its sorted values; -1 for a gap."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise TypeError(
            f"Column {column.name!r} has a cell such as a list: an argument must be a string, "
            "a number or a time."
        ) from None
    levels, places = np.unique([str(value) for value in values], return_inverse=True)
    return np.append(places, -1)[codes], levels.tolist()


def name_columns(table: Cells, positions: np.ndarray) -> str:
    """The columns as an error message names them."""
    names = (table.columns[positions] if isinstance(table, pd.DataFrame) else positions).tolist()
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return f"column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:5]))}{more}"
