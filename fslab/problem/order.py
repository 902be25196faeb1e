"""One order for any arrangement of the same rows, so that a file's order carries no information."""

import numpy as np


def canonical_order(*tables: np.ndarray) -> np.ndarray:
    """Sort the rows by the float columns of `tables`, then shuffle them in a way that is fixed.

    Sorting, unlike hashing, is blind to the columns' units. The shuffle keeps a rule such as
    "the earlier of equally near rows" from favouring small values, or one class.
    """
    n_rows = len(tables[0])
    order = np.arange(n_rows)
    tied = np.arange(n_rows)  # places in `order` whose rows are equal to a neighbour so far
    runs = np.zeros(n_rows)  # which run of equal rows each of those is in
    for table in tables:
        start = 0
        while tied.size and start < table.shape[1]:
            stop = 2 * start + 1  # one column nearly always settles it; else take more at a time
            keys = np.column_stack([runs, table[order[tied], start:stop]])
            keys[np.isnan(keys)] = np.inf
            sorting = np.lexsort(keys.T[::-1])
            order[tied], keys = order[tied[sorting]], keys[sorting]
            repeats = np.r_[False, (keys[1:] == keys[:-1]).all(axis=1), False]
            still_tied = repeats[:-1] | repeats[1:]
            tied, runs = tied[still_tied], np.cumsum(~repeats[:-1], dtype=float)[still_tied]
            start = stop
    return order[np.random.default_rng(0).permutation(n_rows)]
