"""The one way that fslab compiles a function: serial, cached, without the GIL or fast-math."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no writable cache folder
        return cast(Function, njit(**options)(function))


def jit(function: Function) -> Function:
    """Compile `function` on its first call, once per machine."""
    return _compile(function)


def inline(function: Function) -> Function:
    """Compile a helper of an inner loop into its jitted callers; Python cannot call it.

    It may not allocate arrays: reference counting is off, as it would cost more than the helper.
    """
    return _compile(
        function, forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )
