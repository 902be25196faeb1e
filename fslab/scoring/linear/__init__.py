"""Compiled ridge, least squares and logistic regression, and the "linear" family."""

from fslab.scoring.linear.logistic import LogisticKernel
from fslab.scoring.linear.ridge import RidgeKernel

__all__ = ["LogisticKernel", "RidgeKernel"]
