"""compare, against scikit-learn's own nested cross-validation and hand-worked figures."""

import sys
from multiprocessing import parent_process
from threading import Semaphore, current_thread, main_thread

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import (
    RFECV,
    SelectFromModel,
    SelectKBest,
    SelectorMixin,
    SequentialFeatureSelector,
    f_regression,
)
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier

from fslab import ReliefF, WrapperSelector, compare
from fslab.evaluation import progress
from fslab.evaluation.comparison import stability
from fslab.evaluation.plots import png

X, Y = make_classification(80, 6, n_informative=2, n_redundant=0, shuffle=False, random_state=1)
BEST = {"best": SelectKBest(k=2)}


def test_scores_equal_scikit_learns():
    cv = StratifiedKFold(4, shuffle=True, random_state=3)
    result = compare(BEST, {"data": (X, Y)}, estimator="knn", cv=cv.split(X, Y))
    model = [MinMaxScaler(), KNeighborsClassifier()]
    for name, steps in {"best": [SelectKBest(k=2), *model], "all columns": model}.items():
        expected = cross_val_score(make_pipeline(*steps), X, Y, cv=cv)
        assert list(result.runs.query("selector == @name")["score"]) == list(expected)
        row = result.summary.set_index("selector").loc[name]
        assert [row.score, row.score_std] == pytest.approx([expected.mean(), expected.std(ddof=1)])
        assert row.dummy_score == pytest.approx(np.bincount(Y).max() / len(Y))
    masks = [SelectKBest(k=2).fit(X[a], Y[a]).get_support() for a, _ in cv.split(X, Y)]
    assert list(result.frequency.query("selector == 'best'").frequency) == list(np.mean(masks, 0))
    assert result.runs["selected"][0] == tuple(np.flatnonzero(masks[0]))


def test_stability_by_hand():
    # Frequencies 1, 2/3, 1/3, 0 have unbiased variances 0, 1/3, 1/3, 0, and half are chosen.
    assert stability(np.array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0]])) == pytest.approx(1 / 3)
    assert stability(np.array([[1, 0], [1, 0]])) == 1
    assert np.isnan(stability(np.ones((3, 2))))


def test_results_depend_on_neither_jobs_nor_company():
    trees = {"trees": SelectFromModel(ExtraTreesClassifier(3))}
    alone = compare(trees, {"data": (X, Y)}, n_repeats=2, cv=2).runs
    with parallel_config("threading"):
        both = compare(BEST | trees, {"data": (X, Y)}, n_repeats=2, cv=2, n_jobs=2).runs
    both = both.query("selector != 'best'").reset_index(drop=True)
    pd.testing.assert_frame_equal(alone.drop(columns="seconds"), both.drop(columns="seconds"))
    assert list(alone.query("repeat == 0").score) != list(alone.query("repeat == 1").score)


class Suspicious(DecisionTreeClassifier):
    """Fails if asked about a group that it was trained on. Every column holds the group."""

    def fit(self, X, y):
        self.seen_ = np.asarray(X)[:, 0]
        return super().fit(X, y)

    def score(self, X, y):
        if np.isin(np.asarray(X)[:, 0], self.seen_).any():
            raise SystemExit("a group was split")  # which no selector catches
        return super().score(X, y)


def own_score(model, X, y):
    return model.score(X, y) if isinstance(model, Suspicious) else 0.0


GROUPS = np.repeat(np.arange(12), 4)
GROUPED = (np.tile(GROUPS[:, None], 3).astype(float), GROUPS % 2, GROUPS)


@pytest.mark.parametrize(
    "selector",
    [
        WrapperSelector(Suspicious(), search="forward", cv=2),
        WrapperSelector(Suspicious(), search="forward", cv=KFold(2, shuffle=True)),
        SequentialFeatureSelector(Suspicious(), n_features_to_select=1, cv=KFold(2, shuffle=True)),
        make_pipeline(
            MinMaxScaler(), RFECV(Suspicious(), cv=KFold(2, shuffle=True), scoring=own_score)
        ),
        GridSearchCV(
            make_pipeline(SelectKBest(), Suspicious()),
            {"selectkbest__k": [1]},
            cv=KFold(2, shuffle=True),
        ),
    ],
)
def test_groups_govern_inner_and_outer_splits(selector):
    options = {"cv": 2, "estimator": Suspicious(), "scoring": own_score}
    assert len(compare({"it": selector}, {"data": GROUPED}, **options).runs) == 4
    with pytest.raises(SystemExit):
        compare({"it": selector}, {"data": GROUPED[:2]}, cv=2)


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_text_and_gaps_suit_any_selector():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=list("abc"))
    frame = frame.mask(frame > 1.5).assign(colour=np.where(Y, "red", "blue"))
    frame.loc[:2, "colour"] = None
    selectors = {
        "best": SelectKBest(k=1),
        "scaled": make_pipeline(MinMaxScaler(), SelectKBest(k=1)),
        "ours": WrapperSelector(search="forward", max_features=1),
    }
    runs = compare(selectors, {"data": (frame, Y)}, cv=2).runs
    assert set(runs.query("selector != 'all columns'")["selected"]) == {("colour",)}


