"""What screening finds."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fslab.evaluation.screening.holdout import Holdout
from fslab.evaluation.screening.leaks import Leak


class Doubt(NamedTuple):
    """A column by which rows may be related, and whether it would then stay a candidate.

    `holdout` has the folds for that case, which allow for the earlier doubts too.
    """

    column: str
    option: str  # "groups" or "time"
    reason: str
    holdout: Holdout
    stays: bool


@dataclass
class Screening:
    """What was found. Rows are numbered as in the table, and `order` sorts them by content."""

    order: np.ndarray
    holdout: Holdout = field(default_factory=Holdout)
    group_columns: list[str] = field(default_factory=list)
    time: str | None = None
    set_aside: dict[str, str] = field(default_factory=dict)
    doubts: list[Doubt] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def groups(self) -> np.ndarray | None:
        return next(iter(self.holdout.groups), None)

    @property
    def grouped_by(self) -> str | None:
        return next(iter(self.group_columns), None)

    @property
    def giveaways(self) -> list[str]:
        return [name for leak in self.leaks for name in leak.columns]
