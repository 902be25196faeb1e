"""The compiled booster, against scikit-learn's HistGradientBoosting."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier as Classifier
from sklearn.ensemble import HistGradientBoostingRegressor as Regressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fslab import SubsetScorer
from fslab.scoring.backend import Need, Request, carry_on
from fslab.scoring.folds import Preparation, make_folds
from fslab.scoring.models import family_model
from fslab.scoring.trees import TreesKernel


def awkward_table(rng, n_rows, n_classes):
    """Smooth, rounded, skewed, mostly zero, constant and gappy columns, and a noisy target."""
    X = rng.normal(size=(n_rows, 8))
    signal = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 5] + rng.normal(size=n_rows)
    X[:, 1] = X[:, 1].round(1)
    X[:, 2] = np.exp(3 * X[:, 2])
    X[:, 3] = np.maximum(X[:, 3], 1) - 1
    X[:, 4] = 7
    X[X[:, 5] > -0.3, 5] = np.nan  # mostly gaps
    X[:, 6] = np.where(signal > 1, np.nan, 1)  # gaps alone tell
    X[rng.random(n_rows) < 0.1, 0] = np.nan
    X[-3:, 7] = np.nan  # gaps in the test rows only
    if not n_classes:
        return X, signal
    return X, np.searchsorted(
        np.quantile(signal, np.sqrt(np.arange(1, n_classes) / n_classes)), signal
    )


def compiled_answers(model, X, y, weights, split, need):
    classes = np.unique(y) if is_classifier(model) else None
    request = Request(model, Preparation(), need, y.astype(float), classes, weights)
    assert TreesKernel.serves(request)
    labels = np.zeros(len(y)) if classes is None else y
    kernel = TreesKernel(request, make_folds(X, labels, [split], Preparation()))
    return kernel(np.ones((1, X.shape[1]), bool), carry_on)[0].T.squeeze()


SETTINGS = st.fixed_dictionaries({
    "max_iter": st.integers(1, 12),
    "learning_rate": st.sampled_from([0.1, 0.4]),
    "max_leaf_nodes": st.sampled_from([2, 5, 31, None]),
    "max_depth": st.sampled_from([None, 1, 3]),
    "min_samples_leaf": st.sampled_from([5, 20, 90]),
    "l2_regularization": st.sampled_from([0, 2.5]),
    "max_bins": st.sampled_from([2, 16, 255]),
})  # fmt: skip


@given(st.integers(0, 10**6), st.sampled_from([0, 2, 4]), SETTINGS, st.booleans(), st.booleans())
def test_answers_are_scikit_learns(seed, n_classes, settings, weighted, balanced):
    rng = np.random.default_rng(seed)
    X, y = awkward_table(rng, int(rng.integers(100, 450)), n_classes)
    X = X[:, rng.permutation(8)[: rng.integers(1, 9)]]
    train, test = np.split(np.arange(len(y)), [len(y) - 30])
    weights = rng.exponential(size=len(y)) * (rng.random(len(y)) > 0.1) if weighted else None
    model, needs = Regressor(**settings), [Need.PREDICTIONS]
    if n_classes:
        model = Classifier(**settings, class_weight="balanced" if balanced else None)
        needs += [Need.PROBABILITIES, Need.DECISIONS][: 2 if n_classes == 2 else 1]
    fitted = clone(model).fit(X[train], y[train], None if weights is None else weights[train])
    for need in needs:
        answers = compiled_answers(model, X, y, weights, (train, test), need)
        np.testing.assert_allclose(answers, getattr(fitted, need.value)(X[test]), atol=1e-7)


@pytest.mark.parametrize("n_seen", [1, 2, 3])
def test_a_class_that_the_training_rows_lack_has_no_probability(n_seen):
    X, y = awkward_table(np.random.default_rng(0), 300, 4)
    train, test = np.flatnonzero(y >= 4 - n_seen), np.arange(50)
    model = Classifier(max_iter=5, min_samples_leaf=5)
    expected = np.zeros((50, 4))
    expected[:, -n_seen:] = model.fit(X[train, :4], y[train]).predict_proba(X[test, :4])[:, :n_seen]
    answers = compiled_answers(model, X[:, :4], y, None, (train, test), Need.PROBABILITIES)
    np.testing.assert_allclose(answers, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (Classifier(), "neg_log_loss"),
        (Classifier(max_iter=20, class_weight={0: 1, 1: 4}), "roc_auc"),
        (make_pipeline(SimpleImputer(), Regressor(max_iter=20)), "r2"),
    ],
)
def test_scores_are_cross_val_scores(model, scoring):
    X, y = awkward_table(np.random.default_rng(1), 400, 2 * is_classifier(model))
    mask = np.arange(8) != 6
    scorer = pickle.loads(pickle.dumps(SubsetScorer(model, X, y, cv=3, scoring=scoring)))
    expected = cross_val_score(model, X[:, mask], y, cv=3, scoring=scoring).mean()
    assert scorer.compiled
    assert scorer(mask) == pytest.approx(expected, abs=1e-9)


def test_the_family_is_compiled_and_takes_text_and_gaps():
    rng = np.random.default_rng(2)
    X, y = awkward_table(rng, 300, 3)
    table = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(word=np.array(["a", "b", None])[(y + rng.integers(2, size=300)) % 3])
    )
    scorer = SubsetScorer("trees", table, y, cv=KFold(3), scoring="neg_log_loss")
    model = family_model("trees", classify=True)
    expected = cross_val_score(model, table, y, cv=KFold(3), scoring="neg_log_loss").mean()
    assert scorer.compiled
    assert scorer(np.ones(9, bool)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        Regressor(loss="absolute_error"),
        Regressor(early_stopping=True),
        Regressor(max_features=0.5),
        Regressor(monotonic_cst=np.array([1, 0])),
        Regressor(interaction_cst="pairwise"),
        Regressor(categorical_features=[1]),
        Regressor(max_bins=300),
        Regressor(max_iter=0),
        Regressor(max_leaf_nodes=1),
        make_pipeline(StandardScaler(), Regressor()),
    ],
)
def test_other_settings_are_left_to_scikit_learn(model):
    X = np.arange(100.0).reshape(50, 2) % 7
    assert not SubsetScorer(model, X, np.linspace(0, 1, 50)).compiled


def test_long_tables_are_served_only_without_early_stopping():
    X = np.linspace(0, 1, 13_000)[:, None]
    assert not SubsetScorer(Regressor(), X, X[:, 0]).compiled
    assert SubsetScorer(Regressor(early_stopping=False), X, X[:, 0]).compiled


def test_a_long_fit_keeps_reaching_the_checkpoint():
    X, y = awkward_table(np.random.default_rng(3), 5000, 0)
    scorer, calls = SubsetScorer(Regressor(max_iter=10**7), X, y), Counter()

    def stop_at_the_third():
        calls["made"] += 1
        if calls["made"] == 3:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        scorer.score(np.ones((1, 8), bool), stop_at_the_third)
