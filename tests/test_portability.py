"""Each of these needs a fresh process, since numba and NumPy read their settings on import."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from sklearn.neighbors import KNeighborsClassifier

from fslab import TMKMCRIGWO, WrapperSelector, load_dataset
from fslab.jit.cache import _Files
from fslab.jit.watch import NOTICE
from fslab.paths import PACKAGE
from fslab.searches import IGWO, SEARCHES

NO_VECTORS = {
    "NUMBA_CPU_NAME": "generic",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
}


def python(script, **settings):
    command, folder = [sys.executable, "-c", script], Path(__file__).parent
    return subprocess.check_output(command, cwd=folder, env=os.environ | settings, text=True)


def results(n_jobs=None):
    """Every search's record of subsets and scores, to the last bit."""
    fits = [
        WrapperSelector(search=name, max_evaluations=150, random_state=0, n_jobs=n_jobs)
        for name in SEARCHES
    ]
    fits = [fit.fit(*load_dataset("automobile")) for fit in fits]
    manhattan = WrapperSelector(KNeighborsClassifier(9, weights="distance", p=1), random_state=0)
    chain = TMKMCRIGWO(0, search=IGWO(10, 10), n_jobs=n_jobs).fit(*load_dataset("srbct"))
    fits += [manhattan.fit(*load_dataset("sonar")), chain.wrapper_]
    return repr([fit.tradeoff_.to_numpy().tolist() for fit in fits] + chain.candidates_.tolist())


def test_same_seed_same_result_without_vectors_and_with_two_jobs():
    script = "import test_portability; print(test_portability.results(n_jobs=2))"
    assert python(script, **NO_VECTORS).strip() == results()


def test_kernels_compile_once_per_machine():
    results()
    script = (
        "import test_portability; from numba.core import event\n"
        "with event.install_recorder('numba:compile') as compiled: test_portability.results()\n"
        "print({item.data['dispatcher'].py_func.__name__ for _, item in compiled.buffer})"
    )
    assert python(script).strip() == "set()"


def test_works_with_no_writable_cache(tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder under a file
    script = (
        "import fslab; from fslab import WrapperSelector; from fslab.filters import fisher\n"
        "print(fslab.fisher_score([[0], [2], [4], [6]], [0, 0, 1, 1]),"
        " fisher._sums_of_squares.stats.cache_path)"
    )
    printed = python(
        script,
        NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"),
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
    )
    assert printed.split() == ["[4.]", "None"]


def test_an_upgrade_that_changes_only_a_callee_gets_new_machine_code(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "fslab", ignore=shutil.ignore_patterns("*.nb?"))
    (package / "caller.py").write_text(
        "from fslab.jit import jit\nfrom fslab.simd import REGISTER_BYTES\n"
        "@jit\ndef answer():\n    return REGISTER_BYTES\n"
    )
    script = "from fslab.caller import answer; print(answer(), len(answer.stats.cache_hits))"
    first, second = (python(script, PYTHONPATH=str(tmp_path)).split() for _ in range(2))
    assert (first[1], second) == ("0", [first[0], "1"])
    with (package / "simd.py").open("a") as file:
        file.write("REGISTER_BYTES = 7\n")
    assert python(script, PYTHONPATH=str(tmp_path)).split() == ["7", "0"]


def test_signatures_compiled_at_the_same_time_keep_their_own_machine_code(tmp_path):
    # Each writer stands for a process that started when the cache was empty.
    first, second = (_Files(str(tmp_path), "kernel", "source") for _ in range(2))
    first.save("floats", "code for floats")
    second.save("integers", "code for integers")
    assert (second.load("floats"), first.load("integers")) == (
        "code for floats",
        "code for integers",
    )
    edited = _Files(str(tmp_path), "kernel", "other source")
    assert edited.load("floats") is None
    edited.save("floats", "new code")
    assert len(list(tmp_path.iterdir())) == 1


def test_a_second_process_compiles_k_nn_for_the_first_selection(tmp_path):
    script = (
        "import fslab; from numba.core import event\n"
        "from fslab.filters import head_start\n"
        "head_start.cpu_count = lambda: 2\n"
        "with event.install_recorder('numba:compile') as compiled:\n"
        "    fslab.select(fslab.paths.DATA / 'wine.csv', 'class', folds=2)\n"
        "print(*{item.data['dispatcher'].__module__ for _, item in compiled.buffer})"
    )
    command, settings = [sys.executable, "-c", script], {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert "scoring.linear" in done.stdout and "scoring.knn" not in done.stdout
    assert done.stderr.count(NOTICE) == 1
