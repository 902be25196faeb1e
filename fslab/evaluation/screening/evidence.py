"""Ask the data whether the rows that share a label are related, and whether that helps a model."""

from typing import NamedTuple

import numpy as np
from scipy.stats import beta, norm

from fslab.evaluation.screening.coded import GAP, Coded, indicators, mid_ranks

MAX_WITNESSES = 64
MAX_INDICATORS = 16
SAMPLE_ROWS = 1500
SAMPLE_LABELS = 40
QUERIES = 300
NEIGHBOURS = 3
FINE_LEVELS = 20  # distinct values, for a column to count as a measurement
SURE = 3.0  # standard errors
RANK_STEPS = 100  # whole numbers keep distances exact, so no processor's last bit decides a tie


class Evidence(NamedTuple):
    """What the rows that share a label have in common. A measure is 0 where chance explains it."""

    n_levels: int = 0
    size: float = 0  # the mean number of rows to a label
    alike: float = 0  # the correlation of their targets
    residual: float = 0  # that of what a linear model on the other columns leaves
    gain: float = 0  # the same, as a share of the target's whole variance
    effect: float = 0  # in a balanced design, the share of that variance which the labels add
    smooth: float = 0  # how much of `alike` the labels' order explains, as for a measurement
    trend: float = 0  # how much of it a straight line explains
    fingerprint: float = 0  # how often a row's nearest neighbour has its label: chance to always
    collapse: float = 0  # how much less the neighbours' targets tell, once those rows are barred
    traits: int = 0  # other columns that never vary within a label
    occasions: int = 0  # the values of a column, such as a visit, that no label has twice
    balanced: bool = False  # every label has about as many rows
    uneven: float = 0  # the labels' sizes: their spread beyond chance, over their mean


