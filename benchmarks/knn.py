"""k-NN on paper A's datasets, beside a plain loop, on one thread: `python benchmarks/knn.py`.

Also the cost of ROC AUC, and the kernel's share of the core's peak rate.
For AVX2 alone, set NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma OPENBLAS_CORETYPE=Haswell.
"""

from functools import partial

import numpy as np
import pandas as pd
from numba import njit
from scipy.stats import gmean
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits
from timing import distinct_masks, make_table, plain_loop, seconds

from fslab import SubsetScorer, WrapperSelector, load_dataset
from fslab.datasets import PAPER_A, as_numbers
from fslab.scoring.knn.tiles import LANES
from fslab.simd import add_pair_products, fma, lane_sum, load

BRUTE = KNeighborsClassifier(algorithm="brute")


def against_plain_loop(X, y, splits):
    masks, scorer = distinct_masks(X.shape[1], 200), SubsetScorer(BRUTE, X, y, splits)
    selector = WrapperSelector(BRUTE, "hbgepso", splits, random_state=0).fit(X, y)
    theirs = seconds(partial(plain_loop, BRUTE, X, y, splits, masks[:10]), 0.1) / 10
    ours = seconds(partial(scorer, masks), 0.1) / len(masks)
    whole_fit = seconds(partial(selector.fit, X, y), 0.1) / selector.n_evaluations_
    return {"µs": ours * 1e6, "scoring": theirs / ours, "whole fit": theirs / whole_fit}


def paper_a():
    rows = {}
    for name in PAPER_A:
        X, y = load_dataset(name)
        X, y = SimpleImputer().fit_transform(as_numbers(X)), np.unique(y, return_inverse=True)[1]
        thirds = np.array_split(np.random.default_rng(0).permutation(len(y)), 3)
        rows[name] = against_plain_loop(X, y, [tuple(thirds[:2])])
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = gmean(table)
    print("Microseconds a subset, and times quicker than the loop", table.round(1), sep="\n")


def cost_of_auc():
    for n, d in [(200, 30), (1000, 30), (5000, 30)]:
        (X, y), masks = make_table(n, d), distinct_masks(d, 100)
        scorers = [SubsetScorer(BRUTE, X, y, scoring=name) for name in ("roc_auc", "accuracy")]
        for scorer in scorers:
            scorer(masks[:1])
        auc, accuracy = (seconds(partial(scorer, masks)) for scorer in scorers)
        print(f"{n} x {d}: ROC AUC costs {auc / accuracy:.2f} times accuracy")


def peak_rate(multiply_add, dtype):
    """Vector multiply-adds a second, in twelve independent chains that never touch memory."""

    @njit
    def spin(values, rounds):
        p, q = load(values, 0, LANES), load(values, 1, LANES)
        a, b, c, d, e, f = p + 1, p + 2, p + 3, p + 4, p + 5, p + 6
        g, h, i, j, k, m = q + 1, q + 2, q + 3, q + 4, q + 5, q + 6
        for _ in range(rounds):
            a, b, c = multiply_add(a, a, p), multiply_add(b, b, p), multiply_add(c, c, p)
            d, e, f = multiply_add(d, d, p), multiply_add(e, e, p), multiply_add(f, f, p)
            g, h, i = multiply_add(g, g, p), multiply_add(h, h, p), multiply_add(i, i, p)
            j, k, m = multiply_add(j, j, p), multiply_add(k, k, p), multiply_add(m, m, p)
        return lane_sum(a + b + c + d + e + f + g + h + i + j + k + m)

    values = np.arange(LANES + 1, dtype=dtype)
    spin(values, 1)
    return 12 * 10**7 / seconds(partial(spin, values, 10**7))


def share_of_peak():
    pairs, floats = (
        2 * LANES * peak_rate(add_pair_products, np.int32),
        LANES * peak_rate(fma, np.float32),
    )
    print(f"Peak multiply-adds a second: {pairs:.3g} in 16 bits, {floats:.3g} in float32")
    for n, d in [(5000, 40), (20_000, 50), (20_000, 100), (50_000, 26)]:
        scorer = SubsetScorer(BRUTE, *make_table(n, d))
        rate = 0.8 * n * n * d / seconds(partial(scorer, np.ones(d, bool)))
        print(f"{n} x {d}: {rate / pairs:.0%} of the 16-bit peak, {rate / floats:.0%} of float32's")


if __name__ == "__main__":
    with threadpool_limits(1):
        paper_a()
        cost_of_auc()
        share_of_peak()
