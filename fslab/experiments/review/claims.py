"""Each claim of the two papers, in our words, with the rule that judges it."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from fslab.experiments.protocols.paper_b import EXPERIMENTS
from fslab.experiments.review import rules, work
from fslab.experiments.review.rules import Finding, all_of, beats, every, leads_of, most, near
from fslab.experiments.tables import (
    PAPER_A_TABLES,
    by_dataset,
    by_run,
    narrow_and_wide,
    published,
    with_paper_b_measures,
)

Findings = dict[str, Finding]  # by the claim
Tables = Mapping[int, pd.DataFrame]

CHAIN = "tmkmcrigwo"
PERFECT = ["dlbcl", "leukemia1", "leukemia2", "srbct", "leukemia_golub"]
ABOVE_95 = [
    *("breastcancer", "glass", "ionosphere", "parkinsons", "sonar", "spectf", "thyroid", "zoo"),
]
MARGINS = {
    "fitness": 0.005,  # paper A's printed lead over EPSO
    "test_accuracy": 0.005,
    "ratio": 0.01,
    "fisher": 0.1,  # in powers of ten
    "ACC": 0.1,  # points, the lead that paper B's abstract claims
    "LEN": 0.5,
}
_INDICATORS = {
    3: ("the lowest mean fitness", False),
    4: ("the lowest best fitness", False),
    5: ("the lowest worst fitness", False),
    6: ("the steadiest fitness", False),
    7: ("the highest test accuracy", True),
    8: ("the smallest subsets", False),
}


def paper_a(
    tables: Tables,
    runs: pd.DataFrame | None = None,
    readings: Mapping[str, pd.DataFrame] | None = None,
) -> pd.DataFrame:
    """The verdicts on Tables 3 to 9, which may be ours or the printed ones.

    Given `runs`, Tables 3 to 8 come from those instead, and likewise under each of `readings`.
    """
    if runs is None:
        return _numbered("A", _frame(_paper_a(tables, tables[3])))

    def judge(runs: pd.DataFrame) -> Findings:
        return _paper_a({**tables, **_in_tens(runs)}, by_run(runs, "fitness"))

    return _numbered("A", _with_flips(judge(runs), _flips(judge, runs, readings or {})))


def paper_b(
    runs: pd.DataFrame,
    nested: pd.DataFrame,
    changes: pd.DataFrame,
    readings: Mapping[str, pd.DataFrame] | None = None,
    grids: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The verdicts from the paper's study, also under `readings`, and from IGWO's changes.

    `grids` has the chain alone under other SVM grids, so it bears on no comparison of methods.
    """

    def judge(runs: pd.DataFrame) -> Findings:
        return _experiments(runs) | _summary(runs)

    flipped = _flips(judge, runs, readings or {})
    if grids is not None:
        by_grid = {str(name): part.assign(method=CHAIN) for name, part in grids.groupby("method")}
        for claim, others in _flips(_above_95, runs, by_grid).items():
            flipped[claim] |= others
    rest = _generalisation(nested) | _changes(changes) | _lacking()
    return _numbered("B", _with_flips(judge(runs), flipped), _complexity(runs), _frame(rest))


def _frame(findings: Findings) -> pd.DataFrame:
    return pd.DataFrame(findings.values(), list(findings))


def _numbered(letter: str, *parts: pd.DataFrame) -> pd.DataFrame:
    table = pd.concat(parts).rename_axis("claim").reset_index()
    return table.set_axis(pd.Index([f"{letter}{n + 1}" for n in table.index], name="id"))


def _flips(
    judge: Callable[[pd.DataFrame], Findings],
    runs: pd.DataFrame,
    readings: Mapping[str, pd.DataFrame],
) -> dict[str, Findings]:
    """For each claim, the readings under which its verdict is another."""
    ours = judge(runs)
    flipped: dict[str, Findings] = {claim: {} for claim in ours}
    for name, other in readings.items():
        as_few = judge(runs.merge(other[["dataset", "method", "repetition"]]))
        for claim, finding in judge(other).items():
            if rules.flips(finding.verdict, ours[claim].verdict, as_few[claim].verdict):
                flipped[claim][name] = finding
    return flipped


def _with_flips(ours: Findings, flipped: Mapping[str, Findings]) -> pd.DataFrame:
    table = _frame(ours)
    for claim, others in flipped.items():
        if others:
            readings = {"Our reading": ours[claim]} | {f'"{n}"': f for n, f in others.items()}
            notes = (f"{name}: {f.verdict}. {f.evidence}." for name, f in readings.items())
            table.loc[claim, ["verdict", "evidence"]] = [rules.DEPENDS, " ".join(notes)]
    return table


