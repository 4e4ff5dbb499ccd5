"""What is written to the spool. Spools outlive upgrades: add fields only with defaults."""

import secrets
import time
from typing import Literal

from msgspec import Struct

from serve_app.core.receipt import Receipt


def new_request_id() -> str:
    """Ordered by time, so that inserts stay at the end of the index."""
    return f"req_{time.time_ns() // 1_000_000:012x}{secrets.token_hex(10)}"


class _Entry(Struct, frozen=True, omit_defaults=True):
    at: float
    key_name: str
    fingerprint: str
    receipt: Receipt


class RequestRecord(_Entry, tag="request", frozen=True):
    status: int
    duration_s: float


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


Record = RequestRecord | SideRun
