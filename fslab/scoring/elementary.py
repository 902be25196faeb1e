"""Exponentials and logarithms that give the same bits on every processor, unlike libm or NumPy.

`exp` and `log` take the vectors of `fslab.simd`, of float32 or float64, in jitted code.
`exp_array` and `log_array` take arrays, from Python.
"""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from fslab.jit import inline, jit_in_place
from fslab.simd import fma, load, maximum, minimum, store, view

_LANES = 4
_LN2 = 0.6931471805599453
# Terms of each series, by the precision's bits, after which the rest is lost in rounding.
_EXP_TERMS, _LOG_TERMS = {32: 7, 64: 12}, {32: 5, 64: 10}


def exp2_parts(x: Any) -> Any:
    """`power` and `excess`, with 2 ** x = power * (1 + excess), where that is a normal number."""


def exp(x: Any) -> Any:
    """e ** x, to a relative error of about (1 + |x|) epsilon. It saturates short of 0 and inf."""


def log(x: Any) -> Any:
    """The natural logarithm of positive, normal numbers, to a few epsilon."""


def _format_of(vector: Any) -> tuple[Any, Any, Any]:
    """A vector's type of float, the integer of the same width, and the float's limits."""
    real = np.dtype(f"float{vector.dtype.bitwidth}").type
    return real, np.dtype(f"int{vector.dtype.bitwidth}").type, np.finfo(real)


@inline
def _polynomial(x: Any, coefficients: Any) -> Any:
    """By Horner's rule, the highest power first."""
    total = fma(x, coefficients[0], coefficients[1])
    for term in range(2, len(coefficients)):
        total = fma(total, x, coefficients[term])
    return total


@overload(exp2_parts, jit_options={"forceinline": True})
def _exp2_parts(x: Any) -> Any:
    real, integer, limits = _format_of(x)
    digits, bias = limits.nmant, limits.maxexp - 1
    rounder = 1.5 * 2**digits  # adding it leaves the nearest integer in the low bits
    powers = np.cumprod(np.full(_EXP_TERMS[limits.bits], _LN2)).tolist()
    series = tuple(power / math.factorial(k) for k, power in enumerate(powers, 1))[::-1]

    def compute(x: Any) -> Any:
        rounded = x + rounder
        rest = (rounder - rounded) + x
        power = view((view(rounded, integer) + bias) << digits, real)
        return power, _polynomial(rest, series) * rest

    return compute


@overload(exp, jit_options={"forceinline": True})
def _exp(x: Any) -> Any:
    furthest = float(_format_of(x)[2].maxexp - 3)

    def compute(x: Any) -> Any:
        power, excess = exp2_parts(maximum(-furthest, minimum(furthest, x * (1 / _LN2))))
        return fma(power, excess, power)

    return compute


@overload(log, jit_options={"forceinline": True})
def _log(x: Any) -> Any:
    real, integer, limits = _format_of(x)
    digits, rounder = limits.nmant, 1.5 * 2**limits.nmant
    root_bits, rounder_bits = np.array([math.sqrt(0.5), rounder], real).view(integer).tolist()
    series = tuple(2 / (2 * k + 1) for k in range(_LOG_TERMS[limits.bits]))[::-1]

    def compute(x: Any) -> Any:
        # x = 2 ** exponent * mantissa, and log(mantissa) = 2 atanh(ratio), with a small ratio.
        bits = view(x, integer)
        exponent = (bits - root_bits) >> digits
        mantissa = view(bits - (exponent << digits), real)
        ratio = (mantissa - 1.0) / (mantissa + 1.0)
        whole = view(exponent + rounder_bits, real) - rounder
        return fma(whole, _LN2, ratio * _polynomial(ratio * ratio, series))

    return compute


def exp_array(values: Any) -> np.ndarray:
    return _map(values, is_log=False)


def log_array(values: Any) -> np.ndarray:
    return _map(values, is_log=True)


def _map(values: Any, is_log: bool) -> np.ndarray:
    size = np.size(values)
    padded = np.ones(size + -size % _LANES)
    padded[:size] = np.ravel(values)
    _map_in_place(padded, is_log)
    return padded[:size].reshape(np.shape(values))


@jit_in_place
def _map_in_place(values: np.ndarray, is_log: bool) -> None:
    for first in range(0, len(values), _LANES):
        x = load(values, first, _LANES)
        store(values, first, log(x) if is_log else exp(x))
