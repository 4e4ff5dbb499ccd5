"""Making, changing, revoking and listing keys, for the API, the command line and the dashboard alike.

Every method waits for the database, raises ApiError for a bad request, and never returns a digest.
"""

import os
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import msgspec
import sqlalchemy as sql

from serve_app.config.keys import KeyRights, KeySettings
from serve_app.config.settings import Settings
from serve_app.core.errors import ApiError
from serve_app.core.request import Json
from serve_app.ledger import portable
from serve_app.ledger.keys import changes
from serve_app.ledger.keys.changes import SECRET_PREFIX, Change, digest
from serve_app.ledger.keys.reading import NewKey, read_key, refusal
from serve_app.ledger.limits.spend import has_ever_spent
from serve_app.ledger.store import Store

ANONYMOUS = "anonymous"
CHANGES_PER_PAGE = 1000
_RIGHTS = set(KeyRights.model_fields)


def digests_of(key: KeySettings) -> list[str]:
    """Of a key in the config."""
    in_variable = filter(str.strip, os.environ.get(key.key_env or "", "").split(","))
    return [*map(digest, in_variable), *map(str.lower, key.sha256)]


def _new_secret() -> str:
    return SECRET_PREFIX + secrets.token_hex(24)


def _stored(rights: KeyRights) -> str:
    return rights.model_dump_json(include=_RIGHTS, exclude_defaults=True)


def _moment(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _conflict(code: str, message: str) -> ApiError:
    return ApiError(409, code, message, param="name", final=True)


class KeyManager:
    """`made_by` is recorded as it is given: `key:NAME`, or `cli:USER@HOST`."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._store = store

    @contextmanager
    def _changing(self) -> Iterator[sql.Connection]:
        with self._store.writing() as connection:
            portable.lock(connection, "keys")
            yield connection

    def create(self, given: Json, made_by: str) -> Json:
        """`given` is a name and any settings. The result holds the secret, which is kept nowhere."""
        key, secret = read_key(NewKey, given, self._settings), _new_secret()
        brought = set(map(str.lower, key.sha256))
        with self._changing() as connection:
            self._check_name_is_new(connection, key.name)
            self._check_digests_are_new(connection, brought)
            digests = " ".join([digest(secret), *brought])
            change = changes.append(connection, key.name, "created", made_by, digests, _stored(key))
        return {"name": key.name, "key": secret} | self._made_key(change)

    def _check_name_is_new(self, connection: sql.Connection, name: str) -> None:
        """Spend, feedback and stored ids go by name, so a new key would inherit an old one's."""
        earlier = changes.newest(connection, 1, name)
        if name in (*self._settings.keys, ANONYMOUS) or (earlier and not earlier[0].is_revocation):
            raise _conflict("name_taken", f"name: there is already a key named `{name}`.")
        if earlier or has_ever_spent(connection, name):
            message = f"name: `{name}` was an earlier key's, and keeps its spend and records. Choose another."
            raise _conflict("name_taken", message)

    def _check_digests_are_new(self, connection: sql.Connection, digests: set[str]) -> None:
        in_config = (each for key in self._settings.keys.values() for each in digests_of(key))
        for each in digests:
            if each == digest(""):
                raise refusal("sha256: has the digest of an empty key")
            if changes.is_digest_known(connection, each):
                raise refusal("sha256: has a digest that is, or was, another key's")
        if digests and not digests.isdisjoint(in_config):
            raise refusal("sha256: has the digest of a key in the config")

    def _latest(self, connection: sql.Connection, name: str) -> Change:
        if name.isprintable() and (found := changes.newest(connection, 1, name)):
            return found[0]
        if name in self._settings.keys:
            raise _conflict("key_in_config", f"The key `{name}` is in the config; change it there.")
        raise ApiError(404, "key_not_found", f"There is no key named `{name[:100]}`.", param="name")

    def change(self, name: str, given: Json, made_by: str) -> Json:
        """Each setting given replaces the old, and null unsets it. `rotate: true` replaces the secret."""
        given = dict(given)
        if not isinstance(rotate := given.pop("rotate", False), bool):
            raise refusal("rotate: must be true or false")
        for fixed in given.keys() & {"name", "sha256"}:
            raise refusal(f"{fixed}: cannot be changed")
        with self._changing() as connection:
            if (old := self._latest(connection, name)).is_revocation:
                raise _conflict("key_revoked", f"The key `{name}` has been revoked.")
            merged = msgspec.json.decode(old.settings) | given
            wanted = {k: value for k, value in merged.items() if value is not None or k not in _RIGHTS}
            # A leaked secret must be replaceable even if the config has since lost one of the key's kinds.
            is_kept = rotate and not given
            stored = old.settings if is_kept else _stored(read_key(KeyRights, wanted, self._settings))
            if not rotate:
                return self._made_key(
                    changes.append(connection, name, "changed", made_by, old.digests, stored)
                )
            change = changes.append(
                connection, name, "rotated", made_by, digest(key := _new_secret()), stored
            )
        return {"name": name, "key": key} | self._made_key(change)

    def revoke(self, name: str, made_by: str) -> Json:
        """For good. Revoking it again does nothing."""
        with self._changing() as connection:
            if not (key := self._latest(connection, name)).is_revocation:
                return self._made_key(
                    changes.append(connection, name, "revoked", made_by, key.digests, key.settings)
                )
        if name in self._settings.keys:
            raise _conflict("key_in_config", f"The key `{name}` is in the config; remove it there.")
        return self._made_key(key)

    def listing(self, *, with_revoked: bool = False) -> list[Json]:
        with self._store.engine.connect() as connection:
            made = [
                key for key in changes.latest_of_each(connection) if with_revoked or not key.is_revocation
            ]
        in_config = (self._described(name, "config", key) for name, key in self._settings.keys.items())
        return sorted([*in_config, *map(self._made_key, made)], key=lambda key: key["name"])

    def described(self, names: Collection[str]) -> dict[str, Json]:
        """As `listing` has them. A name that the config and the ledger share is the config's."""
        with self._store.engine.connect() as connection:
            made = {key.name: self._made_key(key) for key in changes.latest_of(connection, names)}
        keys = self._settings.keys
        return made | {name: self._described(name, "config", keys[name]) for name in names if name in keys}

    def history(self, name: str | None = None, before: int | None = None) -> list[Json]:
        """A page of changes, newest first. The next page is the one `before` this one's last `number`."""
        if name is not None and not name.isprintable():
            return []
        with self._store.engine.connect() as connection:
            page = changes.newest(connection, CHANGES_PER_PAGE, name, before)
        return [
            {
                "number": change.number,
                "at": _moment(change.at),
                "name": change.name,
                "action": change.action,
                "by": change.made_by,
                "settings": msgspec.json.decode(change.settings),
            }
            for change in page
        ]

    def _described(self, name: str, source: str, rights: KeyRights) -> Json:
        return {
            "name": name,
            "source": source,
            "state": "expired" if rights.has_expired(time.time()) else "active",
            **rights.model_dump(mode="json", include=_RIGHTS),
            "problems": list(self._settings.mistakes_of_key(rights)),
        }

    def _made_key(self, change: Change) -> Json:
        rights = change.rights()
        key = self._described(change.name, "ledger", rights or KeyRights())
        if change.is_revocation:
            key |= {"state": "revoked", "problems": []}
        elif change.name in self._settings.keys:
            key |= {"state": "unusable", "problems": ["name: a key in the config has taken it"]}
        elif rights is None:
            key |= {"state": "unusable", "problems": ["it has settings that this release does not know"]}
        return key | {"changed_at": _moment(change.at), "changed_by": change.made_by}
