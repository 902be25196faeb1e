"""The family "trees": histogram gradient boosting."""

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor


def steps(classify: bool) -> list:
    kind = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    return [kind(early_stopping=False, random_state=0)]
