"""Watch numba at work: a clock that stops while it compiles, and word of when it starts to."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from time import perf_counter

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from tqdm import tqdm

NOTICE = "fslab is compiling for this processor. Later runs will not wait for this."


class _Stopwatch(event.Listener):
    """Runs except while numba compiles or loads machine code, on any thread."""

    def __init__(self) -> None:
        self._depth = 0
        self._paused_at = 0.0
        self._paused_for = 0.0

    def on_start(self, _: event.Event) -> None:
        if not self._depth:
            self._paused_at = perf_counter()
        self._depth += 1

    def on_end(self, _: event.Event) -> None:
        if self._depth == 1:
            self._paused_for += perf_counter() - self._paused_at
        self._depth -= 1

    def seconds(self) -> float:
        return (self._paused_at if self._depth else perf_counter()) - self._paused_for


_stopwatch = _Stopwatch()
event.register("numba:compiler_lock", _stopwatch)
clock = _stopwatch.seconds  # what `max_time` is measured by


def uncounted() -> AbstractContextManager:
    """Stop the clock, as numba's own work does."""
    return global_compiler_lock


class _Alarm(event.Listener):
    def __init__(self, action: Callable[[], object]) -> None:
        self._action = action
        self._has_rung = False

    def on_start(self, start: event.Event) -> None:
        if not self._has_rung and start.data["dispatcher"].__module__.startswith("fslab."):
            self._has_rung = True
            self._action()

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def on_compiling(action: Callable[[], object]) -> Iterator[None]:
    """Call `action`, once, if a kernel that is not in the cache starts to compile."""
    with event.install_listener("numba:compile", _Alarm(action)):
        yield


@cache
def announce() -> None:
    """Say what the wait is, once."""
    tqdm.write(NOTICE, file=sys.stderr)


def _announce_at_a_terminal() -> None:
    if multiprocessing.parent_process() is None and sys.stderr and sys.stderr.isatty():
        announce()


event.register("numba:compile", _Alarm(_announce_at_a_terminal))
