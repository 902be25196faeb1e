"""Held-out scores: `compare` for any selectors, and the pipeline behind `fslab select`."""
