"""Forward search against scikit-learn's `SequentialFeatureSelector`: whole fits on real tables.

Both add ten columns, for the same model after a `StandardScaler`, on the same five folds.
"""

import argparse
from functools import partial

import pandas as pd
from judges import timed
from linear_speed import linear_model, numbers
from scipy.stats import gmean
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import seconds

from fslab import SubsetScorer, WrapperSelector

TABLES = [
    "modeldata/ischemic_stroke",
    "openintro/bdims",
    "ISLR/College",
    "Ecdat/Schooling",
    "modeldata/credit_data",
    "modeldata/Chicago",
]
N_CHOSEN, MOST_COLUMNS = 10, 30


def knn_model(classify):
    neighbours = KNeighborsClassifier() if classify else KNeighborsRegressor()
    return make_pipeline(StandardScaler(), neighbours)


MODELS = {"linear": linear_model, "knn": knn_model}


def measure(name, make_model):
    """Ties between columns may send the searches apart, so their final scores are shown too."""
    X, y, classify = numbers(name)
    X, model, folds = X[:, :MOST_COLUMNS], make_model(classify), KFold(5)
    ours = WrapperSelector(model, search="forward", n_features=N_CHOSEN, cv=folds).fit(X, y)
    rival = SequentialFeatureSelector(model, n_features_to_select=N_CHOSEN, cv=folds)
    rival_seconds, our_seconds = timed(rival.fit, X, y)[1], seconds(partial(ours.fit, X, y))
    return {
        "rows": len(X),
        "columns": X.shape[1],
        "score": ours.cv_score_,
        "rival's score": SubsetScorer(model, X, y, cv=folds)(rival.support_)[0],
        "seconds": our_seconds,
        "times quicker": round(rival_seconds / our_seconds),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, help="only this one")
    only = parser.parse_args().model
    threadpool_limits(1)
    for kind in [only] if only else MODELS:
        results = pd.DataFrame([measure(name, MODELS[kind]) for name in TABLES], TABLES)
        print(results.round(4).to_string())
        print(f"{kind}: {gmean(results['times quicker']):.0f}x as a geometric mean", end="\n\n")
