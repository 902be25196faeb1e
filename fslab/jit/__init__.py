"""The one way that fslab compiles a function: serial, cached, without the GIL or fast-math."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

from numba import TypingError, config, njit, types

from fslab.jit.cache import PackageCache
from fslab.jit.pipelines import CompactCompiler, HelperCompiler, KernelCompiler


def _compile[Function: Callable](function: Function, **options: Any) -> Any:
    return njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)


def jit[Function: Callable](
    function: Function, compiler: type = KernelCompiler, **options: Any
) -> Function:
    """Compile `function` on its first call, and again only after a jitted source has changed."""
    compiled = _compile(function, pipeline_class=compiler, **options)
    if not config.DISABLE_JIT:
        with suppress(RuntimeError):  # numba found no writable cache folder
            compiled._cache = PackageCache(function)
    return cast(Function, compiled)


def jit_in_place[Function: Callable](function: Function) -> Function:
    """`jit` for a function that neither allocates nor returns arrays. It compiles sooner."""
    return jit(function, _nrt=False)


def jit_compact[Function: Callable](function: Function) -> Function:
    """`jit_in_place` in about half the time, as LLVM unrolls no loop and vectorises few.

    It suits a function whose hot loops are serial, or are written with `fslab.simd`'s vectors.
    """
    return jit(function, CompactCompiler, _nrt=False)


def inline[Function: Callable](function: Function) -> Function:
    """Compile a helper of an inner loop into its jitted callers; Python cannot call it.

    It may not allocate arrays: reference counting is off, as it would cost more than the helper.
    """
    return subroutine(function, forceinline=True)


def subroutine[Function: Callable](function: Function, **options: Any) -> Function:
    """Like `inline`, but left a function, so that its loops have the registers to themselves."""
    options |= {"_nrt": False, "no_cpython_wrapper": True}
    compiled = _compile(function, pipeline_class=HelperCompiler, **options)
    if not config.DISABLE_JIT:
        compiled.get_call_template = partial(_without_constants, compiled.get_call_template)
    return cast(Function, compiled)


def _without_constants(resolve: Callable[..., Any], args: Any, keywords: Any) -> Any:
    """numba would compile a helper again for each constant passed to it, even one it can ignore."""
    try:
        return resolve(tuple(map(types.unliteral, args)), keywords)
    except TypingError:
        return resolve(args, keywords)
