"""The compiled boosted trees."""
