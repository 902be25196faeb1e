"""Rankings by boosted trees."""

from fslab.filters.boosting.order import gain_order
from fslab.filters.boosting.path import trees_path

__all__ = ["gain_order", "trees_path"]
