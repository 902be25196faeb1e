"""The default search."""

from fslab.searches.sequential import Forward


class Auto(Forward):
    """Forward search."""
