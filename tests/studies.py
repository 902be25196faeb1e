"""Small studies for the runner's tests, in a module that worker processes can import."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd

from fslab.experiments.study import Study, grid


def table(seed, rows=20):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.random((rows, 3))).add_prefix("x"), pd.Series(rng.integers(0, 2, rows))


def draw(X, y, run, scale=1.0, pause=0.0, log=None):
    if log:
        with Path(log).open("a") as file:
            file.write(f"{os.getpid()} {run}\n")
    time.sleep(pause)
    noise = np.random.default_rng(run.seed).random(2)
    return {"value": scale * X.to_numpy().sum() + noise[0], "noise": noise}


def small_study(repetitions=2, methods=("a", "b"), name="toy", function=draw, **settings):
    data = {"first": table(1), "second": table(2)}
    return Study(name, function, grid(data, methods, repetitions), settings, data)


def started(log):
    """One line for each run that has begun."""
    return Path(log).read_text().splitlines() if Path(log).exists() else []


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def assert_same_results(left, right):
    pd.testing.assert_frame_equal(
        left.drop(columns="cpu_seconds"), right.drop(columns="cpu_seconds"), check_exact=True
    )


class CountedTable(pd.DataFrame):
    """Notes in a file each time that it arrives in a process."""

    def __reduce__(self):
        return _arrive, (pd.DataFrame(self), self.attrs["log"])


def _arrive(frame, log):
    with Path(log).open("a") as file:
        file.write(f"{os.getpid()}\n")
    return frame
