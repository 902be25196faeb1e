import hashlib
import os
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, NuSVC

from fslab import SubsetScorer, load_dataset
from fslab.scoring.backend import HAND_OVER, Need, Request
from fslab.scoring.folds import Preparation, make_folds
from fslab.scoring.svm import RelativeGammaSVC, SvmKernel, caches
from fslab.scoring.svm import kernel as svm


def problem(n_rows=150, n_classes=2, n_masks=3, n_folds=5):
    shares = np.arange(2, n_classes + 2) / np.arange(2, n_classes + 2).sum()
    X, y = make_classification(
        n_rows, 10, n_informative=7, n_classes=n_classes, weights=shares, flip_y=0.1, random_state=0
    )
    splits = list(StratifiedKFold(n_folds, shuffle=True, random_state=0).split(X, y))
    return X, y, splits, np.random.default_rng(0).random((n_masks, 10)) < 0.6


def request_of(model, y=(0, 1), preparation=None, need=Need.PREDICTIONS, weights=None):
    classes, labels = np.unique(y, return_inverse=True)
    preparation = preparation or Preparation()
    return Request(model, preparation, need, labels.astype(float), classes, weights)


def kernel_of(model, X, y, splits, scaler=None, keeps_empty=False, **asked):
    request = request_of(model, y, Preparation(True, keeps_empty, scaler), **asked)
    assert SvmKernel.serves(request)
    return SvmKernel(request, make_folds(X, request.targets, splits, request.preparation))


def compiled(model, X, y, splits, masks, scaler=None, **asked):
    return kernel_of(model, X, y, splits, scaler, **asked)(masks, lambda: None)[:, 0]


def plain(model, X, y, splits, masks, scaler=None):
    """scikit-learn's predictions, and each one's distance from the nearest pairwise boundary."""
    imputer = SimpleImputer() if np.isnan(X).any() else None
    model = clone(model).set_params(decision_function_shape="ovo")
    predicted, margins = [], []
    for part, (train, test) in product((X[:, mask] for mask in masks), splits):
        fitted = make_pipeline(imputer, scaler, model).fit(part[train], y[train])
        predicted.extend(fitted.predict(part[test]))
        margins.extend(abs(fitted.decision_function(part[test])).reshape(len(test), -1).min(axis=1))
    return np.searchsorted(np.unique(y), predicted), np.array(margins)


def assert_same(found, expected, margins):
    is_clear = margins > 0.003  # three times the tolerance of either solver
    is_answered = found.ravel() != HAND_OVER
    assert is_clear.mean() > 0.7
    assert is_answered.mean() > 0.6
    is_clear &= is_answered
    assert np.array_equal(found.ravel()[is_clear], expected[is_clear])


def assert_agrees(*case):
    assert_same(compiled(*case), *plain(*case))


@pytest.mark.parametrize("C", [0.1, 1, 10, 100])
def test_under_one_prediction_in_500_differs(C):
    case = SVC(C=C, gamma=0.1), *problem(300, 3, n_masks=10)
    assert np.mean(compiled(*case).ravel() != plain(*case)[0]) < 0.002


@pytest.mark.parametrize("scaler", [None, MinMaxScaler(), StandardScaler()], ids=str)
@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        SVC(C=0.1, gamma="auto"),
        SVC(C=100, gamma=0.2),
        SVC(kernel="linear"),
        SVC(C=3, gamma=0.3, class_weight="balanced"),
        SVC(class_weight={0: 5, 1: 0.5}),
        RelativeGammaSVC(C=32, gamma=2),
    ],
    ids=str,
)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_predicts_as_scikit_learn(n_classes, model, scaler):
    case = model, *problem(200, n_classes), scaler
    found = compiled(*case)
    assert model.class_weight or HAND_OVER not in found
    assert_same(found, *plain(*case))


@pytest.mark.parametrize("model", [SVC(C=10, gamma=0.2), SVC(C=0.3, kernel="linear")], ids=str)
@pytest.mark.parametrize("scaler", [None, StandardScaler()], ids=str)
def test_working_sets_and_chains_of_folds(model, scaler):
    assert_agrees(model, *problem(1100, 3, n_masks=2, n_folds=3), scaler)


