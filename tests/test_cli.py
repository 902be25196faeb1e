"""The fslab command: what it prints, where, and how it fails."""

import json
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fslab.cli import main, name_flags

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
    assert result["settings"]["drop"] == ["other"]
    assert result["set_aside"] == {"id": "identifier"}
    assert sorted(Path("a/b").glob("mine*")) == sorted(map(Path, result["files"].values()))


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
        (["select", ".", "--target", "y"], "is a folder"),
        ([*SELECT, "--target", "lable"], "Did you mean 'label'"),
        ([*SELECT, "--keep", "nose"], "Did you mean 'noise'"),
        ([*SELECT, "--search", "best"], "Unknown search"),
        ([*SELECT, "--encoding", "klingon"], "no encoding"),
        ([*SELECT, "--out", "mine.csv"], "Cannot write mine.csv"),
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


@pytest.mark.parametrize(
    ("library", "terminal"),
    [
        ("Use groups=... or groups=False.", "Use --groups or --no-groups."),
        (
            "header=False, transpose=True (max_time=0.5).",
            "--no-header, --transpose (--max-time 0.5).",
        ),
        (
            "The user's decimal=',' or task='regression'",
            "The user's --decimal , or --task regression",
        ),
        ("groups=['a b', 'c']", "--groups 'a b' --groups c"),
        ("time='$(x)'", "--time '$(x)'"),
        (
            "No column 'time=False' or \"it's sep=...\"",
            "No column 'time=False' or \"it's sep=...\"",
        ),
        ("runtime=3 and k=2", "runtime=3 and k=2"),
    ],
)
def test_keywords_become_flags(library, terminal):
    assert name_flags(library) == terminal


def test_a_cap_is_told_in_the_terminal_the_json_and_the_report(capsys, monkeypatch):
    for module in ("objective", "selectors.wrapper"):  # a second passes at every look at the clock
        monkeypatch.setattr(f"fslab.{module}.clock", count().__next__)
    assert main([*SELECT, "--max-time", "0.5"]) == 0
    out, err = capsys.readouterr()
    assert "cut short by --max-time 0.5" in out and "cut short" not in err
    assert "cut short by --max-time 0.5" in Path("selection/mine-report.html").read_text("utf-8")
    assert main([*SELECT, "--max-time", "0.5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["timed_out"] is True


def test_the_same_question_replaces_its_files_and_another_does_not(capsys):
    for extra in ([], [], ["--max-features", "1"]):
        assert main([*SELECT, *extra]) == 0
        assert ("They stay" in capsys.readouterr().err) == bool(extra)
    tables = sorted(path.name for path in Path("selection").glob("*.csv"))
    assert tables == ["mine-selected-2.csv", "mine-selected.csv"]


def test_the_flags_reach_the_library(capsys):
    pd.read_csv("mine.csv").assign(w=2, g=np.arange(60) % 12).to_csv(
        "mine.csv", index=False, header=False
    )
    flags = "--no-header --target 5 --model knn --time 4 --weights 6 --groups 7 --json"
    assert main([*SELECT, *flags.split()]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [result[key] for key in ("model", "time", "groups")] == ["knn", "4", "7"]
    assert result["n_features"] == 3
    assert Path(result["files"]["table"]).read_text().splitlines()[-1].startswith("11,59,2,")


def test_an_answer_that_cannot_be_replaced_is_named_before_the_search(capsys, monkeypatch):
    assert main(SELECT) == 0
    opened = Path.open

    def open_elsewhere(path, mode="r", *args, **kwargs):
        if path.name == "mine-selected.csv" and mode == "r+b":
            raise PermissionError(13, "Permission denied")
        return opened(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", open_elsewhere)
    assert main([*SELECT, "--seed", "1"]) == 0  # another question, so another file
    monkeypatch.setattr("fslab.evaluation.nested.search", None)
    assert main(SELECT) == 1
    assert "mine-selected.csv: Permission denied. If it is open" in capsys.readouterr().err
