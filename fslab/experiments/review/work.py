"""Paper B's Table 7: how each method's work grows, and how much of it our runs needed."""

import pandas as pd

from fslab.experiments.protocols.paper_b import parts
from fslab.selectors.chain import stage_size

GREEDY = ("mrmr", "mkmc")


def order(method: str) -> str:
    """The order of a method's cost, for n rows, N columns and K candidates.

    P agents search for T iterations, and one cross-validation of the SVM costs S.
    """
    terms, columns = [], "N"
    for name in parts(method)[0]:
        # A greedy filter compares each pick with every column, and ReliefF each two rows.
        terms.append(f"nK{columns}" if name in GREEDY else f"n²{columns}")
        if name == "mkmc":
            terms.append(f"n log(n) {columns}")  # Kendall's tau sorts each column
        columns = "K"
    return f"O({' + '.join([*terms, 'TPS'])})"


def column_pairs(method: str, width: int, candidates: int, rank_all: bool = False) -> int:
    """How many pairs of columns the filters compare. With `rank_all`, mRMR does not stop at K."""
    filters, total = parts(method)[0], 0
    for done, name in enumerate(filters, 1):
        size = min(stage_size(candidates, len(filters) - done), width)
        if name in GREEDY:
            picks = width if rank_all and name == "mrmr" else size
            total += picks * width - picks * (picks + 1) // 2
        width = size
    return total


def with_pairs(results: pd.DataFrame, rank_all: bool = False) -> pd.DataFrame:
    sizes = results[["method", "width", "candidates"]].itertuples(index=False)
    return results.assign(pairs=[column_pairs(name, dim, k, rank_all) for name, dim, k in sizes])


def table7(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each method: its order, and the mean work of a run."""
    means = with_pairs(results).groupby("method", sort=False)[["pairs", "evaluations"]].mean()
    means.columns = ["pairs of columns compared", "distinct subsets scored"]
    return means.round().astype(int).assign(order=means.index.map(order)).iloc[:, [2, 0, 1]]
