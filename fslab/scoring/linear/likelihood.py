"""Logistic regression's loss, gradient and curvature, from one pass over a design.

Two classes have one *output*, the second's logit. More classes have an output each.
"""

from typing import Any, NamedTuple

import numpy as np

from fslab.jit import inline, subroutine
from fslab.scoring.elementary import exp, exp_array, log, log_array
from fslab.scoring.linear.algebra import TILE, add_products, padded_zeros
from fslab.simd import fma, item, lane_sum, load, maximum, store, where

FURTHEST_LOGIT = 40.0  # beyond it a probability is as good as 0, and products would be denormal


class Labels(NamedTuple):
    """A fold's targets. A held-out row has no weight, and gets its logits with the others."""

    indicators: np.ndarray  # (outputs, padded rows)
    weights: np.ndarray  # (padded rows,)
    intercepts: np.ndarray  # of the null model, which has no columns
    null_loss: float


class Rows(NamedTuple):
    """A design, whose first variable is the intercept's ones, and what the last pass found."""

    design: np.ndarray
    logits: np.ndarray  # (outputs, padded rows)
    curvatures: np.ndarray  # likewise: weight * probability * (1 - probability)


def make_labels(labels: np.ndarray, weights: np.ndarray, dtype: Any) -> tuple[np.ndarray, Labels]:
    """The classes that have any weight, and the targets of a model of those."""
    totals = np.bincount(labels, weights)
    classes = np.flatnonzero(totals)
    log_shares = log_array(totals[classes] / totals.sum())
    intercepts = np.diff(log_shares) if len(classes) == 2 else log_shares - log_shares.mean()
    outputs = classes[1:] if len(classes) == 2 else classes
    padded = padded_zeros(len(outputs) + 1, len(labels), dtype=dtype, multiple=TILE)
    padded[:-1, : len(labels)] = labels == outputs[:, None]
    padded[-1, : len(labels)] = weights
    null_loss = -float((totals[classes] * log_shares).sum())
    return classes, Labels(padded[:-1], padded[-1], intercepts, null_loss)


def probabilities(logits: np.ndarray) -> np.ndarray:
    """From (..., outputs, rows) logits to (..., classes, rows) probabilities."""
    if logits.shape[-2] == 1:
        second = 1 / (1 + exp_array(-logits))
        return np.concatenate([1 - second, second], axis=-2)
    odds = exp_array(logits - logits.max(axis=-2, keepdims=True).astype(float))
    return odds / odds.sum(axis=-2, keepdims=True)


@subroutine
def log_loss(rows: Rows, labels: Labels, coefficients: np.ndarray, gradient: np.ndarray) -> float:
    """The weighted log loss of (outputs, variables) coefficients. Adds its slope to `gradient`."""
    design, logits, curvatures = rows.design, rows.logits, rows.curvatures
    n_outputs, length = logits.shape
    loss = 0.0
    for tile in range(design.shape[0]):
        start = tile * TILE
        weights = load(labels.weights, start, TILE)
        for output in range(n_outputs):
            store(logits, output * length + start, _logits(design, tile, coefficients, output))

        # The odds are left where the curvatures will be.
        if n_outputs == 1:
            total, shortfall = _sigmoid(logits, labels.indicators, start, curvatures)
        else:
            total, shortfall = _softmax(logits, labels.indicators, start, curvatures)
        loss += lane_sum((log(total) + shortfall) * weights)

        shares = 1.0 / total
        for output in range(n_outputs):
            at = output * length + start
            chances = load(curvatures, at, TILE) * shares
            store(curvatures, at, chances * (1.0 - chances) * weights)
            misses = (chances - load(labels.indicators, at, TILE)) * weights
            add_products(design, tile, 0, misses, gradient[output])
    return loss


@inline
def _logits(design: np.ndarray, tile: int, coefficients: np.ndarray, output: int) -> Any:
    size, first = design.shape[1], output * coefficients.shape[1]
    sums = load(design, tile * size * TILE, TILE) * item(coefficients, first)
    for variable in range(1, size):
        cells = load(design, (tile * size + variable) * TILE, TILE)
        sums = fma(cells, item(coefficients, first + variable), sums)
    return sums


@inline
def _softmax(logits: np.ndarray, indicators: np.ndarray, start: int, odds: np.ndarray) -> Any:
    """Set a tile's odds of each class against the likeliest.

    Returns their total, and how far the true class's logit falls short of the likeliest's.
    """
    length, stop = logits.shape[1], logits.size
    top = load(logits, start, TILE)
    total = shortfall = top * 0.0
    for at in range(start, stop, length):
        top = maximum(top, load(logits, at, TILE))
    for at in range(start, stop, length):
        gap = top - load(logits, at, TILE)
        ratio = exp(maximum(0.0 - gap, -FURTHEST_LOGIT))
        store(odds, at, ratio)
        total = total + ratio
        shortfall = fma(load(indicators, at, TILE), gap, shortfall)
    return total, shortfall


@inline
def _sigmoid(logits: np.ndarray, indicators: np.ndarray, start: int, odds: np.ndarray) -> Any:
    """`_softmax` for one output, against a first class whose logit is 0."""
    logit = load(logits, start, TILE)
    ratio = exp(maximum(0.0 - abs(logit), -FURTHEST_LOGIT))
    store(odds, start, where(logit > 0.0, 1.0, ratio))
    return ratio + 1.0, maximum(logit, 0.0) - logit * load(indicators, start, TILE)
