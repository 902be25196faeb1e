import knn_twin
import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fslab.scoring.backend import Need, Request, carry_on
from fslab.scoring.folds import Preparation, make_folds
from fslab.scoring.knn import KnnKernel
from fslab.scoring.knn import kernel as knn
from fslab.scoring.knn.order import UNSORTED


def kernel_of(model, X, y, splits, scaler=None, need=Need.PREDICTIONS):
    classes = np.unique(y) if is_classifier(model) else None
    request = Request(model, Preparation(True, True, scaler), need, y.astype(float), classes, None)
    assert KnnKernel.serves(request)
    labels = np.zeros(len(y)) if classes is None else y
    return KnnKernel(request, make_folds(X, labels, splits, request.preparation))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    ("kind", "need"),
    [
        (KNeighborsClassifier, Need.PREDICTIONS),
        (KNeighborsClassifier, Need.PROBABILITIES),
        (KNeighborsRegressor, Need.PREDICTIONS),
    ],
)
def test_answers_as_scikit_learn(kind, need, weights):
    X, y = make_classification(203, 8, n_informative=5, n_classes=3, random_state=0)
    model, splits = kind(weights=weights), list(KFold(3).split(X))
    found = kernel_of(model, X, y, splits, MinMaxScaler(), need)(np.ones((1, 8), bool), carry_on)
    pipeline = make_pipeline(MinMaxScaler(), model)
    parts = [getattr(clone(pipeline).fit(X[a], y[a]), need.value)(X[b]) for a, b in splits]
    expected = np.concatenate(parts).reshape(len(y), -1).T
    assert found[0] == pytest.approx(expected, abs=1e-9 if weights == "distance" else 0, rel=0)


def column_of(kind, n_rows, rng):
    values = rng.normal(size=n_rows)
    return {
        "normal": values,
        "heavy tails": np.exp(3 * values),
        "outliers": np.where(rng.random(n_rows) < 0.005, 1e12, values),
        "mixed units": values * 10.0 ** rng.integers(-5, 6),
        "many zeros": np.round(np.exp(values), 1) * (rng.random(n_rows) < 0.2),
        "levels": 1.0 * rng.integers(rng.integers(2, 12), size=n_rows),
        "timestamps": 1.7e9 + rng.integers(1000, size=n_rows),
    }[kind]


KINDS = ["normal", "heavy tails", "outliers", "mixed units", "many zeros", "levels", "timestamps"]


