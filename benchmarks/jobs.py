"""Time a study with two jobs against one: `python benchmarks/jobs.py`, on a quiet machine.

The times are wall-clock, and include starting the workers and saving every run.
"""

import tempfile
import time

from fslab.experiments.protocols import paper_b
from fslab.experiments.runner import run_study


def timed(study, jobs):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        results = run_study(study, folder, jobs)
        return time.perf_counter() - start, results.drop(columns="cpu_seconds")


def main():
    datasets = ["sonar", "heart", "srbct"]
    run_study(paper_b.study(datasets, runs=1, iterations=3))  # compile first
    study = paper_b.study(datasets, runs=3)
    (one, expected), (two, results) = timed(study, 1), timed(study, 2)
    if not results.equals(expected):
        raise SystemExit("The results differ.")
    print(f"{len(study.runs)} runs with identical results.")
    print(f"One job: {one:.1f} s. Two jobs: {two:.1f} s, which is {one / two:.2f}x.")


if __name__ == "__main__":
    main()
