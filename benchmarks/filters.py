"""Time the filters beside their fastest peers, on one thread: `python benchmarks/filters.py`.

Needs fast-select, from the `peers` extra. `--slow` adds its mRMR on the wide table, which takes
about a minute and a gigabyte. `--large` times fslab alone on the largest tables.
"""

import argparse
import tracemalloc
import warnings
from functools import partial

import fast_select
import numba
import numpy as np
import pandas as pd
from scipy.stats import kendalltau
from sklearn.feature_selection import f_classif
from threadpoolctl import threadpool_limits
from timing import seconds

from fslab import MKMC, MRMR, ReliefF, fisher_score, kendall_score
from fslab.filters.states import three_states

SHAPES = [(100, 10_000, 2), (2000, 200, 2), (500, 1500, 7), (5000, 12, 3), (150, 30, 3)]
BUDGET = 0.5  # seconds of repeats for each timing
LARGE = [(100_000, 50, 2), (180, 49_151, 4)]


def make_table(n, d, classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, d)), rng.integers(classes, size=n)
    X[:, :5] += y[:, None]
    return X, y


def contests(X, y):
    """Name, our call and the peer's. fast-select's mRMR needs binned input, which is not timed."""
    picks = min(50, X.shape[1])
    relieff = fast_select.ReliefF(n_neighbors=10, backend="cpu", n_jobs=1)
    mrmr = fast_select.mRMR(picks, backend="cpu")
    yield "ReliefF", partial(ReliefF().fit, X, y), partial(relieff.fit, X, y)
    yield "MRMR", partial(MRMR(picks).fit, X, y), partial(mrmr.fit, three_states(X), y)
    yield "MKMC", partial(MKMC(picks).fit, X, y), None
    yield "kendall_score", partial(kendall_score, X, y), lambda: [kendalltau(x, y) for x in X.T]
    yield "fisher_score", partial(fisher_score, X, y), partial(f_classif, X, y)


def beside_peers(slow):
    for shape in SHAPES:
        for name, ours, peer in contests(*make_table(*shape)):
            skip = peer is None or (name == "MRMR" and shape[1] > 2000 and not slow)
            own, other = seconds(ours, BUDGET), np.nan if skip else seconds(peer, BUDGET)
            yield {"shape": shape, "filter": name, "ms": own * 1e3, "times sooner": other / own}


def alone():
    for shape in LARGE:
        for name, ours, _ in contests(*make_table(*shape)):
            tracemalloc.start()
            taken = seconds(ours, BUDGET)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            yield {"shape": shape, "filter": name, "seconds": taken, "extra MB": peak}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slow", action="store_true")
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    numba.set_num_threads(1)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for _, ours, peer in contests(*make_table(60, 20, 2)):  # compile
            ours()
            if peer and not options.large:
                peer()
        rows = alone() if options.large else beside_peers(options.slow)
        print(pd.DataFrame(rows).round(2).to_string(index=False))
