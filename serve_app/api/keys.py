"""Who is calling."""

import base64
import binascii
import glob
import time
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import NamedTuple

from serve_app.config.keys import KeyRights
from serve_app.config.settings import Settings
from serve_app.core.errors import ApiError
from serve_app.ledger.keys.changes import SECRET_PREFIX, Change, digest
from serve_app.ledger.keys.following import KeyCopy
from serve_app.ledger.keys.managing import ANONYMOUS, digests_of

_PARSED_KEYS = 4096
_MISSING = "is missing; send it as `Authorization: Bearer KEY`"


def matches(name: str, pattern: str) -> bool:
    """Only `*` is special, since names such as `claude-opus-5[1m]` hold brackets."""
    return fnmatchcase(name, "*".join(map(glob.escape, pattern.split("*"))))


class Key(NamedTuple):
    name: str
    settings: KeyRights


def _presented(headers: Mapping[str, str], *, browser: bool) -> list[str]:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    # Browsers resend a password by themselves, so it is good only for reading the dashboard.
    if browser and scheme.lower() == "basic":
        try:
            return [base64.b64decode(credentials).partition(b":")[2].decode(errors="replace")]
        except (binascii.Error, ValueError):
            return []
    # Anthropic's SDK sends both if it finds both in its environment. `api-key` is Azure's.
    bearer = credentials if scheme.lower() == "bearer" else ""
    return [headers.get("x-api-key", ""), bearer, headers.get("api-key", "")]


def _refused(problem: str) -> ApiError:
    return ApiError(401, "invalid_api_key", f"The gateway key {problem}.")


@cache
def _anonymous(*, admin: bool, shares_ids: bool) -> Key:
    return Key(ANONYMOUS, KeyRights(admin=admin, provider_ids=("*",) if shares_ids else ()))


@lru_cache(maxsize=_PARSED_KEYS)
def _made_key(change: Change) -> Key | None:
    return Key(change.name, rights) if (rights := change.rights()) else None


class Keys:
    """The config's keys and those made since. Only memory is consulted, whatever a caller sends."""

    def __init__(self, settings: Settings, made: KeyCopy) -> None:
        self.made = made
        self._settings = settings
        self._in_config = {
            each: Key(name, key) for name, key in settings.keys.items() for each in digests_of(key)
        }
        self.secret = "".join(sorted(self._in_config))
        """Known to every Router, and to no caller who lacks any one of the config's keys."""

    @property
    def several(self) -> bool:
        """Whether callers can be told apart, and so can crowd each other out."""
        return len(self._settings.keys) + self._settings.allow_anonymous + self.made.live > 1

    def _find(self, presented: str, *, looks_made: bool = False) -> Key | ApiError | None:
        """By its digest. The error is for a key that is known, and may not be used."""
        key = self._in_config.get(presented)
        if key is None:
            if (change := self.made.by_digest.get(presented)) is None:
                if looks_made and not self.made.is_loaded:
                    message = "The key cannot be checked until the ledger's database is back."
                    return ApiError(503, "ledger_unavailable", message, retry_after_s=1)
                return None
            if change.is_revocation:
                return _refused("has been revoked")
            if change.name in self._settings.keys:
                return _refused("has lost its name to a key in the config")
            if (key := _made_key(change)) is None:
                return _refused("has settings that this release does not know")
        return _refused("has expired") if key.settings.has_expired(time.time()) else key

    def with_digest(self, presented: str) -> Key | None:
        """If it may be used now."""
        return found if isinstance(found := self._find(presented), Key) else None

    def _caller(self, secrets: list[str]) -> Key | None:
        refusal = None
        for secret in secrets:
            found = self._find(digest(secret), looks_made=secret.startswith(SECRET_PREFIX))
            if isinstance(found, Key):
                return found
            refusal = refusal or found
        if refusal:
            raise refusal
        return None

    def identify(self, headers: Mapping[str, str], *, browser: bool = False) -> Key:
        secrets = list(filter(None, _presented(headers, browser=browser)))
        if key := self._caller(secrets):
            return key
        # SDKs insist on some key, so a config with none takes any.
        if not self._settings.allow_anonymous or (secrets and self._settings.keys):
            raise _refused("is not valid" if secrets else _MISSING)
        is_alone = not (self._settings.keys or self.made.by_name)
        return _anonymous(admin=is_alone and self.made.is_loaded, shares_ids=is_alone)

    def identify_admin(self, headers: Mapping[str, str]) -> Key:
        """For managing keys, which neither a browser's password nor an anonymous caller ever may."""
        secrets = list(filter(None, _presented(headers, browser=False)))
        if (key := self._caller(secrets)) is None:
            raise _refused("is not valid" if secrets else _MISSING)
        if not key.settings.admin:
            raise ApiError(403, "admin_only", "This route is for keys with `admin: true`.")
        return key
