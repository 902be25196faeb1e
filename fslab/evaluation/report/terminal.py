"""The report's short form, for a terminal."""

import numpy as np

from fslab.evaluation.findings import Findings
from fslab.evaluation.report import prose
from fslab.tables.words import counted

WIDEST_NAME = 40
MOST_LINES = 15  # of columns; any others share one


def describe(findings: Findings) -> list[str]:
    """Lines, with the conclusion first. Pass each through `printable`."""
    (n_rows, n_columns), n_folds = findings.problem.shape, len(findings.folds)
    selected, places = findings.selected, prose.score_places(findings)
    ours = prose.estimate([fold.score for fold in findings.folds])
    model = prose.model_name(findings.model, findings.classify)
    times_chosen = (findings.frequency * n_folds).round().astype(int)
    ranked = findings.selector.feature_names_in_[findings.selector.ranking_.argsort()]
    first, others = np.split(ranked[: len(selected)], [MOST_LINES])
    width = min(WIDEST_NAME, max(map(len, first)))

    baselines = findings.scores["score"].iloc[1:].items()
    scores = [
        ("selected columns", ours.mean, f"± {prose.fixed(ours.error, places)} (standard error)"),
        *(("but", other.score, f"for {other.new_rows}") for other in findings.other_scores),
        *((name, score, "") for name, score in baselines),
    ]
    digits = max(len(prose.fixed(score, places)) for _, score, _ in scores)
    return [
        f"Selected {len(selected):,} of {counted(n_columns, 'column')} to predict "
        f"{findings.table.y.name!r} with {model} ({findings.model}), best first:",
        *(f"  {name:{width}}  chosen in {times_chosen[name]} of {n_folds} folds" for name in first),
        *([f"  and {', '.join(others)}"] if len(others) else []),
        "",
        f"Held-out {prose.metric_name(findings.metric)} for {findings.new_rows} "
        f"({n_folds} folds of a table of {n_rows:,} rows):",
        *(
            f"  {name:16}  {prose.fixed(score, places):>{digits}}  {remark}".rstrip()
            for name, score, remark in scores
        ),
        "",
        *(f"Warning: {warning}" for warning in findings.warnings),
        *(f"Note: {note}" for note in findings.notes),
    ]


def printable(line: str) -> str:
    """Show control characters from the user's file instead of letting the terminal obey them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
