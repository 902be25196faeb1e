"""The few rules that turn results into verdicts. A table has datasets as rows."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from fslab.experiments.review.statistics import LEVEL, against
from fslab.experiments.tables import leads, standing

HOLDS, IN_PART, FAILS, UNCHECKED = "holds", "holds in part", "does not hold", "cannot be checked"

RULES = pd.DataFrame.from_dict(
    {
        "beats": (
            "significantly ahead of every rival",
            "significantly ahead of at least half of them, and significantly behind none",
        ),
        "every": ("true in every case that we can run", "true in more than half of them"),
        "most": (
            "alone in front on more than half of the datasets",
            "alone in front on more datasets than any rival",
        ),
        "near": ("within 20% of the printed figure", "within a factor of two"),
        "all of": ("every one of those claims holds", "more than half hold at least in part"),
    },
    orient="index",
    columns=[f"{HOLDS} if", f"{IN_PART} if"],
).rename_axis("rule")


class Finding(NamedTuple):
    rule: str
    verdict: str
    evidence: str


def _grade(fully: bool, partly: bool) -> str:
    return HOLDS if fully else IN_PART if partly else FAILS


def beats(table: pd.DataFrame, method: str, higher_is_better: bool) -> Finding:
    tests = against(table, method, higher_is_better)
    significant = tests[tests["holm"] < LEVEL]
    ahead, behind = (significant.index[sign * significant["effect"] > 0] for sign in (1, -1))
    verdict = _grade(len(ahead) == len(tests), 2 * len(ahead) >= len(tests) and behind.empty)
    if len(tests) == 1:
        test = tests.iloc[0]
        counts = f"ahead on {test['ahead']:.0f} datasets, behind on {test['behind']:.0f}"
        return Finding("beats", verdict, f"{counts}; p = {test['p']:.2g}")
    groups = {
        "ahead of": ahead,
        "not separated from": tests.index.drop(significant.index),
        "behind": behind,
    }
    parts = (f"{words} {', '.join(names)}" for words, names in groups.items() if len(names))
    return Finding("beats", verdict, "; ".join(parts))


def every(is_true: pd.Series, cases: str = "datasets") -> Finding:
    evidence = f"true for {is_true.sum()} of {len(is_true)} {cases}"
    if 0 < (~is_true).sum() <= 4:
        evidence += f"; not {', '.join(is_true.index[~is_true])}"
    return Finding("every", _grade(is_true.all(), is_true.mean() > 0.5), evidence)


def in_front(table: pd.DataFrame, method: str, higher_is_better: bool) -> pd.Series:
    """The datasets on which `method` is strictly ahead of every other column."""
    return leads(table, method, higher_is_better)["best rival"] > 0


def always_first(table: pd.DataFrame, method: str, higher_is_better: bool) -> Finding:
    finding = every(in_front(table, method, higher_is_better))
    level = standing(table, method, higher_is_better).at["level", "best rival"]
    return finding._replace(evidence=finding.evidence + (f"; a tie on {level}" if level else ""))


def most(table: pd.DataFrame, method: str, higher_is_better: bool) -> Finding:
    wins = pd.Series({name: in_front(table, name, higher_is_better).sum() for name in table})
    own, rival = wins[method], wins.drop(method).idxmax()
    evidence = f"in front on {own} of {len(table)} datasets; {rival} on {wins[rival]}"
    return Finding("most", _grade(2 * own > len(table), own > wins[rival]), evidence)


def near(ours: float, printed: float) -> Finding:
    verdict = _grade(abs(ours / printed - 1) <= 0.2, 0.5 <= ours / printed <= 2)
    return Finding("near", verdict, f"we get {ours:#.3g}")


def all_of(findings: Sequence[Finding]) -> Finding:
    full, part = (sum(f.verdict == verdict for f in findings) for verdict in (HOLDS, IN_PART))
    verdict = _grade(full == len(findings), 2 * (full + part) > len(findings))
    return Finding("all of", verdict, f"of {len(findings)}, {full} hold and {part} hold in part")


def unchecked(reason: str) -> Finding:
    return Finding("", UNCHECKED, reason)
