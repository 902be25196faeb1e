"""Recursive elimination with LightGBM, the rival of the trees family."""

import math

import numpy as np
import pandas as pd
from judges import SHORT_LISTS, Choice, cached, timed
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.feature_selection import RFE, RFECV
from sklearn.model_selection import KFold, StratifiedKFold


@cached
def rfecv(trial):
    """RFECV by gain, in at most 15 steps. A short list comes from dropping one at a time."""
    ((X, _, sources), encoding_seconds), y = timed(trial.encoded), trial.rows()[1]
    model = (LGBMClassifier if trial.classify else LGBMRegressor)(
        num_leaves=15, importance_type="gain", n_jobs=1, verbose=-1, random_state=0
    )
    step = math.ceil(X.shape[1] / 15)
    folds = (StratifiedKFold if trial.classify else KFold)(5, shuffle=True, random_state=0)
    scoring = "neg_brier_score" if trial.classify else "neg_mean_squared_error"
    search, seconds = timed(RFECV(model, step=step, cv=folds, scoring=scoring).fit, X, y)

    finalists = RFE(model, n_features_to_select=min(25, X.shape[1]), step=step).fit(X, y).support_
    ranks = RFE(model, n_features_to_select=min(SHORT_LISTS)).fit(X[:, finalists], y).ranking_
    ranked = pd.unique(sources[finalists][np.argsort(ranks, kind="stable")]).tolist()
    short_lists = {size: ranked[:size] for size in SHORT_LISTS}
    return Choice(
        pd.unique(sources[search.support_]).tolist(), encoding_seconds + seconds, short_lists
    )
