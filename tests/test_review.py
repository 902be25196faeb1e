import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fslab
from fslab.experiments.protocols import paper_a, paper_b
from fslab.experiments.review import (
    bias,
    budgets,
    claims,
    printed,
    readings,
    rules,
    statistics,
    work,
)
from fslab.experiments.review.rules import DEPENDS, FAILS, HOLDS, IN_PART, INCONCLUSIVE
from fslab.experiments.study import Run
from fslab.searches import BGA, EPSO, IGWO

ROOT = Path(__file__).parents[1]
STEPS = np.arange(1.0, 17)
MIXED = STEPS * (-1) ** STEPS


def table(**leads):
    """A method "own" at zero, and rivals that trail it by `leads` where higher is better."""
    return pd.DataFrame({"own": 0.0, **{name: -np.array(lead) for name, lead in leads.items()}})


def test_wilcoxon_and_holm_by_hand():
    tests = statistics.against(table(a=[1, 2, 3, 4, 5, 0], b=[-1, 2, 3, 4, 5, 6]), "own", True)
    # 1 of 32 sign patterns is as one-sided as a's, and 2 of 64 as b's. The zero is left out.
    assert tests["p"].tolist() == pytest.approx([2 / 32, 4 / 64])
    assert tests["holm"].tolist() == pytest.approx([1 / 8, 1 / 8])
    assert tests["effect"].tolist() == pytest.approx([1, (20 - 1) / 21])
    assert tests[["ahead", "level", "behind"]].values.tolist() == [[5, 1, 0], [5, 0, 1]]


def test_tied_leads_get_scipys_p_value():
    leads = pd.DataFrame(np.random.default_rng(0).integers(-2, 5, (7, 12))).add_prefix("rival")
    expected = [stats.wilcoxon(lead[lead != 0]).pvalue for _, lead in leads.items()]
    assert statistics.against(table(**leads), "own", True)["p"].tolist() == pytest.approx(expected)


def test_friedman_of_datasets_that_agree():
    agreeing = table(a=STEPS, b=2 * STEPS)
    assert "chi-square = 32.0" in statistics.friedman(agreeing)  # n (k - 1)
    assert statistics.friedman(agreeing).endswith("W = 1.00")
    assert statistics.mean_ranks(agreeing).to_dict() == {"b": 1, "a": 2, "own": 3}


def test_an_interval_is_students():
    test = statistics.against(table(a=MIXED), "own", True).loc["a"]
    interval = stats.ttest_1samp(MIXED, 0).confidence_interval()
    assert [test["lead"] - test["±"], test["lead"] + test["±"]] == pytest.approx(list(interval))


@pytest.mark.parametrize(
    ("leads", "verdict"),
    [
        ({"a": STEPS, "b": STEPS}, HOLDS),
        ({"a": STEPS, "b": MIXED}, INCONCLUSIVE),
        ({"a": STEPS, "b": STEPS, "c": -STEPS}, IN_PART),
        ({"a": STEPS, "b": MIXED, "c": 0 * STEPS}, FAILS),
        ({"a": MIXED}, INCONCLUSIVE),
        ({"a": MIXED / 100}, FAILS),  # no more significant, but a lead of 1 is ruled out
        ({"a": [2, 3, 4, *[0] * 13]}, INCONCLUSIVE),  # three wins to none
    ],
)
def test_beats(leads, verdict):
    assert rules.beats(table(**leads), "own", True, margin=1).verdict == verdict


WIN, TIE, LOSS, NOISE = [3, 4, 5, 4], [0, 0, 0, 0], [-4, -4, -4.1, -4], [9, -8, 7, -2]


@pytest.mark.parametrize(
    ("cases", "every", "most"),
    [
        ([WIN, WIN, WIN], HOLDS, HOLDS),
        ([WIN, WIN, TIE], IN_PART, HOLDS),
        ([WIN, WIN, NOISE], INCONCLUSIVE, HOLDS),
        ([WIN, NOISE, LOSS], FAILS, INCONCLUSIVE),
        ([WIN, TIE, LOSS], FAILS, FAILS),
        ([[1e-15] * 4], FAILS, FAILS),
        ([NOISE], INCONCLUSIVE, INCONCLUSIVE),  # ahead on average, which shows nothing
        ([[5]], INCONCLUSIVE, INCONCLUSIVE),
    ],
)
def test_a_dataset_counts_only_if_its_runs_decide(cases, every, most):
    leads = pd.DataFrame(cases).rename(index=str).stack().to_frame("rival")
    assert (rules.every(leads, 1).verdict, rules.most(leads, 1).verdict) == (every, most)


