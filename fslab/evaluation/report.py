"""A selection as one HTML page that needs no other file, script or network."""

import base64
from typing import TYPE_CHECKING

import jinja2

from fslab import __version__
from fslab.evaluation.plots import png

if TYPE_CHECKING:
    from fslab.evaluation.selection import Selection


def render(selection: "Selection") -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("fslab.evaluation", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    frequency = selection.frequency.sort_values(ascending=False, kind="stable")
    chosen = frequency.index.isin(selection.selected)
    return pages.get_template("report.html").render(
        **selection.to_dict(),
        file=selection.table.path.name,
        scores=selection.scores,
        chosen=frequency[chosen],
        others=frequency[~chosen & (frequency > 0)][:10],
        plot=base64.b64encode(png(selection.comparison.plot_scores())).decode(),
        version=__version__,
    )
