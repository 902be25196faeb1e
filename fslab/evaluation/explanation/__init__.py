"""Why these columns, and why this many: the measurements behind the report.

`refits` scores other subsets and models on the outer folds. `effects` and `stand_ins` describe
the final model and the table, and so use all rows. None of it changes the selection.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning, UndefinedMetricWarning
from sklearn.utils.parallel import delayed

from fslab.evaluation.explanation import refits
from fslab.evaluation.explanation.effects import Effects, find_effects
from fslab.evaluation.explanation.stand_ins import StandIn, find_stand_ins
from fslab.evaluation.findings import Findings
from fslab.evaluation.judging import RARE_CLASS_WARNINGS, spread

MOST_EXPLAINED = 60  # columns; leaving out each in turn costs the square of their number


@dataclass
class Explanation:
    """Each frame has a row for each outer fold, and NaN for what was not measured.

    Attributes
    ----------
    ranked : list of str
        The columns of the search on all rows, best first. The chosen ones lead.
    by_size : DataFrame
        The held-out score of the first 1, 2, 3 ... columns of each fold's own ranking.
    losses : DataFrame
        For each chosen column, how far the score of a fold that chose it falls without it.
    final_losses : DataFrame
        For each that no fold chose, the same for the final list. That saw every row, so these
        alone are not held out.
    families : DataFrame
        For each family, the score of each fold's "selected" columns, and of "all".
    sampled_rows : int or None
        The training rows behind those frames, if the folds were too long to use whole.
    effects : Effects
        How the final model's answer moves with each chosen column.
    stand_ins : dict
        For each chosen column, the columns that carry much the same information.
    """

    ranked: list[str]
    by_size: pd.DataFrame
    losses: pd.DataFrame
    final_losses: pd.DataFrame
    families: pd.DataFrame
    sampled_rows: int | None
    effects: Effects
    stand_ins: dict[str, list[StandIn]]


def explain(findings: Findings, jobs: int | None = None) -> Explanation:
    problem, selector = findings.problem, findings.selector
    order, names = np.argsort(selector.ranking_), selector.feature_names_in_
    explained = order[: min(selector.support_.sum(), MOST_EXPLAINED)]
    plan = refits.make_plan(findings, explained)
    tasks = [
        delayed(find_effects)(problem, selector, explained),
        delayed(find_stand_ins)(problem, explained),
        *(delayed(refits.refit)(problem, fold, plan) for fold in findings.folds),
    ]
    with warnings.catch_warnings():  # a fit that fails leaves a gap in the report, which shows
        for category in (ConvergenceWarning, UndefinedMetricWarning):
            warnings.simplefilter("ignore", category)
        warnings.filterwarnings("ignore", RARE_CLASS_WARNINGS)
        effects, stand_ins, *folds = spread(tasks, jobs, verbose=False, prefer="threads")
    is_sampled = any(plan.samples(fold) for fold in findings.folds)
    return Explanation(
        ranked=names[order[: plan.sizes[-1]]].tolist(),
        by_size=pd.DataFrame([fold.by_size for fold in folds], columns=plan.sizes),
        losses=pd.DataFrame([fold.losses for fold in folds], columns=names[explained]),
        final_losses=pd.DataFrame(
            [fold.final_losses for fold in folds], columns=names[plan.unshared]
        ),
        families=pd.DataFrame([pd.Series(fold.families) for fold in folds]),
        sampled_rows=plan.n_rows if is_sampled else None,
        effects=_with_own_labels(effects, findings),
        stand_ins=stand_ins,
    )


def _with_own_labels(effects: Effects, findings: Findings) -> Effects:
    """For F1 and its kin, the search knew the user's classes as 0 and 1."""
    if not findings.classify:
        return effects
    codes, labels = findings.problem.y, findings.table.y.iloc[findings.problem.rows].tolist()
    columns = {
        name: effect._replace(label=labels[np.argmax(codes == effect.label)])
        for name, effect in effects.columns.items()
    }
    return effects._replace(columns=columns)