def test_a_lead_on_average_is_told_though_it_shows_nothing():
    leads = pd.DataFrame([WIN, NOISE, TIE]).rename(index=str).stack().to_frame("rival")
    assert rules.most(leads, 1).evidence.startswith("In front on average on 2 of 3. Shown: 0;")


def test_near_and_all_of():
    runs = [(11, 11.1), (7, 7.1), (4, 4.1), (6, 14)]
    findings = [rules.near(pd.Series(pair), 10) for pair in runs]
    assert [finding.verdict for finding in findings] == [HOLDS, IN_PART, FAILS, INCONCLUSIVE]
    groups = [findings[:1], findings[:3], findings[1:], findings[::3]]
    assert [rules.all_of(part).verdict for part in groups] == [HOLDS, IN_PART, FAILS, INCONCLUSIVE]


def test_a_verdict_depends_on_a_reading_that_flips_it_but_not_on_one_with_few_runs():
    cells = printed.tables()
    runs = cells[3].stack().rename_axis(["dataset", "method"]).rename("fitness").reset_index()
    runs = runs.merge(pd.Series(range(10), name="repetition"), "cross")
    runs = runs.assign(test_accuracy=0.5, ratio=0.5)

    def verdict(other):
        return claims.paper_a(cells, runs, {"other": other}).at["A10", "verdict"]

    behind = runs.assign(fitness=runs["fitness"] + 0.5 * (runs["method"] == "hbgepso"))
    assert verdict(runs.query("dataset in ['zoo', 'lymphography']")) == HOLDS
    assert verdict(behind) == DEPENDS
    swing = np.where(pd.factorize(runs["dataset"])[0] % 2, 0.5, -0.5)
    unclear = runs.assign(fitness=runs["fitness"] + swing * (runs["method"] == "hbgepso"))
    assert claims.paper_a(cells, unclear).at["A10", "verdict"] == INCONCLUSIVE
    assert verdict(unclear) == DEPENDS  # on as many runs, the reading has taken the evidence away


def test_the_pairs_that_a_filter_compares_by_hand():
    assert work.column_pairs("mrmr+gwo", 10, 2) == 9 + 8
    assert work.column_pairs("tmkmcrigwo", 10, 2) == 9 + 8 + 7 + 6 + 5
    assert work.column_pairs("mrmr+gwo", 10, 2, rank_all=True) == 45
    assert work.column_pairs("relieff+igwo", 10, 2) == 0
    assert work.order("tmkmcrigwo") == "O(nKN + n log(n) N + n²K + TPS)"


def test_paper_a_would_hold_if_hbgepso_won():
    tables = printed.tables()
    for number, cells in tables.items():
        cells["hbgepso"] = cells.max(axis=1) * 2 if number in (7, 9) else cells.min(axis=1) - 6e-3
    assert set(claims.paper_a(tables)["verdict"].iloc[:-1]) == {HOLDS}


@given(st.lists(st.floats(0, 1), min_size=10, max_size=10), st.sampled_from([np.floor, np.round]))
def test_true_summaries_never_conflict(fitness, to_digits):
    summaries = {3: "mean", 4: "min", 5: "max", 6: "std"}
    runs = pd.DataFrame({"method": fitness}).round(6)
    cells = {n: to_digits(1000 * runs.agg([how], axis=0) + 1e-7) for n, how in summaries.items()}
    assert printed.conflicts({n: c.set_axis(["data"]) / 1000 for n, c in cells.items()}).empty


@given(st.integers(2, 60), st.floats(0, 1), st.sampled_from([np.floor, np.round]))
def test_true_ratios_fit_their_width(width, share, to_digits):
    ratio = to_digits(1000 * round(10 * width * share) / (10 * width)) / 1000
    assert printed.fits_width(pd.Series([ratio]), width) == 1


def test_known_slips_are_found():
    found = printed.conflicts(printed.tables())["conflict"]
    assert found["spect", "hbgepso"] == "best above mean"
    assert found["wine", "bba"] == "mean above worst"
    assert found["breast_ew", "bga"] == "std too large for the range"
    assert (9, "bgwo2") in printed.stray_averages().index
    assert printed.fits_width(pd.Series([0.666]), 40) == 0


@pytest.mark.parametrize(("slug", "rule"), [
    ("exactly", lambda total: total == 3),
    ("m_of_n_40", lambda total: total >= 3),
    ("exactly2", lambda total: total == 5),
])  # fmt: skip
def test_planted_columns_give_the_class(slug, rule):
    X, y = budgets.study([slug], ["random"], 1, 1).load(slug)
    planted = budgets.PLANTED[budgets.PADDED.get(slug, slug)]
    assert (rule(X.iloc[:, planted].sum(axis=1)) == (y == 2)).all()


