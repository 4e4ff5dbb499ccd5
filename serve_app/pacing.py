"""Keeping a background thread out of the way of requests."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_TURN_S = 0.0002
_PAUSE_S = 0.0005
_POLITE_S = 0.05


def paced(items: Iterable[Item]) -> Iterator[Item]:
    """Pauses often, or a request that needs this core or the GIL would wait for the whole batch.

    A batch that drags on is finished without pauses, so that a busy replica keeps up.
    """
    started = resumed = time.monotonic()
    for item in items:
        if resumed < started + _POLITE_S and time.monotonic() > resumed + _TURN_S:
            time.sleep(_PAUSE_S)
            resumed = time.monotonic()
        yield item
