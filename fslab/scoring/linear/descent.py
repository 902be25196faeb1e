"""L2-penalised logistic regression, by L-BFGS that starts from a Hessian where one repays its cost.

It minimises sum(weight * log loss) + sum(penalty * coefficient ** 2) / 2. Each output has a Hessian
that ignores the other outputs. A fit starts from the last one in its workspace, and from that one's
Hessians, which are renewed once slow steps have cost as much as that would.
"""

from typing import NamedTuple

import numpy as np

from fslab.jit import inline, jit_compact, subroutine
from fslab.scoring.linear.algebra import PAD, TILE, add_cross_products, factor, padded_zeros, solve
from fslab.scoring.linear.likelihood import Labels, Rows, log_loss
from fslab.simd import fma, lane_sum, load, splat, store

MEMORY = 8  # L-BFGS's pairs of a step and the gradient's change
MAX_STEPS = 400
MAX_HESSIAN_CELLS = 1 << 22
MIN_PENALTY = 1e-5  # of a column's curvature; under it, float32 cannot resolve collinear columns
ROUNDING = 16  # epsilons: a smaller share of the objective, or of a Hessian's diagonal, is noise

# Errors allowed, in multiples of the tolerance. scikit-learn's own are several times larger.
LOGIT_ERROR = 5  # as a root mean square
COEFFICIENT_ERROR = 1000  # in the worst case, which is one that only the penalty pins down

# A step must give this share of the fall that its slope promises (Armijo's rule), or it shrinks.
LEAST_FALL, SHRINKAGE, SHORTEST_STEP = 1e-4, 0.25, 1e-12
# A step is slow if it leaves this share of the decrement, with one output and with several.
SLOW_BINARY, SLOW_MULTINOMIAL = 0.05, 0.3
STEPS_LOST = 4  # by new Hessians for several outputs, as the pairs knew how those interact
STEPS_SAVED = 10  # by a fit's first Hessians, at a guess

# The places of a workspace's vectors.
_COEFFICIENTS, _GRADIENT, _DIRECTION, _STEPS = range(4)
_CHANGES = _STEPS + MEMORY


class Workspace(NamedTuple):
    rows: Rows
    vectors: np.ndarray  # (places, outputs, padded variables)
    shares: np.ndarray  # (MEMORY,) of each pair in the direction
    factors: np.ndarray  # (outputs, variables, padded variables), of the Hessians
    price: float  # of those, in steps

    @property
    def coefficients(self) -> np.ndarray:
        """A view, of shape (outputs, variables)."""
        return self.vectors[_COEFFICIENTS, :, : self.rows.design.shape[1]]


def make_workspace(design: np.ndarray, n_outputs: int) -> Workspace:
    n_tiles, size, _ = design.shape
    by_row = np.empty((2, n_outputs, n_tiles * TILE), design.dtype)
    has_room = n_outputs * size**2 <= MAX_HESSIAN_CELLS
    return Workspace(
        Rows(design, logits=by_row[0], curvatures=by_row[1]),
        padded_zeros(_CHANGES + MEMORY, n_outputs, size),
        np.zeros(MEMORY),
        padded_zeros(n_outputs, size if has_room else 1, size),
        _hessian_price(n_tiles, size) + STEPS_LOST * (n_outputs > 1) if has_room else np.inf,
    )


def _hessian_price(n_tiles: int, size: int) -> float:
    """Both costs are counted in products of two of a tile's variables."""
    exponentials, factoring = 20, size**3 / 100
    return (n_tiles * size**2 / 2 + factoring) / (n_tiles * (2 * size + exponentials))


@jit_compact
def fit(work: Workspace, labels: Labels, penalties: np.ndarray, tolerance: float) -> float:
    """Leave the optimum's coefficients and logits in `work`. Returns its objective, or NaN."""
    vectors, n_outputs = work.vectors, work.vectors.shape[1]
    slow = SLOW_BINARY if n_outputs == 1 else SLOW_MULTINOMIAL
    noise = ROUNDING * np.finfo(work.rows.design.dtype).eps
    has_hessians = work.factors[0, 0, 0] > 0
    loss = _objective(work, labels, penalties)
    if not loss < labels.null_loss:  # the start is worse than none
        _combine(vectors, _COEFFICIENTS, 0.0, _COEFFICIENTS, 0.0)
        for output in range(n_outputs):
            vectors[_COEFFICIENTS, output, 0] = labels.intercepts[output]
        loss, has_hessians = _objective(work, labels, penalties), False

    are_own, age, n_pairs = False, 0, 0  # whether the Hessians are this fit's, and steps since
    curvature, last_decrement = labels.null_loss, np.inf
    for _ in range(MAX_STEPS):
        age += 1
        decrement = _find_direction(work, penalties, n_pairs, 0.0 if has_hessians else curvature)
        # Another fit's Hessians may see curvature where these rows have none.
        if decrement <= loss * (LOGIT_ERROR * tolerance) * (LOGIT_ERROR * tolerance) and (
            are_own or _is_pinned(vectors, penalties, COEFFICIENT_ERROR * tolerance)
        ):
            return loss
        is_slow = decrement > slow * last_decrement
        if (is_slow and age > work.price) or (not has_hessians and age + STEPS_SAVED > work.price):
            if not _factor_hessians(work, penalties, noise):
                break
            has_hessians, are_own, age, n_pairs = True, True, 0, 0
            decrement = _find_direction(work, penalties, n_pairs, 0.0)
        last_decrement = decrement

        step, change = _STEPS + n_pairs % MEMORY, _CHANGES + n_pairs % MEMORY
        _combine(vectors, change, 0.0, _GRADIENT, -1.0)
        length, loss = _line_search(work, labels, penalties, loss * (1 + noise), decrement)
        if not length:
            break
        _combine(vectors, change, 1.0, _GRADIENT, 1.0)
        _combine(vectors, step, 0.0, _DIRECTION, -length)
        agreement = _dot(vectors, step, change)
        if agreement > 0:
            n_pairs, curvature = n_pairs + 1, _dot(vectors, change, change) / agreement
        else:
            n_pairs = 0
    work.factors[0, 0, 0] = 0.0
    return np.nan


