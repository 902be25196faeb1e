"""The runner loses nothing, serves nothing stale, and vouches for committed runs."""

import importlib
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import assert_same_results, draw, small_study, started, table, wait_for

from fslab.experiments import store
from fslab.experiments import study as study_module
from fslab.experiments.committed import covering_sample, refresh, replay
from fslab.experiments.runner import run_study
from fslab.experiments.study import Run, Study, data_digest, grid
from fslab.paths import PACKAGE


@pytest.fixture
def log(tmp_path):
    return str(tmp_path / "log")


def test_a_row_holds_what_the_function_returned():
    row = run_study(small_study(scale=2.0)).iloc[-1]
    noise = np.random.default_rng(Run("second", "b", 1).seed).random(2)
    assert (row["dataset"], row["method"], row["repetition"]) == ("second", "b", 1)
    assert row["noise"] == list(noise)
    assert row["value"] == 2 * table(2)[0].to_numpy().sum() + noise[0]


def test_methods_share_a_split_and_nothing_else():
    runs = [run for seed in (0, 1) for run in grid("xy", "ab", 3, seed)]
    assert len({run.seed for run in runs}) == 24
    assert len({run.split_seed for run in runs}) == 12
    assert Run("x", "a", 0).split_seed == Run("x", "b", 0).split_seed


def test_results_do_not_depend_on_jobs_order_or_company():
    study = small_study()
    expected = run_study(study)
    assert_same_results(run_study(study, jobs=2), expected)
    alone = run_study(replace(study, runs=study.runs[::-3]))
    assert_same_results(alone, expected[::-3].reset_index(drop=True))


def test_only_new_runs_are_computed(tmp_path, log):
    run_study(small_study(log=log), tmp_path)
    more = run_study(small_study(3, log=log), tmp_path)
    assert len(started(log)) == 12
    assert_same_results(more, run_study(small_study(3)))


@pytest.mark.parametrize("change", ["settings", "data", "seed", "algorithms"])
def test_a_change_expires_saved_runs(tmp_path, log, monkeypatch, change):
    study = small_study(log=log)
    run_study(study, tmp_path)
    if change == "algorithms":
        monkeypatch.setattr(study_module, "ALGORITHMS_DIGEST", "edited")
    changes = {
        "settings": {"settings": {"log": log, "scale": 2.0}},
        "data": {"data": {"first": table(3), "second": table(4)}},
        "seed": {"runs": grid(study.data, "ab", 2, seed=1)},
    }
    run_study(replace(study, **changes.get(change, {})), tmp_path)
    assert len(started(log)) == 16


