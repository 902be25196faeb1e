"""Find what would make a held-out score flatter: related rows, identifiers and leaks."""

from fslab.evaluation.screening.candidates import MIN_GROUPS
from fslab.evaluation.screening.holdout import Holdout
from fslab.evaluation.screening.leaks import Leak
from fslab.evaluation.screening.result import Doubt, Screening
from fslab.evaluation.screening.screen import screen

__all__ = ["MIN_GROUPS", "Doubt", "Holdout", "Leak", "Screening", "screen"]
