"""What the notebooks share: checked parameters, runs, and saved tables and figures.

A notebook imports what it needs, and then starts like this::

    runs = 10                   # in the cell tagged "parameters"
    output = None
    defaults = dict(globals())  # its last line: papermill puts its values after this cell

    parameters = check_parameters(defaults, globals())
    lab = Lab("hbgepso", output, full, jobs, scheduler, parameters)

    results = lab.run(study)    # in a cell tagged "nbval-ignore-output", for its progress bar
    lab.table(frame, "table3")
    lab.figure(figure, "figure1")
"""

import io
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from filelock import FileLock
from IPython.display import Image, Markdown
from matplotlib.figure import Figure

from fslab.experiments import store, tables
from fslab.experiments.committed import refresh, replay
from fslab.experiments.parameters import check_parameters
from fslab.experiments.runner import to_frame
from fslab.experiments.study import Run, Study
from fslab.paths import DATA
from fslab.tables.output import check_writable

__all__ = ["Lab", "check_parameters", "markdown_table"]


class Lab:
    """A notebook's way to its runs, and to `data/results/<topic>` and `figures/<topic>`.

    With `output=None` nothing is written, and no earlier run is reused but the committed ones.
    Otherwise results go under that folder, and runs resume from its `.cache/runs`. A file that was
    edited, or written under other `parameters`, is kept. `note` is added to each figure's title.
    """

    def __init__(
        self,
        topic: str,
        output: str | None = None,
        full: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        note: str | None = None,
    ) -> None:
        self.topic = topic
        self.full = full
        self.jobs = jobs
        self.scheduler = scheduler
        self.parameters = parameters
        self.note = note
        self.output = None if output is None else Path(output).expanduser()
        sns.set_theme(style="whitegrid", palette="colorblind", context="notebook", font_scale=0.9)
        pd.set_option("display.max_rows", None, "display.max_columns", None)  # nbval sees it all
        pd.set_option("display.max_colwidth", None, "display.width", 200)

    def run(
        self, study: Study, sample: Collection[Run] | None = None, source: str | None = None
    ) -> pd.DataFrame:
        """One row a run: read from the committed runs, with `sample` recomputed to check them.

        The default sample covers every method and every shipped dataset; `study.runs` recomputes
        all, and `[]` none. Runs that are not committed are computed, and with `full` all are.
        `source` is the topic that has the committed runs, if it is not this one.
        A difference is an error, unless the output folder is the checkout itself: there, the runs
        of a method that has changed are replaced.
        """
        name = f"{study.name}.jsonl"
        committed = DATA / "results" / (source or self.topic) / name
        cache = self.output and self.output / ".cache" / "runs" / self.topic
        saved = self.output and self.output / "data" / "results" / self.topic / name
        if saved:
            check_writable(saved)
        in_place = saved is not None and saved.resolve() == committed.resolve()
        rows, summary = (refresh if in_place else replay)(
            study,
            committed,
            sample,
            full=self.full,
            committed_only="FSLAB_COMMITTED_ONLY" in os.environ,
            folder=cache,
            jobs=self.jobs,
            scheduler=self.scheduler,
        )
        if saved and cache:
            elsewhere = {store.encode(row) for row in store.read_rows(committed)} if source else ()
            if new := [row for row in rows if store.encode(row) not in elsewhere]:
                with FileLock(cache / f"{name}.lock"):
                    lost = store.merge_rows(saved, new)
                    if lost and not in_place:
                        store.set_aside(saved, lost)
        print(summary)
        return to_frame(rows)

    def table(self, frame: pd.DataFrame, name: str, digits: int = 3) -> pd.DataFrame:
        """Save a table as CSV and LaTeX, and return it rounded for display."""
        frame = frame.round(10)  # or the order of a sum decides which way a half is rounded
        if self.output:
            latex = frame.to_latex(float_format=f"%.{digits}f", escape=True, na_rep="")
            self._save_table(name, frame, latex)
        return frame.round(digits)

    def mean_and_sd(
        self,
        results: pd.DataFrame,
        measure: str,
        higher_is_better: bool,
        name: str,
        digits: int = 3,
    ) -> Markdown:
        """Save and show mean ± SD over the runs, with each row's best mean in bold."""
        means, sds = tables.mean_and_sd(results, measure)
        shown = means.round(10).round(digits) * (1 if higher_is_better else -1)
        is_best = shown.eq(shown.max(axis=1), axis=0)
        number = f"{{:.{digits}f}}".format
        cells = means.round(10).map(number) + (" ± " + sds.map(number)).where(sds.notna(), "")
        latex = cells.mask(is_best, r"\textbf{" + cells + "}").map(
            lambda c: c.replace("±", r"$\pm$")
        )
        style = latex.rename_axis(None).style.format_index(escape="latex", axis=0)
        latex = style.format_index(escape="latex", axis=1).to_latex(hrules=True)
        self._save_table(name, pd.concat({"mean": means, "sd": sds}, axis=1).round(10), latex)
        return markdown_table(cells, bold=is_best)

    def figure(self, figure: Figure, name: str) -> Image:
        """Save a figure as PNG and PDF, without dates, and return it for display."""
        if self.note:
            figure.suptitle(f"{figure.get_suptitle()} ({self.note})")
        png, pdf = io.BytesIO(), io.BytesIO()
        figure.savefig(png, dpi=100, metadata={"Software": None})
        if self.output:
            undated = dict.fromkeys(["CreationDate", "Creator", "Producer"])
            figure.savefig(pdf, format="pdf", metadata=undated)
            self._save("figures", {f"{name}.png": png.getvalue(), f"{name}.pdf": pdf.getvalue()})
        plt.close(figure)
        return Image(png.getvalue())

    def _save_table(self, name: str, frame: pd.DataFrame, latex: str) -> None:
        csv = frame.to_csv(float_format="%.6g", lineterminator="\n")
        self._save("data/results", {f"{name}.csv": csv.encode(), f"{name}.tex": latex.encode()})

    def _save(self, kind: str, files: Mapping[str, bytes]) -> None:
        if self.output:
            placed = {f"{kind}/{self.topic}/{name}": content for name, content in files.items()}
            store.save_results(self.output, self.parameters, placed)


def markdown_table(table: pd.DataFrame, bold: pd.DataFrame | None = None) -> Markdown:
    """A table as Markdown, which wraps long cells where a DataFrame would not."""

    def plain(cell: Any) -> str:
        return re.sub(r"[\\|*<`\[$~&]|\b_|_\b", r"\\\g<0>", " ".join(str(cell).split()))

    cells = table.map(plain)
    if bold is not None:
        cells = cells.mask(bold, "**" + cells + "**")
    head = [plain(name) for name in (table.index.name or "", *table.columns)]
    rows = [head, ["---"] * len(head), *([plain(name), *row] for name, row in cells.iterrows())]
    return Markdown("\n".join(f"| {' | '.join(row)} |" for row in rows))
