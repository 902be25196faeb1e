import pickle

import knn_twin
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, matthews_corrcoef
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fslab import SubsetScorer
from fslab.scoring.knn import kernel as knn
from fslab.scoring.metrics import METRICS
from fslab.scoring.models import TableEncoder, default_model

BRIER = "neg_brier_score"


def problem(n=150, d=8, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % n_classes
    X = (rng.normal(size=(n, d)) + 0.5 * y[:, None]) * rng.uniform(0.5, 4, d)
    masks = rng.random((3, d)) < 0.5
    masks[:, seed % d] = True
    return X, y, masks


def nearest(**settings):
    return KNeighborsClassifier(algorithm="kd_tree", **settings)


def assert_agrees(model, X, y, masks, compiled=True, cv=3, scoring=None):
    scorer, table = SubsetScorer(model, X, y, cv=cv, scoring=scoring), pd.DataFrame(X)
    expected = [
        cross_val_score(model, table.loc[:, mask], y, cv=cv, scoring=scoring, error_score="raise")
        for mask in masks
    ]
    assert scorer.compiled == compiled
    np.testing.assert_allclose(scorer(masks), np.mean(expected, axis=1), rtol=1e-9)


@pytest.mark.parametrize(
    "scoring", [name for name, m in METRICS.items() if m.classify and not m.two_classes]
)
@pytest.mark.parametrize("scaler", [None, MinMaxScaler(), StandardScaler()])
@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (2, {"n_neighbors": 4}),
        (3, {"n_neighbors": 1, "p": 1}),
        (9, {"n_neighbors": 17, "weights": "distance"}),
        (3, {"n_neighbors": 51, "weights": "distance", "metric": "manhattan"}),
    ],
)
def test_equals_scikit_learn(scoring, scaler, n_classes, settings):
    model = make_pipeline(scaler, nearest(**settings))
    assert_agrees(model, *problem(n_classes=n_classes), scoring=scoring)


@pytest.mark.parametrize("scoring", [name for name, m in METRICS.items() if not m.classify])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_regression_equals_scikit_learn(scoring, weights):
    X, _, masks = problem()
    model = KNeighborsRegressor(weights=weights, algorithm="kd_tree")
    assert_agrees(model, X, X[:, 0] + np.sin(X[:, 1]), masks, scoring=scoring)


@pytest.mark.parametrize("scaler", [None, MinMaxScaler(), StandardScaler()])
@pytest.mark.parametrize(
    "distort",
    [
        lambda X: X + 1.7e9,
        lambda X: X * 1e-30,
        lambda X: X * 1e25,
        lambda X: np.c_[1.7e9 + 86400.0 * np.arange(len(X)), X[:, 1:]],
        lambda X: np.c_[X[:, 0], 1 + 1e-16 * X[:, 1:4], X[:, 4:]],
        lambda X: np.exp(X),
    ],
    ids=["offset", "tiny", "huge", "timestamps", "near-constant", "outliers"],
)
def test_awkward_magnitudes(scaler, distort):
    X, y, masks = problem()
    assert_agrees(make_pipeline(scaler, nearest()), distort(X), y, masks, scoring=BRIER)


@pytest.mark.parametrize(
    ("n", "d", "settings"),
    [
        (9000, 2, {}),
        (3000, 5, {"p": 1}),
        (4000, 12, {}),
        (1500, 9, {"n_neighbors": 30}),
        (400, 600, {}),
        (61, 1500, {}),
        (300, 1100, {"p": 1}),
    ],
)
def test_large_tables(n, d, settings):
    assert_agrees(nearest(**settings), *problem(n, d), cv=2, scoring=BRIER)


@pytest.mark.parametrize("cv", [LeaveOneOut(), ShuffleSplit(2, random_state=0), KFold(10)])
def test_other_splitters(cv):
    assert_agrees(nearest(), *problem(30), cv=cv)


