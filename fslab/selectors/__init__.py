"""scikit-learn estimators: validation, names and defaults."""
