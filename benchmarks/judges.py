"""Judge choices of columns on real tables, with models that owe nothing to fslab.

A *selector* is a function from a `Trial` to a `Choice`, and sees the training rows only. The
judge is fitted on the chosen columns of those rows. Its error on the held-out rows, the Brier
score or squared error, is divided by its error with all columns.

Judgements and rivals' choices are kept under .cache/, so an interrupted run resumes.
"""

import argparse
import os
import time
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import real
from joblib import Memory
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from scipy.stats import gmean
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import (
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    RidgeCV,
    lasso_path,
)
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler

N_OUTER = 4
SHORT_LISTS = (5, 10)
COMMON_CATEGORIES = 50
CACHE = os.environ.get("FSLAB_BENCHMARK_CACHE", Path(__file__).parents[1] / ".cache" / "judges")


class Trial(NamedTuple):
    """One outer split of one table."""

    table: str
    split: int

    @property
    def classify(self):
        return _load(self.table)[2]

    def rows(self, held_out=False):
        """The training rows, or the held-out ones, as a frame and a target."""
        X, y, classify = _load(self.table)
        splitter = (StratifiedKFold if classify else KFold)(N_OUTER, shuffle=True, random_state=0)
        rows = list(splitter.split(X, y))[self.split][held_out]
        return X.iloc[rows], y[rows]

    def encoded(self, columns=None):
        """Standardised training and held-out numbers, and the column behind each of theirs."""
        train, test = self.rows()[0], self.rows(held_out=True)[0]
        blocks = {}
        for name in train if columns is None else columns:
            cells = pd.concat([train[name], test[name]])
            if pd.api.types.is_numeric_dtype(cells):
                blocks[name] = cells.astype(float).fillna(train[name].mean()).to_numpy()[:, None]
            else:
                cells = cells.astype(object).fillna("").astype(str)
                common = cells.iloc[: len(train)].value_counts().index[:COMMON_CATEGORIES]
                blocks[name] = cells.to_numpy(object)[:, None] == common.to_numpy(object)
        numbers = np.hstack(list(blocks.values()), dtype=float)
        numbers = StandardScaler().fit(numbers[: len(train)]).transform(numbers)
        sources = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
        return numbers[: len(train)], numbers[len(train) :], sources


class Choice(NamedTuple):
    columns: list  # by name
    seconds: float  # of CPU time, for that choice alone
    short_lists: dict  # the columns that it picks when allowed each of SHORT_LISTS


@cache
def _load(table):
    X, y, classify = real.load(table)
    return X, pd.factorize(y, sort=True)[0] if classify else y.to_numpy(float), classify


def cached(function):
    """Keep a function's results on disk, until its own source changes."""
    return Memory(CACHE, verbose=0).cache(function)


def timed(function, *args):
    """A call's result, and its CPU seconds."""
    start = time.process_time()
    return function(*args), time.process_time() - start


