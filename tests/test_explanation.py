"""The measurements behind the report, against plain scikit-learn and planted answers."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.metrics import get_scorer, r2_score

import fslab
from fslab.evaluation.explanation import effects, explain, refits, stand_ins
from fslab.evaluation.explanation.parts import cut, draw
from fslab.evaluation.explanation.subsets import score_subsets
from fslab.evaluation.report import prose, render
from fslab.problem import make_problem
from fslab.scoring.models import family_model, fit_weighted

N = 400
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1, 1, (N, 5)), columns=["up", "down", "bowl", "sparse", "noise"])
X["kind"] = RNG.choice(["low", "middle", "high"], N)
X["sparse"] = X["sparse"].mask(RNG.random(N) < 0.3)
SIGNAL = 3 * X.up - 2 * X.down + 4 * X.bowl**2 + 2 * X["sparse"].isna()
SIGNAL += X.kind.map({"low": 0, "middle": 1, "high": 3}).astype(float)
FRAME = X.assign(w=RNG.integers(1, 4, N), y=SIGNAL + RNG.normal(0, 0.2, N))


@pytest.fixture(scope="module")
def selection():
    return fslab.select(FRAME, "y", model="trees", weights="w", folds=3)


def held_out(selection, fold, model, columns):
    rows = FRAME.iloc[selection.problem.rows]
    train, test = rows.iloc[fold.train], rows.iloc[fold.test]
    columns = [name for name in fold.selector.feature_names_in_ if name in columns]
    model = fit_weighted(clone(model), train[columns], train.y, train.w)
    return r2_score(test.y, model.predict(test[columns]), sample_weight=test.w)


def test_each_score_is_that_of_a_folds_own_ranking_columns_and_model(selection):
    explanation, fold = selection.explanation, selection.folds[1]
    ranked = fold.selector.feature_names_in_[np.argsort(fold.selector.ranking_)]
    chosen, model = set(fold.selector.get_feature_names_out()), fold.selector.model_
    for size in (1, 3):
        expected = held_out(selection, fold, model, ranked[:size])
        assert explanation.by_size.loc[1, size] == pytest.approx(expected)
    without = held_out(selection, fold, model, chosen - {"kind"})
    assert explanation.losses.loc[1, "kind"] == pytest.approx(fold.score - without)
    for family in ("linear", "knn"):
        for kind, columns in (("selected", chosen), ("all", ranked)):
            expected = held_out(selection, fold, family_model(family, False), columns)
            assert explanation.families.loc[1, (family, kind)] == pytest.approx(expected, abs=0.01)
    means = explanation.families["trees"].mean()
    assert means.tolist() == pytest.approx(selection.scores["score"].iloc[:2].tolist())
    assert set(explanation.ranked[: len(selection.selected)]) == set(selection.selected)


@pytest.mark.parametrize("is_compiled", [True, False])
@pytest.mark.parametrize(
    ("family", "metric", "cuts"),
    [
        ("linear", "roc_auc", [2]),
        ("linear", "neg_log_loss", [1, 4]),
        ("trees", "matthews_corrcoef", [1, 4]),
        ("trees", "average_precision", [4]),
        ("svm", "roc_auc", [2]),
    ],
)
def test_subsets_score_as_in_scikit_learn(family, metric, cuts, is_compiled):
    y, weights = np.digitize(SIGNAL, cuts), FRAME.w.to_numpy()
    train, test = np.split(np.arange(N), [250])
    problem = make_problem(X, y, weights=weights).split([(train, test)])
    model, masks = family_model(family, True), np.array([[1, 0, 0, 1, 0, 1], [0, 1, 1, 0, 0, 0]])
    expected = []
    for table in (X.loc[:, mask] for mask in masks > 0):
        fitted = fit_weighted(clone(model), table.iloc[train], y[train], weights[train])
        scorer = get_scorer(metric)
        expected.append(scorer(fitted, table.iloc[test], y[test], sample_weight=weights[test]))
    scores = score_subsets(model, problem, masks > 0, metric, is_compiled)
    assert scores == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_a_failed_fit_has_no_score(metric):
    y = np.arange(N) > 300  # the training rows have one class
    problem = make_problem(X, y).split([tuple(np.split(np.arange(N), [250]))])
    model, everything = family_model("linear", True), np.ones((1, X.shape[1]), bool)
    assert np.isnan(score_subsets(model, problem, everything, metric, is_compiled=False)).all()


WATCH_KERNELS = """
import fslab
from numba.core import event

X, y = fslab.load_dataset("heart")
for model, target in [("linear", "y"), (None, "y"), (None, X.columns[0])]:
    selection = fslab.select(X.assign(y=y)[:100], target, model=model, folds=2)
    with event.install_recorder("numba:compiler_lock") as recorder:  # taken to load a kernel, too
        assert selection.explanation.families.notna().all(axis=None)
    assert not recorder.buffer, (model, target)
