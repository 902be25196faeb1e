"""The path of the family "knn": prefixes of the ranking that finds columns which work together."""

import numpy as np
import pandas as pd

from fslab.filters.paths import Path, Sample
from fslab.filters.rankings import MAX_ROWS, Rankings
from fslab.problem.problem import Encoded
from fslab.scoring.backend import Checkpoint, Need, Request
from fslab.scoring.folds import make_folds
from fslab.scoring.knn import KnnKernel
from fslab.scoring.models import family_model, unpack

MAX_UNITS = 24  # distances over more columns than this seldom beat the other families
N_COMPARED = 100  # of the best ranked units, in the search for copies
COPY_CORRELATION = 0.999


def knn_path(sample: Sample, checkpoint: Checkpoint) -> Path:
    n_units, classify = sample.units.max() + 1, sample.n_classes > 0
    sizes = sample.sizes[sample.sizes <= max(MAX_UNITS, sample.sizes[0])]
    preparation, model = unpack(family_model("knn", classify)[1:])
    need = Need.PROBABILITIES if classify else Need.PREDICTIONS
    classes = np.arange(sample.n_classes) if classify else None
    request = Request(model, preparation, need, sample.targets, classes, None)
    labels = sample.targets if classify else np.zeros(len(sample.targets))

    def rank(rows: np.ndarray) -> np.ndarray:
        if sizes[0] == n_units:
            return np.arange(n_units)
        rng = np.random.default_rng(0)  # only the folds follow the user's seed
        table = Encoded(sample.X[rows], sample.units)
        units = Rankings(lambda: table, sample.targets[rows], classify, rng).order("nca")
        return _copies_last(np.array(list(dict.fromkeys(units[units >= 0])), int), table)

    answers = []
    for split in sample.splits:
        checkpoint()
        places = np.append(np.argsort(rank(split[0])), -1)[sample.units]
        used = places < sizes[-1]
        kernel = KnnKernel(request, make_folds(sample.X[:, used], labels, [split], preparation))
        answers.append(kernel(places[used] < sizes[:, None], checkpoint))
    return Path(rank(np.arange(len(labels))), sizes, np.concatenate(answers, axis=2), {})


def _copies_last(order: np.ndarray, table: Encoded) -> np.ndarray:
    """A copy would only double a column's weight in the distances."""
    is_copy = np.zeros(len(order), bool)
    columns = np.flatnonzero(np.isin(table.sources, [-1, *order[:N_COMPARED]]))
    units = table.sources[columns]
    alike = pd.DataFrame(table.X[:MAX_ROWS, columns]).corr().abs().to_numpy() > COPY_CORRELATION
    is_taken = units < 0
    for place, unit in enumerate(order[:N_COMPARED]):
        is_copy[place] = alike[units == unit][:, is_taken].any(axis=1).all()
        is_taken |= (units == unit) & ~is_copy[place]
    return np.concatenate([order[~is_copy], order[is_copy]])
