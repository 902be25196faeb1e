"""From a file or a frame to features and a target, with a note of every liberty taken."""

import hashlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fslab.tables.columns import LONG, read_columns
from fslab.tables.contents import Contents, Request, Stored
from fslab.tables.formats import TYPED, WORKBOOKS, File, open_file
from fslab.tables.frames import read_frame, read_parquet
from fslab.tables.layout import ROW_NAMES, Grid, find_table, transpose
from fslab.tables.sheet import Sheet, blocks_of
from fslab.tables.stata import read_stata
from fslab.tables.text import BLANKS, read_text
from fslab.tables.typed import read_typed
from fslab.tables.words import counted, fold, listing
from fslab.tables.workbooks import Worksheet, choose_worksheet
from fslab.tables.writers import as_csv


@dataclass
class Table:
    """Labelled rows as `X` and `y`, and a way to write the user's own cells back."""

    X: pd.DataFrame
    y: pd.Series
    notes: list[str]
    columns: list[str]  # the target and dropped columns too
    path: Path | None
    stem: str  # of the file's name, without .csv.gz
    suffix: str  # of what `reduced` makes
    reading: dict[str, Any]  # the options of `load_table` that are not at their defaults
    fingerprint: str  # of the data, the target and the reading options
    _write: Callable[[Sequence[int]], bytes] = field(repr=False)

    @property
    def name(self) -> str:
        return self.stem if self.path is None else self.path.name

    def reduced(self, columns: Sequence[str]) -> bytes:
        """A file of these columns, with every row of data and the user's own cells."""
        positions = {name: j for j, name in enumerate(self.columns)}
        return self._write([positions[name] for name in dict.fromkeys(columns)])


def read_table(
    path: str | PathLike[str], target: str, **options: Any
) -> tuple[pd.DataFrame, pd.Series]:
    """Read delimited text, a workbook, Parquet, ARFF or Stata as features `X` and a target `y`.

    Numbers in text are floats, typed formats keep their types, and gaps are NaN. Whatever was
    skipped or merged is reported as a warning. A file that could be read in two ways raises a
    `ValueError` that names the line, the value and the fix.

    Parameters
    ----------
    path : the file; its extension tells its format and any compression.
    target : the column to predict, in any letter case.
    sheet : the worksheet; by default the one that has the target.
    sep, encoding : of a text file; detected by default. " " is any run of blanks.
    decimal : "." or ","; by default whichever the numbers show.
    header : if False, the first row is data, and the columns are named 1, 2, 3 ...
    transpose : if True, each column of the file is one sample.
    missing : further cell texts that mean a gap, such as "-999".
    drop : columns to leave out.
    text : columns to read as categories, even if they look like numbers.
    """
    table = load_table(path, target, **options)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return table.X.drop(columns=ROW_NAMES, errors="ignore"), table.y


