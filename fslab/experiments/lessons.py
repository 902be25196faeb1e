"""Tiny cases, on which the notebooks show one step of an algorithm."""

from typing import Any

import numpy as np
import pandas as pd


def bits(*masks: str) -> np.ndarray:
    """Masks from their text, such as "1100"."""
    return np.array([[digit == "1" for digit in mask] for mask in masks])


def even_draws(*shape: int) -> np.ndarray:
    """Uniform draws that all came out at 0.5, so that a step can be followed by hand."""
    return np.full(shape, 0.5)


def step(**columns: Any) -> pd.DataFrame:
    """Values side by side, rounded, with a whole mask as its text and a single bit as 0 or 1."""

    def shown(values: Any) -> pd.Series:
        if np.ndim(values) == 2:
            return pd.Series(["".join(map(str, mask.astype(int))) for mask in values])
        values = pd.Series(values)
        return (values.round(3) + 0.0 if values.dtype.kind == "f" else 1 * values).astype(object)

    names = next((v.index for v in columns.values() if isinstance(v, pd.Series)), None)
    table = {name.replace("_", " "): shown(values).to_numpy() for name, values in columns.items()}
    return pd.DataFrame(table, names, dtype=object)


def tiny_table() -> tuple[pd.DataFrame, pd.Series]:
    """Eight rows: a good column, a near copy of it, and another that errs in other rows."""
    columns = {"good": "00011111", "near copy": "00111111", "other": "00000011"}
    X = pd.DataFrame({name: bits(text)[0].astype(int) for name, text in columns.items()})
    return X, pd.Series(bits("00001111")[0].astype(int), name="label")
