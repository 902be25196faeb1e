"""What to tell the user of an outcome: what was assumed, and the reasons to doubt it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fslab.evaluation.outcome import OtherScore, Outcome, one_or_list
from fslab.tables.words import listing

_LEAKS = {
    "values": "{} can give the target away unaided",
    "gaps": "whether {} is filled in nearly gives the target away",
    "together": "{} together nearly give the target away",
}


@dataclass(repr=False)
class Findings(Outcome):
    """An outcome, with its notes and warnings."""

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
            "settings": self.settings | {"folds": len(self.folds)},
        }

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
        groups = one_or_list(self.screening.group_columns) or False
        otherwise = "time=False" if doubt.option == "time" else f"groups={groups!r}"
        return (
            f"Rows may be related by {doubt.column!r}: those {doubt.reason}. The score is "
            f"{self.scores['score'].iloc[0]:.3f} for {self.new_rows}, but {other.score:.3f} for "
            f"{other.new_rows}. If you will predict the latter, pass {other.options}; "
            f"if not, {otherwise}."
        )
