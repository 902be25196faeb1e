"""The one way that fslab compiles a function: serial, cached, without the GIL or fast-math."""

import gc
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import perf_counter
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from numba import TypingError, config, njit, types
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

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


class _Compiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Compiling makes so many objects that collecting garbage would take a tenth of it."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _HelperLibrary(JITCodeLibrary):
    """A helper's code, left raw for its caller to optimise.

    numba would optimise it and make machine code of it, and again for every helper above it.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, env: None)  # there is no machine code to patch


class _HelperCompiler(_Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), "helper")
        return super().define_pipelines()


def _compile(function: Function, **options: Any) -> Any:
    return njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)


def jit(function: Function, **options: Any) -> Function:
    """Compile `function` on its first call, and again only after a jitted source has changed."""
    compiled = _compile(function, pipeline_class=_Compiler, **options)
    if not config.DISABLE_JIT:
        with suppress(RuntimeError):  # numba found no writable cache folder
            compiled._cache = _PackageCache(function)
    return cast(Function, compiled)


def jit_in_place(function: Function) -> Function:
    """`jit` for a function that neither allocates nor returns arrays. It compiles sooner."""
    return jit(function, _nrt=False)


def inline(function: Function) -> Function:
    """Compile a helper of an inner loop into its jitted callers; Python cannot call it.

    It may not allocate arrays: reference counting is off, as it would cost more than the helper.
    """
    return subroutine(function, forceinline=True)


def subroutine(function: Function, **options: Any) -> Function:
    """Like `inline`, but left a function, so that its loops have the registers to themselves."""
    options |= {"_nrt": False, "no_cpython_wrapper": True}
    compiled = _compile(function, pipeline_class=_HelperCompiler, **options)
    if not config.DISABLE_JIT:
        compiled.get_call_template = partial(_without_constants, compiled.get_call_template)
    return cast(Function, compiled)


def _without_constants(resolve: Callable[..., Any], args: Any, keywords: Any) -> Any:
    """numba would compile a helper again for each constant passed to it, even one it can ignore."""
    try:
        return resolve(tuple(map(types.unliteral, args)), keywords)
    except TypingError:
        return resolve(args, keywords)
