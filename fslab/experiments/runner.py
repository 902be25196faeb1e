"""Compute a study's runs, here or on a Dask cluster, and save each one as it ends."""

import json
import pickle
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from tqdm import tqdm

from fslab.experiments import store
from fslab.experiments.study import ALGORITHMS_DIGEST, Dataset, Row, Run, Study, data_digest

Task = tuple[Callable[..., Row], Run, Row]  # the function, the run, and the head of its row


def run_study(
    study: Study,
    folder: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Compute a study: one row a run, in the order of `study.runs`.

    Each run is saved in `folder` as it ends, and is reused while the settings, the data and the
    source of the algorithms stay the same. Runs are spread over `jobs` processes, or over the
    Dask cluster at `scheduler` or in joblib's `parallel_config(backend="dask")`.
    """
    datasets = {name: study.load(name) for name in dict.fromkeys(r.dataset for r in study.runs)}
    rows = compute(study, study.runs, datasets, folder, jobs, scheduler)
    return to_frame([rows[run] for run in study.runs])


def to_frame(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows).drop(columns=["format", "seed", "settings", "data"])


def compute(
    study: Study,
    runs: Sequence[Run],
    datasets: Mapping[str, Dataset],
    folder: str | Path | None,
    jobs: int | None,
    scheduler: str | None,
) -> dict[Run, Row]:
    """The rows of `runs`, as they are saved."""
    digests = {name: data_digest(*datasets[name]) for name in {run.dataset for run in runs}}
    heads = {
        run: {"format": store.FORMAT, **study.describe(run), "data": digests[run.dataset]}
        for run in runs
    }
    path, rows = None, {}
    if folder is not None:
        path = store.writable(Path(folder)) / f"{study.name}-{study.source_digest()}.jsonl"
        saved = {(store.identity(row), row["data"]): row for row in store.read_rows(path)}
        keys = {run: (store.identity(head), head["data"]) for run, head in heads.items()}
        rows = {run: saved[key] for run, key in keys.items() if key in saved}
    tasks = [(study.function, run, heads[run]) for run in runs if run not in rows]
    if not tasks:
        return rows
    with (
        tqdm(desc=study.name, total=len(runs), initial=len(rows), unit="run", mininterval=1) as bar,
        closing(_spread(tasks, datasets, jobs, scheduler)) as finished,
    ):
        for run, row in finished:
            if path:
                store.append_row(path, row)
            rows[run] = row
            bar.update()
    return rows


def _execute(task: Task, dataset: Dataset) -> tuple[Run, Row]:
    function, run, head = task
    start = time.thread_time()  # a Dask worker may have other runs on other threads
    try:
        result = function(*dataset, run, **head["settings"])
    except Exception as error:
        error.add_note(f"In the run of {run}.")
        raise
    timing = {"cpu_seconds": round(time.thread_time() - start, 3)}
    if taken := result.keys() & (head | timing).keys():
        raise ValueError(f"The runner fills in {sorted(taken)}: give these results other names.")
    return run, json.loads(store.encode(head | result | timing))  # as it will be read back


def _spread(
    tasks: list[Task], datasets: Mapping[str, Dataset], jobs: int | None, scheduler: str | None
) -> Generator[tuple[Run, Row], None, None]:
    with ExitStack() as stack:
        client = getattr(get_active_backend()[0], "client", None)
        if scheduler:
            client = stack.enter_context(_dask().Client(scheduler, set_as_default=False))
        if client:
            yield from _on_cluster(client, tasks, datasets)
        else:
            pool = Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
            yield from pool(delayed(_execute)(task, datasets[task[1].dataset]) for task in tasks)


def _dask() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise ImportError("A cluster needs Dask: pip install 'fslab[cluster]'") from error
    return distributed


def _on_cluster(
    client: Any, tasks: list[Task], datasets: Mapping[str, Dataset]
) -> Iterator[tuple[Run, Row]]:
    # A dataset is a task, which the scheduler keeps. Data that joblib scatters lives on a worker
    # alone, and is lost with it.
    shared = {
        name: client.submit(pickle.loads, pickle.dumps(datasets[name]), pure=False)
        for name in {run.dataset for _, run, _ in tasks}
    }
    futures = [
        client.submit(
            partial(_execute_remotely, ALGORITHMS_DIGEST, task), shared[task[1].dataset], pure=False
        )
        for task in tasks
    ]
    try:
        for future in _dask().as_completed(futures, loop=client.loop):
            yield future.result()
    finally:
        client.cancel(futures)


def _execute_remotely(algorithms: str, task: Task, dataset: Dataset) -> tuple[Run, Row]:
    if algorithms != ALGORITHMS_DIGEST:
        raise RuntimeError(
            "A worker has another version of fslab, numba, NumPy or scikit-learn. "
            "Install the same versions everywhere, and restart the workers."
        )
    return _execute(task, dataset)
