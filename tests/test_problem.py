"""One typed problem: what people bring, and that the order of their rows says nothing."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import get_scorer, make_scorer, median_absolute_error

from fslab import (
    MKMC,
    MRMR,
    TMKMCRIGWO,
    ReliefF,
    WrapperSelector,
    compare,
    fisher_score,
    kendall_score,
    load_dataset,
)
from fslab.datasets import SHIPPED
from fslab.problem import make_problem
from fslab.problem.columns import column_kinds
from fslab.problem.encoding import TableEncoder
from fslab.problem.order import canonical_order
from fslab.problem.splits import make_splits
from fslab.problem.target import is_regression_target
from fslab.searches import IGWO

RNG = np.random.default_rng(0)


def small_chain():
    return TMKMCRIGWO(0, search=IGWO(4, 3), cv=3, C_grid=[1], gamma_grid=[1])


SELECTORS = {
    "default": lambda: WrapperSelector(random_state=0),
    "knn": lambda: WrapperSelector("knn", random_state=0),
    "svm": lambda: WrapperSelector("svm", "forward", random_state=0),
    "relieff": lambda: ReliefF(2),
    "mrmr": lambda: MRMR(2),
    "mkmc": lambda: MKMC(2),
    "chain": small_chain,
}
each_selector = pytest.mark.parametrize("make", SELECTORS.values(), ids=SELECTORS)


def planted(n=120):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    return X, 1 * (X.b + X.d > 0)


@st.composite
def shuffled_tables(draw):
    """A table with many equal rows, or with none; and another order of its rows."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n, levels = draw(st.integers(30, 90)), draw(st.sampled_from([2, 3, 1000]))
    X = rng.integers(levels, size=(n, 4)) / 10
    y = np.sort(np.arange(n) % draw(st.sampled_from([2, 3])))
    X[:, 1] += y * rng.integers(2, size=n) / 10
    return X, y, rng.permutation(n)


@each_selector
@settings(max_examples=8)
@given(data=shuffled_tables())
def test_any_order_of_the_rows_gives_the_same_result(make, data):
    X, y, order = data
    first, second = make().fit(X, y), make().fit(X[order], y[order])
    for result in ("support_", "cv_score_", "scores_", "family_"):
        np.testing.assert_equal(getattr(first, result, None), getattr(second, result, None))


@settings(max_examples=6)
@given(data=shuffled_tables())
def test_order_matters_neither_to_scores_nor_with_text_gaps_groups_and_weights(data):
    X, y, order = data
    for score in (fisher_score, kendall_score):
        np.testing.assert_equal(score(X, y), score(X[order], y[order]))
    frame = pd.DataFrame(X).mask(X == 0.1).assign(word=[f"w{i % 40}" for i in range(len(y))])
    data = frame.rename(columns=str), y, np.arange(len(y)) // 3, 1.0 + np.arange(len(y)) % 2
    selectors = {"ours": WrapperSelector("knn", cv=2), "relief": ReliefF(1)}
    first, second = (
        compare(selectors, {"data": rows}, cv=2).runs.drop(columns="seconds")
        for rows in (data, [part.take(order) for part in data])
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)


@given(shuffled_tables())
def test_the_canonical_order_is_a_sort_and_a_fixed_shuffle(data):
    X, y, _ = data
    rows = np.c_[np.where(X == 0.1, np.inf, X), y]
    expected = np.array(sorted(rows.tolist()))[np.random.default_rng(0).permutation(len(y))]
    order = canonical_order(np.where(X == 0.1, np.nan, X), y[:, None])
    np.testing.assert_equal(rows[order], expected)


@pytest.mark.parametrize("model", [None, "knn"])
def test_a_table_sorted_by_its_target_gives_the_real_predictor(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(400, 3)), columns=["sex", "smoker", "city"])
    y = X.smoker ^ (rng.random(400) < 0.15)
    order = np.argsort(y, kind="stable")
    selector = WrapperSelector(model, n_features=1, random_state=0)
    summary = compare({"it": selector}, {"sorted": (X.take(order), y.take(order))}, estimator=model)
    assert set(summary.runs.query("selector == 'it'").selected) == {("smoker",)}
    assert summary.summary.score[0] > 0.75


