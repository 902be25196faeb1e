import pickle
import time
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from numba.core.compiler_lock import global_compiler_lock
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fslab import SubsetScorer, WrapperSelector, load_dataset, objective
from fslab.scoring import parallel
from fslab.scoring.models import default_model
from fslab.searches import HBGEPSO, SEARCHES, Search


def table(n=90, d=8, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, d))).add_prefix("x")
    return X, 1 * (X.x1 + X.x2 + 0.3 * rng.normal(size=n) > 0)


def quick(name):
    search = SEARCHES[name]()
    return search.set_params(n_iterations=6) if hasattr(search, "n_iterations") else search


@pytest.fixture
def scored(monkeypatch):
    """Every mask that reaches the scorer."""
    masks, score = [], SubsetScorer.score

    def spy(self, batch, *checkpoint):
        masks.extend(batch.copy())
        return score(self, batch, *checkpoint)

    monkeypatch.setattr(SubsetScorer, "score", spy)
    return masks


@parametrize_with_checks(
    [
        WrapperSelector(max_evaluations=20),
        WrapperSelector(Ridge(), "hbgepso", 2, max_evaluations=2),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "scalers take no weights"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", SEARCHES)
def test_the_mask_returned_is_the_best_mask_scored(name, scored):
    (X, y), model = table(), KNeighborsClassifier(algorithm="kd_tree")
    selector = WrapperSelector(model, quick(name), size_penalty=0.05, random_state=0).fit(X, y)
    masks, cv = np.array(scored), selector.splits_
    assert selector.cv_score_ == cross_val_score(model, selector.transform(X), y, cv=cv).mean()
    assert selector.n_evaluations_ == len(masks) == len(np.unique(masks, axis=0))
    scores = SubsetScorer(model, X, y, cv)(masks)
    fitness = 0.95 * (1 - scores) + 0.05 * masks.sum(axis=1) / 8
    assert list(selector.support_) == list(masks[fitness.argmin()])
    assert selector.fitness_ == selector.history_[-1] == fitness.min()
    assert name == "igwo" or (np.diff(selector.history_) <= 0).all()
    best = pd.Series(scores).groupby(masks.sum(axis=1)).max()
    assert selector.tradeoff_.set_index("n_features").score.to_dict() == best.to_dict()
    assert list(selector.tradeoff_.features.map(len)) == list(best.index)


@pytest.mark.parametrize("name", SEARCHES)
def test_seed_zero_is_a_seed_and_a_refit_forgets(name):
    before = np.random.get_state()[1:3]  # noqa: NPY002
    selector = WrapperSelector(search=quick(name), random_state=0, max_evaluations=150)
    first = clone(selector).fit(*table(d=20))
    selector.fit(*table(d=20, seed=1)).fit(*table(d=20))
    assert first.tradeoff_.equals(selector.tradeoff_)
    selector.set_params(random_state=None).fit(*table())
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@pytest.mark.parametrize("name", sorted(set(SEARCHES) - {"backward"}))
def test_every_scored_subset_of_a_wide_table_meets_the_cap(name, scored):
    selector = WrapperSelector(search=quick(name), max_features=4, max_evaluations=100)
    selector.set_params(random_state=0).fit(*table(40, 2000))
    assert 1 <= np.sum(scored, axis=1).min() <= np.sum(scored, axis=1).max() <= 4


@pytest.mark.filterwarnings("ignore:The search stopped")
@given(
    name=st.sampled_from(list(SEARCHES)),
    size=st.integers(3, 9),
    exact=st.booleans(),
    keep=st.sampled_from([None, ["x0"], [3], ["x0", 9]]),
    groups=st.sampled_from([None, [["x3", "x4"], [5, 6, 7]], {"pair": ["x1", "x8"]}]),
    cap=st.sampled_from([None, 1, 7]),
)
def test_limits_hold_for_every_search(name, size, exact, keep, groups, cap):
    X, y = table(40, 10)
    limit = {"n_features" if exact else "max_features": size}
    selector = WrapperSelector(
        search=quick(name), keep=keep, feature_groups=groups, max_evaluations=cap, random_state=0
    )
    support = selector.set_params(**limit).fit(X, y).support_

    def chosen(columns):
        return [support[int(str(column).lstrip("x"))] for column in columns]

    assert support.sum() == size if exact else support.sum() <= size
    assert all(chosen(keep or []))
    for group in groups.values() if isinstance(groups, dict) else groups or []:
        assert len(set(chosen(group))) == 1
    assert selector.n_evaluations_ <= (cap or np.inf)


@pytest.mark.parametrize("name", SEARCHES)
def test_no_choice_to_make(name):
    X, y = table(d=3)
    selector = WrapperSelector(search=quick(name), random_state=0)
    assert list(selector.fit(X[["x1"]], y).support_) == [True]
    assert selector.set_params(keep=list(X)).fit(X, y).support_.all()


def test_too_large_a_size_is_clipped_with_a_warning():
    with pytest.warns(UserWarning, match="using all"):
        assert WrapperSelector(n_features=99).fit(*table()).support_.all()


def test_reordered_columns_are_refused():
    X, y = table()
    with pytest.raises(ValueError, match="same order"):
        WrapperSelector().fit(X, y).transform(X.iloc[:, ::-1])


def test_a_failed_score_never_wins():
    X, y = table(d=4)
    selector = WrapperSelector(MultinomialNB(), "exhaustive")
    with pytest.warns(FitFailedWarning, match="Negative values"):
        assert list(selector.fit(X.assign(x3=abs(X.x3)), y).support_) == [0, 0, 0, 1]
    with pytest.warns(FitFailedWarning), pytest.raises(ValueError, match="Negative values"):
        selector.fit(X, y)


def test_a_generator_of_splits_does_not_run_dry():
    X, y = table()
    fits = [
        WrapperSelector(cv=cv, random_state=0).fit(X, y) for cv in (KFold(3).split(X), KFold(3))
    ]
    assert fits[0].tradeoff_.equals(fits[1].tradeoff_)


def test_groups_stop_a_column_that_only_recognises_the_subject():
    rng = np.random.default_rng(0)
    groups, labels = np.arange(400) // 10, rng.permutation(40) % 2
    y = labels[groups]
    X = np.c_[rng.permutation(40)[groups], 1.5 * y + rng.normal(size=400)]
    selector = WrapperSelector(n_features=1, random_state=0)
    assert list(selector.fit(X, y).support_) == [1, 0]
    assert list(selector.fit(X, y, groups=groups).support_) == [0, 1]


def test_max_time_stops_the_search_but_not_empty_handed():
    with pytest.warns(ConvergenceWarning, match="cut short by max_time=0"):
        selector = WrapperSelector(search="exhaustive", max_time=0).fit(*table(d=60))
    assert selector.n_evaluations_ == 1 and selector.timed_out_


@pytest.mark.parametrize("model", [None, "trees", "knn"])
def test_the_default_search_out_of_time_still_answers(model):
    with pytest.warns(ConvergenceWarning, match="cut short"):
        assert WrapperSelector(model, max_time=0).fit(*table(d=30)).support_.any()


def test_compiling_does_not_count_towards_max_time(monkeypatch):
    now = [time.perf_counter()]
    monkeypatch.setattr("fslab.jit.watch.perf_counter", lambda: now[0])

    class Waits(Search):
        def run(self, objective, rng):
            masks = np.eye(objective.width, dtype=bool)
            objective(masks[:1])
            with global_compiler_lock:
                now[0] += 100
            objective(masks[1:2])
            now[0] += 100
            objective(masks[2:])

    with pytest.warns(ConvergenceWarning):
        assert WrapperSelector(search=Waits(), max_time=5).fit(*table()).n_evaluations_ == 2


class Interrupted(Search):
    def run(self, objective, rng):
        objective(np.eye(objective.width, dtype=bool))
        raise KeyboardInterrupt


def test_ctrl_c_keeps_the_best_so_far():
    (X, _), selector = table(), WrapperSelector(search=Interrupted())
    with pytest.raises(KeyboardInterrupt):
        selector.fit(X, X.x5 > 0)
    assert list(selector.get_feature_names_out()) == ["x5"]


def test_the_memo_is_bounded_and_forgetting_changes_no_answer(monkeypatch):
    selector = WrapperSelector(search="ga", random_state=0)
    roomy = clone(selector).fit(*table())
    monkeypatch.setattr(objective, "MEMO_BYTES", 1000)
    selector.fit(*table())
    assert selector.n_evaluations_ > roomy.n_evaluations_
    assert selector.tradeoff_.equals(roomy.tradeoff_)


def test_progress_goes_to_standard_error(capsys):
    WrapperSelector("knn", verbose=1).fit(*table())
    shown = capsys.readouterr()
    assert "255 subsets" in shown.err and not shown.out


@pytest.mark.parametrize("model", [None, Ridge()])
def test_a_continuous_target_is_regression_whatever_its_units(model):
    X, _ = table(200, 16)
    selector = WrapperSelector(
        model, scoring="neg_mean_squared_error" if model else None, random_state=0
    )
    small, large = (clone(selector).fit(X, unit * (X.x1 + X.x7)) for unit in (1e-3, 1e6))
    assert (
        list(small.get_feature_names_out()) == list(large.get_feature_names_out()) == ["x1", "x7"]
    )
    assert small.fitness_ == pytest.approx(large.fitness_)


def test_text_and_gaps_in_a_pipeline_grid_search_and_pickle():
    X, y = load_dataset("congress")
    selector = WrapperSelector(search=HBGEPSO(), random_state=0).set_output(transform="pandas")
    pipeline = Pipeline([("select", selector), ("model", default_model())])
    grid = GridSearchCV(pipeline, {"select__search__n_iterations": [0, 9]}, cv=2).fit(X, y)
    fitted = pickle.loads(pickle.dumps(grid.best_estimator_[0]))
    assert grid.best_score_ > 0.9 and fitted.compiled_
    assert len(fitted.history_) == grid.best_params_["select__search__n_iterations"] + 1
    pd.testing.assert_frame_equal(fitted.transform(X), X.loc[:, fitted.support_])


def test_jobs_do_not_change_the_general_path(monkeypatch):
    monkeypatch.setattr("fslab.scoring.parallel.WORTH_SHARING_SECONDS", 0)
    selector = WrapperSelector(
        LinearDiscriminantAnalysis(), "forward", 2, n_features=2, random_state=0
    )
    one, two = (clone(selector).set_params(n_jobs=jobs).fit(*table()) for jobs in (1, 2))
    assert one.tradeoff_.equals(two.tradeoff_)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"search": "psoo"}, "Unknown search 'psoo'.*epso"),
        ({"search": HBGEPSO(n_agents=0)}, "n_agents"),
        ({"search": SEARCHES["forward"](patience=0)}, "patience"),
        ({"search": SEARCHES["auto"](column_cost=-1)}, "column_cost"),
        ({"keep": ["x99"]}, "not a column"),
        ({"keep": [0, 1, 2], "max_features": 2}, "No subset"),
        ({"feature_groups": [[0, 1], [1, 2]]}, "only one"),
        ({"feature_groups": [0, 0, 1]}, "lists of columns"),
        ({"feature_groups": [range(4), range(4, 8)], "n_features": 3}, "No subset"),
        ({"n_features": 0}, "n_features"),
        ({"n_features": 2.5}, "n_features"),
        ({"estimator": "forest"}, "Unknown model 'forest'.*trees"),
        ({"n_features": 3, "max_features": 2}, "more than max_features"),
        ({"size_penalty": 2}, "size_penalty"),
        ({"cv": 1}, "at least 2"),
    ],
)
def test_bad_settings_get_a_clear_error(settings, message):
    with pytest.raises(ValueError, match=message):
        WrapperSelector(**settings).fit(*table())


