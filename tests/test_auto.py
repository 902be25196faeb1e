import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier

from fslab import SubsetScorer, WrapperSelector, load_dataset
from fslab.filters.nca import nca_slope
from fslab.filters.rankings import consensus
from fslab.filters.trees import tree_importances


def chosen(X, y, **settings):
    return list(WrapperSelector(random_state=0, **settings).fit(X, y).get_support(indices=True))


def test_finds_columns_that_only_work_together():
    X = np.random.default_rng(0).uniform(-1, 1, size=(500, 40))
    assert chosen(X, X[:, [4, 17, 33]].prod(axis=1) > 0) == [4, 17, 33]


def test_a_size_limit_is_not_spent_on_copies():
    X = np.random.default_rng(0).normal(size=(500, 30))
    X[:, 20:] = X[:, [0]]
    picked = chosen(X, X[:, :3] @ [2, 1, 1] > 0, n_features=3)
    assert sorted(column * (column < 20) for column in picked) == [0, 1, 2]


def test_enumerates_when_the_budget_allows():
    X, y = load_dataset("glass")
    assert WrapperSelector("knn", random_state=0).fit(X, y).n_evaluations_ == 511
    assert (
        WrapperSelector("knn", random_state=0, max_evaluations=200).fit(X, y).n_evaluations_ == 200
    )


def test_ends_at_a_local_optimum_under_a_fixed_cost_per_column():
    X, y = load_dataset("ionosphere")
    splits = SubsetScorer(None, X, y).splits
    selector, scorer = (
        WrapperSelector("knn", cv=splits, random_state=0).fit(X, y),
        SubsetScorer(None, X, y),
    )
    masks = np.r_[[selector.support_], selector.support_ ^ np.eye(34, dtype=bool)]
    cost = -scorer(masks) / scorer.dummy_error() + 0.0005 * masks.sum(axis=1)
    assert cost.argmin() == 0
    assert selector.fitness_ == pytest.approx(cost[0] / (1 + 0.0005 * 34))
    assert scorer.dummy_error() == pytest.approx(126 * 225 / 351**2, rel=1e-3)


def test_consensus_by_hand():
    # Merits: 1/3 + 1/6, 1/4 + 1/5, 1/5 + 1/3, 1/6 + 1/4.
    assert list(consensus(np.array([0, 1, 2, 3]), np.array([2, 3, 1, 0]))) == [2, 0, 1, 3]


def test_nca_slope_is_the_gradient_of_the_odds_of_a_right_neighbour():
    rng = np.random.default_rng(0)
    X, labels, weights = rng.random((32, 3)), rng.integers(2, size=32), np.array([0.2, 0.1, 0.15])

    def odds(weights):
        nearness = np.exp(-abs(X[:, None] - X) @ weights) * ~np.eye(32, dtype=bool)
        return ((nearness * (labels[:, None] == labels)).sum(1) / nearness.sum(1)).mean()

    expected = [(odds(weights + step) - odds(weights - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    slope = nca_slope(np.array(X.T, np.float32, order="C"), labels, weights, np.arange(32))
    np.testing.assert_allclose(slope, expected, rtol=0.02, atol=2e-5)


def test_tree_importances_agree_with_scikit_learn():
    X, y = make_classification(300, 12, n_informative=4, n_classes=3, random_state=0)
    ours = tree_importances(np.ascontiguousarray(X.T), y, 500, np.random.default_rng(0))
    forest = ExtraTreesClassifier(300, max_features=4, min_samples_split=7, random_state=0).fit(
        X, y
    )
    theirs = np.mean([tree.tree_.compute_feature_importances(False) for tree in forest], axis=0)
    np.testing.assert_allclose(ours, theirs, atol=0.008)
