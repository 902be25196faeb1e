"""Serve a long study from its committed runs, and vouch for them by recomputing a sample."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from fslab.datasets import SHIPPED, is_available
from fslab.experiments import store
from fslab.experiments.runner import compute
from fslab.experiments.study import Row, Run, Study, data_digest

WORTH_SPREADING = 15  # CPU seconds; for less, starting workers costs about what they save
CHECKED_EVERYWHERE = "auto"  # the default search takes another course on each kind of table
_REFRESH = "After a deliberate change, refresh them in a checkout: `fslab reproduce --out .`"


def covering_sample(costs: Mapping[Run, float]) -> list[Run]:
    """The fewest runs that cover every dataset and every method, and cheap ones where it can."""
    totals: defaultdict[str, float] = defaultdict(float)
    for run, cost in costs.items():
        totals[run.dataset] += cost
    sample: list[Run] = []
    for dataset in sorted(totals, key=lambda dataset: -totals[dataset]):  # the dearest picks first
        uses = Counter(run.method for run in sample)
        own = (run for run in costs if run.dataset == dataset)
        sample.append(min(own, key=lambda run: (uses[run.method], costs[run])))
    for method in dict.fromkeys(run.method for run in costs):
        if all(run.method != method for run in sample):
            uses = Counter(run.dataset for run in sample)
            own = (run for run in costs if run.method == method)
            sample.append(min(own, key=lambda run: (uses[run.dataset], costs[run])))
    return sample


def _first_of_each(runs: Iterable[Run]) -> list[Run]:
    """One run of every method on every dataset."""
    first: dict[tuple[str, str], Run] = {}
    for run in runs:
        first.setdefault((run.dataset, run.method), run)
    return list(first.values())


class StaleRuns(RuntimeError):
    """Committed runs that today's code does not give. `methods` are those that were caught."""

    def __init__(self, message: str, methods: Collection[str]) -> None:
        super().__init__(message)
        self.methods = methods


def refresh(
    study: Study, path: Path, sample: Collection[Run] | None = None, **options: Any
) -> tuple[list[Row], str]:
    """As `replay`, but a difference expires runs in the file, which are then computed again.

    After a difference every method is checked on every dataset. One that differs anywhere loses
    all its runs, also those that `study` does not ask for.
    """
    try:
        return replay(study, path, sample, **options)
    except StaleRuns as error:
        stale = set(error.methods)
    try:
        others = _first_of_each(run for run in study.runs if run.method not in stale)
        replay(study, path, others, **options)
    except StaleRuns as error:
        stale.update(error.methods)
    store.drop_methods(path, stale)
    rows, summary = replay(study, path, [], **options)
    return rows, f"Expired the runs of {', '.join(sorted(stale))}.\n{summary}"


def replay(
    study: Study,
    path: Path,
    sample: Collection[Run] | None = None,
    *,
    full: bool = False,
    committed_only: bool = False,
    folder: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> tuple[list[Row], str]:
    """The study's rows, and a sentence on where they came from.

    Rows are read from the file at `path`, and it is an error if one in `sample` comes out
    differently now. Runs that it lacks are computed, or are an error if `committed_only` (but
    for those of the user's own searches). With `full`, fresh rows replace the committed ones
    wherever the dataset is at hand.
    """
    saved = defaultdict(list)
    for row in store.read_rows(path):
        saved[store.identity(row)].append(row)
    found = {run: saved[store.identity(study.describe(run))] for run in study.runs}
    names = dict.fromkeys(run.dataset for run in study.runs)
    needed = {run.dataset for run in study.runs if not found[run] and not committed_only}
    datasets = {
        name: study.load(name)
        for name in names
        if name in study.data or name in needed or is_available(name)
    }
    digests = {name: data_digest(*dataset) for name, dataset in datasets.items()}
    rows = {
        run: row
        for run in study.runs
        for row in found[run]
        if digests.get(run.dataset) in (None, row["data"])
    }
    missing = [run for run in study.runs if run not in rows]
    lacking = [run for run in missing if run.method not in study.searches]
    if lacking and committed_only:
        raise LookupError(
            f"{path.name} lacks {len(lacking)} runs under these settings and data, "
            f"such as {lacking[0]}. {_REFRESH}"
        )

    if full:
        sample = study.runs
    elif sample is None:
        at_hand = [run for run in rows if run.dataset in (*SHIPPED, *study.data)]
        sample = covering_sample({run: rows[run]["cpu_seconds"] for run in at_hand})
        everywhere = _first_of_each(run for run in at_hand if run.method == CHECKED_EVERYWHERE)
        sample = list(dict.fromkeys([*sample, *everywhere]))
    checked = [run for run in sample if run in rows and run.dataset in datasets]
    if not missing and sum(rows[run]["cpu_seconds"] for run in checked) < WORTH_SPREADING:
        jobs = 1
    fresh = compute(study, [*checked, *missing], datasets, folder, jobs, scheduler)
    changed = [run for run in checked if _differences(rows[run], fresh[run])]
    if changed and not full:
        raise StaleRuns(
            f"{len(changed)} of {len(checked)} recomputed runs differ from {path.name}, such as "
            f"{changed[0]}, in {_differences(rows[changed[0]], fresh[changed[0]])}. {_REFRESH}",
            {run.method for run in changed},
        )

    summary = (
        f"{len(study.runs)} runs: read {len(rows)} committed ones and recomputed {len(checked)} "
        f"of them, of which {len(changed)} differ; computed {len(missing)} others."
    )
    if absent := [name for name in names if name not in datasets]:
        summary += f"\nShown as committed, since not downloaded: {', '.join(absent)}."
    rows = rows | fresh if full else fresh | rows
    return [rows[run] for run in study.runs], summary


def _differences(old: Row, new: Row) -> list[str]:
    fields = (old.keys() | new.keys()) - {"cpu_seconds", "format"}
    return sorted(field for field in fields if not _same(old.get(field), new.get(field)))


def _same(old: Any, new: Any) -> bool:
    """Equal, but for the last bits of a derived number, which may depend on the processor."""
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=1e-9) or (math.isnan(old) and math.isnan(new))
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new, strict=True))
    if isinstance(old, dict) and isinstance(new, dict):
        return not _differences(old, new)
    return bool(old == new)