@pytest.mark.parametrize(
    "column",
    [
        pd.date_range("2020", periods=90),
        pd.Categorical(list("abc") * 30),
        pd.array([1.5, None, 2] * 30, dtype="Float64"),
    ],
)
def test_whatever_fits_also_transforms_into_the_default_model(column):
    X, y = table(d=3)
    X = X.assign(odd=column, flag=X.x0 > 0, word=["a", None] * 45)
    assert (
        WrapperSelector(n_features=2).fit_transform(X, y).tolist()
        == X[["x1", "x2"]].to_numpy().tolist()
    )
    pipeline = Pipeline([("select", WrapperSelector(keep=list(X))), ("model", default_model())])
    assert list(pipeline.fit(X, y).predict(X)) == list(default_model().fit(X, y).predict(X))


@pytest.mark.parametrize(
    "disguise",
    [
        lambda x: x.map(Decimal),
        lambda x: x.astype(str),
        lambda x: x.astype(object).where(x.index > 1, pd.NA),
        lambda x: x * 1e-18,
    ],
)
@pytest.mark.parametrize("with_text", [False, True])
def test_numbers_in_disguise_are_still_numbers(disguise, with_text):
    X, y = table(200, 4)
    X, selector = (
        X.assign(x3=list("abcd") * 50 if with_text else X.x3),
        WrapperSelector(random_state=0),
    )
    plain, disguised = (clone(selector).fit(X.assign(x2=x2), y) for x2 in (X.x2, disguise(X.x2)))
    assert disguised.support_[2] and disguised.cv_score_ == pytest.approx(plain.cv_score_, abs=0.01)


