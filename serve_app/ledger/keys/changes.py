"""The log of changes to keys. A key is whatever its latest change says, so no change can go unrecorded."""

import hashlib
import time
from collections.abc import Collection
from typing import Any, Literal

import msgspec
import sqlalchemy as sql
from msgspec import Struct
from msgspec.structs import asdict

from serve_app.config.keys import KeyRights
from serve_app.ledger import tables

SECRET_PREFIX = "hgk_"
Action = Literal["created", "changed", "rotated", "revoked"]

_log = tables.key_changes
_later = _log.alias()
IS_LATEST = ~sql.exists().where(_later.c.name == _log.c.name, _later.c.number > _log.c.number)


def digest(secret: str) -> str:
    # Looking up a digest takes no longer for a near miss than for any other.
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


class Change(Struct, frozen=True, gc=False):
    """One change, and the key as it was left."""

    number: int
    at: float
    name: str
    action: Action
    made_by: str
    digests: str
    """With spaces between them."""
    settings: str
    """JSON, which a Router reads only once the key is used."""

    @property
    def is_revocation(self) -> bool:
        return self.action == "revoked"

    def rights(self) -> KeyRights | None:
        """None if a later release set something that this one could not enforce."""
        try:
            return KeyRights.model_validate_json(self.settings)
        except ValueError:
            return None


def _read(connection: sql.Connection, query: sql.Select[*tuple[Any, ...]]) -> list[Change]:
    return [Change(*row) for row in connection.execute(query)]


def latest_of_each(connection: sql.Connection, after: int = 0) -> list[Change]:
    """The latest change of each key that has one past the number `after`, oldest first."""
    return _read(connection, _log.select().where(_log.c.number > after, IS_LATEST).order_by(_log.c.number))


def latest_of(connection: sql.Connection, names: Collection[str]) -> list[Change]:
    return _read(connection, _log.select().where(_log.c.name.in_(names), IS_LATEST))


def budgets_by_name(connection: sql.Connection) -> dict[str, dict[str, Any] | None]:
    return {key.name: msgspec.json.decode(key.settings).get("budget") for key in latest_of_each(connection)}


def newest(
    connection: sql.Connection, count: int, name: str | None = None, before: int | None = None
) -> list[Change]:
    query = _log.select().order_by(_log.c.number.desc()).limit(count)
    if name is not None:
        query = query.where(_log.c.name == name)
    if before is not None:
        query = query.where(_log.c.number < before)
    return _read(connection, query)


def is_in_log(connection: sql.Connection, change: Change) -> bool:
    return _read(connection, _log.select().where(_log.c.number == change.number)) == [change]


def is_digest_known(connection: sql.Connection, key_digest: str) -> bool:
    return bool(connection.scalar(sql.select(sql.exists().where(_log.c.digests.contains(key_digest)))))


def append(
    connection: sql.Connection, name: str, action: Action, made_by: str, digests: str, settings: str
) -> Change:
    """Under `portable.lock(connection, "keys")`: a Router that has read a number has then read all below it."""
    number = (connection.scalar(sql.select(sql.func.max(_log.c.number))) or 0) + 1
    change = Change(number, time.time(), name, action, made_by, digests, settings)
    connection.execute(_log.insert(), asdict(change))
    return change
