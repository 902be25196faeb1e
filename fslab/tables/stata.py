"""Stata files, through pandas."""

import io
import struct
import warnings
from collections.abc import Sequence
from functools import partial

import pandas as pd

from fslab.tables import formats
from fslab.tables.contents import Stored
from fslab.tables.formats import File


def read_stata(file: File) -> Stored:
    """A column whose values all have labels is categories. With only some, it stays numbers."""
    content = file.read()
    try:
        with warnings.catch_warnings(action="ignore"):
            with pd.read_stata(io.BytesIO(content), iterator=True) as reader:
                width = len(descriptions := reader.variable_labels())
                codes = reader.read(formats.MAX_CELLS // width + 1, convert_categoricals=False)
            formats.limit(codes.size, formats.MAX_CELLS, "cells")
            labels = _labels(content, codes)
    except StopIteration:
        raise ValueError("There are no rows of data.") from None
    except (struct.error, KeyError, IndexError, ZeroDivisionError, ValueError) as error:
        raise ValueError(f"Cannot read {file.name} as a Stata file: {error}") from None
    frame = codes.copy()
    for name, words in labels.items():
        if len(words) == codes[name].nunique():
            frame[name] = pd.Categorical(codes[name].map(words), list(words.values()))
    return Stored(frame, ".dta", partial(_write, codes, descriptions, labels))


def _labels(content: bytes, codes: pd.DataFrame) -> dict[str, dict[int, str]]:
    """pandas tells which labels go with a column only by applying them."""

    def labelled(names: list[str]) -> dict[str, pd.Series]:
        try:
            return dict(pd.read_stata(io.BytesIO(content), columns=names).items())
        except ValueError:  # it refuses a column in which two codes share a label
            half = len(names) // 2
            return labelled(names[:half]) | labelled(names[half:]) if half else {}

    return {
        name: {
            int(code): label
            for code, label in sorted(set(zip(codes[name].dropna(), column.dropna(), strict=True)))
            if isinstance(label, str)
        }
        for name, column in labelled(list(codes)).items()
        if isinstance(column.dtype, pd.CategoricalDtype)
    }


def _write(codes: pd.DataFrame, descriptions: dict, labels: dict, columns: Sequence[int]) -> bytes:
    part, buffer = codes.iloc[:, list(columns)], io.BytesIO()
    dates = {
        name: "td" if column.dt.normalize().equals(column) else "tc"
        for name, column in part.select_dtypes("datetime").items()
    }
    part.to_stata(
        buffer,
        version=118,
        write_index=False,
        convert_dates=dates,
        time_stamp=pd.Timestamp(0),  # so that the same table makes the same file
        variable_labels={name: descriptions[name] for name in part},
        value_labels={name: labels[name] for name in part if labels.get(name)},
    )
    return buffer.getvalue()