def test_an_edit_to_the_protocol_expires_saved_runs(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for value in (1, 20):
        source = f"VALUE = {value}\ndef run(X, y, run): return {{'value': VALUE}}\n"
        (tmp_path / "edited_protocol.py").write_text(source)
        module = importlib.reload(importlib.import_module("edited_protocol"))
        assert set(run_study(small_study(function=module.run), tmp_path)["value"]) == {value}


def test_every_algorithm_file_counts_and_no_plot_does(tmp_path, monkeypatch):
    copy = shutil.copytree(PACKAGE, tmp_path / "fslab", ignore=shutil.ignore_patterns("*cache*"))
    monkeypatch.setattr(study_module, "PACKAGE", copy)
    (copy / "new_package" / "deeper").mkdir(parents=True)
    (copy / "new_package" / "deeper" / "module.py").touch()
    for pattern, counts in [
        *((f"{name}/*.py", True) for name in ("problem", "scoring", "searches", "selectors")),
        *((name, True) for name in ("simd.py", "experiments/protocols/*.py", "new_package/*/*.py")),
        ("experiments/notebook.py", False),
    ]:
        before = study_module._algorithms_digest()
        with max(copy.glob(pattern)).open("a") as file:
            file.write("# edited\n")
        assert (study_module._algorithms_digest() != before) == counts, pattern


def test_the_data_digest_follows_values_and_not_dtypes():
    X, y = table(0)
    X = X.assign(count=range(20), word=["a", "b"] * 10)
    original = data_digest(X, y)
    assert data_digest(X.astype({"count": float, "word": object}), y) == original
    others = [(X.assign(count=1), y), (X.assign(word="a"), y), (X.add_suffix("_"), y), (X, 1 - y)]
    assert original not in {data_digest(*other) for other in others}


@contextmanager
def running(folder, log, jobs):
    """A study in a process group of its own, once a few of its runs have been saved."""
    code = (
        "from studies import small_study; from fslab.experiments.runner import run_study;"
        f"run_study(small_study(5, pause=0.05, log={log!r}), {str(folder)!r}, jobs={jobs})"
    )
    child = subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parent,
        start_new_session=True,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_for(lambda: len(saved_rows(folder)) >= 3)
        yield child
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def saved_rows(folder):
    return [row for path in folder.glob("*.jsonl") for row in store.read_rows(path)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize(("how", "jobs"), [("SIGKILL", 1), ("SIGINT", 1), ("SIGINT", 2)])
def test_a_stopped_study_resumes(tmp_path, log, how, jobs):
    with running(tmp_path, log, jobs) as child:
        os.killpg(child.pid, getattr(signal, how))
        assert child.wait(30) != 0
    saved, begun = len(saved_rows(tmp_path)), len(started(log))
    assert 3 <= saved < 20
    assert begun - saved <= 2 * jobs
    resumed = run_study(small_study(5, pause=0.05, log=log), tmp_path)
    assert len(started(log)) - begun == 20 - saved
    assert_same_results(resumed, run_study(small_study(5)))


@pytest.mark.parametrize("cut", [1, 40, 300])
def test_a_truncated_file_costs_only_the_runs_that_were_cut(tmp_path, log, cut):
    expected = run_study(small_study(log=log), tmp_path)
    (path,) = tmp_path.glob("*.jsonl")
    content = path.read_bytes()
    path.write_bytes(content[:-cut])
    for _ in range(2):  # the second time, the rows written after the cut must be readable
        assert_same_results(run_study(small_study(log=log), tmp_path), expected)
        assert len(started(log)) == 8 + 1 + content[1 - cut :][: cut - 1].count(b"\n")


def test_an_unwritable_folder_is_refused_before_any_work(tmp_path, log):
    (tmp_path / "file").touch()
    (tmp_path / "locked").mkdir(mode=0o500)
    folders = [tmp_path / "file" / "results", tmp_path / "locked"]
    for folder in (folder for folder in folders if not os.access(folder, os.W_OK)):
        with pytest.raises(OSError, match=r"Cannot write .*toy-\w+\.jsonl"):
            run_study(small_study(log=log), folder)
    assert not started(log)


def test_studies_at_once_in_one_folder_keep_their_own_results(tmp_path, log):
    studies = [
        small_study(10, name=name, scale=scale, pause=0.001, log=log)
        for name, scale in [("toy", 1.0), ("toy", 2.0), ("other", 3.0)]
    ]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda study: run_study(study, tmp_path), studies))
    for study in studies:
        expected = run_study(small_study(10, scale=study.settings["scale"]))
        assert_same_results(run_study(study, tmp_path), expected)
    assert len(started(log)) == 120


def fail_late(X, y, run):
    return {"value": 1 / (run.dataset == "first")}


def test_a_failed_run_is_named_and_earlier_ones_are_kept(tmp_path):
    with pytest.raises(ZeroDivisionError, match="a on second, repetition 0"):
        run_study(small_study(function=fail_late), tmp_path)
    assert len(saved_rows(tmp_path)) == 4


def test_bad_studies_are_refused():
    with pytest.raises(ValueError, match="at least one"):
        small_study(0)
    with pytest.raises(ValueError, match="twice"):
        small_study(methods="aa")
    with pytest.raises(ValueError, match="other names"):
        run_study(small_study(function=lambda X, y, run: {"seed": 1}))
    with pytest.raises(ValueError, match="Unknown dataset"):
        run_study(Study("toy", draw, grid(["nowhere"], "a", 1)))


def test_format_1_stays_readable_and_later_formats_are_refused(tmp_path):
    line = (
        '{"format":1,"dataset":"first","method":"a","repetition":0,"seed":0,"settings":{},'
        '"data":"e7e78dc4d6f3bfb0","value":7.0,"cpu_seconds":0.1}'
    )
    path, study = tmp_path / "toy.jsonl", small_study()
    study = replace(study, runs=study.runs[:1])
    path.write_text(line)
    assert replay(study, path, [], committed_only=True)[0][0]["value"] == 7
    path.write_text(line.replace('"format":1', '"format":2'))
    with pytest.raises(ValueError, match="later release"):
        replay(study, path)


def commit(study, path):
    rows, _ = replay(study, path)
    store.merge_rows(path, rows)
    return rows


def test_committed_runs_are_read_and_a_sample_is_recomputed(tmp_path, log, monkeypatch):
    study, path = small_study(log=log), tmp_path / "toy.jsonl"
    rows = [row | {"cpu_seconds": 99} for row in commit(study, path)]
    store.merge_rows(path, rows)
    monkeypatch.setattr(study_module, "ALGORITHMS_DIGEST", "refactored")
    again, summary = replay(study, path, committed_only=True)
    assert again == rows
    assert len(started(log)) == 8 + 2
    assert "read 8 committed ones and recomputed 2 of them, of which 0 differ" in summary


