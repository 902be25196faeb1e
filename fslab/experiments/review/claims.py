"""Each claim of the two papers, in our words, with the rule that judges it."""

from collections.abc import Iterator, Mapping

import pandas as pd

from fslab.experiments.protocols.paper_b import EXPERIMENTS
from fslab.experiments.review.rules import (
    Finding,
    all_of,
    always_first,
    beats,
    every,
    most,
    near,
    unchecked,
)
from fslab.experiments.tables import by_dataset, narrow_and_wide, paper_b_measures

Claim = tuple[str, str, Finding]  # the claim, what we had to supply to test it, and the finding

CHAIN = "tmkmcrigwo"
PERFECT = ["dlbcl", "leukemia1", "leukemia2", "srbct", "leukemia_golub"]
ABOVE_95 = [
    *("breastcancer", "glass", "ionosphere", "parkinsons", "sonar", "spectf", "thyroid", "zoo"),
]
_INDICATORS = {
    3: ("the lowest mean fitness", False),
    4: ("the lowest best fitness", False),
    5: ("the lowest worst fitness", False),
    6: ("the steadiest fitness", False),
    7: ("the highest test accuracy", True),
    8: ("the smallest subsets", False),
    9: ("the highest Fisher index", True),
}


def paper_a(tables: Mapping[int, pd.DataFrame]) -> pd.DataFrame:
    """The verdicts on Tables 3 to 9, which may be ours or the printed ones."""
    return _numbered("A", _paper_a(tables))


