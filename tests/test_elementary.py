import numpy as np
from numba import njit

from fslab.scoring.elementary import exp, exp_array, log, log_array
from fslab.simd import load, store


def test_double_precision_agrees_with_numpy():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(7, 333)) * 10.0 ** rng.integers(-8, 3, size=333)
    assert (np.abs(exp_array(x) / np.exp(x) - 1) < 5e-16 * (1 + np.abs(x))).all()
    np.testing.assert_allclose(log_array(np.exp(x)), np.log(np.exp(x)), rtol=1e-15)
    assert (exp_array(0.0), log_array(1.0)) == (1, 0)


def test_exp_saturates_and_passes_gaps_on():
    tiny, huge, gap = exp_array([-np.inf, 1e9, np.nan])
    assert 0 < tiny < 1e-300 and 1e300 < huge < np.inf and np.isnan(gap)


def test_single_precision_agrees_with_numpy():
    @njit
    def both(x, exps, logs):
        for first in range(0, len(x), 8):
            store(exps, first, exp(load(x, first, 8)))
            store(logs, first, log(load(exps, first, 8)))

    x = np.linspace(-20, 20, 800, dtype=np.float32)
    exps, logs = np.empty_like(x), np.empty_like(x)
    both(x, exps, logs)
    np.testing.assert_allclose(exps, np.exp(x.astype(float)), rtol=3e-6)
    np.testing.assert_allclose(logs, np.log(exps.astype(float)), rtol=4e-7)
