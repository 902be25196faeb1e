"""From a file to a few columns and a held-out score: what `fslab select` and the notebook run."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import get_scorer_names

from fslab.evaluation.comparison import Comparison, compare
from fslab.evaluation.progress import progress
from fslab.evaluation.screening import MIN_GROUPS, Screening, screen
from fslab.problem.target import is_regression_target
from fslab.scoring.models import default_model
from fslab.scoring.scorings import declared_task
from fslab.selectors.wrapper import WrapperSelector
from fslab.tables.output import write_whole
from fslab.tables.table import Table, as_list
from fslab.tables.words import as_words, closest, counted, find_column, listing

MIN_ROWS = 15
SELECTED = "selected columns"


@dataclass
class Selection:
    """`selector` was fitted on all labelled rows; `comparison` scores the same procedure."""

    table: Table
    screening: Screening
    selector: WrapperSelector
    comparison: Comparison
    classify: bool
    settings: dict[str, Any]

    @property
    def selected(self) -> list[str]:
        chosen = set(self.selector.get_feature_names_out())
        return [name for name in self.table.X if name in chosen]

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
    def notes(self) -> list[str]:
        """What was skipped, set aside or assumed."""
        reasons: dict[str, list[str]] = {}
        for name, reason in self.screening.set_aside.items():
            reasons.setdefault(reason, []).append(name)
        aside = [f"Set aside {listing(names, 10)}: {why}." for why, names in reasons.items()]
        return self.table.notes + aside + self.screening.notes

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the result."""
        found = []
        if giveaways := self.screening.giveaways:
            found.append(
                f"Possible leak: {listing(giveaways)} can give the target away unaided. Leave out "
                "(--drop) any column that is not known before the target is."
            )
        counts = self.table.y.value_counts()
        if self.classify and len(rare := counts[counts < self.settings["folds"]]):
            found.append(f"Too few rows to appear in every fold: class {listing(rare.index)}.")
        ours, everything, dummy = (row for _, row in self.scores.iterrows())
        error = ours["sd"] / self.settings["folds"] ** 0.5
        if ours["score"] - error <= dummy["score"]:
            found.append(f"The selected columns do not clearly beat the baseline ({dummy.name}).")
        elif ours["score"] + 2 * error < everything["score"]:
            found.append("All columns together predict better than the selected ones.")
        return found

    def to_dict(self) -> dict[str, Any]:
        """The result in plain types, as `fslab select --json` prints it."""
        ours, everything, dummy = self.scores["score"]
        summary, groups = self.comparison.summary.iloc[0], self.screening.groups
        return {
            "selected": self.selected,
            "target": self.table.y.name,
            "task": "classification" if self.classify else "regression",
            "n_rows": len(self.table.y),
            "n_features": self.selector.n_features_in_,
            "metric": summary["metric"],
            "heldout_score": ours,
            "heldout_std": float(summary["score_std"]),
            "all_columns_score": everything,
            "dummy_score": dummy,
            "stability": None if pd.isna(summary["stability"]) else float(summary["stability"]),
            "frequency": self.frequency[self.selected].to_dict(),
            "groups": self.screening.grouped_by,
            "n_groups": None if groups is None else len(set(groups)),
            "set_aside": self.screening.set_aside,
            "giveaways": self.screening.giveaways,
            "notes": self.notes,
            "warnings": self.warnings,
            "settings": self.settings,
        }

    def save(self, out: str | PathLike[str]) -> dict[str, Path]:
        """Write the reduced table, in the input's format, and the report."""
        from fslab.evaluation.report import render

        paths = output_paths(self.table, out)
        source = self.screening.grouped_by
        names = [*([source] if source else []), *self.selected, str(self.table.y.name)]
        report = render(self).encode(errors="replace")
        write_whole({paths["table"]: self.table.reduced(names), paths["report"]: report})
        return paths


