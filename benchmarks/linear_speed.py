"""Compiled ridge and logistic regression against a plain scikit-learn loop, on real tables.

Each model follows a `StandardScaler`, on five folds and random halves of the columns.
"""

import numpy as np
import pandas as pd
import real
from judges import arguments
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import distinct_masks, seconds

from fslab import SubsetScorer

MOST_ROWS, MOST_COLUMNS = 5000, 100
N_SUBSETS, N_PLAIN = 64, 3  # scikit-learn fits only the first few
AGREEMENT = 0.005  # a solver's tolerance can change the predicted class of a row or two


def numbers(name):
    """A table's shuffled rows, with indicators for text and means in the gaps."""
    X, y, classify = real.load(name)
    X = pd.get_dummies(X).astype(float).iloc[:, :MOST_COLUMNS]
    y = pd.factorize(y, sort=True)[0] if classify else y.to_numpy(float)
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    return X.fillna(X.mean()).to_numpy()[rows], y[rows], classify


def linear_model(classify):
    return make_pipeline(StandardScaler(), LogisticRegression() if classify else Ridge())


def plain_score(X, y, classify, splits):
    """Accuracy or R², by fit and predict with no cross-validation machinery."""
    scores = []
    for train, test in splits:
        predicted = linear_model(classify).fit(X[train], y[train]).predict(X[test])
        if classify:
            scores.append(np.mean(predicted == y[test]))
        else:
            scores.append(1 - np.square(predicted - y[test]).mean() / y[test].var())
    return np.mean(scores)


def measure(name):
    X, y, classify = numbers(name)
    scorer = SubsetScorer(linear_model(classify), X, y)
    masks, scores = distinct_masks(X.shape[1], N_SUBSETS), []
    few = masks[:N_PLAIN]
    plain = seconds(
        lambda: scores.append([plain_score(X[:, mask], y, classify, scorer.splits) for mask in few])
    )
    assert scorer.compiled and np.abs(scorer(few) - scores[0]).max() < AGREEMENT
    plain, compiled = plain / len(few), seconds(lambda: scorer(masks)) / len(masks)
    return {
        "model": "logistic" if classify else "ridge",
        "rows": len(X),
        "columns": X.shape[1],
        "classes": len(np.unique(y)) if classify else 0,
        "microseconds": 1e6 * compiled,
        "times quicker": plain / compiled,
    }


if __name__ == "__main__":
    threadpool_limits(1)
    results = pd.DataFrame.from_dict(
        {name: measure(name) for name in arguments(__doc__)[0]}, "index"
    )
    print(results.sort_values(["model", "rows"]).round().to_string(), end="\n\n")
    print(results.groupby("model")["times quicker"].agg([gmean, "min"]).round().to_string())
