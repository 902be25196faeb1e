"""Fast feature selection with scores you can trust."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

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
    "select": "evaluation.selection",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:  # the same names, for editors
    from fslab import datasets as datasets
    from fslab import searches as searches
    from fslab.datasets import load_dataset as load_dataset
    from fslab.evaluation.comparison import compare as compare
    from fslab.evaluation.selection import select as select
    from fslab.scoring.scorer import SubsetScorer as SubsetScorer
    from fslab.selectors.chain import TMKMCRIGWO as TMKMCRIGWO
    from fslab.selectors.filters import MKMC as MKMC
    from fslab.selectors.filters import MRMR as MRMR
    from fslab.selectors.filters import ReliefF as ReliefF
    from fslab.selectors.filters import fisher_score as fisher_score
    from fslab.selectors.filters import kendall_score as kendall_score
    from fslab.selectors.wrapper import WrapperSelector as WrapperSelector
    from fslab.tables import read_table as read_table


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"fslab.{_HOMES[name]}"), name)
    if name.isidentifier() and not name.startswith("_") and find_spec(f"fslab.{name}"):
        return import_module(f"fslab.{name}")
    raise AttributeError(f"module 'fslab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
