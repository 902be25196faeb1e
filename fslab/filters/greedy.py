"""mRMR (Ding and Peng 2005) and MKMC (Bai et al., formulas 13 to 16): relevance less redundancy.

Each pick is compared with every column once, so there is no columns-by-columns matrix.
"""

from collections.abc import Callable, Sequence

import numpy as np

from fslab.filters.kendall import kendall_scores
from fslab.filters.states import three_states
from fslab.jit import inline, jit

LOG_UNIT = 2.0**-32  # whole-number logarithms add exactly, so equal tables give equal scores


def mrmr_order(X: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """All columns: mRMR's `k` picks in order, then the others by their merit at that point."""
    return mrmr(X, labels, k)[0]


def mkmc_order(X: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """All columns: MKMC's `k` picks in order, then the others by their merit at that point."""
    return mkmc(X, labels, k)[0]


def mrmr(
    X: np.ndarray, labels: np.ndarray, k: int, first: Sequence[int] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The order of the columns, and their mutual information with the class, in nats."""
    states, counts = three_states(X), np.arange(len(X) + 1)
    c_log_c = counts * np.rint(np.log(np.maximum(counts, 1)) / LOG_UNIT).astype(np.int64)
    _, labels = np.unique(labels, return_inverse=True)
    relevance = mutual_information(_tables_with_classes(states, labels), c_log_c)
    return _pick(states, relevance, lambda t: mutual_information(t, c_log_c), k, first), relevance


def mkmc(
    X: np.ndarray, labels: np.ndarray, k: int, first: Sequence[int] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The order of the columns, and their Kendall scores."""
    relevance = kendall_scores(X, labels)
    return _pick(three_states(X), relevance, cramers_v, k, first), relevance


def merit(relevance: np.ndarray, total_redundancy: np.ndarray, n_picked: int) -> np.ndarray:
    """Formulas 15 and 16: relevance less the mean redundancy with the columns picked so far."""
    return relevance - total_redundancy / max(n_picked, 1)


def _pick(
    states: np.ndarray,
    relevance: np.ndarray,
    redundancy: Callable[[np.ndarray], np.ndarray],
    k: int,
    first: Sequence[int],
) -> np.ndarray:
    """The columns in `first` are picked whatever their merit, and count against the others."""
    d = relevance.size
    bits, sizes = _pack(states)
    tables, total, picks = np.empty((3, 3, d), np.int64), np.zeros(d), np.empty(min(k, d), np.intp)
    # The mean dilutes a copy's redundancy, and a constant has none. Both wait until the end.
    waiting, taken = sizes.max(axis=0) == len(states), np.zeros(d, bool)
    for step in range(picks.size):
        barred = taken | waiting
        merits = np.where(taken if barred.all() else barred, -np.inf, merit(relevance, total, step))
        picks[step] = pick = first[step] if step < len(first) else int(merits.argmax())
        taken[pick] = True
        _fill_tables(bits, sizes, pick, tables)
        total += redundancy(tables)
        _mark_copies(tables, waiting)
    others = np.lexsort((-merit(relevance, total, picks.size), waiting))
    return np.concatenate([picks, others[~taken[others]]])


@jit
def mutual_information(tables: np.ndarray, c_log_c: np.ndarray) -> np.ndarray:
    """Of each table of counts in `tables` (rows, 3, d)."""
    n, information = c_log_c.size - 1, np.empty(tables.shape[2])
    for j in range(information.size):
        total, low, middle, high = c_log_c[n], 0, 0, 0
        for row in range(len(tables)):
            a, b, c = tables[row, 0, j], tables[row, 1, j], tables[row, 2, j]
            total += c_log_c[a] + c_log_c[b] + c_log_c[c] - c_log_c[a + b + c]
            low, middle, high = low + a, middle + b, high + c
        total -= c_log_c[low] + c_log_c[middle] + c_log_c[high]
        information[j] = max(total, 0) * LOG_UNIT / n
    return information


@inline
def _margins(tables: np.ndarray, j: int, a: int, b: int) -> tuple[int, int]:
    return (
        tables[a, 0, j] + tables[a, 1, j] + tables[a, 2, j],
        tables[0, b, j] + tables[1, b, j] + tables[2, b, j],
    )


@inline
def chi_square(tables: np.ndarray, j: int, n: int) -> float:
    """Formulas 13 and 14: Pearson's statistic of table `j`, which counts `n` rows."""
    total = 0.0
    for a in range(3):
        for b in range(3):
            row, column = _margins(tables, j, a, b)
            total += float(n * tables[a, b, j] - row * column) ** 2 / max(row * column, 1)
    return total / n


@jit
def cramers_v(tables: np.ndarray) -> np.ndarray:
    """Chi-square on the scale of tau, from 0 to 1, for each table in `tables` (3, 3, d)."""
    n, v = tables[:, :, 0].sum(), np.empty(tables.shape[2])
    for j in range(v.size):
        rows = columns = 0
        for state in range(3):
            row, column = _margins(tables, j, state, state)
            rows, columns = rows + (row > 0), columns + (column > 0)
        v[j] = np.sqrt(chi_square(tables, j, n) / (n * max(min(rows, columns) - 1, 1)))
    return v


@jit
def _mark_copies(tables: np.ndarray, marks: np.ndarray) -> None:
    """Mark the columns whose states match the pick's one to one."""
    for j in range(marks.size):
        is_copy = True
        for a in range(3):
            for b in range(3):
                row, column = _margins(tables, j, a, b)
                is_copy &= (tables[a, b, j] == 0) | (row + column == 2 * tables[a, b, j])
        marks[j] |= is_copy


@jit
def _tables_with_classes(states: np.ndarray, labels: np.ndarray) -> np.ndarray:
    tables = np.zeros((labels.max() + 1, 3, states.shape[1]), np.int64)
    for i, label in enumerate(labels):
        for state in range(3):
            for j in range(states.shape[1]):
                tables[label, state, j] += states[i, j] == state
    return tables


@jit
def _pack(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in each state as bits (words, 3, d), and how many they are (3, d)."""
    n, d = states.shape
    bits, sizes = np.zeros(((n + 63) // 64, 3, d), np.int64), np.zeros((3, d), np.int64)
    for i in range(n):
        for state in range(3):
            for j in range(d):
                bits[i // 64, state, j] |= np.int64(states[i, j] == state) << (i % 64)
                sizes[state, j] += states[i, j] == state
    return bits, sizes


@inline
def _count_bits(word: int) -> int:
    """Add neighbouring bits, then pairs, then nibbles, then all eight bytes."""
    word -= (word >> 1) & 0x5555555555555555
    word = (word & 0x3333333333333333) + ((word >> 2) & 0x3333333333333333)
    return (((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101) >> 56


@jit
def _fill_tables(bits: np.ndarray, sizes: np.ndarray, pick: int, tables: np.ndarray) -> None:
    """Cross the pick's states with every column's. The margins give five cells of the nine."""
    d = sizes.shape[1]
    for a in range(2):
        for b in range(2):
            cells = tables[a, b]
            cells[:] = 0
            for word in range(len(bits)):
                rows, others = bits[word, a, pick], bits[word, b]
                for j in range(d):
                    cells[j] += _count_bits(rows & others[j])
        size = sizes[a, pick]
        for j in range(d):
            tables[a, 2, j] = size - tables[a, 0, j] - tables[a, 1, j]
    for b in range(3):
        for j in range(d):
            tables[2, b, j] = sizes[b, j] - tables[0, b, j] - tables[1, b, j]
