"""Which format a file has, how to unpack it, and how large it may be."""

import bz2
import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from fslab.tables.words import listing

MAX_BYTES = 500_000_000
MAX_CELLS = 20_000_000
MAX_COLUMNS = 1_000_000
MAX_LINE = 20_000_000  # bytes
CHUNK = 1 << 20

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
TYPED = {".parquet", ".pq", ".arff", ".dta"}
_NOT_READ = {
    "an SPSS file": ".sav .zsav .por",
    "a SAS file": ".sas7bdat .xpt",
    "an R data file": ".rds .rda .rdata",
    "a MATLAB file": ".mat",
    "a NumPy file": ".npy .npz",
    "a pickle": ".pkl .pickle .joblib",
    "an HDF5 or NetCDF file": ".h5 .hdf5 .hdf .h5ad .nc",
    "a Feather, ORC or Avro file": ".feather .arrow .orc .avro",
    "JSON": ".json .jsonl .ndjson .ipynb",
    "XML or HTML": ".xml .html .htm",
    "an SVMlight file": ".libsvm .svmlight",
    "a database": ".db .sqlite .sqlite3 .duckdb .mdb .accdb .dbf",
    "an Apple Numbers file": ".numbers",
    "a document": ".pdf .doc .docx .odt .rtf .pptx",
    "a picture": ".png .jpg .jpeg .tif .tiff",
    "a tar, 7z or RAR archive": ".tar .tgz .7z .rar",
}
# How files begin that are not the text which their name promises.
_MISNAMED = {
    b"PK\x03\x04": "a workbook or a ZIP archive. End its name in .xlsx or .zip",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. End its name in .xls",
    b"\x1f\x8b": "compressed. Add .gz to its name",
    b"PAR1\x15": "Parquet. End its name in .parquet",
    b"<stata_dta>": "a Stata file. End its name in .dta",
    b"%PDF-": "a PDF document, which fslab does not read",
    b"SQLite format 3": "a database, which fslab does not read",
    b'{"': "JSON, which fslab does not read",
    b"[{": "JSON, which fslab does not read",
    b"<?xml": "XML, which fslab does not read",
    b"<html": "HTML, which fslab does not read",
    b"<!DOCTYPE": "HTML, which fslab does not read",
}
_UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
}
_DAMAGED = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass
class File:
    """A file that has been read through once, unpacked, and found to be within the limits."""

    name: str
    stem: str
    suffix: str  # of the format, beneath any compression
    open: Callable[[], Any]  # a new stream of its unpacked bytes
    digest: str = ""
    n_lines: int = 0
    longest_line: int = 0  # in bytes, rounded down to whole chunks
    head: bytes = b""
    accented: bytes = b""  # the first chunk that is not ASCII

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()


def open_file(path: Path) -> File:
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name one file in it.")
    size = path.stat().st_size
    if path.is_file() and not size:
        raise ValueError("The file is empty.")
    limit(size, MAX_BYTES, "bytes")
    inner, opener = _unpack(path)
    file = File(path.name, inner.stem, inner.suffix.lower(), opener)
    for what, suffixes in _NOT_READ.items():
        if file.suffix in suffixes.split():
            raise ValueError(
                f"{path.name} is {what}, which fslab does not read. "
                "Save the table as CSV, Excel, Parquet, ARFF or Stata."
            )
    with file.open() as stream:
        try:
            _survey(file, stream)
        except _DAMAGED as error:
            raise ValueError(f"Cannot read {path.name}: {error}") from None
    for start, what in _MISNAMED.items():
        if file.head.startswith(start) and file.suffix not in WORKBOOKS | TYPED:
            raise ValueError(f"{path.name} is not text with columns, but {what}.")
    return file


def limit(amount: int, most: int, unit: str) -> None:
    if amount > most:
        raise ValueError(
            f"The file has about {amount:,} {unit}, and the limit is {most:,}. "
            "Save a part of it, or load it yourself and pass the frame to fslab.select."
        )


def _unpack(path: Path) -> tuple[Path, Callable[[], Any]]:
    """The name beneath any compression, and a way to open the bytes there."""
    suffix = path.suffix.lower()
    if suffix in _UNPACKERS:
        return Path(path.stem), partial(_UNPACKERS[suffix], path)
    if suffix == ".zip":
        member = _only_member(path)
        return Path(member), partial(_open_member, path, member)
    if path.is_file():
        return path, partial(path.open, "rb")
    with path.open("rb") as pipe:  # it can be read only once
        return path, partial(io.BytesIO, pipe.read(MAX_BYTES + 1))


def _only_member(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            # macOS adds hidden files of its own.
            names = [n for n in archive.namelist() if n[-1] != "/" and Path(n).name[0] != "."]
            if len(names) != 1:
                raise ValueError(
                    f"{path.name} holds {len(names)} files ({listing(names)}). Unpack the table."
                )
            archive.open(names[0]).close()  # it may be encrypted
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise ValueError(f"Cannot read {path.name}: {error}") from None
    return names[0]


def _open_member(path: Path, member: str) -> Any:
    with zipfile.ZipFile(path) as archive:
        return archive.open(member)


def _survey(file: File, stream: Any) -> None:
    digest = hashlib.sha256()
    size = unbroken = 0
    while chunk := stream.read(CHUNK):
        size += len(chunk)
        limit(size, MAX_BYTES, "bytes once unpacked")
        digest.update(chunk)
        n_lines = chunk.count(b"\n") or chunk.count(b"\r")
        unbroken = 0 if n_lines else unbroken + len(chunk)
        file.n_lines += n_lines
        file.longest_line = max(file.longest_line, unbroken)
        file.head = file.head or chunk[:1000]
        if not file.accented and not chunk.isascii():
            file.accented = chunk
    file.digest = digest.hexdigest()
