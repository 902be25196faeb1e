"""The few rules that turn results into verdicts.

Each part of a claim (a rival, or a dataset) is shown, refuted or open. To refute one takes
evidence against it: an interval that excludes the `margin`, the least lead worth having.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fslab.experiments.review.statistics import LEVEL, against
from fslab.experiments.tables import half_width

HOLDS, IN_PART, FAILS = "holds", "holds in part", "does not hold"
INCONCLUSIVE, DEPENDS, UNCHECKED = "inconclusive", "depends on the reading", "cannot be checked"
GRADES = [HOLDS, IN_PART, FAILS, DEPENDS, INCONCLUSIVE, UNCHECKED]
SHOWN, REFUTED, OPEN = "shown", "refuted", "open"

RULES = pd.DataFrame.from_dict(
    {
        "beats": (
            "shown against every rival",
            "shown against more than half, and refuted against one",
            "refuted against one, and shown against at most half",
        ),
        "every": (
            "shown in every case",
            "shown in more than half, and refuted in one",
            "refuted in one, and shown in at most half",
        ),
        "most": ("shown on more than half of the datasets", "", "refuted on at least half"),
        "near": (
            "the interval is within 20% of the printed figure",
            "it is outside that, but within a factor of two",
            "it is beyond a factor of two",
        ),
        "all of": (
            "each of those claims holds",
            "more than half hold at least in part, and one is refuted at least in part",
            "one is refuted at least in part, and at most half hold even in part",
        ),
    },
    orient="index",
    columns=[f"{HOLDS} if", f"{IN_PART} if", f"{FAILS} if"],
).rename_axis("rule")


class Finding(NamedTuple):
    rule: str
    verdict: str
    evidence: str


def _grade(states: pd.Series) -> str:
    if not (states == REFUTED).any():
        return HOLDS if len(states) and (states == SHOWN).all() else INCONCLUSIVE
    return IN_PART if (states == SHOWN).mean() > 0.5 else FAILS


def _states(shown: pd.Series, refuted: pd.Series) -> pd.Series:
    return pd.Series(np.select([shown, refuted], [SHOWN, REFUTED], OPEN), shown.index)


def _tally(states: pd.Series) -> str:
    """The cases in each state: by name if they are few."""
    parts = []
    for state in (SHOWN, REFUTED, OPEN):
        names = states.index[states == state]
        if len(names):
            cases = ", ".join(names) if len(names) <= 3 else f"{len(names)} of {len(states)}"
            parts.append(f"{state}: {cases}")
    return "; ".join(parts).capitalize()


def with_interval(value: float, half: float, digits: int, sign: str = "+") -> str:
    """A number and its interval, as in "+0.12 (-0.03 to +0.27)"."""
    middle, low, high = (
        f"{round(x, digits) + 0.0:{sign}.{digits}f}" for x in (value, value - half, value + half)
    )
    return f"{middle} ({low} to {high})" if half >= 0 else middle


def _digits(margin: float) -> int:
    return 4 if 0 < margin < 0.1 else 2


def beats(
    table: pd.DataFrame, method: str, higher_is_better: bool, margin: float, by_margin: bool = False
) -> Finding:
    """Over the datasets, which are `table`'s rows. `by_margin` asks for a lead worth having."""
    tests = against(table, method, higher_is_better)
    significant = tests["holm"] < LEVEL
    ahead = significant & (tests["effect"] > 0) & (tests["lead"] >= margin if by_margin else True)
    behind = significant & (tests["effect"] < 0)
    jointly = half_width(tests["sd"], len(table), LEVEL / len(tests))
    states = _states(ahead, behind | (tests["lead"] + jointly < margin))
    rival = tests["lead"].idxmin()
    lead = with_interval(tests.at[rival, "lead"], tests.at[rival, "±"], _digits(margin))
    evidence = f"Lead over {rival}: {lead}, p = {tests.at[rival, 'holm']:.2g}"
    if len(tests) > 1:
        evidence = f"{_tally(states)}. {evidence}"
    return Finding("beats", _grade(states), evidence)