def paper_b(runs: pd.DataFrame, nested: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """The verdicts from the runs of the paper's study, the nested one, and IGWO's changes."""
    return _numbered("B", _experiments(runs), _summary(runs, nested), _changes(changes), _lacking())


def _numbered(letter: str, *parts: Iterator[Claim]) -> pd.DataFrame:
    rows = [
        (text, finding.rule, finding.verdict, finding.evidence, basis)
        for part in parts
        for text, basis, finding in part
    ]
    names = pd.Index([f"{letter}{number}" for number in range(1, len(rows) + 1)], name="id")
    return pd.DataFrame(rows, names, ["claim", "rule", "verdict", "evidence", "rests on"])


def _paper_a(tables: Mapping[int, pd.DataFrame]) -> Iterator[Claim]:
    rivals, hybrid, fitness, findings = "our rivals", "our reading", tables[3], []
    for number, (words, higher_is_better) in _INDICATORS.items():
        findings.append(beats(tables[number], "hbgepso", higher_is_better))
        yield f"HBGEPSO has {words} (Table {number})", rivals, findings[-1]
    yield "It is ahead on all of these indicators (7.2)", rivals, all_of(findings)
    yield "It is the best in most cases (8)", rivals, most(fitness, "hbgepso", False)
    parents = beats(fitness[["hbgepso", "bga", "epso"]], "hbgepso", False)
    yield "It finds better solutions than either parent (8)", hybrid, parents
    reverse = beats(fitness[["hbgepso", "hbepsog"]], "hbgepso", False)
    yield "It is much better than the reverse order, HBEPSOG (7.2)", hybrid, reverse
    yield "Its mean fitness is 0.118 (Table 3)", hybrid, near(fitness["hbgepso"].mean(), 0.118)
    no_measure = unchecked("offered as an explanation, with no measure")
    yield "The GA explores, and the swarm exploits (7.2)", "", no_measure


def _experiments(runs: pd.DataFrame) -> Iterator[Claim]:
    measures = paper_b_measures(runs)
    accuracy, length = measures["ACC"], measures["LEN"]
    first, second, third = EXPERIMENTS.values()
    brain = accuracy.loc[["brain_tumor1"]]
    findings = {
        "IGWO is more accurate than all eight wrappers on every dataset (Experiment 1)":
            always_first(accuracy[first], "igwo", True),
        "IGWO's subsets are the shortest on most datasets (Experiment 1)":
            most(length[first], "igwo", False),
        "MVO's are the shortest on breastcancer, heart and thyroid (Experiment 1)":
            always_first(length.loc[["breastcancer", "heart", "thyroid"], first], "mvo", False),
        "TMKMCRIGWO reaches 100% on five microarrays (Experiment 2)":
            every(accuracy.loc[PERFECT, CHAIN].round(2) == 100),
        "It passes 95% on eight narrow datasets (Experiment 2)":
            every(accuracy.loc[ABOVE_95, CHAIN] > 95),
        "On those 13 it is more accurate than IGWO with one filter or none (Experiment 2)":
            always_first(accuracy.loc[PERFECT + ABOVE_95, second], CHAIN, True),
        "Its subsets are shorter than theirs on every dataset (Experiment 2)":
            always_first(length[second], CHAIN, False),
        "ReliefF+IGWO is more accurate than it on Brain Tumor (Experiment 2)":
            always_first(brain[[CHAIN, "relieff+igwo"]], "relieff+igwo", True),
        "It is more accurate than the four other hybrids on most datasets (Experiment 3)":
            most(accuracy[third], CHAIN, True),
        "Its subsets are shorter than theirs on every dataset (Experiment 3)":
            always_first(length[third], CHAIN, False),
        "mRMR+GWO is the most accurate hybrid on Brain Tumor (Experiment 3)":
            always_first(brain[third], "mrmr+gwo", True),
    }  # fmt: skip
    yield from _reconstructed(findings)


def _summary(runs: pd.DataFrame, nested: pd.DataFrame) -> Iterator[Claim]:
    accuracy = paper_b_measures(runs)["ACC"].mean()
    narrow, wide = (paper_b_measures(part)["DRR"][CHAIN] for part in narrow_and_wide(runs).values())
    in_range = [narrow.round(2).between(24, 66.67), wide.round(2).between(0.04, 1.03)]
    findings = {
        "Its mean accuracy is at least 0.1 points above every other method's (abstract)":
            every(accuracy[CHAIN] - accuracy.drop(CHAIN) >= 0.1, "methods"),
        "It keeps 41.04% of the columns of narrow datasets (abstract)": near(narrow.mean(), 41.04),
        "It keeps 0.33% of the columns of wide datasets (abstract)": near(wide.mean(), 0.33),
        "It keeps 24.76% over 12 narrow and 8 wide datasets (abstract)":
            near((12 * narrow.mean() + 8 * wide.mean()) / 20, 24.76),
        "It keeps 24 to 66.67% of a narrow dataset, and 0.04 to 1.03% of a wide one (Table 6)":
            every(pd.concat(in_range)),
        "It takes less time than the other hybrids (4C)":
            beats(by_dataset(runs, "cpu_seconds")[EXPERIMENTS[3]], CHAIN, False),
        "It improves generalisation: on new rows it beats an SVM on all columns (abstract)":
            beats(by_dataset(nested, "held_out")[["selected", "all columns"]], "selected", True),
    }  # fmt: skip
    yield from _reconstructed(findings)


def _changes(runs: pd.DataFrame) -> Iterator[Claim]:
    def improves(change: str, measure: str) -> Finding:
        return beats(by_dataset(runs, measure)[[change, "gwo"]], change, measure == "accuracy")

    findings = {
        "The disturbance Q makes GWO more accurate (4C)": improves("gwo + Q", "accuracy"),
        "A random a makes GWO more accurate (4C)": improves("gwo + a", "accuracy"),
        "The oscillating r makes GWO more accurate (4C)": improves("gwo + r", "accuracy"),
        "The moving weight makes GWO's subsets shorter (4C)": improves("gwo + weight", "length"),
    }
    yield from _reconstructed(findings)


def _reconstructed(findings: Mapping[str, Finding]) -> Iterator[Claim]:
    return ((text, "reconstruction", finding) for text, finding in findings.items())


def _lacking() -> Iterator[Claim]:
    reasons = {
        "On wide data IGWO keeps under 100 columns, and the others about 100 (Experiment 1)":
            "we inferred K from this statement",
        "Q is near R on glass and above it on DLBCL; the fitness stays near ACC (4C)":
            "we built our formulas to fit these statements",
        "The results on GLI85 and GLA180 (Experiments 2 and 3)": "we have not run these datasets",
        "The cells of Tables 3 to 7": "our copy of the paper lacks its tables",
    }  # fmt: skip
    return ((text, "", unchecked(reason)) for text, reason in reasons.items())
