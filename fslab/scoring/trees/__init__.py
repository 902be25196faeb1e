"""Boosted trees: scikit-learn's HistGradientBoosting, on columns that are binned once."""

from fslab.scoring.trees.backend import TreesKernel

__all__ = ["TreesKernel"]
