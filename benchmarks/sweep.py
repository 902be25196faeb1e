"""Time fslab across shapes, models and interfaces: `python benchmarks/sweep.py [SECTION ...]`.

Each section replaces its rows in benchmarks/sweep.csv, from which the plot is redrawn. Times are
CPU seconds on one thread. Needs the `peers` extra; mafese is timed if it is installed.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import peers
import real_speed
import seaborn as sns
from real import load as load_real
from scipy.stats import gmean
from sklearn.model_selection import ShuffleSplit, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from timing import distinct_masks, make_table, plain_loop, seconds

from fslab import SubsetScorer, WrapperSelector, compare
from fslab.scoring.models import FAMILIES, family_model
from fslab.searches import SEARCHES, RandomSearch

ROOT = Path(__file__).parents[1]
TABLE, PLOT = ROOT / "benchmarks/sweep.csv", ROOT / "figures/performance.png"
SCALERS = {None: None, "min-max": MinMaxScaler(), "standard": StandardScaler()}

KNN_CELLS = [
    (50, 4, {}), (50, 30, {"classes": 5}), (200, 60, {}), (200, 60, {"scaler": "standard"}),
    (569, 30, {}), (1000, 30, {}), (1000, 30, {"scaler": "min-max"}), (1000, 30, {"k": 1}),
    (1000, 30, {"k": 51}), (1000, 30, {"p": 1}), (1000, 30, {"weights": "distance"}),
    (1000, 30, {"kind": "binary"}), (1000, 30, {"kind": "duplicates"}),
    (1000, 12, {"kind": "binary", "scaler": "standard"}), (1000, 1000, {}),
    (100, 10_000, {}), (100, 50_000, {}), (100, 50_000, {"density": 0.001}),
    (100, 50_000, {"scaler": "standard"}), (2000, 5000, {"density": 0.9}),
    (5000, 4, {}), (5000, 40, {}), (5000, 40, {"density": 0.1}), (5000, 40, {"density": 0.95}),
    (5000, 40, {"k": 51}), (5000, 40, {"kind": "binary"}), (5000, 40, {"kind": "duplicates"}),
    (20_000, 16, {"classes": 26}), (20_000, 8, {"k": 51}), (20_000, 8, {"p": 1}),
    (100_000, 4, {}), (100_000, 4, {"density": 1}), (100_000, 8, {"density": 0.8}),
    (100_000, 4, {"kind": "binary"}), (100_000, 8, {"kind": "duplicates"}), (100_000, 50, {}),
    (100_000, 50, {"kind": "duplicates"}),
]  # fmt: skip
SVM_CELLS = [
    (50, 10, {}), (200, 60, {}), (200, 60, {"scaler": "standard"}), (100, 50_000, {}),
    (1000, 24, {"signal": 3}), (1000, 24, {"signal": 0.3, "C": 32}),
    (1000, 24, {"kernel": "linear"}),
    (1000, 24, {"kind": "binary", "scaler": "min-max"}), (1000, 24, {"kind": "duplicates"}),
    (2600, 16, {"classes": 26}), (5000, 20, {}), (20_000, 20, {"signal": 1.5}),
]  # fmt: skip


def label(n, d, settings):
    return f"{n:,} × {d:,}" + "".join(f", {key}={value}" for key, value in settings.items())


def scoring_cell(n, d, models, density=0.5, scaler=None, **table):
    if scaler:
        models = {name: make_pipeline(SCALERS[scaler], model) for name, model in models.items()}
    masks = distinct_masks(d, 30 if n * n * d < 1e8 else 2, density)
    return race(*make_table(n, d, **table), models, masks)


def race(X, y, models, masks):
    """Seconds a subset, ours and the quickest rival's. Five folds; above 10,000 rows, one."""
    splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    splits = splits[: 5 if len(y) <= 10_000 else 1]
    scorer = SubsetScorer(next(iter(models.values())), X, y, splits)
    scorer(masks[:1])
    few = masks[:4]
    rivals = {
        name: seconds(partial(plain_loop, model, X, y, splits, few), 0.1) / len(few)
        for name, model in models.items()
    }
    best = min(rivals, key=rivals.get)
    return seconds(partial(scorer, masks), 0.1) / len(masks), best, rivals[best]


def real():
    ratios = {}
    for table in real_speed.UNSEEN:
        X, y = real_speed.load_numbers(table)
        name = f"{table.partition('/')[2]}, {label(*X.shape, {})}"
        for kind, model in real_speed.MODELS.items():
            ours, rival, theirs = race(X, y, {"plain loop": model}, distinct_masks(X.shape[1], 4))
            ratios[name, kind] = theirs / ours
            yield f"{name}, {kind}", ours, rival, theirs
    print(pd.Series(ratios).unstack(sort=False).round(1).to_string())
    print(f"Geometric mean: {gmean(list(ratios.values())):.1f}")


