from contextlib import suppress
from itertools import combinations, product

import numpy as np
import pytest
from search_twins import TWINS, wolves
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

from fslab import WrapperSelector, load_dataset
from fslab.limits import Limits
from fslab.objective import Objective, StopSearch
from fslab.searches import IGWO, SEARCHES

WIDTH = 41
PAIR_EFFECTS = np.random.default_rng(0).normal(size=(WIDTH, WIDTH))


def rugged(mask):
    """A score with many local optima, in steps fine enough for the size penalty to matter."""
    return 0.6 + PAIR_EFFECTS[np.ix_(*[np.flatnonzero(mask)] * 2)].sum() / 4000


class ShuffledRankings:
    n_rows = 1000
    guide = None

    def order(self, name):
        return np.random.default_rng(list(name.encode())).permutation(WIDTH)


def run(search, score, width, seed=0, budget=None, **limits):
    """The objective after the search, and the subsets that were scored, in order."""
    scored = []

    def score_all(masks, checkpoint):
        scored.extend(tuple(np.flatnonzero(mask)) for mask in masks)
        return np.array([score(mask) for mask in masks])

    rng = np.random.default_rng(seed)
    objective = Objective(
        score_all, Limits(width, **limits), rng, search.penalty_for(width), None, budget
    )
    objective.rankings = ShuffledRankings()
    with suppress(StopSearch):
        search.run(objective, rng)
    objective.finish()
    return objective, scored


def assert_follows(search, twin, seed):
    asked = {}

    def fitness(mask, beta=search.size_penalty):
        if not mask.any():
            return np.inf
        asked[tuple(np.flatnonzero(mask))] = None
        return (1 - beta) * (1 - rugged(mask)) + beta * mask.sum() / WIDTH

    twin(fitness, WIDTH, search.n_agents, search.n_iterations, np.random.default_rng(seed))
    objective, scored = run(search, rugged, WIDTH, seed)
    assert scored == list(asked)
    best = min(fitness(np.isin(np.arange(WIDTH), subset)) for subset in scored)
    assert objective.best_fitness == pytest.approx(best, abs=1e-15)


@pytest.mark.parametrize("name", TWINS)
@pytest.mark.parametrize(("seed", "n_agents"), [(0, 5), (1, 8)])
def test_search_scores_the_same_subsets_as_its_twin(name, seed, n_agents):
    assert_follows(SEARCHES[name](n_agents=n_agents, n_iterations=60), TWINS[name], seed)


@pytest.mark.parametrize("on", [None, "disturb", "random_a", "oscillate", "moving_weight"])
def test_each_switch_of_igwo_works_alone(on):
    switches = {name: name == on for name in ("disturb", "random_a", "oscillate", "moving_weight")}
    assert_follows(IGWO(6, 30, **switches), wolves(**switches), seed=2)


@pytest.mark.parametrize("name", TWINS)
def test_names_give_their_papers_settings(name):
    search = SEARCHES[name]()
    paper_b = name in ("igwo", "gwo", "woa", "mvo", "cs", "sa", "ga")
    assert (search.n_agents, search.n_iterations) == ((30, 100) if paper_b else (5, 70))
    assert search.size_penalty == (0 if paper_b and name != "igwo" else 0.01)


def test_exhaustive_scores_each_allowed_subset_once():
    limits = {"largest": 5, "keep": [1], "groups": [[2, 4], [5, 6, 7]]}
    _, scored = run(SEARCHES["exhaustive"](), rugged, 9, **limits)
    allowed = [
        tuple(np.flatnonzero(bits))
        for bits in product([0, 1], repeat=9)
        if bits[1] and sum(bits) <= 5 and bits[2] == bits[4] and bits[5] == bits[6] == bits[7]
    ]
    assert sorted(scored) == sorted(allowed)


def test_exhaustive_reaches_both_size_limits():
    _, scored = run(SEARCHES["exhaustive"](), rugged, 7, smallest=2, largest=4)
    assert scored == [subset for size in (2, 3, 4) for subset in combinations(range(7), size)]