def test_a_chain_of_folds_forgets_the_test_rows():
    X, _, splits, masks = problem(1100, n_masks=1)
    y = np.random.default_rng(0).integers(2, size=len(X))
    assert_agrees(SVC(C=100, gamma=1), X, y, splits, masks, StandardScaler())


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "model", [SVC(), SVC(C=5, gamma=0.1, class_weight="balanced"), SVC(kernel="linear")], ids=str
)
def test_decision_values_and_sample_weights(model, is_weighted):
    X, y, splits, masks = problem()
    weights = np.random.default_rng(0).lognormal(size=len(y)) * (1 + y) if is_weighted else None
    expected = [
        clone(model)
        .fit(X[train][:, mask], y[train], weights[train] if is_weighted else None)
        .decision_function(X[test][:, mask])
        for mask, (train, test) in product(masks, splits)
    ]
    found = compiled(model, X, y, splits, masks, need=Need.DECISIONS, weights=weights)
    assert found.ravel() == pytest.approx(np.concatenate(expected), abs=0.02)


def test_sixteen_classes():
    assert_agrees(SVC(C=10), *problem(600, 16, n_masks=1))


def test_class_weights_are_keyed_by_the_original_labels():
    X, y, splits, masks = problem(n_classes=3)
    assert_agrees(SVC(class_weight={"a": 6}), X, np.array(["z", "a", "m"])[y], splits, masks)


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_gaps_and_a_column_that_the_imputer_drops(gamma):
    X, y, splits, masks = problem()
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    X[splits[0][0], :2] = np.nan
    masks[:, :3] = True
    assert_agrees(SVC(C=10, gamma=gamma), X, y, splits, masks, StandardScaler())


@pytest.mark.parametrize("scaler", [MinMaxScaler(), StandardScaler()], ids=str)
def test_a_column_that_is_empty_in_one_training_fold_is_kept_if_asked(scaler):
    X, y, splits, _ = problem()
    X[splits[0][0], 0] = np.nan
    X[:, 0] *= 20
    model = make_pipeline(SimpleImputer(keep_empty_features=True), scaler, SVC())
    scorer = SubsetScorer(model, X, y, splits)
    dropping = clone(model).set_params(simpleimputer__keep_empty_features=False)
    expected = cross_val_score(model, X, y, cv=splits).mean()
    assert scorer.compiled
    assert scorer(np.ones(10, bool))[0] == pytest.approx(expected)
    assert SubsetScorer(dropping, X, y, splits)(np.ones(10, bool))[0] > expected + 0.02


def test_an_intercept_that_rounding_decides_is_left_to_scikit_learn():
    X, y = load_dataset("thyroid")
    X, y = np.asarray(X, float), np.unique(y, return_inverse=True)[1]
    svc, masks = SVC(C=0.1, class_weight="balanced"), np.eye(X.shape[1], dtype=bool)
    model = make_pipeline(MinMaxScaler(), svc)
    scorer = SubsetScorer(model, X, y, cv=5)
    expected = [cross_val_score(model, X[:, mask], y, cv=5).mean() for mask in masks]
    assert scorer(masks) == pytest.approx(expected)
    is_handed_over = compiled(svc, X, y, scorer.splits, masks, MinMaxScaler())[:, 0] == HAND_OVER
    assert is_handed_over[3]
    assert not is_handed_over.all()


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_unusual_splits(class_weight):
    X, y, _, masks = problem(n_classes=3)
    rows, rng = np.arange(len(y)), np.random.default_rng(0)
    lacking = [(rows[y != label], rows) for label in range(3)]
    bootstrap = [(rng.choice(rows, len(y)), rows) for _ in range(3)]
    for splits in (lacking, bootstrap, bootstrap[:1], list(TimeSeriesSplit(3).split(X))):
        assert_agrees(SVC(C=3, gamma=0.1, class_weight=class_weight), X, y, splits, masks)


def test_a_fold_with_one_class_predicts_it():
    X, y, _, masks = problem(n_classes=3)
    splits = [(np.flatnonzero(y == label), np.arange(2)) for label in range(3)]
    assert (compiled(SVC(gamma=1), X, y, splits, masks) == [0, 0, 1, 1, 2, 2]).all()


