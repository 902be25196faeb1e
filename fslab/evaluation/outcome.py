"""The outcome of `select`'s searches: the columns, and their held-out scores."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fslab.evaluation.comparison import ALL_COLUMNS, Comparison, tabulate
from fslab.evaluation.nested import Fold
from fslab.evaluation.screening import Doubt, Screening
from fslab.problem import Problem
from fslab.selectors.wrapper import WrapperSelector
from fslab.tables.table import Table

SELECTED = "selected columns"
CHANGES_THE_SCORE = 0.05  # of the way from the baseline to a perfect score


class OtherScore(NamedTuple):
    """The held-out score if a doubt is true. `options` are the keywords that would assume so."""

    column: str
    new_rows: str
    score: float
    sd: float
    dummy_score: float
    options: str


@dataclass
class Outcome:
    """`selector` was fitted on all labelled rows, and `folds` score the same procedure.

    Attributes
    ----------
    problem : the candidate columns and the target, with the rows in an order that depends only
        on their content. `problem.rows` gives their positions in `table.X`.
    folds : each outer fold's rows, fitted selector and scores.
    doubted : for each doubt about the rows, the folds of a second nested cross-validation.
    wording : rewrites notes and warnings, as the command line does to name its flags.
    """

    table: Table
    screening: Screening
    problem: Problem
    selector: WrapperSelector
    folds: list[Fold]
    doubted: list[tuple[Doubt, list[Fold]]]
    metric: str
    settings: dict[str, Any]
    remarks: list[str]
    wording: Callable[[str], str] = field(default=str, repr=False)

    @property
    def classify(self) -> bool:
        return self.problem.classify

    @property
    def selected(self) -> list[str]:
        chosen = set(self.selector.get_feature_names_out())
        return [name for name in self.table.X if name in chosen]

    @property
    def model(self) -> str:
        """The family that the columns were chosen for. `selector.model_` is the model itself."""
        return str(self.selector.family_)

    @property
    def new_rows(self) -> str:
        """What the held-out score speaks of, such as "later rows with a new 'patient'"."""
        return _new_rows(self.screening.group_columns, self.screening.time)

    @cached_property
    def comparison(self) -> Comparison:
        """The folds as `compare` would give them."""
        runs, everything = [], np.ones(self.problem.shape[1], bool)
        for number, fold in enumerate(self.folds):
            ours = fold.selector.family_, fold.score, fold.selector.support_, fold.seconds
            baseline = fold.all_columns_family, fold.all_columns_score, everything, 0.0
            for name, (family, score, mask, seconds) in {
                SELECTED: ours,
                ALL_COLUMNS: baseline,
            }.items():
                key = {"dataset": "table", "selector": name, "repeat": 0, "fold": number}
                scores = {"metric": self.metric, "score": score, "dummy_score": fold.dummy_score}
                runs.append(key | {"judge": family, **scores, "mask": mask, "seconds": seconds})
        return tabulate(runs, {"table": list(self.selector.feature_names_in_)})

    @cached_property
    def frequency(self) -> pd.Series:
        """For each column, the share of outer folds that chose it."""
        frame = self.comparison.frequency
        return frame[frame["selector"] == SELECTED].set_index("column")["frequency"]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Held-out scores of the selection and of its two baselines."""
        runs = self.comparison.runs
        dummy = runs[runs["selector"] == SELECTED].assign(
            selector="majority class" if self.classify else "the mean",
            score=lambda part: part["dummy_score"],
            n_selected=0,
        )
        folds = pd.concat([runs, dummy]).groupby("selector", sort=False)
        table = folds.agg(
            score=("score", "mean"), sd=("score", "std"), columns=("n_selected", "mean")
        )
        return table.rename_axis(None)

    @property
    def other_scores(self) -> list[OtherScore]:
        """The scores to show beside the main one: those of the doubts that lower it."""
        groups, time = list(self.screening.group_columns), self.screening.time
        ours, _, dummy = self.scores["score"]
        found = []
        for doubt, folds in self.doubted if self._has_signal else []:
            if doubt.option == "time":
                time = doubt.column
            elif doubt.column not in groups:
                groups.append(doubt.column)
            scores = pd.Series([fold.score for fold in folds], dtype=float)
            if ours - scores.mean() > CHANGES_THE_SCORE * (self._perfect_score - dummy):
                ours = float(scores.mean())
                options = [f"groups={one_or_list(groups)!r}"] if groups else []
                options += [f"time={time!r}"] if time else []
                blind = float(np.mean([fold.dummy_score for fold in folds]))
                rows, advice = _new_rows(groups, time), " and ".join(options)
                found.append(
                    OtherScore(doubt.column, rows, ours, scores.std(), blind, self.wording(advice))
                )
        return found

    @property
    def _perfect_score(self) -> float:
        return 0.0 if self.metric.startswith("neg_") else 1.0

    @property
    def _has_signal(self) -> bool:
        """Whether there is any score for related rows to have flattered."""
        ours, _, dummy = self.scores["score"]
        return ours > (max(dummy, 0) if self.metric == "r2" else dummy)


def _new_rows(groups: list[str], time: str | None) -> str:
    rows = f"rows with a later {time!r}" if time else "rows" if groups else "new rows like these"
    new = " and ".join(f"a new {name!r}" for name in groups)
    return f"{rows} {'and' if time else 'with'} {new}" if groups else rows


def one_or_list(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names