def test_sequential_ties_go_to_the_earliest_column():
    assert run(SEARCHES["forward"](), np.mean, 3)[1] == [
        (0,),
        (1,),
        (2,),
        (0, 1),
        (0, 2),
        (0, 1, 2),
    ]
    assert run(SEARCHES["backward"](), np.mean, 3)[1][-2:] == [(2,), (1,)]


def test_auto_scores_the_prefixes_of_two_rankings_and_then_climbs():
    def merged(orders):
        places = np.argsort(orders, axis=1)
        return np.argsort(-(1 / (3 + places)).sum(axis=0), kind="stable")

    def cost(subset):
        return 1 - rugged(np.isin(np.arange(WIDTH), list(subset))) + 0.0005 * len(subset)

    orders = [ShuffledRankings().order(name) for name in ("mrmr", "relieff", "trees", "nca")]
    pair, sizes = (merged(orders), orders[-1]), [*range(1, 9), 10, 12, 15, 18, 22, 27, 33, 41]
    expected = {frozenset(order[:size]) for order in pair for size in sizes}
    expected |= {frozenset(order[:1]) for order in orders}
    here, before = min(expected, key=cost), None
    while here != before:
        expected |= {here ^ {unit} for unit in {*merged(pair)[:40], *here}} - {frozenset()}
        if len(here) == 1:  # it cannot shrink, so it swaps
            expected |= {frozenset([unit]) for unit in merged(pair)[:40]}
        here, before = min(expected, key=cost), here
    objective, scored = run(SEARCHES["auto"](), rugged, WIDTH)
    assert set(map(frozenset, scored)) == expected and len(expected) > 100
    assert set(np.flatnonzero(objective.best_mask)) == here


def test_with_a_budget_auto_leaves_the_hill_that_the_rankings_led_to():
    favoured = ShuffledRankings().order("nca")[:8]

    def score(mask):
        """Each favoured unit helps a little, but it is far better to have only the last two."""
        return (
            0.9 if list(mask[favoured]) == [0] * 6 + [1, 1] else 0.5 + 0.02 * mask[favoured].sum()
        )

    assert run(SEARCHES["auto"](), score, WIDTH)[0].best.score < 0.9
    assert run(SEARCHES["auto"](), score, WIDTH, budget=20_000)[0].best.score == 0.9


def test_exhaustive_refuses_sixty_columns_before_scoring():
    with pytest.raises(ValueError, match="too many subsets"):
        run(SEARCHES["exhaustive"](), pytest.fail, 60)


def test_floating_takes_back_a_column_that_forward_is_stuck_with():
    table = {(0,): 0.6, (0, 1): 0.65, (0, 1, 2): 0.7, (1, 2): 0.9}

    def score(mask):
        return table.get(tuple(np.flatnonzero(mask)), 0.5)

    assert list(run(SEARCHES["forward"](), score, 4)[0].best_mask) == [1, 1, 1, 0]
    assert list(run(SEARCHES["floating"](), score, 4)[0].best_mask) == [0, 1, 1, 0]


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("model", [KNeighborsClassifier(algorithm="kd_tree"), Ridge()])
def test_sequential_searches_pick_what_scikit_learn_picks(direction, model):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(60, 7))
    y, cv = 1 * (X[:, 5] + X[:, 2] * X[:, 3] + rng.normal(size=60) > 0), KFold(3)
    theirs = SequentialFeatureSelector(model, n_features_to_select=3, direction=direction, cv=cv)
    ours = WrapperSelector(model, direction, cv=cv, n_features=3)
    assert list(ours.fit(X, y).support_) == list(theirs.fit(X, y).support_)


@pytest.mark.parametrize("dataset", ["m_of_n", "exactly"])
@pytest.mark.parametrize("name", ["hbgepso", "hbepsog", "epso", "bda", "exhaustive", "auto"])
def test_good_searches_find_the_planted_subset(dataset, name):
    X, y = load_dataset(dataset)
    search = SEARCHES[name](n_agents=20) if name in TWINS else name
    selector = WrapperSelector(KNeighborsClassifier(), search, cv=2, random_state=0).fit(X, y)
    assert list(selector.get_feature_names_out()) == ["f1", "f3", "f5", "f7", "f9", "f11"]
