"""What fslab's selectors share."""

import warnings
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fslab.problem import Problem, make_problem
from fslab.problem.columns import NUMBER, Cells, check_table, column_kinds, to_floats
from fslab.problem.target import is_continuous


class Selector(SelectorMixin, BaseEstimator):
    """A supervised selector, whose `fit` sets `support_`."""

    support_: np.ndarray

    def transform(self, X: Any) -> Any:
        """Reduce `X` to the chosen columns."""
        if not nw.dependencies.is_into_dataframe(X):
            return super().transform(X)
        # scikit-learn would first make one array of all the columns, which mixed types defeat.
        # Given a row of zeros, it checks the names and shows what kind of output is configured.
        table = pd.DataFrame(check_table(X))
        example = super().transform(
            pd.DataFrame(np.zeros((1, table.shape[1])), None, table.columns)
        )
        kept = table.loc[:, self.support_]
        if not isinstance(example, np.ndarray):
            return kept
        if (column_kinds(kept) != NUMBER).any():
            return kept.astype(object).to_numpy(na_value=np.nan)
        is_plain = all(isinstance(d, np.dtype) and d.kind in "iuf" for d in set(kept.dtypes))
        return kept.to_numpy(copy=True) if is_plain else to_floats(kept)

    def _note_columns(self, problem: Problem) -> None:
        """Remember the columns' number and names, as scikit-learn does."""
        validate_data(self, problem.table, problem.y, skip_check_array=True)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def problem_of_classes(X: Any, y: Any, user: str, groups: Any = None) -> Problem:
    """The problem for a method, named `user`, that cannot do regression."""
    is_typed = isinstance(X, Problem)
    if not (is_typed and X.classify) and is_continuous(X.y if is_typed else y):
        raise ValueError(
            f"{user} needs classes, but the target looks continuous. ReliefF, MRMR, kendall_score "
            "and WrapperSelector handle regression. If these are classes, pass them as text."
        )
    return make_problem(X, y, groups, classify=True)


def clip_to_width(count: int, name: str, width: int) -> int:
    if count > width:
        warnings.warn(f"{name}={count} exceeds the {width} columns; using all.", stacklevel=3)
    return min(count, width)


def find_positions(table: Cells, columns: Any, setting: str) -> list[int]:
    """A column is given by its name or, failing that, by its position."""
    if columns is None:
        return []
    names, width, positions = list(getattr(table, "columns", ())), table.shape[1], set()
    for column in [columns] if np.isscalar(columns) else columns:
        if isinstance(column, bool | np.bool_):
            raise ValueError(f"{setting} takes names or positions, not a boolean mask.")
        if column in names:
            positions.add(names.index(column))
        elif isinstance(column, Integral) and -width <= int(column) < width:
            positions.add(int(column) % width)
        else:
            raise ValueError(f"{setting} names {column!r}, which is not a column of X.")
    return sorted(positions)
