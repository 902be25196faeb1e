"""A progress bar that stays away from short work, and keeps ticking through long steps."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

QUIET_SECONDS = 3


@contextmanager
def progress(description: str, total: int, show: bool) -> Iterator[tqdm]:
    done = threading.Event()
    with tqdm(
        desc=description,
        total=total,
        unit="fold",
        delay=QUIET_SECONDS,
        miniters=0,
        mininterval=0,
        smoothing=0,
        leave=False,
        disable=not show,
    ) as bar:

        def tick() -> None:
            while not done.wait(1):
                bar.update(0)

        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield bar
        finally:
            done.set()
            ticker.join()
