"""The family "linear": ridge or logistic regression."""

from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler


def steps(classify: bool, penalty: float = 1.0) -> list:
    """`penalty` is the L2 penalty on the standardised columns."""
    model = LogisticRegression(alpha=penalty, max_iter=1000) if classify else Ridge(penalty)
    return [SimpleImputer(keep_empty_features=True), StandardScaler(), model]
