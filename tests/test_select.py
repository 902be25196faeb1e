"""The select pipeline: what it sets aside, how it splits, and what it writes."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from fslab import load_dataset
from fslab.evaluation.screening import screen
from fslab.evaluation.selection import select
from fslab.tables import load_table

N = 120
ROW = np.arange(N)
SUBJECT = ROW // 4
RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(N, 3)), columns=list("abc"))
LABELS = pd.Series(RNG.permutation(30)[SUBJECT] % 2)  # one for each subject, at random


def screened(name, values, y=LABELS, groups=True, classify=True):
    return screen(NOISE.assign(**{name: values}), y, classify, groups, keep=[])


def same_partition(a, b):
    return len(set(a)) == len(set(b)) == len(set(zip(a, b, strict=True)))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", ROW + 1),
        ("n", RNG.permutation(2 * N)[:N] + 1000),
        ("PatientID", RNG.integers(10**9, size=N)),
        ("tag", [f"sample_{i}" for i in ROW]),
        ("tag", [f"{'ab'[label]}_{i}" for i, label in enumerate(LABELS)]),
        ("comment", [f"seen, and it was {i % 100} degrees" for i in ROW]),
        ("when", [f"{1 + i % 9}/02/2024" for i in ROW]),
        ("when", [f"2024-03-0{1 + i % 3} 10:00:00" for i in ROW]),
        ("VisitDate", 45_000 + ROW % 9),
        ("same", 1.5),
        ("blank", np.nan),
    ],
)
def test_set_aside_without_groups(name, values):
    found = screened(name, values, y=pd.Series(ROW // 7 % 2))
    assert (list(found.set_aside), found.groups) == ([name], None)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", RNG.integers(20, 50, N)),
        ("age", np.sort(RNG.integers(20, 50, N))),
        ("income", np.sort(RNG.permutation(90_000)[:N])),
        ("lipid", RNG.integers(1, 30, N)),
        ("admission_type_id", RNG.integers(1, 13, N)),
        ("subject", RNG.choice(["maths", "art", "music"], N)),
        ("patient", RNG.choice(["yes", "no"], N)),
        ("purpose", [f"A4{i % 11}" for i in ROW]),
        ("make", RNG.choice(list("abcdefghijklmnopqrstuvw"), N)),
        ("ticked", RNG.choice(["x", None], N)),
    ],
)
def test_ordinary_columns_stay(name, values):
    found = screened(name, values)
    assert (found.set_aside, found.groups, found.giveaways) == ({}, None, [])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("subject#", SUBJECT * 7),
        ("farm_id", SUBJECT * 7),
        ("who", SUBJECT),
        ("pt", 10_000 + 137 * SUBJECT),
        ("who", [f"P-{s:03}" for s in SUBJECT]),
        ("who", ["x" * (s + 1) for s in SUBJECT]),
        ("name", [f"phon_R01_S{i // 4:02}_{i % 4}" for i in ROW]),
        ("clip", [f"S{i // 4}-{'LR'[i % 2]}-{i % 4 // 2}.wav" for i in ROW]),
        ("code", [f"{i // 4}{'abcd'[i % 4]}" for i in ROW]),
    ],
)
def test_a_repeating_identifier_becomes_the_groups(name, values):
    found = screened(name, values)
    assert found.grouped_by == name and name in found.set_aside
    assert same_partition(found.groups, SUBJECT)
    assert screened(name, values, groups=False).groups is None


def test_an_unnamed_subject_is_found_in_regression_but_a_dose_is_not():
    weights = pd.Series(RNG.normal(size=N)[SUBJECT] + 0.1 * RNG.normal(size=N))
    assert screened("rat", SUBJECT, weights, classify=False).grouped_by == "rat"
    assert screened("dose", SUBJECT, weights + SUBJECT, classify=False).grouped_by is None


def test_the_patient_comes_before_the_visit_and_gaps_stand_alone():
    X = NOISE.assign(
        visit_id=ROW // 2, sample_no=ROW % 6, patient=np.where(ROW < 4, np.nan, SUBJECT)
    )
    found = screen(X, LABELS, True, True, [])
    assert same_partition(found.groups, np.where(ROW < 4, -1 - ROW, SUBJECT))
    assert same_partition(screen(X, LABELS, True, "visit_id", []).groups, ROW // 2)
    assert "visit_id" not in screen(X, LABELS, True, True, ["visit_id"]).set_aside


def test_a_few_numbered_subjects_are_groups():
    assert same_partition(screened("subject", ROW % 4).groups, ROW % 4)


def test_copies_stay_together_unless_they_are_coincidence():
    doubled = NOISE.iloc[ROW // 2].reset_index(drop=True)
    assert same_partition(screen(doubled, LABELS, True, True, []).groups, ROW // 2)
    assert screen((NOISE > 0).astype(float), LABELS, True, True, []).groups is None
    bridged = NOISE.assign(patient=SUBJECT)
    bridged.iloc[4, :3] = bridged.iloc[0, :3]
    assert same_partition(screen(bridged, LABELS, True, True, []).groups, np.maximum(SUBJECT, 1))


def test_giveaways():
    y = pd.Series(ROW >= 70)  # sorted by class, which must not make a coarse column look good
    leaks = {"copy": y.map({True: "t", False: "f"}), "days": 9 * y + NOISE.a}
    leaks["treated"] = NOISE.b.where(y)
    X = NOISE.assign(**leaks, useful=2 * y + NOISE.c, coarse=(NOISE.a > 0) * 1.0)
    assert screen(X, y, True, True, []).giveaways == list(leaks)
    assert screened("log", np.exp(NOISE.a), NOISE.a + NOISE.b / 99, classify=False).giveaways == [
        "a",
        "log",
    ]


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
    selection = run(X.iloc[:, :1500].assign(label=y), search="auto", folds=5)
    assert selection.to_dict()["heldout_score"] == pytest.approx(0.5, abs=0.15)  # 2.5 errors
    assert selection.selector.cv_score_ > -0.2  # the search's Brier score beats chance's 0.25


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
    assert run(graded).to_dict()["task"] == "classification"
    assert run(graded, task="regression").to_dict()["metric"] == "r2"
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
    with pytest.raises(ValueError, match="overwrite the input"):
        selection.save(tmp_path)
    assert real.read_bytes() == before


def test_the_report_is_self_contained_and_escaped(run, tmp_path):
    names = ["<script>alert(1)</script>", "{{ 7*7 }} $x^$", '"><img src=x>', "</title><b>y"]
    selection = run(NOISE.assign(y=NOISE.a > 0).set_axis(names, axis=1), keep=names[1:3])
    page = BeautifulSoup(selection.save(tmp_path)["report"].read_bytes(), "html.parser")
    assert all(name in page.body.text for name in names)
    assert f"{selection.to_dict()['heldout_score']:.3f}" in page.body.text
    assert not page.find_all(["script", "link", "b"])
    assert [image["src"][:15] for image in page.find_all("img")] == ["data:image/png;"]


def test_the_order_of_the_columns_changes_nothing(tmp_path):
    X, y = load_dataset("lymphography")  # small whole numbers, so full of ties
    results = []
    for columns in (X.columns, X.columns[::-1]):
        X[columns].assign(y=y).to_csv(tmp_path / "table.csv", index=False)
        results.append(select(load_table(tmp_path / "table.csv", "y")).to_dict())
    assert results[0]["selected"] == results[1]["selected"][::-1]
    assert results[0]["heldout_score"] == results[1]["heldout_score"]
