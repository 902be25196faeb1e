"""Tests on tables of datasets by methods, after Demšar (JMLR 7, 2006): a dataset counts once."""

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from fslab.experiments.tables import standing

LEVEL = 0.05


def mean_ranks(table: pd.DataFrame) -> pd.Series:
    """Each method's mean rank, best first. The lowest value of a dataset has rank 1."""
    return table.round(9).rank(axis=1).mean().sort_values(kind="stable")


def friedman(table: pd.DataFrame) -> str:
    """Whether the methods differ at all, and Kendall's W: how far the datasets agree."""
    test, (n, k) = stats.friedmanchisquare(*table.round(9).to_numpy().T), table.shape
    return (
        f"Friedman's test of {k} methods on {n} datasets: chi-square = {test.statistic:.1f}, "
        f"p = {test.pvalue:.1g}, Kendall's W = {test.statistic / (n * (k - 1)):.2f}"
    )


def against(table: pd.DataFrame, method: str, higher_is_better: bool) -> pd.DataFrame:
    """`method` against each other column, by Wilcoxon's two-sided test with Holm's correction.

    `lead` is its mean advantage. `effect` is the rank-biserial correlation: 1 if it is ahead
    wherever the two differ, and -1 if it is behind.
    """
    leads = table.drop(columns=method).rsub(table[method], axis=0).round(9)
    leads *= 1 if higher_is_better else -1
    tests = pd.DataFrame([_wilcoxon(leads[rival]) for rival in leads], leads.columns)
    counts = standing(table, method, higher_is_better).T.loc[leads.columns]
    holm = multipletests(tests["p"], method="holm")[1]
    return pd.concat([leads.mean().rename("lead"), counts, tests], axis=1).assign(holm=holm)


def _wilcoxon(leads: pd.Series) -> dict[str, float]:
    leads = leads[leads.abs() > 0]
    if leads.empty:
        return {"effect": 0.0, "p": 1.0}
    ranks = np.sign(leads.to_numpy()) * stats.rankdata(leads.abs())
    if 1 < len(leads) <= 13:  # `wilcoxon` tries every sign too, but with ties is 25 times slower
        test = stats.permutation_test((ranks,), np.sum, permutation_type="samples")
    else:
        test = stats.wilcoxon(leads)
    return {"effect": ranks.sum() / np.abs(ranks).sum(), "p": test.pvalue}
