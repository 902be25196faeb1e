"""The select pipeline: what it sets aside, how it splits, and what it writes."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import r2_score
from test_screening import LABELS, NOISE, ROW, SUBJECT, N

import fslab
from fslab import load_dataset
from fslab.evaluation.selection import select
from fslab.tables import load_table


@pytest.fixture
def run(tmp_path):
    def run(frame, suffix=".csv", **options):
        path = tmp_path / f"mine{suffix}"
        write = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}
        write[suffix](path, index=False)
        return select(
            load_table(path, frame.columns[-1]), **{"search": "forward", "folds": 3} | options
        )

    return run


def test_shuffled_labels_score_at_chance(run):
    X, _ = load_dataset("leukemia_golub")
    y = np.random.default_rng(0).permutation(np.arange(len(X)) % 2)
    selection = run(X.iloc[:, :200].assign(label=y), search="auto", folds=5)
    assert selection.to_dict()["heldout_score"] == pytest.approx(0.5, abs=0.15)  # 2.5 errors


def test_repeated_measures_do_not_flatter(run):
    frame = (NOISE.iloc[SUBJECT].reset_index(drop=True) + NOISE / 100).assign(id=SUBJECT, y=LABELS)
    assert run(frame, folds=5).to_dict()["heldout_score"] < 0.7
    assert run(frame, folds=5, groups=False).to_dict()["heldout_score"] > 0.75


def test_regression_and_the_choice_of_task(run):
    result = run(
        NOISE.assign(kind=np.where(ROW % 2, "p", "q"), y=5 * NOISE.b + 9 * (ROW % 2))
    ).to_dict()
    assert (result["selected"], result["metric"]) == (["b", "kind"], "r2")
    assert result["heldout_score"] > 0.85 > 0.05 > result["dummy_score"]
    graded = NOISE.assign(y=NOISE.b.round())
    graded["y"] = graded.y.clip(-1, 1)
    assert "3 classes: '-1', '0', '1'. For a measurement, pass task=" in run(graded).notes[-1]
    assert run(graded, task="regression").to_dict()["metric"] == "r2"
    counts = run(NOISE.assign(y=np.random.default_rng(0).poisson(np.exp(1 + NOISE.a / 3))))
    assert counts.metric == "r2" and "For classes, pass task=" in counts.notes[-1]
    assert run(graded.assign(y=graded.y / 2), task="classification").selected == ["b"]


def test_f1_takes_the_rarer_class_as_positive(run):
    selection = run(NOISE.assign(y=np.where(NOISE.a > 0.5, "ill", "fine")), scoring="f1")
    assert "positive class is 'ill'" in selection.notes[-1]
    assert selection.scores["score"]["majority class"] == 0


def test_imbalance_rare_classes_and_leaks_are_reported(run):
    y = np.where(ROW == 0, "once", np.where(NOISE.a > 1.1, "high", "low"))
    result = run(NOISE.assign(y=y), keep="C", max_features=2).to_dict()
    assert (result["selected"], result["metric"]) == (["a", "c"], "balanced_accuracy")
    assert "'once'" in result["warnings"][-1]
    assert "leak: 'b'" in run(NOISE.assign(y=NOISE.b > 0)).warnings[0]


@pytest.mark.parametrize(
    ("message", "frame", "options"),
    [
        ("at least 15", NOISE[:9], {}),
        ("'x' in every row", NOISE.assign(y="x"), {}),
        ("too many for classes", NOISE.assign(y=[f"r{i}" for i in ROW]), {}),
        ("No column is left", pd.DataFrame({"id": ROW, "y": LABELS}), {}),
        ("Did you mean 'accuracy'", NOISE, {"scoring": "acuracy"}),
        ("is the target", NOISE, {"groups": "c"}),
        ("needs 3 groups", NOISE.assign(a=ROW % 2), {"groups": "a"}),
        ("Regression needs numbers", NOISE.assign(y=["p", "q"] * 60), {"task": "regression"}),
    ],
)
def test_refusals(run, message, frame, options):
    with pytest.raises(ValueError, match=message):
        run(frame, **options)


def test_the_reduced_table_keeps_the_users_cells(tmp_path):
    lines = [
        f"{i // 4:03};{a:.2f}0 €;{b};{'pq'[a > 0]}"
        for i, (a, b, _) in enumerate(NOISE.values.tolist())
    ]
    lines += ["030;?;1;p", "031;1.000 €;1;"]
    text = "\n".join(["My data", "patient;cost;noise;y", *lines]).replace(".", ",")
    (tmp_path / "mine.csv").write_text(text, encoding="utf-8")
    selection = select(load_table(tmp_path / "mine.csv", "y"), search="forward", max_features=1)
    written = selection.save(tmp_path)["table"].read_text(encoding="utf-8-sig").splitlines()
    assert [line.split(";") for line in written] == [
        [cells[0], cells[1], cells[3]]
        for cells in (line.split(";") for line in text.split("\n")[1:])
    ]


@pytest.mark.parametrize(
    ("suffix", "read"),
    [(".xlsx", partial(pd.read_excel, engine="openpyxl")), (".parquet", pd.read_parquet)],
)
def test_the_reduced_table_has_the_inputs_format(run, tmp_path, suffix, read):
    frame = NOISE.round(3).assign(count=ROW % 7, y=NOISE.b > 0)
    path = run(frame, suffix, keep="count", max_features=2).save(tmp_path / "out")["table"]
    pd.testing.assert_frame_equal(read(path), frame[["b", "count", "y"]])


def test_the_input_is_never_overwritten(tmp_path):
    real = tmp_path / "mine-selected.csv"
    NOISE.to_csv(real, index=False)
    before = real.read_bytes()
    (tmp_path / "mine.csv").symlink_to(real)
    selection = select(load_table(tmp_path / "mine.csv", "c"), search="forward", folds=2)
    assert selection.save(tmp_path)["table"].name == "mine-selected-2.csv"
    assert real.read_bytes() == before


def test_the_order_of_the_columns_changes_nothing(tmp_path):
    X, y = load_dataset("lymphography")  # small whole numbers, so full of ties
    results = []
    for columns in (X.columns, X.columns[::-1]):
        X[columns].assign(y=y).to_csv(tmp_path / "table.csv", index=False)
        results.append(select(tmp_path / "table.csv", "y", model="knn").to_dict())
    assert results[0]["selected"] == results[1]["selected"][::-1]
    assert results[0]["heldout_score"] == results[1]["heldout_score"]


QUICK = {"model": "knn", "search": "forward", "folds": 3}


def test_frames_paths_and_any_order_of_rows_give_one_result(tmp_path):
    polars = pytest.importorskip("polars")
    frame = (NOISE > 0).astype(int).assign(w=1 + ROW % 3, y=(NOISE.a + NOISE.b / 2 > 0))
    frame.to_csv(tmp_path / "mine.csv", index=False)
    sources = [frame, frame.sort_values("y"), polars.from_pandas(frame), tmp_path / "mine.csv"]
    results = [fslab.select(each, target="y", weights="w", **QUICK) for each in sources]
    with parallel_config(n_jobs=2), config_context(transform_output="pandas"):
        results.append(fslab.select(frame, "y", weights="w", **QUICK))
    assert "a" in results[0].selected
    for other in results[1:]:
        assert other.selected == results[0].selected
        pd.testing.assert_frame_equal(other.scores, results[0].scores)
    assert "Held-out accuracy" in results[0]._repr_html_()


def test_the_score_is_that_of_each_folds_own_model_with_the_weights():
    frame = NOISE.assign(w=ROW % 4, y=NOISE.a + NOISE.b**2)
    selection = fslab.select(frame, "y", weights="w", folds=3)
    ordered = frame.iloc[selection.problem.rows]
    assert len(ordered) == 90 and "w" not in selection.frequency
    for fold in selection.folds:
        train, test = ordered.iloc[fold.train], ordered.iloc[fold.test]
        columns, model = fold.selector.get_feature_names_out(), clone(fold.selector.model_)
        last = model.steps[-1][0]
        weights = {} if fold.selector.family_ == "knn" else {f"{last}__sample_weight": train.w}
        predicted = model.fit(train[columns], train.y, **weights).predict(test[columns])
        assert fold.score == pytest.approx(r2_score(test.y, predicted, sample_weight=test.w))


def test_unrelated_walks_are_split_by_time_outside_and_inside_the_search():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5)).cumsum(axis=0))
    frame = frame.set_axis(list("abcdy"), axis=1).assign(day=pd.date_range("2020", periods=200))
    selection = fslab.select(frame.sample(frac=1, random_state=0), "y", **QUICK)
    assert selection.to_dict()["time"] == "day" and selection.scores["score"].iloc[0] < 0
    days = selection.table.X["day"].to_numpy()
    for fold in selection.folds:
        outer = selection.problem.rows[fold.train], selection.problem.rows[fold.test]
        for train, test in [outer, *fold.selector.splits_]:
            assert days[train].max() < days[test].min()
    assert fslab.select(frame, "y", time=False, **QUICK).scores["score"].iloc[0] > 0.7


def test_a_doubt_shows_both_scores_and_each_option_settles_it():
    rng = np.random.default_rng(0)
    ward = rng.integers(20, size=N)
    frame = NOISE.assign(q=[f"C{k}" for k in ward], y=rng.normal(size=20)[ward] + NOISE.a / 2)
    selection = fslab.select(frame, "y", **QUICK)
    (other,) = selection.other_scores
    main = selection.scores["score"].iloc[0]
    assert "q" in selection.selected and other.score < main - 0.2
    (warning,) = [text for text in selection.warnings if "related" in text]
    assert all(text in warning for text in ("groups='q'", f"{main:.3f}", f"{other.score:.3f}"))
    for groups, score in (("q", other.score), (False, main)):
        settled = fslab.select(frame, "y", groups=groups, **QUICK)
        assert not settled.other_scores
        assert settled.scores["score"].iloc[0] == pytest.approx(score)


def test_a_rare_event_is_reported_by_auc():
    result = fslab.select(NOISE.assign(y=NOISE.a + NOISE.b > 1.5), "y", **QUICK).to_dict()
    assert (result["metric"], result["dummy_score"]) == ("roc_auc", 0.5)


def test_two_columns_that_decide_the_class_are_pointed_out():
    frame = NOISE.assign(y=NOISE.a > NOISE.b)[(NOISE.a - NOISE.b).abs() > 0.2]
    selection = fslab.select(frame, "y", model="linear", folds=3)
    assert "'a', 'b' together" in selection.warnings[0]


@pytest.mark.parametrize("weights", [-1, np.nan, "heavy"])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="numbers from 0 up"):
        fslab.select(NOISE.assign(w=weights), "c", weights="w")


def test_a_dropped_column_still_shows_related_rows(tmp_path):
    frame = (NOISE.iloc[SUBJECT].reset_index(drop=True) + NOISE / 3).assign(id=SUBJECT, y=LABELS)
    assert fslab.select(frame, "y", drop="id", **QUICK).to_dict()["groups"] == "id"
    frame.assign(lab=["<5", *NOISE.a[1:]]).to_csv(tmp_path / "mine.csv", index=False)
    assert "lab" not in fslab.select(tmp_path / "mine.csv", "y", drop="lab", **QUICK).frequency
    with pytest.raises(ValueError, match="cannot be dropped"):
        fslab.select(frame, "y", drop="y")


def test_the_selected_names_index_the_frame_that_was_given():
    frame = NOISE.rename(columns={"a": " a "}).assign(y=NOISE.a)
    assert fslab.select(frame, "y", **QUICK).selected == [" a "]
