"""The trees' path, on tables with planted answers."""

import numpy as np
import pytest
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict

from fslab.filters.boosting import trees_path
from fslab.filters.paths import Sample, prefix_sizes
from fslab.scoring.backend import carry_on
from fslab.scoring.trees.family import steps

FOLDS = KFold(5, shuffle=True, random_state=0)


def trace(X, y, n_classes=0, units=None, weights=None, cv=FOLDS, sizes=None):
    """The path, and each of its sizes' held-out error."""
    units = np.arange(X.shape[1]) if units is None else np.array(units)
    sizes = prefix_sizes(units.max() + 1) if sizes is None else np.array(sizes)
    splits = list(cv.split(X))
    path = trees_path(Sample(X, units, 1.0 * y, n_classes, weights, splits, sizes), carry_on)
    assert sorted(path.order) == list(range(units.max() + 1))
    rows = np.concatenate([test for _, test in splits])
    truth = y[rows] == np.arange(n_classes)[:, None] if n_classes else y[rows]
    errors = ((path.answers - truth) ** 2).sum(axis=1)
    return path, np.average(errors, axis=1, weights=None if weights is None else weights[rows])


def chosen(path, errors):
    return set(path.order[: path.sizes[np.argmax(errors <= 1.01 * errors.min())]])


def noise(n_rows, width, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, width)), rng.normal(size=n_rows)


def test_finds_curves_gaps_and_interactions():
    X, e = noise(800, 15)
    y = X[:, 3] ** 2 + 2 * (X[:, 7] > 0) * (1 + X[:, 9]) + 2 * (X[:, 12] > 1) + 0.5 * e
    X[:, 12] = np.where(X[:, 12] > 1, np.nan, 0)
    assert chosen(*trace(X, y)) == {3, 7, 9, 12}


def test_the_linear_rankings_noise_does_not_crowd_out_curved_effects():
    X, e = noise(3000, 40)
    odds = 2 * X[:, 5] + 0.5 * (X[:, 10:14] ** 2 - 1).sum(axis=1)
    path, _ = trace(X, odds + 1.7 * e > 0, 2, sizes=[5])
    assert set(path.order[:5]) == {5, 10, 11, 12, 13}


def test_errors_are_close_to_the_familys_with_the_paths_settings():
    X, e = noise(600, 6)
    y = np.digitize(X[:, 0] + X[:, 1] ** 2 + e, [0, 1.5])
    path, errors = trace(X, y, 3, sizes=[6])
    (model,) = steps(True, **path.settings)
    answers = cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")
    assert errors[0] == pytest.approx(((answers - np.eye(3)[y]) ** 2).sum(axis=1).mean(), rel=0.02)


def test_copies_come_last_and_no_size_holds_one():
    X, e = noise(600, 3)
    code = np.digitize(X[:, 2], [-1, 0, 1])
    y = 3 * X[:, 0] + X[:, 1] + np.array([0, 2, -1, 1])[code] + 0.3 * e
    copies = [X[:, 0] + 1e-4 * e, -np.exp(X[:, 0]), np.eye(4)[code]]
    X = np.column_stack([X[:, :2], code, *copies])
    path, _ = trace(X, y, units=[0, 1, 2, 3, 4, 5, 5, 5, 5])
    assert sorted(np.array([0, 1, 2, 0, 0, 2])[path.order[:3]]) == [0, 1, 2]
    assert path.sizes.max() == 3


def test_a_rare_amount_is_not_dropped_as_a_copy_of_its_flag():
    X, e = noise(3000, 3)
    amount = np.where(X[:, 0] > 2, np.exp(X[:, 1]), 0)
    path, _ = trace(np.column_stack([amount > 0, amount, X[:, 2]]), amount + 0.01 * e)
    assert path.order.tolist() == [1, 2, 0]  # the flag is the copy, and goes behind the noise


def test_kept_columns_are_in_every_model_and_their_copies_are_not_chosen():
    X, e = noise(500, 6)
    X[:, 1] = 2 * X[:, 0]
    path, errors = trace(
        X, 4 * X[:, 0] + X[:, 4] + 0.3 * e, units=[-1, 0, 1, 2, 3, 4], sizes=range(6)
    )
    assert chosen(path, errors) == {3}
    assert path.order[-1] == 0
    assert errors[0] < 2


@pytest.mark.parametrize("scale", [1e-2, 1e4])
def test_weights_decide_which_rows_matter(scale):
    X, e = noise(600, 5)
    heavy = np.arange(600) < 200
    y = np.where(heavy, X[:, 1], X[:, 2]) + 0.2 * e
    assert trace(X, y)[0].order[0] == 2
    assert trace(X, y, weights=scale * np.where(heavy, 1, 0.01))[0].order[0] == 1


def test_a_wide_table_gives_its_two_columns_and_noise_does_not_flatter():
    X, e = noise(240, 5000)
    assert chosen(*trace(X, 1 * (X[:, 17] + X[:, 4321] > 0), 2)) == {17, 4321}
    assert trace(X, 1 * (e > 0), 2)[1].min() > 0.47  # a coin's Brier score is 0.5


def test_a_rare_event_in_a_long_table_sorted_by_it_with_forward_folds():
    X, e = noise(6000, 6)
    y = 1 * (X[:, 4] + 0.5 * e > 2.7)
    assert trace(X, y, 2, cv=TimeSeriesSplit(3))[0].order[0] == 4
    by_target = np.argsort(y, kind="stable")
    assert trace(X[by_target], y[by_target], 2)[0].order[0] == 4


def test_the_order_does_not_depend_on_the_folds():
    X, e = noise(200, 10)
    y = X @ np.linspace(0, 1, 10) + e
    paths = [trace(X, y, cv=KFold(5, shuffle=True, random_state=seed))[0] for seed in range(2)]
    assert paths[0].order[:5].tolist() == paths[1].order[:5].tolist()


def test_ten_rows_with_constant_and_empty_columns():
    X = np.column_stack([np.ones(10), np.full(10, np.nan), np.arange(10.0)])
    assert chosen(*trace(X, 1 * (X[:, 2] > 4), 2)) == {2}


@pytest.mark.parametrize("share", [0.05, 0.4, 0.6, 0.95])
@pytest.mark.parametrize("other", [1, np.nan])
def test_the_screen_sees_a_flag_however_common(share, other):
    X, e = noise(300, 400)
    flag = np.arange(300) < share * 300
    X[:, 399] = np.where(flag, other, 0)
    assert trace(X, flag ^ (e > 2.5), 2, sizes=[1])[0].order[0] == 399
