"""The papers' protocols and tables against independent answers; the notebooks' machinery."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import f_classif
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC
from studies import small_study

from fslab import load_dataset
from fslab.experiments import behaviour, plots, reproduce, store, tables
from fslab.experiments.notebook import Lab, check_parameters
from fslab.experiments.protocols import paper_a, paper_b
from fslab.experiments.protocols.histories import from_steps, to_steps
from fslab.experiments.runner import to_frame
from fslab.experiments.study import Run
from fslab.paths import DATA, NOTEBOOKS


def committed(topic):
    return to_frame(store.read_rows(DATA / "results" / topic / "runs.jsonl"))


@pytest.mark.parametrize("method", paper_a.METHODS)
def test_a_run_of_paper_a_is_what_scikit_learn_finds_for_its_columns(method):
    X, y = load_dataset("sonar")
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    run = Run("sonar", method, 3)
    row = paper_a.one_run(X, y, run, agents=5, iterations=10)
    train, validation, test = parts = paper_a.thirds(208, run)
    assert sorted(np.concatenate(parts)) == list(range(208))
    assert sorted(map(len, parts)) == [69, 69, 70]
    kept = X.iloc[:, row["columns"]]
    model = make_pipeline(SimpleImputer(), KNeighborsClassifier(algorithm="kd_tree"))
    model.fit(kept.iloc[train], y[train])
    error = 1 - model.score(kept.iloc[validation], y[validation])
    assert row["fitness"] == pytest.approx(0.99 * error + 0.01 * kept.shape[1] / 60)
    assert row["test_accuracy"] == pytest.approx(model.score(kept.iloc[test], y[test]))
    assert row["fisher"] == pytest.approx(f_classif(kept.fillna(kept.mean()), y)[0].mean() / 206)


def test_paper_a_never_searches_on_the_test_rows():
    (X, y), run = load_dataset("hepatitis"), Run("hepatitis", "hbgepso", 0)
    spoilt = X.copy()
    spoilt.iloc[paper_a.thirds(len(X), run)[2]] = 1000
    first, second = (paper_a.one_run(table, y, run, 5, 20) for table in (X, spoilt))
    assert first["history"] == second["history"]
    assert list(first["columns"]) == list(second["columns"])


def test_paper_a_lands_near_an_independent_implementation():
    means = committed("hbgepso").groupby("method")["fitness"].mean()
    theirs = {"hbgepso": 0.112, "epso": 0.114, "bga": 0.174, "random": 0.133}
    assert means[list(theirs)].to_dict() == pytest.approx(theirs, abs=0.015)


def test_published_tables_are_as_printed():
    for number in range(3, 10):
        assert list(tables.published(number).index) == [*paper_a.DATASETS, "average"]
        assert list(tables.published(number)) == paper_a.METHODS
    assert tables.published(3).at["average", "hbgepso"] == 0.118
    assert tables.published(6).at["breast_ew", "bga"] == 0.755
    assert tables.published(9).at["sonar", "bgwo2"] == 1.2e7


@pytest.mark.parametrize("method", paper_b.METHODS)
def test_a_run_of_paper_b_is_what_scikit_learn_finds_for_its_columns(method):
    (X, y), run = load_dataset("heart"), Run("heart", method, 1)
    row = paper_b.one_run(X, y, run, agents=4, iterations=3)
    folds = paper_b.fit(X, y, Run("heart", "gwo", 1), paper_b.selector("gwo", 1, 0)).cv
    svm = SVC(C=row["C"], gamma=row["gamma"] / row["length"])
    scores = cross_val_score(svm, minmax_scale(X)[:, row["columns"]], y, cv=folds)
    assert len(scores) == 10
    assert row["accuracy"] == pytest.approx(scores.mean(), abs=1.01 / 270)
    beta = 0.01 if method.endswith("igwo") else 0
    expected = (1 - beta) * (1 - row["accuracy"]) + beta * row["length"] / 13
    assert row["fitness"] == pytest.approx(expected)


def test_wrappers_on_wide_data_get_the_same_columns():
    X, y = load_dataset("dlbcl")
    candidates = [set(paper_b.shared_candidates(5469, "auto", Run("dlbcl", "", n))) for n in (0, 1)]
    assert len(candidates[0]) == 100 and len(candidates[0] & candidates[1]) < 10
    for method in ("sa", "igwo"):
        row = paper_b.one_run(X, y, Run("dlbcl", method, 0), agents=3, iterations=1)
        assert set(row["columns"]) < candidates[0]
        assert (row["candidates"], row["width"]) == (100, 5469)


def test_each_reading_of_paper_b_changes_what_it_says():
    def row(method, reading):
        run = Run("sonar", method, 0)
        return paper_b.one_run(*load_dataset("sonar"), run, agents=3, iterations=1, reading=reading)

    methods = ["gwo", "mrmr+gwo", "tmkmcrigwo"]
    assert [row(method, "cut")["candidates"] for method in methods] == [60, 30, 12]
    counted = row("gwo", "length")
    expected = 0.99 * (1 - counted["accuracy"]) + 0.01 * counted["length"] / 60
    assert counted["fitness"] == pytest.approx(expected)
    X = pd.DataFrame({"word": "a", "far": [*range(19), 500], "rare": [0] * 19 + [1]})
    assert paper_b.without_outliers(X).isna().sum().to_dict() == {"word": 0, "far": 1, "rare": 0}


def test_the_chains_fitness_rises_on_wide_data_and_hardly_falls_on_any():
    runs = committed("tmkmcrigwo").query("method == 'tmkmcrigwo'")
    loss = tables.curves(runs, "fitness_history", 100)
    rise = (loss.iloc[0] - loss.iloc[-1]).droplevel("method")
    assert (rise[runs.query("width >= 2000")["dataset"].unique()] > 0).all()
    assert rise.min() > -1e-4


def test_runs_of_the_first_release_open_whole():
    path = Path(__file__).with_name("runs_of_0.1.jsonl")  # a line from each of its files
    rows = store.read_rows(path)
    assert rows == [json.loads(line) for line in path.read_text().splitlines()]
    assert len(to_frame(rows)) == 16


def test_paper_b_is_committed_at_full_scale():
    sizes = committed("tmkmcrigwo").groupby(["dataset", "method"]).size().unstack()
    assert sizes.shape == (18, 16)
    assert (sizes == 10).all(axis=None)


@pytest.mark.parametrize("protocol", [paper_a, paper_b])
def test_a_misspelt_method_is_refused(protocol):
    with pytest.raises(ValueError, match="Unknown method 'gwoo'"):
        protocol.study(methods=["gwoo"])


def test_tracing_leaves_a_run_as_it_was():
    run = Run("sonar", "tmkmcrigwo", 0)
    notes = behaviour.trace(run, agents=5, iterations=30)
    row = paper_b.one_run(*load_dataset("sonar"), run, agents=5, iterations=30)
    assert to_steps(notes["ACC"].to_numpy()) == row["accuracy_history"]
    assert list(notes["Q"].dropna().index) == list(range(21, 31))


@given(st.lists(st.sampled_from([0.0, 0.125, 0.5]), min_size=1, max_size=20))
def test_a_history_comes_back_from_its_steps(history):
    assert list(from_steps(to_steps(np.array(history)), len(history) - 1)) == history


def test_tables_by_hand():
    results = pd.DataFrame(
        [
            ("zoo", "sa", 0.9, 4, 16),
            ("zoo", "sa", 1.0, 6, 16),
            ("zoo", "ga", 0.95, 8, 16),
            ("dlbcl", "sa", 1.0, 50, 5000),
            ("dlbcl", "ga", 0.8, 10, 5000),
        ],
        columns=["dataset", "method", "accuracy", "length", "width"],
    )
    table = tables.accuracy_and_length(results)
    assert list(table) == ["sa ACC", "sa LEN", "ga ACC", "ga LEN"]
    assert table.to_numpy() == pytest.approx(np.array([[95, 5, 95, 8], [100, 50, 80, 10]]))
    drr = tables.paper_b_averages(results).loc["DRR", "sa"]
    assert drr.to_dict() == {"narrow": 31.25, "wide": 1.0, "all": 16.125}
    accuracy, length = (tables.by_dataset(results, name) for name in ("accuracy", "length"))
    assert tables.standing(accuracy, "sa", True)["ga"].tolist() == [1, 1, 0]
    assert tables.standing(length, "sa", False)["ga"].tolist() == [1, 0, 1]


def test_the_committed_tables_of_paper_a_summarise_the_committed_runs():
    runs = committed("hbgepso").query("dataset == 'wine' and method == 'bda'")
    fitness = runs["fitness"].to_numpy()
    expected = [fitness.mean(), fitness.min(), fitness.max(), fitness.std(ddof=1)]
    expected += [runs[name].mean() for name in ("test_accuracy", "ratio", "fisher")]
    for number, value in enumerate(expected, 3):
        table = pd.read_csv(DATA / "results" / "hbgepso" / f"table{number}.csv", index_col=0)
        assert table.at["wine", "bda"] == pytest.approx(value, rel=1e-5)


DEFAULTS = {"pd": pd, "In": [""], "runs": 10, "rate": 0.5, "names": ["a"], "full": False}
DEFAULTS |= {"output": None, "limit": None}


def check(**given):
    check_parameters(DEFAULTS, DEFAULTS | {"defaults": DEFAULTS} | given, limit=int)


def test_good_parameters_and_later_variables_pass_but_a_misspelt_one_does_not():
    check(runs=3, rate=1, names=[], full=True, output="here", limit=4, _i1="x", lab=Lab, later=3)
    with pytest.raises(ValueError, match=r"Unknown parameter 'run'\. Did you mean 'runs'"):
        check(run=3)


def test_a_lone_item_becomes_a_list_and_a_change_is_announced(capsys):
    for value in ("wine", {"file": "mine.csv", "target": "y"}):
        namespace = DEFAULTS | {"defaults": DEFAULTS, "names": value, "full": True}
        parameters = check_parameters(DEFAULTS, namespace)
        assert namespace["names"] == parameters["names"] == [value]
        assert "You have changed: names." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("runs", value) for value in ("3", 2.5, True, None)),
        *(("names", value) for value in ("['a']", "a,b", 1, [1])),
        *(("output", value) for value in ("null", 3)),
        ("full", "false"),
        ("limit", "4"),
    ],
)
def test_a_mistyped_parameter_is_refused(name, value):
    with pytest.raises(TypeError, match=f"Parameter '{name}'"):
        check(**{name: value})


def use_lab(output, **parameters):
    lab = Lab("toy", output, parameters=parameters)
    table = tables.by_dataset(lab.run(small_study(methods=["a_1", "b%"], **parameters)), "value")
    lab.table(table, "table")
    lab.figure(plots.dots({"value": table}, "Title"), "figure")


def test_a_lab_without_an_output_folder_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    use_lab(None)
    assert not list(tmp_path.iterdir())
    assert not (DATA / "results" / "toy").exists()


def test_a_lab_writes_the_same_bytes_each_time(tmp_path):
    def contents():
        use_lab(str(tmp_path))
        return {path.name: path.read_bytes() for path in tmp_path.glob("[df]*/**/*.*")}

    first = contents()
    time.sleep(1)  # a PDF's date is in seconds
    assert contents() == first
    assert sorted(first) == ["figure.pdf", "figure.png", "table.csv", "table.tex", "toy.jsonl"]
    assert rb"a\_1 & b\%" in first["table.tex"]


def test_a_lab_keeps_an_edited_table_and_the_answer_to_another_question(tmp_path, capsys):
    folder = tmp_path / "data" / "results" / "toy"
    use_lab(str(tmp_path))
    first = (folder / "table.csv").read_text()
    use_lab(str(tmp_path), scale=2.0)
    assert (folder / "table.csv").read_text() == first != (folder / "table-2.csv").read_text()
    assert "Kept data/results/toy/table.csv" in capsys.readouterr().err
    (folder / "table.csv").write_text("mine")
    use_lab(str(tmp_path))
    assert [(folder / name).read_text() for name in ("table.csv", "table-3.csv")] == ["mine", first]


def test_a_lab_sets_aside_a_run_that_was_edited(tmp_path):
    path = tmp_path / "data" / "results" / "toy" / "toy.jsonl"
    use_lab(str(tmp_path))
    first, *others = path.read_text().splitlines()
    edited = first.replace('"value"', '"remark":"mine","value"')
    path.write_text("\n".join([edited, *others]))
    for _ in range(2):
        use_lab(str(tmp_path))
        assert path.read_text().splitlines() == [first, *others]
        assert path.with_stem("toy-replaced").read_text().splitlines() == [edited]


def test_stale_committed_runs_are_replaced_in_the_checkout_and_an_error_elsewhere(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("fslab.experiments.notebook.DATA", tmp_path / "data")
    path = tmp_path / "data" / "results" / "toy" / "toy.jsonl"
    Lab("toy", str(tmp_path)).run(small_study())
    right = store.read_rows(path)
    store.merge_rows(path, [row | {"value": 0.0} for row in right])
    for output in (None, str(tmp_path / "elsewhere")):
        with pytest.raises(RuntimeError, match=r"differ .* --out \."):
            Lab("toy", output).run(small_study())
    Lab("toy", str(tmp_path)).run(small_study())
    assert store.read_rows(path) == right


def write_notebook(path, *sources):
    parameters = "output = None\nfull = False\njobs = 1\nscheduler = None"
    cells = [nbformat.v4.new_code_cell(source) for source in (parameters, *sources)]
    cells[0].metadata["tags"] = ["parameters"]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


@pytest.fixture
def notebooks(tmp_path, monkeypatch):
    (folder := tmp_path / "notebooks").mkdir()
    monkeypatch.setattr(reproduce, "NOTEBOOKS", folder)
    return folder


@pytest.fixture
def another_kernel(tmp_path, monkeypatch):
    """An installed kernel named python3, which cannot start."""
    (decoy := tmp_path / "kernels" / "python3").mkdir(parents=True)
    spec = {"argv": ["another-python"], "display_name": "Other", "language": "python"}
    (decoy / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))


def test_notebooks_are_found_by_any_form_of_their_name(notebooks):
    for name in ("10_last", "2_second", "1_first", "your_data"):
        (notebooks / f"{name}.ipynb").touch()
    assert [path.stem for path in reproduce.find_notebooks([])] == [
        "1_first",
        "2_second",
        "10_last",
    ]
    forms = ["second", "2_second", "second.ipynb", "notebooks/2_second.ipynb"]
    assert reproduce.find_notebooks(forms) == [notebooks / "2_second.ipynb"] * 4
    with pytest.raises(ValueError, match="Choose from: first, second, last"):
        reproduce.find_notebooks(["third"])


def test_reproduce_uses_this_interpreter_and_leaves_no_trace(
    notebooks, tmp_path, another_kernel, capsys
):
    code = (
        "import sys; print('50%', file=sys.stderr); _ = open(f'{output}/py', 'w').write(sys.prefix)"
    )
    write_notebook(notebooks / "1_toy.ipynb", code, "full, jobs")
    out = tmp_path / "out {of} here"
    reproduce.reproduce([], full=True, out=out, jobs=3, scheduler=None)
    assert (out / "py").read_text() == sys.prefix
    assert "50%" in capsys.readouterr().err
    text = (out / "notebooks" / "1_toy.ipynb").read_text()
    assert "(True, 3)" in text
    assert not any(trace in text for trace in ("papermill", "injected", "iopub", str(tmp_path)))
    cells = nbformat.reads(text, 4).cells
    assert [(cell.execution_count, len(cell.outputs)) for cell in cells] == [(1, 0), (2, 0), (3, 1)]

    write_notebook(notebooks / "1_toy.ipynb", "1 / 0")
    with pytest.raises(RuntimeError, match=r"1_toy\.ipynb failed\. ZeroDivisionError"):
        reproduce.reproduce(["toy"], full=False, out=out, jobs=1, scheduler=None)
    assert (out / "notebooks" / "1_toy.ipynb").read_text() == text


def test_reproduce_keeps_an_edited_copy_but_refreshes_a_notebook_in_place(notebooks, tmp_path):
    write_notebook(notebooks / "1_toy.ipynb", "6 * 7")
    (copy := tmp_path / "out" / "notebooks" / "1_toy.ipynb").parent.mkdir(parents=True)
    copy.write_text("edited")
    for out in (tmp_path / "out", tmp_path):
        reproduce.reproduce([], full=False, out=out, jobs=1, scheduler=None)
    assert copy.read_text() == "edited"
    assert [path.name for path in notebooks.iterdir()] == ["1_toy.ipynb"]
    for path in (copy.with_stem("1_toy-2"), notebooks / "1_toy.ipynb"):
        assert '"42"' in path.read_text()


def test_a_shipped_notebook_refuses_a_misspelt_parameter():
    with pytest.raises(papermill.PapermillExecutionError, match="Did you mean 'iterations'"):
        papermill.execute_notebook(
            reproduce.find_notebooks(["hbgepso"])[0],
            None,
            {"iteration": 3},
            kernel_manager_class=reproduce._ThisInterpreter,
            progress_bar=False,
        )


def test_nbval_uses_this_interpreter_and_a_missing_run_is_an_error(tmp_path, another_kernel):
    shutil.copy(NOTEBOOKS / "conftest.py", tmp_path)
    code = (
        "from fslab.experiments.notebook import Lab, Run, Study\n"
        "Lab('toy').run(Study('toy', lambda X, y, run: {}, [Run('zoo', 'a', 0)]))"
    )
    write_notebook(tmp_path / "toy.ipynb", code)
    command = [sys.executable, "-m", "pytest", "--nbval", "-q"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "toy.jsonl lacks 1 runs" in result.stdout


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_committed_notebooks_have_outputs_for_nbval_to_check(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in cells)
    assert any(cell.outputs for cell in cells)


def test_a_checkout_with_autocrlf_has_the_same_datasets(tmp_path):
    def git(*words):
        subprocess.run(["git", "-c", "core.autocrlf=true", *words], cwd=tmp_path, check=True)

    (copy := tmp_path / "data" / "wine.csv").parent.mkdir()
    shutil.copy(DATA / "wine.csv", copy)
    shutil.copy(DATA.parent / ".gitattributes", tmp_path)
    git("init", "--quiet")
    git("add", ".")
    copy.unlink()
    git("checkout", "--", ".")
    assert copy.read_bytes() == (DATA / "wine.csv").read_bytes()
