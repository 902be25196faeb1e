"""`fslab.select` on a long and a wide table: CPU time against LightGBM, and peak memory.

    python benchmarks/select_size.py ROWS COLUMNS [JOBS]

Run each size in a process of its own, after a first run has compiled the kernels. The yardstick,
for long tables, is one five-fold cross-validation of 200 LightGBM trees on all columns.
"""

import resource
import sys
import tempfile
import time

import numpy as np
import pandas as pd

import fslab
from fslab.evaluation.screening import screen


def make_table(n_rows, n_columns):
    """Two classes, from five columns of which two work together."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, n_columns))
    a, b, c, d, e = values[:, :5].T
    odds = 2 * a - 2 * b + np.abs(c) + d * e - 0.8
    frame = pd.DataFrame(values, columns=[f"x{j}" for j in range(n_columns)], copy=False)
    return frame.assign(y=odds + rng.logistic(size=n_rows) > 0)


def timed(what, function):
    start = time.process_time()
    result = function()
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{what}: {seconds:.1f} CPU s; peak so far {peak:.2f} GB", flush=True)
    return result, seconds


def main(n_rows, n_columns, jobs=2):
    frame = make_table(n_rows, n_columns)
    timed("screening alone", lambda: screen(frame.drop(columns="y"), frame["y"], True))
    selection, ours = timed("select", lambda: fslab.select(frame, "y", jobs=jobs, verbose=False))
    print(selection)
    with tempfile.TemporaryDirectory() as folder:
        ours += timed("its table and report", lambda: selection.save(folder))[1]
    if n_rows > n_columns:
        from lightgbm import LGBMClassifier
        from sklearn.model_selection import cross_val_score

        model, y = LGBMClassifier(n_estimators=200, n_jobs=1, verbose=-1), frame.pop("y")
        scores, theirs = timed("LightGBM", lambda: cross_val_score(model, frame, y))
        print(f"LightGBM's accuracy is {scores.mean():.3f}; fslab took {ours / theirs:.1f}x")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
