"""Serve a long study from its committed runs, and vouch for them by recomputing a sample."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from fslab.datasets import SHIPPED, is_available
from fslab.experiments import store
from fslab.experiments.runner import compute
from fslab.experiments.study import Row, Run, Study, data_digest

WORTH_SPREADING = 15  # CPU seconds; for less, starting workers costs about what they save
_REFRESH = "After a deliberate change, refresh them with `fslab reproduce --full --out .`"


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
    differently now. Runs that it lacks are computed, or are an error if `committed_only`.
    With `full`, fresh rows replace the committed ones wherever the dataset is at hand.
    """
    saved = {store.identity(row): row for row in store.read_rows(path)}
    rows = {
        run: row for run in study.runs if (row := saved.get(store.identity(study.describe(run))))
    }
    names = dict.fromkeys(run.dataset for run in study.runs)
    needed = {run.dataset for run in study.runs if run not in rows and not committed_only}
    datasets = {
        name: study.load(name)
        for name in names
        if name in study.data or name in needed or is_available(name)
    }
    digests = {name: data_digest(*dataset) for name, dataset in datasets.items()}
    rows = {r: row for r, row in rows.items() if digests.get(r.dataset) in (None, row["data"])}
    missing = [run for run in study.runs if run not in rows]
    if missing and committed_only:
        raise LookupError(
            f"{path.name} lacks {len(missing)} runs under these settings and data, "
            f"such as {missing[0]}. {_REFRESH}"
        )

    if full:
        sample = study.runs
    elif sample is None:
        at_hand = [run for run in rows if run.dataset in (*SHIPPED, *study.data)]
        sample = covering_sample({run: rows[run]["cpu_seconds"] for run in at_hand})
    checked = [run for run in sample if run in rows and run.dataset in datasets]
    if not missing and sum(rows[run]["cpu_seconds"] for run in checked) < WORTH_SPREADING:
        jobs = 1
    fresh = compute(study, [*checked, *missing], datasets, folder, jobs, scheduler)
    changed = [run for run in checked if _differences(rows[run], fresh[run])]
    if changed and not full:
        raise RuntimeError(
            f"{len(changed)} of {len(checked)} recomputed runs differ from {path.name}, such as "
            f"{changed[0]}, in {_differences(rows[changed[0]], fresh[changed[0]])}. {_REFRESH}"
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
        return len(old) == len(new) and all(map(_same, old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        return not _differences(old, new)
    return bool(old == new)
