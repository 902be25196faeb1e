"""From the families' paths to a guide for the default search: which family, how many columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from fslab.filters.boosting import trees_path
from fslab.filters.head_start import start_compiling, wait_for
from fslab.filters.neighbours import knn_path
from fslab.filters.paths import Path, Sample, prefix_sizes, shortest_good_enough, tolerance
from fslab.filters.projection import linear_path
from fslab.jit.watch import on_compiling
from fslab.limits import Limits
from fslab.problem import Problem, make_problem
from fslab.scoring.backend import Checkpoint, Need, carry_on
from fslab.scoring.compiled import check_cells
from fslab.scoring.metrics import METRICS, Metric
from fslab.scoring.models import check_family, family_model, family_scoring
from fslab.scoring.scorings import find_metric, guess_blindly, make_truth

# The simplest first: a later family must be clearly better to be chosen.
PATHS: dict[str, Callable[[Sample, Checkpoint], Path]] = {
    "linear": linear_path,
    "trees": trees_path,
    "knn": knn_path,
}

LONGEST_PREFIX = 128
FEWEST_NEIGHBOURS = 5
WIDEST_FOR_KNN = 2000  # among more columns, its ranking misses those that only work together
WIDEST_FOR_TREES = 2000  # to fit on all columns: scikit-learn holds 5 kB for each column and leaf
LONG_TABLE = 20_000  # rows
SAMPLE_ROWS = (8_000, 24_000, 72_000)
REHEARSAL_SHAPE = (400, 12)
CATCHING_UP = 1.1  # the most error, over the best family's, that more rows may make up


class Guide(NamedTuple):
    """What a family's path found. Errors are held out, and relative to a blind guess's."""

    family: str
    settings: dict[str, dict[str, Any]]  # tuned, for each family that has been traced
    order: np.ndarray  # the units, best first
    size: int  # how many of them are enough
    error: float  # of that many
    tolerance: float  # a difference in error too small to matter
    is_final: bool = False  # whether the size stands, or shorter prefixes may compete with it

    def prefix(self, limits: Limits) -> np.ndarray:
        """The allowed mask of the units that are enough."""
        width = limits.n_kept + int(limits.sizes[self.order[: self.size]].sum())
        return limits.fill(self.order, width)

    def models(self, classify: bool) -> dict[str, Pipeline]:
        return {
            family: family_model(family, classify, **settings)
            for family, settings in self.settings.items()
        }


def trace(
    family: str, problem: Problem, limits: Limits, scoring: Any, checkpoint: Checkpoint
) -> Guide:
    """Follow the family's path, to the shortest prefix that is nearly as good as the best."""
    check_cells(problem.encoded, problem, allow_gaps=True)
    X, sources = problem.encoded
    units, sizes = limits.unit_of[sources], _sizes(limits)
    sample = Sample(
        X, units, problem.targets, problem.n_classes, problem.weights, problem.splits, sizes
    )
    path = PATHS[family](sample, checkpoint)
    errors = _relative_errors(path.answers, problem, _smooth_metric(scoring, problem))
    enough = shortest_good_enough(errors, blind=1.0, leeway=path.leeway)
    size, slack = int(path.sizes[enough]), tolerance(errors.min(), blind=1.0)
    return Guide(family, {family: path.settings}, path.order, size, errors[enough], slack)


def trace_all(
    families: Sequence[str], problem: Problem, limits: Limits, scoring: Any, checkpoint: Checkpoint
) -> Iterator[Guide]:
    """The best guide so far, after each piece of work. The last is the answer.

    On a long table one split is enough, and it is sampled. The sample grows until the choice of
    columns repeats, and leaves behind the families that are far from the best.
    """
    samples: Iterable[Problem] = [problem]
    if problem.shape[0] > LONG_TABLE:
        longest = max(problem.splits, key=lambda split: len(split[0]))
        samples = (problem.sample(n_rows, [longest]) for n_rows in SAMPLE_ROWS)
    earlier = None
    settings: dict[str, dict[str, Any]] = {}
    for sample in samples:
        guides = []
        for family in families:
            wait_for(family)
            with _sharing_compilation(family, families[-1], problem.classify):
                guides.append(trace(family, sample, limits, scoring, checkpoint))
            settings = settings | guides[-1].settings
            if earlier is None or len(guides) == len(families):
                yield best_of(guides)._replace(settings=settings)
        best = best_of(guides)
        families = [guide.family for guide in guides if _may_catch_up(guide, best)]
        choice = (families, set(best.order[: best.size]))
        if choice == earlier or sample.shape == problem.shape:
            return
        earlier = choice


