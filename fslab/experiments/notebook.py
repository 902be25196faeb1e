"""What the notebooks share: checked parameters, runs, and saved tables and figures.

A notebook imports what it needs, and then starts like this::

    runs = 10                   # in the cell tagged "parameters"
    output = None
    defaults = dict(globals())  # its last line: papermill puts its values after this cell

    check_parameters(defaults, globals())
    lab = Lab("hbgepso", output, full, jobs, scheduler)

    results = lab.run(study)    # in a cell tagged "nbval-ignore-output", for its progress bar
    lab.table(frame, "table3")
    lab.figure(figure, "figure1")
"""

import io
import os
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from filelock import FileLock
from IPython.display import Image
from matplotlib.figure import Figure

from fslab.experiments import store
from fslab.experiments.committed import replay
from fslab.experiments.runner import to_frame
from fslab.experiments.study import Run, Study
from fslab.paths import DATA

_PLAIN = (bool, int, float, str, list, dict, type(None))  # all that papermill can inject


def check_parameters(
    defaults: Mapping[str, Any], namespace: Mapping[str, Any], **optional: type | tuple[type, ...]
) -> None:
    """Refuse a misspelt or mistyped parameter, which papermill would let pass.

    `defaults` is `dict(globals())` at the end of the parameters cell, and `namespace` is
    `globals()` in the next cell. A value must have its default's type. Where the default is None
    it may be text, or of the type given here by name, as in `max_features=int`.
    """
    public = [name for name in namespace if name[0] != "_" and namespace[name] is not defaults]
    known = [
        name
        for name in public
        if type(defaults.get(name, ...)) in _PLAIN and name not in ("In", "Out")
    ]
    # Names keep the order of their definition, so the notebook's own later ones are left alone.
    added = (name for name in public if name not in defaults)
    for name in takewhile(lambda name: type(namespace[name]) in _PLAIN, added):
        hint = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, known, 1))
        raise ValueError(f"Unknown parameter {name!r}.{hint} There are: {', '.join(known)}.")
    for name in known:
        default, value = defaults[name], namespace[name]
        if default is None:
            fits = value is None or (isinstance(value, optional.get(name, str)) and value != "null")
        else:
            fits = _is_like(value, default)
        if not fits:
            raise TypeError(
                f"Parameter {name!r} cannot be {value!r}; its default is {default!r}. "
                "papermill's -p turns lists, false and null into text: pass them with -y."
            )


def _is_like(value: Any, example: Any) -> bool:
    if type(example) is list and type(value) is list and example:
        return all(any(_is_like(item, other) for other in example) for item in value)
    return type(value) is type(example) or (type(value), type(example)) == (int, float)


class Lab:
    """A notebook's way to its runs, and to `data/results/<topic>` and `figures/<topic>`.

    With `output=None` nothing is written, and no earlier run is reused but the committed ones.
    Otherwise results go under that folder, and runs resume from its `.cache/runs`.
    """

    def __init__(
        self,
        topic: str,
        output: str | None = None,
        full: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.topic, self.full, self.jobs, self.scheduler = topic, full, jobs, scheduler
        self.output = None if output is None else store.writable(Path(output).expanduser())
        sns.set_theme(style="whitegrid", palette="colorblind", context="notebook", font_scale=0.9)
        pd.set_option("display.max_rows", None, "display.max_columns", None)  # nbval sees it all
        pd.set_option("display.max_colwidth", None, "display.width", 200)

    def run(self, study: Study, sample: Collection[Run] | None = None) -> pd.DataFrame:
        """One row a run: read from the committed runs, with `sample` recomputed to check them.

        The default sample covers every method and every shipped dataset; `study.runs` recomputes
        all, and `[]` none. Runs that are not committed are computed, and with `full` all are.
        """
        name = f"{study.name}.jsonl"
        results, cache = self._folder("data/results"), self._folder(".cache/runs")
        rows, summary = replay(
            study,
            DATA / "results" / self.topic / name,
            sample,
            full=self.full,
            committed_only="FSLAB_COMMITTED_ONLY" in os.environ,
            folder=cache,
            jobs=self.jobs,
            scheduler=self.scheduler,
        )
        if results and cache:
            with FileLock(cache / f"{name}.lock"):
                store.merge_rows(results / name, rows)
        print(summary)
        return to_frame(rows)

    def table(self, frame: pd.DataFrame, name: str, digits: int = 3) -> pd.DataFrame:
        """Save a table as CSV and LaTeX, and return it rounded for display."""
        frame = frame.round(10)  # or the order of a sum decides which way a half is rounded
        if folder := self._folder("data/results"):
            frame.to_csv(folder / f"{name}.csv", float_format="%.6g", lineterminator="\n")
            latex = frame.to_latex(float_format=f"%.{digits}f", escape=True, na_rep="")
            (folder / f"{name}.tex").write_bytes(latex.encode())
        return frame.round(digits)

    def figure(self, figure: Figure, name: str) -> Image:
        """Save a figure as PNG and PDF, without dates, and return it for display."""
        png = io.BytesIO()
        figure.savefig(png, dpi=100, metadata={"Software": None})
        if folder := self._folder("figures"):
            (folder / f"{name}.png").write_bytes(png.getvalue())
            undated = dict.fromkeys(["CreationDate", "Creator", "Producer"])
            figure.savefig(folder / f"{name}.pdf", metadata=undated)
        plt.close(figure)
        return Image(png.getvalue())

    def _folder(self, kind: str) -> Path | None:
        return self.output and store.writable(self.output / kind / self.topic)
