"""Garbage collection on a timer.

Python's own schedule walks every request in flight again and again, and finds next to nothing: with
2,000 of them it stops a replica for 100 to 400 ms every few seconds.
"""

import gc
import threading
import time
from collections.abc import Callable

_CROWD = 200
_FULL_INTERVAL_S = 20
_FULL_INTERVAL_S_PER_JOB = 0.1


def _collect_for_ever(jobs: Callable[[], int]) -> None:
    last_full = time.monotonic()
    while True:
        # A pause is as long as the walk over what was made since the last one and is still alive.
        time.sleep(0.1 if jobs() > _CROWD else 1)
        if time.monotonic() - last_full < _FULL_INTERVAL_S + _FULL_INTERVAL_S_PER_JOB * jobs():
            gc.collect(1)
        else:
            gc.collect()
            last_full = time.monotonic()


def collect_on_a_timer(jobs: Callable[[], int]) -> None:
    gc.disable()
    threading.Thread(target=_collect_for_ever, args=[jobs], name="garbage", daemon=True).start()
