"""Fill the page's template."""

import html
import re
from functools import partial
from itertools import chain
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from fslab import __version__
from fslab.evaluation.explanation import Explanation
from fslab.evaluation.explanation.effects import Effect, Effects
from fslab.evaluation.findings import Findings
from fslab.evaluation.report import charts, prose
from fslab.evaluation.report.snippet import snippet
from fslab.tables.words import counted

MOST_RUNNERS_UP = 10
LONGEST_UNBROKEN = 20  # characters of a name that fit a phone's narrowest cell
MOST_OF_THE_GAIN = 0.9  # of the chosen columns, over a blind guess
# Control characters, and those that turn the direction of the text around them.
_UNSEEN = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_JOINTS = re.compile(r"(?<=[_./])(?=[^\W\d_]{3})")  # where a long name may break
_QUOTED = re.compile(r"""((?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))""")


def embed(findings: Findings, explanation: Explanation) -> str:
    """The report for a notebook, in a frame that keeps the two pages' styles apart."""
    page = html.escape(render(findings, explanation))
    style = "width: 100%; height: 50rem; border: 1px solid #dfe3e8; box-sizing: border-box"
    # For a viewer that drops frames, as Jupyter does in a notebook that it does not trust.
    hint = "To see the report here, trust this notebook or run the cell again."
    return f'<iframe title="fslab report" sandbox srcdoc="{page}" style="{style}">{hint}</iframe>'


def render(findings: Findings, explanation: Explanation) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("fslab.evaluation.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "name": _name,
        "message": _message,
        "score": partial(prose.fixed, places=prose.score_places(findings)),
        "gain": partial(prose.gain, places=prose.score_places(findings)),
        "model_name": partial(prose.model_name, classify=findings.classify),
        "count": "{:,}".format,
        "counted": counted,
    }
    result, n_chosen = findings.to_dict(), len(findings.selected)
    times_chosen = (findings.frequency * len(findings.folds)).round().astype(int)
    passed_over = times_chosen.drop(findings.selected).nlargest(MOST_RUNNERS_UP)
    fold_scores = [fold.score for fold in findings.folds]
    losses = explanation.losses.fillna(explanation.final_losses)
    return pages.get_template("page.html").render(
        **result,
        file=None if findings.table.path is None else findings.table.name,
        classify=findings.classify,
        metric_name=prose.metric_name(findings.metric),
        rarest=_rarest_class(findings),
        metric_meaning=prose.metric_meaning(findings.metric),
        fold_scores=fold_scores,
        fold_sizes=[fold.selector.support_.sum() for fold in findings.folds],
        heldout=prose.estimate(fold_scores),
        chosen=explanation.ranked[:n_chosen],
        times_chosen=times_chosen,
        runners_up=passed_over[passed_over > 0],
        explanation=explanation,
        **_sizes(findings, explanation),
        losses={name: prose.estimate(folds) for name, folds in losses.items()},
        times_with_stand_ins=_times_with_stand_ins(findings, explanation),
        some_are_alike=any(
            other.name in result["selected"] for other in chain(*explanation.stand_ins.values())
        ),
        effects=_effects(explanation.effects, findings.classify),
        families=_families(explanation),
        snippet=snippet(findings),
        version=__version__,
    )


def _name(text: Any) -> Markup:
    """The user's text, which may run right to left, and cannot disturb the text around it."""
    shown = _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], str(text))
    parts = _JOINTS.split(shown) if len(shown) > LONGEST_UNBROKEN else [shown]
    opening = Markup('<bdi class="long">' if len(parts) > 1 else "<bdi>")
    return opening + Markup("<wbr>").join(parts) + Markup("</bdi>")


def _message(text: str) -> Markup:
    """A message, in which the user's text is quoted."""
    parts = _QUOTED.split(text)
    return Markup().join(_name(part) if at % 2 else part for at, part in enumerate(parts))


def _rarest_class(findings: Findings) -> tuple[Any, int] | None:
    """Its label and its number of rows, if one class dominates."""
    if not findings.problem.is_lopsided:
        return None
    counts = findings.table.y.iloc[findings.problem.rows].value_counts()
    return counts[counts > 0].idxmin(), counts[counts > 0].min()


