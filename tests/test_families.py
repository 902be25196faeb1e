"""The families, and the default's choice among them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fslab import WrapperSelector, compare, load_dataset
from fslab.filters import guides
from fslab.problem import make_problem
from fslab.scoring.models import FAMILIES, family_scoring
from fslab.selectors.planning import nearest_family


def fit(X, y, model=None, **settings):
    return WrapperSelector(model, random_state=0, **settings).fit(X, y)


def noise(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


@pytest.mark.parametrize("family", [None, *FAMILIES])
@pytest.mark.parametrize("classify", [True, False])
def test_the_model_takes_text_and_gaps_and_gives_the_score(family, classify):
    X = pd.DataFrame(noise(150, 4), columns=list("abcd"))
    X = X.assign(word=np.resize(["red", "blue", None], 150), empty=np.nan)
    y = X.a + 2 * (X.word == "red") + noise(150, 1, 1)[:, 0] / 3
    X, y = X.assign(a=X.a.mask(X.d > 1.5)), (np.where(y > 0.6, "ill", "well") if classify else y)
    selector = fit(X, y, family, keep=["empty", "b"])
    names = selector.get_feature_names_out()
    assert {"a", "word", "empty"} <= set(names) and selector.family_ == (family or "linear")
    scoring = family_scoring(selector.family_, 2 * classify)
    y = y == "well" if classify else y  # the Brier scorer takes no words
    scores = cross_val_score(selector.model_, X[names], y, cv=selector.splits_, scoring=scoring)
    assert selector.cv_score_ == pytest.approx(scores.mean(), rel=2e-3)
    assert set(X.columns[selector.ranking_ <= len(names)]) == set(names)


@pytest.mark.parametrize(
    ("family", "rule"),
    [
        ("linear", lambda X: X[:, 1] + X[:, 4] - X[:, 7]),
        ("trees", lambda X: np.where(X[:, 1] > 0, 2 * (X[:, 4] > 1), 3 * (X[:, 7] < -0.5))),
        ("knn", lambda X: 9 * np.tanh(X[:, [1, 4, 7]]).prod(axis=1)),
    ],
)
def test_the_default_chooses_the_family_that_suits(family, rule):
    X = noise(600, 20)
    selector = fit(X, rule(X) + noise(600, 1, 1)[:, 0] / 4)
    assert (selector.family_, list(selector.get_support(True))) == (family, [1, 4, 7])


def test_none_is_knn_under_another_search_and_an_own_model_has_no_family():
    X, y = load_dataset("wine")
    assert fit(X, y, search="forward").family_ == "knn"
    selector = fit(X, y, GaussianNB())
    assert selector.family_ is None and type(selector.model_) is GaussianNB


def test_no_family_wins_by_predicting_never():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(noise(2000, 3)).add_prefix("x").assign(flag=rng.random(2000) < 0.3)
    y = rng.random(2000) < 1 / (1 + np.exp(3.8 - X.x1))
    assert list(fit(X, y).get_feature_names_out()) == ["x1"]


def test_two_columns_among_thousands_are_found():
    X = noise(240, 5000)
    y = X[:, 7] + X[:, 4321] + noise(240, 1, 1)[:, 0] / 3 > 0
    assert list(fit(X, y).get_support(True)) == [7, 4321]


@pytest.mark.parametrize("family", [None, "linear", "trees"])
def test_two_copies_of_a_column_are_never_both_kept(family):
    X = noise(300, 8)
    X[:, 5], X[:, 6] = 3 * X[:, 0] + 1e-3 * X[:, 5], -X[:, 1]
    support = fit(X, 2 * X[:, 0] + X[:, 1] + X[:, 2] + noise(300, 1, 1)[:, 0] / 3, family).support_
    assert support[[0, 5]].sum() == support[[1, 6]].sum() == 1


def test_nor_are_they_when_the_default_chooses_k_nn():
    X = noise(600, 14)
    X[:, 10:] = -2 * X[:, :4] + 1e-3 * X[:, 10:]
    selector = fit(X, X[:, :4].prod(axis=1) > 0)
    assert selector.family_ == "knn" and sorted(selector.get_support(True) % 10) == [0, 1, 2, 3]


@pytest.mark.parametrize("family", [None, "linear", "trees"])
def test_the_seed_moves_the_folds_of_the_score_but_not_the_columns(family):
    X, y = load_dataset("sonar")
    first, second = (WrapperSelector(family, random_state=seed).fit(X, y) for seed in (1, 2))
    assert first.family_ != "knn" and list(first.support_) == list(second.support_)
    assert first.cv_score_ != second.cv_score_ and len(first.tradeoff_) > 1
    assert list(first.models_) == ([family] if family else ["linear", "trees", "knn"])


def test_a_size_penalty_of_the_users_own_shortens_the_paths_choice():
    X, y = load_dataset("breast_ew")
    assert fit(X, y, "linear", size_penalty=0.5).support_.sum() < fit(X, y, "linear").support_.sum()


def test_shuffled_labels_score_at_chance_with_the_choice_of_family():
    data = {seed: (noise(100, 40, seed), np.arange(100) % 2) for seed in range(4)}
    runs = compare({"default": WrapperSelector()}, data, cv=3).runs
    assert runs.query("selector == 'default'").score.mean() == pytest.approx(0.5, abs=0.07)


def test_a_slow_model_of_the_users_own_is_fitted_a_few_dozen_times(monkeypatch):
    fits, real_fit = [], RandomForestClassifier.fit
    monkeypatch.setattr(RandomForestClassifier, "fit", lambda *a: fits.append(1) or real_fit(*a))
    X = noise(300, 30)
    selector = fit(X, (X[:, 3] > 0) & (X[:, 20] < 1), RandomForestClassifier(5, random_state=0))
    assert list(selector.get_support(True)) == [3, 20] and len(fits) <= 50


@pytest.mark.parametrize(
    ("model", "family"),
    [
        (Lasso(), "linear"),
        (SVC(kernel="linear"), "linear"),
        (GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {}), "linear"),
        (RandomForestClassifier(), "trees"),
        (SVC(), "knn"),
        (KNeighborsClassifier(p=3), "knn"),
    ],
)
def test_the_nearest_family(model, family):
    assert nearest_family(model) == family


def test_a_long_table_is_searched_on_a_sample_that_grows_until_the_choice_repeats(monkeypatch):
    monkeypatch.setattr(guides, "LONG_TABLE", 1000)
    monkeypatch.setattr("fslab.selectors.planning.LONG_TABLE", 1000)
    monkeypatch.setattr(guides, "SAMPLE_ROWS", (400, 800, 1600, 3200))
    traced, trace = [], guides.trace
    monkeypatch.setattr(guides, "trace", lambda *a: traced.append(a[1].shape[0]) or trace(*a))
    X = noise(4000, 6)
    selector = fit(X, X[:, 2] - X[:, 4] + noise(4000, 1, 1)[:, 0] / 2, "linear")
    assert list(selector.get_support(True)) == [2, 4] and traced == [400, 800]
    assert sum(len(test) for _, test in selector.splits_) == 1000


def test_a_sample_keeps_rare_classes_and_the_splits():
    y = np.repeat([0, 1, 2], [9790, 200, 10])
    problem = make_problem(np.arange(10_000.0)[:, None], y).split(5, 0)
    sample = problem.sample(1000, problem.splits)
    assert list(np.bincount(sample.y)) == [2331, 48, 10]
    for (_, test), (_, whole_test) in zip(sample.splits, problem.splits, strict=True):
        assert set(sample.rows[test]) == set(problem.rows[whole_test]) & set(sample.rows)
