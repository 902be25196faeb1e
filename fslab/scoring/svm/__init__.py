"""The compiled support vector classifier."""

from fslab.scoring.svm.kernel import RelativeGammaSVC, SvmKernel

__all__ = ["RelativeGammaSVC", "SvmKernel"]
