"""The wrapper's settings about sizes and groups of columns, checked and turned into `Limits`."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from fslab.limits import Limits
from fslab.problem.columns import Cells
from fslab.selectors.base import clip_to_width, find_positions


def make_limits(
    table: Cells, n_features: Any, max_features: Any, keep: Any, feature_groups: Any
) -> Limits:
    width = table.shape[1]
    exact = _count(n_features, "n_features", width)
    most = _count(max_features, "max_features", width)
    if exact and most and exact > most:
        raise ValueError(f"n_features={n_features} is more than max_features={max_features}.")
    largest = clip_to_width(exact, "n_features", width) if exact else min(most or width, width)
    kept, groups = find_positions(table, keep, "keep"), _groups(table, feature_groups)
    return Limits(width, largest if exact else 1, largest, kept, groups)


def _count(size: Any, setting: str, width: int) -> int | None:
    """A share of the columns is rounded down, as in scikit-learn's RFE, but never to none."""
    if size is None or (isinstance(size, Integral) and int(size) >= 1):
        return None if size is None else int(size)
    if isinstance(size, Real) and 0 < float(size) <= 1:
        return max(1, int(round(float(size) * width, 9)))
    raise ValueError(f"{setting} must be a count from 1, or a share from 0 to 1, not {size!r}.")


def _groups(table: Cells, feature_groups: Any) -> list[list[int]]:
    if feature_groups is None:
        return []
    listed = list(
        feature_groups.values() if isinstance(feature_groups, Mapping) else feature_groups
    )
    if any(np.isscalar(group) for group in listed):
        raise ValueError("feature_groups must be lists of columns, such as [[0, 1], [2, 3]].")
    groups = [find_positions(table, group, "feature_groups") for group in listed if len(group)]
    if sum(map(len, groups)) != len(set().union(*groups)):
        raise ValueError("A column may be in only one of the feature_groups.")
    return groups
