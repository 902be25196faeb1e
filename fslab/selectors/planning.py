"""Before a search: which model it scores, on which rows, and which family's path guides it."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.svm import SVC, SVR

from fslab.filters.guides import LONG_TABLE, PATHS, Guide, candidates, trace_all
from fslab.jit.watch import clock
from fslab.limits import Limits
from fslab.objective import StopSearch
from fslab.problem import Problem
from fslab.scoring.backend import carry_on
from fslab.scoring.models import check_family, family_model, family_scoring, is_tuner, last_step

# Near the best size the error is flat, so that mere luck in the folds would add or drop columns.
# The paths therefore draw their folds from the table alone, whatever the user's seed.
PATH_SEED = 0


class Plan(NamedTuple):
    problem: Problem  # of a long table, perhaps a sample
    columns: np.ndarray  # a mask of those that the search may ask for
    family: str | None  # None for the user's own estimator
    model: Any
    models: dict[str, Any]  # of each family that was tried
    scoring: Any
    guide: Guide | None  # None where the model's own scores lead the search
    timed_out: bool


def make_plan(
    selector: Any, problem: Problem, limits: Limits, guided: bool, deadline: float
) -> Plan:
    """The plan of a `WrapperSelector`. Only the default search is `guided`."""
    estimator, scoring = selector.estimator, selector.scoring
    has_own_folds = not isinstance(selector.cv, Integral | None)
    has_budget = selector.max_evaluations is not None
    family = check_family(estimator) if isinstance(estimator, str) else None

    guide, timed_out = None, False
    if guided and limits.n_units and (tried := _families_to_trace(estimator, problem)):
        traced = problem if has_own_folds else problem.refold(selector.cv, PATH_SEED)
        guide, timed_out = _trace_in_time(tried, traced, limits, scoring, deadline)
    if estimator is None:
        family = "knn" if guide is None else guide.family
    if guided and not has_own_folds and not has_budget and problem.shape[0] > LONG_TABLE:
        problem = problem.sample(LONG_TABLE, problem.splits)

    columns = np.ones(limits.n_columns, bool)
    if family is None:
        return Plan(problem, columns, None, estimator, {}, scoring, guide, timed_out)
    models = {} if guide is None else guide.models(problem.classify)
    model = models.setdefault(family, family_model(family, problem.classify))
    if guide is not None and not has_budget:
        columns = limits.columns(guide.prefix(limits)[None])[0]
        guide = guide._replace(is_final=guide.family == family and selector.size_penalty == "auto")
    scoring = scoring or family_scoring(family, problem.n_classes)
    return Plan(problem, columns, family, model, models, scoring, guide, timed_out)


def _families_to_trace(estimator: Any, problem: Problem) -> list[str]:
    if estimator is None:
        return candidates(problem)
    nearest = estimator if isinstance(estimator, str) else nearest_family(estimator)
    # k-NN is quick enough, and its rankings rough enough, for a local search to pay.
    return [nearest] if nearest in PATHS and nearest != "knn" else []


def nearest_family(model: Any) -> str:
    """The family whose ranking suits the user's own model; for an unknown one, "trees"."""
    model = last_step(model)
    while is_tuner(model):
        model = last_step(model.estimator)
    if isinstance(model, SVC | SVR) and model.kernel != "linear":
        return "knn"
    names = " ".join(f"{kind.__module__}.{kind.__name__}" for kind in type(model).__mro__).lower()
    if any(word in names for word in ("neighbors", "gaussian_process", "kernel_ridge", ".nusv")):
        return "knn"
    is_linear = any(word in names for word in ("linear", "svm", "naive_bayes", "discriminant"))
    return "linear" if is_linear else "trees"


def _trace_in_time(
    families: list[str], problem: Problem, limits: Limits, scoring: Any, deadline: float
) -> tuple[Guide, bool]:
    """The best guide by the deadline, and whether that passed. The quickest stands in for none."""

    def checkpoint() -> None:
        if clock() > deadline:
            raise StopSearch

    found: list[Guide] = []
    try:
        for guide in trace_all(families, problem, limits, scoring, checkpoint):
            found.append(guide)
    except StopSearch:
        if not found:
            found.append(next(trace_all(["linear"], problem, limits, scoring, carry_on)))
        return found[-1], True
    return found[-1], False