@pytest.mark.parametrize("method", ["bga", "hbgepso", "igwo", "cs"])
def test_the_budget_is_spent_exactly(method):
    row = budgets.one_run(*fslab.load_dataset("wine"), Run("wine", method, 0), 200)
    assert row["evaluations"] == 200


def test_a_budget_beyond_all_subsets_finds_the_optimum():
    X, y = fslab.load_dataset("thyroid")
    row = budgets.one_run(X, y, Run("thyroid", "bga", 0), 100)
    best = budgets.one_run(X, y, Run("thyroid", "exhaustive", 0), None)
    assert (row["evaluations"], row["fitness"]) == (31, best["fitness"])


def test_a_start_is_the_plain_search_and_a_stall_ends_it():
    data, run = fslab.load_dataset("sonar"), Run("sonar", "epso", 0)
    wrapped = paper_a.evaluate(*data, run, budgets.Restarting(EPSO(), 5), max_evaluations=100)
    plain = paper_a.evaluate(*data, run, EPSO(n_iterations=20), max_evaluations=100)
    assert wrapped["history"] == plain["history"]
    frozen = budgets.Restarting(BGA(crossover=0, mutation=0), 0.01)
    paper_a.evaluate(*data, run, frozen, max_evaluations=50)
    assert (frozen.starts_, frozen.iterations_) == (10, 10 * budgets.PATIENCE)


def test_outer_folds_cover_the_rows_and_are_shared():
    _, y = fslab.load_dataset("wine")

    def tested(arm, repeat):
        return [
            bias.outer_fold(y, Run("wine", arm, 10 * repeat + k))[2].tolist() for k in range(10)
        ]

    assert sorted(np.concatenate(tested("selected", 1))) == list(range(len(y)))
    assert tested("selected", 0) == tested("all columns", 0) != tested("selected", 1)
    shuffled = bias.outer_fold(y, Run("wine", "shuffled", 0))[0]
    assert sorted(shuffled) == sorted(y) and (shuffled == y).mean() < 0.5


@pytest.mark.parametrize("fold", [bias.fold_of_a, bias.fold_of_b])
def test_held_out_rows_do_not_reach_the_search(fold):
    (X, y), run = fslab.load_dataset("thyroid"), Run("thyroid", "selected", 3)
    spoiled = X.astype(float)
    spoiled.iloc[bias.outer_fold(y, run)[2]] = 1000.0
    clean, other = fold(X, y, run), fold(spoiled, y, run)
    assert (clean["searched"], clean["length"]) == (other["searched"], other["length"])
    assert other["held_out"] < clean["held_out"]


def test_each_form_swaps_one_formula_that_igwo_has():
    for kind in set(readings.FORMS.values()) - {IGWO}:
        (name,) = (name for name in vars(kind) if name[0] != "_")
        assert name in vars(IGWO)
    for t, u in product(range(1, 101), (0, 0.3, 1)):
        assert 0 <= readings.CosineFactor.random_factor(t, 100, u) <= 2
        assert 0 <= readings.WideThreshold.oscillating_threshold(t, 100, u) <= 1
    # The mean is 0.5, and the standard deviation 0.25.
    assert readings.AddedSpread.disturbance(np.array([[0.25, 0.75]]), 0.2) == pytest.approx([0.7])


def test_the_unchanged_variant_repeats_the_papers_run():
    X, y = fslab.load_dataset("glass")
    theirs = paper_b.one_run(X, y, Run("glass", "igwo", 0), agents=30, iterations=100)
    ours = readings.candidates_run(X, y, Run("glass", "igwo K=auto", 0))
    assert (ours["accuracy"], ours["evaluations"]) == (theirs["accuracy"], theirs["evaluations"])


def test_the_manual_has_the_notebooks_verdicts():
    notebook = json.loads(next(ROOT.glob("notebooks/*_verdicts.ipynb")).read_text("utf-8"))
    shown = [
        "".join(output["data"]["text/markdown"])
        for cell in notebook["cells"]
        for output in cell.get("outputs", [])
        if "text/markdown" in output.get("data", {})
    ]
    page = (ROOT / "docs" / "verdicts.md").read_text("utf-8")
    assert len(shown) == 5  # the rules, each paper's verdicts, their counts, and the findings
    for markdown in shown:
        assert f"\n\n{markdown}\n\n" in page