def _in_tens(runs: pd.DataFrame) -> dict[int, pd.DataFrame]:
    """Tables 3 to 8 for each ten runs, averaged, since the best of 50 is not the best of ten."""
    tens = [part for _, part in runs.groupby(runs["repetition"] // 10)]
    return {
        number: sum(by_dataset(ten, *PAPER_A_TABLES[number][1:]) for ten in tens) / len(tens)
        for number in range(3, 9)
    }


def _paper_a(tables: Tables, each_run: pd.DataFrame) -> Findings:
    fitness, margin = tables[3], MARGINS["fitness"]
    indicators = {
        f"HBGEPSO has {words} (Table {number})": beats(
            tables[number], "hbgepso", higher_is_better, MARGINS[PAPER_A_TABLES[number][1]]
        )
        for number, (words, higher_is_better) in _INDICATORS.items()
    }
    return indicators | {
        "HBGEPSO has the highest Fisher index (Table 9)": _fisher(tables[9]),
        "It is ahead on all indicators; we judge Tables 3 to 8 (7.2)":
            all_of(list(indicators.values())),
        "It is the best in most cases (8)": most(leads_of("hbgepso", each_run, False), margin),
        "It finds better solutions than either parent (8)":
            beats(fitness[["hbgepso", "bga", "epso"]], "hbgepso", False, margin),
        "It is much better than the reverse order, HBEPSOG (7.2)":
            beats(fitness[["hbgepso", "hbepsog"]], "hbgepso", False, margin, by_margin=True),
        "Its mean fitness is 0.118 (Table 3)": _mean_fitness(each_run["hbgepso"]),
        "The GA explores, and the swarm exploits (7.2)":
            rules.unchecked("Offered as an explanation, with no measure"),
    }  # fmt: skip


def _fisher(table: pd.DataFrame) -> Finding:
    """Only the printed indices, which pass a million, measure what the claim is about."""
    if table.max(axis=None) < 1e6:
        return rules.unchecked("The printed index is not that of Eq. 18, so we cannot compute it")
    return beats(np.log10(table), "hbgepso", True, MARGINS["fisher"])


def _mean_fitness(fitness: pd.Series) -> Finding:
    means = _by_repetition(fitness) if fitness.index.nlevels > 1 else pd.Series(fitness.mean())
    finding = near(means, 0.118, digits=3)
    others = fitness[~fitness.index.isin(["lymphography"], level=0)].mean()
    printed = published(3)["hbgepso"].drop(["average", "lymphography"]).mean()
    note = f". Without Lymphography {others:.3f}, where the printed cells give {printed:.3f}"
    return finding._replace(evidence=finding.evidence + note)


def _by_repetition(values: pd.Series) -> pd.Series:
    """The mean over the datasets, for each repetition that they all have."""
    return values.dropna().unstack("dataset").dropna().mean(axis=1)


def _on(table: pd.DataFrame, datasets: list[str]) -> pd.DataFrame:
    return table[table.index.isin(datasets, level="dataset")]


def _above_95(runs: pd.DataFrame) -> Findings:
    leads = (100 * by_run(runs, "accuracy")[CHAIN] - 95).to_frame("95%")
    return {"It passes 95% on eight narrow datasets (Experiment 2)": every(_on(leads, ABOVE_95))}


def _experiments(runs: pd.DataFrame) -> Findings:
    runs = with_paper_b_measures(runs)
    accuracy, length = by_run(runs, "ACC"), by_run(runs, "LEN")
    first, second, third = EXPERIMENTS.values()
    brain, chain = _on(accuracy, ["brain_tumor1"]), accuracy[CHAIN]
    points, columns = MARGINS["ACC"], MARGINS["LEN"]
    small = _on(length[first], ["breastcancer", "heart", "thyroid"])
    return {
        "IGWO is more accurate than all eight wrappers on every dataset (Experiment 1)":
            every(leads_of("igwo", accuracy[first], True), points),
        "IGWO's subsets are the shortest on most datasets (Experiment 1)":
            most(leads_of("igwo", length[first], False), columns),
        "MVO's are the shortest on breastcancer, heart and thyroid (Experiment 1)":
            every(leads_of("mvo", small, False), columns),
        "TMKMCRIGWO reaches 100% on five microarrays (Experiment 2)":
            every(_on((chain - 99.995).to_frame("100%, as rounded"), PERFECT)),
        **_above_95(runs),
        "On those 13 it is more accurate than IGWO with one filter or none (Experiment 2)":
            every(leads_of(CHAIN, _on(accuracy[second], PERFECT + ABOVE_95), True), points),
        "Its subsets are shorter than theirs on every dataset (Experiment 2)":
            every(leads_of(CHAIN, length[second], False), columns),
        "ReliefF+IGWO is more accurate than it on Brain Tumor (Experiment 2)":
            every(leads_of("relieff+igwo", brain[[CHAIN, "relieff+igwo"]], True), points),
        "It is more accurate than the four other hybrids on most datasets (Experiment 3)":
            most(leads_of(CHAIN, accuracy[third], True), points),
        "Its subsets are shorter than theirs on every dataset (Experiment 3)":
            every(leads_of(CHAIN, length[third], False), columns),
        "mRMR+GWO is the most accurate hybrid on Brain Tumor (Experiment 3)":
            every(leads_of("mrmr+gwo", brain[third], True), points),
    }  # fmt: skip


def _summary(runs: pd.DataFrame) -> Findings:
    runs = with_paper_b_measures(runs)
    means = by_run(runs, "ACC").dropna().apply(_by_repetition)
    leads = leads_of(CHAIN, means, True).unstack() - 0.1
    narrow, wide = (by_run(part, "DRR")[CHAIN] for part in narrow_and_wide(runs).values())
    overall = (12 * _by_repetition(narrow) + 8 * _by_repetition(wide)) / 20
    inside = [
        pd.DataFrame({"the lower end": kept - low, "the upper end": high - kept})
        for kept, low, high in [(narrow, 24, 66.67), (wide, 0.04, 1.03)]
    ]
    return {
        "Its mean accuracy is at least 0.1 points above every other method's (abstract)":
            every(leads.to_frame("that bar")),
        "It keeps 41.04% of the columns of narrow datasets (abstract)":
            near(_by_repetition(narrow), 41.04),
        "It keeps 0.33% of the columns of wide datasets (abstract)":
            near(_by_repetition(wide), 0.33),
        "It keeps 24.76% over 12 narrow and 8 wide datasets (abstract)":
            near(overall.dropna(), 24.76),
        "It keeps 24 to 66.67% of a narrow dataset, and 0.04 to 1.03% of a wide one (Table 6)":
            every(pd.concat(inside)),
    }  # fmt: skip


def _complexity(runs: pd.DataFrame) -> pd.DataFrame:
    """The searches' term is the same for all hybrids, so the claim is about the filters."""

    def judge(rank_all: bool) -> Finding:
        pairs = by_dataset(work.with_pairs(narrow_and_wide(runs)["wide"], rank_all), "pairs")
        hybrids = pairs[EXPERIMENTS[3]]
        ratios = hybrids[CHAIN] / hybrids.drop(columns=CHAIN).min(axis=1)
        evidence = (
            f"It compares {ratios.min():.2f} to {ratios.max():.2f} times as many column pairs"
        )
        return every(leads_of(CHAIN, hybrids, False))._replace(evidence=evidence)

    claim = "On wide data its complexity is lower than the other hybrids' (Table 7)"
    ours, other = judge(rank_all=False), judge(rank_all=True)
    flipped = {"mRMR ranks every column": other} if other.verdict != ours.verdict else {}
    return _with_flips({claim: ours}, {claim: flipped})


def _generalisation(nested: pd.DataFrame) -> Findings:
    held_out = 100 * by_dataset(nested, "held_out")["selected"].mean()
    reason = f"The paper holds no rows out, and names no rival. We get {held_out:.1f}% on new rows"
    return {"It improves generalisation (abstract)": rules.unchecked(reason)}


def _changes(runs: pd.DataFrame) -> Findings:
    def improves(change: str, measure: str) -> Finding:
        table = by_dataset(with_paper_b_measures(runs), measure)[[change, "gwo"]]
        return beats(table, change, measure == "ACC", MARGINS[measure])

    return {
        "The disturbance Q makes GWO more accurate (4C)": improves("gwo + Q", "ACC"),
        "A random a makes GWO more accurate (4C)": improves("gwo + a", "ACC"),
        "The oscillating r makes GWO more accurate (4C)": improves("gwo + r", "ACC"),
        "The moving weight makes GWO's subsets shorter (4C)": improves("gwo + weight", "LEN"),
    }


def _lacking() -> Findings:
    reasons = {
        "On wide data IGWO keeps under 100 columns, and the others about 100 (Experiment 1)":
            "We inferred K from this statement",
        "Q is near R on glass and above it on DLBCL; the fitness mostly rises, near ACC (4C)":
            "We built our formulas to fit these statements",
        "The results on GLI85 and GLA180 (Experiments 2 and 3)": "We have not run these datasets",
        "The cells of Tables 3 to 7": "Our copy of the paper lacks its tables",
    }  # fmt: skip
    return {claim: rules.unchecked(reason) for claim, reason in reasons.items()}
