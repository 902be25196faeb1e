"""What a search's settings may be, and the transfer functions."""

from inspect import signature

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import erf, expit
from test_searches import WIDTH, rugged, run

from fslab import WrapperSelector, load_dataset
from fslab.searches import BGA, EPSO, SA, SEARCHES
from fslab.searches.particles import fly
from fslab.searches.transfer import TRANSFERS, binarize, probability

CURVES = {
    "s1": lambda v: expit(2 * v),
    "s2": expit,
    "s3": lambda v: expit(v / 2),
    "s4": lambda v: expit(v / 3),
    "v1": lambda v: abs(erf(np.sqrt(np.pi) / 2 * v)),
    "v2": lambda v: abs(np.tanh(v)),
    "v3": lambda v: abs(np.sin(np.arctan(v))),
    "v4": lambda v: abs(np.arctan(np.pi * v / 2) * 2 / np.pi),
}
SETTINGS = [
    (name, setting) for name in SEARCHES for setting in signature(SEARCHES[name]).parameters
]


@pytest.mark.parametrize(("name", "setting"), SETTINGS)
def test_every_setting_of_every_search_refuses_nonsense(name, setting):
    SEARCHES[name]().check_settings()
    for value in (-1, np.nan, np.inf, "95", [1]):
        with pytest.raises(ValueError, match=f"{setting} must be"):
            SEARCHES[name](**{setting: value}).check_settings()


@pytest.mark.parametrize(
    ("name", "setting"),
    [pair for pair in SETTINGS if pair[1] in ("crossover", "mutation", "discovery")],
)
def test_a_percentage_is_no_probability(name, setting):
    with pytest.raises(ValueError, match=f"{setting} must be a number from 0 to 1, not 95"):
        WrapperSelector(search=SEARCHES[name](**{setting: 95})).fit(*load_dataset("thyroid"))


def test_a_subclass_keeps_its_bases_limits_and_ranges_must_be_in_order():
    class Mine(BGA):
        pass

    for search in (Mine(crossover=95), Mine(n_agents=2.5), EPSO(w_min=1.0), SA(cold=1.0)):
        with pytest.raises(ValueError, match=type(search).__name__):
            search.check_settings()
    Mine(crossover=1, n_agents=np.int64(3)).check_settings()


@given(st.sampled_from(list(CURVES)), st.lists(st.floats(-30, 30), min_size=1, max_size=9))
def test_transfer_functions_set_or_flip_bits(name, velocity):
    velocity = np.array(velocity)
    odds, masks = CURVES[name](velocity), np.array([[True], [False]])
    assert probability(velocity, name) == pytest.approx(odds, abs=1e-12)
    happens = np.random.default_rng(0).random((2, len(velocity))) < odds
    expected = happens if name[0] == "s" else happens ^ masks
    assert (binarize(velocity, masks, name, np.random.default_rng(0)) == expected).all()


def test_a_v_shaped_swarm_at_rest_stays_where_it_is():
    start = np.array([[True, False, True, False]])
    masks, u = start.copy(), np.full((3, 1, 4), 0.1)
    fly(masks, np.zeros((1, 4)), start, 0, 0.9, 2.0, 2.0, 6.0, TRANSFERS["v2"], u)
    assert (masks == start).all()


@pytest.mark.parametrize("name", ["epso", "hbgepso", "hbepsog", "bba", "bda"])
def test_each_transfer_function_reaches_the_swarms(name):
    paths = {tuple(run(SEARCHES[name](transfer=shape), rugged, WIDTH)[1]) for shape in CURVES}
    assert len(paths) == 8
