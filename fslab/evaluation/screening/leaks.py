"""Columns that nearly give the target away: alone, by their gaps, or a few together."""

from typing import NamedTuple

import numpy as np

from fslab.evaluation.screening.coded import GAP, Coded, blocks, indicators, mid_ranks

SAMPLE_ROWS = 5000
MAX_TERMS = 4
UNEXPLAINED = 1e-3  # the share of variance that a formula may leave to rounding


class Leak(NamedTuple):
    """`kind` is "values", "gaps" or "together"."""

    kind: str
    columns: list[str]


def find_leaks(
    table: Coded, columns: np.ndarray, y: np.ndarray, times: np.ndarray | None
) -> list[Leak]:
    """`y` is the target in the file's order, and `times` ranks the coded rows, if it is given."""
    by_values, by_gaps = np.zeros((2, len(table.codes)), bool)
    for block in blocks(columns, min(table.n_rows, SAMPLE_ROWS)):
        codes = table.codes[block, :SAMPLE_ROWS]
        by_values[block] = _sorts_the_target(table, codes)
        gappy = block[table.n_present[block] < table.n_rows]
        by_gaps[gappy] = _marks_the_target(table, table.codes[gappy] == GAP, y)
    if times is not None:  # whatever rises with time sorts a target that changes slowly
        for column in np.flatnonzero(by_values):
            ranks = [mid_ranks(table.codes[column]), mid_ranks(times), table.target]
            _, with_time, with_target = np.abs(np.corrcoef(ranks)[0])
            by_values[column] = with_time <= max(0.95, with_target)
    found = [
        Leak(kind, list(table.frame.columns[which]))
        for kind, which in (("values", by_values & ~by_gaps), ("gaps", by_gaps))
    ]
    if not table.classify:
        numbers = columns[~(table.text | table.dates | by_values)[columns]]
        found.append(Leak("together", _formula(table, numbers, y)))
    return [leak for leak in found if leak.columns]


def _sorts_the_target(table: Coded, codes: np.ndarray) -> np.ndarray:
    """Which rows of `codes`, when sorted, put the target in order almost without fault."""
    target = table.target[: codes.shape[1]]
    small = codes.astype(np.int16) if codes.max() < 2**15 else codes  # for NumPy's radix sort
    steps = np.diff(target[np.argsort(small, axis=1, kind="stable")], axis=1)
    if not table.classify:
        return (steps**2).mean(axis=1) <= 0.02 * 2 * target.var()
    counts = np.unique(target, return_counts=True)[1]
    needed = len(counts) - 1
    by_chance = len(target) - (counts**2).sum() / len(target) - needed
    return ((steps != 0).sum(axis=1) - needed <= 0.05 * by_chance) & (by_chance >= 4)


def _marks_the_target(table: Coded, gaps: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which patterns of gaps nearly match a class, or the rows where a measurement is zero."""
    marks = indicators(table.target, 20) if table.classify else (y[table.order] == 0)[None]
    marks = marks[np.minimum(marks.sum(axis=1), (~marks).sum(axis=1)) >= 5]
    both = np.array([(gaps & mark).mean(axis=1) for mark in marks]).reshape(len(marks), len(gaps))
    ours, theirs = gaps.mean(axis=1), marks.mean(axis=1)[:, None]
    covariances = both - ours * theirs
    return (covariances**2 > 0.7 * ours * (1 - ours) * theirs * (1 - theirs)).any(axis=0)


def _formula(table: Coded, columns: np.ndarray, y: np.ndarray) -> list[str]:
    """A few columns of which the target is a weighted sum, or a product or ratio."""
    rows = table.order[: max(100, min(1000, 5_000_000 // max(len(columns), 1)))]
    values = table.frame.take(rows).iloc[:, columns].to_numpy(float, na_value=np.nan)
    target = y[rows].astype(float)
    with np.errstate(all="ignore"):
        for scale in (np.asarray, np.log):
            terms = _fewest_terms(scale(values), scale(target))
            if len(terms) > 1:
                return [table.name(column) for column in np.sort(columns[terms])]
    return []


def _fewest_terms(values: np.ndarray, target: np.ndarray) -> list[int]:
    """Forward least squares, for twice as many steps as a formula may have terms."""
    usable = np.flatnonzero(np.isfinite(values).mean(axis=0) > 0.8)
    rows = np.isfinite(target)
    if rows.sum() < 5 * MAX_TERMS or not len(usable):
        return []
    rest, left = values[np.ix_(rows, usable)], target[rows] - target[rows].mean()
    known = np.isfinite(rest)
    rest = np.where(known, rest - np.where(known, rest, 0).sum(axis=0) / known.sum(axis=0), 0)
    whole, centred, chosen = left.copy(), rest.copy(), []
    floor = 1e-12 * (rest**2).sum(axis=0)
    for _ in range(min(2 * MAX_TERMS, len(usable), len(left) // 10)):
        lengths = np.einsum("ij,ij->j", rest, rest)
        best = int(np.where(lengths > floor, (left @ rest) ** 2 / lengths, 0).argmax())
        chosen.append(best)
        direction = rest[:, best] / lengths[best] ** 0.5
        left = left - direction * (direction @ left)
        if left @ left <= UNEXPLAINED * (whole @ whole):
            # An early step may have taken a column that merely resembles the sum.
            weights = np.linalg.lstsq(centred[:, chosen], whole)[0]
            sizes = np.abs(weights) * centred[:, chosen].std(axis=0)
            terms = usable[chosen][sizes > 0.02 * whole.std()]
            return terms.tolist() if len(terms) <= MAX_TERMS else []
        rest -= np.outer(direction, direction @ rest)
    return []
