"""What a study is: a function, named runs and settings; and what identifies their results."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from fslab.datasets import SHIPPED, load_dataset
from fslab.experiments.fingerprint import Fingerprint
from fslab.paths import PACKAGE

LabelledTable = tuple[pd.DataFrame, pd.Series]
Row = dict[str, Any]

_read_once = cache(load_dataset)  # parsing a microarray takes longer than most runs


def digest(*parts: Any) -> str:
    """Sixteen hexadecimal digits that identify JSON values, the same in every process."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def data_digest(X: pd.DataFrame, y: pd.Series) -> str:
    """Identify a dataset by its names and values, whichever dtypes hold them."""
    numbers = X.select_dtypes("number")
    values = hashlib.sha256(numbers.to_numpy(float).tobytes()).hexdigest()
    text = X.select_dtypes(exclude="number").to_csv(index=False, lineterminator="\n")
    return digest(list(map(str, X.columns)), values, text, list(map(str, y)))


def _algorithms_digest() -> str:
    """Identify the libraries, the protocols, and all of fslab outside `experiments/`."""
    experiments = PACKAGE / "experiments"
    files = {*PACKAGE.rglob("*.py")} - {*experiments.rglob("*.py")}
    files |= {*experiments.glob("protocols/*.py")}
    libraries = ("llvmlite", "numba", "numpy", "pandas", "scikit-learn", "scipy")
    return digest(_texts(files), [version(name) for name in libraries])


def _texts(files: Iterable[Path]) -> list[str]:
    return [file.read_text("utf-8") for file in sorted(files, key=Path.as_posix)]


# Taken at import: a file edited later is not the code that this process runs.
ALGORITHMS_DIGEST = _algorithms_digest()
EXPERIMENTS_DIGEST = digest(_texts(PACKAGE.glob("experiments/**/*.py")))


@dataclass(frozen=True)
class Run:
    """The names of one run. Its seeds come from them, so that it can be recomputed alone."""

    dataset: str
    method: str
    repetition: int
    study_seed: int = 0

    @property
    def seed(self) -> int:
        """For the method's own random choices."""
        return int(digest(self.study_seed, self.dataset, self.repetition, self.method)[:8], 16)

    @property
    def split_seed(self) -> int:
        """For the split. All methods share it, so that they are compared in pairs."""
        return int(digest(self.study_seed, self.dataset, self.repetition)[:8], 16)

    def __str__(self) -> str:
        return f"{self.method} on {self.dataset}, repetition {self.repetition}"


def grid(
    datasets: Iterable[str], methods: Iterable[str], repetitions: int, seed: int = 0
) -> list[Run]:
    """Every method on every dataset, `repetitions` times."""
    return [Run(*names, seed) for names in product(datasets, methods, range(repetitions))]


def check_methods(methods: Iterable[str], known: Collection[str]) -> None:
    """Refuse a misspelt method before any run starts."""
    for method in methods:
        if method not in known:
            raise ValueError(f"Unknown method {method!r}. Choose from: {', '.join(known)}.")


@dataclass(frozen=True)
class Study:
    """Runs that one function computes under the same settings.

    Parameters
    ----------
    name : names the study's file of runs, `<name>.jsonl`. Studies may share a file.
    function : `function(X, y, run, **settings)` returns a dict of JSON or NumPy values. It takes
        all randomness from `run.seed` and `run.split_seed`, and leaves X and y as they are.
    runs : usually a `grid`. Variants of a method are methods with other names.
    settings : JSON values or objects. A saved run is reused only under equal settings and data.
    data : your own `(X, y)` by name. Any other name goes to `load_dataset`.
    searches : your own searches, by method. `function` gets one as the keyword `search`, and an
        edit to it expires the runs of that method alone.
    """

    name: str
    function: Callable[..., Row]
    runs: Sequence[Run]
    settings: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, LabelledTable] = field(default_factory=dict)
    searches: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.runs:
            raise ValueError("A study needs at least one dataset, one method and one repetition.")
        if len(set(self.runs)) < len(self.runs):
            raise ValueError("A dataset or a method is named twice.")

    def load(self, dataset: str) -> LabelledTable:
        if dataset in self.data:
            return self.data[dataset]
        X, y = _read_once(dataset) if dataset in SHIPPED else load_dataset(dataset)
        return X.copy(), y.copy()

    def arguments(self, method: str) -> dict[str, Any]:
        """The keywords with which `function` is called for this method."""
        own = {"search": self.searches[method]} if method in self.searches else {}
        return {**self.settings, **own}

    def describe(self, run: Run) -> Row:
        """The fields that say which run a row holds."""
        return {
            "dataset": run.dataset,
            "method": run.method,
            "repetition": run.repetition,
            "seed": run.study_seed,
            "settings": dict(self._described[run.method]),
        }

    @cached_property
    def _described(self) -> dict[str, Row]:
        return {
            method: {name: _as_json(value) for name, value in self.arguments(method).items()}
            for method in {run.method for run in self.runs}
        }

    def source_digest(self) -> str:
        """Identify the algorithms, and the function with all that it reaches."""
        return digest(ALGORITHMS_DIGEST, Fingerprint(self.function).digest)


def _as_json(value: Any) -> Any:
    """A JSON value as it is, and any other by its fingerprint."""
    try:
        json.dumps(value)
    except TypeError:
        return f"{getattr(value, '__name__', type(value).__name__)} {Fingerprint(value).digest}"
    return value
