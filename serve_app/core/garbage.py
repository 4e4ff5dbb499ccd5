"""When a replica or a command collects garbage."""

import gc


def collect_less_often() -> None:
    """At Python's default of 700 objects, a busy Router spends a tenth of its CPU walking live requests."""
    gc.set_threshold(10_000)
