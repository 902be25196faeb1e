"""The path of the family "trees"."""

from fslab.filters.boosting.path import trees_path

__all__ = ["trees_path"]
