"""A user's own search, table and classifier in the papers' protocols."""

import importlib
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale
from sklearn.tree import DecisionTreeClassifier
from studies import assert_same_results, started

from fslab import load_dataset
from fslab.experiments import plots, tables
from fslab.experiments.committed import replay
from fslab.experiments.fingerprint import Fingerprint
from fslab.experiments.notebook import Lab
from fslab.experiments.protocols import paper_a, paper_b
from fslab.experiments.review import budgets, printed, readings
from fslab.experiments.runner import run_study
from fslab.experiments.study import Run
from fslab.paths import DATA
from fslab.searches import EPSO, SEARCHES, Search

SEARCH = """
from pathlib import Path
from fslab.searches import Search
from mine_helper import columns

class First(Search):
    def __init__(self, n_iterations=1):
        self.n_iterations = n_iterations

    def run(self, objective, rng):
        with Path({log!r}).open("a") as file:
            print(self.n_iterations, file=file)
        objective(columns(objective.width, {count}))
"""
HELPER = "import numpy\ndef columns(width, count): return numpy.arange(width)[None] < count + {}\n"


@pytest.fixture
def write_search(tmp_path, monkeypatch):
    """Writes a search that keeps the first `count + extra` columns, and notes each of its runs."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(count, extra=0):
        (tmp_path / "mine.py").write_text(SEARCH.format(log=str(tmp_path / "log"), count=count))
        (tmp_path / "mine_helper.py").write_text(HELPER.format(extra))

    yield write
    for name in ("mine", "mine_helper"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(("protocol", "jobs"), [(paper_a, 2), (paper_b, 1)])
def test_an_edit_expires_the_runs_of_that_search_alone(write_search, tmp_path, protocol, jobs):
    def columns():
        study = protocol.study("thyroid", ["mine:First", "random"], runs=2, iterations=3)
        results = run_study(study, tmp_path / "runs", jobs=jobs)
        assert list(results["method"].unique()) == ["First", "random"]
        return results.at[0, "columns"]

    write_search(2)
    assert columns() == columns() == [0, 1]
    assert started(tmp_path / "log") == ["3", "3"]  # resumed, and at the study's scale
    write_search(3)
    assert columns() == [0, 1, 2]  # also on workers that have seen the first version
    write_search(3, extra=1)
    columns()  # the helper's old code runs, and must not be taken for its new code
    importlib.reload(sys.modules["mine_helper"])
    importlib.reload(sys.modules["mine"])
    assert columns() == [0, 1, 2, 3]
    (path,) = (tmp_path / "runs").iterdir()
    assert path.read_text().count('"method":"random"') == 2


def test_a_search_from_a_notebooks_cell_is_known_by_its_code():
    def digest(source):
        cell = {"__name__": "__main__", "Search": Search}
        exec(source, cell)
        return Fingerprint(cell["Mine"]()).digest

    source = "RATE = 0.1\nclass Mine(Search):\n def run(self, objective, rng): return RATE + 1"
    edits = [source.replace("0.1", "0.2"), source.replace("+", "-"), f"{source}\n size_penalty = 0"]
    assert digest(source) == digest(f"\n{source}\nunrelated = 3")
    assert len({digest(text) for text in [source, *edits]}) == 4


@pytest.mark.parametrize("decorator", ["", "@dataclass"])
def test_using_or_moving_an_annotated_search_keeps_its_runs(decorator):
    def define(source):
        cell = {"__name__": "__main__", "Search": Search, "dataclass": dataclass}
        exec(source, cell)
        return cell["Mine"]

    source = f"{decorator}\nclass Mine(Search):\n rate: float = 0.1"
    fresh, used = Fingerprint(define(source)).digest, define(f"\n\n{source}")
    assert used.__annotations__ == {"rate": float}
    assert Fingerprint(used).digest == fresh != Fingerprint(define(f"{source}5")).digest


def test_a_constant_in_another_module_expires_a_study(monkeypatch):
    igwo, other = readings.igwo_study(["zoo"], 1), paper_a.study()
    before = igwo.source_digest(), other.source_digest()
    monkeypatch.setattr(readings.HeavyWeight, "size_penalty", 0.2)
    assert igwo.source_digest() != before[0]
    assert other.source_digest() == before[1]


def test_an_edited_grid_expires_even_the_committed_runs_on_glass(monkeypatch):
    path = DATA / "results" / "review" / "glass.jsonl"
    assert len(replay(printed.glass_study(), path, [], committed_only=True)[0]) == 20
    monkeypatch.setitem(readings.GRIDS, "our grid", {"C_grid": [2]})
    with pytest.raises(LookupError, match="lacks 20 runs"):
        replay(printed.glass_study(), path, [], committed_only=True)


def test_a_file_and_its_objects_give_the_same_runs(tmp_path):
    X, y = load_dataset("thyroid")
    X.assign(y=y).to_csv(tmp_path / "mine.csv", index=False)
    datasets = [{"file": str(tmp_path / "mine.csv"), "target": "y"}]
    from_file = run_study(paper_a.study(datasets, {"mine": EPSO(3, 4)}, runs=2))
    arrays = {"mine": (X.to_numpy(), y.to_numpy())}
    assert_same_results(run_study(paper_a.study(arrays, {"mine": EPSO(3, 4)}, runs=2)), from_file)
    assert set(from_file["dataset"]) == {"mine"}
    assert from_file["evaluations"].max() <= 3 * 5
    assert list(paper_a.study({"wine": (X, y)}).data) == ["wine (yours)"]


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"classifier": "knn", "k": 3}, KNeighborsClassifier(3)),
        ({"classifier": "sklearn.naive_bayes:GaussianNB"}, GaussianNB()),
    ],
)
def test_the_classifier_k_and_beta_reach_both_protocols(options, model):
    (X, y), scale = load_dataset("breast_ew"), {"runs": 1, "agents": 3, "iterations": 1}
    a, b = (
        run_study(protocol.study("breast_ew", "igwo", **scale, beta=0.2, **options)).iloc[0]
        for protocol in (paper_a, paper_b)
    )
    run = Run("breast_ew", "igwo", 0)
    (train, validation, _), kept = paper_a.thirds(len(X), run), X.to_numpy()[:, a["columns"]]
    accuracy = model.fit(kept[train], y[train]).score(kept[validation], y[validation])
    assert a["fitness"] == pytest.approx(0.8 * (1 - accuracy) + 0.2 * len(a["columns"]) / 30)
    folds = paper_b.fit(X, y, run, paper_b.selector("gwo", 1, 0)).cv
    accuracy = cross_val_score(model, minmax_scale(X)[:, b["columns"]], y, cv=folds).mean()
    assert b["fitness"] == pytest.approx(0.8 * (1 - accuracy) + 0.2 * b["length"] / 30)


def test_a_classifier_that_draws_at_random_gets_the_runs_seed():
    tree = DecisionTreeClassifier(splitter="random")
    study = paper_a.study("wine", "epso", runs=1, iterations=1, classifier=tree)
    assert_same_results(run_study(study), run_study(study))


@pytest.mark.parametrize("protocol", [paper_a, paper_b])
def test_every_shipped_search_runs_under_both_protocols(protocol):
    results = run_study(protocol.study("thyroid", list(SEARCHES), runs=1, iterations=2))
    best = results.set_index("method").at["exhaustive", "fitness"]
    assert best < 0.1
    assert (results.query("method in ['forward', 'random', 'auto']")["fitness"] >= best).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "nowhere:Mine"}, "Put nowhere.py in"),
        ({"methods": "mine.py:Mine"}, "without a folder or .py"),
        ({"methods": "math:Mine"}, "has no Mine"),
        ({"methods": "pathlib:Path"}, "not a subclass"),
        ({"methods": {"ga": EPSO()}}, "another name"),
        ({"methods": [EPSO(), EPSO(3)]}, "named twice"),
        ({"datasets": {"file": "mine.csv"}}, "target: y"),
        ({"datasets": {"mine": (np.eye(3), [0.1, 0.2, 0.3])}}, "continuous"),
        ({"classifier": "forest"}, "classifier must be"),
        ({"classifier": "svm", "k": 3}, "needs classifier='knn'"),
        ({"beta": 99}, "from 0 to 1"),
    ],
)
def test_mistakes_are_named_before_any_run(options, message):
    with pytest.raises((ValueError, TypeError, ImportError), match=message):
        paper_a.study(**options)


class Endless(Search):
    """Counts no iterations, and soon runs out of new neighbours."""

    def run(self, objective, rng):
        mask = rng.random(objective.width) < 0.5
        while True:
            objective(mask ^ np.eye(objective.width, dtype=bool))


def test_any_search_gets_the_budget_and_a_curve_by_subsets_scored():
    results = run_study(budgets.study("heart", [Endless, "ga", "forward"], runs=1, budget=100))
    assert results["evaluations"].tolist() == [100, 100, 13 * 14 // 2]
    curves = budgets.convergence(results, 100)["heart"]
    assert curves.loc[100].tolist() == pytest.approx(results["fitness"].tolist(), abs=1e-5)
    for budget in (1, 7, 30):  # forward search does not plan, so a small budget is a prefix
        short = run_study(budgets.study("heart", "forward", runs=1, budget=budget + 1))
        assert curves.at[budget + 1, "forward"] == pytest.approx(short.at[0, "fitness"], abs=1e-5)


def test_the_best_mean_is_bold_and_names_stay_text(tmp_path):
    values = {"a_1": [0.1, 0.3], "b|%": [0.4, 0.4]}
    rows = [("x&y", name, n, v) for name in values for n, v in enumerate(values[name])]
    results = pd.DataFrame(rows, columns=["dataset", "method", "repetition", "fitness"])
    shown = Lab("toy", str(tmp_path)).mean_and_sd(results, "fitness", False, "table", 2).data
    assert r"| dataset | a_1 | b\|% |" in shown
    assert r"| x\&y | **0.20 ± 0.14** | 0.40 ± 0.00 |" in shown
    latex = Path(tmp_path, "data/results/toy/table.tex").read_text()
    assert r"a\_1 & b|\%" in latex
    assert r"x\&y & \textbf{0.20 $\pm$ 0.14} & 0.40 $\pm$ 0.00" in latex


def test_averages_beside_the_papers_cover_the_same_datasets():
    results = run_study(paper_a.study(["wine", "glass"], ["hbgepso", "ga"], runs=2, iterations=2))
    ours = tables.paper_a_table(results, 3)
    both, wine = tables.beside_published(ours, 3), tables.published(3).at["wine", "hbgepso"]
    assert list(both) == [("hbgepso", "ours"), ("hbgepso", "paper"), ("ga", "ours")]
    assert both.loc["average", "hbgepso"].isna().tolist() == [False, True]
    assert both.loc[tables.SHARED_AVERAGE, "hbgepso"].tolist() == [ours.at["wine", "hbgepso"], wine]
    shown, mine = tables.in_brackets(both), ours["hbgepso"].map("{:.3f}".format)
    assert shown["hbgepso"].tolist()[:2] == [f"{mine['wine']} (0.030)", mine["glass"]]
    assert not shown["ga"].str.contains("(", regex=False).any()
    averages = tables.paper_a_averages(results).loc["mean fitness"]
    assert averages["hbgepso"].tolist() == [ours.at["wine", "hbgepso"], wine]
    figure = plots.bars({"mean fitness": averages}, "Title", tables.paper_a_errors(results))
    assert len(figure.axes[0].patches) == len(figure.axes[0].texts) == 3