def awkward():
    """Generated tables with what real ones have, under each family's model and a bare 5-NN."""
    models = {family: family_model(family, True)[1:] for family in FAMILIES}
    for kind in ("heavy tails", "outliers", "mixed units", "many zeros", "text"):
        X, y = make_table(1000, 30, kind=kind)
        for name, model in (models | {"5-NN": KNeighborsClassifier()}).items():
            yield f"{kind}, {name}", *race(X, y, {"plain loop": model}, distinct_masks(30, 4))


def knn():
    for n, d, settings in KNN_CELLS:
        rest = {"k": 5, "p": 2, "weights": "uniform"} | settings
        model = partial(
            KNeighborsClassifier, rest.pop("k"), p=rest.pop("p"), weights=rest.pop("weights")
        )
        # Leave out the algorithm that would take minutes to lose.
        tree_can_win = d <= 16 or rest.get("density") == 0.1 or rest.get("kind") == "duplicates"
        algorithms = ["brute"] * (n <= 5000 or d > 16) + ["kd_tree"] * tree_can_win
        models = {algorithm: model(algorithm=algorithm) for algorithm in algorithms}
        yield label(n, d, settings), *scoring_cell(n, d, models, **rest)


def svm():
    for n, d, settings in SVM_CELLS:
        rest = {"C": 1, "kernel": "rbf"} | settings
        model = SVC(C=rest.pop("C"), kernel=rest.pop("kernel"))
        yield label(n, d, settings), *scoring_cell(n, d, {"SVC": model}, **rest)


def general():
    for model in (GaussianNB(), DecisionTreeClassifier(random_state=0)):
        for n, d in ((100, 10), (2000, 30)):
            name = type(model).__name__
            yield f"{label(n, d, {})}, {name}", *scoring_cell(n, d, {"plain loop": model})


def searches():
    """Seconds a scored subset in a whole fit, on a table so small that overhead shows."""
    (X, y), model = make_table(150, 16), KNeighborsClassifier(algorithm="brute")
    splits = list(StratifiedKFold(5).split(X, y))
    loop = seconds(partial(plain_loop, model, X, y, splits, distinct_masks(16, 10))) / 10
    for name in SEARCHES:
        selector = WrapperSelector(model, name, splits, random_state=0).fit(X, y)
        each = seconds(partial(selector.fit, X, y)) / selector.n_evaluations_
        yield f"150 × 16, {name}", each, "plain loop", loop


class CountedKnn(KNeighborsClassifier):
    fits = 0

    def fit(self, X, y):
        CountedKnn.fits += 1
        return super().fit(X, y)


def libraries():
    """Whole fits, in seconds a scored subset. fslab then scores as many, on as many folds."""
    for n, d in ((100, 20), (300, 40), (569, 30), (1000, 30)):
        (X, y), cv, model = make_table(n, d), StratifiedKFold(5), CountedKnn(algorithm="brute")

        def accuracy(mask, X=X, y=y, cv=cv, model=model):
            return cross_val_score(model, X[:, mask], y, cv=cv).mean()

        rivals = {
            "niapy": (cv, partial(peers.niapy_pso, accuracy, d, 200)),
            "sklearn-genetic-opt": (
                cv,
                partial(peers.genetic_opt, model, X, y, cv, "accuracy", 20, 5),
            ),
        }
        if find_spec("mafese"):
            rivals["mafese"] = (
                ShuffleSplit(1, test_size=0.2),
                partial(peers.mafese_pso, model, X, y, 30),
            )
        for name, (splits, run) in rivals.items():
            if n == 100:
                run()  # for its imports
            CountedKnn.fits = 0
            theirs, count = seconds(run, most=1), CountedKnn.fits // splits.get_n_splits()
            search = "ga" if name == "sklearn-genetic-opt" else SEARCHES["epso"](20)
            selector = WrapperSelector(
                KNeighborsClassifier(), search, splits,
                max_evaluations=count, random_state=0,
            ).fit(X, y)  # fmt: skip
            ours = seconds(partial(selector.fit, X, y)) / selector.n_evaluations_
            yield f"{label(n, d, {})}, {name}", ours, name, theirs / count


def filters():
    from filters import contests

    numba.set_num_threads(1)  # for fast-select
    for n, d in ((150, 30), (2000, 200), (300, 2000)):
        for name, ours, theirs in contests(*make_table(n, d)):
            if theirs is not None:
                ours(), theirs()
                yield f"{label(n, d, {})}, {name}", seconds(ours), "its peer", seconds(theirs)


