"""The SVM beside a plain `SVC` loop, on one thread: `python benchmarks/svm.py`.

First paper B's packaged datasets, then generated tables of other shapes.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, minmax_scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import distinct_masks, plain_loop, seconds

from fslab import SubsetScorer, load_dataset
from fslab.datasets import PAPER_B, as_numbers
from fslab.problem.splits import make_splits
from fslab.scoring.backend import Need, Request, carry_on
from fslab.scoring.folds import Preparation, make_folds
from fslab.scoring.svm import RelativeGammaSVC, SvmKernel

PACKAGED = [name for name in PAPER_B if name not in ("parkinsons", "gla180", "gli85")]
MODELS = {
    "C=1": RelativeGammaSVC(C=1, gamma=1),
    "C=32": RelativeGammaSVC(C=32, gamma=1),
    "scale": SVC(),
    "scaler": make_pipeline(MinMaxScaler(), RelativeGammaSVC(gamma=1)),
}
SHAPES = [  # rows, columns, classes, whether the classes overlap, model
    (50, 4, 2, False, SVC()),
    (100, 50_000, 2, True, SVC()),
    (2000, 1000, 2, True, SVC()),
    (2000, 20, 2, True, SVC(kernel="linear")),
    (3000, 20, 26, False, SVC(kernel="linear")),
    (3000, 20, 26, True, SVC()),
    (5000, 20, 2, True, SVC(C=100)),
    (20_000, 20, 2, False, SVC()),
    (20_000, 20, 2, True, SVC()),
    (20_000, 20, 26, False, SVC()),
]


def race(model, X, y, splits, masks):
    """Our seconds a subset, and how many times quicker that is than the loop."""
    scorer = SubsetScorer(model, X, y, splits)
    scorer(masks[:1])  # compiles, and touches the memory that later calls reuse
    ours = seconds(partial(scorer, masks), 0.4)
    return ours / len(masks), seconds(partial(plain_loop, model, X, y, splits, masks)) / ours


def differences(X, y, splits, masks):
    """For each prediction, whether it differs from scikit-learn's, with C from 0.1 to 100."""
    differ, folds = [], make_folds(X, y, splits, Preparation())
    for C, mask in zip([0.1, 1, 10, 100] * 2, masks, strict=False):
        model, Z = RelativeGammaSVC(C=C, gamma=1), X[:, mask]
        request = Request(model, Preparation(), Need.PREDICTIONS, y, np.unique(y), None)
        ours = SvmKernel(request, folds)(mask[None], carry_on)[:, 0]
        theirs = np.concatenate([model.fit(Z[a], y[a]).predict(Z[b]) for a, b in splits])
        differ.extend(ours[0] != theirs)
    return differ


def paper_b():
    rows, differ = {}, []
    for name in PACKAGED:
        X, y = load_dataset(name)
        X = minmax_scale(SimpleImputer().fit_transform(as_numbers(X)[:, :150]))
        y = np.unique(y, return_inverse=True)[1]
        case = X, y, make_splits(10, X, y, None, True, 0), distinct_masks(X.shape[1], 16)
        races = {label: race(model, *case) for label, model in MODELS.items()}
        rows[name] = {f"µs, {label}": races[label][0] * 1e6 for label in ("C=1", "C=32")}
        rows[name] |= {label: ratio for label, (_, ratio) in races.items()}
        differ += differences(*case)
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = gmean(table)
    print("Microseconds a subset, and times quicker than the loop", table.round(), sep="\n")
    print(f"{sum(differ)} of {len(differ)} predictions differ")


def other_shapes():
    for n, d, classes, overlap, model in SHAPES:
        noise = {"flip_y": 0.2, "class_sep": 0.7} if overlap else {"flip_y": 0, "class_sep": 3}
        shape = {"n_informative": min(d, 10), "n_redundant": 0, "n_classes": classes}
        X, y = make_classification(
            n, d, n_clusters_per_class=1 + overlap, random_state=0, **shape, **noise
        )
        splits = make_splits(5, X, y, None, True, 0)[:2]
        pipeline = make_pipeline(StandardScaler(), model)
        ours, ratio = race(pipeline, X, y, splits, np.ones((1, d), bool))
        print(f"{n} x {d}, {classes} classes, {overlap=}, {model}: {ours:.2g} s, {ratio:.1f}x")


if __name__ == "__main__":
    with threadpool_limits(1):
        paper_b()
        other_shapes()
