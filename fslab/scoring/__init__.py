"""From subsets of columns to cross-validated scores."""
