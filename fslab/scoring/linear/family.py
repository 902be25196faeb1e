"""The family "linear": ridge or logistic regression."""

from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler


def steps(classify: bool) -> list:
    model = LogisticRegression(max_iter=1000) if classify else Ridge()
    return [SimpleImputer(keep_empty_features=True), StandardScaler(), model]
