import re
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml

from fslab.cli import _parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "__main__"})


def test_commands_parse():
    lines = [
        line for page in PAGES for text in blocks(page, "(?:sh|text)") for line in text.split("\n")
    ]
    commands = [found[1] for line in lines if (found := re.match(r"(?:\S*/)?fslab (\w+ .*)", line))]
    assert commands
    for command in commands:
        assert _parser().parse_args(shlex.split(command, comments=True)).run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_conda_environment_has_the_projects_own_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {*project["dependencies"], f"python{project['requires-python']}", "make", "pip"}
    *listed, by_pip = yaml.safe_load((ROOT / "environment.yml").read_text("utf-8"))["dependencies"]
    assert {name.replace("matplotlib-base", "matplotlib") for name in listed} <= declared
    assert by_pip == {"pip": ["--editable .[dev]"]}