def test_a_bare_error_function_is_freed_of_units_too():
    X, _ = table()

    def error(model, X, y):
        return -np.mean((model.predict(X) - y) ** 2)

    fits = [
        WrapperSelector(Ridge(), "forward", 2, scoring, random_state=0).fit(X, 1e-3 * (X.x0 + X.x1))
        for scoring in (error, "neg_mean_squared_error")
    ]
    assert fits[0].fitness_ == pytest.approx(fits[1].fitness_)


def test_a_search_cut_short_of_the_size_limit_says_so():
    with pytest.warns(UserWarning, match="before it reached an allowed size"):
        WrapperSelector(search="backward", max_features=2, max_evaluations=5).fit(*table())


def test_names_come_before_positions_and_groups_may_be_a_generator():
    X, y = table(d=4)
    selector = WrapperSelector(keep=[1], feature_groups=iter([[1, 4]]), n_features=2)
    assert list(selector.fit(X.set_axis([1, 2, 3, 4], axis=1), y).support_) == [1, 0, 0, 1]


@pytest.mark.parametrize(("share", "count"), [(0.3, 3), (0.29, 2), (0.01, 1), (1.0, 10)])
def test_n_features_may_be_a_share(share, count):
    assert WrapperSelector("knn", n_features=share).fit(*table(d=10)).support_.sum() == count