@given(
    seed=st.integers(0, 1000),
    n=st.integers(24, 900),
    d=st.integers(1, 9),
    levels=st.integers(2, 5),
    step=st.sampled_from([1, 1, 0.1, 1000]),
    k=st.integers(1, 12),
    power=st.sampled_from([1, 2]),
    weights=st.sampled_from(["uniform", "distance"]),
)
def test_ties_go_to_the_earlier_row(seed, n, d, levels, step, k, power, weights):
    rng = np.random.default_rng(seed)
    X, y = step * rng.integers(levels, size=(n, d)), rng.permutation(n) % 3
    splits = list(ShuffleSplit(2, test_size=0.4, random_state=seed).split(X))
    model = KNeighborsClassifier(k, p=power, weights=weights)
    for scoring in [BRIER] + ["accuracy"] * (weights == "uniform"):
        expected = knn_twin.score(X, y, splits, scoring, k, power, weights)
        scores = SubsetScorer(model, X, y, splits, scoring)(np.ones(d, bool))
        assert scores[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("levels", [(2, 2, 2, 2), (4, 4, 7, 10), (98, 98, 90, 4)])
@pytest.mark.parametrize("power", [1, 2])
def test_a_scaler_does_not_break_ties(levels, power):
    rng = np.random.default_rng(0)
    X, y = rng.integers(levels, size=(70, 4)), rng.integers(2, size=70)
    model, splits = make_pipeline(MinMaxScaler(), nearest(p=power)), list(KFold(2).split(X))
    masks = np.tri(4, dtype=bool)
    expected = [knn_twin.score(X[:, m], y, splits, BRIER, 5, power, min_max=True) for m in masks]
    np.testing.assert_allclose(SubsetScorer(model, X, y, splits, BRIER)(masks), expected)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_crowds_of_close_calls_and_of_copies(weights):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(60, 24))[rng.integers(60, size=2400)]
    X = centres + 1e-4 * rng.normal(size=(2400, 24)) * (centres[:, [0]] > 0)
    y, splits = rng.integers(2, size=2400), list(ShuffleSplit(1, random_state=0).split(X))
    scorer = SubsetScorer(nearest(weights=weights), X, y, splits, BRIER)
    expected = knn_twin.score(X, y, splits, BRIER, weights=weights)
    assert scorer(np.ones(24, bool))[0] == pytest.approx(expected, rel=1e-12)


def test_close_calls_are_settled_in_double_precision():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(200, 6)), 3, axis=0) + 3e-5 * rng.normal(size=(600, 6))
    cv = KFold(3, shuffle=True, random_state=0)
    assert_agrees(
        nearest(), X, rng.integers(2, size=600), np.tri(6, dtype=bool), cv=cv, scoring=BRIER
    )


def test_score_depends_on_neither_slicing_nor_jobs_nor_pickling(monkeypatch):
    X, y, masks = problem(500)
    whole = SubsetScorer(None, X, y)(masks)
    monkeypatch.setattr(knn, "WORK_PER_CALL", 2e5)
    monkeypatch.setattr("fslab.scoring.compiled.MAX_ANSWERS", 1000)
    monkeypatch.setattr("fslab.scoring.parallel.WORTH_SHARING_SECONDS", 0)
    scorer = pickle.loads(pickle.dumps(SubsetScorer(None, X, y, n_jobs=2)))
    assert list(scorer(masks[::-1])[::-1]) == list(whole)
    checks = []
    scorer.score(masks[:1], lambda: checks.append(1))
    assert len(checks) > 5


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (nearest(p=3), None),
        (nearest(metric="chebyshev"), "f1_macro"),
        (nearest(weights=lambda distance: np.exp(-distance)), BRIER),
        (nearest(), "roc_auc_ovo"),
        (nearest(), make_scorer(matthews_corrcoef)),
        (make_pipeline(RobustScaler(), nearest()), "balanced_accuracy"),
        (make_pipeline(MinMaxScaler(clip=True), nearest()), None),
        (make_pipeline(SimpleImputer(strategy="median"), nearest()), None),
        (SVC(kernel="poly"), None),
        (LogisticRegression(solver="saga", tol=0.1, random_state=0), "neg_log_loss"),
        (Ridge(positive=True), None),
    ],
)
def test_other_settings_take_the_general_path(model, scoring):
    assert_agrees(model, *problem(60), compiled=False, scoring=scoring)


@pytest.mark.parametrize("model", [nearest(), SVC(), DecisionTreeClassifier(random_state=0)])
def test_text_labels(model):
    X, y, masks = problem()
    assert_agrees(
        model, X, np.array(["z", "m", "a"])[y], masks, hasattr(model, "C") or hasattr(model, "p")
    )


def messy_table():
    X, y, _ = problem(d=4)
    rng = np.random.default_rng(1)
    X[:, 1:][rng.random((150, 3)) < 0.1] = np.nan
    table = pd.DataFrame(X, columns=list("abcd"))
    table["colour"] = rng.choice(["red", "green", "blue"], 150)
    table.loc[7, "colour"], table.loc[20:30, "colour"] = "seen once", None
    return table, y


