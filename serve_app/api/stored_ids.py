"""Keeping each key to what it has itself stored at a provider, whose account all keys share.

A caller gets such an id only encrypted, and bound to the name of their key. The cipher's own key
derives from the provider's, so every Router has it and nothing needs storing.
"""

import base64
import os
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from hashlib import sha512
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from serve_app.api.keys import Key, matches
from serve_app.core.errors import ApiError, blaming_the_request
from serve_app.core.request import DialectName, Json, Need, Request
from serve_app.dialects.references import is_reference, rename_own_ids, rename_references
from serve_app.providers.model import Model

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

_MARK = "_hg_"
_KIND = re.compile("[a-z]{1,12}(?=[-_])")


class _Account:
    """One account at a provider, and the endpoints of models that are reached through it."""

    def __init__(self, secret: bytes, places: frozenset[str]) -> None:
        self._secret, self.places = secret, places

    @cached_property
    def _cipher(self) -> "AESSIV":
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV

        return AESSIV(self._secret)  # It takes no nonce, so an id looks the same each time.

    def sealed(self, key: Key, own_id: str) -> str:
        token = base64.urlsafe_b64encode(self._cipher.encrypt(own_id.encode(), [key.name.encode()]))
        kind = _KIND.match(own_id)
        return f"{kind[0] if kind else 'id'}{_MARK}{token.decode().rstrip('=')}"

    def opened(self, key: Key, sealed: str) -> str | None:
        from cryptography.exceptions import InvalidTag

        with suppress(InvalidTag, ValueError):
            token = base64.urlsafe_b64decode(sealed.partition(_MARK)[2] + "==")
            return self._cipher.decrypt(token, [key.name.encode()]).decode()
        return None


def _is_shared(key: Key, own_id: str) -> bool:
    return any(matches(own_id, pattern) for pattern in key.settings.provider_ids)


def _not_yours(field: str) -> ApiError:
    message = (
        f"`{field}` names something that the gateway did not give to this key. "
        "Send the thing itself, or have its id added to the key's `provider_ids`."
    )
    return ApiError(400, "unknown_id", message, param=field)


class Sealer:
    """For one reply, whole or in events."""

    def __init__(
        self, key: Key, request: Request, accounts: Mapping[str, _Account], homes: frozenset[str]
    ) -> None:
        self._key, self._accounts, self._homes = key, accounts, homes
        self._is_responses = request.dialect == "responses"
        self._has_references = bool(request.needs)
        self._is_stored = bool(request.body.get("store"))
        self._sealed: dict[str, str] = {}

    def __call__(self, parts: list[Json], place: str) -> list[Json]:
        def seal(field: str, own_id: str) -> str:
            if own_id not in self._sealed:
                is_open = place in self._homes and _is_shared(self._key, own_id)
                self._sealed[own_id] = own_id if is_open else self._accounts[place].sealed(self._key, own_id)
            return self._sealed[own_id]

        for part in parts if self._is_responses else ():
            self._is_stored = self._is_stored or part.get("response", part).get("store") is True
        if not (self._is_stored or self._has_references):
            return parts
        # Copied, since events can share their objects with each other and with the answer on record.
        parts = msgspec.json.decode(msgspec.json.encode(parts), type=list[Json])
        for part in parts:
            rename_references(part.get("response", part), seal, is_responses=self._is_responses)
            if self._is_responses and self._is_stored:
                rename_own_ids(part, seal)
        return parts


class StoredIds:
    def __init__(self, models: Mapping[str, Model], fallback_secret: str) -> None:
        """`fallback_secret` stands in for the key of a provider that takes none."""
        # With nothing secret that Routers share, an id that works on only one beats one that anybody can open.
        fallback_secret = fallback_secret or secrets.token_hex()
        names: dict[bytes, list[str]] = {}
        for model in (endpoint for whole in models.values() for endpoint in whole.endpoints):
            secret = os.environ.get(model.settings.key_variable or "", "").strip() or fallback_secret
            host = urlsplit(model.settings.base_url or "").netloc
            names.setdefault(sha512(f"hintgate ids {host} {secret}".encode()).digest(), []).append(
                model.place
            )
        self._accounts = [_Account(secret, frozenset(sharing)) for secret, sharing in names.items()]
        self._by_place = {place: account for account in self._accounts for place in account.places}
        self._homes = frozenset(model.endpoints[0].place for model in models.values())
        """An id that is not encrypted cannot say where it is stored, so it goes to a first endpoint."""

    def sealer(self, key: Key, request: Request) -> Sealer | None:
        """None if the reply can hold no id of anything stored."""
        may_store = request.dialect == "responses" and request.body.get("store") is not False
        return Sealer(key, request, self._by_place, self._homes) if may_store or request.needs else None

    def _open(self, key: Key, field: str, given: str) -> tuple[str, frozenset[str]]:
        """The provider's own id, and the places that can reach it."""
        for account in self._accounts if _MARK in given else ():
            if own_id := account.opened(key, given):
                return own_id, account.places
        if _MARK not in given and _is_shared(key, given):
            return given, self._homes
        raise _not_yours(field)

    def opened(self, key: Key, request: Request) -> Request:
        """The request with the provider's own ids, and a need for each. Refuses any that is not this key's."""
        needs: dict[Need, None] = {}
        is_responses = request.dialect == "responses"
        # A Chat request's files are the only stored things that translate.
        dialects: tuple[DialectName, ...] = (
            ("chat", "responses") if request.dialect == "chat" else (request.dialect,)
        )

        def reference(field: str, given: str) -> str:
            own_id, places = self._open(key, field, given)
            needs[Need(field, dialects, places=places)] = None
            return own_id

        with blaming_the_request():
            rename_references(request.body, reference, is_responses=is_responses)
            items = request.body.get("input") if is_responses else None
            for item in items if isinstance(items, list) else ():
                if _MARK in (approved := item.get("approval_request_id") or ""):
                    item["approval_request_id"] = reference("approval_request_id", approved)
                given, is_reasoning = item.get("id") or "", item.get("type") == "reasoning"
                if given and is_reference(item) and not is_reasoning:
                    item["id"] = reference("item_reference", given)
                elif _MARK in given:
                    item["id"], _ = self._open(key, "input.id", given)
                elif given and is_reference(item) and not _is_shared(key, given):
                    del item["id"]  # Any model can go on without it, so it is left out rather than refused.
        return replace(request, needs=(*request.needs, *needs)) if needs else request
