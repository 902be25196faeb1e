"""Held-out scores of shorter lists, of the list without each column, and of other models.

Each outer fold uses its own ranking, columns and tuned model, none of which saw its test rows.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from fslab.evaluation.explanation.parts import cut, draw
from fslab.evaluation.explanation.subsets import score_subsets
from fslab.evaluation.findings import Findings
from fslab.evaluation.nested import Fold
from fslab.filters.guides import FEWEST_NEIGHBOURS, LONGEST_PREFIX, WIDEST_FOR_TREES
from fslab.filters.paths import prefix_sizes
from fslab.problem import Problem
from fslab.scoring.models import family_model
from fslab.selectors.wrapper import WrapperSelector

FAMILIES = ("linear", "trees", "knn")
# A model's work is about its training cells, times its outputs. These are for one fold.
WORK = 4_000_000  # of all the refits
WORK_ON_ALL_COLUMNS = 2_000_000  # of one
TRAINING_ROWS = (2_000, 20_000)  # the fewest and the most that a long fold is cut to
BINS_AS_ROWS = 500  # on a short table, trees spend about this much on a column's bins


class Plan(NamedTuple):
    metric: str
    sizes: np.ndarray  # of the prefixes to score
    explained: np.ndarray  # the positions of the columns to leave out in turn
    unshared: np.ndarray  # those of them that no fold chose
    final: WrapperSelector  # the search on all rows
    families: list[str]
    searched: list[str]  # the families whose kernels are compiled already
    n_rows: int  # the most to train on, and to test on

    def samples(self, fold: Fold) -> bool:
        return max(len(fold.train), len(fold.test)) > self.n_rows


class Refits(NamedTuple):
    by_size: np.ndarray
    losses: np.ndarray
    final_losses: np.ndarray
    families: dict[tuple[str, str], float]


def make_plan(findings: Findings, explained: np.ndarray) -> Plan:
    """The sizes run to twice the number chosen, and the rows are as many as `WORK` allows."""
    problem, n_chosen = findings.problem, int(findings.selector.support_.sum())
    width, n_kept = problem.shape[1], len(set(findings.settings["keep"]))
    longest = max(n_chosen, min(max(2 * n_chosen, 10), LONGEST_PREFIX, width))
    sizes = np.union1d(prefix_sizes(longest), [n_chosen])
    sizes = sizes[sizes >= n_kept]
    columns_fitted = sizes.sum() + len(explained) * n_chosen + len(FAMILIES) * width
    n_rows = np.clip(WORK // (columns_fitted * _n_outputs(problem)), *TRAINING_ROWS)
    if findings.model == "svm":  # its work grows with the square of the rows
        n_rows = TRAINING_ROWS[0]
    families = list(dict.fromkeys([*FAMILIES, findings.model]))
    is_open = findings.settings["model"] is None and findings.settings["search"] == "auto"
    searched = families if is_open else [findings.model]
    is_shared = np.any([fold.selector.support_[explained] for fold in findings.folds], axis=0)
    return Plan(
        metric=findings.metric,
        sizes=sizes,
        explained=explained,
        unshared=explained[~is_shared],
        final=findings.selector,
        families=families,
        searched=searched,
        n_rows=int(round(n_rows, -2)),
    )


def refit(problem: Problem, fold: Fold, plan: Plan) -> Refits:
    selector, everything = fold.selector, np.ones(problem.shape[1], bool)
    prefixes = selector.ranking_ <= plan.sizes[:, None]
    was_chosen = selector.support_[plan.explained]
    without = _without_each(selector.support_, plan.explained[was_chosen])
    near = _Bench(problem, fold, plan, prefixes[-1] | selector.support_)
    masks = np.vstack([selector.support_, prefixes, without])
    own, *others = near.scores(selector.family_, selector.model_, masks)
    losses = np.full(len(plan.explained), np.nan)
    losses[was_chosen] = own - np.array(others[len(prefixes) :])

    families = {(selector.family_, "selected"): own}
    if not plan.samples(fold):
        families[fold.all_columns_family, "all"] = fold.all_columns_score
    whole = near if near.columns.all() else None
    for family in plan.families:
        is_own = family == selector.family_
        model = selector.model_ if is_own else family_model(family, problem.classify)
        if family == "knn" and len(fold.train) < FEWEST_NEIGHBOURS:
            continue
        if not is_own:
            (families[family, "selected"],) = near.scores(family, model, selector.support_[None])
        if (family, "all") not in families and _affords_all_columns(family, problem, fold, plan):
            whole = whole or _Bench(problem, fold, plan, everything)
            (families[family, "all"],) = whole.scores(family, model, everything[None])
    keys = [(family, kind) for family in plan.families for kind in ("selected", "all")]
    by_size = np.array(others[: len(prefixes)])
    by_family = {key: families.get(key, np.nan) for key in keys}
    return Refits(by_size, losses, _final_losses(problem, fold, plan), by_family)


def _final_losses(problem: Problem, fold: Fold, plan: Plan) -> np.ndarray:
    """A column that no fold chose can only be left out of the final list, which saw every row."""
    if not plan.unshared.size:
        return np.empty(0)
    final = plan.final
    masks = np.vstack([final.support_, _without_each(final.support_, plan.unshared)])
    scores = _Bench(problem, fold, plan, final.support_).scores(final.family_, final.model_, masks)
    return scores[0] - scores[1:]


def _without_each(mask: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return mask & (np.arange(len(mask)) != columns[:, None])


class _Bench:
    """One fold, or a sample of it, with only the `columns` of a mask."""

    def __init__(self, problem: Problem, fold: Fold, plan: Plan, columns: np.ndarray) -> None:
        train, test = (draw(problem, rows, plan.n_rows) for rows in (fold.train, fold.test))
        part = cut(problem, np.flatnonzero(columns), train, test)
        learn, judge = np.split(np.arange(part.shape[0]), [len(train.positions)])
        self.columns = columns
        self._problem = replace(part, splits=[(learn, judge)])
        self._plan = plan
        self._blind = fold.dummy_score

    def scores(self, family: Any, model: Pipeline, masks: np.ndarray) -> np.ndarray:
        """The masks are over the whole table. An empty one scores as a blind guess does."""
        distinct, places = np.unique(masks[:, self.columns], axis=0, return_inverse=True)
        scores, filled = np.full(len(distinct), self._blind), distinct.any(axis=1)
        scores[filled] = score_subsets(
            model, self._problem, distinct[filled], self._plan.metric, family in self._plan.searched
        )
        return scores[places]


def _affords_all_columns(family: str, problem: Problem, fold: Fold, plan: Plan) -> bool:
    n_rows, width = min(len(fold.train), plan.n_rows), problem.shape[1]
    if family != "trees":
        return n_rows * width <= WORK_ON_ALL_COLUMNS
    work = max(n_rows, BINS_AS_ROWS) * width * _n_outputs(problem)
    return width <= WIDEST_FOR_TREES and work <= WORK_ON_ALL_COLUMNS


def _n_outputs(problem: Problem) -> int:
    return problem.n_classes if problem.n_classes > 2 else 1
