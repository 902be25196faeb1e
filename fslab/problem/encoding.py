"""Two ways to make a table numeric: indicators for models, and one code a column for rankings."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from fslab.problem.columns import (
    NUMBER,
    TEXT,
    TIME,
    Cells,
    check_table,
    column_kinds,
    to_floats,
    to_levels,
    to_microseconds,
)

MAX_CATEGORIES = 32
TINY_EXPONENT = -10  # a column whose values are all below 2 to this power is scaled up


class TableEncoder(TransformerMixin, BaseEstimator):
    """Numbers and times as floats, with their gaps; text as indicators, where a gap is a category.

    Past 32 categories, the rarest and the unseen share an indicator.
    `sources_` gives the input column behind each output column.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        table = check_table(X)
        return self.fit_typed(table, column_kinds(table))

    def fit_typed(self, cells: Cells, kinds: np.ndarray) -> Self:
        """Fit a table whose columns' kinds are already known."""
        table = pd.DataFrame(cells)
        self.names_ = table.columns if isinstance(cells, pd.DataFrame) else None
        self.n_features_in_ = len(kinds)
        self.numbers_ = np.flatnonzero(kinds == NUMBER)
        self.times_ = np.flatnonzero(kinds == TIME)
        self.texts_ = np.flatnonzero(kinds == TEXT)
        self.factors_ = lift_tiny(to_floats(table.iloc[:, self.numbers_]))
        self.empty_ = np.flatnonzero(np.isnan(self._measurements(table)).all(axis=0))
        self.categories_ = [_indicators(*_words(table.iloc[:, text])) for text in self.texts_]
        widths = [max(categories.values()) + 1 for categories in self.categories_]
        self.sources_ = np.concatenate([self.numbers_, self.times_, self.texts_.repeat(widths)])
        return self

    def transform(self, X: Any) -> np.ndarray:
        return self.encode(check_table(X))

    def encode(self, cells: Cells) -> np.ndarray:
        """`transform` for a checked table; always an array, whatever scikit-learn's settings."""
        is_named = self.names_ is not None and isinstance(cells, pd.DataFrame)
        table = pd.DataFrame(cells)
        if table.shape[1] != self.n_features_in_ or (
            is_named and any(table.columns != self.names_)
        ):
            raise ValueError("X must have the columns that were fitted, in the same order.")
        numbers = self._measurements(table)
        # Boosted trees refuse to fit a column of nothing but gaps.
        numbers[:, self.empty_] = np.nan_to_num(numbers[:, self.empty_])
        blocks = [numbers]
        for text, known in zip(self.texts_, self.categories_, strict=True):
            codes, levels = _words(table.iloc[:, text])
            places = np.array([known.get(level, known.get(None, -1)) for level in levels])
            blocks.append(places[codes, None] == np.arange(max(known.values()) + 1))
        return np.column_stack(blocks)

    def _measurements(self, table: pd.DataFrame) -> np.ndarray:
        numbers = to_floats(table.iloc[:, self.numbers_]) * self.factors_
        times = [to_microseconds(table.iloc[:, time]) for time in self.times_]
        return np.column_stack([numbers, *times])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the numbers and times, then `column=category` for each indicator."""
        names = self.names_ if input_features is None else input_features
        names = [f"x{j}" for j in range(self.n_features_in_)] if names is None else list(names)
        out = [str(names[column]) for column in (*self.numbers_, *self.times_)]
        for text, known in zip(self.texts_, self.categories_, strict=True):
            out += [f"{names[text]}={'(other)' if level is None else level}" for level in known]
        return np.array(out, object)


def lift_tiny(numbers: np.ndarray) -> np.ndarray:
    """For each column, a power of two that keeps scalers from taking tiny units for a constant."""
    largest = np.fmax(np.fmax.reduce(numbers, axis=0), -np.fmin.reduce(numbers, axis=0))
    exponents = np.frexp(largest)[1]
    return np.ldexp(1.0, np.where(exponents < TINY_EXPONENT, -exponents.clip(-1000), 0))


def _words(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Positions among the sorted values, where a gap is the empty text."""
    codes, levels = to_levels(column)
    if codes.min() >= 0:
        return codes, levels
    return (codes.clip(0), levels) if levels[:1] == [""] else (codes + 1, ["", *levels])


def _indicators(codes: np.ndarray, levels: list[str]) -> dict[str | None, int]:
    """Each category's indicator, where None stands for all the others."""
    kept: list[str | None] = list(levels)
    if len(levels) > MAX_CATEGORIES:
        common = np.argsort(-np.bincount(codes), kind="stable")[: MAX_CATEGORIES - 1]
        kept = [*(levels[code] for code in sorted(common)), None]
    return {level: place for place, level in enumerate(kept)}


class Coder:
    """One float for each cell: text becomes its place among the sorted values of `table`.

    Gaps, and text that `table` does not have, become NaN.
    """

    def __init__(self, table: Cells, kinds: np.ndarray) -> None:
        self._kinds = kinds
        self._levels = {
            text: pd.Index(to_levels(pd.DataFrame(table).iloc[:, text])[1])
            for text in np.flatnonzero(kinds == TEXT)
        }

    def __call__(self, cells: Cells) -> np.ndarray:
        is_number = self._kinds == NUMBER
        if is_number.all():
            return to_floats(cells)
        table, numbers = pd.DataFrame(cells), np.empty(cells.shape)
        numbers[:, is_number] = to_floats(table.loc[:, is_number])
        for time in np.flatnonzero(self._kinds == TIME):
            numbers[:, time] = to_microseconds(table.iloc[:, time])
        for text, known in self._levels.items():
            codes, levels = to_levels(table.iloc[:, text])
            places = np.append(known.get_indexer(levels), -1)[codes]
            numbers[:, text] = np.where(places < 0, np.nan, places)
        return numbers