class Witnesses:
    """The columns by which rows are compared: on a wide table, an even sample of them."""

    def __init__(self, table: Coded, columns: np.ndarray) -> None:
        self.table = table
        self.columns = columns[:: 1 + len(columns) // (MAX_WITNESSES + 1)]
        self.text = table.text[self.columns]
        self.codes = table.codes[self.columns]
        self.ranks = np.empty(self.codes.shape, np.int8)
        for ranks, codes in zip(self.ranks, self.codes, strict=True):
            ranks[:] = np.rint(RANK_STEPS * mid_ranks(codes))

    def points(self, rows: np.ndarray, used: np.ndarray) -> np.ndarray:
        """The rows in the space of the `used` witnesses: ranks, and indicators for text."""
        parts = [self.ranks[np.ix_(used & ~self.text, rows)]]
        for codes in self.codes[np.ix_(used & self.text, rows)]:
            parts.append(indicators(codes, MAX_INDICATORS) * (RANK_STEPS // 3))
        return np.concatenate(parts, dtype=np.float32).T


def gather(
    witnesses: Witnesses, labels: np.ndarray, column: int, ordered: bool, held: list[np.ndarray]
) -> Evidence:
    """Weigh `labels`, which come from `column`, beyond what the `held` groupings explain."""
    rows = _one_per_group(labels, held)
    sizes = np.bincount(labels[rows])
    rows = _sample(rows, labels, sizes)
    sizes = sizes[sizes > 0]
    labels = np.unique(labels[rows], return_inverse=True)[1]
    by_label = np.argsort(labels, kind="stable")
    pairs = np.stack([by_label[:-1], by_label[1:]])
    same = labels[pairs[0]] == labels[pairs[1]]
    within, between = pairs[:, same], pairs[:, ~same]
    if same.sum() < SURE**2 or same.all():
        return Evidence(len(sizes))

    codes = witnesses.codes[:, rows]
    others = witnesses.columns != column
    fixed = _changes(codes, within) <= 0.02 * _changes(codes, between)
    points = witnesses.points(rows, others & ~fixed)
    targets = witnesses.table.targets(rows)
    alike = correlation(targets, within)
    residuals = _residuals(targets, points, labels if ordered else None)
    residual = correlation(residuals, within)
    smooth = _smoothness(targets, labels, alike) if ordered and alike else 0
    gain = residual and residual * float((residuals**2).sum() / (targets**2).sum())
    if smooth and residual > 0.3 and gain > 0.05:  # numbered by arm, but each with its own level
        smooth = min(smooth, _smoothness(residuals, labels, residual))
    fingerprint, collapse = _neighbours(
        points, targets, labels, ordered, [groups[rows] for groups in held]
    )
    n_values = witnesses.table.n_levels[witnesses.columns[others & ~fixed]]
    balanced = bool(sizes.var() < 0.25 * (sizes.mean() - 1))  # by chance they are about equal
    return Evidence(
        n_levels=len(sizes),
        size=float(sizes.mean()),
        alike=alike,
        residual=residual,
        gain=gain,
        effect=_effect(targets, points, labels) if balanced else 0,
        smooth=smooth,
        trend=_line(targets, labels) / alike if ordered and alike else 0,
        fingerprint=fingerprint,
        collapse=collapse,
        traits=sum(map(_is_a_trait, codes[np.ix_(others & fixed, between[1])])),
        occasions=int(min(n_values[_make_a_key(codes[others & ~fixed], labels)], default=0)),
        balanced=balanced,
        uneven=float(max(sizes.var() - sizes.mean(), 0) ** 0.5 / sizes.mean()),
    )


def correlation(values: np.ndarray, pairs: np.ndarray) -> float:
    """How alike centred `values` are in these pairs of rows, or 0 if it could be chance."""
    first, second = values[pairs]
    found = 2 * (first * second).sum() / max((first**2 + second**2).sum(), 1e-12)
    return float(found) if found * len(first) ** 0.5 > SURE else 0.0


def squared_distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    distances = (-2 * queries) @ points.T
    distances += (points**2).sum(axis=1)
    distances += (queries**2).sum(axis=1)[:, None]
    return distances


def _one_per_group(labels: np.ndarray, held: list[np.ndarray]) -> np.ndarray:
    """A group's rows with one label are one piece of evidence, however many they are."""
    rows = np.flatnonzero(labels != GAP)
    for groups in held:
        cells = groups[rows].astype(np.int64) * (labels.max() + 1) + labels[rows]
        rows = rows[np.sort(np.unique(cells, return_index=True)[1])]
    return rows


def _sample(rows: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whole labels, since a sample of single rows would part them from their relatives."""
    if len(rows) <= SAMPLE_ROWS:
        return rows
    drawn = np.random.default_rng(0).permutation(np.flatnonzero(sizes))
    enough = max(SAMPLE_LABELS, int(np.searchsorted(sizes[drawn].cumsum(), SAMPLE_ROWS)))
    return rows[np.isin(labels[rows], drawn[:enough])][:SAMPLE_ROWS]


def _changes(codes: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return (codes[:, pairs[0]] != codes[:, pairs[1]]).mean(axis=1)


def _residuals(targets: np.ndarray, points: np.ndarray, ordered: np.ndarray | None) -> np.ndarray:
    """What is left by a ridge regression on the points, and on a cubic in the labels' order."""
    design = points.astype(float) / RANK_STEPS
    if ordered is not None:
        place = 2 * mid_ranks(ordered) - 1
        design = np.column_stack([design, 10 * np.polynomial.legendre.legvander(place, 3)[:, 1:]])
    design -= design.mean(axis=0)
    products = design.T @ design + 0.1 * np.eye(design.shape[1])
    return targets - design @ np.linalg.solve(products, design.T @ targets)


def _effect(targets: np.ndarray, points: np.ndarray, labels: np.ndarray) -> float:
    """By an analysis of variance, which needs fewer rows than pairs do. It is 0 within chance."""
    residuals, sizes = _residuals(targets, points, None), np.bincount(labels)
    between = sum((np.bincount(labels, column) ** 2 / sizes).sum() for column in residuals.T)
    share = between / max((residuals**2).sum(), 1e-12)
    by_chance = beta.isf(norm.sf(SURE), (len(sizes) - 1) / 2, (len(labels) - len(sizes)) / 2)
    return float(between / (targets**2).sum()) if share > by_chance else 0.0


def _smoothness(targets: np.ndarray, labels: np.ndarray, alike: float) -> float:
    """The larger share of `alike`: that which the next label up has too, or a straight line's."""
    sizes = np.bincount(labels)
    sums = np.column_stack([np.bincount(labels, column) for column in targets.T])
    variance = (targets**2).sum() / len(labels)
    next_up = (sums[1:] * sums[:-1]).sum() / (sizes[1:] * sizes[:-1]).sum() / variance
    line = _line(targets, labels)
    # Among k unrelated labels, chance gives about 1 / sqrt(k) to the first and 1 / k to the second.
    shares = [0.0]
    if next_up / alike > 1.5 / len(sizes) ** 0.5:
        shares.append(next_up / alike)
    if line / alike > min(0.5, 6 / len(sizes)):
        shares.append(line / alike)
    return float(min(max(shares), 1))


def _line(targets: np.ndarray, labels: np.ndarray) -> float:
    """The share of the targets' variance that a straight line in the labels' order explains."""
    place = mid_ranks(labels) - 0.5
    return float(((place @ targets) ** 2).sum() / (place**2).sum() / (targets**2).sum())


def _is_a_trait(values: np.ndarray) -> bool:
    """Whether a column, given for each label, is more than the label's square, bin or dummy."""
    steps = np.sign(np.diff(values))
    steps = steps[steps != 0]
    return bool((steps[1:] != steps[:-1]).sum() > 2)


def _neighbours(
    points: np.ndarray,
    targets: np.ndarray,
    labels: np.ndarray,
    ordered: bool,
    held: list[np.ndarray],
) -> tuple[float, float]:
    """The fingerprint and the collapse."""
    distances = squared_distances(points[:QUERIES], points)
    np.fill_diagonal(distances, np.inf)
    for groups in held:
        distances[groups[:QUERIES, None] == groups] = np.inf
    steps = np.abs(labels[distances.argmin(axis=1)] - labels[:QUERIES])
    shared = (steps == 0).mean()
    chance = (np.bincount(labels)[labels[:QUERIES]] - 1).mean() / (len(labels) - 1)
    if not points.size or shared - chance < SURE * (chance / len(steps)) ** 0.5 + 0.02:
        return 0.0, 0.0
    if ordered:  # a measurement that goes with other columns draws from the next values as well
        chance = max(chance, (steps == 1).mean() / 2)

    barred = np.where(labels[:QUERIES, None] == labels, np.inf, distances)
    help_lost = (_nearest_mean(distances, targets) - _nearest_mean(barred, targets)) * targets[
        :QUERIES
    ]
    losses = help_lost.sum(axis=1) / max((targets**2).sum() / len(targets), 1e-12)
    sure = losses.mean() > SURE * losses.std() / len(losses) ** 0.5
    return float(max(shared - chance, 0) / (1 - chance)), float(losses.mean()) if sure else 0.0


def _nearest_mean(distances: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The mean target of each query's nearest rows. It overwrites `distances`."""
    total = np.zeros((len(distances), targets.shape[1]))
    for _ in range(NEIGHBOURS):
        nearest = distances.argmin(axis=1)
        distances[np.arange(len(distances)), nearest] = np.inf
        total += targets[nearest]
    return total / NEIGHBOURS


def _make_a_key(codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each column, whether no label has a value twice, though by chance many would."""

    def repeats(labels: np.ndarray) -> np.ndarray:
        cells = np.sort(codes + labels * (int(codes.max(initial=0)) + 2), axis=1)
        return (cells[:, 1:] == cells[:, :-1]).sum(axis=1)

    by_chance = repeats(np.roll(labels, 1))
    return (repeats(labels) <= 0.05 * by_chance) & (by_chance >= max(8, len(labels) / 20))
