"""Identify a function or an object by all the code and values that it can reach.

What counts is the code as it is loaded, and not only its file, which may have been edited since.
Installed libraries count by their version, and fslab's core by `study.ALGORITHMS_DIGEST`.
"""

import dis
import hashlib
import importlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib

_INSTALLED = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)


def is_users(module_name: str | None) -> bool:
    """Whether a module is the user's own: neither built in, nor installed, nor fslab."""
    module = sys.modules.get(module_name or "")
    if module is None or module_name == "__main__":  # a script, or a notebook's cells
        return True
    places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
    return module.__name__.partition(".")[0] != "fslab" and any(
        not any(map(Path(place).is_relative_to, _INSTALLED)) for place in places if place
    )


class Fingerprint:
    """`digest` changes with anything that `value` reaches; `modules` are the user's among that."""

    def __init__(self, value: Any) -> None:
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}  # holds each object, lest its id be reused
        self._files: set[str] = set()
        self.modules: list[ModuleType] = []
        self._add(value)
        self.digest = self._hash.hexdigest()[:16]

    def _add(self, value: Any) -> None:
        self._hash.update(f"<{type(value).__name__}>".encode())
        if isinstance(value, _PLAIN):
            self._hash.update(repr(value).encode())
        elif id(value) in self._seen and not isinstance(value, tuple | frozenset):
            self._hash.update(b"%d" % self._seen[id(value)][0])
        else:
            self._seen.setdefault(id(value), (len(self._seen), value))
            for part in self._parts(value):
                self._add(part)
            self._hash.update(b"</>")

    def _parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, Mapping):
            for key, item in value.items():
                yield from (key, item)
        elif isinstance(value, list | tuple):
            yield from value
        elif isinstance(value, set | frozenset):
            yield from sorted(value, key=repr)
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_consts, value.co_names)
        elif isinstance(value, ModuleType | type | FunctionType):
            yield from self._definition(value)
        elif isinstance(value, partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, cached_property):
            yield value.func
        elif hasattr(value, "__wrapped__"):  # a static method, or a jitted or cached function
            yield value.__wrapped__
        elif hasattr(value, "get_params") or self._follows(type(value).__module__):
            yield from (type(value), getattr(value, "__dict__", None))
        else:
            yield type(value)
            with suppress(Exception):  # what cannot be pickled, such as an open file, is no input
                yield joblib.hash(value)

    def _definition(self, value: ModuleType | type | FunctionType) -> Iterator[Any]:
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__
        yield from (home, getattr(value, "__qualname__", None))
        if not self._follows(home):
            yield str(getattr(sys.modules.get(home.partition(".")[0]), "__version__", ""))
            yield getattr(value, "__wrapped__", None)
            return
        yield self._source_once(home)
        if isinstance(value, FunctionType):
            yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
            for cell in value.__closure__ or ():
                with suppress(ValueError):  # a variable that is not set yet
                    yield cell.cell_contents
            yield from _named_by(value.__code__, value.__globals__)
        else:
            yield getattr(value, "__bases__", None)
            yield {name: item for name, item in vars(value).items() if _is_written(name, item)}

    @staticmethod
    def _follows(module_name: str) -> bool:
        return is_users(module_name) or module_name.startswith("fslab.experiments")

    def _source_once(self, module_name: str) -> bytes | None:
        module = sys.modules.get(module_name)
        file = getattr(module, "__file__", None)
        if module is None or file is None or file in self._files or not Path(file).is_file():
            return None
        self._files.add(file)
        if is_users(module_name) and module_name != "__main__":
            self.modules.append(module)
        return Path(file).read_bytes()


def _is_written(name: str, item: Any) -> bool:
    """Whether an attribute comes from the source, and not from Python's own bookkeeping."""
    if name.startswith("__annotate"):  # it holds the class's namespace, with lines and caches
        return False
    return isinstance(item, FunctionType) or not name.startswith(("__", "_abc_"))


def _named_by(code: CodeType, namespace: Mapping[str, Any]) -> Iterator[Any]:
    """The globals that `code` or its inner functions read, and the modules that they import."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield namespace.get(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            with suppress(ImportError, ValueError):
                yield importlib.import_module(instruction.argval)
        elif isinstance(instruction.argval, CodeType):
            yield from _named_by(instruction.argval, namespace)
