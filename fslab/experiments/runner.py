"""Compute a study's runs, here or on a Dask cluster, and save each one as it ends."""

import json
import pickle
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from tqdm import tqdm

from fslab.experiments import store
from fslab.experiments.fingerprint import Fingerprint
from fslab.experiments.study import (
    ALGORITHMS_DIGEST,
    EXPERIMENTS_DIGEST,
    LabelledTable,
    Row,
    Run,
    Study,
    data_digest,
)
from fslab.tables.output import check_writable

Task = tuple[Callable[..., Row], Run, Row]  # a function of (X, y, run), the run, its row's head


class _WithItsCode(partial):
    """A call that travels with the user's own code.

    A worker may lack the user's module, or may have imported it before the last edit.
    """

    @cached_property
    def _pickled(self) -> bytes:
        modules = Fingerprint([self.func, self.keywords]).modules
        registered = cloudpickle.list_registry_pickle_by_value()
        with ExitStack() as stack:
            for module in modules:
                if module.__name__ not in registered:
                    cloudpickle.register_pickle_by_value(module)
                    stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return cloudpickle.dumps(partial(self.func, **self.keywords))

    def __reduce__(self) -> Any:
        # It stays bytes until called, or a Dask scheduler would pickle it anew without the code.
        return partial, (_call_pickled, self._pickled)


def _call_pickled(pickled: bytes, *arguments: Any) -> Row:
    return pickle.loads(pickled)(*arguments)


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
    datasets: Mapping[str, LabelledTable],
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
        path = Path(folder) / f"{study.name}-{study.source_digest()}.jsonl"
        check_writable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        saved = {(store.identity(row), row["data"]): row for row in store.read_rows(path)}
        keys = {run: (store.identity(head), head["data"]) for run, head in heads.items()}
        rows = {run: saved[key] for run, key in keys.items() if key in saved}
    methods = {run.method for run in runs}
    calls = {name: _WithItsCode(study.function, **study.arguments(name)) for name in methods}
    tasks: list[Task] = [(calls[run.method], run, heads[run]) for run in runs if run not in rows]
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


def _execute(task: Task, dataset: LabelledTable) -> tuple[Run, Row]:
    function, run, head = task
    start = time.thread_time()  # a Dask worker may have other runs on other threads
    try:
        result = function(*dataset, run)
    except Exception as error:
        error.add_note(f"In the run of {run}.")
        raise
    timing = {"cpu_seconds": round(time.thread_time() - start, 3)}
    if taken := result.keys() & (head | timing).keys():
        raise ValueError(f"The runner fills in {sorted(taken)}: give these results other names.")
    return run, json.loads(store.encode(head | result | timing))  # as it will be read back


def _spread(
    tasks: list[Task],
    datasets: Mapping[str, LabelledTable],
    jobs: int | None,
    scheduler: str | None,
) -> Generator[tuple[Run, Row]]:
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
    client: Any, tasks: list[Task], datasets: Mapping[str, LabelledTable]
) -> Iterator[tuple[Run, Row]]:
    # A dataset is a task, which the scheduler keeps. Data that joblib scatters lives on a worker
    # alone, and is lost with it.
    shared = {
        name: client.submit(pickle.loads, pickle.dumps(datasets[name]), pure=False)
        for name in {run.dataset for _, run, _ in tasks}
    }
    futures = [
        client.submit(
            partial(_execute_remotely, _versions(), task), shared[task[1].dataset], pure=False
        )
        for task in tasks
    ]
    try:
        for future in _dask().as_completed(futures, loop=client.loop):
            yield future.result()
    finally:
        client.cancel(futures)


def _versions() -> str:
    return ALGORITHMS_DIGEST + EXPERIMENTS_DIGEST


def _execute_remotely(versions: str, task: Task, dataset: LabelledTable) -> tuple[Run, Row]:
    if versions != _versions():
        raise RuntimeError(
            "A worker has another version of fslab, or of a library that it computes with. "
            "Install the same versions everywhere, and restart the workers."
        )
    return _execute(task, dataset)