def _cases(leads: pd.DataFrame, margin: float) -> tuple[pd.Series, str]:
    """The state of each case, where all columns must be positive, and the evidence in words.

    `leads` has a row for each case and repetition. Without repetitions, as in a printed table,
    its cells are taken as exact.
    """
    leads = leads.dropna().round(9)
    if leads.empty:
        return pd.Series(dtype=str), "no runs"
    cells = leads.stack().groupby(level=[0, -1], sort=False).agg(["mean", "std", "count"])
    if leads.index.nlevels == 1:
        half = cells["mean"] * np.nan
        is_positive = cells["mean"] > 0
        is_too_small = ~is_positive
    else:
        half = half_width(cells["std"], cells["count"])
        jointly = half_width(cells["std"], cells["count"], LEVEL / len(cells))
        is_positive = cells["mean"] - half > 0
        is_too_small = ~is_positive & (cells["mean"] + jointly <= margin)
    states = _states(
        is_positive.groupby(level=0, sort=False).all(),
        is_too_small.groupby(level=0, sort=False).any(),
    )
    case, rival = least = cells["mean"].idxmin()
    lead = with_interval(cells.at[least, "mean"], half[least], _digits(margin))
    return states, f"{_tally(states)}. Least lead: {lead}, {case} against {rival}"


def leads_of(method: str, table: pd.DataFrame, higher_is_better: bool) -> pd.DataFrame:
    """By how much `method` is better than each other column, row by row."""
    return table.drop(columns=method).rsub(table[method], axis=0) * (1 if higher_is_better else -1)


def every(leads: pd.DataFrame, margin: float = 0.0) -> Finding:
    states, evidence = _cases(leads, margin)
    return Finding("every", _grade(states), evidence)


def most(leads: pd.DataFrame, margin: float) -> Finding:
    states, evidence = _cases(leads, margin)
    if len(states) and leads.index.nlevels > 1:
        is_ahead = leads.dropna().groupby(level=0).mean().round(9).gt(0).all(axis=1)
        evidence = f"In front on average on {is_ahead.sum()} of {len(states)}. {evidence}"
    if (states == SHOWN).mean() > 0.5:
        return Finding("most", HOLDS, evidence)
    return Finding("most", FAILS if (states == REFUTED).mean() >= 0.5 else INCONCLUSIVE, evidence)


def near(repetitions: pd.Series, printed: float, digits: int = 2) -> Finding:
    """Our figure in each repetition of the study, against the paper's."""
    mean, half = repetitions.mean(), half_width(repetitions.std(), len(repetitions))
    low, high = (mean + np.array([-1, 1]) * np.nan_to_num(half)) / printed
    if low >= 0.8 and high <= 1.2:
        verdict = HOLDS
    elif high < 0.5 or low > 2:
        verdict = FAILS
    elif (low >= 0.5 and high < 0.8) or (low > 1.2 and high <= 2):
        verdict = IN_PART
    else:
        verdict = INCONCLUSIVE
    return Finding("near", verdict, f"We get {with_interval(mean, half, digits, sign='')}")


def all_of(findings: Sequence[Finding]) -> Finding:
    verdicts = pd.Series([finding.verdict for finding in findings])
    if verdicts.isin([IN_PART, FAILS]).any():
        verdict = IN_PART if verdicts.isin([HOLDS, IN_PART]).mean() > 0.5 else FAILS
    else:
        verdict = HOLDS if (verdicts == HOLDS).all() else INCONCLUSIVE
    counts = ((grade, (verdicts == grade).sum()) for grade in GRADES)
    return Finding("all of", verdict, "; ".join(f"{grade}: {n}" for grade, n in counts if n))


def unchecked(reason: str) -> Finding:
    return Finding("", UNCHECKED, reason)


def flips(other: str, ours: str, ours_on_as_few_runs: str) -> bool:
    """Whether another reading's verdict differs from ours, and not merely for want of runs."""
    return other not in (ours, ours_on_as_few_runs)
