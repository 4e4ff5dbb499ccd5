"""Who is calling, and what they may ask for."""

import base64
import binascii
import glob
import hashlib
import os
from collections.abc import Mapping
from fnmatch import fnmatchcase

from serve_app.config.settings import KeySettings, Settings
from serve_app.core.errors import ApiError


def matches(name: str, pattern: str) -> bool:
    """Only `*` is special, since names such as `claude-opus-5[1m]` hold brackets."""
    return fnmatchcase(name, "*".join(map(glob.escape, pattern.split("*"))))


class Key:
    def __init__(self, name: str, settings: KeySettings) -> None:
        self.name = name
        self.settings = settings

    def may_use_kind(self, kind: str) -> bool:
        settings = self.settings
        return settings.models is None if settings.kinds is None else kind in settings.kinds

    def may_use_model(self, model: str) -> bool:
        """A key held to some kinds cannot get around them by naming a model, nor the reverse."""
        settings = self.settings
        return settings.kinds is None if settings.models is None else model in settings.models


def _digest(secret: str) -> str:
    # Looking up a digest takes no longer for a near miss than for any other.
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


def _presented(headers: Mapping[str, str], *, browser: bool) -> list[str]:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    # Browsers resend a password by themselves, so only the read-only page takes one.
    if browser and scheme.lower() == "basic":
        try:
            return [base64.b64decode(credentials).partition(b":")[2].decode(errors="replace")]
        except (binascii.Error, ValueError):
            return []
    # Anthropic's SDK sends both if it finds both in its environment.
    return [headers.get("x-api-key", ""), credentials if scheme.lower() == "bearer" else ""]


class Keys:
    def __init__(self, settings: Settings) -> None:
        self._by_digest: dict[str, Key] = {}
        for name, key_settings in settings.keys.items():
            key = Key(name, key_settings)
            secrets = filter(str.strip, os.environ.get(key_settings.key_env or "", "").split(","))
            for digest in (*map(_digest, secrets), *key_settings.sha256):
                self._by_digest[digest.lower()] = key
        self._open = not settings.keys
        unlimited = KeySettings.model_construct(admin=self._open, provider_ids=("*",) if self._open else ())
        self._anonymous = Key("anonymous", unlimited) if settings.allow_anonymous else None
        self.several = len(settings.keys) + settings.allow_anonymous > 1
        """Whether callers can be told apart, and so can crowd each other out."""
        self.secret = "".join(sorted(self._by_digest))
        """Known to every Router, and to no caller who lacks any one of the keys."""

    def identify(self, headers: Mapping[str, str], *, browser: bool = False) -> Key:
        secrets = list(filter(None, _presented(headers, browser=browser)))
        for secret in secrets:
            if key := self._by_digest.get(_digest(secret)):
                return key
        if self._anonymous and (self._open or not secrets):
            return self._anonymous
        problem = "is not valid" if secrets else "is missing; send it as `Authorization: Bearer KEY`"
        raise ApiError(401, "invalid_api_key", f"The gateway key {problem}.")
