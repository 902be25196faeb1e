"""`Problem`: everything that is known about a user's table, worked out once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from fslab.problem.columns import NUMBER, TEXT, Cells, check_table, column_kinds, name_columns
from fslab.problem.encoding import Coder, TableEncoder, lift_tiny
from fslab.problem.order import canonical_order
from fslab.problem.splits import Split, check_groups, make_splits
from fslab.problem.target import RARE_EVENT, check_target

RAREST_SAMPLED = (
    0.05  # with a smaller share outside the largest class, a sample grows in proportion
)
FEWEST_SAMPLED = 30  # rows of each class


class Encoded(NamedTuple):
    """The table as a model sees it after `TableEncoder`."""

    X: np.ndarray
    sources: np.ndarray  # the table's column behind each of X's


@dataclass(frozen=True, eq=False)
class Problem:
    """A table with its target, weights, groups and splits. Build one with `make_problem`.

    Every selector's `fit`, and `SubsetScorer`, takes one in place of `X`. A part of a problem
    keeps the whole's task and kinds, which a few rows alone might suggest differently.
    """

    table: Cells  # the user's own cells
    kinds: np.ndarray  # of the columns: NUMBER, TIME or TEXT
    y: np.ndarray
    classes: np.ndarray | None  # sorted; None for regression
    targets: np.ndarray  # float64: y's values, or positions in `classes`
    weights: np.ndarray | None
    groups: np.ndarray | None  # whole numbers
    rows: np.ndarray  # each row's position in the table that the user gave
    splits: Sequence[Split] = ()

    @property
    def classify(self) -> bool:
        return self.classes is not None

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape

    @property
    def is_numeric(self) -> bool:
        return bool((self.kinds == NUMBER).all())

    @property
    def is_lopsided(self) -> bool:
        """Whether one class is so common that always naming it would pass for a good model."""
        if not self.classify:
            return False
        sizes = np.bincount(self.targets.astype(int), self.weights)
        return bool(sizes.max() > RARE_EVENT * sizes.sum())

    @cached_property
    def coder(self) -> Coder:
        return Coder(self.table, self.kinds)

    @cached_property
    def numbers(self) -> np.ndarray:
        """One float for each cell: alphabetical codes for text, and NaN for gaps."""
        return self.coder(self.table)

    @cached_property
    def encoded(self) -> Encoded:
        if not self.is_numeric:
            encoder = TableEncoder().fit_typed(self.table, self.kinds)
            return Encoded(encoder.encode(self.table), encoder.sources_)
        factors = lift_tiny(self.numbers)
        X = self.numbers if (factors == 1).all() else self.numbers * factors
        return Encoded(X, np.arange(self.shape[1]))

    @cached_property
    def typed(self) -> pd.DataFrame:
        """The table with dtypes that state its kinds, so that any of its rows are read alike."""
        table = pd.DataFrame(self.table).copy(deep=False)
        for position, dtype in enumerate(table.dtypes):
            if self.kinds[position] == TEXT:
                table.isetitem(position, table.iloc[:, position].astype("category"))
            elif self.kinds[position] == NUMBER and dtype.kind not in "biuf":
                table.isetitem(position, self.numbers[:, position])
        return table

    def take(self, rows: np.ndarray) -> Self:
        """These rows, in this order, without splits."""
        classes, targets = self.classes, self.targets[rows]
        if classes is not None:
            present, labels = np.unique(targets.astype(int), return_inverse=True)
            classes, targets = classes[present], labels.astype(float)
        return replace(
            self,
            table=self.table.take(rows, axis=0),
            y=self.y[rows],
            classes=classes,
            targets=targets,
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else pd.factorize(self.groups[rows])[0],
            rows=self.rows[rows],
            splits=(),
        )

    def take_columns(self, mask: np.ndarray) -> Self:
        if mask.all():
            return self
        return replace(
            self, table=self.table.take(np.flatnonzero(mask), axis=1), kinds=self.kinds[mask]
        )

    def in_canonical_order(self) -> Self:
        """The same for any order of the same rows. Rows of weight 0 are left out."""
        extras = [part for part in (self.targets, self.weights, self.groups) if part is not None]
        order = canonical_order(self.numbers, np.column_stack(extras))
        if self.weights is not None and not self.weights.all():
            return self.take(np.flatnonzero(self.weights)).in_canonical_order()
        return self.take(order)

    def split(self, cv: Any, random_state: Any = None, shuffle: bool = True) -> Self:
        """The problem with the splits of `cv`.

        A shuffled number of folds first puts the rows in canonical order. Splits that the user
        supplies refer to the rows as they stand, so these keep their order.
        """
        is_ours = shuffle and (cv is None or isinstance(cv, Integral))
        problem = self.in_canonical_order() if is_ours else self
        return problem.refold(cv, random_state, shuffle)

    def refold(self, cv: Any, random_state: Any, shuffle: bool = True) -> Self:
        """The rows as they stand, with the splits of `cv`."""
        y = self.targets if cv is None or isinstance(cv, Integral) else self.y
        splits = make_splits(cv, self.table, y, self.groups, self.classify, random_state, shuffle)
        return replace(self, splits=splits)

    def sample(self, n_rows: int, splits: Sequence[Split]) -> Self:
        """About `n_rows` rows, with what they leave of `splits`. Rare classes call for more."""
        labels = self.targets.astype(int) if self.classify else np.zeros(self.shape[0], int)
        sizes = np.bincount(labels)
        rare = 1 - sizes.max() / sizes.sum() if self.classify else 1.0
        share = n_rows * max(1.0, RAREST_SAMPLED / max(rare, 1e-9)) / len(labels)
        if share >= 1:
            return replace(self, splits=splits)
        rng, is_in = np.random.default_rng(0), np.zeros(len(labels), bool)
        for label, size in enumerate(sizes):
            wanted = max(round(size * share), FEWEST_SAMPLED)
            is_in[rng.permutation(np.flatnonzero(labels == label))[:wanted]] = True
        places = np.cumsum(is_in) - 1
        parts = [(places[train[is_in[train]]], places[test[is_in[test]]]) for train, test in splits]
        if not all(train.size and test.size for train, test in parts):
            return replace(self, splits=splits)
        return replace(self.take(np.flatnonzero(is_in)), splits=parts)

    def refuse(self, columns: np.ndarray, what: str, user: str = "the model") -> None:
        """Raise an error that names the `columns`, given as positions, if there are any."""
        if columns.size:
            names = name_columns(self.table, np.unique(columns))
            raise ValueError(f"X contains {what} in {names}, which {user} cannot take.")


def make_problem(
    X: Any, y: Any = None, groups: Any = None, weights: Any = None, classify: bool | None = None
) -> Problem:
    """Check and type a table. `classify=None` reads the task from `y`.

    `X` may be a problem already. It is returned as it is, unless its task is the wrong one.
    """
    if isinstance(X, Problem):
        if classify in (None, X.classify):
            return X
        return replace(X, **_target_fields(X.y, classify))
    table, target = check_table(X), _target_fields(y, classify)
    check_consistent_length(table, target["y"], groups)
    return Problem(
        table=table,
        kinds=column_kinds(table),
        **target,
        weights=_check_weights(weights, len(table)),
        groups=check_groups(groups),
        rows=np.arange(len(table)),
    )


def _target_fields(y: Any, classify: bool | None) -> dict[str, Any]:
    target = check_target(y, classify)
    return {"y": target.y, "classes": target.classes, "targets": target.values}


def _check_weights(weights: Any, n_rows: int) -> np.ndarray | None:
    if weights is None:
        return None
    weights = np.array(weights, dtype=float)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have one number for each of the {n_rows} rows.")
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise ValueError("sample_weight must have no gaps, infinity or negative numbers.")
    if not weights.any():
        raise ValueError("sample_weight must contain at least one non-zero number.")
    return weights
