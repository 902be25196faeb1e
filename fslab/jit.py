"""The one way that fslab compiles a function: serial, cached, without the GIL or fast-math."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import Any, TypeVar, cast

from numba import config, njit
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile

from fslab.paths import PACKAGE

Function = TypeVar("Function", bound=Callable[..., Any])


def _digest_of_jitted_sources() -> str:
    sources = (file.read_bytes() for file in sorted(PACKAGE.rglob("*.py")))
    jitted = [text for text in sources if b"from fslab.jit " in text or b"from numba" in text]
    return hashlib.sha256(b"".join(jitted)).hexdigest()


_JITTED_SOURCES = _digest_of_jitted_sources()


class _PackageCache(FunctionCache):
    """numba watches a function's own file alone, though its machine code holds its callees too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = (self._impl.locator.get_source_stamp(), _JITTED_SOURCES)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)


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


def _compile(function: Function, **options: Any) -> Function:
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    if not config.DISABLE_JIT:
        with suppress(RuntimeError):  # numba found no writable cache folder
            compiled._cache = _PackageCache(function)
    return cast(Function, compiled)


def jit(function: Function) -> Function:
    """Compile `function` on its first call, and again only after a jitted source has changed."""
    return _compile(function)


def inline(function: Function) -> Function:
    """Compile a helper of an inner loop into its jitted callers; Python cannot call it.

    It may not allocate arrays: reference counting is off, as it would cost more than the helper.
    """
    return _compile(
        function, forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )
