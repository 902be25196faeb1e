"""The values that a search's settings may take. Each class lists its own in `allowed`."""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np


class Allowed(Protocol):
    """A set of values, which `str` describes."""

    def __contains__(self, value: Any) -> bool: ...


@dataclass(frozen=True)
class Number:
    """A finite number from `least` to `most`."""

    least: float
    most: float = inf

    def __contains__(self, value: Any) -> bool:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        return is_number and self.least <= value <= self.most and isfinite(value)

    def __str__(self) -> str:
        if self.most == inf:
            return f"a number of at least {self.least}"
        return f"a number from {self.least} to {self.most}"


class Whole(Number):
    def __contains__(self, value: Any) -> bool:
        return isinstance(value, Integral) and super().__contains__(value)

    def __str__(self) -> str:
        return super().__str__().replace("number", "whole number")


@dataclass(frozen=True)
class OneOf:
    choices: Collection[Any]

    def __contains__(self, value: Any) -> bool:
        return np.ndim(value) == 0 and value in tuple(self.choices)

    def __str__(self) -> str:
        return f"one of {', '.join(map(repr, self.choices))}"


PROBABILITY = Number(0, 1)
SWITCH = OneOf((True, False))
