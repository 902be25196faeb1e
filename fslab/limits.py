"""Which subsets are allowed: size limits, columns always kept, and columns that move together."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np


class Limits:
    """A search switches *units* on and off: groups and single columns, less those always kept.

    `smallest` and `largest` count columns, the kept ones included.
    """

    def __init__(
        self,
        n_columns: int,
        smallest: int = 1,
        largest: int | None = None,
        keep: Sequence[int] = (),
        groups: Sequence[Sequence[int]] = (),
    ) -> None:
        self.n_columns, self.smallest = n_columns, smallest
        self.largest = n_columns if largest is None else largest
        self._plain = not len(keep) and not len(groups)
        leaders = np.arange(n_columns)
        for group in groups:
            leaders[list(group)] = min(group)
        self.kept = np.isin(leaders, leaders[list(keep)]) if len(keep) else leaders < 0
        self.unit_of, self.sizes = leaders, np.ones(n_columns, int)
        if not self._plain:
            self.unit_of = np.full(n_columns, -1)
            _, self.unit_of[~self.kept], self.sizes = np.unique(
                leaders[~self.kept], return_inverse=True, return_counts=True
            )
        self.n_units, self.n_kept = len(self.sizes), int(self.kept.sum())
        self.binding = smallest > 1 or self.largest < n_columns
        if self.binding and not self._reachable(self.sizes)[0] & self._window(self.n_kept):
            raise ValueError(
                f"No subset of {smallest} to {self.largest} columns exists, given the "
                f"{self.n_kept} in keep and the sizes of feature_groups."
            )

    def at_least(self, smallest: int) -> Self:
        """These limits, from an allowed size up."""
        tighter = copy(self)
        tighter.smallest, tighter.binding = smallest, True
        return tighter

    def columns(self, masks: np.ndarray) -> np.ndarray:
        """Masks of units to masks of columns."""
        if self._plain:
            return masks
        return np.column_stack([masks, np.ones(len(masks), bool)]).take(self.unit_of, axis=1)

    def units(self, columns: np.ndarray) -> np.ndarray:
        """The units that a mask of columns touches."""
        mask = np.zeros(self.n_units, bool)
        mask[self.unit_of[columns & ~self.kept]] = True
        return mask

    def order_units(self, columns: np.ndarray) -> np.ndarray:
        """An order of columns to one of units, each at the place of its first column."""
        units = self.unit_of[columns]
        units = units[units >= 0]
        return units[np.sort(np.unique(units, return_index=True)[1])]

    def size(self, masks: np.ndarray) -> np.ndarray:
        return masks.sum(axis=-1) if self._plain else masks @ self.sizes + self.n_kept

    def allows(self, masks: np.ndarray) -> np.ndarray:
        sizes = self.size(masks)
        return (self.smallest <= sizes) & (sizes <= self.largest)

    def repair(self, masks: np.ndarray, favoured: np.ndarray, rng: np.random.Generator) -> None:
        """Drop or add units at random, in place, until each mask is allowed.

        The `favoured` units tend to stay: a blind cut would undo all that a search has learnt.
        """
        for row in np.flatnonzero(~self.allows(masks)):
            priority = 2.0 * masks[row] + 0.8 * favoured + rng.random(self.n_units)
            order = np.argsort(-priority, kind="stable")
            masks[row] = self.fill(order, int(self.size(masks[row])))

    def fill(self, order: np.ndarray, wanted: int) -> np.ndarray:
        """The allowed mask of about `wanted` columns that takes units early in `order`."""
        mask, wanted = np.zeros(self.n_units, bool), min(max(wanted, self.smallest), self.largest)
        if self.n_units + self.n_kept == self.n_columns:
            mask[order[: max(wanted - self.n_kept, 0)]] = True
            return mask
        size, later = self.n_kept, self._reachable(self.sizes[order])[1:]
        for unit, rest in zip(order, later, strict=True):
            grown = size + int(self.sizes[unit])
            if size < wanted and rest & self._window(grown):
                mask[unit], size = True, grown
        return mask

    def _reachable(self, sizes: np.ndarray) -> list[int]:
        """Bit s of entry i is set if some of `sizes[i:]` add up to s."""
        sums, cut = [1], (2 << self.largest) - 1
        for size in sizes[::-1].tolist():
            grown = (sums[-1] | sums[-1] << size) & cut
            sums.append(sums[-1] if grown == sums[-1] else grown)
        return sums[::-1]

    def _window(self, size: int) -> int:
        """Bit s is set if `size + s` columns are allowed."""
        return ((2 << self.largest) - (1 << self.smallest)) >> size
