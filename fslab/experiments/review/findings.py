"""Answers to our own questions, which are no claims of the authors and get no verdict."""

import pandas as pd

from fslab.experiments.review import bias
from fslab.experiments.review.rules import with_interval
from fslab.experiments.tables import by_dataset, half_width


def table(
    runs_a: pd.DataFrame,
    equal_budgets: pd.DataFrame,
    nested_a: pd.DataFrame,
    nested_b: pd.DataFrame,
) -> pd.DataFrame:
    """Each answer is a mean over the datasets, with its 95% interval."""
    fitness = 100 * by_dataset(equal_budgets, "fitness")
    fisher = by_dataset(runs_a, "fisher")
    true_a, true_b = bias.scores(nested_a, "selected"), bias.scores(nested_b, "selected")
    shuffled = bias.scores(nested_b, "shuffled").filter(bias.WIDE_DATASETS, axis=0)
    differences = {
        "At 350 subsets each, how much better is a plain GA's fitness than HBGEPSO's? (× 100)":
            fitness["hbgepso"] - fitness["ga"],
        "And than IGWO's? (× 100)": fitness["igwo"] - fitness["ga"],
        "By Eq. 18, how far is HBGEPSO's Fisher index above its six rivals' mean? (%)":
            100 * (fisher["hbgepso"] / fisher.drop(columns="hbgepso").mean(axis=1) - 1),
        "How far is paper A's test accuracy above a nested one? (points)":
            true_a["test third"] - true_a["nested"],
        "How far is paper B's accuracy above a nested one? (points)":
            true_b["searched on"] - true_b["nested"],
        "On microarrays with shuffled labels, how far is it above a nested one? (points)":
            shuffled["searched on"] - shuffled["nested"],
        "On new rows, how far are HBGEPSO's subsets above all columns? (points)":
            true_a["nested"] - true_a["all columns, nested"],
        "And TMKMCRIGWO's? (points)": true_b["nested"] - true_b["all columns, nested"],
    }  # fmt: skip
    rows = {
        question: (with_interval(gap.mean(), half_width(gap.std(), len(gap)), 1), len(gap))
        for question, gap in differences.items()
    }
    return pd.DataFrame(rows, ["answer", "datasets"]).T.rename_axis("question")
