"""Turn what the user asked of `select` into a problem and its folds, or into a clear error."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer_names

from fslab.evaluation.judging import INNER_FOLDS, default_metric, has_every_class
from fslab.evaluation.nested import Trial
from fslab.evaluation.screening import MIN_GROUPS, Doubt, Holdout, Screening, screen
from fslab.problem import Problem, make_problem
from fslab.problem.columns import NUMBER, column_kinds, to_floats
from fslab.problem.target import is_regression_target
from fslab.scoring.models import check_family
from fslab.scoring.scorings import declared_task
from fslab.tables.table import Table, as_list, load_table
from fslab.tables.words import as_words, closest, counted, find_column, listing

MIN_ROWS = 15
_NEED_A_POSITIVE = ("f1", "precision", "recall", "jaccard", "average_precision")
_NEED_EVERY_CLASS = ("roc_auc", "neg_log", "neg_brier", "average_prec", "d2_log", "d2_brier")


def read(source: Any, target: str | None, drop: Sequence[str], reading: dict[str, Any]) -> Table:
    """The table, with the columns to `drop` if they can be read: they may show related rows."""
    if not isinstance(source, Table):
        if target is None:
            raise ValueError("Name the column to predict (target=...).")
        if drop:
            with suppress(ValueError):
                return load_table(source, target, **reading)
        return load_table(source, target, drop=drop, **reading)
    if reading or target not in (None, source.y.name):
        raise ValueError("The table has been read already, with its target and reading options.")
    return source


def settle(table: Table, options: dict[str, Any]) -> dict[str, Any]:
    """The options of `select`, checked, with each column named as the table spells it."""
    groups, time, weights = options["groups"], options["time"], options["weights"]
    if options["model"] is not None:
        check_family(options["model"])
    if not isinstance(groups, bool):
        named = [] if groups is None else as_list(groups)
        groups = [_column(name, table) for name in named] or True
    if not isinstance(time, bool):
        time = True if time is None else _column(time, table)
    weights = None if weights is None else _column(weights, table)
    keep = [_column(name, table) for name in as_list(options["keep"])]
    drop = [find_column(name, table.columns) for name in as_list(options["drop"])]
    if needed := [name for name in drop if name in (table.y.name, *keep)]:
        raise ValueError(f"{needed[0]!r} is the target or is kept, so it cannot be dropped.")
    if weights in [*keep, time, *([] if isinstance(groups, bool) else groups)]:
        raise ValueError(f"{weights!r} holds the weights, so it has no other use.")
    columns = {"groups": groups, "time": time, "weights": weights, "keep": keep, "drop": drop}
    return options | columns


def _column(name: Any, table: Table) -> str:
    found = find_column(str(name), table.columns)
    if found not in table.X:
        raise ValueError(f"{found!r} is the target or was dropped, so it has no other use.")
    return found


def screened_problem(
    table: Table, settings: dict[str, Any], remarks: list[str]
) -> tuple[Problem, Screening]:
    """The candidate columns, with the rows in screening's order. Its holdouts follow that order."""
    X, y, rows, weights = table.X, table.y, np.arange(len(table.y)), None
    if name := settings["weights"]:
        weights = _weights(X[name], remarks)
        # By weight, so that the file's order cannot decide between rows that are otherwise equal.
        rows = np.argsort(weights, kind="stable")[(weights == 0).sum() :]
        X, y, weights = X.drop(columns=name).iloc[rows], y.iloc[rows], weights[rows]
    classify = _is_classification(y, settings["task"], settings["scoring"], remarks)
    if classify:
        y = _labels(y, settings["scoring"], settings["folds"], remarks)
    found = screen(
        X, y, classify, **{key: settings[key] for key in ("groups", "time", "keep", "drop")}
    )
    if any(len(np.unique(groups)) < MIN_GROUPS for groups in found.holdout.groups):
        raise ValueError(
            f"A held-out score needs {MIN_GROUPS} groups or more. See groups=... and groups=False."
        )
    # By name, so that the order of the file's columns cannot decide a tie.
    names = sorted(X.columns.difference([*found.set_aside, *settings["drop"]]), key=as_words)
    order = found.order
    problem = make_problem(
        X[names].iloc[order].reset_index(drop=True),
        y.iloc[order],
        weights=None if weights is None else weights[order],
        classify=classify,
    )
    found.holdout = found.holdout.take(order)
    found.doubts = [doubt._replace(holdout=doubt.holdout.take(order)) for doubt in found.doubts]
    return replace(problem, rows=rows[order]), found


def main_trial(
    problem: Problem, holdout: Holdout, settings: dict[str, Any], remarks: list[str]
) -> tuple[Trial, str]:
    """The outer folds, and the metric that they report."""
    splits = holdout.splits(problem.targets, problem.classify, settings["folds"], settings["seed"])
    if len(splits) < 2:
        raise ValueError(
            "There are too few rows, times or groups for folds that keep related rows apart. "
            "See time=False and groups=False."
        )
    whole = [split for split in splits if has_every_class(problem, split)]
    enough = whole if len(whole) > max(1, len(splits) / 2) else splits
    metric = settings["scoring"] or default_metric(replace(problem, splits=enough))
    if metric.startswith(_NEED_EVERY_CLASS) and len(enough) < len(splits):
        left_out = counted(len(splits) - len(enough), "fold")
        remarks.append(f"Left out {left_out} with a class missing, where {metric} is undefined.")
        splits = enough
    return _trial(problem, holdout, splits), metric


