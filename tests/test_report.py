"""The report's page: what it says, that the user's text stays text, and how a browser shows it."""

import html
import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import papermill
import pytest
from bs4 import BeautifulSoup
from sklearn.base import clone

import fslab
from fslab.evaluation import report
from fslab.evaluation.plots import plot_choice, plot_sizes, png
from fslab.evaluation.report import prose
from fslab.evaluation.report.terminal import describe
from fslab.paths import NOTEBOOKS
from fslab.scoring.models import fit_weighted

N = 90
RNG = np.random.default_rng(0)
PLAIN = pd.DataFrame(RNG.normal(size=(N, 3)).round(3), columns=["dose", "age", "noise"])
PLAIN["site"] = RNG.choice(["north", "south", "east"], N)
SIGNAL = (2 * PLAIN.dose + (PLAIN.site == "north") + RNG.normal(size=N)).round(3)
LONG_NAME = "concentration" * 12
NAMES = ["<script>alert(1)</script>", "{{ 7*7 }} $x^$ '''\\", LONG_NAME, 'גיל "><img src=x>']
QUICK = {"model": "knn", "search": "forward", "folds": 3}


def page_of(selection):
    return BeautifulSoup(report.render(selection, selection.explanation), "html.parser")


def words(tag):
    return " ".join(tag.text.split())


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    frame = PLAIN.assign(site="<b>" + PLAIN.site + "</pre>").set_axis(NAMES, axis=1)
    frame["</title><b>y"] = np.where(SIGNAL > 0, "<i>up", "&amp; down")
    path = tmp_path_factory.mktemp("report") / "it's $HOME & more.csv"
    frame.to_csv(path, index=False)
    return fslab.select(path, "</title><b>y", keep=NAMES[1:], **QUICK)


@pytest.fixture(scope="module")
def doubted():
    """Two scores, in the large numbers of an error in money."""
    ward = RNG.integers(15, size=N)
    cost = 1000 * (3 * RNG.normal(size=15)[ward] + PLAIN.dose)
    frame = PLAIN.assign(q=[f"C{k}" for k in ward], cost=cost)
    return fslab.select(frame, "cost", scoring="neg_mean_squared_error", **QUICK)


@pytest.fixture(scope="module")
def rare():
    """A rare event and a long list, with names and categories that are too long for a phone."""
    rng = np.random.default_rng(1)
    names = [f"share_of_credit_used_in_month_{month}" for month in range(17)]
    frame = pd.DataFrame(rng.normal(size=(200, 17)), columns=names)
    frame["job"] = rng.choice(["Professional_and_Related_Service_Workers", "Trade"], 200)
    frame["y"] = np.where(frame[names[0]].rank() + rng.normal(0, 30, 200) > 195, "bad", "good")
    return fslab.select(frame, "y", keep=[*names[1:], "job"], **QUICK | {"model": "linear"})


def test_a_long_list_is_folded_but_whole_and_a_rare_class_is_counted(rare):
    page, lines = page_of(rare), describe(rare)
    assert f"only {(rare.table.y == 'bad').sum()} are bad" in words(page.p)
    assert [words(heading.bdi) for heading in page("h3")] == rare.explanation.ranked
    assert len(page.details("h3")) == len(rare.selected) - 10
    assert set(rare.selected) <= set(" ".join(lines[:17]).replace(",", "").split())
    for row in page("table")[-1]("tr")[1:]:
        selected, everything, gain = (float(cell.text.split()[0]) for cell in row("td")[1:])
        assert gain == pytest.approx(selected - everything)


@pytest.mark.parametrize(
    ("means", "shorter", "shortest"),
    [([0.6, 0.7, 0.8, 0.9], None, None), ([0.6, 0.87, 0.895, 0.9], "3", "2")],
)
def test_a_shorter_list_is_offered_if_it_loses_little(awkward, means, shorter, shortest):
    by_size = pd.DataFrame(np.add.outer([-0.02, 0, 0.02], means), columns=[1, 2, 3, 4])
    page = report.render(awkward, replace(awkward.explanation, by_size=by_size))
    found = [re.search(rf"{text} the first (\w+)", page) for text in ("take", "comes from")]
    assert [match and match[1] for match in found] == [shorter, shortest]


