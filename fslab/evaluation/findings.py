"""What `select` found: the columns, their held-out score, and the reasons to doubt it."""

from collections import Counter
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
from fslab.tables.words import listing

SELECTED = "selected columns"
CHANGES_THE_SCORE = 0.05  # of the way from the baseline to a perfect score
_LEAKS = {
    "values": "{} can give the target away unaided",
    "gaps": "whether {} is filled in nearly gives the target away",
    "together": "{} together nearly give the target away",
}


class OtherScore(NamedTuple):
    """The held-out score if a doubt is true. `options` are the keywords that would assume so."""

    column: str
    new_rows: str
    score: float
    sd: float
    dummy_score: float
    options: str


@dataclass
class Findings:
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

    @property
    def frequency(self) -> pd.Series:
        """For each column, the share of outer folds that chose it."""
        frame = self.comparison.frequency
        return frame[frame["selector"] == SELECTED].set_index("column")["frequency"]

    @property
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
                options = [f"groups={_one_or_list(groups)!r}"] if groups else []
                options += [f"time={time!r}"] if time else []
                blind = float(np.mean([fold.dummy_score for fold in folds]))
                rows, advice = _new_rows(groups, time), " and ".join(options)
                found.append(
                    OtherScore(doubt.column, rows, ours, scores.std(), blind, self.wording(advice))
                )
        return found

    @property
    def notes(self) -> list[str]:
        """What was skipped, set aside or assumed."""
        reasons: dict[str, list[str]] = {}
        for name, reason in self.screening.set_aside.items():
            reasons.setdefault(reason, []).append(name)
        aside = [f"Set aside {listing(names, 10)}: {why}." for why, names in reasons.items()]
        notes = self.table.notes + aside + self.screening.notes + self.remarks
        if any(fold.all_columns_family != fold.selector.family_ for fold in self.folds):
            notes.append("All columns are too many for trees, so a linear model scores them.")
        shown = [other.column for other in self.other_scores]
        notes += [
            f"Rows may be related by {doubt.column!r}, but allowing for it hardly lowers the score."
            for doubt, folds in self.doubted
            if folds and self._has_signal and doubt.column not in shown
        ]
        return list(map(self.wording, notes))

    @property
    def timed_out(self) -> bool:
        """Whether `max_time` cut any search short."""
        folds = [*self.folds, *(fold for _, folds in self.doubted for fold in folds)]
        return self.selector.timed_out_ or any(fold.selector.timed_out_ for fold in folds)

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result."""
        found = [*self._leak_warnings(), *map(self._doubt_warning, self.other_scores)]
        found += [
            f"Rows may be related by {doubt.column!r}: those {doubt.reason}. If so, the score "
            "flatters, but the rows are too few to say by how much."
            for doubt, folds in self.doubted
            if not folds
        ]
        if self.timed_out:
            found.append(
                f"The search was cut short by max_time={self.settings['max_time']:g}, so the "
                "result depends on the machine's speed, and a better one may exist."
            )
        counts = self.table.y.value_counts()
        if self.classify and len(rare := counts[counts.between(1, len(self.folds) - 1)]):
            found.append(f"Too few rows to appear in every fold: class {listing(rare.index)}.")
        ours, everything, dummy = (row for _, row in self.scores.iterrows())
        error = ours["sd"] / len(self.folds) ** 0.5
        leads = pd.Series([fold.score - fold.dummy_score for fold in self.folds])
        if leads.mean() <= 2 * leads.sem():
            found.append(f"The selected columns do not clearly beat the baseline ({dummy.name}).")
        elif self.metric == "r2" and ours["score"] <= 0:
            found.append("The selected columns show no signal: R² is below 0.")
        elif ours["score"] + 2 * error < everything["score"]:
            found.append("All columns together predict better than the selected ones.")
        return list(map(self.wording, found))

    def to_dict(self) -> dict[str, Any]:
        """The result in plain types, as `fslab select --json` prints it."""
        ours, everything, dummy = self.scores["score"]
        summary, groups = self.comparison.summary.iloc[0], self.screening.groups
        return {
            "selected": self.selected,
            "target": self.table.y.name,
            "task": "classification" if self.classify else "regression",
            "n_rows": self.problem.shape[0],
            "n_features": self.problem.shape[1],
            "model": self.model,
            "fold_models": dict(Counter(fold.selector.family_ for fold in self.folds)),
            "metric": self.metric,
            "new_rows": self.new_rows,
            "heldout_score": ours,
            "heldout_std": float(summary["score_std"]),
            "all_columns_score": everything,
            "dummy_score": dummy,
            "other_scores": [other._asdict() for other in self.other_scores],
            "stability": None if pd.isna(summary["stability"]) else float(summary["stability"]),
            "frequency": self.frequency[self.selected].to_dict(),
            "groups": self.screening.grouped_by,
            "group_columns": self.screening.group_columns,
            "n_groups": None if groups is None else len(np.unique(groups)),
            "time": self.screening.time,
            "set_aside": self.screening.set_aside,
            "giveaways": [name for _, names in self._leaks() for name in names],
            "timed_out": bool(self.timed_out),
            "notes": self.notes,
            "warnings": self.warnings,
            "settings": self.settings,
        }

    @property
    def _perfect_score(self) -> float:
        return 0.0 if self.metric.startswith("neg_") else 1.0

    @property
    def _has_signal(self) -> bool:
        """Whether there is any score for related rows to have flattered."""
        ours, _, dummy = self.scores["score"]
        return ours > (max(dummy, 0) if self.metric == "r2" else dummy)

    def _leaks(self) -> list[tuple[str, list[str]]]:
        """Screening's leaks or, failing those, a few columns whose score is all but perfect."""
        ours, _, dummy = self.scores["score"]
        left = (self._perfect_score - ours) / max(self._perfect_score - dummy, 1e-300)
        few = len(self.selected)
        most_left = 0.01 if few > 3 else 0.04 if self.classify else 0.02
        if few <= 6 and left <= most_left and not (self.screening.leaks or self.other_scores):
            return [("together" if few > 1 else "values", self.selected)]
        return [(leak.kind, leak.columns) for leak in self.screening.leaks]

    def _leak_warnings(self) -> list[str]:
        return [
            f"Possible leak: {_LEAKS[kind].format(listing(names))}. Leave out (drop=...) any "
            "column that is not known before the target is."
            for kind, names in self._leaks()
        ]

    def _doubt_warning(self, other: OtherScore) -> str:
        doubt = next(doubt for doubt, _ in self.doubted if doubt.column == other.column)
        groups = _one_or_list(self.screening.group_columns) or False
        otherwise = "time=False" if doubt.option == "time" else f"groups={groups!r}"
        return (
            f"Rows may be related by {doubt.column!r}: those {doubt.reason}. The score is "
            f"{self.scores['score'].iloc[0]:.3f} for {self.new_rows}, but {other.score:.3f} for "
            f"{other.new_rows}. If you will predict the latter, pass {other.options}; "
            f"if not, {otherwise}."
        )


def _new_rows(groups: list[str], time: str | None) -> str:
    rows = f"rows with a later {time!r}" if time else "rows" if groups else "new rows like these"
    new = " and ".join(f"a new {name!r}" for name in groups)
    return f"{rows} {'and' if time else 'with'} {new}" if groups else rows


def _one_or_list(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names
