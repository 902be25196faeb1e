"""What every reader is asked, and what it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fslab.tables.words import find_column


@dataclass
class Request:
    """The arguments of `read_table`, and the notes that the user will get back."""

    target: str
    sheet: str | None
    sep: str | None
    encoding: str | None
    decimal: str | None
    header: bool
    transpose: bool
    missing: list[str]
    drop: list[str]
    text: list[str]
    notes: list[str] = field(default_factory=list, repr=False)

    def options(self) -> dict[str, Any]:
        """Those that are not at their defaults."""
        given = {name: value for name, value in vars(self).items() if value}
        for name in ("target", "notes", "header"):
            given.pop(name, None)
        return given if self.header else given | {"header": False}

    def settle_names(self, names: list[str]) -> None:
        """Spell the target and the other columns that the user named as the table does."""
        self.target = find_column(self.target, names)
        self.drop = [find_column(name, names) for name in self.drop]
        self.text = [find_column(name, names) for name in self.text]
        if self.target in self.drop:
            raise ValueError(f"The target {self.target!r} cannot be dropped.")
        if len(names) - len(set(self.drop)) < 2:
            raise ValueError(f"There is no column besides the target {self.target!r}.")


@dataclass
class Contents:
    """Every row of data, labelled or not, and the way back to the user's own cells."""

    frame: pd.DataFrame  # without the dropped columns
    names: list[str]  # with them
    suffix: str
    write: Callable[[Sequence[int]], bytes]  # takes positions in `names`
    place: Callable[[int], str]
    no_labels: Sequence[str] = ()  # how the gaps in the target are spelt


@dataclass
class Stored:
    """A table whose columns have types already, as its library gives it."""

    frame: pd.DataFrame
    suffix: str
    write: Callable[[Sequence[int]], bytes]  # takes positions in `frame`