def test_the_conclusion_comes_first_and_names_the_model(doubted):
    page, lines = page_of(doubted), describe(doubted)
    (other,), ours = doubted.other_scores, doubted.scores.iloc[0]
    conclusion = words(page.find_all("p")[1])
    numbers = [f"{number:,.0f}" for number in (ours.score, ours.sd / 3**0.5, other.score)]
    for text in ("nearest neighbours", "new rows like these", "a new 'q'", *numbers):
        assert text in conclusion and text in " ".join(lines)
    assert "nearest neighbours" in lines[0]
    assert sorted(map(words, page.select(".chosen li"))) == sorted(doubted.selected)
    assert [words(card.b) for card in page.select(".scores div")][:2] == numbers[::2]
    assert all(text in words(page) for text in doubted.warnings + doubted.notes)
    assert words(page).count("cause") == 1


def test_the_sizes_and_their_columns_are_listed_with_the_choice_marked(doubted):
    page, explanation = page_of(doubted), doubted.explanation
    rows = page.table.find_all("tr")[1:]
    assert [name.text for row in rows for name in row("bdi")] == explanation.ranked
    assert [words(row("td")[1]) for row in rows] == [
        f"{score:,.0f}" for score in explanation.by_size.mean()
    ]
    assert words(page.table.find(class_="choice").td) == str(len(doubted.selected))
    dots = page.select(".curve circle:not(.mark)")
    heights = [-float(dot["cy"].rstrip("%")) for dot in dots]
    assert np.corrcoef(heights, explanation.by_size.mean())[0, 1] == pytest.approx(1)
    assert page.select_one(".curve circle.mark")["cx"] == dots[len(doubted.selected) - 1]["cx"]


def test_the_page_is_one_file_and_the_users_text_stays_text(awkward, tmp_path):
    page = BeautifulSoup(awkward.save(tmp_path)["report"].read_bytes(), "html.parser")
    shown = {name.text for name in page("bdi")}
    assert {*NAMES, "</title><b>y", "<b>north</pre>", "it's $HOME & more.csv"} <= shown
    assert shown & {"<i>up", "&amp; down"}
    assert not page(["script", "link", "img", "i"]) and not page.select("[src], [href]")
    frame = BeautifulSoup(awkward._repr_html_(), "html.parser")
    assert [tag.name for tag in frame()] == ["iframe"] and frame.iframe.has_attr("sandbox")
    assert html.escape(NAMES[0]) in frame.iframe["srcdoc"]


def rebuilt(selection, frame=None):
    """Run the page's Python as a reader would, and check its model against the selection's."""
    found = {}
    exec(page_of(selection).pre.text, found)
    model, columns = (
        (found["model"], found["columns"]) if frame is None else found["rebuild"](frame)
    )
    problem = selection.problem
    X = problem.typed[columns]
    expected = fit_weighted(clone(selection.selector.model_), X, problem.y, problem.weights)
    assert sorted(columns) == sorted(selection.selected)
    answer = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    assert getattr(model, answer)(X) == pytest.approx(getattr(expected, answer)(X), abs=0.01)
    return model


def test_printing_gives_the_short_form_without_control_characters():
    frame = PLAIN[["dose"]].set_axis(["\x1b[2Jdose"], axis=1).assign(y=SIGNAL)
    text = str(fslab.select(frame, "y", **QUICK))
    assert text.startswith("Selected 1 of 1 column to predict 'y' with nearest neighbours")
    assert "\\x1b[2Jdose" in text and "\x1b" not in text


