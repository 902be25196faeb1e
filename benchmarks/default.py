"""The default selector on real tables: its error, its steadiness across seeds, and rare events.

python benchmarks/default.py error [--second]     against the best plain model on all columns
python benchmarks/default.py stability [--second] Nogueira's index over seeds, folds and rows
python benchmarks/default.py rare [--second]      logistic AUC where a class has over 80%
python benchmarks/default.py long                 a sampled search against an unsampled one
"""

import sys
from unittest.mock import patch

import judges
import numpy as np
import pandas as pd
import real
from judges import Trial
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from timing import make_table, seconds

from fslab import WrapperSelector
from fslab.evaluation.comparison import stability


@judges.cached
def plain_errors(trial):
    """Of scikit-learn's boosted trees and 5-NN, as they come, on all columns."""
    train, test, _ = trial.encoded()
    trees = HistGradientBoostingClassifier if trial.classify else HistGradientBoostingRegressor
    knn = KNeighborsClassifier if trial.classify else KNeighborsRegressor
    y, truth = trial.rows()[1], trial.rows(held_out=True)[1]
    return [
        judges.held_out_error(model.fit(train, y), test, truth, trial.classify)
        for model in (trees(random_state=0), make_pipeline(MinMaxScaler(), knn()))
    ]


def own_error(selector, train, test, classify):
    """The held-out error of a fitted selector's own model on its columns."""
    (X, y), (new, truth) = train, test
    model = selector.model_.fit(X.loc[:, selector.support_], y)
    return judges.held_out_error(model, new.loc[:, selector.support_], truth, classify)


def error(tables, n_splits):
    rows = []
    for trial in (Trial(table, split) for table in tables for split in range(n_splits)):
        (X, y), test = trial.rows(), trial.rows(held_out=True)
        selector, spent = judges.timed(WrapperSelector(random_state=0).fit, X, y)
        trees, knn = plain_errors(trial)
        rows.append(
            {
                "table": trial.table,
                "family": selector.family_,
                "ours": own_error(selector, (X, y), test, trial.classify),
                "linear": judges.linear_judge(trial, tuple(X.columns)),
                "trees": trees,
                "knn": knn,
                "columns": selector.support_.sum(),
                "seconds": spent,
            }
        )
    by_table = pd.DataFrame(rows).groupby("table", sort=False)
    means = by_table.mean(numeric_only=True)
    means["error"] = means.pop("ours") / means[["linear", "trees", "knn"]].min(axis=1)
    means = means[["error", "columns", "seconds"]]
    print(means.round(3).assign(families=by_table["family"].agg(" ".join)).to_string())
    print(means.agg(gmean).round(3).to_string())
    X, y = make_table(1000, 30)
    print(f"1,000 x 30: {seconds(lambda: WrapperSelector().fit(X, y), 3, 3):.2f} s")


def steadiness(tables, n_splits):
    """The default's folds ignore the seed, so other folds and other rows are the harder tests."""

    def index(fits):
        masks = np.array([fit.support_ for fit in fits])
        return 1.0 if (masks == masks[0]).all() else stability(masks)

    def refolded(seed):
        with patch("fslab.selectors.planning.PATH_SEED", seed):
            return WrapperSelector(random_state=seed).fit(X, y)

    rows = {}
    for table in tables:
        X, y, _ = real.load(table)
        trials = [Trial(table, split) for split in range(n_splits)]
        rows[table] = {
            "seeds": index(WrapperSelector(random_state=seed).fit(X, y) for seed in range(10)),
            "other folds": index(map(refolded, range(5))),
            "other rows": index(WrapperSelector().fit(*trial.rows()) for trial in trials),
        }
        print(table, *(f"{name} {value:.2f}" for name, value in rows[table].items()), flush=True)
    print(pd.DataFrame(rows).mean(axis=1).round(3).to_string())


def rare(tables, n_splits):
    def auc(trial, columns):
        train, test, _ = trial.encoded(columns)
        model = LogisticRegression(max_iter=1000).fit(train, trial.rows()[1])
        return roc_auc_score(trial.rows(held_out=True)[1], model.decision_function(test))

    for table in tables:
        _, y, classify = real.load(table)
        if classify and y.nunique() == 2 and y.value_counts(normalize=True).max() > 0.8:
            scores = []
            for trial in (Trial(table, split) for split in range(n_splits)):
                names = WrapperSelector(random_state=0).fit(*trial.rows()).get_feature_names_out()
                scores.append([auc(trial, list(names)), auc(trial, None), len(names)])
            print(
                "{:32} chosen {:.3f}, all {:.3f}, {:.1f} columns".format(table, *np.mean(scores, 0))
            )


def long(*_):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(250_000, 50)))
    odds = X.loc[:, :19] @ 0.8 ** np.arange(20) + X[20] * X[21] + np.sin(2 * X[22])
    y = (odds + rng.logistic(size=len(X)) > 0).to_numpy(int)
    train, test = (X[:200_000], y[:200_000]), (X[200_000:], y[200_000:])
    for name, rows in (("sampled", 20_000), ("unsampled", len(X))):
        with (
            patch("fslab.filters.guides.LONG_TABLE", rows),
            patch("fslab.selectors.planning.LONG_TABLE", rows),
        ):
            selector, spent = judges.timed(WrapperSelector(random_state=0).fit, *train)
        found = f"{selector.family_}, {selector.support_.sum()} columns"
        print(f"{name}: {found}, error {own_error(selector, train, test, True):.4f}, {spent:.0f} s")


if __name__ == "__main__":
    part = {"error": error, "stability": steadiness, "rare": rare, "long": long}[sys.argv.pop(1)]
    WrapperSelector().fit(*make_table(200, 12))  # so that no timing includes compilation
    part(*judges.arguments(__doc__))