def table_of(kinds, n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([column_of(rng.choice(kinds), n_rows, rng) for _ in range(n_columns)])
    return X, rng.integers(3, size=n_rows)


def children_of(parent, n_columns):
    masks = np.eye(n_columns, dtype=bool)[parent:]
    masks[:, :parent] = True
    return masks


@pytest.mark.parametrize("seed", range(96))
def test_every_route_gives_the_answer_by_definition(seed):
    rng = np.random.default_rng(seed)
    n_rows, k = rng.choice([90, 700, 2500]), rng.choice([1, 5, 8, 51])
    power, weights = rng.choice([1, 2, 2]), rng.choice(["uniform", "uniform", "distance"])
    X, y = table_of(KINDS[seed % 8 :][:1] or KINDS, n_rows, 24, seed)
    if seed % 5 == 0:
        X = X[rng.integers(n_rows // 8, size=n_rows)]
    test, train = np.split(rng.permutation(n_rows), [37])
    masks = np.vstack([children_of(8, 24), np.tri(24, dtype=bool)[[0, 1, 3, 23]]])
    model = KNeighborsClassifier(k, p=power, weights=str(weights))
    found = kernel_of(model, X, y, [(train, test)], need=Need.PROBABILITIES)(masks, carry_on)
    for mask, shares in zip(masks[-6:], found[-6:], strict=True):
        Z = X[:, mask]
        expected = knn_twin.probabilities(Z[train], y[train], Z[test], k, power, weights, 3)
        np.testing.assert_allclose(shares.T, expected, rtol=1e-12)


@pytest.mark.parametrize("scaler", [None, MinMaxScaler(), StandardScaler()], ids=str)
@pytest.mark.parametrize("kinds", [["normal"], ["levels"], KINDS], ids=len)
def test_a_regression_has_the_same_bits_alone_and_among_siblings(kinds, scaler):
    X, _ = table_of(kinds, 1900, 30)
    y = np.random.default_rng(0).normal(size=len(X))
    kernel = kernel_of(KNeighborsRegressor(), X, y, list(KFold(3).split(X)), scaler)
    masks = children_of(9, 30)
    alone = [kernel(mask[None], carry_on)[0] for mask in masks]
    assert np.array_equal(kernel(masks, carry_on), alone)


def test_more_columns_than_are_summed_in_one_run():
    X, y = table_of(["normal"], 60, 2500)
    train, test = np.arange(40), np.arange(40, 60)
    kernel = kernel_of(KNeighborsClassifier(), X, y, [(train, test)], need=Need.PROBABILITIES)
    expected = knn_twin.probabilities(X[train], y[train], X[test], 5, 2, "uniform", 3)
    assert np.array_equal(kernel(np.ones((1, 2500), bool), carry_on)[0].T, expected)


class Trace:
    """What the kernel did for some masks, read from its calls and from the memory that it wrote."""

    UNWRITTEN = -(2**31)

    def __init__(self, X, y, masks, monkeypatch):
        kernel = kernel_of(KNeighborsClassifier(), X, y, list(KFold(5).split(X))[:1])
        kernel(masks[:1], carry_on)
        scratch, predict = kernel._idle[0], knn._predict
        scratch.selection.keys.fill(self.UNWRITTEN)
        scratch.shortlist.distances.fill(self.UNWRITTEN)
        self.orders = []

        def record(table, order, *rest):
            self.orders.append(order)
            predict(table, order, *rest)

        monkeypatch.setattr(knn, "_predict", record)
        kernel(masks, carry_on)
        self.most_measured = np.sum(scratch.shortlist.distances != self.UNWRITTEN)
        self.rows_sorted = np.sum(scratch.selection.keys != self.UNWRITTEN) // knn.LANES
        self.ended_in_16_bits = scratch.selection.best.min() < 0  # no float key is negative


def test_tidy_columns_are_searched_in_16_bits_and_in_groups(monkeypatch):
    trace = Trace(*table_of(["normal"], 3000, 20), np.ones((1, 20), bool), monkeypatch)
    assert trace.ended_in_16_bits
    assert trace.rows_sorted < 2400 / 4
    assert trace.most_measured < 20


@pytest.mark.parametrize("kind", ["heavy tails", "outliers"])
def test_a_few_huge_values_leave_few_rows_to_measure_exactly(kind, monkeypatch):
    X, y = table_of(["normal"], 3000, 20)
    X[600:, 0] = column_of(kind, 2400, np.random.default_rng(0))
    trace = Trace(X, y, np.ones((1, 20), bool), monkeypatch)
    assert not trace.ended_in_16_bits
    assert trace.most_measured < 20


def test_a_long_table_is_sorted_along_a_dominant_column(monkeypatch):
    X, y = table_of(["normal"], 3000, 20)
    X[:, 7] *= 100
    trace = Trace(X, y, np.vstack([np.ones(20, bool), np.arange(20) != 7]), monkeypatch)
    assert {order.axis for order in trace.orders} == {7, UNSORTED}


def test_copies_in_a_subset_are_searched_once(monkeypatch):
    X, y = table_of(["normal"], 3000, 20)
    X[:, :3] = X[:, :3] > 0
    (order,) = Trace(X, y, np.arange(20)[None] < 3, monkeypatch).orders
    assert (order.train.size, order.queries.size) == (8 * 5, 8)


def test_children_reuse_their_parents_distances(monkeypatch):
    assert not Trace(*table_of(["normal"], 1000, 30), children_of(6, 30), monkeypatch).orders
