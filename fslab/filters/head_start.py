"""On a new install, compile one family in a second process while this one compiles the others."""

import multiprocessing
import os
import subprocess
import sys
from contextlib import suppress

from joblib import cpu_count

from fslab.jit.watch import uncounted
from fslab.paths import PACKAGE

_SCRIPT = """
import sys
sys.path[:] = sys.argv[3:]
from fslab.filters.guides import rehearse
rehearse(sys.argv[1], classify=sys.argv[2] == "True")
"""
_helpers: dict[str, subprocess.Popen] = {}  # by family; a process starts at most one for each


def start_compiling(family: str, classify: bool) -> None:
    """The helper leaves its machine code in the cache. If it fails, only time is lost."""
    is_worker = multiprocessing.parent_process() is not None  # the other cores have work already
    if family in _helpers or is_worker or cpu_count() < 2 or getattr(sys, "frozen", False):
        return
    places = [os.fspath(PACKAGE.parent), *sys.path]
    command = [sys.executable, "-c", _SCRIPT, family, str(classify), *places]
    nowhere = subprocess.DEVNULL
    with suppress(OSError):
        _helpers[family] = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)


def wait_for(family: str) -> None:
    if family in _helpers:
        with uncounted():
            _helpers[family].wait()
