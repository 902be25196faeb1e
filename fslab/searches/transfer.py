"""The eight transfer functions of Mirjalili and Lewis (2013), which turn a velocity into a bit.

An S-shaped one gives the probability that the bit is 1, and a V-shaped one that it flips.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from fslab.jit import inline, jit
from fslab.searches.settings import OneOf

# Kernels take a function by its number, since numba cannot cache one that takes a function.
S1, S2, S3, S4, V1, V2, V3, V4 = range(8)
TRANSFERS = {"s1": S1, "s2": S2, "s3": S3, "s4": S4, "v1": V1, "v2": V2, "v3": V3, "v4": V4}
TRANSFER_NAME = OneOf(TRANSFERS)


@inline
def sigmoid(x: float) -> float:
    return 1 / (1 + np.exp(-x))


@inline
def _curve(v: float, transfer: int) -> float:
    if transfer == S1:
        return sigmoid(2 * v)
    if transfer == S2:
        return sigmoid(v)
    if transfer == S3:
        return sigmoid(v / 2)
    if transfer == S4:
        return sigmoid(v / 3)
    if transfer == V1:
        return abs(math.erf(math.sqrt(math.pi) / 2 * v))
    if transfer == V2:
        return abs(math.tanh(v))
    if transfer == V3:
        return abs(v) / math.sqrt(1 + v * v)
    return abs(2 / math.pi * math.atan(math.pi / 2 * v))


@inline
def next_bit(v: float, bit: bool, transfer: int, u: float) -> bool:
    """For kernels: what `bit` becomes at the velocity `v`, given the uniform draw `u`."""
    happens = u < _curve(v, transfer)
    return happens if transfer in (S1, S2, S3, S4) else bit != happens


def probability(velocity: ArrayLike, transfer: str) -> np.ndarray:
    """The function "s1" to "s4" or "v1" to "v4", at each velocity."""
    values = np.asarray(velocity, float)
    return _probabilities(values.flatten(), _number(transfer)).reshape(values.shape)


def binarize(
    velocity: ArrayLike, masks: ArrayLike, transfer: str, rng: np.random.Generator
) -> np.ndarray:
    """The masks that follow `masks` at this velocity. An S-shaped function ignores the old bits."""
    values, bits = np.broadcast_arrays(np.asarray(velocity, float), np.asarray(masks, bool))
    new = _next_bits(values.flatten(), bits.flatten(), _number(transfer), rng.random(values.size))
    return new.reshape(values.shape)


def _number(transfer: str) -> int:
    if transfer not in TRANSFER_NAME:
        raise ValueError(f"transfer must be {TRANSFER_NAME}, not {transfer!r}.")
    return TRANSFERS[transfer]


@jit
def _probabilities(values: np.ndarray, transfer: int) -> np.ndarray:
    for i in range(len(values)):
        values[i] = _curve(values[i], transfer)
    return values


@jit
def _next_bits(values: np.ndarray, bits: np.ndarray, transfer: int, u: np.ndarray) -> np.ndarray:
    for i in range(len(values)):
        bits[i] = next_bit(values[i], bits[i], transfer, u[i])
    return bits