@each_selector
def test_polars_frames_keep_their_names(make):
    X, y = planted()
    frame = pl.from_pandas(X)
    fitted, expected = make().fit(frame, pl.Series(y)), make().fit(X, y)
    assert list(fitted.get_feature_names_out()) == list(expected.get_feature_names_out())
    np.testing.assert_equal(fitted.transform(frame), expected.transform(X))
    assert fitted.set_output(transform="polars").transform(frame).equals(frame[:, fitted.support_])
    with pytest.raises(ValueError, match="same order"):
        fitted.transform(frame.select(frame.columns[::-1]))


def test_polars_text_and_gaps_reach_the_model():
    X, y = planted()
    frame = pl.DataFrame({"a": [None, *X.a[1:]], "word": np.where(y, "yes", "no")})
    selector = WrapperSelector(random_state=0).fit(frame, y)
    assert list(selector.get_feature_names_out()) == ["word"]
    assert selector.model_.fit(frame[["word"]], y).score(frame[["word"]], y) == 1
    runs = compare({"F": SelectKBest(k=1)}, {"it": (frame, y)}, cv=2, estimator="knn").runs
    assert runs.selected[0] == ("word",)


@each_selector
def test_sparse_matrices_are_made_dense(make):
    X, y = planted()
    X = X.mask(X.abs() < 0.3, 0).to_numpy()
    fitted = make().fit(sparse.csr_array(X), y)
    assert list(fitted.support_) == list(make().fit(X, y).support_)
    assert sparse.issparse(fitted.transform(sparse.csr_array(X)))
    with pytest.raises(ValueError, match=r"120 x 10,000,000 matrix would take 9\.6 GB"):
        make().fit(sparse.csr_array((120, 10**7)), y)


@each_selector
def test_numbers_held_as_text_are_numbers_everywhere(make):
    X, y = planted()
    X = X.assign(b=np.array([2, 10, 100])[np.digitize(X.b, [-0.5, 0.5])])
    plain, as_text = make().fit(X, y), make().fit(X.astype({"b": str}), y)
    for result in ("support_", "cv_score_", "scores_"):
        np.testing.assert_equal(getattr(plain, result, None), getattr(as_text, result, None))


def test_rivals_get_the_numbers_in_text():
    seen = []

    def spy(X, y):
        seen.extend(X[:, 0])
        return np.ones(1)

    X = pd.DataFrame({"dose": ["2", "10", "100"] * 20})
    compare({"spy": SelectKBest(spy, k=1)}, {"it": (X, np.arange(60) % 2)}, cv=2, estimator="knn")
    assert set(seen) == {2, 10, 100}


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["2", "10", None], "number"),
        ([1, 2.5, "3"], "number"),
        (["01234", "10115"], "text"),
        (["1_1", "1_2"], "text"),
        (["1", "2", "3+"], "text"),
        (["nan", "inf"], "text"),
        (pd.Categorical([1, 2]), "text"),
        (pd.date_range("2020", periods=2).date, "time"),
    ],
)
def test_kinds(cells, kind):
    assert list(column_kinds(pd.DataFrame({"it": cells}))) == [kind]


def test_a_part_keeps_the_wholes_kinds_and_task():
    whole = make_problem(pd.DataFrame({"rooms": ["1", "2", "2", "3+"]}), [1, 2, 2, 3.5])
    part = whole.take(np.arange(3))
    assert not part.classify and part.encoded.X.tolist() == [[1, 0], [0, 1], [0, 1]]
    assert list(column_kinds(part.typed)) == ["text"]