@subroutine
def _objective(work: Workspace, labels: Labels, penalties: np.ndarray) -> float:
    """It also sets the gradient, and the rows' logits and curvatures."""
    coefficients, gradient = work.vectors[_COEFFICIENTS], work.vectors[_GRADIENT]
    penalty = 0.0
    for output in range(gradient.shape[0]):
        for variable in range(penalties.size):
            coefficient = coefficients[output, variable]
            slope = gradient[output, variable] = penalties[variable] * coefficient
            penalty += slope * coefficient / 2
    return penalty + log_loss(work.rows, labels, coefficients, gradient)


@inline
def _line_search(
    work: Workspace, labels: Labels, penalties: np.ndarray, loss: float, decrement: float
) -> tuple[float, float]:
    """Move against the direction. Returns how far, or 0 if nothing helps, and the objective."""
    length, moved = 1.0, 0.0
    while length > SHORTEST_STEP:
        _combine(work.vectors, _COEFFICIENTS, 1.0, _DIRECTION, moved - length)
        new_loss = _objective(work, labels, penalties)
        if new_loss <= loss - LEAST_FALL * length * decrement:
            return length, new_loss
        length, moved = length * SHRINKAGE, length
    return 0.0, loss


@inline
def _factor_hessians(work: Workspace, penalties: np.ndarray, floor: float) -> bool:
    """Returns whether the precision was enough."""
    size = penalties.size
    for output in range(work.factors.shape[0]):
        hessian = work.factors[output]
        for at in range(0, hessian.size, PAD):
            store(hessian, at, splat(0.0, PAD))
        for variable in range(size):
            hessian[variable, variable] = penalties[variable]
        add_cross_products(work.rows.design, work.rows.curvatures[output], hessian)
        if not factor(hessian, size, size, floor) > 0:
            return False
    return True


@subroutine
def _find_direction(work: Workspace, penalties: np.ndarray, n_pairs: int, guess: float) -> float:
    """L-BFGS's two loops (Nocedal 1980). Returns gradient . direction, the Newton decrement.

    They start from a `guess` of the loss's curvature or, if that is 0, from the Hessians.
    """
    vectors, direction = work.vectors, work.vectors[_DIRECTION]
    oldest = n_pairs - MEMORY if n_pairs > MEMORY else 0
    _combine(vectors, _DIRECTION, 0.0, _GRADIENT, 1.0)
    for pair in range(n_pairs - 1, oldest - 1, -1):
        step, change = _STEPS + pair % MEMORY, _CHANGES + pair % MEMORY
        share = _dot(vectors, step, _DIRECTION) / _dot(vectors, step, change)
        work.shares[pair % MEMORY] = share
        _combine(vectors, _DIRECTION, 1.0, change, -share)

    for output in range(direction.shape[0]):
        if guess:
            for variable in range(penalties.size):
                direction[output, variable] /= guess + penalties[variable]
        else:
            solve(work.factors[output], penalties.size, direction[output])
    if direction.shape[0] > 1:
        _centre(direction)

    for pair in range(oldest, n_pairs):
        step, change = _STEPS + pair % MEMORY, _CHANGES + pair % MEMORY
        share = _dot(vectors, change, _DIRECTION) / _dot(vectors, step, change)
        _combine(vectors, _DIRECTION, 1.0, step, work.shares[pair % MEMORY] - share)
    return _dot(vectors, _GRADIENT, _DIRECTION)


@inline
def _centre(direction: np.ndarray) -> None:
    """Make each variable sum to zero over the outputs, as it does at the optimum."""
    n_outputs, width = direction.shape
    for first in range(0, width, PAD):
        total = splat(0.0, PAD)
        for at in range(first, direction.size, width):
            total = total + load(direction, at, PAD)
        for at in range(first, direction.size, width):
            store(direction, at, load(direction, at, PAD) - total / n_outputs)


@inline
def _is_pinned(vectors: np.ndarray, penalties: np.ndarray, error: float) -> bool:
    """Whether the penalty alone holds the coefficients to within `error` of the optimum."""
    total = 0.0
    for output in range(vectors.shape[1]):
        for variable in range(1, penalties.size):
            distance = vectors[_GRADIENT, output, variable] / penalties[variable]
            total += distance * distance
    return total <= error * error


@subroutine
def _dot(vectors: np.ndarray, a: int, b: int) -> float:
    length, sums = vectors.shape[1] * vectors.shape[2], splat(0.0, PAD)
    for at in range(0, length, PAD):
        sums = fma(load(vectors, a * length + at, PAD), load(vectors, b * length + at, PAD), sums)
    return lane_sum(sums)


@subroutine
def _combine(vectors: np.ndarray, a: int, a_factor: float, b: int, b_factor: float) -> None:
    """vectors[a] = a_factor * vectors[a] + b_factor * vectors[b]."""
    length = vectors.shape[1] * vectors.shape[2]
    for at in range(0, length, PAD):
        kept = load(vectors, a * length + at, PAD) * a_factor
        store(vectors, a * length + at, fma(load(vectors, b * length + at, PAD), b_factor, kept))
