import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fslab import SubsetScorer, load_dataset
from fslab.scoring.backend import HAND_OVER, Need, Request, carry_on
from fslab.scoring.folds import make_folds
from fslab.scoring.linear import LogisticKernel, RidgeKernel, ridge
from fslab.scoring.models import fit_weighted, unpack


def kernel(pipeline, X, y, splits, need=Need.PREDICTIONS, weights=None):
    preparation, model = unpack(pipeline)
    classes = np.unique(y) if is_classifier(model) else None
    request = Request(model, preparation, need, y.astype(float), classes, weights)
    kind = RidgeKernel if classes is None else LogisticKernel
    assert kind.serves(request)
    labels = np.zeros(len(y)) if classes is None else y
    return kind(request, make_folds(X, labels, splits, preparation))


def expected(pipeline, X, y, splits, need=Need.PREDICTIONS, weights=None):
    """scikit-learn's answers, laid out as a kernel's."""
    parts = []
    for train, test in splits:
        fold_weights = None if weights is None else weights[train]
        fitted = fit_weighted(clone(pipeline), X[train], y[train], fold_weights)
        part = np.atleast_2d(getattr(fitted, need.value)(X[test]).T)
        if need is Need.PROBABILITIES:
            seen, part = part, np.zeros((y.max() + 1, len(test)))
            part[fitted.classes_] = seen
        parts.append(part)
    return np.hstack(parts)


def converged(pipeline):
    """The same logistic model, solved far past the default tolerance."""
    pipeline = clone(pipeline)
    pipeline[-1].set_params(solver="newton-cg", tol=1e-10, max_iter=1000)
    return pipeline


