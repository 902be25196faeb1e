"""Reading a large CSV and writing ten columns back, beside pandas.read_csv.

    python benchmarks/files.py [NAME ...]

Each reading runs in a process of its own. Memory is the peak above that after the imports.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fslab.tables import load_table

# rows, columns, decimals, and how many of the columns are quoted text
TABLES = {
    "short": (20_000, 50, None, 0),
    "long": (200_000, 50, None, 0),
    "long-rounded": (200_000, 50, 3, 0),
    "long-text": (200_000, 50, 3, 10),
    "narrow": (300, 5_000, None, 0),
    "wide": (300, 50_000, None, 0),
    "wide-rounded": (300, 50_000, 3, 0),
}


def write_table(path, n_rows, n_columns, decimals, n_text):
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(",".join([*(f"x{j}" for j in range(n_columns - 1)), "y"]).encode())
        for rows in np.array_split(np.arange(n_rows), 50):
            values = rng.normal(0, 10, len(rows) * n_columns)
            cells = pa.array(values if decimals is None else values.round(decimals)).cast("string")
            cells = np.array(cells).reshape(len(rows), n_columns)
            cells[:, :n_text] = rng.choice(
                ['"north"', '"south"', '"far east"'], (len(rows), n_text)
            )
            file.write("".join("\n" + ",".join(row) for row in cells.tolist()).encode())


def peak_megabytes():
    """A child inherits its parent's peak, so the parent leaves all large work to children."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(reader, path):
    before, start = peak_megabytes(), time.process_time()
    if reader == "fslab":
        table = load_table(path, "y")
        read = time.process_time()
        table.reduced(table.columns[-10:])
    else:
        frame = pd.read_csv(path)
        read = time.process_time()
        frame.iloc[:, -10:].to_csv(index=False)
    print(read - start, time.process_time() - read, peak_megabytes() - before)


def child(*arguments):
    return subprocess.check_output([sys.executable, __file__, *map(str, arguments)], text=True)


def main(names):
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name in names or TABLES:
            child("--write", name, path)
            for reader in ("fslab", "pandas"):
                figures = map(float, child("--measure", reader, path).split())
                rows[name, reader] = [path.stat().st_size / 1e6, *figures]
    columns = ["file MB", "read s", "write s", "peak MB"]
    print(pd.DataFrame(rows, columns).T.round(1).to_string())


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", name, path]:
            write_table(Path(path), *TABLES[name])
        case ["--measure", reader, path]:
            measure(reader, path)
        case names:
            main(names)