def test_the_encoder_refuses_other_columns_and_names_its_own():
    X = pd.DataFrame({"word": ["a", None], "size": [1, 2]})
    encoder = TableEncoder().fit(X)
    assert list(encoder.get_feature_names_out()) == ["size", "word=", "word=a"]
    with pytest.raises(ValueError, match="same order"):
        encoder.transform(X[["size", "word"]])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.linspace(0, 1, 200), True),
        (np.arange(200) * 1000, True),
        (np.arange(200) % 3 / 2, True),
        (RNG.poisson(40, 5000), True),
        (RNG.poisson(2, 300), True),
        (RNG.poisson(np.exp(RNG.normal(1, 0.6, 300))), True),
        (RNG.poisson(4, 2000) * RNG.integers(2, size=2000), True),
        (np.repeat(range(3, 9), [10, 53, 681, 638, 199, 18]), True),
        (np.arange(260) % 26, False),
        (np.arange(400) % 40, False),
        (np.repeat(range(1, 6), [4913, 329, 28, 88, 115]), False),
        (np.arange(20) % 2 * 1.0, False),
        (pd.Series(RNG.poisson(2, 300), dtype="category"), False),
        (list("abcabc"), False),
        (np.arange(32).repeat(np.linspace(50, 77, 32, dtype=int)), False),  # numbered species
    ],
)
def test_tells_measurements_from_classes(values, expected):
    assert is_regression_target(values) == expected


def test_the_papers_numbered_classes_are_classes():
    narrow = [name for name in SHIPPED if not name.startswith(("leukemia", "dlbcl"))]
    assert [name for name in narrow if is_regression_target(load_dataset(name)[1])] == []


@pytest.mark.parametrize(
    ("scoring", "classify"),
    [
        ("neg_mean_absolute_error", False),
        ("neg_mean_poisson_deviance", False),
        (get_scorer("neg_mean_absolute_error"), False),
        (make_scorer(median_absolute_error, greater_is_better=False), False),
        ("matthews_corrcoef", True),
        (get_scorer("f1_macro"), True),
    ],
)
def test_the_metric_decides_what_grades_are(scoring, classify):
    X, _ = planted()
    selector = WrapperSelector("knn", "forward", scoring=scoring, max_features=1, random_state=0)
    selector.fit(X, 1 + np.digitize(X.c, [-0.5, 0, 0.5]))
    assert hasattr(selector.model_, "predict_proba") == classify and selector.support_[2]


@each_selector
def test_a_survival_target_is_refused(make):
    X, y = planted()
    survival = np.rec.fromarrays([y > 0, X.a.abs()], names=["event", "time"])
    with pytest.raises(ValueError, match=r"structured array.*'event', 'time'"):
        make().fit(X, survival)


@each_selector
def test_scikit_learns_output_setting_changes_no_result(make):
    X, y = planted()
    with config_context(transform_output="pandas"):
        kept = make().fit_transform(X, y)
    pd.testing.assert_frame_equal(kept, X.loc[:, make().fit(X, y).support_])


@pytest.mark.parametrize("weights", [[1.0], -np.ones(120), np.zeros(120), np.full(120, np.nan)])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        WrapperSelector().fit(*planted(), sample_weight=weights)


def test_every_fold_of_grouped_rows_has_both_classes():
    groups = np.arange(90) // 3
    problem = make_problem(np.arange(90.0)[:, None], groups < 10, groups)
    for seed in range(20):
        split = problem.split(5, seed)
        assert all(np.ptp(split.targets[test]) for _, test in split.splits)


@pytest.mark.parametrize("seed", range(5))
def test_thousands_of_groups_stay_whole_in_even_stratified_folds(seed):
    rng = np.random.default_rng(seed)
    groups, y = rng.integers(4000, size=6000), 1 * (rng.random(6000) < 0.3)
    y[np.unique(groups, return_index=True)[1][:5]] = 2  # five rows, in five groups
    splits = make_splits(5, y, y, groups, True, seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(6000))
    for train, test in splits:
        assert set(groups[train]).isdisjoint(groups[test])
        assert np.bincount(y[test]) == pytest.approx(np.bincount(y) / 5, rel=0.1)
    assert not np.array_equal(splits[0][1], make_splits(5, y, y, groups, True, seed + 1)[0][1])
