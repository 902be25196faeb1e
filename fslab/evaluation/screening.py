"""Find what would make a held-out score flatter: identifiers, related rows and leaks."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fslab.tables.words import as_words, counted, identifier_rank, listing

MIN_GROUPS = 3  # one to test on, and two for the search's own splits
SOME_GROUPS = 5
MANY_GROUPS = 10
_TIME = r"([ T]\d\d?:\d\d.*)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){{1,2}}"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}){_TIME}",
    re.IGNORECASE,
)
_LAST_PART = r"(?<=.)[_\-./#:][^_\-./#:]+$|(?<=\d)[A-Za-z]+\d*$"


@dataclass
class Screening:
    """Columns set aside, each with its reason; the groups and their source; suspected leaks."""

    set_aside: dict[str, str]
    groups: np.ndarray | None
    grouped_by: str | None
    giveaways: list[str]
    notes: list[str]


def screen(
    X: pd.DataFrame, y: pd.Series, classify: bool, groups: str | bool, keep: Collection[str]
) -> Screening:
    """`groups` is a column, True to look for one, or False to treat rows as independent."""
    labels = y if classify else None
    aside, repeating = {}, {}
    for name in _worth_a_look(X):
        if name in keep or name == groups:
            continue
        reason, ids = _examine(X[name], y, classify)
        if reason:
            aside[name] = reason
        if ids is not None:
            repeating[name] = ids

    notes, source, ids = [], None, None
    if isinstance(groups, str):
        source, ids = groups, X[groups]
        aside[groups] = "the groups"
        if ids.nunique() == ids.count():
            ids = ids if (stems := _stems(ids, labels)) is None else stems
    elif groups and repeating:  # who comes before what, and a patient before their visits
        source = min(repeating, key=lambda n: (-identifier_rank(n), repeating[n].nunique()))
        ids = repeating[source]
    codes = None
    if ids is not None:
        codes = _codes(ids)
        example = listing([f"{v:.15g}" if isinstance(v, float) else v for v in ids.dropna()[:1]])
        notes.append(
            f"Rows are split by {source!r}: {counted(codes.max() + 1, 'group')}, such as {example}."
            + (" Change this with --groups or --no-groups." if groups is True else "")
        )

    features = X.drop(columns=list(aside))
    if features.columns.empty:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(aside.items())[:5])
        raise ValueError(f"No column is left to choose from ({reasons}). Use one with --keep.")
    values = _as_values(features)
    if groups and (copies := _copies(values)) is not None:
        notes.append(
            f"Found {counted(len(X) - copies.max() - 1, 'duplicate row')}. "
            "Copies stay on the same side of every split."
        )
        codes = copies if codes is None else _join(codes, copies)
    giveaways = list(features.columns[_gives_away(values, y, classify)])
    return Screening(aside, codes, source, giveaways, notes)


def _worth_a_look(X: pd.DataFrame) -> list[str]:
    """Pass over plain measurements at once, as there may be tens of thousands."""
    numbers = X.select_dtypes("number")
    values = numbers.to_numpy(float)
    varied = np.fmax.reduce(values) > np.fmin.reduce(values)
    measured = set(numbers.columns[varied & (values % 1 > 0).any(axis=0)])
    return [name for name in X.columns if name not in measured]


def _examine(
    column: pd.Series, y: pd.Series, classify: bool
) -> tuple[str | None, pd.Series | None]:
    """Why the column is no feature, if it is none; and the groups that it shows, if any."""
    present = column.dropna()
    levels = pd.Series(present.unique())
    n, k, rank = len(present), len(levels), identifier_rank(str(column.name))
    text = not pd.api.types.is_numeric_dtype(column)
    if k == 0:
        return "empty", None
    if k == 1:  # a tick or nothing does say something
        return ("constant" if n == len(column) or not text else None), None
    if _are_dates(str(column.name), levels, text):
        return "dates", None
    if k == n and (rank or (text and n >= MANY_GROUPS)):
        return "identifier" if rank else "identifier or free text", _stems(
            column, y if classify else None
        )
    if not text and k == n and _is_serial(present.to_numpy()):
        return "row number or identifier", None
    # Subjects 1 to 4 are people, while maths, art and music are categories.
    numbered = not text or levels.str.contains(r"\d").all()
    least = MANY_GROUPS if rank < 2 else MIN_GROUPS if rank == 3 and numbered else SOME_GROUPS
    if least <= k < n:
        if rank or _acts_as_identifier(present, levels, y, classify, text):
            return "repeating identifier", column
        if text and k > max(20, n / 2):
            return "free text", None
    return None, None


def _are_dates(name: str, levels: pd.Series, text: bool) -> bool:
    if text:
        return bool(levels[:100].map(_DATE.fullmatch).notna().all())
    return as_words(name).endswith(("date", "timestamp")) and levels.min() > 10_000  # day numbers


def _is_serial(values: np.ndarray) -> bool:
    """Whole numbers that are too close together to be all different by chance."""
    n, span = len(values), np.ptp(values) + 1
    steps = np.diff(values)
    return bool((n >= 5 and (steps == 1).all()) or n * n / (2 * span) > 8)


def _acts_as_identifier(
    present: pd.Series, levels: pd.Series, y: pd.Series, classify: bool, text: bool
) -> bool:
    """For a column whose name says nothing: many serial codes, or one target for each value."""
    if text and len(levels) >= 2 * MANY_GROUPS:
        prefixes = levels.str.extract(r"^(\D+)\d+$", expand=False)
        if prefixes.notna().all() and prefixes.nunique() == 1:
            return True
    if len(present) < 2 * len(levels):
        return False
    ordered = present.sort_values(kind="stable")
    same = ordered.to_numpy()[1:] == ordered.to_numpy()[:-1]
    target = y[ordered.index]
    if classify:
        steps = np.diff(pd.factorize(target)[0]) != 0
        by_chance = 1 - (target.value_counts(normalize=True) ** 2).sum()
    else:
        steps, by_chance = np.diff(target.rank(pct=True)) ** 2, 2 * target.rank(pct=True).var()
    if classify and by_chance * same.sum() < 8:  # so lopsided that agreement proves nothing
        return False
    if text:
        return not steps[same].any()
    # A measurement can decide the target too, but then smoothly, or by a threshold or two.
    jumps = (
        steps[~same].sum() > y.nunique() + 1 if classify else steps[~same].mean() > by_chance / 2
    )
    return bool(steps[same].mean() <= (0 if classify else by_chance / 10) and jumps)


def _stems(names: pd.Series, labels: pd.Series | None) -> pd.Series | None:
    """What repeats in unique names: the subject in S01_1, S01_2, S02_1 and so on."""
    if pd.api.types.is_numeric_dtype(names):
        return None
    # In setosa_1 and setosa_2 the stem is the class, and classes must not be held out whole.
    least = max(SOME_GROUPS, 0 if labels is None else 2 * labels.nunique())
    found, stems = None, names.astype(object)
    for _ in range(4):
        stems = stems.str.replace(re.compile(_LAST_PART), "", n=1, regex=True)
        if stems.nunique() < (least if found is None else max(least, MANY_GROUPS)):
            break
        if 1.5 * stems.nunique() <= stems.count():
            found = stems
    return found


def _codes(ids: pd.Series) -> np.ndarray:
    """A number for each group. A row with no identifier is a group of its own."""
    codes = pd.factorize(ids)[0]
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return codes


def _as_values(X: pd.DataFrame) -> np.ndarray:
    """Numbers, with codes for text and infinity for gaps, so that equal cells compare equal."""
    text = X.select_dtypes(exclude="number")
    values = X.assign(**{name: pd.factorize(X[name])[0] for name in text}).to_numpy(float)
    return np.where(np.isnan(values), np.inf, values + 0.0)


def _copies(values: np.ndarray) -> np.ndarray | None:
    """Number the distinct rows, if some are equal and the table is too varied for coincidence."""
    n = len(values)
    codes = pd.factorize(pd.Series([row.tobytes() for row in values]))[0]
    distinct = codes.max() + 1
    if distinct == n or distinct < MANY_GROUPS:
        return None
    chance = n * n / 2  # of pairs that agree in every column, were the columns independent
    for column in values.T:
        chance *= ((np.unique(column, return_counts=True)[1] / n) ** 2).sum()
        if chance < 0.005 * (n - distinct):
            return codes
    return None


def _join(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Groups that keep together whatever `a` or `b` does."""
    size = a.max() + b.max() + 2
    links = coo_array((np.ones(len(a)), (a, a.max() + 1 + b)), shape=(size, size))
    return connected_components(links, directed=False)[1][a]


def _gives_away(values: np.ndarray, y: pd.Series, classify: bool) -> np.ndarray:
    """Columns that, when sorted, put the target in order almost without fault."""
    shuffle = np.random.default_rng(0).permutation(len(y))  # or ties would keep the file's order
    order = shuffle[np.argsort(values[shuffle], axis=0, kind="stable")]
    if not classify:
        ranks = y.rank().to_numpy()
        return (np.diff(ranks[order], axis=0) ** 2).mean(axis=0) < 0.02 * 2 * ranks.var()
    labels = pd.factorize(y)[0]
    counts = np.bincount(labels)
    changes = (np.diff(labels[order], axis=0) != 0).sum(axis=0) - (len(counts) - 1)
    by_chance = len(y) - (counts**2).sum() / len(y) - (len(counts) - 1)
    return (changes <= 0.05 * by_chance) & (by_chance >= 4)