def test_default_model_equals_a_hand_built_pipeline_on_text_and_gaps():
    X, y = messy_table()
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(), MinMaxScaler()), make_column_selector(dtype_include=float)),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude=float)),
        sparse_threshold=0,
    )
    masks = np.array([[1, 1, 1, 1, 1], [1, 0, 0, 0, 1], [1, 0, 1, 0, 0]], bool)
    scorer = SubsetScorer(None, X, y, cv=3)
    assert scorer.compiled
    for model in (make_pipeline(encode, nearest()), default_model()):
        expected = [
            cross_val_score(model, X.loc[:, m], y, cv=3, scoring=BRIER).mean() for m in masks
        ]
        np.testing.assert_allclose(scorer(masks), expected)
    assert_agrees(make_pipeline(encode, nearest()), X, y, masks, compiled=False)


def test_rare_and_unseen_categories_share_an_indicator():
    common = [f"c{number:02}" for number in range(31)]
    encoder = TableEncoder().fit(pd.DataFrame({"word": [*common, "rare", "rarer", *common]}))
    encoded = encoder.transform(pd.DataFrame({"word": ["c03", "rare", "unseen"]}))
    assert encoded.tolist() == np.eye(32)[[3, 31, 31]].tolist()


def test_default_model_takes_dates_flags_and_empty_columns():
    X, y, _ = problem(d=1)
    days = pd.to_datetime("2020-01-01", utc=True) + pd.to_timedelta(X[:, 0], unit="D")
    table = pd.DataFrame({"day": days, "empty": np.nan, "flag": pd.array(y > 0, dtype="boolean")})
    plain = SubsetScorer(None, np.c_[X, y > 0], y)([[1, 0], [1, 1]])
    np.testing.assert_allclose(SubsetScorer(None, table, y)([[1, 1, 0], [1, 1, 1]]), plain)


def test_groups_stay_in_one_fold():
    X, y, _ = problem()
    groups = np.arange(150) // 10
    for train, test in SubsetScorer(nearest(), X, y, groups=groups).splits:
        assert not set(groups[train]) & set(groups[test])


def test_failed_and_empty_subsets_score_nan():
    X, y, _ = problem(d=2)
    scorer = SubsetScorer(MultinomialNB(), np.c_[abs(X[:, 0]), X[:, 1]], y)
    with pytest.warns(FitFailedWarning, match="Negative values"):
        assert list(np.isnan(scorer([[1, 0], [1, 1], [0, 0]]))) == [False, True, True]


@pytest.mark.parametrize("model", [nearest(), SVC(), LogisticRegression()])
@pytest.mark.parametrize(("cell", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), ("?", "text")])
def test_bad_cells_are_named(model, cell, word):
    X, y, _ = problem(d=2)
    X = pd.DataFrame({"fine": X[:, 0], "spoilt": [*X[1:, 1], cell]})
    with pytest.raises(ValueError, match=f"{word}.* in column 'spoilt'"):
        SubsetScorer(model, X, y)


def test_gaps_are_not_blamed_for_a_metric_that_fails():
    X, y = messy_table()
    with pytest.warns(FitFailedWarning, match="pos_label"):
        SubsetScorer(None, X, np.where(y, "ill", "well"), scoring="f1")(np.ones(5, bool))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: SubsetScorer(nearest(), X, y * 0), "one class"),
        (lambda X, y: SubsetScorer(nearest(), X[:4], [0, 0, 1, 1]), "Too few rows"),
        (lambda X, y: SubsetScorer(nearest(), X, y[1:]), "inconsistent numbers"),
        (lambda X, y: SubsetScorer(nearest(), X, y + 0.5), "continuous"),
        (lambda X, y: SubsetScorer(None, X, X[:, 0], scoring="accuracy"), "continuous"),
        (lambda X, y: SubsetScorer(None, X, np.where(y, y, np.nan)), "y contains NaN"),
        (lambda X, y: SubsetScorer(None, X, y, scoring="acuracy"), "acuracy"),
        (lambda X, y: SubsetScorer(None, X, y, cv=[([0, 1, 999], [2])]), "positions of rows"),
        (lambda X, y: SubsetScorer(None, np.sign(X) * 1.7e308, y), "beyond 1e.150 in columns 0"),
        (lambda X, y: SubsetScorer(None, X, y, groups=np.where(y, y, None)), "groups have gaps"),
        (lambda X, y: SubsetScorer(None, X, X[:, 0].astype(str)), "a class of its own"),
        (lambda X, y: SubsetScorer(None, csr_array((150, 10**7)), y), "sparse.* 12.0 GB"),
        (lambda X, y: SubsetScorer(None, X, y)(np.ones((2, 7), bool)), r"shape \(m, 8\)"),
        (lambda X, y: SubsetScorer(None, X, y)(np.arange(8)), "booleans"),
    ],
)
def test_bad_input_gets_a_clear_error(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(*problem()[:2])
