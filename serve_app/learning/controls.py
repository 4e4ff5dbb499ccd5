"""When a judge is believed. A control asks it to choose between a strong answer and a damaged copy."""

from collections.abc import Sequence

CONTROLS_IN_A_ROW = 3
CONTROLS_KEPT = 10


def is_trusted(passed: Sequence[bool | None]) -> bool:
    return len(passed) >= CONTROLS_IN_A_ROW and all(passed[-CONTROLS_IN_A_ROW:])


def is_failing(passed: Sequence[bool | None]) -> bool:
    latest = passed[-CONTROLS_KEPT:]
    failed = sum(not each for each in latest)
    return failed >= 3 and failed > 0.3 * len(latest)
