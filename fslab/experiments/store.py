"""Files of runs: one JSON object a line, so that damage to a line costs that run alone."""

import json
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

from fslab.experiments.study import Row, digest

FORMAT = 1
names = itemgetter("dataset", "method", "repetition")


def identity(row: Row) -> str:
    """Equal for rows of the same run under the same settings."""
    return digest(names(row), row["seed"], row["settings"])


def encode(row: Row) -> str:
    return json.dumps(row, separators=(",", ":"), default=lambda array: array.tolist())


def read_rows(path: Path) -> list[Row]:
    """The whole rows of a file; none if there is no such file."""
    rows = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError):  # cut short by a crash: its run counts as missing
            rows.append(json.loads(line))
    if any(row["format"] > FORMAT for row in rows):
        raise ValueError(f"{path} was written by a later release. Upgrade fslab to read it.")
    return rows


def append_row(path: Path, row: Row) -> None:
    """Add a row in one write, so that several processes can share the file."""
    with path.open("ab", buffering=0) as file:
        file.write(f"\n{encode(row)}".encode())  # the newline first: it closes a cut line


def merge_rows(path: Path, rows: Iterable[Row]) -> None:
    """Rewrite a file in a fixed order, with `rows` in place of those of the same names."""
    merged = {names(row): row for row in [*read_rows(path), *rows]}
    draft = path.with_suffix(".part")
    draft.write_bytes("".join(f"{encode(merged[key])}\n" for key in sorted(merged)).encode())
    draft.replace(path)


def writable(folder: Path) -> Path:
    """Make `folder`, and find out before any work is done whether it takes files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(f"Cannot write results in {folder}: {error.strerror}.") from error
    return folder
