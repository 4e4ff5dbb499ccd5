"""What is written to the spool. Spools outlive upgrades: add fields only with defaults."""

import re
import time
from random import Random
from typing import Literal

import msgspec
from msgspec import Struct

from serve_app.core.origin import NO_ORIGIN, Origin
from serve_app.core.receipt import Attempt, Receipt, usd
from serve_app.core.standing import Example

_random = Random()
"""An id is no secret, and asking the system for each would hand the interpreter to another thread."""


def new_request_id() -> str:
    """Ordered by time, so that inserts stay at the end of the index."""
    return f"req_{time.time_ns() // 1_000_000:012x}{_random.getrandbits(80):020x}"


def age_of_request_s(request_id: str) -> float | None:
    """None if it is no id of ours."""
    parts = re.fullmatch("req_([0-9a-f]{12})[0-9a-f]{20}", request_id)
    return time.time() - int(parts[1], 16) / 1000 if parts else None


class _Entry(Struct, frozen=True, omit_defaults=True):
    at: float
    key_name: str
    fingerprint: str
    receipt: Receipt


class RequestRecord(_Entry, tag="request", frozen=True):
    status: int
    duration_s: float
    provisional: bool = False
    """Written before a model call, and shipped only because the request never ended."""
    origin: Origin = NO_ORIGIN

    @property
    def spent_usd(self) -> float:
        return self.receipt.cost_usd


class SideRun(_Entry, tag="side_run", frozen=True):
    """Work done after a reply. Its receipt has the request's id.

    A shadow's receipt is what the cascade would have done. An audit's has the outcome under audit.
    """

    purpose: Literal["shadow", "audit"]
    spent_usd: float
    agreed: bool | None = None
    """Whether the cheap answer came to the same as the strong one; None if they cannot be compared."""
    pair: str | None = None
    """A line of recorded pairs, for kinds that store content."""
    provisional: bool = False
    verdicts: tuple[Attempt, ...] = ()
    """The judge's calls, which `spent_usd` includes."""
    example: Example | None = None
    origin: Origin = NO_ORIGIN
    """Its request's."""

    @property
    def paid_attempts(self) -> tuple[Attempt, ...]:
        """A shadow's strong answer is the request's own, and is already paid for."""
        own = (a for a in self.receipt.attempts if self.purpose == "audit" or a.stage != "strong")
        return (*own, *self.verdicts)

    @property
    def judge_usd(self) -> float:
        return sum(verdict.cost_usd for verdict in self.verdicts)


Record = RequestRecord | SideRun
Identity = tuple[type, str]

_decoder = msgspec.json.Decoder(Record)


def identity(record: Record) -> Identity:
    """The ledger keeps one record for each."""
    return type(record), record.receipt.request_id


def encode(record: Record) -> bytes:
    return msgspec.json.encode(record) + b"\n"


def decode(line: bytes) -> Record:
    record: Record = _decoder.decode(line)
    return record


def unanswered(receipt: Receipt, attempts: tuple[Attempt, ...]) -> Receipt:
    """The receipt of a request that made these calls and gave its caller no answer, so saved nothing."""
    return msgspec.structs.replace(
        receipt,
        outcome="failed",
        served_by=None,
        cached_from=None,
        attempts=attempts,
        cost_usd=usd(sum(attempt.cost_usd for attempt in attempts)),
        baseline_usd=usd(
            sum(a.cost_usd for a in attempts if a.stage in ("strong", "pinned") and not a.fallback_for)
        ),
        estimated=any(attempt.estimated for attempt in attempts),
    )


def cut_off(request_id: str, trace_id: str, kind: str, attempts: tuple[Attempt, ...]) -> Receipt:
    """The receipt of a provisional record."""
    plan = "cut off before it ended"
    return unanswered(
        Receipt(request_id, trace_id, kind, None, "failed", (), 0, 0, True, None, plan), attempts
    )