@pytest.mark.parametrize(("scale", "offset"), [(1, 1.7e9), (1e-30, 0), (1e25, 0)])
def test_units_and_offsets_do_not_matter(scale, offset):
    X, y, splits, masks = problem()
    found = compiled(SVC(), X * scale + offset, y, splits, masks)
    assert_same(found, *plain(SVC(), X, y, splits, masks))


@pytest.mark.parametrize("model", [SVC(C=100, gamma=3), SVC(C=0.1, gamma=0.1)], ids=str)
def test_a_warm_start_forgets_the_test_row(model):
    X, _, _, masks = problem(60)
    y = np.random.default_rng(0).integers(2, size=60)
    assert_agrees(model, X, y, list(LeaveOneOut().split(X)), masks)


@settings(max_examples=150, deadline=None)
@given(
    n_rows=st.integers(2, 60) | st.just(500),
    n_first=st.sampled_from([1, 2, 10, 200]),
    levels=st.sampled_from([1, 2, 3, 1000]),
    C=st.sampled_from([0.1, 1, 10, 100]),
    gamma=st.sampled_from([None, 0.01, 1, 100]),
    is_warm=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_optimality_conditions(n_rows, n_first, levels, C, gamma, is_warm, seed):
    """Few levels give duplicate rows, and one level gives constant columns."""
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(n_rows, 3)) / levels
    y = (np.arange(n_rows) >= min(n_first, n_rows - 1)).astype(int)
    train = np.union1d([0, n_rows - 1], np.flatnonzero(rng.random(n_rows) < 0.8))
    model = SVC(C=C, kernel="linear") if gamma is None else SVC(C=C, gamma=gamma)
    kernel = kernel_of(model, X, y, [(train, np.arange(n_rows))] * (1 + is_warm))
    kernel(np.ones((1, 3), bool), lambda: None)

    dual = kernel._idle[0].dual
    size = dual.state[0]["size"]
    coef = np.bincount(dual.rows[:size], dual.coef[:size], n_rows)
    assert not np.delete(coef, train).any()
    X, sign, coef = X[train], 1 - 2 * y[train], coef[train]
    gram = X @ X.T if gamma is None else np.exp(-gamma * cdist(X, X, "sqeuclidean"))
    intercept = dual.state[0]["intercept"] - coef @ gram.diagonal() / 2
    alpha, margin = sign * coef, sign * (gram @ coef + intercept)
    slack = model.tol / 2 + 1e-7 * np.linalg.norm(coef)  # the matrix is in single precision
    assert abs(coef.sum()) < 1e-9 * C
    assert ((alpha >= 0) & (alpha <= C)).all()
    assert (margin[alpha < C] > 1 - slack).all()
    assert (margin[alpha > 0] < 1 + slack).all()


def solutions():
    """A digest of every bit of several solutions, which predictions alone would be slow to show."""
    digest = hashlib.sha256()
    for model in (SVC(C=30), SVC(C=30, gamma=0.05), SVC(kernel="linear")):
        for n_rows in (90, 600, 1100):
            X, y, splits, masks = problem(n_rows, n_masks=2, n_folds=3)
            kernel = kernel_of(model, X, y, splits)
            digest.update(kernel(masks, lambda: None))
            digest.update(kernel._idle[0].dual.coef)
    return digest.hexdigest()


def test_slicing_changes_no_bit(monkeypatch):
    expected = solutions()
    monkeypatch.setattr(svm, "SLICE_CYCLES", 1)
    assert solutions() == expected


def test_a_processor_without_vectors_changes_no_bit():
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    printed = subprocess.check_output(
        [sys.executable, "-c", "import test_svm; print(test_svm.solutions())"],
        cwd=os.path.dirname(__file__),
        env=os.environ | settings,
        text=True,
    )
    assert printed.strip() == solutions()


def test_batches_threads_and_pickles_agree():
    X, y, splits, masks = problem(n_classes=3, n_masks=12)
    kernel = kernel_of(SVC(C=10, gamma=0.1), X, y, splits)
    size = len(pickle.dumps(kernel))
    together = kernel(masks, lambda: None)
    assert len(pickle.dumps(kernel)) == size
    restored = pickle.loads(pickle.dumps(kernel))
    assert np.array_equal(restored(masks[::-1].copy(), lambda: None)[::-1], together)
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda mask: kernel(mask[None], lambda: None)[0], masks))
    assert np.array_equal(alone, together)


