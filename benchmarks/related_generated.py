"""Seeded tables with and without related rows. No name says what a column is."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Case(NamedTuple):
    """`units` and `times` are the truth about the rows, and `predictor` must stay a candidate."""

    X: pd.DataFrame
    y: pd.Series
    classify: bool
    units: tuple[np.ndarray, ...] = ()
    times: np.ndarray | None = None
    predictor: str | None = None


def make(kind, seed):
    """A table of this kind, with its rows shuffled."""
    rng = np.random.default_rng([seed, *kind.__name__.encode()])
    columns, signal, truth = kind(rng)
    X = pd.DataFrame(columns)
    n_noise = rng.choice([0, 2, 10]) + 2 * (X.shape[1] < 3)
    X = X.join(pd.DataFrame(_named("n", rng.normal(size=(len(X), n_noise)).round(2))))
    classify = bool(rng.random() < 0.5)
    y = pd.Series(signal > np.quantile(signal, rng.uniform(0.4, 0.75)) if classify else signal)
    if y.nunique() < 2:
        return make(kind, seed + 10**6)
    rows = rng.permutation(len(X))
    return Case(
        X.iloc[rows].reset_index(drop=True),
        y.iloc[rows].reset_index(drop=True),
        classify,
        tuple(units[rows] for units in truth.get("units", ())),
        truth["times"][rows] if "times" in truth else None,
        truth.get("predictor"),
    )


def _named(prefix, values):
    return {f"{prefix}{j}": column for j, column in enumerate(values.T)}


def _members(rng, counts=(8, 15, 25, 40, 100, 300)):
    """Each row's subject, and its visit. Subjects have equal numbers of rows, or not."""
    n_subjects = rng.choice(counts)
    mean = rng.choice([3, 5, 10] if n_subjects >= 40 else [8, 15, 30])
    sizes = np.full(n_subjects, mean) if rng.random() < 0.5 else 1 + rng.poisson(mean, n_subjects)
    return np.repeat(np.arange(n_subjects), sizes), np.concatenate([np.arange(n) for n in sizes])


def _identifiers(rng, subjects, effects):
    """Subject numbers as people make them: in turn, by outcome, at random, or as text."""
    n = len(effects)
    styles = [
        np.arange(n) + 1,
        effects.argsort().argsort() + 101,
        rng.choice(900_000, n, replace=False) + 100_000,
        1001.01 + np.arange(n),
        np.array([f"K-{i:03}" for i in range(n)]),
        np.array(["".join(rng.choice(list("abcdefgh"), 8)) for _ in range(n)]),
    ]
    return styles[rng.integers(len(styles))][subjects]


def _alike(rng, units, spread, width=None):
    """Measurements that scatter around each unit's own values."""
    centres = rng.normal(size=(units.max() + 1, width or rng.choice([4, 8, 20])))[units]
    return _named("x", (centres + spread * rng.normal(size=centres.shape)).round(2))


def _outcome(rng, effects):
    return effects + rng.choice([0.01, 0.3, 0.6]) * rng.normal(size=len(effects))


def subjects(rng):
    who, visit = _members(rng)
    effects = rng.normal(size=who.max() + 1)
    columns = _alike(rng, who, rng.choice([0.15, 0.4, 0.8])) | {
        "a": _identifiers(rng, who, effects)
    }
    if rng.random() < 0.5:
        columns["b"] = visit
    return columns, _outcome(rng, effects[who]), {"units": [who]}


def subjects_in_names(rng):
    who, visit = _members(rng)
    names = [f"r{subject:02}_{take}.wav" for subject, take in zip(who, visit, strict=True)]
    columns = _alike(rng, who, rng.choice([0.15, 0.4])) | {"a": names}
    return columns, _outcome(rng, rng.normal(size=who.max() + 1)[who]), {"units": [who]}


def subjects_with_traits(rng):
    who, _ = _members(rng, (25, 40, 100, 300))
    n = who.max() + 1
    effects = rng.normal(size=n)
    traits = {"b": rng.integers(20, 80, n), "c": rng.normal(170, 9, n).round(1)}
    columns = {name: values[who] for name, values in traits.items()}
    if rng.random() < 0.7:
        columns["a"] = _identifiers(rng, who, effects)
    return columns, _outcome(rng, effects[who]), {"units": [who]}


def speakers(rng):
    """Everyone says every word, several times, so only a speaker's way with a word is shared."""
    n_speakers, n_words, takes = rng.choice([8, 15, 30]), 6, rng.choice([3, 6])
    who, word, _ = np.indices((n_speakers, n_words, takes)).reshape(3, -1)
    values = rng.normal(size=(n_words, 8))[word] * 0.5 + rng.normal(size=(n_speakers, 8))[who] * 0.5
    values += rng.normal(size=(n_speakers, n_words, 8))[who, word]
    values += rng.choice([0.2, 0.4]) * rng.normal(size=values.shape)
    columns = _named("x", values.round(2)) | {"a": _identifiers(rng, who, rng.random(n_speakers))}
    return columns, word * 1.0, {"units": [who * n_words + word]}


def panel(rng):
    who, year = _members(rng)
    effects = rng.normal(size=who.max() + 1)
    columns = {"a": _identifiers(rng, who, effects), "b": 2001 + year}
    return columns, _outcome(rng, effects[who]), {"units": [who]}


