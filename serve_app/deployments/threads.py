"""How Linux schedules a replica's threads."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def take_turns() -> None:
    """Let a thread that wakes another run on. Threads started later inherit this.

    Each step of a gRPC call wakes a helper thread. By default that one takes over the core, and then
    has to wait for the GIL, which the thread that it displaced still holds.
    """
    if sys.platform == "linux":
        for thread in Path("/proc/self/task").iterdir():
            with suppress(OSError):  # The thread has ended, or a sandbox forbids it.
                os.sched_setscheduler(int(thread.name), os.SCHED_BATCH, os.sched_param(0))
