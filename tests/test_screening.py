"""Screening: which rows are related, which columns are no candidates, and what leaks."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fslab.evaluation.screening import Holdout, screen

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
import related_generated as generated

N = 120
ROW = np.arange(N)
SUBJECT = ROW // 4
RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(N, 3)), columns=list("abc"))
LABELS = pd.Series(RNG.permutation(30)[SUBJECT] % 2)  # one for each subject, at random


def screened(name, values, y=LABELS, groups=True, classify=True):
    return screen(NOISE.assign(**{name: values}), y, classify, groups)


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
    found = screen(X, LABELS, True)
    assert same_partition(found.groups, np.where(ROW < 4, -1 - ROW, SUBJECT))
    assert same_partition(screen(X, LABELS, True, ["visit_id"]).groups, ROW // 2)
    assert "visit_id" not in screen(X, LABELS, True, keep=["visit_id"]).set_aside


def test_a_few_numbered_subjects_are_groups():
    assert same_partition(screened("subject", ROW % 4).groups, ROW % 4)


def test_copies_stay_together_unless_they_are_coincidence():
    doubled = NOISE.iloc[ROW // 2].reset_index(drop=True)
    assert same_partition(screen(doubled, LABELS, True).groups, ROW // 2)
    assert screen((NOISE > 0).astype(float), LABELS, True).groups is None
    bridged = NOISE.assign(patient=SUBJECT)
    bridged.iloc[4, :3] = bridged.iloc[0, :3]
    assert same_partition(screen(bridged, LABELS, True).groups, np.maximum(SUBJECT, 1))


def test_giveaways():
    y = pd.Series(ROW >= 70)  # sorted by class, which must not make a coarse column look good
    leaks = {"copy": y.map({True: "t", False: "f"}), "days": 9 * y + NOISE.a}
    leaks["treated"] = NOISE.b.where(y)
    X = NOISE.assign(**leaks, useful=2 * y + NOISE.c, coarse=(NOISE.a > 0) * 1.0)
    assert screen(X, y, True).giveaways == list(leaks)
    assert screened("log", np.exp(NOISE.a), NOISE.a + NOISE.b / 99, classify=False).giveaways == [
        "a",
        "log",
    ]


def walks(n=200, width=4, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, width + 1)).cumsum(axis=0)
    return pd.DataFrame(values[:, 1:]).add_prefix("x"), pd.Series(values[:, 0])


def people(n=40, visits=8, spread=0.15):
    rng = np.random.default_rng(1)
    who = np.repeat(np.arange(n), visits)
    values = rng.normal(size=(n, 6))[who] + spread * rng.normal(size=(len(who), 6))
    return pd.DataFrame(values.round(2)).add_prefix("x"), who


@pytest.mark.parametrize(
    "style",
    [
        lambda who: who,  # the first half are controls
        lambda who: 1202301010000000001 + who,
        lambda who: [str(1202301010000000001 + number) for number in who],
        lambda who: np.uint64(2**63) + who.astype(np.uint64),
        lambda who: 1001.01 + who,
        lambda who: pd.Categorical(who),
    ],
)
def test_subjects_are_found_however_they_are_numbered(style):
    X, who = people()
    y = pd.Series(who >= 20)
    y[3] = True  # a slip in one label
    found = screen(X.assign(q=style(who), visit_id=np.arange(len(X)) % 8), y, True)
    assert found.group_columns == ["q"] and "q" in found.set_aside
    assert same_partition(found.groups, who)


def test_a_panel_is_split_by_its_subjects_and_not_its_years():
    rng = np.random.default_rng(0)
    who, year = np.indices((60, 6)).reshape(2, -1)
    X = pd.DataFrame({"a": rng.normal(size=360), "nr": 13 + 7 * who, "year": 2010 + year})
    y = pd.Series(rng.normal(size=60)[who] + 0.3 * year + 0.5 * rng.normal(size=360))
    found = screen(X, y, False)
    assert (found.set_aside, found.time, found.doubts) == ({"nr": "the groups"}, None, [])


def test_an_age_does_not_stand_in_for_its_subjects():
    X, who = people(100, 4)
    rng = np.random.default_rng(0)
    X = X.assign(age=rng.integers(30, 55, 100)[who], q=who)
    found = screen(X, pd.Series(rng.normal(size=100)[who]), False)
    assert (list(found.set_aside), found.doubts) == (["q"], [])


def test_nested_and_crossed_relations_are_all_held_out():
    X, who = people(120, 4)
    rng = np.random.default_rng(0)
    y = pd.Series(rng.normal(size=20)[who // 6] + 0.5 * rng.normal(size=120)[who])
    found = screen(X.assign(patient=who, ward_id=who // 6), y, False)
    assert len(found.holdout.groups) == 1 and same_partition(found.groups, who // 6)

    rater, item = np.indices((40, 30)).reshape(2, -1)
    y = pd.Series(rng.normal(size=40)[rater] + rng.normal(size=30)[item])
    X = pd.DataFrame({"subject": rater, "item_id": item, "x": rng.normal(size=1200)})
    splits = screen(X, y, False).holdout.splits(y.to_numpy(), False, 5, 0)
    assert len(splits) == 5
    for train, test in splits:
        assert not set(rater[train]) & set(rater[test]) and not set(item[train]) & set(item[test])


@pytest.mark.parametrize("jitter", [0, 0.02])
def test_copies_are_found_beside_a_column_that_tells_them_apart(jitter):
    X, source = people(150, 4, jitter)
    y = pd.Series(np.random.default_rng(0).integers(2, size=150)[source])
    found = screen(X.assign(export=np.arange(600) % 4), y, True)
    for train, test in found.holdout.splits(y.to_numpy(), True, 5, 0):
        assert not set(source[train]) & set(source[test])
    assert not found.set_aside


def test_tight_classes_are_not_taken_for_copies():
    X, species = people(30, 10, 0.02)
    assert screen(X, pd.Series(species), True).groups is None


DAYS = pd.date_range("2001-01-01", periods=200, freq="MS")


@pytest.mark.parametrize(
    "when",
    [
        DAYS,
        DAYS.date,
        DAYS.tz_localize("Europe/Oslo"),
        DAYS.to_period("M"),
        pd.period_range("1970Q1", periods=200, freq="Q").strftime("%Y Q%q"),
        *map(DAYS.strftime, ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%b %Y"]),
    ],
)
def test_dates_give_the_order_of_time(when):
    X, y = walks()
    found = screen(X.assign(q=when), y, False)
    assert found.time == "q" and list(found.holdout.times) == list(range(200))
    assert not found.leaks and not found.doubts


def test_time_is_used_only_where_it_matters():
    X, y = walks()
    shuffled = DAYS[np.random.default_rng(0).permutation(200)]
    assert screen(X.assign(q=shuffled), y, False).time is None
    assert screen(X.assign(q=shuffled), y, False, time="q").time == "q"
    assert screen(X.assign(q=DAYS), y, False, time=False).time is None
    assert screen(X.assign(date_of_birth=DAYS), y, False).time is None
    assert screen(X.assign(year=1800 + np.arange(200)), y, False).time == "year"
    (doubt,) = screen(X.assign(q=np.arange(200)), y, False).doubts
    assert (doubt.column, doubt.option) == ("q", "time")
    with pytest.raises(ValueError, match="must hold dates or numbers"):
        screen(X.assign(q=["early", "late"] * 100), y, False, time="q")


def test_forward_folds_keep_times_whole_and_groups_apart():
    rng = np.random.default_rng(0)
    times, who = rng.integers(-1, 30, 500), rng.integers(25, size=500)
    splits = Holdout([who], times).splits(rng.normal(size=500), False, 5, 0)
    assert len(splits) == 5
    for train, test in splits:
        assert 0 <= times[train].min() <= times[train].max() < times[test].min()
        assert not set(who[train]) & set(who[test])


@pytest.mark.parametrize("kind", generated.INDEPENDENT)
def test_real_predictors_stay(kind):
    for seed in range(5):
        case = generated.make(kind, seed)
        assert case.predictor not in screen(*case[:3]).set_aside


def test_a_category_that_decides_the_class_is_a_doubt_and_an_hour_is_not():
    rng = np.random.default_rng(0)
    which = rng.integers(24, size=N)
    found = screened("q", [f"C{10 + k}" for k in which], pd.Series(rng.integers(2, size=24)[which]))
    assert (found.set_aside, [doubt.column for doubt in found.doubts]) == ({}, ["q"])
    found = screened("q", which, pd.Series(np.isin(which, [7, 8, 9, 16, 17, 18])))
    assert (found.set_aside, found.doubts) == ({}, [])
    size = rng.integers(1, 8, N)
    found = screened("household", size, 50 * size + NOISE.a, classify=False)
    assert (found.set_aside, found.doubts) == ({}, [])


@pytest.mark.parametrize("kind", generated.RELATED)
def test_the_order_of_rows_and_columns_changes_nothing(kind):
    case = generated.make(kind, 2)
    rows = np.random.default_rng(0).permutation(len(case.y))
    outcomes = []
    for X, y in (case[:2], (case.X.iloc[rows, ::-1], case.y.iloc[rows])):
        found = screen(X, y, case.classify)
        holdouts = [found.holdout, *(doubt.holdout for doubt in found.doubts)]
        groups = [list(each) for held in holdouts for each in held.take(found.order).groups]
        cells = X.sort_index(axis=1).iloc[found.order].to_numpy().tolist()
        outcomes.append((found.notes, found.set_aside, found.leaks, groups, cells))
    assert outcomes[0] == outcomes[1]


def test_gaps_and_formulas_leak():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(size=(300, 12))).add_prefix("x")
    y = pd.Series(rng.integers(3, size=300))
    filled = X.x0.where((y == 2) ^ (np.arange(300) < 6))
    assert screen(X.assign(x0=filled), y, True).leaks == [("gaps", ["x0"])]
    for target in (X.x1 + X.x2 - 2 * X.x3, X.x1 * X.x2 / X.x3):
        assert screen(X, target.round(3), False).leaks == [("together", ["x1", "x2", "x3"])]
    assert screen(X, X.x1 + X.x2 + rng.normal(size=300), False).leaks == []


def test_the_row_number_of_a_sorted_experiment_is_no_time():
    rng = np.random.default_rng(0)
    a, b, _ = np.indices((4, 5, 6)).reshape(3, -1)
    y = pd.Series(rng.normal(size=(4, 5))[a, b] + NOISE.a / 3)
    assert screen(pd.DataFrame({"id": ROW, "a": a, "b": b}), y, False).doubts == []


def test_a_category_that_holds_whole_classes_is_never_held_out():
    X, genus = people(20, 20, 0.3)
    found = screen(X.assign(q=[f"G{k}" for k in genus]), pd.Series(np.arange(400) // 10), True)
    assert (found.groups, found.doubts) == (None, [])


def test_a_few_subjects_with_a_modest_effect_are_doubted():
    rng = np.random.default_rng(0)
    who, when = np.indices((11, 60)).reshape(2, -1)
    y = pd.Series(0.55 * rng.permutation(np.linspace(-1.6, 1.6, 11))[who] + rng.normal(size=660))
    found = screen(pd.DataFrame({"q": who, "r": when + rng.random(660)}), y, False)
    assert [doubt.column for doubt in found.doubts] == ["q"]


def test_a_panels_occasions_stay_a_predictor_whatever_their_name():
    rng = np.random.default_rng(0)
    who, step = np.indices((20, 7)).reshape(2, -1)
    X = pd.DataFrame({"subject": who, "index": step, "x": step + rng.normal(0, 0.1, 140)})
    found = screen(X, pd.Series(step + rng.normal(size=140)), False)
    assert list(found.set_aside) == found.group_columns == ["subject"]


def test_a_counter_is_a_time_if_another_measurement_drifts_along_it_and_else_a_dose():
    rng = np.random.default_rng(0)
    y, drift = pd.Series(np.arange(200) / 30 + rng.normal(size=200)), walks(width=1)[0]["x0"]
    X = pd.DataFrame(rng.normal(size=(200, 12))).add_prefix("n").assign(q=np.arange(200))
    assert screen(X, y, False).doubts == []
    assert [doubt.option for doubt in screen(X.assign(x=drift), y, False).doubts] == ["time"]


def test_a_measurement_that_repeats_only_in_copies_is_not_the_groups():
    rng = np.random.default_rng(0)
    source = np.r_[np.arange(190), np.arange(25)]
    X = pd.DataFrame(rng.normal(size=(190, 8))[source]).add_prefix("x")
    found = screen(X, pd.Series(rng.normal(size=190)[source]), False)
    assert (found.group_columns, found.doubts) == ([], []) and same_partition(found.groups, source)


@pytest.mark.parametrize("shifts", [[0, 1, 2, 3, 4, 5], [3, 0, 5, 1, 4, 2], [0] * 6])
def test_the_few_blocks_of_an_experiment_are_doubted_if_they_shift_the_target(shifts):
    block, treatment = ROW[:54] // 9, ROW[:54] // 3 % 3
    y = pd.Series(np.take(shifts, block) + 4 * treatment + NOISE.a[:54])
    found = screen(pd.DataFrame({"u": block + 1, "v": np.take(list("pqr"), treatment)}), y, False)
    assert [doubt.column for doubt in found.doubts] == ["u"] * any(shifts)
    assert not found.set_aside
