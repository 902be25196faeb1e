"""Scores of single columns. Each takes finite numbers `X` (n, d) and integer classes `labels`."""
