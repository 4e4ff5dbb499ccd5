"""Choosing the requests whose bucket is found only for the record. At volume, a sample teaches as much."""

import time

_PER_S, _BURST = 2, 200


class BucketSampler:
    """Of one kind, so that a busy kind takes no turns from a quiet one."""

    def __init__(self) -> None:
        self._turns, self._counted_at = float(_BURST), time.monotonic()

    def takes_this_one(self) -> bool:
        now = time.monotonic()
        turns = min(self._turns + (now - self._counted_at) * _PER_S, _BURST)
        self._turns, self._counted_at = turns - (turns >= 1), now
        return turns >= 1