def test_a_differing_run_fails_unless_all_are_recomputed(tmp_path):
    study, path = small_study(), tmp_path / "toy.jsonl"
    rows = commit(study, path)
    store.merge_rows(path, [row | {"noise": [row["noise"][0], 0.5]} for row in rows])
    with pytest.raises(RuntimeError, match=r"2 of 2 recomputed runs differ .* in \['noise'\]"):
        replay(study, path)
    fresh, summary = replay(study, path, full=True)
    assert fresh[0]["noise"] == rows[0]["noise"]
    assert "recomputed 8 of them, of which 8 differ" in summary


def test_a_refresh_recomputes_the_methods_that_changed_and_no_others(tmp_path, log):
    study, path = small_study(3, methods="abc", log=log), tmp_path / "toy.jsonl"
    right = [row | {"cpu_seconds": 99} for row in commit(study, path)]

    def is_stale(row):  # "b" only on a dataset where the sample below does not look
        return row["method"] == "a" or (row["method"], row["dataset"]) == ("b", "second")

    store.merge_rows(path, [row | {"value": 0.0} if is_stale(row) else row for row in right])
    fewer = small_study(2, methods="abc", log=log)
    rows, summary = refresh(fewer, path, grid(["first"], "abc", 1))
    assert "Expired the runs of a, b." in summary
    assert [row["value"] for row in rows] == [r["value"] for r in right if r["repetition"] < 2]
    assert {row["method"] for row in rows if row["cpu_seconds"] == 99} == {"c"}
    assert {row["method"] for row in store.read_rows(path)} == {"c"}  # the third runs have gone too


def test_the_default_search_is_checked_on_every_dataset(tmp_path):
    study, path = small_study(methods=["auto", "b"]), tmp_path / "toy.jsonl"
    rows = commit(study, path)
    for dataset in study.data:
        is_stale = [(row["method"], row["dataset"]) == ("auto", dataset) for row in rows]
        store.merge_rows(path, np.where(is_stale, [row | {"value": 0.0} for row in rows], rows))
        with pytest.raises(RuntimeError, match=f"auto on {dataset}"):
            replay(study, path)


@pytest.mark.parametrize("change", ["runs", "settings", "data"])
def test_runs_that_are_not_committed_are_computed_or_fail_at_once(tmp_path, log, change):
    study, path = small_study(log=log), tmp_path / "toy.jsonl"
    commit(study, path)
    other, count = {
        "runs": (small_study(3, log=log), 4),
        "settings": (small_study(scale=2.0, log=log), 8),
        "data": (replace(study, data={"first": table(1), "second": table(9)}), 4),
    }[change]
    with pytest.raises(LookupError, match=f"lacks {count} runs"):
        replay(other, path, committed_only=True)
    assert len(started(log)) == 8
    assert f"computed {count} others" in replay(other, path)[1]


@pytest.mark.parametrize("full", [False, True])
def test_committed_runs_are_shown_without_their_dataset(tmp_path, monkeypatch, full):
    monkeypatch.setenv("FSLAB_DATA", str(tmp_path))
    path, data = tmp_path / "toy.jsonl", {"parkinsons": table(0)}
    study = Study("toy", draw, grid(data, "ab", 2), data=data)
    rows = commit(study, path)
    again, summary = replay(replace(study, data={}), path, full=full)
    assert again == rows
    assert "not downloaded: parkinsons" in summary


def test_merging_keeps_runs_under_other_settings_and_a_users_note(tmp_path):
    path = tmp_path / "toy.jsonl"
    first = commit(small_study(), path)
    path.write_text(f"# my note\n{path.read_text()}")
    commit(small_study(scale=2.0), path)
    assert replay(small_study(), path, [], committed_only=True)[0] == first
    assert len(store.read_rows(path)) == 16
    assert "# my note" in path.read_text()


def test_merging_keeps_other_runs_and_drops_a_cut_line(tmp_path):
    path = tmp_path / "toy.jsonl"
    commit(small_study(methods="b"), path)
    path.write_bytes(path.read_bytes()[:-9])
    commit(small_study(methods="a"), path)
    methods = [json.loads(line)["method"] for line in path.read_text().splitlines()]
    assert "".join(methods) == "aabbaab"


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 99))
def test_the_sample_is_a_smallest_cover(n_datasets, n_methods, seed):
    datasets, methods = "abcdefghi"[:n_datasets], "rstuvwxyz"[:n_methods]
    rng = np.random.default_rng(seed)
    costs = {run: rng.random() + 99 * (run.dataset == "a") for run in grid(datasets, methods, 3)}
    sample = covering_sample(costs)
    assert {run.dataset for run in sample} == set(datasets)
    assert {run.method for run in sample} == set(methods)
    assert len(sample) == max(n_datasets, n_methods)
    assert min((run for run in costs if run.dataset == "a"), key=costs.get) in sample