def load_table(
    path: Any,
    target: str | int,
    *,
    sheet: str | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    header: bool = True,
    transpose: bool = False,
    missing: str | Sequence[str] = (),
    drop: str | Sequence[str] = (),
    text: str | Sequence[str] = (),
) -> Table:
    """As `read_table`, but return the notes and the cells too. `path` may also be a data frame."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    request = Request(
        target=str(target),
        sheet=sheet,
        sep=sep,
        encoding=encoding,
        decimal=decimal,
        header=header,
        transpose=transpose,
        missing=as_list(missing),
        drop=as_list(drop),
        text=as_list(text),
    )
    if isinstance(path, str | PathLike):
        path = Path(path).expanduser()
        file = open_file(path)
        contents, stem, digest = _read_file(file, request), file.stem, file.digest
    else:
        import joblib

        stored, path = read_frame(path), None
        contents = _read_stored(stored, request, in_memory=True)
        stem, digest = "table", joblib.hash(stored.frame)
    X, y = _labelled(contents, request)
    return Table(
        X,
        y,
        notes=request.notes,
        columns=contents.names,
        path=path,
        stem=stem,
        suffix=contents.suffix,
        reading=request.options(),
        fingerprint=hashlib.sha256(f"{digest} {request!r}".encode()).hexdigest(),
        _write=contents.write,
    )


def as_list(names: Any) -> list[str]:
    return [str(name) for name in ([names] if np.isscalar(names) else names)]


def _read_file(file: File, request: Request) -> Contents:
    if file.suffix in WORKBOOKS:
        worksheet = choose_worksheet(file, request)
        return _read_sheet(worksheet.sheet, request, worksheet)
    if request.sheet is not None:
        raise ValueError(f"{file.name} is not a workbook, so it has no sheet {request.sheet!r}.")
    if file.suffix not in TYPED:
        sheet = read_text(file, request)
        if request.transpose:
            sheet = transpose(sheet, request.notes)
        return _read_sheet(sheet, request)
    if file.suffix == ".arff":
        from fslab.tables.weka import read_arff

        return _read_stored(read_arff(file, request), request)
    return _read_stored(read_stata(file) if file.suffix == ".dta" else read_parquet(file), request)


def _read_stored(stored: Stored, request: Request, in_memory: bool = False) -> Contents:
    if not request.header:
        raise ValueError("This table has column names of its own. Leave out header=False.")
    if not request.transpose:
        return read_typed(stored, request, in_memory)
    # The types belong to the samples, so the features' own are found as in text.
    frame = stored.frame
    cells = np.vstack([frame.columns, frame.to_numpy(object, na_value=None)])
    return _read_sheet(transpose(Sheet(blocks_of(cells), "row", ","), request.notes), request)


def _read_sheet(sheet: Sheet, request: Request, worksheet: Worksheet | None = None) -> Contents:
    grid = find_table(sheet, request)
    request.settle_names(grid.names)
    frame, grid = read_columns(grid, None if worksheet is None else worksheet.types, request)
    unlabelled = grid.rows[frame[request.target].isna().to_numpy()]
    gaps = sheet.encoded(unlabelled, grid.columns[[grid.names.index(request.target)]])[1]
    suffix = {None: ".xlsx", "\t": ".tsv", BLANKS: ".txt"}.get(sheet.sep, ".csv")
    write = partial(_write_grid, grid, worksheet)
    return Contents(frame, grid.names, suffix, write, grid.place, gaps.to_pylist())


def _write_grid(grid: Grid, worksheet: Worksheet | None, columns: Sequence[int]) -> bytes:
    header = [grid.header[j] for j in columns]
    if worksheet is not None:
        return worksheet.write(header, *grid.origin(columns))
    tiles = grid.sheet.tiles(grid.rows, grid.columns[list(columns)])
    return as_csv(header, (cells for _, cells in tiles), str(grid.sheet.sep))


def _labelled(contents: Contents, request: Request) -> tuple[pd.DataFrame, pd.Series]:
    frame = contents.frame
    at = list(frame.columns).index(request.target)
    # Slices share the frame's memory, and pandas takes seconds to pop one of 50,000 columns.
    X, y = pd.concat([frame.iloc[:, :at], frame.iloc[:, at + 1 :]], axis=1), frame.iloc[:, at]
    absent = y.isna().to_numpy()
    if absent.all():
        raise ValueError(f"The target {y.name!r} is empty in every row.")
    if absent.any():
        spelt = f" ({listing(contents.no_labels)})" if contents.no_labels else ""
        request.notes.append(
            f"Set aside {counted(absent.sum(), 'row')} with no label{spelt}, "
            f"the first on {contents.place(int(absent.argmax()))}."
        )
        X, y = (part[~absent].reset_index(drop=True) for part in (X, y))
    if isinstance(y.dtype, pd.CategoricalDtype):
        y = y.cat.remove_unused_categories()
    if not pd.api.types.is_numeric_dtype(y):
        labels = pd.Series(y.unique()).astype(str)
        if (alike := labels.map(fold).duplicated(keep=False)).any():
            request.notes.append(
                f"The labels {listing(labels[alike])} differ only in case, and are kept apart."
            )
    elif y.dtype.kind == "f" and (y % 1 == 0).all() and y.abs().max() < LONG:
        y = y.astype(np.int64)
    return X, y