def _times_with_stand_ins(findings: Findings, explanation: Explanation) -> dict[str, int]:
    """For each column, how many folds chose it or one of its stand-ins."""
    lists = [set(fold.selector.get_feature_names_out()) for fold in findings.folds]
    return {
        name: sum(bool(chosen & {name, *(other.name for other in others)}) for chosen in lists)
        for name, others in explanation.stand_ins.items()
    }


def _sizes(findings: Findings, explanation: Explanation) -> dict[str, Any]:
    by_size, n_chosen = explanation.by_size, len(findings.selected)
    sizes, means = by_size.columns.tolist(), by_size.mean(skipna=False)
    _, everything, blind = findings.scores["score"]
    error, gain = by_size[n_chosen].sem(), means[n_chosen] - blind
    nearly = means.index[means >= means[n_chosen] - error]
    mostly = means.index[(means >= blind + MOST_OF_THE_GAIN * gain) & (gain > 2 * error)]
    # Scores from a sample of the rows cannot be set beside one from all of them.
    everything = np.nan if explanation.sampled_rows else everything
    return {
        "curve": charts.curve(by_size, n_chosen, everything),
        "steps": [
            (size, means[size], explanation.ranked[before:size])
            for before, size in zip([0, *sizes], sizes, strict=False)
        ],
        "by_size": means,
        "shorter": int(min(nearly, default=n_chosen)),
        "shortest": int(min(mostly, default=n_chosen)),
    }


def _families(explanation: Explanation) -> list[dict[str, Any]]:
    scores = explanation.families
    rows = []
    for family in scores.columns.unique(level=0):
        selected, everything = scores[family].mean(skipna=False)
        gain = prose.estimate(scores[family, "selected"] - scores[family, "all"])
        row = {"family": family, "selected": selected, "all": everything, "gain": gain}
        rows.append(row | {"is_whole": gain.n_folds == len(scores)})
    return rows


def _effects(effects: Effects, classify: bool) -> dict[str, dict[str, Any]]:
    """What the template needs to say and draw of each effect. The drawings share one scale."""
    every = {name: _with_gap(effect) for name, effect in effects.columns.items()}
    largest = max(np.ptp(answers) for answers in every.values())
    say = partial(_answer, span=largest, is_chance=classify and effects.are_chances)
    shown = {}
    for name, effect in effects.columns.items():
        middle = (every[name].min() + every[name].max()) / 2
        scale = charts.Scale(middle - largest / 2, middle + largest / 2)
        is_line = not effect.n_categories and len(effect.values) > 1
        details = _line(effect, scale, largest) if is_line else _categories(effect, scale)
        shown[name] = {"effect": effect, "is_line": is_line, "say": say, **details}
    return shown


def _with_gap(effect: Effect) -> np.ndarray:
    return np.append(effect.answers, [] if effect.gap_answer is None else effect.gap_answer)


def _line(effect: Effect, scale: charts.Scale, largest: float) -> dict[str, Any]:
    along = charts.Scale(effect.places[0], effect.places[-1])
    return {
        "shape": prose.shape(effect, largest),
        "cells": [prose.cell(value, np.ptp(effect.places)) for value in effect.values],
        "points": charts.points(along(effect.places), 100 - scale(effect.answers)),
    }


def _categories(effect: Effect, scale: charts.Scale) -> dict[str, Any]:
    """From the highest answer to the lowest, where None stands for a gap."""
    answers, values = _with_gap(effect), [*effect.values, None]
    order = np.argsort(-answers, kind="stable")
    return {"levels": [(values[at], answers[at], scale(answers[at])) for at in order]}


def _answer(value: float, span: float, is_chance: bool) -> str:
    """With three digits of a change of `span`, so that far smaller effects still show."""
    if is_chance:
        return prose.fixed(100 * value, min(max(prose.decimals(100 * span, 2), 1), 3)) + "%"
    return prose.fixed(value, prose.decimals(span or abs(value), 3))