def test_a_checkpoint_interrupts_a_single_large_fit():
    def interrupt():
        raise KeyboardInterrupt

    X, y, splits, masks = problem(4000, n_masks=1)
    kernel = kernel_of(SVC(), X, y, splits[:1])
    with pytest.raises(KeyboardInterrupt):
        kernel(masks, interrupt)
    assert np.array_equal(
        kernel(masks, lambda: None)[:, 0], compiled(SVC(), X, y, splits[:1], masks)
    )


def test_the_size_of_the_cache_changes_no_bit(monkeypatch):
    expected = solutions()
    monkeypatch.setattr(caches, "CACHE_BYTES", 100_000)
    assert solutions() == expected


def test_memory_is_bounded_for_the_process(monkeypatch):
    """Three kernels meet at their checkpoints, each in the middle of a subset."""
    X, y, splits, masks = problem(1500, n_masks=1)
    expected = compiled(SVC(), X, y, splits, masks)
    buffers, totals = [], []

    def allocate(size, dtype):
        buffers.append(weakref.ref(buffer := np.empty(size, dtype)))
        return buffer

    def add_up():
        totals.append(sum(held().nbytes for held in buffers if held() is not None))

    meeting = threading.Barrier(3, add_up, timeout=60)

    def run(kernel):
        turns = iter(range(3))
        return kernel(masks, lambda: next(turns, None) is None or meeting.wait())[:, 0]

    monkeypatch.setattr(caches, "CACHE_BYTES", 3_000_000)
    monkeypatch.setattr(caches, "aligned_empty", allocate)
    monkeypatch.setattr(svm, "SLICE_CYCLES", 10**5)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(run, [kernel_of(SVC(), X, y, splits) for _ in range(3)]))
    assert 2_000_000 < totals[-1] <= 3_000_000
    assert np.array_equal(found, [expected] * 3)


def test_thousands_of_free_coefficients_take_few_steps(monkeypatch):
    monkeypatch.setattr(svm, "MAX_STEPS", 60_000)
    X, y = make_classification(
        4000, 20, n_informative=10, n_redundant=0, flip_y=0.2, random_state=0
    )
    splits, everything = [(np.arange(3900), np.arange(3900, 4000))], np.ones((1, 20), bool)
    assert not np.isnan(compiled(SVC(C=100), X, y, splits, everything, StandardScaler())).any()


@pytest.mark.parametrize("scale", [1e6, 1e25])
def test_an_unconverged_subset_is_nan_and_spares_the_others(scale, monkeypatch):
    monkeypatch.setattr(svm, "MAX_STEPS", 10**5)
    X, y, splits, _ = problem()
    X[:, 0] *= scale
    masks = np.array([[True] * 10, [False] + [True] * 9])
    model = SVC(kernel="linear")
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        found = compiled(model, X, y, splits, masks)
    assert np.isnan(found[0]).all()
    assert_same(found[1:], *plain(model, X, y, splits, masks[1:]))


class OtherSVC(SVC):
    pass


@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel="poly"),
        SVC(kernel=np.dot),
        SVC(probability=True),
        SVC(max_iter=10),
        SVC(break_ties=True),
        SVC(tol=0.1),
        SVC(C=0),
        SVC(C=np.inf),
        SVC(gamma=-1),
        SVC(gamma="wide"),
        SVC(class_weight={0: 0}),
        SVC(verbose=True),
        NuSVC(),
        OtherSVC(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_settings_are_left_to_scikit_learn(model):
    assert not SvmKernel.serves(request_of(model))


def test_relative_gamma_is_divided_by_the_number_of_columns():
    X, y, _, _ = problem()
    model = clone(RelativeGammaSVC(C=8, gamma=2)).fit(X, y)
    assert model.get_params() == SVC(C=8, gamma=2).get_params()
    expected = SVC(C=8, gamma=0.2).fit(X, y).decision_function(X)
    assert np.array_equal(model.decision_function(X), expected)