def test_the_python_runs_with_awkward_names_from_any_folder(awkward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert set(rebuilt(awkward).classes_) == {"<i>up", "&amp; down"}


@pytest.mark.parametrize(
    ("name", "write", "options"),
    [
        ("a.xlsx", {"sheet_name": "June"}, {"sheet": "June", "model": "trees", "weights": "w"}),
        ("a.parquet", {}, {"model": "svm", "drop": ["w"], "max_features": 1}),
        (
            "a.csv.gz",
            {"sep": ";", "decimal": ",", "na_rep": "-9"},
            {"missing": "-9", "keep": "age"},
        ),
        ("a.tsv", {"sep": "\t", "header": False}, {"header": False, "text": "5", "keep": "5"}),
    ],
)
def test_the_python_reads_a_file_as_the_selection_did(name, write, options, tmp_path):
    frame = PLAIN.assign(age=PLAIN.age.mask(PLAIN.age > 1), w=np.arange(N) % 4, y=SIGNAL)
    method = {"a.xlsx": frame.to_excel, "a.parquet": frame.to_parquet}.get(name, frame.to_csv)
    method(tmp_path / name, index=False, **write)
    target = "y" if options.get("header", True) else "6"
    rebuilt(fslab.select(tmp_path / name, target, **QUICK | {"folds": 2} | options))


@pytest.mark.parametrize(
    ("y", "options"),
    [
        ((SIGNAL > 0) + 0.5, {"task": "classification", "model": "linear"}),
        ((SIGNAL > 0).astype(object), {"weights": "w"}),
        (SIGNAL.astype(str), {"task": "regression"}),
    ],
)
def test_the_python_takes_a_frame(y, options):
    frame = PLAIN.assign(w=np.arange(N) % 4, y=y).rename(columns={"dose": 7})
    rebuilt(fslab.select(frame, "y", **QUICK | options), frame)


def test_effects_name_the_users_class_where_the_search_knew_it_as_1():
    frame = PLAIN.assign(y=np.where(SIGNAL > 2, "sick", "well"))
    page = page_of(fslab.select(frame, "y", scoring="f1", **QUICK))
    assert {label.text for label in page.select(".column q")} == {"sick"}
    assert "expect F1 of" in words(page)


def test_one_column_of_a_polars_frame():
    frame = pytest.importorskip("polars").from_pandas(PLAIN[["site"]].assign(y=SIGNAL))
    selection = fslab.select(frame, "y", **QUICK | {"model": "linear"})
    rebuilt(selection, frame)
    lost = selection.explanation.losses["site"].mean()
    assert lost == pytest.approx(selection.scores["score"].iloc[[0, 2]] @ [1, -1])


@pytest.mark.parametrize(
    ("value", "span", "text"),
    [
        (1987.0, 30, "1987"),
        (1234567.8, 1e6, "1,234,568"),
        (0.001234, 0.01, "0.0012"),
        (0.5, 900, "0.5"),
        (0, 3, "0"),
        (2e-12, 1e-12, "2e-12"),
    ],
)
def test_values_are_shown_with_the_digits_that_matter(value, span, text):
    assert prose.cell(value, span) == text


def test_the_notebooks_plots_mark_the_choice(awkward):
    frequency = pd.Series({"left out": 0.8, "$never^$": 0.0, "always": 1.0, "unseen": 0.0})
    figure = plot_choice(frequency, ["$never^$", "always"])
    labels = [(label.get_text(), label.get_weight()) for label in figure.axes[0].get_yticklabels()]
    assert labels == [("always", "bold"), ("$never^$", "bold"), ("left out", "normal")]
    assert png(figure)
    _, mark = plot_sizes(awkward.explanation.by_size, 3, "accuracy").axes[0].lines
    assert mark.get_xdata() == [3, 3]


def test_the_notebook_explains_a_missing_file(tmp_path):
    with pytest.raises(papermill.PapermillExecutionError) as caught:
        parameters = {"file": "mine.csv"}
        papermill.execute_notebook(NOTEBOOKS / "your_data.ipynb", None, parameters, cwd=tmp_path)
    assert f"no file {tmp_path / 'mine.csv'}. Set `file`" in caught.value.evalue


OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
# The words that lie on more than one line, and the text that is off the page or outside its cell.
FIND_FAULTS = """() => {
    for (const folded of document.querySelectorAll("details")) folded.open = true;
    const broken = [], outside = [], width = document.documentElement.clientWidth;
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        const node = texts.currentNode;
        const box = node.parentElement.closest("td, th, li, .scores div, html");
        const edges = box.getBoundingClientRect();
        for (const word of node.data.matchAll(/[\\p{L}\\p{N}_]+/gu)) {
            const range = new Range();
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            const parts = [...range.getClientRects()];
            if (new Set(parts.map(part => Math.round(part.top))).size > 1) broken.push(word[0]);
            if (parts.some(part => part.left < edges.left - 1 || part.right > edges.right + 1))
                outside.push(word[0]);
        }
    }
    return {broken, outside, scroll: document.documentElement.scrollWidth - width};
}"""


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("There is no chromium on the PATH; Debian's package of that name has it.")
    api = pytest.importorskip("playwright.sync_api")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses root
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=OFFLINE, chromium_sandbox=not is_root
        )


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("case", ["awkward", "doubted", "rare"])
def test_a_browser_shows_whole_words_and_no_sideways_scroll(
    case, width, browser, request, tmp_path
):
    address = request.getfixturevalue(case).save(tmp_path)["report"].as_uri()
    page, requested = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda sent: requested.append(sent.url))
    page.goto(address)
    faults = page.evaluate(FIND_FAULTS)
    # A name that is longer than a line has to break, which also shows that breaks are found.
    assert set(faults["broken"]) == ({LONG_NAME} if case == "awkward" else set())
    assert (faults["outside"], faults["scroll"], requested) == ([], 0, [address])