def held_out_error(model, X, y, classify):
    if classify:
        return ((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1).mean()
    return ((model.predict(X) - y) ** 2).mean()


def _inner_folds(trial):
    return (StratifiedKFold if trial.classify else KFold)(5, shuffle=True, random_state=0)


def _tuned_logistic(trial, **settings):
    return LogisticRegressionCV(cv=_inner_folds(trial), scoring="neg_log_loss", **settings)


@cached
def linear_judge(trial, columns):
    """Ridge or logistic regression, with its penalty tuned on the training rows."""
    train, test, _ = trial.encoded(columns)
    model = RidgeCV(np.logspace(-2, 5, 15))
    if trial.classify:
        model = _tuned_logistic(trial, alphas=np.logspace(3, -2, 8), max_iter=300)
    model.fit(train, trial.rows()[1])
    return held_out_error(model, test, trial.rows(held_out=True)[1], trial.classify)


@cached
def trees_judge(trial, columns):
    """LightGBM, with its number of trees tuned on a fifth of the training rows."""
    (train, test, _), y = trial.encoded(columns), trial.rows()[1]
    model = (LGBMClassifier if trial.classify else LGBMRegressor)(
        n_estimators=400, num_leaves=15, n_jobs=1, verbose=-1, random_state=0
    )
    X_fit, X_stop, y_fit, y_stop = train_test_split(
        train, y, test_size=0.2, random_state=0, stratify=y if trial.classify else None
    )
    stop = early_stopping(20, verbose=False)
    model.fit(X_fit, y_fit, eval_set=[(X_stop, y_stop)], callbacks=[stop])
    model.set_params(n_estimators=max(model.best_iteration_, 20)).fit(train, y)
    return held_out_error(model, test, trial.rows(held_out=True)[1], trial.classify)


def by_weight(coefficients, sources):
    """The columns with any coefficient, the weightiest first."""
    weights = pd.Series((np.atleast_2d(coefficients) ** 2).sum(axis=0)).groupby(sources).sum()
    return weights[weights > 0].sort_values(ascending=False, kind="stable").index.tolist()


def lasso(trial):
    try:
        return _lasso(trial)
    except ConvergenceWarning:  # the default solver gives up on some tables; that is not timed
        return _lasso(trial, solver="saga", tol=1e-3, random_state=0)


@cached
def _lasso(trial, **solver):
    """Cross-validated lasso. A short list comes from the first penalty that lets enough in."""
    ((X, _, sources), encoding_seconds), y = timed(trial.encoded), trial.rows()[1]
    if trial.classify:
        model = _tuned_logistic(trial, alphas=np.logspace(3, -1, 10), l1_ratios=[1], **solver)
        path = (
            LogisticRegression(alpha=alpha, l1_ratio=1, **solver).fit(X, y).coef_
            for alpha in np.geomspace(len(y) / 2, 0.1, 80)
        )
    else:
        model = LassoCV(cv=_inner_folds(trial))
        path = lasso_path(X, y - y.mean())[1].T
    seconds = encoding_seconds + timed(model.fit, X, y)[1]
    short_lists = {}
    for coefficients in path:
        ranked = by_weight(coefficients, sources)
        for size in SHORT_LISTS:
            if len(short_lists.get(size, [])) < size:
                short_lists[size] = ranked[:size]
        if len(ranked) >= max(SHORT_LISTS):
            break
    return Choice(by_weight(model.coef_, sources), seconds, short_lists)


def fslab_selector(model, **settings):
    """A selector that asks `WrapperSelector(model)`, which is imported only if it is wanted."""
    from fslab import WrapperSelector

    def choose(trial, **limit):
        selector = WrapperSelector(model, random_state=0, **settings, **limit)
        return selector.fit(*trial.rows()).get_feature_names_out().tolist()

    def select(trial):
        width = trial.rows()[0].shape[1]
        short_lists = {size: choose(trial, n_features=min(size, width)) for size in SHORT_LISTS}
        return Choice(*timed(choose, trial), short_lists)  # last, so that nothing compiles

    return select


def judge_choice(judge, trial, choice):
    """The judge's errors with all columns and with each list of `choice`, and what that cost."""
    names = trial.rows()[0].columns

    def error(columns):  # an empty choice gets the first column, as a judge needs one
        return judge(trial, tuple(names[names.isin(columns)]) or (names[0],))

    return {
        "all": error(names),
        "error": error(choice.columns),
        "columns": max(len(choice.columns), 1),
        "seconds": choice.seconds,
        **{f"error at {size}": error(short) for size, short in choice.short_lists.items()},
    }


def measure(judge, selectors, tables, n_splits):
    """A row for each selector (a dict, by name) and table, with errors relative to all columns'."""
    rows = []
    with warnings.catch_warnings(action="ignore"):  # the rivals' solvers warn at small penalties
        for trial in (Trial(table, split) for table in tables for split in range(n_splits)):
            for name, select in selectors.items():
                figures = judge_choice(judge, trial, select(trial))
                rows.append({"selector": name, "table": trial.table, **figures})
    means = pd.DataFrame(rows).groupby(["selector", "table"], sort=False).mean()
    errors = means.filter(like="error").columns
    means[errors] = means[errors].div(means.pop("all"), axis=0)
    return means


def report(results):
    """Print each table's figures, and then their geometric means."""
    print(results.swaplevel().round(3).to_string(), end="\n\n")
    print(results.groupby("selector", sort=False).agg(gmean).round(3).to_string())


def arguments(description):
    """The tables and the number of outer splits that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--second", action="store_true", help="the tables kept for testing")
    parser.add_argument("--splits", type=int, default=N_OUTER, choices=range(1, N_OUTER + 1))
    parser.add_argument("--only", default="", help="tables whose name holds this")
    options = parser.parse_args()
    tables = real.SECOND if options.second else real.FIRST
    return [table for table in tables if options.only in table], options.splits
