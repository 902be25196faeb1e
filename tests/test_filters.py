import tracemalloc

import numpy as np
import pandas as pd
import pytest
import twins_filters as twin
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kendalltau
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from fslab import MKMC, MRMR, ReliefF, fisher_score, kendall_score
from fslab.filters import kendall, relieff
from fslab.filters.greedy import mkmc_order, mrmr_order
from fslab.problem import make_problem

SELECTORS = [ReliefF, MRMR, MKMC]
SCORES = {
    "fisher_score": fisher_score,
    "kendall_score": kendall_score,
    **{S.__name__: lambda X, y, S=S: S(k=1).fit(X, y).scores_ for S in SELECTORS},
}
each_score = pytest.mark.parametrize("score", SCORES.values(), ids=SCORES)


def table(n=150, d=12, classes=3, seed=0):
    """Uneven classes, which the first three columns tell apart."""
    rng = np.random.default_rng(seed)
    weights = np.arange(2, classes + 2)
    y = rng.choice(classes, n, p=weights / weights.sum())
    X = rng.normal(size=(n, d))
    X[:, :3] += np.outer(y, [1.6, -1.4, 1.2])
    return X, y


@st.composite
def tied_tables(draw):
    """Small integers. Ranges are powers of two, so that equal distances are exactly equal."""
    n, d = draw(st.integers(2, 45)), draw(st.sampled_from([1, 2, 3, 6, 45]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    spans = rng.choice([0, 1, 2, 4, 16], d)
    X = rng.integers(spans + 1, size=(n, d)).astype(float)
    X[0], X[1] = 0, spans
    y = rng.integers(draw(st.integers(2, 5)), size=n)
    y[:2] = 0, 1
    return X, y.astype(str)


@settings(max_examples=60, deadline=None)
@given(tied_tables(), st.integers(1, 12), st.sampled_from([0, 3, 10]))
def test_relieff_equals_its_twin_on_ties_and_tiny_classes(data, k, max_categories):
    scores = ReliefF(1, k, max_categories).fit(*data).scores_
    ordered = make_problem(*data).in_canonical_order()  # which settles ties
    assert_allclose(scores, twin.relieff(ordered.table, ordered.y, k, max_categories), atol=1e-12)


@pytest.mark.parametrize(
    ("n", "d", "classes", "k"), [(70, 1100, 2, 10), (130, 300, 14, 3), (330, 4, 2, 150)]
)
def test_relieff_equals_its_twin_across_blocks(n, d, classes, k, monkeypatch):
    monkeypatch.setattr(relieff, "WORK_PER_CALL", 1)
    monkeypatch.setattr(relieff, "CACHED_ROWS", 100)
    X, y = table(n, d, classes)
    X[:, 3] = np.arange(n) % 7
    assert_allclose(ReliefF(1, k).fit(X, y).scores_, twin.relieff(X, y, k), atol=1e-7)


def test_relieff_sums_the_largest_differences_without_overflow():
    y = np.arange(300) % 2
    assert_allclose(ReliefF(1, 150).fit(np.tile(y, (260, 1)).T, y).scores_, 1)
    X, y = table(40, 260)
    X[0], X[1], X[2] = 9, -9, 8.999
    assert_allclose(ReliefF(1, 2).fit(X, y).scores_, twin.relieff(X, y, 2), atol=1e-7)


def test_equal_scores_rank_the_earlier_column_first():
    X, y = table(d=4)
    ranks = ReliefF().fit(np.tile(X, 50), y).ranking_.reshape(50, 4)
    assert (np.diff(ranks, axis=0) == 1).all()


def test_relieff_finds_an_interaction():
    X = np.random.default_rng(0).normal(size=(400, 10))
    assert ReliefF(2).fit(X, X[:, 4] * X[:, 7] > 0).get_support(True).tolist() == [4, 7]


def test_relieff_equals_fast_select():
    peer = pytest.importorskip("fast_select").ReliefF(n_neighbors=10, backend="cpu", n_jobs=1)
    X, y = table(d=40)
    X[:, 5:9] = X[:, 5:9].round()
    assert_allclose(ReliefF().fit(X, y).scores_, peer.fit(X, y).feature_importances_, atol=1e-6)


@settings(max_examples=40, deadline=None)
@given(tied_tables())
def test_fisher_and_kendall_equal_their_twins_on_ties(data):
    X, y = data
    assert_allclose(fisher_score(X, y), [twin.fisher(x, y) for x in X.T], atol=1e-12)
    assert_allclose(kendall_score(X, y), [twin.kendall(x, y) for x in X.T], atol=1e-12)


def test_fisher_is_the_f_statistic_without_its_degrees_of_freedom():
    X, y = table()
    assert_allclose(fisher_score(X, y), f_classif(X, y)[0] * 2 / 147)


def test_fisher_is_exact_for_constant_and_separating_columns():
    y = np.arange(30) % 3
    assert fisher_score(np.c_[np.full(30, 0.1), 0.1 * y + 0.7], y).tolist() == [0, np.inf]


def test_tau_with_a_continuous_target_equals_scipy(monkeypatch):
    monkeypatch.setattr(kendall, "CELLS_PER_CALL", 800)
    X, _ = table()
    X[:, ::2] = X[:, ::2].round()
    for y in X[:, 1], X[:, 1].round(1):
        assert_allclose(kendall_score(X, y), [abs(kendalltau(x, y).statistic) for x in X.T])


def test_tau_does_not_overflow_on_many_rows():
    X, y = table(150_000, 3, 2)
    assert_allclose(kendall_score(X[:, :1], y), kendalltau(X[:, 0], y).statistic)
    assert_allclose(kendall_score(X[:, :1], X[:, 2]), kendalltau(X[:, 0], X[:, 2]).statistic)


@pytest.mark.parametrize(("Selector", "slow"), [(MRMR, twin.mrmr), (MKMC, twin.mkmc)])
@pytest.mark.parametrize(("n", "classes"), [(64, 2), (150, 3), (257, 12)])
def test_greedy_filters_equal_their_twins(Selector, slow, n, classes):
    X, y = table(n, 14, classes, seed=n)
    X[:, 4], X[:, 5] = X[:, 0] + X[:, 4] > 2, np.digitize(X[:, 1] + X[:, 5], [0, 1])
    order, relevance = slow(X, y, 7)
    fitted = Selector(7).fit(X, y)
    assert_allclose(fitted.scores_, relevance, atol=1e-9)
    assert_array_equal(fitted.ranking_[order], np.arange(1, 15))
    assert set(fitted.get_support(True)) == set(order[:7])


@pytest.mark.parametrize("order", [mrmr_order, mkmc_order])
def test_copies_and_constants_come_last(order):
    X, y = table()
    X = np.c_[X, X[:, 0], 5 - 3 * X[:, 0], X[:, 1], np.ones(len(X))]
    for k in 12, 16, 99:
        columns = order(X, y, k)
        assert sorted(columns) == list(range(16))
        assert columns[12:].min() >= 12


@pytest.mark.parametrize("order", [mrmr_order, mkmc_order])
def test_noisy_copies_give_way_to_weaker_new_columns(order):
    X, y = table(600, classes=2)
    copies = X[:, :1] + np.random.default_rng(1).normal(0, 0.02, (600, 5))
    assert {1, 2} < set(order(np.c_[X, copies], y, 3)[:3])


@each_score
@pytest.mark.parametrize(("scale", "offset"), [(1, 1.7e9), (1e-30, 0), (-1e25, 0)])
def test_units_do_not_matter(score, scale, offset):
    X, y = table()
    X = (X * 2**20).round() / 2**20  # so that adding the offset loses nothing
    assert_allclose(score(X * scale + offset, y), score(X, y), atol=1e-7)


@each_score
def test_names_of_classes_and_memory_layout_do_not_matter(score):
    X, y = table()
    names = pd.Series(np.array(["b", "c", "a"])[y])
    assert_allclose(score(pd.DataFrame(np.asfortranarray(X)), names), score(X, y), atol=1e-12)


@each_score
def test_select_k_best_takes_the_planted_columns(score):
    assert SelectKBest(score, k=3).fit(*table()).get_support(True).tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", SCORES)
def test_bad_input_is_refused_by_name(name):
    X, y = table()
    frame = pd.DataFrame(X).add_prefix("x")
    cases = [
        (frame.assign(colour="red"), y, "text.* column 'colour'"),
        (frame.assign(x3=np.inf), y, "infinity"),
        (X, np.ones(len(X)), "one class"),
        (X, np.where(y, y, np.nan), "NaN"),
        (X, np.array([None, "a", "b"])[y], "NaN"),
        (X, y[1:], "inconsistent"),
    ]
    if name not in ("ReliefF", "MRMR"):
        cases += [(frame.assign(x3=np.nan), y, "NaN.* column 'x3'")]
    if name in ("fisher_score", "MKMC"):
        cases += [(X, X[:, 0].astype(kind), "continuous") for kind in (float, object)]
    for bad_X, bad_y, message in cases:
        with pytest.raises((TypeError, ValueError), match=message):
            SCORES[name](bad_X, bad_y)


@pytest.mark.parametrize("setting", [{"k": 0}, {"n_neighbors": 0}, {"max_categories": 129}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ReliefF(**setting).fit(*table())


@pytest.mark.parametrize("Selector", SELECTORS)
def test_too_large_a_k_is_clipped_with_a_warning(Selector):
    with pytest.warns(UserWarning, match="k=20 exceeds the 12 columns"):
        assert make_pipeline(Selector(20)).fit_transform(*table()).shape == (150, 12)


@pytest.mark.parametrize("Selector", SELECTORS)
def test_names_are_kept_and_reordered_columns_refused(Selector):
    X, y = table()
    frame = pd.DataFrame(X).add_prefix("x")
    fitted = Selector(3).set_output(transform="pandas").fit(frame, y)
    assert list(fitted.transform(frame)) == ["x0", "x1", "x2"]
    with pytest.raises(ValueError, match="same order"):
        fitted.transform(frame.iloc[:, ::-1])


@pytest.mark.parametrize("Selector", SELECTORS)
@pytest.mark.parametrize(("n", "d"), [(6000, 40), (60, 6000)])
def test_no_square_matrix_is_built(Selector, n, d):
    X, y = table(n, d)
    Selector().fit(*table())
    tracemalloc.start()
    Selector().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * X.nbytes


@pytest.mark.parametrize("Selector", SELECTORS)
def test_scikit_learn_checks(Selector):
    check_estimator(Selector(k=1), on_skip=None)


@pytest.mark.parametrize("Selector", [ReliefF, MRMR])
def test_gaps_count_as_means_and_a_continuous_target_as_quartiles(Selector):
    X, _ = table(400)
    y = X[:, 5] - X[:, 8]
    X = pd.DataFrame(X).mask(np.random.default_rng(0).random(X.shape) < 0.1)
    fitted, by_hand = (
        Selector(2).fit(X, y),
        Selector(2).fit(X.fillna(X.mean()), pd.qcut(y, 4).codes),
    )
    assert fitted.get_support(True).tolist() == [5, 8]
    assert_allclose(fitted.scores_, by_hand.scores_, atol=1e-6)


@pytest.mark.parametrize("Selector", SELECTORS)
def test_kept_columns_come_first_and_count_towards_k(Selector):
    X, y = table()
    fitted = Selector(4, keep=["x9"]).fit(pd.DataFrame(X).add_prefix("x"), y)
    assert fitted.get_support(True).tolist() == [0, 1, 2, 9] and fitted.ranking_[9] == 1
    with pytest.raises(ValueError, match="more than k=1"):
        Selector(1, keep=[0, 1]).fit(X, y)


def test_mrmr_counts_a_kept_column_as_picked():
    X, y = table()
    X[:, 9] = X[:, MRMR(1).fit(X, y).support_][:, 0]
    assert not (MRMR(1).fit(X, y).support_ & MRMR(2, keep=[9]).fit(X, y).support_).any()
