import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

from fslab import WrapperSelector
from fslab.filters.paths import Sample, prefix_sizes
from fslab.filters.projection import linear_path
from fslab.scoring.linear.family import steps

TASKS = pytest.mark.parametrize("n_classes", [0, 2, 4])


def planted(n, d, n_classes, seed=0):
    """Columns 0, 1 and 2 matter, in that order."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    signal = 3 * X[:, 0] + 2 * X[:, 1] + X[:, 2] + rng.normal(size=n)
    cuts = np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1])
    return X, np.digitize(signal, cuts).astype(float) if n_classes else signal


def make_sample(X, y, n_classes, **changes):
    splits, width = list(KFold(4, shuffle=True, random_state=0).split(X)), X.shape[1]
    sizes = prefix_sizes(min(changes.get("units", np.arange(width)).max() + 1, 20))
    return Sample(X, np.arange(width), y, n_classes, None, splits, sizes)._replace(**changes)


def chosen(X, y, **fit):
    selector = WrapperSelector("linear", random_state=0).fit(X, y, **fit)
    return selector.get_support(indices=True).tolist()


@TASKS
def test_finds_planted_columns_in_order(n_classes):
    X, y = planted(600, 15, n_classes)
    path = linear_path(make_sample(X, y, n_classes))
    assert path.order[:3].tolist() == [0, 1, 2] and sorted(path.order) == list(range(15))
    assert chosen(X, y) == [0, 1, 2]


@TASKS
@pytest.mark.parametrize("shape", [(200, 8), (60, 100), (60, 900)])
def test_all_columns_give_the_answers_of_the_tuned_family(shape, n_classes):
    X, y = planted(*shape, n_classes)
    X[::7, 1] = np.nan
    sample = make_sample(X, y, n_classes, sizes=np.array([X.shape[1]]))
    path = linear_path(sample)
    model = make_pipeline(*steps(n_classes > 0, **path.settings)).set_params(
        **{"logisticregression__tol": 1e-8} if n_classes else {}
    )
    method = "predict_proba" if n_classes else "predict"
    truth = cross_val_predict(model, X, y, cv=sample.splits, method=method)
    tests = np.concatenate([test for _, test in sample.splits])
    np.testing.assert_allclose(path.answers[0], np.atleast_2d(truth[tests].T), atol=0.01)


@TASKS
def test_copies_and_constants_come_last_and_are_never_tried(n_classes):
    X, y = planted(300, 8, n_classes)
    X[:, 5], X[:, 6], X[:, 7] = 3 - 2 * X[:, 0], X[:, 1] + 1e-3 * X[:, 6], 0.1
    path = linear_path(make_sample(X, y, n_classes))
    assert path.sizes.max() <= 5
    assert sorted({5: 0, 6: 1}.get(unit, unit) for unit in path.order[:5]) == [0, 1, 2, 3, 4]


def test_a_short_list_drops_a_blend_of_its_other_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 6))
    y = X[:, 0] + X[:, 1] + 0.1 * rng.normal(size=500)
    X[:, 2] = X[:, 0] + X[:, 1] + 0.5 * X[:, 2]
    assert linear_path(make_sample(X, y, 0)).order[0] == 2
    assert sorted(linear_path(make_sample(X, y, 0, sizes=np.array([2]))).order[:2]) == [0, 1]


@TASKS
def test_never_chooses_both_of_two_near_copies(n_classes):
    X, y = planted(500, 8, n_classes)
    X[:, 5:] = X[:, :3] + np.sqrt(1e-7) * X[:, 5:]  # r = 0.99999995
    assert sorted(column % 5 for column in chosen(X, y)) == [0, 1, 2]


def test_units_move_together_and_kept_columns_count():
    X, y = planted(400, 7, 0)
    X[:, 6] = X[:, 0] + 0.1 * X[:, 6]  # the best column, but for the kept one
    path = linear_path(make_sample(X, y, 0, units=np.array([-1, 2, 2, 0, 1, 1, 3])))
    truth = y[np.concatenate([test for _, test in make_sample(X, y, 0).splits])]
    assert path.order[0] == 2 and np.square(path.answers[0, 0] - truth).mean() < 1.2


@pytest.mark.parametrize("classify", [False, True])
def test_weights_decide_whose_column_matters(classify):
    X = np.random.default_rng(0).normal(size=(400, 6))
    is_first = np.arange(400) < 300
    y = np.where(is_first, X[:, 1], X[:, 4])
    weights = np.where(is_first, 1e-3, 1)
    y = 1.0 * (y > 0) if classify else y
    assert linear_path(make_sample(X, y, 2 * classify)).order[0] == 1
    assert linear_path(make_sample(X, y, 2 * classify, weights=weights)).order[0] == 4


def test_finds_two_columns_among_thousands():
    X = np.random.default_rng(0).normal(size=(240, 5000))
    assert chosen(X, X[:, 17] + X[:, 4321] > 0) == [17, 4321]


def test_held_out_answers_do_not_flatter_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 1000)), rng.normal(size=100)
    sample = make_sample(X, y, 0)
    truth = y[np.concatenate([test for _, test in sample.splits])]
    assert np.square(linear_path(sample).answers[:, 0] - truth).mean(axis=1).min() > 0.9 * y.var()


def test_finds_the_cause_of_a_rare_event():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 10))
    assert 7 in (columns := chosen(X, rng.logistic(size=3000) + X[:, 7] > 4.5)) and len(columns) < 4


def test_a_wild_value_does_not_cut_the_list_short():
    X, y = planted(400, 8, 0)
    X[:, 3:] = np.exp(3 * X[:, 3:])
    X[5, 4] = 1e12
    assert chosen(X, y) == [0, 1, 2]


def test_text_gaps_and_an_exact_fit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd"))
    X["town"], X["empty"] = rng.choice(list("pqrs"), 200), np.nan
    assert chosen(X, 1e30 * (X["c"] + 2.5 * (X["town"] == "q"))) == [2, 4]


def test_early_folds_may_lack_classes():
    X, _ = planted(120, 5, 0)
    y = np.r_[np.zeros(30), 1 + (X[30:, 3] > 0)]
    path = linear_path(make_sample(X, y, 3, splits=list(TimeSeriesSplit(4).split(X))))
    assert path.order[0] == 3 and (path.answers[:, 0, :24] == 1).all()
    np.testing.assert_allclose(path.answers.sum(axis=1), 1)
