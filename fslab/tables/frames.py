"""Parquet files and frames in memory, both of which are written back as Parquet."""

import io
from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fslab.tables import formats
from fslab.tables.contents import Stored
from fslab.tables.formats import File
from fslab.tables.layout import ROW_NAMES
from fslab.tables.words import listing


def read_frame(source: Any) -> Stored:
    """A pandas frame with its index as columns, or any frame that narwhals knows."""
    import narwhals

    if not isinstance(source, pd.DataFrame):
        frame = narwhals.from_native(source, pass_through=True)
        if isinstance(frame, narwhals.LazyFrame):
            frame = frame.collect()
        if not isinstance(frame, narwhals.DataFrame):
            raise TypeError(f"Expected a path or a data frame, not {type(source).__name__}.")
        table = frame.to_arrow()
        return Stored(_to_pandas(table), ".parquet", partial(_write_arrow, table))
    frame = source.set_axis([_flat_name(name) for name in source.columns], axis=1)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise ValueError(f"Several columns are named {listing(repeated)}. Rename them.")
    if any(source.index.names) or not pd.api.types.is_integer_dtype(source.index):
        levels = enumerate(source.index.names)
        names = [_flat_name(name or (f"level {i}" if i else ROW_NAMES)) for i, name in levels]
        index = pd.DataFrame({n: source.index.get_level_values(i) for i, n in enumerate(names)})
        index = index.loc[:, ~index.columns.isin(frame.columns)]
        frame = pd.concat([part.reset_index(drop=True) for part in (index, frame)], axis=1)
    kinds = frame.dtypes.items()
    sparse = {name: kind.subtype for name, kind in kinds if isinstance(kind, pd.SparseDtype)}
    frame = (frame.astype(sparse) if sparse else frame).reset_index(drop=True)
    return Stored(frame, ".parquet", partial(_write_frame, frame))


def _flat_name(name: Any) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(ignore_metadata=True, date_as_object=False, integer_object_nulls=True)


def read_parquet(file: File) -> Stored:
    content = file.read()
    try:
        parquet = pq.ParquetFile(pa.BufferReader(content))
        about = parquet.metadata
        formats.limit(about.num_rows * about.num_columns, formats.MAX_CELLS, "cells")
        unpacked = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        formats.limit(unpacked, formats.MAX_BYTES, "bytes once unpacked")
        table = parquet.read()
        return Stored(_to_pandas(table), ".parquet", partial(_write_arrow, table))
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"Cannot read {file.name} as Parquet: {error}") from None


def _write_arrow(table: pa.Table, columns: Sequence[int]) -> bytes:
    buffer = io.BytesIO()
    pq.write_table(table.select(columns), buffer)
    return buffer.getvalue()


def _write_frame(frame: pd.DataFrame, columns: Sequence[int]) -> bytes:
    part = frame.iloc[:, list(columns)]
    # Parquet has no type for numbers mixed with text, nor for the intervals of pd.cut.
    kinds = {name: pd.api.types.infer_dtype(part[name].astype(object)) for name in part}
    mixed = [name for name, kind in kinds.items() if kind in ("mixed", "mixed-integer", "interval")]
    return part.astype(dict.fromkeys(mixed, "string")).to_parquet(index=False)
