"""Python's own settings, fitted to a replica that holds many short-lived requests."""

import gc


def tune_interpreter() -> None:
    # By default every request in flight is walked several times, in pauses of tens of milliseconds.
    gc.set_threshold(10_000, 3, 40)
