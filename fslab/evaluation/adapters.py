"""Fit any scikit-learn selector on a training fold, and ask it which columns it kept."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fslab.problem import Problem
from fslab.problem.columns import NUMBER, TEXT
from fslab.problem.splits import Split, make_splits
from fslab.scoring.models import encodes, weight_parameter
from fslab.selectors.base import Selector
from fslab.selectors.wrapper import WrapperSelector


def choose_columns(selector: Any, problem: Problem, seed: int) -> np.ndarray:
    """The mask that a fresh copy of `selector` picks from these rows alone."""
    selector, is_ours = seeded(selector, seed), isinstance(selector, Selector)
    splits_itself = is_ours and isinstance(getattr(selector, "cv", 0), int)
    if problem.groups is not None and not splits_itself:
        _split_by_group(selector, problem, seed)
    if not _takes(selector, problem):
        problem = _as_numbers(problem)
    if is_ours:
        return selector.fit(problem).get_support()
    X, extra = problem.typed.rename(columns=str), {}
    if problem.groups is not None and has_fit_parameter(selector, "groups"):
        extra["groups"] = problem.groups
    if problem.weights is not None and (parameter := weight_parameter(selector)):
        extra[parameter] = problem.weights
    # A pipeline hands its steps plain values, so there only the dtype can say "classes".
    y = pd.Series(problem.y, X.index, dtype="category" if problem.classify else float)
    with config_context(enable_metadata_routing=False):
        return _support(selector.fit(X, y, **extra), X.columns)


def seeded(estimator: Any, seed: int) -> Any:
    """A fresh copy, with `seed` wherever a `random_state` was left open."""
    params = estimator.get_params()
    unseeded = [
        key for key, value in params.items() if _leaf(key) == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))


def divides(groups: np.ndarray, splits: Sequence[Split]) -> bool:
    """Whether some group has rows on both sides of a split."""
    return any(np.isin(groups[test], groups[train]).any() for train, test in splits)


def _leaf(parameter: str) -> str:
    return parameter.rpartition("__")[2]


def _takes(selector: Any, problem: Problem) -> bool:
    """Whether the selector takes the table's text and gaps as they are."""
    while isinstance(selector, Pipeline):
        selector = selector[0]
    has_text = not problem.is_numeric
    if not has_text and not np.isnan(problem.numbers).any():
        return True
    if not hasattr(selector, "__sklearn_tags__"):
        return False
    model = getattr(selector, "estimator", None)
    if isinstance(selector, WrapperSelector) and isinstance(model, Pipeline):
        takes_text = encodes(model) or isinstance(model[0], ColumnTransformer)
        return takes_text or (not has_text and _takes(model, problem))
    tags = get_tags(selector).input_tags
    return tags.allow_nan and (tags.string or tags.categorical or not has_text)


def _as_numbers(problem: Problem) -> Problem:
    """One numeric column for each column: codes for text, and the median for gaps."""
    numbers = pd.DataFrame(problem.numbers, columns=getattr(problem.table, "columns", None))
    filled = numbers.fillna(numbers.median().fillna(0).mask(problem.kinds == TEXT, -1))
    return replace(problem, table=filled, kinds=np.full(problem.shape[1], NUMBER))


def _split_by_group(selector: Any, problem: Problem, seed: int) -> None:
    """Replace each `cv` by lists of rows, since many selectors have no way to take groups."""
    X, y, groups, classify = problem.table, problem.y, problem.groups, problem.classify
    assert groups is not None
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
