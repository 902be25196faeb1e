"""The few kinds of figure that the papers' notebooks draw. Each takes tables, keyed by title."""

import math
from collections.abc import Collection, Mapping
from itertools import cycle

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

Tables = Mapping[str, pd.DataFrame]


def _panels(
    count: int, width: float, height: float, across: int = 4, **sharing: bool
) -> tuple[Figure, list[Axes]]:
    across = max(min(count, across), 1)
    down = max(math.ceil(count / across), 1)
    figure = Figure(figsize=(width, height * down + 0.6), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **sharing).flat)  # type: ignore[call-overload]
    for spare in axes[count:]:
        spare.set_axis_off()
    return figure, axes[:count]


def _finish(figure: Figure, title: str) -> Figure:
    figure.suptitle(title)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if len(labels) > 1:
        figure.legend(handles, labels, loc="outside lower center", ncols=9, frameon=False)
    return figure


def _colours(names: Collection[str], highlight: str | None) -> dict[str, object]:
    palette = cycle(sns.color_palette("tab10"))
    return {name: "black" if name == highlight else next(palette) for name in names}


def bars(tables: Tables, title: str) -> Figure:
    """A panel for each table, with a group of bars for each column and a colour for each row."""
    figure, axes = _panels(len(tables), 10, 3.2, across=2)
    for ax, (name, table) in zip(axes, tables.items(), strict=True):
        table.T.plot.bar(ax=ax, width=0.85, rot=0, legend=False, title=name, xlabel="")
        for group in ax.containers:
            ax.bar_label(group, fmt="%.3f", fontsize=7, rotation=90, padding=2)  # type: ignore[arg-type]
        ax.margins(y=0.2)
        ax.tick_params(axis="x", labelsize=9)
        ax.grid(False, axis="x")
    return _finish(figure, title)


def dots(
    tables: Tables, title: str, highlight: str | None = None, log: Collection[str] = ()
) -> Figure:
    """A panel for each table, with a band for each row and a mark for each column."""
    height = 0.36 * max(map(len, tables.values())) + 0.9
    figure, axes = _panels(len(tables), 10, height, sharey=True)
    for ax, (name, table) in zip(axes, tables.items(), strict=True):
        rows, colours = np.arange(len(table)), _colours(table.columns, highlight)
        offsets = np.linspace(-0.4, 0.4, table.shape[1] + 2)[1:-1]
        for column, offset, marker in zip(table, offsets, cycle("os^vP<>X")):
            shape = "D" if column == highlight else marker
            ax.plot(table[column], rows + offset, shape, ms=5, color=colours[column], label=column)
        for row in rows[::2]:
            ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
        ax.set(xlabel=name, yticks=rows, yticklabels=table.index, ylim=(len(rows) - 0.4, -0.6))
        ax.grid(False, axis="y")
        if name in log and len(table):
            ax.set_xscale("log")
            decades = np.log10(table.max(axis=None) / table.min(axis=None))
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,)))
            ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            ax.xaxis.set_minor_formatter(NullFormatter())
    return _finish(figure, title)


def lines(tables: Tables, title: str, highlight: str | None = None, across: int = 4) -> Figure:
    """A panel for each table, with a line over its index for each column."""
    height = 1.9 if len(tables) > 2 else 3.0
    figure, axes = _panels(len(tables), 10, height, across)
    for ax, (name, table) in zip(axes, tables.items(), strict=True):
        for column, colour in _colours(table.columns, highlight).items():
            ax.plot(table[column], color=colour, linewidth=1.2, label=column)
        ax.set_title(name)
        ax.tick_params(labelsize=8)
    for ax, table in list(zip(axes, tables.values(), strict=True))[-across:]:
        ax.set_xlabel(table.index.name)
    return _finish(figure, title)


def heat_maps(tables: Tables, title: str) -> Figure:
    """A panel for each table. Lighter is larger."""
    figure, axes = _panels(len(tables), 5.5 * len(tables), 4)
    for ax, (name, table) in zip(axes, tables.items(), strict=True):
        sns.heatmap(table, annot=True, fmt=".2f", cmap="viridis", cbar=False, ax=ax)
        ax.set_title(name)
        ax.tick_params(axis="y", rotation=0)
        ax.grid(False)
    return _finish(figure, title)


def threshold_bars(position: pd.Series, threshold: float, title: str) -> Figure:
    """A wolf's position, and which of its coordinates pass the threshold r."""
    figure, (ax,) = _panels(1, 10, 3)
    for label, chosen in {"kept": position > threshold, "dropped": position <= threshold}.items():
        ax.bar(position.index[chosen], position[chosen], label=label)
    ax.axhline(threshold, color="black", label=f"r = {threshold:.2f}")
    ax.axhline(0.5, color="black", linestyle=":", label="GWO's 0.5")
    ax.set(xlabel="candidate column", ylabel="position")
    return _finish(figure, title)
