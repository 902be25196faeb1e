"""numba's compiler, less the work that fslab's kernels do not need."""

import gc
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class KernelCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Compiling makes so many objects that collecting garbage would take a tenth of it."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _CompactLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.add_function_attribute("optsize")
        super()._optimize_final_module()


class CompactCompiler(KernelCompiler):
    def define_pipelines(self) -> Any:
        self.state.library = _CompactLibrary(self.state.targetctx.codegen(), "compact")
        self.state.library.enable_object_caching()
        return super().define_pipelines()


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


class HelperCompiler(KernelCompiler):
    def define_pipelines(self) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), "helper")
        return super().define_pipelines()
