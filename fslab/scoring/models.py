"""The model families, and how fslab reads and fits a user's own model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.validation import has_fit_parameter

from fslab.problem.columns import Cells
from fslab.problem.encoding import TableEncoder
from fslab.scoring.folds import Preparation
from fslab.scoring.linear import family as linear
from fslab.scoring.trees import family as trees


def _knn_steps(classify: bool) -> list:
    model = KNeighborsClassifier() if classify else KNeighborsRegressor()
    return [SimpleImputer(keep_empty_features=True), MinMaxScaler(), model]


def _svm_steps(classify: bool) -> list:
    # SVR's margin and C are in the target's units, so those are scaled away.
    model = SVC() if classify else TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    return [SimpleImputer(keep_empty_features=True), StandardScaler(), model]


FAMILIES: dict[str, Callable[..., list]] = {
    "linear": linear.steps,
    "trees": trees.steps,
    "knn": _knn_steps,
    "svm": _svm_steps,
}


def family_model(family: str, classify: bool, **settings: Any) -> Pipeline:
    """An unfitted pipeline of the family, which takes text and gaps."""
    return make_pipeline(TableEncoder(), *FAMILIES[check_family(family)](classify, **settings))


def check_family(family: str) -> str:
    if family not in FAMILIES:
        raise ValueError(f"Unknown model {family!r}. Choose from: {', '.join(FAMILIES)}.")
    return family


def default_model(regression: bool = False) -> Pipeline:
    """The "knn" family: encode, impute and min-max scale, then ask the five nearest neighbours."""
    return family_model("knn", not regression)


def family_scoring(family: str, n_classes: int) -> str:
    """What a family is scored by unless the user says: a smooth score, where it has one."""
    if not n_classes:
        return "neg_mean_squared_error"
    if family != "svm":
        return "neg_brier_score"
    return "roc_auc" if n_classes == 2 else "balanced_accuracy"


def last_step(model: Any) -> Any:
    while isinstance(model, Pipeline):
        model = model[-1]
    return model


def encodes(model: Any) -> bool:
    """Whether the model starts with `TableEncoder`, as a family does."""
    return type(model) is Pipeline and type(model[0]) is TableEncoder


def has_parts(model: Any) -> bool:
    """Whether the model holds other estimators, as a pipeline or a grid search does."""
    return any(hasattr(value, "fit") for value in model.get_params().values())


def unpack(model: Any) -> tuple[Preparation, Any]:
    """The steps that kernels reproduce, and the last. Given any other, all of `model` is last."""
    if type(model) is not Pipeline:
        return Preparation(), model
    *steps, last = (step for _, step in model.steps if step not in (None, "passthrough"))
    preparation = Preparation()
    if steps and _has_defaults(steps[0], SimpleImputer):
        preparation = Preparation(imputes=True, keeps_empty=steps.pop(0).keep_empty_features)
    if steps and _has_defaults(steps[0], MinMaxScaler, StandardScaler):
        preparation = preparation._replace(scaler=steps.pop(0))
    return (Preparation(), model) if steps else (preparation, last)


def _has_defaults(step: Any, *kinds: type) -> bool:
    if type(step) not in kinds:
        return False
    ignored = {"copy": None, "keep_empty_features": None}
    return repr(step.get_params() | ignored) == repr(type(step)().get_params() | ignored)


def is_tuner(model: Any) -> bool:
    """Whether it searches for the settings of its `estimator`, as `GridSearchCV` does."""
    return hasattr(model, "param_grid") or hasattr(model, "param_distributions")


def weight_parameter(model: Any) -> str | None:
    """The keyword by which `model.fit` takes weights for its last step, if that takes any."""
    if isinstance(model, Pipeline):
        inner = weight_parameter(model[-1])
        return inner and f"{model.steps[-1][0]}__{inner}"
    if isinstance(model, TransformedTargetRegressor):
        return weight_parameter(model.regressor) if model.regressor else "sample_weight"
    if is_tuner(model) or type(model) in (RFE, SelectFromModel):  # they pass their keywords on
        return weight_parameter(model.estimator)
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else None


def fit_weighted(model: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
    """Fit `model`, with the weights if its last step takes any."""
    parameter = None if weights is None else weight_parameter(model)
    if parameter is None:
        return model.fit(X, y)
    with config_context(enable_metadata_routing=False):
        return model.fit(X, y, **{parameter: weights})


def for_columns(model: Any, table: Cells, mask: np.ndarray) -> Any:
    """A fresh copy of `model`, whose column transformers list only the columns in `mask`."""
    model = first = clone(model)
    while isinstance(first, Pipeline) or hasattr(first, "estimator"):
        first = first[0] if isinstance(first, Pipeline) else first.estimator
    names = table.columns if isinstance(table, pd.DataFrame) else pd.Index([])
    for part in (model, *model.get_params().values()):
        if isinstance(part, ColumnTransformer):
            part.transformers = [
                (name, step, _within(columns, names, mask, sees_table=part is first))
                for name, step, columns in part.transformers
            ]
    return model


def _within(columns: Any, names: pd.Index, mask: np.ndarray, sees_table: bool) -> Any:
    """Names may be used at any step; positions refer to the table only at the first."""
    if callable(columns):
        return columns
    if isinstance(columns, slice):
        if isinstance(columns.start, str) or isinstance(columns.stop, str):
            columns = names[names.slice_indexer(columns.start, columns.stop)]
        elif sees_table:
            columns = np.arange(len(mask))[columns]
        else:
            return columns
    listed = np.atleast_1d(columns).tolist()
    if all(isinstance(column, str) for column in listed):
        left_out = set(names[~mask]) if len(names) else set()
        kept = [column for column in listed if column not in left_out]
    elif sees_table:
        positions = np.arange(len(mask))[listed]
        kept = (np.cumsum(mask) - 1)[positions[mask[positions]]].tolist()
    else:
        return columns
    return kept[0] if kept and np.isscalar(columns) else kept
