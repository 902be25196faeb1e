"""From a table to a few columns and a held-out score: what `fslab select` runs."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import delayed

from fslab.evaluation import nested, questions, report
from fslab.evaluation.explanation import Explanation, explain
from fslab.evaluation.findings import Findings
from fslab.evaluation.judging import RARE_CLASS_WARNINGS, spread
from fslab.evaluation.report.terminal import describe, printable
from fslab.selectors.wrapper import WrapperSelector
from fslab.tables.output import OutputFolder
from fslab.tables.table import Table, as_list
from fslab.tables.words import counted

CUT_SHORT = "The search was cut short"


@dataclass(repr=False)
class Selection(Findings):
    """The result of `select`. `print` gives its short form, and Jupyter shows its report.

    Attributes
    ----------
    selected : list of str
        The chosen columns, in the table's order.
    selector : WrapperSelector
        The search on all rows. Its `model_` is the tuned model, which is not yet fitted.
    metric : str
        The scikit-learn metric behind the scores.
    """

    jobs: int | None = None

    @cached_property
    def explanation(self) -> Explanation:
        """The measurements behind the report, made when they are first needed."""
        return explain(self, self.jobs)

    def __repr__(self) -> str:
        return (
            f"<Selection of {self.selected} for {self.model}: held-out {self.metric} "
            f"{self.scores['score'].iloc[0]:.3f}, {counted(len(self.warnings), 'warning')}>"
        )

    def __str__(self) -> str:
        """The short form, as the command line prints it."""
        return "\n".join(map(printable, describe(self)))

    def _repr_html_(self) -> str:
        return report.embed(self, self.explanation)

    def save(self, out: str | PathLike[str]) -> dict[str, Path]:
        """Write the reduced table, in the input's format, and the report. Return their paths.

        Files that you changed, or that answer another question, stay: the new ones are numbered.
        """
        roles = [*self.screening.group_columns, self.screening.time, self.settings["weights"]]
        columns = [*filter(None, roles), *self.selected, str(self.table.y.name)]
        names = _file_names(self.table)
        files = {
            names["table"]: self.table.reduced(columns),
            names["report"]: report.render(self, self.explanation).encode(errors="replace"),
        }
        paths = _output_folder(self.table, self.settings, out).write(files)
        return {kind: paths[name] for kind, name in names.items()}


def select(
    table: Any,
    target: str | None = None,
    *,
    model: str | None = None,
    groups: str | Sequence[str] | bool = True,
    time: str | bool = True,
    weights: str | None = None,
    task: str | None = None,
    scoring: str | None = None,
    search: str = "auto",
    max_features: int | None = None,
    keep: str | Sequence[str] = (),
    drop: str | Sequence[str] = (),
    folds: int = 5,
    max_time: float | None = None,
    jobs: int | None = None,
    seed: int = 0,
    verbose: bool = True,
    **reading: Any,
) -> Selection:
    """Screen the table, score the whole search by nested cross-validation, and run it on all rows.

    Parameters
    ----------
    table : a pandas or polars frame, or the path of a file.
    target : the column to predict.
    model : "linear", "trees", "knn" or "svm". By default each search chooses among the first three.
    groups : a column, or several, whose rows are never split between training and test rows.
        True asks the data whether rows are related, and False treats them as independent.
    time : a column of dates or numbers; each fold is then predicted from earlier rows.
        True uses a date column if neighbouring rows are alike, and False never does.
    weights : a column of the rows' weights, for the models and the scores.
    task : "classification" or "regression"; by default as the target suggests.
    scoring : the name of a scikit-learn metric, to search by and to report.
    search, max_features, keep : as for `WrapperSelector`.
    drop : columns that are never selected. They still count as evidence of related rows.
    folds : the number of outer folds.
    max_time : seconds for all the searches together, not counting compilation.
    jobs : how many searches run at once. The result does not depend on it.
    seed : for the folds and the searches.
    verbose : show a progress bar on standard error once the work has taken a few seconds.
    **reading : `missing`, `text` and the other options of `read_table`.
    """
    table = questions.read(table, target, as_list(drop), reading)
    options = {"search": search, "folds": folds, "seed": seed, "model": model, "groups": groups}
    options |= {"time": time, "weights": weights, "task": task, "scoring": scoring}
    options |= {"max_features": max_features, "keep": keep, "drop": drop, "max_time": max_time}
    settings = questions.settle(table, options)

    remarks: list[str] = []
    problem, screening = questions.screened_problem(table, settings, remarks)
    trial, metric = questions.main_trial(problem, screening.holdout, settings, remarks)
    doubts = questions.doubt_trials(trial, screening.doubts, metric, folds, seed)
    trials = [trial, *(other for _, other in doubts)]

    n_searches = 1 + sum(len(each.problem.splits) for each in trials)
    n_jobs = effective_n_jobs(jobs)
    n_at_once = min(n_jobs, n_searches, nested.most_at_once(problem))
    selector = WrapperSelector(
        model,
        search=search,
        scoring=scoring,
        max_features=max_features,
        keep=settings["keep"] or None,
        max_time=None if max_time is None else max_time / math.ceil(n_searches / n_at_once),
        n_jobs=n_jobs // n_at_once,
        random_state=seed,
    )
    tasks = [delayed(nested.search)(selector, trial)] + [
        delayed(nested.run_fold)(selector, each, split, metric, baseline=each is trial)
        for each in trials
        for split in each.problem.splits
    ]
    with warnings.catch_warnings():  # here, since threads cannot have filters of their own
        warnings.filterwarnings("ignore", f"{CUT_SHORT}|{RARE_CLASS_WARNINGS}")
        results = iter(spread(tasks, n_at_once, verbose, prefer="threads"))
    fitted = next(results)
    ours, *others = ([next(results) for _ in each.problem.splits] for each in trials)
    if not np.isfinite([fold.score for fold in ours]).all():
        raise ValueError(
            f"{metric} is undefined in some fold, which lacks a class or has one row. "
            "Use fewer folds (folds=...) or another metric (scoring=...)."
        )
    doubted = [(doubt, found) for (doubt, _), found in zip(doubts, others, strict=True)]
    return Selection(
        table, screening, trial.problem, fitted, ours, doubted, metric, settings, remarks, jobs=jobs
    )


def output_paths(
    table: Table, out: str | PathLike[str], options: dict[str, Any] | None = None
) -> dict[str, Path]:
    """Where `save` writes, unless it must number its files. It raises now what `save` would.

    Given the `options` of `select`, that includes an earlier answer that cannot be replaced.
    """
    settings = {} if options is None else questions.settle(table, options)
    folder, names = _output_folder(table, settings, out), _file_names(table)
    folder.check(names.values())
    return {kind: folder.folder / name for kind, name in names.items()}


def _output_folder(
    table: Table, settings: dict[str, Any], out: str | PathLike[str]
) -> OutputFolder:
    return OutputFolder(out, question=[table.fingerprint, settings])


def _file_names(table: Table) -> dict[str, str]:
    return {"table": f"{table.stem}-selected{table.suffix}", "report": f"{table.stem}-report.html"}
