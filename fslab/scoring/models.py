"""The default model, and how it reads a table with text columns and gaps."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler

from fslab.scoring.inputs import MAX_CATEGORIES, column_kinds, to_floats

MAX_NUMERIC_CLASSES = 30
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


def default_model(regression: bool = False) -> Pipeline:
    """Encode, impute and min-max scale, then ask the five nearest neighbours."""
    return make_pipeline(
        TableEncoder(),
        SimpleImputer(keep_empty_features=True),
        MinMaxScaler(),
        KNeighborsRegressor() if regression else KNeighborsClassifier(),
    )


def is_regression_target(y: Any) -> bool:
    """Whether `y` holds measurements rather than classes.

    Fractions are measurements. So are whole numbers, such as prices or ages, with many values or
    few rows to each, unless they are numbered from 0 or 1 and evenly used.
    """
    values = np.asarray(y).ravel()
    if values.dtype.kind == "O" and types.infer_dtype(values) in _NUMBERS:
        values = values[pd.notna(values)].astype(float)
    if values.dtype.kind not in "iuf" or isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return False
    values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if (values != np.rint(values)).any() or (values.size > 2 and counts.mean() < 2):
        return True
    if values.size <= 10:
        return False
    numbered = values[0] in (0, 1) and values[-1] - values[0] == values.size - 1
    if numbered and counts.max() <= 1.5 * counts.min() + 1:
        return False
    return values.size > MAX_NUMERIC_CLASSES or bool(counts.mean() < 5)


def lift_tiny(numbers: np.ndarray) -> np.ndarray:
    """For each column, a power of two that keeps scalers from taking tiny units for a constant."""
    largest = np.fmax(np.fmax.reduce(numbers, axis=0), -np.fmin.reduce(numbers, axis=0))
    exponents = np.frexp(largest)[1]
    return np.ldexp(1.0, np.where(exponents < -10, -exponents.clip(-1000), 0))


class TableEncoder(TransformerMixin, BaseEstimator):
    """Numbers and times as floats, with their gaps; text as indicators, where a gap is a category.

    Past `MAX_CATEGORIES`, the rarest categories and unseen ones share an indicator.
    `sources_` gives the input column behind each output column.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        table = pd.DataFrame(X)
        kinds = column_kinds(table)
        self.numbers_, self.times_, self.texts_ = (
            np.flatnonzero(kinds == kind) for kind in ("number", "time", "text")
        )
        self.factors_ = lift_tiny(to_floats(table.iloc[:, self.numbers_]))
        self.categories_ = [_indicators(*column) for column in self._text_columns(table)]
        widths = [max(categories.values()) + 1 for categories in self.categories_]
        self.sources_ = np.concatenate([self.numbers_, self.times_, self.texts_.repeat(widths)])
        return self

    def transform(self, X: Any) -> np.ndarray:
        table = pd.DataFrame(X)
        blocks = [to_floats(table.iloc[:, self.numbers_]) * self.factors_]
        for column in self.times_:
            times = table.iloc[:, column].infer_objects()
            times = (times if times.dtype.kind == "m" else pd.to_datetime(times, utc=True)).array
            blocks.append(np.where(times.isna(), np.nan, times.as_unit("us").asi8))
        for (codes, levels), known in zip(self._text_columns(table), self.categories_, strict=True):
            places = np.array([known.get(level, known.get(None, -1)) for level in levels])
            blocks.append(places[codes, None] == np.arange(max(known.values()) + 1))
        return np.column_stack(blocks)

    def _text_columns(self, table: pd.DataFrame) -> Iterator[tuple[np.ndarray, list[str]]]:
        """Each text column as codes into its distinct values; a gap is the empty text."""
        for cells in table.iloc[:, self.texts_].to_numpy(object).T:
            codes, levels = pd.factorize(np.where(pd.isna(cells), "", cells).astype(str))
            yield codes, levels.tolist()


def _indicators(codes: np.ndarray, levels: list[str]) -> dict[str | None, int]:
    """Each category's indicator, where None stands for all the others."""
    if len(levels) <= MAX_CATEGORIES:
        return {level: place for place, level in enumerate(sorted(levels))}
    common = np.argsort(-np.bincount(codes), kind="stable")[: MAX_CATEGORIES - 1]
    kept = [*sorted(levels[code] for code in common), None]
    return {level: place for place, level in enumerate(kept)}
