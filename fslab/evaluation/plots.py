"""Plots of a comparison or a selection. They leave pyplot and the user's style settings alone."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

BLUE, GREY, ORANGE = "#2a6f97", "#6b7280", "#b45309"
_STYLE: dict = {"text.parse_math": False, "text.usetex": False}  # a $ in a name is a dollar sign


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return png(self, dpi=100)


def png(figure: Figure, dpi: int = 150) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def plot_scores(runs: pd.DataFrame) -> Figure:
    names = list(runs["selector"].unique())
    with _panels(runs, 1.1 + 0.4 * len(names)) as (figure, panels):
        for ax, part in panels:
            data = {
                "x": part["score"].to_numpy(),
                "y": part["selector"].map(names.index).to_numpy(),
            }
            ax.scatter(data["x"], data["y"] + 0.22, s=14, color=GREY, alpha=0.5, linewidth=0)
            sns.pointplot(**data, orient="y", errorbar="sd", linestyle="none", color=BLUE, ax=ax)
            ax.axvline(part["dummy_score"].mean(), color=GREY, linestyle="--", linewidth=1)
            ax.set_yticks(range(len(names)), _labels(names))
            ax.set_xlabel(
                f"held-out {part['metric'].iloc[0].replace('_', ' ')} (dashed: no columns)"
            )
    return figure


def plot_frequency(frequency: pd.DataFrame, top: int) -> Figure:
    names = list(frequency["selector"].unique())
    chosen = frequency[frequency["frequency"] > 0]
    rows = min(top, max(chosen.groupby("dataset")["column"].nunique(), default=1))
    with _panels(frequency, 1.2 + rows * (0.16 + 0.07 * len(names))) as (figure, panels):
        for ax, part in panels:
            total = part.groupby("column", sort=False)["frequency"].sum()
            order = list(total[total > 0].sort_values(ascending=False, kind="stable").index[:top])
            part = part[part["column"].isin(order)]
            colours = sns.color_palette("colorblind", len(names)) if len(names) > 1 else [BLUE]
            if order:
                sns.barplot(
                    x=part["frequency"].to_numpy(),
                    y=part["column"].map(order.index).to_numpy(),
                    hue=part["selector"].map(names.index).to_numpy(),
                    palette=colours,
                    orient="y",
                    errorbar=None,
                    legend=False,
                    saturation=1,
                    ax=ax,
                )
            ax.set_yticks(range(len(order)), _labels(order))
            ax.set(xlim=(0, 1), xlabel="share of folds that chose the column")
        if len(names) > 1:
            keys = [mpl.patches.Patch(color=colour) for colour in colours]
            figure.legend(keys, _labels(names), loc="outside upper center", ncols=4, frameon=False)
    return figure


def plot_choice(frequency: pd.Series, chosen: Sequence[str], n_others: int = 8) -> Figure:
    """How often the folds chose each `chosen` column, and the others that they chose most."""
    others = frequency[frequency > 0].drop(chosen, errors="ignore").nlargest(n_others)
    ours = frequency[chosen].sort_values(ascending=False, kind="stable")
    with _figure(6.5, 1.3 + 0.24 * (len(ours) + len(others))) as figure:
        ax = figure.add_subplot()
        ax.barh(range(len(ours)), ours, color=BLUE, label="selected")
        if len(others):
            ax.barh(len(ours) + np.arange(len(others)), others, color="silver", label="left out")
        ax.set_yticks(range(len(ours) + len(others)), _labels([*ours.index, *others.index]))
        for label in ax.get_yticklabels()[: len(ours)]:  # a bar may have no length
            label.set(color=BLUE, weight="bold")
        ax.set(xlim=(0, 1), ylim=(len(ours) + len(others) - 0.4, -0.6))
        ax.set_xlabel("share of folds that chose the column")
        ax.grid(False, axis="y")
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def plot_sizes(by_size: pd.DataFrame, n_chosen: int, metric: str) -> Figure:
    """The mean of the folds' scores against the number of columns, with its standard error."""
    means, errors = by_size.mean(), by_size.sem()
    with _figure(6.5, 3.2) as figure:
        ax = figure.add_subplot()
        ax.fill_between(means.index, means - errors, means + errors, color=BLUE, alpha=0.15, lw=0)
        ax.plot(means.index, means, marker="o", markersize=4, color=BLUE)
        ax.axvline(n_chosen, color=ORANGE, label=f"selected: {n_chosen}")
        ax.set(xlabel="number of columns", ylabel=f"held-out {metric.replace('_', ' ')}")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend(loc="lower right")
    return figure


@contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    with mpl.rc_context({**sns.axes_style("whitegrid"), **_STYLE}):
        yield Plot(figsize=(width, height), layout="constrained")


@contextmanager
def _panels(
    frame: pd.DataFrame, height: float
) -> Iterator[tuple[Figure, list[tuple[Axes, pd.DataFrame]]]]:
    """A panel for each dataset, three abreast."""
    parts = list(frame.groupby("dataset", sort=False))
    across = min(3, len(parts))
    down = int(np.ceil(len(parts) / across))
    with _figure(2.5 + 4 * across, height * down) as figure:
        axes = [figure.add_subplot(down, across, i + 1) for i in range(len(parts))]
        if len(parts) > 1:
            for ax, title in zip(axes, _labels(name for name, _ in parts), strict=True):
                ax.set_title(title)
        yield figure, [(ax, part) for ax, (_, part) in zip(axes, parts, strict=True)]


def _labels(names: Iterable[object]) -> list[str]:
    texts = (" ".join(str(name).split()) for name in names)
    return [text if len(text) <= 36 else f"{text[:22]}…{text[-13:]}" for text in texts]
