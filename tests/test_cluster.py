"""Studies and `compare` on a real Dask scheduler with two worker processes, on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from joblib import parallel_config
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB
from studies import CountedTable, assert_same_results, small_study, started, table, wait_for

from fslab import compare, load_dataset
from fslab.experiments import runner
from fslab.experiments.protocols import paper_a
from fslab.experiments.runner import run_study

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def pids(log):
    return {int(line.split()[0]) for line in started(log)}


@pytest.mark.parametrize("way", ["address", "context"])
def test_workers_compute_and_the_client_saves(client, tmp_path, way):
    log = str(tmp_path / "log")
    study = small_study(5, pause=0.02, log=log)
    if way == "address":
        results = run_study(study, tmp_path, scheduler=client.scheduler.address)
    else:
        with parallel_config(backend="dask"):
            results = run_study(study, tmp_path)
    assert pids(log) == set(client.run(os.getpid).values())
    assert_same_results(results, run_study(small_study(5)))
    assert_same_results(run_study(study, tmp_path), results)
    assert len(started(log)) == 20


def test_workers_need_no_copy_of_a_users_search(client, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # here alone: the workers have started
    (tmp_path / "only_here.py").write_text(
        "import numpy, fslab.searches\n"
        "class Last(fslab.searches.Search):\n"
        "    def run(self, objective, rng):\n"
        "        objective(numpy.eye(objective.width, dtype=bool)[-1:])\n"
    )
    study = paper_a.study("thyroid", "only_here:Last", runs=2)
    assert run_study(study, scheduler=client.scheduler.address)["columns"].tolist() == [[4], [4]]


def test_a_dataset_is_sent_once(client, tmp_path):
    X, y = table(1)
    X = CountedTable(X)
    X.attrs["log"] = str(tmp_path / "arrivals")
    study = replace(small_study(10), data={"first": (X, y), "second": table(2)})
    run_study(study, scheduler=client.scheduler.address)
    assert len(started(tmp_path / "arrivals")) == 1


def test_a_worker_with_other_code_is_refused(client, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "ALGORITHMS_DIGEST", "edited here only")
    with pytest.raises(RuntimeError, match="another version"):
        run_study(small_study(), tmp_path, scheduler=client.scheduler.address)
    assert not list(tmp_path.iterdir())


def test_compare_runs_on_the_workers_with_the_same_results(client):
    arguments = {"best": SelectKBest(k=2)}, {"wine": load_dataset("wine")}
    options = {"estimator": GaussianNB(), "verbose": False}
    with parallel_config(backend="dask"), distributed.get_task_stream(client) as stream:
        remote = compare(*arguments, **options).runs
    assert stream.data
    local = compare(*arguments, **options).runs
    assert remote.drop(columns="seconds").equals(local.drop(columns="seconds"))


def test_killed_workers_lose_nothing(client, tmp_path):
    log = str(tmp_path / "log")
    study = small_study(10, pause=0.05, log=log)
    workers = set(client.run(os.getpid).values())
    with ThreadPoolExecutor(1) as pool:
        results = pool.submit(run_study, study, tmp_path, scheduler=client.scheduler.address)
        wait_for(lambda: pids(log) == workers)
        for pid in workers:  # both, so that no copy of the data survives; the cluster starts others
            os.kill(pid, signal.SIGKILL)
        assert_same_results(results.result(120), run_study(small_study(10)))
    assert pids(log) > workers


def test_compare_survives_killed_workers(client, tmp_path):
    def scores(X, y, log=str(tmp_path / "log")):
        with open(log, "a") as file:
            print(os.getpid(), file=file)
        time.sleep(0.1)
        return X.std(axis=0)

    def run(backend):
        with parallel_config(backend=backend):
            data = {"sonar": load_dataset("sonar")}
            result = compare({"slow": SelectKBest(scores)}, data, n_repeats=3, verbose=False)
        return result.runs.drop(columns="seconds")

    client.wait_for_workers(2)
    workers = set(client.run(os.getpid).values())
    with ThreadPoolExecutor(1) as pool:
        remote = pool.submit(run, "dask")
        wait_for(lambda: started(tmp_path / "log"))
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        assert remote.result(120).equals(run("sequential"))