def random_case(seed, model):
    """A pipeline, and a table with copies, a constant, a rare indicator, skew and perhaps gaps."""
    rng = np.random.default_rng(seed)
    n, d = [(25, 40), (90, 7), (300, 21), (1300, 9)][seed % 4]
    X = rng.normal(size=(n, d))
    signal = X[:, :3].sum(axis=1) + rng.normal(size=n)
    X[:, 3], X[:, 4], X[:, 5], X[:, 6] = X[:, 0], 2, np.arange(n) < 2, np.exp(X[:, 6])
    scaler = [StandardScaler(), MinMaxScaler(), None][seed % 3]
    if scaler is not None:
        X = (X + 5) * 10.0 ** rng.integers(-3, 4, size=d)
    steps = [] if scaler is None else [scaler]
    if rng.random() < 0.5:
        X[:, :2] = np.where(rng.random((n, 2)) < 0.1, np.nan, X[:, :2])
        steps.insert(0, SimpleImputer())
    weights = rng.exponential(size=n) * (rng.random(n) > 0.1) if rng.random() < 0.5 else None
    splits = list(KFold(3, shuffle=True, random_state=seed).split(X))
    if seed % 5 == 0:
        splits = [(rng.integers(n, size=n), np.arange(n // 2)), *splits[:1]]
    masks = np.vstack([np.ones(d, bool), rng.random(d) < 0.5, np.arange(d) == 1])
    masks[1, 2] = True
    return make_pipeline(*steps, model), X, signal, splits, weights, masks


@pytest.mark.parametrize("seed", range(24))
def test_regression_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    model = LinearRegression() if rng.random() < 0.4 else Ridge(10.0 ** rng.integers(-3, 3))
    model.set_params(fit_intercept=bool(rng.random() < 0.8))
    pipeline, X, y, splits, weights, masks = random_case(seed, model)
    answers = kernel(pipeline, X, y + 100, splits, weights=weights)(masks, carry_on)
    for mask, answer in zip(masks, answers, strict=True):
        truth = expected(pipeline, X[:, mask], y + 100, splits, weights=weights)
        np.testing.assert_allclose(answer, truth, rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("seed", range(24))
def test_logistic_regression_reaches_the_optimum(seed):
    rng = np.random.default_rng(seed)
    model = LogisticRegression(
        alpha=10.0 ** -rng.integers(-2, 1),
        class_weight=[None, "balanced", {0: 3.0}][rng.integers(3)],
        tol=[1e-4, 1e-7][rng.integers(2)],
        max_iter=1000,
    )
    pipeline, X, signal, splits, weights, masks = random_case(seed, model)
    y = np.digitize(signal, [[0], [-1, 1]][rng.integers(2)])
    answers = kernel(pipeline, X, y, splits, Need.PROBABILITIES, weights)(masks, carry_on)
    for mask, answer in zip(masks, answers, strict=True):
        truth = expected(converged(pipeline), X[:, mask], y, splits, Need.PROBABILITIES, weights)
        # The tolerance bounds a mean, so the two rows of the rare indicator may be further out.
        assert np.sqrt(np.square(answer - truth).mean()) < 10 * model.tol
        np.testing.assert_allclose(answer, truth, atol=200 * model.tol)


@pytest.mark.parametrize(
    ("name", "scoring"),
    [("heart", "accuracy"), ("heart", "roc_auc"), ("wine", "accuracy"), ("wine", "neg_log_loss")],
)
def test_scores_on_real_tables(name, scoring):
    X, y = load_dataset(name)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    scorer = SubsetScorer(model, X, y, scoring=scoring)
    truth = cross_val_score(model, X, y, cv=scorer.splits, scoring=scoring).mean()
    assert scorer.compiled and scorer(np.ones(X.shape[1]))[0] == pytest.approx(truth, abs=1e-3)


def test_a_class_that_a_fold_never_saw_gets_no_probability():
    X = np.random.default_rng(0).normal(size=(90, 3))
    y = np.r_[np.arange(60) % 2 * 2, np.arange(30) % 3]
    splits, model = list(TimeSeriesSplit(4).split(X)), make_pipeline(LogisticRegression())
    answer = kernel(model, X, y, splits, Need.PROBABILITIES)(np.ones((1, 3), bool), carry_on)[0]
    truth = expected(converged(model), X, y, splits, Need.PROBABILITIES)
    np.testing.assert_allclose(answer, truth, atol=2e-3)


def test_a_column_that_is_constant_in_a_later_fold_has_no_effect_there():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 3)), rng.integers(3, size=90)
    X[:60, 1] = 0
    splits, model = list(KFold(3).split(X)), make_pipeline(LogisticRegression())
    answer = kernel(model, X, y, splits, Need.PROBABILITIES)(np.ones((1, 3), bool), carry_on)[0]
    truth = expected(converged(model), X, y, splits, Need.PROBABILITIES)
    np.testing.assert_allclose(answer, truth, atol=2e-3)


def test_a_fold_keeps_nothing_of_the_fit_that_it_starts_from():
    """Only the last fold's held-out rows have the column, and all of them have class 1."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 12)), rng.integers(2, size=3000)
    X[:, 0], y[-20:] = np.arange(3000) >= 2980, 1
    model = make_pipeline(LogisticRegression(alpha=1e-4, solver="newton-cholesky"))
    splits = list(KFold(5).split(X))
    answer = kernel(model, X, y, splits, Need.DECISIONS)(np.ones((1, 12), bool), carry_on)[0]
    truth = expected(model, X, y, splits, Need.DECISIONS)
    np.testing.assert_allclose(answer[0, -20:], truth[0, -20:], atol=0.01)


def test_a_wild_value_does_not_round_the_others_away():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y, splits = 1 * (X[:, 0] + rng.normal(size=200) > 0), list(KFold(4).split(X))
    X[70, 0] = 1e10
    model = make_pipeline(StandardScaler(), LogisticRegression())
    answer = kernel(model, X, y, splits, Need.PROBABILITIES)(np.ones((1, 2), bool), carry_on)[0]
    truth = expected(converged(model), X, y, splits, Need.PROBABILITIES)
    np.testing.assert_allclose(answer, truth, atol=2e-3)


@pytest.mark.filterwarnings("ignore:lbfgs failed")
@pytest.mark.parametrize("case", ["unscaled", "separable", "nearly collinear"])
def test_scikit_learn_answers_where_it_stops_short_of_the_optimum(case):
    X, y = load_dataset("breast_ew")
    X, y, scoring = np.array(X), np.unique(y, return_inverse=True)[1], "neg_log_loss"
    model = LogisticRegression()
    if case == "separable":
        X[:, 0] = y
        model = make_pipeline(StandardScaler(), LogisticRegression(alpha=1e-4))
    elif case == "nearly collinear":
        X, y = np.c_[X[:, 0], X[:, 0] + 1e-7 * X[:, 1]], X[:, 1]
        model, scoring = LinearRegression(), "r2"
    splits, mask = list(KFold(2).split(X)), np.ones((1, X.shape[1]), bool)
    assert kernel(model, X, y, splits)(mask, carry_on)[0, 0, 0] == HAND_OVER
    truth = cross_val_score(model, X, y, cv=splits, scoring=scoring).mean()
    assert SubsetScorer(model, X, y, splits, scoring)(mask)[0] == pytest.approx(truth, rel=1e-2)


@pytest.mark.parametrize(
    "model",
    [
        Ridge(positive=True),
        Ridge(solver="lsqr"),
        Ridge(0),
        LinearRegression(positive=True),
        LogisticRegression(solver="sag"),
        LogisticRegression(solver="saga", l1_ratio=1),
        LogisticRegression(alpha=0),
        LogisticRegression(max_iter=5),
        LogisticRegression(tol=0.1),
        LogisticRegression(fit_intercept=False),
    ],
    ids=repr,
)
def test_other_settings_take_the_general_path(model):
    X = np.random.default_rng(0).normal(size=(30, 3))
    assert not SubsetScorer(model, X, np.arange(30) % 2).compiled


def test_the_older_c_is_the_inverse_of_alpha():
    X, y = load_dataset("wine")
    older, newer, usual = (
        SubsetScorer(
            make_pipeline(StandardScaler(), LogisticRegression(**penalty)),
            X,
            y,
            scoring="neg_log_loss",
        )
        for penalty in ({"C": 0.125}, {"alpha": 8}, {})
    )
    everything = np.ones(13, bool)
    assert older.compiled and older(everything) == newer(everything) != usual(everything)


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()], ids=repr)
def test_an_answer_does_not_depend_on_its_batch_or_route(model, monkeypatch):
    rng = np.random.default_rng(0)
    X, masks = rng.normal(size=(101, 150)), rng.random((12, 150)) < rng.random((12, 1)) / 3 + 0.03
    y, splits = 1 * (X[:, 0] > 0), list(KFold(3).split(X))
    need = Need.PROBABILITIES if is_classifier(model) else Need.PREDICTIONS
    together = kernel(model, X, y, splits, need)(masks, carry_on)
    monkeypatch.setattr(ridge, "MAX_PRODUCTS", 0)
    other = pickle.loads(pickle.dumps(kernel(model, X, y, splits, need)))
    assert np.isfinite(together).all()
    np.testing.assert_array_equal(other(masks[::-1], carry_on)[::-1], together)
    np.testing.assert_array_equal(other(masks[3:4], carry_on), together[3:4])
