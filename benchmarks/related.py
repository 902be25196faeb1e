"""How often screening misses related rows, and how often it loses a real predictor.

    python benchmarks/related.py generated [TABLES_OF_EACH_KIND [FIRST_SEED]]
    python benchmarks/related.py first | second | third | fourth | fifth
    python benchmarks/related.py select fifth

Related rows are "caught" if the folds keep them apart, and shown "both ways" if a second score's
folds do. Otherwise a forest is scored on fslab's folds and on the true ones, by the share of the
squared error that it removes: the rows are "missed" if fslab's folds flatter it by over 0.05.

`select` runs all of `fslab.select` instead of screening alone. A second score then counts only if
it is shown, and the honest score is that of `select` when it is told the true groups or time.
"""

import sys

import numpy as np
import pandas as pd
import related_generated
import related_tables
from sklearn.ensemble import ExtraTreesRegressor

import fslab
from fslab.evaluation.screening import screen

FLATTERY = 0.05
N_FOLDS = 3


def forest_score(X, y, classify, splits):
    values = X.apply(lambda c: c if c.dtype.kind in "iuf" else pd.factorize(c, sort=True)[0])
    values = values.fillna(values.median()).fillna(0).to_numpy(np.float32)
    target = pd.get_dummies(y).to_numpy(float) if classify else y.rank().to_numpy()
    ours = plain = 0
    for train, test in splits:
        forest = ExtraTreesRegressor(10, random_state=0)
        ours += (
            (forest.fit(values[train], target[train]).predict(values[test]) - target[test]) ** 2
        ).sum()
        plain += ((target[train].mean(axis=0) - target[test]) ** 2).sum()
    return max(0, 1 - ours / plain)


def true_splits(n, units, times):
    rng = np.random.default_rng(0)
    folds = [rng.permutation(labels.max() + 1)[labels] % N_FOLDS for labels in units]
    if times is not None:
        period = times.argsort().argsort() * 2 * N_FOLDS // n - N_FOLDS
        return [(period < fold, period == fold) for fold in range(N_FOLDS)]
    return [
        (np.all([f != fold for f in folds], axis=0), np.all([f == fold for f in folds], axis=0))
        for fold in range(N_FOLDS)
    ]


def judge(X, y, classify, units, times):
    """For a table whose rows are related: "caught", "both ways", "harmless" or "missed"."""
    found = screen(X, y, classify)
    ways = [("caught", found.holdout)]
    ways += [("both ways", doubt.holdout) for doubt in found.doubts]
    for verdict, holdout in ways:
        if parts(holdout.splits(y.to_numpy(), classify, N_FOLDS, 0), units, times):
            return verdict
    X = X.drop(columns=list(found.set_aside))
    ours = forest_score(X, y, classify, found.holdout.splits(y.to_numpy(), classify, N_FOLDS, 0))
    honest = forest_score(X, y, classify, true_splits(len(y), units, times))
    return "missed" if ours - honest > FLATTERY else "harmless"


def parts(splits, units, times):
    """Whether hardly a test row has a relative, or a later row, to learn from."""
    if times is not None:
        return all(times[train].max() < times[test].min() for train, test in splits)
    return all(
        np.isin(ids[test], ids[train]).mean() < 0.1 for ids in units for train, test in splits
    )


def fate(case):
    found = screen(case.X, case.y, case.classify)
    if case.predictor in found.set_aside:
        return "lost"
    return "doubted" if found.doubts else "kept"


def generated(count=40, first_seed=0):
    seeds = range(first_seed, first_seed + count)
    for kinds, verdict in (
        (related_generated.RELATED, lambda case: judge(*case[:5])),
        (related_generated.INDEPENDENT, fate),
    ):
        rows = [
            (kind.__name__, seed, verdict(related_generated.make(kind, seed)))
            for kind in kinds
            for seed in seeds
        ]
        results = pd.DataFrame(rows, columns=["kind", "seed", "verdict"])
        print(pd.crosstab(results["kind"], results["verdict"], margins=True))
        print(results[results["verdict"].isin(["missed", "lost"])].to_string(index=False))


def truth(X, related):
    """The true units and times. A column that differs in every row is the time."""
    labels = pd.factorize(X[related[0]], sort=True)[0]
    return ([], labels) if labels.max() == len(X) - 1 else ([labels], None)


def screened(X, y, classify, related):
    return screen(X, y, classify), judge(X, y, classify, *truth(X, related)) if related else ""


def selected(X, y, classify, related):
    """As `screened`, by what the user of `fslab.select` is shown."""
    table = X.assign(**{y.name: y})
    selection = fslab.select(table, y.name, verbose=False)
    scores = [selection.scores["score"].iloc[0], *(each.score for each in selection.other_scores)]
    shown = " / ".join(f"{score:.2f}" for score in scores)
    if not related:
        return selection.screening, shown
    units, times = truth(X, related)
    rows, doubts = selection.problem.rows, [each.column for each in selection.other_scores]
    ways = [("caught", selection.folds)]
    ways += [("both ways", folds) for doubt, folds in selection.doubted if doubt.column in doubts]
    for verdict, folds in ways:
        if parts([(rows[fold.train], rows[fold.test]) for fold in folds], units, times):
            return selection.screening, f"{verdict}: {shown}"
    told = {"groups" if units else "time": related[0], "scoring": selection.metric}
    honest, _, blind = fslab.select(table, y.name, verbose=False, **told).scores["score"]
    verdict = "missed" if min(scores) - max(honest, blind, 0) > FLATTERY else "harmless"
    return selection.screening, f"{verdict}: {shown}, against {honest:.2f}"


def real(which, run):
    print("| Table | Related by | Split by | Doubts | Set aside | Verdict |")
    print("|---" * 6 + "|")
    for name, (_, related, _) in getattr(related_tables, which.upper()).items():
        found, verdict = run(*related_tables.load(name), related)
        split_by = [*found.group_columns, *filter(None, [found.time])]
        aside = [column for column in found.set_aside if column not in ("rownames", *split_by)]
        copies = ["(copies)"] * (found.groups is not None and not found.group_columns)
        cells = related, split_by + copies, [d.column for d in found.doubts], aside
        print("|", " | ".join([name, *map(", ".join, cells), verdict]), "|", flush=True)


if __name__ == "__main__":
    match sys.argv[1:] or ["generated"]:
        case ["generated", *numbers]:
            generated(*map(int, numbers))
        case ["select", which]:
            real(which, selected)
        case [which]:
            real(which, screened)
