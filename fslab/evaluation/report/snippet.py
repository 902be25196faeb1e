"""A few lines of Python that rebuild the model. Whatever is the user's goes through `repr`."""

import textwrap
from typing import Any

import numpy as np

from fslab.evaluation.findings import Findings
from fslab.scoring.models import weight_parameter

LINE = 72
INDENT = "    "


def snippet(findings: Findings) -> str:
    """For a file, a script that leaves a fitted `model`. For a frame, a function that fits it."""
    table, model = findings.table, findings.selector.model_
    imports = {"from fslab.tables import load_table", "from sklearn.pipeline import make_pipeline"}
    source = "frame" if table.path is None else repr(str(table.path.absolute()))
    options = [f"{name}={value!r}" for name, value in table.reading.items()]
    columns = [repr(str(name)) for name in findings.selector.get_feature_names_out()]
    steps = [_source(step, imports, depth=1) for _, step in model.steps]
    lines = [
        _enclosed("table = load_table(", [source, repr(str(table.y.name)), *options], ")"),
        _enclosed("columns = [", _packed(columns), "]"),
        _enclosed("model = make_pipeline(", steps, ")"),
        *_fitting(findings),
    ]
    body = "\n".join(lines)
    if table.path is None:
        body = "\ndef rebuild(frame):\n" + textwrap.indent(f"{body}\nreturn model, columns", INDENT)
    return "\n".join([*sorted(imports), "", body])


def _fitting(findings: Findings) -> list[str]:
    y, weights = "table.y", findings.settings["weights"]
    if not findings.classify and findings.table.y.dtype.kind not in "iuf":
        y += ".astype(float)"
    elif findings.classify and findings.problem.y.dtype.kind == "U":  # fractions, as classes
        y += ".astype(str)"
    elif findings.table.y.dtype.kind == "O":
        y += ".tolist()"
    if weights is None:
        return [f"model.fit(table.X[columns], {y})"]
    arguments = ["table.X[columns][counts]", y.replace("table.y", "table.y[counts]")]
    if parameter := weight_parameter(findings.selector.model_):
        arguments.append(f"{parameter}=weights[counts]")
    return [
        f"weights = table.X[{weights!r}].astype(float)",
        "counts = weights > 0",
        _enclosed("model.fit(", arguments, ")"),
    ]


def _source(value: Any, imports: set[str], depth: int) -> str:
    """An estimator with the settings that are not its defaults, or a setting. Notes the imports."""
    if not hasattr(value, "get_params"):
        return repr(value.item() if isinstance(value, np.generic) else value)
    kind, defaults = type(value), type(value)().get_params()
    public_module = kind.__module__.partition("._")[0]
    imports.add(f"from {public_module} import {kind.__name__}")
    settings = [
        f"{name}={_source(setting, imports, depth + 1)}"
        for name, setting in value.get_params(deep=False).items()
        if repr(setting) != repr(defaults[name])
    ]
    return _enclosed(f"{kind.__name__}(", settings, ")", depth)


def _packed(items: list[str]) -> list[str]:
    """Several to a line, but for other scripts: those that run right to left would look swapped."""
    lines = items[:1]
    for item in items[1:]:
        line = f"{lines[-1]}, {item}"
        if len(INDENT + line) < LINE and line.isascii():
            lines[-1] = line
        else:
            lines.append(item)
    return lines


def _enclosed(opening: str, items: list[str], closing: str, depth: int = 0) -> str:
    """On one line if that is short, and otherwise with the items on lines of their own."""
    line = opening + ", ".join(items) + closing
    if len(line) + depth * len(INDENT) <= LINE and "\n" not in line and line.isascii():
        return line
    return "\n".join([opening, *(textwrap.indent(f"{item},", INDENT) for item in items), closing])