def _sharing_compilation(current: str, last: str, classify: bool) -> AbstractContextManager:
    if current == last:
        return nullcontext()
    return on_compiling(partial(start_compiling, last, classify))


def rehearse(family: str, classify: bool) -> None:
    """Trace a family on a small table of noise, so that its kernels are compiled and cached."""
    X = np.random.default_rng(0).random(REHEARSAL_SHAPE)
    problem = make_problem(X, X[:, 0].round(), classify=classify).split(2, random_state=0)
    trace(family, problem, Limits(X.shape[1]), None, carry_on)


def _may_catch_up(guide: Guide, best: Guide) -> bool:
    """With more rows. A linear model that is behind only falls further behind."""
    return guide is best or (guide.family != "linear" and guide.error < CATCHING_UP * best.error)


def candidates(problem: Problem) -> list[str]:
    """The families that the default chooses among."""
    fewest_rows = min(len(train) for train, _ in problem.splits)
    suits_knn = fewest_rows >= FEWEST_NEIGHBOURS and problem.shape[1] <= WIDEST_FOR_KNN
    return [name for name in PATHS if name != "knn" or suits_knn]


def best_of(guides: Sequence[Guide]) -> Guide:
    """The first guide whose error is nearly the least."""
    best = min(guides, key=lambda guide: guide.error)
    return next(guide for guide in guides if guide.error <= best.error + best.tolerance)


def choose_model(problem: Problem, family: str | None = None) -> tuple[str, Pipeline]:
    """The family that does best on all columns of a split problem, and its tuned model."""
    if family is not None and check_family(family) not in PATHS:
        return family, family_model(family, problem.classify)
    width = problem.shape[1]
    everything = Limits(width, smallest=width)
    affordable = [
        name for name in candidates(problem) if name != "trees" or width <= WIDEST_FOR_TREES
    ]
    families = affordable if family is None else [family]
    *_, guide = trace_all(families, problem, everything, None, carry_on)
    return guide.family, guide.models(problem.classify)[guide.family]


def _sizes(limits: Limits) -> np.ndarray:
    """The numbers of units worth trying within the limits."""
    most = min(limits.n_units, max(limits.largest - limits.n_kept, 1))
    fewest = min(max(limits.smallest - limits.n_kept, 1), most)
    sizes = prefix_sizes(min(most, max(LONGEST_PREFIX, fewest)))
    return sizes[sizes >= fewest]


def _smooth_metric(scoring: Any, problem: Problem) -> Metric:
    """The user's metric if it is smooth; a count of hits is too rough, and may reward "never"."""
    metric = None if scoring is None else find_metric(scoring, None, problem)
    if metric is None or (problem.classify and Need.PROBABILITIES not in metric.needs):
        return METRICS[family_scoring("linear", problem.n_classes)]
    return metric


def _relative_errors(answers: np.ndarray, problem: Problem, metric: Metric) -> np.ndarray:
    perfect = 0.0 if metric.is_error else 1.0
    blind = perfect - guess_blindly(problem, metric)
    scores = metric.scores(np.ascontiguousarray(answers), *make_truth(problem, problem.splits))
    defined = np.isfinite(blind)  # AUC is not, in a fold that lacks a class
    errors = (perfect - scores)[:, defined].sum(axis=1) / (blind[defined].sum() or 1.0)
    return np.nan_to_num(errors, nan=np.inf)
