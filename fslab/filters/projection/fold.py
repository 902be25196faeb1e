"""One split's standardised columns, its reference model, and its ranking of the units."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fslab.filters.paths import Sample
from fslab.filters.projection.fits import LogisticFits, RidgeFits
from fslab.filters.projection.greedy import Greedy
from fslab.filters.projection.scaling import standardised
from fslab.problem.splits import Split
from fslab.scoring.backend import Checkpoint
from fslab.scoring.linear.algebra import cholesky, cross_products, make_design
from fslab.scoring.linear.cells import blocks

MAX_CANDIDATES = 800  # columns; a wider table is screened by correlation with the target
MAX_ROTATED_ROWS = 2000  # beyond it, the reference too sees only the columns that pass the screen
BLOCK_CELLS = 1 << 19  # of a wide table, standardised at once
EXCHANGE_ROUNDS = 3
ROTATION_FLOOR = 1e-5  # a row is a copy, as far as float32 can tell, below this share of its square


class Fold:
    """`columns` is the sample's table, transposed. The ranking is extended on demand."""

    def __init__(
        self, sample: Sample, columns: np.ndarray, split: Split, checkpoint: Checkpoint
    ) -> None:
        self._sample = sample
        self._columns = columns
        self._checkpoint = checkpoint
        self._rows = np.concatenate(split)
        self._targets = sample.targets[split[0]]
        self._weights = (
            np.ones(len(split[0])) if sample.weights is None else sample.weights[split[0]]
        )
        self._n_train = len(split[0])
        self._chosen: list[int] = []

        width, n_rows = len(columns), len(self._rows)
        is_wide = width > min(self._n_train, MAX_CANDIDATES)
        # Rotation gives a column for each training row, from products of all rows.
        self._rotates = is_wide and n_rows <= min(MAX_ROTATED_ROWS, 2 * width)
        self._screened = np.arange(sample.units.max() + 1)
        candidates = np.arange(width)
        if width > MAX_CANDIDATES:
            self._screened, candidates = self._screen()
        self._candidates = candidates[np.argsort(sample.units[candidates], kind="stable")]
        self._units = sample.units[self._candidates]
        self._reference = self._make_fits(self._rotated()) if self._rotates else self._fits

    def reference_answers(self, penalty: float) -> np.ndarray:
        return self._reference.answers(np.arange(self._reference.width), penalty)

    def imitate(self, penalty: float) -> None:
        """Let the ranking imitate the reference with this penalty."""
        self._fitted = self._reference.fitted(penalty)
        self._restart()

    def prefix_answers(self, penalty: float, size: int) -> np.ndarray:
        self._extend(size)
        return self._fits.answers(self._picked(size), penalty)

    def ranking(self, size: int) -> tuple[np.ndarray, int]:
        """Every unit, and how many were taken in turn: `size`, unless only copies were left."""
        self._extend(size)
        gains = np.zeros(len(self._screened) + 1)  # the last is for the columns that are always in
        gains[self._greedy.units] = self._greedy.gains()
        gains[self._chosen] = np.inf
        order = self._screened[np.argsort(-gains[self._screened], kind="stable")]
        order[: len(self._chosen)] = self._chosen
        return order, len(self._chosen)

    def exchange(self) -> None:
        """Let each unit taken so far give way to one that better suits the others.

        An early choice is often a blend of later ones, which a short list has no room for.
        """
        for _ in range(EXCHANGE_ROUNDS):
            before = self._chosen.copy()
            for place in range(len(before)):
                self._checkpoint()
                leaving = self._chosen.pop(place)
                self._restart()
                best = self._greedy.add_best()
                self._chosen.insert(place, leaving if best is None else best)
            if self._chosen == before:
                return

    def _extend(self, size: int) -> None:
        while len(self._chosen) < size and (unit := self._greedy.add_best()) is not None:
            self._checkpoint()
            self._chosen.append(unit)
            # Least squares only approximates a logistic model, so renew it as the units double.
            has_doubled = len(self._chosen) > 1 and len(self._chosen).bit_count() == 1
            if has_doubled and self._sample.n_classes and not self._rotates:
                self._restart()

    def _restart(self) -> None:
        picked = self._picked(len(self._chosen))
        # On a wide table a model of those would soon fit the rows too well to say what is missing.
        start = self._picked(0) if self._rotates else picked
        self._greedy = Greedy(self._fits.products(self._fitted, start), self._units, picked)

    def _picked(self, size: int) -> np.ndarray:
        """The positions among the candidates of a prefix's columns."""
        is_in = np.zeros(len(self._screened) + 1, bool)
        is_in[[-1, *self._chosen[:size]]] = True
        return is_in[self._units].nonzero()[0]

    @cached_property
    def _fits(self) -> RidgeFits | LogisticFits:
        self._checkpoint()
        cells = standardised(self._columns, self._candidates, self._rows, self._n_train)
        return self._make_fits(cells)

    def _make_fits(self, cells: np.ndarray) -> RidgeFits | LogisticFits:
        if self._sample.n_classes:
            return LogisticFits(cells, self._targets, self._weights, self._sample.n_classes)
        return RidgeFits(cells, self._targets, self._weights)

    def _all_columns(self) -> Iterator[np.ndarray]:
        """Standardised, in blocks."""
        for block in blocks(len(self._columns), len(self._rows), BLOCK_CELLS):
            self._checkpoint()
            picked = np.arange(block.start, block.stop)
            yield standardised(self._columns, picked, self._rows, self._n_train)

    def _rotated(self) -> np.ndarray:
        """A column for each training row, on which the model predicts as it would on all.

        With an L2 penalty it sees only the products of rows, so a Cholesky factor of those will do.
        """
        n_rows = len(self._rows)
        products = np.zeros((n_rows, n_rows))
        for block in self._all_columns():
            products += cross_products(make_design(block.T))
        return cholesky(products, self._n_train, ROTATION_FLOOR).astype(np.float32)

    def _screen(self) -> tuple[np.ndarray, np.ndarray]:
        """The units by their strongest column; the columns of the best and of those always in."""
        units = self._sample.units
        strengths = np.concatenate([self._strengths(block) for block in self._all_columns()])
        by_unit = np.zeros(units.max() + 2)
        np.maximum.at(by_unit, units, strengths)
        order = np.argsort(-by_unit[:-1], kind="stable")
        widths = np.bincount(units + 1)[1:][order]
        best = order[np.cumsum(widths) - widths < MAX_CANDIDATES]
        return order, np.flatnonzero(np.isin(units, [-1, *best]))

    def _strengths(self, cells: np.ndarray) -> np.ndarray:
        """How much of the target each standardised column explains on its own."""
        train = cells[:, : self._n_train]
        gains = [np.square((train * contrast).sum(axis=1)) for contrast in self._contrasts]
        return np.sum(gains, axis=0)

    @cached_property
    def _contrasts(self) -> np.ndarray:
        """The target, or each class's indicator, centred and weighted."""
        targets, weights = self._targets, self._weights / self._weights.sum()
        if self._sample.n_classes:
            shares = np.bincount(targets.astype(int), weights)
            classes = shares.nonzero()[0][:, None]
            outputs = (targets == classes) / np.sqrt(shares[classes])
        else:
            outputs = targets[None] / (np.ptp(targets) or 1.0)
        outputs -= np.average(outputs, axis=1, weights=weights, keepdims=True)
        return (outputs * weights).astype(np.float32)
