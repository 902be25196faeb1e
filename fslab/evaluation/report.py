"""A selection as one HTML page that needs no other file, script or network."""

import base64
import html

import jinja2

from fslab import __version__
from fslab.evaluation.findings import Findings


def embed(selection: Findings) -> str:
    """The report for a notebook, in a frame that keeps the two pages' styles apart."""
    page = html.escape(render(selection))
    return (
        f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 50rem; border: 0"></iframe>'
    )


def render(selection: Findings) -> str:
    from fslab.evaluation.plots import png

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
        file=selection.table.name,
        scores=selection.scores,
        chosen=frequency[chosen],
        others=frequency[~chosen & (frequency > 0)][:10],
        plot=base64.b64encode(png(selection.comparison.plot_scores())).decode(),
        version=__version__,
    )
