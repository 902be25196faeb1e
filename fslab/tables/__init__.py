"""A user's file as features and a target: `files` reads, `layout` finds, `cells` interprets."""

from fslab.tables.table import Table, load_table, read_table

__all__ = ["Table", "load_table", "read_table"]
