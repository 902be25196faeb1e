"""The compiled linear models."""