def test_the_metric_suits_the_target():
    rare = np.arange(80) < 15
    datasets = {"even": (X, Y), "rare": (X, rare), "numbers": (X, 3 * X[:, 4] + X[:, 5] / 9)}
    summary = compare({"best": SelectKBest(f_regression, k=1)}, datasets, cv=3).summary[::2]
    assert list(summary["metric"]) == ["accuracy", "roc_auc", "r2"]
    assert summary["dummy_score"].iloc[1] == 0.5
    assert summary["score"].iloc[2] > 0.8
    too_rare = compare(BEST, {"data": (X, np.arange(80) < 4)}, estimator="knn").summary
    assert too_rare["metric"][0] == "balanced_accuracy"  # AUC needs a case in every fold


def test_the_default_judge_suits_the_training_rows_and_is_the_same_for_all():
    bent = np.sign(X[:, 2]) == np.sign(X[:, 3])
    datasets = {"straight": (X, X @ np.arange(6.0)), "bent": (X[:, 2:4], bent)}
    runs = compare({"one": SelectKBest(f_regression, k=1)}, datasets, cv=2).runs
    assert (runs.groupby(["dataset", "fold"])["judge"].nunique() == 1).all()
    judges = runs.groupby("dataset")["judge"].agg(set)
    assert judges["straight"] == {"linear"} and "linear" not in judges["bent"]


@pytest.mark.parametrize(
    ("settings", "n_jobs"),
    [({"n_jobs": 2, "backend": "threading"}, None), ({"backend": "multiprocessing"}, 2)],
)
def test_joblibs_and_scikit_learns_settings_reach_the_workers(settings, n_jobs):
    options = {"estimator": KNeighborsClassifier(), "scoring": in_a_configured_worker, "cv": 2}
    with parallel_config(**settings), config_context(working_memory=123):
        runs = compare(BEST, {"data": (X, Y)}, n_jobs=n_jobs, **options).runs
    assert set(runs["score"]) == {123}


def in_a_configured_worker(model, X, y):
    away = parent_process() is not None or current_thread() is not main_thread()
    return get_config()["working_memory"] * away