def run_python(*arguments, **settings):
    """A fresh process's CPU seconds, and what it printed."""
    places = os.pathsep.join(map(str, [ROOT, ROOT / "benchmarks"]))
    settings |= {"OMP_NUM_THREADS": "1", "PYTHONPATH": places}
    command, before = [sys.executable, *arguments], os.times()
    printed = subprocess.check_output(command, env=os.environ | settings, stderr=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - sum(before[2:4]), printed.decode()


def interfaces():
    """Seconds for the whole call; there is no rival. The command includes starting Python."""
    yield "import WrapperSelector", run_python("-c", "from fslab import WrapperSelector")[0]
    tables = {label(n, d, {}): make_table(n, d) for n, d in ((1000, 30), (100, 5000))}
    tables["check_times"] = load_real("modeldata/check_times")[:2]
    tables["OJ"] = load_real("ISLR/OJ")[:2]
    with tempfile.TemporaryDirectory() as folder:
        for name, (X, y) in tables.items():
            path = Path(folder, f"{len(y)}.csv")
            pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False)
            # SVR is not compiled, and would take an hour on the long regression.
            for family in [None, *FAMILIES][: 4 if name == "check_times" else None]:
                cell = f"{name}, {family or 'default'}"
                selector = WrapperSelector(family, random_state=0).fit(X, y)
                yield f"fit, {cell}", seconds(partial(selector.fit, X, y))
                tried = {"fslab": selector}, {"table": (X, y)}
                nested = partial(compare, *tried, estimator=family, verbose=0)
                yield f"compare, {cell}", seconds(nested)
                options = ["--target", "y", "--jobs", "1", "--out", folder]
                options += ["--model", family] if family else []
                yield f"select, {cell}", run_python("-m", "fslab", "select", path, *options)[0]


def first():
    """Wall seconds of `fslab select` on all cores: with no machine code cached, and again."""
    with tempfile.TemporaryDirectory() as folder:
        X, y = make_table(1000, 30)
        path = Path(folder, "table.csv")
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False)
        for run in ("first", "second"):
            started = time.perf_counter()
            command = ("-m", "fslab", "select", path, "--target", "y", "--out", folder)
            run_python(*command, NUMBA_CACHE_DIR=folder)
            yield f"select, 1,000 × 30, {run} run", time.perf_counter() - started


def growth():
    """One subset of all columns on five folds, at a size and at ten times it. Linux only."""
    for model, n, d in (("KNeighborsClassifier", 10_000, 50), ("SVC", 2000, 20)):
        for rows in (n, 10 * n):
            script = (
                "import fslab, timing; from sklearn.svm import SVC; "
                "from sklearn.neighbors import KNeighborsClassifier; "
                f"fslab.SubsetScorer({model}(), *timing.make_table({rows}, {d}))([True] * {d}); "
                "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
            )
            took, kilobytes = run_python("-c", script)
            megabytes = int(kilobytes) // 1024
            yield f"{model}, {label(rows, d, {})}: process peaks at {megabytes} MB", took


def stopping():
    """Wall seconds from `max_time` to the end of the fit; it comes after the first subset."""
    for model, n, d in (("knn", 100_000, 50), ("knn", 200, 50_000), (SVC(), 10_000, 20)):
        X, y = make_table(n, d)
        for name, search in (("random", RandomSearch(30, 10**6)), ("auto", "auto")):
            selector = WrapperSelector(
                model, search, max_time=10, max_evaluations=10**8, random_state=0
            )
            started = time.perf_counter()
            selector.fit(X, y)
            yield (
                f"{model}, {label(n, d, {})}, {name}",
                time.perf_counter() - started - 10,
            )


def plot(table):
    rivalled = table.dropna().assign(ratio=lambda rows: rows["rival seconds"] / rows["seconds"])
    sns.set_theme(style="whitegrid")
    grid = sns.catplot(
        rivalled,
        x="ratio",
        y="section",
        log_scale=True,
        kind="swarm",
        size=4.5,
        height=4,
        aspect=2.1,
    )
    grid.ax.axvline(1, color="black", linewidth=1)
    grid.set(xlabel="Times quicker than the best rival (one dot to a cell)", ylabel="")
    grid.savefig(PLOT, dpi=130)


SECTIONS = (
    *(real, awkward, knn, svm, general, searches, libraries, filters),
    *(interfaces, first, growth, stopping),
)

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    by_name, columns = (
        {s.__name__: s for s in SECTIONS},
        ["section", "cell", "seconds", "rival", "rival seconds"],
    )
    for section in sys.argv[1:] or by_name:
        rows = []
        with threadpool_limits(1):
            for cell, ours, *rival in by_name[section]():
                rows.append((section, cell, ours, *(rival or (None, np.nan))))
                versus = f"{rival[1] / ours:8.1f}x {rival[0]}" if rival else ""
                print(f"{section:10} {cell:58} {ours:10.3g} s {versus}", flush=True)
        earlier = [pd.read_csv(TABLE).query("section != @section")] if TABLE.exists() else []
        table = pd.concat([*earlier, pd.DataFrame(rows, columns=columns)])
        table = table.sort_values(
            "section", key=lambda names: names.map(list(by_name).index), kind="stable"
        )
        table.to_csv(TABLE, index=False, float_format="%.3g")
        plot(table)
