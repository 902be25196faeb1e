"""The compiled k-nearest-neighbour models."""

from fslab.scoring.knn.kernel import KnnKernel

__all__ = ["KnnKernel"]
