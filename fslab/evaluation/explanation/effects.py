"""How the final model's answer moves with each chosen column: its partial dependence."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.inspection import partial_dependence
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from fslab.evaluation.explanation.parts import cut, draw
from fslab.problem import Problem
from fslab.problem.columns import TEXT
from fslab.scoring.models import fit_weighted, weight_parameter
from fslab.selectors.wrapper import WrapperSelector

TRAINING_ROWS = 10_000
SVM_TRAINING_ROWS = 2_000
AVERAGED_ROWS = 200
QUANTILES = np.linspace(0.05, 0.95, 7)
MOST_CATEGORIES = 8
COMMON_GAPS = 0.02  # from this share of the rows, a gap has an effect worth showing


class Effect(NamedTuple):
    """The model's mean answer when every row is given each of `values` in turn."""

    values: list  # the user's own cells: rising numbers or times, or the commonest categories
    places: np.ndarray  # those as floats
    answers: np.ndarray
    gap_answer: float | None  # the same for a gap, where gaps are common
    n_categories: int  # 0 for numbers and times
    label: Any  # the class that the answers speak of; None for regression


class Effects(NamedTuple):
    columns: dict[str, Effect]
    are_chances: bool  # if not, the answers are predictions, or an SVM's decision values
    sampled_rows: int | None


def find_effects(problem: Problem, selector: WrapperSelector, explained: np.ndarray) -> Effects:
    """Of more than two classes, a column's effect is on the one that it moves most."""
    chosen = np.flatnonzero(selector.support_)
    n_rows = SVM_TRAINING_ROWS if selector.family_ == "svm" else TRAINING_ROWS
    # A model without weights would take a sample's many rare events at face value.
    takes_weights = bool(weight_parameter(selector.model_))
    part = cut(problem, chosen, draw(problem, np.arange(problem.shape[0]), n_rows, takes_weights))
    labels, y = _outputs(part)
    model, rows = _by_row_number(selector.model_, part), np.arange(part.shape[0])
    X = np.tile(rows[:, None], len(chosen)).astype(float)
    averaged, weights = draw(part, rows, AVERAGED_ROWS)
    if part.weights is not None:
        weights = weights * part.weights[averaged]

    effects = {}
    with config_context(transform_output="default", skip_parameter_validation=True):
        fit_weighted(model, X, y, part.weights)
        for at in np.searchsorted(chosen, explained).tolist():
            cells, numbers = part.typed.iloc[:, at], part.numbers[:, at]
            is_text = part.kinds[at] == TEXT or cells.dtype.kind == "b"
            grid = _typical_rows(numbers, is_text)
            answers = partial_dependence(
                model, X[averaged], [at], custom_values={at: grid}, sample_weight=weights
            )["average"]
            moved, known = np.ptp(answers, axis=1).argmax(), ~np.isnan(numbers[grid])
            effects[str(cells.name)] = Effect(
                values=cells.iloc[grid[known]].tolist(),
                places=numbers[grid[known]],
                answers=answers[moved, known],
                gap_answer=None if known.all() else float(answers[moved, -1]),
                n_categories=cells.nunique() if is_text else 0,
                label=labels[moved],
            )
    sampled = n_rows if len(rows) < problem.shape[0] else None
    return Effects(effects, hasattr(model, "predict_proba"), sampled)


def _outputs(problem: Problem) -> tuple[list, np.ndarray]:
    """The class behind each of the model's outputs, and the target that makes it so.

    Two classes have one output: for 1 or True, or else for the rarer.
    """
    if problem.classes is None:
        return [None], problem.targets
    classes = problem.classes.tolist()
    if len(classes) > 2:
        return classes, problem.targets
    event = 1 if classes == [0, 1] else int(np.average(problem.targets, 0, problem.weights) <= 0.5)
    return [classes[event]], problem.targets == event


def _by_row_number(model: Pipeline, problem: Problem) -> Pipeline:
    """The model, for a table in which each cell is the number of the row to take it from.

    So scikit-learn varies text, times and gaps as it does numbers, and the table is encoded once.
    """
    encoded, sources = problem.encoded

    def look_up(rows: np.ndarray) -> np.ndarray:
        return np.take_along_axis(encoded, rows.astype(int)[:, sources], axis=0)

    return Pipeline([("look_up", FunctionTransformer(look_up)), *clone(model).steps[1:]])


def _typical_rows(numbers: np.ndarray, is_text: bool) -> np.ndarray:
    """A row for each of a column's typical values, and then one with a gap if those are common."""
    gaps = np.isnan(numbers)
    counts = pd.Series(numbers).value_counts().sort_index()
    values = counts.index.to_numpy()
    if is_text:
        values = counts.nlargest(MOST_CATEGORIES).index.to_numpy()
    elif len(values) > len(QUANTILES):
        bulk = np.unique(np.nanquantile(numbers, QUANTILES, method="nearest"))
        # Where nearly every row has one value, the others are what there is to see.
        spread = np.quantile(values, np.linspace(0, 1, len(QUANTILES)), method="nearest")
        values = bulk if len(bulk) > 1 else spread
    rows = [np.argmax(numbers == value) for value in values]
    if gaps.any() and (gaps.mean() >= COMMON_GAPS or len(values) < 2):
        rows.append(gaps.argmax())
    return np.array(rows)
