"""OutputFolder: no file of the user's, and no answer to another question, is ever replaced."""

import errno
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fslab.tables.output import OutputFolder


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def answer(folder, question, text, **options):
    files = {"a.csv": text.encode(), "a.html": text.upper().encode()}
    paths = OutputFolder(folder, question, **options).write(files)
    return [path.name for path in paths.values()]


def test_the_same_question_replaces_its_answer(tmp_path):
    answer(tmp_path, {"target": "y"}, "old")
    answer(tmp_path, {"target": "y"}, "new")
    assert contents(tmp_path) == {"a.csv": "new", "a.html": "NEW"}


def test_each_question_keeps_its_own_files(tmp_path):
    for question, text in [("y", "one"), ("z", "two"), ("z", "three"), ("y", "four")]:
        answer(tmp_path, question, text)
    expected = {"a.csv": "four", "a.html": "FOUR", "a-2.csv": "three", "a-2.html": "THREE"}
    assert contents(tmp_path) == expected


def test_an_edited_file_stays_with_its_companion(tmp_path):
    answer(tmp_path, "y", "old")
    (tmp_path / "a.csv").write_text("mine")
    assert answer(tmp_path, "y", "new") == answer(tmp_path, "y", "new") == ["a-2.csv", "a-2.html"]
    assert [contents(tmp_path)[name] for name in ("a.csv", "a.html")] == ["mine", "OLD"]


@pytest.mark.parametrize("record", ["", "[1]", "{}"])
def test_without_a_record_only_an_equal_file_is_ours(tmp_path, record):
    answer(tmp_path, "y", "old")
    (tmp_path / ".fslab/written.json").write_text(record)
    assert answer(tmp_path, "y", "new") == ["a-2.csv", "a-2.html"]
    assert answer(tmp_path, "y", "old") == ["a.csv", "a.html"]


def test_a_shipped_copy_may_be_replaced(tmp_path):
    (tmp_path / "a.txt").write_text("shipped")
    OutputFolder(tmp_path).write({"a.txt": b"new"}, replaceable={"a.txt": b"shipped"})
    assert contents(tmp_path) == {"a.txt": "new"}


def test_git_vouches_only_for_what_is_committed_and_unchanged(tmp_path):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *words], cwd=tmp_path, check=True, capture_output=True)

    folder = tmp_path / "figures"
    folder.mkdir()
    for name in ("clean", "edited", "untracked"):
        (folder / name).write_text("old")
    git("init")
    git("add", "figures/clean", "figures/edited")
    git("commit", "-m", "Add figures")
    (folder / "edited").write_text("mine")
    for name in ("clean", "edited", "untracked"):
        OutputFolder(tmp_path, trust_git=True).write({f"figures/{name}": b"new"})
    kept = {"edited": "mine", "untracked": "old"}
    assert contents(folder) == kept | {"clean": "new", "edited-2": "new", "untracked-2": "new"}


def test_questions_asked_at_once_all_keep_their_answers(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: answer(tmp_path, text, text), "wxyz"))
    assert sorted(contents(tmp_path).values()) == list("WXYZwxyz")


def refuse(monkeypatch, method, when, code):
    real = getattr(Path, method)

    def refusing(path, *args, **kwargs):
        if when(path, *args):
            raise OSError(code, "Refused", str(path))
        return real(path, *args, **kwargs)

    monkeypatch.setattr(Path, method, refusing)


def test_a_file_that_is_open_elsewhere_is_named_and_nothing_changes(tmp_path, monkeypatch):
    answer(tmp_path, "y", "old")
    refuse(monkeypatch, "open", lambda p, *a: p.name == "a.html" and "r+b" in a, errno.EACCES)
    with pytest.raises(PermissionError, match=r"a\.html: .*open in another program"):
        OutputFolder(tmp_path, "y").check(["a.csv", "a.html"])
    with pytest.raises(PermissionError, match=r"a\.html"):
        answer(tmp_path, "y", "new")
    assert contents(tmp_path) == {"a.csv": "old", "a.html": "OLD"}


def test_a_full_disk_leaves_the_old_files_and_no_draft(tmp_path, monkeypatch):
    answer(tmp_path, "y", "old")
    refuse(monkeypatch, "write_bytes", lambda path, content: content == b"NEW", errno.ENOSPC)
    with pytest.raises(OSError, match=r"Cannot write .*a\.html"):
        answer(tmp_path, "y", "new")
    assert contents(tmp_path) == {"a.csv": "old", "a.html": "OLD"}


def test_check_names_the_file_and_makes_nothing(tmp_path, monkeypatch):
    OutputFolder(tmp_path / "new/deep").check(["a.csv"])
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"Cannot write .*a\.csv"):
        OutputFolder(tmp_path / "file/out").check(["a.csv"])
    refuse(monkeypatch, "touch", lambda path: True, errno.EACCES)
    with pytest.raises(PermissionError, match=r"a\.csv: .*folder cannot be written"):
        OutputFolder(tmp_path).check(["a.csv"])
