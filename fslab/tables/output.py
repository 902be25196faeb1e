"""Write results whole or not at all, and never over a file that is not ours to replace."""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock

RECORDS = ".fslab"  # a folder inside the output folder
Record = dict[str, list[str]]  # a file's name -> the digests of its content and of its question


class OutputFolder:
    """A folder that remembers what fslab wrote there, and in answer to which question.

    A file is replaced only if it is still as fslab wrote it for the same `question`, which is
    anything that JSON can hold. Otherwise it stays, and the new file is numbered: `report-2.html`.
    With `trust_git`, a file that is committed and unchanged is replaced too, as git has a copy.
    """

    def __init__(
        self, folder: str | PathLike[str], question: Any = None, *, trust_git: bool = False
    ) -> None:
        self.folder = Path(folder).expanduser()
        self.trust_git = trust_git
        self._question = _digest(json.dumps(question, sort_keys=True, default=str).encode())
        self._record_path = self.folder / RECORDS / "written.json"

    def check(self, names: Iterable[str]) -> None:
        """Raise now, before any work is done, what writing these files would. Nothing is made."""
        for path in self._places(dict.fromkeys(names), self._read_record(), {}).values():
            check_writable(path)

    def write(
        self, files: Mapping[str, bytes], replaceable: Mapping[str, bytes] | None = None
    ) -> dict[str, Path]:
        """Write files that belong together, under one number if they need one. Return the paths.

        Names are relative to the folder. `replaceable` gives, by name, a content that may be
        replaced although there is no record of it, such as that of the copy that fslab ships.
        """
        self.check(files)
        records = self._record_path.parent
        with _naming(records):
            records.mkdir(parents=True, exist_ok=True)
        with FileLock(records / "lock"):  # or two commands could both take the same free name
            record = self._read_record()
            paths = self._places(files, record, replaceable or {})
            changed = {}
            for name, path in paths.items():
                entry = [_digest(files[name]), self._question]
                if _digest_of_file(path) == entry[0]:
                    record.setdefault(self._key(path), entry)
                else:
                    record[self._key(path)] = entry
                    changed[path] = files[name]
            changed[self._record_path] = json.dumps(record, indent=1).encode()
            changed[records / ".gitignore"] = b"*\n"
            write_whole(changed)
        return paths

    def _places(
        self, files: Mapping[str, bytes | None], record: Record, replaceable: Mapping[str, bytes]
    ) -> dict[str, Path]:
        numberings = ({name: _numbered(self.folder / name, n) for name in files} for n in count(1))
        return next(
            paths
            for paths in numberings
            if all(
                self._is_free(path, record, [files[name], replaceable.get(name)])
                for name, path in paths.items()
            )
        )

    def _is_free(self, path: Path, record: Record, harmless: list[bytes | None]) -> bool:
        if not os.path.lexists(path):
            return True
        if path.is_symlink() or not path.is_file():
            return False
        found = _digest_of_file(path)
        return (
            record.get(self._key(path)) == [found, self._question]
            or any(content is not None and _digest(content) == found for content in harmless)
            or (self.trust_git and _is_committed(path))
        )

    def _key(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _read_record(self) -> Record:
        """Without a record no file counts as ours, which is the safe side."""
        try:
            return dict(json.loads(self._record_path.read_bytes()))
        except OSError, ValueError, TypeError:
            return {}


def write_whole(files: Mapping[Path, bytes]) -> None:
    """Replace these files, whoever wrote them. None is touched until all are written out."""
    drafts = {path: _draft_in(path.parent) for path in files}
    with ExitStack() as cleanup:
        for path, draft in drafts.items():
            check_writable(path)
            with _naming(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                cleanup.callback(draft.unlink, missing_ok=True)
                draft.write_bytes(files[path])
                with suppress(OSError):  # a file that the user made private stays so
                    shutil.copymode(path, draft)
        for path, draft in drafts.items():
            with _naming(path):
                draft.replace(path)


def check_writable(path: Path) -> None:
    """Raise an `OSError` that names `path` if a file cannot be written there. Nothing is made."""
    # On Windows, os.access ignores a folder's permissions and tempfile retries for hours.
    with _naming(path):
        probe = _draft_in(next(folder for folder in path.absolute().parents if folder.exists()))
        probe.touch(exist_ok=False)
        probe.unlink()
        with suppress(FileNotFoundError):
            path.open("r+b").close()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Make an error name the user's file, and not our draft of it."""
    try:
        yield
    except OSError as error:
        reason = error.strerror or str(error)
        if isinstance(error, PermissionError) and os.path.exists(path):
            reason += ". If it is open in another program, close it"
        elif isinstance(error, PermissionError):
            reason += ". Its folder cannot be written, so choose another"
        raise type(error)(f"Cannot write {path}: {reason}.") from error


def _draft_in(folder: Path) -> Path:
    return folder / f".{uuid4().hex[:12]}.partial"


def _numbered(path: Path, number: int) -> Path:
    return path if number == 1 else path.with_stem(f"{path.stem}-{number}")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _digest_of_file(path: Path) -> str | None:
    with _naming(path):
        return _digest(path.read_bytes()) if path.exists() else None


def _is_committed(path: Path) -> bool:
    """Whether the last commit has this file as it is now."""
    git = ["git", "--literal-pathspecs", "-C", str(path.parent)]
    questions = (
        ["cat-file", "-e", f"HEAD:./{path.name}"],
        ["diff", "--quiet", "HEAD", "--", path.name],
    )
    try:
        return all(
            subprocess.run([*git, *question], capture_output=True).returncode == 0
            for question in questions
        )
    except OSError:  # git is not installed
        return False
