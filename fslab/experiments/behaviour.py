"""A look inside paper B's method: its filter's two measures, and what IGWO draws as it runs."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from fslab.datasets import load_dataset
from fslab.experiments.protocols import paper_b
from fslab.experiments.study import Run
from fslab.filters.greedy import cramers_v
from fslab.filters.states import three_states
from fslab.objective import Objective
from fslab.searches import IGWO
from fslab.selectors.filters import kendall_score


def illustration(seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """100 generated rows: a strong column, a noisy copy of it, a weaker one, and two of noise."""
    rng = np.random.default_rng(seed)
    label, noise = rng.integers(0, 2, 100), rng.normal(size=(5, 100))
    strong = 2 * label + noise[0]
    columns = {"strong": strong, "copy": strong + noise[1] / 2, "weaker": 1.2 * label + noise[2]}
    X = pd.DataFrame(columns | {"noise 1": noise[3], "noise 2": noise[4]})
    return X, pd.Series(label, name="label")


def kendall_matrix(X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """Absolute tau-b of each column with each other, and with the label."""
    targets = pd.concat([X, y], axis=1)
    return pd.DataFrame({name: kendall_score(X, targets[name]) for name in targets}, X.columns)


def redundancy_matrix(X: pd.DataFrame) -> pd.DataFrame:
    """Cramér's V between each two columns, on the three states that MKMC uses."""
    is_state = np.eye(3, dtype=np.int64)[three_states(X.to_numpy())]
    tables = np.ascontiguousarray(np.einsum("nia,njb->iabj", is_state, is_state))
    return pd.DataFrame([cramers_v(row) for row in tables], X.columns, X.columns)


class _TracedIGWO(IGWO):
    """IGWO, unchanged, with a note of what its formulas return at each iteration."""

    def run(self, objective: Objective, rng: np.random.Generator) -> None:
        self.notes: dict[int, dict[str, Any]] = defaultdict(dict)
        super().run(objective, rng)

    def _note(self, t: int, name: str, value: Any) -> Any:
        self.now, self.notes[t][name] = t, value
        return value

    def random_factor(self, t: int, T: int, u: float) -> float:  # type: ignore[override]
        return self._note(t, "a", super().random_factor(t, T, u))

    def oscillating_threshold(self, t: int, T: int, u: float) -> float:  # type: ignore[override]
        return self._note(t, "r", super().oscillating_threshold(t, T, u))

    def size_weight(self, t: int, T: int, final: float) -> float:  # type: ignore[override]
        return self._note(t, "weight of LEN", super().size_weight(t, T, final))

    def disturbance(self, positions: np.ndarray, scale: float) -> np.ndarray:  # type: ignore[override]
        amounts = super().disturbance(positions, scale)
        self.notes[self.now] |= {"R": scale, "Q": amounts.mean()}
        self.notes[self.now - 1]["position"] = positions[0]  # as it was last judged
        return amounts


def trace(run: Run, agents: int, iterations: int) -> pd.DataFrame:
    """Repeat a run of an IGWO method, with a row for each iteration.

    The columns are a, r, R, the wolves' mean Q, the weight of LEN, the first wolf's position
    (where Q was drawn from it), and the best ACC so far.
    """
    search = _TracedIGWO(agents, iterations)
    chain = paper_b.selector(run.method).set_params(search=search)
    paper_b.fit(*load_dataset(run.dataset), run, chain)
    notes = pd.DataFrame.from_dict(search.notes, orient="index").sort_index()
    return notes.assign(ACC=chain.score_history_).rename_axis("iteration")
