"""The two papers' datasets. `data/manifest.csv` has each one's credit, licence and oddities."""

import hashlib
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from platformdirs import user_cache_dir

from fslab.paths import DATA
from fslab.problem.columns import check_table, column_kinds
from fslab.problem.encoding import Coder

MANIFEST = pd.read_csv(DATA / "manifest.csv", index_col="slug", keep_default_na=False)
SHIPPED = tuple(MANIFEST.index[MANIFEST["git_blob"] == ""])
PAPER_A = (
    *("zoo", "wine", "ionosphere", "waveform", "breast_ew", "breastcancer", "congress"),
    *("exactly", "exactly2", "heart", "krvskp", "m_of_n", "sonar", "spect", "tic_tac_toe"),
    *("lymphography", "dermatology", "echocardiogram", "hepatitis", "lung_cancer"),
)
PAPER_B = (
    *("automobile", "breastcancer", "bupa", "german", "glass", "heart", "ionosphere"),
    *("parkinsons", "sonar", "spectf", "thyroid", "zoo"),
    *("dlbcl", "leukemia1", "leukemia2", "srbct", "brain_tumor1", "gla180", "gli85"),
    "leukemia_golub",
)


def load_dataset(slug: str) -> tuple[pd.DataFrame, pd.Series]:
    """The columns and the classes of a dataset, without its unlabelled rows.

    Text stays text and gaps are NaN. A dataset that is not in `SHIPPED` is downloaded once,
    into the folder that `FSLAB_DATA` names or else the user's cache.
    """
    path = _path(slug)
    if slug not in SHIPPED:
        _fetch(path, MANIFEST.at[slug, "source"], MANIFEST.at[slug, "git_blob"])
    table = _read_mat(path) if path.suffix == ".mat" else pd.read_csv(path)
    if slug == "parkinsons":
        table = table.drop(columns="name").rename(columns={"status": "class"})
    # The copy joins the columns into blocks, without which a wide table is slow to use.
    table = table.copy().dropna(subset="class").reset_index(drop=True)
    y = table.pop("class")
    return table, y.astype(np.int64) if pd.api.types.is_numeric_dtype(y) else y


def is_available(slug: str) -> bool:
    """Whether `load_dataset(slug)` can do without the network."""
    return _path(slug).is_file()


def as_numbers(X: Any) -> np.ndarray:
    """`X` as float64, with each text column coded 0, 1, ... in sorted order. Gaps stay NaN."""
    table = check_table(X)
    return np.array(Coder(table, column_kinds(table))(table), order="C")


def _path(slug: str) -> Path:
    if slug not in MANIFEST.index:
        raise ValueError(f"Unknown dataset {slug!r}. Choose from: {', '.join(MANIFEST.index)}.")
    folder = DATA if slug in SHIPPED else os.environ.get("FSLAB_DATA") or user_cache_dir("fslab")
    return Path(folder).expanduser() / MANIFEST.at[slug, "file"]


def _fetch(path: Path, url: str, blob: str) -> None:
    """Download `url` to `path` unless it is there, and check it either way."""
    import pooch  # slow to import, and seldom needed

    def download(url: str, temporary: str, store: pooch.Pooch) -> None:
        try:
            pooch.HTTPDownloader()(url, temporary, store)
        except OSError as error:
            raise OSError(
                f"Could not download {url} ({error}). You can save it as {path} yourself."
            ) from error
        if _git_blob(Path(temporary)) != blob:
            raise OSError(f"The download of {url} has the wrong checksum, and was discarded.")

    # pooch knows no git checksums, so `download` checks before pooch moves the file into place.
    store = pooch.create(path.parent, "", registry={path.name: None}, urls={path.name: url})
    store.fetch(path.name, downloader=download)
    if _git_blob(path) != blob:
        raise OSError(f"{path} has the wrong checksum. Remove it to download it again.")


def _git_blob(path: Path) -> str:
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def _read_mat(path: Path) -> pd.DataFrame:
    """A file of the scikit-feature collection: a matrix X, and classes Y."""
    from scipy.io import loadmat

    content = loadmat(path)
    values = np.column_stack([content["X"], content["Y"].ravel()]).astype(np.float64)
    return pd.DataFrame(values, columns=[*(f"f{j}" for j in range(1, values.shape[1])), "class"])
