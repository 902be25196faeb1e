"""The compiled path: the first back end that serves a model answers, and a metric scores that."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fslab.problem import Problem
from fslab.problem.problem import Encoded
from fslab.scoring.backend import HAND_OVER, Backend, Checkpoint, Need, Request
from fslab.scoring.folds import make_folds
from fslab.scoring.general import GeneralPath
from fslab.scoring.knn import KnnKernel
from fslab.scoring.linear import LogisticKernel, RidgeKernel
from fslab.scoring.metrics import Metric
from fslab.scoring.models import unpack, weight_parameter
from fslab.scoring.parallel import join
from fslab.scoring.scorings import make_truth
from fslab.scoring.svm import SvmKernel
from fslab.scoring.trees import TreesKernel

BACKENDS: list[type[Backend]] = [
    KnnKernel,
    SvmKernel,
    RidgeKernel,
    LogisticKernel,
    TreesKernel,
]

LARGEST = 1e150  # squares overflow soon after, and the kernels count on distances being numbers
MAX_ANSWERS = 1 << 22  # held at once


def find_backend(
    model: Any, table: Encoded, problem: Problem, needs: tuple[Need, ...]
) -> Backend | None:
    """The back end for `model` on the problem's splits, or None if only scikit-learn will do."""
    preparation, last = unpack(model)
    need = next((need for need in needs if hasattr(last, need.value)), None)
    if need is None:
        return None
    weights = None if problem.weights is None or not weight_parameter(last) else problem.weights
    request = Request(last, preparation, need, problem.targets, problem.classes, weights)
    kind = next((kind for kind in BACKENDS if kind.serves(request)), None)
    if kind is None:
        return None
    check_cells(table, problem, allow_gaps=preparation.imputes or kind.takes_gaps)
    labels = problem.targets if problem.classify else np.zeros(len(problem.targets))
    return kind(request, make_folds(table.X, labels, problem.splits, preparation))


def check_cells(table: Encoded, problem: Problem, allow_gaps: bool) -> None:
    """Refuse, by column name, the values that no kernel takes."""
    X, sources = table
    if -LARGEST < X.min() <= X.max() < LARGEST:
        return
    problem.refuse(sources[np.isinf(X).any(axis=0)], "infinity")
    problem.refuse(sources[(np.abs(X) >= LARGEST).any(axis=0)], f"values beyond {LARGEST:g}")
    if not allow_gaps:
        problem.refuse(sources[np.isnan(X).any(axis=0)], "NaN")


class CompiledPath:
    """`general()` builds the path for the subsets that the back end hands over."""

    def __init__(
        self, backend: Backend, metric: Metric, problem: Problem, general: Callable[[], GeneralPath]
    ) -> None:
        self.backend = backend
        self._metric = metric
        self._general = general
        self._truth = make_truth(problem, problem.splits)
        self._batch = max(1, MAX_ANSWERS // (len(self._truth.values) * max(problem.n_classes, 1)))

    def __call__(self, masks: np.ndarray, checkpoint: Checkpoint) -> tuple[np.ndarray, str | None]:
        """(subsets, folds) scores, NaN where a fit failed, and a failure's message if any."""
        if len(masks) > self._batch:
            starts = range(0, len(masks), self._batch)
            return join([self(masks[at : at + self._batch], checkpoint) for at in starts])
        answers = self.backend(masks, checkpoint)
        scores, failure = self._metric.scores(answers, *self._truth), None
        if HAND_OVER in answers[:, 0, 0].tolist():
            handed_over = answers[:, 0, 0] == HAND_OVER
            scores[handed_over], failure = self._general()(masks[handed_over], checkpoint)
        return scores, failure
