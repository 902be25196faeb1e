"""Tests on tables of datasets by methods, after Demšar (JMLR 7, 2006): a dataset counts once."""

import numpy as np
import pandas as pd
from scipy import stats

from fslab.experiments.tables import half_width, standing

LEVEL = 0.05


def mean_ranks(table: pd.DataFrame) -> pd.Series:
    """Each method's mean rank, best first. The lowest value of a dataset has rank 1."""
    return table.round(9).rank(axis=1).mean().sort_values(kind="stable")


def can_be_ranked(table: pd.DataFrame) -> bool:
    return len(table) >= 2 and table.shape[1] >= 3 and table.round(9).nunique(axis=1).max() > 1


def friedman(table: pd.DataFrame) -> str:
    """Whether the methods differ at all, and Kendall's W: how far the datasets agree."""
    n, k = table.shape
    if not can_be_ranked(table):
        return "Friedman's test needs two datasets, and three methods that differ."
    test = stats.friedmanchisquare(*table.round(9).to_numpy().T)
    return (
        f"Friedman's test of {k} methods on {n} datasets: chi-square = {test.statistic:.1f}, "
        f"p = {test.pvalue:.1g}, Kendall's W = {test.statistic / (n * (k - 1)):.2f}"
    )


def against(table: pd.DataFrame, method: str, higher_is_better: bool) -> pd.DataFrame:
    """`method` against each other column, by Wilcoxon's two-sided test with Holm's correction.

    `lead` is its mean advantage, `±` half of that mean's 95% interval, and `sd` the spread over
    the datasets. `effect` is the rank-biserial correlation: 1 if it is ahead wherever the two
    differ, and -1 if it is behind.
    """
    leads = table.drop(columns=method).rsub(table[method], axis=0).round(9)
    leads *= 1 if higher_is_better else -1
    tests = pd.DataFrame([_wilcoxon(leads[rival]) for rival in leads], leads.columns)
    counts = standing(table, method, higher_is_better).T.loc[leads.columns]
    holm = _holm(tests["p"])
    sizes = {"lead": leads.mean(), "±": half_width(leads.std(), len(leads)), "sd": leads.std()}
    return pd.concat([pd.DataFrame(sizes), counts, tests], axis=1).assign(holm=holm)


def _holm(p: pd.Series) -> pd.Series:
    """statsmodels has this too, but collects garbage on each call, which takes far longer."""
    ordered = p.sort_values(kind="stable")
    return (ordered * np.arange(len(p), 0, -1)).cummax().clip(upper=1)


def _wilcoxon(leads: pd.Series) -> dict[str, float]:
    leads = leads[leads.abs() > 0]
    if leads.empty:
        return {"effect": 0.0, "p": 1.0}
    ranks = np.sign(leads.to_numpy()) * stats.rankdata(leads.abs())
    if len(leads) <= 13:  # `wilcoxon` tries every sign too, but with ties takes up to a second
        signs = 2 * (np.arange(2 ** len(ranks))[:, None] >> np.arange(len(ranks)) & 1) - 1
        p = (np.abs(signs @ ranks) >= abs(ranks.sum())).mean()
    else:
        p = stats.wilcoxon(leads).pvalue
    return {"effect": ranks.sum() / np.abs(ranks).sum(), "p": p}
