"""Keeping a background thread out of the way of requests."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_TURN_S = 0.0002
_PAUSE_S = 0.0005


class Pacer:
    """Pauses a chore often, or a request that needs its core or the GIL would wait for all of it."""

    def __init__(self, for_s: float = 0.1) -> None:
        """A chore that takes longer is finished with no more pauses, so that a backlog clears."""
        self._resumed_at = time.monotonic()
        self._hurry_at = self._resumed_at + for_s

    def __call__(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if self._resumed_at + _TURN_S < time.monotonic() < self._hurry_at:
                time.sleep(_PAUSE_S)
                self._resumed_at = time.monotonic()
            yield item


HURRIED = Pacer(for_s=0)
