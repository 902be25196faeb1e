"""The linear family's path, by projection (Piironen, Paasiniemi and Vehtari 2020).

A regularised *reference* model is fitted on all columns. Units are then added one at a time, each
the one that best helps to imitate the reference's fit, which has less noise than the target. A
prefix is judged by the family's own model, refitted on it. See docs/linear.md.
"""

from fslab.filters.projection.path import linear_path

__all__ = ["linear_path"]
