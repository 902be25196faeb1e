"""Machine code on disk, which expires with any jitted source and is safe to share."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

from fslab.paths import PACKAGE

_JITS = re.compile(rb"^from (fslab\.jit|numba\S*) import", re.MULTILINE)
_OWN_IMPORT = re.compile(rb"^from fslab\.([\w.]+) import", re.MULTILINE)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _jitted_sources() -> list[bytes]:
    """The modules that compile code, and those they import, whose constants may end up in it."""
    sources = {
        ".".join(file.relative_to(PACKAGE).with_suffix("").parts).encode(): file.read_bytes()
        for file in PACKAGE.rglob("*.py")
    }
    names = {name for name, text in sources.items() if _JITS.search(text)}
    names |= {other for name in names for other in _OWN_IMPORT.findall(sources[name])}
    return [sources[name] for name in sorted(names & set(sources))]


_BUILD = _digest(numba.__version__, _jitted_sources())


class _Files(IndexDataCacheFile):
    """A file for each signature, named by what it holds.

    numba numbers its files, and lists them in an index before it writes them. Processes that
    compile at the same time could then load stale code, or that of another signature.
    """

    def __init__(self, folder: str, function_name: str, source_stamp: Any) -> None:
        super().__init__(folder, function_name, source_stamp)
        self._any_build = f"{function_name}.*.nbc"
        self._this_build = f"{function_name}.{_digest(_BUILD, source_stamp)}"

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            return self._load_data(f"{self._this_build}.{_digest(key)}.nbc")
        return None

    def save(self, key: Any, data: Any) -> None:
        for file in Path(self._cache_path).glob(self._any_build):
            if not file.name.startswith(self._this_build):
                file.unlink(missing_ok=True)
        self._save_data(f"{self._this_build}.{_digest(key)}.nbc", data)


class PackageCache(FunctionCache):
    """numba watches a function's own file alone, though its machine code holds its callees too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)
