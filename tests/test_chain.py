import pickle
import tracemalloc

import numpy as np
import pytest
import twins_filters as twin
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_score, train_test_split
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from fslab import MKMC, MRMR, TMKMCRIGWO, load_dataset
from fslab.problem import make_problem
from fslab.searches import EPSO, IGWO
from fslab.selectors.chain import candidate_count


def chain(random_state=0, **settings):
    return TMKMCRIGWO(random_state, **{"search": IGWO(6, 5), **settings})


def planted(n=60, d=1200):
    """Columns 5, 17 and the last tell three classes apart."""
    X, y = np.random.default_rng(0).normal(size=(n, d)), np.arange(n) % 3
    X[:, [5, 17, -1]] += 4 * np.eye(3)[y]
    return X, y


def test_candidate_count():
    expected = {5: 5, 1000: 1000, 1001: 100, 5469: 100, 5920: 108, 7129: 130, 11225: 200}
    assert {dim: candidate_count(dim) for dim in expected} == expected


def test_candidates_are_relieffs_best_of_mkmcs_picks():
    X, y = planted()
    first = np.argsort(MKMC(250).fit(X, y).ranking_)[:250]
    second = first[np.argsort(-twin.relieff(X[:, first], y, 10))[:100]]
    fitted = chain().fit(X, y)
    assert_array_equal(fitted.candidates_, second)
    assert set(second[:3]) == {5, 17, 1199}
    assert set(fitted.get_support(True)) == set(second[fitted.wrapper_.support_])


def test_one_filter_passes_on_k_columns():
    X, y = planted()
    for name, order in [
        ("mrmr", np.argsort(MRMR(7).fit(X, y).ranking_)),
        ("mkmc", np.argsort(MKMC(7).fit(X, y).ranking_)),
        ("relieff", np.argsort(-twin.relieff(X, y, 10))),
    ]:
        fitted = chain(filters=[name], n_candidates=7, search=EPSO(4, 3)).fit(X, y)
        assert_array_equal(fitted.candidates_, order[:7])


def test_without_filters_the_candidates_are_drawn_or_all():
    X, y = planted()
    a, b, c = (chain(seed, filters=()).fit(X, y).candidates_ for seed in (0, 0, 1))
    assert len(set(a)) == 100 and set(a) == set(b) != set(c)
    assert_array_equal(chain(filters=(), n_candidates="all").fit(X, y).candidates_, range(1200))
    with pytest.warns(UserWarning, match="n_candidates=30 exceeds"):
        assert len(chain(n_candidates=30).fit(X[:, :20], y).candidates_) == 20


def test_grid_and_score_are_scikit_learns():
    X, y = load_dataset("hepatitis")
    splits = list(StratifiedKFold(4, shuffle=True, random_state=1).split(X, y))
    fitted = chain(cv=iter(splits)).fit(X, y)
    scaled = minmax_scale(X.fillna(X.mean()))

    def accuracy(table, C, gamma):
        return cross_val_score(SVC(C=C, gamma=gamma / table.shape[1]), table, y, cv=splits).mean()

    grid = [{"C": C, "gamma": gamma} for C in (1, 8, 32) for gamma in (0.25, 1, 4)]
    best = max(grid, key=lambda params: accuracy(scaled, **params))
    assert fitted.wrapper_.compiled_ and fitted.best_params_ == best != grid[0]
    assert fitted.cv_score_ == pytest.approx(accuracy(scaled[:, fitted.support_], **best))
    expected = 0.99 * (1 - fitted.cv_score_) + 0.01 * fitted.support_.mean()
    assert fitted.fitness_ == pytest.approx(expected)


def test_the_first_of_equal_grid_points_wins():
    X, y = planted(d=20)
    fitted = chain(n_candidates=3, C_grid=[8, 32], gamma_grid=[1, 2]).fit(X + 9 * y[:, None], y)
    assert fitted.best_params_ == {"C": 8, "gamma": 1}


