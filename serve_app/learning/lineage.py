"""Digests that tell when two requests are the same prompt, or turns of one conversation."""

from hashlib import blake2b

from serve_app.core.request import Request

_MOST_TURNS = 256


def lineage(request: Request, salt: str) -> tuple[int, ...]:
    """One for each earlier request that this one could be continuing, and last its own."""
    so_far, digests = blake2b(salt.encode(), digest_size=7), []
    for role, text in request.view.messages:
        if role == "assistant":
            digests.append(int.from_bytes(so_far.digest()))
        so_far.update(f"{role}\0{text}\0".encode(errors="replace"))
    if request.has_attachments:  # One caption can go with any number of pictures.
        so_far.update(repr(request.body).encode(errors="replace"))
    return (*digests[-_MOST_TURNS:], int.from_bytes(so_far.digest()))


def session_digest(request: Request, salt: str) -> int | None:
    """It holds a conversation together when its history is compacted, or stored by the provider."""
    if request.session is None:
        return None
    return int.from_bytes(blake2b(f"{salt}\0{request.session}".encode(), digest_size=7).digest())


class Prompts:
    """Those of a recording, so far."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def has_seen(self, request: Request) -> bool:
        """Whether it repeats or continues an earlier one. From now on, it is one of them."""
        digests = lineage(request, "")
        is_repeat = not self._seen.isdisjoint(digests)
        self._seen.add(digests[-1])
        return is_repeat
