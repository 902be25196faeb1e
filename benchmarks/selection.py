"""Held-out error of the family "knn" beside its rivals: `python benchmarks/selection.py`.

`--development` takes the datasets that its search was developed on, and `--optimum` measures the
gap to the exact optimum instead. Needs the `peers` extra. Finished splits are kept in .cache/.

Every rival searches on 5-fold accuracy of the judge. So that this takes minutes, the wrappers get
those scores from `SubsetScorer`; their own code still makes every choice.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Memory
from peers import genetic_opt, niapy_pso
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SequentialFeatureSelector, f_classif
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from fslab import MRMR, ReliefF, SubsetScorer, WrapperSelector, load_dataset
from fslab.datasets import PAPER_A, SHIPPED, as_numbers
from fslab.experiments.protocols import paper_a
from fslab.experiments.study import Run

DEVELOPMENT = [
    "zoo", "ionosphere", "breast_ew", "exactly", "heart", "sonar", "spectf", "lymphography",
    "dermatology", "german", "glass", "hepatitis", "tic_tac_toe", "krvskp", "srbct", "dlbcl",
    "brain_tumor1",
]  # fmt: skip
GENERATED = ["checkerboard", "clusters", "redundant copies", "many weak"]
SIZES = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 75, 100]


def problem(name, seed):
    rng = np.random.default_rng([7, seed])
    if name == "checkerboard":
        X = rng.random((700, 50))
        return X, ((X[:, :2] * 3).astype(int).sum(axis=1) % 2)
    if name == "clusters":
        settings = {"n_informative": 6, "n_redundant": 0, "n_clusters_per_class": 6}
        return make_classification(700, 80, class_sep=1.5, random_state=seed, **settings)
    if name == "redundant copies":
        X = rng.normal(size=(600, 60))
        X[:, 30:] = X[:, np.arange(30) % 2] + 0.05 * X[:, 30:]
        return X, 1 * (X[:, :5] @ [2, 2, 1, 1, 1] + 0.5 * rng.normal(size=600) > 0)
    if name == "many weak":
        y = rng.integers(2, size=600)
        return rng.normal(size=(600, 120)) + 0.5 * np.outer(y, np.arange(120) < 30), y
    X, y = load_dataset(name)
    return as_numbers(X), np.unique(y, return_inverse=True)[1]


def selectors(X, y, seed):
    """Name to a function that gives that selector's mask."""
    width, cv = X.shape[1], StratifiedKFold(5, shuffle=True, random_state=seed)
    scorer = SubsetScorer(KNeighborsClassifier(), X, y, cv)
    # A stand-in table whose cells are column numbers tells `lookup` which subset is meant.
    numbers, labels, once = np.tile(np.arange(width), (2, 1)), [0, 1], [([0, 1], [0, 1])]

    def lookup(model, columns, _):
        return scorer(np.isin(np.arange(width), columns[0], kind="table"))[0]

    def tuned(ranking):
        masks = ranking <= np.array([*SIZES, width])[:, None]
        return masks[scorer(masks).argmax()]

    f_ranking = np.argsort(np.argsort(-np.nan_to_num(f_classif(X, y)[0]), kind="stable")) + 1
    forward = SequentialFeatureSelector(DummyClassifier(), tol=1e-9, scoring=lookup, cv=once)
    return {
        "fslab": lambda: WrapperSelector("knn", random_state=seed).fit(X, y).support_,
        "all columns": lambda: np.ones(width, bool),
        "SelectKBest": lambda: tuned(f_ranking),
        "forward": lambda: forward.fit(numbers, labels).support_,
        "niapy PSO": partial(niapy_pso, lambda mask: scorer(mask)[0], width, 1000, seed),
        "genetic-opt": partial(
            genetic_opt, DummyClassifier(), numbers, labels, once, lookup, 25, 20, seed
        ),
        "ReliefF": lambda: tuned(ReliefF(1).fit(X, y).ranking_),
        "mRMR": lambda: tuned(MRMR(min(100, width)).fit(X, y).ranking_),
    }


def held_out(name, seed, method):
    X, y = problem(name, seed)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    prepare = make_pipeline(SimpleImputer(keep_empty_features=True), MinMaxScaler()).fit(X)
    X, X_test = prepare.transform(X), prepare.transform(X_test)
    mask = np.asarray(selectors(X, y, seed)[method](), bool)
    accuracy = KNeighborsClassifier().fit(X[:, mask], y).score(X_test[:, mask], y_test)
    return {"dataset": name, "method": method, "error": 1 - accuracy, "columns": mask.sum()}


def compare_held_out(names):
    remembered, rows = Memory(".cache/selection", verbose=0).cache(held_out), []
    for name in tqdm(names):
        for seed in range(3 if max(problem(name, 0)[0].shape) > 2000 else 10):
            for method in selectors(*problem("wine", 0), 0):
                rows.append((held_out if method == "fslab" else remembered)(name, seed, method))
    means = pd.DataFrame(rows).groupby(["dataset", "method"], sort=False).mean()
    table = 100 * means["error"].unstack(sort=False)
    error = table.mean()
    table.loc["mean error, %"] = error
    table.loc["fslab is lower by, %"] = 100 * (1 - error["fslab"] / error)
    columns = means["columns"].unstack(sort=False)
    table.loc["mean columns"], table.loc["median columns"] = columns.mean(), columns.median()
    print(table.round(1).to_string())


def compare_gaps():
    """Paper A's protocol, with 350 evaluations each."""
    rows = []
    for name in PAPER_A:
        X, y = load_dataset(name)
        for repetition in range(30 if X.shape[1] <= 13 else 0):
            evaluate = partial(paper_a.evaluate, X, y, Run(name, "any", repetition, study_seed=1))
            best = evaluate("exhaustive")["fitness"]
            for search in ("auto", "hbgepso"):
                fitness = evaluate(search, max_evaluations=350)["fitness"]
                rows.append({"dataset": name, "search": search, "gap": fitness - best})
    print(pd.DataFrame(rows).pivot_table("gap", "dataset", "search", margins=True).round(4))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--optimum", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        if options.optimum:
            compare_gaps()
        elif options.development:
            compare_held_out(DEVELOPMENT)
        else:
            compare_held_out([name for name in SHIPPED if name not in DEVELOPMENT] + GENERATED)