"""


def test_explaining_needs_no_kernel_that_the_search_did_not():
    subprocess.run([sys.executable, "-c", WATCH_KERNELS], check=True)


def test_noise_scores_at_chance_at_every_size():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(80, 400))).assign(y=np.arange(80) % 2)
    selection = fslab.select(noise, "y", model="linear", scoring="roc_auc", folds=4)
    explanation = selection.explanation
    assert explanation.by_size.mean().max() < 0.68  # the ranking of all rows would give 0.9
    for fold, (_, losses) in zip(selection.folds, explanation.losses.iterrows(), strict=True):
        assert set(losses.dropna().index) <= set(fold.selector.get_feature_names_out())


def test_a_column_that_no_fold_chose_is_left_out_of_the_final_list():
    selection = fslab.select(FRAME, "y", model="linear", weights="w", max_features=2, folds=2)
    final = selection.selector
    final.support_ = np.isin(final.feature_names_in_, ["up", "noise"])
    explanation, fold = explain(selection), selection.folds[1]
    both, one = (
        held_out(selection, fold, final.model_, kept) for kept in ({"up", "noise"}, {"up"})
    )
    assert explanation.final_losses.loc[1].to_dict() == {"noise": pytest.approx(both - one)}
    assert render(selection, explanation).count("(not held out)") == 1


def test_effects_have_the_planted_shapes(selection):
    found = selection.explanation.effects.columns
    verbs = [prose.shape(found[name], largest=6).verb for name in ("up", "down", "bowl")]
    assert verbs == ["rises steadily", "falls steadily", "falls and then rises"]
    kind = dict(zip(found["kind"].values, found["kind"].answers, strict=True))
    assert kind["high"] - kind["low"] == pytest.approx(3, abs=0.4)
    assert found["sparse"].gap_answer - found["sparse"].answers.mean() == pytest.approx(2, abs=0.4)


@pytest.mark.parametrize("labels", [["rare", "usual"], [0, 1], ["a", "b", "c"]])
def test_an_effect_is_the_mean_chance_of_the_class_that_it_names(labels):
    table = X[["up", "kind", "sparse"]][:150].assign(day=pd.date_range("2020", periods=150))
    y = np.array(labels)[np.digitize(SIGNAL[:150], [1, 4][: len(labels) - 1])]
    selector = fslab.WrapperSelector("linear", keep=list(table)).fit(table, y)
    model = clone(selector.model_).fit(table, y)
    found = effects.find_effects(make_problem(table, y), selector, np.arange(4)).columns
    for name, effect in found.items():
        at = model.classes_.tolist().index(effect.label)
        chances = [model.predict_proba(table.assign(**{name: value})) for value in effect.values]
        assert effect.answers == pytest.approx([each[:, at].mean() for each in chances], abs=1e-3)
    assert len(labels) > 2 or found["up"].label in ("rare", 1)


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ([0, 9, 10, 10, 10], ("rises", "mostly before", 1)),
        ([10, 10, 10, 9, 0], ("falls", "mostly after", 3)),
        ([0, 5, 10, 6, 1], ("rises and then falls", "highest at", 2)),
        ([5, 10, 5, 0, 5], ("goes up and down", "highest at", 1)),
        ([5, 5.1, 5, 5, 5], ("hardly moves", "", 0)),
    ],
)
def test_shapes_in_words(answers, words):
    effect = effects.Effect([], np.arange(5.0), np.array(answers, float), None, 0, None)
    assert prose.shape(effect, largest=10)[:3] == words


@pytest.mark.parametrize("block", [1000, 4])
def test_stand_ins(block, monkeypatch):
    monkeypatch.setattr(stand_ins, "BLOCK", block)
    table = X.assign(
        bent=np.exp(-3 * X.up + X.noise / 2),
        renamed=X.kind.str.upper(),
        many=[f"v{i % 30}" for i in range(N)],
        flat=1.0,
    )
    found = stand_ins.find_stand_ins(make_problem(table, SIGNAL), np.array([0, 5, 1]))
    assert found["up"] == [("bent", pytest.approx(-spearmanr(table.up, table.bent)[0]))]
    assert found["kind"] == [("renamed", pytest.approx(1))]
    assert found["down"] == []


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_is_bounded_keeps_rare_events_and_weighs_classes_back(seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, 20_000, p=rng.dirichlet([50, 5, 0.5]) * 0.99 + [0, 0.008, 0.002])
    problem = make_problem(rng.normal(size=(len(y), 2)), y, classify=True)
    part = cut(problem, np.array([1]), draw(problem, np.arange(len(y)), 900))
    assert 900 <= part.shape[0] <= 1100 and (part.y == 2).sum() >= min(60, (y == 2).sum())
    shares = np.bincount(part.y, part.weights) / part.shape[0]
    assert shares == pytest.approx(np.bincount(y) / len(y), rel=0.03)


def test_the_report_says_what_it_sampled_or_left_out(selection, monkeypatch):
    monkeypatch.setattr(refits, "TRAINING_ROWS", (200, 200))
    monkeypatch.setattr(refits, "WORK_ON_ALL_COLUMNS", 100)
    monkeypatch.setattr(effects, "TRAINING_ROWS", 300)
    monkeypatch.setattr("fslab.evaluation.explanation.MOST_EXPLAINED", 2)
    page, whole = render(selection, explain(selection)), render(selection, selection.explanation)
    for words in ("about 200 training rows", "about 300 rows", "too wide", "Only the first 2"):
        assert words in page and words not in whole
