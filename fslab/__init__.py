"""Fast feature selection with scores you can trust."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that `import fslab` and `fslab --help` do not wait for numba.
_HOMES = {
    "MKMC": "selectors.filters",
    "MRMR": "selectors.filters",
    "ReliefF": "selectors.filters",
    "SubsetScorer": "scoring.scorer",
    "TMKMCRIGWO": "selectors.chain",
    "WrapperSelector": "selectors.wrapper",
    "compare": "evaluation.comparison",
    "fisher_score": "selectors.filters",
    "kendall_score": "selectors.filters",
    "load_dataset": "datasets",
    "read_table": "tables",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fslab' has no attribute {name!r}")
    return getattr(import_module(f"fslab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