@pytest.mark.parametrize("model", [None, "knn", "svm", LogisticRegression()])
def test_weights_decide_which_rows_matter(model):
    X, _ = table(300, 4)
    first = np.arange(300) < 100
    y = np.where(first, X.x0 > 0, X.x3 > 0)
    selector = WrapperSelector(model, n_features=1, random_state=0)
    assert selector.fit(X, y).support_[3]
    assert selector.fit(X, y, sample_weight=1.0 * first).support_[0]
    assert selector.fit(X, y, sample_weight=np.where(first, 50, 1)).support_[0] or model == "knn"


def test_a_model_that_takes_no_weights_is_pointed_out():
    with pytest.warns(UserWarning, match="in the score alone"):
        WrapperSelector(KNeighborsClassifier()).fit(*table(), sample_weight=np.ones(90))


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        (["x0", "x1", "x2"], ["word"]),
        ([0, 1, 2], [-1]),
        (slice("x0", "x2"), [False, False, False, True]),
        (slice(3), ["word"]),
    ],
)
def test_a_column_transformer_works_on_the_subsets_columns(numbers, words):
    X, _ = table(d=3)
    X = X.assign(word=list("abc") * 30)
    y = X.x2 + 2 * (X.word == "a") > 1
    steps = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), words))
    selector = WrapperSelector(
        make_pipeline(steps, LogisticRegression(alpha=0.01)), "forward", cv=2
    )
    assert list(selector.set_params(random_state=0).fit(X, y).get_feature_names_out()) == [
        "x2",
        "word",
    ]
    by_hand = ColumnTransformer([("x", StandardScaler(), ["x2"]), ("w", OneHotEncoder(), ["word"])])
    for model in (make_pipeline(by_hand, LogisticRegression(alpha=0.01)), selector.model_):
        scores = cross_val_score(model, X[["x2", "word"]], y, cv=selector.splits_)
        assert selector.cv_score_ == pytest.approx(scores.mean())


def test_metadata_routing_delivers_the_groups():
    X, y = table()
    groups = np.arange(90) // 9
    selector = WrapperSelector("knn", cv=GroupKFold(3))
    with config_context(enable_metadata_routing=True):
        make_pipeline(selector, LogisticRegression()).fit(X, y, groups=groups)
    assert not any(set(groups[train]) & set(groups[test]) for train, test in selector.splits_)


def needs_a_frame(X):
    return X.iloc[:, :1]


@pytest.mark.parametrize(
    "config", [{}, {"backend": "multiprocessing"}, {"prefer": "processes"}], ids=str
)
def test_joblibs_and_scikit_learns_settings_reach_the_jobs(config, monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_SHARING_SECONDS", 0)
    pools, pool = [], parallel.Parallel
    monkeypatch.setattr(parallel, "Parallel", lambda n, **k: pools.append(n) or pool(n, **k))
    fussy = make_pipeline(
        StandardScaler(), FunctionTransformer(needs_a_frame), LogisticRegression()
    )
    for model in (fussy, "knn"):
        selector = WrapperSelector(model, "forward", 2, n_features=1, random_state=0)
        with config_context(transform_output="pandas"):
            alone = clone(selector).fit(*table())
            with parallel_config(n_jobs=2, **config):
                assert selector.fit(*table()).tradeoff_.equals(alone.tradeoff_)
        assert set(pools) == {2}
        pools.clear()