class Nothing(SelectorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def _get_support_mask(self):
        return np.zeros(6, bool)


def test_no_columns_score_as_the_dummy():
    row = compare({"none": Nothing()}, {"data": (X, Y)}, cv=2).summary.iloc[0]
    assert (row.score, row.n_selected) == (row.dummy_score, 0)


NESTED = GridSearchCV(make_pipeline(RFECV(Suspicious()), Suspicious()), {})


@pytest.mark.parametrize(
    ("message", "selectors", "data", "options"),
    [
        ("as a dict", [SelectKBest()], (X, Y), {}),
        ("names the baseline", {"all columns": SelectKBest()}, (X, Y), {}),
        ("not a selector", {"it": MinMaxScaler()}, (X, Y), {}),
        ("must be .X, y.", BEST, X, {}),
        ("no gaps", BEST, (X, np.where(Y, 1, np.nan)), {}),
        ("'data': The groups have gaps", BEST, (X, Y, [None] * 80), {}),
        ("cv splits groups", BEST, GROUPED, {"cv": [([0, 4], [1, 5])]}),
        ("inside another", {"it": NESTED}, GROUPED, {}),
        ("needs an integer cv", BEST, (X, Y), {"cv": KFold(), "n_repeats": 2}),
        ("acuracy", BEST, (X, Y), {"scoring": "acuracy"}),
    ],
)
def test_bad_input(message, selectors, data, options):
    with pytest.raises(ValueError, match=message):
        compare(selectors, {"data": data}, **options)


def test_progress_goes_to_standard_error(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    compare(BEST, {"data": (X, Y)}, cv=2, verbose=False)
    assert capsys.readouterr() == ("", "")
    compare(BEST, {"data": (X, Y)}, cv=2)
    out, err = capsys.readouterr()
    assert out == "" and all(f"{done}/2" in err for done in range(3))


def test_plots_show_names_as_they_are():
    broken = r"$\nosuchcommand{$"
    frame = pd.DataFrame(X, columns=[broken, *"abcde"])
    selectors = {broken: SelectKBest(k=6), "_hidden": SelectKBest(k=1)}
    result = compare(selectors, {broken: (frame, Y), "other": (X, Y)}, cv=2)
    for figure in (result.plot_scores(), result.plot_frequency()):
        assert png(figure, dpi=20).startswith(b"\x89PNG")
        assert broken in [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_the_baseline_is_not_below_chance_with_few_groups():
    groups = np.arange(120) // 20
    X = np.random.default_rng(0).normal(size=(120, 2))
    result = compare({"F": SelectKBest(k=1)}, {"noise": (X, groups % 2, groups)}, cv=6)
    assert set(result.summary["dummy_score"]) == {0.5}


@pytest.mark.parametrize(
    "y", [pd.Series(np.arange(400) % 40, dtype="category"), np.repeat(np.arange(12) * 10, 5)]
)
def test_classes_stay_classes_in_every_fold(y):
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + np.outer(np.asarray(y), [0, 100])
    summary = compare({"relief": ReliefF(k=1)}, {"many": (X, y)}, estimator="knn").summary
    assert (summary["metric"][0], summary["score"][0]) == ("accuracy", 1)


def test_a_terminals_bar_ticks_through_a_long_step_and_a_logs_does_not(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.001)
    for is_terminal in (True, False):
        monkeypatch.setattr(sys.stderr, "isatty", lambda answer=is_terminal: answer)
        with progress.progress("Waiting", 4, show=True) as bar:
            ticks, update = Semaphore(0), bar.update
            bar.update = lambda n, ticks=ticks, update=update: (update(n), ticks.release())
            assert all(ticks.acquire(timeout=60) for _ in range(5))
        assert (capsys.readouterr().err.count("0/4") > 2) == is_terminal


@pytest.mark.parametrize("dtype", [object, "string"])
def test_numbers_held_as_text_reach_rivals_as_numbers(dtype):
    # In alphabetical order, 10, 100, 2, the middle dose would look unrelated to the target.
    dose = np.tile([2, 10, 100], 30)
    y = 1.0 * (dose == 100) + np.random.default_rng(0).normal(0, 0.1, 90)
    frame = pd.DataFrame({"dose": dose, "weak": y + np.random.default_rng(1).normal(size=90)})
    datasets = {"numbers": (frame, y), "text": (frame.astype(str).astype(dtype), y)}
    runs = compare({"F": SelectKBest(f_regression, k=1)}, datasets, estimator="linear", cv=2).runs
    assert set(runs.query("selector == 'F'")["selected"]) == {("dose",)}
    assert list(runs["score"][:4]) == pytest.approx(list(runs["score"][4:]))


def test_weights_reach_the_selector_the_judge_and_the_score():
    heavy = np.arange(80) % 4 == 0
    y, weights = np.where(heavy, X[:, 2], X[:, 3]), np.where(heavy, 100.0, 1.0)
    selectors = {
        "theirs": SelectFromModel(Ridge(), max_features=1),
        "ours": WrapperSelector(Ridge(), search="forward", max_features=1),
    }
    options = {"estimator": Ridge(), "cv": KFold(2)}
    plain = compare(selectors, {"data": (X, y)}, **options).runs
    assert set(plain.query("selector != 'all columns'")["selected"]) == {(3,)}
    runs = compare(selectors, {"data": (X, y)}, sample_weight=weights, **options).runs
    for run in runs.query("selector != 'all columns'").itertuples():
        train, test = list(KFold(2).split(X))[run.fold]
        judge = Ridge().fit(X[train][:, [2]], y[train], weights[train])
        assert run.selected == (2,)
        assert run.score == pytest.approx(judge.score(X[test][:, [2]], y[test], weights[test]))


@pytest.mark.parametrize(
    "selector", [RFECV(Ridge(), cv=2), SequentialFeatureSelector(Ridge(), cv=2)], ids=type
)
def test_a_selector_that_takes_no_weights_is_fitted_without(selector):
    data = {"data": (X, X[:, 2])}
    runs = compare({"theirs": selector}, data, estimator=Ridge(), cv=2, sample_weight=1 + Y).runs
    assert all(2 in chosen for chosen in runs["selected"])


@pytest.mark.parametrize("estimator", [None, "knn"])
def test_the_order_of_the_rows_changes_nothing(estimator):
    coarse, rows = np.sign(X), np.argsort(Y, kind="stable")  # full of ties, and sorted by class
    datasets = {"as drawn": (coarse, Y), "sorted": (coarse[rows], Y[rows])}
    runs = compare(BEST, datasets, estimator=estimator, cv=2).runs
    runs = runs[["judge", "score", "selected"]].to_numpy().tolist()
    assert runs[:4] == runs[4:]
