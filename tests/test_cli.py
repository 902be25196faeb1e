"""The fslab command: what it prints, where, and how it fails."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fslab.cli import main

SELECT = ["select", "mine.csv", "--target", "LABEL", "--search", "forward", "--folds", "2"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(size=(60, 3))
    frame = pd.DataFrame(values, columns=["noise", "dose\x1b[2J", "other"])
    frame.assign(id=range(60), label=values[:, 1] > 0).to_csv("mine.csv", index=False)


def test_json_is_alone_on_standard_output(capsys):
    assert main([*SELECT, "--json", "--drop", "other", "--out", "a/b"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["selected"] == ["dose\x1b[2J"]
    assert (result["n_rows"], result["n_features"], result["metric"]) == (60, 2, "accuracy")
    assert result["heldout_score"] > 0.85 > result["dummy_score"]
    assert result["set_aside"] == {"id": "identifier"}
    assert sorted(Path("a/b").iterdir()) == sorted(map(Path, result["files"].values()))


def test_text_names_the_metric_and_baselines_and_obeys_no_escape_code(capsys):
    assert main(SELECT) == 0
    out = capsys.readouterr().out
    for text in (r"dose\x1b[2J", "Held-out accuracy", "all columns", "majority class", "leak"):
        assert text in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["select", "absent.csv", "--target", "y"], "absent.csv: No such file"),
        (["select", ".", "--target", "y"], "Is a directory"),
        ([*SELECT, "--target", "lable"], "Did you mean 'label'"),
        ([*SELECT, "--keep", "nose"], "Did you mean 'noise'"),
        ([*SELECT, "--search", "best"], "Unknown search"),
        ([*SELECT, "--encoding", "klingon"], "no encoding"),
        ([*SELECT, "--out", "mine.csv"], "not a folder"),
        ([*SELECT, "--jobs", "0"], "jobs"),
        ([*SELECT, "--scoring", "r2"], "'r2' does not suit classification"),
        (["reproduce", "nonesuch"], "Unknown notebook"),
    ],
)
def test_errors_are_one_line(capsys, arguments, message):
    assert main(arguments) == 1
    out, err = capsys.readouterr()
    assert out == "" and message in err and err.count("\n") == 1
    assert not Path("selection").exists()


def test_ctrl_c_leaves_no_traceback_and_no_files(capsys, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr("fslab.selectors.wrapper.WrapperSelector.fit", interrupt)
    assert main(SELECT) == 130
    assert capsys.readouterr().err.strip() == "fslab: interrupted"
    assert not Path("selection").exists()


def test_reproduce_passes_its_options_on(monkeypatch):
    calls = []
    monkeypatch.setattr(
        "fslab.experiments.reproduce.reproduce", lambda *a, **k: calls.append((a, k))
    )
    assert main(["reproduce", "hbgepso", "--full"]) == 0
    options = {"full": True, "out": Path("reproduction"), "jobs": -1, "scheduler": None}
    assert calls == [((["hbgepso"],), options)]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fslab", "select", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in done.stdout
    assert "fslab.cli" in done.stderr and "numpy" not in done.stderr
