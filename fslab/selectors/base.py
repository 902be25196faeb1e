"""What fslab's selectors share."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import check_is_fitted, validate_data

from fslab.scoring.inputs import as_floats


class Selector(SelectorMixin, BaseEstimator):
    """A supervised selector, whose `fit` sets `support_`."""

    support_: np.ndarray

    def transform(self, X: Any) -> Any:
        """Reduce `X` to the chosen columns."""
        if (
            not isinstance(X, pd.DataFrame)
            or _get_output_config("transform", self)["dense"] != "default"
        ):
            return super().transform(X)
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(X.dtypes)):
            return super().transform(X)
        # scikit-learn would first make one array of all the columns, which mixed types defeat.
        support = self.get_support()
        validate_data(self, X, reset=False, skip_check_array=True)
        kept = X.loc[:, support]
        numbers = as_floats(kept)
        return kept.astype(object).to_numpy(na_value=np.nan) if numbers is None else numbers

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def clip_to_width(count: int, name: str, width: int) -> int:
    if count > width:
        warnings.warn(f"{name}={count} exceeds the {width} columns; using all.", stacklevel=3)
    return min(count, width)
