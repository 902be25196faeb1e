"""Every compiled metric, on the compiled and the general path, against scikit-learn's scorer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import has_fit_parameter

from fslab import SubsetScorer
from fslab.scoring.metrics import METRICS

CLASSIFIERS = [
    KNeighborsClassifier(algorithm="kd_tree"),
    KNeighborsClassifier(9, algorithm="kd_tree", weights="distance"),
    GaussianNB(),
    LinearDiscriminantAnalysis(),
]
REGRESSORS = [KNeighborsRegressor(algorithm="kd_tree"), DecisionTreeRegressor(random_state=0)]


def scikit_learns(model, X, y, splits, name, weights):
    scores = []
    for train, test in splits:
        takes_weights = has_fit_parameter(model, "sample_weight")
        extra = {"sample_weight": weights[train]} if takes_weights else {}
        fitted = clone(model).fit(X[train], y[train], **extra)
        scores.append(get_scorer(name)(fitted, X[test], y[test], sample_weight=weights[test]))
    return np.mean(scores)


@pytest.mark.filterwarnings("ignore:Precision is ill-defined")
@pytest.mark.parametrize("name", METRICS)
@settings(max_examples=6)
@given(seed=st.integers(0, 1000), first_label=st.sampled_from([0, 1]), weighted=st.booleans())
def test_equals_scikit_learn(name, seed, first_label, weighted):
    metric, rng = METRICS[name], np.random.default_rng(seed)
    n_classes = 2 if metric.two_classes else 2 + seed % 3
    y = first_label + rng.permutation(120) % (n_classes + 1) % n_classes
    X = rng.normal(size=(120, 3)) + y[:, None] / 2
    y = y if metric.classify else y + rng.normal(size=120)
    weights = rng.exponential(size=120) if weighted else np.ones(120)
    splits = list((StratifiedKFold(2) if metric.classify else KFold(2)).split(X, y))
    for model in CLASSIFIERS if metric.classify else REGRESSORS:
        scorer = SubsetScorer(
            model, X, y, splits, name, sample_weight=weights if weighted else None
        )
        assert scorer.compiled == hasattr(model, "n_neighbors")
        expected = scikit_learns(model, X, y, splits, name, weights)
        assert scorer(np.ones(3, bool))[0] == pytest.approx(expected, rel=1e-9)


def test_auc_is_undefined_in_a_fold_with_one_class():
    X, y = np.arange(40.0)[:, None], np.arange(40) >= 30
    assert np.isnan(SubsetScorer(KNeighborsClassifier(), X, y, KFold(2), "roc_auc")([1])[0])
