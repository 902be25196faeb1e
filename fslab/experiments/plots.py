"""The few kinds of figure that the papers' notebooks draw. Each takes tables, keyed by title.

`errors` has half of each cell's 95% interval, under the same keys.
"""

import math
import re
from collections.abc import Collection, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from fslab.experiments.protocols.paper_b import SEARCH_NAMES

Tables = Mapping[str, pd.DataFrame]
_ACRONYMS = [name for name, kind in SEARCH_NAMES.items() if kind.__name__.isupper()]
_SPELLINGS = {name: name.upper() for name in [*_ACRONYMS, "tmkmcrigwo", "mkmc"]}
_SPELLINGS |= {"mrmr": "mRMR", "relieff": "ReliefF"}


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


def label(name: object) -> str:
    """A method's name as the papers write it, and any other text as it is."""
    words = re.split(r"([+ ])", str(name))
    return "".join(_SPELLINGS.get(word, word) for word in words).replace("$", r"\$")


def _finish(
    figure: Figure, title: str, errors: Tables | None = None, as_band: bool = False
) -> Figure:
    figure.suptitle(title)
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if errors:
        line = Line2D([], [], color="0.4", linewidth=1)
        entries["95% interval"] = Patch(color="0.85") if as_band else line
    if len(entries) > 1:
        across = len(entries) if len(entries) < 7 else math.ceil(len(entries) / 2)
        figure.legend(
            entries.values(), entries, loc="outside lower center", ncols=across, frameon=False
        )
    return figure


def _all_columns(tables: Tables) -> list[str]:
    return list(dict.fromkeys(column for table in tables.values() for column in table))


def _colours(names: Collection[str], highlight: str | None) -> dict[str, Any]:
    palette = cycle(sns.color_palette("tab10"))
    return {name: "black" if name == highlight else next(palette) for name in names}


def _errors_of(name: str, table: pd.DataFrame, errors: Tables | None) -> pd.DataFrame:
    """The half intervals in `table`'s shape, with NaN where there is none."""
    return (errors or {}).get(name, pd.DataFrame()).reindex_like(table).astype(float)


def _widened(limits: tuple[float, float], least_span: float) -> tuple[float, float]:
    """An axis that spans too little would make noise look like an effect."""
    spare = max(least_span - (limits[1] - limits[0]), 0) / 2
    return limits[0] - spare, limits[1] + spare


def _widened_share(limits: tuple[float, float], least_span: float) -> tuple[float, float]:
    """As `_widened`, but away from 0 and 1, which a share cannot pass."""
    low, high = _widened(limits, least_span)
    margin = least_span / 20  # or the frame would hide a line at 0 or 1
    shift = max(min(limits[0], -margin) - low, 0) - max(high - max(limits[1], 1 + margin), 0)
    return low + shift, high + shift


def bars(tables: Tables, title: str, errors: Tables | None = None) -> Figure:
    """A panel for each table, with a group of bars for each column and a colour for each row."""
    figure, axes = _panels(len(tables), 10, 3.2, across=2)
    for ax, (name, table) in zip(axes, tables.items(), strict=True):
        halves, width = _errors_of(name, table, errors), 0.85 / len(table)
        for place, (row, values) in enumerate(table.iterrows()):
            known = values.notna().to_numpy()
            x = np.flatnonzero(known) + (place - (len(table) - 1) / 2) * width
            half = halves.loc[row].fillna(0)[known]
            group = ax.bar(x, values[known], width, yerr=half, ecolor="0.2", label=row)
            texts = [f"{value:.3f}" for value in values[known].round(10).round(3)]  # as in tables
            ax.bar_label(group, texts, fontsize=8, rotation=90, padding=2)
        ax.set_xticks(range(table.shape[1]), map(label, table), rotation=30, fontsize=9)
        ax.set_title(name)
        ax.margins(y=0.25)
        ax.grid(False, axis="x")
    return _finish(figure, title, errors)


def dots(
    tables: Tables,
    title: str,
    highlight: str | None = None,
    log: Collection[str] = (),
    errors: Tables | None = None,
    least_span: float = 0,
) -> Figure:
    """A panel for each table, with a band for each row and a mark for each column."""
    columns = _all_columns(tables)
    colours, markers = _colours(columns, highlight), dict(zip(columns, cycle("os^vP<>X")))
    band = max(0.3, 0.065 * len(columns))
    figure, axes = _panels(len(tables), 10, band * max(map(len, tables.values())) + 1, sharey=True)
    offsets = dict(zip(columns, np.linspace(-0.5, 0.5, len(columns) + 2)[1:], strict=False))
    for ax, (name, table) in zip(axes, tables.items(), strict=True):
        rows, halves = np.arange(len(table)), _errors_of(name, table, errors)
        for column, values in table.items():
            y, colour, half = rows + offsets[column], colours[column], halves[column]
            shape = "D" if column == highlight else markers[column]
            low = (values - half).clip(lower=values / 4) if name in log else values - half
            ax.hlines(y, low, values + half, color=colour, linewidth=1)
            ax.plot(values, y, shape, ms=4, color=colour, label=label(column))
        for row in rows[::2]:
            ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
        names = [label(row) for row in table.index]
        ax.set(xlabel=name, yticks=rows, yticklabels=names, ylim=(len(rows) - 0.4, -0.6))
        ax.grid(False, axis="y")
        if name in log and len(table):
            ax.set_xscale("log")
            decades = np.log10(table.max(axis=None) / table.min(axis=None))
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,)))
            ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            ax.xaxis.set_minor_formatter(NullFormatter())
        else:
            ax.set_xlim(_widened(ax.get_xlim(), least_span))
    return _finish(figure, title, errors)


def lines(
    tables: Tables,
    title: str,
    highlight: str | None = None,
    across: int = 4,
    errors: Tables | None = None,
    least_span: float = 0,
) -> Figure:
    """A panel for each table, with a line over its index for each column, and a band of error."""
    colours = _colours(_all_columns(tables), highlight)
    height = 1.9 if len(tables) > 2 else 3.0
    figure, axes = _panels(len(tables), 10, height, across)
    for ax, (name, table) in zip(axes, tables.items(), strict=True):
        halves = _errors_of(name, table, errors)
        for column, values in table.items():
            colour, half = colours[column], halves[column]
            ax.plot(values, color=colour, linewidth=1.2, label=label(column))
            if half.notna().any():
                ax.fill_between(table.index, values - half, values + half, color=colour, alpha=0.15)
        ax.set(title=label(name), ylim=_widened_share(ax.get_ylim(), least_span))
        ax.ticklabel_format(axis="y", useOffset=False)
        ax.tick_params(labelsize=9)
    for ax, table in list(zip(axes, tables.values(), strict=True))[-across:]:
        ax.set_xlabel(table.index.name)
    return _finish(figure, title, errors, as_band=True)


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
