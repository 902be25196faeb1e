"""Share a batch of subsets among jobs, where they take long enough to repay it."""

from collections.abc import Callable
from time import perf_counter

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from fslab.scoring.backend import Checkpoint, carry_on

# From masks and a checkpoint to (subsets, folds) scores and a failure's message, if any.
Work = Callable[[np.ndarray, Checkpoint], tuple[np.ndarray, str | None]]

WORTH_SHARING_SECONDS = 0.04  # joblib needs about 10 ms to hand out a batch
ROUND_SECONDS = 0.5  # a process cannot be interrupted within a round


def join(results: list[tuple[np.ndarray, str | None]]) -> tuple[np.ndarray, str | None]:
    """The results for several parts of a batch, as one."""
    scores, failures = zip(*results, strict=True)
    return np.concatenate(scores), next(filter(None, failures), None)


class SharedWork:
    """`work`, on `n_jobs` threads or processes."""

    def __init__(self, work: Work, n_jobs: int, threads: bool) -> None:
        self._work = work
        self._n_jobs = n_jobs
        self._threads = threads
        self._seconds_each: float | None = None

    def __call__(self, masks: np.ndarray, checkpoint: Checkpoint) -> tuple[np.ndarray, str | None]:
        results: list[tuple[np.ndarray, str | None]] = []
        done = 0
        while done < len(masks) or not results:
            checkpoint()
            each, started = self._seconds_each, perf_counter()
            size = 1 if each is None else self._n_jobs * max(1, int(ROUND_SECONDS / each))
            part = masks[done : done + size]
            shared = each is not None and len(part) * each >= WORTH_SHARING_SECONDS
            shares = np.array_split(part, max(1, min(self._n_jobs, len(part))) if shared else 1)
            results += self._run(shares, checkpoint)
            if len(part):
                self._seconds_each = (perf_counter() - started + 1e-9) * len(shares) / len(part)
            done += size
        return join(results)

    def _run(self, shares: list[np.ndarray], checkpoint: Checkpoint) -> list:
        if len(shares) == 1:
            return [self._work(shares[0], checkpoint)]
        if not self._threads:
            return Parallel(self._n_jobs)(delayed(self._work)(share, carry_on) for share in shares)
        abandoned = False

        def check() -> None:
            if abandoned:
                raise KeyboardInterrupt
            checkpoint()

        try:
            tasks = (delayed(self._work)(share, check) for share in shares)
            return Parallel(self._n_jobs, backend="threading")(tasks)
        finally:
            abandoned = True  # Ctrl-C reaches the main thread alone
