"""The default model, and how it reads a table with text columns and gaps."""

from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

MAX_CATEGORIES = 32  # rarer ones share one indicator
MAX_NUMERIC_CLASSES = 30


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
    column = pd.Series(y if isinstance(y, pd.Series) else np.asarray(y).ravel()).infer_objects()
    if not types.is_numeric_dtype(column) or types.is_bool_dtype(column):
        return False
    values, counts = np.unique(column.dropna().to_numpy(float), return_counts=True)
    if (values != np.rint(values)).any() or (values.size > 2 and counts.mean() < 2):
        return True
    if values.size <= 10:
        return False
    numbered = values[0] in (0, 1) and values[-1] - values[0] == values.size - 1
    if numbered and counts.max() <= 1.5 * counts.min() + 1:
        return False
    return values.size > MAX_NUMERIC_CLASSES or bool(counts.mean() < 5)


class TableEncoder(TransformerMixin, BaseEstimator):
    """Numbers and dates as floats, with their gaps; text as indicators, where a gap is a category.

    `sources_` gives the input column behind each output column.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        table = pd.DataFrame(X).infer_objects()
        kinds = np.array([dtype.kind for dtype in table.dtypes])
        self.numbers_ = np.flatnonzero(np.isin(kinds, list("biuf")))
        self.times_ = np.flatnonzero(np.isin(kinds, list("mM")))
        self.texts_ = np.flatnonzero(~np.isin(kinds, list("biufmM")))
        self.encoders_ = [
            OneHotEncoder(
                handle_unknown="infrequent_if_exist",
                max_categories=MAX_CATEGORIES,
                sparse_output=False,
            )
            .set_output(transform="default")
            .fit(_as_text(table, column))
            for column in self.texts_
        ]
        widths = [len(encoder.get_feature_names_out()) for encoder in self.encoders_]
        self.sources_ = np.concatenate([self.numbers_, self.times_, self.texts_.repeat(widths)])
        return self

    def transform(self, X: Any) -> np.ndarray:
        table = pd.DataFrame(X).infer_objects()
        blocks = [table.iloc[:, self.numbers_].to_numpy(float, na_value=np.nan)]
        for column in self.times_:
            times = table.iloc[:, column].dt.as_unit("us")
            blocks.append(np.where(times.isna(), np.nan, times.array.asi8))
        for column, encoder in zip(self.texts_, self.encoders_, strict=True):
            blocks.append(encoder.transform(_as_text(table, column)))
        return np.column_stack(blocks)


def _as_text(table: pd.DataFrame, column: Any) -> np.ndarray:
    return table.iloc[:, [column]].astype("string").fillna("").to_numpy(object)