def nested(rng):
    pupil, _ = _members(rng, (100, 300))
    school = rng.integers(rng.choice([12, 30]), size=pupil.max() + 1)[pupil]
    effects = rng.normal(size=school.max() + 1)
    columns = _alike(rng, pupil, 0.3) | {"a": pupil, "b": _identifiers(rng, school, effects)}
    signal = effects[school] + 0.7 * rng.normal(size=pupil.max() + 1)[pupil]
    return columns, _outcome(rng, signal), {"units": [pupil, school]}


def crossed(rng):
    shape = rng.choice([20, 40]), rng.choice([15, 30])
    rater, item = np.indices(shape).reshape(2, -1)
    ours, theirs = rng.normal(size=shape[0]), rng.normal(size=shape[1])
    columns = {"a": _identifiers(rng, rater, ours), "b": _identifiers(rng, item, theirs)}
    columns |= _alike(rng, item, 0.2, 4)
    return columns, _outcome(rng, ours[rater] + theirs[item]), {"units": [rater, item]}


def copies(rng):
    n = rng.choice([100, 400])
    repeats = np.where(rng.random(n) < rng.choice([0.3, 1]), rng.choice([2, 4]), 1)
    source = np.repeat(np.arange(n), repeats)
    columns = _alike(rng, source, rng.choice([0, 0, 0.02, 0.1]), rng.choice([4, 8, 20]))
    if rng.random() < 0.5:
        columns["a"] = np.concatenate([np.arange(count) for count in repeats])
    return columns, rng.normal(size=n)[source], {"units": [source]}


def series(rng):
    n, memory = rng.choice([80, 300, 1500]), rng.choice([1, 1, 0.95])
    walks = rng.normal(size=(n, 1 + rng.choice([2, 4, 10])))
    for row in range(1, n):
        walks[row] += memory * walks[row - 1]
    days = pd.date_range("1990-01-01", periods=n, freq=rng.choice(["D", "W", "MS"]))
    clocks = [
        days,
        days.strftime("%Y-%m-%d"),
        days.strftime("%d/%m/%Y"),
        days.strftime("%b %d, %Y"),
    ]
    clocks += [np.arange(n), 15 * np.arange(n) + 1_600_000_000]
    columns = _named("x", walks[:, 1:].round(2)) | {"a": clocks[rng.integers(len(clocks))]}
    return columns, walks[:, 0], {"times": np.arange(n)}


def _predicts(rng, values, effects, **others):
    effects = (effects - effects.mean()) / effects.std()
    return {"a": values, **others}, _outcome(rng, effects), {"predictor": "a"}


def _length(rng):
    return rng.choice([100, 300, 1000, 5000])


def hour(rng):
    n = _length(rng)
    hours = rng.integers(24, size=n) if rng.random() < 0.5 else np.arange(n) % 24
    rush = np.isin(hours, [7, 8, 9, 16, 17, 18])
    effects = rush * 1.0 if rng.random() < 0.5 else np.sin(hours * np.pi / 12)
    return _predicts(
        rng, hours, effects, **({"b": np.arange(n) // 24} if rng.random() < 0.5 else {})
    )


def category(rng):
    n, k = _length(rng), rng.choice([3, 6, 12, 25, 60])
    k = min(k, n // 5)
    which = rng.choice(k, n, p=rng.dirichlet(np.full(k, rng.choice([1, 50]))))
    values = np.array([f"C{10 + i}" for i in range(k)])[which] if rng.random() < 0.7 else which
    return _predicts(rng, values, rng.normal(size=k)[which])


def category_with_relatives(rng):
    """Like a neighbourhood or a species, it shifts some other columns, and may have a parent."""
    columns, signal, truth = category(rng)
    which = pd.factorize(columns["a"])[0]
    columns |= _alike(rng, which, rng.choice([0.7, 1.5]), rng.choice([2, 5]))
    if rng.random() < 0.5:
        columns["b"] = np.array(list("pqrs"))[which % 4]
    return columns, signal, truth


def dose(rng):
    steps = rng.choice([6, 12, 50, 200])
    step, replicate = np.indices((steps, rng.choice([1, 3]) if steps > 12 else 10)).reshape(2, -1)
    place = step / steps
    effects = [place, np.tanh(6 * place - 3), (place - 0.4) ** 2][rng.integers(3)]
    others = {"b": replicate} if rng.random() < 0.5 else {}
    return _predicts(rng, 20 + rng.choice([0.5, 1, 2, 5]) * step, effects, **others)


def factorial(rng):
    shape = rng.choice([4, 8, 12, 20]), rng.choice([3, 5]), rng.choice([2, 4])
    variety, amount, _ = np.indices(shape).reshape(3, -1)
    effects = rng.normal(size=shape[0])[variety] + 0.3 * amount
    return _predicts(rng, np.array([f"V{i}" for i in variety]), effects, b=10 * amount)


def measurement(rng):
    """Whole numbers, such as an age or a count, with columns that follow from them."""
    n = _length(rng)
    values = [rng.integers(18, 90, n), rng.poisson(4, n), rng.lognormal(4, 1, n).round()]
    value = values[rng.integers(3)]
    ranks = pd.Series(value).rank(pct=True).to_numpy()
    others = {"b": value**2, "c": value // 5, "d": (ranks + 0.1 * rng.normal(size=n)).round(2)}
    effects = ranks if rng.random() < 0.5 else np.sin(5 * ranks)
    return _predicts(rng, value, effects, **(others if rng.random() < 0.5 else {}))


RELATED = [subjects, subjects_in_names, subjects_with_traits, speakers, panel, nested, crossed]
RELATED += [copies, series]
INDEPENDENT = [hour, category, category_with_relatives, dose, factorial, measurement]
