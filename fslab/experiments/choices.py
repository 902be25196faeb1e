"""From what a user names (datasets, searches, a classifier) to the objects that a study needs."""

import copy
import importlib
import inspect
from collections.abc import Collection, Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import fslab
from fslab.datasets import MANIFEST
from fslab.experiments.study import LabelledTable, check_methods
from fslab.searches import Search


def _entries(given: Any) -> Iterator[tuple[str | None, Any]]:
    """The items of a list, or a lone item, each with its name where a mapping gives one."""
    if isinstance(given, Mapping) and "file" not in given:
        yield from given.items()
    elif isinstance(given, Collection) and not _is_one_entry(given):
        for item in given:
            yield from _entries(item)
    else:
        yield None, given


def _is_one_entry(given: Any) -> bool:
    is_table = isinstance(given, tuple) and len(given) == 2 and hasattr(given[0], "shape")
    return is_table or isinstance(given, str | Mapping) or hasattr(given, "shape")


def name_datasets(datasets: Any) -> tuple[list[str], dict[str, LabelledTable]]:
    """The datasets' names, and the user's own tables by name.

    An entry is a slug, `{"file": path, "target": column}` with any other option of `read_table`,
    or `{name: (X, y)}`.
    """
    names, tables = [], {}
    for name, entry in _entries(datasets):
        if isinstance(entry, str) and name is None:
            names.append(entry)
            continue
        if isinstance(entry, Mapping) and {"file", "target"} <= entry.keys():
            options = dict(entry)
            path = Path(options.pop("file")).expanduser()
            name = name or Path(path.name.removesuffix(".gz")).stem
            entry = fslab.read_table(path, **options)
        if not isinstance(entry, tuple | list) or len(entry) != 2:
            raise ValueError(
                "A dataset is a name, {file: mine.csv, target: y} or {name: (X, y)}, "
                f"not {entry!r:.100}."
            )
        name = name or "table"
        if name in MANIFEST.index:  # or the papers' printed numbers would be shown beside it
            name = f"{name} (yours)"
        names.append(name)
        tables[name] = _labelled_table(name, *entry)
    return names, tables


def _labelled_table(name: str, X: Any, y: Any) -> LabelledTable:
    table = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)
    labels = pd.Series(np.ravel(y))
    if len(table) != len(labels):
        raise ValueError(f"{name} has {len(table)} rows, but {len(labels)} labels.")
    if labels.dtype.kind == "f" and (labels % 1 > 0).any():
        raise ValueError(f"The target of {name} is continuous. The papers' protocols need classes.")
    return table.reset_index(drop=True), labels


def name_searches(methods: Any, known: Collection[str]) -> tuple[list[str], dict[str, Any]]:
    """The methods' names, and the user's own searches by name.

    An entry is a known name, `"module:Class"`, a search or its class, or `{name: any of those}`.
    """
    names, searches = [], {}
    for name, entry in _entries(methods):
        if isinstance(entry, str) and ":" not in entry and name is None:
            check_methods([entry], known)
            names.append(entry)
            continue
        prefix = ""
        if isinstance(entry, str):
            filters, plus, entry = entry.rpartition("+")  # as in "mkmc+module:Class"
            prefix, entry = filters + plus, import_object(entry)
        kind = entry if isinstance(entry, type) else type(entry)
        if not issubclass(kind, Search):
            raise TypeError(f"{kind.__name__} is not a subclass of fslab.searches.Search.")
        make_search(entry).check_settings()
        name = prefix + (name or kind.__name__)
        if name in known:
            raise ValueError(f"{name!r} is one of fslab's methods. Give yours another name.")
        names.append(name)
        searches[name] = entry
    return names, searches


def import_object(reference: str) -> Any:
    """What `"module:name"` stands for. A module is read again if it was edited meanwhile."""
    module_name, _, name = reference.partition(":")
    if not name.isidentifier() or module_name.endswith(".py") or "/" in module_name:
        raise ValueError(f"Write module:Class, without a folder or .py, not {reference!r}.")
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise ModuleNotFoundError(
            f"Cannot import {reference}. Put {module_name}.py in {Path.cwd()}, or on PYTHONPATH."
        ) from None
    if file := getattr(module, "__file__", None):
        source = Path(file).read_bytes()
        if vars(module).setdefault("__source_at_import__", source) != source:
            module = importlib.reload(module)
            vars(module)["__source_at_import__"] = source
    if not hasattr(module, name):
        raise ImportError(f"The module {module_name} has no {name}.")
    return getattr(module, name)


def make_search(search: Any, **scale: int) -> Search:
    """A fresh search. A class gets those of `scale` that it takes; an object keeps its settings."""
    if not isinstance(search, type):
        return copy.deepcopy(search)
    taken = inspect.signature(search).parameters
    return search(**{name: value for name, value in scale.items() if name in taken})


def scoring_settings(classifier: Any, k: int, beta: float, usual: str) -> dict[str, Any]:
    """The settings that differ from a paper's, whose classifier is `usual`.

    The others are left out, so that the paper's committed runs still match.
    """
    if not isinstance(k, Integral) or k < 1:
        raise ValueError(f"k must be a whole number of at least 1, not {k!r}.")
    if not 0 <= beta <= 1:
        raise ValueError(f"beta must be from 0 to 1, not {beta!r}.")
    if isinstance(classifier, str) and ":" in classifier:
        classifier = import_object(classifier)
    if isinstance(classifier, type):
        classifier = classifier()
    is_estimator = hasattr(classifier, "__sklearn_tags__")
    if not (is_classifier(classifier) if is_estimator else classifier in ("knn", "svm")):
        raise ValueError(
            f"classifier must be 'knn', 'svm', 'module:Class' or a classifier, not {classifier!r}."
        )
    if k != 5 and classifier != "knn":
        raise ValueError(f"k={k} is the number of neighbours, so it needs classifier='knn'.")
    given = {"model": classifier, "k": int(k), "beta": float(beta)}
    papers = {"model": usual, "k": 5, "beta": 0.01}
    return {name: value for name, value in given.items() if value != papers[name]}


def make_classifier(model: Any, k: int, seed: int) -> Any:
    """A fresh classifier. One that draws at random, and has no seed of its own, gets `seed`."""
    if isinstance(model, str):
        return KNeighborsClassifier(k) if model == "knn" else SVC()
    settings = model.get_params()
    unseeded = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    return copy.deepcopy(model).set_params(**dict.fromkeys(unseeded, seed))
