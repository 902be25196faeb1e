"""The compiled booster against a plain scikit-learn loop: five folds, half the columns."""

import numpy as np
import pandas as pd
import real
from judges import timed
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits
from timing import distinct_masks, make_table, seconds

from fslab import SubsetScorer
from fslab.scoring.trees.family import steps

TABLES = {
    1000: [
        "modeldata/ischemic_stroke",
        "modeldata/pd_speech",
        "openintro/bdims",
        "ISLR/College",
        "modeldata/concrete",
        "modeldata/credit_data",
        "modeldata/hpc_data",
        "modeldata/Chicago",
        "generated",
    ],
    10_000: [
        "modeldata/deliveries",
        "modeldata/hotel_rates",
        "modeldata/lending_club",
        "generated",
    ],
}
MOST_COLUMNS = 100


def table(name, most_rows):
    if name == "generated":
        return *make_table(most_rows, 30), True
    X, y, classify = real.load(name)
    rows = np.random.default_rng(0).permutation(len(y))[:most_rows]
    y = pd.factorize(y, sort=True)[0] if classify else y.to_numpy()
    return pd.get_dummies(X).to_numpy(float)[rows, :MOST_COLUMNS], y[rows], classify


def speed_up(model, X, y, classify):
    """The ratio of CPU times for one subset, once the scores are shown to agree."""
    scoring = "accuracy" if classify else "r2"
    scorer, mask = SubsetScorer(model, X, y, scoring=scoring), distinct_masks(X.shape[1], 1)[0]
    Z = X[:, mask]
    scores, plain = timed(
        lambda: [clone(model).fit(Z[a], y[a]).score(Z[b], y[b]) for a, b in scorer.splits]
    )
    assert scorer.compiled and abs(scorer(mask)[0] - np.mean(scores)) < 1e-9
    return plain / seconds(lambda: scorer(mask))


if __name__ == "__main__":
    threadpool_limits(1)
    for most_rows, names in TABLES.items():
        rows = {}
        for name in names:
            X, y, classify = table(name, most_rows)
            default = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
            rows[f"{name} {X.shape}"] = {
                "family": speed_up(*steps(classify), X, y, classify),
                "scikit-learn's defaults": speed_up(default(), X, y, classify),
            }
        ratios = pd.DataFrame(rows).T
        ratios.loc["geometric mean of the real tables"] = gmean(ratios[:-1])
        print(ratios.round(1).to_string(), end="\n\n")
