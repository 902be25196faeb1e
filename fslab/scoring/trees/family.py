"""The model behind "trees"."""

from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

# Smaller trees than scikit-learn's, as most tables are small. A search's path tunes some of these.
DEFAULTS: dict[str, Any] = {
    "learning_rate": 0.125,
    "max_iter": 80,
    "max_leaf_nodes": 8,
    "min_samples_leaf": 5,
    "l2_regularization": 5.0,
    "max_bins": 63,
    "early_stopping": False,  # it would hold out random rows, which makes their order matter
    "random_state": 0,  # past 200,000 rows, the bins come from a sample
}


def steps(classify: bool, **settings: Any) -> list:
    """The steps after `TableEncoder`. The trees take gaps as they are, and need no scaling."""
    model = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    return [model(**DEFAULTS | settings)]