def select(
    table: Table,
    *,
    groups: str | bool = True,
    task: str | None = None,
    scoring: str | None = None,
    search: str = "auto",
    max_features: int | None = None,
    keep: str | Sequence[str] = (),
    folds: int = 5,
    max_time: float | None = None,
    jobs: int | None = None,
    seed: int = 0,
    verbose: bool = True,
) -> Selection:
    """Screen the table, score the whole search by nested cross-validation, then run it on all rows.

    `groups` is a column, True to look for a repeating identifier, or False. `max_time` is in
    seconds, and is shared among the searches.
    """
    X, y = table.X, table.y
    if scoring is not None and scoring not in (known := get_scorer_names()):
        hint = closest(scoring, known) or " Try accuracy, balanced_accuracy, f1_macro or r2."
        raise ValueError(f"There is no metric {scoring!r}.{hint}")
    if isinstance(groups, str):
        groups = _feature(groups, table)
    keep = [_feature(name, table) for name in as_list(keep)]
    if groups in keep:
        raise ValueError(f"{groups!r} cannot be both the groups and a feature.")
    classify = _is_classification(y, task)
    if scoring is not None and declared_task(None, scoring, y.astype(str)) == (not classify):
        found = "classification" if classify else "regression"
        raise ValueError(f"The metric {scoring!r} does not suit {found}. See --task.")
    screening = screen(X, y, classify, groups, keep)
    if screening.groups is not None and len(set(screening.groups)) < MIN_GROUPS:
        raise ValueError(
            f"A held-out score needs {MIN_GROUPS} groups or more. See --groups and --no-groups."
        )
    # By name, so that the order of the file's columns cannot decide a tie.
    X = X[sorted(X.columns.difference(list(screening.set_aside)), key=as_words)]
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))  # even if digits
    if classify:
        _check_class_sizes(y, scoring, folds)
    labels = _labels(y, scoring, screening.notes) if classify else y

    selector = WrapperSelector(
        search=search,
        scoring=scoring or (None if classify else "neg_mean_squared_error"),
        max_features=max_features,
        keep=keep or None,
        max_time=None if max_time is None else max_time / (folds + 1),
        n_jobs=jobs,
        random_state=seed,
    )
    comparison = compare(
        {SELECTED: selector},
        {"table": (X, labels, screening.groups)},
        estimator=default_model(regression=not classify),
        scoring=scoring,
        cv=folds,
        random_state=seed,
        verbose=verbose,
    )
    if comparison.runs["score"].isna().any():
        raise ValueError(
            f"{comparison.runs['metric'][0]} is undefined in some fold, which lacks a class or "
            "has one row. Use fewer folds (--folds) or another metric (--scoring)."
        )
    with progress("Selecting on all rows", 1, verbose):
        selector.fit(X, labels, groups=screening.groups)
    settings = {"search": search, "folds": comparison.runs["fold"].nunique(), "seed": seed}
    settings |= {"max_features": max_features, "keep": keep, "max_time": max_time}
    return Selection(table, screening, selector, comparison, classify, settings)


def output_paths(table: Table, out: str | PathLike[str]) -> dict[str, Path]:
    """Where `save` writes. Call it before the work to learn early that it cannot."""
    out, suffix = Path(out).expanduser(), table.suffix
    paths = {
        "table": out / f"{table.stem}-selected{suffix}",
        "report": out / f"{table.stem}-report.html",
    }
    if any(path.exists() and path.samefile(table.path) for path in paths.values()):
        raise ValueError(f"Writing to {out} would overwrite the input. Choose another (--out).")
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"{nearest} is not a folder that can be written. Choose another (--out).")
    return paths


def _labels(y: pd.Series, scoring: str | None, notes: list[str]) -> pd.Series:
    """Text, so that numbered classes cannot pass for measurements; or 0 and 1, as F1 wants."""
    if scoring not in ("f1", "precision", "recall", "jaccard", "average_precision"):
        return y.astype(str)
    if y.nunique() > 2:
        raise ValueError(f"{scoring} is for two classes, not {y.nunique()}. Try f1_macro.")
    positive = 1 if set(y) == {0, 1} else y.value_counts(sort=False).idxmin()
    notes.append(f"For {scoring}, the positive class is {listing([positive])}.")
    return (y == positive).astype(int)


def _check_class_sizes(y: pd.Series, scoring: str | None, folds: int) -> None:
    """A metric of probabilities needs each class in every outer fold, and in every inner one."""
    if not (scoring or "").startswith(("roc_auc", "neg_log", "neg_brier", "average_prec", "d2_")):
        return
    counts, needed = y.value_counts(), max(folds, math.ceil(5 * folds / (folds - 1)))
    if len(rare := counts[counts < needed]):
        raise ValueError(
            f"{scoring} needs {needed} rows of each class, and {listing(rare.index)} has fewer. "
            "Try --scoring balanced_accuracy."
        )


def _feature(name: str, table: Table) -> str:
    found = find_column(name, table.columns)
    if found not in table.X:
        raise ValueError(f"{found!r} is the target or was dropped, so it has no other use.")
    return found


def _is_classification(y: pd.Series, task: str | None) -> bool:
    if task not in (None, "classification", "regression"):
        raise ValueError(f"The task must be 'classification' or 'regression', not {task!r}.")
    if len(y) < MIN_ROWS:
        raise ValueError(
            f"There are {counted(len(y), 'labelled row')}; at least {MIN_ROWS} are needed."
        )
    if y.nunique() == 1:
        raise ValueError(f"The target {y.name!r} is {listing(y[:1])} in every row.")
    if task == "regression" and not pd.api.types.is_numeric_dtype(y):
        raise ValueError(f"Regression needs numbers, and {y.name!r} has {listing(y.unique(), 3)}.")
    classify = task == "classification" if task else not is_regression_target(y)
    if classify and y.nunique() > len(y) / 2:
        raise ValueError(
            f"The target {y.name!r} has {y.nunique():,} different values in {len(y):,} rows, such "
            f"as {listing(y.unique()[:3])}: too many for classes. Is it the right column?"
        )
    return classify
