"""Fit any scikit-learn selector on a training fold, and ask it which columns it kept."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fslab.scoring.models import TableEncoder, is_regression_target
from fslab.problem.splits import make_splits
from fslab.selectors.wrapper import WrapperSelector


def choose_columns(
    selector: Any, X: pd.DataFrame, y: Any, groups: Any, classify: bool, seed: int
) -> np.ndarray:
    """The mask that a fresh copy of `selector` picks from these rows alone."""
    selector = seeded(selector, seed)
    if not _takes(selector, X):
        X = _as_numbers(X)
    # A fold's values alone can make classes look like measurements, and the reverse.
    if classify and is_regression_target(y):
        y = pd.Series(y, X.index, dtype="category")
    if isinstance(selector, WrapperSelector) and selector.estimator is None and not classify:
        selector.scoring = selector.scoring or "neg_mean_squared_error"
    extra = {}
    if groups is not None:
        if has_fit_parameter(selector, "groups"):
            extra["groups"] = groups
        if not (extra and _splits_itself(selector)):
            _split_by_group(selector, X, y, groups, classify, seed)
    return _support(selector.fit(X, y, **extra), X.columns)


def seeded(estimator: Any, seed: int) -> Any:
    """A fresh copy, with `seed` wherever a `random_state` was left open."""
    params = estimator.get_params()
    unseeded = [
        key for key, value in params.items() if _leaf(key) == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))


def divides(groups: np.ndarray, splits: list) -> bool:
    """Whether some group has rows on both sides of a split."""
    return any(np.isin(groups[test], groups[train]).any() for train, test in splits)


def _leaf(parameter: str) -> str:
    return parameter.rpartition("__")[2]


def _splits_itself(selector: Any) -> bool:
    """fslab's selectors honour groups with an integer `cv`; other libraries' ignore them."""
    ours = type(selector).__module__.startswith("fslab.")
    return ours and isinstance(getattr(selector, "cv", 0), int)


def _takes(selector: Any, X: pd.DataFrame) -> bool:
    while isinstance(selector, Pipeline):
        selector = selector[0]
    has_text = X.select_dtypes(["number", "bool"]).shape[1] < X.shape[1]
    if not has_text and not X.isna().to_numpy().any():
        return True
    if not hasattr(selector, "__sklearn_tags__"):
        return False
    model = getattr(selector, "estimator", None)
    if isinstance(selector, WrapperSelector) and isinstance(model, Pipeline):
        return isinstance(model[0], TableEncoder) or (not has_text and _takes(model, X))
    tags = get_tags(selector).input_tags
    return tags.allow_nan and (tags.string or tags.categorical or not has_text)


def _as_numbers(X: pd.DataFrame) -> pd.DataFrame:
    """One numeric column for each column: codes for text, and the median for gaps."""
    X = X.copy()
    for name in X.select_dtypes(exclude=["number", "bool"]):
        X[name] = pd.factorize(X[name].astype("string"), sort=True, use_na_sentinel=False)[0]
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    return pd.DataFrame(imputer.fit_transform(X.astype(float)), columns=X.columns)


def _split_by_group(selector: Any, X: Any, y: Any, groups: Any, classify: bool, seed: int) -> None:
    """Replace each `cv` by lists of rows, since many selectors have no way to take groups."""
    found = {k: v for k, v in selector.get_params().items() if _leaf(k) == "cv" and v != "prefit"}
    for key, cv in found.items():
        if any(other != key and key.startswith(other.removesuffix("cv")) for other in found):
            raise ValueError(
                f"Groups cannot govern {key}, which cross-validates inside another "
                "cross-validation. Compare the inner selector itself."
            )
        if not hasattr(cv, "split"):
            cv = cv if isinstance(cv, int) else 5
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            splits = make_splits(cv, X, y, groups, classify, seed)
        if divides(groups, splits):
            splits = make_splits(min(len(splits), 10), X, y, groups, classify, seed)
        selector.set_params(**{key: splits})


def _support(fitted: Any, columns: pd.Index) -> np.ndarray:
    fitted = getattr(fitted, "best_estimator_", fitted)
    if isinstance(fitted, Pipeline):
        selecting = [i for i, step in enumerate(fitted) if hasattr(step, "get_support")]
        if selecting:
            kept = fitted[: selecting[-1] + 1].get_feature_names_out(np.asarray(columns))
            if not set(kept) <= set(columns):
                raise ValueError("A pipeline must select columns, not features derived from them.")
            return columns.isin(kept)
    if not hasattr(fitted, "get_support"):
        raise ValueError(f"{type(fitted).__name__} is not a selector: it has no get_support().")
    return np.asarray(fitted.get_support(), bool)