def doubt_trials(
    main: Trial, doubts: list[Doubt], metric: str, n_folds: int, seed: int
) -> list[tuple[Doubt, Trial]]:
    """For each doubt, the folds that assume it to be true; none if the rows do not allow two."""
    problem, found = main.problem, []
    for doubt in doubts:
        others = pd.DataFrame(problem.table).columns != doubt.column
        if others.any() and not doubt.stays:
            table = pd.DataFrame(problem.table).loc[:, others]
            problem = replace(problem, table=table, kinds=problem.kinds[others])
        splits = doubt.holdout.splits(problem.targets, problem.classify, n_folds, seed)
        splits = [split for split in splits if np.ptp(problem.targets[split[0]])]
        if metric.startswith(_NEED_EVERY_CLASS):
            splits = [split for split in splits if has_every_class(problem, split)]
        found.append((doubt, _trial(problem, doubt.holdout, splits if len(splits) > 1 else [])))
    return found


def _trial(problem: Problem, holdout: Holdout, splits: list) -> Trial:
    groups = next(iter(holdout.groups), None)
    return Trial(replace(problem, groups=groups, splits=splits), holdout)


def _weights(cells: pd.Series, remarks: list[str]) -> np.ndarray:
    frame = cells.to_frame()
    is_numeric = column_kinds(frame)[0] == NUMBER
    weights = to_floats(frame)[:, 0] if is_numeric else np.full(len(cells), np.nan)
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        raise ValueError(
            f"The weights {cells.name!r} must be numbers from 0 up, with no gaps, but have "
            f"{listing(cells[wrong].unique(), 3)}."
        )
    weightless = int((weights == 0).sum())
    remarks.append(
        f"Rows are weighted by {cells.name!r}."
        + (f" That leaves out {counted(weightless, 'row')} of weight 0." if weightless else "")
    )
    return weights


def _is_classification(
    y: pd.Series, task: str | None, scoring: str | None, remarks: list[str]
) -> bool:
    if task not in (None, "classification", "regression"):
        raise ValueError(f"The task must be 'classification' or 'regression', not {task!r}.")
    if scoring is not None and scoring not in (known := get_scorer_names()):
        hint = closest(scoring, known) or " Try accuracy, balanced_accuracy, f1_macro or r2."
        raise ValueError(f"There is no metric {scoring!r}.{hint}")
    if len(y) < MIN_ROWS:
        raise ValueError(
            f"There are {counted(len(y), 'labelled row')}; at least {MIN_ROWS} are needed."
        )
    values = y.drop_duplicates().sort_values()
    if len(values) == 1:
        raise ValueError(f"The target {y.name!r} is {listing(values)} in every row.")
    is_numeric = column_kinds(values.astype(object).to_frame())[0] == NUMBER
    if task == "regression" and not is_numeric:
        raise ValueError(f"Regression needs numbers, and {y.name!r} has {listing(values, 3)}.")
    classify = task == "classification" if task else not is_regression_target(y)
    could_be_classes = len(values) <= len(y) / 2
    if classify and not could_be_classes:
        raise ValueError(
            f"The target {y.name!r} has {len(values):,} different values in {len(y):,} rows, such "
            f"as {listing(values.iloc[:3])}: too many for classes. Is it the right column?"
        )
    if scoring is not None and declared_task(None, scoring, y.astype(str)) == (not classify):
        found = "classification" if classify else "regression"
        raise ValueError(
            f"The metric {scoring!r} does not suit {found}. "
            "Change it (scoring=...) or the task (task=...)."
        )

    if classify:
        reading = f"{len(values)} classes: {listing(values)}."
        change = " For a measurement, pass task='regression'." if is_numeric else ""
    else:
        numbers = values.astype(float)
        reading = f"a measurement, from {numbers.min():g} to {numbers.max():g}."
        change = " For classes, pass task='classification'." if could_be_classes else ""
    remarks.append(f"Read the target {y.name!r} as {reading}{'' if task else change}")
    return classify


def _labels(y: pd.Series, scoring: str | None, n_folds: int, remarks: list[str]) -> pd.Series:
    """Categories, so that numbered classes cannot pass for measurements; or 0 and 1, for F1."""
    y = y.astype("category").cat.remove_unused_categories()
    counts = y.value_counts(sort=False)
    # A metric of probabilities needs each class in every outer fold, and in every inner one.
    needed = max(n_folds, math.ceil(INNER_FOLDS * n_folds / max(n_folds - 1, 1)))
    if (scoring or "").startswith(_NEED_EVERY_CLASS) and len(rare := counts[counts < needed]):
        raise ValueError(
            f"{scoring} needs {needed} rows of each class, and {listing(rare.index)} has fewer. "
            "Try scoring='balanced_accuracy'."
        )
    if scoring not in _NEED_A_POSITIVE:
        return y
    if len(counts) > 2:
        raise ValueError(f"{scoring} is for two classes, not {len(counts)}. Try f1_macro.")
    positive = counts.index[1] if list(counts.index) == [0, 1] else counts.idxmin()
    remarks.append(f"For {scoring}, the positive class is {listing([positive])}.")
    return (y == positive).astype(int)
