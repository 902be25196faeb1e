"""A progress bar that stays away from short work, and keeps ticking through long steps."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from tqdm import tqdm

from fslab.jit.watch import announce, on_compiling

QUIET_SECONDS = 3
TICK_SECONDS = 1


@contextmanager
def progress(description: str, total: int, show: bool) -> Iterator[tqdm]:
    """With `show`, it also says so if the wait is for compiling. A log gets a line per step."""
    done = threading.Event()
    bar = tqdm(
        desc=description,
        total=total,
        unit="fold",
        delay=QUIET_SECONDS,
        miniters=0 if show and sys.stderr.isatty() else 1,
        mininterval=0,
        smoothing=0,
        leave=False,
        disable=not show,
    )

    def tick() -> None:
        while not done.wait(TICK_SECONDS):
            bar.update(0)

    ticker = threading.Thread(target=tick, daemon=True)
    with bar, on_compiling(announce) if show else nullcontext():
        ticker.start()
        try:
            yield bar
        finally:
            done.set()
            ticker.join()