def test_new_rows_are_prepared_by_the_training_rows_alone():
    X, y = load_dataset("automobile")
    train, test, y_train, y_test = train_test_split(X, y, random_state=0)
    fitted = pickle.loads(pickle.dumps(chain().fit(train, y_train)))
    known, new = (
        make_problem(train, y_train).coder(part)[:, fitted.support_] for part in (train, test)
    )
    low, span, means = (
        np.nanmin(known, 0),
        np.nanmax(known, 0) - np.nanmin(known, 0),
        np.nanmean(known, 0),
    )
    known, new = ((np.where(np.isnan(part), means, part) - low) / span for part in (known, new))
    C, gamma = fitted.best_params_.values()
    expected = SVC(C=C, gamma=gamma / len(low)).fit(known, y_train).predict(new)
    assert_array_equal(fitted.predict(test), expected)
    assert fitted.predict(test.iloc[:1]) == expected[0]
    assert fitted.score(test, y_test) == np.mean(expected == y_test)
    kept = fitted.set_output(transform="pandas").transform(test)
    assert kept.equals(test.loc[:, fitted.support_])
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(test.iloc[:, ::-1])


def test_the_default_search_keeps_a_few_planted_columns():
    fitted = TMKMCRIGWO(random_state=0).fit(*planted(d=30))
    assert fitted.cv_score_ > 0.97 and len(fitted.history_) == 101
    assert len({5, 17, 29} & set(fitted.get_support(True))) >= 2 and fitted.support_.sum() <= 10


def test_the_seed_decides_and_the_jobs_do_not():
    X, y = load_dataset("sonar")
    a, b, c = (chain(s, n_jobs=jobs).fit(X, y).support_ for s, jobs in [(0, 1), (0, 2), (1, 1)])
    assert a.tolist() == b.tolist() != c.tolist()


@pytest.mark.filterwarnings("ignore:The search was cut short")
def test_limits_are_passed_on():
    X, y = planted(d=20)
    capped = chain(max_evaluations=9, size_penalty=0).fit(X, y)
    assert capped.n_evaluations_ == 9 and capped.fitness_ == pytest.approx(1 - capped.cv_score_)
    assert chain(max_time=1e-6).fit(X, y).n_evaluations_ < chain().fit(X, y).n_evaluations_


def test_folds_shrink_on_tiny_data_and_honour_groups():
    X, y = planted(d=20)
    assert len(chain().fit(X, y).wrapper_.cv) == 10
    assert len(chain().fit(X[:9], y[:9]).wrapper_.cv) == 3
    groups = np.arange(60) // 12
    for cv in 10, GroupKFold(5):
        splits = chain(cv=cv).fit(X, y, groups).wrapper_.splits_
        assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)


def test_memory_follows_the_table():
    X, y = planted(d=20_000)
    X[0, 0] = np.nan
    chain().fit(*planted())
    tracemalloc.start()
    chain().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * X.nbytes


def test_bad_input_is_refused_by_name():
    X, y = planted(d=20)
    for settings, bad_X, bad_y, message in [
        ({}, X, X[:, 0], "continuous"),
        ({}, X, np.zeros(60), "one class"),
        ({}, X, y[1:], "inconsistent"),
        ({}, np.where(X > 3, np.inf, X), y, "infinity"),
        ({"filters": "mkmc"}, X, y, "filters must"),
        ({"filters": ["relief"]}, X, y, "filters must"),
        ({"n_candidates": 0}, X, y, "n_candidates"),
        ({"C_grid": ()}, X, y, "C_grid"),
        ({"max_time": -1}, X, y, "max_time"),
        ({"search": "wolf"}, X, y, "Unknown search"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            chain(**settings).fit(bad_X, bad_y)


def test_scikit_learn_checks():
    check_estimator(chain(search=IGWO(3, 2), C_grid=[1], gamma_grid=[1]), on_skip=None)


def test_cross_val_score_stratifies_it_as_a_classifier():
    assert cross_val_score(chain(), *load_dataset("wine"), cv=3).mean() > 0.85
