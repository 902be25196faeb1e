"""What a study is: a function, named runs and settings; and what identifies their results."""

import hashlib
import inspect
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import product
from typing import Any

import pandas as pd

import fslab
from fslab.paths import PACKAGE

Dataset = tuple[pd.DataFrame, pd.Series]
Row = dict[str, Any]

_ALGORITHMS = (
    *("scoring", "objective", "searches", "filters", "selectors", "evaluation"),
    *("limits", "datasets", "simd", "jit", "experiments/protocols"),
)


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
    patterns = [name + ending for name in _ALGORITHMS for ending in (".py", "/**/*.py")]
    files = sorted(file for pattern in patterns for file in PACKAGE.glob(pattern))
    libraries = [version(name) for name in ("numba", "numpy", "scikit-learn")]
    return digest([file.read_text("utf-8") for file in files], libraries)


# Taken at import: a file edited later is not the code that this process runs.
ALGORITHMS_DIGEST = _algorithms_digest()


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
    settings : JSON values. A saved run is reused only under equal settings and data.
    data : your own `(X, y)` by name. Any other name goes to `load_dataset`.
    """

    name: str
    function: Callable[..., Row]
    runs: Sequence[Run]
    settings: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Dataset] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.runs:
            raise ValueError("A study needs at least one dataset, one method and one repetition.")
        if len(set(self.runs)) < len(self.runs):
            raise ValueError("A dataset or a method is named twice.")

    def load(self, dataset: str) -> Dataset:
        return self.data[dataset] if dataset in self.data else fslab.load_dataset(dataset)

    def describe(self, run: Run) -> Row:
        """The fields that say which run a row holds."""
        return {
            "dataset": run.dataset,
            "method": run.method,
            "repetition": run.repetition,
            "seed": run.study_seed,
            "settings": dict(self.settings),
        }

    def source_digest(self) -> str:
        """Identify the algorithms, and the function with the module that holds it."""
        module = inspect.getmodule(self.function)
        holder = module if module and hasattr(module, "__file__") else self.function  # in a cell
        return digest(ALGORITHMS_DIGEST, self.function.__qualname__, inspect.getsource(holder))
