"""From runs to the papers' tables, which have datasets as rows and methods as columns."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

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
SHARED_AVERAGE = "average, paper's datasets"


def by_dataset(results: pd.DataFrame, measure: str, summary: str = "mean") -> pd.DataFrame:
    """Summarise a measure over the repetitions. Datasets and methods keep their order."""
    table = results.groupby(["dataset", "method"])[measure].agg(summary).unstack()
    return table.loc[results["dataset"].unique(), results["method"].unique()].rename_axis(
        index="dataset", columns=None
    )


def by_run(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """A row for each dataset and repetition, in which the methods are paired."""
    table = results.pivot(index=["dataset", "repetition"], columns="method", values=measure)
    return table.loc[results["dataset"].unique(), results["method"].unique()]


def half_width(sd: Any, count: Any, level: float = 0.05) -> Any:
    """Half of Student's interval for the mean of `count` values; NaN for a single one."""
    return stats.t.ppf(1 - level / 2, count - 1) * sd / np.sqrt(count)


def errors(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Half of the 95% interval of each cell of `by_dataset`."""
    return half_width(by_dataset(results, measure, "std"), by_dataset(results, measure, "count"))


def paired_leads(
    results: pd.DataFrame, measure: str, method: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By how much each other method is above `method`, and half of the 95% interval of that."""
    table = by_run(results, measure)
    gaps = table.drop(columns=method).sub(table[method], axis=0).groupby("dataset", sort=False)
    return gaps.mean(), half_width(gaps.std(), gaps.count())


def mean_and_sd(results: pd.DataFrame, measure: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Over the runs. The last row is for a repetition's average over the datasets."""
    overall = results.groupby(["method", "repetition"], as_index=False)[measure].mean()
    both = pd.concat([results, overall.assign(dataset="average")])
    return by_dataset(both, measure), by_dataset(both, measure, "std")


def with_average(table: pd.DataFrame) -> pd.DataFrame:
    """Add the columns' means. A column with a gap gets none, as it would cover other rows."""
    return pd.concat([table, table.mean(skipna=False).to_frame("average").T])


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


def curves(
    results: pd.DataFrame, history: str, iterations: int, error: bool = False
) -> pd.DataFrame:
    """The mean of a history over the repetitions, with a column for each (dataset, method).

    With `error`, half of that mean's 95% interval.
    """
    names = pd.MultiIndex.from_frame(results[["dataset", "method"]])
    values = pd.DataFrame([from_steps(steps, iterations) for steps in results[history]], names)
    runs = values.groupby(level=["dataset", "method"], sort=False)
    summary = half_width(runs.std(), runs.count()) if error else runs.mean()
    return summary.T.rename_axis("iteration")


def paper_a_table(results: pd.DataFrame, number: int) -> pd.DataFrame:
    return by_dataset(results, *PAPER_A_TABLES[number][1:])


def published(number: int) -> pd.DataFrame:
    """Paper A's table as printed, with its last row, "average"."""
    return pd.read_csv(DATA / "published" / "hbgepso" / f"table{number}.csv", index_col="dataset")


def beside_published(ours: pd.DataFrame, number: int) -> pd.DataFrame:
    """Each column beside paper A's, if it has one, with averages that cover the same rows."""
    printed = published(number).drop("average").reindex(ours.index).dropna(axis=1, how="all")
    both = pd.concat({"ours": ours, "paper": printed}, axis=1).swaplevel(axis=1)
    pairs = [(method, source) for method in ours for source in ("ours", "paper")]
    both = both[[pair for pair in pairs if pair in both]]
    shared = both.loc[printed.dropna(how="all").index]
    if len(shared) in (0, len(both)):
        return with_average(both)
    averages = {"average": both.mean(skipna=False), SHARED_AVERAGE: shared.mean()}
    return pd.concat([both, pd.DataFrame(averages).T])


def in_brackets(both: pd.DataFrame, digits: int = 3) -> pd.DataFrame:
    """`beside_published` in half as many columns, to fit a screen: ours, and (the paper's)."""
    cells = {
        method: [
            f"{ours:.{digits}f}" + ("" if np.isnan(paper) else f" ({paper:.{digits}f})")
            for ours, paper in both[method].reindex(columns=["ours", "paper"]).to_numpy(float)
        ]
        for method in both.columns.unique(0)
    }
    return pd.DataFrame(cells, both.index)


def shared_with_paper_a(results: pd.DataFrame) -> pd.DataFrame:
    """The runs on paper A's datasets, or all runs if there are none of those."""
    shared = results[results["dataset"].isin(published(3).index)]
    return results if shared.empty else shared


def paper_a_averages(results: pd.DataFrame) -> pd.DataFrame:
    """Tables 3 to 8 averaged over `shared_with_paper_a`: a row for each measure and source."""
    shared = shared_with_paper_a(results)
    averages = {
        title: beside_published(paper_a_table(shared, number), number).loc["average"]
        for number, (title, measure, _) in PAPER_A_TABLES.items()
        if measure != "fisher"
    }
    return pd.concat(averages, names=["measure", "method", "source"]).unstack("method", sort=False)


def paper_a_errors(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Half of the 95% interval of our rows of `paper_a_averages`, by resampling the runs."""
    shared, rng, halves = shared_with_paper_a(results), np.random.default_rng(0), {}
    for title, measure, summary in PAPER_A_TABLES.values():
        table = by_run(shared, measure).astype(float)
        runs = table.to_numpy().reshape(*(shared[name].nunique() for name in table.index.names), -1)
        draws = rng.integers(runs.shape[1], size=(200, runs.shape[1]))
        averages = getattr(np, summary)(runs[:, draws], axis=2).mean(axis=0)
        halves[title] = pd.DataFrame([1.96 * averages.std(axis=0)], ["ours"], table.columns)
    return halves


def with_paper_b_measures(results: pd.DataFrame) -> pd.DataFrame:
    """Add ACC in percent, LEN, and DRR: the percentage of all columns that is kept."""
    length = results["length"]
    kept = 100 * length / results["width"]
    return results.assign(ACC=100 * results["accuracy"], LEN=length, DRR=kept)


def paper_b_measures(results: pd.DataFrame, error: bool = False) -> dict[str, pd.DataFrame]:
    """ACC, LEN and DRR by dataset. With `error`, half of their 95% intervals."""
    runs, summarise = with_paper_b_measures(results), errors if error else by_dataset
    return {name: summarise(runs, name) for name in ("ACC", "LEN", "DRR")}


def accuracy_and_length(results: pd.DataFrame) -> pd.DataFrame:
    """ACC and LEN side by side for each method, as paper B's Tables 3 to 5 are described."""
    measures = paper_b_measures(results)
    pairs = [(method, name) for method in measures["ACC"] for name in ("ACC", "LEN")]
    return pd.DataFrame({f"{method} {name}": measures[name][method] for method, name in pairs})


def with_two_headers(table: pd.DataFrame) -> pd.DataFrame:
    """`accuracy_and_length` with each method named once, above its measures, to fit a screen."""
    return table.set_axis(table.columns.str.rsplit(" ", n=1, expand=True), axis=1)


def proposed_first(results: pd.DataFrame, method: str) -> pd.DataFrame:
    """The runs with those of `method` in front, so that it is the first column of each table."""
    return results.sort_values("method", key=lambda names: names != method, kind="stable")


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
    return pd.DataFrame(averages).T.dropna(how="all")
