"""How a replica's threads are scheduled."""

import os
import sys
from contextlib import suppress
from pathlib import Path

# By default, a request waits 5 ms for the GIL each time that a background thread has it.
_GIL_TURN_S = 0.0003


def take_turns() -> None:
    """Pass the GIL on sooner, and let a thread that wakes another run on. Later threads inherit this.

    By default a replica that is sent a job takes over the sender's core at once, so under load they
    would trade jobs one at a time, each on caches that the other has just emptied.
    """
    sys.setswitchinterval(_GIL_TURN_S)
    if sys.platform == "linux":
        for thread in Path("/proc/self/task").iterdir():
            with suppress(OSError):  # The thread has ended, or a sandbox forbids it.
                os.sched_setscheduler(int(thread.name), os.SCHED_BATCH, os.sched_param(0))
