"""A replica frees memory on a timer, not while it handles a request.

Python's own schedule walks every request in flight again and again, and finds next to nothing: with
2,000 of them it stops a replica for 100 to 400 ms every few seconds. And glibc, left alone, maps,
faults in and unmaps fresh pages for every copy of a large body.
"""

import ctypes
import gc
import threading
import time
from collections.abc import Callable

KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
    "MALLOC_ARENA_MAX": "2",
}

_CROWD = 200
_FULL_INTERVAL_S = 20
_FULL_INTERVAL_S_PER_JOB = 0.1


def _free_everything() -> None:
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it, or needs it.
        trim(0)


def _collect_for_ever(jobs: Callable[[], int]) -> None:
    while True:
        _free_everything()
        freed_at = time.monotonic()
        while time.monotonic() - freed_at < _FULL_INTERVAL_S + _FULL_INTERVAL_S_PER_JOB * jobs():
            # A pause is as long as the walk over what was made since the last one and is still alive.
            time.sleep(0.1 if jobs() > _CROWD else 1)
            gc.collect(1)


def collect_on_a_timer(jobs: Callable[[], int]) -> None:
    gc.disable()
    threading.Thread(target=_collect_for_ever, args=[jobs], name="garbage", daemon=True).start()
