"""The critical-difference diagram."""

import pandas as pd
import scikit_posthocs
from matplotlib.figure import Figure

from fslab.experiments.plots import label
from fslab.experiments.review.statistics import can_be_ranked, mean_ranks


def critical_difference(table: pd.DataFrame, title: str) -> Figure:
    """Mean ranks, best on the left. A bar joins methods that Nemenyi's test cannot separate."""
    figure = Figure(figsize=(9, 0.2 * table.shape[1] + 1), layout="constrained")
    ax, table = figure.subplots(), table.rename(columns=label)
    figure.suptitle(title)
    if not can_be_ranked(table):
        ax.text(0.5, 0.5, "Too few datasets or methods to rank", ha="center")
        ax.set_axis_off()
        return figure
    scikit_posthocs.critical_difference_diagram(
        mean_ranks(table),
        scikit_posthocs.posthoc_nemenyi_friedman(table.round(9)),
        ax=ax,
        label_fmt_left="{label} ({rank:.1f})  ",
        label_fmt_right="  ({rank:.1f}) {label}",
        color_palette=dict.fromkeys(table.columns, "0.35"),
    )
    ax.grid(False)
    return figure
