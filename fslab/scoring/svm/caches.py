"""One allowance of memory for rows of the kernel matrix, shared by every SVM in the process."""

import threading
import weakref

import numpy as np

from fslab.simd import aligned_empty

CACHE_BYTES = 400 * 2**20


class Caches:
    """Running calls get equal shares. A buffer is reused, since touching new memory is slow."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_running = 0
        self._idle: list[np.ndarray] = []

    def take(self, n_wanted: int, n_needed: int) -> np.ndarray:
        """Begin a call, with room for `n_wanted` float32 entries if its share allows."""
        with self._lock:
            self._n_running += 1
            return self._find(n_wanted, n_needed)

    def renew(self, buffer: np.ndarray, n_needed: int) -> np.ndarray:
        """The same buffer, or a smaller one if other calls have begun since."""
        if buffer.size <= self._share(n_needed):
            return buffer
        with self._lock:
            return self._find(buffer.size, n_needed)

    def give_back(self, buffer: np.ndarray) -> None:
        with self._lock:
            self._n_running -= 1
            self._idle.append(buffer)

    def _share(self, n_needed: int) -> int:
        return max(CACHE_BYTES // 4 // self._n_running, n_needed)

    def _find(self, n_wanted: int, n_needed: int) -> np.ndarray:
        share = self._share(n_needed)
        size = min(n_wanted, share)
        if self._idle and size <= self._idle[-1].size <= share:
            return self._idle.pop()
        self._idle.clear()
        return aligned_empty(size, np.float32)

    def __reduce__(self) -> tuple:
        return shared_caches, ()


_in_use: weakref.WeakValueDictionary[str, Caches] = weakref.WeakValueDictionary()
_creating = threading.Lock()


def shared_caches() -> Caches:
    """The process's one instance. It goes, with its memory, when the last kernel does."""
    with _creating:
        return _in_use.setdefault("process", Caches())
