"""From runs to the papers' tables, which have datasets as rows and methods as columns."""

import numpy as np
import pandas as pd

from fslab.experiments.protocols.histories import from_steps
from fslab.experiments.protocols.paper_b import WIDE
from fslab.paths import DATA

# Paper A's tables: a title, the measure, and its summary over the runs (Eqs. 12 to 18).
PAPER_A_TABLES = {
    3: ("mean fitness", "fitness", "mean"),
    4: ("best fitness", "fitness", "min"),
    5: ("worst fitness", "fitness", "max"),
    6: ("standard deviation", "fitness", "std"),
    7: ("test accuracy", "test_accuracy", "mean"),
    8: ("share kept", "ratio", "mean"),
    9: ("Fisher index", "fisher", "mean"),
}


def by_dataset(results: pd.DataFrame, measure: str, summary: str = "mean") -> pd.DataFrame:
    """Summarise a measure over the repetitions. Datasets and methods keep their order."""
    table = results.groupby(["dataset", "method"])[measure].agg(summary).unstack()
    return table.loc[results["dataset"].unique(), results["method"].unique()].rename_axis(
        index="dataset", columns=None
    )


def with_average(table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([table, table.mean().to_frame("average").T])


def leads(table: pd.DataFrame, method: str, higher_is_better: bool) -> pd.DataFrame:
    """By how much `method` is better than each rival, and than the best; NaN if it was not run."""
    merits = table.round(9) * (1 if higher_is_better else -1)  # sums differ in their last bits
    rivals = merits.drop(columns=method, errors="ignore")
    rivals["best rival"] = rivals.max(axis=1)
    return rivals.rsub(merits.get(method, np.nan), axis=0)


def standing(table: pd.DataFrame, method: str, higher_is_better: bool) -> pd.DataFrame:
    """On how many datasets `method` is ahead of, level with and behind each rival, and all."""
    lead = leads(table, method, higher_is_better)
    counts = {"ahead": lead > 0, "level": lead == 0, "behind": lead < 0}
    return pd.DataFrame({name: cells.sum() for name, cells in counts.items()}).T


def curves(results: pd.DataFrame, history: str, iterations: int) -> pd.DataFrame:
    """The mean of a history over the repetitions, with a column for each (dataset, method)."""
    names = pd.MultiIndex.from_frame(results[["dataset", "method"]])
    values = pd.DataFrame([from_steps(steps, iterations) for steps in results[history]], names)
    return values.groupby(level=["dataset", "method"], sort=False).mean().T.rename_axis("iteration")


def paper_a_table(results: pd.DataFrame, number: int) -> pd.DataFrame:
    return by_dataset(results, *PAPER_A_TABLES[number][1:])


def published(number: int) -> pd.DataFrame:
    """Paper A's table as printed, with its last row, "average"."""
    return pd.read_csv(DATA / "published" / "hbgepso" / f"table{number}.csv", index_col="dataset")


def beside_published(ours: pd.DataFrame, number: int) -> pd.DataFrame:
    """Each column beside paper A's, with the averages of the rows shown."""
    sources = {"ours": ours, "paper": published(number).reindex_like(ours)}
    both = pd.concat(sources, axis=1).swaplevel(axis=1)
    return with_average(both[[(method, source) for method in ours for source in sources]])


def paper_a_averages(results: pd.DataFrame) -> pd.DataFrame:
    """Tables 3 to 8 averaged over the datasets: a row for each measure and source."""
    averages = {
        title: beside_published(paper_a_table(results, number), number).loc["average"]
        for number, (title, measure, _) in PAPER_A_TABLES.items()
        if measure != "fisher"
    }
    return pd.concat(averages, names=["measure", "method", "source"]).unstack("method", sort=False)


def paper_b_measures(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """ACC in percent, LEN, and DRR: the percentage of all columns that is kept."""
    length = by_dataset(results, "length")
    return {
        "ACC": 100 * by_dataset(results, "accuracy"),
        "LEN": length,
        "DRR": 100 * length / by_dataset(results, "width"),
    }


def accuracy_and_length(results: pd.DataFrame) -> pd.DataFrame:
    """ACC and LEN side by side for each method, as paper B's Tables 3 to 5 are described."""
    measures = paper_b_measures(results)
    pairs = [(method, name) for method in measures["ACC"] for name in ("ACC", "LEN")]
    return pd.DataFrame({f"{method} {name}": measures[name][method] for method, name in pairs})


def narrow_and_wide(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The runs on paper B's low-dimensional datasets, and on its high-dimensional ones."""
    is_wide = results["width"] >= WIDE
    return {"narrow": results[~is_wide], "wide": results[is_wide]}


def paper_b_averages(results: pd.DataFrame) -> pd.DataFrame:
    """Each method's measures, averaged over the narrow datasets, the wide ones, and all."""
    parts = narrow_and_wide(results) | {"all": results}
    averages = {
        (name, kind): table.loc[part["dataset"].unique()].mean()
        for name, table in paper_b_measures(results).items()
        for kind, part in parts.items()
    }
    return pd.DataFrame(averages).T
