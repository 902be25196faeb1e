"""Files of runs: one JSON object a line, so that damage to a line costs that run alone."""

import json
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

from fslab.experiments.study import Row, digest
from fslab.paths import DATA
from fslab.tables.output import OutputFolder, write_whole

FORMAT = 1
names = itemgetter("dataset", "method", "repetition")


def identity(row: Row) -> str:
    """Equal for rows of the same run under the same settings."""
    return digest(names(row), row["seed"], row["settings"])


def encode(row: Row) -> str:
    return json.dumps(row, separators=(",", ":"), default=lambda array: array.tolist())


def _lines(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines() if path.is_file() else []


def _may_be_a_row(line: bytes) -> bool:
    """A row has its format; one that a crash has cut short may have only the start of that."""
    return b'"format"' in line or b'{"format"'.startswith(line)


def read_rows(path: Path) -> list[Row]:
    """The whole rows of a file; none if there is no such file."""
    rows = []
    for line in filter(_may_be_a_row, _lines(path)):
        with suppress(ValueError):  # cut short by a crash: its run counts as missing
            rows.append(json.loads(line))
    if any(row["format"] > FORMAT for row in rows):
        raise ValueError(f"{path} was written by a later release. Upgrade fslab to read it.")
    return rows


def append_row(path: Path, row: Row) -> None:
    """Add a row in one write, so that several processes can share the file."""
    with path.open("ab", buffering=0) as file:
        file.write(f"\n{encode(row)}".encode())  # the newline first: it closes a cut line


def merge_rows(path: Path, rows: Iterable[Row]) -> list[bytes]:
    """Rewrite a file in a fixed order, with `rows` in place of the same runs on the same data.

    Runs under other settings stay, and so does any line that someone else has added. Returns
    the lines that had to go: damaged rows, and those that had other results.
    """
    merged = {_key(row): row for row in [*read_rows(path), *rows]}
    before = _lines(path)
    lines = [encode(merged[key]).encode() for key in sorted(merged)]
    lines += [line for line in before if line and not _may_be_a_row(line)]
    write_whole({path: b"".join(line + b"\n" for line in lines)})
    kept = set(map(_without_time, lines))
    return [line for line in before if line and _without_time(line) not in kept]


def _key(row: Row) -> tuple[Any, ...]:
    return names(row), identity(row), row["data"]


def _without_time(line: bytes) -> bytes:
    return re.sub(rb'"cpu_seconds":[\d.]+', b"", line)


def set_aside(path: Path, lines: Sequence[bytes]) -> None:
    """Keep lines that a file of runs has lost, in a file beside it, and say so."""
    beside = path.with_stem(f"{path.stem}-replaced")
    with beside.open("ab") as file:
        file.writelines(line + b"\n" for line in lines)
    print(f"Moved {len(lines)} changed lines of {path.name} to {beside.name}.", file=sys.stderr)


def drop_methods(path: Path, methods: Collection[str]) -> None:
    """Remove these methods' runs from a file."""
    expired = {encode(row).encode() for row in read_rows(path) if row["method"] in methods}
    write_whole({path: b"".join(line + b"\n" for line in _lines(path) if line not in expired)})


def save_results(
    output: Path,
    question: Any,
    files: Mapping[str, bytes],
    replaceable: Mapping[str, bytes] | None = None,
) -> None:
    """Write files by their names under `output`, and say so if earlier ones had to be kept."""
    # In a checkout the committed results are there to be refreshed.
    folder = OutputFolder(output, question, trust_git=output.resolve() == DATA.parent.resolve())
    for name, path in folder.write(files, replaceable).items():
        if path != output / name:
            print(
                f"Kept {name}, which was edited or has other parameters, and wrote {path.name}.",
                file=sys.stderr,
            )
