import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from fslab.scoring.backend import Need, Request, carry_on
from fslab.scoring.folds import Preparation, make_folds
from fslab.scoring.knn import KnnKernel


def kernel_of(model, X, y, splits, scaler=None, need=Need.PREDICTIONS):
    classes = np.unique(y) if is_classifier(model) else None
    request = Request(model, Preparation(True, True, scaler), need, y.astype(float), classes, None)
    assert KnnKernel.serves(request)
    labels = np.zeros(len(y)) if classes is None else y
    return KnnKernel(request, make_folds(X, labels, splits, request.preparation))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    ("kind", "need"),
    [
        (KNeighborsClassifier, Need.PREDICTIONS),
        (KNeighborsClassifier, Need.PROBABILITIES),
        (KNeighborsRegressor, Need.PREDICTIONS),
    ],
)
def test_answers_as_scikit_learn(kind, need, weights):
    X, y = make_classification(203, 8, n_informative=5, n_classes=3, random_state=0)
    model, splits = kind(weights=weights), list(KFold(3).split(X))
    found = kernel_of(model, X, y, splits, MinMaxScaler(), need)(np.ones((1, 8), bool), carry_on)
    pipeline = make_pipeline(MinMaxScaler(), model)
    parts = [getattr(clone(pipeline).fit(X[a], y[a]), need.value)(X[b]) for a, b in splits]
    expected = np.concatenate(parts).reshape(len(y), -1).T
    assert found[0] == pytest.approx(expected, abs=1e-9 if weights == "distance" else 0, rel=0)
