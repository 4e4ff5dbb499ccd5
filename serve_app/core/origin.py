"""Who and what a request was for, in its caller's words."""

from msgspec import Struct


class Origin(Struct, frozen=True, omit_defaults=True):
    user: str | None = None
    session: str | None = None
    tags: dict[str, str] = {}


NO_ORIGIN = Origin()
TAG_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.:/-]{0,63}"
