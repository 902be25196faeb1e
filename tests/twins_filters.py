"""Slow, plain versions of the filters, written from their definitions."""

from fractions import Fraction

import numpy as np
from scipy.stats import kendalltau
from scipy.stats.contingency import association, crosstab
from sklearn.metrics import mutual_info_score


def relieff(X, y, k, max_categories=10):
    n, d = X.shape
    spans = np.ptp(X, axis=0)
    categorical = np.array([len(set(x)) <= min(max_categories, n / 2) for x in X.T])
    scores = np.zeros(d)
    for i in range(n):
        differences = np.where(categorical, X[i] != X, abs(X - X[i]) / np.where(spans, spans, 1))
        distances = differences.sum(axis=1)
        for c in set(y):
            others = [j for j in range(n) if y[j] == c and j != i]
            nearest = sorted(others, key=distances.__getitem__)[:k]
            if nearest:
                weight = -1 if c == y[i] else np.mean(y == c) / (1 - np.mean(y == y[i]))
                scores += weight * differences[nearest].mean(axis=0) / n
    return scores


def fisher(x, y):
    """In exact arithmetic."""
    x = np.array([Fraction(value) for value in x])
    groups = [x[y == c] for c in set(y)]
    between = sum(len(g) * (g.sum() / len(g) - x.sum() / len(x)) ** 2 for g in groups)
    within = sum(((g - g.sum() / len(g)) ** 2).sum() for g in groups)
    return float(between / within) if within else np.inf if between else 0.0


def kendall(x, y):
    return max(abs(kendalltau(x, y == c).statistic) for c in set(y)) if np.ptp(x) else 0.0


def states(x):
    if len(set(x)) <= 3:
        return x.astype(str)
    z = (x - x.mean()) / x.std()
    return np.where(z < -0.5, "low", np.where(z > 0.5, "high", "middle"))


def greedy(X, relevance, redundancy, k):
    """For tables without copies and constant columns."""
    binned, picks = [states(x) for x in X.T], []
    totals = dict.fromkeys(range(len(binned)), 0)

    def merit(j):
        return relevance[j] - (totals[j] / len(picks) if picks else 0)

    for _ in range(k):
        picks.append(max(totals, key=merit))
        del totals[picks[-1]]
        for j in totals:
            totals[j] += redundancy(binned[j], binned[picks[-1]])
    return picks + sorted(totals, key=merit, reverse=True), relevance


def mrmr(X, y, k):
    return greedy(X, [mutual_info_score(states(x), y) for x in X.T], mutual_info_score, k)


def mkmc(X, y, k):
    return greedy(X, [kendall(x, y) for x in X.T], lambda a, b: association(crosstab(a, b)[1]), k)
